/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections between two managers. Each test runs on both profiles of the device. */
#include "node.h"

#define FLUSH_RIGHTS (SLUICE_ACCESS_FLUSH_VISIBILITY | SLUICE_ACCESS_FLUSH_PERSISTENCE)

static const char *profile;
static struct sluice_listener *listener;
static struct side client, server;

static int open_nodes(void **state)
{
	char arguments[2][256];

	(void)state;
	for (int i = 0; i < 2; i++)
		(void)snprintf(
			arguments[i], sizeof(arguments[i]),
			"profile=%s,ip=192.0.2.%d/24,ip=2001:db8::%d/64,ip=198.51.100.%d/24@7,"
			"ip=2001:db8:7::%d/64@7",
			profile, i + 1, i + 1, i + 1, i + 1);
	nodes_open(arguments[0], arguments[1]);
	return 0;
}

static int start(void **state)
{
	(void)state;
	assert_ok(sluice_cm_create(near.fixture.device, NULL, &near.cm));
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, NULL, &listener));
	return 0;
}

static int stop(void **state)
{
	assert_ok(sluice_cm_unlisten(listener));
	return nodes_clear(state);
}

static void listen_again(struct node *node, const char *address, struct sluice_listen_attr attr)
{
	assert_ok(sluice_cm_unlisten(listener));
	assert_ok(sluice_cm_listen(node->cm, address, PORT, &attr, &listener));
}

static void connect_with(const char *address, const struct sluice_qp_params *of_client,
			 const struct sluice_qp_params *of_server)
{
	side_connect(&client, &near, address, &(struct sluice_cm_params){ .qp = of_client });
	side_take_request(&server, &far);
	side_accept(&server, &(struct sluice_cm_params){ .qp = of_server });
	sides_establish(&client, &server);
}

static void hang_up(void)
{
	side_release(&client);
	side_release(&server);
}

static void every_kind_of_address_connects_and_disconnects(void **state)
{
	static const char *const addresses[] = { FAR_IP, "2001:db8::2", "198.51.100.2",
						 "2001:db8:7::2" };

	(void)state;
	for (uint32_t i = 0; i < COUNT_OF(addresses); i++) {
		struct side *first = i % 2 != 0 ? &client : &server;
		struct sluice_gid gid = gid_of(addresses[i]);

		connect_with(addresses[i], NULL, NULL);
		assert_int_equal(server.event.address_index, i);
		assert_memory_equal(&client.event.peer, &gid, sizeof(gid));
		assert_int_equal(client.event.peer_port, PORT);
		assert_int_equal(server.event.peer_port, client.event.local_port);
		assert_int_equal(side_params(&client).mtu, 4096);
		assert_ok(side_operate(&client, &server, SLUICE_OP_WRITE));
		assert_ok(side_operate(&server, &client, SLUICE_OP_READ));
		assert_ok(side_operate(&client, &server, SLUICE_OP_FETCH_ADD));
		assert_ok(sluice_cm_disconnect(first->connection));
		expect_event(&near, SLUICE_CM_DISCONNECTED, 0);
		expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
		assert_int_equal(sluice_qp_query(client.end.qp, NULL, NULL), SLUICE_QP_ERROR);
		assert_int_equal(sluice_qp_query(server.end.qp, NULL, NULL), SLUICE_QP_ERROR);
		hang_up();
	}
}

static void private_data_and_contexts_arrive(void **state)
{
	uint8_t data[SLUICE_CM_ACCEPT_BYTES];
	struct sluice_cm_params params = { .context = &client,
					   .private_data = data,
					   .private_bytes = SLUICE_CM_CONNECT_BYTES };

	(void)state;
	fill_pattern(data, sizeof(data), 1);
	listen_again(&far, FAR_IP, (struct sluice_listen_attr){ .context = &far });
	side_connect(&client, &near, FAR_IP, &params);
	side_take_request(&server, &far);
	assert_ptr_equal(server.event.context, &far);
	assert_ptr_equal(server.event.listener, listener);
	assert_int_equal(server.event.private_bytes, SLUICE_CM_CONNECT_BYTES);
	assert_memory_equal(server.event.private_data, data, SLUICE_CM_CONNECT_BYTES);
	params.context = &server;
	params.private_bytes = sizeof(data);
	side_accept(&server, &params);
	sides_establish(&client, &server);
	assert_int_equal(client.event.private_bytes, sizeof(data));
	assert_memory_equal(client.event.private_data, data, sizeof(data));
	assert_ptr_equal(client.event.context, &client);
	assert_ptr_equal(server.event.context, &server);
	hang_up();
}

