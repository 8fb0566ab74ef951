/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queue entries. */
#ifndef SLUICE_HW_CQE_H
#define SLUICE_HW_CQE_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>

enum hw_cqe_opcode {
	HW_CQE_REQUEST = 0x0,
	HW_CQE_RECEIVE_WRITE_IMM = 0x1,
	HW_CQE_RECEIVE = 0x2,
	HW_CQE_RECEIVE_IMM = 0x3,
	HW_CQE_RECEIVE_INVALIDATE = 0x4,
	HW_CQE_RESIZE = 0x5,
	HW_CQE_REQUEST_ERROR = 0xd,
	HW_CQE_RECEIVE_ERROR = 0xe,
	HW_CQE_INVALID = 0xf,
};

enum hw_cqe_syndrome {
	HW_SYNDROME_NONE = 0x00,
	HW_SYNDROME_LOCAL_LENGTH = 0x01,
	HW_SYNDROME_LOCAL_QP_OPERATION = 0x02,
	HW_SYNDROME_LOCAL_PROTECTION = 0x04,
	HW_SYNDROME_FLUSHED = 0x05,
	HW_SYNDROME_BIND = 0x06,
	HW_SYNDROME_BAD_RESPONSE = 0x10,
	HW_SYNDROME_LOCAL_ACCESS = 0x11,
	HW_SYNDROME_REMOTE_INVALID_REQUEST = 0x12,
	HW_SYNDROME_REMOTE_ACCESS = 0x13,
	HW_SYNDROME_REMOTE_OPERATION = 0x14,
	HW_SYNDROME_RETRY_EXCEEDED = 0x15,
	HW_SYNDROME_RNR_RETRY_EXCEEDED = 0x16,
	HW_SYNDROME_ABORTED = 0x22,
};

/* What a context's cs_res and cs_req ask for. */
enum hw_inline_size {
	HW_INLINE_RECEIVE_32 = 0x01,
	HW_INLINE_RECEIVE_64 = 0x02,
	HW_INLINE_REPLY_32 = 0x11,
	HW_INLINE_REPLY_64 = 0x22,
};

/* Above the source QPN of a datagram: what its 40 leading bytes hold. */
#define HW_CQE_HAS_GRH (1u << 28)
#define HW_CQE_GRH_IPV6 (1u << 24)
#define HW_CQE_GRH_IPV4 (2u << 24)
#define HW_GRH_BYTES 40u
/* In header_types: the vlan field is valid. */
#define HW_CQE_VLAN_STRIPPED 0x1u

#define HW_CQE_OPCODE_SHIFT 4
/* The payload is in the entry's first bytes, or in the first half of a 128-byte entry. */
#define HW_CQE_INLINE_32 0x4u
#define HW_CQE_INLINE_64 0x8u
#define HW_CQE_INLINE_MASK (HW_CQE_INLINE_32 | HW_CQE_INLINE_64)
#define HW_CQE_INLINE_BYTES 32u
#define HW_CQE_WIDE_INLINE_BYTES 64u
#define HW_CQE_SOLICITED 0x2u
/* The device writes 0 here on its even passes round the ring and 1 on its odd ones. */
#define HW_CQE_OWNER 0x1u

struct hw_cqe {
	uint8_t reserved0[12];
	rte_be32_t rss_hash;
	uint8_t rss_hash_type;
	uint8_t reserved17[3];
	rte_be16_t checksum;
	rte_be16_t source_lid;
	rte_be32_t flags_source_qpn;
	uint8_t checksum_flags;
	uint8_t header_types;
	rte_be16_t vlan;
	rte_be32_t user_index; /* or the SRQ number, with CQE version 0 */
	rte_be32_t immediate;
	uint8_t reserved40[4];
	rte_be32_t length;
	union {
		rte_be64_t timestamp;
		struct {
			uint8_t reserved48[6];
			uint8_t vendor_syndrome;
			uint8_t syndrome;
		} error;
	};
	rte_be32_t opcode_qpn; /* a request's enum hw_wqe_opcode << 24 | QPN */
	rte_be16_t wqe_counter;
	uint8_t signature;
	uint8_t opcode_owner;
};
static_assert(sizeof(struct hw_cqe) == 64, "CQE");
static_assert(offsetof(struct hw_cqe, timestamp) == 48, "CQE timestamp");

struct hw_cq_record {
	rte_be32_t consumed; /* modulo 2^24 */
	rte_be32_t arm;
};

#endif
