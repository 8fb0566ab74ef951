/* SPDX-License-Identifier: BSD-3-Clause */
/* Inline receive. That a payload came in its CQE shows in its being absent until the poll. */
#include <rte_malloc.h>

#include "topics.h"

#define LONGEST 70
#define SPLIT_AT 1000

static void pair(struct fixture *f, uint32_t transport, uint32_t bytes, struct sluice_srq *srq)
{
	struct sluice_qp_attr attr = { .transport = transport,
				       .flags = SLUICE_QP_KEY_OPERATIONS,
				       .send_sges = 2,
				       .recv_sges = 2,
				       .send_depth = 4,
				       .srq = srq,
				       .inline_receive_bytes = bytes };

	fixture_needs(f, SLUICE_CAP_INLINE_RECEIVE);
	fixture_pair(
		f, &(struct sluice_cq_attr){ .depth = 7, .flags = bytes > 32 ? SLUICE_CQ_WIDE : 0 },
		&attr, transport == SLUICE_TRANSPORT_UC ? &(struct sluice_qp_params){ 0 } : NULL);
}

static void await_entries(const struct fixture *f, struct sluice_cq *cq, uint32_t count)
{
	uint64_t started = now_ms();
	uint32_t produced = 0;

	while (sluice_cq_query_count(cq, &produced) == 0 && produced != count)
		fixture_wait(f, started);
	assert_int_equal(produced, count);
}

/* The first `head` bytes go to the start of the end's memory, and the rest to SPLIT_AT. */
static void expect_split(const struct end *end, const uint8_t *bytes, uint32_t length,
			 uint32_t head)
{
	head = head < length ? head : length;
	assert_memory_equal(end->memory, bytes, head);
	assert_true(is_zero(end->memory + head, SPLIT_AT - head));
	assert_memory_equal(end->memory + SPLIT_AT, bytes + head, length - head);
	assert_true(is_zero(end->memory + SPLIT_AT + length - head, LONGEST));
	memset(end->memory, 0, SPLIT_AT + LONGEST);
}

static void send_each_length(struct fixture *f, uint32_t transport, uint32_t bytes,
			     struct sluice_srq *srq)
{
	pair(f, transport, bytes, srq);
	for (uint32_t i = 0; i < 2 * LONGEST; i++) {
		uint32_t length = 1 + i / 2;
		uint32_t head = i % 2 == 0 ? LONGEST : 5;
		struct sluice_sge sges[] = { end_sge(&f->b, 0, head),
					     end_sge(&f->b, SPLIT_AT, LONGEST) };
		struct sluice_recv receive = { .id = i, .sges = sges, .sge_count = 1 + i % 2 };
		struct sluice_sge sge = end_sge(&f->a, 0, length);
		struct sluice_send send = fixture_request(
			f, i % 3 == 0 ? SLUICE_OP_SEND_IMM : SLUICE_OP_SEND, i, &sge);

		fill_pattern(f->a.memory, length, i);
		assert_int_equal(srq != NULL ? sluice_post_srq_recv(srq, &receive, 1)
					     : sluice_post_recv(f->b.qp, &receive, 1),
				 1);
		send.imm = i + 1;
		post_one(f->a.qp, send);
		await_entries(f, f->b.cq, i + 1);
		assert_int_equal(f->b.memory[0] == 0, length <= bytes);
		struct sluice_completion got = expect_completion(f, f->b.cq, i, SLUICE_SUCCESS);

		assert_int_equal(got.length, length);
		assert_int_equal(got.imm, i % 3 == 0 ? i + 1 : 0);
		expect_split(&f->b, f->a.memory, length, head);
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
	}
}

static void small_sends_come_in_the_cqe(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srq;

	for (uint32_t bytes = 0; bytes <= 64; bytes += 32) {
		send_each_length(f, SLUICE_TRANSPORT_RC, bytes, NULL);
		send_each_length(f, SLUICE_TRANSPORT_UC, bytes, NULL);
	}
	assert_ok(
		sluice_srq_create(f->pd, &(struct sluice_srq_attr){ .sges = 2, .depth = 3 }, &srq));
	send_each_length(f, SLUICE_TRANSPORT_RC, 64, srq);
	fixture_teardown(state);
	assert_ok(sluice_srq_destroy(srq));
}

