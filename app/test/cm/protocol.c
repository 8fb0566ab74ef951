/* SPDX-License-Identifier: BSD-3-Clause */
/* The manager against a scripted peer, whose messages are lost, repeated, stale or wrong. */
#include "../device/random.h"
#include "peer.h"

#define ID 0x1001
#define QPN 0x77

static const struct sluice_cm_params patient = { .timeout_ms = 600000 };
static struct side side;

static uint32_t sender_of(const struct mad *mad)
{
	return mad_get(mad, AT_LOCAL_ID, 4);
}

static struct mad make_dreq(uint32_t remote_id, uint32_t qpn)
{
	struct mad dreq = mad_make(DREQ, ID, remote_id);

	mad_set(&dreq, AT_DREQ_QPN, 3, qpn);
	return dreq;
}

static struct mad make_rep(const struct mad *req)
{
	struct mad rep = mad_make(REP, ID, sender_of(req));

	mad_set(&rep, AT_REP_QPN, 3, QPN);
	return rep;
}

static struct mad make_rej(const struct mad *req, enum sluice_cm_reason reason)
{
	struct mad rej = mad_make(REJ, 0, sender_of(req));

	mad_set(&rej, AT_REJ_REASON, 2, reason);
	return rej;
}

/* Gives the manager's ID. */
static uint32_t get_accepted(const struct sluice_cm_params *params)
{
	peer_send(mad_request(ID, QPN));
	side_take_request(&side, &far);
	side_accept(&side, params);
	struct mad rep = peer_expect(REP);

	return sender_of(&rep);
}

static void each_bad_request_gets_its_reason(void **state)
{
	static const struct {
		size_t at;
		uint8_t value;
		enum sluice_cm_reason reason;
	} cases[] = {
		{ AT_VERSION, 1, SLUICE_CM_REASON_VERSION },
		{ AT_REQ_SERVICE + 7, 1, SLUICE_CM_REASON_NO_LISTENER },
		{ AT_REQ_SERVICE + 5, 0x11, SLUICE_CM_REASON_NO_LISTENER },
		{ AT_REQ_TRANSPORT, 1 << 1, SLUICE_CM_REASON_TRANSPORT },
		{ AT_REQ_QPN + 2, 1, SLUICE_CM_REASON_UNSUPPORTED },
		{ AT_REQ_IP_HEADER, 0x10, SLUICE_CM_REASON_UNSUPPORTED },
		{ AT_REQ_IP_HEADER + 1, 6 << 4, SLUICE_CM_REASON_UNSUPPORTED },
		{ AT_REQ_LOCAL_GID + 15, 9, SLUICE_CM_REASON_ADDRESS },
		{ AT_REQ_REMOTE_GID + 15, 9, SLUICE_CM_REASON_ADDRESS },
		{ AT_REQ_MTU, 0, SLUICE_CM_REASON_MTU },
		{ AT_REQ_MTU, 5 << 4, SLUICE_CM_REASON_MTU },
		{ AT_REQ_MTU, 15 << 4, SLUICE_CM_REASON_MTU },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct mad req = mad_request(ID + i, QPN);

		req.bytes[cases[i].at] = cases[i].value;
		peer_send(req);
		struct mad rej = peer_expect(REJ);

		assert_int_equal(mad_get(&rej, AT_REJ_REASON, 2), cases[i].reason);
		assert_int_equal(mad_get(&rej, AT_REMOTE_ID, 4), ID + i);
		if (cases[i].reason == SLUICE_CM_REASON_MTU)
			assert_int_equal(rej.bytes[AT_REJ_DETAIL], 4 << 4);
	}
	expect_no_event(&far);
}

static void what_is_no_cm_message_is_ignored(void **state)
{
	static const size_t header_bytes[] = { 0, 1, 3, AT_KIND, AT_KIND + 1 };
	static const uint32_t lengths[] = { 0, 24, 255, 257, 1000 };
	struct mad req = mad_request(ID, QPN);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(header_bytes); i++) {
		struct mad wrong = req;

		wrong.bytes[header_bytes[i]] ^= 0x40;
		peer_send(wrong);
		peer_send_bytes(&req, lengths[i]);
	}
	peer_expect_nothing();
	expect_no_event(&far);
	get_accepted(NULL);
	side_release(&side);
}

