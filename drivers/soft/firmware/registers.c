/* SPDX-License-Identifier: BSD-3-Clause */
/* BAR0, as the driver reads and writes it: Linux's struct mlx5_init_seg, and then the UARs. */
#include <rte_cycles.h>

#include "command.h"
#include "deadline.h"
#include "hw_regs.h"

#define LOG_SLOTS 5u
#define LOG_STRIDE 6u

static_assert(1U << LOG_SLOTS == HW_CMD_SLOTS && 1U << LOG_STRIDE == sizeof(struct hw_cmd_entry),
	      "the shape of the command queue");

static uint32_t read_command_queue(struct soft_hca *hca, uint32_t offset)
{
	const struct soft_function *function = &hca->function;

	pthread_mutex_lock(&hca->control);
	uint32_t value = offset == HW_REG_CMDQ_ADDR_HIGH
				 ? function->command_queue_high
				 : function->command_queue_low | LOG_SLOTS << 4 | LOG_STRIDE |
					   function->interface_state << HW_INTERFACE_STATE_SHIFT;

	pthread_mutex_unlock(&hca->control);
	return value;
}

/* Drivers read it regularly, which keeps the link's system calls off the data path. */
static uint32_t read_health_counter(struct soft_hca *hca)
{
	pthread_mutex_lock(&hca->control);
	soft_check_link(hca);
	pthread_mutex_unlock(&hca->control);
	return (rte_rdtsc() / (rte_get_tsc_hz() / 10000)) & 0xffffff;
}

/* Whether the last reset began less than this long ago. */
static bool is_resetting(const struct soft_hca *hca, uint32_t milliseconds)
{
	return milliseconds != 0 &&
	       !deadline_passed(__atomic_load_n(&hca->reset_at, __ATOMIC_RELAXED) + milliseconds);
}

uint32_t soft_hca_read32(struct soft_hca *hca, uint32_t offset)
{
	const struct soft_profile *profile = &hca->profile;

	if (is_resetting(hca, profile->reset_ms / 2))
		return UINT32_MAX;
	switch (offset) {
	case HW_REG_FW_REVISION:
		return (uint32_t)profile->firmware[1] << 16 | profile->firmware[0];
	case HW_REG_CMDIF_REVISION:
		return HW_CMDIF_REVISION << 16 | profile->firmware[2];
	case HW_REG_INITIALIZING:
		return is_resetting(hca, profile->reset_ms) ? HW_INITIALIZING_BUSY : 0;
	case HW_REG_CMDQ_ADDR_HIGH:
	case HW_REG_CMDQ_ADDR_LOW:
		return read_command_queue(hca, offset);
	case HW_REG_CLOCK_HIGH:
		return rte_rdtsc() >> 32;
	case HW_REG_CLOCK_LOW:
		return (uint32_t)rte_rdtsc();
	case HW_REG_HEALTH_COUNTER:
		return read_health_counter(hca);
	default:
		return 0;
	}
}

static void write_interface(struct soft_hca *hca, uint32_t value)
{
	uint8_t state = value >> HW_INTERFACE_STATE_SHIFT & HW_INTERFACE_STATE_MASK;

	if (state != HW_INTERFACE_FULL_DRIVER) {
		soft_stop_all_shares(hca);
		soft_reset_function(hca);
	}
	/* A reset ends with the interface disabled. */
	hca->function.interface_state = state == HW_INTERFACE_RESET ? HW_INTERFACE_DISABLED : state;
	hca->function.command_queue_low = value & ~(HW_PAGE_SIZE - 1);
}

static void arm_cq(struct soft_hca *hca, uint32_t number, uint32_t request)
{
	struct soft_cq *cq = soft_find(hca, &soft_cq_type, number & SOFT_NUMBER_MASK);

	if (cq == NULL)
		return;
	soft_stop_share(hca, cq->share);
	soft_cq_arm(cq, request);
}

static void write_uar(struct soft_hca *hca, uint32_t uar, uint32_t offset, uint32_t value)
{
	if (offset == HW_UAR_CQ_ARM)
		hca->function.cq_arm_first_half = value;
	else if (offset == HW_UAR_CQ_ARM + 4)
		arm_cq(hca, value, hca->function.cq_arm_first_half);
	else if (offset == HW_UAR_EQ_ARM || offset == HW_UAR_EQ_CONSUMED)
		soft_eq_doorbell(&hca->queues, uar, value, offset == HW_UAR_EQ_ARM);
}

static void write_init_segment(struct soft_hca *hca, uint32_t offset, uint32_t value)
{
	if (offset == HW_REG_CMDQ_ADDR_HIGH)
		hca->function.command_queue_high = value;
	else if (offset == HW_REG_CMDQ_ADDR_LOW)
		write_interface(hca, value);
	else if (offset == HW_REG_CMD_DOORBELL)
		soft_run_commands(hca, value);
}

/* One register, or two side by side. */
static void write_words(struct soft_hca *hca, uint32_t offset, const uint32_t *words,
			unsigned int count)
{
	uint32_t uar = offset / HW_PAGE_SIZE;

	if (is_resetting(hca, hca->profile.reset_ms))
		return;
	pthread_mutex_lock(&hca->control);
	for (unsigned int i = 0; i < count; i++) {
		if (uar < SOFT_FIRST_UAR)
			write_init_segment(hca, offset + 4 * i, words[i]);
		else if (soft_find(hca, &soft_uar_type, uar) != NULL)
			write_uar(hca, uar, offset % HW_PAGE_SIZE + 4 * i, words[i]);
	}
	soft_hca_unlock(hca);
}

/* Only the word with the queue's number matters. The WQE is always read from memory. */
static void write_blueflame(struct soft_hca *hca, uint32_t offset, uint32_t value)
{
	if (offset % HW_UAR_BLUEFLAME_BUFFER != 4)
		return;
	/* Linux rings a QP on any UAR, so ask every share. Each ignores what is not its own. */
	for (unsigned int i = 0; i < hca->engines.count; i++)
		soft_share_ring(soft_hca_share(hca, i), rte_cpu_to_be_64(value));
}

static bool is_blueflame(uint32_t offset)
{
	return offset >= SOFT_FIRST_UAR * HW_PAGE_SIZE && offset < SOFT_BAR_BYTES &&
	       offset % HW_PAGE_SIZE >= HW_UAR_SEND_DOORBELL;
}

void soft_hca_write32(struct soft_hca *hca, uint32_t offset, uint32_t value)
{
	if (is_blueflame(offset))
		write_blueflame(hca, offset, value);
	else
		write_words(hca, offset, &value, 1);
}

void soft_hca_write64(struct soft_hca *hca, uint32_t offset, uint64_t value)
{
	if (is_blueflame(offset))
		write_blueflame(hca, offset + 4, (uint32_t)value);
	else
		write_words(hca, offset, (const uint32_t[]){ value >> 32, (uint32_t)value }, 2);
}
