/* SPDX-License-Identifier: BSD-3-Clause */
/* Where steering ends: a table of RQs, with a TIR for each way to hash a frame. */
#ifndef SLUICE_HCA_ETHERNET_RSS_H
#define SLUICE_HCA_ETHERNET_RSS_H

#include "ethernet.h"

/* In the order of the SLUICE_STEERING_HASH_ bits. The TIR after them does not hash. */
#define RSS_KINDS 6u

struct rss_kind {
	uint16_t type;
	uint8_t protocol; /* or 0 for any */
};

extern const struct rss_kind hca_rss_kinds[RSS_KINDS];

struct ethernet_rss {
	bool has_table;
	bool loops_back;
	uint32_t table;
	uint32_t tirs_made;
	uint32_t tirs[RSS_KINDS + 1];
};

/* Makes what is missing, and changes the rest. */
int hca_rss_set(struct hca *hca, struct ethernet_rss *rss, const struct sluice_steering *steering);
int hca_rss_clear(struct hca *hca, struct ethernet_rss *rss);
/* A TIR that leads straight to one queue. */
int hca_tir_create_direct(struct hca *hca, const struct sluice_ethq *queue, uint32_t *tir);

#endif
