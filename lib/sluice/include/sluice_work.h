/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Work requests, and posting them. */
#ifndef SLUICE_WORK_H
#define SLUICE_WORK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_ah;
struct sluice_cq;
struct sluice_mr;
struct sluice_mw;
struct sluice_qp;

enum sluice_opcode {
	SLUICE_OP_SEND = 0,
	SLUICE_OP_SEND_IMM = 1,
	SLUICE_OP_WRITE = 2,
	SLUICE_OP_WRITE_IMM = 3,
	SLUICE_OP_READ = 4,
	SLUICE_OP_COMPARE_SWAP = 5, /**< Atomics take one 8-byte buffer, for the old value. */
	SLUICE_OP_FETCH_ADD = 6,
	/** Completes when the QP's earlier WRITEs to the remote range are placed. No buffers. */
	SLUICE_OP_FLUSH = 7,
	/** Stores one 8-byte buffer whole, at an aligned address. It is copied while posting. */
	SLUICE_OP_ATOMIC_WRITE = 8,
	/* These four have no buffers and send nothing. The last three need a cross-channel QP. */
	SLUICE_OP_NOP = 9,
	/** Holds up this send queue until a CQ has had so many completions. */
	SLUICE_OP_WAIT = 10,
	SLUICE_OP_SEND_ENABLE = 11, /**< Releases the requests of a managed queue. */
	SLUICE_OP_RECV_ENABLE = 12,
	/** A SEND that ends the peer's fast region or type 2 window whose key is invalidate_key. */
	SLUICE_OP_SEND_INVALIDATE = 13,
	/* These four need SLUICE_QP_KEY_OPERATIONS, and only the first has buffers. */
	SLUICE_OP_READ_INVALIDATE = 14,  /**< A READ that then ends the lkey of its first buffer. */
	SLUICE_OP_LOCAL_INVALIDATE = 15, /**< Ends the fast region or window of invalidate_key. */
	SLUICE_OP_FAST_REGISTER = 16,
	SLUICE_OP_BIND = 17, /**< Binds a window at remote_address, and gives it the key rkey. */
	/* In completions only. */
	SLUICE_OP_RECV = 128,
	SLUICE_OP_RECV_WRITE_IMM = 129,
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

enum sluice_placement {
	SLUICE_PLACEMENT_VISIBILITY = 1 << 0,
	SLUICE_PLACEMENT_PERSISTENCE = 1 << 1,
};

enum sluice_selectivity {
	SLUICE_SELECT_RANGE = 0,  /**< length bytes at remote_address. */
	SLUICE_SELECT_REGION = 1, /**< All that rkey names. */
};

struct sluice_send_flush {
	uint32_t length;
	uint8_t placement;   /**< enum sluice_placement: one or both. */
	uint8_t selectivity; /**< enum sluice_selectivity. */
};

/** Where a SEND on a UD QP goes. */
struct sluice_send_datagram {
	const struct sluice_ah *ah;
	uint32_t qpn;
	uint32_t qkey; /**< With its top bit set, the sending QP's own is used. */
};

/** sluice_counts.h has the rules of counts. */
struct sluice_send_wait {
	struct sluice_cq *cq;
	uint32_t count; /**< Of completions since the CQ was made. */
};

struct sluice_send_enable {
	struct sluice_qp *qp;
	uint32_t count; /**< Of requests since the QP was made or reset. */
};

struct sluice_send_fast_register {
	struct sluice_mr *mr;
	uint32_t access; /**< LOCAL_WRITE and the REMOTE rights. */
};

struct sluice_send_bind {
	struct sluice_mw *mw;
	const struct sluice_mr *mr;
	uint32_t length; /**< 0 unbinds a window of type 1, and needs no region. */
	uint32_t access; /**< The REMOTE rights, which the region need not have. */
};

/** It is always 64 bytes. Only the fields that the opcode and its flags use are read. */
struct sluice_send {
	uint64_t id;
	uint8_t opcode; /**< enum sluice_opcode. */
	uint8_t sge_count;
	uint16_t flags; /**< enum sluice_send_flag. */
	union {
		uint32_t imm;
		uint32_t invalidate_key;
	};
	const struct sluice_sge *sges;
	uint64_t remote_address;
	uint32_t rkey;
	uint32_t remote_srq; /**< XRC: the sluice_srq_number() of the peer's queue. */
	__extension__ union {
		struct {
			uint64_t compare;
			uint64_t swap_or_add;
			/** Every message of a DC initiator: see sluice_dc_peer_create(). */
			const struct sluice_ah *dc_peer;
		};
		struct sluice_send_flush flush;
		struct sluice_send_datagram datagram;
		struct sluice_send_wait wait;
		struct sluice_send_enable enable;
		struct sluice_send_fast_register fast_register;
		struct sluice_send_bind bind;
	};
};

struct sluice_recv {
	uint64_t id;
	const struct sluice_sge *sges;
	uint32_t sge_count;
	uint32_t flags; /**< None is defined. */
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
 *         - -EMSGSIZE: more inline data than the QP was made for, a message over 2 GiB, or a
 *           datagram over the MTU.
 *         - -EINVAL: buffers, a flag or a field that do not suit the opcode.
 *         - -EOPNOTSUPP: an unknown opcode or flag, or one that the device or transport lacks.
 *         - -EPERM: a WAIT or an enable on a QP without SLUICE_QP_CROSS_CHANNEL.
 *         - -EXDEV: the CQ or QP that it names is on another device or share, or the address
 *           handle, region or window in another PD.
 *         - -EACCES: the window would pass the ends or the rights of its region.
 *         - -ENXIO: the queue to enable is not managed.
 *         - -ERANGE: it would enable more than has been posted.
 *         - -ENOTCONN: the QP is not yet ready to send.
 *         - -EBUSY: thread checks found a second thread in a SINGLE_THREADED queue.
 *         - -ENODEV: the device has failed.
 */
static inline int sluice_post_send(struct sluice_qp *qp, const struct sluice_send *requests,
				   uint16_t count)
{
	return ((struct sluice_qp_head *)qp)->post_send(qp, requests, count);
}

/**
 * As sluice_post_send(). Receives may be posted before the QP is connected. A QP with no receive
 * queue of its own gives -EOPNOTSUPP.
 */
static inline int sluice_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests,
				   uint16_t count)
{
	return ((struct sluice_qp_head *)qp)->post_recv(qp, requests, count);
}

/** What posting the request now would give if its queue had room: 0 or the error. Never logs. */
int sluice_check_send(const struct sluice_qp *qp, const struct sluice_send *request);
int sluice_check_recv(const struct sluice_qp *qp, const struct sluice_recv *request);

/** An error from posting in words, with its remedy. */
const char *sluice_post_error_text(int error);

#ifdef __cplusplus
}
#endif

#endif
