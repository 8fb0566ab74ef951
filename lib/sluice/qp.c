/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, describing and destroying QPs. qp_state.c connects them. */
#include <string.h>

#include "class.h"

#define DEFAULT_DEPTH 128u
#define MANAGED_FLAGS (SLUICE_QP_MANAGED_SEND | SLUICE_QP_MANAGED_RECV)
#define KNOWN_FLAGS \
	(SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL | SLUICE_QP_CROSS_CHANNEL | \
	 MANAGED_FLAGS | SLUICE_QP_KEY_OPERATIONS | SLUICE_QP_GSI | \
	 SLUICE_QP_BLOCK_MULTICAST_LOOPBACK)

static void fill_defaults(const struct sluice_device_attr *device, struct sluice_qp_attr *attr)
{
	if (attr->recv_cq == NULL)
		attr->recv_cq = attr->send_cq;
	if (attr->send_depth == 0)
		attr->send_depth = RTE_MIN(DEFAULT_DEPTH, device->max_send_depth);
	if (attr->recv_depth == 0)
		attr->recv_depth = RTE_MIN(DEFAULT_DEPTH, device->max_recv_depth);
	if ((attr->flags & SLUICE_QP_GSI) != 0 && attr->qkey == 0)
		attr->qkey = SLUICE_GSI_QKEY;
	attr->send_sges = RTE_MAX(attr->send_sges, 1u);
	attr->recv_sges = RTE_MAX(attr->recv_sges, 1u);
}

static int check_srq(const struct sluice_device *device, const struct sluice_qp_attr *attr)
{
	if (attr->srq == NULL)
		return 0;
	if (attr->srq->pd->device != device)
		return FAIL(EXDEV, "the SRQ belongs to another device: make it on the PD's");
	if (attr->transport == SLUICE_TRANSPORT_UC || (attr->flags & SLUICE_QP_MANAGED_RECV) != 0)
		return FAIL(EINVAL,
			    "neither UC nor a managed receive queue can use an SRQ: leave it out");
	if (attr->srq->attr.xrcd != NULL)
		return FAIL(EINVAL, "a QP cannot use an XRC SRQ: requests name it, through a "
				    "target of its domain");
	if (class_check_srq_cq(attr->recv_cq) != 0)
		return -EINVAL;
	return class_check_claim("SRQ", &attr->srq->qps, attr->recv_cq);
}

static int check_xrc(const struct sluice_device *device, const struct sluice_qp_attr *attr)
{
	bool is_target = attr->transport == SLUICE_TRANSPORT_XRC_TARGET;

	if (is_target != (attr->xrcd != NULL))
		return FAIL(EINVAL, "an XRC target needs xrcd, and no other QP takes one");
	if (!class_is_xrc(attr))
		return 0;
	if (attr->srq != NULL ||
	    (attr->flags & (is_target ? SLUICE_QP_CROSS_CHANNEL : SLUICE_QP_MANAGED_RECV)) != 0)
		return FAIL(EINVAL, "an XRC QP has no receive queue, and a target no send queue: "
				    "leave out srq and the flags for them");
	return is_target ? class_check_xrcd(device, attr->xrcd, attr->send_cq) : 0;
}

static int check_inline_receive(const struct sluice_device *device,
				const struct sluice_qp_attr *attr)
{
	uint32_t cq_flags = attr->send_cq->attr.flags | attr->recv_cq->attr.flags;

	if (attr->inline_receive_bytes == 0)
		return 0;
	if (CLASS_NEED(device, true, SLUICE_CAP_INLINE_RECEIVE) != 0)
		return -EOPNOTSUPP;
	if (attr->transport == SLUICE_TRANSPORT_UD || class_is_xrc(attr))
		return FAIL(
			EOPNOTSUPP,
			"only RC, UC and DC have inline receive: leave out inline_receive_bytes");
	if ((attr->flags & SLUICE_QP_CROSS_CHANNEL) != 0 ||
	    (cq_flags & SLUICE_CQ_IGNORE_OVERRUN) != 0)
		return FAIL(EINVAL,
			    "an inline receive arrives only when it is polled: leave it out "
			    "of a cross-channel QP, and of a CQ that ignores overrun");
	return check_limit("inline_receive_bytes", attr->inline_receive_bytes,
			   device->attr.max_inline_receive_bytes);
}

