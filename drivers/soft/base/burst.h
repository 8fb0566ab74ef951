/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Empty mbufs that the link lends to the senders. A frame is built only where there is room, so a
 * link that pushes back stops the senders and loses nothing.
 */
#ifndef SLUICE_SOFT_BURST_H
#define SLUICE_SOFT_BURST_H

#include <rte_mbuf.h>

#define BURST_FRAMES 32
/* As an mbuf's port: the frame is for the wire, even if it is addressed to us. */
#define BURST_OUTBOUND (RTE_MBUF_PORT_INVALID - 2)

/* frames[0 .. built) are ready to send, and frames[built .. allocated) are empty. */
struct burst {
	uint16_t built;
	uint16_t allocated;
	struct rte_mbuf *frames[BURST_FRAMES];
};

static inline unsigned int burst_room(const struct burst *burst)
{
	return burst->allocated - burst->built;
}

/* Limits this turn to `frames` frames. Returns the number held back, for burst_lift_limit(). */
static inline unsigned int burst_limit(struct burst *burst, unsigned int frames)
{
	unsigned int withheld = burst_room(burst) - RTE_MIN(burst_room(burst), frames);

	burst->allocated -= withheld;
	return withheld;
}

static inline void burst_lift_limit(struct burst *burst, unsigned int withheld)
{
	burst->allocated += withheld;
}

/* Where the next frame is built, given room. It is sent only if burst_commit() follows. */
static inline uint8_t *burst_next_frame(const struct burst *burst)
{
	return rte_pktmbuf_mtod(burst->frames[burst->built], uint8_t *);
}

static inline void burst_commit(struct burst *burst, uint16_t length)
{
	struct rte_mbuf *frame = burst->frames[burst->built++];

	frame->data_len = length;
	frame->pkt_len = length;
}

#endif
