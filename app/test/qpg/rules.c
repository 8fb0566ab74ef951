/* SPDX-License-Identifier: BSD-3-Clause */
/* The order of calls, and transmit children. */
#include "site.h"

#include "sluice_driver.h"

#define CREATE(f, group, ...) \
	sluice_qpg_create((f)->pd, &(struct sluice_qpg_attr){ __VA_ARGS__ }, group)
#define RX_CREATE(group, child, ...) \
	sluice_qpg_rx_create(group, &(struct sluice_qpg_rx_attr){ __VA_ARGS__ }, child)

static void counts_are_checked_and_rounded(void **state)
{
	struct fixture *f = &((struct site *)*state)->near;
	struct sluice_qpg_attr attr = { .rx_children = 5, .depth = 3 };
	uint32_t most = f->attr.max_rss_table_size;
	struct sluice_qpg *group;

	assert_true(f->attr.valid & SLUICE_DEVICE_ATTR_GROUPS);
	assert_refused(CREATE(f, &group, 0), EINVAL, "2 or more");
	assert_refused(CREATE(f, &group, .rx_children = 1, .tx_children = 2), EINVAL, "2 or more");
	assert_refused(CREATE(f, &group, .rx_children = 2, .tx_children = 1), EINVAL, "2 or more");
	assert_refused(CREATE(f, &group, .rx_children = most + 1), EINVAL, "rx_children");
	assert_refused(CREATE(f, &group, .rx_children = 2, .depth = UINT32_MAX), EINVAL, "depth");
	assert_refused(CREATE(f, &group, .tx_children = 2), EINVAL, "set cq");
	assert_refused(CREATE(f, &group, .rx_children = 2, .flags = 2), EOPNOTSUPP, "flags");
	assert_refused(CREATE(f, &group, .rx_children = 2, .address_index = 9), EINVAL, "index 9");
	assert_ok(CREATE(f, &group, .rx_children = most, .depth = 1));
	assert_ok(sluice_qpg_destroy(group));
	assert_ok(sluice_qpg_create(f->pd, &attr, &group));
	assert_int_equal(attr.rx_children, 8);
	assert_int_equal(attr.depth, 4);
	assert_refused(sluice_qpg_set_table(group, (uint16_t[]){ 0, 1, 2 }, 3), EINVAL, "power of");
	assert_refused(sluice_qpg_set_table(group, (uint16_t[]){ 0 }, 0), EINVAL, "power of");
	assert_refused(sluice_qpg_set_table(group, (uint16_t[]){ 0 }, 2 * most), EINVAL, "up to");
	assert_refused(sluice_qpg_set_table(group, (uint16_t[]){ 0, 8 }, 2), EINVAL, "child 8");
	assert_ok(sluice_qpg_destroy(group));
}

static void calls_out_of_order_are_refused(void **state)
{
	struct fixture *f = &((struct site *)*state)->near;
	struct sluice_qpg_datagram datagram;
	struct sluice_qpg_rx *rx[2];
	struct sluice_qpg *group;
	struct sluice_qp *tx[3];

	end_create(f, &f->a, NULL, NULL);
	assert_ok(CREATE(f, &group, .rx_children = 2, .tx_children = 2));
	struct sluice_qp_attr attr = { .send_cq = f->a.cq, .qkey = 1 };
	struct sluice_qp *parent = sluice_qpg_parent(group);

	assert_refused(sluice_qp_connect(parent, NULL, NULL), EINVAL, "sluice_qpg_start");
	assert_refused(sluice_qp_modify(parent, SLUICE_QP_INIT, NULL), EINVAL, "sluice_qpg_start");
	assert_refused(sluice_qp_destroy(parent), EBUSY, "sluice_qpg_destroy");
	assert_ok(RX_CREATE(group, &rx[1], .index = 1));
	assert_refused(sluice_qpg_start(group), EINVAL, "1 of 2 receive");
	assert_refused(RX_CREATE(group, &rx[0], .index = 1), EINVAL, "exists");
	assert_refused(RX_CREATE(group, &rx[0], .index = 2), EINVAL, "surplus");
	assert_refused(RX_CREATE(group, &rx[0], .share = SHARES), EINVAL, "share");
	assert_ok(RX_CREATE(group, &rx[0], .index = 0));
	assert_refused(sluice_qpg_tx_create(group, &attr, &tx[0]), EINVAL, "Q_Key");
	attr.qkey = 0;
	assert_ok(sluice_qpg_tx_create(group, &attr, &tx[0]));
	assert_refused(sluice_qpg_start(group), EINVAL, "1 of 2 transmit");
	assert_ok(sluice_qpg_tx_create(group, &attr, &tx[1]));
	assert_refused(sluice_qpg_tx_create(group, &attr, &tx[2]), EINVAL, "surplus");
	assert_int_equal(sluice_qpg_receive(rx[0], &datagram, 1), -ENOTCONN);
	assert_ok(sluice_qpg_start(group));
	assert_ok(sluice_qpg_receive(rx[0], &datagram, 1));
	assert_int_equal(sluice_post_recv(parent, &(struct sluice_recv){ 0 }, 1), -EOPNOTSUPP);
	assert_int_equal(sluice_post_send(parent, &(struct sluice_send){ 0 }, 1), -EOPNOTSUPP);
	assert_refused(sluice_qpg_start(group), EBUSY, "has started");
	assert_refused(sluice_qpg_rx_destroy(rx[0]), EBUSY, "sluice_qpg_stop");
	assert_refused(sluice_qpg_tx_destroy(group, tx[0]), EBUSY, "sluice_qpg_stop");
	assert_ok(sluice_qpg_stop(group));
	assert_int_equal(sluice_qpg_receive(rx[1], &datagram, 1), -ENOTCONN);
	assert_refused(sluice_qp_destroy(tx[0]), EBUSY, "sluice_qpg_tx_destroy");
	assert_refused(sluice_qpg_tx_destroy(group, f->a.qp), EINVAL, "not a transmit child");
	assert_refused(sluice_qpg_destroy(group), EBUSY, "4 children");
	for (size_t i = 0; i < 2; i++)
		assert_ok(sluice_qpg_rx_destroy(rx[i]) | sluice_qpg_tx_destroy(group, tx[i]));
	assert_ok(sluice_qpg_destroy(group));
	end_destroy(&f->a);
}

