/* SPDX-License-Identifier: BSD-3-Clause */
#include "plan.h"

#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "process.h"
#include "tests.h"

#define DEFAULT_INLINE_BYTES 64
#define DEFAULT_BURST 64
#define MOST_IN_FLIGHT 512
#define BYTES_IN_FLIGHT (2 << 20)
#define HUGE_MESSAGE_BYTES (32 << 20)

static uint32_t given_or(uint64_t value, uint32_t fallback)
{
	return value != NOT_GIVEN ? (uint32_t)value : fallback;
}

static uint32_t default_depth(const struct plan *plan)
{
	uint32_t depth =
		RTE_MIN(BYTES_IN_FLIGHT / RTE_MAX(plan->size, 1U), (uint32_t)MOST_IN_FLIGHT);

	if (plan->size >= HUGE_MESSAGE_BYTES)
		return 1;
	/* A deep queue takes long to drain when losses keep sending it back. */
	if (plan->faulty)
		depth /= 8;
	return RTE_MAX(depth / plan->qps, RTE_MAX(RTE_MIN(depth, 16U), 2U));
}

/*
 * With faults, a short one makes a lost tail cost little. UC and UD count a message as lost after
 * one timeout. Otherwise the peer may pause for 30 s, as under the library's own default.
 */
static uint32_t default_ack_timeout(const struct plan *plan)
{
	if (plan->faulty && plan->size < HUGE_MESSAGE_BYTES)
		return 13;
	return transports[plan->transport].reliable ? 20 : 16;
}

static int choose_opcode(const struct options *options, struct plan *plan)
{
	plan->opcode = options->test->opcode;
	if (options->atomic != NULL && !plan_is_atomic(plan))
		return fail("--atomic does not apply to %s", plan->test);
	if (options->atomic != NULL && strcmp(options->atomic, "cas") == 0)
		plan->opcode = SLUICE_OP_COMPARE_SWAP;
	if (options->imm && plan_fetches(plan))
		return fail("--imm does not apply to %s: only WRITE and SEND carry one",
			    plan->test);
	/* The immediate numbers an unreliable message, which shows what was lost. */
	if (options->imm || !transports[plan->transport].reliable)
		plan->opcode = plan_sends(plan) ? SLUICE_OP_SEND_IMM : SLUICE_OP_WRITE_IMM;
	return 0;
}

static int choose_flush(const struct options *options, struct plan *plan)
{
	if (!options->test->flushes)
		return options->flush == NULL ? 0
					      : fail("--flush does not apply to %s", plan->test);
	if (options->imm)
		return fail("--imm does not apply to %s", plan->test);
	plan->placement = options->flush != NULL && strcmp(options->flush, "persistence") == 0
				  ? SLUICE_PLACEMENT_PERSISTENCE
				  : SLUICE_PLACEMENT_VISIBILITY;
	if (options->test->kind == TEST_LATENCY)
		return 0;
	plan->burst = given_or(options->burst, RTE_MIN(options->depth, (uint64_t)DEFAULT_BURST));
	/* One burst travels while another is flushed. */
	plan->depth = given_or(options->depth, RTE_MAX(plan->depth, 2 * plan->burst));
	return 0;
}

int plan_make(const struct options *options, uint64_t size, struct link link, struct plan *plan)
{
	const struct test *test = options->test;

	memset(plan, 0, sizeof(*plan));
	(void)snprintf(plan->test, sizeof(plan->test), "%s", test->name);
	plan->mtu = given_or(options->mtu, link.mtu);
	if (plan->mtu > link.mtu)
		return fail("the two ports carry a RoCE MTU of %u at most: lower --mtu", link.mtu);
	plan->qps = given_or(options->qps, 1);
	plan->idle_qps = given_or(options->idle_qps, 0);
	plan->transport = transport_find(options->transport);
	plan->srq = options->srq;
	plan->multicast = options->multicast;
	plan->dma_lkey = options->lkey != NULL && strcmp(options->lkey, "dma") == 0;
	plan->faulty = link.faulty;
	plan->inline_receive = given_or(options->inline_receive, 0);
	plan->size = given_or(size, RTE_MIN(test->default_size, plan_longest_message(plan)));
	plan->depth = test->kind == TEST_LATENCY
			      ? 1
			      : given_or(options->depth,
					 RTE_MAX(default_depth(plan), given_or(options->burst, 1)));
	plan->burst = given_or(options->burst,
			       RTE_MIN(RTE_MAX(plan->depth / 4, 1U), (uint32_t)DEFAULT_BURST));
	plan->inline_bytes = given_or(options->inline_bytes, DEFAULT_INLINE_BYTES);
	plan->ack_timeout = given_or(options->ack_timeout, default_ack_timeout(plan));
	plan->verify = options->verify;
	if (choose_opcode(options, plan) != 0 || choose_flush(options, plan) != 0)
		return -1;
	return plan_check(plan);
}

int plan_check(const struct plan *plan)
{
	const struct test *test = NULL;

	if (memchr(plan->test, '\0', sizeof(plan->test)) != NULL)
		test = test_find(plan->test);
	if (test == NULL || test->drive == NULL || plan->opcode > SLUICE_OP_FETCH_ADD ||
	    plan->size > MAX_MESSAGE_BYTES || plan->qps - 1 >= MAX_QPS ||
	    plan->idle_qps > MAX_IDLE_QPS || plan->transport >= TRANSPORTS ||
	    plan->ack_timeout > 31 || plan->depth - 1 >= MAX_DEPTH ||
	    plan->burst - 1 >= MAX_BURST || plan->placement > SLUICE_PLACEMENT_PERSISTENCE ||
	    test->flushes != (plan->placement != 0))
		return fail("the client asks for work that this end does not know: run the same "
			    "release on both");
	if (transport_check(plan->transport, plan->test) != 0)
		return -1;
	if (plan->srq && (!plan_sends(plan) || plan->transport == ON_UC))
		return fail("--srq is for send_bw and send_lat, on any transport but UC");
	if (plan->multicast && (plan->transport != ON_UD || plan->qps + plan->idle_qps != 1))
		return fail("--multicast is for --transport ud, with one QP");
	if (plan->inline_receive > 0 && (plan->transport == ON_UD || plan->transport == ON_XRC ||
					 !(plan_sends(plan) || plan_fetches(plan))))
		return fail("--inline-receive is for SEND, READ and atomics, on RC, UC and DC");
	if (plan->size > plan_longest_message(plan))
		return fail("a UD message is one packet: give a --size of %u at most", plan->mtu);
	if (plan->burst > plan->depth)
		return fail("--burst %u is more than --depth %u", plan->burst, plan->depth);
	if (plan_is_atomic(plan) && plan->size != sizeof(uint64_t))
		return fail("atomics are always 8 bytes: leave --size out");
	if (test->echoed && plan->opcode == SLUICE_OP_WRITE && plan->size == 0)
		return fail("%s watches a message's last byte: give a --size above 0, or --imm",
			    test->name);
	return 0;
}
