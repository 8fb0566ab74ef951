/* SPDX-License-Identifier: BSD-3-Clause */
#include "share.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "log.h"

int soft_inbox_create(int numa_node, struct rte_ring **ring)
{
	*ring = rte_zmalloc_socket("sluice_inbox", rte_ring_get_memsize(SOFT_INBOX_FRAMES),
				   RTE_CACHE_LINE_SIZE, numa_node);
	if (*ring == NULL)
		return FAIL(ENOMEM, "no DPDK memory for a share: add huge pages, or raise -m");
	return rte_ring_init(*ring, "sluice_inbox", SOFT_INBOX_FRAMES, RING_F_SC_DEQ);
}

void soft_inbox_free(struct rte_ring *ring)
{
	void *frame;

	while (ring != NULL && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_free(ring);
}

int soft_share_init(struct soft_share *share, uint32_t index, struct rte_mempool *pool,
		    int numa_node)
{
	share->now = rte_rdtsc();
	share->hz = rte_get_tsc_hz();
	share->index = index;
	share->pool = pool;
	TAILQ_INIT(&share->line);
	TAILQ_INIT(&share->held_back);
	for (unsigned int i = 0; i < SOFT_SORTED_LINES; i++)
		TAILQ_INIT(&share->sorted[i]);
	timer_wheel_init(&share->timers, share->now);
	share->alarm.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (share->alarm.fd < 0)
		return FAIL(EMFILE, "no eventfd for a share (%s): raise ulimit -n",
			    strerror(errno));
	return soft_inbox_create(numa_node, &share->inbox);
}

void soft_share_release(struct soft_share *share)
{
	if (share->alarm.fd >= 0)
		close(share->alarm.fd);
	soft_inbox_free(share->inbox);
	rte_pktmbuf_free_bulk(share->burst.frames, share->burst.allocated);
}

void soft_share_pass(struct soft_share *from, struct soft_share *to, struct rte_mbuf *frame)
{
	if (rte_ring_enqueue(to->inbox, frame) != 0) {
		from->counters.drop_share_full++;
		rte_pktmbuf_free(frame);
	}
	alarm_ring(&to->alarm);
}

struct rte_mbuf *soft_share_copy(struct soft_share *share, const struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, share->pool, 0, UINT32_MAX);

	share->counters.drop_share_full += copy == NULL;
	return copy;
}
