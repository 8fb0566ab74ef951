/* SPDX-License-Identifier: BSD-3-Clause */
/* Persistent flushes in loopback, with syncs that are slow, fail, or are watched. */
#include <unistd.h>

#include "disk.h"
#include "topics.h"

#define SIGNALED SLUICE_SEND_SIGNALED
#define WRITERS 6
#define FIRST_RECORD 4096u

/* A pair of QPs, whose first end writes to a file. */
struct writer {
	struct end local;
	struct end remote;
	struct sluice_flusher *flusher;
	const struct file *file;
};

static struct fixture *fixture;
static struct writer writers[WRITERS];
static struct file file;
static struct file other_file;

static struct writer *open_writer(unsigned int index, const struct file *target,
				  uint8_t ack_timeout)
{
	struct sluice_qp_attr attr = { .access = target->region.access };
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
					   .ack_timeout = ack_timeout };
	struct writer *writer = &writers[index];

	writer->file = target;
	end_create(fixture, &writer->local, NULL, &attr);
	end_create(fixture, &writer->remote, NULL, &attr);
	qps_connect(writer->local.qp, writer->remote.qp, &params);
	fill_pattern(writer->local.memory, END_BYTES, index);
	assert_ok(sluice_flusher_create(writer->local.qp, &target->region,
					SLUICE_PLACEMENT_PERSISTENCE, &writer->flusher));
	return writer;
}

static struct writer *begin(void **state, uint8_t ack_timeout)
{
	fixture = *state;
	file_open(&file, fixture->pd);
	return open_writer(0, &file, ack_timeout);
}

static int clean_up(void **state)
{
	(void)state;
	disk_release();
	for (struct writer *writer = writers; writer < writers + WRITERS; writer++) {
		end_destroy(&writer->local);
		end_destroy(&writer->remote);
		assert_ok(sluice_flusher_destroy(writer->flusher));
		writer->flusher = NULL;
	}
	file_close(&file);
	file_close(&other_file);
	disk_reset();
	return 0;
}

static void post_write(const struct writer *writer, uint32_t offset, uint32_t length, uint64_t id)
{
	struct sluice_sge sge = end_sge(&writer->local, offset, length);

	post_one(writer->local.qp,
		 (struct sluice_send){ .id = id,
				       .opcode = SLUICE_OP_WRITE,
				       .flags = id != 0 ? SIGNALED : 0,
				       .sges = &sge,
				       .sge_count = 1,
				       .remote_address = writer->file->region.address + offset,
				       .rkey = writer->file->region.rkey });
}

static void post_flush(const struct writer *writer, uint32_t offset, uint32_t length, uint64_t id)
{
	assert_ok(sluice_flush(writer->flusher, offset, length, id, id != 0 ? SIGNALED : 0));
}

static void expect(const struct writer *writer, uint64_t id, enum sluice_status status)
{
	expect_completion(fixture, writer->local.cq, id, status);
}

static void await_counter(const char *name, uint64_t value)
{
	for (uint64_t started = now_ms(); fixture_counter(fixture, name) < value;)
		fixture_wait(fixture, started);
}

/* Only the bytes that a sync has begun to cover reach this copy. */
static uint8_t platter[FILE_BYTES];

static void copy_to_platter(const uint8_t *first, size_t length)
{
	memcpy(platter + (first - file.memory), first, length);
}

static void the_answer_waits_for_a_sync_of_the_earlier_writes(void **state)
{
	struct writer *writer = begin(state, 0);
	const uint32_t offset = 70001, length = 300000;

	memset(platter, 0, sizeof(platter));
	disk.on_sync = copy_to_platter;
	disk_hold();
	post_write(writer, offset, length, 1);
	post_flush(writer, offset, length, 2);
	disk_await_started(fixture, 1);
	expect(writer, 1, SLUICE_SUCCESS);
	expect_no_completion(fixture, writer->local.cq);
	assert_memory_equal(platter + offset, writer->local.memory + offset, length);
	assert_ptr_equal(disk.first, file.memory + offset - offset % getpagesize());
	assert_ptr_equal(disk.end, file.memory + offset + length);
	disk_release();
	expect(writer, 2, SLUICE_SUCCESS);

	assert_ok(sluice_flush_all(writer->flusher, 3, SIGNALED));
	expect(writer, 3, SLUICE_SUCCESS);
	assert_ptr_equal(disk.first, file.memory);
	assert_ptr_equal(disk.end, file.memory + FILE_BYTES);
}

/* With no thread. */
static void register_again(void)
{
	assert_ok(sluice_mr_deregister(file.mr));
	assert_ok(sluice_flush_register(fixture->pd, file.memory, FILE_BYTES,
					SLUICE_PLACEMENT_PERSISTENCE, &file.mr, &file.region));
}

