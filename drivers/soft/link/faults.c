/* SPDX-License-Identifier: BSD-3-Clause */
#include "faults.h"

#include <rte_cycles.h>

#define HOLDS_PER_SECOND 20000

void faults_init(struct faults *faults, const struct fault_rates *rates, uint32_t stream,
		 struct soft_counters *counters)
{
	*faults = (struct faults){ .rates = *rates,
				   .random = (uint64_t)rates->seed << 32 | stream,
				   .counters = counters };
	bottleneck_init(&faults->bottleneck, &rates->bottleneck, counters);
}

void faults_release(struct faults *faults)
{
	rte_pktmbuf_free(faults->held);
	bottleneck_release(&faults->bottleneck);
}

/* SplitMix64. rte_rand() has one seed for the whole process. */
static uint64_t draw(struct faults *faults)
{
	uint64_t bits = faults->random += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static double draw_fraction(struct faults *faults)
{
	return (double)(draw(faults) >> 11) * 0x1p-53;
}

static bool happens(struct faults *faults, double rate)
{
	return rate > 0 && draw_fraction(faults) < rate;
}

unsigned int faults_squeeze(struct faults *faults, struct rte_mbuf **frames, unsigned int count,
			    unsigned int capacity, uint64_t now)
{
	unsigned int through = 0;

	if (faults->rates.bottleneck.mbps == 0)
		return count;
	for (unsigned int i = 0; i < count; i++)
		bottleneck_put(&faults->bottleneck, frames[i], draw_fraction(faults), now);
	while (through < capacity &&
	       (frames[through] = bottleneck_take(&faults->bottleneck, now)) != NULL)
		through++;
	return through;
}

static void flip_a_bit(struct faults *faults, struct rte_mbuf *frame)
{
	uint64_t bit = draw(faults) % (frame->data_len * 8U);

	rte_pktmbuf_mtod(frame, uint8_t *)[bit / 8] ^= 1U << bit % 8;
	faults->counters->fault_corrupted++;
}

unsigned int faults_apply(struct faults *faults, struct rte_mbuf *const *in, unsigned int count,
			  struct rte_mbuf **out, uint64_t now)
{
	unsigned int kept = 0;

	if (faults->held != NULL && count == 0 && now > faults->held_until) {
		out[kept++] = faults->held;
		faults->held = NULL;
	}
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = in[i];
		struct rte_mbuf *overtaken = faults->held;

		if (happens(faults, faults->rates.loss)) {
			faults->counters->fault_lost++;
			rte_pktmbuf_free(frame);
			continue;
		}
		if (happens(faults, faults->rates.corrupt) && frame->data_len > 0)
			flip_a_bit(faults, frame);
		if (happens(faults, faults->rates.duplicate)) {
			out[kept] = rte_pktmbuf_copy(frame, frame->pool, 0, UINT32_MAX);
			faults->counters->fault_duplicated += out[kept] != NULL;
			kept += out[kept] != NULL;
		}
		if (happens(faults, faults->rates.reorder) && overtaken == NULL) {
			faults->counters->fault_reordered++;
			faults->held = frame;
			faults->held_until = now + rte_get_tsc_hz() / HOLDS_PER_SECOND;
			continue;
		}
		out[kept++] = frame;
		if (overtaken != NULL)
			out[kept++] = overtaken;
		faults->held = NULL;
	}
	return kept;
}
