/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames from one share to one of another member's, in a sealed memfd. The other end can write
 * anything here, so each end keeps its own position, masks every offset, and reads a length once.
 */
#ifndef SLUICE_SOFT_LOCAL_RING_H
#define SLUICE_SOFT_LOCAL_RING_H

#include <stdint.h>

#include <rte_common.h>

/* A ring is smaller, by some power of two, only if "ulimit -f" allows no more. */
#define LOCAL_RING_BYTES (1u << 20)
#define LOCAL_LEAST_RING_BYTES (1u << 14)
/* As a record's length: it holds no frame, and is there to see whether the reader moves. */
#define LOCAL_NUDGE 1u
#define LOCAL_MAX_FRAME 5120u
#define LOCAL_LINE 64u
/* Two lines, because CPUs fetch them in pairs. */
#define LOCAL_APART _Alignas(2 * LOCAL_LINE)

/* Positions count bytes, and wrap at 2^32. */
struct local_ring {
	LOCAL_APART uint32_t written;
	LOCAL_APART uint32_t read;
	uint32_t answered; /* `read` as of the reader's last whole round */
	/* Each asks the other end for a byte on the socket: see alarm.h. */
	LOCAL_APART uint8_t reader_sleeps;
	uint8_t writer_sleeps;
	/* A record is a 32-bit length and a frame. One that begins near the end runs on past it. */
	LOCAL_APART uint8_t records[LOCAL_RING_BYTES + LOCAL_LINE + LOCAL_MAX_FRAME];
};

/* A short frame shares a line with its length. A long one is copied faster from a line's start. */
static inline uint32_t local_frame_offset(uint32_t length)
{
	return length < 8 * LOCAL_LINE ? sizeof(uint64_t) : LOCAL_LINE;
}

static inline uint32_t local_record_bytes(uint32_t length)
{
	return RTE_ALIGN_CEIL(local_frame_offset(length) + length, LOCAL_LINE);
}

static inline uint8_t *local_record_at(struct local_ring *ring, uint32_t bytes, uint32_t position)
{
	return ring->records + (position & (bytes - 1));
}

/* The size of the rings that this process can make, or 0 if it can make none. */
uint32_t local_ring_best_size(void);
/* Returns a descriptor, or a negative errno. */
int local_ring_make(void);
/* Also gives its size. NULL, with errno, unless it is a ring that cannot shrink. */
struct local_ring *local_ring_map(int fd, uint32_t *bytes);
/* Takes NULL. */
void local_ring_unmap(struct local_ring *ring);

#endif