static int check_kind(const struct sluice_device *device, const struct sluice_qp_attr *attr)
{
	bool is_ud = attr->transport == SLUICE_TRANSPORT_UD;
	bool blocks_loopback = (attr->flags & SLUICE_QP_BLOCK_MULTICAST_LOOPBACK) != 0;
	bool is_cross_channel = (attr->flags & SLUICE_QP_CROSS_CHANNEL) != 0;

	if (attr->transport > SLUICE_TRANSPORT_DC_TARGET)
		return FAIL(EOPNOTSUPP, "unknown transport %u: see enum sluice_transport",
			    attr->transport);
	if (check_bits("the QP's flags", attr->flags, KNOWN_FLAGS) != 0 ||
	    check_bits("the QP's reserved field", attr->reserved, 0) != 0 ||
	    CLASS_NEED(device, attr->transport == SLUICE_TRANSPORT_UC, SLUICE_CAP_UC) != 0 ||
	    CLASS_NEED(device, class_is_xrc(attr), SLUICE_CAP_XRC) != 0 ||
	    CLASS_NEED(device, class_is_dc(attr), SLUICE_CAP_DC) != 0 ||
	    CLASS_NEED(device, attr->flags & SLUICE_QP_KEY_OPERATIONS,
		       SLUICE_CAP_FAST_REGISTRATION) != 0 ||
	    CLASS_NEED(device, is_ud, SLUICE_CAP_UD) != 0 ||
	    CLASS_NEED(device, is_cross_channel, SLUICE_CAP_CROSS_CHANNEL) != 0 ||
	    CLASS_NEED(device, blocks_loopback, SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK) != 0)
		return -EOPNOTSUPP;
	if (blocks_loopback && !is_ud)
		return FAIL(EINVAL, "only UD has multicast to block: use SLUICE_TRANSPORT_UD");
	if (is_cross_channel && (is_ud || class_is_dc(attr)))
		return FAIL(EOPNOTSUPP,
			    "a DC or UD QP cannot be cross-channel: use a connected transport");
	if (is_ud && (attr->flags & SLUICE_QP_KEY_OPERATIONS) != 0)
		return FAIL(EOPNOTSUPP, "a UD QP has no key operations: use a connected transport");
	if ((attr->flags & MANAGED_FLAGS) != 0 && !is_cross_channel)
		return FAIL(EINVAL, "a managed queue needs SLUICE_QP_CROSS_CHANNEL: set that too");
	if (!is_ud && (attr->qkey != 0 || (attr->flags & SLUICE_QP_GSI) != 0))
		return FAIL(EINVAL, "only UD has Q_Keys and QP 1: use SLUICE_TRANSPORT_UD");
	if ((attr->flags & SLUICE_QP_GSI) != 0 && device->has_gsi_qp)
		return FAIL(EBUSY, "%s has its QP 1 already: destroy that one first",
			    device->attr.name);
	return 0;
}

