/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager refuses, on whichever device $SLUICE_TEST_DEVICE names. */
#include "node.h"

static struct fixture fixture;
static struct sluice_cm *cm;
static struct sluice_listener *listener;

static int start(void **state)
{
	(void)state;
	fixture_open(&fixture, "ip=" NEAR_IP "/24,ip=2001:db8::1/64");
	end_create(&fixture, &fixture.a, NULL, NULL);
	end_create(&fixture, &fixture.b, NULL, NULL);
	assert_ok(sluice_cm_create(fixture.device, &(struct sluice_cm_attr){ .max_connections = 2 },
				   &cm));
	assert_ok(sluice_cm_listen(cm, NULL, PORT, NULL, &listener));
	return 0;
}

static int stop(void **state)
{
	(void)state;
	assert_ok(sluice_cm_unlisten(listener));
	assert_ok(sluice_cm_destroy(cm));
	fixture_close(&fixture);
	return 0;
}

static int try_connect(const char *address, uint16_t port, struct sluice_cm_params params)
{
	struct sluice_connection *connection;

	return sluice_cm_connect(cm, fixture.a.qp, address, port, &params, &connection);
}

static void managers_and_listeners(void **state)
{
	struct sluice_listener *other;
	struct sluice_cm *second;

	(void)state;
	assert_refused(sluice_cm_create(fixture.device, NULL, &second), EBUSY, "Ethernet queues");
	assert_refused(sluice_cm_create(fixture.device,
					&(struct sluice_cm_attr){ .neigh = sluice_cm_neigh(cm) },
					&second),
		       EBUSY, "QP 1");
	assert_refused(sluice_cm_destroy(cm), EBUSY, "still listens");
	assert_refused(sluice_cm_listen(cm, NEAR_IP, PORT, NULL, &other), EADDRINUSE, "7174");
	assert_refused(sluice_cm_listen(cm, FAR_IP, 1, NULL, &other), EADDRNOTAVAIL, "ip=");
	assert_refused(sluice_cm_listen(cm, NULL, 0, NULL, &other), EINVAL, "port is 0");
	assert_refused(
		sluice_cm_listen(cm, NULL, 1, &(struct sluice_listen_attr){ .mtu = 1500 }, &other),
		EINVAL, "MTU is 1500");
}

static void connecting(void **state)
{
	const struct sluice_cm_params none = { 0 };
	const struct sluice_qp_params psn = { .mask = SLUICE_QP_PARAM_SEND_PSN };
	const struct sluice_qp_params retries = { .mask = SLUICE_QP_PARAM_RETRIES, .retries = 8 };

	(void)state;
	assert_refused(try_connect("example", PORT, none), EINVAL, "not an IP address");
	assert_refused(try_connect(FAR_IP, 0, none), EINVAL, "port is 0");
	assert_refused(try_connect("203.0.113.1", PORT, none), ENETUNREACH, "gateway=");
	assert_refused(try_connect("224.0.0.1", PORT, none), ENETUNREACH, "no route");
	assert_refused(try_connect("2001:db8::2", PORT, none), ENETUNREACH, "address_index 1");
	assert_refused(try_connect(FAR_IP, PORT,
				   (struct sluice_cm_params){ .private_data = fixture.a.memory,
							      .private_bytes = 57 }),
		       EINVAL, "at most 56");
	assert_refused(try_connect(FAR_IP, PORT, (struct sluice_cm_params){ .private_bytes = 1 }),
		       EINVAL, "NULL");
	assert_refused(try_connect(FAR_IP, PORT, (struct sluice_cm_params){ .attempts = 17 }),
		       EINVAL, "at most 16");
	assert_refused(try_connect(FAR_IP, PORT, (struct sluice_cm_params){ .qp = &psn }), EINVAL,
		       "itself");
	assert_refused(try_connect(FAR_IP, PORT, (struct sluice_cm_params){ .qp = &retries }),
		       EINVAL, "retries is 8");
}

static void a_refused_accept_can_be_tried_again(void **state)
{
	const struct sluice_qp_params odd = { .mask = SLUICE_QP_PARAM_ACCESS, .access = 1u << 30 };
	struct sluice_connection *client, *third;
	struct sluice_cm_event request;
	struct end other;

	(void)state;
	end_create(&fixture, &other, NULL, &(struct sluice_qp_attr){ .address_index = 1 });
	assert_ok(sluice_cm_connect(cm, fixture.a.qp, NEAR_IP, PORT, NULL, &client));
	assert_ok(sluice_cm_await_request(listener, &request, 60000));
	assert_refused(sluice_cm_connect(cm, fixture.b.qp, NEAR_IP, PORT, NULL, &third), ENOSPC,
		       "max_connections");
	assert_refused(sluice_cm_disconnect(client), ENOTCONN, "not established");
	assert_refused(sluice_cm_accept(client, fixture.b.qp, NULL), EINVAL, "not a request");
	assert_refused(sluice_cm_reject(request.connection, other.memory, 149), EINVAL,
		       "at most 148");
	assert_refused(sluice_cm_accept(request.connection, fixture.a.qp, NULL), EBUSY,
		       "has a connection");
	assert_refused(sluice_cm_accept(request.connection, other.qp, NULL), EINVAL,
		       "address_index 0");
	assert_refused(sluice_cm_accept(request.connection, fixture.b.qp,
					&(struct sluice_cm_params){ .qp = &odd }),
		       EOPNOTSUPP, "access rights");
	assert_ok(sluice_cm_accept(request.connection, fixture.b.qp, NULL));
	assert_ok(sluice_cm_await(client, NULL, 60000));
	assert_refused(try_connect(NEAR_IP, PORT, (struct sluice_cm_params){ 0 }), EISCONN,
		       "RESET");
	assert_ok(sluice_cm_release(client));
	assert_ok(sluice_cm_release(request.connection));
	end_destroy(&other);
}

int test_arguments(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(managers_and_listeners),
		cmocka_unit_test(connecting),
		cmocka_unit_test(a_refused_accept_can_be_tried_again),
	};

	return cmocka_run_group_tests_name("arguments", tests, start, stop);
}
