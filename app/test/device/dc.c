/* SPDX-License-Identifier: BSD-3-Clause */
/* DC, with the test as the driver of an initiator and its targets on one device. */
#include "bare.h"
#include "deadline.h"
#include "topics.h"

#define KEY UINT64_C(0x0123456789abcdef)
#define TARGETS 3
#define ACK_TIMEOUT_1_MS 8
#define WAIT_MS 20000

static uint32_t targets[TARGETS];

static uint32_t create_target(uint64_t key)
{
	struct command command = sized(HW_CMD_CREATE_DCT, 0, HW_SIZE(create_dct_in));
	uint8_t *context = HW_AT(create_dct_in, command.in, dct_context_entry);

	HW_SET(dctc, context, pd, bare.pd);
	HW_SET(dctc, context, cqn, bare.cq);
	HW_SET(dctc, context, srqn_xrqn, bare.srq);
	HW_SET(dctc, context, dc_access_key, key);
	HW_SET(dctc, context, mtu, 1);
	HW_SET(dctc, context, hop_limit, 64);
	HW_SET(dctc, context, rre, 1);
	HW_SET(dctc, context, rwe, 1);
	HW_SET(dctc, context, rae, 1);
	HW_SET(dctc, context, atomic_mode, HW_ATOMIC_MODE_STANDARD);
	return slot_do(command);
}

static void connect_initiator(void)
{
	struct command to_rts = command_modify_qp(HW_CMD_RTR2RTS_QP);

	HW_SET(qpc, QPC_OF(to_rts), retry_count, 7);
	HW_SET(qpc, QPC_OF(to_rts), next_send_psn, 0xffff00);
	HW_SET(ads, HW_AT(qpc, QPC_OF(to_rts), primary_address_path), ack_timeout,
	       ACK_TIMEOUT_1_MS);
	slot_do(command_modify_qp(HW_CMD_RST2INIT_QP));
	slot_do(command_modify_qp(HW_CMD_INIT2RTR_QP));
	slot_do(to_rts);
}

static void set_up(void)
{
	bare_start();
	bare.srq = slot_do(command_create_rmp());
	for (unsigned int i = 0; i < TARGETS; i++)
		targets[i] = create_target(KEY + i);
	struct command create = command_create_qp();

	HW_SET(qpc, QPC_OF(create), st, HW_SERVICE_DCI);
	bare_create_qp(create);
	connect_initiator();
}

/* Puts the address vector between the control segment and the rest. */
static void post_to(unsigned int target, uint64_t key, uint8_t opcode, const void *rest,
		    unsigned int segments)
{
	union wqe wqe = { .control.flags = HW_WQE_SIGNALED | HW_WQE_FENCE };
	struct hw_address_vector vector = {
		.qpn = rte_cpu_to_be_32(HW_VECTOR_LONG_FORM | targets[target]), .hop_limit = 64
	};

	hw_store_be64(&vector, key);
	memcpy(vector.mac, bare.self.mac, sizeof(vector.mac));
	memcpy(vector.gid, &bare.self.gid, sizeof(vector.gid));
	memcpy(wqe.bytes + HW_SEGMENT_BYTES, &vector, sizeof(vector));
	memcpy(wqe.bytes + HW_BLOCK_BYTES, rest, segments * HW_SEGMENT_BYTES);
	bare_set_opcode(&wqe, opcode, HW_SEGMENTS_PER_BLOCK + segments);
	bare_post(&wqe, 2);
}

static void post_write(unsigned int target, uint64_t key, uint32_t length)
{
	union wqe plain = bare_write(length);

	post_to(target, key, HW_WQE_WRITE, &plain.remote, 2);
}

static const struct hw_cqe *await(void)
{
	uint64_t deadline = deadline_in(WAIT_MS);
	const struct hw_cqe *entry;

	while ((entry = bare_poll()) == NULL)
		assert_false(deadline_passed(deadline));
	return entry;
}

static const struct hw_cqe *expect(enum hw_cqe_opcode opcode)
{
	const struct hw_cqe *entry = await();

	assert_int_equal(entry->opcode_owner >> HW_CQE_OPCODE_SHIFT, opcode);
	return entry;
}

