/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Counts of requests and completions, by which cross-channel requests name their place.
 *
 * A CQ counts completions from its creation, errors and those that were dropped included. Each
 * queue of a QP counts requests from the QP's creation or last reset. Counts wrap: only the bits
 * in the masks below are looked at or given back, and a count must lie within half that range of
 * the present one.
 *
 * A CQ that is only waited on needs SLUICE_CQ_IGNORE_OVERRUN, and sluice_qp_retire() then frees
 * requests in place of polling. Such a CQ may be polled too, while no more than its depth waits.
 */
#ifndef SLUICE_COUNTS_H
#define SLUICE_COUNTS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_cq;
struct sluice_qp;

#define SLUICE_CQ_COUNT_MASK 0xffffffu
#define SLUICE_QP_COUNT_MASK 0xffffu

/* These four, like retire and skip below, belong to the data path: no command and no log. */
uint32_t sluice_qp_sends_posted(const struct sluice_qp *qp);
uint32_t sluice_qp_recvs_posted(const struct sluice_qp *qp);
/** How many more requests could be posted now. */
uint32_t sluice_qp_send_room(const struct sluice_qp *qp);
uint32_t sluice_qp_recv_room(const struct sluice_qp *qp);

/**
 * Frees the requests up to these counts, which the caller knows to be complete: for instance
 * because a WAIT for them has completed. A count that has been freed already changes nothing. It
 * uses the QP's CQs as polling them does, and polling then drops those requests' completions.
 *
 * @return -ERANGE for more than was posted; -EPERM if it would free requests whose CQ lacks
 *         SLUICE_CQ_IGNORE_OVERRUN. Then neither queue has changed.
 */
int sluice_qp_retire(struct sluice_qp *qp, uint32_t sends, uint32_t recvs);

/**
 * Passes over the completions up to this count, which the caller knows to have been produced, so
 * that polling goes on after them. It frees no requests, and never moves back.
 *
 * @return -EPERM if the CQ lacks SLUICE_CQ_IGNORE_OVERRUN.
 */
int sluice_cq_skip(struct sluice_cq *cq, uint32_t count);

/** Asks the device how many completions it has written to the CQ. */
int sluice_cq_query_count(struct sluice_cq *cq, uint32_t *produced);

struct sluice_queue_counts {
	uint32_t posted;
	uint32_t enabled; /**< Released to the device. On an unmanaged queue, all that is posted. */
	uint32_t executed; /**< By the device. */
	uint32_t retired;  /**< Freed, by polling or by sluice_qp_retire(). */
};

struct sluice_qp_counts {
	struct sluice_queue_counts send;
	struct sluice_queue_counts recv;
};

int sluice_qp_query_counts_sized(struct sluice_qp *qp, struct sluice_qp_counts *counts,
				 size_t size);

/** Asks the device how far it has come. */
static inline int sluice_qp_query_counts(struct sluice_qp *qp, struct sluice_qp_counts *counts)
{
	return sluice_qp_query_counts_sized(qp, counts, sizeof(*counts));
}

#ifdef __cplusplus
}
#endif

#endif
