/* SPDX-License-Identifier: BSD-3-Clause */
/* VLANs, UD and UC, between the front door and the wire. */
#include "bare.h"
#include "share.h"
#include "topics.h"

#define UC 0x20
#define UD 0x60

/* Gives the QP a peer on the cable. */
static void connect_to_cable(const char *own, const char *peer, uint16_t tag, uint8_t service)
{
	bare_start();
	struct command create = command_create_qp();

	bare.peer = (struct station){ .mac = { 2, 0, 0, 0, 0, 2 }, .qpn = 0x123 };
	bare.self.tag = tag;
	assert_ok(sluice_gid_parse(own, &bare.self.gid));
	assert_ok(sluice_gid_parse(peer, &bare.peer.gid));
	slot_do(command_set_address());
	HW_SET(qpc, QPC_OF(create), st, service);
	bare_create_qp(create);
	bare_connect();
}

static void check_vlan(const char *own, const char *peer)
{
	static const uint16_t wrong_tags[] = { 0, 5 << 13, 5 << 13 | 0x124 };
	const struct packet ack = { .opcode = ACKNOWLEDGE };
	struct raw_frame frame;

	connect_to_cable(own, peer, 5 << 13 | 0x123, HW_SERVICE_RC);
	union wqe wqe = bare_write(33);

	bare_post(&wqe, 1);
	slot_run();
	assert_true(cable_get(&frame));
	assert_memory_equal(frame_read(&frame, &bare.self, &bare.peer).payload,
			    slot.pages[SOURCE_PAGE], 33);
	for (size_t i = 0; i < COUNT_OF(wrong_tags); i++) {
		bare.peer.tag = wrong_tags[i];
		frame_build(&frame, &bare.peer, &bare.self, &ack);
		cable_put(&frame);
		assert_null(bare_poll());
	}
	bare.peer.tag = 1 << 13 | 0x123;
	frame_build(&frame, &bare.peer, &bare.self, &ack);
	cable_put(&frame);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
}

static void an_address_on_a_vlan_sends_and_hears_only_that_vlan(void **state)
{
	(void)state;
	check_vlan("192.0.2.1", "192.0.2.2");
	check_vlan("2001:db8::1", "2001:db8::2");
}

#define assert_dropped(packet, counter) \
	do { \
		const struct soft_counters *counters = &soft_hca_share(slot.hca, 0)->counters; \
		uint64_t before = counters->counter; \
		peer_puts(packet); \
		assert_null(bare_poll()); \
		assert_int_equal(counters->counter, before + 1); \
	} while (0)

static void peer_puts(const struct packet *packet)
{
	struct raw_frame frame;

	frame_build(&frame, &bare.peer, &bare.self, packet);
	cable_put(&frame);
}

static void a_datagram_needs_the_qkey_and_a_receive(void **state)
{
	/* The DETH, with Q_Key 0, and then the data. */
	uint8_t bytes[] = { 0, 0, 0, 0, 0, 0, 1, 0x23, 'd', 'a', 't', 'a' };
	const struct packet datagram = { UD | SEND_ONLY, .payload = bytes,
					 .length = sizeof(bytes) };

	(void)state;
	connect_to_cable("192.0.2.1", "192.0.2.2", 0, HW_SERVICE_UD);
	assert_dropped(&datagram, drop_no_receive);
	bare_receive(bare_buffer(TARGET_ADDRESS, 44));
	bytes[3] = 1;
	assert_dropped(&datagram, drop_qkey);
	assert_true(is_zero(slot.pages[TARGET_PAGE], HW_PAGE_SIZE));
	bytes[3] = 0;
	peer_puts(&datagram);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_memory_equal(slot.pages[TARGET_PAGE] + 40, "data", 4);
	assert_int_equal(cable_waiting(), 0);
}

static void a_datagram_over_every_mtu_takes_no_receive(void **state)
{
	static const uint8_t bytes[8 + 4096 + 4];
	const struct packet datagram = { UD | SEND_ONLY, .payload = bytes,
					 .length = sizeof(bytes) };

	(void)state;
	connect_to_cable("192.0.2.1", "192.0.2.2", 0, HW_SERVICE_UD);
	bare_receive(bare_buffer(TARGET_ADDRESS, 44));
	assert_dropped(&datagram, drop_unreliable);
}

static void a_datagram_from_a_missing_address_is_dropped(void **state)
{
	const struct soft_counters *counters = &soft_hca_share(slot.hca, 0)->counters;
	const struct hw_address_vector vector = { .qpn = RTE_BE32(HW_VECTOR_LONG_FORM | 0x123),
						  .index_flow = RTE_BE32(7 << 20) };
	union wqe wqe = { .control.flags = HW_WQE_SIGNALED };
	uint64_t before = counters->drop_no_route;

	(void)state;
	connect_to_cable("192.0.2.1", "192.0.2.2", 0, HW_SERVICE_UD);
	memcpy(wqe.bytes + HW_SEGMENT_BYTES, &vector, sizeof(vector));
	bare_set_opcode(&wqe, HW_WQE_SEND, 4);
	bare_post(&wqe, 1);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_int_equal(counters->drop_no_route, before + 1);
	assert_int_equal(cable_waiting(), 0);
}

static void a_gap_loses_one_unreliable_message(void **state)
{
	struct packet packet = { UC | SEND_FIRST, .payload = slot.pages[SOURCE_PAGE],
				 .length = 256 };

	(void)state;
	connect_to_cable("192.0.2.1", "192.0.2.2", 0, HW_SERVICE_UC);
	bare_receive(bare_buffer(TARGET_ADDRESS, HW_PAGE_SIZE));
	peer_puts(&packet);
	packet.opcode = UC | SEND_LAST;
	packet.psn = 2;
	assert_dropped(&packet, drop_unreliable);
	packet.opcode = UC | SEND_ONLY;
	packet.psn = 9;
	packet.payload++;
	peer_puts(&packet);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_memory_equal(slot.pages[TARGET_PAGE], packet.payload, 256);
	assert_int_equal(cable_waiting(), 0);
}

int test_services(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_on_a_vlan_sends_and_hears_only_that_vlan),
		cmocka_unit_test(a_datagram_needs_the_qkey_and_a_receive),
		cmocka_unit_test(a_datagram_over_every_mtu_takes_no_receive),
		cmocka_unit_test(a_datagram_from_a_missing_address_is_dropped),
		cmocka_unit_test(a_gap_loses_one_unreliable_message),
	};

	return cmocka_run_group_tests_name("services", tests, slot_open, slot_close);
}
