/* SPDX-License-Identifier: BSD-3-Clause */
/* Members of a local link, all in this process. */
#include <sys/resource.h>
#include <unistd.h>

#include "devargs.h"
#include "members.h"

#define QKEY 0x1234

static void every_member_reaches_every_other_by_both_addresses(void **state)
{
	(void)state;
	member_join(0, "");
	member_join(1, "shares=2");
	member_join(2, "shares=3");
	assert_string_equal(sluice_local_folder(members[0].device), folder);
	for (unsigned int n = 0; n < 2 * MEMBERS; n++) {
		struct fixture *one = &members[n % MEMBERS], *other = &members[(n + 1) % MEMBERS];

		ends_pair(one, &one->a, other, &other->b,
			  &(struct sluice_qp_attr){ .address_index = n / MEMBERS }, &no_timeout);
		/* Records of every size class, and several times round the ring. */
		for (uint32_t length = 1; length <= END_BYTES; length += length / 2 + 1) {
			write_and_check(&one->a, &other->b, length);
			write_and_check(&other->b, &one->a, length);
		}
	}
	assert_int_equal(members[0].attr.mtu, 4096);
}

static void an_address_gives_its_mac_with_no_frame_sent(void **state)
{
	static const char *const others[] = { "127.0.0.1", "10.1.2.3", "fe80::1",
					      "2001:db8::53:4cff:fe01:203" };
	struct fixture *one = member_join(0, "");
	struct fixture *other = member_join(1, "mac=02:53:4c:01:02:03");
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_neigh *neigh;
	struct sluice_gid gid;
	uint8_t mac[6];

	(void)state;
	assert_ok(sluice_neigh_create(one->device, NULL, &neigh));
	for (unsigned int index = 0; index < 2; index++) {
		assert_ok(sluice_address_gid(other->device, index, &gid));
		assert_string_equal(sluice_gid_format(&gid, text),
				    index == 0 ? "fe80::53:4cff:fe01:203" : "127.1.2.3");
		assert_int_equal(sluice_neigh_route(neigh, &gid), index);
		memset(mac, 0, sizeof(mac));
		assert_ok(sluice_neigh_resolve(neigh, index, &gid, mac));
		assert_memory_equal(mac, other->attr.mac, sizeof(mac));
		assert_int_equal(sluice_neigh_path_mtu(neigh, index, &gid), 4096);
	}
	fixture_idle(one, 1);
	fixture_idle(other, 1);
	assert_int_equal(fixture_counter(other, "drop_not_roce"), 0);
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		assert_ok(sluice_gid_parse(others[i], &gid));
		assert_int_equal(sluice_local_mac(one->device, &gid, mac), -ENOENT);
	}
	assert_ok(sluice_neigh_destroy(neigh));
}

static void a_given_address_is_found_by_broadcast_even_in_a_late_member(void **state)
{
	struct sluice_neigh *tables[MEMBERS];
	struct sluice_gid gid;
	char address[32];
	uint8_t mac[6];

	(void)state;
	for (unsigned int i = 0; i < MEMBERS; i++) {
		uint64_t started = now_ms();

		(void)snprintf(address, sizeof(address), "ip=192.0.2.%u/24", i + 1);
		assert_ok(sluice_neigh_create(member_join(i, address)->device, NULL, &tables[i]));
		assert_ok(sluice_address_gid(members[i].device, 0, &gid));
		while (sluice_neigh_resolve(tables[0], 0, &gid, mac) != 0) {
			for (unsigned int j = 0; j <= i; j++)
				sluice_neigh_poll(tables[j]);
			members_wait(started);
		}
		assert_memory_equal(mac, members[i].attr.mac, sizeof(mac));
	}
	for (unsigned int i = 0; i < MEMBERS; i++)
		assert_ok(sluice_neigh_destroy(tables[i]));
}

static void send_datagram(struct fixture *from, const struct sluice_ah_attr *to, uint32_t qpn)
{
	struct sluice_sge sge = end_sge(&from->a, 0, 4096);
	struct sluice_ah *ah;

	assert_ok(sluice_ah_create(from->pd, to, &ah));
	post_one(from->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
						   .flags = SLUICE_SEND_SIGNALED,
						   .sges = &sge,
						   .sge_count = 1,
						   .datagram = { ah, qpn, QKEY } });
	assert_ok(sluice_ah_destroy(ah));
	assert_int_equal(members_await(from->a.cq).status, SLUICE_SUCCESS);
}