static void a_rejection_says_why_and_leaves_the_qp_usable(void **state)
{
	uint8_t data[SLUICE_CM_REJECT_BYTES];

	(void)state;
	fill_pattern(data, sizeof(data), 2);
	side_connect(&client, &near, FAR_IP, NULL);
	side_take_request(&server, &far);
	assert_ok(sluice_cm_reject(server.connection, data, sizeof(data)));
	struct sluice_cm_event event = expect_event(&near, SLUICE_CM_REJECTED, -ECONNREFUSED);

	assert_int_equal(event.reason, SLUICE_CM_REASON_PROGRAM);
	assert_memory_equal(event.private_data, data, sizeof(data));
	expect_no_event(&far);
	side_release(&server);
	assert_ok(sluice_cm_release(client.connection));

	listen_again(&far, "2001:db8::2", (struct sluice_listen_attr){ 0 });
	assert_ok(
		sluice_cm_connect(near.cm, client.end.qp, FAR_IP, PORT, NULL, &client.connection));
	assert_int_equal(expect_event(&near, SLUICE_CM_REJECTED, -ECONNREFUSED).reason,
			 SLUICE_CM_REASON_NO_LISTENER);
	side_release(&client);
}

static void the_ends_settle_on_the_smaller_mtu(void **state)
{
	static const uint32_t cases[][3] = { { 0, 512, 512 },
					     { 1024, 0, 1024 },
					     { 2048, 256, 256 } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct sluice_qp_params wish = { .mask = cases[i][0] != 0 ? SLUICE_QP_PARAM_MTU : 0,
						 .mtu = cases[i][0] };

		listen_again(&far, NULL, (struct sluice_listen_attr){ .mtu = cases[i][1] });
		connect_with(FAR_IP, &wish, NULL);
		assert_int_equal(side_params(&client).mtu, cases[i][2]);
		assert_int_equal(side_params(&server).mtu, cases[i][2]);
		assert_ok(side_operate(&client, &server, SLUICE_OP_READ));
		hang_up();
	}
}

static void default_rights_follow_the_responder_depth(void **state)
{
	bool flushes = strcmp(profile, "full") == 0;
	uint32_t all = ALL_REMOTE_ACCESS | (flushes ? FLUSH_RIGHTS : 0);
	struct sluice_qp_params no_reads = { .mask = SLUICE_QP_PARAM_INITIATOR_DEPTH };
	struct sluice_qp_params few = { .mask = SLUICE_QP_PARAM_RESPONDER_DEPTH,
					.responder_depth = 2 };

	(void)state;
	connect_with(FAR_IP, NULL, &few);
	assert_int_equal(side_params(&client).access, all);
	assert_int_equal(side_params(&server).access, all);
	assert_int_equal(side_params(&client).initiator_depth, 2);
	assert_int_equal(
		(side_params(&client).remote.capabilities & SLUICE_ENDPOINT_FLUSH_VISIBILITY) != 0,
		flushes);
	assert_ok(sluice_qp_modify(server.end.qp, SLUICE_QP_RTS,
				   &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACCESS }));
	assert_int_not_equal(side_operate(&client, &server, SLUICE_OP_WRITE), SLUICE_SUCCESS);
	hang_up();

	/* A client that will send no READ leaves the server with no responder resources. */
	connect_with(FAR_IP, &no_reads, NULL);
	assert_int_equal(side_params(&client).access, all);
	assert_int_equal(side_params(&server).access, SLUICE_ACCESS_REMOTE_WRITE);
	assert_ok(side_operate(&client, &server, SLUICE_OP_WRITE));
	assert_int_not_equal(side_operate(&client, &server, SLUICE_OP_READ), SLUICE_SUCCESS);
	hang_up();
}

static void chosen_parameters_hold(void **state)
{
	struct sluice_qp_params chosen = { .mask = SLUICE_QP_PARAM_ACCESS |
						   SLUICE_QP_PARAM_RETRIES |
						   SLUICE_QP_PARAM_ACK_TIMEOUT |
						   SLUICE_QP_PARAM_TRAFFIC_CLASS |
						   SLUICE_QP_PARAM_SERVICE_LEVEL,
					   .access = SLUICE_ACCESS_REMOTE_READ,
					   .retries = 3,
					   .ack_timeout = 20,
					   .traffic_class = 0x68,
					   .service_level = 5 };

	(void)state;
	connect_with(FAR_IP, &chosen, NULL);
	assert_int_equal(side_params(&client).access, SLUICE_ACCESS_REMOTE_READ);
	assert_int_equal(side_params(&server).retries, 3);
	assert_int_equal(side_params(&server).ack_timeout, 20);
	assert_int_equal(side_params(&server).traffic_class, 0x68);
	assert_int_equal(side_params(&server).service_level, 5);
	hang_up();
}

