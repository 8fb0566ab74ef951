/* SPDX-License-Identifier: BSD-3-Clause */
/* The way to one remote QP, as a ready-made header, and building frames from it. */
#ifndef SLUICE_ROCE_PATH_H
#define SLUICE_ROCE_PATH_H

#include "device/memory.h"
#include "link/link.h"
#include "roce/packet.h"

#define ROCE_SEAL_WHILE_COPYING 256u

/* An entry of the RoCE address table. An IPv4 address is written ::ffff:a.b.c.d. */
struct roce_address {
	uint8_t gid[16];
	struct rte_ether_addr mac;
	uint16_t vlan; /* or ROCE_NO_VLAN */
	bool ipv6;
	bool valid;
};

struct roce_destination {
	uint8_t gid[16];
	struct rte_ether_addr mac;
	uint16_t source_port;
	uint32_t qpn;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t priority;
};

struct roce_path {
	uint8_t header[80]; /* Ethernet to BTH, with no lengths, opcode or PSN */
	uint8_t ip_offset;
	uint8_t bth_offset;
	bool ipv6;
	uint16_t vlan;
	uint16_t ipv4_sum; /* of the header as it stands here */
};

void roce_path_init(struct roce_path *path, const struct roce_address *source,
		    const struct roce_destination *destination);
void roce_path_set_class(struct roce_path *path, uint8_t traffic_class, uint8_t priority);
bool roce_is_addressed_to(const struct roce_packet *packet, const struct roce_address *address);

/* Whether the packet came the other way along this path. */
static inline bool roce_path_matches(const struct roce_path *path, const struct roce_packet *packet)
{
	const uint8_t *ours = path->header + path->ip_offset;
	const uint8_t *theirs = packet->ip;

	if (path->ipv6 != packet->ipv6 || path->vlan != packet->vlan)
		return false;
	if (path->ipv6)
		return memcmp(ours + 8, theirs + 24, 16) == 0 &&
		       memcmp(ours + 24, theirs + 8, 16) == 0;
	return memcmp(ours + 12, theirs + 16, 4) == 0 && memcmp(ours + 16, theirs + 12, 4) == 0;
}

/* A frame being built in the link's next mbuf. */
struct roce_frame {
	uint8_t *ip;
	uint8_t *headers; /* those after the BTH and the prefix, for the caller to fill */
	uint8_t *payload;
	uint32_t length;  /* of the payload */
	uint32_t covered; /* by the ICRC */
};

static inline void roce_store_be16(uint8_t *at, uint16_t value)
{
	rte_be16_t bytes = rte_cpu_to_be_16(value);

	memcpy(at, &bytes, sizeof(bytes));
}

static __rte_always_inline void roce_set_lengths(const struct roce_path *path, uint8_t *ip,
						 uint32_t ip_length)
{
	uint32_t network_bytes = path->ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES;

	roce_store_be16(ip + network_bytes + 4, ip_length - network_bytes);
	if (path->ipv6) {
		roce_store_be16(ip + 4, ip_length - ROCE_IPV6_BYTES);
		return;
	}
	uint32_t sum = path->ipv4_sum + ip_length;

	roce_store_be16(ip + 2, ip_length);
	roce_store_be16(ip + 10, ~(sum + (sum >> 16)));
}

/* `psn` may have ROCE_BTH_ACK_REQUEST, and `flags` ROCE_BTH_SOLICITED. The link must have room. */
static __rte_always_inline struct roce_frame roce_frame_begin(struct link *link,
							      const struct roce_path *path,
							      uint8_t opcode, uint8_t flags,
							      uint32_t psn, uint32_t length)
{
	uint8_t *start = link_next_frame(link);
	struct roce_bth *bth = (struct roce_bth *)(start + path->bth_offset);
	struct roce_frame frame = { .ip = start + path->ip_offset,
				    .headers = (uint8_t *)(bth + 1) +
					       roce_opcodes[opcode].prefix_bytes,
				    .length = length };
	uint32_t pad = -length & 3;

	frame.payload = frame.headers + roce_opcodes[opcode].header_bytes;
	frame.covered = frame.payload - frame.ip + length + pad;
	memcpy(start, path->header, sizeof(path->header));
	roce_set_lengths(path, frame.ip, frame.covered + ROCE_ICRC_BYTES);
	bth->opcode = opcode;
	bth->flags = flags | ROCE_BTH_MIGRATED | pad << ROCE_BTH_PAD_SHIFT;
	bth->psn = rte_cpu_to_be_32(psn);
	memset(frame.payload + length, 0, 4); /* the pad, where the ICRC leaves any */
	return frame;
}

/*
 * Takes the payload from `source`, or with NULL as it already lies in the frame. A small frame is
 * sealed later: reading it back now would wait for each of the stores that have just built it.
 */
static __rte_always_inline void roce_frame_send(struct link *link, const struct roce_path *path,
						const struct roce_frame *frame,
						const uint8_t *source)
{
	uint32_t total = path->ip_offset + frame->covered + ROCE_ICRC_BYTES;

	if (source != NULL && frame->length >= ROCE_SEAL_WHILE_COPYING) {
		rte_le32_t crc = rte_cpu_to_le_32(
			icrc.copy_and_compute(frame->ip, frame->covered, path->ipv6,
					      frame->payload - frame->ip, source, frame->length));

		memcpy(frame->ip + frame->covered, &crc, sizeof(crc));
	} else {
		if (source != NULL)
			soft_copy(frame->payload, source, frame->length);
		link->unsealed[link->unsealed_count++] =
			(struct icrc_job){ frame->ip, frame->covered, path->ipv6 };
	}
	soft_traffic_add(&link->counters->roce_sent, total);
	link_commit(link, total);
}

#endif