static int check_attr(const struct sluice_device *device, const struct sluice_qp_attr *attr)
{
	const struct sluice_device_attr *limits = &device->attr;
	bool is_dc_target = attr->transport == SLUICE_TRANSPORT_DC_TARGET;
	int error = check_kind(device, attr);

	if (error != 0)
		return error;
	if (class_check_qp_access(device, attr->access) != 0)
		return -EOPNOTSUPP;
	if (check_limit("send_depth", attr->send_depth, limits->max_send_depth) != 0 ||
	    check_limit("recv_depth", attr->recv_depth, limits->max_recv_depth) != 0 ||
	    check_limit("send_sges", attr->send_sges, limits->max_send_sges) != 0 ||
	    check_limit("recv_sges", attr->recv_sges, limits->max_recv_sges) != 0 ||
	    check_limit("inline_bytes", attr->inline_bytes, limits->max_inline_bytes) != 0)
		return -EINVAL;
	if (class_check_address(device, attr->address_index) != 0)
		return -EINVAL;
	if (attr->send_cq == NULL)
		return FAIL(EINVAL, "a QP needs a CQ: set send_cq");
	if (attr->send_cq->device != device || attr->recv_cq->device != device)
		return FAIL(EXDEV, "the CQ belongs to another device: make it on the PD's");
	if (attr->send_cq->attr.share != attr->recv_cq->attr.share)
		return FAIL(EXDEV, "the QP's CQs are on shares %u and %u: put both on one",
			    attr->send_cq->attr.share, attr->recv_cq->attr.share);
	error = check_xrc(device, attr);
	if (error != 0)
		return error;
	if (!is_dc_target && attr->dc_key != 0)
		return FAIL(EINVAL, "only a DC target has dc_key: an initiator gives it to "
				    "sluice_dc_peer_create()");
	if (class_is_dc(attr) && is_dc_target != (attr->srq != NULL))
		return FAIL(EINVAL, "a DC target needs srq, and an initiator takes none");
	error = check_inline_receive(device, attr);
	return error != 0 ? error : check_srq(device, attr);
}

static void count_uses(struct sluice_pd *pd, const struct sluice_qp_attr *attr, int change)
{
	pd->qps += change;
	/* A datagram goes from the address of its handle. */
	if (attr->transport != SLUICE_TRANSPORT_UD)
		pd->device->addresses[attr->address_index].users += change;
	if ((attr->flags & SLUICE_QP_GSI) != 0)
		pd->device->has_gsi_qp = change > 0;
	if (attr->srq != NULL)
		class_count_claim(&attr->srq->qps, attr->recv_cq, change);
	if (attr->xrcd != NULL)
		class_count_claim(&attr->xrcd->members, attr->send_cq, change);
	attr->send_cq->queues += change;
	attr->recv_cq->queues += change;
	attr->send_cq->requests += (int64_t)change * attr->send_depth;
	attr->recv_cq->requests += (int64_t)change * attr->recv_depth;
	/* An SRQ may be added more than once, and so the device's total is a bound too. */
	if (attr->srq != NULL && change > 0 && attr->srq->counted_cq != attr->recv_cq)
		attr->recv_cq->srq_requests += attr->srq->attr.max_depth;
	if (attr->srq != NULL)
		attr->srq->counted_cq = change > 0 ? attr->recv_cq : NULL;
	if ((attr->flags & SLUICE_QP_CROSS_CHANNEL) != 0)
		pd->device->has_had_cross_channel_qp = true;
}

static int create(struct sluice_pd *pd, struct sluice_qp_attr *attr, struct sluice_qp **result)
{
	const struct sluice_ops *ops = pd->device->ops;
	struct sluice_qp *qp;
	int error = check_attr(pd->device, attr);

	if (error == 0)
		error = ops->qp_create(pd, attr, &qp);
	if (error != 0)
		return error;
	qp->pd = pd;
	qp->attr = *attr;
	qp->has_given_rights = attr->access != 0;
	/* Callers often have one mask for a region and its QP. */
	qp->attr.access &= class_qp_rights(qp);
	qp->events.event = (struct sluice_event){ .qp = qp, .context = attr->context };
	error = class_qp_start(qp);
	if (error != 0) {
		ops->qp_destroy(qp);
		return error;
	}
	count_uses(pd, attr, 1);
	*result = qp;
	return 0;
}

int sluice_qp_create_sized(struct sluice_pd *pd, const struct sluice_qp_attr *given, size_t size,
			   struct sluice_qp **qp)
{
	struct sluice_qp_attr attr;

