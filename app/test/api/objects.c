/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying objects: checks, counts, growth of structures, and memory of every kind. */
#include <sys/mman.h>

#include "topics.h"

static void an_object_in_use_is_busy(void **state)
{
	struct fixture *f = *state;

	assert_refused(sluice_cq_destroy(f->a.cq), EBUSY, "QPs first");
	assert_refused(sluice_pd_destroy(f->pd), EBUSY, "2 regions, 2 QPs");
	assert_refused(sluice_device_close(f->device), EBUSY, "1 PDs and 2 CQs");
	assert_refused(sluice_address_remove(f->device, 0), EBUSY, "2 QPs");
}

static void bad_attributes_are_refused_by_name(void **state)
{
	struct fixture *f = *state;
	struct sluice_cq *cq;
	struct sluice_qp *qp;

#define CQ(...) sluice_cq_create(f->device, &(struct sluice_cq_attr){ __VA_ARGS__ }, &cq)
#define QP(...) \
	sluice_qp_create(f->pd, &(struct sluice_qp_attr){ .send_cq = f->a.cq, __VA_ARGS__ }, &qp)
	assert_refused(CQ(.flags = 1u << 31), EOPNOTSUPP, "flags");
	assert_refused(CQ(.fields = 1u << 31), EOPNOTSUPP, "fields");
	assert_refused(CQ(.depth = f->attr.max_cq_depth + 1), EINVAL, "depth");
	assert_refused(CQ(.share = f->attr.shares), EINVAL, "shares=");
	assert_refused(QP(.flags = 1u << 31), EOPNOTSUPP, "flags");
	assert_refused(QP(.transport = 200), EOPNOTSUPP, "transport");
	assert_refused(QP(.access = 1u << 31), EOPNOTSUPP, "access");
	assert_refused(QP(.address_index = 7), EINVAL, "index 7");
	assert_refused(QP(.send_depth = UINT32_MAX), EINVAL, "send_depth");
	assert_refused(QP(.recv_depth = f->attr.max_recv_depth + 1), EINVAL, "recv_depth");
	assert_refused(QP(.send_sges = f->attr.max_send_sges + 1), EINVAL, "send_sges");
	/* Linux's MLX5_MAX_SGE_RD: a ConnectX fails a READ into more buffers. */
	assert_int_equal(f->attr.max_send_sges, 30);
	assert_refused(QP(.recv_sges = f->attr.max_recv_sges + 1), EINVAL, "recv_sges");
	assert_refused(QP(.inline_bytes = f->attr.max_inline_bytes + 1), EINVAL, "inline_bytes");
	assert_refused(QP(.send_depth = f->attr.max_send_depth, .send_sges = 4), EINVAL,
		       "do not fit");
	assert_refused(sluice_qp_create(f->pd, NULL, &qp), EINVAL, "send_cq");
	/* The limits themselves can be had. */
	assert_ok(QP(.send_depth = f->attr.max_send_depth, .recv_depth = f->attr.max_recv_depth));
	assert_ok(sluice_qp_destroy(qp));
	assert_ok(QP(.send_sges = f->attr.max_send_sges, .recv_sges = f->attr.max_recv_sges));
	assert_ok(sluice_qp_destroy(qp));
#undef CQ
#undef QP
}

static void structures_may_be_older_or_newer(void **state)
{
	struct fixture *f = *state;
	struct {
		struct sluice_cq_attr known;
		uint64_t newer;
	} attr = { .known = { .depth = 100, .flags = 1u << 31 } };
	struct sluice_device_attr device = { .shares = 999 };
	struct sluice_cq *cq;

	assert_ok(sluice_cq_create_sized(f->device, &attr.known,
					 offsetof(struct sluice_cq_attr, flags), &cq));
	assert_in_range(sluice_cq_depth(cq), 100, 200);
	assert_ok(sluice_cq_destroy(cq));
	attr.known.flags = 0;
	assert_ok(sluice_cq_create_sized(f->device, &attr.known, sizeof(attr), &cq));
	assert_ok(sluice_cq_destroy(cq));
	attr.newer = 1;
	assert_refused(sluice_cq_create_sized(f->device, &attr.known, sizeof(attr), &cq),
		       EOPNOTSUPP, "does not know");
	assert_ok(sluice_device_query_sized(f->device, &device,
					    offsetof(struct sluice_device_attr, shares)));
	assert_string_equal(device.name, f->attr.name);
	assert_int_equal(device.shares, 999);
}