static void a_repeated_request_makes_one_connection(void **state)
{
	struct mad req = mad_request(ID, QPN);

	(void)state;
	peer_send(req);
	side_take_request(&side, &far);
	peer_send(req);
	peer_expect(MRA);
	side_accept(&side, &patient);
	struct mad rep = peer_expect(REP);

	peer_send(req);
	assert_memory_equal(peer_expect(REP).bytes, rep.bytes, sizeof(rep));
	for (int copy = 0; copy < 2; copy++)
		peer_send(mad_make(RTU, ID, sender_of(&rep)));
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	peer_send(req);
	peer_expect_nothing();
	for (int copy = 0; copy < 2; copy++) {
		peer_send(make_dreq(sender_of(&rep), sluice_qp_number(side.end.qp)));
		peer_expect(DREP);
	}
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	side_release(&side);
	expect_no_event(&far);
}

/* With its RTU lost, the peer's DREQ shows that it was connected. */
static void enter_time_wait(const struct sluice_cm_params *params)
{
	peer_send(mad_request(ID, QPN));
	side_take_request(&side, &far);
	side_accept(&side, params);
	struct mad rep = peer_expect(REP);

	peer_send(make_dreq(sender_of(&rep), sluice_qp_number(side.end.qp)));
	peer_expect_after(&rep, DREP);
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	side_release(&side);
}

static void a_late_request_is_stale_in_time_wait(void **state)
{
	(void)state;
	enter_time_wait(&patient);
	peer_send(mad_request(ID, QPN));
	peer_expect_rejection(SLUICE_CM_REASON_STALE);
	expect_no_event(&far);
}

/* A busy machine only repeats the REP, and makes the wait longer. */
static void time_wait_ends_after_four_timeouts(void **state)
{
	enum { TIMEOUT_MS = 250 };

	(void)state;
	enter_time_wait(&(struct sluice_cm_params){ .timeout_ms = TIMEOUT_MS });
	nodes_idle(4 * TIMEOUT_MS + 10);
	nodes_idle(2);
	get_accepted(&patient);
	side_release(&side);
}

static void wrong_numbers_change_nothing(void **state)
{
	uint32_t id = get_accepted(&patient);

	(void)state;
	peer_send(mad_make(RTU, ID + 1, id));
	peer_send(mad_make(RTU, ID, id ^ 0x10000));
	peer_send(mad_make(REJ, ID + 1, id));
	peer_send(mad_make(DREP, ID, id));
	peer_send(mad_make(REP, ID, id));
	peer_send(make_dreq(id, sluice_qp_number(side.end.qp) + 1));
	peer_expect_nothing();
	peer_send(make_dreq(id ^ 0xffff, QPN));
	peer_expect(DREP);
	peer_send(mad_make(REP, ID, id + 1));
	peer_expect_rejection(SLUICE_CM_REASON_UNKNOWN_CONNECTION);
	expect_no_event(&far);
	assert_ok(sluice_cm_establish(side.connection));
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	side_release(&side);
}

static void a_peer_that_restarts_ends_its_old_connection(void **state)
{
	uint32_t id = get_accepted(&patient);

	(void)state;
	peer_send(mad_make(RTU, ID, id));
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	peer_send(mad_request(ID + 1, QPN));
	struct mad dreq = peer_expect(DREQ);

	assert_int_equal(mad_get(&dreq, AT_DREQ_QPN, 3), QPN);
	peer_expect_rejection(SLUICE_CM_REASON_STALE);
	peer_send(mad_make(DREP, ID, id));
	expect_event(&far, SLUICE_CM_DISCONNECTED, -ECONNRESET);
	side_release(&side);
	peer_send(mad_request(ID + 2, QPN));
	side_take_request(&side, &far);
	side_release(&side);
}

