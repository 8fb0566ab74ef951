/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded loss, reordering, duplication and corruption of the frames going one way. */
#ifndef SLUICE_SOFT_FAULTS_H
#define SLUICE_SOFT_FAULTS_H

#include <stdbool.h>

#include <rte_mbuf.h>

#include "bottleneck.h"

/* The most frames that can come out for so many that go in. */
#define FAULTS_MAX_OUT(frames) (2 * (frames) + 1)

struct fault_rates {
	double loss;
	double reorder;
	double duplicate;
	double corrupt;
	uint32_t seed;
	struct bottleneck_settings bottleneck;
};

struct faults {
	struct fault_rates rates;
	uint64_t random;
	struct rte_mbuf *held; /* waiting to be overtaken */
	uint64_t held_until;
	struct soft_counters *counters;
	struct bottleneck bottleneck;
};

static inline bool fault_rates_any(const struct fault_rates *rates)
{
	return rates->loss + rates->reorder + rates->duplicate + rates->corrupt > 0 ||
	       rates->bottleneck.mbps != 0;
}

static inline bool faults_hold_frames(const struct faults *faults)
{
	return faults->held != NULL || bottleneck_holds_frames(&faults->bottleneck);
}

/* Each stream draws its own sequence from the seed. */
void faults_init(struct faults *faults, const struct fault_rates *rates, uint32_t stream,
		 struct soft_counters *counters);
void faults_release(struct faults *faults);
/* Replaces frames that arrive by those that leave the bottleneck, if there is one. */
unsigned int faults_squeeze(struct faults *faults, struct rte_mbuf **frames, unsigned int count,
			    unsigned int capacity, uint64_t now);
/* Call it with no frames too, so that a held frame comes out in the end. */
unsigned int faults_apply(struct faults *faults, struct rte_mbuf *const *in, unsigned int count,
			  struct rte_mbuf **out, uint64_t now);

#endif
