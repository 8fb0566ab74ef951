/* SPDX-License-Identifier: BSD-3-Clause */
#include "site.h"

#include "hca_verbs.h"
#include "hw_ethernet.h"

#define MEMBERS (2 * SHARES)

static struct sluice_send_datagram to_all(const struct sluice_ah *ah)
{
	return (struct sluice_send_datagram){ ah, SLUICE_MULTICAST_QPN, QKEY };
}

/* Counts the copies that have come, each of which must be what the sender holds. */
static int copies(const struct end *member, const struct end *sender, const char *group,
		  uint32_t length)
{
	struct sluice_completion got[4];
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_grh grh;
	int count = sluice_cq_poll(member->cq, got, COUNT_OF(got));

	for (int i = 0; i < count; i++) {
		const uint8_t *bytes = member->memory + (got[i].id + 1) * UD_STRIDE;

		assert_int_equal(got[i].length, SLUICE_GRH_BYTES + length);
		assert_int_equal(got[i].source_qpn, sluice_qp_number(sender->qp));
		assert_ok(sluice_grh_parse(bytes, got[i].flags, &grh));
		assert_string_equal(sluice_gid_format(&grh.destination, text), group);
		assert_memory_equal(bytes + SLUICE_GRH_BYTES, sender->memory, length);
	}
	return count;
}

static void reach(struct site *site, const char *group, const char *with_the_same_mac)
{
	struct sluice_gid gid = gid_of(group), other = gid_of(with_the_same_mac);
	struct sluice_ah *ah = ah_to_group(&site->near, group);
	struct end members[MEMBERS + 1], sender, outsider;

	ud_create(&site->near, &sender, 1, 0);
	ud_create(&site->far, &outsider, 0, 0);
	assert_ok(sluice_multicast_attach(outsider.qp, &other));
	for (uint32_t i = 0; i <= MEMBERS; i++) {
		ud_create(i < SHARES ? &site->near : &site->far, &members[i], i % SHARES, 0);
		assert_ok(sluice_multicast_attach(members[i].qp, &gid));
		assert_ok(sluice_multicast_attach(members[i].qp, &gid));
	}
	/* One leaves after each datagram. */
	for (uint32_t gone = 0; gone <= MEMBERS + 1; gone++) {
		uint32_t length = 4096 >> gone;

		fill_pattern(sender.memory, length, gone);
		ud_send(site, &sender, to_all(ah), length);
		site_settle(site);
		for (uint32_t i = 0; i <= MEMBERS; i++)
			assert_int_equal(copies(&members[i], &sender, group, length), i >= gone);
		assert_int_equal(copies(&outsider, &sender, group, length), 0);
		assert_int_equal(copies(&sender, &sender, group, length), 0);
		if (gone <= MEMBERS)
			assert_ok(sluice_multicast_detach(members[gone].qp, &gid));
	}
	assert_ok(sluice_multicast_detach(outsider.qp, &other));
	for (uint32_t i = 0; i <= MEMBERS; i++)
		end_destroy(&members[i]);
	end_destroy(&outsider);
	end_destroy(&sender);
	assert_ok(sluice_ah_destroy(ah));
}

static void each_member_on_each_share_of_both_devices_gets_one_copy(void **state)
{
	reach(*state, "239.1.2.3", "239.129.2.3");
	reach(*state, "ff0e::1:203", "ff05::1:203");
}

