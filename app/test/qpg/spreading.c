/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows over receive children, whether the device steers or the library does. */
#include "site.h"

#define FLOWS 1000
#define BATCH 50

struct traffic {
	struct site *site;
	struct family family;
	struct sluice_send_datagram to;
	uint16_t sent[FLOWS];
	uint16_t next[FLOWS]; /* the lowest sequence number that may still come */
	uint8_t child[FLOWS]; /* once next is not 0 */
	uint32_t flows[MOST_CHILDREN];
	uint32_t received[MOST_CHILDREN];
	uint32_t total;
};

static void begin(struct traffic *t, struct site *site, struct sluice_qpg_attr attr)
{
	*t = (struct traffic){ .site = site };
	family_create(site, &t->family, attr);
	assert_ok(sluice_qpg_start(t->family.group));
	ud_create(&site->far, &site->far.a, 1, 0);
	t->to = (struct sluice_send_datagram){ ah_to_device(&site->far, &site->near, IPV4),
					       t->family.qpn, QKEY };
}

static void end(struct traffic *t)
{
	assert_ok(sluice_ah_destroy((struct sluice_ah *)t->to.ah));
	end_destroy(&t->site->far.a);
	family_destroy(&t->family);
}

static void send_flow(struct traffic *t, uint16_t flow)
{
	flow_write(t->site->far.a.memory, (struct flow_tag){ flow, t->sent[flow]++ });
	ud_send(t->site, &t->site->far.a, t->to, FLOW_BYTES);
}

static void note(struct traffic *t, uint32_t child, const struct sluice_qpg_datagram *datagram)
{
	struct flow_tag tag = flow_read(datagram);
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_grh grh;

	assert_int_equal(datagram->source_qpn, sluice_qp_number(t->site->far.a.qp));
	assert_int_equal(datagram->imm, FLOW_BYTES);
	assert_int_equal((uintptr_t)datagram->payload % 64, 0);
	assert_ok(sluice_qpg_grh(datagram, &grh));
	assert_string_equal(sluice_gid_format(&grh.source, text), "192.0.2.2");
	if (t->next[tag.flow] == 0) {
		t->child[tag.flow] = child;
		t->flows[child]++;
	}
	assert_int_equal(t->child[tag.flow], child);
	assert_in_range(tag.sequence, t->next[tag.flow], t->sent[tag.flow] - 1);
	t->next[tag.flow] = tag.sequence + 1;
	t->received[child]++;
	t->total++;
}

/* Empties the first so many children. */
static void drain(struct traffic *t, uint32_t children)
{
	struct sluice_qpg_datagram datagrams[7];

	site_settle(t->site);
	for (uint32_t child = 0; child < children; child++) {
		for (int count = 1; count > 0;) {
			count = sluice_qpg_receive(t->family.rx[child], datagrams,
						   COUNT_OF(datagrams));
			assert_true(count >= 0);
			for (int i = 0; i < count; i++)
				note(t, child, &datagrams[i]);
		}
	}
}

/* Each batch has five flows of ten datagrams, interleaved. */
static void send_all_flows(struct traffic *t)
{
	for (uint32_t i = 0; i < 10 * FLOWS; i++) {
		send_flow(t, i / BATCH * 5 + i % 5);
		if ((i + 1) % BATCH == 0)
			drain(t, t->family.attr.rx_children);
	}
}

static void a_thousand_flows_spread_evenly_and_keep_their_order(void **state)
{
	struct traffic t;

	begin(&t, *state, (struct sluice_qpg_attr){ .rx_children = 8 });
	send_all_flows(&t);
	assert_int_equal(t.total, 10 * FLOWS);
	for (size_t i = 0; i < 8; i++)
		assert_in_range(t.flows[i] * 8, FLOWS * 7 / 10, FLOWS * 13 / 10);
	end(&t);
}

static void lost_and_damaged_datagrams_leave_the_rest_in_order(void **state)
{
	bool steers = ((struct site *)*state)->near.attr.capabilities & SLUICE_CAP_RSS;
	struct traffic t;
	struct site site;

	site_open(&site, steers ? "profile=full" : "profile=connectx",
		  "loss=0.1,corrupt=0.1,seed=7");
	begin(&t, &site, (struct sluice_qpg_attr){ .rx_children = 8, .depth = 64 });
	send_all_flows(&t);
	assert_in_range(t.total, 7 * FLOWS, 9 * FLOWS);
	if (steers)
		assert_true(fixture_counter(&site.near, "drop_icrc") > 0);
	end(&t);
	site_close(&site);
}

static void the_table_moves_flows_during_traffic(void **state)
{
	uint16_t table[512];
	struct traffic t;

	begin(&t, *state, (struct sluice_qpg_attr){ .rx_children = 4 });
	assert_ok(sluice_qpg_set_table(t.family.group, (uint16_t[]){ 3 }, 1));
	for (uint16_t flow = 0; flow < BATCH; flow++)
		send_flow(&t, flow);
	drain(&t, 4);
	assert_int_equal(t.received[3], BATCH);
	for (size_t i = 0; i < COUNT_OF(table); i++)
		table[i] = i * 3 / COUNT_OF(table);
	assert_ok(sluice_qpg_set_table(t.family.group, table, COUNT_OF(table)));
	for (uint16_t flow = 0; flow < BATCH; flow++) {
		struct sluice_qpg_datagram sent = { t.site->far.a.memory, .length = FLOW_BYTES };

		t.next[flow] = 0;
		send_flow(&t, flow);
		drain(&t, 4);
		assert_int_equal(t.child[flow],
				 table[sluice_qpg_hash(t.family.group, &sent) % 512]);
	}
	end(&t);
}