static void start_psns_are_random(void **state)
{
	uint32_t ones = 0, zeros = 0;

	(void)state;
	/* Some bit of 24 stays the same in 64 draws once in 10^17 runs. */
	for (int i = 0; i < 32; i++) {
		connect_with(FAR_IP, NULL, NULL);
		assert_int_equal(side_params(&client).send_psn, side_params(&server).remote.psn);
		ones |= side_params(&client).send_psn | side_params(&server).send_psn;
		zeros |= ~side_params(&client).send_psn | ~side_params(&server).send_psn;
		hang_up();
	}
	assert_int_equal(ones & zeros, 0xffffff);
}

static void one_device_connects_to_itself_with_the_blocking_calls(void **state)
{
	struct sluice_cm_event event;

	(void)state;
	listen_again(&near, NULL, (struct sluice_listen_attr){ 0 });
	assert_int_equal(sluice_cm_await_request(listener, &event, 0), -ETIMEDOUT);
	assert_refused(sluice_cm_await_request(listener, &event, 1), ETIMEDOUT, "no request came");
	side_connect(&client, &near, NEAR_IP, NULL);
	assert_ok(sluice_cm_await_request(listener, &event, 60000));
	server = (struct side){ .node = &near, .connection = event.connection };
	end_create(&near.fixture, &server.end, NULL, NULL);
	side_accept(&server, NULL);
	assert_ok(sluice_cm_await(server.connection, NULL, 60000));
	assert_ok(sluice_cm_await(client.connection, &event, 60000));
	assert_int_equal(event.type, SLUICE_CM_ESTABLISHED);
	assert_ok(side_operate(&client, &server, SLUICE_OP_WRITE));
	side_release(&client);
	assert_ok(sluice_cm_await(server.connection, &event, 60000));
	assert_int_equal(event.type, SLUICE_CM_DISCONNECTED);
	assert_refused(sluice_cm_await(server.connection, NULL, 60000), ENOTCONN, "has ended");
	side_release(&server);

	assert_ok(sluice_cm_unlisten(listener));
	listener = NULL;
	side_connect(&client, &near, NEAR_IP, NULL);
	assert_refused(sluice_cm_await(client.connection, NULL, 60000), ECONNREFUSED,
		       "nothing listens");
	side_release(&client);
}

static void either_end_may_give_up_half_way(void **state)
{
	(void)state;
	side_connect(&client, &near, FAR_IP, NULL);
	side_take_request(&server, &far);
	side_release(&client);
	assert_int_equal(expect_event(&far, SLUICE_CM_REJECTED, -ECONNREFUSED).reason,
			 SLUICE_CM_REASON_TIMEOUT);
	assert_refused(sluice_cm_accept(server.connection, server.end.qp, NULL), ECONNRESET,
		       "stopped waiting");
	side_release(&server);

	side_connect(&client, &near, FAR_IP, NULL);
	side_take_request(&server, &far);
	side_release(&server);
	expect_event(&near, SLUICE_CM_REJECTED, -ECONNREFUSED);
	side_release(&client);
}

static void both_ends_may_disconnect_at_once(void **state)
{
	(void)state;
	connect_with(FAR_IP, NULL, NULL);
	assert_ok(sluice_cm_disconnect(client.connection));
	assert_ok(sluice_cm_disconnect(server.connection));
	expect_event(&near, SLUICE_CM_DISCONNECTED, 0);
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	assert_ok(sluice_cm_disconnect(client.connection));
	expect_no_event(&near);
	expect_no_event(&far);
	hang_up();
}

static void connect_by_hand(const struct side *side)
{
	struct sluice_qp_params params;

	assert_ok(sluice_cm_query(side->connection, &params));
	assert_ok(sluice_qp_connect(side->end.qp, &params.remote, &params));
}

