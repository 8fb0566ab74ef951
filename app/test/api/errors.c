/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that the device or the peer refuses, and the statuses and events that say so. */
#include "topics.h"

static const enum sluice_opcode remote_opcodes[] = { SLUICE_OP_WRITE, SLUICE_OP_READ,
						     SLUICE_OP_COMPARE_SWAP, SLUICE_OP_FETCH_ADD };
static const uint32_t rights_needed[] = { SLUICE_ACCESS_REMOTE_WRITE, SLUICE_ACCESS_REMOTE_READ,
					  SLUICE_ACCESS_REMOTE_ATOMIC,
					  SLUICE_ACCESS_REMOTE_ATOMIC };

/* It ends in this status with nothing written at b, and the request behind it is flushed. */
static void expect_failure(struct fixture *f, struct sluice_send request, enum sluice_status status)
{
	struct sluice_send burst[] = { request, { .id = 1000, .opcode = SLUICE_OP_WRITE } };

	burst[0].swap_or_add = 1;
	fill_pattern(f->a.memory, 64, 1);
	assert_int_equal(sluice_post_send(f->a.qp, burst, 2), 2);
	struct sluice_completion got = expect_completion(f, f->a.cq, request.id, status);

	assert_int_equal(got.opcode, request.opcode);
	assert_int_equal(got.length, 0);
	expect_completion(f, f->a.cq, 1000, SLUICE_FLUSHED);
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, NULL), SLUICE_QP_ERROR);
	assert_true(is_zero(f->b.memory, END_BYTES));
}

enum flaw { BAD_KEY, STALE_KEY, BEFORE_START, PAST_END, NO_RIGHT, OTHER_PD, FLAWS };

static void try_flaw(struct fixture *f, size_t operation, enum flaw flaw, struct sluice_pd *other)
{
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_send request = fixture_request(f, remote_opcodes[operation], 1, &sge);
	uint32_t access = ALL_REMOTE_ACCESS & ~(flaw == NO_RIGHT ? rights_needed[operation] : 0);
	struct sluice_mr *mr;

	assert_ok(sluice_mr_register(flaw == OTHER_PD ? other : f->pd, f->b.memory + 64, 60, access,
				     &mr));
	request.rkey = sluice_mr_rkey(mr) ^ (flaw == BAD_KEY ? 0x400000 : 0);
	request.remote_address += flaw == BEFORE_START ? 56 : flaw == PAST_END ? 120 : 64;
	if (flaw == STALE_KEY) {
		assert_ok(sluice_mr_deregister(mr));
		assert_ok(sluice_mr_register(f->pd, f->b.memory + 64, 60, access, &mr));
	}
	expect_failure(f, request, SLUICE_REMOTE_ACCESS_ERROR);
	struct sluice_event event = await_event(f, SLUICE_EVENT_QP_ACCESS_ERROR);

	assert_ptr_equal(event.qp, f->b.qp);
	assert_ptr_equal(event.context, &f->b);
	assert_ok(sluice_mr_deregister(mr));
}

static void error_completions_are_counted(void **state)
{
	struct fixture *f = *state;

	fixture_needs(f, SLUICE_CAP_SOFTWARE);
	uint64_t requests = fixture_counter(f, "req_cqe_error");
	uint64_t receives = fixture_counter(f, "resp_cqe_error");
	struct sluice_sge sge = end_sge(&f->a, 0, 9);

	post_receive(&f->b, 2, 0, 8);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_REMOTE_INVALID_REQUEST);
	expect_completion(f, f->b.cq, 2, SLUICE_LOCAL_LENGTH_ERROR);
	assert_int_equal(fixture_counter(f, "req_cqe_error"), requests + 1);
	assert_int_equal(fixture_counter(f, "resp_cqe_error"), receives + 1);
}

static void a_bad_rkey_range_or_right_is_an_access_error(void **state)
{
	struct fixture *f = *state;
	struct sluice_pd *other;

	assert_ok(sluice_pd_create(f->device, &other));
	for (size_t operation = 0; operation < COUNT_OF(remote_opcodes); operation++) {
		for (int flaw = 0; flaw < FLAWS; flaw++) {
			fixture_pair(f, NULL, NULL, NULL);
			try_flaw(f, operation, flaw, other);
		}
	}
	assert_ok(sluice_pd_destroy(other));
}

