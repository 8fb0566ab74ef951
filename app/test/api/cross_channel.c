/* SPDX-License-Identifier: BSD-3-Clause */
/* WAIT, the enables and managed queues, without lib/channel. */
#include "topics.h"

#define MANAGED (SLUICE_QP_CROSS_CHANNEL | SLUICE_QP_MANAGED_SEND | SLUICE_QP_MANAGED_RECV)

static void master_create(struct fixture *f, struct end *master, uint32_t share)
{
	struct sluice_endpoint itself;

	end_create(f, master, &(struct sluice_cq_attr){ .share = share },
		   &(struct sluice_qp_attr){ .flags = SLUICE_QP_CROSS_CHANNEL });
	assert_ok(sluice_qp_endpoint(master->qp, &itself));
	assert_ok(sluice_qp_connect(master->qp, &itself, NULL));
}

static struct sluice_send wait_for(struct sluice_cq *cq, uint32_t count)
{
	return (struct sluice_send){ .id = count,
				     .opcode = SLUICE_OP_WAIT,
				     .flags = SLUICE_SEND_SIGNALED,
				     .wait = { cq, count } };
}

static struct sluice_send enable(enum sluice_opcode opcode, struct sluice_qp *qp, uint32_t count)
{
	return (struct sluice_send){ .opcode = opcode, .enable = { qp, count } };
}

static void assert_counts(struct sluice_queue_counts counts, struct sluice_queue_counts expected)
{
	assert_int_equal(counts.posted, expected.posted);
	assert_int_equal(counts.enabled, expected.enabled);
	assert_int_equal(counts.executed, expected.executed);
	assert_int_equal(counts.retired, expected.retired);
}

static void managed_queues_run_only_as_far_as_they_are_enabled(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_counts counts;
	struct end master;

	fixture_needs(f, SLUICE_CAP_CROSS_CHANNEL);
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .flags = MANAGED }, NULL);
	master_create(f, &master, 0);
	fill_pattern(f->a.memory, 300, 1);
	for (size_t i = 0; i < 3; i++) {
		struct sluice_sge sge = end_sge(&f->a, i * 100, 100);

		post_receive(&f->b, i, i * 100, 100);
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, i, &sge));
	}
	expect_no_completion(f, f->a.cq);
	post_one(master.qp, enable(SLUICE_OP_SEND_ENABLE, f->a.qp, 2));
	post_one(master.qp, enable(SLUICE_OP_RECV_ENABLE, f->b.qp, 1));
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	expect_no_completion(f, f->a.cq);
	assert_true(is_zero(f->b.memory + 100, 200));
	assert_ok(sluice_qp_query_counts(f->a.qp, &counts));
	assert_counts(counts.send, (struct sluice_queue_counts){ 3, 2, 1, 1 });
	assert_ok(sluice_qp_query_counts(f->b.qp, &counts));
	assert_counts(counts.recv, (struct sluice_queue_counts){ 3, 1, 1, 0 });

	post_one(master.qp, enable(SLUICE_OP_RECV_ENABLE, f->b.qp, 3));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	expect_no_completion(f, f->a.cq);
	assert_memory_equal(f->b.memory, f->a.memory, 200);
	assert_true(is_zero(f->b.memory + 200, 100));
	end_destroy(&master);
}

static void a_wait_ends_at_its_count_and_consumes_nothing(void **state)
{
	struct fixture *f = *state;
	struct sluice_send nop = { .id = 7,
				   .opcode = SLUICE_OP_NOP,
				   .flags = SLUICE_SEND_SIGNALED };
	struct end master;
	uint32_t produced;

	fixture_needs(f, SLUICE_CAP_CROSS_CHANNEL);
	master_create(f, &master, 0);
	post_one(master.qp, wait_for(f->a.cq, 0));
	expect_completion(f, master.cq, 0, SLUICE_SUCCESS);
	post_one(master.qp, wait_for(f->a.cq, 2));
	post_one(f->a.qp, nop);
	expect_no_completion(f, master.cq);
	post_one(f->a.qp, nop);
	assert_int_equal(expect_completion(f, master.cq, 2, SLUICE_SUCCESS).opcode, SLUICE_OP_WAIT);
	assert_ok(sluice_cq_query_count(f->a.cq, &produced));
	assert_int_equal(produced, 2);
	for (int i = 0; i < 2; i++)
		assert_int_equal(expect_completion(f, f->a.cq, 7, SLUICE_SUCCESS).opcode,
				 SLUICE_OP_NOP);
	end_destroy(&master);
}

