/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "log.h"

#define CACHE 128

struct kept_pool {
	struct kept_pool *next;
	struct rte_mempool *pool;
};

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_pool *kept;

static uint32_t size_for(uint32_t frames_per_queue, uint16_t queues)
{
	return (frames_per_queue + CACHE * 3) * queues;
}

int pool_create(uint32_t frames_per_queue, uint16_t queues, int numa_node,
		struct rte_mempool **pool)
{
	static unsigned int instances;
	uint32_t count = size_for(frames_per_queue, queues);
	char name[RTE_MEMPOOL_NAMESIZE];

	(void)snprintf(name, sizeof(name), "sluice_frames%u",
		       __atomic_fetch_add(&instances, 1, __ATOMIC_RELAXED));
	*pool = rte_pktmbuf_pool_create(name, count, CACHE, 0,
					POOL_FRAME_BYTES + RTE_PKTMBUF_HEADROOM, numa_node);
	if (*pool == NULL)
		return FAIL(ENOMEM,
			    "no DPDK memory for %u MiB of frame buffers (%s): add huge pages, or "
			    "raise the EAL's -m",
			    count / 180, rte_strerror(rte_errno));
	return 0;
}

int pool_borrow(uint32_t frames_per_queue, uint16_t queues, int numa_node,
		struct rte_mempool **pool)
{
	uint32_t size = size_for(frames_per_queue, queues);
	struct kept_pool **at = &kept;

	pthread_mutex_lock(&kept_lock);
	while (*at != NULL && ((*at)->pool->size != size || (*at)->pool->socket_id != numa_node ||
			       rte_mempool_avail_count((*at)->pool) < size / 2))
		at = &(*at)->next;
	struct kept_pool *entry = *at;

	if (entry != NULL)
		*at = entry->next;
	pthread_mutex_unlock(&kept_lock);
	if (entry == NULL)
		return pool_create(frames_per_queue, queues, numa_node, pool);
	*pool = entry->pool;
	free(entry);
	return 0;
}

void pool_give_back(struct rte_mempool *pool)
{
	struct kept_pool *entry = pool != NULL ? malloc(sizeof(*entry)) : NULL;

	if (entry == NULL)
		return;
	pthread_mutex_lock(&kept_lock);
	*entry = (struct kept_pool){ kept, pool };
	kept = entry;
	pthread_mutex_unlock(&kept_lock);
}
