/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include "topics.h"

#define SLOT_BYTES 64

static struct sluice_srq *make_srq(struct fixture *f, struct sluice_srq_attr attr)
{
	struct sluice_srq *srq;

	fixture_needs(f, SLUICE_CAP_SRQ);
	assert_ok(sluice_srq_create(f->pd, &attr, &srq));
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .srq = srq }, NULL);
	return srq;
}

static void destroy(struct fixture *f, struct sluice_srq *srq)
{
	end_destroy(&f->a);
	end_destroy(&f->b);
	assert_ok(sluice_srq_destroy(srq));
}

static uint8_t *slot_of(const struct fixture *f, uint64_t id)
{
	return f->b.memory + id % 1024 * SLOT_BYTES;
}

static int post_slot(const struct fixture *f, struct sluice_srq *srq, uint64_t id)
{
	struct sluice_sge sge = { slot_of(f, id), SLOT_BYTES, sluice_mr_lkey(f->b.mr) };

	return sluice_post_srq_recv(
		srq, &(struct sluice_recv){ .id = id, .sges = &sge, .sge_count = 1 }, 1);
}

/* Returns how many fitted. */
static unsigned int fill(const struct fixture *f, struct sluice_srq *srq, uint64_t *next_id)
{
	unsigned int count = 0;
	int result;

	for (; (result = post_slot(f, srq, *next_id)) == 1; count++)
		++*next_id;
	assert_int_equal(result, -ENOSPC);
	return count;
}

static void send_word(struct sluice_qp *qp, uint64_t word)
{
	struct sluice_sge sge = { &word, sizeof(word), 0 };

	post_one(qp, (struct sluice_send){ .id = word,
					   .sges = &sge,
					   .sge_count = 1,
					   .flags = SLUICE_SEND_INLINE | SLUICE_SEND_SIGNALED });
}

/* The word is the id of the receive that should take it. */
static void pass(const struct fixture *f, uint64_t word)
{
	send_word(f->a.qp, word);
	expect_completion(f, f->a.cq, word, SLUICE_SUCCESS);
	assert_ptr_equal(expect_completion(f, f->b.cq, word, SLUICE_SUCCESS).qp, f->b.qp);
	assert_memory_equal(slot_of(f, word), &word, sizeof(word));
}

static void receives_come_back_in_any_order_and_the_counter_wraps(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srq = make_srq(f, (struct sluice_srq_attr){ .depth = 5 });
	struct sluice_qp *back[2];
	struct sluice_cq *slow;
	uint64_t next_id = 0;

	assert_ok(sluice_cq_create(f->device, NULL, &slow));
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_qp_create(
			f->pd,
			&(struct sluice_qp_attr){ .send_cq = f->a.cq, .recv_cq = slow, .srq = srq },
			&back[i]));
	qps_connect(back[0], back[1], NULL);
	assert_int_equal(fill(f, srq, &next_id), 5);
	/* The first receive stays unpolled while the others go round. */
	send_word(back[0], 0);
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	for (uint64_t word = 1; word < 66000; word++) {
		pass(f, word);
		assert_int_equal(fill(f, srq, &next_id), 1);
	}
	assert_ptr_equal(expect_completion(f, slow, 0, SLUICE_SUCCESS).qp, back[1]);
	assert_int_equal(fill(f, srq, &next_id), 1);
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_qp_destroy(back[i]));
	assert_ok(sluice_cq_destroy(slow));
	destroy(f, srq);
}

static void it_is_resized_while_it_runs(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq_attr attr = { .depth = 3, .max_depth = 20 };
	struct sluice_srq *srq = make_srq(f, attr);
	uint64_t next_id = 0;
	uint64_t word = 0;

	assert_int_equal(fill(f, srq, &next_id), 3);
	pass(f, word++);
	assert_ok(sluice_srq_resize(srq, 20));
	assert_int_equal(fill(f, srq, &next_id), 18);
	assert_refused(sluice_srq_resize(srq, 19), EBUSY, "20 receives");
	assert_refused(sluice_srq_resize(srq, 32), EINVAL, "max_depth");
	while (word < next_id - 1)
		pass(f, word++);
	assert_ok(sluice_srq_resize(srq, 2));
	for (int i = 0; i < 10; i++) {
		fill(f, srq, &next_id);
		pass(f, word++);
	}
	assert_int_equal(next_id - word, 1);
	assert_ok(sluice_srq_query(srq, &attr));
	assert_int_equal(attr.depth, 2);
	destroy(f, srq);
}

