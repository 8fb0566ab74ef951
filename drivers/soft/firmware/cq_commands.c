/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, changing and destroying CQs, and the EQs that they report to. */
#include "command.h"
#include "hw_regs.h"

static void release_eq(struct soft_hca *hca __rte_unused, void *object)
{
	struct soft_eq *eq = object;

	soft_eq_drop_waiting(eq);
	soft_count_users(eq->uar, -1);
	soft_memory_release(&eq->memory);
}

static const struct soft_object_type eq_type = { SOFT_TYPE("EQ", queues.eqs, struct soft_eq),
						 .release = release_eq };

static int create_eq(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_eq_in, command->in, eq_context_entry);
	struct soft_eq *eq = command->object;

	STAILQ_INIT(&eq->waiting);
	eq->uar = soft_hold(command->hca, &soft_uar_type, HW_GET(eqc, context, uar_page));
	eq->events = hw_load_be64(HW_AT(create_eq_in, command->in, event_bitmask));
	eq->vector = HW_GET(eqc, context, intr);
	eq->log_size = HW_GET(eqc, context, log_eq_size);
	eq->ignores_overrun = HW_GET(eqc, context, oi);
	if (eq->uar == NULL)
		return REFUSE(command, BAD_RESOURCE, "its UAR does not exist");
	if (eq->log_size > SOFT_LOG_MAX_EQ_DEPTH || eq->vector >= SOFT_VECTORS)
		return REFUSE(command, BAD_PARAMETER, "its size or vector is too large");
	return soft_take_queue_pages(command, &eq->memory, HW_AT(create_eq_in, command->in, pas),
				     HW_GET(eqc, context, log_page_size),
				     HW_GET(eqc, context, page_offset),
				     sizeof(struct hw_eqe) << eq->log_size);
}

static void release_cq(struct soft_hca *hca __rte_unused, void *object)
{
	struct soft_cq *cq = object;

	soft_cq_wake_waiters(cq, true);
	timer_remove(&cq->timer);
	soft_count_users(cq->eq, -1);
	soft_count_users(cq->uar, -1);
	soft_memory_release(&cq->memory);
}

const struct soft_object_type soft_cq_type = { SOFT_TYPE("CQ", queues.cqs, struct soft_cq),
					       .has_share = true, .takes_pages = true,
					       .release = release_cq };

static int create_cq(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_cq_in, command->in, cq_context);
	struct soft_hca *hca = command->hca;
	struct soft_cq *cq = command->object;

	cq->queues = &hca->queues;
	cq->eq = soft_hold(hca, &eq_type, HW_GET(cqc, context, c_eqn_or_apu_element));
	cq->uar = soft_hold(hca, &soft_uar_type, HW_GET(cqc, context, uar_page));
	cq->log_size = HW_GET(cqc, context, log_cq_size);
	cq->log_stride = rte_log2_u32(sizeof(struct hw_cqe)) + HW_GET(cqc, context, cqe_sz);
	cq->ignores_overrun = HW_GET(cqc, context, oi);
	cq->period_us = HW_GET(cqc, context, cq_period);
	cq->max_count = HW_GET(cqc, context, cq_max_count);
	cq->timer.expire = soft_cq_raise_event;
	cq->record = HW_GET(cqc, context, dbr_addr);
	if (cq->eq == NULL || cq->uar == NULL)
		return REFUSE(command, BAD_RESOURCE, "its EQ or UAR does not exist");
	int status =
		HW_GET(cqc, context, dbr_umem_valid)
			? soft_locate_record(command, context + UMEM_CQC_RECORD_ID, &cq->record)
			: HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	if (cq->log_size > SOFT_LOG_MAX_CQ_DEPTH || HW_GET(cqc, context, cqe_sz) > 1 ||
	    cq->record == 0 || cq->record % sizeof(struct hw_cq_record) != 0)
		return REFUSE(command, BAD_PARAMETER, "a bad size, entry size or doorbell record");
	if (HW_GET(cqc, context, cqe_comp_en) || HW_GET(cqc, context, cc))
		return REFUSE(command, BAD_PARAMETER,
			      "compressed and collapsed CQs are not implemented");
	cq->share = soft_hca_share_of_uar(hca, cq->uar->number);
	uint64_t bytes = UINT64_C(1) << (cq->log_size + cq->log_stride);

	if (HW_GET(create_cq_in, command->in, cq_umem_valid))
		return soft_take_umem(command, &cq->memory, command->in + UMEM_CREATE_CQ_ID,
				      command->in + UMEM_CREATE_CQ_OFFSET, bytes);
	return soft_take_queue_pages(command, &cq->memory, HW_AT(create_cq_in, command->in, pas),
				     HW_GET(cqc, context, log_page_size),
				     HW_GET(cqc, context, page_offset), bytes);
}

