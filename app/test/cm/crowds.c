/* SPDX-License-Identifier: BSD-3-Clause */
/* Many connections and neighbours at once, with default arguments. */
#include "node.h"

#define CONNECTIONS 10000
#define NEIGHBOURS 10000

static int start(void **state)
{
	(void)state;
	nodes_open("ip=" NEAR_IP "/8", "ip=" FAR_IP "/8");
	assert_ok(sluice_cm_create(near.fixture.device, NULL, &near.cm));
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	return 0;
}

/* Nothing is sent, so no QP need have these numbers. The server answers none before it has all. */
static void thousands_connect_in_one_burst_and_end_in_another(void **state)
{
	static struct sluice_connection *clients[CONNECTIONS], *servers[CONNECTIONS];
	struct sluice_listener *listener;

	(void)state;
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, NULL, &listener));
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		assert_ok(sluice_cm_connect(near.cm, NULL, FAR_IP, PORT,
					    &(struct sluice_cm_params){ .qpn = 2 + i },
					    &clients[i]));
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		servers[i] = expect_event(&far, SLUICE_CM_REQUEST, 0).connection;
	for (uint32_t i = 0; i < CONNECTIONS; i++) {
		assert_ok(sluice_cm_accept(servers[i], NULL,
					   &(struct sluice_cm_params){ .qpn = 2 + i }));
		assert_ok(
			sluice_cm_establish(expect_event(&near, SLUICE_CM_RESPONSE, 0).connection));
		expect_event(&near, SLUICE_CM_ESTABLISHED, 0);
		expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	}
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		assert_ok(sluice_cm_release(clients[i]));
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		assert_ok(sluice_cm_release(
			expect_event(&far, SLUICE_CM_DISCONNECTED, 0).connection));
	assert_ok(sluice_cm_unlisten(listener));
}

static struct sluice_gid neighbour(uint32_t number)
{
	struct sluice_gid gid = gid_of("192.1.0.0");

	gid.bytes[14] = number >> 8;
	gid.bytes[15] = number;
	return gid;
}

static void the_table_holds_thousands_of_neighbours(void **state)
{
	struct sluice_neigh *table = sluice_cm_neigh(near.cm);
	uint8_t mac[6];

	(void)state;
	for (uint32_t i = 0; i < NEIGHBOURS; i++) {
		struct sluice_gid gid = neighbour(i);

		assert_ok(sluice_neigh_add(table, 0, &gid, (uint8_t[]){ 2, 0, 0, 1, i >> 8, i }));
	}
	for (uint32_t i = 0; i < NEIGHBOURS; i++) {
		struct sluice_gid gid = neighbour(i);

		assert_ok(sluice_neigh_resolve(table, 0, &gid, mac));
		assert_int_equal(mac[4] << 8 | mac[5], i);
	}
}

int test_crowds(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(thousands_connect_in_one_burst_and_end_in_another),
		cmocka_unit_test(the_table_holds_thousands_of_neighbours),
	};

	return cmocka_run_group_tests_name("crowds", tests, start, nodes_close);
}
