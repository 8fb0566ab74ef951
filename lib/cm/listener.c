/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "cm.h"

#define DEFAULT_BACKLOG 128
#define ALL_ADDRESSES (-1)

struct sluice_listener *cm_find_listener(struct sluice_cm *cm, uint32_t address_index,
					 const struct cm_message *request)
{
	uint32_t flags = request->kind == CM_SIDR_REQ ? SLUICE_CM_DATAGRAM : 0;
	struct sluice_listener *each;

	LIST_FOREACH (each, &cm->listeners, link) {
		if (each->attr.flags == flags &&
		    cm_service(flags, each->port) == request->service &&
		    (each->address_index == ALL_ADDRESSES ||
		     each->address_index == (int)address_index))
			return each;
	}
	return NULL;
}

static int find_own_address(struct sluice_cm *cm, const char *address, int *index)
{
	struct sluice_gid gid;
	uint32_t found;

	*index = ALL_ADDRESSES;
	if (address == NULL)
		return 0;
	int error = sluice_gid_parse(address, &gid);

	if (error != 0)
		return error;
	if (!gsi_find_address(&cm->gsi, &gid, &found))
		return FAIL(EADDRNOTAVAIL,
			    "the port does not have %s: give it that with ip=", address);
	*index = (int)found;
	return 0;
}

static int check_listener(const struct sluice_listener *wanted)
{
	const struct sluice_listener *each;

	if (class_check_bits("the listener's flags", wanted->attr.flags, SLUICE_CM_DATAGRAM) != 0 ||
	    class_check_bits("the listener's reserved field", wanted->attr.reserved, 0) != 0)
		return -EOPNOTSUPP;
	if (wanted->port == 0)
		return FAIL(EINVAL, "the port is 0: give 1 to 65535");
	if (wanted->attr.mtu != 0 && !class_mtu_is_valid(wanted->attr.mtu))
		return FAIL(EINVAL, "the MTU is %u: give 256, 512, 1024, 2048, 4096 or 0",
			    wanted->attr.mtu);
	LIST_FOREACH (each, &wanted->cm->listeners, link) {
		if (each->port == wanted->port && each->attr.flags == wanted->attr.flags &&
		    (each->address_index == wanted->address_index ||
		     each->address_index == ALL_ADDRESSES ||
		     wanted->address_index == ALL_ADDRESSES))
			return FAIL(EADDRINUSE, "port %u has a listener: choose another",
				    each->port);
	}
	return 0;
}

int sluice_cm_listen_sized(struct sluice_cm *cm, const char *address, uint16_t port,
			   const struct sluice_listen_attr *attr, size_t size,
			   struct sluice_listener **result)
{
	struct sluice_listener wanted = { .cm = cm, .port = port };

	if (cm == NULL || result == NULL)
		return FAIL_NULL("cm and listener");
	int error =
		class_copy_in("sluice_listen_attr", &wanted.attr, sizeof(wanted.attr), attr, size);

	if (error == 0)
		error = find_own_address(cm, address, &wanted.address_index);
	if (error == 0)
		error = check_listener(&wanted);
	if (error != 0)
		return error;
	if (wanted.attr.backlog == 0)
		wanted.attr.backlog = DEFAULT_BACKLOG;
	if (wanted.attr.mtu == 0 || wanted.attr.mtu > cm->port.mtu)
		wanted.attr.mtu = cm->port.mtu;
	struct sluice_listener *listener = malloc(sizeof(*listener));

	if (listener == NULL)
		return FAIL(ENOMEM, "no memory for a listener");
	*listener = wanted;
	LIST_INSERT_HEAD(&cm->listeners, listener, link);
	*result = listener;
	return 0;
}

int sluice_cm_unlisten(struct sluice_listener *listener)
{
	struct sluice_connection *each;

	if (listener == NULL)
		return 0;
	TAILQ_FOREACH (each, &listener->cm->connections, link) {
		if (each->listener != listener)
			continue;
		each->listener = NULL;
		if (cm_is_unseen(each)) {
			cm_send_rej(each, SLUICE_CM_REASON_NO_LISTENER, NULL, 0);
			cm_end(each, SLUICE_CM_REJECTED, 0);
		}
	}
	LIST_REMOVE(listener, link);
	free(listener);
	return 0;
}
