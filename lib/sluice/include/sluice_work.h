/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Work requests, and posting them. */
#ifndef SLUICE_WORK_H
#define SLUICE_WORK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_qp;

enum sluice_opcode {
	SLUICE_OP_SEND,
	SLUICE_OP_SEND_IMM,
	SLUICE_OP_WRITE,
	SLUICE_OP_WRITE_IMM,
	SLUICE_OP_READ,
	SLUICE_OP_COMPARE_SWAP, /**< Atomics take one 8-byte buffer, for the old value. */
	SLUICE_OP_FETCH_ADD,
	/* In completions only. */
	SLUICE_OP_RECV = 128,
	SLUICE_OP_RECV_WRITE_IMM,
};

enum sluice_send_flag {
	/** Gives a completion, which also frees the unsignaled requests before it. */
	SLUICE_SEND_SIGNALED = 1 << 0,
	/** Starts only when the READs and atomics before it have completed. */
	SLUICE_SEND_FENCE = 1 << 1,
	/** SEND and WRITE: the data is copied while posting, and needs no lkey. */
	SLUICE_SEND_INLINE = 1 << 2,
	SLUICE_SEND_SOLICITED = 1 << 3,
};

/** One buffer. If it is empty, its address and key are not looked at. */
struct sluice_sge {
	void *address;
	uint32_t length;
	uint32_t lkey;
};

/** Only the fields that the opcode uses are read. */
struct sluice_send {
	uint64_t id;
	uint8_t opcode; /**< enum sluice_opcode. */
	uint8_t sge_count;
	uint16_t flags; /**< enum sluice_send_flag. */
	uint32_t imm;
	const struct sluice_sge *sges;
	uint64_t remote_address;
	uint32_t rkey;
	uint32_t reserved0;
	uint64_t compare;
	uint64_t swap_or_add;
	uint64_t reserved1;
};

struct sluice_recv {
	uint64_t id;
	const struct sluice_sge *sges;
	uint32_t sge_count;
	uint32_t reserved;
};

/** @internal The start of every QP: all that the inline calls know of it. */
struct sluice_qp_head {
	int (*post_send)(struct sluice_qp *qp, const struct sluice_send *requests, uint16_t count);
	int (*post_recv)(struct sluice_qp *qp, const struct sluice_recv *requests, uint16_t count);
};

/**
 * Posts requests in order, with one doorbell, and stops at the first that it cannot post.
 *
 * @return How many were posted. If that would be none, the reason, and the QP stays usable:
 *         - -ENOSPC: the queue is full. Poll a signaled completion.
 *         - -E2BIG: more buffers than the QP was made for.
 *         - -EMSGSIZE: more inline data than the QP was made for, or a message over 2 GiB.
 *         - -EINVAL: an inline READ or atomic, or an atomic whose buffer is not 8 bytes.
 *         - -EOPNOTSUPP: an unknown opcode or flag.
 *         - -ENOTCONN: the QP is not yet ready to send.
 *         - -ENODEV: the device has failed.
 */
static inline int sluice_post_send(struct sluice_qp *qp, const struct sluice_send *requests,
				   uint16_t count)
{
	return ((struct sluice_qp_head *)qp)->post_send(qp, requests, count);
}

/** As sluice_post_send(). Receives may be posted before the QP is connected. */
static inline int sluice_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests,
				   uint16_t count)
{
	return ((struct sluice_qp_head *)qp)->post_recv(qp, requests, count);
}

#ifdef __cplusplus
}
#endif

#endif
