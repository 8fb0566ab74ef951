/* SPDX-License-Identifier: BSD-3-Clause */
#include "stock.h"

#include <dirent.h>
#include <err.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_mempool.h>
#include <rte_memzone.h>
#include <rte_service.h>

const char *const resource_names[STOCK_ALL] = {
	[STOCK_HEAP] = "heap",
	[STOCK_DPDK_HEAP] = "DPDK heap",
	[STOCK_MEMZONES] = "memzones",
	[STOCK_MBUFS] = "mbufs",
	[STOCK_PORTS] = "ports",
	[STOCK_SERVICES] = "services",
	[STOCK_FDS] = "fds",
	[STOCK_MAPPED_BYTES] = "mapped bytes",
	[STOCK_THREADS] = "threads",
	[STOCK_SHARED_MAPPINGS] = "shared mappings",
	[STOCK_PRIVATE_RESIDENT] = "private RSS",
	[STOCK_SHARED_RESIDENT] = "shared RSS",
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
size_t __sanitizer_get_current_allocated_bytes(void);
#define heap_bytes __sanitizer_get_current_allocated_bytes
#else
#define IS_SANITIZED false
static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}
#endif

static size_t entries_in(const char *path)
{
	DIR *folder = opendir(path);
	size_t count = 0;

	if (folder == NULL)
		err(EXIT_FAILURE, "%s", path);
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

/* Counts the lines that have the word, or adds up the numbers that follow it. */
static size_t scan(const char *path, const char *word, bool adds)
{
	FILE *file = fopen(path, "re");
	char line[512];
	size_t total = 0;

	if (file == NULL)
		err(EXIT_FAILURE, "%s", path);
	while (fgets(line, sizeof(line), file) != NULL) {
		const char *found = strstr(line, word);

		if (found != NULL)
			total += adds ? strtoull(found + strlen(word), NULL, 10) : 1;
	}
	(void)fclose(file);
	return total;
}

static size_t status_bytes(const char *field)
{
	return IS_SANITIZED ? 0 : scan("/proc/self/status", field, true) << 10;
}

static size_t dpdk_heap_bytes(void)
{
	struct rte_malloc_socket_stats heap;
	size_t bytes = 0;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap) == 0)
			bytes += heap.heap_allocsz_bytes;
	}
	return bytes;
}

static void count_memzone(const struct rte_memzone *zone __rte_unused, void *count)
{
	++*(size_t *)count;
}

static void count_mbufs(struct rte_mempool *pool, void *count)
{
	*(size_t *)count += rte_mempool_in_use_count(pool);
}

size_t stock_of(enum resource resource)
{
	size_t count = 0;

	switch (resource) {
	case STOCK_HEAP:
		return heap_bytes();
	case STOCK_DPDK_HEAP:
		return dpdk_heap_bytes();
	case STOCK_MEMZONES:
		rte_memzone_walk(count_memzone, &count);
		return count;
	case STOCK_MBUFS:
		rte_mempool_walk(count_mbufs, &count);
		return count;
	case STOCK_PORTS:
		return rte_eth_dev_count_total();
	case STOCK_SERVICES:
		return rte_service_get_count();
	case STOCK_FDS:
		return entries_in("/proc/self/fd");
	case STOCK_MAPPED_BYTES:
		return status_bytes("VmSize:");
	case STOCK_THREADS:
		return entries_in("/proc/self/task");
	case STOCK_SHARED_MAPPINGS:
		return scan("/proc/self/maps", " rw-s ", false);
	case STOCK_PRIVATE_RESIDENT:
		return status_bytes("RssAnon:");
	default:
		return status_bytes("RssShmem:");
	}
}
