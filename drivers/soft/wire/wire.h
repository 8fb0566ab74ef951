/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RoCEv2 headers and opcodes. Section numbers, here and in roce/, are those of the InfiniBand
 * Architecture Specification, volume 1. Its annex A17 is RoCEv2, and A19 has FLUSH and ATOMIC
 * WRITE.
 */
#ifndef SLUICE_SOFT_WIRE_H
#define SLUICE_SOFT_WIRE_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_byteorder.h>

#define ROCE_UDP_PORT 4791
#define ROCE_FIRST_SOURCE_PORT 0xc000
#define ROCE_IPV4_BYTES 20u
#define ROCE_IPV6_BYTES 40u
#define ROCE_UDP_BYTES 8u
#define ROCE_ICRC_BYTES 4u
#define ROCE_MAX_MTU 4096u
#define ROCE_MAX_MESSAGE 0x80000000u
#define ROCE_DEFAULT_PKEY 0xffffu
/* PSNs, QPNs and MSNs are 24 bits wide. */
#define ROCE_NUMBER_MASK 0xffffffu
#define ROCE_PSN_HALF 0x800000u

/* An opcode is a transport and an operation. */
#define ROCE_TRANSPORT_MASK 0xe0u
#define ROCE_OPERATION_MASK 0x1fu

enum roce_transport {
	ROCE_RC = 0x00,
	ROCE_UC = 0x20,
	ROCE_DC = 0x40,
	ROCE_UD = 0x60,
	ROCE_XRC = 0xa0,
	ROCE_NO_TRANSPORT = 0xff,
};

enum roce_operation {
	ROCE_SEND_FIRST = 0x00,
	ROCE_SEND_MIDDLE = 0x01,
	ROCE_SEND_LAST = 0x02,
	ROCE_SEND_LAST_IMM = 0x03,
	ROCE_SEND_ONLY = 0x04,
	ROCE_SEND_ONLY_IMM = 0x05,
	ROCE_WRITE_FIRST = 0x06,
	ROCE_WRITE_MIDDLE = 0x07,
	ROCE_WRITE_LAST = 0x08,
	ROCE_WRITE_LAST_IMM = 0x09,
	ROCE_WRITE_ONLY = 0x0a,
	ROCE_WRITE_ONLY_IMM = 0x0b,
	ROCE_READ_REQUEST = 0x0c,
	ROCE_READ_RESPONSE_FIRST = 0x0d,
	ROCE_READ_RESPONSE_MIDDLE = 0x0e,
	ROCE_READ_RESPONSE_LAST = 0x0f,
	ROCE_READ_RESPONSE_ONLY = 0x10,
	ROCE_ACKNOWLEDGE = 0x11,
	ROCE_ATOMIC_ACKNOWLEDGE = 0x12,
	ROCE_COMPARE_SWAP = 0x13,
	ROCE_FETCH_ADD = 0x14,
	ROCE_SEND_LAST_INVALIDATE = 0x16,
	ROCE_SEND_ONLY_INVALIDATE = 0x17,
	ROCE_FLUSH = 0x1c,
	ROCE_ATOMIC_WRITE = 0x1d,
};

/* What an operation is (9.2.1), and which headers follow its BTH, in this order. */
enum roce_trait {
	ROCE_HAS_RETH = 1 << 0,
	ROCE_HAS_ATOMIC_ETH = 1 << 1,
	ROCE_HAS_AETH = 1 << 2,
	ROCE_HAS_ATOMIC_ACK = 1 << 3,
	ROCE_HAS_IMM = 1 << 4,
	ROCE_HAS_PAYLOAD = 1 << 5,
	ROCE_STARTS = 1 << 6,
	ROCE_ENDS = 1 << 7,
	ROCE_IS_SEND = 1 << 8,
	ROCE_IS_WRITE = 1 << 9,
	ROCE_IS_READ = 1 << 10,
	ROCE_IS_ATOMIC = 1 << 11,
	ROCE_IS_RESPONSE = 1 << 12,
	ROCE_IS_FLUSH = 1 << 13,
	ROCE_IS_ATOMIC_WRITE = 1 << 14,
	ROCE_HAS_IETH = 1 << 15, /* a key to invalidate, where an immediate would be */
};

