/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue.h"

/* A receive has no doorbell, so a failed QP looks for late ones, less and less often. */
#define FIRST_FLUSH_INTERVAL_US 50u
#define LAST_FLUSH_INTERVAL_US 50000u

static bool is_ethernet(const struct soft_queue *queue)
{
	return queue->kind == SOFT_SQ || queue->kind == SOFT_RQ;
}

void soft_queue_halt(struct soft_queue *queue)
{
	soft_share_dismiss(queue->share, &queue->sender);
	timer_remove(&queue->timer);
	soft_cq_stop_waiting(&queue->waiter);
}

void soft_queue_raise(struct soft_queue *queue, enum hw_event event)
{
	struct hw_eqe entry = { .type = event,
				.work_queue = { .kind = queue->kind,
						.number =
							rte_cpu_to_be_32(queue->object.number) } };

	/* A DC target outlives the failure of a session, and the initiator has been told. */
	if (queue->kind != SOFT_DCT)
		soft_event_raise(queue->queues, &entry);
}

void soft_queue_fail(struct soft_queue *queue)
{
	struct soft_share *share = queue->share;

	queue->owes_last_wqe_event |=
		queue->state != HW_QP_ERROR && queue->rq.srq != 0 && queue->xrcd == NULL;
	queue->state = HW_QP_ERROR;
	queue->rq.flush_interval_us = FIRST_FLUSH_INTERVAL_US;
	/* Whether an Ethernet queue flushes, and when, is for its own layer to say. */
	if (is_ethernet(queue))
		return;
	soft_share_wake(share, &queue->sender);
	/* Senders get no turn while the link is blocked, but timers do. */
	timer_start(&share->timers, &queue->timer, share->now);
}

void soft_queue_fail_with_event(struct soft_queue *queue, enum hw_event event)
{
	if (queue->state == HW_QP_ERROR)
		return;
	soft_queue_fail(queue);
	soft_queue_raise(queue, event);
}

void soft_queue_flush(struct soft_queue *queue)
{
	bool flushed = soft_sq_flush(queue);

	flushed |= soft_rq_flush(queue);
	if (queue->owes_last_wqe_event)
		soft_queue_raise(queue, HW_EVENT_LAST_WQE_REACHED);
	queue->owes_last_wqe_event = false;
	if (queue->sq.size + queue->rq.size == 0)
		return;
	queue->rq.flush_interval_us =
		flushed ? FIRST_FLUSH_INTERVAL_US
			: RTE_MIN(queue->rq.flush_interval_us * 2, LAST_FLUSH_INTERVAL_US);
	soft_share_start_timer(queue->share, &queue->timer, queue->rq.flush_interval_us);
}

void soft_sq_complete_in_error(struct soft_queue *queue, enum hw_cqe_syndrome syndrome)
{
	struct soft_send_queue *sq = &queue->sq;
	struct soft_buffers rest;
	struct soft_wqe wqe;

	soft_sq_read(queue, sq->completed, &wqe, &rest);
	struct hw_cqe *entry = soft_queue_claim_cqe(queue, sq->cq, wqe.opcode, sq->completed);

	sq->started = sq->completed += wqe.blocks;
	if (entry == NULL)
		return;
	soft_cqe_set_error(entry, syndrome);
	soft_cq_publish(sq->cq, entry, HW_CQE_REQUEST_ERROR, false);
	queue->share->counters.req_cqe_error += !is_ethernet(queue);
}

bool soft_sq_flush(struct soft_queue *queue)
{
	struct soft_send_queue *sq = &queue->sq;
	uint16_t first = sq->completed;

	sq->started = sq->posted;
	soft_sq_has_work(queue);
	for (; sq->completed != sq->posted; sq->failure = HW_SYNDROME_NONE)
		soft_sq_complete_in_error(
			queue, sq->failure != HW_SYNDROME_NONE ? sq->failure : HW_SYNDROME_FLUSHED);
	return sq->completed != first;
}

bool soft_rq_take_shared(struct soft_queue *queue)
{
	struct soft_srq *srq = soft_find_srq(queue->queues, queue->rq.srq);
	const rte_be32_t *record =
		soft_dma_at(&queue->queues->keys.host, srq->record, sizeof(*record), false);
	uint16_t left = record != NULL ? rte_be_to_cpu_32(hw_observe32(record)) - srq->taken : 0;
	struct hw_next_segment link;

	if (left == 0 || !soft_ring_read(&srq->ring, (uint32_t)srq->head << srq->log_stride, &link,
					 sizeof(link)))
		return false;
	queue->rq.has_taken = true;
	queue->rq.taken = srq->head;
	srq->head = rte_be_to_cpu_16(link.next) & ((1U << srq->log_size) - 1);
	srq->taken++;
	if (left - 1 < srq->limit) {
		srq->limit = 0;
		soft_event_raise_for(queue->queues, HW_EVENT_SRQ_LIMIT, srq->object.number);
	}
	return true;
}

struct hw_cqe *soft_rq_claim_shared_cqe(struct soft_queue *queue, struct soft_cq **cq)
{
	const struct soft_srq *srq = soft_find_srq(queue->queues, queue->rq.srq);

	queue->rq.has_taken = false;
	if (queue->xrcd == NULL)
		return soft_queue_claim_cqe(queue, *cq, 0, queue->rq.taken);
	/* An XRC queue has its own CQ, and may have been destroyed in the middle of a message. */
	if (srq == NULL || srq->xrcd != queue->xrcd || srq->share != queue->share)
		return NULL;
	*cq = srq->cq;
	struct hw_cqe *entry = soft_queue_claim_cqe(queue, *cq, 0, queue->rq.taken);

	/* An index of all ones asks for the first version of the CQE, which names the queue. */
	if (entry != NULL)
		entry->user_index = srq->user_index != RTE_BE32(SOFT_NUMBER_MASK)
					    ? srq->user_index
					    : rte_cpu_to_be_32(srq->object.number);
	return entry;
}

void soft_rq_complete_in_error(struct soft_queue *queue, enum hw_cqe_syndrome syndrome)
{
	struct soft_cq *cq;
	struct hw_cqe *entry = soft_rq_claim_cqe(queue, &cq);

	if (entry == NULL)
		return;
	soft_cqe_set_error(entry, syndrome);
	soft_cq_publish(cq, entry, HW_CQE_RECEIVE_ERROR, false);
	queue->share->counters.resp_cqe_error += !is_ethernet(queue);
}

bool soft_rq_flush(struct soft_queue *queue)
{
	/* Bounded, since a driver may post again for each completion. */
	uint32_t most = queue->rq.srq != 0 ? queue->rq.has_taken : queue->rq.size;
	uint32_t flushed = 0;

	for (; flushed < most && soft_rq_has_buffer(queue); flushed++)
		soft_rq_complete_in_error(queue, HW_SYNDROME_FLUSHED);
	return flushed > 0;
}