static void a_child_that_stalls_loses_only_its_own_and_keeps_what_it_holds(void **state)
{
	struct sluice_qpg_datagram held;
	struct traffic t;

	begin(&t, *state, (struct sluice_qpg_attr){ .rx_children = 2, .depth = 8 });
	for (uint16_t flow = 0; flow < 100; flow++) {
		assert_ok(sluice_qpg_set_table(t.family.group, (uint16_t[]){ flow % 2 }, 1));
		send_flow(&t, flow);
		drain(&t, 1);
		if (flow == 1)
			assert_int_equal(sluice_qpg_receive(t.family.rx[1], &held, 1), 1);
	}
	assert_int_equal(flow_read(&held).flow, 1);
	drain(&t, 2);
	assert_int_equal(t.received[0], 50);
	assert_int_equal(t.received[1], 7);
	assert_int_equal(sluice_qpg_rx_dropped(t.family.rx[1]),
			 t.site->near.attr.capabilities & SLUICE_CAP_RSS ? 0 : 42);
	send_flow(&t, 1);
	drain(&t, 2);
	assert_int_equal(t.received[1], 8);
	end(&t);
}

static void a_group_restarts_with_a_new_child(void **state)
{
	struct traffic t;

	begin(&t, *state, (struct sluice_qpg_attr){ .rx_children = 2, .depth = 32 });
	for (uint32_t run = 1; run <= 4; run++) {
		for (uint16_t flow = 0; flow < 30; flow++)
			send_flow(&t, flow);
		drain(&t, 2);
		assert_int_equal(t.total, 30 * run);
		assert_ok(sluice_qpg_stop(t.family.group));
		assert_ok(sluice_qpg_rx_destroy(t.family.rx[run % 2]));
		assert_ok(sluice_qpg_rx_create(
			t.family.group, &(struct sluice_qpg_rx_attr){ run % 2, run % SHARES },
			&t.family.rx[run % 2]));
		send_flow(&t, 0); /* to a stopped group */
		site_settle(t.site);
		assert_ok(sluice_qpg_start(t.family.group));
	}
	end(&t);
}

static void multicast_to_the_parent_is_spread_too(void **state)
{
	struct sluice_gid gid = gid_of("239.0.0.8");
	struct traffic t;

	begin(&t, *state, (struct sluice_qpg_attr){ .rx_children = 4 });
	assert_ok(sluice_multicast_attach(sluice_qpg_parent(t.family.group), &gid));
	struct sluice_ah *ah = ah_to_group(&t.site->far, "239.0.0.8");
	struct sluice_send_datagram ways[] = { { ah, SLUICE_MULTICAST_QPN, QKEY }, t.to };

	for (size_t way = 0; way < COUNT_OF(ways); way++) {
		t.to = ways[way];
		for (uint16_t flow = 0; flow < BATCH; flow++)
			send_flow(&t, flow);
		drain(&t, 4);
	}
	assert_int_equal(t.total, 2 * BATCH);
	assert_ok(sluice_multicast_detach(sluice_qpg_parent(t.family.group), &gid));
	assert_ok(sluice_ah_destroy(ah));
	end(&t);
}

static void a_group_can_block_what_its_own_children_multicast(void **state)
{
	struct site *site = *state;
	struct sluice_gid gid = gid_of("239.0.0.6");
	struct sluice_ah *ah = ah_to_group(&site->near, "239.0.0.6");
	struct sluice_qpg_datagram datagram;

	end_create(&site->near, &site->near.a, NULL, NULL);
	for (uint32_t blocks = 0; blocks <= 1; blocks++) {
		struct sluice_qp_attr attr = { .send_cq = site->near.a.cq };
		struct end senders[2] = { site->near.a, site->near.a };
		struct family family;

		family_create(site, &family,
			      (struct sluice_qpg_attr){
				      .rx_children = 2,
				      .tx_children = 2,
				      .flags = blocks * SLUICE_QPG_BLOCK_MULTICAST_LOOPBACK });
		for (size_t i = 0; i < COUNT_OF(senders); i++)
			assert_ok(sluice_qpg_tx_create(family.group, &attr, &senders[i].qp));
		assert_ok(sluice_qpg_start(family.group));
		assert_ok(sluice_multicast_attach(sluice_qpg_parent(family.group), &gid));
		ud_send(site, &senders[1],
			(struct sluice_send_datagram){ ah, SLUICE_MULTICAST_QPN, QKEY }, 8);
		site_settle(site);
		int copies = sluice_qpg_receive(family.rx[0], &datagram, 1);

		assert_int_equal(copies + sluice_qpg_receive(family.rx[1], &datagram, 1), !blocks);
		assert_ok(sluice_multicast_detach(sluice_qpg_parent(family.group), &gid));
		assert_ok(sluice_qpg_stop(family.group));
		for (size_t i = 0; i < COUNT_OF(senders); i++)
			assert_ok(sluice_qpg_tx_destroy(family.group, senders[i].qp));
		family_destroy(&family);
	}
	assert_ok(sluice_ah_destroy(ah));
	end_destroy(&site->near.a);
}

int test_spreading(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thousand_flows_spread_evenly_and_keep_their_order),
		cmocka_unit_test(lost_and_damaged_datagrams_leave_the_rest_in_order),
		cmocka_unit_test(the_table_moves_flows_during_traffic),
		cmocka_unit_test(a_child_that_stalls_loses_only_its_own_and_keeps_what_it_holds),
		cmocka_unit_test(a_group_restarts_with_a_new_child),
		cmocka_unit_test(multicast_to_the_parent_is_spread_too),
		cmocka_unit_test(a_group_can_block_what_its_own_children_multicast),
	};

	return SITE_RUN("spreading", tests);
}
