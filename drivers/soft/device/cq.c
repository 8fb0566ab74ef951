/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/cq.h"

#include <stdlib.h>

#include <rte_cycles.h>

#include "device/umem.h"
#include "hw_regs.h"

#define INDEX_MASK 0xffffffu

void soft_cq_fail(struct soft_cq *cq, uint8_t reason)
{
	cq->failed = true;
	cq->limit = cq->produced;
	soft_cq_wake_waiters(cq, true);
	soft_event_raise(cq->share->hca,
			 &(struct hw_eqe){ .type = HW_EVENT_CQ_ERROR,
					   .cq_error = { .cqn = rte_cpu_to_be_32(cq->object.number),
							 .syndrome = reason } });
}

bool soft_cq_count_unread(struct soft_cq *cq, uint32_t *unread)
{
	const struct hw_cq_record *record =
		soft_dma_at(&cq->share->hca->host, cq->record, sizeof(*record), false);

	if (record == NULL)
		return false;
	uint32_t consumed = rte_be_to_cpu_32(hw_observe32(&record->consumed));

	if (consumed != cq->last_record)
		cq->resizes_unreported = 0;
	cq->last_record = consumed;
	*unread = (cq->produced - consumed - cq->resizes_unreported) & INDEX_MASK;
	return true;
}

bool soft_cq_find_room(struct soft_cq *cq)
{
	uint32_t size = 1U << cq->log_size;
	uint32_t unread = 0;

	if (cq->failed)
		return false;
	if (!cq->ignores_overrun && !soft_cq_count_unread(cq, &unread)) {
		soft_cq_fail(cq, HW_CQ_ERROR_ACCESS);
		return false;
	}
	if (unread >= size) {
		cq->share->counters.cq_overflow++;
		soft_cq_fail(cq, HW_CQ_ERROR_OVERRUN);
		return false;
	}
	cq->limit = cq->produced + size - unread;
	return true;
}

static void raise_completion_event(struct timer *timer)
{
	struct soft_cq *cq = container_of(timer, struct soft_cq, timer);

	timer_stop(timer);
	cq->produced_at_event = cq->produced;
	cq->arming = SOFT_CQ_UNARMED;
	cq->has_fired = true;
	soft_eq_write(cq->share->hca, cq->eq,
		      &(struct hw_eqe){ .type = HW_EVENT_COMPLETION,
					.queue.number = rte_cpu_to_be_32(cq->object.number) });
}

void soft_cq_notify(struct soft_cq *cq)
{
	struct soft_share *share = cq->share;

	if (cq->period_us == 0 ||
	    (cq->max_count != 0 && cq->produced - cq->produced_at_event >= cq->max_count))
		raise_completion_event(&cq->timer);
	else if (!timer_is_running(&cq->timer))
		timer_start(&share->timers, &cq->timer,
			    share->now + share->hca->tsc_hz * cq->period_us / US_PER_S);
}

/* The request says how far the driver has read. What lies beyond that fires at once. */
static void arm(struct soft_cq *cq, uint32_t request)
{
	bool solicited_only = request & HW_CQ_ARM_SOLICITED;
	uint8_t sequence = request >> HW_CQ_ARM_SEQUENCE_SHIFT & HW_CQ_ARM_SEQUENCE_MASK;

	/* With the old number, the driver has yet to see the event that it is asking for. */
	if (cq->has_fired && sequence == cq->arm_sequence)
		return;
	cq->has_fired = false;
	cq->arm_sequence = sequence;
	uint32_t unread = (cq->produced - request) & INDEX_MASK;
	uint8_t arming = solicited_only ? SOFT_CQ_ARMED_SOLICITED : SOFT_CQ_ARMED;

	cq->arming = RTE_MAX(cq->arming, arming);
	if (unread > (solicited_only ? cq->produced - cq->produced_at_solicited : 0))
		soft_cq_notify(cq);
}

