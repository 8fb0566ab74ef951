/* SPDX-License-Identifier: BSD-3-Clause */
/* Every operation moves the right bytes and gives the right completions. */
#include "topics.h"

#define IMM 0x01020304u

static bool takes_receive(enum sluice_opcode opcode)
{
	return opcode == SLUICE_OP_SEND || opcode == SLUICE_OP_SEND_IMM ||
	       opcode == SLUICE_OP_WRITE_IMM;
}

static void expect_receive(struct fixture *f, const struct sluice_send *request, uint32_t length)
{
	struct sluice_completion got = expect_completion(f, f->b.cq, ~request->id, SLUICE_SUCCESS);
	bool has_imm = request->opcode != SLUICE_OP_SEND;

	assert_ptr_equal(got.qp, f->b.qp);
	assert_int_equal(got.opcode, request->opcode == SLUICE_OP_WRITE_IMM
					     ? SLUICE_OP_RECV_WRITE_IMM
					     : SLUICE_OP_RECV);
	assert_int_equal(got.length, length);
	assert_int_equal(got.flags, has_imm ? SLUICE_COMPLETION_IMM : 0);
	assert_int_equal(got.imm, has_imm ? IMM : 0);
}

/* Moves length bytes from or to this many equal buffers, and checks all that comes of it. */
static void transfer(struct fixture *f, enum sluice_opcode opcode, uint32_t length,
		     unsigned int buffers, uint16_t flags)
{
	static uint32_t id;
	bool reads = opcode == SLUICE_OP_READ;
	uint8_t *from = reads ? f->b.memory : f->a.memory;
	uint8_t *to = reads ? f->a.memory : f->b.memory;
	struct sluice_sge sges[8];

	for (unsigned int i = 0; i < buffers; i++)
		sges[i] = end_sge(&f->a, 1 + length * i / buffers,
				  length * (i + 1) / buffers - length * i / buffers);
	struct sluice_send request = fixture_request(f, opcode, ++id, sges);

	request.sge_count = buffers;
	request.flags |= flags;
	request.imm = IMM;
	fill_pattern(from, length + 2, id);
	memset(to, 0, length + 2);
	if (takes_receive(opcode))
		post_receive(&f->b, ~request.id, 1, length + 1);
	post_one(f->a.qp, request);
	struct sluice_completion got = expect_completion(f, f->a.cq, id, SLUICE_SUCCESS);

	assert_ptr_equal(got.qp, f->a.qp);
	assert_int_equal(got.opcode, opcode);
	assert_int_equal(got.length, reads ? length : 0);
	if (takes_receive(opcode))
		expect_receive(f, &request, length);
	assert_memory_equal(to + 1, from + 1, length);
	assert_int_equal(to[0] | to[length + 1], 0);
}

static void every_transfer_at_sizes_around_the_mtu(void **state)
{
	struct fixture *f = *state;
	uint32_t mtu = f->attr.mtu;
	const uint32_t lengths[] = { 1, 8, 61, mtu - 1, mtu, mtu + 1, 3 * mtu, 300007 };

	for (int opcode = SLUICE_OP_SEND; opcode <= SLUICE_OP_READ; opcode++) {
		for (size_t i = 0; i < COUNT_OF(lengths); i++)
			transfer(f, opcode, lengths[i], 1, 0);
	}
}

static void inline_data_of_every_length(void **state)
{
	struct fixture *f = *state;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .inline_bytes = 92, .send_sges = 3 }, NULL);
	for (uint32_t length = 0; length <= 92; length++) {
		transfer(f, SLUICE_OP_WRITE, length, 1, SLUICE_SEND_INLINE);
		transfer(f, SLUICE_OP_SEND, length, 1, SLUICE_SEND_INLINE);
		transfer(f, SLUICE_OP_SEND_IMM, length, 3, SLUICE_SEND_INLINE);
	}
}

static void inline_data_is_copied_while_posting(void **state)
{
	struct fixture *f = *state;
	char text[] = "no key needed";
	struct sluice_sge sge = { text, sizeof(text), 0 };
	struct sluice_send request = fixture_request(f, SLUICE_OP_SEND, 1, &sge);

	request.flags |= SLUICE_SEND_INLINE;
	post_one(f->a.qp, request);
	memset(text, 0, sizeof(text));
	post_receive(&f->b, 2, 0, 64);
	expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS);
	assert_string_equal((char *)f->b.memory, "no key needed");
}

static void a_receive_scatters_and_skips_empty_buffers(void **state)
{
	struct fixture *f = *state;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .recv_sges = 4 }, NULL);
	struct sluice_sge parts[] = { end_sge(&f->b, 9000, 5), { 0 }, end_sge(&f->b, 0, 6000) };
	struct sluice_recv receive = { .id = 2, .sges = parts, .sge_count = COUNT_OF(parts) };
	struct sluice_sge whole = end_sge(&f->a, 0, 5005);

	fill_pattern(f->a.memory, whole.length, 1);
	assert_int_equal(sluice_post_recv(f->b.qp, &receive, 1), 1);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &whole));
	assert_int_equal(expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS).length, 5005);
	assert_memory_equal(f->b.memory + 9000, f->a.memory, 5);
	assert_memory_equal(f->b.memory, f->a.memory + 5, 5000);
	assert_true(is_zero(f->b.memory + 5000, 4000));
}