/* Requests of one to three blocks, on the software HCA, so that the two counts part. */
static void queues_that_are_never_polled_recycle_across_the_wrap(void **state)
{
	enum { BURST = 7, ROUNDS = 9500 };
	struct fixture *f = *state;
	uint32_t longest = f->attr.capabilities & SLUICE_CAP_SOFTWARE ? 150 : 28;
	struct end master;
	uint32_t count = 0;

	fixture_needs(f, SLUICE_CAP_CROSS_CHANNEL);
	fixture_pair(f, &(struct sluice_cq_attr){ .depth = 3, .flags = SLUICE_CQ_IGNORE_OVERRUN },
		     &(struct sluice_qp_attr){ .flags = MANAGED,
					       .send_depth = 8,
					       .recv_depth = 8,
					       .inline_bytes = longest },
		     NULL);
	master_create(f, &master, 0);
	for (int round = 0; round < ROUNDS; round++) {
		struct sluice_sge sge = end_sge(&f->a, 0, 1 + round % longest);
		struct sluice_send request = fixture_request(f, SLUICE_OP_SEND, 0, &sge);

		request.flags |= SLUICE_SEND_INLINE;
		fill_pattern(f->a.memory, sge.length, round);
		for (int i = 0; i < BURST; i++) {
			request.id = ++count;
			post_receive(&f->b, count, 0, longest);
			post_one(f->a.qp, request);
		}
		struct sluice_send task[] = { enable(SLUICE_OP_RECV_ENABLE, f->b.qp, count),
					      enable(SLUICE_OP_SEND_ENABLE, f->a.qp, count),
					      wait_for(f->a.cq, count) };

		assert_int_equal(sluice_post_send(master.qp, task, COUNT_OF(task)), COUNT_OF(task));
		expect_completion(f, master.cq, count, SLUICE_SUCCESS);
		assert_memory_equal(f->b.memory, f->a.memory, sge.length);
		assert_true(sluice_qp_send_room(f->a.qp) < BURST);
		assert_ok(sluice_qp_retire(f->a.qp, count - 1, 0));
		assert_ok(sluice_qp_retire(f->b.qp, 0, count - 1));
	}
	assert_int_equal(sluice_qp_sends_posted(f->a.qp), count & SLUICE_QP_COUNT_MASK);
	assert_int_equal(sluice_qp_recvs_posted(f->b.qp), count & SLUICE_QP_COUNT_MASK);
	assert_int_equal(sluice_qp_recv_room(f->b.qp), 7);
	/* Polling takes over, and passes over what has been retired. */
	assert_ok(sluice_cq_skip(f->a.cq, count - 3));
	assert_ok(sluice_cq_skip(f->b.cq, count - 3));
	expect_completion(f, f->a.cq, count, SLUICE_SUCCESS);
	expect_completion(f, f->b.cq, count, SLUICE_SUCCESS);
	expect_no_completion(f, f->a.cq);
	assert_int_equal(sluice_qp_recv_room(f->b.qp), 8);
	end_destroy(&master);
}

static void assert_post_gives(struct sluice_qp *qp, struct sluice_send request, int error,
			      const char *words)
{
	assert_int_equal(sluice_check_send(qp, &request), -error);
	assert_int_equal(sluice_post_send(qp, &request, 1), -error);
	assert_contains(sluice_post_error_text(-error), words);
}

static void each_misuse_has_its_own_error(void **state)
{
	struct fixture f;
	struct fixture *other = *state;
	struct end master;
	struct end far;

	fixture_needs_inproc_device();
	fixture_open(&f, "shares=2");
	fixture_pair(&f, NULL, &(struct sluice_qp_attr){ .flags = MANAGED }, NULL);
	master_create(&f, &master, 0);
	master_create(&f, &far, 1);
	assert_int_equal(sluice_qp_share(far.qp), 1);
	assert_ptr_equal(sluice_cq_device(far.cq), sluice_qp_device(master.qp));
	post_receive(&f.a, 0, 0, 8);
	assert_post_gives(master.qp, enable(SLUICE_OP_SEND_ENABLE, f.a.qp, 1), ERANGE, "posted");
	assert_post_gives(master.qp, enable(SLUICE_OP_RECV_ENABLE, f.a.qp, 2), ERANGE, "posted");
	assert_post_gives(master.qp, enable(SLUICE_OP_SEND_ENABLE, master.qp, 0), ENXIO, "managed");
	assert_post_gives(other->a.qp, wait_for(other->b.cq, 0), EPERM, "CROSS_CHANNEL");
	assert_post_gives(master.qp, wait_for(other->b.cq, 0), EXDEV, "device");
	assert_post_gives(far.qp, enable(SLUICE_OP_RECV_ENABLE, f.a.qp, 1), EXDEV, "share");
	assert_post_gives(master.qp, wait_for(NULL, 0), EINVAL, "fields");
	assert_int_equal(sluice_qp_retire(f.a.qp, 0, 2), -ERANGE);
	assert_int_equal(sluice_qp_retire(f.a.qp, 0, 1), -EPERM);
	assert_int_equal(sluice_cq_skip(f.a.cq, 0), -EPERM);
	/* An enable that releases nothing is harmless, and the QP is still usable. */
	post_one(master.qp, enable(SLUICE_OP_SEND_ENABLE, f.a.qp, 0));
	post_one(master.qp, wait_for(f.a.cq, 0));
	expect_completion(&f, master.cq, 0, SLUICE_SUCCESS);
	end_destroy(&master);
	end_destroy(&far);
	fixture_close(&f);
}

static void a_card_manages_only_requests_of_one_block(void **state)
{
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_MANAGED_SEND, .send_sges = 3 };
	struct sluice_qp *qp;
	struct fixture f;

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&f, "profile=connectx");
	end_create(
		&f, &f.a, NULL,
		&(struct sluice_qp_attr){ .flags = MANAGED, .send_sges = 2, .inline_bytes = 28 });
	attr.send_cq = f.a.cq;
	assert_refused(sluice_qp_create(f.pd, &attr, &qp), EINVAL, "SLUICE_QP_CROSS_CHANNEL");
	attr.flags = MANAGED;
	assert_refused(sluice_qp_create(f.pd, &attr, &qp), EOPNOTSUPP, "2 send_sges");
	fixture_close(&f);
}

int test_cross_channel(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(managed_queues_run_only_as_far_as_they_are_enabled),
		FIXTURE_TEST(a_wait_ends_at_its_count_and_consumes_nothing),
		FIXTURE_TEST(queues_that_are_never_polled_recycle_across_the_wrap),
		FIXTURE_TEST(each_misuse_has_its_own_error),
		FIXTURE_TEST(a_card_manages_only_requests_of_one_block),
	};

	return FIXTURE_RUN("cross_channel", tests);
}
