/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands that a careless or hostile driver might give. Each is refused, and harms nothing. */
#include "bare.h"
#include "topics.h"

#define MISSING 0xfffff0

/* Spoils a valid CREATE_QP, or rather the entry and mailboxes that carry it. */
#define assert_undelivered(change, delivery) \
	do { \
		struct hw_cmd_entry *entry = slot_prepare(&command); \
		(void)entry; \
		(change); \
		assert_int_equal(slot_deliver(), delivery); \
	} while (0)

#define assert_field_refused(builder, context_of, layout, field, value, status) \
	do { \
		struct command spoiled = builder; \
		HW_SET(layout, context_of(spoiled), field, value); \
		assert_int_equal(slot_try(spoiled), HW_STATUS_##status); \
	} while (0)
#define assert_qp_refused(...) assert_field_refused(command_create_qp(), QPC_OF, qpc, __VA_ARGS__)
#define assert_cq_refused(...) assert_field_refused(command_create_cq(), CQC_OF, cqc, __VA_ARGS__)
#define assert_mkey_refused(...) \
	assert_field_refused(command_create_mkey(), MKC_OF, mkc, __VA_ARGS__)

static int try_on(uint16_t opcode, uint32_t object)
{
	return slot_try(command_of(opcode, object));
}

/* Each step succeeds only if nothing is left that uses its object. */
static void check_nothing_leaked(void)
{
	slot_do(command_of(HW_CMD_DESTROY_QP, bare.self.qpn));
	slot_do(command_of(HW_CMD_DESTROY_CQ, bare.cq));
	slot_do(command_of(HW_CMD_DESTROY_MKEY, bare.key >> 8));
	slot_do(command_of(HW_CMD_DEALLOC_PD, bare.pd));
	slot_do(command_of(HW_CMD_DESTROY_EQ, bare.eq));
	slot_do(command_of(HW_CMD_DEALLOC_UAR, bare.uar));
}

static void a_bad_entry_or_mailbox_runs_no_command(void **state)
{
	struct hw_mailbox *second = slot_mailbox(IN_MAILBOX_PAGE, 1);
	struct command command = command_create_qp();

	(void)state;
	command.in_length = command.out_length = sizeof(command.in);
	assert_undelivered(entry->type = 0, HW_DELIVERY_BAD_TYPE);
	assert_undelivered(entry->in_length = 0, HW_DELIVERY_IN_LENGTH);
	assert_undelivered(entry->in_length = UINT32_MAX, HW_DELIVERY_IN_LENGTH);
	assert_undelivered(entry->out_length = 0, HW_DELIVERY_OUT_LENGTH);
	assert_undelivered(entry->out_length = UINT32_MAX, HW_DELIVERY_OUT_LENGTH);
	assert_undelivered(entry->in_mailbox = 0, HW_DELIVERY_IN_POINTER);
	assert_undelivered(entry->in_mailbox ^= RTE_BE64(8), HW_DELIVERY_IN_POINTER);
	assert_undelivered(entry->out_mailbox = UINT64_MAX, HW_DELIVERY_OUT_POINTER);
	assert_undelivered(slot_mailbox(IN_MAILBOX_PAGE, 0)->next = 0, HW_DELIVERY_IN_POINTER);
	assert_undelivered(slot_mailbox(OUT_MAILBOX_PAGE, 0)->next = 0, HW_DELIVERY_OUT_POINTER);
	assert_undelivered(slot_mailbox(IN_MAILBOX_PAGE, 0)->next = entry->in_mailbox,
			   HW_DELIVERY_BLOCK_NUMBER);
	assert_undelivered(second->token++, HW_DELIVERY_TOKEN);
	assert_undelivered(slot.mappings[OUT_MAILBOX_PAGE] = READABLE, HW_DELIVERY_OUT_POINTER);
	slot.mappings[OUT_MAILBOX_PAGE] = WRITABLE;
	assert_undelivered(slot.mappings[COMMAND_PAGE] = READABLE, -1);
	slot.mappings[COMMAND_PAGE] = WRITABLE;
	/* An entry that the driver still owns is left alone. */
	assert_undelivered(entry->status_own = HW_DELIVERY_FIRMWARE << 1, HW_DELIVERY_FIRMWARE);
	check_nothing_leaked();
}

static void every_unknown_opcode_is_refused(void **state)
{
	static const bool known[UINT16_MAX + 1] = {
#define COMMAND(name, opcode) [opcode] = true,
#include "opcodes.def"
#undef COMMAND
	};

	(void)state;
	for (uint32_t opcode = 0; opcode <= UINT16_MAX; opcode += opcode < 0x1000 ? 1 : 61) {
		if (!known[opcode])
			assert_int_equal(try_on(opcode, 0), HW_STATUS_BAD_OPERATION);
	}
	bare_check_working();
}

static void short_buffers_are_refused(void **state)
{
	struct command command = command_give_pages();

	(void)state;
	command.in_length--;
	assert_int_equal(slot_try(command), HW_STATUS_BAD_INPUT_LENGTH);
	assert_int_equal(try_on(HW_CMD_CREATE_QP, 0), HW_STATUS_BAD_INPUT_LENGTH);
	assert_int_equal(try_on(HW_CMD_RTS2RTS_QP, bare.self.qpn), HW_STATUS_BAD_INPUT_LENGTH);
	assert_int_equal(try_on(HW_CMD_QUERY_QP, bare.self.qpn), HW_STATUS_BAD_OUTPUT_LENGTH);
}

static void bring_up_must_keep_its_order(void **state)
{
	(void)state;
	slot_reset();
	assert_int_equal(slot_try(command_set_issi()), HW_STATUS_BAD_SYSTEM_STATE);
	assert_int_equal(try_on(HW_CMD_INIT_HCA, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_ok(try_on(HW_CMD_ENABLE_HCA, 0));
	assert_int_equal(try_on(HW_CMD_ENABLE_HCA, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_int_equal(try_on(HW_CMD_INIT_HCA, 0), HW_STATUS_BAD_SYSTEM_STATE);
	slot_do(command_set_issi());
	slot.mappings[PAGE_COUNT - 1] = READABLE;
	assert_int_equal(slot_try(command_give_pages()), HW_STATUS_BAD_PARAMETER);
	slot.mappings[PAGE_COUNT - 1] = WRITABLE;
	assert_int_equal(try_on(HW_CMD_INIT_HCA, 0), HW_STATUS_NO_RESOURCES);
	slot_do(command_give_pages());
	assert_int_equal(try_on(HW_CMD_ALLOC_PD, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_ok(try_on(HW_CMD_INIT_HCA, 0));
	assert_int_equal(try_on(HW_CMD_INIT_HCA, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_int_equal(try_on(HW_CMD_DISABLE_HCA, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_ok(try_on(HW_CMD_TEARDOWN_HCA, 0));
	assert_int_equal(try_on(HW_CMD_ALLOC_PD, 0), HW_STATUS_BAD_SYSTEM_STATE);
	assert_ok(try_on(HW_CMD_DISABLE_HCA, 0));
}

static void a_qp_takes_only_the_transitions_of_its_state(void **state)
{
	static const struct {
		uint16_t opcode;
		enum hw_qp_state from;
	} transitions[] = {
		{ HW_CMD_RST2INIT_QP, HW_QP_RESET }, { HW_CMD_INIT2INIT_QP, HW_QP_INIT },
		{ HW_CMD_INIT2RTR_QP, HW_QP_INIT },  { HW_CMD_RTR2RTS_QP, HW_QP_RTR },
		{ HW_CMD_RTS2RTS_QP, HW_QP_RTS },    { HW_CMD_2ERR_QP, HW_QP_RTS },
		{ HW_CMD_2RST_QP, HW_QP_ERROR },
	};

	(void)state;
	slot_do(command_modify_qp(HW_CMD_2RST_QP));
	for (size_t step = 0; step < COUNT_OF(transitions); step++) {
		/* The last two are allowed in any state. */
		for (size_t other = 0; other < COUNT_OF(transitions) - 2; other++) {
			if (transitions[other].from != transitions[step].from)
				assert_int_equal(
					slot_try(command_modify_qp(transitions[other].opcode)),
					HW_STATUS_BAD_QP_STATE);
		}
		slot_do(command_modify_qp(transitions[step].opcode));
	}
	bare_connect();
	bare_check_working();
}

static void a_refused_transition_changes_nothing(void **state)
{
#define PATH_OF(command) HW_AT(qpc, QPC_OF(command), primary_address_path)
	const struct command to_rtr = command_modify_qp(HW_CMD_INIT2RTR_QP);

	(void)state;
	slot_do(command_modify_qp(HW_CMD_2RST_QP));
	assert_field_refused(command_modify_qp(HW_CMD_RST2INIT_QP), PATH_OF, ads, vhca_port_num, 2,
			     BAD_PARAMETER);
	slot_do(command_modify_qp(HW_CMD_RST2INIT_QP));
	assert_field_refused(to_rtr, QPC_OF, qpc, mtu, 0, BAD_PARAMETER);
	assert_field_refused(to_rtr, QPC_OF, qpc, mtu, 6, BAD_PARAMETER);
	assert_field_refused(to_rtr, QPC_OF, qpc, log_rra_max, 7, BAD_PARAMETER);
	assert_field_refused(to_rtr, PATH_OF, ads, src_addr_index, 1, BAD_PARAMETER);
	assert_field_refused(to_rtr, PATH_OF, ads, src_addr_index, 255, BAD_PARAMETER);
	slot_do(to_rtr);
	assert_field_refused(command_modify_qp(HW_CMD_RTR2RTS_QP), QPC_OF, qpc, log_sra_max, 7,
			     BAD_PARAMETER);
	slot_do(command_modify_qp(HW_CMD_RTR2RTS_QP));
	bare_check_working();
}

static void bad_contexts_make_no_object(void **state)
{
	(void)state;
	assert_qp_refused(pd, MISSING, BAD_RESOURCE);
	assert_qp_refused(uar_page, MISSING, BAD_RESOURCE);
	assert_qp_refused(cqn_snd, MISSING, BAD_RESOURCE);
	assert_qp_refused(cqn_rcv, MISSING, BAD_RESOURCE);
	assert_qp_refused(st, 0xff, BAD_PARAMETER);
	assert_qp_refused(log_sq_size, 6, BAD_PARAMETER); /* more than its one page */
	assert_qp_refused(page_offset, 63, BAD_PARAMETER);
	assert_qp_refused(log_rq_stride, 7, BAD_PARAMETER);
	assert_qp_refused(dbr_addr, 0, BAD_PARAMETER);
	assert_qp_refused(dbr_addr, IOVA_OF(RECORD_PAGE) + 2, BAD_PARAMETER);
	assert_cq_refused(c_eqn_or_apu_element, MISSING, BAD_RESOURCE);
	assert_cq_refused(uar_page, MISSING, BAD_RESOURCE);
	assert_cq_refused(log_cq_size, LOG_ENTRIES + 1, BAD_PARAMETER);
	assert_cq_refused(log_cq_size, 31, BAD_PARAMETER);
	assert_cq_refused(cqe_sz, 7, BAD_PARAMETER);
	assert_cq_refused(dbr_addr, IOVA_OF(RECORD_PAGE) + 4, BAD_PARAMETER);
	assert_mkey_refused(pd, MISSING, BAD_RESOURCE);
	assert_mkey_refused(len, 2 * HW_PAGE_SIZE + 1, BAD_PARAMETER);
	assert_mkey_refused(len, UINT64_MAX, BAD_PARAMETER);
	assert_mkey_refused(start_addr, SOURCE_ADDRESS + 1, BAD_PARAMETER);
	assert_mkey_refused(start_addr, UINT64_MAX - HW_PAGE_SIZE + 1, BAD_PARAMETER);
	assert_mkey_refused(log_page_size, 0, BAD_PARAMETER);
	assert_mkey_refused(access_mode_4_2, 7, BAD_PARAMETER);
	check_nothing_leaked();
}

static void objects_in_use_or_missing_are_not_destroyed(void **state)
{
	const struct {
		uint16_t opcode;
		uint32_t object;
	} objects[] = {
		{ HW_CMD_DESTROY_CQ, bare.cq },       { HW_CMD_DESTROY_EQ, bare.eq },
		{ HW_CMD_DEALLOC_PD, bare.pd },       { HW_CMD_DEALLOC_UAR, bare.uar },
		{ HW_CMD_DESTROY_QP, bare.self.qpn }, { HW_CMD_DESTROY_MKEY, bare.key >> 8 },
	};

	(void)state;
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(try_on(objects[i].opcode, objects[i].object),
				 HW_STATUS_RESOURCE_BUSY);
	bare_check_working();
	check_nothing_leaked();
	for (size_t i = 0; i < COUNT_OF(objects); i++) {
		assert_int_equal(try_on(objects[i].opcode, objects[i].object),
				 HW_STATUS_BAD_RESOURCE);
		assert_int_equal(try_on(objects[i].opcode, MISSING), HW_STATUS_BAD_RESOURCE);
	}
}

static int try_as(uint16_t uid, struct command command)
{
	HW_SET(cmd_in, command.in, uid, uid);
	return slot_try(command);
}

static void the_one_user_context_only_reads_capabilities(void **state)
{
	struct command query = command_of(HW_CMD_QUERY_HCA_CAP, 0);
	uint16_t uid = slot_do(command_of(HW_CMD_CREATE_UCTX, 0));

	(void)state;
	assert_int_equal(try_on(HW_CMD_CREATE_UCTX, 0), HW_STATUS_LIMIT);
	/* The answer is longer than this driver's mailboxes, and that is checked second. */
	assert_int_equal(try_as(uid, query), HW_STATUS_BAD_OUTPUT_LENGTH);
	assert_int_equal(try_as(uid, command_create_mkey()), HW_STATUS_BAD_PARAMETER);
	assert_int_equal(try_as(uid, command_of(HW_CMD_DESTROY_QP, bare.self.qpn)),
			 HW_STATUS_BAD_PARAMETER);
	assert_ok(try_as(HW_UID_SHARED, command_of(HW_CMD_ALLOC_Q_COUNTER, 0)));
	slot_do(command_of(HW_CMD_DESTROY_UCTX, uid));
	assert_int_equal(try_as(uid, query), HW_STATUS_BAD_PARAMETER);
	check_nothing_leaked();
}

static void a_reset_ends_all_dma(void **state)
{
	union wqe wqe = bare_write(HW_PAGE_SIZE);

	(void)state;
	bare_post(&wqe, 1);
	soft_hca_reset(slot.hca);
	slot.accesses = 0;
	bare_ring();
	soft_hca_write32(slot.hca, HW_REG_CMD_DOORBELL, UINT32_MAX);
	slot_run();
	assert_int_equal(slot.accesses, 0);
}

int test_commands(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_bad_entry_or_mailbox_runs_no_command, bare_setup),
		cmocka_unit_test_setup(every_unknown_opcode_is_refused, bare_setup),
		cmocka_unit_test_setup(short_buffers_are_refused, bare_setup),
		cmocka_unit_test(bring_up_must_keep_its_order),
		cmocka_unit_test_setup(a_qp_takes_only_the_transitions_of_its_state, bare_setup),
		cmocka_unit_test_setup(a_refused_transition_changes_nothing, bare_setup),
		cmocka_unit_test_setup(bad_contexts_make_no_object, bare_setup),
		cmocka_unit_test_setup(objects_in_use_or_missing_are_not_destroyed, bare_setup),
		cmocka_unit_test_setup(the_one_user_context_only_reads_capabilities, bare_setup),
		cmocka_unit_test_setup(a_reset_ends_all_dma, bare_setup),
	};

	return cmocka_run_group_tests_name("commands", tests, slot_open, slot_close);
}