static void multicast_reaches_all_and_a_stray_mac_nobody(void **state)
{
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD, .qkey = QKEY };
	struct sluice_ah_attr group = { 0 }, stray = { .mac = { 2, 0, 0, 0, 0, 9 } };

	(void)state;
	assert_ok(sluice_gid_parse("ff0e::42", &group.gid));
	assert_ok(sluice_gid_parse("fe80::9", &stray.gid));
	end_create(member_join(0, ""), &members[0].a, NULL, &attr);
	fill_pattern(members[0].a.memory, 4096, 1);
	for (unsigned int i = 1; i < MEMBERS; i++) {
		end_create(member_join(i, ""), &members[i].a, NULL, &attr);
		assert_ok(sluice_multicast_attach(members[i].a.qp, &group.gid));
		for (unsigned int j = 1; j <= i; j++)
			post_receive(&members[j].a, i, (size_t)i * 8192, 8192);
		send_datagram(&members[0], &group, SLUICE_MULTICAST_QPN);
		for (unsigned int j = 1; j <= i; j++) {
			assert_int_equal(members_await(members[j].a.cq).id, i);
			assert_ok(memcmp(members[j].a.memory + (size_t)i * 8192 + SLUICE_GRH_BYTES,
					 members[0].a.memory, 4096));
		}
	}
	send_datagram(&members[0], &stray, 0x10);
	assert_int_equal(fixture_counter(&members[0], "drop_no_member"), 1);
	for (unsigned int i = 1; i < MEMBERS; i++)
		assert_ok(sluice_multicast_detach(members[i].a.qp, &group.gid));
}

static void faults_and_the_capture_work_on_it(void **state)
{
	const struct sluice_qp_params quick = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 12 };
	char arguments[192], path[96];

	(void)state;
	(void)snprintf(path, sizeof(path), "%s/frames.pcap", folder);
	(void)snprintf(arguments, sizeof(arguments),
		       "loss=1%%,reorder=2%%,duplicate=2%%,corrupt=1%%,pcap=%s", path);
	ends_pair(member_join(0, arguments), &members[0].a, member_join(1, ""), &members[1].a, NULL,
		  &quick);
	write_and_check(&members[0].a, &members[1].a, END_BYTES);
	assert_true(fixture_counter(&members[0], "fault_lost") > 0);
	assert_true(fixture_counter(&members[1], "drop_icrc") > 0);
	FILE *capture = fopen(path, "re");

	assert_non_null(capture);
	assert_ok(fseek(capture, 0, SEEK_END));
	assert_true(ftell(capture) > END_BYTES);
	assert_ok(fclose(capture));
	assert_ok(unlink(path));
}

/* Member 0 sends member 1, which is stopped, more by UC than their ring holds. */
static void flood_a_stopped_member(unsigned int messages)
{
	struct fixture *sender = member_join(0, ""), *slow = member_join(1, "");

	ends_pair(sender, &sender->a, slow, &slow->a,
		  &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC,
					    .access = SLUICE_ACCESS_REMOTE_WRITE },
		  NULL);
	ends_pair(sender, &sender->b, member_join(2, ""), &members[2].a, NULL, &no_timeout);
	is_stopped[1] = true;
	fill_pattern(sender->a.memory, END_BYTES, 7);
	while (messages-- > 0)
		post_write(&sender->a, (uintptr_t)slow->a.memory, sluice_mr_rkey(slow->a.mr),
			   END_BYTES);
}

static void a_slow_member_holds_back_only_its_own_queues_and_loses_nothing(void **state)
{
	(void)state;
	flood_a_stopped_member(4);
	uint64_t started = now_ms();

	write_and_check(&members[0].b, &members[2].a, END_BYTES);
	is_stopped[1] = false;
	for (int i = 0; i < 4; i++)
		assert_int_equal(members_await(members[0].a.cq).status, SLUICE_SUCCESS);
	assert_int_equal(fixture_counter(&members[0], "drop_link_stalled"), 0);
	assert_true(fixture_counter(&members[0], "link_pushed_back") > 0);
	while (fixture_counter(&members[1], "rx_write_requests") < 4)
		members_wait(started);
	for (int round = 0; round < 16; round++)
		members_wait(started);
	assert_ok(memcmp(members[0].a.memory, members[1].a.memory, END_BYTES));
	assert_int_equal(fixture_counter(&members[1], "drop_unreliable"), 0);
}

