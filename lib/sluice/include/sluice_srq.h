/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Shared receive queues: one pool of receives for many QPs, which must all be on one share.
 *
 * With XRC the sender picks the queue. A domain holds XRC SRQs and target QPs, all on one share,
 * and each request to a target names an SRQ of its domain: a SEND takes a receive from that queue,
 * and an rkey must be of that queue's PD.
 */
#ifndef SLUICE_SRQ_H
#define SLUICE_SRQ_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_work.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_cq;
struct sluice_device;
struct sluice_pd;
struct sluice_srq;
struct sluice_xrcd;

int sluice_xrcd_create(struct sluice_device *device, struct sluice_xrcd **xrcd);
int sluice_xrcd_destroy(struct sluice_xrcd *xrcd);

enum sluice_srq_flag {
	/** One thread at a time posts to it, so posting takes no lock. Any threads may poll. */
	SLUICE_SRQ_SINGLE_THREADED = 1 << 0,
};

struct sluice_srq_attr {
	void *context;  /**< Comes back in events. */
	uint32_t flags; /**< enum sluice_srq_flag. */
	uint32_t sges;  /**< Buffers in a request. Default 1. */
	uint32_t depth; /**< This many receives may be outstanding. Default 128. */
	/** The most that it can be resized to. Memory for that is taken now. Default depth. */
	uint32_t max_depth;
	struct sluice_xrcd *xrcd; /**< Makes it an XRC SRQ of this domain. */
	struct sluice_cq *cq;     /**< Where an XRC SRQ's receives complete. */
};

int sluice_srq_create_sized(struct sluice_pd *pd, const struct sluice_srq_attr *attr, size_t size,
			    struct sluice_srq **srq);

/**
 * Its buffers need keys of this PD, whatever the PDs of its QPs.
 *
 * @param attr  NULL for the defaults.
 */
static inline int sluice_srq_create(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
				    struct sluice_srq **srq)
{
	return sluice_srq_create_sized(pd, attr, sizeof(*attr), srq);
}

/** The unpolled completions of an XRC SRQ are dropped. */
int sluice_srq_destroy(struct sluice_srq *srq);

uint32_t sluice_srq_number(const struct sluice_srq *srq);

/** Changes the depth while it runs. Gives -EBUSY if more receives than that are outstanding. */
int sluice_srq_resize(struct sluice_srq *srq, uint32_t depth);

/** Asks for one SLUICE_EVENT_SRQ_LIMIT, when fewer receives than this are left. 0 cancels. */
int sluice_srq_arm(struct sluice_srq *srq, uint32_t limit);

int sluice_srq_query_sized(struct sluice_srq *srq, struct sluice_srq_attr *attr, size_t size);

/**
 * Asks the device for the limit that is armed, and returns it, or 0.
 *
 * @param attr  Gets the real depths. May be NULL.
 */
static inline int sluice_srq_query(struct sluice_srq *srq, struct sluice_srq_attr *attr)
{
	return sluice_srq_query_sized(srq, attr, sizeof(*attr));
}

/** @internal The start of every SRQ: all that the inline calls know of it. */
struct sluice_srq_head {
	int (*post_recv)(struct sluice_srq *srq, const struct sluice_recv *requests,
			 uint16_t count);
};

/** As sluice_post_recv(). Receives may complete in any order. */
static inline int sluice_post_srq_recv(struct sluice_srq *srq, const struct sluice_recv *requests,
				       uint16_t count)
{
	return ((struct sluice_srq_head *)srq)->post_recv(srq, requests, count);
}

#ifdef __cplusplus
}
#endif

#endif
