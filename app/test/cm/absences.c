/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers that pause, die or restart, at each stage of a connection. */
#include "peer.h"

#define ID 0x1001
#define QPN 0x77
#define NEAR_ARGUMENTS "ip=" NEAR_IP "/24,mtu=2048"
#define FAR_ARGUMENTS "ip=" FAR_IP "/24,mtu=2048"
/* Less than one attempt, if those counted against a peer that is known to be dead. */
#define PROMPTLY_MS 1000

static struct sluice_listener *listener;
static struct side client, server;

static void start_managers(void)
{
	assert_ok(sluice_cm_create(near.fixture.device, NULL, &near.cm));
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, NULL, &listener));
	nodes_idle(0);
}

static void pause_for(struct node *node, unsigned int milliseconds)
{
	node->is_paused = true;
	nodes_skip(milliseconds);
	node->is_paused = false;
}

/* The waits for a REP, an RTU and a DREP, and those for each program's answer. */
static void pause_at_each_stage(unsigned int milliseconds)
{
	const struct sluice_qp_params mtu = { .mask = SLUICE_QP_PARAM_MTU, .mtu = 2048 };

	side_connect(&client, &near, FAR_IP, &(struct sluice_cm_params){ .qp = &mtu });
	pause_for(&far, milliseconds);
	side_take_request(&server, &far);
	nodes_skip(milliseconds);
	side_accept(&server, NULL);
	pause_for(&near, milliseconds);
	sides_establish(&client, &server);
	assert_ok(side_operate(&client, &server, SLUICE_OP_WRITE));
	assert_ok(sluice_cm_disconnect(client.connection));
	pause_for(&far, milliseconds);
	expect_event(&near, SLUICE_CM_DISCONNECTED, 0);
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	side_release(&client);
	side_release(&server);
}

static void know_each_other(void)
{
	struct sluice_gid peer = gid_of(FAR_IP);
	uint8_t mac[6];

	for (uint64_t started = now_ms();
	     sluice_neigh_resolve(sluice_cm_neigh(near.cm), 0, &peer, mac) != 0;)
		nodes_step(started);
}

static void the_defaults_outlast_a_pause_on_a_network(void **state)
{
	nodes_open(NEAR_ARGUMENTS, FAR_ARGUMENTS);
	start_managers();
	/* The first pause is in the wait for the MAC. */
	pause_at_each_stage(31000);
	know_each_other();
	pause_at_each_stage(31000);

	side_connect(&client, &near, FAR_IP, NULL);
	side_take_request(&server, &far);
	side_accept(&server, NULL);
	sides_establish(&client, &server);
	for (int i = 0; i < 2; i++) {
		struct sluice_qp_params params = side_params(i == 0 ? &client : &server);

		assert_true((UINT64_C(4096) << params.ack_timeout) * (params.retries + 1) >
			    UINT64_C(30000000000));
	}
	side_release(&client);
	side_release(&server);
	assert_ok(sluice_cm_unlisten(listener));
	nodes_close(state);
}

static void no_pause_counts_on_a_local_link(void **state)
{
	nodes_join(NEAR_ARGUMENTS, FAR_ARGUMENTS);
	start_managers();
	know_each_other();
	pause_at_each_stage(150000);

	/* A program that gives a number of attempts has asked for a deadline. */
	know_each_other();
	side_connect(&client, &near, FAR_IP, &(struct sluice_cm_params){ .attempts = 2 });
	pause_for(&far, 2000);
	expect_event(&near, SLUICE_CM_FAILED, -ETIMEDOUT);
	side_release(&client);
	assert_ok(sluice_cm_unlisten(listener));
	nodes_close(state);
}

static void repeats_back_off_and_end(void **state)
{
	const struct sluice_qp_params mtu = { .mask = SLUICE_QP_PARAM_MTU, .mtu = 2048 };
	uint64_t started = now_ms();

	peer_open_nodes(state);
	peer_start(state);
	side_connect(&client, &far, NEAR_IP, &(struct sluice_cm_params){ .qp = &mtu });
	peer_expect(REQ);
	nodes_skip(20000);
	uint32_t repeats = peer_count_messages();

	/* Without back-off there would be 15. A slow machine adds time of its own. */
	assert_in_range(repeats, 6, 4 + (now_ms() - started) / 4000);
	nodes_skip(45000);
	assert_int_equal(1 + repeats + peer_count_messages(), 16 + 1);
	expect_event(&far, SLUICE_CM_FAILED, -ETIMEDOUT);
	side_release(&client);
	peer_stop(state);
	nodes_close(state);
}

enum stage { REQ_SENT, MRA_TAKEN, REP_TAKEN, REQ_TAKEN, REP_SENT, ESTABLISHED, DREQ_SENT, STAGES };

static void reach_as_client(enum stage stage)
{
	client = (struct side){ .node = &far };
	assert_ok(sluice_cm_connect(far.cm, NULL, NEAR_IP, PORT,
				    &(struct sluice_cm_params){ .qpn = QPN }, &client.connection));
	struct mad req = peer_expect(REQ);
	struct mad answer =
		mad_make(stage == MRA_TAKEN ? MRA : REP, ID, mad_get(&req, AT_LOCAL_ID, 4));

	answer.bytes[AT_MRA_TIMEOUT] = 24 << 3;
	mad_set(&answer, AT_REP_QPN, 3, QPN);
	if (stage != REQ_SENT)
		peer_send(answer);
	if (stage == REP_TAKEN)
		expect_event(&far, SLUICE_CM_RESPONSE, 0);
}

