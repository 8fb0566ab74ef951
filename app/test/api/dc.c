/* SPDX-License-Identifier: BSD-3-Clause */
/* DC: the fixture's a is an initiator, and its b the first of several targets on one SRQ and CQ. */
#include "topics.h"

#define KEY UINT64_C(0x0123456789abcdef)
#define TARGETS 3
#define MESSAGE 10000

struct site {
	struct sluice_srq *srq;
	struct sluice_qp *targets[TARGETS];
	struct sluice_ah *peers[TARGETS];
};

static struct sluice_ah *peer_of(struct sluice_qp *initiator, struct sluice_qp *target,
				 uint64_t key)
{
	struct sluice_endpoint endpoint;
	struct sluice_ah *peer;

	assert_ok(sluice_qp_endpoint(target, &endpoint));
	assert_ok(sluice_dc_peer_create(initiator, &endpoint, key, &peer));
	return peer;
}

static void restart(struct sluice_qp *qp, struct sluice_qp_params params)
{
	assert_ok(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_qp_connect(qp, NULL, &params));
}

static void restart_patiently(struct sluice_qp *initiator)
{
	restart(initiator, (struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						      .ack_timeout = 19 });
}

static void site_create(struct fixture *f, struct site *s)
{
	fixture_needs(f, SLUICE_CAP_DC | SLUICE_CAP_DC_ATOMIC);
	end_destroy(&f->a);
	end_destroy(&f->b);
	assert_ok(sluice_srq_create(f->pd, NULL, &s->srq));
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_DC_TARGET,
				       .access = ALL_REMOTE_ACCESS,
				       .srq = s->srq,
				       .dc_key = KEY };

	end_create(f, &f->a, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	restart_patiently(f->a.qp);
	end_create(f, &f->b, NULL, &attr);
	s->targets[0] = f->b.qp;
	attr.send_cq = f->b.cq;
	for (unsigned int i = 0; i < TARGETS; i++) {
		attr.dc_key = KEY + i;
		if (i > 0)
			assert_ok(sluice_qp_create(f->pd, &attr, &s->targets[i]));
		s->peers[i] = peer_of(f->a.qp, s->targets[i], attr.dc_key);
	}
}

static void site_destroy(struct fixture *f, struct site *s)
{
	for (unsigned int i = 0; i < TARGETS; i++) {
		assert_ok(sluice_ah_destroy(s->peers[i]));
		if (i > 0)
			assert_ok(sluice_qp_destroy(s->targets[i]));
	}
	end_destroy(&f->b);
	assert_ok(sluice_srq_destroy(s->srq));
}

static void post_to(struct fixture *f, const struct sluice_ah *peer, enum sluice_opcode opcode,
		    uint64_t id, struct sluice_sge sge)
{
	struct sluice_send request = fixture_request(f, opcode, id, &sge);

	request.dc_peer = peer;
	request.swap_or_add = 5;
	request.imm = id;
	post_one(f->a.qp, request);
}

static void run(struct fixture *f, const struct sluice_ah *peer, enum sluice_opcode opcode,
		uint32_t length, enum sluice_status status)
{
	post_to(f, peer, opcode, 1, end_sge(&f->a, 0, length));
	expect_completion(f, f->a.cq, 1, status);
}

static void post_shared(struct fixture *f, struct site *s, uint64_t id)
{
	struct sluice_sge sge = end_sge(&f->b, id * MESSAGE, MESSAGE);
	struct sluice_recv request = { .id = id, .sges = &sge, .sge_count = 1 };

	assert_int_equal(sluice_post_srq_recv(s->srq, &request, 1), 1);
}

static void each_request_names_its_target(void **state)
{
	enum { MESSAGES = 3 * TARGETS };
	struct fixture *f = *state;
	struct site s;

	site_create(f, &s);
	fill_pattern(f->a.memory, (size_t)MESSAGES * MESSAGE, 1);
	for (uint64_t id = 0; id < MESSAGES; id++) {
		post_shared(f, &s, id);
		post_to(f, s.peers[id % TARGETS], SLUICE_OP_SEND_IMM, id,
			end_sge(&f->a, id * MESSAGE, MESSAGE));
	}
	for (uint64_t id = 0; id < MESSAGES; id++) {
		struct sluice_completion got = expect_completion(f, f->b.cq, id, SLUICE_SUCCESS);

		assert_ptr_equal(got.qp, s.targets[id % TARGETS]);
		assert_int_equal(got.length, MESSAGE);
		assert_int_equal(got.imm, id);
		expect_completion(f, f->a.cq, id, SLUICE_SUCCESS);
	}
	assert_memory_equal(f->b.memory, f->a.memory, (size_t)MESSAGES * MESSAGE);
	site_destroy(f, &s);
}

