/* SPDX-License-Identifier: BSD-3-Clause */
/* How far queues have come, and moving them on without polling. */
#include "cqe.h"

struct queue_level hca_qp_level(const struct sluice_qp *qp, bool sends)
{
	const struct gate *gate = sends ? &hca_qp_of(qp)->sq.gate : &hca_qp_of(qp)->rq.gate;
	uint16_t completed = hca_gate_completed(gate);
	uint16_t posted = hca_gate_posted(gate);
	int room =
		__atomic_load_n(&gate->capacity, __ATOMIC_RELAXED) - (uint16_t)(posted - completed);

	return (struct queue_level){ .posted = posted, .room = RTE_MAX(room, 0) };
}

static bool enter(struct sluice_cq *cq)
{
	struct guard *guard = &hca_cq_of(cq)->guard;

	return guard->kind == GUARD_NONE || hca_guard_enter(guard);
}

static int leave(struct sluice_cq *cq, int result)
{
	struct guard *guard = &hca_cq_of(cq)->guard;

	return guard->kind == GUARD_NONE ? result : hca_guard_leave(guard, result);
}

static int check_retire(const struct gate *gate, const struct sluice_cq *cq, uint16_t count)
{
	uint16_t posted = hca_gate_posted(gate);
	uint16_t behind = posted - count;

	if (behind > HCA_HALF_OF_COUNTER)
		return -ERANGE;
	if (behind >= (uint16_t)(posted - hca_gate_completed(gate)))
		return 0;
	return hca_ignores_overrun(cq) ? 1 : -EPERM;
}

int hca_qp_retire(struct sluice_qp *public, uint32_t sends, uint32_t recvs)
{
	struct hca_qp *qp = hca_qp_of(public);
	int frees_sends = check_retire(&qp->sq.gate, public->attr.send_cq, sends);
	int frees_recvs = check_retire(&qp->rq.gate, public->attr.recv_cq, recvs);

	if (frees_sends < 0 || frees_recvs < 0)
		return frees_sends < 0 ? frees_sends : frees_recvs;
	if (frees_sends) {
		if (!enter(public->attr.send_cq))
			return -EBUSY;
		if (hca_gate_awaits(&qp->sq.gate, sends)) {
			qp->sq.retired_block = qp->sq.ends[sends & qp->sq.block_mask];
			hca_gate_complete(&qp->sq.gate, sends);
		}
		leave(public->attr.send_cq, 0);
	}
	if (frees_recvs) {
		if (!enter(public->attr.recv_cq))
			return -EBUSY;
		if (hca_gate_awaits(&qp->rq.gate, recvs))
			hca_gate_complete(&qp->rq.gate, recvs);
		leave(public->attr.recv_cq, 0);
	}
	return 0;
}

int hca_cq_skip(struct sluice_cq *public, uint32_t count)
{
	struct hca_cq *cq = hca_cq_of(public);
	uint32_t entries = hca_cq_entries(cq);

	if (!enter(public))
		return -EBUSY;
	uint32_t ahead = (count - cq->consumed) & SLUICE_CQ_COUNT_MASK;

	if (ahead <= SLUICE_CQ_COUNT_MASK / 2) {
		cq->consumed += ahead;
		cq->next = (struct cq_cursor){ hca_cq_entry(cq, cq->consumed),
					       (cq->consumed & entries) != 0 };
	}
	return leave(public, 0);
}

int hca_cq_query_count(struct sluice_cq *cq, uint32_t *produced)
{
	uint8_t out[HW_SIZE(query_cq_out)];
	int error = hca_query_object(hca_of(cq->device), HW_CMD_QUERY_CQ, hca_cq_of(cq)->number,
				     out, sizeof(out));

	if (error == 0)
		*produced = (HW_GET(cqc, HW_AT(query_cq_out, out, cq_context), producer_counter) -
			     cq->growths) &
			    SLUICE_CQ_COUNT_MASK;
	return error;
}

/* How many requests come before a block. A card's counter need not rest on the start of a WQE. */
static uint16_t requests_before(const struct send_queue *sq, uint16_t block)
{
	if (block == sq->next_block || sq->largest_wqe_blocks == 0)
		return sq->gate.posted;
	uint16_t count = sq->slots[block & sq->block_mask].posted;

	return hca_gate_awaits(&sq->gate, count) ? count - 1 : hca_gate_completed(&sq->gate);
}

static void read_counts(const struct hca_qp *qp, const uint8_t *context,
			struct sluice_qp_counts *counts)
{
	uint16_t sends = qp->sq.gate.posted;
	uint16_t recvs = hca_gate_posted(&qp->rq.gate);

	*counts = (struct sluice_qp_counts){
		.send = { sends, sends,
			  requests_before(&qp->sq, HW_GET(qpc, context, hw_sq_wqebb_counter)),
			  hca_gate_completed(&qp->sq.gate) },
		.recv = { recvs, recvs, HW_GET(qpc, context, hw_rq_counter) & SLUICE_QP_COUNT_MASK,
			  hca_gate_completed(&qp->rq.gate) },
	};
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_SEND) != 0)
		counts->send.enabled =
			requests_before(&qp->sq, HW_GET(qpc, context, sw_sq_wqebb_counter));
	if ((qp->public.attr.flags & SLUICE_QP_MANAGED_RECV) != 0)
		counts->recv.enabled = HW_GET(qpc, context, sw_rq_counter) & SLUICE_QP_COUNT_MASK;
}

int hca_qp_query_counts(struct sluice_qp *public, struct sluice_qp_counts *counts)
{
	struct hca_qp *qp = hca_qp_of(public);
	uint8_t out[HW_SIZE(query_qp_out)];

	if (hca_is_dc_target(&public->attr)) {
		*counts = (struct sluice_qp_counts){ 0 };
		return 0;
	}
	/* So that the slots stay those of the blocks that the device names. */
	hca_guard_wait(&qp->sq.guard);
	int error = hca_query_object(hca_of(public->pd->device), HW_CMD_QUERY_QP, public->number,
				     out, sizeof(out));

	if (error == 0)
		read_counts(qp, HW_AT(query_qp_out, out, qpc), counts);
	return hca_guard_leave(&qp->sq.guard, error);
}