static void a_send_lands_in_the_shared_queue_of_its_target(void **state)
{
	struct hw_data_segment buffer;

	(void)state;
	set_up();
	buffer = bare_buffer(TARGET_ADDRESS, HW_PAGE_SIZE);
	memcpy(slot.pages[SRQ_PAGE] + HW_SEGMENT_BYTES, &buffer, sizeof(buffer));
	hw_store_be32(slot.pages[RECORD_PAGE] + SRQ_RECORD_OFFSET, 1);
	buffer = bare_buffer(SOURCE_ADDRESS, 1000);
	post_to(1, KEY + 1, HW_WQE_SEND, &buffer, 1);
	const struct hw_cqe *received = expect(HW_CQE_RECEIVE);

	assert_int_equal(rte_be_to_cpu_32(received->opcode_qpn), targets[1]);
	assert_int_equal(rte_be_to_cpu_32(received->length), 1000);
	expect(HW_CQE_REQUEST);
	assert_memory_equal(slot.pages[TARGET_PAGE], slot.pages[SOURCE_PAGE], 1000);
}

static void a_wrong_key_fails_the_initiator_and_not_the_target(void **state)
{
	(void)state;
	set_up();
	post_write(0, KEY + 1, 8);
	assert_int_equal(expect(HW_CQE_REQUEST_ERROR)->error.syndrome, HW_SYNDROME_REMOTE_ACCESS);
	assert_true(is_zero(slot.pages[TARGET_PAGE], HW_PAGE_SIZE));
	slot_do(command_of(HW_CMD_2RST_QP, bare.self.qpn));
	bare.blocks = 0;
	bare_record()->send = 0;
	connect_initiator();
	post_write(0, KEY, 8);
	expect(HW_CQE_REQUEST);
	assert_memory_equal(slot.pages[TARGET_PAGE], slot.pages[SOURCE_PAGE], 8);
}

static void a_target_is_drained_before_it_is_destroyed(void **state)
{
	(void)state;
	set_up();
	assert_int_equal(slot_try(command_of(HW_CMD_DESTROY_DCT, targets[0])),
			 HW_STATUS_BAD_RESOURCE_STATE);
	slot_do(command_of(HW_CMD_DRAIN_DCT, targets[0]));
	post_write(0, KEY, 8);
	assert_int_equal(expect(HW_CQE_REQUEST_ERROR)->error.syndrome, HW_SYNDROME_RETRY_EXCEEDED);
	assert_true(is_zero(slot.pages[TARGET_PAGE], HW_PAGE_SIZE));
	slot_do(command_of(HW_CMD_DESTROY_DCT, targets[0]));
}

/*
 * Each round writes a block, reads it back and adds 1, at targets that now change and now do not.
 */
static void each_request_runs_once_through_faults(void **state)
{
	enum { BLOCK = 1000, COPY_AT = 2048, COUNTER_AT = 4000, ROUNDS = 600 };

	(void)state;
	set_up();
	for (uint64_t round = 0; round < ROUNDS; round++) {
		unsigned int first = round % TARGETS;
		unsigned int second = round / TARGETS % TARGETS;
		union wqe plain = bare_write(BLOCK);

		fill_pattern(slot.pages[SOURCE_PAGE], BLOCK, round);
		post_write(first, KEY + first, BLOCK);
		plain.data[0] = bare_buffer(SOURCE_ADDRESS + COPY_AT, BLOCK);
		post_to(second, KEY + second, HW_WQE_READ, &plain.remote, 2);
		plain.remote.address = rte_cpu_to_be_64(TARGET_ADDRESS + COUNTER_AT);
		memcpy(&plain.data[0], &(struct hw_atomic_segment){ RTE_BE64(1), 0 },
		       HW_SEGMENT_BYTES);
		plain.data[1] = bare_buffer(SOURCE_ADDRESS + COUNTER_AT, sizeof(round));
		post_to(first, KEY + first, HW_WQE_FETCH_ADD, &plain.remote, 3);
		for (int i = 0; i < 3; i++)
			expect(HW_CQE_REQUEST);
		assert_memory_equal(slot.pages[SOURCE_PAGE] + COPY_AT, slot.pages[SOURCE_PAGE],
				    BLOCK);
		assert_int_equal(hw_load_be64(slot.pages[SOURCE_PAGE] + COUNTER_AT), round);
	}
}

static int open_with_faults(void **state)
{
	(void)state;
	return slot_open_with(",loss=3%,reorder=5%,duplicate=5%,corrupt=2%,seed=7");
}

int test_dc(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_send_lands_in_the_shared_queue_of_its_target,
						slot_open, slot_close),
		cmocka_unit_test_setup_teardown(a_wrong_key_fails_the_initiator_and_not_the_target,
						slot_open, slot_close),
		cmocka_unit_test_setup_teardown(a_target_is_drained_before_it_is_destroyed,
						slot_open, slot_close),
		cmocka_unit_test_setup_teardown(each_request_runs_once_through_faults,
						open_with_faults, slot_close),
	};

	return cmocka_run_group_tests_name("dc", tests, NULL, NULL);
}
