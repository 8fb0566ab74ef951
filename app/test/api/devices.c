/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening devices: arguments, shares, progress, firmware pages, and doing it again and again. */
#include <dirent.h>
#include <unistd.h>

#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_service.h>

#include "topics.h"

static void write_and_check(struct fixture *f)
{
	struct sluice_sge sge = end_sge(&f->a, 0, 20000);

	fill_pattern(f->a.memory, sge.length, 1);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, sge.length);
}

static void bad_arguments_are_refused_by_name(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{ "colour=red", "unknown device argument \"colour\"" },
		{ "mtu", "no value" },
		{ "mtu=1500", "mtu=1500" },
		{ "mtu=8192", "mtu=8192" },
		{ "ip=192.0.2.256", "not an IP address" },
		{ "ip=224.0.0.1", "unicast" },
		{ "shares=0", "shares=0" },
	};
	struct sluice_device *device = NULL;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(sluice_device_open(fixture_spec(cases[i][0]), &device), EINVAL,
			       cases[i][1]);
	assert_refused(sluice_device_open(fixture_spec("trace=/dev/null/trace"), &device), ENOTDIR,
		       "trace=");
	assert_refused(sluice_device_open("hard", &device), ENODEV, "\"hard\"");
	assert_null(device);
}

static void arguments_take_effect(void **state __rte_unused)
{
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_gid gid;
	struct fixture f;

	fixture_open(&f, "mtu=512,ip=2001:db8::5/64,ip=192.0.2.5");
	assert_int_equal(f.attr.mtu, 512);
	assert_ok(sluice_address_gid(f.device, 0, &gid));
	assert_string_equal(sluice_gid_format(&gid, text), "2001:db8::5");
	assert_ok(sluice_address_gid(f.device, 1, &gid));
	assert_string_equal(sluice_gid_format(&gid, text), "192.0.2.5");
	fixture_pair(&f, NULL, NULL, NULL);
	write_and_check(&f);
	fixture_close(&f);
}

static void the_list_starts_with_the_software_hca(void **state __rte_unused)
{
	struct sluice_device_entry entry;

	assert_true(sluice_device_list(&entry, 1) >= 1);
	assert_int_equal(sluice_device_list(NULL, 0), sluice_device_list(&entry, 1));
	assert_string_equal(entry.name, "soft");
}

static void a_port_with_small_buffers_refuses_a_large_mtu(void **state __rte_unused)
{
	static const char port[] =
		"port=[net_memif0,role=server,socket=/sluice-test-%d,bsize=2048]%s";
	struct sluice_device *device;
	char arguments[160];
	struct fixture f;

	fixture_needs_inproc_device();
	(void)snprintf(arguments, sizeof(arguments), port, getpid(), ",mtu=4096");
	assert_refused(sluice_device_open(fixture_spec(arguments), &device), EINVAL, "bsize");
	(void)snprintf(arguments, sizeof(arguments), port, getpid(), "");
	fixture_open(&f, arguments);
	assert_int_equal(f.attr.mtu, 1024);
	assert_refused(sluice_device_await_link(f.device, 1), ETIMEDOUT, "still down");
	fixture_close(&f);
}

static void jumbo_frames_have_to_be_asked_for(void **state __rte_unused)
{
	struct fixture f;

	fixture_needs_inproc_device();
	fixture_skip_on("cx5-vf", "cannot raise its port's MTU");
	for (int asked = 0; asked < 2; asked++) {
		fixture_open(&f, asked ? "port=[net_null0,no-rx=1],mtu=2048"
				       : "port=[net_null0,no-rx=1]");
		assert_int_equal(f.attr.mtu, asked ? 2048 : 1024);
		fixture_close(&f);
	}
}

static void the_extension_counters_go_with_the_identity(void **state __rte_unused)
{
	struct fixture f;
	uint64_t value;

	fixture_needs_inproc_device();
	for (int full = 0; full < 2; full++) {
		fixture_open(&f, full ? "profile=full" : "profile=connectx");
		assert_int_equal((f.attr.capabilities & SLUICE_CAP_SOFTWARE) != 0, full);
		assert_int_equal(sluice_device_counter(f.device, "drop_icrc", &value),
				 full ? 0 : -ENOENT);
		assert_int_equal(fixture_counter(&f, "retransmits"), 0);
		fixture_close(&f);
	}
}

static void qps_on_different_shares_reach_each_other(void **state __rte_unused)
{
	struct fixture f;
	struct sluice_qp *qp;

	fixture_open(&f, "shares=3");
	assert_int_equal(f.attr.shares, 3);
	for (uint32_t share = 0; share < 3; share++) {
		end_destroy(&f.a);
		end_destroy(&f.b);
		end_create(&f, &f.a, &(struct sluice_cq_attr){ .share = share }, NULL);
		end_create(&f, &f.b, &(struct sluice_cq_attr){ .share = (share + 1) % 3 }, NULL);
		qps_connect(f.a.qp, f.b.qp, NULL);
		write_and_check(&f);
	}
	struct sluice_qp_attr split = { .send_cq = f.a.cq, .recv_cq = f.b.cq };

	assert_refused(sluice_qp_create(f.pd, &split, &qp), EXDEV, "shares 2 and 0");
	fixture_close(&f);
}