static void a_receive_with_an_unknown_flag_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_recv burst[] = { { .sges = &sge, .sge_count = 1 },
				       { .sges = &sge, .sge_count = 1, .flags = 1 } };

	assert_int_equal(sluice_check_recv(f->a.qp, &burst[1]), -EOPNOTSUPP);
	assert_int_equal(sluice_post_recv(f->a.qp, &burst[1], 1), -EOPNOTSUPP);
	assert_int_equal(sluice_post_recv(f->a.qp, burst, 2), 1);
}

static void bad_memory_is_refused(void **state)
{
	struct fixture *f = *state;
	size_t page = 65536;
	uint8_t *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct sluice_mr *mr;

	assert_ok(mprotect(pages + page, page, PROT_NONE));
	assert_int_equal(sluice_mr_register(f->pd, pages, page + 1, 0, &mr), -EFAULT);
	assert_int_equal(sluice_mr_register(f->pd, pages, 8, SLUICE_ACCESS_REMOTE_WRITE, &mr),
			 -EFAULT);
	assert_int_equal(sluice_mr_register(f->pd, NULL, 8, 0, &mr), -EFAULT);
	assert_refused(sluice_mr_register(f->pd, pages, SIZE_MAX, 0, &mr), EFAULT, "end of memory");
	assert_refused(sluice_mr_register(f->pd, pages, 0, 0, &mr), EINVAL, "empty");
	assert_refused(sluice_mr_register(f->pd, pages, 8, 1u << 31, &mr), EOPNOTSUPP, "access");
	assert_ok(sluice_mr_register(f->pd, pages, page, SLUICE_ACCESS_REMOTE_READ, &mr));
	assert_ok(sluice_mr_deregister(mr));
	munmap(pages, 2 * page);
}

static void a_regions_remote_rights_change_under_the_same_key(void **state)
{
	static const struct {
		uint8_t opcode;
		uint32_t right;
	} uses[] = { { SLUICE_OP_WRITE, SLUICE_ACCESS_REMOTE_WRITE },
		     { SLUICE_OP_READ, SLUICE_ACCESS_REMOTE_READ },
		     { SLUICE_OP_FETCH_ADD, SLUICE_ACCESS_REMOTE_ATOMIC } };
	const uint32_t local = SLUICE_ACCESS_LOCAL_WRITE;
	struct fixture *f = *state;
	static uint64_t word;
	struct sluice_mr *mr;

	assert_ok(sluice_mr_register(f->pd, &word, sizeof(word), local, &mr));
	uint32_t rkey = sluice_mr_rkey(mr);
	bool can = (f->attr.capabilities & SLUICE_CAP_SOFTWARE) != 0;

	assert_refused(sluice_mr_set_access(mr, 0), can ? EINVAL : EOPNOTSUPP,
		       can ? "register it again" : "SLUICE_CAP_SOFTWARE");
	for (size_t i = 0; can && i < 2 * COUNT_OF(uses); i++) {
		bool is_granted = i % 2 == 0;
		uint32_t right = uses[i / 2].right;
		struct sluice_sge sge = end_sge(&f->a, 0, sizeof(word));
		struct sluice_send request = fixture_request(f, uses[i / 2].opcode, i, &sge);

		assert_ok(sluice_mr_set_access(
			mr, local | (is_granted ? right : ALL_REMOTE_ACCESS & ~right)));
		request.remote_address = (uintptr_t)&word;
		request.rkey = rkey;
		post_one(f->a.qp, request);
		expect_completion(f, f->a.cq, i,
				  is_granted ? SLUICE_SUCCESS : SLUICE_REMOTE_ACCESS_ERROR);
		fixture_pair(f, NULL, NULL, NULL);
	}
	assert_ok(sluice_mr_deregister(mr));
}

static void stack_heap_and_unaligned_memory_can_be_registered(void **state)
{
	enum { LENGTH = 9001 };
	struct fixture *f = *state;
	uint8_t stack[LENGTH];
	uint8_t *heap = malloc(LENGTH);
	uint8_t *const places[] = { stack, heap, f->b.memory + 4095, f->b.memory + 65536 - 1 };
	struct sluice_sge sge = end_sge(&f->a, 0, LENGTH);

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		struct sluice_send request = fixture_request(f, SLUICE_OP_WRITE, i, &sge);
		struct sluice_mr *mr;

		fill_pattern(f->a.memory, LENGTH, i);
		assert_ok(sluice_mr_register(f->pd, places[i], LENGTH, SLUICE_ACCESS_REMOTE_WRITE,
					     &mr));
		request.remote_address = (uintptr_t)places[i];
		request.rkey = sluice_mr_rkey(mr);
		post_one(f->a.qp, request);
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
		assert_ok(sluice_mr_deregister(mr));
		assert_memory_equal(places[i], f->a.memory, LENGTH);
	}
	free(heap);
}

