/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Commands, WQEs, register writes and frames that are nearly right, on every kind of QP. The device
 * must keep to the memory that it may write, and work again after a reset. The sanitizers do the
 * rest of the judging.
 */
#include "bare.h"
#include "hw_extension.h"
#include "random.h"
#include "topics.h"

#define EPISODES 1500
#define STEPS 40
#define PICK(array) (array)[random_below(&dice, COUNT_OF(array))]

static struct random dice;
static uint8_t service;
static struct {
	uint32_t accepted;
	uint32_t refused;
	uint32_t completed;
	uint32_t failed;
} seen;

static void spoil(uint8_t *bytes, size_t length)
{
	static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff };

	do {
		uint8_t *byte = &bytes[random_below(&dice, length)];

		/* Most bytes are reserved, and those in use are seldom 0. */
		for (int i = 0; i < 4 && *byte == 0; i++)
			byte = &bytes[random_below(&dice, length)];
		*byte = one_in(&dice, 2) ? PICK(edges) : *byte ^ 1U << random_below(&dice, 8);
	} while (one_in(&dice, 2));
}

static uint32_t some_object(void)
{
	const uint32_t objects[] = { 0,        bare.self.qpn, bare.cq,  bare.eq,  bare.pd,
				     bare.uar, bare.key >> 8, bare.srq, bare.xrcd };

	return PICK(objects) + one_in(&dice, 8);
}

static struct command some_command(void)
{
	static struct command (*const builders[])(void) = {
		command_give_pages, command_enable_roce,    command_set_address,
		command_create_eq,  command_create_mkey,    command_create_cq,
		command_create_rmp, command_create_xrc_srq, command_create_qp,
	};
	static const uint16_t opcodes[] = {
#define COMMAND(name, opcode) opcode,
#include "opcodes.def"
#undef COMMAND
	};

	if (one_in(&dice, 2))
		return PICK(builders)();
	struct command command = command_of(PICK(opcodes), some_object());

	if (one_in(&dice, 4))
		random_fill(&dice, command.in + HW_CMD_INLINE_BYTES, 512);
	HW_SET(cmd_in, command.in, op_mod, random_below(&dice, 4));
	command.in_length = one_in(&dice, 4) ? 8 + random_below(&dice, 1000) : sizeof(command.in);
	command.out_length = 8 + random_below(&dice, 2000);
	return command;
}

/* Returns the object that it made, if any. */
static uint32_t give(struct command command, uint32_t odds_of_spoiling)
{
	if (one_in(&dice, odds_of_spoiling))
		spoil(command.in + 4, command.in_length - 4);
	struct hw_cmd_entry *entry = slot_prepare(&command);

	if (one_in(&dice, 32 * odds_of_spoiling))
		spoil((uint8_t *)entry, sizeof(*entry));
	bool accepted = slot_deliver() == HW_DELIVERY_OK &&
			HW_GET(cmd_out, entry->out, status) == HW_STATUS_OK;

	seen.accepted += accepted;
	seen.refused += !accepted;
	return HW_GET(cmd_out, entry->out, object);
}

static void connect_qp(void)
{
	static const uint16_t steps[] = { HW_CMD_2RST_QP, HW_CMD_RST2INIT_QP, HW_CMD_INIT2RTR_QP,
					  HW_CMD_RTR2RTS_QP };

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		give(command_modify_qp(steps[i]), 16);
	bare.blocks = bare.receives = 0;
	*bare_record() = (struct hw_qp_record){ 0 };
}

static struct hw_data_segment some_buffer(void)
{
	return bare_buffer(SOURCE_ADDRESS + random_below(&dice, 2 * HW_PAGE_SIZE - 1000),
			   1 + random_below(&dice, 1000));
}

