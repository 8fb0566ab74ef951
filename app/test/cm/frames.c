/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet queues. */
#include "node.h"

#define DEPTH 8
#define LONGEST 4200

static const uint8_t far_mac[6] = { 2, 0, 0, 0, 0, 2 };
static struct sluice_frames *sender, *receiver;
static uint8_t bytes[2 * LONGEST];

static int start(void **state)
{
	struct sluice_frames_attr attr = { .depth = DEPTH };

	(void)state;
	nodes_open("profile=connectx", "profile=connectx");
	assert_ok(sluice_frames_create(near.fixture.device, &attr, &sender));
	assert_ok(sluice_frames_create(far.fixture.device, &attr, &receiver));
	return 0;
}

static int stop(void **state)
{
	assert_ok(sluice_frames_destroy(sender));
	assert_ok(sluice_frames_destroy(receiver));
	return nodes_close(state);
}

static bool arrives(const uint8_t *mac, uint16_t type, uint32_t length)
{
	struct sluice_frame frame = { .bytes = bytes, .length = length };

	fill_pattern(bytes, length, length);
	memcpy(bytes, mac, 6);
	bytes[12] = type >> 8;
	bytes[13] = type;
	assert_int_equal(sluice_frames_send(sender, &frame, 1), 1);
	nodes_idle(0);
	if (sluice_frames_receive(receiver, &frame, 1) == 0)
		return false;
	assert_int_equal(frame.length, length < 60 ? 60 : length);
	assert_memory_equal(frame.bytes, bytes, length);
	assert_true(is_zero(frame.bytes + length, frame.length - length));
	return true;
}

static void frames_of_every_length_arrive_whole(void **state)
{
	(void)state;
	for (uint32_t length = 14; length <= LONGEST; length += length < 130 ? 1 : 407)
		assert_true(arrives(far_mac, 0x88b5, length));
	assert_true(arrives(far_mac, 0x8100, 100));
}

static void only_what_is_meant_for_the_port_arrives(void **state)
{
	static const uint8_t groups[][6] = { { 0x33, 0x33, 0, 0, 0, 1 },
					     { 0x33, 0x33, 0, 0, 0, 1 },
					     { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff },
					     { 0x33, 0x33, 0xff, 0, 0, 2 } };

	(void)state;
	assert_false(arrives((const uint8_t[]){ 2, 0, 0, 0, 0, 3 }, 0x88b5, 60));
	assert_false(arrives(groups[0], 0x88b5, 60));
	assert_ok(sluice_frames_set_groups(receiver, (const uint8_t *)groups, COUNT_OF(groups)));
	assert_true(arrives(groups[0], 0x88b5, 60) && arrives(groups[3], 0x88b5, 60));
	assert_ok(sluice_frames_set_groups(receiver, groups[3], 1));
	assert_false(arrives(groups[0], 0x88b5, 60));
	assert_true(arrives(groups[2], 0x88b5, 60) && arrives(groups[3], 0x88b5, 60));
	assert_refused(sluice_frames_set_groups(receiver, far_mac, 1), EINVAL, "unicast");
}

static void full_queues_recover(void **state)
{
	struct sluice_frame burst[2 * DEPTH];

	(void)state;
	assert_true(arrives(far_mac, 0x88b5, 100));
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < COUNT_OF(burst); i++)
			burst[i] = (struct sluice_frame){ .bytes = bytes, .length = 100 };
		assert_int_equal(sluice_frames_send(sender, burst, COUNT_OF(burst)), DEPTH);
		nodes_idle(0);
	}
	assert_int_equal(sluice_frames_receive(receiver, burst, COUNT_OF(burst)), DEPTH);
	assert_int_equal(sluice_frames_receive(receiver, burst, COUNT_OF(burst)), 0);
	assert_true(arrives(far_mac, 0x88b5, 100));
}

static void bad_requests_are_refused(void **state)
{
	struct sluice_frame frame = { .bytes = bytes, .length = 13 };
	struct sluice_frames *second;

	(void)state;
	assert_int_equal(sluice_frames_send(sender, &frame, 1), -EMSGSIZE);
	frame.length = sizeof(bytes);
	assert_int_equal(sluice_frames_send(sender, &frame, 1), -EMSGSIZE);
	frame = (struct sluice_frame){ .bytes = bytes, .length = 60, .flags = 1 };
	assert_int_equal(sluice_frames_send(sender, &frame, 1), -EOPNOTSUPP);
	assert_refused(sluice_frames_create(near.fixture.device, NULL, &second), EBUSY, "in use");
	assert_true(arrives(far_mac, 0x88b5, 60));
}

int test_frames(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_of_every_length_arrive_whole),
		cmocka_unit_test(only_what_is_meant_for_the_port_arrives),
		cmocka_unit_test(full_queues_recover),
		cmocka_unit_test(bad_requests_are_refused),
	};

	return cmocka_run_group_tests_name("frames", tests, start, stop);
}
