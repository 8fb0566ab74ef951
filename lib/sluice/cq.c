/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: their life, their growth, and the fields of extended polling. */
#include "class.h"

#define DEFAULT_DEPTH 1024u
#define KNOWN_FLAGS (SLUICE_CQ_SINGLE_THREADED | SLUICE_CQ_IGNORE_OVERRUN | SLUICE_CQ_WIDE)
#define KNOWN_FIELDS \
	(SLUICE_CQ_FIELD_LENGTH | SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_QP | \
	 SLUICE_CQ_FIELD_TIMESTAMP | SLUICE_CQ_FIELD_SOURCE_QPN)

int sluice_cq_create_sized(struct sluice_device *device, const struct sluice_cq_attr *given,
			   size_t size, struct sluice_cq **cq)
{
	struct sluice_cq_attr attr;

	if (device == NULL || cq == NULL)
		return FAIL_NULL("device and cq");
	int error = copy_attr_in("sluice_cq_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	if (check_bits("the CQ's flags", attr.flags, KNOWN_FLAGS) != 0 ||
	    check_bits("the CQ's fields", attr.fields, KNOWN_FIELDS) != 0)
		return -EOPNOTSUPP;
	if ((attr.fields & SLUICE_CQ_FIELD_TIMESTAMP) != 0 &&
	    (device->attr.capabilities & SLUICE_CAP_TIMESTAMP) == 0)
		return FAIL(EOPNOTSUPP, "%s has no timestamps: leave out SLUICE_CQ_FIELD_TIMESTAMP",
			    device->attr.name);
	if (attr.share >= device->attr.shares)
		return FAIL(EINVAL,
			    "%s has no share %u: it has %u, and shares=N opens it with more",
			    device->attr.name, attr.share, device->attr.shares);
	if (check_limit("the CQ's depth", attr.depth, device->attr.max_cq_depth) != 0)
		return -EINVAL;
	if (CLASS_NEED(device, attr.flags & SLUICE_CQ_IGNORE_OVERRUN, SLUICE_CAP_CROSS_CHANNEL) !=
	    0)
		return -EOPNOTSUPP;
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

/* A CQ that cannot be resized stays as it is, and the driver has logged why. */
int class_cq_make_room(struct sluice_cq *cq)
{
	struct sluice_device *device = cq->device;

	class_lock(device);
	uint64_t shared = RTE_MIN(cq->srq_requests, device->srq_requests);
	uint32_t depth = RTE_MIN(cq->requests + shared, device->attr.max_cq_depth);
	/* A WAIT that is under way would miscount a growth. */
	bool grows = cq->grows && depth > cq->attr.depth && !device->has_had_cross_channel_qp;

	__atomic_store_n(&cq->owes_growth, false, __ATOMIC_RELAXED);
	class_unlock(device, 0);
	int error = grows ? device->ops->cq_resize(cq, depth) : 0;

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