	if (pd == NULL || qp == NULL)
		return FAIL_NULL("pd and qp");
	int error = copy_attr_in("sluice_qp_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	fill_defaults(&pd->device->attr, &attr);
	class_lock(pd->device);
	error = class_unlock(pd->device, create(pd, &attr, qp));
	if (error != 0)
		return error;
	error = class_cq_make_room(attr.send_cq);
	if (error == 0 && attr.recv_cq != attr.send_cq)
		error = class_cq_make_room(attr.recv_cq);
	if (error != 0) {
		sluice_qp_destroy(*qp);
		*qp = NULL;
	}
	return error;
}

int sluice_qp_destroy(struct sluice_qp *qp)
{
	static const char *const remedies[] = { [QP_CHILD] = "sluice_qpg_tx_destroy()",
						[QP_PARENT] = "sluice_qpg_destroy()",
						[QP_MEMBER] = "sluice_group_destroy()" };

	if (qp == NULL)
		return 0;
	if (qp->role != QP_ALONE)
		return FAIL(EBUSY, "QP %#x belongs to a group: use %s", qp->number,
			    remedies[qp->role]);
	if (qp->memberships != 0)
		return FAIL(EBUSY, "QP %#x is in %u multicast groups: detach it first", qp->number,
			    qp->memberships);
	if (class_qp_check_no_connection(qp) != 0)
		return -EBUSY;
	/* In RESET it keeps its number, so no new QP's completions can be mistaken for its own. */
	int error = sluice_qp_modify(qp, SLUICE_QP_RESET, NULL);

	if (error != 0)
		return error;
	struct sluice_pd *pd = qp->pd;
	struct sluice_qp_attr attr = qp->attr;

	class_lock(pd->device);
	struct qp_reference *reference = LIST_FIRST(&qp->references);

	error = pd->device->ops->qp_destroy(qp);
	if (error != 0)
		return class_unlock(pd->device, error);
	for (; reference != NULL; reference = LIST_NEXT(reference, link))
		reference->qp = NULL;
	count_uses(pd, &attr, -1);
	return class_unlock(pd->device, 0);
}

uint32_t sluice_qp_number(const struct sluice_qp *qp)
{
	return (qp->attr.flags & SLUICE_QP_GSI) != 0 ? SLUICE_GSI_QPN : qp->number;
}

void *sluice_qp_context(const struct sluice_qp *qp)
{
	return qp->attr.context;
}

struct sluice_pd *sluice_qp_pd(const struct sluice_qp *qp)
{
	return qp->pd;
}

struct sluice_device *sluice_qp_device(const struct sluice_qp *qp)
{
	return qp->pd->device;
}

uint32_t sluice_qp_share(const struct sluice_qp *qp)
{
	return qp->attr.send_cq->attr.share;
}

int sluice_qp_endpoint(struct sluice_qp *qp, struct sluice_endpoint *endpoint)
{
	if (qp == NULL || endpoint == NULL)
		return FAIL_NULL("qp and endpoint");
	struct sluice_device *device = qp->pd->device;

	class_lock(device);
	*endpoint = (struct sluice_endpoint){
		.gid = device->addresses[qp->attr.address_index].gid,
		.mtu = qp->params.mtu,
		.qpn = sluice_qp_number(qp),
		.psn = qp->params.send_psn,
		.responder_depth = qp->params.responder_depth,
		.capabilities = endpoint_capabilities(device->attr.capabilities),
		.qkey = qp->params.qkey,
	};
	memcpy(endpoint->mac, device->attr.mac, sizeof(endpoint->mac));
	return class_unlock(device, 0);
}

int sluice_qp_query_sized(struct sluice_qp *qp, struct sluice_qp_attr *attr, size_t attr_size,
			  struct sluice_qp_params *params, size_t params_size)
{
	if (qp == NULL)
		return FAIL_NULL("qp");
	struct sluice_device *device = qp->pd->device;

	class_lock(device);
	copy_attr_out(attr, attr_size, &qp->attr, sizeof(qp->attr));
	copy_attr_out(params, params_size, &qp->params, sizeof(qp->params));
	return class_unlock(device, device->ops->qp_state(qp));
}
