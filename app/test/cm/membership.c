/* SPDX-License-Identifier: BSD-3-Clause */
/* The far node's IGMP and MLD, against frames in hex that scapy 2.5 built. */
#include "node.h"

static const char igmp_report[] =
	"01005e01020302000000000208004600002000004000010231d1c0000202ef010203940400001600f8faef01"
	"0203";
static const char igmp_old_report[] =
	"01005e01020302000000000208004600002000004000010231d1c0000202ef010203940400001200fcfaef01"
	"0203";
static const char igmp_leave[] =
	"01005e00000202000000000208004600002000004000010242d3c0000202e0000002940400001700f7faef01"
	"0203";
static const char igmpv3_query[] =
	"01005e00000102000000000108004600002400004000010242d1c0000201e000000194040000110aeef50000"
	"000000000000";
static const char igmp_group_query[] =
	"01005e01020302000000000108004600002000004000010231d2c0000201ef01020394040000110afdf0ef01"
	"0203";
static const char igmpv1_query[] =
	"01005e00000102000000000108004600002000004000010242d5c0000201e0000001940400001100eeff0000"
	"0000";
static const char mld_report[] =
	"33330001000302000000000286dd6000000000200001fe80000000000000000000fffe000002ff0500000000"
	"000000000000000100033a000502000001008300811600000000ff050000000000000000000000010003";
static const char mld_done[] =
	"33330000000202000000000286dd6000000000200001fe80000000000000000000fffe000002ff0200000000"
	"000000000000000000023a000502000001008400801b00000000ff050000000000000000000000010003";
static const char mldv2_query[] =
	"33330000000102000000000186dd6000000000240001fe800000000000000000000000000001ff0200000000"
	"000000000000000000013a0005020000010082007c3b03e80000000000000000000000000000000000000000"
	"0000";
static const char mld_group_query[] =
	"33330001000302000000000186dd6000000000200001fe800000000000000000000000000001ff0500000000"
	"000000000000000100033a0005020000010082007d2f03e80000ff050000000000000000000000010003";

static struct sluice_frames *wire;
static struct end member;

static uint32_t from_hex(const char *hex, uint8_t *bytes)
{
	uint32_t length = strlen(hex) / 2;

	for (size_t i = 0; i < length; i++)
		bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return length;
}

static void put(const char *hex)
{
	uint8_t bytes[128];
	struct sluice_frame frame = { .bytes = bytes, .length = from_hex(hex, bytes) };

	assert_int_equal(sluice_frames_send(wire, &frame, 1), 1);
	nodes_idle(0);
}

/* Exactly so many frames come to the groups that the wire is in, and each is this one. */
static void expect_within(unsigned int milliseconds, int count, const char *hex)
{
	struct sluice_frame frame;
	uint8_t bytes[128];
	uint32_t length = from_hex(hex, bytes);

	nodes_skip(milliseconds);
	for (; sluice_frames_receive(wire, &frame, 1) == 1; count--) {
		assert_true(frame.length >= length);
		assert_memory_equal(frame.bytes, bytes, length);
	}
	assert_int_equal(count, 0);
}

static int start(void **state)
{
	static const uint8_t groups[][6] = { { 1, 0, 0x5e, 1, 2, 3 },
					     { 1, 0, 0x5e, 0, 0, 2 },
					     { 0x33, 0x33, 0, 1, 0, 3 },
					     { 0x33, 0x33, 0, 0, 0, 2 } };

	(void)state;
	nodes_open("ip=" NEAR_IP "/24", "ip=" FAR_IP "/24,ip=2001:db8::2/64");
	assert_ok(sluice_neigh_create(far.fixture.device, NULL, &far.neigh));
	nodes_idle(0);
	assert_ok(sluice_frames_create(near.fixture.device, NULL, &wire));
	assert_ok(sluice_frames_set_groups(wire, groups[0], COUNT_OF(groups)));
	end_create(&far.fixture, &member, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD });
	return 0;
}

static int stop(void **state)
{
	end_destroy(&member);
	assert_ok(sluice_frames_destroy(wire));
	return nodes_close(state);
}

static void a_group_is_reported_when_joined_asked_for_and_left(void **state)
{
	static const struct {
		const char *group, *report, *queries[2], *other_query, *leave;
	} versions[] = {
		{ "239.1.2.3",
		  igmp_report,
		  { igmpv3_query, igmp_group_query },
		  mldv2_query,
		  igmp_leave },
		{ "ff05::1:3",
		  mld_report,
		  { mldv2_query, mld_group_query },
		  igmpv3_query,
		  mld_done },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		struct sluice_gid group = gid_of(versions[i].group);

		assert_ok(sluice_multicast_attach(member.qp, &group));
		expect_within(5000, 3, versions[i].report);
		for (int query = 0; query < 2; query++) {
			put(versions[i].queries[query]);
			expect_within(1000, 1, versions[i].report);
		}
		put(versions[i].other_query);
		expect_within(1000, 0, "");
		assert_ok(sluice_multicast_detach(member.qp, &group));
		expect_within(1, 1, versions[i].leave);
		put(versions[i].queries[0]);
		expect_within(1000, 0, "");
	}
}

static void the_oldest_querier_gets_its_own_kind_of_report(void **state)
{
	struct sluice_gid group = gid_of("239.1.2.3");

	(void)state;
	assert_ok(sluice_multicast_attach(member.qp, &group));
	expect_within(5000, 3, igmp_report);
	put(igmpv1_query);
	expect_within(10000, 1, igmp_old_report);
	assert_ok(sluice_multicast_detach(member.qp, &group));
}

int test_membership(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_group_is_reported_when_joined_asked_for_and_left),
		cmocka_unit_test(the_oldest_querier_gets_its_own_kind_of_report),
	};

	return cmocka_run_group_tests_name("membership", tests, start, stop);
}
