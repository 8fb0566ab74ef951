/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC: the fixture's a is an initiator, and its b a target. */
#include "topics.h"

struct domain {
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srqs[2];
	struct sluice_cq *cqs[2]; /* the first is b's */
};

static void domain_create(struct fixture *f, struct domain *d, uint32_t flags)
{
	fixture_needs(f, SLUICE_CAP_XRC);
	end_destroy(&f->a);
	end_destroy(&f->b);
	assert_ok(sluice_xrcd_create(f->device, &d->xrcd));
	end_create(f, &f->a, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_XRC_INITIATOR,
					     .flags = flags });
	end_create(f, &f->b, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_XRC_TARGET,
					     .xrcd = d->xrcd });
	qps_connect(f->a.qp, f->b.qp, NULL);
	d->cqs[0] = f->b.cq;
	assert_ok(sluice_cq_create(f->device, NULL, &d->cqs[1]));
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_srq_create(
			f->pd, &(struct sluice_srq_attr){ .xrcd = d->xrcd, .cq = d->cqs[i] },
			&d->srqs[i]));
}

static void domain_destroy(struct fixture *f, struct domain *d)
{
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_srq_destroy(d->srqs[i]));
	assert_ok(sluice_cq_destroy(d->cqs[1]));
	end_destroy(&f->b);
	assert_ok(sluice_xrcd_destroy(d->xrcd));
}

static void run(struct fixture *f, struct sluice_srq *srq, enum sluice_opcode opcode,
		struct sluice_sge sge, enum sluice_status status)
{
	struct sluice_send request = fixture_request(f, opcode, 1, &sge);

	request.remote_srq = sluice_srq_number(srq);
	request.swap_or_add = 5;
	post_one(f->a.qp, request);
	expect_completion(f, f->a.cq, 1, status);
}

/* A message of several packets, to the same offset in b. */
static void send_to(struct fixture *f, struct sluice_srq *srq, uint64_t id)
{
	struct sluice_sge sge = end_sge(&f->b, id * 10000, 10000);

	assert_int_equal(
		sluice_post_srq_recv(
			srq, &(struct sluice_recv){ .id = id, .sges = &sge, .sge_count = 1 }, 1),
		1);
	run(f, srq, SLUICE_OP_SEND, end_sge(&f->a, id * 10000, 10000), SLUICE_SUCCESS);
}

static void each_request_names_its_queue(void **state)
{
	struct fixture *f = *state;
	struct domain d;

	domain_create(f, &d, 0);
	fill_pattern(f->a.memory, 40000, 1);
	assert_ok(sluice_srq_arm(d.srqs[1], 1));
	assert_int_equal(sluice_srq_query(d.srqs[1], NULL), 1);
	for (uint64_t id = 0; id < 4; id++) {
		send_to(f, d.srqs[id % 2], id);
		struct sluice_completion got =
			expect_completion(f, d.cqs[id % 2], id, SLUICE_SUCCESS);

		assert_ptr_equal(got.qp, f->b.qp);
		assert_int_equal(got.length, 10000);
	}
	assert_memory_equal(f->b.memory, f->a.memory, 40000);
	assert_ptr_equal(await_event(f, SLUICE_EVENT_SRQ_LIMIT).srq, d.srqs[1]);
	domain_destroy(f, &d);
}

static void remote_memory_is_that_of_the_queues_pd(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *foreign;
	struct sluice_pd *pd;
	struct domain d;

	domain_create(f, &d, 0);
	fill_pattern(f->a.memory + 8, 5000, 2);
	run(f, d.srqs[0], SLUICE_OP_WRITE, end_sge(&f->a, 8, 5000), SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, 5008);
	/* An atomic takes two blocks here, so these go round the ring at an odd offset. */
	for (int i = 0; i < 200; i++)
		run(f, d.srqs[1], SLUICE_OP_FETCH_ADD, end_sge(&f->a, 0, 8), SLUICE_SUCCESS);
	run(f, d.srqs[0], SLUICE_OP_READ, end_sge(&f->a, 0, 8), SLUICE_SUCCESS);
	assert_int_equal(*(uint64_t *)f->a.memory, 1000);
	assert_ok(sluice_pd_create(f->device, &pd));
	assert_ok(sluice_srq_create(pd, &(struct sluice_srq_attr){ .xrcd = d.xrcd, .cq = f->b.cq },
				    &foreign));
	run(f, foreign, SLUICE_OP_WRITE, end_sge(&f->a, 0, 8), SLUICE_REMOTE_ACCESS_ERROR);
	assert_ok(sluice_srq_destroy(foreign));
	assert_ok(sluice_pd_destroy(pd));
	domain_destroy(f, &d);
}