static void queues_that_have_yet_to_send_wait_for_a_slow_member_too(void **state)
{
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UC,
					     .access = SLUICE_ACCESS_REMOTE_WRITE };
	struct end ends[8][2] = { 0 };

	(void)state;
	flood_a_stopped_member(1);
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		ends_pair(&members[0], &ends[i][0], &members[1], &ends[i][1], &attr, NULL);
		post_write(&ends[i][0], (uintptr_t)ends[i][1].memory, sluice_mr_rkey(ends[i][1].mr),
			   END_BYTES);
	}
	write_and_check(&members[0].b, &members[2].a, END_BYTES);
	uint64_t dropped = fixture_counter(&members[0], "drop_link_stalled");

	for (size_t i = 0; i < 2 * COUNT_OF(ends); i++)
		end_destroy(&ends[i / 2][i % 2]);
	assert_int_equal(dropped, 0);
}

/* With no retry to spare, and a timeout that is a small part of the pause. */
static const struct sluice_qp_params impatient = {
	.mask = SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RETRIES, .ack_timeout = 8
};

static void run_alone(unsigned int member, unsigned int milliseconds)
{
	for (uint64_t started = now_ms(); now_ms() - started < milliseconds;) {
		sluice_device_progress(members[member].device, 0);
		assert_ok(sluice_device_wait(members[member].device, 0, 1));
	}
}

static void time_in_which_a_member_does_not_read_never_counts(void **state)
{
	struct end *from = &members[0].a, *to = &members[1].a;

	(void)state;
	ends_pair(member_join(0, ""), from, member_join(1, ""), to, NULL, &impatient);
	for (uint32_t length = 8; length <= END_BYTES; length *= 8) {
		fill_pattern(from->memory, length, length);
		post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), length);
		run_alone(0, 30);
		run_alone(1, 10);
		assert_int_equal(members_await(from->cq).status, SLUICE_SUCCESS);
		assert_memory_equal(to->memory, from->memory, length);
	}
	assert_int_equal(fixture_counter(&members[0], "retransmitted_packets"), 0);
}

/* Its ACK waits behind far more than one round reads. */
static void nor_does_time_in_which_the_requester_is_stopped(void **state)
{
	struct end *from = &members[0].a, *to = &members[1].a;

	(void)state;
	ends_pair(member_join(0, ""), from, member_join(1, ""), to, NULL, &impatient);
	ends_pair(&members[1], &members[1].b, &members[0], &members[0].b,
		  &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC },
		  &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_MTU, .mtu = 256 });
	post_write(&members[1].b, (uintptr_t)members[0].b.memory, sluice_mr_rkey(members[0].b.mr),
		   END_BYTES / 4);
	run_alone(1, 10);
	fixture_idle(&members[1], 0);
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), 8);
	sluice_device_progress(members[0].device, 0);
	run_alone(1, 20);
	assert_int_equal(members_await(from->cq).status, SLUICE_SUCCESS);
}

static void nor_does_it_once_the_folder_has_been_cleaned(void **state)
{
	struct end *from = &members[0].a, *to = &members[1].a;
	char moved[96];

	(void)state;
	ends_pair(member_join(0, ""), from, member_join(1, ""), to, NULL, &impatient);
	write_and_check(from, to, 8);
	(void)snprintf(moved, sizeof(moved), "%s-moved", folder);
	assert_ok(rename(folder, moved));
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), 8);
	run_alone(0, 150);
	assert_ok(rename(moved, folder));
	assert_int_equal(members_await(from->cq).status, SLUICE_SUCCESS);
}

static void a_member_that_reads_and_does_not_answer_times_out(void **state)
{
	struct end *from = &members[0].a, *to = &members[1].a;

	(void)state;
	ends_pair(member_join(0, ""), from, member_join(1, ""), to, NULL, &impatient);
	assert_ok(sluice_qp_modify(to->qp, SLUICE_QP_RESET, NULL));
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), 8);
	assert_int_equal(members_await(from->cq).status, SLUICE_RETRY_EXCEEDED);
}

