/* SPDX-License-Identifier: BSD-3-Clause */
/* The default software HCA works while its program does not poll, and keeps out when it does. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>

#include "topics.h"

#define PATIENCE_MS 60000
#define STANDBY "progress=standby"
#define STANDBY_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

static const struct sluice_qp_params no_timeout = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT };
static struct fixture near, far;
static char folder[32];

static int setup(void **state)
{
	(void)state;
	fixture_needs_inproc_device();
	(void)snprintf(folder, sizeof(folder), "/tmp/sluice-test-XXXXXX");
	assert_non_null(mkdtemp(folder));
	return 0;
}

static int teardown(void **state)
{
	(void)state;
	fixture_close(&near);
	fixture_close(&far);
	near = far = (struct fixture){ 0 };
	assert_ok(rmdir(folder));
	return 0;
}

static void open_on(struct fixture *fixture, const char *link, const char *more)
{
	char arguments[256];

	(void)snprintf(arguments, sizeof(arguments), "%s=%s%s", link, folder, more);
	fixture_open(fixture, arguments);
}

static void connect_near_to_far(const struct sluice_cq_attr *far_cq,
				const struct sluice_qp_params *params)
{
	end_create(&near, &near.a, NULL, NULL);
	end_create(&far, &far.a, far_cq, NULL);
	qps_connect(near.a.qp, far.a.qp, params);
}

static void post_write(const struct end *from, const struct end *to, uint32_t length)
{
	struct sluice_sge sge = end_sge(from, 0, length);

	post_one(from->qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						 .flags = SLUICE_SEND_SIGNALED,
						 .sges = &sge,
						 .sge_count = 1,
						 .remote_address = (uintptr_t)to->memory,
						 .rkey = sluice_mr_rkey(to->mr) });
}

/* Nothing here runs the far device. The READ brings the bytes back without touching its memory. */
static void write_and_read_back(uint32_t seed)
{
	const uint32_t half = END_BYTES / 2;
	struct sluice_sge sge = end_sge(&near.a, half, half);

	fill_pattern(near.a.memory, half, seed);
	post_write(&near.a, &far.a, half);
	expect_completion(&near, near.a.cq, 0, SLUICE_SUCCESS);
	post_one(near.a.qp, (struct sluice_send){ .opcode = SLUICE_OP_READ,
						  .flags = SLUICE_SEND_SIGNALED,
						  .sges = &sge,
						  .sge_count = 1,
						  .remote_address = (uintptr_t)far.a.memory,
						  .rkey = sluice_mr_rkey(far.a.mr) });
	expect_completion(&near, near.a.cq, 0, SLUICE_SUCCESS);
	assert_ok(memcmp(near.a.memory, near.a.memory + half, half));
}

static pid_t find_standby(void)
{
	return find_thread("sluice-standby");
}

static uint64_t status_of(pid_t thread, const char *field, int base)
{
	char line[256];
	uint64_t value = UINT64_MAX;

	(void)snprintf(line, sizeof(line), "/proc/self/task/%d/status", thread);
	FILE *file = fopen(line, "re");

	assert_non_null(file);
	while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, field, strlen(field)) == 0)
			value = strtoull(line + strlen(field) + 1, NULL, base);
	}
	if (file != NULL)
		(void)fclose(file);
	assert_true(value != UINT64_MAX);
	return value;
}

/* The kernel lists a thread for a moment after it has been joined. */
static void await_no_standby(void)
{
	for (uint64_t started = now_ms(); find_standby() != 0; usleep(100))
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
}

static void await_stillness(const struct fixture *fixture)
{
	uint64_t started = now_ms(), rounds;

	do {
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
		rounds = sluice_device_rounds(fixture->device, 0);
		usleep(50000);
	} while (sluice_device_rounds(fixture->device, 0) != rounds);
}

static void by_default_every_share_answers_unpolled(void **state)
{
	char spec[128];

	(void)state;
	open_on(&near, "local", ",progress=inline,shares=3");
	(void)snprintf(spec, sizeof(spec), "soft,local=%s,shares=3", folder);
	assert_ok(sluice_device_open(spec, &far.device));
	assert_ok(sluice_pd_create(far.device, &far.pd));
	for (uint32_t share = 0; share < 3; share++) {
		connect_near_to_far(&(struct sluice_cq_attr){ .share = share }, &no_timeout);
		write_and_read_back(share);
		end_destroy(&near.a);
		end_destroy(&far.a);
	}
}

static void it_answers_over_memif(void **state)
{
	(void)state;
	open_on(&far, "memif", "/link,role=server,ip=192.0.2.1/24," STANDBY);
	open_on(&near, "memif", "/link,role=client,ip=192.0.2.2/24,progress=inline");
	assert_ok(sluice_device_await_link(near.device, PATIENCE_MS));
	connect_near_to_far(NULL, NULL);
	write_and_read_back(1);
}

