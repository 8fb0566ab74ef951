/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethernet/work_queue.h"

#include "device/umem.h"

static int check_shape(struct soft_command *command, const struct work_queue *queue,
		       const uint8_t *context)
{
	bool sends = queue->kind == WORK_QUEUE_SEND;
	uint32_t stride = 1U << queue->log_stride;

	if (HW_GET(wq, context, wq_type) != HW_WQ_CYCLIC || HW_GET(wq, context, wq_signature) ||
	    HW_GET(wq, context, cd_slave) || HW_GET(wq, context, shampo_enable))
		return REFUSE(command, BAD_PARAMETER, "only plain cyclic rings are implemented");
	if (HW_GET(wq, context, log_wq_sz) > SOFT_LOG_MAX_QUEUE_DEPTH ||
	    (sends ? stride != HW_BLOCK_BYTES
		   : stride < HW_SEGMENT_BYTES || stride > SOFT_MAX_RECEIVE_WQE_BYTES))
		return REFUSE(command, BAD_PARAMETER, "a bad ring size or stride");
	return HW_STATUS_OK;
}

static int take_memory(struct soft_command *command, struct work_queue *queue,
		       const uint8_t *context)
{
	uint64_t record = HW_GET(wq, context, dbr_addr);
	uint32_t bytes = queue->size << queue->log_stride;
	int status = HW_GET(wq, context, dbr_umem_valid)
			     ? soft_locate_record(command, context + UMEM_WQ_RECORD_ID, &record)
			     : HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	if (record == 0 || record % sizeof(rte_be32_t) != 0)
		return REFUSE(command, BAD_PARAMETER, "a bad doorbell record");
	queue->producer =
		record + (queue->kind == WORK_QUEUE_SEND ? offsetof(struct hw_qp_record, send) : 0);
	queue->ring = (struct soft_ring){ &queue->memory, 0, bytes - 1 };
	if (HW_GET(wq, context, wq_umem_valid))
		return soft_take_umem(command, &queue->memory, context + UMEM_WQ_ID,
				      context + UMEM_WQ_OFFSET, bytes);
	return soft_take_queue_pages(command, &queue->memory, HW_AT(wq, context, pas),
				     HW_GET(wq, context, log_wq_pg_sz),
				     HW_GET(wq, context, page_offset), bytes);
}

int work_queue_init(struct soft_command *command, struct work_queue *queue, const uint8_t *context,
		    uint32_t cqn)
{
	queue->log_stride = HW_GET(wq, context, log_wq_stride);
	int status = check_shape(command, queue, context);

	if (status != HW_STATUS_OK)
		return status;
	queue->cq = soft_find(command->hca, SOFT_CQS, cqn);
	/* Linux's "drop RQ" names no PD, and never gets a buffer. */
	queue->pd = soft_find(command->hca, SOFT_PDS, HW_GET(wq, context, pd));
	if (queue->cq == NULL || (queue->pd == NULL && HW_GET(wq, context, pd) != 0))
		return REFUSE(command, BAD_RESOURCE, "its CQ or PD does not exist");
	queue->size = 1U << HW_GET(wq, context, log_wq_sz);
	status = take_memory(command, queue, context);
	if (status != HW_STATUS_OK)
		return status;
	queue->cq->object.users++;
	if (queue->pd != NULL)
		queue->pd->users++;
	return HW_STATUS_OK;
}

void work_queue_release(struct work_queue *queue)
{
	queue->cq->object.users--;
	if (queue->pd != NULL)
		queue->pd->users--;
	soft_memory_release(&queue->memory);
}

/* For a raw packet QP that is not yet in RTS, Linux takes the SQ from reset to reset or error. */
static bool may_move(uint8_t from, uint8_t to)
{
	return to == HW_WQ_RESET || to == HW_WQ_ERROR || (to == HW_WQ_READY && from != HW_WQ_ERROR);
}

int work_queue_move(struct soft_command *command, struct work_queue *queue, uint8_t from,
		    uint8_t to)
{
	if (from != queue->state || !may_move(from, to))
		return REFUSE(command, BAD_RESOURCE_STATE,
			      "it is in state %u, and cannot go from %u to %u", queue->state, from,
			      to);
	queue->state = to;
	if (to == HW_WQ_RESET) {
		queue->completed = 0;
		queue->posted = 0;
	}
	return HW_STATUS_OK;
}

void work_queue_describe(const struct work_queue *queue, uint8_t *context)
{
	HW_SET(wq, context, hw_counter, queue->completed);
	HW_SET(wq, context, sw_counter, queue->posted);
}

void work_queue_fail(struct work_queue *queue)
{
	if (queue->state == HW_WQ_ERROR)
		return;
	queue->state = HW_WQ_ERROR;
	soft_event_raise(queue->cq->share->hca,
			 &(struct hw_eqe){ .type = HW_EVENT_QP_FATAL,
					   .work_queue = { .kind = queue->kind,
							   .number = rte_cpu_to_be_32(
								   queue->owner->number) } });
}

bool work_queue_read_record(struct work_queue *queue)
{
	const rte_be32_t *word =
		soft_dma_at(&queue->cq->share->hca->host, queue->producer, sizeof(*word), false);

	if (likely(word != NULL)) {
		uint16_t counter = rte_be_to_cpu_32(hw_observe32(word));

		if (likely((uint16_t)(counter - queue->completed) <= queue->size)) {
			queue->posted = counter;
			return true;
		}
	}
	work_queue_fail(queue);
	return false;
}

void work_queue_complete_in_error(struct work_queue *queue, uint8_t wqe_opcode, uint16_t strides,
				  enum hw_cqe_syndrome syndrome)
{
	struct hw_cqe *entry = work_queue_claim_cqe(queue, wqe_opcode);

	queue->completed += strides;
	if (entry == NULL)
		return;
	soft_cqe_set_error(entry, syndrome);
	soft_cq_publish(queue->cq, entry,
			queue->kind == WORK_QUEUE_SEND ? HW_CQE_REQUEST_ERROR
						       : HW_CQE_RECEIVE_ERROR,
			false);
}