static void requests_past_the_backlog_wait_for_room(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 3; i++)
		peer_send(mad_request(ID + i, QPN + i));
	assert_ok(sluice_cm_release(expect_event(&far, SLUICE_CM_REQUEST, 0).connection));
	struct sluice_connection *second = expect_event(&far, SLUICE_CM_REQUEST, 0).connection;

	expect_no_event(&far);
	peer_expect_rejection(SLUICE_CM_REASON_PROGRAM);
	/* As if that REJ had been lost. */
	peer_send(mad_request(ID, QPN));
	peer_expect_rejection(SLUICE_CM_REASON_PROGRAM);
	peer_send(mad_request(ID + 2, QPN + 2));
	assert_ok(sluice_cm_unlisten(far_listener));
	far_listener = NULL;
	peer_expect_rejection(SLUICE_CM_REASON_NO_LISTENER);
	expect_no_event(&far);
	assert_ok(sluice_cm_release(second));
}

static void a_peer_that_answers_no_arp_keeps_no_neighbour_out(void **state)
{
	struct sluice_gid known = gid_of(NEAR_IP);
	struct sluice_ah_attr path = { .gid = gid_of(FAR_IP) };
	int index = sluice_address_add(near.fixture.device, "192.0.2.9/24");
	struct sluice_ah *from_stranger;

	(void)state;
	assert_true(index > 0);
	assert_ok(sluice_neigh_destroy(near.neigh));
	near.neigh = NULL;
	assert_ok(sluice_neigh_add(sluice_cm_neigh(far.cm), 0, &known, near.fixture.attr.mac));
	path.address_index = index;
	memcpy(path.mac, far.fixture.attr.mac, sizeof(path.mac));
	assert_ok(sluice_ah_create(near.fixture.pd, &path, &from_stranger));
	for (uint32_t i = 1; i <= 100; i++)
		peer_send_through(from_stranger, mad_request(ID + i, QPN + i));
	get_accepted(&patient);
	side_release(&side);
	assert_ok(sluice_ah_destroy(from_stranger));
	assert_ok(sluice_address_remove(near.fixture.device, index));
}

static void each_question_is_asked_so_many_times(void **state)
{
	const struct sluice_cm_params hasty = { .timeout_ms = 5, .attempts = 3 };

	(void)state;
	side_connect(&side, &far, NEAR_IP, &hasty);
	for (int i = 0; i < 3; i++)
		peer_expect(REQ);
	peer_expect_rejection(SLUICE_CM_REASON_TIMEOUT);
	assert_refused(sluice_cm_await(side.connection, NULL, 60000), ETIMEDOUT, "no answer came");
	side_release(&side);

	get_accepted(&hasty);
	peer_expect(REP);
	peer_expect(REP);
	peer_expect_rejection(SLUICE_CM_REASON_TIMEOUT);
	expect_event(&far, SLUICE_CM_FAILED, -ETIMEDOUT);
	assert_int_equal(sluice_qp_query(side.end.qp, NULL, NULL), SLUICE_QP_ERROR);
	side_release(&side);

	peer_send(mad_request(ID + 1, QPN));
	side_take_request(&side, &far);
	side_accept(&side, &hasty);
	assert_ok(sluice_cm_disconnect(side.connection));
	peer_expect(REP);
	for (int i = 0; i < 3; i++)
		peer_expect(DREQ);
	expect_event(&far, SLUICE_CM_DISCONNECTED, -ETIMEDOUT);
	peer_expect_nothing();
	side_release(&side);
}

static void an_mra_buys_time_and_a_repeated_reply_gets_its_rtu(void **state)
{
	(void)state;
	side_connect(&side, &far, NEAR_IP, &(struct sluice_cm_params){ .timeout_ms = 5 });
	struct mad req = peer_expect(REQ);
	struct mad mra = mad_make(MRA, ID, sender_of(&req));

	mra.bytes[AT_MRA_TIMEOUT] = 24 << 3;
	peer_send(mra);
	for (int i = 0; i < 20; i++)
		peer_expect(REQ);
	for (int copy = 0; copy < 2; copy++) {
		peer_send(make_rep(&req));
		peer_expect_after(&req, RTU);
	}
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	peer_send(mad_make(REJ, ID, sender_of(&req)));
	expect_event(&far, SLUICE_CM_DISCONNECTED, -ECONNRESET);
	side_release(&side);
}