static void the_flag_blocks_only_a_qps_own_copy(void **state)
{
	static const char group[] = "239.0.0.9";
	struct site *site = *state;
	struct sluice_gid gid = gid_of(group);
	struct sluice_ah *near = ah_to_group(&site->near, group);
	struct sluice_ah *far = ah_to_group(&site->far, group);
	struct end blocked, open, remote;

	ud_create(&site->near, &blocked, 0, SLUICE_QP_BLOCK_MULTICAST_LOOPBACK);
	ud_create(&site->near, &open, 1, 0);
	ud_create(&site->far, &remote, 0, 0);
	assert_ok(sluice_multicast_attach(blocked.qp, &gid));
	assert_ok(sluice_multicast_attach(open.qp, &gid));
	const struct end *senders[] = { &blocked, &open, &remote };

	for (size_t i = 0; i < COUNT_OF(senders); i++) {
		ud_send(site, senders[i], to_all(senders[i] == &remote ? far : near), 8);
		site_settle(site);
		assert_int_equal(copies(&blocked, senders[i], group, 8), senders[i] != &blocked);
		assert_int_equal(copies(&open, senders[i], group, 8), 1);
	}
	ud_send(site, &remote, (struct sluice_send_datagram){ far, SLUICE_MULTICAST_QPN, 1 }, 8);
	site_settle(site);
	assert_int_equal(copies(&open, &remote, group, 8), 0);
	assert_ok(sluice_multicast_detach(blocked.qp, &gid) |
		  sluice_multicast_detach(open.qp, &gid));
	assert_ok(sluice_ah_destroy(near) | sluice_ah_destroy(far));
	end_destroy(&blocked);
	end_destroy(&open);
	end_destroy(&remote);
}

static void a_group_on_another_vlan_is_not_ours(void **state)
{
	static const char group[] = "239.0.0.7";
	struct site *site = *state;
	struct sluice_ah_attr attr = { .gid = gid_of(group) };
	struct end member, sender;
	struct sluice_ah *ah;

	attr.address_index = sluice_address_add(site->far.device, "198.51.100.2@7");
	assert_ok(sluice_ah_create(site->far.pd, &attr, &ah));
	ud_create(&site->near, &member, 0, 0);
	ud_create(&site->far, &sender, 0, 0);
	assert_ok(sluice_multicast_attach(member.qp, &attr.gid));
	for (int is_on_it = 0; is_on_it <= 1; is_on_it++) {
		if (is_on_it)
			assert_int_equal(sluice_address_add(site->near.device, "198.51.100.1@7"),
					 2);
		ud_send(site, &sender, to_all(ah), 8);
		site_settle(site);
		assert_int_equal(copies(&member, &sender, group, 8), is_on_it);
	}
	assert_ok(sluice_multicast_detach(member.qp, &attr.gid));
	assert_ok(sluice_ah_destroy(ah));
	end_destroy(&member);
	end_destroy(&sender);
}

static void a_handle_has_the_mac_of_its_group(void **state)
{
	static const char *const cases[][2] = { { "239.129.2.3", "\x01\x00\x5e\x01\x02\x03" },
						{ "ff02::1:ff00:7", "\x33\x33\xff\x00\x00\x07" } };
	struct site *site = *state;
	struct sluice_ah_attr attr = { .gid = gid_of("ff02::1") };
	struct sluice_ah *ah;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		ah = ah_to_group(&site->near, cases[i][0]);
		assert_memory_equal(((struct hca_ah *)ah)->vector.mac, cases[i][1], 6);
		assert_ok(sluice_ah_destroy(ah));
	}
	assert_refused(sluice_ah_create(site->near.pd, &attr, &ah), EINVAL, "IP version");
	attr.address_index = IPV6;
	attr.mac[0] = 2;
	assert_refused(sluice_ah_create(site->near.pd, &attr, &ah), EINVAL, "leave mac zero");
}

/* Reads the vport's list back, and tells whether 01:00:5e:00:00:last would be let in. */
static bool vport_takes(const struct fixture *fixture, uint8_t last)
{
	const uint8_t mac[] = { 0x01, 0x00, 0x5e, 0, 0, last };
	uint8_t in[HW_SIZE(query_nic_vport_context_in)] = { 0 };
	uint8_t out[HW_SIZE(query_nic_vport_context_out) + 512 * HW_SIZE(mac_address_layout)];
	uint8_t *context = HW_AT(query_nic_vport_context_out, out, nic_vport_context);

	HW_SET(query_nic_vport_context_in, in, allowed_list_type, HW_LIST_MULTICAST);
	assert_ok(hca_command(hca_core_of(fixture->device), HW_CMD_QUERY_NIC_VPORT_CONTEXT, in,
			      sizeof(in), out, sizeof(out)));
	return HW_GET(nic_vport_context, context, promisc_mc) ||
	       memmem(HW_AT(nic_vport_context, context, current_uc_mac_address),
		      HW_GET(nic_vport_context, context, allowed_list_size) *
			      HW_SIZE(mac_address_layout),
		      mac, sizeof(mac)) != NULL;
}

