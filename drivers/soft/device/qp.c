/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying QPs. */
#include "device/qp.h"

#include <stdlib.h>

#include <rte_cycles.h>

#include "device/datagram_groups.h"
#include "device/inline_receive.h"
#include "device/local_work.h"
#include "device/srq.h"
#include "device/umem.h"
#include "engine/last_acks.h"
#include "roce/unreliable.h"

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

	if (likely(qp->state == HW_QP_RTS))
		return unlikely(qp->dcqcn.is_paced) ? dcqcn_pace(qp, send_paced) : send_work(qp);
	if (qp->state == HW_QP_ERROR)
		soft_qp_flush(qp);
	else if (qp->state == HW_QP_SEND_ERROR)
		soft_sq_flush(qp);
	return false;
}

static void expire(struct timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, timer);

	if (qp->state == HW_QP_RTS)
		requester_expire(qp);
	if (qp->state == HW_QP_ERROR)
		soft_qp_flush(qp);
}

void soft_qp_set_callbacks(struct soft_qp *qp)
{
	qp->queue.sender.send = take_turn;
	qp->responder.sender.send = responder_send;
	qp->responder.sender.is_connected = true;
	qp->responder.sync_timer.expire = responder_check_sync;
	qp->timer.expire = expire;
}

void soft_qp_halt(struct soft_qp *qp)
{
	soft_share_dismiss(qp->queue.share, &qp->queue.sender);
	soft_share_dismiss(qp->queue.share, &qp->responder.sender);
	timer_remove(&qp->timer);
	timer_remove(&qp->responder.sync_timer);
	dcqcn_stop(&qp->dcqcn);
	early_drop_all(qp);
	soft_cq_stop_waiting(&qp->waiter);
}

static void count_users(struct soft_qp *qp, int change)
{
	if (qp->pd != NULL)
		qp->pd->users += change;
	if (qp->uar != NULL)
		qp->uar->users += change;
	qp->sq.cq->object.users += change;
	qp->rq.cq->object.users += change;
	if (qp->xrcd != NULL)
		qp->xrcd->users += change;
	else if (qp->rq.srq != 0)
		soft_find_srq(qp->hca, qp->rq.srq)->object.users += change;
}

static void release_qp(struct soft_hca *hca, struct soft_object *object)
{
	struct soft_qp *qp = (struct soft_qp *)object;

	soft_qp_send_last_ack(qp);
	soft_qp_halt(qp);
	count_users(qp, -1);
	if (hca->function.qp1 == object->number)
		hca->function.qp1 = 0;
	soft_memory_release(&qp->memory);
	soft_leave_groups(qp);
	free(qp->rss);
	free(qp->requester.flights);
	soft_annex_detach(qp);
}

const struct soft_object_type soft_qp_type = { .name = "QP", .release = release_qp };

static int choose_transport(struct soft_command *command, struct soft_qp *qp)
{
	switch (HW_GET(qpc, qp->context, st)) {
	case HW_SERVICE_RC:
		qp->transport = ROCE_RC;
		return HW_STATUS_OK;
	case HW_SERVICE_UC:
		qp->transport = ROCE_UC;
		return HW_STATUS_OK;
	case HW_SERVICE_QP1:
		if (command->hca->function.qp1 != 0)
			return REFUSE(command, RESOURCE_BUSY, "the port has its QP 1 already");
		/* fall through */
	case HW_SERVICE_UD:
		qp->transport = ROCE_UD;
		return HW_STATUS_OK;
	case HW_SERVICE_XRC:
		qp->transport = ROCE_XRC;
		return HW_STATUS_OK;
	case HW_SERVICE_DCI:
		qp->transport = ROCE_DC;
		return HW_STATUS_OK;
	case HW_SERVICE_UMR:
		qp->transport = ROCE_NO_TRANSPORT;
		return HW_STATUS_OK;
	default:
		return REFUSE(command, BAD_PARAMETER, "its service type is not implemented");
	}
}

static int check_features(struct soft_command *command, const uint8_t *context)
{
	uint32_t rq_type = HW_GET(qpc, context, rq_type);

	if (HW_GET(qpc, context, pm_state) != HW_QP_MIGRATED)
		return REFUSE(command, BAD_PARAMETER, "path migration is not implemented");
	if (rq_type != HW_RQ_OWN && rq_type != HW_RQ_SHARED && rq_type != HW_RQ_NONE)
		return REFUSE(command, BAD_PARAMETER, "receive queue type %u is not implemented",
			      rq_type);
	if (HW_GET(qpc, context, wq_signature))
		return REFUSE(command, BAD_PARAMETER, "WQE signatures are not implemented");
	return HW_STATUS_OK;
}

