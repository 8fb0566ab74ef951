/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening the device leaves the program as it was. */
#include <getopt.h>
#include <sched.h>
#include <signal.h>

#include "ends.h"

struct snapshot {
	cpu_set_t cpus;
	bool blocked[NSIG];
	void (*handlers[NSIG])(int);
	size_t variables;
	int opterr;
};

static void take(struct snapshot *snapshot)
{
	sigset_t mask;

	memset(snapshot, 0, sizeof(*snapshot));
	assert_ok(sched_getaffinity(0, sizeof(snapshot->cpus), &snapshot->cpus));
	assert_ok(sigprocmask(SIG_BLOCK, NULL, &mask));
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action = { 0 };

		/* The device's handler of faults goes in front of the program's. */
		if (signal != SIGSEGV && signal != SIGBUS)
			sigaction(signal, NULL, &action);
		snapshot->handlers[signal] = action.sa_handler;
		snapshot->blocked[signal] = sigismember(&mask, signal) == 1;
	}
	while (environ[snapshot->variables] != NULL)
		snapshot->variables++;
	snapshot->opterr = opterr;
}

/* Any other thread that left it unblocked would take it, and end the process. */
static void check_that_a_signal_waits(int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	assert_ok(sigprocmask(SIG_BLOCK, &one, NULL));
	assert_ok(kill(getpid(), signal));
	assert_int_equal(sigwaitinfo(&one, NULL), signal);
}

int check_own_state(void)
{
	char *words[] = { (char *)"program", (char *)"operand", (char *)"-ab", (char *)"-c", NULL };
	const struct option none[] = { { 0 } };
	struct snapshot before, after;
	struct end a, b;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	assert_int_equal(getopt_long(4, words, "abc", none, NULL), 'a');
	take(&before);
	ends_pair(&a, &b);
	end_check_traffic(&a, 1);
	assert_null(ibv_create_cq(a.context, 0, NULL, NULL, 0));
	assert_null(ibv_reg_mr(a.pd, NULL, 8, 0));
	take(&after);
	assert_memory_equal(&before, &after, sizeof(before));
	assert_int_equal(getopt_long(4, words, "abc", none, NULL), 'b');
	assert_int_equal(getopt_long(4, words, "abc", none, NULL), 'c');
	assert_int_equal(getopt_long(4, words, "abc", none, NULL), -1);
	assert_string_equal(words[optind], "operand");
	check_that_a_signal_waits(SIGTERM);
	check_that_a_signal_waits(SIGUSR1);
	end_close(&a);
	end_close(&b);
	return 0;
}
