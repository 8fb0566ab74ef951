/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCEv2 frames, built and checked a byte at a time. It shares nothing with the software HCA. */
#ifndef SLUICE_TEST_DEVICE_FRAMES_H
#define SLUICE_TEST_DEVICE_FRAMES_H

#include "fixture.h"

#define ETHERNET_BYTES 14
#define PSN_MASK 0xffffffu

enum wire_opcode {
	SEND_FIRST,
	SEND_MIDDLE,
	SEND_LAST,
	SEND_LAST_IMM,
	SEND_ONLY,
	SEND_ONLY_IMM,
	WRITE_FIRST,
	WRITE_MIDDLE,
	WRITE_LAST,
	WRITE_LAST_IMM,
	WRITE_ONLY,
	WRITE_ONLY_IMM,
	READ_REQUEST,
	READ_FIRST,
	READ_MIDDLE,
	READ_LAST,
	READ_ONLY,
	ACKNOWLEDGE,
	ATOMIC_ACKNOWLEDGE,
	COMPARE_SWAP,
	FETCH_ADD,
};

enum wire_syndrome {
	ACK = 0x00, /* frame_read() clears the credit code */
	RNR_NAK = 0x20,
	NAK_SEQUENCE = 0x60,
	NAK_INVALID_REQUEST = 0x61,
	NAK_ACCESS = 0x62,
	NAK_OPERATION = 0x63,
};

struct station {
	uint8_t mac[6];
	struct sluice_gid gid; /* ::ffff:a.b.c.d for IPv4 */
	uint32_t qpn;
	uint16_t tag; /* the priority and VLAN of its frames, or 0 for no tag */
};

/* Only the fields that the opcode has are used. */
struct packet {
	uint8_t opcode;
	uint8_t syndrome;
	bool ack_requested;
	bool solicited;
	uint32_t psn;
	uint32_t msn;
	uint32_t rkey;
	uint32_t dma_length;
	uint32_t imm;
	uint32_t length;
	uint64_t address;
	uint64_t swap_or_add;
	uint64_t compare;
	uint64_t original;
	const uint8_t *payload;
};

struct raw_frame {
	uint8_t bytes[4400];
	uint32_t length;
	uint32_t ip; /* offsets */
	uint32_t udp;
	uint32_t bth;
};

/* One bit of CRC-32 at a time. The state starts as all ones, and the result is its complement. */
uint32_t bitwise_crc(uint32_t state, const uint8_t *bytes, size_t length);
/* Of `length` bytes from an IP header, or from a GRH, whose BTH starts at `bth`. */
uint32_t bitwise_icrc(const uint8_t *ip, size_t length, size_t bth);
uint32_t stored_icrc(const uint8_t *at);

void frame_build(struct raw_frame *frame, const struct station *from, const struct station *to,
		 const struct packet *packet);
/* Sets the lengths, the IP checksum and the ICRC, after a change. */
void frame_seal(struct raw_frame *frame);
/* Fails the test unless every header is as it should be. The payload stays in the frame. */
struct packet frame_read(struct raw_frame *frame, const struct station *from,
			 const struct station *to);

#endif
