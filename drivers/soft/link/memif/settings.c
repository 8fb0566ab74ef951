/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ways to name a memif link. The second has the arguments and defaults of net_memif. */
#include <errno.h>

#include <rte_string_fns.h>

#include "log.h"
#include "memif.h"

/* Small enough to stay in cache when full of 4 KiB frames, and deep enough for small ones. */
#define OWN_LOG_SLOTS 8
#define DPDK_LOG_SLOTS 10
#define DPDK_BUFFER_BYTES 2048
#define DPDK_SOCKET "/run/memif.sock"

static int name_socket(struct memif_settings *settings, const char *name)
{
	if (strlcpy(settings->socket, name, sizeof(settings->socket)) >= sizeof(settings->socket))
		return FAIL(EINVAL, "memif socket %s: give a path of under %zu bytes", name,
			    sizeof(settings->socket));
	return 0;
}

static int read_path(const char *path, struct devargs *args, struct memif_settings *settings)
{
	uint32_t is_client = 0;

	devargs_choice(args, "role", "server|client", &is_client);
	int error = devargs_finish(args);

	settings->is_client = is_client;
	settings->buffer_bytes = RTE_ALIGN_CEIL(LINK_MAX_MTU, RTE_CACHE_LINE_SIZE);
	settings->log_slots = OWN_LOG_SLOTS;
	return error != 0 ? error : name_socket(settings, path);
}

static int read_arguments(struct devargs *args, struct memif_settings *settings)
{
	const char *socket = devargs_text(args, "socket");
	const char *secret = devargs_text_or(args, "secret", "");
	const char *mac = devargs_text(args, "mac");
	uint32_t role = 1, is_abstract = 1, is_zero_copy;

	devargs_choice(args, "role", "server|client|master|slave", &role);
	devargs_number(args, "id", 0, UINT32_MAX, &settings->id);
	devargs_number(args, "bsize", 1, UINT16_MAX, &settings->buffer_bytes);
	devargs_number(args, "rsize", 1, MEMIF_MAX_LOG_SLOTS, &settings->log_slots);
	devargs_choice(args, "socket-abstract", "no|yes", &is_abstract);
	/* Frames are always copied, so that the peer cannot change one that has been checked. */
	devargs_choice(args, "zero-copy", "no|yes", &is_zero_copy);
	int error = devargs_finish(args);

	if (error != 0)
		return error;
	settings->is_client = role % 2 == 1;
	settings->is_abstract = is_abstract;
	if (secret != NULL &&
	    strlcpy(settings->secret, secret, sizeof(settings->secret)) > MEMIF_SECRET_BYTES)
		return FAIL(EINVAL, "memif's secret= takes up to %d bytes", MEMIF_SECRET_BYTES);
	if (mac != NULL && (rte_ether_unformat_addr(mac, &settings->mac) != 0 ||
			    !rte_is_valid_assigned_ether_addr(&settings->mac)))
		return FAIL(EINVAL, "mac=%s: give a unicast address, as 02:00:00:00:00:01", mac);
	return name_socket(settings, socket != NULL ? socket : DPDK_SOCKET);
}

/* If DPDK has made a port of that name, it stays stopped and lends its arguments. */
static int read_port(const char *spec, struct port_owner *owner, struct memif_settings *settings)
{
	const struct port_name named = port_look_up(spec);
	struct devargs *args;
	int error = devargs_parse(named.arguments, &args);

	if (error != 0)
		return error;
	settings->buffer_bytes = DPDK_BUFFER_BYTES;
	settings->log_slots = DPDK_LOG_SLOTS;
	error = read_arguments(args, settings);
	devargs_free(args);
	if (error != 0 || named.id == LINK_NO_PORT)
		return error;
	if (!settings->is_client && settings->is_abstract)
		return FAIL(
			EADDRINUSE,
			"DPDK's %s holds its abstract socket for good: leave that vdev out, and "
			"write port=[%s,%s]",
			named.name, named.name, named.arguments);
	settings->replaces_socket = true;
	return port_own(owner, named.id);
}

int memif_link_open(struct link *link, const char *value, struct devargs *args)
{
	struct memif_link *own = link->state;
	struct memif_settings settings = { .shares = link->shares };
	int error = devargs_text(args, "memif") != NULL ? read_path(value, args, &settings)
							: read_port(value, &own->owner, &settings);

	if (error == 0)
		error = link_limit_mtu(link, settings.buffer_bytes, "bsize", true);
	if (!link->was_given_mac && !rte_is_zero_ether_addr(&settings.mac))
		link->mac = settings.mac;
	settings.mac = link->mac;
	if (error == 0)
		error = link_create_pool(link, 0);
	return error != 0 ? error : memif_open(&settings, &own->memif);
}

void memif_link_close(struct link *link)
{
	const struct memif_link *own = link->state;

	port_disown(&own->owner);
	memif_close(own->memif);
}