static void fill_srq(void)
{
	union wqe wqe = { 0 };

	for (uint32_t i = 0; i < 1U << LOG_RECEIVES; i++) {
		hw_store_be32(wqe.bytes, i + 1);
		wqe.data[0] = wqe.data[1] = some_buffer();
		memcpy(&wqe.remote, wqe.data, sizeof(wqe.remote));
		memcpy(slot.pages[SRQ_PAGE] + i * HW_BLOCK_BYTES, &wqe, HW_BLOCK_BYTES);
	}
	hw_store_be32(slot.pages[RECORD_PAGE] + SRQ_RECORD_OFFSET, random_below(&dice, 20));
}

static void start_episode(void)
{
	static const uint8_t services[] = { HW_SERVICE_RC,  HW_SERVICE_RC, HW_SERVICE_RC,
					    HW_SERVICE_UC,  HW_SERVICE_UD, HW_SERVICE_XRC,
					    HW_SERVICE_QP1, HW_SERVICE_UMR };

	bare_start();
	struct command key = command_create_mkey();

	HW_SET(mkc, MKC_OF(key), umr_en, one_in(&dice, 2));
	HW_SET(mkc, MKC_OF(key), en_rinval, 1);
	bare.key = give(key, 8) << 8;
	service = PICK(services);
	bare.xrcd = slot_do(command_of(HW_CMD_ALLOC_XRCD, 0));
	bare.srq = give(service == HW_SERVICE_XRC ? command_create_xrc_srq() : command_create_rmp(),
			8);
	fill_srq();
	struct command create = command_create_qp();
	uint8_t *context = QPC_OF(create);
	bool shared = service == HW_SERVICE_XRC || one_in(&dice, 4);

	HW_SET(qpc, context, st, service);
	HW_SET(qpc, context, xrcd, bare.xrcd);
	HW_SET(qpc, context, srqn_rmpn_xrqn, bare.srq);
	HW_SET(qpc, context, rq_type, shared ? HW_RQ_SHARED : HW_RQ_OWN);
	HW_SET(qpc, context, page_offset, shared ? 1U << LOG_RECEIVES : 0);
	HW_SET(qpc, context, cd_master, 1);
	HW_SET(qpc, context, cd_slave_receive, one_in(&dice, 8));
	HW_SET(qpc, context, fre, 1);
	bare.self.qpn = give(create, 8);
	connect_qp();
}

static uint8_t *append(uint8_t *at, const void *segments, size_t length)
{
	return (uint8_t *)memcpy(at, segments, length) + length;
}

static uint8_t *append_transport(uint8_t *at)
{
	struct hw_address_vector vector = {
		.qpn = rte_cpu_to_be_32(HW_VECTOR_LONG_FORM | bare.self.qpn), .hop_limit = 1
	};
	const struct hw_xrc_segment xrc = { .srq = rte_cpu_to_be_32(bare.srq) };

	memcpy(vector.mac, bare.self.mac, sizeof(vector.mac));
	memcpy(vector.gid, &bare.self.gid, sizeof(vector.gid));
	if (service == HW_SERVICE_UD || service == HW_SERVICE_QP1)
		return append(at, &vector, sizeof(vector));
	return service == HW_SERVICE_XRC ? append(at, &xrc, sizeof(xrc)) : at;
}

static uint8_t *append_umr(uint8_t *at)
{
	const struct hw_umr_segment control = {
		.flags = HW_UMR_INLINE,
		.list_segments = rte_cpu_to_be_16(random_below(&dice, 2)),
		.mask = rte_cpu_to_be_64(random_bits(&dice) & (HW_UMR_LENGTH | HW_UMR_PAGE_SIZE |
							       HW_UMR_START | HW_UMR_FREE)),
	};
	struct command key = command_create_mkey();

	at = append(at, &control, sizeof(control));
	at = append(at, MKC_OF(key), HW_SIZE(mkc));
	return append(at, HW_AT(create_mkey_in, key.in, klm_pas_mtt), HW_SEGMENT_BYTES);
}

