/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Completion queues, with burst polling and extended polling. */
#ifndef SLUICE_CQ_H
#define SLUICE_CQ_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_work.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;
struct sluice_cq;
struct sluice_notifier;
struct sluice_qp;

enum sluice_status {
	SLUICE_SUCCESS = 0,
	SLUICE_LOCAL_LENGTH_ERROR = 1,
	SLUICE_LOCAL_OPERATION_ERROR = 2,
	SLUICE_LOCAL_PROTECTION_ERROR = 3,
	SLUICE_FLUSHED = 4,
	SLUICE_BAD_RESPONSE = 5,
	SLUICE_LOCAL_ACCESS_ERROR = 6,
	SLUICE_REMOTE_INVALID_REQUEST = 7,
	SLUICE_REMOTE_ACCESS_ERROR = 8,
	SLUICE_REMOTE_OPERATION_ERROR = 9,
	SLUICE_RETRY_EXCEEDED = 10,
	SLUICE_RNR_RETRY_EXCEEDED = 11,
	SLUICE_REMOTE_ABORTED = 12,
	SLUICE_GENERAL_ERROR = 13,
	SLUICE_KEY_OPERATION_ERROR = 14,
};

/** The status in words, with its usual cause. */
const char *sluice_status_text(enum sluice_status status);

enum sluice_completion_flag {
	SLUICE_COMPLETION_IMM = 1 << 0, /**< imm is valid. */
	/** A datagram: source_qpn is valid, and a GRH begins the buffers and counts in length. */
	SLUICE_COMPLETION_GRH = 1 << 1,
	SLUICE_COMPLETION_IPV4 = 1 << 2,        /**< The GRH ends in an IPv4 header. */
	SLUICE_COMPLETION_INVALIDATED = 1 << 3, /**< invalidated_key is valid. */
};

/**
 * It is always 32 bytes: what else there is to know comes by extended polling. With an error
 * status, length, imm, flags and source_qpn are 0.
 */
struct sluice_completion {
	uint64_t id;          /**< From the request. */
	struct sluice_qp *qp; /**< Of an XRC receive: the target QP, or NULL once that is gone. */
	uint32_t length;      /**< Bytes received, read or fetched; for RECV_WRITE_IMM, written. */
	union {
		uint32_t imm;
		uint32_t invalidated_key;
	};
	uint8_t status; /**< enum sluice_status. */
	uint8_t opcode; /**< enum sluice_opcode. */
	uint8_t flags;  /**< enum sluice_completion_flag. */
	uint8_t vendor_error;
	uint32_t source_qpn; /**< The sender of a datagram. */
};

enum sluice_cq_flag {
	/** One thread at a time polls it, so polling takes no lock. */
	SLUICE_CQ_SINGLE_THREADED = 1 << 0,
	/** For a CQ that is waited on: new completions overwrite old ones. See sluice_counts.h. */
	SLUICE_CQ_IGNORE_OVERRUN = 1 << 1,
	/** Entries of 128 bytes in place of 64, with room for more inline_receive_bytes. */
	SLUICE_CQ_WIDE = 1 << 2,
};

/** What extended polling will read, beyond the id, status and opcode. */
enum sluice_cq_field {
	SLUICE_CQ_FIELD_LENGTH = 1 << 0,
	SLUICE_CQ_FIELD_IMM = 1 << 1, /**< Or the invalidated key; and the flags. */
	SLUICE_CQ_FIELD_QP = 1 << 2,
	SLUICE_CQ_FIELD_TIMESTAMP = 1 << 3,
	SLUICE_CQ_FIELD_SOURCE_QPN = 1 << 4, /**< And the flags. */
};

struct sluice_cq_attr {
	void *context; /**< Comes back in events. */
	/**
	 * At least this many completions may wait. The default is 1024, and grows as QPs are made,
	 * to all that they can complete. It stays fixed for a SINGLE_THREADED CQ, and on a device
	 * that has had a cross-channel QP.
	 */
	uint32_t depth;
	uint32_t flags;  /**< enum sluice_cq_flag. */
	uint32_t fields; /**< enum sluice_cq_field. */
	/**
	 * The share of the device that serves this CQ and its QPs. Give each polling lcore its own:
	 * shares have nothing in common on the data path. Both CQs of a QP must have the same.
	 */
	uint32_t share;
	struct sluice_notifier *notifier; /**< Where it fires when armed: see sluice_notify.h. */
};

int sluice_cq_create_sized(struct sluice_device *device, const struct sluice_cq_attr *attr,
			   size_t size, struct sluice_cq **cq);

