/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "log.h"

#define CACHE 128

struct retired_pool {
	struct retired_pool *next;
	struct rte_mempool *pool;
};

static pthread_mutex_t retired_lock = PTHREAD_MUTEX_INITIALIZER;
static struct retired_pool *retired;

static void free_retired(void)
{
	pthread_mutex_lock(&retired_lock);
	for (struct retired_pool **at = &retired; *at != NULL;) {
		struct retired_pool *entry = *at;

		if (!rte_mempool_full(entry->pool)) {
			at = &entry->next;
			continue;
		}
		*at = entry->next;
		rte_mempool_free(entry->pool);
		free(entry);
	}
	pthread_mutex_unlock(&retired_lock);
}

int pool_create(uint32_t frames_per_queue, uint16_t queues, int numa_node,
		struct rte_mempool **pool)
{
	static unsigned int instances;
	uint32_t count = (frames_per_queue + CACHE * 3) * queues;
	char name[RTE_MEMPOOL_NAMESIZE];

	free_retired();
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

void pool_retire(struct rte_mempool *pool)
{
	struct retired_pool *entry = pool != NULL ? malloc(sizeof(*entry)) : NULL;

	if (entry == NULL)
		return;
	pthread_mutex_lock(&retired_lock);
	*entry = (struct retired_pool){ retired, pool };
	retired = entry;
	pthread_mutex_unlock(&retired_lock);
	free_retired();
}
