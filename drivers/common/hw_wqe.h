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
	HW_WQE_READ = 0x10,
	HW_WQE_COMPARE_SWAP = 0x11,
	HW_WQE_FETCH_ADD = 0x12,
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

/* A length of 0 means 2 GiB, so an empty buffer has to be left out. */
struct hw_data_segment {
	rte_be32_t length;
	rte_be32_t lkey;
	rte_be64_t address;
};

/* With this bit in its length, the bytes follow the length word, padded to a whole segment. */
#define HW_DATA_INLINE 0x80000000u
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
