/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Commands, WQEs, registers and frames at the software HCA's front door. It must keep to the pages
 * that it may write, free every object at a reset, and work again afterwards.
 */
#include "guest.h"

#include "firmware.h"

#define MOST_COPIES 4
#define MOST_OUTPUT_BYTES 2064

static bool has_stage;
/* What the pages held when the device lost the right to write them. */
static uint8_t sealed[PAGE_COUNT][HW_PAGE_SIZE];

static void open_target(void)
{
	ethernet_open(NULL);
	wire_open();
}

static void begin(void)
{
	has_stage = false;
}

static void run(void)
{
	static struct raw_frame frame;

	for (int i = 0; i < 1 << LOG_ENTRIES && bare_poll() != NULL; i++)
		;
	while (wire_get(&frame))
		;
}

static void give_command(struct step step)
{
	struct command_step head;

	STEP_READ(step, head);
	struct command command = { .in_length = step.length,
				   .out_length = head.out_length % (2 * MOST_OUTPUT_BYTES) };

	STEP_READ(step, command.in);
	((uint8_t *)slot_prepare(&command))[head.entry_byte % sizeof(struct hw_cmd_entry)] ^=
		head.entry_bits;
	slot_deliver();
}

/* False if the device is not to run yet. */
static bool post(struct step step)
{
	struct wqe_step head;
	union {
		union wqe wqe;
		uint8_t bytes[MOST_STEP_BYTES];
	} body;

	STEP_READ(step, head);
	unsigned int blocks = (step.length + HW_BLOCK_BYTES - 1) / HW_BLOCK_BYTES;

	STEP_READ(step, body);
	body.wqe.control.index_opcode ^= rte_cpu_to_be_32(bare.blocks << 8);
	body.wqe.control.qpn_segments ^= rte_cpu_to_be_32(bare.self.qpn << 8);
	for (size_t i = 0; i < blocks; i++) {
		union wqe block;

		memcpy(&block, body.bytes + i * HW_BLOCK_BYTES, HW_BLOCK_BYTES);
		bare_post(&block, 1);
	}
	return head.joins_burst % 2 == 0;
}

static void post_receive_wqe(struct step step)
{
	uint8_t *wqe = slot.pages[QP_PAGE] + bare.receives % (1U << LOG_RECEIVES) * HW_BLOCK_BYTES;

	bare_receive((struct hw_data_segment){ 0 });
	memcpy(wqe, step.bytes, RTE_MIN(step.length, HW_BLOCK_BYTES));
}

static void put_frame(struct step step)
{
	static struct raw_frame frame;
	struct frame_step head;

	STEP_READ(step, head);
	frame.length = step.length;
	step_read(&step, frame.bytes, MOST_STEP_BYTES);
	frame.ip = head.ip;
	frame.udp = frame.ip + (frame.bytes[frame.ip] >> 4 == 4 ? 20 : 40);
	frame.bth = frame.udp + 8;
	if (head.ip != 0 && frame.length >= frame.bth)
		frame_seal(&frame);
	for (int i = 0; i <= head.copies % MOST_COPIES; i++)
		wire_put(frame.bytes, frame.length);
}

static void store(struct step step)
{
	struct store_step head;

	STEP_READ(step, head);
	uint32_t offset = head.offset % HW_PAGE_SIZE;

	memcpy(slot.pages[head.page % PAGE_COUNT] + offset, step.bytes,
	       RTE_MIN(step.length, HW_PAGE_SIZE - offset));
}

static void write_register(struct step step)
{
	struct register_step head;

	STEP_READ(step, head);
	(void)soft_hca_read32(slot.hca, head.offset);
	if (head.is_wide % 2 != 0)
		soft_hca_write64(slot.hca, head.offset, head.value);
	else
		soft_hca_write32(slot.hca, head.offset, head.value);
}

static void remap(struct step step)
{
	struct remap_step head;

	STEP_READ(step, head);
	slot.mappings[head.page % PAGE_COUNT] = head.mapping % (UNMAPPED + 1);
	memcpy(sealed[head.page % PAGE_COUNT], slot.pages[head.page % PAGE_COUNT], HW_PAGE_SIZE);
}

static void check_sealed_pages(void)
{
	/* The driver itself writes to the others. */
	static const enum page pages[] = { EQ_PAGE, CQ_PAGE, SRQ_PAGE, SOURCE_PAGE, TARGET_PAGE };

	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		if (slot.mappings[pages[i]] != WRITABLE &&
		    memcmp(sealed[pages[i]], slot.pages[pages[i]], HW_PAGE_SIZE) != 0)
			fail_msg("the device wrote to page %d, which it may only read", pages[i]);
	}
}

static void take(struct step step)
{
	struct stage_step stage;

	if (!has_stage) {
		STEP_READ(step, stage);
		guest_set_stage(stage);
		has_stage = true;
		return;
	}
	if (step.kind == COMMAND) {
		give_command(step);
	} else if (step.kind == WQE) {
		if (!post(step))
			return;
	} else if (step.kind == RECEIVE_WQE) {
		post_receive_wqe(step);
	} else if (step.kind == FRAME) {
		put_frame(step);
	} else if (step.kind == STORE) {
		store(step);
		for (enum page page = 0; page < PAGE_COUNT; page++) {
			if (slot.mappings[page] != WRITABLE)
				memcpy(sealed[page], slot.pages[page], HW_PAGE_SIZE);
		}
	} else if (step.kind == REGISTER) {
		write_register(step);
	} else if (step.kind == REMAP) {
		remap(step);
	} else {
		world_wait(step.length > 0 ? step.bytes[0] : 0);
	}
	run();
	check_sealed_pages();
}

static void end(void)
{
	soft_hca_reset(slot.hca);
	for (unsigned int i = 0; soft_hca_table(slot.hca, i) != NULL; i++) {
		struct soft_table *table = soft_hca_table(slot.hca, i);

		assert_int_equal(table->count, 0);
		table->next = table->first;
	}
	do {
		cable_empty();
		slot_run();
	} while (cable_waiting() > 0);
	cable_empty();
	wire_check_all_returned();
	assert_int_equal(world_log_lines(), 0);
}

#define TARGET(title, seeds) \
	{ \
		.name = (title), .kinds = GUEST_KINDS, .open = open_target, .begin = begin, \
		.end = end, .take = take, .make_seeds = (seeds) \
	}

const struct target commands_target = TARGET("commands", make_command_seeds);
const struct target wqes_target = TARGET("wqes", make_wqe_seeds);
const struct target ethernet_target = TARGET("ethernet", make_ethernet_seeds);
