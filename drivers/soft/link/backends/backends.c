/* SPDX-License-Identifier: BSD-3-Clause */
#include "backends.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "log.h"

#define DEFAULT_BUFFER_KIB 128
#define MAX_BUFFER_KIB 2048

extern const struct link_ops loopback_link_ops;
#define BACKEND(key) extern const struct link_ops key##_link_ops;
#include "backends.def"
#undef BACKEND

static const struct link_ops *const backends[] = {
#define BACKEND(key) &key##_link_ops,
#include "backends.def"
#undef BACKEND
};

static const char *value_of(struct devargs *args, const struct link_ops *ops)
{
	if (ops->key == NULL)
		return NULL;
	return ops->bare_value != NULL ? devargs_text_or(args, ops->key, ops->bare_value)
				       : devargs_text(args, ops->key);
}

void link_read_settings(struct devargs *args, struct link_settings *settings)
{
	struct fault_rates *faults = &settings->faults;
	uint32_t buffer_kib = DEFAULT_BUFFER_KIB;
	uint32_t mark_kib = MAX_BUFFER_KIB;

	/* An argument that nobody has asked for is refused as unknown. */
	for (size_t i = 0; i < RTE_DIM(backends); i++) {
		value_of(args, backends[i]);
		if (backends[i]->option != NULL)
			devargs_text(args, backends[i]->option);
	}
	*settings = (struct link_settings){ .args = args, .mac = devargs_text(args, "mac") };
	devargs_fraction(args, "loss", &faults->loss);
	devargs_fraction(args, "reorder", &faults->reorder);
	devargs_fraction(args, "duplicate", &faults->duplicate);
	devargs_fraction(args, "corrupt", &faults->corrupt);
	devargs_number(args, "seed", 0, UINT32_MAX, &faults->seed);
	devargs_number(args, "bottleneck_mbps", 1, 1000000, &faults->bottleneck.mbps);
	devargs_number(args, "bottleneck_kib", 5, MAX_BUFFER_KIB, &buffer_kib);
	devargs_number(args, "mark_kib", 0, MAX_BUFFER_KIB, &mark_kib);
	faults->bottleneck.buffer_bytes = buffer_kib << 10;
	faults->bottleneck.mark_bytes = mark_kib << 10;
}

static int choose_backend(struct devargs *args, const struct link_ops **chosen, const char **value)
{
	*chosen = &loopback_link_ops;
	*value = NULL;
	for (size_t i = 0; i < RTE_DIM(backends); i++) {
		const struct link_ops *ops = backends[i];
		const char *given = value_of(args, ops);

		if (given != NULL && *value != NULL)
			return FAIL(EINVAL, "%s= and %s= both name the link: give only one",
				    (*chosen)->key, ops->key);
		if (ops->option != NULL &&
		    (given != NULL) != (devargs_text(args, ops->option) != NULL))
			return FAIL(EINVAL, "%s", ops->usage);
		if (given != NULL) {
			*chosen = ops;
			*value = given;
		}
	}
	for (size_t i = 0; i < RTE_DIM(backends) && *chosen == &port_link_ops; i++) {
		const char *driver = backends[i]->driver;

		if (driver != NULL && strncmp(*value, driver, strlen(driver)) == 0)
			*chosen = backends[i];
	}
	return 0;
}

static int choose_mac(struct link *link, const char *text)
{
	if (text != NULL) {
		if (rte_ether_unformat_addr(text, &link->mac) != 0 ||
		    !rte_is_valid_assigned_ether_addr(&link->mac))
			return FAIL(EINVAL, "mac=%s: give a unicast address, as 02:00:00:00:00:01",
				    text);
		return 0;
	}
	/* Not rte_rand(): two processes that start together can have the same seed. */
	if (getrandom(link->mac.addr_bytes, RTE_ETHER_ADDR_LEN, 0) != RTE_ETHER_ADDR_LEN)
		return FAIL(errno, "cannot draw a random MAC address: give one with mac=");
	link->mac.addr_bytes[0] =
		(link->mac.addr_bytes[0] & ~RTE_ETHER_GROUP_ADDR) | RTE_ETHER_LOCAL_ADMIN_ADDR;
	return 0;
}

int link_open(struct link *link, const struct link_settings *settings, uint16_t shares,
	      uint32_t frames_per_share)
{
	const struct link_ops *ops;
	const char *value;

	if (settings->faults.bottleneck.mbps != 0)
		frames_per_share += BOTTLENECK_FRAMES;
	*link = (struct link){ .shares = shares,
			       .frames_per_share = frames_per_share,
			       .was_given_mac = settings->mac != NULL,
			       .max_mtu = LINK_MAX_MTU,
			       .default_mtu = LINK_MAX_MTU,
			       .numa_node = SOCKET_ID_ANY,
			       .polled_port = LINK_NO_PORT,
			       .interface = INTERFACE_NONE };
	int error = choose_backend(settings->args, &ops, &value);

	if (error == 0)
		error = choose_mac(link, settings->mac);
	if (error != 0)
		return error;
	link->state = ops->state_bytes != 0 ? calloc(1, ops->state_bytes) : NULL;
	if (ops->state_bytes != 0 && link->state == NULL)
		return FAIL(ENOMEM, "no memory for the link");
	link->ops = ops;
	if (ops->open != NULL)
		error = ops->open(link, value, settings->args);
	return error != 0 || link->pool != NULL ? error : link_create_pool(link, 0);
}

void link_close(struct link *link)
{
	if (link->ops == NULL)
		return;
	if (link->ops->close != NULL)
		link->ops->close(link);
	if (link->ops->state_bytes != 0)
		free(link->state);
	interface_close(&link->interface);
	rte_mempool_free(link->pool);
}