static uint8_t *append_body(uint8_t *at, uint8_t opcode)
{
	const struct hw_wait_segment wait = {
		.index = rte_cpu_to_be_32(random_below(&dice, 4)),
		.object = rte_cpu_to_be_32(opcode == HW_WQE_WAIT ? bare.cq : bare.self.qpn),
	};
	const union wqe word = bare_write(8);
	const struct hw_data_segment buffers[] = { some_buffer(), some_buffer(), some_buffer() };

	if (opcode == HW_WQE_UMR)
		return append_umr(at);
	at = append_transport(at);
	if (opcode == HW_WQE_WAIT || opcode == HW_WQE_SEND_ENABLE || opcode == HW_WQE_RECV_ENABLE)
		return append(at, &wait, sizeof(wait));
	if (opcode != HW_WQE_SEND && opcode != HW_WQE_SEND_IMM && opcode != HW_WQE_SEND_INVALIDATE)
		at = append(at, &word.remote, HW_SEGMENT_BYTES);
	if (opcode == HW_WQE_COMPARE_SWAP || opcode == HW_WQE_FETCH_ADD)
		return append(at + HW_SEGMENT_BYTES, word.data, HW_SEGMENT_BYTES);
	if (opcode == HW_WQE_EXTENSION_ATOMIC_WRITE)
		return append(at, word.data, HW_SEGMENT_BYTES);
	return append(at, buffers, random_below(&dice, 4) * HW_SEGMENT_BYTES);
}

static void post_some_wqe(void)
{
	static const uint8_t opcodes[] = {
		HW_WQE_NOP,
		HW_WQE_SEND,
		HW_WQE_SEND,
		HW_WQE_SEND_IMM,
		HW_WQE_SEND_INVALIDATE,
		HW_WQE_WRITE,
		HW_WQE_WRITE_IMM,
		HW_WQE_READ,
		HW_WQE_COMPARE_SWAP,
		HW_WQE_FETCH_ADD,
		HW_WQE_WAIT,
		HW_WQE_SEND_ENABLE,
		HW_WQE_RECV_ENABLE,
		HW_WQE_UMR,
		HW_WQE_EXTENSION_FLUSH,
		HW_WQE_EXTENSION_ATOMIC_WRITE,
	};
	union wqe wqe = { .control = { .flags = HW_WQE_SIGNALED,
				       .immediate = rte_cpu_to_be_32(bare.key) } };
	uint8_t opcode = PICK(opcodes);
	size_t length = append_body(wqe.bytes + HW_SEGMENT_BYTES, opcode) - wqe.bytes;

	bare_set_opcode(&wqe, opcode, length / HW_SEGMENT_BYTES);
	if (one_in(&dice, 8))
		spoil(wqe.bytes, length);
	if (bare.receives < 1U << LOG_RECEIVES)
		bare_receive(bare_buffer(SOURCE_ADDRESS, 2 * HW_PAGE_SIZE));
	bare_post(&wqe, (length + HW_BLOCK_BYTES - 1) / HW_BLOCK_BYTES);
}

/* Its checksums are right, so it gets as far as the transport. */
static void put_some_frame(void)
{
	static const uint8_t transports[] = { [HW_SERVICE_UC] = 0x20,
					      [HW_SERVICE_UD] = 0x60,
					      [HW_SERVICE_QP1] = 0x60,
					      [HW_SERVICE_XRC] = 0xa0,
					      [HW_SERVICE_UMR] = 0xe0 };
	static const uint32_t lengths[] = { 0, 0, 0, 8, 20, 256, 260 };
	const struct packet packet = { .opcode = transports[service] | random_below(&dice, 32),
				       .psn = random_below(&dice, 3),
				       .ack_requested = true,
				       .syndrome = one_in(&dice, 2) ? ACK : random_bits(&dice),
				       .address = TARGET_ADDRESS,
				       .rkey = bare.key,
				       .dma_length = PICK(lengths),
				       .length = PICK(lengths),
				       .payload = slot.pages[PAGE_COUNT - 1] };
	struct raw_frame frame;

	frame_build(&frame, &bare.self, &bare.self, &packet);
	if (one_in(&dice, 2))
		spoil(frame.bytes + frame.bth, frame.length - frame.bth);
	frame_seal(&frame);
	cable_put(&frame);
}

