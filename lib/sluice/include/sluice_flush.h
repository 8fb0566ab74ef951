/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * FLUSH and ATOMIC WRITE on any device, toward any peer. doc/guides/flush.md is the guide.
 *
 * The owner of some memory registers it with sluice_flush_register(), and sends the description to
 * a writer. The writer makes a flusher from that and its QP, and then:
 *
 *     sluice_post_send(qp, writes, count);                  // the data
 *     sluice_flush(flusher, offset, length, id, 0);         // is placed before
 *     sluice_atomic_write(flusher, 0, tail, id, 0);         // the word that publishes it,
 *     sluice_flush(flusher, 0, 8, id, SLUICE_SEND_SIGNALED) // and then that word is
 *
 * Each call posts one request to the QP, and may be made by whoever may post there. Tell their
 * completions by id: the opcode is that of the method in use.
 */
#ifndef SLUICE_FLUSH_H
#define SLUICE_FLUSH_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_memory.h>
#include <sluice_work.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A request that was not posted, and not missed, would make the next one lie. */
#define SLUICE_MUST_CHECK __attribute__((warn_unused_result))

struct sluice_flusher;

/** What a writer needs to know of a region. It has no pointers, and is always 32 bytes. */
struct sluice_flush_region {
	uint64_t address;
	uint64_t length;
	uint32_t rkey;
	/** The region's REMOTE and FLUSH rights. Give the same to the QP that serves it. */
	uint32_t access;
	uint8_t capabilities; /**< Of the owner's device: enum sluice_endpoint_capability. */
	uint8_t reserved[7];
};

/**
 * Registers memory for a peer to write and flush, and describes it. The peer may read it too, as
 * the fallback needs. sluice_mr_deregister() ends it.
 *
 * @param placement  The most that a writer may ask for. Persistence includes visibility.
 * @return As sluice_mr_register(). For persistence, -EOPNOTSUPP on a device that has none, and
 *         -EINVAL for memory that cannot persist.
 */
int sluice_flush_register(struct sluice_pd *pd, void *address, size_t length,
			  enum sluice_placement placement, struct sluice_mr **mr,
			  struct sluice_flush_region *region);

/**
 * Chooses how an RC QP will flush a peer's region. The QP need not be connected yet.
 *
 * @param placement  What each flush means. Persistence includes visibility.
 * @return -EOPNOTSUPP if one of the devices cannot give that, and -EACCES if the region's rights
 *         do not allow it. Nothing weaker is ever given in its place.
 */
int sluice_flusher_create(struct sluice_qp *qp, const struct sluice_flush_region *region,
			  enum sluice_placement placement, struct sluice_flusher **flusher);

/** Its requests must have completed, or its QP must be gone. */
int sluice_flusher_destroy(struct sluice_flusher *flusher);

/** What a flush posts: SLUICE_OP_FLUSH, or SLUICE_OP_READ of one byte. */
enum sluice_opcode sluice_flusher_flush_method(const struct sluice_flusher *flusher);
/** What an atomic write posts: SLUICE_OP_ATOMIC_WRITE, or a fenced, inline SLUICE_OP_WRITE. */
enum sluice_opcode sluice_flusher_atomic_write_method(const struct sluice_flusher *flusher);

/**
 * Posts a flush of the QP's earlier writes to a range of the region. They are placed once it, or
 * any later request, has completed with success. A failed sync is SLUICE_REMOTE_OPERATION_ERROR.
 *
 * @param flags  SLUICE_SEND_SIGNALED, SLUICE_SEND_FENCE, both or 0.
 * @return 0, or else nothing was posted: -ERANGE if the range is not inside the region, -EINVAL for
 *         another known flag, -ENOTCONN once the QP is gone, or as sluice_post_send(). Never logs.
 */
SLUICE_MUST_CHECK
int sluice_flush(struct sluice_flusher *flusher, uint64_t offset, uint64_t length, uint64_t id,
		 uint16_t flags);

/** As sluice_flush(), for the whole region. */
SLUICE_MUST_CHECK
int sluice_flush_all(struct sluice_flusher *flusher, uint64_t id, uint16_t flags);

/**
 * Posts a store of 8 bytes that no reader sees in part. It happens only after the QP's earlier
 * flushes have succeeded. The value is stored in this host's byte order.
 *
 * @return As sluice_flush(); also -EINVAL if its remote address is not a multiple of 8.
 */
SLUICE_MUST_CHECK
int sluice_atomic_write(struct sluice_flusher *flusher, uint64_t offset, uint64_t value,
			uint64_t id, uint16_t flags);

#undef SLUICE_MUST_CHECK

#ifdef __cplusplus
}
#endif

#endif
