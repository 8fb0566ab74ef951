/* SPDX-License-Identifier: BSD-3-Clause */
/* What Sluice leaves in the process, while it runs and afterwards. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "stock.h"
#include "topics.h"

/* Allocators keep caches, which fill in the first few rounds. A leak never settles. */
/* malloc()'s caches count as in use, and random numbers make them settle at their own pace. */
#define MOST_ROUNDS 300
#define STEADY_ROUNDS 3
#define FILE_BYTES 4096

/* All but the one that follows registered memory, which has tests of its own. */
static size_t threads(void)
{
	return stock_of(STOCK_THREADS) - (find_thread("sluice-unmaps") != 0);
}

static void await_threads(size_t count)
{
	/* The kernel lists a thread for a moment after it has been joined. */
	for (uint64_t started = now_ms(); threads() != count; usleep(100))
		assert_in_range(now_ms() - started, 0, 60000);
}

/* Returns what grows with every round, or "nothing". */
static const char *leak_of(void (*round)(const char *arguments), const char *arguments)
{
	size_t before[STOCK_EXACT] = { 0 };
	const char *changed = NULL;

	for (int rounds = 0, steady = 0; rounds < MOST_ROUNDS; rounds++) {
		round(arguments);
		steady++;
		for (int i = STOCK_EXACT - 1; i >= 0; i--) {
			size_t after = stock_of(i);

			if (after != before[i]) {
				changed = resource_names[i];
				steady = 0;
			}
			before[i] = after;
		}
		if (steady == STEADY_ROUNDS)
			return "nothing";
	}
	return changed;
}

/* One of most things, with traffic. */
struct everything {
	struct fixture fixture;
	struct sluice_notifier *notifier;
	struct sluice_cm *cm;
	struct sluice_srq *srq;
};

static void open_everything(struct everything *all, const char *arguments)
{
	struct fixture *f = &all->fixture;
	struct sluice_cq *cq;

	fixture_open(f, arguments);
	assert_ok(sluice_notifier_create(f->device, 0, &all->notifier));
	assert_true(sluice_event_fd(f->device) >= 0);
	assert_ok(sluice_cm_create(f->device, NULL, &all->cm));
	assert_ok(sluice_srq_create(f->pd, &(struct sluice_srq_attr){ .depth = 8 }, &all->srq));
	fixture_pair(f, &(struct sluice_cq_attr){ .notifier = all->notifier }, NULL, NULL);
	struct sluice_sge sge = end_sge(&f->a, 0, 5000);

	assert_ok(sluice_cq_arm(f->a.cq, 0));
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_int_equal(sluice_notifier_wait(all->notifier, &cq, 1, 60000), 1);
}

static void close_everything(struct everything *all)
{
	end_destroy(&all->fixture.a);
	end_destroy(&all->fixture.b);
	assert_ok(sluice_srq_destroy(all->srq));
	assert_ok(sluice_cm_destroy(all->cm));
	assert_ok(sluice_notifier_destroy(all->notifier));
	fixture_close(&all->fixture);
}

static void open_and_close(const char *arguments)
{
	struct everything all;

	open_everything(&all, arguments);
	close_everything(&all);
}

static void fail_to_open(const char *arguments)
{
	struct sluice_device *device;

	assert_true(sluice_device_open(fixture_spec(arguments), &device) < 0);
}

static void take_signals(struct sigaction actions[NSIG], sigset_t *blocked)
{
	memset(actions, 0, NSIG * sizeof(*actions));
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &actions[number]);
	pthread_sigmask(SIG_BLOCK, NULL, blocked);
}

static void expect_no_intrusion(const char *arguments, size_t own_threads)
{
	struct sigaction before[NSIG], during[NSIG], after[NSIG];
	sigset_t blocked_before, blocked_during, blocked_after;
	size_t threads_before = threads();
	struct everything all;

	take_signals(before, &blocked_before);
	open_everything(&all, arguments);
	take_signals(during, &blocked_during);
	await_threads(threads_before + own_threads);
	close_everything(&all);
	await_threads(threads_before);
	take_signals(after, &blocked_after);
	for (int number = 1; number < NSIG; number++) {
		assert_true(during[number].sa_handler == before[number].sa_handler ||
			    number == SIGSEGV || number == SIGBUS);
		assert_true(after[number].sa_handler == before[number].sa_handler);
		assert_int_equal(sigismember(&blocked_during, number),
				 sigismember(&blocked_before, number));
	}
}

static void only_the_standby_thread_starts_and_only_faults_are_taken(void **state __rte_unused)
{
	expect_no_intrusion(self_running(), 0);
	if (device_is_local()) {
		expect_no_intrusion("progress=inline", 0);
		expect_no_intrusion("progress=standby,shares=4", 1);
	}
}

