/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "cm.h"

/* It stands for all of the port's addresses, and comes before each of them. */
static const struct sluice_gid any_address;

static struct index_key key_of(uint64_t service, const struct sluice_gid *address)
{
	struct index_key key = index_number(service);

	memcpy(&key.words[1], address, sizeof(*address));
	return key;
}

struct sluice_listener *cm_find_listener(struct sluice_cm *cm, uint32_t address_index,
					 const struct cm_message *request)
{
	struct index_node *node =
		index_find(&cm->listeners, key_of(request->service, &any_address));
	struct sluice_gid address;

	if (node == NULL && sluice_address_gid(cm->gsi.device, address_index, &address) == 0)
		node = index_find(&cm->listeners, key_of(request->service, &address));
	struct sluice_listener *listener = INDEX_OWNER(node, struct sluice_listener, by_service);
	uint32_t flags = request->kind == CM_SIDR_REQ ? SLUICE_CM_DATAGRAM : 0;

	return listener != NULL && listener->attr.flags == flags ? listener : NULL;
}

static int find_own_address(struct sluice_cm *cm, const char *address, struct sluice_gid *gid)
{
	uint32_t index;

	*gid = any_address;
	if (address == NULL)
		return 0;
	int error = sluice_gid_parse(address, gid);

	if (error == 0 && !gsi_find_address(&cm->gsi, gid, &index))
		return FAIL(EADDRNOTAVAIL,
			    "the port does not have %s: give it that with ip=", address);
	return error;
}

static bool is_taken(struct sluice_cm *cm, uint64_t service, const struct sluice_gid *address)
{
	const struct index_node *first = index_from(&cm->listeners, key_of(service, &any_address));

	if (gid_equal(address, &any_address))
		return first != NULL && first->key.words[0] == service;
	return index_find(&cm->listeners, key_of(service, &any_address)) != NULL ||
	       index_find(&cm->listeners, key_of(service, address)) != NULL;
}

static int check_listener(const struct sluice_listener *wanted, const struct sluice_gid *address)
{
	if (check_bits("the listener's flags", wanted->attr.flags, SLUICE_CM_DATAGRAM) != 0 ||
	    check_bits("the listener's reserved field", wanted->attr.reserved, 0) != 0)
		return -EOPNOTSUPP;
	if (wanted->port == 0)
		return FAIL(EINVAL, "the port is 0: give 1 to 65535");
	if (wanted->attr.mtu != 0 && !mtu_is_valid(wanted->attr.mtu))
		return FAIL(EINVAL, "the MTU is %u: give 256, 512, 1024, 2048, 4096 or 0",
			    wanted->attr.mtu);
	if (is_taken(wanted->cm, cm_service(wanted->attr.flags, wanted->port), address))
		return FAIL(EADDRINUSE, "port %u has a listener: choose another", wanted->port);
	return 0;
}

int sluice_cm_listen_sized(struct sluice_cm *cm, const char *address, uint16_t port,
			   const struct sluice_listen_attr *attr, size_t size,
			   struct sluice_listener **result)
{
	struct sluice_listener wanted = { .cm = cm, .port = port };
	struct sluice_gid gid;

	if (cm == NULL || result == NULL)
		return FAIL_NULL("cm and listener");
	int error =
		copy_attr_in("sluice_listen_attr", &wanted.attr, sizeof(wanted.attr), attr, size);

	if (error == 0)
		error = find_own_address(cm, address, &gid);
	if (error == 0)
		error = check_listener(&wanted, &gid);
	if (error != 0)
		return error;
	if (wanted.attr.backlog == 0)
		wanted.attr.backlog = UINT32_MAX;
	if (wanted.attr.mtu == 0 || wanted.attr.mtu > cm->port.mtu)
		wanted.attr.mtu = cm->port.mtu;
	struct sluice_listener *listener = malloc(sizeof(*listener));

	if (listener == NULL)
		return FAIL(ENOMEM, "no memory for a listener");
	*listener = wanted;
	TAILQ_INIT(&listener->unseen);
	TAILQ_INIT(&listener->seen);
	index_put(&cm->listeners, &listener->by_service,
		  key_of(cm_service(wanted.attr.flags, port), &gid));
	*result = listener;
	return 0;
}

int sluice_cm_unlisten(struct sluice_listener *listener)
{
	struct sluice_connection *each;

	if (listener == NULL)
		return 0;
	while ((each = TAILQ_FIRST(&listener->unseen)) != NULL) {
		cm_send_rej(each, SLUICE_CM_REASON_NO_LISTENER, NULL, 0);
		cm_end(each, SLUICE_CM_REJECTED, 0);
	}
	while ((each = TAILQ_FIRST(&listener->seen)) != NULL) {
		each->listener = NULL;
		cm_enqueue(each, NULL);
	}
	index_remove(&listener->cm->listeners, &listener->by_service);
	free(listener);
	return 0;
}