void soft_cq_arm(struct soft_hca *hca, uint32_t number, uint32_t request)
{
	struct soft_cq *cq = soft_find(hca, SOFT_CQS, number & INDEX_MASK);

	if (cq == NULL)
		return;
	gate_close(&cq->share->gate);
	cq->share->now = rte_rdtsc();
	arm(cq, request);
	gate_open(&cq->share->gate);
}

static void release_cq(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct soft_cq *cq = (struct soft_cq *)object;

	soft_cq_wake_waiters(cq, true);
	timer_remove(&cq->timer);
	cq->eq->object.users--;
	cq->uar->users--;
	soft_memory_release(&cq->memory);
}

static const struct soft_object_type cq_type = { .name = "CQ", .release = release_cq };

static int read_context(struct soft_command *command, struct soft_cq *cq)
{
	const uint8_t *context = HW_AT(create_cq_in, command->in, cq_context);
	struct soft_hca *hca = command->hca;

	cq->eq = soft_find(hca, SOFT_EQS, HW_GET(cqc, context, c_eqn_or_apu_element));
	cq->uar = soft_find(hca, SOFT_UARS, HW_GET(cqc, context, uar_page));
	cq->log_size = HW_GET(cqc, context, log_cq_size);
	cq->log_stride = rte_log2_u32(sizeof(struct hw_cqe)) + HW_GET(cqc, context, cqe_sz);
	cq->ignores_overrun = HW_GET(cqc, context, oi);
	cq->period_us = HW_GET(cqc, context, cq_period);
	cq->max_count = HW_GET(cqc, context, cq_max_count);
	cq->timer.expire = raise_completion_event;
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

static int create_cq(struct soft_command *command)
{
	int status = soft_claim_pages(command);

	if (status != HW_STATUS_OK)
		return status;
	struct soft_cq *cq = soft_allocate(sizeof(*cq));

	if (cq == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a CQ");
	status = read_context(command, cq);
	if (status != HW_STATUS_OK) {
		free(cq);
		return status;
	}
	cq->object.type = &cq_type;
	cq->eq->object.users++;
	cq->uar->users++;
	return soft_publish(command, SOFT_CQS, &cq->object);
}

static int query_cq(struct soft_command *command)
{
	const struct soft_cq *cq = soft_find(command->hca, SOFT_CQS, command->object);
	uint8_t *context = HW_AT(query_cq_out, command->out, cq_context);

	if (cq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no CQ %#x", command->object);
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
	struct soft_cq *cq = soft_find(command->hca, SOFT_CQS, command->object);
	const uint8_t *context = HW_AT(modify_cq_in, command->in, cq_context);
	uint32_t fields =
		HW_GET(modify_cq_in, command->in, modify_field_select_resize_field_select);

	if (cq == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no CQ %#x", command->object);
	if (command->modifier == HW_MODIFY_CQ_RESIZE)
		return soft_cq_resize(command, cq);
	if (command->modifier != HW_MODIFY_CQ_FIELDS || (fields & ~(PERIOD | MAX_COUNT)))
		return REFUSE(command, BAD_PARAMETER, "only its size and moderation can be set");
	if (fields & PERIOD)
		cq->period_us = HW_GET(cqc, context, cq_period);
	if (fields & MAX_COUNT)
		cq->max_count = HW_GET(cqc, context, cq_max_count);
	return HW_STATUS_OK;
}

static int destroy_cq(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_CQS, &cq_type);
}

const struct soft_command_entry soft_cq_commands[] = {
	{ HW_CMD_CREATE_CQ, SOFT_RUNNING, HW_SIZE(create_cq_in), 0, create_cq },
	{ HW_CMD_QUERY_CQ, SOFT_RUNNING, 0, HW_SIZE(query_cq_out), query_cq },
	{ HW_CMD_MODIFY_CQ, SOFT_RUNNING, HW_SIZE(modify_cq_in), 0, modify_cq },
	{ HW_CMD_DESTROY_CQ, SOFT_RUNNING, 0, 0, destroy_cq },
	{ 0 },
};
