/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch port in front of the device: a rate, a buffer that overflows, and ECN marking. */
#ifndef SLUICE_SOFT_BOTTLENECK_H
#define SLUICE_SOFT_BOTTLENECK_H

#include <rte_mbuf.h>

#include "counters.h"
#include "priority.h"

#define BOTTLENECK_FRAMES 512u

struct bottleneck_settings {
	uint32_t mbps; /* 0 for no bottleneck */
	uint32_t buffer_bytes;
	uint32_t mark_bytes; /* marking begins here, and is certain when the buffer is full */
};

struct bottleneck {
	struct bottleneck_settings settings;
	struct soft_counters *counters;
	double cycles_per_byte;
	uint64_t busy_until;
	double part_cycle; /* beyond that: a frame can be shorter than a tick of an Arm counter */
	uint32_t bytes;
	/* Frames of these priorities are never dropped for want of bytes: see pause.h. */
	uint8_t lossless;
	const struct priority_map *map;
	uint32_t lossless_bytes;
	uint32_t lossless_frames;
	uint32_t first;
	uint32_t end;
	struct {
		struct rte_mbuf *frame;
		uint64_t leaves_at;
		bool is_lossless;
	} queue[BOTTLENECK_FRAMES];
};

void bottleneck_init(struct bottleneck *bottleneck, const struct bottleneck_settings *settings,
		     struct soft_counters *counters);
void bottleneck_release(struct bottleneck *bottleneck);

static inline bool bottleneck_holds_frames(const struct bottleneck *bottleneck)
{
	return bottleneck->first != bottleneck->end;
}

/* `draw` is uniform from 0 to 1. */
void bottleneck_put(struct bottleneck *bottleneck, struct rte_mbuf *frame, double draw,
		    uint64_t now);
/* The oldest frame if it has got through, or NULL. */
struct rte_mbuf *bottleneck_take(struct bottleneck *bottleneck, uint64_t now);

#endif