static void a_refused_mtu_is_lowered_until_none_is_left(void **state)
{
	(void)state;
	side_connect(&side, &far, NEAR_IP, &patient);
	for (int mtu = 4; mtu > 0; mtu--) {
		struct mad req = peer_expect(REQ);
		struct mad rej = make_rej(&req, SLUICE_CM_REASON_MTU);

		assert_int_equal(req.bytes[AT_REQ_MTU] >> 4, mtu);
		/* It names no MTU, or one that is no smaller. Its copy must not count twice. */
		rej.bytes[AT_REJ_DETAIL_BYTES] = mtu % 2 << 1;
		rej.bytes[AT_REJ_DETAIL] = 5 << 4;
		peer_send(rej);
		peer_send(rej);
	}
	assert_int_equal(expect_event(&far, SLUICE_CM_REJECTED, -ECONNREFUSED).reason,
			 SLUICE_CM_REASON_MTU);
	side_release(&side);
}

static void ids_take_every_bit(void **state)
{
	uint32_t ones = 0, zeros = 0;

	(void)state;
	for (int i = 0; i < 64; i++) {
		side_connect(&side, &far, NEAR_IP, &patient);
		struct mad req = peer_expect(REQ);

		ones |= sender_of(&req);
		zeros |= ~sender_of(&req);
		side_release(&side);
		peer_expect(REJ);
	}
	assert_int_equal(ones & zeros, UINT32_MAX);
}

static void a_stale_rejection_is_tried_again(void **state)
{
	(void)state;
	side_connect(&side, &far, NEAR_IP, &(struct sluice_cm_params){ .timeout_ms = 50 });
	struct mad first = peer_expect(REQ);

	peer_send(make_rej(&first, SLUICE_CM_REASON_STALE));
	struct mad second = peer_expect_after(&first, REQ);

	assert_int_not_equal(sender_of(&first), sender_of(&second));
	peer_send(make_rep(&second));
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	side_release(&side);
}

/* Each message names a live connection, and some of its other bytes are random. */
static void random_messages_leave_no_connection_behind(void **state)
{
	struct random random = random_stream(1);
	struct sluice_cm_event event;

	(void)state;
	for (uint32_t round = 0; round < 50 * test_length(); round++) {
		uint32_t id = get_accepted(&patient);

		for (int i = 0; i < 4; i++) {
			int kind = REQ + (int)random_below(&random, DREP - REQ + 1);
			struct mad mad = kind == REQ ? mad_request(random_bits(&random), QPN)
						     : mad_make(kind, ID, id);

			for (int change = 0; change < 16; change++)
				mad.bytes[32 + random_below(&random, 224)] = random_bits(&random);
			peer_send(mad);
		}
		side_release(&side);
		while (sluice_cm_poll(far.cm, &event, 1) == 1) {
			assert_int_equal(event.type, SLUICE_CM_REQUEST);
			assert_ok(sluice_cm_release(event.connection));
		}
		peer_stop(NULL);
		peer_start(NULL);
	}
}

int test_protocol(void)
{
	static const struct CMUnitTest tests[] = {
		PEER_TEST(each_bad_request_gets_its_reason),
		PEER_TEST(what_is_no_cm_message_is_ignored),
		PEER_TEST(a_repeated_request_makes_one_connection),
		PEER_TEST(a_late_request_is_stale_in_time_wait),
		PEER_TEST(time_wait_ends_after_four_timeouts),
		PEER_TEST(wrong_numbers_change_nothing),
		PEER_TEST(a_peer_that_restarts_ends_its_old_connection),
		PEER_TEST(requests_past_the_backlog_wait_for_room),
		PEER_TEST(a_peer_that_answers_no_arp_keeps_no_neighbour_out),
		PEER_TEST(each_question_is_asked_so_many_times),
		PEER_TEST(an_mra_buys_time_and_a_repeated_reply_gets_its_rtu),
		PEER_TEST(a_refused_mtu_is_lowered_until_none_is_left),
		PEER_TEST(ids_take_every_bit),
		PEER_TEST(a_stale_rejection_is_tried_again),
		PEER_TEST(random_messages_leave_no_connection_behind),
	};

	return cmocka_run_group_tests_name("protocol", tests, peer_open_nodes, nodes_close);
}
