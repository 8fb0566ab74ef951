/* SPDX-License-Identifier: BSD-3-Clause */
/* How far queues have come, and moving them on without polling. */
#include "hca_datapath.h"

struct queue_level hca_qp_level(const struct sluice_qp *qp, bool sends)
{
	const struct hca_wq *wq = sends ? &hca_qp_of(qp)->sq.wq : &hca_qp_of(qp)->rq.wq;
	uint16_t completed = hca_wq_completed(wq);
	uint16_t posted = hca_wq_posted(wq);
	int room =
		__atomic_load_n(&wq->capacity, __ATOMIC_RELAXED) - (uint16_t)(posted - completed);

	return (struct queue_level){ .posted = posted, .room = RTE_MAX(room, 0) };
}

static bool enter(struct sluice_cq *cq)
{
	struct hca_lock *lock = &hca_cq_of(cq)->lock;

	return lock->mode == HCA_LOCK_NONE || hca_lock_enter(lock);
}

static int leave(struct sluice_cq *cq, int result)
{
	struct hca_lock *lock = &hca_cq_of(cq)->lock;

	return lock->mode == HCA_LOCK_NONE ? result : hca_lock_leave(lock, result);
}

static int check_retire(const struct hca_wq *wq, const struct sluice_cq *cq, uint16_t count)
{
	uint16_t posted = hca_wq_posted(wq);
	uint16_t behind = posted - count;

	if (behind > HCA_HALF_OF_COUNTER)
		return -ERANGE;
	if (behind >= (uint16_t)(posted - hca_wq_completed(wq)))
		return 0;
	return hca_ignores_overrun(cq) ? 1 : -EPERM;
}

int hca_qp_retire(struct sluice_qp *public, uint32_t sends, uint32_t recvs)
{
	struct hca_qp *qp = hca_qp_of(public);
	int frees_sends = check_retire(&qp->sq.wq, public->attr.send_cq, sends);
	int frees_recvs = check_retire(&qp->rq.wq, public->attr.recv_cq, recvs);

	if (frees_sends < 0 || frees_recvs < 0)
		return frees_sends < 0 ? frees_sends : frees_recvs;
	if (frees_sends) {
		if (!enter(public->attr.send_cq))
			return -EBUSY;
		if (hca_wq_awaits(&qp->sq.wq, sends)) {
			qp->sq.retired_block = qp->sq.ends[sends & qp->sq.block_mask];
			hca_wq_complete(&qp->sq.wq, sends);
		}
		leave(public->attr.send_cq, 0);
	}
	if (frees_recvs) {
		if (!enter(public->attr.recv_cq))
			return -EBUSY;
		if (hca_wq_awaits(&qp->rq.wq, recvs))
			hca_wq_complete(&qp->rq.wq, recvs);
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
