/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include "../process.h"
#include "../run.h"
#include "../tests.h"

#define STEP_SECONDS 0.05
#define ANSWER_SECONDS DEFAULT_TIMEOUT_SECONDS
#define EXIT_SECONDS 15

static _Noreturn void become_worker(const struct options *options, int pairs[][2])
{
	/* The prompt hears Ctrl-C, and decides what it means. */
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(pairs[WORKER_RESULTS][1], STDOUT_FILENO);
	dup2(pairs[WORKER_ERRORS][1], STDERR_FILENO);
	for (int i = 0; i < WORKER_LINES; i++)
		close(pairs[i][0]);
	monitor_attach(pairs[WORKER_MONITOR][1]);
	forget_failure();
	locate_failures(NULL, 0);
	exit(run_test(options));
}

int worker_start(struct worker *worker, const struct options *options)
{
	int pairs[WORKER_LINES][2], made = 0;
	pid_t child = -1;

	while (made < WORKER_LINES &&
	       socketpair(AF_UNIX, made == WORKER_MONITOR ? SOCK_SEQPACKET : SOCK_STREAM, 0,
			  pairs[made]) == 0)
		made++;
	(void)fflush(NULL);
	if (made == WORKER_LINES)
		child = fork();
	if (child == 0)
		become_worker(options, pairs);
	if (child < 0)
		note_failure("cannot start the test: %s", strerror(errno));
	memset(worker, 0, sizeof(*worker));
	for (int i = 0; i < made; i++) {
		worker->lines[i] = pairs[i][0];
		close(pairs[i][1]);
		if (child < 0)
			close(pairs[i][0]);
	}
	if (child < 0)
		return -1;
	worker->process = child;
	worker->is_client = options->listen == NULL && options->test->drive != NULL;
	worker->is_endless =
		isinf(options->time) || (options->listen == NULL &&
					 options->test->kind == TEST_TARGET && options->time == 0);
	return 0;
}

static void take_packet(struct worker *worker, const char *packet)
{
	uint8_t topic = (uint8_t)packet[0];

	if (topic < VIEWS) {
		(void)snprintf(worker->views[topic], VIEW_BYTES, "%s", packet + 1);
		worker->answered[topic] = true;
	} else {
		worker->measuring = topic == TOPIC_MEASURING;
		worker->has_measured = true;
	}
}

static void take_line(struct worker *worker, enum worker_line line)
{
	char text[VIEW_BYTES];
	ssize_t bytes = read(worker->lines[line], text, sizeof(text) - 1);

	/* A test that ends with a question unread resets the socket, ahead of its last views. */
	if (bytes < 0 && (errno == EINTR || errno == ECONNRESET))
		return;
	if (bytes <= 0) {
		close(worker->lines[line]);
		worker->lines[line] = -1;
		return;
	}
	text[bytes] = '\0';
	if (line == WORKER_MONITOR) {
		take_packet(worker, text);
		return;
	}
	if (worker->line_in_use)
		(void)fputs(CLEAR_LINE, stdout);
	worker->line_in_use = false;
	(void)fflush(stdout);
	(void)fputs(text, line == WORKER_RESULTS ? stdout : stderr);
	(void)fflush(stdout);
}

static void reap(struct worker *worker)
{
	int status = 0;

	waitpid(worker->process, &status, 0);
	worker->process = 0;
	worker->measuring = false;
	if (WIFSIGNALED(status))
		note_failure("the test was ended by a signal: %s", strsignal(WTERMSIG(status)));
	worker->failed = status != 0 && !(worker->stopping && WIFEXITED(status) &&
					  WEXITSTATUS(status) == EXIT_SIGNAL_BASE + SIGINT);
}

bool worker_tend(struct worker *worker, int file, double seconds)
{
	struct pollfd files[WORKER_LINES + 1] = { [WORKER_LINES] = { file, POLLIN, 0 } };
	bool is_open = false;

	for (int i = 0; i < WORKER_LINES; i++)
		files[i] =
			(struct pollfd){ worker->process != 0 ? worker->lines[i] : -1, POLLIN, 0 };
	/* In steps, so that no signal is missed. */
	(void)poll(files, RTE_DIM(files), (int)ceil(fmax(fmin(seconds, STEP_SECONDS), 0) * 1e3));
	for (int i = 0; i < WORKER_LINES; i++) {
		if (files[i].revents != 0)
			take_line(worker, i);
		is_open |= worker->lines[i] >= 0;
	}
	if (worker->process != 0 && !is_open)
		reap(worker);
	return files[WORKER_LINES].revents != 0;
}

static void ask(const struct worker *worker, uint8_t topic)
{
	(void)send(worker->lines[WORKER_MONITOR], &topic, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

const char *worker_view(struct worker *worker, enum topic view)
{
	double deadline = seconds_now() + ANSWER_SECONDS;

	worker_tend(worker, -1, 0);
	worker->answered[view] = false;
	if (worker->measuring)
		ask(worker, view);
	while (worker->measuring && !worker->answered[view] && stop_signal == 0) {
		if (seconds_now() > deadline) {
			note_failure("the test has not answered for %d s: stop it", ANSWER_SECONDS);
			return NULL;
		}
		worker_tend(worker, -1, INFINITY);
	}
	if (worker->views[view][0] != '\0')
		return worker->views[view];
	note_failure(worker->process != 0 ? "this test has nothing to show now"
					  : "there is nothing to show: start a _bw or _lat test");
	return NULL;
}

static void await_end(struct worker *worker, double seconds, bool hears_signals)
{
	double deadline = seconds_now() + seconds;

	while (worker->process != 0 && seconds_now() < deadline &&
	       !(hears_signals && stop_signal != 0))
		worker_tend(worker, -1, INFINITY);
}

void worker_stop(struct worker *worker)
{
	static const int signals[] = { SIGINT, SIGKILL };

	worker->stopping = true;
	if (worker->process != 0 && worker->is_client && worker->has_measured) {
		ask(worker, TOPIC_STOP);
		await_end(worker, ANSWER_SECONDS, true);
	}
	for (size_t i = 0; i < RTE_DIM(signals) && worker->process != 0; i++) {
		kill(worker->process, signals[i]);
		await_end(worker, EXIT_SECONDS, false);
	}
}

int worker_take_failure(struct worker *worker)
{
	bool failed = worker->failed;

	worker->failed = false;
	return failed ? fail("the test failed") : 0;
}