static void a_lent_thread_runs_the_syncs(void **state)
{
	begin(state, 0);
	register_again();
	struct writer *writer = open_writer(1, &file, 0);
	uint64_t flushes = fixture_counter(fixture, "rx_flush_requests");

	assert_refused(sluice_mr_serve_sync(writer->local.mr, 0), EINVAL, "persistence");
	assert_refused(sluice_mr_start_sync_thread(writer->local.mr), EINVAL, "persistence");
	assert_int_equal(sluice_mr_serve_sync(file.mr, 1), 0);
	post_flush(writer, 0, 8, 1);
	await_counter("rx_flush_requests", flushes + 1);
	expect_no_completion(fixture, writer->local.cq);
	assert_int_equal(disk.started, 0);
	assert_int_equal(sluice_mr_serve_sync(file.mr, 0), 1);
	assert_int_equal(disk.ended, 1);
	expect(writer, 1, SLUICE_SUCCESS);
	assert_int_equal(sluice_mr_serve_sync(file.mr, 0), 0);
}

static void registering_is_enough(void **state)
{
	begin(state, 0);
	register_again();
	struct writer *writer = open_writer(1, &file, 0);

	for (unsigned int id = 1; id <= 3; id++) {
		post_flush(writer, 0, 8, id);
		expect(writer, id, SLUICE_SUCCESS);
		assert_int_equal(disk.ended, id);
	}
}

static void a_thread_stands_in_only_while_none_is_lent(void **state)
{
	begin(state, 0);
	register_again();
	struct writer *writer = open_writer(1, &file, 0);
	uint64_t flushes = fixture_counter(fixture, "rx_flush_requests");

	assert_int_equal(sluice_mr_serve_sync(file.mr, 0), 0);
	post_flush(writer, 0, 8, 1);
	expect(writer, 1, SLUICE_SUCCESS);
	assert_int_not_equal(disk.thread, gettid());

	assert_int_equal(sluice_mr_serve_sync(file.mr, 0), 0);
	post_flush(writer, 0, 8, 2);
	await_counter("rx_flush_requests", flushes + 2);
	expect_no_completion(fixture, writer->local.cq);
	assert_int_equal(sluice_mr_serve_sync(file.mr, 0), 1);
	assert_int_equal(disk.thread, gettid());
	expect(writer, 2, SLUICE_SUCCESS);
}

static _Thread_local time_t seconds_ahead;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = __real_clock_gettime(clock, now);

	now->tv_sec += seconds_ahead;
	return result;
}

static void flushes_fail_while_the_disk_hangs(void **state)
{
	struct writer *hung = begin(state, 0);
	struct writer *behind = open_writer(1, &file, 0);

	disk_hold();
	post_flush(hung, 0, 8, 1);
	disk_await_started(fixture, 1);
	post_flush(behind, 0, 8, 2);
	seconds_ahead = 30;
	expect_no_completion(fixture, hung->local.cq);
	seconds_ahead = 121;
	expect(hung, 1, SLUICE_REMOTE_OPERATION_ERROR);
	expect(behind, 2, SLUICE_REMOTE_OPERATION_ERROR);
	seconds_ahead = 0;

	/* Nothing was lost, so the region need not be registered again. */
	disk_release();
	post_flush(open_writer(2, &file, 0), 0, 8, 3);
	expect(&writers[2], 3, SLUICE_SUCCESS);
}

static void a_failed_sync_is_an_error_until_the_region_is_registered_again(void **state)
{
	struct writer *writer = begin(state, 0);

	disk.error = EIO;
	post_flush(writer, 0, 8, 1);
	assert_ok(sluice_atomic_write(writer->flusher, 0, 1, 2, SIGNALED));
	expect(writer, 1, SLUICE_REMOTE_OPERATION_ERROR);
	expect(writer, 2, SLUICE_FLUSHED);
	assert_true(is_zero(file.memory, 8));
	assert_ptr_equal(await_event(fixture, SLUICE_EVENT_QP_FATAL).qp, writer->remote.qp);

	/* Linux reports a lost page once, and the next msync() succeeds without it. */
	disk.error = 0;
	post_flush(open_writer(1, &file, 0), 0, 8, 3);
	expect(&writers[1], 3, SLUICE_REMOTE_OPERATION_ERROR);

	register_again();
	assert_ok(sluice_mr_start_sync_thread(file.mr));
	post_flush(open_writer(2, &file, 0), 0, 8, 4);
	expect(&writers[2], 4, SLUICE_SUCCESS);
}

