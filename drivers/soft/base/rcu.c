/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcu.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_rcu_qsbr.h>

#include "biased_lock.h"
#include "log.h"

static_assert(SOFT_MAX_SHARES <= 64, "a bit for each share");

__thread struct rcu_reader *rcu_running;

int rcu_init(struct rcu *rcu, unsigned int shares)
{
	for (; shares > 1 && rcu->count < shares; rcu->count++) {
		struct rcu_reader *reader = &rcu->readers[rcu->count];

		reader->bit = UINT64_C(1) << rcu->count;
		reader->qsbr = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_rcu_qsbr_get_memsize(1));
		if (reader->qsbr == NULL)
			return FAIL(ENOMEM, "no memory for a share of the software HCA");
		rte_rcu_qsbr_init(reader->qsbr, 1);
		rte_rcu_qsbr_thread_register(reader->qsbr, 0);
	}
	return 0;
}

void rcu_release(struct rcu *rcu)
{
	for (unsigned int i = 0; i < rcu->count; i++)
		free(rcu->readers[i].qsbr);
}

void rcu_go_online(void)
{
	if (rcu_running == NULL || rcu_running->is_online)
		return;
	rcu_running->is_online = true;
	rte_rcu_qsbr_thread_online(rcu_running->qsbr, 0);
}

void rcu_go_offline(void)
{
	if (rcu_running == NULL)
		return;
	rcu_running->is_online = false;
	rte_rcu_qsbr_thread_offline(rcu_running->qsbr, 0);
}

/* DPDK's own wait only spins, and the reader may have been taken off its CPU. */
void rcu_wait(struct rcu *rcu, uint64_t shares)
{
	for (struct rcu_reader *each = rcu->readers; each < rcu->readers + rcu->count; each++) {
		if (!(shares & each->bit))
			continue;
		uint64_t token = rte_rcu_qsbr_start(each->qsbr);

		for (unsigned int spins = 0;; wait_a_little(&spins)) {
			rte_spinlock_lock(&each->check_lock);
			bool has_left = rte_rcu_qsbr_check(each->qsbr, token, false);

			rte_spinlock_unlock(&each->check_lock);
			if (has_left)
				break;
		}
	}
}