static void read_each_length(struct fixture *f, uint32_t bytes)
{
	pair(f, SLUICE_TRANSPORT_RC, bytes, NULL);
	for (uint32_t length = 1; length <= LONGEST; length++) {
		uint32_t head = length / 3;
		struct sluice_sge sges[] = { end_sge(&f->a, 0, head),
					     end_sge(&f->a, SPLIT_AT, length - head) };
		struct sluice_send read = fixture_request(f, SLUICE_OP_READ, length, sges);

		fill_pattern(f->b.memory, length, length);
		read.sge_count = 2;
		post_one(f->a.qp, read);
		await_entries(f, f->a.cq, length);
		assert_int_equal(f->a.memory[SPLIT_AT] == 0, length <= bytes);
		assert_int_equal(expect_completion(f, f->a.cq, length, SLUICE_SUCCESS).length,
				 length);
		expect_split(&f->a, f->b.memory, length, head);
	}
}

static void small_reads_come_in_the_cqe(void **state)
{
	for (uint32_t bytes = 0; bytes <= 64; bytes += 32)
		read_each_length(*state, bytes);
}

static void an_atomic_does_too_unless_it_is_unsignaled(void **state)
{
	struct fixture *f = *state;

	fixture_needs(f, SLUICE_CAP_ATOMIC);
	pair(f, SLUICE_TRANSPORT_RC, 8, NULL);
	uint64_t *old = (uint64_t *)f->a.memory;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_send add = fixture_request(f, SLUICE_OP_FETCH_ADD, 1, &sge);

	*(uint64_t *)f->b.memory = UINT64_C(0x0102030405060708);
	add.swap_or_add = 1;
	add.flags = 0;
	post_one(f->a.qp, add);
	sge = end_sge(&f->a, 8, 8);
	add.flags = SLUICE_SEND_SIGNALED;
	post_one(f->a.qp, add);
	await_entries(f, f->a.cq, 1);
	assert_int_equal(old[0], UINT64_C(0x0102030405060708));
	assert_int_equal(old[1], 0);
	assert_int_equal(sluice_cq_start(f->a.cq), 1);
	assert_int_equal(old[1], UINT64_C(0x0102030405060709));
	sluice_cq_end(f->a.cq);
}

static void send_bytes(struct fixture *f, uint32_t length, enum sluice_status status)
{
	struct sluice_sge sge = end_sge(&f->a, 0, length);

	fill_pattern(f->a.memory, length, length);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	expect_completion(f, f->a.cq, 1, status);
}

static void a_short_buffer_or_a_bad_key_fails_as_ever(void **state)
{
	struct fixture *f = *state;

	pair(f, SLUICE_TRANSPORT_RC, 32, NULL);
	post_receive(&f->b, 1, 0, 7);
	send_bytes(f, 8, SLUICE_REMOTE_INVALID_REQUEST);
	expect_completion(f, f->b.cq, 1, SLUICE_LOCAL_LENGTH_ERROR);
	assert_int_equal(f->b.memory[7], 0);
	pair(f, SLUICE_TRANSPORT_RC, 32, NULL);
	post_receive(&f->b, 1, END_BYTES - 7, 8);
	send_bytes(f, 8, SLUICE_REMOTE_OPERATION_ERROR);
	expect_completion(f, f->b.cq, 1, SLUICE_LOCAL_PROTECTION_ERROR);
}

/* Deregisters the region too. */
static void receive_at_address_0(struct fixture *f, struct sluice_mr *mr, const void *page)
{
	struct sluice_sge sge = { NULL, 8, sluice_mr_lkey(mr) };

	assert_int_equal(
		sluice_post_recv(f->b.qp, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 }, 1),
		1);
	send_bytes(f, 8, SLUICE_SUCCESS);
	expect_completion(f, f->b.cq, 0, SLUICE_SUCCESS);
	assert_memory_equal(page, f->a.memory, 8);
	assert_ok(sluice_mr_deregister(mr));
}