static int check_resize(struct soft_command *command, struct soft_cq *cq, const uint8_t *context)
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

/*
 * A CQE of its own kind ends the old ring. The driver then copies what it has not read to the new
 * one, each CQE one index later.
 */
static int resize_cq(struct soft_command *command, struct soft_cq *cq)
{
	const uint8_t *context = HW_AT(modify_cq_in, command->in, cq_context);
	uint32_t log_size = HW_GET(cqc, context, log_cq_size);
	struct soft_memory ring;
	int status = check_resize(command, cq, context);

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

static int query_cq(struct soft_command *command)
{
	const struct soft_cq *cq = command->object;
	uint8_t *context = HW_AT(query_cq_out, command->out, cq_context);

	HW_SET(cqc, context, cqe_sz, cq->log_stride - rte_log2_u32(sizeof(struct hw_cqe)));
	HW_SET(cqc, context, oi, cq->ignores_overrun);
	HW_SET(cqc, context, log_cq_size, cq->log_size);
	HW_SET(cqc, context, uar_page, cq->uar->number);
	HW_SET(cqc, context, c_eqn_or_apu_element, cq->eq->object.number);
	HW_SET(cqc, context, producer_counter, cq->produced);
	HW_SET(cqc, context, dbr_addr, cq->record);
	HW_SET(cqc, context, cq_period, cq->period_us);
	HW_SET(cqc, context, cq_max_count, cq->max_count);
	return HW_STATUS_OK;
}

static int modify_cq(struct soft_command *command)
{
	enum { PERIOD = 1 << 0, MAX_COUNT = 1 << 1 };
	struct soft_cq *cq = command->object;
	const uint8_t *context = HW_AT(modify_cq_in, command->in, cq_context);
	uint32_t fields =
		HW_GET(modify_cq_in, command->in, modify_field_select_resize_field_select);

	if (command->modifier == HW_MODIFY_CQ_RESIZE)
		return resize_cq(command, cq);
	if (command->modifier != HW_MODIFY_CQ_FIELDS || (fields & ~(PERIOD | MAX_COUNT)))
		return REFUSE(command, BAD_PARAMETER, "only its size and moderation can be set");
	if (fields & PERIOD)
		cq->period_us = HW_GET(cqc, context, cq_period);
	if (fields & MAX_COUNT)
		cq->max_count = HW_GET(cqc, context, cq_max_count);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_cq_commands[] = {
	{ HW_CMD_CREATE_EQ, .run = create_eq, .in = HW_SIZE(create_eq_in), .makes = &eq_type },
	{ HW_CMD_DESTROY_EQ, .run = soft_destroy, .names = &eq_type },
	{ HW_CMD_CREATE_CQ, .run = create_cq, .in = HW_SIZE(create_cq_in), .makes = &soft_cq_type },
	{ HW_CMD_QUERY_CQ, .run = query_cq, .out = HW_SIZE(query_cq_out), .names = &soft_cq_type },
	{ HW_CMD_MODIFY_CQ, .run = modify_cq, .in = HW_SIZE(modify_cq_in), .names = &soft_cq_type },
	{ HW_CMD_DESTROY_CQ, .run = soft_destroy, .names = &soft_cq_type },
	{ 0 },
};
