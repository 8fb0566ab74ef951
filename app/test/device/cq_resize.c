/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving the bare driver's CQ to a ring in the page that its SRQ would have. */
#include "bare.h"
#include "topics.h"

#define NEW_PAGE SRQ_PAGE
#define LOG_NEW_ENTRIES 2
#define NEW_ENTRIES (1 << LOG_NEW_ENTRIES)

static struct command command_resize(uint32_t log_size)
{
	struct command command =
		sized(HW_CMD_MODIFY_CQ, bare.cq, HW_SIZE(modify_cq_in) + sizeof(uint64_t));

	HW_SET(cmd_in, command.in, op_mod, HW_MODIFY_CQ_RESIZE);
	HW_SET(modify_cq_in, command.in, modify_field_select_resize_field_select,
	       HW_RESIZE_CQ_ALL_FIELDS);
	HW_SET(cqc, CQC_OF(command), log_cq_size, log_size);
	hw_store_be64(HW_AT(modify_cq_in, command.in, pas), IOVA_OF(NEW_PAGE));
	return command;
}

static void complete_writes(int count)
{
	for (int i = 0; i < count; i++) {
		union wqe wqe = bare_write(8);

		bare_post(&wqe, 1);
	}
	slot_run();
}

static const struct hw_cqe *entry_at(enum page page, uint32_t index)
{
	return (const struct hw_cqe *)slot.pages[page] + index;
}

static void completions_go_on_in_the_new_ring_one_index_later(void **state)
{
	(void)state;
	complete_writes(2);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	slot_do(command_resize(LOG_NEW_ENTRIES));
	assert_int_equal(entry_at(CQ_PAGE, 2)->opcode_owner, HW_CQE_RESIZE << HW_CQE_OPCODE_SHIFT);
	slot.mappings[CQ_PAGE] = UNMAPPED;

	/* Index 2 is for the driver's copy. The ring fills though the record has not moved. */
	memset(slot.pages[NEW_PAGE], 0xff, HW_PAGE_SIZE);
	complete_writes(NEW_ENTRIES - 1);
	for (uint32_t index = 3; index < 2 + NEW_ENTRIES; index++) {
		const struct hw_cqe *entry = entry_at(NEW_PAGE, index % NEW_ENTRIES);

		assert_int_equal(entry->opcode_owner, index / NEW_ENTRIES);
		assert_int_equal(rte_be_to_cpu_16(entry->wqe_counter), index - 1);
	}
	complete_writes(1);
	bare_expect_event(HW_EVENT_CQ_ERROR);
	assert_int_equal(entry_at(NEW_PAGE, 2)->opcode_owner, 0xff);
	assert_int_equal(entry_at(NEW_PAGE, NEW_ENTRIES)->opcode_owner, 0xff);
}

static void a_refused_resize_changes_nothing(void **state)
{
	struct command wider = command_resize(LOG_NEW_ENTRIES + 1);

	(void)state;
	complete_writes(NEW_ENTRIES);
	HW_SET(cqc, CQC_OF(wider), cqe_sz, 1);
	assert_int_equal(slot_try(wider), HW_STATUS_BAD_PARAMETER);
	assert_int_equal(slot_try(command_resize(LOG_NEW_ENTRIES)), HW_STATUS_BAD_PARAMETER);
	assert_int_equal(slot_try(command_resize(LOG_ENTRIES + 1)), HW_STATUS_BAD_PARAMETER);
	assert_int_equal(slot_try(command_resize(31)), HW_STATUS_BAD_PARAMETER);
	for (int i = 0; i < NEW_ENTRIES; i++)
		assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	bare_check_working();
}

static void a_ring_that_cannot_be_reached_fails_the_cq(void **state)
{
	(void)state;
	slot.mappings[CQ_PAGE] = READABLE;
	assert_int_equal(slot_try(command_resize(LOG_ENTRIES)), HW_STATUS_BAD_RESOURCE_STATE);
	bare_expect_event(HW_EVENT_CQ_ERROR);
	slot.mappings[CQ_PAGE] = WRITABLE;
	assert_int_equal(slot_try(command_resize(LOG_ENTRIES)), HW_STATUS_BAD_RESOURCE_STATE);
}

int test_cq_resize(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(completions_go_on_in_the_new_ring_one_index_later,
				       bare_setup),
		cmocka_unit_test_setup(a_refused_resize_changes_nothing, bare_setup),
		cmocka_unit_test_setup(a_ring_that_cannot_be_reached_fails_the_cq, bare_setup),
	};

	return cmocka_run_group_tests_name("cq_resize", tests, slot_open, slot_close);
}
