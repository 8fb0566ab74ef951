/* SPDX-License-Identifier: BSD-3-Clause */
/* The far node's neighbour table, against frames that the near node sends and reads by hand. */
#include "node.h"
#include "vectors.h"

#define AT_ARP_OPCODE 21
#define AT_ARP_SENDER_MAC 22
#define AT_ARP_SENDER 28
#define AT_ARP_TARGET 38

struct bytes {
	uint8_t at[128];
	uint32_t length;
};

static struct sluice_frames *wire;
static uint8_t mac[6];

static int open_nodes(void **state)
{
	(void)state;
	nodes_open("ip=" NEAR_IP "/24,mtu=2048",
		   "ip=" FAR_IP "/24,ip=2001:db8::2/64,ip=198.51.100.2/25@7,gateway=192.0.2.254");
	return 0;
}

static int count_frames(struct sluice_frame *last)
{
	int count = 0;

	nodes_idle(0);
	while (sluice_frames_receive(wire, last, 1) == 1)
		count++;
	return count;
}

static void start_table(struct sluice_neigh_attr attr)
{
	struct sluice_frame frame;

	assert_ok(sluice_frames_create(near.fixture.device, NULL, &wire));
	assert_ok(sluice_frames_set_groups(wire, (const uint8_t[]){ 0x33, 0x33, 0, 0, 0, 1 }, 1));
	assert_ok(sluice_neigh_create(far.fixture.device, &attr, &far.neigh));
	/* It announces each of its addresses. */
	assert_int_equal(count_frames(&frame), 3);
}

static int stop(void **state)
{
	assert_ok(sluice_frames_destroy(wire));
	wire = NULL;
	return nodes_clear(state);
}

static struct bytes from_hex(const char *hex)
{
	struct bytes bytes = { .length = strlen(hex) / 2 };

	for (size_t i = 0; i < bytes.length; i++)
		bytes.at[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return bytes;
}

static void put(struct bytes bytes)
{
	struct sluice_frame frame = { .bytes = bytes.at, .length = bytes.length };

	assert_int_equal(sluice_frames_send(wire, &frame, 1), 1);
	nodes_idle(0);
}

static void expect_silence(struct bytes bytes)
{
	struct sluice_frame frame;

	put(bytes);
	assert_int_equal(count_frames(&frame), 0);
}

/* From 192.0.2.HOST, whose MAC has this last byte. */
static void put_arp(uint8_t opcode, uint8_t host, uint8_t mac_end)
{
	struct bytes arp = from_hex(arp_request);

	arp.at[AT_ARP_OPCODE] = opcode;
	arp.at[AT_ARP_SENDER + 3] = host;
	arp.at[AT_ARP_SENDER_MAC + 5] = mac_end;
	put(arp);
}

static int resolve(const char *address)
{
	struct sluice_gid gid = gid_of(address);

	return sluice_neigh_resolve(far.neigh, 0, &gid, mac);
}

static void expect_mac(const char *address, uint8_t end)
{
	assert_ok(resolve(address));
	assert_int_equal(mac[5], end);
}

static void each_question_gets_its_answer(void **state)
{
	static const char *const pairs[][2] = {
		{ arp_request, arp_reply },
		{ tagged_request, tagged_reply },
		{ ping, pong },
		{ ping6, pong6 },
		{ solicitation, advertisement },
		{ duplicate_probe, defence },
	};
	struct sluice_frame frame;

	(void)state;
	start_table((struct sluice_neigh_attr){ 0 });
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		struct bytes answer = from_hex(pairs[i][1]);

		put(from_hex(pairs[i][0]));
		assert_int_equal(sluice_frames_receive(wire, &frame, 1), 1);
		assert_int_equal(frame.length, answer.length < 60 ? 60 : answer.length);
		assert_memory_equal(frame.bytes, answer.at, frame.length);
	}
	expect_mac(NEAR_IP, 1);
}

static void malformed_frames_get_none(void **state)
{
	static const char *const malformed[] = { routed_solicitation, empty_option, long_option,
						 short_solicitation,  fragment,     long_ip_header,
						 wrong_vlan };
	static const char *const checked[] = { ping, ping6, solicitation };

	(void)state;
	start_table((struct sluice_neigh_attr){ 0 });
	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		expect_silence(from_hex(malformed[i]));
	for (size_t i = 0; i < COUNT_OF(checked); i++) {
		struct bytes whole = from_hex(checked[i]);

		/* Cut short anywhere, or with a bit wrong anywhere that a checksum covers. */
		for (uint32_t at = 22; at < whole.length; at++) {
			struct bytes cut = whole, flipped = whole;

			cut.length = at;
			flipped.at[at] ^= 0x10;
			expect_silence(cut);
			expect_silence(flipped);
		}
	}
	for (uint32_t at = 14; at <= AT_ARP_SENDER_MAC; at++) {
		struct bytes arp = from_hex(arp_request);

		arp.at[at] ^= 0x41;
		expect_silence(arp);
	}
	assert_int_equal(resolve(NEAR_IP), -EINPROGRESS);
}

static void a_silent_neighbour_is_asked_so_many_times(void **state)
{
	struct sluice_gid gid = gid_of("192.0.2.9");
	struct sluice_frame frame;

	(void)state;
	start_table((struct sluice_neigh_attr){ .retry_ms = 50, .attempts = 3 });
	assert_refused(sluice_neigh_await(far.neigh, 0, &gid, mac, 60000), EHOSTUNREACH,
		       "nothing answers");
	assert_int_equal(count_frames(&frame), 3);
	gid = gid_of("192.0.2.10");
	assert_refused(sluice_neigh_await(far.neigh, 0, &gid, mac, 1), ETIMEDOUT, "192.0.2.10");
}

