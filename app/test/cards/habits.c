/* SPDX-License-Identifier: BSD-3-Clause */
/* What a card does that the plain software HCA does not: it is slow, greedy and particular. */
#include <unistd.h>

#include <rte_mbuf.h>

#include "hca_ethernet.h"
#include "hca_health.h"
#include "hca_port.h"
#include "hca_verbs.h"
#include "profile.h"
#include "topics.h"

/* A busy machine may sleep through a delay, so a test looks for it this many times. */
#define TRIES 200

static void each_card_says_what_it_is_and_gets_its_pages(void **state __rte_unused)
{
	static const struct {
		const char *arguments, *model, *firmware;
		uint32_t pages;
	} cards[] = {
		{ "profile=cx4", "ConnectX-4 Lx", "14.12.1220", 6 + 12868 },
		{ "profile=cx5", "ConnectX-5", "16.27.1016", 6 + 1024 },
		{ "profile=cx6dx", "ConnectX-6 Dx", "22.36.1010", 6 + 1024 },
		{ "profile=cx7", "ConnectX-7", "28.39.1002", 6 + 1024 },
		{ "profile=cx5-vf", "ConnectX-5 VF", "16.27.1016", 6 + 256 },
	};
	struct fixture f;

	for (size_t i = 0; i < COUNT_OF(cards); i++) {
		fixture_open(&f, cards[i].arguments);
		assert_string_equal(f.attr.model, cards[i].model);
		assert_string_equal(f.attr.firmware, cards[i].firmware);
		assert_int_equal(hca_core_of(f.device)->firmware_page_count, cards[i].pages);
		assert_ok(sluice_cq_create(f.device, NULL, &f.a.cq));
		assert_true(hca_core_of(f.device)->firmware_page_count > cards[i].pages);
		fixture_close(&f);
	}
}

static void a_reset_reads_as_all_ones_and_then_as_busy(void **state __rte_unused)
{
	bool was_absent = false, was_busy = false;
	struct fixture f;

	fixture_open(&f, "profile=cx5");
	struct hca_core *core = hca_core_of(f.device);

	for (int i = 0; i < TRIES && !(was_absent && was_busy); i++) {
		core->bus->ops->halt(core->bus);
		uint64_t started = now_ms();

		for (uint32_t value; (value = hca_read(core, HW_REG_INITIALIZING)) != 0;
		     usleep(500)) {
			was_absent |= value == UINT32_MAX;
			was_busy |= value == HW_INITIALIZING_BUSY;
			assert_in_range(now_ms() - started, 0, 60000);
		}
	}
	assert_true(was_absent && was_busy);
	hca_fail(core);
	fixture_close(&f);
}

static void the_link_comes_up_late_and_says_so(void **state __rte_unused)
{
	struct fixture f = { .attr.link_up = true };

	for (int i = 0; i < TRIES && f.attr.link_up; i++) {
		assert_ok(sluice_device_close(f.device));
		assert_ok(sluice_device_open(fixture_spec("profile=cx7"), &f.device));
		assert_ok(sluice_device_query(f.device, &f.attr));
	}
	assert_false(f.attr.link_up);
	assert_ok(sluice_device_await_link(f.device, 60000));
	await_event(&f, SLUICE_EVENT_LINK_UP);
	fixture_close(&f);
}

/* As does a physical function that shares its port with other hosts. */
static void a_function_that_may_not_change_its_port_goes_on(void **state __rte_unused)
{
	struct sluice_ethernet_attr before, after;
	struct fixture f;

	fixture_open(&f, "profile=cx5-vf");
	struct hca_core *core = hca_core_of(f.device);

	assert_ok(sluice_ethernet_query(f.device, &before));
	core->is_virtual_function = false;
	assert_ok(hca_port_raise_link(core));
	assert_refused(hca_port_carry(core, core->port.mtu + 1), EOPNOTSUPP, "refuses to raise");
	assert_ok(sluice_ethernet_query(f.device, &after));
	assert_int_equal(after.mtu, before.mtu);
	fixture_close(&f);
}

/* Changes one field of a command on its way to the device. */
static struct {
	const struct bus_ops *real;
	struct hca_core *core;
	uint16_t opcode;
	uint32_t offset, bits, value;
} spoiler;

static void spoil_and_write32(struct bus *bus, uint32_t offset, uint32_t value)
{
	const struct hw_cmd_entry *entry = spoiler.core->commands.page.address;

	if (offset == HW_REG_CMD_DOORBELL && value == 1 &&
	    HW_GET(cmd_in, entry->in, opcode) == spoiler.opcode)
		hw_field_set(spoiler.core->commands.input_mailboxes.address,
			     spoiler.offset - 8 * HW_CMD_INLINE_BYTES, spoiler.bits, spoiler.value);
	spoiler.real->write32(bus, offset, value);
}

