/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands between the driver and the software HCA, by the linker's --wrap, while `card` runs. */
#include <sched.h>

#include <rte_mbuf.h>

#include "card.h"
#include "firmware.h"
#include "hca_core.h"

#define MOST_LIES 16
#define MOST_DMA_BUFFERS 600
#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name

static const uint32_t registers[] = {
	HW_REG_FW_REVISION,  HW_REG_CMDIF_REVISION,  HW_REG_CMDQ_ADDR_LOW,
	HW_REG_INITIALIZING, HW_REG_HEALTH_SEVERITY, HW_REG_HEALTH_SYNDROME,
	HW_REG_CLOCK_HIGH,   HW_REG_CLOCK_LOW,       HW_REG_HEALTH_COUNTER,
};

static struct firmware {
	bool is_on;
	bool has_vanished;
	bool records;
	unsigned int dma_buffers;
	unsigned int lie_count;
	struct {
		struct answer_lie head;
		bool is_spent;
		uint16_t length;
		uint8_t bytes[MOST_STEP_BYTES];
	} lies[MOST_LIES];
	struct register_lie register_lies[COUNT_OF(registers)];
} firmware;
static struct answer answers[128];
static size_t answer_count;

DECLARE(soft_hca_read32);
DECLARE(soft_hca_write32);
DECLARE(soft_share_ring);
DECLARE(soft_share_run);
DECLARE(hca_dma_alloc);
DECLARE(sched_yield);
DECLARE(rte_pktmbuf_pool_create);

void firmware_begin(void)
{
	firmware = (struct firmware){ .is_on = true };
}

void firmware_end(void)
{
	firmware.is_on = false;
}

void firmware_vanish(void)
{
	firmware.has_vanished = true;
}

void firmware_record(void)
{
	firmware.records = true;
}

size_t firmware_answers(const struct answer **result)
{
	*result = answers;
	return answer_count;
}

void firmware_lie_in_answer(struct step step)
{
	if (firmware.lie_count == MOST_LIES)
		return;
	STEP_READ(step, firmware.lies[firmware.lie_count].head);
	memcpy(firmware.lies[firmware.lie_count].bytes, step.bytes, step.length);
	firmware.lies[firmware.lie_count++].length = step.length;
}

void firmware_lie_in_register(struct step step)
{
	struct register_lie lie;

	STEP_READ(step, lie);
	firmware.register_lies[lie.which % COUNT_OF(registers)] = lie;
}

/* Each access takes 65 ms, so that the driver's deadlines pass in few rounds. */
uint32_t __wrap_soft_hca_read32(struct soft_hca *hca, uint32_t offset)
{
	if (!firmware.is_on)
		return __real_soft_hca_read32(hca, offset);
	world_wait(16);
	if (firmware.has_vanished)
		return UINT32_MAX;
	for (size_t i = 0; i < COUNT_OF(registers); i++) {
		struct register_lie *lie = &firmware.register_lies[i];

		if (registers[i] != offset || lie->repeats == 0)
			continue;
		if (lie->skips == 0) {
			lie->repeats -= lie->repeats != UINT8_MAX;
			return lie->value;
		}
		lie->skips--;
	}
	return __real_soft_hca_read32(hca, offset);
}

static uint8_t *output_byte(struct hw_cmd_entry *entry, size_t offset)
{
	if (offset < HW_CMD_INLINE_BYTES)
		return &entry->out[offset];
	offset -= HW_CMD_INLINE_BYTES;
	return (uint8_t *)(uintptr_t)be64toh(entry->out_mailbox) +
	       offset / HW_MAILBOX_DATA_BYTES * HW_MAILBOX_ALIGN + offset % HW_MAILBOX_DATA_BYTES;
}

static bool is_for(const struct answer_lie *lie, const struct hw_cmd_entry *entry)
{
	return lie->opcode == HW_GET(cmd_in, entry->in, opcode) &&
	       lie->op_mod == HW_GET(cmd_in, entry->in, op_mod);
}

static void record(struct hw_cmd_entry *entry)
{
	struct answer *answer = answers;

	while (answer < answers + answer_count && !is_for(&answer->lie, entry))
		answer++;
	if (answer < answers + answer_count)
		return;
	assert_in_range(answer_count++, 0, COUNT_OF(answers) - 1);
	answer->lie.opcode = HW_GET(cmd_in, entry->in, opcode);
	answer->lie.op_mod = HW_GET(cmd_in, entry->in, op_mod);
	answer->length = RTE_MIN(be32toh(entry->out_length), sizeof(answer->bytes));
	for (size_t i = 0; i < answer->length; i++)
		answer->bytes[i] = *output_byte(entry, i);
}

static void tell_lies(struct hw_cmd_entry *entry)
{
	for (unsigned int n = 0; n < firmware.lie_count; n++) {
		struct answer_lie *lie = &firmware.lies[n].head;

		if (firmware.lies[n].is_spent || !is_for(lie, entry))
			continue;
		if (lie->skips > 0) {
			lie->skips--;
			continue;
		}
		firmware.lies[n].is_spent = lie->repeats-- == 0;
		entry->status_own = lie->status_own;
		for (size_t i = 0;
		     i < firmware.lies[n].length && lie->offset + i < be32toh(entry->out_length);
		     i++)
			*output_byte(entry, lie->offset + i) = firmware.lies[n].bytes[i];
	}
}

void __wrap_soft_hca_write32(struct soft_hca *hca, uint32_t offset, uint32_t value)
{
	if (firmware.is_on && firmware.has_vanished)
		return;
	__real_soft_hca_write32(hca, offset, value);
	if (!firmware.is_on || offset != HW_REG_CMD_DOORBELL)
		return;
	world_wait(16);
	uintptr_t queue =
		(uint64_t)hca->function.command_queue_high << 32 | hca->function.command_queue_low;
	struct hw_cmd_entry *entry = (struct hw_cmd_entry *)queue + __builtin_ctz(value);

	if (queue == 0)
		return;
	if (firmware.records)
		record(entry);
	tell_lies(entry);
}

void __wrap_soft_share_ring(struct soft_share *share, rte_be64_t control)
{
	if (!firmware.is_on)
		__real_soft_share_ring(share, control);
}

bool __wrap_soft_share_run(struct soft_share *share)
{
	return !firmware.is_on && __real_soft_share_run(share);
}

int __wrap_sched_yield(void)
{
	if (!firmware.is_on)
		return __real_sched_yield();
	world_wait(16);
	return 0;
}

/* The device carries no traffic, and clearing its pool would take most of each input. */
struct rte_mempool *__wrap_rte_pktmbuf_pool_create(const char *name, unsigned int count,
						   unsigned int cache, uint16_t private_bytes,
						   uint16_t room, int node)
{
	return __real_rte_pktmbuf_pool_create(name, firmware.is_on ? 63 : count,
					      firmware.is_on ? 0 : cache, private_bytes, room,
					      node);
}

/* Or a card that asks for pages would take all of this machine's. */
int __wrap_hca_dma_alloc(struct dma_pool *pool, size_t bytes, struct dma_buffer *buffer)
{
	if (firmware.is_on && ++firmware.dma_buffers > MOST_DMA_BUFFERS)
		return FAIL(ENOMEM, "the input has had its share of memory");
	return __real_hca_dma_alloc(pool, bytes, buffer);
}
