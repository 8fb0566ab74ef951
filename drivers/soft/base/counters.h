/* SPDX-License-Identifier: BSD-3-Clause */
/* What one share counts. A query adds the shares up. */
#ifndef SLUICE_SOFT_COUNTERS_H
#define SLUICE_SOFT_COUNTERS_H

#include <stdint.h>

#include <rte_ether.h>

#include "hw_qos.h"

/* The counters of QUERY_Q_COUNTER, by their field names. */
#define SOFT_QUEUE_COUNTERS(COUNTER) \
	COUNTER(rx_write_requests) \
	COUNTER(rx_read_requests) \
	COUNTER(rx_atomic_requests) \
	COUNTER(out_of_buffer) \
	COUNTER(out_of_sequence) \
	COUNTER(duplicate_request) \
	COUNTER(rnr_nak_retry_err) \
	COUNTER(packet_seq_err) \
	COUNTER(implied_nak_seq_err) \
	COUNTER(local_ack_timeout_err) \
	COUNTER(resp_cqe_error) \
	COUNTER(req_cqe_error) \
	COUNTER(cq_overflow)

struct soft_traffic {
	uint64_t packets;
	uint64_t bytes;
};

struct soft_ethernet_traffic {
	struct soft_traffic unicast;
	struct soft_traffic multicast;
	struct soft_traffic broadcast;
};

/* These are counted only while the engine's arbiter is on. */
struct soft_priority_counters {
	struct soft_traffic received;
	struct soft_traffic sent;
	uint64_t pauses_received;
	uint64_t pauses_sent;
	uint64_t times_paused;
};

/* Nothing but uint64_t, so that it can be summed as an array. */
struct soft_counters {
	struct soft_traffic roce_received;
	struct soft_traffic roce_sent;
	struct soft_ethernet_traffic ethernet_received;
	struct soft_ethernet_traffic ethernet_sent;
#define COUNTER(name) uint64_t name;
	SOFT_QUEUE_COUNTERS(COUNTER)
#include "extension_counters.def"
#undef COUNTER
	uint64_t pause_frames_received;
	uint64_t pause_frames_sent;
	struct soft_priority_counters priorities[HW_PRIORITIES];
};

static inline void soft_traffic_add(struct soft_traffic *traffic, uint32_t bytes)
{
	traffic->packets++;
	traffic->bytes += bytes;
}

/* Where an Ethernet frame is counted. */
static inline struct soft_traffic *soft_traffic_of(struct soft_ethernet_traffic *traffic,
						   const uint8_t *bytes)
{
	const struct rte_ether_addr *to = (const struct rte_ether_addr *)bytes;

	return rte_is_unicast_ether_addr(to)     ? &traffic->unicast
	       : rte_is_broadcast_ether_addr(to) ? &traffic->broadcast
						 : &traffic->multicast;
}

#endif
