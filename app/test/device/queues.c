/* SPDX-License-Identifier: BSD-3-Clause */
/* Bad WQEs, bad doorbell records and memory that cannot be reached. */
#include "bare.h"
#include "topics.h"

/* Spoils a WRITE between two good ones. The first completes, and the last is flushed. */
#define assert_wqe_fails(change, syndrome) \
	do { \
		union wqe wqe = after_a_good_write(); \
		(change); \
		check_fails(&wqe, HW_SYNDROME_##syndrome); \
	} while (0)

static union wqe after_a_good_write(void)
{
	bare_setup(NULL);
	union wqe wqe = bare_write(8);

	bare_post(&wqe, 1);
	return bare_write(64);
}

static void check_fails(const union wqe *wqe, uint8_t syndrome)
{
	bare_post(wqe, 1);
	union wqe last = bare_write(64);

	bare_post(&last, 1);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_int_equal(bare_await(), syndrome);
	assert_int_equal(bare_await(), HW_SYNDROME_FLUSHED);
	assert_null(bare_poll());
	assert_true(is_zero(slot.pages[TARGET_PAGE] + 8, HW_PAGE_SIZE - 8));
}

static void make_inline(union wqe *wqe, uint8_t opcode, uint32_t length)
{
	bare_set_opcode(wqe, opcode, 3);
	memset(wqe->data, 'x', sizeof(wqe->data[0]));
	wqe->data[0].length = rte_cpu_to_be_32(HW_DATA_INLINE | length);
}

static void make_atomic(union wqe *wqe, uint32_t length)
{
	bare_set_opcode(wqe, HW_WQE_FETCH_ADD, 4);
	wqe->data[1] = bare_buffer(SOURCE_ADDRESS, length);
}

static void a_bad_wqe_fails_in_its_turn(void **state)
{
	(void)state;
	assert_wqe_fails(bare_set_opcode(&wqe, 0x7f, 3), LOCAL_QP_OPERATION);
	assert_wqe_fails(bare_set_opcode(&wqe, HW_WQE_WRITE, 0), LOCAL_QP_OPERATION);
	assert_wqe_fails(bare_set_opcode(&wqe, HW_WQE_WRITE, 1), LOCAL_QP_OPERATION);
	assert_wqe_fails(bare_set_opcode(&wqe, HW_WQE_WRITE, 63), LOCAL_QP_OPERATION);
	assert_wqe_fails(bare_set_opcode(&wqe, HW_WQE_FETCH_ADD, 2), LOCAL_QP_OPERATION);
	assert_wqe_fails(bare_set_opcode(&wqe, HW_WQE_WAIT, 2), LOCAL_QP_OPERATION);
	assert_wqe_fails(wqe.control.index_opcode ^= RTE_BE32(1 << 8), LOCAL_QP_OPERATION);
	assert_wqe_fails(wqe.control.qpn_segments ^= RTE_BE32(1 << 8), LOCAL_QP_OPERATION);
	assert_wqe_fails(make_inline(&wqe, HW_WQE_WRITE, 13), LOCAL_QP_OPERATION);
	assert_wqe_fails(make_inline(&wqe, HW_WQE_WRITE, INT32_MAX), LOCAL_QP_OPERATION);
	assert_wqe_fails(make_inline(&wqe, HW_WQE_READ, 4), LOCAL_QP_OPERATION);
	assert_wqe_fails(make_atomic(&wqe, 4), LOCAL_LENGTH);
	assert_wqe_fails(wqe.data[0].lkey ^= RTE_BE32(1), LOCAL_PROTECTION);
	assert_wqe_fails(wqe.data[0].length = 0, LOCAL_PROTECTION); /* that is 2 GiB */
	assert_wqe_fails(wqe.data[0] = bare_buffer(SOURCE_ADDRESS - 1, 8), LOCAL_PROTECTION);
	assert_wqe_fails(wqe.data[0] = bare_buffer(TARGET_ADDRESS, HW_PAGE_SIZE + 1),
			 LOCAL_PROTECTION);
	assert_wqe_fails(wqe.data[0] = bare_buffer(UINT64_MAX - 3, 8), LOCAL_PROTECTION);
}

static void a_key_of_another_pd_is_refused(void **state)
{
	(void)state;
	for (int remote = 0; remote < 2; remote++) {
		union wqe wqe = after_a_good_write();

		bare.pd = slot_do(command_of(HW_CMD_ALLOC_PD, 0));
		*(remote ? &wqe.remote.rkey : &wqe.data[0].lkey) =
			rte_cpu_to_be_32(slot_do(command_create_mkey()) << 8);
		assert_int_equal(bare_await(), HW_SYNDROME_NONE);
		bare_post(&wqe, 1);
		/* The QP is its own responder, and has failed before it hears its NAK. */
		assert_int_equal(bare_await(),
				 remote ? HW_SYNDROME_FLUSHED : HW_SYNDROME_LOCAL_PROTECTION);
		assert_true(is_zero(slot.pages[TARGET_PAGE] + 8, HW_PAGE_SIZE - 8));
	}
}

static void expect_qp_fatal(void)
{
	assert_int_equal(rte_be_to_cpu_32(bare_expect_event(HW_EVENT_QP_FATAL)->queue.number),
			 bare.self.qpn);
}

static void post_send(uint32_t length)
{
	union wqe wqe = bare_write(length);

	memcpy(&wqe.remote, &wqe.data[0], sizeof(wqe.remote));
	bare_set_opcode(&wqe, HW_WQE_SEND, 2);
	bare_post(&wqe, 1);
}

static void an_impossible_doorbell_record_fails_the_qp(void **state)
{
	static const uint16_t counters[] = { (1U << LOG_SEND_BLOCKS) + 2, 0, UINT16_MAX };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		bare_setup(NULL);
		bare_check_working();
		bare_record()->send = rte_cpu_to_be_32(counters[i]);
		bare_ring();
		expect_qp_fatal();
		assert_null(bare_poll());
	}
	bare_setup(NULL);
	bare_record()->receive = rte_cpu_to_be_32((1U << LOG_RECEIVES) + 1);
	post_send(8);
	expect_qp_fatal();
}