/* An XRC QP has a domain, and each request names a queue in it. */
static int find_shared_queue(struct soft_command *command, struct soft_qp *qp)
{
	if (qp->transport == ROCE_XRC) {
		qp->xrcd = soft_find(command->hca, SOFT_XRCDS, HW_GET(qpc, qp->context, xrcd));
		if (qp->xrcd == NULL || HW_GET(qpc, qp->context, rq_type) == HW_RQ_OWN)
			return REFUSE(command, BAD_RESOURCE,
				      "XRC takes a domain, and no receive queue");
	} else if (HW_GET(qpc, qp->context, rq_type) == HW_RQ_SHARED && qp->transport != ROCE_DC) {
		qp->rq.srq = HW_GET(qpc, qp->context, srqn_rmpn_xrqn);
		struct soft_srq *srq = soft_find_srq(command->hca, qp->rq.srq);

		if (srq == NULL || srq->xrcd != NULL ||
		    (srq->object.users != 0 && srq->share != qp->queue.share))
			return REFUSE(command, BAD_RESOURCE,
				      "its RMP is missing, or serves another share");
		srq->share = qp->queue.share;
	}
	return HW_STATUS_OK;
}

static int find_objects(struct soft_command *command, struct soft_qp *qp)
{
	const struct soft_hca *hca = command->hca;

	qp->pd = soft_find(hca, SOFT_PDS, HW_GET(qpc, qp->context, pd));
	qp->uar = soft_find(hca, SOFT_UARS, HW_GET(qpc, qp->context, uar_page));
	qp->sq.cq = soft_find(hca, SOFT_CQS, HW_GET(qpc, qp->context, cqn_snd));
	qp->rq.cq = soft_find(hca, SOFT_CQS, HW_GET(qpc, qp->context, cqn_rcv));
	/* Linux names the PD of its UMR QP only at RST2INIT, and no UAR for an XRC target. */
	if ((qp->pd == NULL && HW_GET(qpc, qp->context, st) != HW_SERVICE_UMR) ||
	    (qp->uar == NULL && !HW_GET(qpc, qp->context, no_sq)) || qp->sq.cq == NULL ||
	    qp->rq.cq == NULL)
		return REFUSE(command, BAD_RESOURCE,
			      "its PD, UAR or one of its CQs does not exist");
	if (qp->sq.cq->share != qp->rq.cq->share)
		return REFUSE(command, BAD_PARAMETER, "its two CQs belong to different shares");
	qp->queue.share = qp->sq.cq->share;
	qp->is_master = HW_GET(qpc, qp->context, cd_master);
	qp->sq.managed = HW_GET(qpc, qp->context, cd_slave_send);
	qp->rq.managed = HW_GET(qpc, qp->context, cd_slave_receive);
	if ((qp->is_master || qp->sq.managed || qp->rq.managed) &&
	    (qp->sq.cq->uar != qp->uar || qp->rq.cq->uar != qp->uar))
		return REFUSE(command, BAD_PARAMETER,
			      "a cross-channel QP and its CQs need one UAR");
	return find_shared_queue(command, qp);
}

/* An XRC receive completes on its SRQ's CQ, and a datagram's CQE has no room to spare. */
static int choose_inline_sizes(struct soft_command *command, struct soft_qp *qp)
{
	if (!soft_inline_size(HW_GET(qpc, qp->context, cs_req), true, qp->sq.cq,
			      &qp->sq.inline_bytes) ||
	    !soft_inline_size(HW_GET(qpc, qp->context, cs_res), false, qp->rq.cq,
			      &qp->rq.inline_bytes) ||
	    (qp->rq.inline_bytes != 0 && qp->transport != ROCE_RC && qp->transport != ROCE_UC))
		return REFUSE(command, BAD_PARAMETER,
			      "its CQs or its transport cannot take that inline size");
	return HW_STATUS_OK;
}