static void groups_are_limited_and_share_the_vport_with_frames(void **state)
{
	struct fixture *f = &((struct site *)*state)->near;
	struct sluice_gid gid = gid_of("239.0.0.0"), surplus = gid_of("239.1.0.0");
	struct sluice_frames *frames;

	ud_create(f, &f->a, 0, 0);
	assert_int_equal(f->attr.max_multicast_groups, 256);
	assert_ok(sluice_multicast_attach(f->a.qp, &gid));
	assert_ok(sluice_frames_create(f->device, NULL, &frames));
	assert_ok(sluice_frames_set_groups(frames, (const uint8_t[]){ 1, 0, 0x5e, 0, 0, 9 }, 1));
	assert_true(vport_takes(f, 0) && vport_takes(f, 9) && !vport_takes(f, 1));
	while (++gid.bytes[15] != 0)
		assert_ok(sluice_multicast_attach(f->a.qp, &gid));
	assert_true(vport_takes(f, 1) && vport_takes(f, 255));
	assert_refused(sluice_multicast_attach(f->a.qp, &surplus), ENOSPC, "256 groups");
	assert_refused(sluice_qp_destroy(f->a.qp), EBUSY, "256 multicast groups");
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, NULL), SLUICE_QP_RTS);
	do
		assert_ok(sluice_multicast_detach(f->a.qp, &gid));
	while (++gid.bytes[15] != 0);
	assert_true(!vport_takes(f, 0) && vport_takes(f, 9));
	assert_ok(sluice_frames_destroy(frames));
	end_destroy(&f->a);
}

static void only_so_many_ud_qps_can_be_members(void **state)
{
	struct fixture *f = &((struct site *)*state)->near;
	struct sluice_gid gid = gid_of("ff0e::5"), host = gid_of("192.0.2.1");
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_BLOCK_MULTICAST_LOOPBACK };
	struct sluice_qp *qps[65];

	end_create(f, &f->a, NULL, NULL);
	attr.send_cq = f->a.cq;
	assert_refused(sluice_multicast_attach(f->a.qp, &gid), EINVAL, "UD QP");
	assert_refused(sluice_qp_create(f->pd, &attr, qps), EINVAL, "only UD");
	attr.transport = SLUICE_TRANSPORT_UD;
	assert_int_equal(f->attr.max_multicast_members, 64);
	for (size_t i = 0; i <= 64; i++) {
		assert_ok(sluice_qp_create(f->pd, &attr, &qps[i]));
		assert_int_equal(sluice_multicast_attach(qps[i], &gid), i < 64 ? 0 : -ENOSPC);
	}
	assert_refused(sluice_multicast_attach(qps[0], &host), EINVAL, "not a group");
	assert_refused(sluice_multicast_attach(qps[0], NULL), EINVAL, "NULL");
	for (size_t i = 0; i <= 64; i++) {
		assert_int_equal(sluice_multicast_detach(qps[i], &gid), i < 64 ? 0 : -ENOENT);
		assert_ok(sluice_qp_destroy(qps[i]));
	}
	end_destroy(&f->a);
}

int test_multicast(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_member_on_each_share_of_both_devices_gets_one_copy),
		cmocka_unit_test(the_flag_blocks_only_a_qps_own_copy),
		cmocka_unit_test(a_group_on_another_vlan_is_not_ours),
		cmocka_unit_test(a_handle_has_the_mac_of_its_group),
		cmocka_unit_test(groups_are_limited_and_share_the_vport_with_frames),
		cmocka_unit_test(only_so_many_ud_qps_can_be_members),
	};

	return SITE_RUN("multicast", tests);
}