static void a_slow_sync_stalls_no_other_qp(void **state)
{
	struct writer *slow = begin(state, 0);
	struct writer *neighbour = open_writer(1, &file, 0);

	file_open(&other_file, fixture->pd);
	struct writer *elsewhere = open_writer(2, &other_file, 0);

	disk_hold();
	post_flush(slow, 0, 8, 1);
	disk_await_started(fixture, 1);
	post_write(neighbour, 0, FILE_BYTES, 2);
	post_one(neighbour->local.qp,
		 flush_request(file.memory, file.mr, SLUICE_PLACEMENT_VISIBILITY, FILE_BYTES, 3));
	expect(neighbour, 2, SLUICE_SUCCESS);
	expect(neighbour, 3, SLUICE_SUCCESS);
	/* Another region's sync starts while the first is still running. */
	post_flush(elsewhere, 0, 8, 4);
	disk_await_started(fixture, 2);
	assert_int_equal(disk.ended, 0);
	disk_release();
	expect(slow, 1, SLUICE_SUCCESS);
	expect(elsewhere, 4, SLUICE_SUCCESS);
}

static void a_sync_may_outlast_every_retry(void **state)
{
	/* Eight of these timeouts are 8 ms, and each RNR NAK buys 41 ms. */
	struct writer *writer = begin(state, 8);
	uint64_t naks = fixture_counter(fixture, "rnr_nak_retry_err");

	disk_hold();
	post_write(writer, 0, FILE_BYTES / 2, 0);
	post_flush(writer, 0, FILE_BYTES / 2, 1);
	post_write(writer, FILE_BYTES / 2, FILE_BYTES / 2, 2);
	await_counter("rnr_nak_retry_err", naks + 9);
	expect_no_completion(fixture, writer->local.cq);
	disk_release();
	expect(writer, 1, SLUICE_SUCCESS);
	expect(writer, 2, SLUICE_SUCCESS);
	assert_int_equal(disk.started, 1);
	assert_memory_equal(file.memory, writer->local.memory, FILE_BYTES);
}

static void a_refusal_behind_a_slow_sync_keeps_its_reason(void **state)
{
	struct writer *writer = begin(state, 8);
	uint64_t naks = fixture_counter(fixture, "rnr_nak_retry_err");

	disk_hold();
	post_flush(writer, 0, 8, 1);
	post_write(writer, END_BYTES - 8, 8, 0);
	struct sluice_sge sge = end_sge(&writer->local, 0, 8);

	post_one(writer->local.qp, (struct sluice_send){ .id = 2,
							 .opcode = SLUICE_OP_WRITE,
							 .sges = &sge,
							 .sge_count = 1,
							 .rkey = file.region.rkey });
	await_counter("rnr_nak_retry_err", naks + 9);
	disk_release();
	expect(writer, 1, SLUICE_SUCCESS);
	expect(writer, 2, SLUICE_REMOTE_ACCESS_ERROR);
}

static void flushes_that_wait_together_share_one_sync(void **state)
{
	struct writer *first = begin(state, 0);
	uint64_t flushes = fixture_counter(fixture, "rx_flush_requests");
	uint64_t syncs = fixture_counter(fixture, "syncs");

	disk_hold();
	post_flush(first, 0, 8, 1);
	disk_await_started(fixture, 1);
	for (unsigned int i = 1; i < WRITERS; i++) {
		post_flush(open_writer(i, &file, 0), (WRITERS - i) << 16, 100, 2);
		post_flush(&writers[i], 3 << 16, 8, 3);
	}
	await_counter("rx_flush_requests", flushes + 2 * WRITERS - 1);
	/* The sync that began before them proves nothing for them. */
	disk.allowed = 1;
	expect(first, 1, SLUICE_SUCCESS);
	disk_await_started(fixture, 2);
	expect_no_completion(fixture, writers[1].local.cq);
	assert_ptr_equal(disk.first, file.memory + (1 << 16));
	assert_ptr_equal(disk.end, file.memory + ((WRITERS - 1) << 16) + 100);
	disk_release();
	for (unsigned int i = 1; i < WRITERS; i++) {
		expect(&writers[i], 2, SLUICE_SUCCESS);
		expect(&writers[i], 3, SLUICE_SUCCESS);
	}
	assert_int_equal(disk.started, 2);
	assert_int_equal(fixture_counter(fixture, "syncs") - syncs, 2);
}