static void routes_go_by_prefix_and_then_by_gateway(void **state)
{
	static const struct {
		const char *peer;
		int index;
	} routes[] = { { NEAR_IP, 0 },          { "198.51.100.127", 2 },
		       { "198.51.100.128", 0 }, { "2001:db8::9", 1 },
		       { "fe80::9", 1 },        { "2001:db9::9", -ENETUNREACH } };
	struct sluice_frame frame;

	(void)state;
	start_table((struct sluice_neigh_attr){ .retry_ms = 60000 });
	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		struct sluice_gid gid = gid_of(routes[i].peer);

		assert_int_equal(sluice_neigh_route(far.neigh, &gid), routes[i].index);
	}
	assert_int_equal(resolve("203.0.113.5"), -EINPROGRESS);
	nodes_idle(0);
	assert_int_equal(sluice_frames_receive(wire, &frame, 1), 1);
	assert_memory_equal(frame.bytes + AT_ARP_TARGET, "\xc0\x00\x02\xfe", 4);
	put_arp(2, 254, 0x54);
	expect_mac("203.0.113.5", 0x54);
	expect_mac("203.0.113.6", 0x54);
}

static void answers_age_and_static_entries_stay(void **state)
{
	struct sluice_gid fixed = gid_of("192.0.2.9");

	(void)state;
	start_table((struct sluice_neigh_attr){ .lifetime_ms = 1 });
	assert_ok(sluice_neigh_add(far.neigh, 0, &fixed, (const uint8_t[]){ 2, 0, 0, 0, 0, 9 }));
	put_arp(1, 1, 1);
	put_arp(1, 9, 0x66);
	nodes_idle(3);
	assert_int_equal(resolve(NEAR_IP), -EINPROGRESS);
	expect_mac("192.0.2.9", 9);
	assert_ok(sluice_neigh_remove(far.neigh, 0, &fixed));
	assert_refused(sluice_neigh_remove(far.neigh, 0, &fixed), ENOENT, "192.0.2.9");
	assert_refused(sluice_neigh_add(far.neigh, 0, &fixed, (const uint8_t[6]){ 1 }), EINVAL,
		       "unicast");
}

static void the_cache_is_bounded_and_keeps_what_is_used(void **state)
{
	(void)state;
	start_table((struct sluice_neigh_attr){ .capacity = 2, .retry_ms = 60000 });
	put_arp(2, 1, 0x66);
	assert_int_equal(resolve(NEAR_IP), -EINPROGRESS);
	put_arp(2, 1, 1);
	for (uint8_t host = 10; host < 20; host++)
		put_arp(1, host, host);
	expect_mac(NEAR_IP, 1);
	expect_mac("192.0.2.19", 19);
	put_arp(2, 1, 0x11);
	expect_mac(NEAR_IP, 0x11);
	assert_int_equal(resolve("192.0.2.30"), -EINPROGRESS);
	expect_mac(NEAR_IP, 0x11);
	assert_int_equal(resolve("192.0.2.31"), -EINPROGRESS);
	assert_int_equal(resolve("192.0.2.32"), -ENOBUFS);
}

static void pings_find_the_mtu_that_both_ports_carry(void **state)
{
	struct sluice_gid peer = gid_of(NEAR_IP);
	uint64_t started = now_ms();
	int mtu;

	(void)state;
	assert_ok(sluice_neigh_create(near.fixture.device, NULL, &near.neigh));
	assert_ok(sluice_neigh_create(far.fixture.device, NULL, &far.neigh));
	while ((mtu = sluice_neigh_path_mtu(far.neigh, 0, &peer)) == -EINPROGRESS)
		nodes_step(started);
	assert_int_equal(mtu, 2048);
}

static void an_address_that_is_added_later_is_served(void **state)
{
	struct sluice_gid added = gid_of("2001:db8::77");
	uint64_t started = now_ms();
	int error;

	(void)state;
	assert_ok(sluice_neigh_create(near.fixture.device, NULL, &near.neigh));
	assert_ok(sluice_neigh_create(far.fixture.device, NULL, &far.neigh));
	int index = sluice_address_add(near.fixture.device, "2001:db8::77/64");

	while ((error = sluice_neigh_resolve(far.neigh, 1, &added, mac)) == -EINPROGRESS)
		nodes_step(started);
	assert_ok(error);
	assert_memory_equal(mac, near.fixture.attr.mac, sizeof(mac));
	assert_ok(sluice_address_remove(near.fixture.device, index));
}

int test_neighbours(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(each_question_gets_its_answer, stop),
		cmocka_unit_test_teardown(malformed_frames_get_none, stop),
		cmocka_unit_test_teardown(a_silent_neighbour_is_asked_so_many_times, stop),
		cmocka_unit_test_teardown(routes_go_by_prefix_and_then_by_gateway, stop),
		cmocka_unit_test_teardown(answers_age_and_static_entries_stay, stop),
		cmocka_unit_test_teardown(the_cache_is_bounded_and_keeps_what_is_used, stop),
		cmocka_unit_test_teardown(pings_find_the_mtu_that_both_ports_carry, stop),
		cmocka_unit_test_teardown(an_address_that_is_added_later_is_served, stop),
	};

	return cmocka_run_group_tests_name("neighbours", tests, open_nodes, nodes_close);
}