static void a_right_that_the_qp_lacks_is_an_invalid_request(void **state)
{
	struct fixture *f = *state;

	for (size_t i = 0; i < COUNT_OF(remote_opcodes); i++) {
		struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACCESS,
						   .access =
							   ALL_REMOTE_ACCESS & ~rights_needed[i] };

		fixture_pair(f, NULL, NULL, NULL);
		assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RTS, &params));
		struct sluice_sge sge = end_sge(&f->a, 0, 8);

		expect_failure(f, fixture_request(f, remote_opcodes[i], 1, &sge),
			       SLUICE_REMOTE_INVALID_REQUEST);
	}
}

static void a_misaligned_atomic_is_an_invalid_request(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 4, 8);

	expect_failure(f, fixture_request(f, SLUICE_OP_FETCH_ADD, 1, &sge),
		       SLUICE_REMOTE_INVALID_REQUEST);
	assert_ptr_equal(await_event(f, SLUICE_EVENT_QP_INVALID_REQUEST).qp, f->b.qp);
}

static void a_bad_local_buffer_is_a_protection_error(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_mr *read_only;

	sge.lkey ^= 1;
	expect_failure(f, fixture_request(f, SLUICE_OP_WRITE, 1, &sge),
		       SLUICE_LOCAL_PROTECTION_ERROR);

	fixture_pair(f, NULL, NULL, NULL);
	sge = end_sge(&f->a, END_BYTES - 4, 8);
	expect_failure(f, fixture_request(f, SLUICE_OP_SEND, 2, &sge),
		       SLUICE_LOCAL_PROTECTION_ERROR);

	fixture_pair(f, NULL, NULL, NULL);
	assert_ok(sluice_mr_register(f->pd, f->a.memory, 8, 0, &read_only));
	sge = (struct sluice_sge){ f->a.memory, 8, sluice_mr_lkey(read_only) };
	fill_pattern(f->a.memory, 8, 1);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_READ, 3, &sge));
	expect_completion(f, f->a.cq, 3, SLUICE_LOCAL_PROTECTION_ERROR);
	assert_int_not_equal(f->a.memory[0], 0);
	assert_ok(sluice_mr_deregister(read_only));
}

static void a_send_longer_than_its_receive_fails_at_both_ends(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 17);

	fill_pattern(f->a.memory, 17, 1);
	post_receive(&f->b, 1, 0, 16);
	post_receive(&f->b, 2, 0, 16);
	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 3, &sge));
	assert_int_equal(expect_completion(f, f->b.cq, 1, SLUICE_LOCAL_LENGTH_ERROR).opcode,
			 SLUICE_OP_RECV);
	expect_completion(f, f->b.cq, 2, SLUICE_FLUSHED);
	expect_completion(f, f->a.cq, 3, SLUICE_REMOTE_INVALID_REQUEST);
	assert_int_equal(f->b.memory[16], 0);
}

static void unequal_mtus_end_in_an_error(void **state)
{
	struct fixture *f = *state;
	struct end *ends[] = { &f->a, &f->b };

	for (int smaller = 0; smaller < 2; smaller++) {
		struct sluice_endpoint endpoints[2];

		for (int i = 0; i < 2; i++) {
			end_destroy(ends[i]);
			end_create(f, ends[i], NULL, NULL);
			assert_ok(sluice_qp_endpoint(ends[i]->qp, &endpoints[i]));
		}
		for (int i = 0; i < 2; i++) {
			struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_MTU,
							   .mtu = i == smaller ? 256 : 1024 };

			assert_ok(sluice_qp_connect(ends[i]->qp, &endpoints[!i], &params));
		}
		struct sluice_sge sge = end_sge(&f->a, 0, 3000);

		expect_failure(f, fixture_request(f, SLUICE_OP_WRITE, 1, &sge),
			       SLUICE_REMOTE_INVALID_REQUEST);
	}
}

static void a_silent_peer_gives_one_retry_error_and_flushes_the_rest(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT |
						   SLUICE_QP_PARAM_RETRIES,
					   .ack_timeout = 8,
					   .retries = 2 };
	uint64_t before = fixture_counter(f, "retransmits");

	fixture_pair(f, NULL, NULL, &params);
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RESET, NULL));
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	expect_failure(f, fixture_request(f, SLUICE_OP_WRITE, 1, &sge), SLUICE_RETRY_EXCEEDED);
	expect_no_completion(f, f->a.cq);
	fixture_skip_on("cx4", "does not count retransmissions");
	assert_true(fixture_counter(f, "retransmits") >= before + 2);
}

