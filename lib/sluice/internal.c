/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of sluice_internal.h that have no other home in the class. */
#include "class.h"

void class_qp_set_role(struct sluice_qp *qp, enum qp_role role)
{
	qp->role = role;
}

void class_qp_set_connection(struct sluice_qp *qp, bool has_one)
{
	__atomic_store_n(&qp->has_connection, has_one, __ATOMIC_RELEASE);
}

int class_qp_check_no_connection(const struct sluice_qp *qp)
{
	/* Pairs with the release above: the manager has then finished with the QP. */
	if (__atomic_load_n(&qp->has_connection, __ATOMIC_ACQUIRE))
		return FAIL(EBUSY, "QP %#x has a connection: release that first", qp->number);
	return 0;
}

bool class_qp_given_rights(const struct sluice_qp *qp, uint32_t *rights)
{
	class_lock(qp->pd->device);
	if (qp->has_given_rights)
		*rights = qp->attr.access;
	return class_unlock(qp->pd->device, qp->has_given_rights);
}

void class_qp_refer(struct qp_reference *reference, struct sluice_qp *qp)
{
	class_lock(qp->pd->device);
	reference->qp = qp;
	LIST_INSERT_HEAD(&qp->references, reference, link);
	class_unlock(qp->pd->device, 0);
}

void class_qp_drop_reference(struct qp_reference *reference)
{
	if (reference->qp == NULL)
		return;
	struct sluice_device *device = reference->qp->pd->device;

	class_lock(device);
	LIST_REMOVE(reference, link);
	reference->qp = NULL;
	class_unlock(device, 0);
}

int class_qp_send_as(struct sluice_qp *qp, uint32_t source_qpn)
{
	int error = sluice_qp_modify(qp, SLUICE_QP_RESET, NULL);

	if (error != 0)
		return error;
	qp->source_qpn = source_qpn;
	return sluice_qp_connect(qp, NULL, NULL);
}

int class_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		    uint32_t size)
{
	struct sluice_device *device = parent->pd->device;

	class_lock(device);
	return class_unlock(device, device->ops->qp_set_rss(parent, key, qpns, size));
}

bool class_needs_dpdk_memory(const struct sluice_device *device)
{
	return device->has_no_iommu;
}

uint32_t class_group_changes(const struct sluice_device *device)
{
	return __atomic_load_n(&device->multicast_changes, __ATOMIC_RELAXED);
}

enum peer_state class_peer_state(const struct sluice_device *device, const uint8_t mac[6])
{
	return device->ops->peer_state(device, mac);
}

uint64_t class_peer_life(const struct sluice_device *device, const uint8_t mac[6])
{
	return device->ops->peer_life(device, mac);
}

bool class_is_living_member(const struct sluice_device *device, const uint8_t mac[6])
{
	return sluice_local_folder(device) != NULL && class_peer_state(device, mac) == PEER_ALIVE;
}