static void a_bad_receive_wqe_stores_nothing(void **state)
{
	(void)state;
	/* The top bit of its length asks for padding, and excuses it from no check. */
	for (uint32_t padded = 0; padded < 2; padded++) {
		bare_setup(NULL);
		bare_receive(bare_buffer(TARGET_ADDRESS, padded << 31 | (HW_PAGE_SIZE + 1)));
		post_send(8);
		assert_int_equal(bare_await(), HW_SYNDROME_LOCAL_PROTECTION);
		assert_true(is_zero(slot.pages[TARGET_PAGE], HW_PAGE_SIZE));
	}
}

static void write_with(enum page page, enum mapping mapping)
{
	bare_setup(NULL);
	union wqe wqe = bare_write(1000);

	slot.mappings[page] = mapping;
	bare_post(&wqe, 1);
}

static void memory_that_cannot_be_reached_gives_an_error(void **state)
{
	(void)state;
	write_with(SOURCE_PAGE, READABLE);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	write_with(SOURCE_PAGE, UNMAPPED);
	assert_int_equal(bare_await(), HW_SYNDROME_LOCAL_PROTECTION);
	write_with(QP_PAGE, UNMAPPED);
	assert_int_equal(bare_await(), HW_SYNDROME_LOCAL_QP_OPERATION);
	write_with(RECORD_PAGE, UNMAPPED);
	expect_qp_fatal();
	write_with(TARGET_PAGE, READABLE);
	expect_qp_fatal();
	assert_true(is_zero(slot.pages[TARGET_PAGE], HW_PAGE_SIZE));
	write_with(CQ_PAGE, READABLE);
	assert_int_equal(bare_expect_event(HW_EVENT_CQ_ERROR)->cq_error.syndrome,
			 HW_CQ_ERROR_ACCESS);
	expect_qp_fatal();
	assert_null(bare_poll());
}

