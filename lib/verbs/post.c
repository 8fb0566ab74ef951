/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting lists of requests. */
#include "work_request.h"

#define BURST 32

int request_error(int error)
{
	/* Many programs post until the queue is full. */
	if (error == -ENOSPC)
		return face_error(ENOMEM);
	int code = error == -ENODEV ? EIO : error == -EOPNOTSUPP ? EOPNOTSUPP : EINVAL;

	return face_error(FACE_REFUSE(code, "cannot post: %s", sluice_post_error_text(error)));
}

void request_set_bind(struct sluice_send *send, struct ibv_mw *mw, uint32_t rkey,
		      const struct ibv_mw_bind_info *info)
{
	uint32_t rights;
	bool is_known = face_rights(info->mw_access_flags & ~IBV_ACCESS_LOCAL_WRITE, &rights);

	send->opcode = is_known ? SLUICE_OP_BIND : UNKNOWN_OPCODE;
	send->remote_address = info->addr;
	send->rkey = rkey;
	send->bind = (struct sluice_send_bind){
		.mw = mw != NULL ? FACE(mw, mw)->mw : NULL,
		.mr = info->mr != NULL ? FACE(mr, info->mr)->mr : NULL,
		.length = RTE_MIN(info->length, UINT32_MAX),
		.access = rights,
	};
}

static __rte_noinline void translate_rare(const struct ibv_send_wr *wr, struct sluice_send *send)
{
	bool is_swap = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	switch (wr->opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		send->opcode = is_swap ? SLUICE_OP_COMPARE_SWAP : SLUICE_OP_FETCH_ADD;
		send->rkey = wr->wr.atomic.rkey;
		send->compare = is_swap ? wr->wr.atomic.compare_add : 0;
		send->swap_or_add = is_swap ? wr->wr.atomic.swap : wr->wr.atomic.compare_add;
		return;
	case IBV_WR_ATOMIC_WRITE:
		send->opcode = SLUICE_OP_ATOMIC_WRITE;
		return;
	case IBV_WR_SEND_WITH_INV:
		send->opcode = SLUICE_OP_SEND_INVALIDATE;
		send->invalidate_key = wr->invalidate_rkey;
		return;
	case IBV_WR_LOCAL_INV:
		send->opcode = SLUICE_OP_LOCAL_INVALIDATE;
		send->invalidate_key = wr->invalidate_rkey;
		break;
	case IBV_WR_BIND_MW:
		request_set_bind(send, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		break;
	default:
		send->opcode = UNKNOWN_OPCODE;
	}
	send->sge_count = 0;
	send->flags &= ~SLUICE_SEND_INLINE;
}

/* Sluice reads only the fields that the opcode uses, so the common ones are copied blindly. */
static __rte_always_inline void translate(const struct ibv_qp *qp, const struct ibv_send_wr *wr,
					  struct sluice_send *send)
{
	static const uint8_t opcodes[] = { [IBV_WR_RDMA_WRITE] = SLUICE_OP_WRITE,
					   [IBV_WR_RDMA_WRITE_WITH_IMM] = SLUICE_OP_WRITE_IMM,
					   [IBV_WR_SEND] = SLUICE_OP_SEND,
					   [IBV_WR_SEND_WITH_IMM] = SLUICE_OP_SEND_IMM,
					   [IBV_WR_RDMA_READ] = SLUICE_OP_READ };

	send->id = wr->wr_id;
	send->sge_count = RTE_MIN((unsigned int)wr->num_sge, (unsigned int)TOO_MANY_BUFFERS);
	send->flags = request_flags(wr->send_flags);
	send->imm = be32toh(wr->imm_data);
	send->sges = (const struct sluice_sge *)wr->sg_list;
	send->remote_address = wr->wr.rdma.remote_addr;
	send->rkey = wr->wr.rdma.rkey;
	send->remote_srq = wr->qp_type.xrc.remote_srqn;
	if (likely((unsigned int)wr->opcode < RTE_DIM(opcodes)))
		send->opcode = opcodes[wr->opcode];
	else
		translate_rare(wr, send);
	if (qp->qp_type == IBV_QPT_UD && send->opcode <= SLUICE_OP_SEND_IMM)
		request_set_datagram(send, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
				     wr->wr.ud.remote_qkey);
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const struct face_qp *qp = FACE(qp, ibv);
	struct sluice_send burst[BURST];

	DATA_SCOPE;
	while (wr != NULL) {
		struct ibv_send_wr *first = wr;
		int count = 0;

		for (; wr != NULL && count < BURST; wr = wr->next)
			translate(ibv, wr, &burst[count++]);
		int posted = likely(!qp->engine->inherited) ? sluice_post_send(qp->qp, burst, count)
							    : -ENODEV;

		if (likely(posted == count))
			continue;
		if (posted < 0) {
			*bad = first;
			return request_error(posted);
		}
		/* The request that stopped the burst begins the next, and then gives its reason. */
		for (wr = first; wr != NULL && posted > 0; posted--)
			wr = wr->next;
	}
	return 0;
}

/* The queue is an SRQ if it is shared, and otherwise a QP. */
static __rte_always_inline int post_receives(const struct engine *engine, void *queue,
					     bool is_shared, struct ibv_recv_wr *wr,
					     struct ibv_recv_wr **bad)
{
	struct sluice_recv burst[BURST];

	DATA_SCOPE;
	while (wr != NULL) {
		struct ibv_recv_wr *first = wr;
		int count = 0, posted = -ENODEV;

		for (; wr != NULL && count < BURST; wr = wr->next)
			burst[count++] = (struct sluice_recv){
				.id = wr->wr_id,
				.sges = (const struct sluice_sge *)wr->sg_list,
				.sge_count = wr->num_sge,
			};
		if (likely(!engine->inherited))
			posted = is_shared ? sluice_post_srq_recv(queue, burst, count)
					   : sluice_post_recv(queue, burst, count);
		if (likely(posted == count))
			continue;
		if (posted < 0) {
			*bad = first;
			return request_error(posted == -EOPNOTSUPP ? -EINVAL : posted);
		}
		for (wr = first; wr != NULL && posted > 0; posted--)
			wr = wr->next;
	}
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(FACE(qp, qp)->engine, FACE(qp, qp)->qp, false, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(face_engine(srq->context), FACE(srq, srq)->srq, true, wr, bad);
}

void face_post_ops(struct verbs_context *ops)
{
	ops->context.ops.post_send = post_send;
	ops->context.ops.post_recv = post_recv;
	ops->context.ops.post_srq_recv = post_srq_recv;
}