static void addresses_come_and_go_and_carry_traffic(void **state)
{
	struct fixture *f = *state;
	static const char *const bad[] = { "",       "192.0.2", "192.0.2.1/33", "192.0.2.1/",
					   "::1/-1", "host",    "224.0.0.1",    "::" };
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_gid gid;

	assert_ok(sluice_address_gid(f->device, 0, &gid));
	assert_contains(sluice_gid_format(&gid, text), "fe80::");
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_refused(sluice_address_add(f->device, bad[i]), EINVAL, bad[i]);
	assert_int_equal(sluice_address_add(f->device, "192.0.2.7/24"), 1);
	assert_refused(sluice_address_add(f->device, "::ffff:192.0.2.7"), EEXIST, "index 1");
	assert_ok(sluice_address_gid(f->device, 1, &gid));
	assert_string_equal(sluice_gid_format(&gid, text), "192.0.2.7");
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .address_index = 1 }, NULL);
	post_one(f->a.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_READ, .flags = SLUICE_SEND_SIGNALED });
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	fixture_teardown(state);
	assert_ok(sluice_address_remove(f->device, 1));
	assert_int_equal(sluice_address_gid(f->device, 1, &gid), -ENOENT);
}

static void counters_count_requests(void **state)
{
	struct fixture *f = *state;
	uint64_t writes = fixture_counter(f, "rx_write_requests");
	struct sluice_counter first[2] = { [1].value = 77 };
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_int_equal(fixture_counter(f, "rx_write_requests"), writes + 1);
	assert_true(sluice_device_counters(f->device, first, 1) > 1);
	assert_string_equal(first[0].name, "rx_write_requests");
	assert_int_equal(first[1].value, 77);
	assert_refused(sluice_device_counter(f->device, "nothing", &writes), ENOENT, "nothing");
}

static void a_region_can_be_named_by_another_address(void **state)
{
	struct fixture *f = *state;
	const uint32_t length = 3 * 4096;
	uint8_t *target = f->b.memory + 5000;
	const uint64_t in_page = (uintptr_t)target % 4096;
	const uint64_t iovas[] = { in_page, (1u << 30) - 4096 + in_page,
				   (UINT64_C(1) << 63) + in_page };
	struct sluice_sge sge = end_sge(&f->a, 0, length - 7);
	struct sluice_send write = fixture_request(f, SLUICE_OP_WRITE, 1, &sge);
	struct sluice_mr *mr;

	assert_refused(sluice_mr_register_at(f->pd, target, length, in_page + 1, 0, &mr), EINVAL,
		       "same offset");
	assert_refused(sluice_mr_register_at(f->pd, target, length, in_page - 4096, 0, &mr), EINVAL,
		       "room");
	for (size_t i = 0; i < COUNT_OF(iovas); i++) {
		assert_ok(sluice_mr_register_at(f->pd, target, length, iovas[i],
						SLUICE_ACCESS_REMOTE_WRITE, &mr));
		fill_pattern(f->a.memory, length, i);
		write.remote_address = iovas[i] + 7;
		write.rkey = sluice_mr_rkey(mr);
		post_one(f->a.qp, write);
		expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
		assert_true(is_zero(target, 7));
		assert_memory_equal(target + 7, f->a.memory, length - 7);
		assert_ok(sluice_mr_deregister(mr));
	}
}

int test_objects(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(an_object_in_use_is_busy),
		FIXTURE_TEST(bad_attributes_are_refused_by_name),
		FIXTURE_TEST(structures_may_be_older_or_newer),
		FIXTURE_TEST(a_receive_with_an_unknown_flag_is_refused),
		FIXTURE_TEST(bad_memory_is_refused),
		FIXTURE_TEST(a_region_can_be_named_by_another_address),
		FIXTURE_TEST(a_regions_remote_rights_change_under_the_same_key),
		FIXTURE_TEST(stack_heap_and_unaligned_memory_can_be_registered),
		FIXTURE_TEST(addresses_come_and_go_and_carry_traffic),
		FIXTURE_TEST(counters_count_requests),
	};

	return FIXTURE_RUN("objects", tests);
}