static void rnr_retries_run_out(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_RNR_RETRIES, .rnr_retries = 2 };

	fixture_pair(f, NULL, NULL, &params);
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	expect_failure(f, fixture_request(f, SLUICE_OP_SEND, 1, &sge), SLUICE_RNR_RETRY_EXCEEDED);
}

static void an_rnr_wait_outlasts_the_ack_timer(void **state)
{
	enum { RNR_CODE = 29, RNR_MS = 245, ACK_CODE_17_MS = 12 };
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_RNR_TIMER |
						   SLUICE_QP_PARAM_ACK_TIMEOUT,
					   .rnr_timer = RNR_CODE,
					   .ack_timeout = ACK_CODE_17_MS };

	fixture_skip_on("cx4", "does not count RNR NAKs");
	uint64_t naks = fixture_counter(f, "rnr_nak_retry_err");

	fixture_pair(f, NULL, NULL, &params);
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	uint64_t started = now_ms();

	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	while (fixture_counter(f, "rnr_nak_retry_err") == naks)
		fixture_wait(f, started);
	post_receive(&f->b, 2, 0, 8);
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_true(now_ms() - started >= RNR_MS - 1);
	expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS);
}

static void a_cq_overrun_raises_one_event_and_harms_no_other_cq(void **state)
{
	struct fixture *f = *state;
	struct end small = { 0 };
	struct end peer = { 0 };
	struct sluice_send burst[32];
	struct sluice_completion taken[32];
	struct sluice_event event;

	end_create(f, &small, &(struct sluice_cq_attr){ .depth = 3, .context = &small }, NULL);
	end_create(f, &peer, NULL, NULL);
	qps_connect(small.qp, peer.qp, NULL);
	for (size_t i = 0; i < COUNT_OF(burst); i++)
		burst[i] = (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						 .flags = SLUICE_SEND_SIGNALED };
	assert_int_equal(sluice_post_send(small.qp, burst, COUNT_OF(burst)), COUNT_OF(burst));
	event = await_event(f, SLUICE_EVENT_CQ_OVERRUN);
	assert_ptr_equal(event.cq, small.cq);
	assert_ptr_equal(event.context, &small);
	fixture_idle(f, 5);
	while (sluice_event_poll(f->device, &event) == 1)
		assert_int_not_equal(event.type, SLUICE_EVENT_CQ_OVERRUN);
	assert_in_range(sluice_cq_poll(small.cq, taken, COUNT_OF(taken)), 3, 4);
	assert_int_equal(sluice_cq_poll(small.cq, taken, 1), -EOVERFLOW);
	assert_int_equal(sluice_cq_start(small.cq), -EOVERFLOW);
	post_one(f->a.qp, burst[0]);
	expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	end_destroy(&small);
	end_destroy(&peer);
}

static void destroying_a_qp_drops_its_events(void **state)
{
	struct fixture *f = *state;
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_send request = fixture_request(f, SLUICE_OP_WRITE, 1, &sge);
	struct sluice_event event;

	request.rkey ^= 1;
	expect_failure(f, request, SLUICE_REMOTE_ACCESS_ERROR);
	end_destroy(&f->b);
	end_create(f, &f->b, NULL, NULL);
	while (sluice_event_poll(f->device, &event) == 1)
		assert_int_not_equal(event.type, SLUICE_EVENT_QP_ACCESS_ERROR);
}

int test_errors(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_bad_rkey_range_or_right_is_an_access_error),
		FIXTURE_TEST(a_right_that_the_qp_lacks_is_an_invalid_request),
		FIXTURE_TEST(a_misaligned_atomic_is_an_invalid_request),
		FIXTURE_TEST(a_bad_local_buffer_is_a_protection_error),
		FIXTURE_TEST(a_send_longer_than_its_receive_fails_at_both_ends),
		FIXTURE_TEST(error_completions_are_counted),
		FIXTURE_TEST(unequal_mtus_end_in_an_error),
		FIXTURE_TEST(a_silent_peer_gives_one_retry_error_and_flushes_the_rest),
		FIXTURE_TEST(rnr_retries_run_out),
		FIXTURE_TEST(an_rnr_wait_outlasts_the_ack_timer),
		FIXTURE_TEST(a_cq_overrun_raises_one_event_and_harms_no_other_cq),
		FIXTURE_TEST(destroying_a_qp_drops_its_events),
	};

	return FIXTURE_RUN("errors", tests);
}