/* Up to the client's RESPONSE. */
static void connect_by_numbers(void)
{
	struct sluice_cm_params params = { .address_index = sluice_cm_route(near.cm, "2001:db8::2"),
					   .local_port = 99 };
	struct sluice_qp_params early;

	client = (struct side){ .node = &near };
	end_create(&near.fixture, &client.end, NULL, NULL);
	assert_refused(sluice_cm_connect(near.cm, NULL, FAR_IP, PORT, &params, &client.connection),
		       EINVAL, "the number of one");
	params.qpn = sluice_qp_number(client.end.qp);
	assert_ok(
		sluice_cm_connect(near.cm, NULL, "2001:db8::2", PORT, &params, &client.connection));
	assert_refused(sluice_cm_query(client.connection, &early), ENOTCONN, "RESPONSE");
	side_take_request(&server, &far);
	assert_int_equal(server.event.peer_qpn, params.qpn);
	assert_int_equal(server.event.peer_port, 99);
	connect_by_hand(&server);
	params = (struct sluice_cm_params){ .qpn = sluice_qp_number(server.end.qp),
					    .private_data = "yes",
					    .private_bytes = 3,
					    .timeout_ms = 5 };
	assert_ok(sluice_cm_accept(server.connection, NULL, &params));
	client.event = expect_event(&near, SLUICE_CM_RESPONSE, 0);
	assert_string_equal((char *)client.event.private_data, "yes");
}

enum giving { WHEN_MADE, BY_MODIFY, BEFORE_A_RESET, WAYS };

static void give_rights(struct side *side, enum giving way, uint32_t rights)
{
	const struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACCESS, .access = rights };

	side_replace_qp(side, (struct sluice_qp_attr){ .access = way == WHEN_MADE ? rights : 0 });
	if (way != WHEN_MADE)
		assert_ok(sluice_qp_modify(side->end.qp, SLUICE_QP_INIT, &params));
	if (way == BEFORE_A_RESET)
		assert_ok(sluice_qp_modify(side->end.qp, SLUICE_QP_RESET, NULL));
}

static void connect_with_rights(enum giving way, uint32_t rights, bool by_hand)
{
	client = (struct side){ .node = &near };
	end_create(&near.fixture, &client.end, NULL, NULL);
	give_rights(&client, way, rights);
	assert_ok(
		sluice_cm_connect(near.cm, client.end.qp, FAR_IP, PORT, NULL, &client.connection));
	side_take_request(&server, &far);
	give_rights(&server, way, rights);
	struct sluice_cm_params by_number = { .qpn = sluice_qp_number(server.end.qp) };

	if (by_hand)
		connect_by_hand(&server);
	assert_ok(sluice_cm_accept(server.connection, by_hand ? NULL : server.end.qp,
				   by_hand ? &by_number : NULL));
	sides_establish(&client, &server);
}

static void rights_that_a_qp_was_given_stay(void **state)
{
	(void)state;
	for (int i = 0; i < 4 * WAYS; i++) {
		enum giving way = i % WAYS;
		/* Made with 0, it has been given none. */
		uint32_t rights =
			i / WAYS % 2 == 0 || way == WHEN_MADE ? SLUICE_ACCESS_REMOTE_READ : 0;

		connect_with_rights(way, rights, i >= 2 * WAYS);
		assert_int_equal(side_params(&client).access, rights);
		assert_int_equal(side_params(&server).access, rights);
		assert_int_not_equal(side_operate(&client, &server, SLUICE_OP_WRITE),
				     SLUICE_SUCCESS);
		hang_up();
	}
}

