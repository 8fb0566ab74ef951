/* SPDX-License-Identifier: BSD-3-Clause */
/* The hash that spreads frames over the RQs of a table. */
#ifndef SLUICE_SOFT_RSS_H
#define SLUICE_SOFT_RSS_H

#include "frame.h"
#include "hw_ethernet.h"

/* Two IPv6 addresses, and ports or an SPI. */
#define RSS_MOST_HASHED_BYTES 36

struct rss_hasher {
	/* What each half of each byte of the fields adds to a Toeplitz hash. */
	uint32_t nibbles[RSS_MOST_HASHED_BYTES][2][16];
	uint8_t function;
	uint8_t fields; /* enum hw_hash_field */
	uint8_t ip_version;
	uint8_t protocol;
	bool symmetric;
};

struct rss_result {
	uint32_t hash;
	uint8_t type; /* enum hw_cqe_hash_type */
};

void rss_hasher_set_key(struct rss_hasher *hasher, const uint8_t key[HW_HASH_KEY_BYTES]);
/* It leaves the result alone if the frame has none of the fields. */
void rss_hash(const struct rss_hasher *hasher, const struct frame *frame,
	      struct rss_result *result);

#endif