static void service_progress_needs_no_polling(void **state __rte_unused)
{
	uint32_t services = rte_service_get_count();
	struct fixture f;

	fixture_needs_inproc_device();
	for (int round = 0; round < 2; round++) {
		fixture_open(&f, "progress=service,shares=2");
		assert_int_equal(rte_service_get_count(), services + 2);
		assert_false(f.attr.capabilities & SLUICE_CAP_INLINE_PROGRESS);
		fixture_pair(&f, &(struct sluice_cq_attr){ .share = round }, NULL, NULL);
		struct sluice_sge sge = end_sge(&f.a, 0, 1);
		uint64_t started = now_ms();

		f.a.memory[0] = 42;
		post_one(f.a.qp, fixture_request(&f, SLUICE_OP_WRITE, 1, &sge));
		while (__atomic_load_n(f.b.memory, __ATOMIC_ACQUIRE) != 42 &&
		       now_ms() - started < 60000)
			usleep(100);
		assert_int_equal(f.b.memory[0], 42);
		expect_completion(&f, f.a.cq, 1, SLUICE_SUCCESS);
		fixture_close(&f);
		assert_int_equal(rte_service_get_count(), services);
	}
}

static void polling_a_cq_that_is_never_empty_still_runs_the_device(void **state __rte_unused)
{
	enum { BACKLOG = 100 };
	struct sluice_completion got;
	struct fixture f;
	int polls = 0;

	fixture_needs_inproc_device();
	fixture_open(&f, "progress=inline");
	assert_true(f.attr.capabilities & SLUICE_CAP_INLINE_PROGRESS);
	fixture_pair(&f, NULL, NULL, NULL);
	for (int i = 0; i < BACKLOG; i++)
		post_one(f.a.qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						       .flags = SLUICE_SEND_SIGNALED });
	fixture_idle(&f, 20);
	struct sluice_sge sge = end_sge(&f.a, 0, 1);

	f.a.memory[0] = 42;
	post_one(f.a.qp, fixture_request(&f, SLUICE_OP_WRITE, 1, &sge));
	for (; f.b.memory[0] != 42 && polls < BACKLOG; polls++)
		assert_int_equal(sluice_cq_poll(f.a.cq, &got, 1), 1);
	assert_in_range(polls, 0, BACKLOG / 2);
	fixture_close(&f);
}

/* Counts the MANAGE_PAGES that give pages after the last step of bring-up that has any. */
static int late_gifts_of_pages(FILE *trace)
{
	bool initialized = false;
	char *line = NULL;
	size_t size = 0;
	int gifts = 0;

	while (getline(&line, &size, trace) > 0) {
		assert_contains(line, " out=");
		assert_contains(line, " status=0x");
		initialized |= strstr(line, "INIT_HCA in=0102") == line;
		gifts += initialized && strstr(line, "MANAGE_PAGES in=0108000000000001") == line;
	}
	assert_ptr_equal(strstr(line, "DISABLE_HCA "), line);
	free(line);
	return gifts;
}

static void the_firmware_gets_the_pages_that_it_asks_for_later(void **state __rte_unused)
{
	static struct sluice_cq *cqs[1200];
	char arguments[] = "trace=/tmp/sluice-trace-XXXXXX";
	char *path = strchr(arguments, '/');
	FILE *trace = fdopen(mkstemp(path), "r");
	struct fixture f;

	assert_non_null(trace);
	fixture_open(&f, arguments);
	unlink(path);
	for (size_t i = 0; i < COUNT_OF(cqs); i++)
		assert_ok(sluice_cq_create(f.device, &(struct sluice_cq_attr){ .depth = 1 },
					   &cqs[i]));
	fixture_pair(&f, NULL, NULL, NULL);
	write_and_check(&f);
	for (size_t i = 0; i < COUNT_OF(cqs); i++)
		assert_ok(sluice_cq_destroy(cqs[i]));
	fixture_close(&f);
	assert_true(late_gifts_of_pages(trace) > 0);
	(void)fclose(trace);
}

/* Open files and DPDK allocations. The sanitized build watches the heap. */
static unsigned int resources_held(void)
{
	DIR *files = opendir("/proc/self/fd");
	struct rte_malloc_socket_stats stats;
	unsigned int count = 0;

	while (files != NULL && readdir(files) != NULL)
		count++;
	if (files != NULL)
		closedir(files);
	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			count += stats.alloc_count;
	}
	return count;
}

static void a_device_opens_and_closes_without_leaks(void **state __rte_unused)
{
	unsigned int held = 0;
	struct fixture f;

	for (int round = 0; round < 6; round++) {
		fixture_open(&f, "");
		fixture_pair(&f, NULL, NULL, NULL);
		write_and_check(&f);
		fixture_close(&f);
		if (round == 0)
			held = resources_held();
		assert_int_equal(resources_held(), held);
	}
}

int test_devices(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_arguments_are_refused_by_name),
		cmocka_unit_test(arguments_take_effect),
		cmocka_unit_test(the_list_starts_with_the_software_hca),
		cmocka_unit_test(a_port_with_small_buffers_refuses_a_large_mtu),
		cmocka_unit_test(jumbo_frames_have_to_be_asked_for),
		cmocka_unit_test(the_extension_counters_go_with_the_identity),
		cmocka_unit_test(qps_on_different_shares_reach_each_other),
		cmocka_unit_test(service_progress_needs_no_polling),
		cmocka_unit_test(polling_a_cq_that_is_never_empty_still_runs_the_device),
		cmocka_unit_test(the_firmware_gets_the_pages_that_it_asks_for_later),
		cmocka_unit_test(a_device_opens_and_closes_without_leaks),
	};

	return cmocka_run_group_tests_name("devices", tests, NULL, NULL);
}
