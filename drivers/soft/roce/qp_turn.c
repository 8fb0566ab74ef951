/* SPDX-License-Identifier: BSD-3-Clause */
#include "qp_turn.h"

#include "dcqcn.h"
#include "early.h"
#include "requester.h"
#include "responder.h"
#include "unreliable.h"

static inline bool send_work(struct soft_qp *qp)
{
	return likely(soft_qp_is_reliable(qp)) ? requester_send(qp) : unreliable_send(qp);
}

/* At a low rate, waiting for several packets could outlast the ACK timeout. */
static bool send_paced(struct soft_qp *qp)
{
	uint8_t ack_mask = qp->requester.ack_mask;

	qp->requester.ack_mask = 0;
	bool more = send_work(qp);

	qp->requester.ack_mask = ack_mask;
	return more;
}

static bool take_turn(struct soft_sender *sender)
{
	struct soft_qp *qp = container_of(sender, struct soft_qp, queue.sender);

	if (likely(qp->queue.state == HW_QP_RTS))
		return unlikely(qp->dcqcn.is_paced) ? dcqcn_pace(qp, send_paced) : send_work(qp);
	if (qp->queue.state == HW_QP_ERROR)
		soft_queue_flush(&qp->queue);
	else if (qp->queue.state == HW_QP_SEND_ERROR)
		soft_sq_flush(&qp->queue);
	return false;
}

static void expire(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, queue.timer);

	if (qp->queue.state == HW_QP_RTS)
		requester_expire(qp);
	if (qp->queue.state == HW_QP_ERROR)
		soft_queue_flush(&qp->queue);
}

void soft_qp_init(struct soft_qp *qp, struct roce_share *roce)
{
	qp->roce = roce;
	qp->queue.sender.send = take_turn;
	qp->responder.sender.send = responder_send;
	qp->responder.sender.is_connected = true;
	qp->responder.sync_timer.expire = responder_check_sync;
	qp->queue.timer.expire = expire;
}

void soft_qp_halt(struct soft_qp *qp)
{
	soft_queue_halt(&qp->queue);
	soft_share_dismiss(qp->queue.share, &qp->responder.sender);
	timer_remove(&qp->responder.sync_timer);
	dcqcn_stop(&qp->dcqcn);
	early_drop_all(qp);
}