/* Each change of hands needs the standby to notice it. */
static void it_takes_over_again_and_again(void **state)
{
	(void)state;
	open_on(&near, "local", ",progress=inline");
	open_on(&far, "local", "," STANDBY);
	connect_near_to_far(NULL, &no_timeout);
	for (uint32_t i = 0; i < 12; i++) {
		for (uint32_t polls = 0; polls < 16u << i; polls++)
			sluice_device_progress(far.device, 0);
		if (i % 3 == 0)
			assert_ok(sluice_device_wait(far.device, 0, 1));
		write_and_read_back(i);
	}
}

static void await_firing(struct sluice_notifier *notifier)
{
	struct pollfd wait = { .fd = sluice_notifier_fd(notifier), .events = POLLIN };
	struct sluice_cq *cq;

	while (sluice_notifier_poll(notifier, &cq, 1) == 0)
		assert_int_equal(poll(&wait, 1, PATIENCE_MS), 1);
}

/* The second time the peer is in RESET, so only the timers can end the request. */
static void posts_and_timers_need_no_poll(void **state)
{
	const struct sluice_qp_params brief = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 10 };
	struct sluice_notifier *notifier;
	struct sluice_completion completion;

	(void)state;
	fixture_open(&near, STANDBY);
	assert_ok(sluice_notifier_create(near.device, 0, &notifier));
	fixture_pair(&near, &(struct sluice_cq_attr){ .notifier = notifier }, NULL, &brief);
	for (int status = SLUICE_SUCCESS; status <= SLUICE_RETRY_EXCEEDED;
	     status += SLUICE_RETRY_EXCEEDED) {
		await_stillness(&near);
		assert_ok(sluice_cq_arm(near.a.cq, 0));
		post_write(&near.a, &near.b, 8);
		await_firing(notifier);
		assert_int_equal(sluice_cq_poll(near.a.cq, &completion, 1), 1);
		assert_int_equal(completion.status, status);
		assert_ok(sluice_qp_modify(near.b.qp, SLUICE_QP_RESET, NULL));
	}
	end_destroy(&near.a);
	end_destroy(&near.b);
	assert_ok(sluice_notifier_destroy(notifier));
}

static int fall_asleep(const struct fixture *fixture)
{
	uint64_t started = now_ms(), timeout_ns;
	int fd;

	while ((fd = sluice_device_sleep_begin(fixture->device, 0, &timeout_ns)) == -EAGAIN)
		fixture_wait(fixture, started);
	assert_true(fd >= 0);
	return fd;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static void it_takes_neither_a_sleepers_place_nor_its_wake_up(void **state)
{
	(void)state;
	open_on(&near, "local", ",progress=inline");
	open_on(&far, "local", "," STANDBY);
	connect_near_to_far(NULL, &no_timeout);
	await_stillness(&far);
	sluice_device_wake(far.device, 0);
	await_stillness(&far);
	assert_true(is_readable(fall_asleep(&far)));
	sluice_device_sleep_end(far.device, 0);

	/* A sleeper that does not come back is no better than none. */
	int fd = fall_asleep(&far);

	write_and_read_back(1);
	for (uint64_t started = now_ms(); !is_readable(fd); usleep(100))
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
	sluice_device_sleep_end(far.device, 0);
}

static void an_idle_standby_does_not_wake(void **state)
{
	(void)state;
	await_no_standby();
	open_on(&near, "local", ",progress=inline");
	open_on(&far, "local", "," STANDBY);
	connect_near_to_far(NULL, &no_timeout);
	write_and_read_back(1);
	pid_t thread = find_standby();
	uint64_t started = now_ms(), sleeps, rounds;

	do {
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
		sleeps = status_of(thread, "voluntary_ctxt_switches", 10);
		rounds = sluice_device_rounds(far.device, 0);
		usleep(300000);
	} while (status_of(thread, "voluntary_ctxt_switches", 10) != sleeps ||
		 sluice_device_rounds(far.device, 0) != rounds);
}

/* A poller that loses its CPU is rightly taken over from, so one undisturbed stretch is enough. */
static void it_keeps_out_of_a_share_that_is_polled(void **state)
{
	uint64_t started = now_ms(), polls, rounds;

	(void)state;
	fixture_open(&near, STANDBY ",port=[net_null_standby,no-rx=1]");
	do {
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
		rounds = sluice_device_rounds(near.device, 0);
		polls = 0;
		for (uint64_t began = now_ms(); now_ms() - began < 25; polls++)
			sluice_device_progress(near.device, 0);
	} while (sluice_device_rounds(near.device, 0) != rounds + polls);
}

static void the_thread_takes_only_faults_and_leaves_the_openers_cpu(void **state)
{
	cpu_set_t all, pinned = rte_lcore_cpuset(rte_lcore_id()), given;

	(void)state;
	await_no_standby();
	assert_ok(sched_getaffinity(0, sizeof(all), &all));
	assert_ok(sched_setaffinity(0, sizeof(pinned), &pinned));
	fixture_open(&near, STANDBY);
	assert_ok(sched_setaffinity(0, sizeof(all), &all));
	await_stillness(&near);
	assert_ok(sched_getaffinity(find_standby(), sizeof(given), &given));
	assert_true(CPU_COUNT(&all) == 1 || !CPU_EQUAL(&given, &pinned));
	for (uint64_t started = now_ms(); sluice_device_rounds(near.device, 0) == 0; usleep(100))
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
	uint64_t blocked = status_of(find_standby(), "SigBlk", 16) << 1;

	assert_true(blocked >> SIGINT & blocked >> SIGALRM & 1);
	assert_false((blocked >> SIGSEGV | blocked >> SIGBUS) & 1);
}

static uint16_t start_null_port(struct rte_mempool *pool)
{
	uint16_t port;

	assert_ok(rte_dev_probe("net_null_shared,no-rx=1"));
	assert_ok(rte_eth_dev_get_port_by_name("net_null_shared", &port));
	assert_ok(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){ 0 }));
	assert_ok(rte_eth_rx_queue_setup(port, 0, 64, SOCKET_ID_ANY, NULL, pool));
	assert_ok(rte_eth_tx_queue_setup(port, 0, 64, SOCKET_ID_ANY, NULL));
	assert_ok(rte_eth_dev_start(port));
	return port;
}