static int lay_out_rings(struct soft_command *command, struct soft_qp *qp)
{
	const uint8_t *context = qp->context;

	qp->rq.log_stride = rte_log2_u32(HW_SEGMENT_BYTES) + HW_GET(qpc, context, log_rq_stride);
	if (HW_GET(qpc, context, rq_type) == HW_RQ_OWN)
		qp->rq.size = 1U << HW_GET(qpc, context, log_rq_size);
	if (!HW_GET(qpc, context, no_sq))
		qp->sq.size = 1U << HW_GET(qpc, context, log_sq_size);
	qp->record = HW_GET(qpc, context, dbr_addr);
	int status =
		HW_GET(qpc, context, dbr_umem_valid)
			? soft_locate_record(command, context + UMEM_QPC_RECORD_ID, &qp->record)
			: HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	if (1U << qp->rq.log_stride > SOFT_MAX_RECEIVE_WQE_BYTES ||
	    qp->record % sizeof(rte_be32_t) != 0 ||
	    (qp->record == 0 && qp->rq.size + qp->sq.size > 0))
		return REFUSE(command, BAD_PARAMETER, "a bad receive stride or doorbell record");
	uint32_t rq_bytes = qp->rq.size << qp->rq.log_stride;
	uint32_t sq_bytes = qp->sq.size * HW_BLOCK_BYTES;

	qp->rq.ring = (struct soft_ring){ &qp->memory, 0, rq_bytes - 1 };
	qp->sq.ring = (struct soft_ring){ &qp->memory, rq_bytes, sq_bytes - 1 };
	if (HW_GET(create_qp_in, command->in, wq_umem_valid))
		return soft_take_umem(command, &qp->memory, command->in + UMEM_CREATE_QP_ID,
				      command->in + UMEM_CREATE_QP_OFFSET, rq_bytes + sq_bytes);
	return soft_take_queue_pages(command, &qp->memory, HW_AT(create_qp_in, command->in, pas),
				     HW_GET(qpc, context, log_page_size),
				     HW_GET(qpc, context, page_offset), rq_bytes + sq_bytes);
}

static int build(struct soft_command *command, struct soft_qp *qp)
{
	memcpy(qp->context, HW_AT(create_qp_in, command->in, qpc), sizeof(qp->context));
	int status = check_features(command, qp->context);

	if (status == HW_STATUS_OK)
		status = choose_transport(command, qp);
	if (status == HW_STATUS_OK)
		status = find_objects(command, qp);
	if (status == HW_STATUS_OK)
		status = choose_inline_sizes(command, qp);
	if (status == HW_STATUS_OK)
		status = lay_out_rings(command, qp);
	if (status != HW_STATUS_OK)
		return status;
	qp->hca = command->hca;
	if (!soft_annex_attach(qp) || (soft_qp_is_reliable(qp) && !requester_allocate(qp)))
		return REFUSE(command, NO_RESOURCES, "no memory for a QP's send state");
	/* So that its peers can tell it from an earlier QP of this number. */
	if (qp->transport == ROCE_DC)
		qp->annex->dc.session = rte_rdtsc();
	qp->queue.object.type = &soft_qp_type;
	soft_qp_set_callbacks(qp);
	qp->user_index = rte_cpu_to_be_32(HW_GET(qpc, qp->context, user_index));
	return HW_STATUS_OK;
}

static int create_qp(struct soft_command *command)
{
	int status = soft_claim_pages(command);

	if (status != HW_STATUS_OK)
		return status;
	struct soft_qp *qp = soft_allocate(sizeof(*qp));

	if (qp == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a QP");
	status = build(command, qp);
	if (status != HW_STATUS_OK) {
		soft_memory_release(&qp->memory);
		soft_annex_detach(qp);
		free(qp);
		return status;
	}
	count_users(qp, 1);
	status = soft_publish(command, SOFT_QUEUES, &qp->queue.object);
	if (status == HW_STATUS_OK && HW_GET(qpc, qp->context, st) == HW_SERVICE_QP1)
		command->hca->function.qp1 = qp->queue.object.number;
	return status;
}

static int destroy_qp(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_QUEUES, &soft_qp_type);
}

const struct soft_command_entry soft_qp_commands[] = {
	{ HW_CMD_CREATE_QP, SOFT_RUNNING, HW_SIZE(create_qp_in), 0, create_qp },
	{ HW_CMD_DESTROY_QP, SOFT_RUNNING, 0, 0, destroy_qp },
	{ 0 },
};
