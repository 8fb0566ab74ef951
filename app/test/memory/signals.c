/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's handler of faults, beside the program's own. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "topics.h"

#define PAGE ((size_t)4096)

static uint8_t *page;
static volatile sig_atomic_t mended, passed_on;
static struct sigaction found;

static void mend(int number __rte_unused, siginfo_t *info, void *context __rte_unused)
{
	mended += info->si_addr == page && mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	passed_on++;
	found.sa_sigaction(number, info, context);
}

static void set_handler(void (*handler)(int, siginfo_t *, void *))
{
	assert_ok(sigaction(SIGSEGV,
			    &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
			    &found));
}

/* A region whose page allows nothing. */
static struct sluice_mr *register_page(const struct fixture *f)
{
	page = map_filled(NULL, PAGE, OLD);
	struct sluice_mr *mr = register_all(f, page, PAGE);

	assert_ok(mprotect(page, PAGE, PROT_NONE));
	mended = passed_on = 0;
	return mr;
}

static void release_page(struct sluice_mr *mr)
{
	assert_ok(sluice_mr_deregister(mr));
	assert_ok(munmap(page, PAGE));
}

static void each_gets_its_own_faults(void **state)
{
	set_handler(mend);
	struct sluice_mr *mr = register_page(*state);

	assert_int_equal(write_to(*state, mr, page, 8), SLUICE_REMOTE_ACCESS_ERROR);
	assert_int_equal(mended, 0);
	assert_int_equal(*(volatile uint8_t *)page, OLD);
	assert_int_equal(mended, 1);
	release_page(mr);
}

static void a_later_handler_may_pass_signals_back(void **state)
{
	set_handler(mend);
	struct sluice_mr *mr = register_page(*state);

	set_handler(pass_on);
	assert_int_equal(write_to(*state, mr, page, 100), SLUICE_REMOTE_ACCESS_ERROR);
	release_page(mr);
	mr = register_page(*state);
	assert_int_equal(*(volatile uint8_t *)page, OLD);
	assert_int_equal(passed_on, 1);
	assert_int_equal(mended, 1);
	release_page(mr);
}

static void a_fault_of_the_program_still_ends_it(void **state)
{
	(void)signal(SIGSEGV, SIG_DFL);
	struct sluice_mr *mr = register_page(*state);

	for (int is_sent = 0; is_sent < 2; is_sent++) {
		int status = 0;
		pid_t child = fork();

		if (child == 0) {
			setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
			alarm(60);
			_exit(is_sent ? raise(SIGSEGV) : *(volatile uint8_t *)page);
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
	}
	release_page(mr);
}

struct errand {
	const struct fixture *fixture;
	struct sluice_mr *mr;
	enum sluice_status status;
};

static void *write_with_signals_blocked(void *argument)
{
	struct errand *errand = argument;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	errand->status = write_to(errand->fixture, errand->mr, page, PAGE);
	return NULL;
}

static void a_thread_that_blocks_every_signal_survives(void **state)
{
	struct errand errand = { .fixture = *state, .mr = register_page(*state) };
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, write_with_signals_blocked, &errand));
	assert_ok(pthread_join(thread, NULL));
	assert_int_equal(errand.status, SLUICE_REMOTE_ACCESS_ERROR);
	release_page(errand.mr);
}

static void a_handler_or_a_mask_that_comes_later_is_noticed(void **state)
{
	struct sluice_mr *mr = register_page(*state);
	sigset_t all, before;

	assert_int_equal(write_to(*state, ((struct fixture *)*state)->b.mr,
				  ((struct fixture *)*state)->b.memory, 8),
			 SLUICE_SUCCESS);
	set_handler(mend);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	usleep(100000);
	assert_int_equal(write_to(*state, mr, page, 8), SLUICE_REMOTE_ACCESS_ERROR);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	assert_int_equal(mended, 0);
	release_page(mr);
}

static void the_last_device_gives_the_signals_back(void **state __rte_unused)
{
	struct fixture f;

	set_handler(mend);
	fixture_open(&f, "");
	release_page(register_page(&f));
	assert_ok(sigaction(SIGSEGV, NULL, &found));
	assert_true(found.sa_sigaction != mend);
	fixture_close(&f);
	assert_ok(sigaction(SIGSEGV, NULL, &found));
	assert_true(found.sa_sigaction == mend);
}

int test_signals(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_gets_its_own_faults),
		FIXTURE_TEST(a_later_handler_may_pass_signals_back),
		FIXTURE_TEST(a_fault_of_the_program_still_ends_it),
		FIXTURE_TEST(a_thread_that_blocks_every_signal_survives),
		FIXTURE_TEST(a_handler_or_a_mask_that_comes_later_is_noticed),
	};
	const struct CMUnitTest alone[] = { cmocka_unit_test(
		the_last_device_gives_the_signals_back) };

	return FIXTURE_RUN("signals", tests) +
	       cmocka_run_group_tests_name("signals, with no other device", alone, NULL, NULL);
}