static void await_counter(const char *name, bool reads_port)
{
	for (uint64_t started = now_ms(); fixture_counter(&near, name) == 0; usleep(1000)) {
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);
		if (reads_port)
			assert_ok(sluice_port_take(near.device, 0, NULL, 0, 0));
	}
}

/* The ACK might be waiting in the program's receive queue. */
static void on_a_shared_port_it_times_out_only_while_the_port_is_read(void **state)
{
	const struct sluice_qp_params brief = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 10 };
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"shared", 63, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	uint16_t port = start_null_port(pool);

	(void)state;
	await_no_standby();
	fixture_open(&near, STANDBY ",shared_port=net_null_shared,tx_queue=0");
	fixture_open(&far, "progress=inline");
	connect_near_to_far(NULL, &brief);
	post_write(&near.a, &far.a, 8);
	await_counter("tx_vport_rdma_unicast_packets", false);
	usleep(300000);
	assert_int_equal(fixture_counter(&near, "retransmitted_packets"), 0);
	await_counter("local_ack_timeout_err", true);

	assert_ok(sluice_qp_modify(near.a.qp, SLUICE_QP_RESET, NULL));
	assert_ok(rte_eth_dev_stop(port));
	assert_ok(rte_eth_dev_close(port));
	await_no_standby();
	rte_mempool_free(pool);
}

static void *lend(void *stop)
{
	struct pollfd wait = { .fd = *(int *)stop, .events = POLLIN };
	int ready;

	while ((ready = sluice_standby_run(far.device, &wait, 1, -1, 0)) == 0)
		;
	return ready == 1 && wait.revents == POLLIN ? stop : NULL;
}

static void a_program_can_lend_its_own_thread(void **state)
{
	struct pollfd many[17] = { 0 };
	int stop = eventfd(0, EFD_CLOEXEC);
	pthread_t thread;
	void *result;

	(void)state;
	open_on(&near, "local", ",progress=inline");
	open_on(&far, "local", "," STANDBY);
	connect_near_to_far(NULL, &no_timeout);
	assert_refused(sluice_standby_run(far.device, NULL, 0, 0, 0), EBUSY, "sluice_standby_stop");
	assert_ok(sluice_standby_stop(far.device));
	await_no_standby();
	assert_refused(sluice_standby_run(far.device, many, COUNT_OF(many), 0, 0), EINVAL, "epoll");
	assert_refused(sluice_standby_run(far.device, NULL, 0, 0, 2), EOPNOTSUPP, "flags");
	assert_ok(pthread_create(&thread, NULL, lend, &stop));
	write_and_read_back(1);
	assert_ok(eventfd_write(stop, 1));
	assert_ok(pthread_join(thread, &result));
	assert_non_null(result);
	close(stop);
}

int test_standby(void)
{
	const struct CMUnitTest tests[] = {
		STANDBY_TEST(by_default_every_share_answers_unpolled),
		STANDBY_TEST(it_answers_over_memif),
		STANDBY_TEST(it_takes_over_again_and_again),
		STANDBY_TEST(posts_and_timers_need_no_poll),
		STANDBY_TEST(it_takes_neither_a_sleepers_place_nor_its_wake_up),
		STANDBY_TEST(an_idle_standby_does_not_wake),
		STANDBY_TEST(it_keeps_out_of_a_share_that_is_polled),
		STANDBY_TEST(the_thread_takes_only_faults_and_leaves_the_openers_cpu),
		STANDBY_TEST(on_a_shared_port_it_times_out_only_while_the_port_is_read),
		STANDBY_TEST(a_program_can_lend_its_own_thread),
	};

	return cmocka_run_group_tests_name("standby", tests, NULL, NULL);
}
