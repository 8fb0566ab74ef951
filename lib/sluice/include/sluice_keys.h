/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Keys that are given and taken away by work request: fast regions and memory windows.
 *
 * The requests go to a QP made with SLUICE_QP_KEY_OPERATIONS. The driver adds the fences, so the
 * next request on that QP may use or send the new key. To invalidate a key that an earlier READ
 * still writes through, set SLUICE_SEND_FENCE. One thread at a time uses a region or a window.
 */
#ifndef SLUICE_KEYS_H
#define SLUICE_KEYS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_pd;
struct sluice_mr;
struct sluice_mw;

/**
 * Makes a fast region, which grants nothing yet. For each use: sluice_mr_set_pages(), then
 * SLUICE_OP_FAST_REGISTER, and at last an invalidation. sluice_mr_deregister() destroys it.
 */
int sluice_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **mr);

struct sluice_page_list {
	void *const *pages; /**< Aligned pages from DPDK's own heaps, in any order. */
	uint32_t page_count;
	uint32_t page_bytes; /**< A power of two, from 4096. */
	/** What requests call the first byte. Its offset in a page is that byte's in pages[0]. */
	uint64_t address;
	uint64_t length;
};

int sluice_mr_set_pages_sized(struct sluice_mr *mr, const struct sluice_page_list *list,
			      size_t size);

/**
 * Says what the next SLUICE_OP_FAST_REGISTER registers, and gives the region a new lkey and rkey.
 * The registration before it must have completed. It takes no lock and no command.
 */
static inline int sluice_mr_set_pages(struct sluice_mr *mr, const struct sluice_page_list *list)
{
	return sluice_mr_set_pages_sized(mr, list, sizeof(*list));
}

enum sluice_window_type {
	/** Any QP of its PD serves it, and a bind replaces the one before. */
	SLUICE_WINDOW_TYPE_1 = 1,
	/** Only the QP that bound it serves it, and it must be invalidated before the next bind. */
	SLUICE_WINDOW_TYPE_2 = 2,
};

/** Makes a window that is not bound. One whose region is deregistered grants nothing. */
int sluice_mw_create(struct sluice_pd *pd, enum sluice_window_type type, struct sluice_mw **mw);
int sluice_mw_destroy(struct sluice_mw *mw);

/** The key of the last bind that was posted. */
uint32_t sluice_mw_rkey(const struct sluice_mw *mw);

/**
 * A key for a window's next bind. Only the low 8 bits may change. They go through all 256 values
 * before one repeats, in an order that a peer cannot predict.
 */
uint32_t sluice_rkey_next(uint32_t rkey);

#ifdef __cplusplus
}
#endif

#endif
