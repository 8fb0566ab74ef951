/* SPDX-License-Identifier: BSD-3-Clause */
/* lib/flush between two devices, each with or without the native operations. */
#include <unistd.h>

#include "disk.h"
#include "topics.h"

#define SIGNALED SLUICE_SEND_SIGNALED
#define VISIBILITY SLUICE_PLACEMENT_VISIBILITY
#define PERSISTENCE SLUICE_PLACEMENT_PERSISTENCE
#define FULL "full"
#define CARD "connectx"

static struct {
	char folder[32];
	struct fixture writer;
	struct fixture owner;
	struct file file;
	struct sluice_flusher *flusher;
} pair;

static void open_end(struct fixture *fixture, const char *profile, bool is_owner)
{
	char arguments[128];

	(void)snprintf(arguments, sizeof(arguments),
		       "profile=%s,memif=%s/link,role=%s,ip=192.0.2.%d", profile, pair.folder,
		       is_owner ? "server" : "client", 1 + is_owner);
	fixture_open(fixture, arguments);
}

static void open_pair(const char *writer, const char *owner)
{
	struct file *file = &pair.file;

	file_map_on_disk(file);
	(void)snprintf(pair.folder, sizeof(pair.folder), "/tmp/sluice-flush-XXXXXX");
	assert_non_null(mkdtemp(pair.folder));
	open_end(&pair.owner, owner, true);
	open_end(&pair.writer, writer, false);
	assert_ok(sluice_device_await_link(pair.owner.device, 60000));
	assert_ok(sluice_flush_register(pair.owner.pd, file->memory, FILE_BYTES, VISIBILITY,
					&file->mr, &file->region));
	end_create(&pair.writer, &pair.writer.a, NULL, NULL);
	end_create(&pair.owner, &pair.owner.b, NULL,
		   &(struct sluice_qp_attr){ .access = file->region.access });
	qps_connect(pair.writer.a.qp, pair.owner.b.qp, NULL);
}

static int close_pair(void **state)
{
	(void)state;
	end_destroy(&pair.writer.a);
	assert_ok(sluice_flusher_destroy(pair.flusher));
	file_close(&pair.file);
	if (pair.writer.device != NULL) {
		fixture_close(&pair.writer);
		fixture_close(&pair.owner);
		rmdir(pair.folder);
	}
	memset(&pair, 0, sizeof(pair));
	return 0;
}

static int create(const struct sluice_flush_region *region, enum sluice_placement placement)
{
	return sluice_flusher_create(pair.writer.a.qp, region, placement, &pair.flusher);
}

static void expect(uint64_t id, enum sluice_opcode opcode, enum sluice_status status)
{
	struct sluice_completion completion;

	for (uint64_t started = now_ms(); sluice_cq_poll(pair.writer.a.cq, &completion, 1) == 0;)
		fixture_wait(&pair.owner, started);
	assert_int_equal(completion.status, status);
	assert_int_equal(completion.id, id);
	assert_int_equal(completion.opcode, opcode);
}

static void append_a_record(bool is_native)
{
	const enum sluice_opcode flush = is_native ? SLUICE_OP_FLUSH : SLUICE_OP_READ;
	const enum sluice_opcode store = is_native ? SLUICE_OP_ATOMIC_WRITE : SLUICE_OP_WRITE;
	const uint64_t tail = UINT64_C(0x1122334455667788);
	struct sluice_sge record = end_sge(&pair.writer.a, 0, 50000);

	assert_ok(create(&pair.file.region, VISIBILITY));
	assert_int_equal(sluice_flusher_flush_method(pair.flusher), flush);
	assert_int_equal(sluice_flusher_atomic_write_method(pair.flusher), store);
	fill_pattern(record.address, record.length, 1);
	post_one(pair.writer.a.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
				       .sges = &record,
				       .sge_count = 1,
				       .remote_address = pair.file.region.address + 16,
				       .rkey = pair.file.region.rkey });
	assert_ok(sluice_flush(pair.flusher, 16, record.length, 1, SIGNALED));
	assert_ok(sluice_atomic_write(pair.flusher, 8, tail, 2, SIGNALED));
	assert_ok(sluice_flush_all(pair.flusher, 3, SIGNALED));
	expect(1, flush, SLUICE_SUCCESS);
	assert_memory_equal(pair.file.memory + 16, record.address, record.length);
	expect(2, store, SLUICE_SUCCESS);
	expect(3, flush, SLUICE_SUCCESS);
	assert_true(is_zero(pair.file.memory, 8));
	assert_memory_equal(pair.file.memory + 8, &tail, sizeof(tail));
	assert_int_equal(fixture_counter(&pair.owner, "rx_read_requests"), is_native ? 0 : 2);
}