static void a_persistent_region_has_a_thread_only_if_asked(void **state __rte_unused)
{
	char path[] = "/var/tmp/sluice-test-XXXXXX";
	size_t before = threads();
	struct fixture f;
	struct sluice_mr *mr;

	fixture_needs_inproc_device();
	fixture_open(&f, "progress=inline");
	int file = mkstemp(path);

	assert_ok(ftruncate(file, FILE_BYTES));
	void *memory = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	int error =
		sluice_mr_register(f.pd, memory, FILE_BYTES, SLUICE_ACCESS_FLUSH_PERSISTENCE, &mr);

	unlink(path);
	close(file);
	if (error == 0) {
		await_threads(before);
		assert_ok(sluice_mr_start_sync_thread(mr));
		assert_ok(sluice_mr_start_sync_thread(mr));
		assert_int_equal(threads(), before + 1);
		assert_ok(sluice_mr_deregister(mr));
		await_threads(before);
	}
	munmap(memory, FILE_BYTES);
	fixture_close(&f);
	if (error != 0) {
		print_message("skipped: /var/tmp is not on a disk, or the device cannot persist\n");
		skip();
	}
}

static void opening_and_closing_leaks_nothing(void **state __rte_unused)
{
	assert_string_equal(leak_of(open_and_close, ""), "nothing");
}

static void an_open_that_fails_late_leaks_nothing(void **state __rte_unused)
{
	assert_string_equal(leak_of(fail_to_open, "ip=192.0.2.1,ip=192.0.2.1"), "nothing");
}

static void the_standby_leaks_nothing(void **state __rte_unused)
{
	fixture_needs_inproc_device();
	assert_string_equal(
		leak_of(open_and_close, "progress=standby,port=[net_pcap_tidy,tx_pcap=/dev/null]"),
		"nothing");
}

static void services_and_files_leak_nothing(void **state __rte_unused)
{
	fixture_needs_inproc_device();
	assert_string_equal(
		leak_of(open_and_close, "progress=service,shares=2,pcap=/dev/null,trace=/dev/null"),
		"nothing");
}

/* Not net_null or a memif server, which leak by themselves. */
static void a_port_leaks_nothing(void **state __rte_unused)
{
	fixture_needs_inproc_device();
	assert_string_equal(leak_of(open_and_close, "port=[net_pcap_tidy,tx_pcap=/dev/null]"),
			    "nothing");
}

static void a_local_link_leaks_nothing(void **state __rte_unused)
{
	char folder[] = "/tmp/sluice-test-XXXXXX";
	char arguments[64];

	fixture_needs_inproc_device();
	assert_non_null(mkdtemp(folder));
	(void)snprintf(arguments, sizeof(arguments), "local=%s,progress=inline", folder);
	expect_no_intrusion(arguments, 0);
	assert_string_equal(leak_of(open_and_close, arguments), "nothing");
	assert_ok(rmdir(folder));
}

static size_t resident_after_cqs(const struct fixture *f, unsigned int count)
{
	struct sluice_cq *cq;

	while (count-- > 0) {
		assert_ok(sluice_cq_create(f->device, &(struct sluice_cq_attr){ .depth = 1 }, &cq));
		assert_ok(sluice_cq_destroy(cq));
	}
	return stock_of(STOCK_PRIVATE_RESIDENT);
}

/* Each of the two tables that a CQ is in would take 128 KiB. */
static void numbers_that_go_round_take_no_memory(void **state __rte_unused)
{
	struct fixture f;

	fixture_needs_inproc_device();
	fixture_open(&f, "");
	size_t before = resident_after_cqs(&f, 100);

	assert_in_range(resident_after_cqs(&f, 16384), 0, before + (64 << 10));
	fixture_close(&f);
}

static void *hoard[MOST_ROUNDS];
static int hoarded;

static void leak(const char *what)
{
	hoard[hoarded++] = strcmp(what, "heap") == 0 ? malloc(5000) : rte_malloc(NULL, 1, 0);
}

static void a_leak_would_be_seen(void **state __rte_unused)
{
	assert_string_equal(leak_of(leak, "heap"), "heap");
	while (hoarded > 0)
		free(hoard[--hoarded]);
	assert_string_equal(leak_of(leak, "DPDK heap"), "DPDK heap");
	while (hoarded > 0)
		rte_free(hoard[--hoarded]);
}

int test_tidy(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_standby_thread_starts_and_only_faults_are_taken),
		cmocka_unit_test(a_persistent_region_has_a_thread_only_if_asked),
		cmocka_unit_test(opening_and_closing_leaks_nothing),
		cmocka_unit_test(an_open_that_fails_late_leaks_nothing),
		cmocka_unit_test(the_standby_leaks_nothing),
		cmocka_unit_test(services_and_files_leak_nothing),
		cmocka_unit_test(a_port_leaks_nothing),
		cmocka_unit_test(a_local_link_leaks_nothing),
		cmocka_unit_test(numbers_that_go_round_take_no_memory),
		cmocka_unit_test(a_leak_would_be_seen),
	};

	return cmocka_run_group_tests_name("tidy", tests, NULL, NULL);
}
