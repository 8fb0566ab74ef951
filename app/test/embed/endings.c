/* SPDX-License-Identifier: BSD-3-Clause */
/* However a program ends a QP, a device or itself, it does not crash, and its peer gets its ACKs.
 */
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal.h>

#include "topics.h"

/* More than one round answers, so that some ACKs still wait when the last message has come. */
#define QPS 100
#define PATIENCE_SECONDS 120
#define CHILD_STATUS 7
#define FORKS 3

static const struct sluice_qp_params no_timeout = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT };
static struct fixture fixture;
static struct sluice_qp *qps[QPS];
static int peer;

struct offer {
	struct sluice_endpoint endpoints[QPS];
	uint64_t address;
	uint32_t rkey;
};

static void swap(void *bytes, size_t length)
{
	assert_int_equal(send(peer, bytes, length, MSG_NOSIGNAL), length);
	assert_int_equal(recv(peer, bytes, length, MSG_WAITALL), length);
}

static void meet(void)
{
	swap(&(char){ 0 }, 1);
}

static struct offer connect_all(const char *folder, const char *progress)
{
	char arguments[128];
	struct offer offer = { 0 };

	(void)snprintf(arguments, sizeof(arguments), "local=%s,progress=%s", folder, progress);
	fixture_open(&fixture, arguments);
	end_create(&fixture, &fixture.a, NULL, NULL);
	for (int i = 0; i < QPS; i++) {
		struct sluice_qp_attr attr = { .send_cq = fixture.a.cq,
					       .send_depth = 4,
					       .recv_depth = 4,
					       .access = ALL_REMOTE_ACCESS };

		assert_ok(sluice_qp_create(fixture.pd, &attr, &qps[i]));
		assert_ok(sluice_qp_endpoint(qps[i], &offer.endpoints[i]));
		assert_int_equal(sluice_post_recv(qps[i], &(struct sluice_recv){ 0 }, 1), 1);
	}
	offer.address = (uintptr_t)fixture.a.memory;
	offer.rkey = sluice_mr_rkey(fixture.a.mr);
	swap(&offer, sizeof(offer));
	for (int i = 0; i < QPS; i++)
		assert_ok(sluice_qp_connect(qps[i], &offer.endpoints[i], &no_timeout));
	meet();
	return offer;
}

static void close_all(void)
{
	for (int i = 0; i < QPS; i++)
		assert_ok(sluice_qp_destroy(qps[i]));
	fixture_close(&fixture);
}

static void take_all_messages(void)
{
	struct sluice_completion completions[QPS];

	for (int taken = 0; taken < QPS;)
		taken += sluice_cq_poll(fixture.a.cq, completions, QPS);
}

static void await_traffic(void)
{
	uint64_t before = fixture_counter(&fixture, "rx_write_requests");

	while (fixture_counter(&fixture, "rx_write_requests") < before + 5)
		usleep(1000);
}

/* Each child has the device but not its thread, and must neither wait for that nor stop it. */
static void fork_children_that_exit(void)
{
	for (int i = 0; i < FORKS; i++) {
		int status;
		pid_t child = fork();

		if (child == 0)
			exit(sluice_standby_stop(fixture.device) == 0 ? CHILD_STATUS : 1);
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, W_EXITCODE(CHILD_STATUS, 0));
	}
	await_traffic();
}

/* The arguments are the ending, the link's folder and the way of progress. */
int ending_main(char **argv)
{
	char *eal[] = { argv[0],
			(char[]){ "--no-huge" },
			(char[]){ "-m256" },
			(char[]){ "--no-pci" },
			(char[]){ "--no-shconf" },
			(char[]){ "--no-telemetry" },
			(char[]){ "--log-level=lib.*:error" },
			(char[]){ "--" },
			NULL };
	const char *ending = argv[2];

	alarm(PATIENCE_SECONDS);
	peer = STDIN_FILENO;
	assert_true(sluice_eal_init(COUNT_OF(eal) - 1, eal, 0) >= 0);
	connect_all(argv[3], argv[4]);
	meet();
	if (strcmp(ending, "exit") == 0 || strcmp(ending, "close") == 0)
		take_all_messages();
	else
		await_traffic();
	if (strcmp(ending, "close") == 0)
		close_all();
	if (strcmp(ending, "fork") == 0)
		fork_children_that_exit();
	if (strcmp(ending, "cleanup") == 0) {
		rte_eal_cleanup();
		usleep(50000);
	}
	return CHILD_STATUS;
}

