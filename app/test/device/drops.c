/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that must be dropped without an answer, each under its own counter. */
#include "script.h"
#include "topics.h"

#define SHARE_INBOX_FRAMES 1024

static struct raw_frame good_write(void)
{
	return peer_frame((struct packet){ WRITE_ONLY, .ack_requested = true, AT(0),
					   .dma_length = 30, .length = 30 });
}

static void expect_write_done(void)
{
	expect_acknowledge(ACK, 0);
	assert_memory_equal(script.end.memory, script.data, 30);
}

static void check_dropped(const struct raw_frame *frame, const char *counter)
{
	uint64_t before = counted(counter);
	uint64_t all_before = counted_all("drop_");

	cable_put(frame);
	expect_silence();
	if (counted(counter) != before + 1 || counted_all("drop_") != all_before + 1)
		fail_msg("the frame was not counted under %s alone", counter);
	assert_true(is_zero(script.end.memory, MTU));
}

/* Flips bits of one byte, and makes the checksums fit. */
static void check_changed(uint32_t offset, uint8_t bits, const char *counter)
{
	struct raw_frame frame = good_write();

	frame.bytes[offset] ^= bits;
	frame_seal(&frame);
	check_dropped(&frame, counter);
}

static void each_wrong_header_has_its_counter(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		const struct raw_frame good = good_write();
		uint32_t address_bytes = family == IPV4 ? 4 : 16;

		check_changed(5, 0x01, "drop_not_for_us");
		check_changed(good.udp - 1, 0x10, "drop_not_for_us");
		check_changed(good.udp - 1 - address_bytes, 0x10, "drop_wrong_peer");
		check_changed(good.ip - 1, 0x06, "drop_not_roce");
		check_changed(good.ip + (family == IPV4 ? 9 : 6), 0x17, "drop_not_roce");
		check_changed(good.udp + 3, 0x01, "drop_not_roce");
		check_changed(good.bth, 0x20, "drop_wrong_transport");
		check_changed(good.bth + 1, 0x01, "drop_malformed");
		check_changed(good.bth + 3, 0x01, "drop_pkey");
		check_changed(good.bth + 6, 0x80, "drop_no_qp");
		check_changed(good.bth + 5, 0xff, "drop_no_qp");
		if (family == IPV4) {
			check_changed(good.ip + 6, 0x20, "drop_not_roce"); /* fragments */
			check_changed(good.ip + 7, 0x01, "drop_not_roce");
		}
		cable_put(&good);
		expect_write_done();
	}
}

static void lengths_that_disagree_are_malformed(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		const struct raw_frame good = good_write();
		struct raw_frame frame = good;

		frame.length -= 4;
		check_dropped(&frame, "drop_malformed");
		frame = good;
		frame.bytes[good.udp + 5] -= 4;
		check_dropped(&frame, "drop_malformed");
		/* Honest lengths, but no room for the BTH, the RETH and the pad of 2. */
		for (uint32_t length = good.bth; length < good.bth + 12 + 16 + 2 + 4; length++) {
			frame = good;
			frame.length = length;
			frame_seal(&frame);
			check_dropped(&frame, "drop_malformed");
		}
	}
}

/* What routers may change, and what a receiver has no reason to look at. */
static bool may_change(const struct raw_frame *frame, enum family family, uint32_t bit)
{
	uint32_t byte = bit / 8;
	uint32_t in_ip = byte - frame->ip;

	if ((byte >= 6 && byte < 12) || byte == frame->udp + 6 || byte == frame->udp + 7 ||
	    byte == frame->bth + 4)
		return true;
	/* In IPv4 the header checksum guards the other fields that the ICRC leaves out. */
	return family == IPV6 &&
	       ((in_ip == 0 && bit % 8 < 4) || (in_ip >= 1 && in_ip <= 3) || in_ip == 7);
}

static void no_flipped_bit_reaches_memory(void **state)
{
	(void)state;
	for (enum family family = IPV4; family <= IPV6; family++) {
		script_connect(family, NULL);
		const struct raw_frame good = good_write();
		struct raw_frame rerouted = good;
		uint32_t sent = 0;

		for (uint32_t bit = 0; bit < good.length * 8; bit++) {
			struct raw_frame damaged = good;

			if (may_change(&good, family, bit)) {
				rerouted.bytes[bit / 8] ^= 1U << bit % 8;
				continue;
			}
			damaged.bytes[bit / 8] ^= 1U << bit % 8;
			cable_put(&damaged);
			expect_silence();
			sent++;
		}
		assert_true(is_zero(script.end.memory, END_BYTES));
		assert_int_equal(counted_all("drop_"), sent);
		assert_true(counted("drop_icrc") >= 8 * (good.length - good.bth - 12));
		cable_put(&rerouted);
		expect_write_done();
	}
}

static void a_limited_member_of_the_partition_is_heard(void **state)
{
	struct raw_frame frame = good_write();

	(void)state;
	frame.bytes[frame.bth + 2] = 0x7f;
	frame_seal(&frame);
	cable_put(&frame);
	expect_write_done();
}

static void a_tag_must_carry_only_a_priority(void **state)
{
	(void)state;
	script.peer.tag = 7;
	struct raw_frame frame = good_write();

	check_dropped(&frame, "drop_not_for_us");
	script.peer.tag = 3 << 13;
	frame = good_write();
	cable_put(&frame);
	expect_write_done();
}

static void a_qp_that_is_not_receiving_drops_frames(void **state)
{
	static const enum sluice_qp_state states[] = { SLUICE_QP_ERROR, SLUICE_QP_RESET,
						       SLUICE_QP_INIT };
	const struct raw_frame frame = good_write();

	(void)state;
	for (size_t i = 0; i < COUNT_OF(states); i++) {
		assert_ok(sluice_qp_modify(script.end.qp, states[i], NULL));
		check_dropped(&frame, "drop_qp_state");
	}
}

static void frames_for_another_share_are_passed_until_it_is_full(void **state)
{
	const uint32_t sent = SHARE_INBOX_FRAMES + 100;
	struct end other;

	(void)state;
	end_create(&script.fixture, &other, &(struct sluice_cq_attr){ .share = 1 }, NULL);
	script.device.qpn = sluice_qp_number(other.qp);
	const struct raw_frame frame = good_write();

	for (uint32_t i = 0; i < sent; i++) {
		cable_put(&frame);
		sluice_device_progress(script.fixture.device, 0);
	}
	assert_int_equal(counted("passed_to_share"), sent);
	assert_in_range(counted("drop_share_full"), 100, 101);
	for (uint32_t i = 0; i < sent; i++)
		sluice_device_progress(script.fixture.device, 1);
	assert_int_equal(counted("drop_qp_state") + counted("drop_share_full"), sent);
	end_destroy(&other);
}

int test_drops(void)
{
	const struct CMUnitTest tests[] = {
		SCRIPT_TEST(each_wrong_header_has_its_counter),
		SCRIPT_TEST(lengths_that_disagree_are_malformed),
		SCRIPT_TEST(no_flipped_bit_reaches_memory),
		SCRIPT_TEST(a_limited_member_of_the_partition_is_heard),
		SCRIPT_TEST(a_tag_must_carry_only_a_priority),
		SCRIPT_TEST(a_qp_that_is_not_receiving_drops_frames),
		SCRIPT_TEST(frames_for_another_share_are_passed_until_it_is_full),
	};

	return SCRIPT_RUN("drops", tests);
}
