/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_common.h>

#include "class.h"

#define DEFAULT_DEPTH 1024u
#define KNOWN_FIELDS \
	(SLUICE_CQ_FIELD_LENGTH | SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_QP | \
	 SLUICE_CQ_FIELD_TIMESTAMP | SLUICE_CQ_FIELD_SOURCE_QPN)

static int check_attr(const struct sluice_device_attr *device, const struct sluice_cq_attr *attr)
{
	if (check_bits("the CQ's flags", attr->flags,
		       SLUICE_CQ_SINGLE_THREADED | SLUICE_CQ_IGNORE_OVERRUN | SLUICE_CQ_WIDE) !=
		    0 ||
	    check_bits("the CQ's fields", attr->fields, KNOWN_FIELDS) != 0)
		return -EOPNOTSUPP;
	if ((attr->fields & SLUICE_CQ_FIELD_TIMESTAMP) != 0 &&
	    (device->capabilities & SLUICE_CAP_TIMESTAMP) == 0)
		return FAIL(EOPNOTSUPP, "%s has no timestamps: leave out SLUICE_CQ_FIELD_TIMESTAMP",
			    device->name);
	if (attr->share >= device->shares)
		return FAIL(EINVAL,
			    "%s has no share %u: it has %u, and shares=N opens it with more",
			    device->name, attr->share, device->shares);
	return check_limit("the CQ's depth", attr->depth, device->max_cq_depth);
}

int sluice_cq_create_sized(struct sluice_device *device, const struct sluice_cq_attr *given,
			   size_t size, struct sluice_cq **cq)
{
	struct sluice_cq_attr attr;

	if (device == NULL || cq == NULL)
		return FAIL_NULL("device and cq");
	int error = copy_attr_in("sluice_cq_attr", &attr, sizeof(attr), given, size);

	if (error == 0)
		error = check_attr(&device->attr, &attr);
	if (error == 0)
		error = CLASS_NEED(device, attr.flags & SLUICE_CQ_IGNORE_OVERRUN,
				   SLUICE_CAP_CROSS_CHANNEL);
	if (error != 0)
		return error;
	if (attr.notifier != NULL && attr.notifier->device != device)
		return FAIL(EXDEV, "the notifier is another device's: make one on %s",
			    device->attr.name);
	/* Growing uses the CQ as polling does, from whichever thread makes a QP. */
	bool grows = attr.depth == 0 &&
		     (attr.flags & (SLUICE_CQ_SINGLE_THREADED | SLUICE_CQ_IGNORE_OVERRUN)) == 0;

	if (attr.depth == 0)
		attr.depth = RTE_MIN(DEFAULT_DEPTH, device->attr.max_cq_depth);
	class_lock(device);
	error = device->ops->cq_create(device, &attr, cq);
	if (error == 0) {
		(*cq)->device = device;
		(*cq)->attr = attr;
		(*cq)->grows = grows;
		(*cq)->events.event = (struct sluice_event){ .cq = *cq, .context = attr.context };
		device->cqs++;
		class_notifier_count(attr.notifier, attr.share, 1);
	}
	return class_unlock(device, error);
}

int sluice_cq_destroy(struct sluice_cq *cq)
{
	if (cq == NULL)
		return 0;
	struct sluice_device *device = cq->device;
	const struct sluice_cq_attr attr = cq->attr;
	int error;

	class_lock(device);
	if (cq->queues != 0)
		error = FAIL(EBUSY,
			     "%u queues still complete on the CQ: destroy their SRQs and QPs first",
			     cq->queues);
	else
		error = device->ops->cq_destroy(cq);
	if (error == 0) {
		device->cqs--;
		class_notifier_count(attr.notifier, attr.share, -1);
	}
	return class_unlock(device, error);
}

int sluice_cq_resize(struct sluice_cq *cq, uint32_t depth)
{
	if (cq == NULL)
		return FAIL_NULL("cq");
	struct sluice_device *device = cq->device;

	if (depth == 0 || depth > device->attr.max_cq_depth)
		return FAIL(EINVAL, "the CQ cannot have depth %u: give 1 to %u", depth,
			    device->attr.max_cq_depth);
	if ((cq->attr.flags & SLUICE_CQ_IGNORE_OVERRUN) != 0)
		return FAIL(EOPNOTSUPP,
			    "a CQ that ignores overrun cannot be resized: make another");
	/* The driver takes the resize of a CQ that grows for a growth. */
	class_lock(device);
	bool grew = cq->grows;

	cq->grows = false;
	class_unlock(device, 0);
	int error = device->ops->cq_resize(cq, depth);

	class_lock(device);
	cq->grows |= grew && error != 0;
	return class_unlock(device, error);
}

void class_cq_count_requests(const struct sluice_qp_attr *attr, int change)
{
	struct sluice_cq *recv_cq = attr->recv_cq;

	attr->send_cq->requests += (int64_t)change * attr->send_depth;
	recv_cq->requests += (int64_t)change * attr->recv_depth;
	/* An SRQ may be added more than once, and so the device's total is a bound too. */
	if (attr->srq != NULL && change > 0 && attr->srq->counted_cq != recv_cq)
		recv_cq->srq_requests += attr->srq->attr.max_depth;
	if (attr->srq != NULL)
		attr->srq->counted_cq = change > 0 ? recv_cq : NULL;
	if ((attr->flags & SLUICE_QP_CROSS_CHANNEL) != 0)
		recv_cq->device->has_had_cross_channel_qp = true;
}

