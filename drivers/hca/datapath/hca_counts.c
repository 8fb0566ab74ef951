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

/* These calls stand for polling, so they take the CQ's lock only if a poll would. */
static bool enter(struct hca_lock *lock)
{
	return lock->mode == HCA_LOCK_NONE || hca_lock_enter(lock);
}

static int leave(struct hca_lock *lock, int result)
{
	return lock->mode == HCA_LOCK_NONE ? result : hca_lock_leave(lock, result);
}

static int check_retire(const struct hca_wq *wq, const struct sluice_cq *cq, uint16_t count)
{
	if (!hca_wq_has_posted(wq, count))
		return -ERANGE;
	return !hca_wq_awaits(wq, count) || hca_ignores_overrun(cq) ? 0 : -EPERM;
}

static int retire(struct hca_qp *qp, struct hca_wq *wq, struct sluice_cq *cq, uint16_t count)
{
	if (!hca_wq_awaits(wq, count))
		return 0;
	if (!enter(&hca_cq_of(cq)->lock))
		return -EBUSY;
	/* A poller may have come first. */
	if (hca_wq_awaits(wq, count)) {
		if (wq == &qp->sq.wq)
			qp->sq.retired_block = qp->sq.ends[count & qp->sq.block_mask];
		hca_wq_complete(wq, count);
	}
	return leave(&hca_cq_of(cq)->lock, 0);
}

int hca_qp_retire(struct sluice_qp *public, uint32_t sends, uint32_t recvs)
{
	struct hca_qp *qp = hca_qp_of(public);
	int error = check_retire(&qp->sq.wq, public->attr.send_cq, sends);

	if (error == 0)
		error = check_retire(&qp->rq.wq, public->attr.recv_cq, recvs);
	if (error == 0)
		error = retire(qp, &qp->sq.wq, public->attr.send_cq, sends);
	return error != 0 ? error : retire(qp, &qp->rq.wq, public->attr.recv_cq, recvs);
}

int hca_cq_skip(struct sluice_cq *public, uint32_t count)
{
	struct hca_cq *cq = hca_cq_of(public);
	uint32_t entries = hca_cq_entries(cq);

	if (!enter(&cq->lock))
		return -EBUSY;
	uint32_t ahead = (count - cq->consumed) & SLUICE_CQ_COUNT_MASK;

	if (ahead <= SLUICE_CQ_COUNT_MASK / 2) {
		cq->consumed += ahead;
		cq->next = (struct cq_cursor){ hca_cq_entry(cq, cq->consumed),
					       (cq->consumed & entries) != 0 };
	}
	return leave(&cq->lock, 0);
}