static void transmit_children_send_as_the_parent_which_gets_the_reply(void **state)
{
	struct site *site = *state;
	struct fixture *f = &site->near;
	struct sluice_ah *out = ah_to_device(f, &site->far, IPV4);
	struct sluice_ah *back = ah_to_device(&site->far, f, IPV4);
	struct end ends[SHARES], views[SHARES], peer;
	struct family family;

	ud_create(&site->far, &peer, 0, 0);
	for (uint32_t i = 0; i < SHARES; i++)
		ud_create(f, &ends[i], i, 0);
	family_create(site, &family,
		      (struct sluice_qpg_attr){ .cq = ends[0].cq, .tx_children = 2 });
	memcpy(views, ends, sizeof(views));
	views[0].qp = sluice_qpg_parent(family.group);
	for (uint32_t i = 1; i < SHARES; i++)
		assert_ok(sluice_qpg_tx_create(family.group,
					       &(struct sluice_qp_attr){ .send_cq = ends[i].cq },
					       &views[i].qp));
	assert_ok(sluice_qpg_start(family.group));
	/* A child that is restarted still sends as the parent. */
	assert_ok(sluice_qp_modify(views[2].qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_qp_connect(views[2].qp, NULL, NULL));
	for (uint32_t i = 0; i < SHARES; i++) {
		ud_send(site, &views[i],
			(struct sluice_send_datagram){ out, sluice_qp_number(peer.qp), 1u << 31 },
			8);
		site_settle(site);
		uint32_t source = expect_completion(&site->far, peer.cq, i, 0).source_qpn;

		assert_int_equal(source, family.qpn);
		post_receive(&views[0], 70 + i, UD_STRIDE, UD_STRIDE);
		ud_send(site, &peer, (struct sluice_send_datagram){ back, source, QKEY }, 8);
		expect_completion(f, ends[0].cq, 70 + i, SLUICE_SUCCESS);
	}
	assert_ok(sluice_qpg_stop(family.group));
	for (uint32_t i = 1; i < SHARES; i++)
		assert_ok(sluice_qpg_tx_destroy(family.group, views[i].qp));
	family_destroy(&family);
	for (uint32_t i = 0; i < SHARES; i++)
		end_destroy(&ends[i]);
	end_destroy(&peer);
	assert_ok(sluice_ah_destroy(out) | sluice_ah_destroy(back));
}

static const struct sluice_ops *real_ops;

static int ignore_source_qpn(struct sluice_qp *qp, enum sluice_qp_state state,
			     const struct sluice_qp_params *params)
{
	qp->source_qpn = 0;
	return real_ops->qp_modify(qp, state, params);
}

static void a_card_that_ignores_the_source_number_gets_no_transmit_children(void **state)
{
	struct sluice_qpg *group;
	struct sluice_ops ops;
	struct fixture f;

	(void)state;
	fixture_open(&f, "profile=connectx");
	real_ops = f.device->ops;
	ops = *real_ops;
	ops.qp_modify = ignore_source_qpn;
	f.device->ops = &ops;
	assert_refused(CREATE(&f, &group, .rx_children = 2, .tx_children = 2), EOPNOTSUPP,
		       "when told to use");
	f.device->attr.capabilities &= ~SLUICE_CAP_TSS;
	assert_refused(CREATE(&f, &group, .rx_children = 2, .tx_children = 2), EOPNOTSUPP,
		       "SLUICE_CAP_TSS");
	fixture_close(&f);
}

int test_rules(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_checked_and_rounded),
		cmocka_unit_test(calls_out_of_order_are_refused),
		cmocka_unit_test(transmit_children_send_as_the_parent_which_gets_the_reply),
	};
	const struct CMUnitTest alone[] = {
		cmocka_unit_test(a_card_that_ignores_the_source_number_gets_no_transmit_children),
	};

	return SITE_RUN("rules", tests) + cmocka_run_group_tests_name("trial", alone, NULL, NULL);
}