#define SPOILT(command, in, context, layout, field, value) \
	{ \
		HW_CMD_##command, "refused " #command, \
			hw_offset_##in##__##context + hw_offset_##layout##__##field, \
			hw_bits_##layout##__##field, value \
	}

static void what_linux_never_sends_is_refused(void **state __rte_unused)
{
	static const struct {
		uint16_t opcode;
		const char *words;
		uint32_t offset, bits, value;
	} cases[] = {
		SPOILT(CREATE_SQ, create_sq_in, ctx, sqc, ts_format, HW_TIMESTAMP_DEFAULT),
		SPOILT(CREATE_RQ, create_rq_in, ctx, rqc, ts_format, HW_TIMESTAMP_DEFAULT),
		SPOILT(CREATE_QP, create_qp_in, qpc, qpc, ts_format, HW_TIMESTAMP_DEFAULT),
		SPOILT(CREATE_TIR, create_tir_in, ctx, tirc, rx_hash_fn, HW_HASH_NONE),
		SPOILT(MODIFY_TIR, modify_tir_in, ctx, tirc, rx_hash_fn, HW_HASH_NONE),
		/* Of the QPs that the features make, only QP 1 can be refused these. */
		SPOILT(INIT2RTR_QP, init2rtr_qp_in, qpc, qpc, mtu, 5),
		SPOILT(INIT2RTR_QP, init2rtr_qp_in, qpc, qpc, log_msg_max, 12),
	};
	static struct bus_ops spoiling;
	struct fixture f;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int error = 0;

		fixture_open(&f, "profile=cx5");
		assert_ok(sluice_cq_create(f.device, NULL, &f.a.cq));
		spoiler = (__typeof__(spoiler)){ hca_core_of(f.device)->bus->ops,
						 hca_core_of(f.device),
						 cases[i].opcode,
						 cases[i].offset,
						 cases[i].bits,
						 cases[i].value };
		spoiling = *spoiler.real;
		spoiling.write32 = spoil_and_write32;
		spoiler.core->bus->ops = &spoiling;
		for (size_t j = 0; j < feature_count && error == 0; j++)
			error = features[j].use(&f);
		assert_refused(error, EINVAL, cases[i].words);
		fixture_close(&f);
	}
}

static void a_connectx_4_fails_a_frame_whose_header_is_not_inline(void **state __rte_unused)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"inline", 7, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	struct fixture f;

	fixture_open(&f, "profile=cx4");
	for (int obeys = 1; obeys >= 0; obeys--) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
		struct sluice_ethq *queue;

		memset(rte_pktmbuf_append(mbuf, RTE_ETHER_MIN_LEN), 2, RTE_ETHER_MIN_LEN);
		assert_ok(sluice_ethq_create(f.device, NULL, &queue));
		if (!obeys)
			hca_ethq_of(queue)->sender.least_inline = 0;
		assert_ok(sluice_ethq_start(queue));
		assert_int_equal(sluice_ethq_send(queue, &mbuf, 1), 1);
		assert_int_equal(sluice_ethq_send(queue, NULL, 0), obeys ? 0 : -EIO);
		assert_ok(sluice_ethq_destroy(queue));
	}
	fixture_close(&f);
	rte_mempool_free(pool);
}

static void a_cards_page_narrows_the_devices_own(void **state __rte_unused)
{
	static struct soft_profile profile;
	uint8_t raw[HW_SIZE(cmd_hca_cap)];

	soft_profile_begin(&profile, 0x1017);
	const uint32_t log_max_qp = SOFT_CAP(&profile, log_max_qp);

	memset(raw, 0xff, sizeof(raw));
	HW_SET(cmd_hca_cap, raw, xrc, 0);
	HW_SET(cmd_hca_cap, raw, log_max_msg, 20);
	soft_profile_take_page(&profile, HW_CAP_GENERAL, raw, sizeof(raw));
	assert_true(!SOFT_CAP(&profile, xrc) && SOFT_CAP(&profile, dct) && !SOFT_CAP(&profile, pg));
	assert_int_equal(SOFT_CAP(&profile, log_max_msg), 20);
	assert_int_equal(SOFT_CAP(&profile, log_max_qp), log_max_qp);
	assert_int_equal(SOFT_CAP(&profile, log_pg_sz), HW_PAGE_SHIFT);
	assert_true(SOFT_CAP(&profile, umr_modify_atomic_disabled));
}

int test_habits(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_card_says_what_it_is_and_gets_its_pages),
		cmocka_unit_test(a_reset_reads_as_all_ones_and_then_as_busy),
		cmocka_unit_test(the_link_comes_up_late_and_says_so),
		cmocka_unit_test(a_function_that_may_not_change_its_port_goes_on),
		cmocka_unit_test(what_linux_never_sends_is_refused),
		cmocka_unit_test(a_connectx_4_fails_a_frame_whose_header_is_not_inline),
		cmocka_unit_test(a_cards_page_narrows_the_devices_own),
	};

	return cmocka_run_group_tests_name("habits", tests, NULL, NULL);
}
