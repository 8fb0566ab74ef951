/* SPDX-License-Identifier: BSD-3-Clause */
/* Two devices on a memif link. */
#include <poll.h>
#include <unistd.h>

#include <rte_bus_vdev.h>

#include "topics.h"

#define WAIT_MS 60000

struct fixture *memif_member(unsigned int role, const char *arguments)
{
	char all[256];

	(void)snprintf(all, sizeof(all), "memif=%s/link,role=%s%s", folder,
		       role == SERVER ? "server" : "client", arguments);
	fixture_open(&members[role], all);
	return &members[role];
}

static void check_between(struct fixture *one, struct fixture *other)
{
	assert_ok(sluice_device_await_link(one->device, WAIT_MS));
	assert_ok(sluice_device_await_link(other->device, WAIT_MS));
	ends_pair(one, &one->a, other, &other->a, NULL, &no_timeout);
	write_and_check(&one->a, &other->a, END_BYTES);
	write_and_check(&other->a, &one->a, END_BYTES);
}

void check_link(void)
{
	check_between(&members[SERVER], &members[CLIENT]);
}

static void await_link_down(const struct fixture *survivor)
{
	struct sluice_device_attr attr = { .link_up = true };

	for (uint64_t started = now_ms(); attr.link_up; members_wait(started))
		assert_ok(sluice_device_query(survivor->device, &attr));
}

static void the_ends_may_have_unequal_shares(void **state __rte_unused)
{
	for (unsigned int more = SERVER; more <= CLIENT; more++) {
		memif_member(SERVER, more == SERVER ? ",shares=3" : "");
		memif_member(CLIENT, more == CLIENT ? ",shares=3" : "");
		check_between(&members[!more], &members[more]);
		member_leave(CLIENT);
		member_leave(SERVER);
	}
}

static void either_end_may_go_and_come_back(void **state __rte_unused)
{
	unsigned int descriptors = 0;

	memif_member(SERVER, ",shares=2");
	memif_member(CLIENT, ",shares=2");
	for (unsigned int round = 0; round < 6; round++) {
		check_link();
		if (round == 0)
			descriptors = count_files("/proc/self/fd");
		assert_int_equal(count_files("/proc/self/fd"), descriptors);
		member_leave(round % 2);
		await_link_down(&members[!(round % 2)]);
		memif_member(round % 2, ",shares=2");
	}
}

static void a_qp_fails_at_its_first_timeout_once_the_peer_has_gone(void **state __rte_unused)
{
	struct fixture *server = memif_member(SERVER, ""), *client = memif_member(CLIENT, "");

	ends_pair(server, &server->a, client, &client->a, NULL, NULL);
	member_leave(CLIENT);
	await_link_down(server);
	post_write(&server->a, 0, 0, 8);
	assert_int_equal(members_await(server->a.cq).status, SLUICE_RETRY_EXCEEDED);
	assert_in_range(fixture_counter(server, "local_ack_timeout_err"), 0, 1);
	assert_true(fixture_counter(server, "drop_link_stalled") > 0);
}

/* The thread that polls is wherever it happens to be when the rings are taken away. */
static void a_peer_may_close_while_a_service_lcore_streams(void **state __rte_unused)
{
	struct fixture *server = memif_member(SERVER, ",progress=service");

	for (int round = 0; round < 10; round++) {
		struct fixture *client = memif_member(CLIENT, "");

		ends_pair(server, &server->a, client, &client->a, NULL, NULL);
		for (int i = 0; i < 32; i++)
			post_write(&server->a, (uintptr_t)client->a.memory,
				   sluice_mr_rkey(client->a.mr), END_BYTES);
		assert_int_equal(members_await(server->a.cq).status, SLUICE_SUCCESS);
		member_leave(CLIENT);
	}
	memif_member(CLIENT, "");
	check_link();
}

