/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_cm among processes, where Debian's programs do not go. */
#include <arpa/inet.h>
#include <ftw.h>
#include <signal.h>
#include <sys/time.h>

#include "ends.h"
#include "settings.h"

#define PORT 7471
#define NO_LISTENER 8
#define BY_PROGRAM 28
#define EXITS 3
#define MANY 5000
/* More than there are dynamic ports. */
#define PORTLESS 30000
#define AT_A_TIME 100
/* A sanitized process is many times as large. */
#ifdef __SANITIZE_ADDRESS__
#define JOB 16
#else
#define JOB 64
#endif
#define IDLE_MS 1000

static struct sockaddr *address_of(const char *text, uint16_t port)
{
	static struct sockaddr_in address;

	address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	assert_int_equal(inet_pton(AF_INET, text, &address.sin_addr), 1);
	return (struct sockaddr *)&address;
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	assert_non_null(channel);
	assert_ok(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

static void destroy(struct rdma_cm_id *id)
{
	struct rdma_event_channel *channel = id->channel;

	if (id->qp != NULL)
		rdma_destroy_qp(id);
	assert_ok(rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
}

/* Gives the ID that the event is about. */
static struct rdma_cm_id *expect(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event *event;

	assert_true(is_readable(id->channel->fd, DEADLINE_MS));
	assert_ok(rdma_get_cm_event(id->channel, &event));
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	assert_int_equal(event->status, status);
	id = event->id;
	assert_ok(rdma_ack_cm_event(event));
	return id;
}

static void give_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	assert_ok(rdma_create_qp(id, NULL, &attr));
}

static void resolve(struct rdma_cm_id *id, const char *address)
{
	assert_ok(rdma_resolve_addr(id, NULL, address_of(address, PORT), 1000));
	expect(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(id, 1000));
	expect(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

static struct rdma_cm_id *dial(const char *address)
{
	struct rdma_cm_id *id = new_id();

	resolve(id, address);
	give_qp(id);
	assert_ok(rdma_connect(id, NULL));
	return id;
}

static struct rdma_cm_id *listen_on_all(void)
{
	struct rdma_cm_id *id = new_id();

	assert_ok(rdma_bind_addr(id, address_of("0.0.0.0", PORT)));
	assert_ok(rdma_listen(id, 1));
	return id;
}

static struct rdma_cm_id *accept_one(int socket)
{
	struct rdma_cm_id *listener = listen_on_all();

	tell(socket, "", 1);
	struct rdma_cm_id *id = expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	assert_ok(rdma_migrate_id(id, rdma_create_event_channel()));
	give_qp(id);
	assert_ok(rdma_accept(id, NULL));
	expect(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	return id;
}

/* It tells the two addresses that it sees, and then ends without a word. */
static void serve_one(int socket)
{
	struct rdma_cm_id *id = accept_one(socket);
	char nothing;

	tell(socket, rdma_get_local_addr(id), sizeof(struct sockaddr_in));
	tell(socket, rdma_get_peer_addr(id), sizeof(struct sockaddr_in));
	assert_int_equal(read(socket, &nothing, 1), 0);
}

static void a_server_that_ends_or_is_killed_disconnects_and_frees_its_port(void **state)
{
	void (*const endings[])(const struct child *) = { child_kill, child_finish };
	struct sockaddr_in seen;

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct child server = child_start(serve_one);
		struct rdma_cm_id *rival = new_id();

		hear(server.socket, &seen, 1);
		assert_int_equal(rdma_bind_addr(rival, address_of("127.0.0.1", PORT)), -1);
		assert_int_equal(errno, EADDRINUSE);
		struct rdma_cm_id *id = dial("127.0.0.9");

		expect(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		hear(server.socket, &seen, sizeof(seen));
		assert_memory_equal(&seen, address_of("127.0.0.9", PORT), sizeof(seen));
		hear(server.socket, &seen, sizeof(seen));
		assert_memory_equal(&seen, rdma_get_local_addr(id), sizeof(seen));
		endings[i](&server);
		expect(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		assert_ok(rdma_disconnect(id));
		assert_ok(rdma_bind_addr(rival, address_of("127.0.0.1", PORT)));
		destroy(rival);
		destroy(id);
	}
}

static void exit_at_once(int signal)
{
	(void)signal;
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do */
}

static void exit_from_inside_a_call(int socket)
{
	struct rdma_cm_id *id = accept_one(socket);
	struct ibv_port_attr port;

	assert_true(signal(SIGALRM, exit_at_once) != SIG_ERR);
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 5000 }, NULL));
	for (;;)
		assert_ok(ibv_query_port(id->verbs, 1, &port));
}

static void a_signals_handler_may_exit(void **state)
{
	char listens;

	(void)state;
	for (int i = 0; i < EXITS; i++) {
		struct child server = child_start(exit_from_inside_a_call);

		hear(server.socket, &listens, 1);
		struct rdma_cm_id *id = dial("127.0.0.1");

		expect(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		expect(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		child_finish(&server);
		destroy(id);
	}
}

/* Nothing is sent, so no QP need have this number. */
static struct rdma_conn_param *without_qp(uint32_t number)
{
	static struct rdma_conn_param params;

	params.qp_num = 1000 + number;
	return &params;
}

static void accept_many(int socket)
{
	struct rdma_cm_id *listener = listen_on_all();
	char nothing;

	tell(socket, "", 1);
	for (uint32_t first = 0; first < MANY; first += AT_A_TIME) {
		for (uint32_t i = first; i < first + AT_A_TIME; i++)
			assert_ok(rdma_accept(expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0),
					      without_qp(i)));
		for (int i = 0; i < AT_A_TIME; i++)
			expect(listener, RDMA_CM_EVENT_ESTABLISHED, 0);
		tell(socket, "", 1);
	}
	assert_int_equal(read(socket, &nothing, 1), 0);
}

static void many_connections_are_idle_too_and_all_end_with_their_peer(void **state)
{
	struct child server = child_start(accept_many);
	struct rdma_cm_id *ids[AT_A_TIME], *first = new_id();
	char listens;

	(void)state;
	hear(server.socket, &listens, 1);
	for (uint32_t done = 0; done < MANY; done += AT_A_TIME) {
		for (int i = 0; i < AT_A_TIME; i++) {
			assert_ok(rdma_create_id(first->channel, &ids[i], NULL, RDMA_PS_TCP));
			resolve(ids[i], "127.0.0.1");
		}
		for (int i = 0; i < AT_A_TIME; i++)
			assert_ok(rdma_connect(ids[i], without_qp(done + i)));
		for (int i = 0; i < AT_A_TIME; i++)
			expect(first, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
		for (int i = 0; i < AT_A_TIME; i++)
			assert_ok(rdma_establish(ids[i]));
		hear(server.socket, &listens, 1);
	}
	uint64_t before = cpu_us();

	assert_false(is_readable(first->channel->fd, IDLE_MS));
	assert_idle(cpu_us() - before, IDLE_MS);
	child_kill(&server);
	for (int i = 0; i < MANY; i++)
		assert_ok(rdma_destroy_id(expect(first, RDMA_CM_EVENT_DISCONNECTED, 0)));
	destroy(first);
}

static void a_request_that_nobody_takes_is_rejected(void **state)
{
	struct rdma_cm_id *id = dial("127.0.0.1");

	(void)state;
	expect(id, RDMA_CM_EVENT_REJECTED, NO_LISTENER);
	destroy(id);

	struct rdma_cm_id *listener = listen_on_all();

	id = dial("127.0.0.1");
	assert_true(is_readable(listener->channel->fd, DEADLINE_MS));
	destroy(listener);
	expect(id, RDMA_CM_EVENT_REJECTED, BY_PROGRAM);
	destroy(id);
}

static void an_address_of_another_host_is_refused(void **state)
{
	struct rdma_cm_id *id = new_id();

	(void)state;
	assert_int_equal(rdma_bind_addr(id, address_of("203.0.113.77", PORT)), -1);
	assert_int_equal(errno, EADDRNOTAVAIL);
	assert_ok(rdma_resolve_addr(id, NULL, address_of("203.0.113.77", PORT), 1000));
	expect(id, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
	destroy(id);
}

static void hold_a_request(int socket)
{
	struct rdma_cm_id *listener = listen_on_all();
	char nothing;

	tell(socket, "", 1);
	expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	tell(socket, "", 1);
	assert_int_equal(read(socket, &nothing, 1), 0);
}

static void never_establish(int socket)
{
	struct rdma_cm_id *id = new_id();
	char nothing;

	resolve(id, "127.0.0.1");
	assert_ok(rdma_connect(id, without_qp(0)));
	assert_int_equal(read(socket, &nothing, 1), 0);
}

/* A timeout would give UNREACHABLE. */
static void a_peer_that_is_killed_half_way_rejects(void **state)
{
	struct child peer = child_start(hold_a_request);
	char ready;

	(void)state;
	hear(peer.socket, &ready, 1);
	struct rdma_cm_id *id = dial("127.0.0.1");

	hear(peer.socket, &ready, 1);
	child_kill(&peer);
	expect(id, RDMA_CM_EVENT_REJECTED, BY_PROGRAM);
	destroy(id);
	struct rdma_cm_id *listener = listen_on_all();

	for (int accepts = 0; accepts < 2; accepts++) {
		peer = child_start(never_establish);
		id = expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
		if (accepts)
			assert_ok(rdma_accept(id, without_qp(1)));
		child_kill(&peer);
		expect(id, RDMA_CM_EVENT_REJECTED, BY_PROGRAM);
		assert_ok(rdma_destroy_id(id));
	}
	destroy(listener);
}

static struct ibv_qp_attr attr_of(const struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr made_with;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(id->qp, &attr, IBV_QP_ACCESS_FLAGS, &made_with));
	return attr;
}

static void give_qp_with(struct rdma_cm_id *id, int rights)
{
	give_qp(id);
	if (rights >= 0)
		assert_ok(ibv_modify_qp(id->qp, &(struct ibv_qp_attr){ .qp_access_flags = rights },
					IBV_QP_ACCESS_FLAGS));
}

struct pair {
	struct rdma_cm_id *listener, *client, *server;
};

/* Rights of -1 are none given. */
static struct pair connect_pair(int rights, struct rdma_conn_param *of_client,
				struct rdma_conn_param *of_server)
{
	struct pair pair = { .listener = listen_on_all(), .client = new_id() };

	resolve(pair.client, "127.0.0.1");
	give_qp_with(pair.client, rights);
	assert_ok(rdma_connect(pair.client, of_client));
	pair.server = expect(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	assert_ok(rdma_migrate_id(pair.server, rdma_create_event_channel()));
	give_qp_with(pair.server, rights);
	assert_ok(rdma_accept(pair.server, of_server));
	expect(pair.client, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect(pair.server, RDMA_CM_EVENT_ESTABLISHED, 0);
	return pair;
}

static void destroy_pair(struct pair pair)
{
	destroy(pair.client);
	destroy(pair.server);
	destroy(pair.listener);
}

static void rights_that_a_qp_was_given_stay(void **state)
{
	static const int given[] = { IBV_ACCESS_REMOTE_READ, 0, -1 };
	const int all = EVERY_RIGHT & ~IBV_ACCESS_LOCAL_WRITE;

	(void)state;
	for (int i = 0; i < 3; i++) {
		struct pair pair = connect_pair(given[i], NULL, NULL);

		assert_int_equal(attr_of(pair.client).qp_access_flags & all, given[i] & all);
		assert_int_equal(attr_of(pair.server).qp_access_flags & all, given[i] & all);
		destroy_pair(pair);
	}
}

static void the_depths_of_the_answer_hold(void **state)
{
	struct pair pair = connect_pair(
		-1, &(struct rdma_conn_param){ 0 },
		&(struct rdma_conn_param){ .responder_resources = 1, .initiator_depth = 2 });

	(void)state;
	assert_int_equal(attr_of(pair.server).max_rd_atomic, 2);
	assert_int_equal(attr_of(pair.client).max_dest_rd_atomic, 2);
	assert_true(attr_of(pair.client).qp_access_flags & IBV_ACCESS_REMOTE_READ);
	destroy_pair(pair);
}

static void time_wait_ends_at_both_ends(void **state)
{
	struct pair pair = connect_pair(-1, NULL, NULL);

	(void)state;
	assert_ok(rdma_disconnect(pair.client));
	for (int i = 0; i < 2; i++) {
		expect(i == 0 ? pair.client : pair.server, RDMA_CM_EVENT_DISCONNECTED, 0);
		expect(i == 0 ? pair.client : pair.server, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	}
	destroy_pair(pair);
}

static void expect_request_from(struct rdma_cm_id *listener, struct sockaddr *address)
{
	struct rdma_cm_id *id = new_id();

	assert_ok(rdma_resolve_addr(id, NULL, address, 1000));
	expect(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(id, 1000));
	assert_ok(rdma_connect(id, without_qp(0)));
	assert_ok(rdma_destroy_id(expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0)));
	destroy(id);
}

static void each_ip_version_may_have_its_listener_on_one_port(void **state)
{
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(PORT) };
	struct rdma_cm_id *four = listen_on_all(), *six = new_id();

	(void)state;
	assert_int_equal(rdma_bind_addr(six, (struct sockaddr *)&ipv6), -1);
	assert_ok(rdma_set_option(six, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &(int){ 1 },
				  sizeof(int)));
	assert_ok(rdma_bind_addr(six, (struct sockaddr *)&ipv6));
	assert_ok(rdma_listen(six, 1));
	ipv6.sin6_addr = in6addr_loopback;
	expect_request_from(six, (struct sockaddr *)&ipv6);
	expect_request_from(four, address_of("127.0.0.1", PORT));
	destroy(six);
	expect_request_from(four, address_of("127.0.0.1", PORT));
	destroy(four);
}

static void use_up_the_ports(int socket)
{
	static struct rdma_cm_id *ids[PORTLESS];
	char device[64];

	hear(socket, device, sizeof(device));
	assert_ok(setenv(SETTING_DEVICE, device, 1));
	struct rdma_cm_id *listener = listen_on_all(), *late = new_id();
	struct rdma_event_channel *channel = rdma_create_event_channel();

	for (int i = 0; i < PORTLESS; i++) {
		assert_ok(rdma_create_id(channel, &ids[i], NULL, RDMA_PS_TCP));
		assert_ok(rdma_resolve_addr(ids[i], NULL, address_of("127.0.0.1", PORT), 1000));
	}
	expect_request_from(listener, address_of("127.0.0.1", PORT));
	assert_ok(rdma_listen(late, 1));
	for (int i = PORTLESS; i-- > 0;)
		assert_ok(rdma_destroy_id(ids[i]));
	rdma_destroy_event_channel(channel);
	destroy(late);
	destroy(listener);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

/* On a link of its own in memory, since so many entries are slow on a disk. */
static void ids_outnumber_the_ports(void **state)
{
	struct child child = child_start(use_up_the_ports);
	char device[64] = "soft,local=/dev/shm/sluice-ports-XXXXXX";
	const char *folder = mkdtemp(strchr(device, '/'));

	(void)state;
	assert_non_null(folder);
	tell(child.socket, device, sizeof(device));
	child_finish(&child);
	assert_ok(nftw(folder, remove_file, 2, FTW_DEPTH | FTW_PHYS));
}

/* Returns whether a connection has been established. */
static bool serve_event(struct rdma_event_channel *channel, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct rdma_cm_event *event;

	assert_true(is_readable(channel->fd, DEADLINE_MS));
	assert_ok(rdma_get_cm_event(channel, &event));
	enum rdma_cm_event_type type = event->event;
	struct rdma_cm_id *id = event->id;

	assert_ok(rdma_ack_cm_event(event));
	if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		assert_ok(rdma_resolve_route(id, 1000));
	} else if (type == RDMA_CM_EVENT_ROUTE_RESOLVED || type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		assert_ok(rdma_create_qp(id, NULL, &attr));
		assert_ok((type == RDMA_CM_EVENT_ROUTE_RESOLVED ? rdma_connect
								: rdma_accept)(id, NULL));
	} else {
		assert_string_equal(rdma_event_str(type), "RDMA_CM_EVENT_ESTABLISHED");
	}
	return type == RDMA_CM_EVENT_ESTABLISHED;
}

static void connect_to_all(int socket)
{
	struct ibv_cq *cq = ibv_create_cq(rdma_get_devices(NULL)[0], 16, NULL, NULL, 0);
	struct rdma_cm_id *id, *listener = new_id();
	uint8_t rank;

	hear(socket, &rank, 1);
	assert_ok(rdma_bind_addr(listener, address_of("0.0.0.0", PORT + rank)));
	assert_ok(rdma_listen(listener, 1));
	tell(socket, "", 1);
	hear(socket, &rank, 1);
	for (int other = 1; other < JOB; other++) {
		assert_ok(rdma_create_id(listener->channel, &id, NULL, RDMA_PS_TCP));
		assert_ok(rdma_resolve_addr(
			id, NULL, address_of("127.0.0.1", PORT + (rank + other) % JOB), 1000));
	}
	for (int established = 0; established < 2 * (JOB - 1);)
		established += serve_event(listener->channel, cq);
	tell(socket, "", 1);
	hear(socket, &rank, 1);
}

static void a_job_connects_all_to_all(void **state)
{
	struct child ranks[JOB];
	char done;

	(void)state;
	for (int rank = 0; rank < JOB; rank++)
		ranks[rank] = child_start(connect_to_all);
	for (int step = 0; step < 3; step++) {
		for (uint8_t rank = 0; rank < JOB; rank++)
			tell(ranks[rank].socket, &rank, 1);
		for (int rank = 0; rank < JOB && step < 2; rank++)
			hear(ranks[rank].socket, &done, 1);
	}
	for (int rank = 0; rank < JOB; rank++)
		child_finish(&ranks[rank]);
}

int test_connections(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_server_that_ends_or_is_killed_disconnects_and_frees_its_port),
		cmocka_unit_test(a_signals_handler_may_exit),
		cmocka_unit_test(many_connections_are_idle_too_and_all_end_with_their_peer),
		cmocka_unit_test(a_request_that_nobody_takes_is_rejected),
		cmocka_unit_test(an_address_of_another_host_is_refused),
		cmocka_unit_test(a_peer_that_is_killed_half_way_rejects),
		cmocka_unit_test(rights_that_a_qp_was_given_stay),
		cmocka_unit_test(the_depths_of_the_answer_hold),
		cmocka_unit_test(time_wait_ends_at_both_ends),
		cmocka_unit_test(each_ip_version_may_have_its_listener_on_one_port),
		cmocka_unit_test(ids_outnumber_the_ports),
		cmocka_unit_test(a_job_connects_all_to_all),
	};

	return cmocka_run_group_tests_name("connections", tests, NULL, NULL);
}