static void write_some_register(void)
{
	uint32_t page = one_in(&dice, 4) ? random_bits(&dice) : bare.uar;
	uint32_t offset =
		page * HW_PAGE_SIZE + 4 * random_below(&dice, one_in(&dice, 2) ? 20 : 1024);

	(void)soft_hca_read32(slot.hca, offset);
	soft_hca_write64(slot.hca, offset,
			 (uint64_t)random_bits(&dice) << 32 |
				 some_object() << random_below(&dice, 4) * 8);
}

static void take_completions(void)
{
	const struct hw_cqe *entry;
	bool failed = false;

	for (int i = 0; i < 1 << LOG_ENTRIES && (entry = bare_poll()) != NULL; i++) {
		failed = entry->opcode_owner >> HW_CQE_OPCODE_SHIFT >= HW_CQE_REQUEST_ERROR;
		seen.failed += failed;
		seen.completed += !failed;
	}
	cable_empty();
	if (failed && !one_in(&dice, 8))
		connect_qp();
}

static void take_a_step(void)
{
	uint32_t choice = random_below(&dice, 64);

	if (one_in(&dice, 2))
		take_completions();
	if (choice < 42)
		post_some_wqe();
	else if (choice < 51)
		give(some_command(), 2);
	else if (choice < 57)
		put_some_frame();
	else if (choice < 59)
		soft_share_run(soft_hca_share(slot.hca, 0));
	else if (choice < 61)
		write_some_register();
	else if (choice < 62)
		spoil(slot.pages[RECORD_PAGE], 2 * SRQ_RECORD_OFFSET);
	else /* Perhaps under a WQE that is in flight. */
		spoil(slot.pages[one_in(&dice, 4) ? SRQ_PAGE : QP_PAGE], HW_PAGE_SIZE / 2);
}

static void run_episode(void)
{
	static const enum page only_the_device_writes[] = { EQ_PAGE, CQ_PAGE, SOURCE_PAGE,
							    TARGET_PAGE, FIRMWARE_PAGE };
	enum page guarded = PICK(only_the_device_writes);
	uint8_t before[HW_PAGE_SIZE];

	start_episode();
	for (int step = 0; step < STEPS; step++)
		take_a_step();
	slot.mappings[guarded] = one_in(&dice, 2) ? READABLE : UNMAPPED;
	memcpy(before, slot.pages[guarded], sizeof(before));
	for (int step = 0; step < STEPS / 2; step++)
		take_a_step();
	slot_run();
	assert_true(memcmp(before, slot.pages[guarded], sizeof(before)) == 0);
}

static void nearly_right_input_does_no_harm(void **state)
{
	(void)state;
	dice = random_stream(0);
	for (uint32_t episode = 0; episode < EPISODES * test_length(); episode++)
		run_episode();
	print_message("SLUICE_TEST_SEED=%u: %u commands accepted and %u refused; %u WQEs completed "
		      "and %u failed\n",
		      test_seed(), seen.accepted, seen.refused, seen.completed, seen.failed);
	/* The input has been neither too good nor too bad. */
	assert_true(seen.accepted > EPISODES && seen.refused > EPISODES);
	assert_true(seen.completed > EPISODES && seen.failed > EPISODES);
	bare_setup(NULL);
	bare_check_working();
}

int test_random_input(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(nearly_right_input_does_no_harm) };

	return cmocka_run_group_tests_name("random_input", tests, slot_open, slot_close);
}