static void a_frame_wakes_a_sleeper(void **state __rte_unused)
{
	memif_member(SERVER, "");
	memif_member(CLIENT, "");
	check_link();
	for (unsigned int role = SERVER; role <= CLIENT; role++) {
		const struct fixture *sleeper = &members[role], *sender = &members[!role];
		struct pollfd wait = { .events = POLLIN };
		uint64_t started = now_ms(), timeout;

		while ((wait.fd = sluice_device_sleep_begin(sleeper->device, 0, &timeout)) < 0)
			members_wait(started);
		assert_true(timeout == SLUICE_SLEEP_FOREVER);
		assert_int_equal(poll(&wait, 1, 0), 0);
		post_write(&sender->a, (uintptr_t)sleeper->a.memory, sluice_mr_rkey(sleeper->a.mr),
			   8);
		sluice_device_progress(sender->device, 0);
		assert_int_equal(poll(&wait, 1, WAIT_MS), 1);
		sluice_device_sleep_end(sleeper->device, 0);
		assert_int_equal(members_await(sender->a.cq).status, SLUICE_SUCCESS);
	}
}

static const char *as_port(const char *arguments)
{
	static char all[256];

	(void)snprintf(all, sizeof(all), "port=[net_memif0,socket=%s/link,%s]", folder, arguments);
	return all;
}

static void a_port_takes_the_arguments_of_net_memif(void **state __rte_unused)
{
	struct sluice_device *device;

	fixture_open(&members[SERVER],
		     as_port("role=server,id=7,secret=open,bsize=8192,mac=02:00:00:00:00:07"));
	assert_int_equal(members[SERVER].attr.mtu, 4096);
	assert_int_equal(members[SERVER].attr.mac[5], 7);
	assert_int_equal(count_files(folder), 0); /* the socket is abstract */
	assert_refused(sluice_device_open(fixture_spec(as_port("id=7,secret=opens")), &device),
		       ECONNREFUSED, "the secret is wrong");
	assert_refused(sluice_device_open(fixture_spec(as_port("rsize=15")), &device), EINVAL,
		       "rsize=15");
	assert_refused(sluice_device_open(fixture_spec(as_port("role=server,id=7")), &device),
		       EADDRINUSE, "choose another path");
	fixture_open(&members[CLIENT], as_port("id=7,secret=open,rsize=2,zero-copy=yes"));
	assert_int_equal(members[CLIENT].attr.mtu, 1024);
	check_link();
}

static void servers_of_one_socket_are_told_apart_by_id(void **state __rte_unused)
{
	fixture_open(&members[2], as_port("socket-abstract=no,role=server,id=2"));
	fixture_open(&members[SERVER], as_port("socket-abstract=no,role=server,id=1"));
	fixture_open(&members[CLIENT], as_port("socket-abstract=no,id=2"));
	check_between(&members[2], &members[CLIENT]);
	member_leave(CLIENT);
	member_leave(2);
	fixture_open(&members[CLIENT], as_port("socket-abstract=no,id=1"));
	check_link();
}

static void a_port_that_dpdk_has_made_lends_its_arguments(void **state __rte_unused)
{
	char arguments[128];

	(void)snprintf(arguments, sizeof(arguments), "socket=%s/link,socket-abstract=no", folder);
	assert_ok(rte_vdev_init("net_memif_made", arguments));
	memif_member(SERVER, "");
	fixture_open(&members[CLIENT], "port=net_memif_made");
	check_link();
	member_leave(SERVER);
	await_link_down(&members[CLIENT]);
	memif_member(SERVER, "");
	check_link();
	member_leave(CLIENT);
	assert_ok(rte_vdev_uninit("net_memif_made"));
}

int test_memif(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(the_ends_may_have_unequal_shares),
		LINK_TEST(either_end_may_go_and_come_back),
		LINK_TEST(a_qp_fails_at_its_first_timeout_once_the_peer_has_gone),
		LINK_TEST(a_peer_may_close_while_a_service_lcore_streams),
		LINK_TEST(a_frame_wakes_a_sleeper),
		LINK_TEST(a_port_takes_the_arguments_of_net_memif),
		LINK_TEST(servers_of_one_socket_are_told_apart_by_id),
		LINK_TEST(a_port_that_dpdk_has_made_lends_its_arguments),
	};

	return cmocka_run_group_tests_name("memif", tests, NULL, NULL);
}