/* With the lock. 0 if it stays as it is. A WAIT that is under way would miscount a growth. */
static uint32_t depth_to_grow_to(const struct sluice_cq *cq)
{
	uint64_t shared = RTE_MIN(cq->srq_requests, cq->device->srq_requests);
	uint64_t wanted = RTE_MIN(cq->requests + shared, cq->device->attr.max_cq_depth);

	return cq->grows && wanted > cq->attr.depth && !cq->device->has_had_cross_channel_qp
		       ? wanted
		       : 0;
}

/* A CQ that cannot be resized stays as it is, and the driver has logged why. */
int class_cq_make_room(struct sluice_cq *cq)
{
	struct sluice_device *device = cq->device;

	class_lock(device);
	uint32_t depth = depth_to_grow_to(cq);

	__atomic_store_n(&cq->owes_growth, false, __ATOMIC_RELAXED);
	class_unlock(device, 0);
	int error = depth != 0 ? device->ops->cq_resize(cq, depth) : 0;

	if (error == -EAGAIN)
		__atomic_store_n(&cq->owes_growth, true, __ATOMIC_RELAXED);
	return error == -EAGAIN || error == -EOPNOTSUPP || error == -EBUSY ? 0 : error;
}

uint32_t sluice_cq_depth(const struct sluice_cq *cq)
{
	return cq->attr.depth;
}

struct sluice_device *sluice_cq_device(const struct sluice_cq *cq)
{
	return cq->device;
}

uint32_t sluice_cq_share(const struct sluice_cq *cq)
{
	return cq->attr.share;
}

void *sluice_cq_context(const struct sluice_cq *cq)
{
	return cq->attr.context;
}

uint32_t sluice_cq_flags(const struct sluice_cq *cq)
{
	return cq->attr.flags;
}

static bool has_field(const struct sluice_cq *cq, uint32_t field)
{
	return (cq->attr.fields & field) != 0 && cq->head.status == SLUICE_SUCCESS;
}

uint32_t sluice_cq_read_length(const struct sluice_cq *cq)
{
	return has_field(cq, SLUICE_CQ_FIELD_LENGTH) ? cq->current_length : 0;
}

uint32_t sluice_cq_read_imm(const struct sluice_cq *cq)
{
	return has_field(cq, SLUICE_CQ_FIELD_IMM) ? cq->device->ops->cq_read_imm(cq) : 0;
}

uint32_t sluice_cq_read_flags(const struct sluice_cq *cq)
{
	return has_field(cq, SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_SOURCE_QPN)
		       ? cq->device->ops->cq_read_flags(cq)
		       : 0;
}

uint32_t sluice_cq_read_source_qpn(const struct sluice_cq *cq)
{
	return has_field(cq, SLUICE_CQ_FIELD_SOURCE_QPN) ? cq->device->ops->cq_read_source_qpn(cq)
							 : 0;
}

struct sluice_qp *sluice_cq_read_qp(const struct sluice_cq *cq)
{
	return (cq->attr.fields & SLUICE_CQ_FIELD_QP) != 0 ? cq->current_qp : NULL;
}

uint64_t sluice_cq_read_timestamp(const struct sluice_cq *cq)
{
	return has_field(cq, SLUICE_CQ_FIELD_TIMESTAMP) ? cq->device->ops->cq_read_timestamp(cq)
							: 0;
}

const char *sluice_status_text(enum sluice_status status)
{
	static const char *const texts[] = {
		[SLUICE_SUCCESS] = "success",
		[SLUICE_LOCAL_LENGTH_ERROR] =
			"local length error: the message is longer than the buffers for it",
		[SLUICE_LOCAL_OPERATION_ERROR] =
			"local operation error: the device could not run the request",
		[SLUICE_LOCAL_PROTECTION_ERROR] =
			"local protection error: a buffer has a bad lkey, range or right",
		[SLUICE_FLUSHED] = "flushed: the QP was already in the error state",
		[SLUICE_BAD_RESPONSE] = "bad response: the peer's answer did not fit the request",
		[SLUICE_LOCAL_ACCESS_ERROR] =
			"local access error: the peer's WRITE had a bad key, range or right",
		[SLUICE_REMOTE_INVALID_REQUEST] =
			"remote invalid request: check the peer QP's rights, MTU and receive size",
		[SLUICE_REMOTE_ACCESS_ERROR] = "remote access error: a bad rkey, range or right",
		[SLUICE_REMOTE_OPERATION_ERROR] =
			"remote operation error: the peer could not use its own buffer",
		[SLUICE_RETRY_EXCEEDED] =
			"retries exceeded: the peer is gone, unreachable or not connected",
		[SLUICE_RNR_RETRY_EXCEEDED] =
			"RNR retries exceeded: the peer has no receive posted",
		[SLUICE_REMOTE_ABORTED] = "remote abort: the peer gave up the operation",
		[SLUICE_GENERAL_ERROR] = "general error: see vendor_error",
		[SLUICE_KEY_OPERATION_ERROR] =
			"key operation error: key in use, stale or another's",
	};

	return (size_t)status < RTE_DIM(texts) ? texts[status] : "unknown status";
}