static void a_buffer_may_cross_pages_that_lie_apart(void **state)
{
	struct command create;

	(void)state;
	bare_setup(NULL);
	create = command_create_mkey();
	hw_store_be64(HW_AT(create_mkey_in, create.in, klm_pas_mtt), IOVA_OF(TARGET_PAGE));
	hw_store_be64(HW_AT(create_mkey_in, create.in, klm_pas_mtt) + 8, IOVA_OF(SRQ_PAGE));
	union wqe wqe = bare_write(1000);

	wqe.remote.rkey = rte_cpu_to_be_32(slot_do(create) << 8);
	wqe.remote.address = rte_cpu_to_be_64(SOURCE_ADDRESS + HW_PAGE_SIZE - 301);
	bare_post(&wqe, 1);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_memory_equal(slot.pages[TARGET_PAGE] + HW_PAGE_SIZE - 301, slot.pages[SOURCE_PAGE],
			    301);
	assert_memory_equal(slot.pages[SRQ_PAGE], slot.pages[SOURCE_PAGE] + 301, 699);
	assert_true(is_zero(slot.pages[SRQ_PAGE] + 699, HW_PAGE_SIZE - 699));
}

static struct command command_indirect_key(uint32_t room, uint32_t length)
{
	struct command create = command_create_mkey();

	create.in_length = HW_SIZE(create_mkey_in);
	HW_SET(mkc, MKC_OF(create), access_mode_1_0, HW_MKEY_INDIRECT);
	HW_SET(mkc, MKC_OF(create), translations_octword_size, room);
	HW_SET(mkc, MKC_OF(create), len, length);
	return create;
}

/* The list is searched for each packet, so its length bounds how long a round can take. */
static void an_indirect_key_has_a_bounded_list(void **state)
{
	(void)state;
	bare_setup(NULL);
	assert_int_equal(slot_try(command_indirect_key((1U << 16) + 1, 0)),
			 HW_STATUS_BAD_PARAMETER);
	const struct hw_data_segment parts[] = {
		bare_buffer(TARGET_ADDRESS, 0),        bare_buffer(TARGET_ADDRESS + 3000, 10),
		bare_buffer(TARGET_ADDRESS + 2000, 1), bare_buffer(TARGET_ADDRESS, 0),
		bare_buffer(TARGET_ADDRESS, 100),
	};
	struct command create = command_indirect_key(1U << 16, 111);
	union wqe wqe = bare_write(100);

	memcpy(create.in + create.in_length, parts, sizeof(parts));
	create.in_length += sizeof(parts);
	wqe.remote.rkey = rte_cpu_to_be_32(slot_do(create) << 8);
	wqe.remote.address = rte_cpu_to_be_64(SOURCE_ADDRESS + 3);
	bare_post(&wqe, 1);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_memory_equal(slot.pages[TARGET_PAGE] + 3003, slot.pages[SOURCE_PAGE], 7);
	assert_memory_equal(slot.pages[TARGET_PAGE] + 2000, slot.pages[SOURCE_PAGE] + 7, 1);
	assert_memory_equal(slot.pages[TARGET_PAGE], slot.pages[SOURCE_PAGE] + 8, 92);
	assert_true(is_zero(slot.pages[TARGET_PAGE] + 92, 2000 - 92));
}

int test_queues(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bad_wqe_fails_in_its_turn),
		cmocka_unit_test(a_key_of_another_pd_is_refused),
		cmocka_unit_test(an_impossible_doorbell_record_fails_the_qp),
		cmocka_unit_test(a_bad_receive_wqe_stores_nothing),
		cmocka_unit_test(memory_that_cannot_be_reached_gives_an_error),
		cmocka_unit_test(a_buffer_may_cross_pages_that_lie_apart),
		cmocka_unit_test(an_indirect_key_has_a_bounded_list),
	};

	return cmocka_run_group_tests_name("queues", tests, slot_open, slot_close);
}
