/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's priority. It follows from the frame alone, so both ends of a link come to the same. */
#ifndef SLUICE_SOFT_PRIORITY_H
#define SLUICE_SOFT_PRIORITY_H

#include <rte_mbuf.h>

#include "hw_qos.h"

#define NO_DSCP HW_DSCPS

/* What a frame's headers say of it. An untagged frame has the PCP 0. */
struct frame_marks {
	uint8_t pcp;
	uint8_t dscp;
};

struct priority_map {
	bool trusts_dscp;
	uint8_t of_dscp[HW_DSCPS];
};

struct frame_marks frame_marks_at(const uint8_t *bytes, uint32_t length);

static inline struct frame_marks frame_marks_of(const struct rte_mbuf *frame)
{
	return frame_marks_at(rte_pktmbuf_mtod(frame, const uint8_t *), frame->data_len);
}

static inline unsigned int priority_of(const struct priority_map *map, struct frame_marks marks)
{
	return map->trusts_dscp && marks.dscp != NO_DSCP ? map->of_dscp[marks.dscp] : marks.pcp;
}

/* Whether its priority is in a set, which has a bit for each. */
static inline bool priority_is_in(const struct priority_map *map, struct frame_marks marks,
				  unsigned int set)
{
	return set >> priority_of(map, marks) & 1;
}

#endif