static void default_rights_do_not_outlast_their_connection(void **state)
{
	struct sluice_qp_params no_reads = { .mask = SLUICE_QP_PARAM_RESPONDER_DEPTH };

	(void)state;
	connect_with(FAR_IP, NULL, NULL);
	assert_refused(sluice_qp_destroy(client.end.qp), EBUSY, "has a connection");
	assert_ok(sluice_cm_release(client.connection));
	side_release(&server);
	assert_ok(sluice_qp_modify(client.end.qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_cm_connect(near.cm, client.end.qp, FAR_IP, PORT,
				    &(struct sluice_cm_params){ .qp = &no_reads },
				    &client.connection));
	side_take_request(&server, &far);
	side_accept(&server, NULL);
	sides_establish(&client, &server);
	assert_int_equal(side_params(&client).access, SLUICE_ACCESS_REMOTE_WRITE);
	hang_up();
}

static void a_program_may_connect_its_qps_itself(void **state)
{
	(void)state;
	connect_by_numbers();
	/* For longer than the server's attempts would last, had it not been told to wait. */
	nodes_idle(120);
	expect_no_event(&far);
	connect_by_hand(&client);
	assert_ok(sluice_cm_establish(client.connection));
	sides_establish(&client, &server);
	assert_int_equal(side_operate(&client, &server, SLUICE_OP_WRITE), SLUICE_SUCCESS);
	assert_int_equal(side_operate(&server, &client, SLUICE_OP_READ), SLUICE_SUCCESS);
	assert_ok(sluice_cm_disconnect(client.connection));
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	assert_int_equal(sluice_qp_query(server.end.qp, NULL, NULL), SLUICE_QP_RTS);
	hang_up();

	connect_by_numbers();
	assert_ok(sluice_cm_reject(client.connection, NULL, 0));
	expect_event(&far, SLUICE_CM_REJECTED, -ECONNREFUSED);
	hang_up();
}

static struct sluice_connection *look_up(const uint8_t *question)
{
	struct sluice_cm_params params = { .flags = SLUICE_CM_DATAGRAM,
					   .private_data = question,
					   .private_bytes = SLUICE_CM_LOOKUP_BYTES };
	struct sluice_connection *lookup;

	assert_ok(sluice_cm_connect(near.cm, NULL, FAR_IP, PORT, &params, &lookup));
	return lookup;
}

static void a_lookup_finds_a_datagram_qp(void **state)
{
	uint8_t bytes[SLUICE_CM_LOOKUP_BYTES];
	struct sluice_cm_params answer = { .qpn = 0x123456,
					   .qkey = 0x89abcdef,
					   .private_data = bytes + 1,
					   .private_bytes = SLUICE_CM_ANSWER_BYTES };

	(void)state;
	fill_pattern(bytes, sizeof(bytes), 1);
	struct sluice_connection *lookup = look_up(bytes);

	/* That port's listener is in the other port space. */
	assert_int_equal(expect_event(&near, SLUICE_CM_REJECTED, -ECONNREFUSED).reason,
			 SLUICE_CM_REASON_NO_LISTENER);
	assert_ok(sluice_cm_release(lookup));
	listen_again(&far, NULL, (struct sluice_listen_attr){ .flags = SLUICE_CM_DATAGRAM });

	lookup = look_up(bytes);
	struct sluice_cm_event request = expect_event(&far, SLUICE_CM_REQUEST, 0);

	assert_memory_equal(request.private_data, bytes, sizeof(bytes));
	assert_ok(sluice_cm_accept(request.connection, NULL, &answer));
	struct sluice_cm_event found = expect_event(&near, SLUICE_CM_ESTABLISHED, 0);

	assert_int_equal(found.peer_qpn, answer.qpn);
	assert_int_equal(found.peer_qkey, answer.qkey);
	assert_memory_equal(found.private_data, bytes + 1, SLUICE_CM_ANSWER_BYTES);
	expect_no_event(&far);
	assert_ok(sluice_cm_release(request.connection));
	assert_ok(sluice_cm_release(lookup));

	lookup = look_up(bytes);
	assert_ok(sluice_cm_release(expect_event(&far, SLUICE_CM_REQUEST, 0).connection));
	assert_int_equal(expect_event(&near, SLUICE_CM_REJECTED, -ECONNREFUSED).reason,
			 SLUICE_CM_REASON_PROGRAM);
	assert_ok(sluice_cm_release(lookup));
}

#define CM_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int test_connections(void)
{
	static const struct CMUnitTest tests[] = {
		CM_TEST(every_kind_of_address_connects_and_disconnects),
		CM_TEST(private_data_and_contexts_arrive),
		CM_TEST(a_rejection_says_why_and_leaves_the_qp_usable),
		CM_TEST(the_ends_settle_on_the_smaller_mtu),
		CM_TEST(default_rights_follow_the_responder_depth),
		CM_TEST(chosen_parameters_hold),
		CM_TEST(start_psns_are_random),
		CM_TEST(one_device_connects_to_itself_with_the_blocking_calls),
		CM_TEST(either_end_may_give_up_half_way),
		CM_TEST(both_ends_may_disconnect_at_once),
		CM_TEST(a_program_may_connect_its_qps_itself),
		CM_TEST(rights_that_a_qp_was_given_stay),
		CM_TEST(default_rights_do_not_outlast_their_connection),
		CM_TEST(a_lookup_finds_a_datagram_qp),
	};

	profile = "full";
	int failed = cmocka_run_group_tests_name("connections", tests, open_nodes, nodes_close);

	profile = "connectx";
	return failed + cmocka_run_group_tests_name("connections, as a ConnectX", tests, open_nodes,
						    nodes_close);
}
