/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * This is what a device gets when no argument names a link, so it has no key. It loops nothing
 * back: link_queue.c does that for every link. Any frame that comes here has nowhere to go.
 */
#include "soft_link.h"

static unsigned int loopback_send(struct link_end *end, struct rte_mbuf **frames,
				  unsigned int count, uint64_t now __rte_unused)
{
	end->counters->drop_link_stalled += count;
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

static unsigned int loopback_receive(struct link_end *end __rte_unused,
				     struct rte_mbuf **frames __rte_unused,
				     uint64_t now __rte_unused)
{
	return 0;
}

static enum silence loopback_judge_silence(struct link_end *end __rte_unused,
					   uint64_t mac __rte_unused, uint64_t since __rte_unused,
					   uint64_t now __rte_unused)
{
	return SILENCE_CERTAIN;
}

static bool loopback_has_work(struct link_end *end __rte_unused, uint64_t now __rte_unused)
{
	return false;
}

const struct link_ops loopback_link_ops = {
	.send = loopback_send,
	.receive = loopback_receive,
	.judge_silence = loopback_judge_silence,
	.has_work = loopback_has_work,
};