static void a_member_that_has_gone_is_reported_whatever_the_timeout(void **state)
{
	const struct sluice_qp_params over_an_hour = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						       .ack_timeout = 30 };
	struct end *from = &members[0].a;

	(void)state;
	ends_pair(member_join(0, ""), from, member_join(1, ""), &members[1].a, NULL, &over_an_hour);
	write_and_check(from, &members[1].a, 8);
	member_leave(1);
	post_write(from, 0, 0, 8);
	assert_int_equal(members_await(from->cq).status, SLUICE_RETRY_EXCEEDED);
}

/* Several rings' worth, first to each in turn and then by multicast. Member 1 is stopped. */
static void a_stopped_member_holds_up_no_datagram_and_misses_none(void **state)
{
	enum { DATAGRAMS = 1024 };
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD,
					     .qkey = QKEY,
					     .recv_depth = DATAGRAMS };
	struct sluice_ah_attr paths[MEMBERS] = { 0 };
	uint32_t qpns[MEMBERS] = { SLUICE_MULTICAST_QPN };

	(void)state;
	assert_ok(sluice_gid_parse("ff0e::42", &paths[0].gid));
	end_create(member_join(0, ""), &members[0].a, NULL, &attr);
	for (unsigned int i = 1; i < MEMBERS; i++) {
		struct sluice_endpoint endpoint;

		end_create(member_join(i, ""), &members[i].a,
			   &(struct sluice_cq_attr){ .depth = 2 * DATAGRAMS }, &attr);
		assert_ok(sluice_multicast_attach(members[i].a.qp, &paths[0].gid));
		assert_ok(sluice_qp_endpoint(members[i].a.qp, &endpoint));
		paths[i].gid = endpoint.gid;
		memcpy(paths[i].mac, endpoint.mac, sizeof(endpoint.mac));
		qpns[i] = endpoint.qpn;
		for (unsigned int n = 0; n < DATAGRAMS; n++)
			post_receive(&members[i].a, n, 0, 8192);
	}
	is_stopped[1] = true;
	for (unsigned int n = 0; n < DATAGRAMS; n++) {
		if (n < DATAGRAMS / 2) {
			send_datagram(&members[0], &paths[1], qpns[1]);
			send_datagram(&members[0], &paths[2], qpns[2]);
		} else {
			send_datagram(&members[0], &paths[0], qpns[0]);
		}
		assert_int_equal(members_await(members[2].a.cq).id, n);
	}
	is_stopped[1] = false;
	for (unsigned int n = 0; n < DATAGRAMS; n++)
		assert_int_equal(members_await(members[1].a.cq).id, n);
	/* What is kept for it has a bound. */
	is_stopped[1] = true;
	for (unsigned int n = 0; n < 5 * DATAGRAMS; n++)
		send_datagram(&members[0], &paths[1], qpns[1]);
	assert_in_range(fixture_counter(&members[0], "drop_link_stalled"), 1, DATAGRAMS);
	for (unsigned int i = 1; i < MEMBERS; i++)
		assert_ok(sluice_multicast_detach(members[i].a.qp, &paths[0].gid));
}

static void rings_shrink_to_a_limit_on_file_size(void **state)
{
	struct rlimit before;

	(void)state;
	ends_pair(member_join(0, ""), &members[0].a, member_join(1, ""), &members[1].a, NULL,
		  &no_timeout);
	assert_ok(getrlimit(RLIMIT_FSIZE, &before));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 24 << 10, before.rlim_max }));
	post_write(&members[0].a, (uintptr_t)members[1].a.memory, sluice_mr_rkey(members[1].a.mr),
		   8);
	for (int i = 0; i < 2; i++)
		sluice_device_progress(members[i].device, 0);
	assert_ok(setrlimit(RLIMIT_FSIZE, &before));
	assert_int_equal(members_await(members[0].a.cq).status, SLUICE_SUCCESS);
	write_and_check(&members[0].a, &members[1].a, END_BYTES);
}

