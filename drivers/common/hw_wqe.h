/* SPDX-License-Identifier: BSD-3-Clause */
/* Work queue entries. A QP's buffer is its receive ring followed by its send ring. */
#ifndef SLUICE_HW_WQE_H
#define SLUICE_HW_WQE_H

#include <assert.h>
#include <stdint.h>

#include <rte_byteorder.h>

/* A send WQE is up to 63 16-byte segments in whole 64-byte blocks, and may wrap round the ring. */
#define HW_SEGMENT_BYTES 16u
#define HW_BLOCK_SHIFT 6
#define HW_BLOCK_BYTES 64u
#define HW_SEGMENTS_PER_BLOCK 4u
#define HW_SEGMENT_COUNT_MASK 0x3fu

enum hw_wqe_opcode {
	HW_WQE_NOP = 0x00,
	HW_WQE_SEND_INVALIDATE = 0x01,
	HW_WQE_WRITE = 0x08,
	HW_WQE_WRITE_IMM = 0x09,
	HW_WQE_SEND = 0x0a,
	HW_WQE_SEND_IMM = 0x0b,
	HW_WQE_WAIT = 0x0f,
	HW_WQE_READ = 0x10,
	HW_WQE_COMPARE_SWAP = 0x11,
	HW_WQE_FETCH_ADD = 0x12,
	HW_WQE_RECV_ENABLE = 0x16,
	HW_WQE_SEND_ENABLE = 0x17,
	HW_WQE_UMR = 0x25,
};

enum hw_wqe_flag {
	HW_WQE_SOLICITED = 0x02,
	HW_WQE_SIGNALED = 0x08,
	HW_WQE_FENCE_SMALL = 0x20,
	HW_WQE_FENCE = 0x40,
	HW_WQE_FENCE_STRONG = 0x60,
	HW_WQE_FENCE_SMALL_AND_FENCE = 0x80,
	HW_WQE_FENCE_MASK = 0xe0,
};

struct hw_control_segment {
	rte_be32_t index_opcode; /* modifier << 24 | block counter << 8 | enum hw_wqe_opcode */
	rte_be32_t qpn_segments; /* QPN << 8 | segments, this one included */
	uint8_t signature;
	uint8_t reserved[2];
	uint8_t flags; /* enum hw_wqe_flag */
	rte_be32_t immediate;
};

struct hw_remote_segment {
	rte_be64_t address;
	rte_be32_t rkey;
	rte_be32_t reserved;
};

struct hw_atomic_segment {
	rte_be64_t swap_or_add;
	rte_be64_t compare;
};

/*
 * WAIT: the CQ, and the zero-based number of the CQE to wait for, modulo 2^24.
 * SEND_ENABLE and RECV_ENABLE: the QP, and its new producer counter, modulo 2^16.
 */
struct hw_wait_segment {
	rte_be64_t reserved;
	rte_be32_t index;
	rte_be32_t object;
};

/* Follows the control segment on an XRC QP. */
struct hw_xrc_segment {
	rte_be32_t srq;
	uint8_t reserved[12];
};

/* Follows the control segment on a UD QP, and on a DC initiator, where 8 bytes of key lead it. */
struct hw_address_vector {
	rte_be32_t qkey;
	rte_be32_t reserved4;
	rte_be32_t qpn;        /* with HW_VECTOR_LONG_FORM */
	uint8_t rate_priority; /* rate << 4 | priority << 1 */
	uint8_t reserved13;
	rte_be16_t source_port;
	uint8_t reserved16[4];
	uint8_t mac[6];
	uint8_t traffic_class;
	uint8_t hop_limit;
	rte_be32_t index_flow; /* source address index << 20 | flow label */
	uint8_t gid[16];
};
static_assert(sizeof(struct hw_address_vector) == 3 * HW_SEGMENT_BYTES, "address vector");

#define HW_VECTOR_LONG_FORM 0x80000000u

/* Follows the control segment of a UMR. Then come an mkey context, and the list or a pointer to it.
 */
struct hw_umr_segment {
	uint8_t flags; /* enum hw_umr_flag */
	uint8_t reserved1[3];
	rte_be16_t list_segments;
	rte_be16_t list_offset_low; /* in segments */
	rte_be64_t mask;            /* enum hw_umr_field */
	rte_be32_t list_offset_high;
	uint8_t reserved20[28];
};
static_assert(sizeof(struct hw_umr_segment) == 3 * HW_SEGMENT_BYTES, "UMR segment");

enum hw_umr_flag {
	HW_UMR_MUST_BE_OURS = 1 << 3, /* bound to this QP */
	HW_UMR_HAS_OFFSET = 1 << 4,
	HW_UMR_MUST_BE_FREE = 1 << 5,
	HW_UMR_MUST_BE_IN_USE = 1 << 6,
	HW_UMR_INLINE = 1 << 7,
};

enum hw_umr_field {
	HW_UMR_LENGTH = 1 << 0,
	HW_UMR_PAGE_SIZE = 1 << 1,
	HW_UMR_START = 1 << 6,
	HW_UMR_PD = 1 << 7,
	HW_UMR_REMOTE_INVALIDATE = 1 << 8,
	HW_UMR_KEY = 1 << 13,
	HW_UMR_QPN = 1 << 14,
	HW_UMR_LOCAL_READ = 1 << 17,
	HW_UMR_LOCAL_WRITE = 1 << 18,
	HW_UMR_REMOTE_READ = 1 << 19,
	HW_UMR_REMOTE_WRITE = 1 << 20,
	HW_UMR_ATOMIC = 1 << 21,
	HW_UMR_SMALL_FENCE = 1 << 23,
	HW_UMR_FREE = 1 << 29,
};

/* Begins each WQE of a shared receive queue, whose WQEs form a list. */
struct hw_next_segment {
	rte_be16_t reserved0;
	rte_be16_t next;
	uint8_t reserved4[12];
};

/* A length of 0 means 2 GiB, so an empty buffer has to be left out. */
struct hw_data_segment {
	rte_be32_t length;
	rte_be32_t lkey;
	rte_be64_t address;
};

/* With this bit in its length, the bytes follow the length word, padded to a whole segment. */
#define HW_DATA_INLINE 0x80000000u
/* In a receive buffer, the same bit lets the device pad back to a cache line. */
#define HW_DATA_START_PADDING 0x80000000u
/* The key of the data segment that ends a receive WQE before its stride does. */
#define HW_LKEY_END_OF_LIST 0x100u

/* The producer counters, modulo 2^16: receive WQEs and send blocks. */
struct hw_qp_record {
	rte_be32_t receive;
	rte_be32_t send;
};

static_assert(sizeof(struct hw_control_segment) == HW_SEGMENT_BYTES, "control segment");
static_assert(sizeof(struct hw_remote_segment) == HW_SEGMENT_BYTES, "remote segment");
static_assert(sizeof(struct hw_atomic_segment) == HW_SEGMENT_BYTES, "atomic segment");
static_assert(sizeof(struct hw_data_segment) == HW_SEGMENT_BYTES, "data segment");

#endif