/** @param attr  NULL for the defaults. */
static inline int sluice_cq_create(struct sluice_device *device, const struct sluice_cq_attr *attr,
				   struct sluice_cq **cq)
{
	return sluice_cq_create_sized(device, attr, sizeof(*attr), cq);
}

int sluice_cq_destroy(struct sluice_cq *cq);

/**
 * Changes the depth while it runs, and keeps the completions that wait. It uses the CQ as polling
 * does, and adds one to the count of sluice_counts.h.
 *
 * @return -EBUSY if more than that are waiting, or between start and end; -EOPNOTSUPP if the device
 *         cannot, or the CQ has SLUICE_CQ_IGNORE_OVERRUN.
 */
int sluice_cq_resize(struct sluice_cq *cq, uint32_t depth);

/** How many completions it really holds. */
uint32_t sluice_cq_depth(const struct sluice_cq *cq);
struct sluice_device *sluice_cq_device(const struct sluice_cq *cq);
uint32_t sluice_cq_share(const struct sluice_cq *cq);
void *sluice_cq_context(const struct sluice_cq *cq);
/** The enum sluice_cq_flag bits that it was made with. */
uint32_t sluice_cq_flags(const struct sluice_cq *cq);

/** @internal The start of every CQ: all that the inline calls know of it. */
struct sluice_cq_head {
	int (*poll)(struct sluice_cq *cq, struct sluice_completion *completions, uint16_t capacity);
	int (*start)(struct sluice_cq *cq);
	int (*next)(struct sluice_cq *cq);
	void (*end)(struct sluice_cq *cq);
	uint64_t id;
	uint8_t status;
	uint8_t opcode;
};

/**
 * Takes up to capacity completions, and returns how many.
 *
 * @return When it is empty and will stay so: -EOVERFLOW after an overrun, and -ENODEV if the device
 *         has failed. It learns of these from sluice_event_poll(), or else by itself, within a
 *         quarter of a second and 256 polls.
 */
static inline int sluice_cq_poll(struct sluice_cq *cq, struct sluice_completion *completions,
				 uint16_t capacity)
{
	return ((struct sluice_cq_head *)cq)->poll(cq, completions, capacity);
}

/**
 * Extended polling, which decodes only what is read:
 *
 *     if (sluice_cq_start(cq) > 0) {
 *             do
 *                     use(sluice_cq_read_id(cq), sluice_cq_read_timestamp(cq));
 *             while (sluice_cq_next(cq) > 0);
 *             sluice_cq_end(cq);
 *     }
 *
 * @return 1 with a current completion, and then sluice_cq_end() must follow; 0 if there is none;
 *         or an error as from sluice_cq_poll().
 */
static inline int sluice_cq_start(struct sluice_cq *cq)
{
	return ((struct sluice_cq_head *)cq)->start(cq);
}

/** Moves on: 1 with a current completion, 0 if there are no more. */
static inline int sluice_cq_next(struct sluice_cq *cq)
{
	return ((struct sluice_cq_head *)cq)->next(cq);
}

/** Gives the entries back to the device. */
static inline void sluice_cq_end(struct sluice_cq *cq)
{
	((struct sluice_cq_head *)cq)->end(cq);
}

static inline uint64_t sluice_cq_read_id(const struct sluice_cq *cq)
{
	return ((const struct sluice_cq_head *)cq)->id;
}

static inline enum sluice_status sluice_cq_read_status(const struct sluice_cq *cq)
{
	return (enum sluice_status)((const struct sluice_cq_head *)cq)->status;
}

static inline enum sluice_opcode sluice_cq_read_opcode(const struct sluice_cq *cq)
{
	return (enum sluice_opcode)((const struct sluice_cq_head *)cq)->opcode;
}

/* A field that was not asked for at creation reads as 0. */
uint32_t sluice_cq_read_length(const struct sluice_cq *cq);
uint32_t sluice_cq_read_imm(const struct sluice_cq *cq);
uint32_t sluice_cq_read_flags(const struct sluice_cq *cq);
uint32_t sluice_cq_read_source_qpn(const struct sluice_cq *cq);
/** NULL if the QP has been destroyed since this completion became current. */
struct sluice_qp *sluice_cq_read_qp(const struct sluice_cq *cq);
/** In ticks of sluice_clock_read(). An error completion has none, and reads as 0. */
uint64_t sluice_cq_read_timestamp(const struct sluice_cq *cq);

#ifdef __cplusplus
}
#endif

#endif
