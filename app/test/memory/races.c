/* SPDX-License-Identifier: BSD-3-Clause */
/* Unmapping beside other threads and processes, and what watching costs the program. */
#include <pthread.h>
#include <sys/wait.h>

#include "access.h"
#include "topics.h"

#define BYTES ((size_t)64 << 10)
#define SCATTERED 5000

static void *unmap(void *bytes)
{
	return munmap(bytes, BYTES) == 0 ? bytes : NULL;
}

/* The kernel frees the addresses first, and tells of that afterwards. */
static void a_late_event_spares_a_new_region(void **state)
{
	uint8_t *bytes = map_filled(NULL, BYTES, OLD);
	pthread_t thread;

	assert_ok(sluice_mr_deregister(register_all(*state, bytes, BYTES)));
	__atomic_store_n(&stand_ins.watcher_is_slow, true, __ATOMIC_RELAXED);
	assert_ok(pthread_create(&thread, NULL, unmap, bytes));
	for (uint64_t started = now_ms(); msync(bytes, BYTES, MS_ASYNC) == 0;)
		fixture_wait(*state, started);
	struct sluice_mr *mr = register_all(*state, map_filled(bytes, BYTES, NEW), BYTES);

	assert_ok(pthread_join(thread, NULL));
	__atomic_store_n(&stand_ins.watcher_is_slow, false, __ATOMIC_RELAXED);
	assert_int_equal(write_to(*state, mr, bytes, BYTES), SLUICE_SUCCESS);
	assert_true(is_filled(bytes, BYTES, SENT));
	assert_ok(sluice_mr_deregister(mr));
	unmap(bytes);
}

/* This thread plays a device that has been taken off its CPU in the middle of a copy. */
static void munmap_waits_for_an_access_under_way(void **state)
{
	uint8_t *bytes = map_filled(NULL, BYTES, OLD);
	struct sluice_mr *mr = register_all(*state, bytes, BYTES);
	struct access_state region;
	struct access_call call;
	pthread_t thread;

	access_init_region(&region, (uintptr_t)bytes, BYTES);
	assert_true(access_begin(&region, &call, bytes, 8) ||
		    access_admit(&region, (uintptr_t)bytes, BYTES));
	assert_ok(pthread_create(&thread, NULL, unmap, bytes));
	usleep(100000);
	int joined = pthread_tryjoin_np(thread, NULL);

	access_end(true);
	assert_int_equal(joined, EBUSY);
	assert_ok(pthread_join(thread, NULL));
	assert_false(access_begin(&region, &call, bytes, 8) ||
		     access_admit(&region, (uintptr_t)bytes, BYTES));
	assert_ok(sluice_mr_deregister(mr));
}

static void memory_goes_under_a_stream_of_writes(void **state)
{
	for (int round = 0; round < 20; round++) {
		uint8_t *bytes = map_filled(NULL, BYTES, OLD);
		struct sluice_mr *mr = register_all(*state, bytes, BYTES);
		enum sluice_status status;
		pthread_t thread;

		fixture_pair(*state, NULL, NULL, NULL);
		assert_ok(pthread_create(&thread, NULL, unmap, bytes));
		for (uint64_t started = now_ms();
		     (status = write_to(*state, mr, bytes, BYTES)) == SLUICE_SUCCESS;)
			fixture_wait(*state, started);
		assert_int_equal(status, SLUICE_REMOTE_ACCESS_ERROR);
		assert_ok(pthread_join(thread, NULL));
		assert_ok(sluice_mr_deregister(mr));
	}
}

static void a_child_unmaps_only_its_own(void **state)
{
	uint8_t *bytes = map_filled(NULL, BYTES, OLD);
	struct sluice_mr *mr = register_all(*state, bytes, BYTES);
	int status = -1;
	pid_t child = fork();

	if (child == 0) {
		alarm(60);
		sluice_mr_forget_range(bytes, BYTES);
		_exit(unmap(bytes) == NULL);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(write_to(*state, mr, bytes, BYTES), SLUICE_SUCCESS);
	assert_true(is_filled(bytes, BYTES, SENT));
	unmap(bytes);
	map_filled(bytes, BYTES, NEW);
	assert_int_equal(write_to(*state, mr, bytes, BYTES), SLUICE_REMOTE_ACCESS_ERROR);
	assert_ok(sluice_mr_deregister(mr));
	unmap(bytes);
}

/* mremap() refuses a range that has been split. */
static void scattered_regions_leave_their_mapping_whole(void **state)
{
	static struct sluice_mr *mrs[SCATTERED];
	const struct fixture *f = *state;
	const size_t apart = 8192, length = SCATTERED * apart;
	uint8_t *bytes = map_filled(NULL, length, OLD);

	for (size_t i = 0; i < SCATTERED; i++)
		assert_ok(sluice_mr_register(f->pd, bytes + i * apart, 8, 0, &mrs[i]));
	bytes = mremap(bytes, length, 2 * length, MREMAP_MAYMOVE);
	assert_ptr_not_equal(bytes, MAP_FAILED);
	for (size_t i = 0; i < SCATTERED; i++)
		assert_ok(sluice_mr_deregister(mrs[i]));
	assert_ok(munmap(bytes, 2 * length));
}

int test_races(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_late_event_spares_a_new_region),
		FIXTURE_TEST(munmap_waits_for_an_access_under_way),
		FIXTURE_TEST(memory_goes_under_a_stream_of_writes),
		FIXTURE_TEST(a_child_unmaps_only_its_own),
		FIXTURE_TEST(scattered_regions_leave_their_mapping_whole),
	};

	return has_userfaultfd() ? FIXTURE_RUN("races", tests) : 0;
}