static void reach_as_server(enum stage stage)
{
	peer_send(mad_request(ID, QPN));
	side_take_request(&client, &far);
	if (stage >= REP_SENT)
		side_accept(&client, NULL);
	if (stage >= ESTABLISHED) {
		assert_ok(sluice_cm_establish(client.connection));
		expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	}
	if (stage == DREQ_SENT)
		assert_ok(sluice_cm_disconnect(client.connection));
}

static void a_death_is_reported_promptly_at_every_stage(void **state)
{
	for (enum stage stage = 0; stage < STAGES; stage++) {
		struct sluice_cm_event event;

		nodes_join(NEAR_ARGUMENTS, FAR_ARGUMENTS);
		peer_start(state);
		(stage < REQ_TAKEN ? reach_as_client : reach_as_server)(stage);
		expect_no_event(&far);
		peer_vanish();
		nodes_skip(PROMPTLY_MS);
		assert_int_equal(sluice_cm_poll(far.cm, &event, 1), 1);
		assert_int_equal(event.type,
				 stage >= ESTABLISHED ? SLUICE_CM_DISCONNECTED : SLUICE_CM_FAILED);
		assert_int_equal(event.status, -ECONNRESET);
		if (stage >= REP_SENT)
			assert_int_equal(sluice_qp_query(client.end.qp, NULL, NULL),
					 SLUICE_QP_ERROR);
		side_release(&client);
		assert_ok(sluice_cm_unlisten(far_listener));
		nodes_close(state);
	}
}

static void a_death_is_reported_though_another_has_the_mac(void **state)
{
	static const char same_mac[] = NEAR_ARGUMENTS ",mac=02:00:00:00:00:71";
	struct sluice_cm_event event;

	nodes_join(same_mac, FAR_ARGUMENTS);
	peer_start(state);
	reach_as_server(ESTABLISHED);
	expect_no_event(&far);
	peer_vanish();
	node_join(&near, same_mac);
	nodes_skip(PROMPTLY_MS);
	assert_int_equal(sluice_cm_poll(far.cm, &event, 1), 1);
	assert_int_equal(event.type, SLUICE_CM_DISCONNECTED);
	assert_int_equal(event.status, -ECONNRESET);
	side_release(&client);
	assert_ok(sluice_cm_unlisten(far_listener));
	nodes_close(state);
}

static void a_connect_waits_for_a_server_that_restarts(void **state)
{
	nodes_join(NEAR_ARGUMENTS, FAR_ARGUMENTS);
	start_managers();
	know_each_other();
	assert_ok(sluice_cm_unlisten(listener));
	node_close(&far);
	side_connect(&client, &near, FAR_IP, NULL);
	nodes_skip(10000);
	node_join(&far, FAR_ARGUMENTS);
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, NULL, &listener));
	side_take_request(&server, &far);
	side_accept(&server, NULL);
	sides_establish(&client, &server);
	assert_ok(side_operate(&client, &server, SLUICE_OP_WRITE));
	side_release(&client);
	side_release(&server);
	assert_ok(sluice_cm_unlisten(listener));
	nodes_close(state);
}

/* From the near node's address to the far node's. */
static void send_arp(struct sluice_frames *wire, uint8_t opcode, uint8_t mac_end)
{
	const uint8_t arp[] = { 2,   0, 0, 0, 0, 2, 2, 0,      0, 0, 0,   mac_end, 8, 6,
				0,   1, 8, 0, 6, 4, 0, opcode, 2, 0, 0,   0,       0, mac_end,
				192, 0, 2, 1, 0, 0, 0, 0,      0, 0, 192, 0,       2, 2 };
	const struct sluice_frame frame = { .bytes = arp, .length = sizeof(arp) };

	assert_int_equal(sluice_frames_send(wire, &frame, 1), 1);
	nodes_idle(0);
}

/* On a network nothing says that the old MAC has gone, and the new one's announcement is lost. */
static void an_unanswered_request_asks_for_the_mac_again(void **state)
{
	const struct sluice_qp_params mtu = { .mask = SLUICE_QP_PARAM_MTU, .mtu = 2048 };
	struct sluice_frames *wire;
	struct sluice_frame frame;

	peer_open_nodes(state);
	peer_start(state);
	nodes_idle(0);
	assert_ok(sluice_neigh_destroy(near.neigh));
	near.neigh = NULL;
	assert_ok(sluice_frames_create(near.fixture.device, NULL, &wire));
	send_arp(wire, 1, 0x66);
	side_connect(&client, &far, NEAR_IP, &(struct sluice_cm_params){ .qp = &mtu });
	peer_expect_nothing();
	nodes_skip(750);
	assert_int_equal(sluice_frames_receive(wire, &frame, 1), 1);
	assert_memory_equal(frame.bytes + 38, "\xc0\x00\x02\x01", 4);
	send_arp(wire, 2, 1);
	nodes_skip(4000);
	peer_expect(REQ);
	side_release(&client);
	assert_ok(sluice_frames_destroy(wire));
	peer_stop(state);
	nodes_close(state);
}

int test_absences(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_outlast_a_pause_on_a_network),
		cmocka_unit_test(no_pause_counts_on_a_local_link),
		cmocka_unit_test(repeats_back_off_and_end),
		cmocka_unit_test(a_death_is_reported_promptly_at_every_stage),
		cmocka_unit_test(a_death_is_reported_though_another_has_the_mac),
		cmocka_unit_test(a_connect_waits_for_a_server_that_restarts),
		cmocka_unit_test(an_unanswered_request_asks_for_the_mac_again),
	};

	return cmocka_run_group_tests_name("absences", tests, NULL, NULL);
}