/* Its addresses are not the CPU's, so a copy by the driver would go astray. */
static void the_software_hca_fills_a_fast_region_itself(void **state)
{
	struct fixture *f = *state;
	struct sluice_mr *mr;

	fixture_needs(f, SLUICE_CAP_SOFTWARE);
	pair(f, SLUICE_TRANSPORT_RC, 32, NULL);
	void *page = rte_zmalloc(NULL, 4096, 4096);

	assert_ok(sluice_mr_create_fast(f->pd, 1, &mr));
	assert_ok(sluice_mr_set_pages(mr, &(struct sluice_page_list){ &page, 1, 4096, 0, 4096 }));
	post_one(f->b.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
				       .flags = SLUICE_SEND_SIGNALED,
				       .fast_register = { mr, SLUICE_ACCESS_LOCAL_WRITE } });
	expect_completion(f, f->b.cq, 0, SLUICE_SUCCESS);
	receive_at_address_0(f, mr, page);
	rte_free(page);
}

static void and_a_region_that_has_another_address(void **state)
{
	struct fixture *f = *state;
	struct sluice_mr *mr;

	fixture_needs_inproc_device();
	pair(f, SLUICE_TRANSPORT_RC, 32, NULL);
	assert_ok(sluice_mr_register_at(f->pd, f->b.memory, 8, 0, SLUICE_ACCESS_LOCAL_WRITE, &mr));
	receive_at_address_0(f, mr, f->b.memory);
}

static void a_payload_survives_the_scrubbing_of_its_cq(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp *other;

	pair(f, SLUICE_TRANSPORT_RC, 64, NULL);
	post_receive(&f->b, 1, 0, 64);
	send_bytes(f, 64, SLUICE_SUCCESS);
	assert_ok(sluice_qp_create(f->pd, &(struct sluice_qp_attr){ .send_cq = f->b.cq }, &other));
	assert_int_equal(sluice_post_recv(other, &(struct sluice_recv){ 0 }, 1), 1);
	assert_ok(sluice_qp_modify(other, SLUICE_QP_ERROR, NULL));
	await_entries(f, f->b.cq, 2);
	assert_ok(sluice_qp_destroy(other));
	expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, 64);
}

static void the_size_is_rounded_up_or_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_attr attr = { 0 };
	struct sluice_qp *qp;

	pair(f, SLUICE_TRANSPORT_RC, 1, NULL);
	assert_true((f->attr.valid & SLUICE_DEVICE_ATTR_INLINE_RECEIVE) != 0);
	assert_int_equal(sluice_qp_query(f->a.qp, &attr, NULL), SLUICE_QP_RTS);
	assert_int_equal(attr.inline_receive_bytes, 32);
	attr = (struct sluice_qp_attr){ .send_cq = f->a.cq, .inline_receive_bytes = 33 };
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "SLUICE_CQ_WIDE");
	attr.inline_receive_bytes = f->attr.max_inline_receive_bytes + 1;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "at most 64");
	attr.inline_receive_bytes = 8;
	attr.transport = SLUICE_TRANSPORT_UD;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EOPNOTSUPP, "only RC, UC and DC");
	attr.transport = SLUICE_TRANSPORT_RC;
	attr.flags = SLUICE_QP_CROSS_CHANNEL;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "when it is polled");
}

int test_inline_receive(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(small_sends_come_in_the_cqe),
		FIXTURE_TEST(small_reads_come_in_the_cqe),
		FIXTURE_TEST(an_atomic_does_too_unless_it_is_unsignaled),
		FIXTURE_TEST(a_short_buffer_or_a_bad_key_fails_as_ever),
		FIXTURE_TEST(the_software_hca_fills_a_fast_region_itself),
		FIXTURE_TEST(and_a_region_that_has_another_address),
		FIXTURE_TEST(a_payload_survives_the_scrubbing_of_its_cq),
		FIXTURE_TEST(the_size_is_rounded_up_or_refused),
	};

	return FIXTURE_RUN("inline_receive", tests);
}
