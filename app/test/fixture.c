/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <sched.h>
#include <sys/mman.h>
#include <time.h>

#include <rte_malloc.h>
#include <rte_memory.h>

/* Long enough for an emulated guest on a busy machine. */
#define PATIENCE_MS 60000
#define QUIET_MS 5

int fixture_main(int argc, char **argv, const struct topic *topics, size_t count)
{
	return fixture_main_with_lcores(argc, argv, topics, count, 1);
}

int fixture_main_with_lcores(int argc, char **argv, const struct topic *topics, size_t count,
			     unsigned int service_lcores)
{
	cpu_set_t cpus;
	size_t ran = 0;
	int failed = 0;

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	int taken = sluice_eal_init(argc, argv, service_lcores);

	if (taken < 0)
		return EXIT_FAILURE;
	/*
	 * The EAL has pinned this thread, and programs that run side by side would share one CPU.
	 */
	sched_setaffinity(0, sizeof(cpus), &cpus);
	argc -= taken;
	argv += taken;
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	for (size_t i = 0; i < count; i++) {
		if (argc < 2 || strcmp(argv[1], topics[i].name) == 0) {
			failed += topics[i].run();
			ran++;
		}
	}
	if (ran == 0)
		print_error("there is no topic \"%s\"\n", argv[1]);
	sluice_eal_cleanup();
	return failed == 0 && ran > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const char *fixture_spec(const char *arguments)
{
	static char spec[1024];
	const char *device = getenv("SLUICE_TEST_DEVICE");

	(void)snprintf(spec, sizeof(spec), "%s%s%s",
		       device != NULL ? device : "soft,progress=inline",
		       arguments[0] != '\0' ? "," : "", arguments);
	return spec;
}

void fixture_needs_inproc_device(void)
{
	if (strncmp(fixture_spec(""), "soft", strlen("soft")) == 0)
		return;
	print_message("skipped: it needs the software HCA in this process\n");
	skip();
}

void fixture_needs(const struct fixture *fixture, uint64_t capabilities)
{
	uint64_t missing = capabilities & ~fixture->attr.capabilities;

	if (missing == 0)
		return;
	print_message("skipped: the device lacks capabilities %#llx\n",
		      (unsigned long long)missing);
	skip();
}

void fixture_skip_on(const char *card, const char *reason)
{
	const char *profile = strstr(fixture_spec(""), "profile=");

	if (profile == NULL || strcmp(profile + strlen("profile="), card) != 0)
		return;
	print_message("skipped: %s %s\n", card, reason);
	skip();
}

/* A card's link comes up late, and its event would surprise a test. A port may have no peer yet. */
static void await_cards_link(struct sluice_device *device, const char *spec)
{
	struct sluice_event event;

	if (strstr(spec, "profile=cx") == NULL || strstr(spec, "memif") != NULL)
		return;
	assert_ok(sluice_device_await_link(device, PATIENCE_MS));
	while (sluice_event_poll(device, &event) > 0)
		assert_int_equal(event.type, SLUICE_EVENT_LINK_UP);
}

void fixture_open(struct fixture *fixture, const char *arguments)
{
	*fixture = (struct fixture){ 0 };
	assert_ok(sluice_device_open(fixture_spec(arguments), &fixture->device));
	await_cards_link(fixture->device, fixture_spec(arguments));
	assert_ok(sluice_device_query(fixture->device, &fixture->attr));
	assert_ok(sluice_pd_create(fixture->device, &fixture->pd));
}

void fixture_close(struct fixture *fixture)
{
	end_destroy(&fixture->a);
	end_destroy(&fixture->b);
	assert_ok(sluice_pd_destroy(fixture->pd));
	assert_ok(sluice_device_close(fixture->device));
}

void end_create(struct fixture *fixture, struct end *end, const struct sluice_cq_attr *cq_attr,
		const struct sluice_qp_attr *qp_attr)
{
	struct sluice_qp_attr attr = qp_attr != NULL ? *qp_attr : (struct sluice_qp_attr){ 0 };

	/* The software HCA leaves a payload in its CQE only for DPDK's memory. */
	end->memory = attr.inline_receive_bytes != 0 ? rte_zmalloc(NULL, END_BYTES, 4096)
						     : mmap(NULL, END_BYTES, PROT_READ | PROT_WRITE,
							    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(end->memory, MAP_FAILED);
	assert_ok(sluice_mr_register(fixture->pd, end->memory, END_BYTES, ALL_REMOTE_ACCESS,
				     &end->mr));
	assert_ok(sluice_cq_create(fixture->device, cq_attr, &end->cq));
	attr.send_cq = end->cq;
	attr.context = end;
	if (attr.access == 0)
		attr.access = ALL_REMOTE_ACCESS;
	assert_ok(sluice_qp_create(fixture->pd, &attr, &end->qp));
}

void end_destroy(struct end *end)
{
	assert_ok(sluice_qp_destroy(end->qp));
	assert_ok(sluice_cq_destroy(end->cq));
	assert_ok(sluice_mr_deregister(end->mr));
	if (rte_mem_virt2memseg_list(end->memory) != NULL)
		rte_free(end->memory);
	else if (end->memory != NULL)
		munmap(end->memory, END_BYTES);
	*end = (struct end){ 0 };
}

void qps_connect(struct sluice_qp *a, struct sluice_qp *b, const struct sluice_qp_params *params)
{
	struct sluice_endpoint of_a;
	struct sluice_endpoint of_b;

	assert_ok(sluice_qp_endpoint(a, &of_a));
	assert_ok(sluice_qp_endpoint(b, &of_b));
	if (params != NULL && (params->mask & SLUICE_QP_PARAM_SEND_PSN) != 0)
		of_a.psn = of_b.psn = params->send_psn;
	assert_ok(sluice_qp_connect(a, &of_b, params));
	assert_ok(sluice_qp_connect(b, &of_a, params));
}

void fixture_pair(struct fixture *fixture, const struct sluice_cq_attr *cq_attr,
		  const struct sluice_qp_attr *qp_attr, const struct sluice_qp_params *params)
{
	/* A device that shares its CPU may stand still for longer than the default would wait. */
	static const struct sluice_qp_params patient = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
							 .ack_timeout = 19 };

	end_destroy(&fixture->a);
	end_destroy(&fixture->b);
	end_create(fixture, &fixture->a, cq_attr, qp_attr);
	end_create(fixture, &fixture->b, cq_attr, qp_attr);
	qps_connect(fixture->a.qp, fixture->b.qp, params != NULL ? params : &patient);
}

int fixture_group_setup(void **state)
{
	static struct fixture fixture;

	fixture_open(&fixture, "");
	*state = &fixture;
	return 0;
}

int fixture_group_teardown(void **state)
{
	if (*state != NULL)
		fixture_close(*state);
	return 0;
}

int fixture_setup(void **state)
{
	fixture_pair(*state, NULL, NULL, NULL);
	return 0;
}

int fixture_teardown(void **state)
{
	struct fixture *fixture = *state;

	end_destroy(&fixture->a);
	end_destroy(&fixture->b);
	return 0;
}

struct sluice_sge end_sge(const struct end *end, size_t offset, uint32_t length)
{
	return (struct sluice_sge){ end->memory + offset, length, sluice_mr_lkey(end->mr) };
}

struct sluice_send fixture_request(const struct fixture *fixture, enum sluice_opcode opcode,
				   uint64_t id, const struct sluice_sge *sge)
{
	return (struct sluice_send){
		.id = id,
		.opcode = opcode,
		.flags = SLUICE_SEND_SIGNALED,
		.sges = sge,
		.sge_count = 1,
		.remote_address = (uintptr_t)fixture->b.memory +
				  ((uintptr_t)sge->address - (uintptr_t)fixture->a.memory),
		.rkey = sluice_mr_rkey(fixture->b.mr),
	};
}

void post_one(struct sluice_qp *qp, struct sluice_send request)
{
	assert_int_equal(sluice_post_send(qp, &request, 1), 1);
}

void post_receive(const struct end *end, uint64_t id, size_t offset, uint32_t length)
{
	struct sluice_sge sge = end_sge(end, offset, length);
	struct sluice_recv request = { .id = id, .sges = &sge, .sge_count = 1 };

	assert_int_equal(sluice_post_recv(end->qp, &request, 1), 1);
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void fixture_wait(const struct fixture *fixture, uint64_t started_ms)
{
	uint64_t waited = now_ms() - started_ms;

	for (unsigned int share = 0; share < fixture->attr.shares; share++)
		sluice_device_progress(fixture->device, share);
	if (waited > PATIENCE_MS)
		fail_msg("nothing happened in %d ms", PATIENCE_MS);
	if (waited > 1)
		sched_yield();
}

void fixture_idle(const struct fixture *fixture, unsigned int milliseconds)
{
	uint64_t started = now_ms();

	/* By rounds as well, since this thread may be off its CPU for the whole time. */
	for (unsigned int round = 0; round < 4 || now_ms() - started <= milliseconds; round++)
		fixture_wait(fixture, started);
}

struct sluice_completion await_completion(const struct fixture *fixture, struct sluice_cq *cq)
{
	struct sluice_completion completion;
	uint64_t started = now_ms();
	int count;

	while ((count = sluice_cq_poll(cq, &completion, 1)) == 0)
		fixture_wait(fixture, started);
	assert_int_equal(count, 1);
	return completion;
}

struct sluice_completion expect_completion(const struct fixture *fixture, struct sluice_cq *cq,
					   uint64_t id, enum sluice_status status)
{
	struct sluice_completion completion = await_completion(fixture, cq);

	if (completion.status != status)
		assert_string_equal(sluice_status_text(completion.status),
				    sluice_status_text(status));
	assert_int_equal(completion.id, id);
	return completion;
}

void expect_no_completion(const struct fixture *fixture, struct sluice_cq *cq)
{
	struct sluice_completion completion;

	fixture_idle(fixture, QUIET_MS);
	assert_int_equal(sluice_cq_poll(cq, &completion, 1), 0);
}

struct sluice_event await_event(const struct fixture *fixture, enum sluice_event_type type)
{
	struct sluice_event event;
	uint64_t started = now_ms();

	while (sluice_event_poll(fixture->device, &event) != 1 || event.type != type)
		fixture_wait(fixture, started);
	return event;
}

uint64_t fixture_counter(const struct fixture *fixture, const char *name)
{
	uint64_t value = 0;

	assert_ok(sluice_device_counter(fixture->device, name, &value));
	return value;
}

void fill_pattern(uint8_t *bytes, size_t length, uint32_t seed)
{
	for (size_t i = 0; i < length; i++) {
		seed = seed * 1664525 + 1013904223;
		bytes[i] = seed >> 24 | 1;
	}
}

bool is_zero(const uint8_t *bytes, size_t length)
{
	return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}