static pid_t start_child(const char *ending, char *folder, const char *progress)
{
	const char *argv[] = { "sluice-test-embed", ENDING_OPTION, ending, folder, progress, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t child;

	fixture_needs_inproc_device();
	assert_non_null(mkdtemp(folder));
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	/* The child ends with its device open, on purpose. */
	assert_ok(setenv("LSAN_OPTIONS", "detect_leaks=0", 1));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	assert_ok(posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char **)argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	peer = ends[0];
	return child;
}

/* The next member to join removes the files of one that did not leave. */
static void finish(const char *folder, int status)
{
	char arguments[128];

	close_all();
	close(peer);
	(void)snprintf(arguments, sizeof(arguments), "local=%s", folder);
	fixture_open(&fixture, arguments);
	fixture_close(&fixture);
	assert_ok(rmdir(folder));
	assert_int_equal(status, W_EXITCODE(CHILD_STATUS, 0));
}

static void expect_every_ack(const char *ending, const char *progress)
{
	char folder[] = "/tmp/sluice-test-XXXXXX";
	struct sluice_completion completions[QPS];
	pid_t child = start_child(ending, folder, progress);
	int status, succeeded = 0;

	connect_all(folder, "inline");
	for (int i = 0; i < QPS; i++)
		post_one(qps[i], (struct sluice_send){ .flags = SLUICE_SEND_SIGNALED });
	fixture_idle(&fixture, 0);
	meet();
	assert_int_equal(waitpid(child, &status, 0), child);
	fixture_idle(&fixture, 0);
	for (int i = sluice_cq_poll(fixture.a.cq, completions, QPS); i-- > 0;)
		succeeded += completions[i].status == SLUICE_SUCCESS;
	finish(folder, status);
	assert_int_equal(succeeded, QPS);
}

static void an_exit_after_the_last_completion_leaves_no_ack_unsent(void **state)
{
	(void)state;
	expect_every_ack("exit", "inline");
	expect_every_ack("exit", "standby");
}

static void destroying_the_qps_leaves_no_ack_unsent(void **state)
{
	(void)state;
	expect_every_ack("close", "inline");
}

static void expect_clean_end_under_traffic(const char *ending)
{
	char folder[] = "/tmp/sluice-test-XXXXXX";
	pid_t child = start_child(ending, folder, "standby");
	struct offer offer = connect_all(folder, "inline");
	struct sluice_sge sge = end_sge(&fixture.a, 0, END_BYTES);
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE,
				     .flags = SLUICE_SEND_SIGNALED,
				     .sges = &sge,
				     .sge_count = 1,
				     .remote_address = offer.address,
				     .rkey = offer.rkey };
	struct sluice_completion completion;
	int status;

	meet();
	while (waitpid(child, &status, WNOHANG) == 0) {
		(void)sluice_post_send(qps[0], &write, 1);
		(void)sluice_cq_poll(fixture.a.cq, &completion, 1);
	}
	finish(folder, status);
}

static void a_busy_standby_does_not_spoil_an_exit(void **state)
{
	(void)state;
	expect_clean_end_under_traffic("leave");
}

static void a_busy_standby_does_not_spoil_the_eals_cleanup(void **state)
{
	(void)state;
	expect_clean_end_under_traffic("cleanup");
}

static void a_forked_child_leaves_the_standby_alone(void **state)
{
	(void)state;
	expect_clean_end_under_traffic("fork");
}

int test_endings(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_exit_after_the_last_completion_leaves_no_ack_unsent),
		cmocka_unit_test(destroying_the_qps_leaves_no_ack_unsent),
		cmocka_unit_test(a_busy_standby_does_not_spoil_an_exit),
		cmocka_unit_test(a_busy_standby_does_not_spoil_the_eals_cleanup),
		cmocka_unit_test(a_forked_child_leaves_the_standby_alone),
	};

	return cmocka_run_group_tests_name("endings", tests, NULL, NULL);
}