static void it_writes_reads_and_adds(void **state)
{
	struct fixture *f = *state;
	struct site s;

	site_create(f, &s);
	fill_pattern(f->a.memory + 8, MESSAGE - 8, 2);
	run(f, s.peers[0], SLUICE_OP_WRITE, MESSAGE, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, MESSAGE);
	run(f, s.peers[0], SLUICE_OP_COMPARE_SWAP, 8, SLUICE_SUCCESS);
	/* A NOP takes one block, so the rest go round the ring at an odd offset. */
	post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_NOP });
	for (uint64_t i = 1; i < 200; i++) {
		run(f, s.peers[i % TARGETS], SLUICE_OP_FETCH_ADD, 8, SLUICE_SUCCESS);
		assert_int_equal(*(uint64_t *)f->a.memory, 5 * i);
	}
	memset(f->a.memory, 0, MESSAGE);
	run(f, s.peers[2], SLUICE_OP_READ, MESSAGE, SLUICE_SUCCESS);
	assert_memory_equal(f->a.memory, f->b.memory, MESSAGE);
	assert_int_equal(*(uint64_t *)f->a.memory, 1000);
	site_destroy(f, &s);
}

static void as_many_reads_as_the_device_says_may_be_in_flight(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params;
	struct site s;

	site_create(f, &s);
	assert_true((f->attr.valid & SLUICE_DEVICE_ATTR_DC) != 0);
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, &params), SLUICE_QP_RTS);
	assert_in_range(params.initiator_depth, 2, f->attr.max_dc_initiator_depth);
	assert_in_range(params.initiator_depth, 2, f->attr.max_dc_responder_depth);
	fill_pattern(f->b.memory, (size_t)100 * MESSAGE, 3);
	for (uint64_t id = 0; id < 100; id++)
		post_to(f, s.peers[0], SLUICE_OP_READ, id, end_sge(&f->a, id * MESSAGE, MESSAGE));
	for (uint64_t id = 0; id < 100; id++)
		expect_completion(f, f->a.cq, id, SLUICE_SUCCESS);
	assert_memory_equal(f->a.memory, f->b.memory, (size_t)100 * MESSAGE);
	params = (struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_INITIATOR_DEPTH,
					    .initiator_depth = f->attr.max_dc_initiator_depth + 1 };
	assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_RESET, NULL));
	assert_refused(sluice_qp_connect(f->a.qp, NULL, &params), EINVAL, "initiator_depth");
	site_destroy(f, &s);
}

static void a_target_serves_many_initiators_at_once(void **state)
{
	enum { INITIATORS = 40 };
	struct fixture *f = *state;
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_DC_INITIATOR };
	struct sluice_qp *initiators[INITIATORS];
	uint64_t senders = 0;
	struct site s;

	site_create(f, &s);
	attr.send_cq = f->a.cq;
	fill_pattern(f->a.memory, (size_t)INITIATORS * MESSAGE, 7);
	for (uint64_t i = 0; i < INITIATORS; i++) {
		assert_ok(sluice_qp_create(f->pd, &attr, &initiators[i]));
		restart_patiently(initiators[i]);
		post_shared(f, &s, i);
	}
	for (uint64_t i = 0; i < INITIATORS; i++) {
		struct sluice_sge sge = end_sge(&f->a, i * MESSAGE, MESSAGE);
		struct sluice_send request = fixture_request(f, SLUICE_OP_SEND_IMM, 0, &sge);

		request.dc_peer = s.peers[0];
		request.imm = i;
		post_one(initiators[i], request);
	}
	for (uint64_t i = 0; i < INITIATORS; i++) {
		struct sluice_completion got = await_completion(f, f->b.cq);

		assert_int_equal(got.length, MESSAGE);
		assert_memory_equal(f->b.memory + got.id * MESSAGE,
				    f->a.memory + (size_t)got.imm * MESSAGE, MESSAGE);
		senders |= UINT64_C(1) << got.imm;
		expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
	}
	assert_int_equal(senders, (UINT64_C(1) << INITIATORS) - 1);
	for (uint64_t i = 0; i < INITIATORS; i++)
		assert_ok(sluice_qp_destroy(initiators[i]));
	site_destroy(f, &s);
}