static void neither_kind_of_atomic_write_passes_a_flush(void **state)
{
	struct writer *writer = begin(state, 0);

	for (uint64_t round = 1; round <= 2; round++) {
		disk_hold();
		post_flush(writer, FIRST_RECORD, 8, 0);
		assert_ok(sluice_atomic_write(writer->flusher, 0, round, round, SIGNALED));
		disk_await_started(fixture, round);
		expect_no_completion(fixture, writer->local.cq);
		assert_int_equal(*(uint64_t *)file.memory, round - 1);
		disk_release();
		assert_int_equal(
			expect_completion(fixture, writer->local.cq, round, SLUICE_SUCCESS).opcode,
			round == 1 ? SLUICE_OP_ATOMIC_WRITE : SLUICE_OP_WRITE);
		assert_int_equal(*(uint64_t *)file.memory, round);

		file.region.capabilities &= ~SLUICE_ENDPOINT_ATOMIC_WRITE;
		writer = open_writer(round, &file, 0);
	}
}

static void the_region_and_the_qp_may_go_during_a_sync(void **state)
{
	struct writer *writer = begin(state, 0);
	struct writer *destroyed = open_writer(1, &file, 0);

	disk_hold();
	post_flush(writer, 0, 8, 1);
	post_flush(destroyed, 0, 8, 2);
	disk_await_started(fixture, 1);
	end_destroy(&destroyed->remote);
	file_close(&file);
	expect(writer, 1, SLUICE_REMOTE_OPERATION_ERROR);
	expect_no_completion(fixture, destroyed->local.cq);
}

static atomic_uint torn_logs;

/* The kernel may write the tail's page at any moment, so it must never be ahead of the platter. */
static void check_tail_then_copy(const uint8_t *first, size_t length)
{
	uint64_t tail = __atomic_load_n((uint64_t *)file.memory, __ATOMIC_ACQUIRE);

	if (tail != 0 && memcmp(platter + FIRST_RECORD, writers[0].local.memory + FIRST_RECORD,
				tail - FIRST_RECORD) != 0)
		torn_logs++;
	copy_to_platter(first, length);
}

static void append_in_flights(const struct writer *writer, uint32_t flights)
{
	uint32_t tail = FIRST_RECORD;

	while (flights-- > 0) {
		for (int record = 3; record >= 0; record--) {
			uint32_t length = 1 + tail * 7919 % 9000;

			post_write(writer, tail, length, 0);
			post_flush(writer, tail, length, 0);
			tail += length;
			assert_ok(sluice_atomic_write(writer->flusher, 0, tail, 0, 0));
			post_flush(writer, 0, 8, record == 0 ? tail : 0);
		}
		expect(writer, tail, SLUICE_SUCCESS);
		assert_memory_equal(platter, &(uint64_t){ tail }, sizeof(uint64_t));
		assert_memory_equal(platter + FIRST_RECORD, writer->local.memory + FIRST_RECORD,
				    tail - FIRST_RECORD);
	}
}

static void a_log_stays_whole_over_a_faulty_link(void **state)
{
	static struct fixture faulty;
	const uint32_t flights = 20;
	void *its_state = &faulty;

	fixture_open(&faulty, "loss=0.03,duplicate=0.1,reorder=0.05,seed=4");
	memset(platter, 0, sizeof(platter));
	disk.on_sync = check_tail_then_copy;
	append_in_flights(begin(&its_state, 9), flights);
	assert_int_equal(torn_logs, 0);
	assert_true(fixture_counter(fixture, "fault_lost") > 0);
	assert_true(fixture_counter(fixture, "duplicate_request") > 0);
	assert_int_equal(fixture_counter(fixture, "rx_flush_requests"), flights * 8);
	clean_up(state);
	fixture_close(&faulty);
}

#define SYNC_TEST(test) cmocka_unit_test_teardown(test, clean_up)

int test_syncs(void)
{
	const struct CMUnitTest tests[] = {
		SYNC_TEST(the_answer_waits_for_a_sync_of_the_earlier_writes),
		SYNC_TEST(a_failed_sync_is_an_error_until_the_region_is_registered_again),
		SYNC_TEST(a_slow_sync_stalls_no_other_qp),
		SYNC_TEST(a_lent_thread_runs_the_syncs),
		SYNC_TEST(registering_is_enough),
		SYNC_TEST(a_thread_stands_in_only_while_none_is_lent),
		SYNC_TEST(flushes_fail_while_the_disk_hangs),
		SYNC_TEST(a_sync_may_outlast_every_retry),
		SYNC_TEST(a_refusal_behind_a_slow_sync_keeps_its_reason),
		SYNC_TEST(flushes_that_wait_together_share_one_sync),
		SYNC_TEST(neither_kind_of_atomic_write_passes_a_flush),
		SYNC_TEST(the_region_and_the_qp_may_go_during_a_sync),
		SYNC_TEST(a_log_stays_whole_over_a_faulty_link),
	};

	return FIXTURE_RUN("syncs", tests);
}