static void a_queue_of_another_domain_is_out_of_reach(void **state)
{
	struct fixture *f = *state;
	struct sluice_xrcd *other;
	struct sluice_srq *srq;
	struct domain d;

	domain_create(f, &d, 0);
	assert_ok(sluice_xrcd_create(f->device, &other));
	assert_ok(sluice_srq_create(
		f->pd, &(struct sluice_srq_attr){ .xrcd = other, .cq = f->b.cq }, &srq));
	fill_pattern(f->a.memory, 8, 3);
	run(f, srq, SLUICE_OP_WRITE, end_sge(&f->a, 0, 8), SLUICE_REMOTE_INVALID_REQUEST);
	assert_true(is_zero(f->b.memory, 8));
	assert_ok(sluice_srq_destroy(srq));
	assert_ok(sluice_xrcd_destroy(other));
	domain_destroy(f, &d);
}

static void completions_go_with_the_queue_and_outlive_the_target(void **state)
{
	struct fixture *f = *state;
	struct domain d;

	domain_create(f, &d, 0);
	send_to(f, d.srqs[0], 1);
	send_to(f, d.srqs[1], 2);
	assert_ok(sluice_qp_destroy(f->b.qp));
	/* It may well get the target's number. */
	assert_ok(
		sluice_qp_create(f->pd, &(struct sluice_qp_attr){ .send_cq = f->b.cq }, &f->b.qp));
	assert_null(expect_completion(f, d.cqs[0], 1, SLUICE_SUCCESS).qp);
	assert_ok(sluice_srq_destroy(d.srqs[1]));
	d.srqs[1] = NULL;
	expect_no_completion(f, d.cqs[1]);
	domain_destroy(f, &d);
}

static void an_initiator_can_wait(void **state)
{
	struct fixture *f = *state;
	struct domain d;

	fixture_needs(f, SLUICE_CAP_CROSS_CHANNEL);
	domain_create(f, &d, SLUICE_QP_CROSS_CHANNEL);
	struct sluice_send wait = { .opcode = SLUICE_OP_WAIT,
				    .flags = SLUICE_SEND_SIGNALED,
				    .wait = { d.cqs[1], 1 } };

	send_to(f, d.srqs[1], 0);
	post_one(f->a.qp, wait);
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	wait.wait.count++;
	post_one(f->a.qp, wait);
	expect_no_completion(f, f->a.cq);
	end_destroy(&f->a);
	domain_destroy(f, &d);
}

static void misuse_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_counts counts;
	struct sluice_srq *srq;
	struct sluice_qp *qp;
	struct domain d;

	domain_create(f, &d, 0);
	struct sluice_qp_attr attr = { .send_cq = f->b.cq,
				       .transport = SLUICE_TRANSPORT_XRC_TARGET };

	assert_int_equal(sluice_post_send(f->b.qp, &(struct sluice_send){ 0 }, 1), -EOPNOTSUPP);
	assert_int_equal(sluice_post_recv(f->a.qp, &(struct sluice_recv){ 0 }, 1), -EOPNOTSUPP);
	assert_int_equal(
		sluice_post_send(f->a.qp, &(struct sluice_send){ .remote_srq = 1u << 24 }, 1),
		-EINVAL);
	assert_ok(sluice_qp_query_counts(f->b.qp, &counts));
	assert_int_equal(counts.send.posted, 0);
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "needs xrcd");
	attr = (struct sluice_qp_attr){ .send_cq = f->b.cq, .srq = d.srqs[0] };
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "XRC SRQ");
	assert_refused(sluice_srq_create(f->pd, &(struct sluice_srq_attr){ .xrcd = d.xrcd }, &srq),
		       EINVAL, "both");
	assert_refused(sluice_xrcd_destroy(d.xrcd), EBUSY, "3 SRQs and QPs");
	assert_refused(sluice_cq_destroy(d.cqs[1]), EBUSY, "SRQs");
	domain_destroy(f, &d);
}

int test_xrc(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_request_names_its_queue),
		FIXTURE_TEST(remote_memory_is_that_of_the_queues_pd),
		FIXTURE_TEST(a_queue_of_another_domain_is_out_of_reach),
		FIXTURE_TEST(completions_go_with_the_queue_and_outlive_the_target),
		FIXTURE_TEST(an_initiator_can_wait),
		FIXTURE_TEST(misuse_is_refused),
	};

	return FIXTURE_RUN("xrc", tests);
}