static void draining_flushes_a_message_that_is_half_received(void **state)
{
	struct fixture *f = *state;
	uint64_t started = now_ms();
	struct site s;

	if (strstr(fixture_spec(""), "progress=inline") == NULL) {
		print_message("skipped: it needs a device that stands still between two calls\n");
		skip();
	}
	site_create(f, &s);
	struct sluice_sge sge = end_sge(&f->b, 0, END_BYTES);

	assert_int_equal(
		sluice_post_srq_recv(
			s.srq, &(struct sluice_recv){ .id = 7, .sges = &sge, .sge_count = 1 }, 1),
		1);
	fill_pattern(f->a.memory, END_BYTES, 8);
	post_to(f, s.peers[0], SLUICE_OP_SEND, 1, end_sge(&f->a, 0, END_BYTES));
	while (f->b.memory[0] == 0)
		fixture_wait(f, started);
	assert_ok(sluice_dc_target_drain(f->b.qp));
	expect_completion(f, f->b.cq, 7, SLUICE_FLUSHED);
	expect_no_completion(f, f->b.cq);
	assert_int_equal(f->b.memory[END_BYTES - 1], 0);
	site_destroy(f, &s);
}

static uint32_t violations_of(struct sluice_qp *target)
{
	uint32_t count;

	assert_ok(sluice_dc_target_violations(target, &count));
	return count;
}

static void a_wrong_key_is_refused_counted_and_reported(void **state)
{
	struct fixture *f = *state;
	struct sluice_event event;
	struct site s;

	site_create(f, &s);
	struct sluice_ah *wrong = peer_of(f->a.qp, f->b.qp, KEY ^ UINT64_C(1) << 63);

	fill_pattern(f->a.memory, 8, 4);
	assert_ok(sluice_dc_target_arm(f->b.qp));
	run(f, wrong, SLUICE_OP_WRITE, 8, SLUICE_REMOTE_ACCESS_ERROR);
	event = await_event(f, SLUICE_EVENT_DC_KEY_VIOLATION);
	assert_ptr_equal(event.qp, f->b.qp);
	assert_ptr_equal(event.context, &f->b);
	restart_patiently(f->a.qp);
	run(f, wrong, SLUICE_OP_WRITE, 8, SLUICE_REMOTE_ACCESS_ERROR);
	while (sluice_event_poll(f->device, &event) == 1)
		assert_int_not_equal(event.type, SLUICE_EVENT_DC_KEY_VIOLATION);
	assert_int_equal(violations_of(f->b.qp), 2);
	assert_int_equal(violations_of(s.targets[1]), 0);
	assert_true(is_zero(f->b.memory, 8));
	restart_patiently(f->a.qp);
	run(f, s.peers[0], SLUICE_OP_WRITE, 8, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, 8);
	assert_ok(sluice_ah_destroy(wrong));
	site_destroy(f, &s);
}

static void a_target_outlives_the_errors_of_its_initiators(void **state)
{
	struct fixture *f = *state;
	struct site s;

	site_create(f, &s);
	post_shared(f, &s, 0);
	run(f, s.peers[0], SLUICE_OP_SEND, MESSAGE + 1, SLUICE_REMOTE_INVALID_REQUEST);
	expect_completion(f, f->b.cq, 0, SLUICE_LOCAL_LENGTH_ERROR);
	assert_int_equal(sluice_qp_query(f->a.qp, NULL, NULL), SLUICE_QP_ERROR);
	assert_int_equal(sluice_qp_query(f->b.qp, NULL, NULL), SLUICE_QP_RTS);
	restart_patiently(f->a.qp);
	post_shared(f, &s, 1);
	run(f, s.peers[0], SLUICE_OP_SEND, MESSAGE, SLUICE_SUCCESS);
	expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS);
	site_destroy(f, &s);
}

static void a_drained_target_keeps_its_completions_and_serves_no_more(void **state)
{
	struct fixture *f = *state;
	struct site s;

	site_create(f, &s);
	post_shared(f, &s, 1);
	run(f, s.peers[0], SLUICE_OP_SEND, 8, SLUICE_SUCCESS);
	assert_ok(sluice_dc_target_drain(f->b.qp));
	assert_ok(sluice_dc_target_drain(f->b.qp));
	assert_int_equal(sluice_qp_query(f->b.qp, NULL, NULL), SLUICE_QP_ERROR);
	assert_ptr_equal(expect_completion(f, f->b.cq, 1, SLUICE_SUCCESS).qp, f->b.qp);
	assert_refused(sluice_dc_target_arm(f->b.qp), EINVAL, "drained");
	restart(f->a.qp,
		(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACK_TIMEOUT, .ack_timeout = 8 });
	fill_pattern(f->a.memory, 8, 5);
	run(f, s.peers[0], SLUICE_OP_WRITE, 8, SLUICE_RETRY_EXCEEDED);
	assert_true(is_zero(f->b.memory, 8));
	site_destroy(f, &s);
}