static void what_a_member_sent_before_it_left_still_arrives(void **state)
{
	struct fixture *leaver = member_join(0, ""), *stayer = member_join(1, "");

	(void)state;
	ends_pair(leaver, &leaver->a, stayer, &stayer->a, NULL, &no_timeout);
	fill_pattern(leaver->a.memory, END_BYTES, 3);
	post_write(&leaver->a, (uintptr_t)stayer->a.memory, sluice_mr_rkey(stayer->a.mr), 200000);
	fixture_idle(leaver, 0);
	member_leave(0);
	fixture_idle(stayer, 0);
	fill_pattern(stayer->a.memory + END_BYTES / 2, 200000, 3);
	assert_ok(memcmp(stayer->a.memory, stayer->a.memory + END_BYTES / 2, 200000));
}

static void members_that_come_and_go_leave_no_descriptor(void **state)
{
	struct fixture *stayer = member_join(0, "");

	(void)state;
	/* The first region opens what watches for unmapping. */
	end_create(stayer, &stayer->a, NULL, NULL);
	unsigned int before = count_files("/proc/self/fd");

	for (int i = 0; i < 4; i++) {
		struct fixture *visitor = member_join(1, "shares=2,mac=02:00:00:00:00:07");

		ends_pair(stayer, &stayer->a, visitor, &visitor->a, NULL, &no_timeout);
		write_and_check(&stayer->a, &visitor->a, 100);
		member_leave(1);
	}
	fixture_idle(stayer, 0);
	assert_int_equal(count_files("/proc/self/fd"), before);
}

/* It only reads the arguments, since the default link is the user's and no test's. */
static void the_name_may_be_left_out(void **state)
{
	static const char *const spellings[] = { "local", "local=", "local=,seed=1" };
	struct devargs *args;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		assert_ok(devargs_parse(spellings[i], &args));
		assert_string_equal(devargs_text_or(args, "local", "default"), "default");
		(void)devargs_text(args, "seed");
		assert_ok(devargs_finish(args));
		devargs_free(args);
	}
}

static void a_name_is_a_folder_under_the_users_own(void **state)
{
	char arguments[64], expected[96], path[96];

	(void)state;
	(void)snprintf(arguments, sizeof(arguments), "local=%s", strrchr(folder, '/') + 1);
	(void)snprintf(expected, sizeof(expected), "/sluice-%u%s", geteuid(), strrchr(folder, '/'));
	fixture_open(&members[0], arguments);
	(void)snprintf(path, sizeof(path), "%s", sluice_local_folder(members[0].device));
	member_leave(0);
	assert_ok(rmdir(path));
	assert_contains(path, expected);
	fixture_open(&members[0], "");
	assert_null(sluice_local_folder(members[0].device));
}

int test_local(void)
{
	const struct CMUnitTest tests[] = {
		LINK_TEST(every_member_reaches_every_other_by_both_addresses),
		LINK_TEST(an_address_gives_its_mac_with_no_frame_sent),
		LINK_TEST(a_given_address_is_found_by_broadcast_even_in_a_late_member),
		LINK_TEST(multicast_reaches_all_and_a_stray_mac_nobody),
		LINK_TEST(faults_and_the_capture_work_on_it),
		LINK_TEST(a_slow_member_holds_back_only_its_own_queues_and_loses_nothing),
		LINK_TEST(queues_that_have_yet_to_send_wait_for_a_slow_member_too),
		LINK_TEST(time_in_which_a_member_does_not_read_never_counts),
		LINK_TEST(nor_does_time_in_which_the_requester_is_stopped),
		LINK_TEST(nor_does_it_once_the_folder_has_been_cleaned),
		LINK_TEST(a_member_that_reads_and_does_not_answer_times_out),
		LINK_TEST(a_member_that_has_gone_is_reported_whatever_the_timeout),
		LINK_TEST(a_stopped_member_holds_up_no_datagram_and_misses_none),
		LINK_TEST(rings_shrink_to_a_limit_on_file_size),
		LINK_TEST(what_a_member_sent_before_it_left_still_arrives),
		LINK_TEST(members_that_come_and_go_leave_no_descriptor),
		cmocka_unit_test(the_name_may_be_left_out),
		LINK_TEST(a_name_is_a_folder_under_the_users_own),
	};

	return cmocka_run_group_tests_name("local", tests, NULL, NULL);
}