struct roce_opcode_info {
	uint16_t traits;      /* 0 for a reserved opcode */
	uint8_t prefix_bytes; /* of a DETH, XRCETH, DCETH or FETH, between the BTH and the other
				 headers */
	uint8_t header_bytes;
};

extern const struct roce_opcode_info roce_opcodes[UINT8_MAX + 1];

#define ROCE_BTH_SOLICITED 0x80u
#define ROCE_BTH_MIGRATED 0x40u
#define ROCE_BTH_PAD_SHIFT 4
#define ROCE_BTH_VERSION_MASK 0x0fu
#define ROCE_BTH_ACK_REQUEST 0x80000000u

/* The BTH (9.2) and the extended headers (9.3). They lie at any alignment in a frame. */
struct __attribute__((packed)) roce_bth {
	uint8_t opcode;
	uint8_t flags;
	rte_be16_t pkey;
	rte_be32_t qpn; /* below the FECN and BECN byte */
	rte_be32_t psn; /* below ROCE_BTH_ACK_REQUEST */
};

struct __attribute__((packed)) roce_reth {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be32_t length;
};

struct __attribute__((packed)) roce_atomic_eth {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be64_t swap_or_add;
	rte_be64_t compare;
};

struct __attribute__((packed)) roce_deth {
	rte_be32_t qkey;
	rte_be32_t source_qpn;
};

struct __attribute__((packed)) roce_dceth {
	rte_be64_t key;
	rte_be32_t session;
	rte_be32_t position_qpn; /* PSNs since the session began, 255 at most; the initiator */
};

#define ROCE_DC_UNKNOWN_POSITION 0xffu

/* The two low bits of the traffic class. */
#define ROCE_ECN_CAPABLE 2u
#define ROCE_ECN_MARKED 3u

/* The congestion notification packet (A17.9.3), in the class that a ConnectX gives it. */
#define ROCE_CNP 0x81u
#define ROCE_CNP_BYTES 16u
#define ROCE_BTH_BECN 0x40u

#define ROCE_MULTICAST_QPN 0xffffffu
#define ROCE_QP1_QKEY 0x80010000u
#define ROCE_XRCETH_BYTES 4u
#define ROCE_FETH_BYTES 4u

static_assert(sizeof(struct roce_bth) == 12, "BTH");
static_assert(sizeof(struct roce_reth) == 16, "RETH");
static_assert(sizeof(struct roce_atomic_eth) == 28, "AtomicETH");

/* The AETH (9.7.5.2) is one word: a syndrome byte above the MSN. */
#define ROCE_AETH_BYTES 4u
#define ROCE_IMM_BYTES 4u
#define ROCE_ATOMIC_BYTES 8u

enum roce_syndrome {
	ROCE_SYNDROME_KIND_MASK = 0xe0,
	ROCE_SYNDROME_KIND_ACK = 0x00,
	ROCE_SYNDROME_KIND_RNR = 0x20, /* with a timer code */
	ROCE_ACK = 0x1f,               /* that gives no credit count */
	ROCE_NAK_SEQUENCE = 0x60,
	ROCE_NAK_INVALID_REQUEST = 0x61,
	ROCE_NAK_ACCESS = 0x62,
	ROCE_NAK_OPERATION = 0x63,
};

/* The wait that a 5-bit RNR timer code stands for (9.7.5.2.8). */
uint32_t roce_rnr_microseconds(uint8_t code);

static inline uint32_t roce_psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & ROCE_NUMBER_MASK;
}

/* An empty message still takes one packet. */
static inline uint32_t roce_packet_count(uint32_t length, uint8_t mtu_shift)
{
	return length == 0 ? 1 : ((length - 1) >> mtu_shift) + 1;
}

#endif