static void the_limit_event_comes_once(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srq = make_srq(f, (struct sluice_srq_attr){ .depth = 4, .context = f });
	uint64_t next_id = 0;

	fill(f, srq, &next_id);
	assert_refused(sluice_srq_arm(srq, 5), EINVAL, "at most 4");
	assert_ok(sluice_srq_arm(srq, 3));
	pass(f, 0);
	assert_int_equal(sluice_srq_query(srq, NULL), 3);
	pass(f, 1);
	struct sluice_event event = await_event(f, SLUICE_EVENT_SRQ_LIMIT);

	assert_ptr_equal(event.srq, srq);
	assert_ptr_equal(event.context, f);
	assert_int_equal(sluice_srq_query(srq, NULL), 0);
	destroy(f, srq);
}

static void a_qp_that_goes_leaves_the_receives_to_the_others(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srq = make_srq(f, (struct sluice_srq_attr){ .depth = 4 });
	uint64_t next_id = 0;

	fill(f, srq, &next_id);
	send_word(f->a.qp, 0);
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_ERROR, NULL));
	assert_ptr_equal(await_event(f, SLUICE_EVENT_QP_LAST_WQE_REACHED).qp, f->b.qp);
	assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RESET, NULL));
	/* The one whose completion was dropped is free again, and none was flushed. */
	assert_int_equal(fill(f, srq, &next_id), 1);
	qps_connect(f->a.qp, f->b.qp, NULL);
	pass(f, 1);
	destroy(f, srq);
}

static void misuse_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_srq *srq = make_srq(f, (struct sluice_srq_attr){ .sges = 2 });
	struct sluice_qp_attr attr = { .send_cq = f->a.cq,
				       .srq = srq,
				       .transport = SLUICE_TRANSPORT_UC };
	struct sluice_sge sges[] = { end_sge(&f->b, 0, 3), end_sge(&f->b, 100, 3), { 0 } };
	struct sluice_recv request = { .id = 1, .sges = sges, .sge_count = 3 };
	struct sluice_srq *other;
	struct sluice_qp *qp;

	assert_refused(sluice_srq_destroy(srq), EBUSY, "2 QPs");
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "UC");
	assert_refused(
		sluice_srq_create(f->pd,
				  &(struct sluice_srq_attr){ .depth = f->attr.max_srq_depth + 1 },
				  &other),
		EINVAL, "depth");
	assert_int_equal(sluice_post_recv(f->b.qp, &request, 1), -EOPNOTSUPP);
	assert_int_equal(sluice_post_srq_recv(srq, &request, 1), -E2BIG);
	request.sge_count = 2;
	assert_int_equal(sluice_post_srq_recv(srq, &request, 1), 1);
	send_word(f->a.qp, 0);
	expect_completion(f, f->b.cq, 1, SLUICE_LOCAL_LENGTH_ERROR);
	destroy(f, srq);
}

static void it_serves_one_share(void **state)
{
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct fixture f;

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&f, "shares=2");
	struct sluice_srq *srq = make_srq(&f, (struct sluice_srq_attr){ 0 });

	assert_ok(sluice_cq_create(f.device, &(struct sluice_cq_attr){ .share = 1 }, &cq));
	assert_refused(
		sluice_qp_create(f.pd, &(struct sluice_qp_attr){ .send_cq = cq, .srq = srq }, &qp),
		EXDEV, "share 0");
	assert_ok(sluice_cq_destroy(cq));
	destroy(&f, srq);
	fixture_close(&f);
}

int test_shared_queues(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(receives_come_back_in_any_order_and_the_counter_wraps),
		FIXTURE_TEST(it_is_resized_while_it_runs),
		FIXTURE_TEST(the_limit_event_comes_once),
		FIXTURE_TEST(a_qp_that_goes_leaves_the_receives_to_the_others),
		FIXTURE_TEST(misuse_is_refused),
		FIXTURE_TEST(it_serves_one_share),
	};

	return FIXTURE_RUN("shared_queues", tests);
}
