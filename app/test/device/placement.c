/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order in which a message's bytes appear. The CPU is single-stepped while the device works,
 * and the buffer is looked at after every instruction, as a program that spins on it might.
 */
#include <signal.h>
#include <ucontext.h>

#include "topics.h"

#define TAIL_BYTES 8u
#define TRAP_FLAG 0x100
#define QKEY 7

static struct {
	const uint8_t *expected;
	uint8_t *buffer;
	uint32_t length;
	volatile bool is_stepping;
	volatile bool was_torn;
	volatile unsigned int arrivals;
} watch;

/* Having seen the last byte, a program clears the tail for the next message. */
static void look(int signal, siginfo_t *info, void *context)
{
	uint32_t head = watch.length > TAIL_BYTES ? watch.length - TAIL_BYTES : 0;

	(void)signal;
	(void)info;
	(void)context;
#ifdef __x86_64__
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	*flags = watch.is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
#endif
	if (is_zero(watch.buffer + head, watch.length - head))
		return;
	bool has_ended = watch.buffer[watch.length - 1] != 0;

	watch.was_torn |=
		memcmp(watch.buffer, watch.expected, has_ended ? watch.length : head) != 0;
	if (has_ended) {
		memset(watch.buffer + head, 0, watch.length - head);
		watch.arrivals++;
	}
}

static void needs_single_steps(void)
{
#ifndef __x86_64__
	print_message("skipped: only x86 lets a thread single-step itself\n");
	skip();
#endif
}

static void watch_arrival(struct fixture *f, uint8_t *buffer, const uint8_t *expected,
			  uint32_t length)
{
	struct sigaction action = { .sa_sigaction = look, .sa_flags = SA_SIGINFO }, before;

	watch = (__typeof__(watch)){ expected, buffer, length, .is_stepping = true };
	assert_ok(sigaction(SIGTRAP, &action, &before) | raise(SIGTRAP));
	for (int round = 0; round < 4 && watch.arrivals == 0; round++)
		sluice_device_progress(f->device, 0);
	watch.is_stepping = false;
	assert_ok(sigaction(SIGTRAP, &before, NULL));
	assert_false(watch.was_torn);
	assert_int_equal(watch.arrivals, 1);
}

/* Short ones, a tail across two cache lines, and one across two packets. */
static const struct {
	uint32_t offset, length;
} messages[] = {
	{ 0, 4 }, { 0, 8 }, { 61, 7 }, { 0, 12 }, { 20, 48 }, { 3, 700 }, { 3, 1024 + 3 }
};

static void the_tail_comes_last_and_once(void **state)
{
	static const uint8_t opcodes[] = { SLUICE_OP_WRITE, SLUICE_OP_READ, SLUICE_OP_SEND };
	struct fixture *f = *state;

	needs_single_steps();
	fixture_pair(f, NULL, NULL,
		     &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_MTU |
							 SLUICE_QP_PARAM_ACK_TIMEOUT,
						 .mtu = 1024 });
	for (size_t i = 0; i < COUNT_OF(opcodes) * COUNT_OF(messages); i++) {
		uint8_t opcode = opcodes[i / COUNT_OF(messages)];
		uint32_t offset = messages[i % COUNT_OF(messages)].offset + 4096 * i;
		uint32_t length = messages[i % COUNT_OF(messages)].length;
		uint8_t *from = (opcode == SLUICE_OP_READ ? &f->b : &f->a)->memory + offset;
		uint8_t *to = (opcode == SLUICE_OP_READ ? &f->a : &f->b)->memory + offset;
		struct sluice_sge sge = end_sge(&f->a, offset, length);

		fill_pattern(from, length, i);
		if (opcode == SLUICE_OP_SEND)
			post_receive(&f->b, i, offset, length);
		post_one(f->a.qp, fixture_request(f, opcode, i, &sge));
		watch_arrival(f, to, from, length);
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
	}
}

static void a_datagram_comes_after_its_grh(void **state)
{
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD, .qkey = QKEY };
	struct fixture *f = *state;
	struct sluice_endpoint to;
	struct sluice_ah_attr path = { 0 };
	struct sluice_ah *ah;

	needs_single_steps();
	end_destroy(&f->a);
	end_create(f, &f->a, NULL, &attr);
	assert_ok(sluice_qp_endpoint(f->a.qp, &to));
	path.gid = to.gid;
	memcpy(path.mac, to.mac, sizeof(path.mac));
	assert_ok(sluice_ah_create(f->pd, &path, &ah));
	fill_pattern(f->a.memory, 100, 1);
	struct sluice_sge sge = end_sge(&f->a, 0, 100);

	/* The first shows what the second will be. */
	for (size_t at = 4096; at <= 8192; at += 4096) {
		post_receive(&f->a, at, at, 1024);
		post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
							.sges = &sge,
							.sge_count = 1,
							.datagram = { ah, to.qpn, QKEY } });
		if (at == 8192)
			watch_arrival(f, f->a.memory + at, f->a.memory + 4096,
				      SLUICE_GRH_BYTES + 100);
		expect_completion(f, f->a.cq, at, SLUICE_SUCCESS);
	}
	assert_ok(sluice_ah_destroy(ah));
}

int test_placement(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(the_tail_comes_last_and_once),
		FIXTURE_TEST(a_datagram_comes_after_its_grh),
	};

	return FIXTURE_RUN("placement", tests);
}