static void a_target_starts_again_with_other_parameters(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_ACCESS,
					   .mtu = 256,
					   .access = SLUICE_ACCESS_REMOTE_WRITE };
	struct sluice_endpoint endpoint;
	struct site s;

	site_create(f, &s);
	restart(f->b.qp, params);
	assert_ok(sluice_ah_destroy(s.peers[0]));
	assert_ok(sluice_qp_endpoint(f->b.qp, &endpoint));
	assert_refused(sluice_dc_peer_create(f->a.qp, &endpoint, KEY, &s.peers[0]), EINVAL,
		       "MTU is 256");
	params.mask = SLUICE_QP_PARAM_ACCESS;
	assert_refused(sluice_qp_modify(f->b.qp, SLUICE_QP_RTS, &params), EINVAL, "while it runs");
	params.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_ACK_TIMEOUT;
	params.ack_timeout = 19;
	restart(f->a.qp, params);
	s.peers[0] = peer_of(f->a.qp, f->b.qp, KEY);
	fill_pattern(f->a.memory, MESSAGE, 6);
	run(f, s.peers[0], SLUICE_OP_WRITE, MESSAGE, SLUICE_SUCCESS);
	assert_memory_equal(f->b.memory, f->a.memory, MESSAGE);
	run(f, s.peers[0], SLUICE_OP_READ, 8, SLUICE_REMOTE_INVALID_REQUEST);
	site_destroy(f, &s);
}

static void misuse_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_endpoint endpoint;
	struct sluice_qp_counts counts;
	struct sluice_ah *peer;
	struct sluice_qp *qp;
	struct site s;

	site_create(f, &s);
	struct sluice_qp_attr attr = { .send_cq = f->b.cq,
				       .transport = SLUICE_TRANSPORT_DC_TARGET };
	struct sluice_send request = { .opcode = SLUICE_OP_SEND };

	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "needs srq");
	attr.transport = SLUICE_TRANSPORT_DC_INITIATOR;
	attr.send_sges = f->attr.max_send_sges;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "send_sges");
	attr.dc_key = KEY;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EINVAL, "only a DC target");
	attr.flags = SLUICE_QP_CROSS_CHANNEL;
	assert_refused(sluice_qp_create(f->pd, &attr, &qp), EOPNOTSUPP, "cross-channel");
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EINVAL);
	request.dc_peer = s.peers[0];
	assert_int_equal(sluice_post_send(f->b.qp, &request, 1), -EOPNOTSUPP);
	request.opcode = SLUICE_OP_FLUSH;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	assert_int_equal(sluice_post_recv(f->a.qp, &(struct sluice_recv){ 0 }, 1), -EOPNOTSUPP);
	assert_ok(sluice_qp_query_counts(f->b.qp, &counts));
	assert_int_equal(counts.send.posted, 0);
	assert_ok(sluice_qp_endpoint(f->b.qp, &endpoint));
	assert_refused(sluice_dc_peer_create(f->b.qp, &endpoint, KEY, &peer), EINVAL,
		       "not a DC initiator");
	endpoint.responder_depth = 1;
	assert_refused(sluice_dc_peer_create(f->a.qp, &endpoint, KEY, &peer), EINVAL, "READs");
	assert_refused(sluice_dc_target_arm(f->a.qp), EINVAL, "not a DC target");
	assert_refused(sluice_srq_destroy(s.srq), EBUSY, "3 QPs");
	site_destroy(f, &s);
}

int test_dc(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_request_names_its_target),
		FIXTURE_TEST(it_writes_reads_and_adds),
		FIXTURE_TEST(as_many_reads_as_the_device_says_may_be_in_flight),
		FIXTURE_TEST(a_target_serves_many_initiators_at_once),
		FIXTURE_TEST(draining_flushes_a_message_that_is_half_received),
		FIXTURE_TEST(a_wrong_key_is_refused_counted_and_reported),
		FIXTURE_TEST(a_target_outlives_the_errors_of_its_initiators),
		FIXTURE_TEST(a_drained_target_keeps_its_completions_and_serves_no_more),
		FIXTURE_TEST(a_target_starts_again_with_other_parameters),
		FIXTURE_TEST(misuse_is_refused),
	};

	return FIXTURE_RUN("dc", tests);
}
