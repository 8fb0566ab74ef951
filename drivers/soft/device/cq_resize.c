/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving a CQ to a ring of another size. A CQE of its own kind ends the old ring. The driver then
 * copies what it has not read to the new one, each CQE one index later.
 */
#include "device/command.h"
#include "device/cq.h"

static int check(struct soft_command *command, struct soft_cq *cq, const uint8_t *context)
{
	uint32_t log_size = HW_GET(cqc, context, log_cq_size);
	uint32_t unread;

	if (HW_GET(modify_cq_in, command->in, modify_field_select_resize_field_select) !=
		    HW_RESIZE_CQ_ALL_FIELDS ||
	    HW_GET(modify_cq_in, command->in, cq_umem_valid) || log_size > SOFT_LOG_MAX_CQ_DEPTH ||
	    sizeof(struct hw_cqe) << HW_GET(cqc, context, cqe_sz) != 1U << cq->log_stride)
		return REFUSE(command, BAD_PARAMETER,
			      "it needs a page list for up to 2^%d entries of the same size",
			      SOFT_LOG_MAX_CQ_DEPTH);
	/* A WAIT names a CQE by its index. */
	if (cq->failed || cq->ignores_overrun || !LIST_EMPTY(&cq->waiters) ||
	    !soft_cq_count_unread(cq, &unread))
		return REFUSE(command, BAD_RESOURCE_STATE,
			      "it has failed, is waited on, or does not say how far it is read");
	if (unread >= 1U << RTE_MIN(log_size, cq->log_size))
		return REFUSE(command, BAD_PARAMETER, "%u CQEs are unread, which fill a ring",
			      unread);
	return HW_STATUS_OK;
}

int soft_cq_resize(struct soft_command *command, struct soft_cq *cq)
{
	const uint8_t *context = HW_AT(modify_cq_in, command->in, cq_context);
	uint32_t log_size = HW_GET(cqc, context, log_cq_size);
	struct soft_memory ring;
	int status = check(command, cq, context);

	if (status == HW_STATUS_OK)
		status = soft_take_queue_pages(
			command, &ring, HW_AT(modify_cq_in, command->in, pas),
			HW_GET(cqc, context, log_page_size), HW_GET(cqc, context, page_offset),
			UINT64_C(1) << (log_size + cq->log_stride));
	if (status != HW_STATUS_OK)
		return status;
	struct hw_cqe *last = soft_cq_claim(cq);

	if (last == NULL) {
		soft_memory_release(&ring);
		return REFUSE(command, BAD_RESOURCE_STATE, "its ring cannot be reached");
	}
	/* It is no completion, so it raises no event. */
	hw_publish8(&last->opcode_owner, HW_CQE_RESIZE << HW_CQE_OPCODE_SHIFT |
						 (cq->produced >> cq->log_size & HW_CQE_OWNER));
	cq->limit = ++cq->produced;
	cq->produced_at_solicited++;
	cq->produced_at_event++;
	cq->first_error++;
	cq->resizes_unreported++;
	soft_memory_release(&cq->memory);
	cq->memory = ring;
	cq->log_size = log_size;
	return HW_STATUS_OK;
}