/* Returns the old value. */
static uint64_t atomic(struct fixture *f, enum sluice_opcode opcode, uint64_t compare,
		       uint64_t operand)
{
	struct sluice_sge sge = end_sge(&f->a, 0, sizeof(uint64_t));
	struct sluice_send request = fixture_request(f, opcode, 7, &sge);

	request.compare = compare;
	request.swap_or_add = operand;
	post_one(f->a.qp, request);
	struct sluice_completion got = expect_completion(f, f->a.cq, 7, SLUICE_SUCCESS);

	assert_int_equal(got.opcode, opcode);
	assert_int_equal(got.length, sizeof(uint64_t));
	return *(uint64_t *)f->a.memory;
}

static void atomics_work_in_host_byte_order(void **state)
{
	struct fixture *f = *state;
	uint64_t *target = (uint64_t *)f->b.memory;

	*target = 0x01020304ffffffff;
	assert_int_equal(atomic(f, SLUICE_OP_FETCH_ADD, 99, 1), 0x01020304ffffffff);
	assert_int_equal(atomic(f, SLUICE_OP_COMPARE_SWAP, 1, 2), 0x0102030500000000);
	assert_int_equal(*target, 0x0102030500000000);
	assert_int_equal(atomic(f, SLUICE_OP_COMPARE_SWAP, *target, 0x1122), 0x0102030500000000);
	assert_int_equal(*target, 0x1122);
}

static void empty_operations_need_no_key(void **state)
{
	struct fixture *f = *state;
	const struct sluice_sge empty = { .address = (void *)8, .lkey = 0xbad };

	for (int opcode = SLUICE_OP_SEND; opcode <= SLUICE_OP_READ; opcode++) {
		for (uint8_t buffers = 0; buffers <= 1; buffers++) {
			struct sluice_send request = { .id = 1,
						       .opcode = opcode,
						       .sge_count = buffers,
						       .flags = SLUICE_SEND_SIGNALED,
						       .imm = IMM,
						       .sges = &empty,
						       .rkey = 0xbad };
			struct sluice_recv receive = { ~request.id, &empty, buffers, 0 };

			if (takes_receive(opcode))
				assert_int_equal(sluice_post_recv(f->b.qp, &receive, 1), 1);
			post_one(f->a.qp, request);
			expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
			if (takes_receive(opcode))
				expect_receive(f, &request, 0);
		}
	}
}

static void a_fenced_write_sends_what_the_read_before_it_fetched(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, END_BYTES / 4);
	struct sluice_send burst[] = { fixture_request(f, SLUICE_OP_READ, 1, &sge),
				       fixture_request(f, SLUICE_OP_WRITE, 2, &sge) };

	fill_pattern(f->b.memory, sge.length, 1);
	burst[1].flags |= SLUICE_SEND_FENCE;
	burst[1].remote_address += sge.length;
	assert_int_equal(sluice_post_send(f->a.qp, burst, 2), 2);
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	expect_completion(f, f->a.cq, 2, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory + sge.length, f->b.memory, sge.length);
}

/* Takes the block counter on by count, in bursts of one-block WRITEs. */
static void advance_ring(struct fixture *f, uint32_t count, uint32_t depth)
{
	struct sluice_send burst[256];

	while (count > 0) {
		uint32_t size = count < depth ? count : depth;

		for (uint32_t i = 0; i < size; i++)
			burst[i] =
				(struct sluice_send){ .id = count,
						      .opcode = SLUICE_OP_WRITE,
						      .flags = i + 1 == size ? SLUICE_SEND_SIGNALED
									     : 0 };
		assert_int_equal(sluice_post_send(f->a.qp, burst, size), size);
		expect_completion(f, f->a.cq, count, SLUICE_SUCCESS);
		count -= size;
	}
}

