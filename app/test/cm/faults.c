/* SPDX-License-Identifier: BSD-3-Clause */
/* Many connections at once, over a link that loses, reorders, repeats and corrupts 5% of frames. */
#include "../device/random.h"
#include "node.h"

#define CALLS 96
#define REJECT_ONE_IN 4

struct call {
	struct side client;
	struct side server;
	unsigned int requests;
	unsigned int established;
	unsigned int ended;
};

static struct call calls[CALLS];

static bool is_rejected(const struct call *call)
{
	return (call - calls) % REJECT_ONE_IN == 0;
}

static void answer(const struct sluice_cm_event *request)
{
	struct call *call = &calls[request->private_data[0]];

	assert_int_equal(call->requests++, 0);
	call->server = (struct side){ .node = &far, .connection = request->connection };
	if (is_rejected(call)) {
		assert_ok(sluice_cm_reject(request->connection, NULL, 0));
		call->ended++;
		return;
	}
	end_create(&far.fixture, &call->server.end, NULL,
		   &(struct sluice_qp_attr){ .address_index = request->address_index });
	side_accept(&call->server, &(struct sluice_cm_params){ .context = call });
}

static void take_events(struct node *node)
{
	struct sluice_cm_event event;

	while (sluice_cm_poll(node->cm, &event, 1) == 1) {
		struct call *call = event.context;

		if (event.type == SLUICE_CM_REQUEST) {
			answer(&event);
		} else if (event.type == SLUICE_CM_ESTABLISHED) {
			call->established++;
		} else {
			assert_int_equal(event.status, is_rejected(call) ? -ECONNREFUSED : 0);
			assert_int_equal(event.reason,
					 is_rejected(call) ? SLUICE_CM_REASON_PROGRAM : 0);
			call->ended++;
		}
	}
}

static void run_until_both_ends_count(const unsigned int *count)
{
	for (uint64_t started = now_ms(); *count < 2; nodes_step(started)) {
		take_events(&near);
		take_events(&far);
	}
}

static void each_call_ends_as_it_should(const char *profile)
{
	const struct sluice_qp_params quick = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 11 };
	struct sluice_listener *listener;
	char arguments[2][256];

	print_message("SLUICE_TEST_SEED=%u\n", test_seed());
	(void)snprintf(arguments[0], sizeof(arguments[0]),
		       "profile=%s,ip=" NEAR_IP "/24,ip=2001:db8::1/64,loss=0.05,reorder=0.05,"
		       "duplicate=0.05,corrupt=0.05,seed=%u",
		       profile, test_seed());
	(void)snprintf(arguments[1], sizeof(arguments[1]),
		       "profile=%s,ip=" FAR_IP "/24,ip=2001:db8::2/64,mtu=2048", profile);
	nodes_open(arguments[0], arguments[1]);
	assert_ok(sluice_cm_create(near.fixture.device, NULL, &near.cm));
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, NULL, &listener));
	memset(calls, 0, sizeof(calls));
	for (uint8_t i = 0; i < CALLS; i++)
		side_connect(&calls[i].client, &near, i % 3 != 0 ? FAR_IP : "2001:db8::2",
			     &(struct sluice_cm_params){ .context = &calls[i],
							 .private_data = &i,
							 .private_bytes = 1,
							 .qp = &quick,
							 .timeout_ms = 30 });
	for (struct call *call = calls; call < calls + CALLS; call++) {
		if (is_rejected(call))
			continue;
		run_until_both_ends_count(&call->established);
		assert_int_equal(side_params(&call->client).mtu, 2048);
		assert_ok(side_operate(&call->client, &call->server, SLUICE_OP_WRITE));
		assert_ok(sluice_cm_disconnect((call - calls) % 2 != 0 ? call->client.connection
								       : call->server.connection));
	}
	for (struct call *call = calls; call < calls + CALLS; call++) {
		run_until_both_ends_count(&call->ended);
		assert_int_equal(call->established, is_rejected(call) ? 0 : 2);
		assert_int_equal(call->ended, 2);
		side_release(&call->client);
		side_release(&call->server);
	}
	expect_no_event(&far);
	assert_ok(sluice_cm_unlisten(listener));
	nodes_close(NULL);
}

static void on_the_software_hca(void **state)
{
	(void)state;
	each_call_ends_as_it_should("full");
}

static void as_a_connectx(void **state)
{
	(void)state;
	each_call_ends_as_it_should("connectx");
}

int test_faults(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(on_the_software_hca),
		cmocka_unit_test(as_a_connectx),
	};

	return cmocka_run_group_tests_name("faults", tests, NULL, NULL);
}