static void hold_requests_to_the_region(void)
{
	const enum sluice_opcode flush = sluice_flusher_flush_method(pair.flusher);
	int error;

	assert_int_equal(sluice_flush(pair.flusher, 1, FILE_BYTES, 0, SIGNALED), -ERANGE);
	assert_int_equal(sluice_flush(pair.flusher, FILE_BYTES + 1, 0, 0, SIGNALED), -ERANGE);
	assert_int_equal(sluice_flush(pair.flusher, 8, UINT64_MAX, 0, SIGNALED), -ERANGE);
	assert_int_equal(sluice_flush(pair.flusher, 0, 8, 0, SLUICE_SEND_INLINE), -EINVAL);
	assert_int_equal(sluice_flush(pair.flusher, 0, 8, 0, 1 << 15), -EOPNOTSUPP);
	assert_int_equal(sluice_atomic_write(pair.flusher, FILE_BYTES, 1, 0, SIGNALED), -ERANGE);
	assert_int_equal(sluice_atomic_write(pair.flusher, 4, 1, 0, SIGNALED), -EINVAL);
	assert_ok(sluice_flush(pair.flusher, 0, 0, 1, SIGNALED));
	assert_ok(sluice_flush(pair.flusher, FILE_BYTES, 0, 2, SIGNALED | SLUICE_SEND_FENCE));
	expect(1, flush, SLUICE_SUCCESS);
	expect(2, flush, SLUICE_SUCCESS);
	for (int posted = 0; (error = sluice_flush_all(pair.flusher, 0, 0)) == 0; posted++)
		assert_in_range(posted, 0, 1024);
	assert_int_equal(error, -ENOSPC);
}

static void the_same_calls_work_between_any_two_devices(void **state)
{
	for (unsigned int cards = 0; cards < 4; cards++) {
		open_pair(cards & 1 ? CARD : FULL, cards & 2 ? CARD : FULL);
		append_a_record(cards == 0);
		hold_requests_to_the_region();
		close_pair(state);
	}
}

static void a_card_refuses_to_own_or_to_ask_for_persistence(void **state)
{
	struct sluice_flush_region region;
	struct sluice_mr *mr;

	open_pair(FULL, CARD);
	assert_refused(sluice_flush_register(pair.owner.pd, pair.file.memory, FILE_BYTES,
					     PERSISTENCE, &mr, &region),
		       EOPNOTSUPP, "cannot make a peer's writes persistent");
	assert_refused(create(&pair.file.region, PERSISTENCE), EOPNOTSUPP,
		       "the peer's device cannot");
	/* It has no right to give, so a FLUSH that reaches it all the same is refused. */
	post_one(pair.writer.a.qp, flush_request(pair.file.memory, pair.file.mr, VISIBILITY, 8, 1));
	expect(1, SLUICE_OP_FLUSH, SLUICE_REMOTE_INVALID_REQUEST);
	close_pair(state);

	open_pair(CARD, FULL);
	assert_ok(sluice_flush_register(pair.owner.pd, pair.file.memory, FILE_BYTES, PERSISTENCE,
					&mr, &region));
	assert_refused(create(&region, PERSISTENCE), EOPNOTSUPP, "cannot send a FLUSH");
	assert_ok(sluice_mr_deregister(mr));
}

static void bad_arguments_are_refused_with_the_reason(void **state)
{
	struct sluice_flush_region region = { 0 };
	struct sluice_qp *datagrams;
	struct sluice_mr *mr;

	(void)state;
	open_pair(FULL, FULL);
	assert_refused(create(&pair.file.region, PERSISTENCE), EACCES, "region is not persistent");
	assert_refused(create(&pair.file.region, 0), EINVAL, "no placement");
	assert_refused(create(&pair.file.region, 4), EOPNOTSUPP, "unknown");
	assert_refused(create(NULL, VISIBILITY), EINVAL, "NULL");
	assert_refused(create(&region, VISIBILITY), EINVAL, "no writable region");
	region = pair.file.region;
	region.access = SLUICE_ACCESS_REMOTE_WRITE;
	assert_refused(create(&region, VISIBILITY), EACCES, "must be a READ");
	assert_refused(sluice_flush_register(pair.owner.pd, pair.owner.b.memory, END_BYTES,
					     PERSISTENCE, &mr, &region),
		       EINVAL, "persist");
	assert_ok(sluice_qp_create(pair.writer.pd,
				   &(struct sluice_qp_attr){ .send_cq = pair.writer.a.cq,
							     .transport = SLUICE_TRANSPORT_UD },
				   &datagrams));
	assert_refused(
		sluice_flusher_create(datagrams, &pair.file.region, VISIBILITY, &pair.flusher),
		EOPNOTSUPP, "RC");
	assert_ok(sluice_qp_destroy(datagrams));
	assert_null(pair.flusher);
}

int test_flusher(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(the_same_calls_work_between_any_two_devices, close_pair),
		cmocka_unit_test_teardown(a_card_refuses_to_own_or_to_ask_for_persistence,
					  close_pair),
		cmocka_unit_test_teardown(bad_arguments_are_refused_with_the_reason, close_pair),
	};

	return cmocka_run_group_tests_name("flusher", tests, NULL, NULL);
}