/* Kinds of WQE, with the blocks that each takes. */
static const struct kind {
	uint8_t opcode;
	uint8_t buffers;
	uint16_t flags;
	uint16_t length;
	uint16_t blocks;
} kinds[] = {
	{ SLUICE_OP_FETCH_ADD, 1, 0, 8, 1 },
	{ SLUICE_OP_COMPARE_SWAP, 1, 0, 8, 1 },
	{ SLUICE_OP_WRITE, 1, 0, 100, 1 },
	{ SLUICE_OP_SEND, 1, 0, 100, 1 },
	{ SLUICE_OP_READ, 1, 0, 100, 1 },
	{ SLUICE_OP_WRITE, 1, SLUICE_SEND_INLINE, 8, 1 },
	{ SLUICE_OP_SEND, 1, SLUICE_SEND_INLINE, 8, 1 },
	{ SLUICE_OP_WRITE_IMM, 8, 0, 100, 3 },
	{ SLUICE_OP_SEND_IMM, 5, 0, 100, 2 },
	{ SLUICE_OP_READ, 8, 0, 100, 3 },
	{ SLUICE_OP_WRITE, 2, SLUICE_SEND_INLINE, 220, 4 },
	{ SLUICE_OP_SEND, 1, SLUICE_SEND_INLINE, 150, 3 },
};

static void run_kind(struct fixture *f, const struct kind *kind)
{
	uint64_t *target = (uint64_t *)f->b.memory;

	if (kind->opcode <= SLUICE_OP_READ) {
		transfer(f, kind->opcode, kind->length, kind->buffers, kind->flags);
		return;
	}
	*target = 5;
	assert_int_equal(atomic(f, kind->opcode, 5, 2), 5);
	assert_int_equal(*target, kind->opcode == SLUICE_OP_FETCH_ADD ? 7 : 2);
}

static void every_kind_works_from_every_slot(void **state)
{
	enum { BLOCKS = 16, DEPTH = 4 };
	struct fixture *f = *state;

	fixture_pair(f, NULL,
		     &(struct sluice_qp_attr){ .send_depth = DEPTH,
					       .recv_depth = DEPTH,
					       .send_sges = 8,
					       .inline_bytes = 220 },
		     NULL);
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		/* An odd stride visits every slot of a ring whose size is a power of two. */
		for (int round = 0; round < BLOCKS; round++) {
			run_kind(f, &kinds[i]);
			advance_ring(f, kinds[i].blocks % 2 == 0, DEPTH);
		}
	}
}

/* Each lap is 65536 blocks, so the quick way round is by the largest WQEs that there are. */
static void advance_to_the_wrap(struct fixture *f, uint32_t blocks)
{
	enum { LARGE_BLOCKS = 8, BURST = 128 };
	struct sluice_sge sge = end_sge(&f->a, 0, 476);
	struct sluice_send burst[BURST];

	for (int i = 0; i < BURST; i++) {
		burst[i] = fixture_request(f, SLUICE_OP_WRITE, 0, &sge);
		burst[i].flags = SLUICE_SEND_INLINE | (i + 1 == BURST ? SLUICE_SEND_SIGNALED : 0);
	}
	for (; blocks >= BURST * LARGE_BLOCKS; blocks -= BURST * LARGE_BLOCKS) {
		assert_int_equal(sluice_post_send(f->a.qp, burst, BURST), BURST);
		expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	}
	advance_ring(f, blocks, BURST);
}

static void every_kind_works_across_the_counter_wrap(void **state)
{
	struct fixture *f = *state;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .send_sges = 8, .inline_bytes = 476 },
		     NULL);
	advance_to_the_wrap(f, UINT16_MAX);
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		run_kind(f, &kinds[i]);
		advance_to_the_wrap(f, UINT16_MAX + 1 - kinds[i].blocks);
	}
}

static void receives_and_requests_count_past_the_wrap(void **state)
{
	enum { BURST = 100 };
	struct fixture *f = *state;
	struct sluice_send sends[BURST] = { [BURST - 1].flags = SLUICE_SEND_SIGNALED };
	struct sluice_recv receives[BURST] = { 0 };

	for (uint32_t done = 0; done <= UINT16_MAX + BURST; done += BURST) {
		for (int i = 0; i < BURST; i++)
			sends[i].id = receives[i].id = done + i;
		assert_int_equal(sluice_post_recv(f->b.qp, receives, BURST), BURST);
		assert_int_equal(sluice_post_send(f->a.qp, sends, BURST), BURST);
		expect_completion(f, f->a.cq, done + BURST - 1, SLUICE_SUCCESS);
		for (int i = 0; i < BURST; i++)
			expect_completion(f, f->b.cq, done + i, SLUICE_SUCCESS);
	}
}

int test_operations(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(every_transfer_at_sizes_around_the_mtu),
		FIXTURE_TEST(inline_data_of_every_length),
		FIXTURE_TEST(inline_data_is_copied_while_posting),
		FIXTURE_TEST(a_receive_scatters_and_skips_empty_buffers),
		FIXTURE_TEST(atomics_work_in_host_byte_order),
		FIXTURE_TEST(empty_operations_need_no_key),
		FIXTURE_TEST(a_fenced_write_sends_what_the_read_before_it_fetched),
		FIXTURE_TEST(every_kind_works_from_every_slot),
		FIXTURE_TEST(every_kind_works_across_the_counter_wrap),
		FIXTURE_TEST(receives_and_requests_count_past_the_wrap),
	};

	return FIXTURE_RUN("operations", tests);
}
