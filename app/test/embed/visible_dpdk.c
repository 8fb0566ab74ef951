/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packaged DPDK is not instrumented, so ThreadSanitizer cannot see memory pass between threads
 * through its heap or its mempools. These do what DPDK does there, where it can be seen.
 */
#include <errno.h>
#include <pthread.h>

#include <rte_alarm.h>
#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_mempool.h>
#include <rte_ring.h>

#define POOL_OPS "visible_ring"

/* Stands for the heap's own lock. */
static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;

#define UNDER_HEAP_LOCK(name, parameters, arguments) \
	__typeof__(name) __real_##name, __wrap_##name; \
	void *__wrap_##name parameters \
	{ \
		pthread_mutex_lock(&heap); \
		void *memory = __real_##name arguments; \
		pthread_mutex_unlock(&heap); \
		return memory; \
	}

UNDER_HEAP_LOCK(rte_malloc, (const char *type, size_t size, unsigned int align),
		(type, size, align))
UNDER_HEAP_LOCK(rte_malloc_socket, (const char *type, size_t size, unsigned int align, int socket),
		(type, size, align, socket))
UNDER_HEAP_LOCK(rte_zmalloc_socket, (const char *type, size_t size, unsigned int align, int socket),
		(type, size, align, socket))

__typeof__(rte_free) __real_rte_free, __wrap_rte_free;

void __wrap_rte_free(void *memory)
{
	pthread_mutex_lock(&heap);
	__real_rte_free(memory);
	pthread_mutex_unlock(&heap);
}

static int make_ring(struct rte_mempool *pool)
{
	pool->pool_data = rte_ring_create(pool->name, pool->size, pool->socket_id, RING_F_EXACT_SZ);
	return pool->pool_data != NULL ? 0 : -ENOMEM;
}

static void free_ring(struct rte_mempool *pool)
{
	rte_ring_free(pool->pool_data);
}

/* One lock, since gcc's sanitizer knows no fences, and DPDK's ring for many threads has one. */
static pthread_mutex_t pools = PTHREAD_MUTEX_INITIALIZER;

static int put(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	pthread_mutex_lock(&pools);
	count = rte_ring_enqueue_bulk(pool->pool_data, objects, count, NULL);
	pthread_mutex_unlock(&pools);
	return count != 0 ? 0 : -ENOBUFS;
}

static int get(struct rte_mempool *pool, void **objects, unsigned int count)
{
	pthread_mutex_lock(&pools);
	count = rte_ring_dequeue_bulk(pool->pool_data, objects, count, NULL);
	pthread_mutex_unlock(&pools);
	return count != 0 ? 0 : -ENOBUFS;
}

static unsigned int available(const struct rte_mempool *pool)
{
	return rte_ring_count(pool->pool_data);
}

static const struct rte_mempool_ops visible_ring = { .name = POOL_OPS,
						     .alloc = make_ring,
						     .free = free_ring,
						     .enqueue = put,
						     .dequeue = get,
						     .get_count = available };

RTE_MEMPOOL_REGISTER_OPS(visible_ring);

__typeof__(rte_eal_init) __real_rte_eal_init, __wrap_rte_eal_init;

int __wrap_rte_eal_init(int argc, char **argv)
{
	int taken = __real_rte_eal_init(argc, argv);

	return taken < 0 || rte_mbuf_set_user_mempool_ops(POOL_OPS) == 0 ? taken : -1;
}

__typeof__(rte_eal_alarm_set) __wrap_rte_eal_alarm_set;

/* The EAL hands an alarm to its interrupt thread unseen, and no test here needs one. */
int __wrap_rte_eal_alarm_set(uint64_t us __rte_unused, rte_eal_alarm_callback callback __rte_unused,
			     void *argument __rte_unused)
{
	return -ENOTSUP;
}
