/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memif protocol, version 2.0, as DPDK's guide to net_memif describes it. The client makes the
 * shared memory and describes it over a unix socket. Everything is in the host's byte order.
 */
#ifndef SLUICE_SOFT_MEMIF_PROTOCOL_H
#define SLUICE_SOFT_MEMIF_PROTOCOL_H

#include <assert.h>
#include <stdint.h>

#include <rte_common.h>

#define MEMIF_VERSION 0x0200
#define MEMIF_COOKIE 0x3e31f20
#define MEMIF_MODE_ETHERNET 0
#define MEMIF_NAME_BYTES 32
#define MEMIF_SECRET_BYTES 24
#define MEMIF_REASON_BYTES 96
#define MEMIF_MAX_REGIONS 256
#define MEMIF_MAX_RINGS 256 /* each way */
#define MEMIF_MAX_LOG_SLOTS 14

enum memif_message_type {
	MEMIF_ACK = 1,
	MEMIF_HELLO,
	MEMIF_INIT,
	MEMIF_ADD_REGION,
	MEMIF_ADD_RING,
	MEMIF_CONNECT,
	MEMIF_CONNECTED,
	MEMIF_DISCONNECT,
};

#define MEMIF_RING_TO_SERVER 1

#pragma pack(push, 1)
struct memif_message {
	uint16_t type;
	union {
		struct {
			char program[MEMIF_NAME_BYTES];
			uint16_t min_version;
			uint16_t max_version;
			uint16_t last_region;
			uint16_t last_ring_to_client;
			uint16_t last_ring_to_server;
			uint8_t max_log_slots;
		} hello;
		struct {
			uint16_t version;
			uint32_t id;
			uint8_t mode;
			char secret[MEMIF_SECRET_BYTES];
			char program[MEMIF_NAME_BYTES];
		} init;
		struct {
			uint16_t index;
			uint64_t bytes;
		} region; /* comes with the memory's descriptor */
		struct {
			uint16_t flags;
			uint16_t index;
			uint16_t region;
			uint32_t offset;
			uint8_t log_slots;
			uint16_t private_header_bytes;
		} ring;                           /* comes with an eventfd */
		char interface[MEMIF_NAME_BYTES]; /* of CONNECT and CONNECTED */
		struct {
			uint32_t code;
			char reason[MEMIF_REASON_BYTES];
		} disconnect;
		uint8_t room[126];
	};
};
#pragma pack(pop)

#define MEMIF_FRAME_GOES_ON 1

struct memif_descriptor {
	uint16_t flags;
	uint16_t region;
	uint32_t length; /* of the data, or of the empty buffer that a client lends */
	uint32_t offset;
	uint32_t metadata;
};

#define MEMIF_NO_INTERRUPTS 1

/*
 * The client always moves `head`, and the server `tail`. On a ring to the server they count the
 * slots written and read. On a ring to the client they count the slots lent and written.
 */
struct memif_ring {
	uint32_t cookie;
	uint16_t flags; /* the reader's */
	uint16_t head;
	uint8_t rest_of_first_line[RTE_CACHE_LINE_SIZE - 8];
	uint16_t tail;
	uint8_t rest_of_second_line[RTE_CACHE_LINE_SIZE - 2];
	volatile struct memif_descriptor slots[];
};

static_assert(sizeof(struct memif_message) == 128 && sizeof(struct memif_descriptor) == 16 &&
		      sizeof(struct memif_ring) == (size_t)2 * RTE_CACHE_LINE_SIZE,
	      "the layouts are memif's");

#endif
