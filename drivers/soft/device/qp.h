/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair. */
#ifndef SLUICE_SOFT_QP_H
#define SLUICE_SOFT_QP_H

#include "device/annex.h"
#include "device/buffers.h"
#include "device/cq.h"
#include "roce/dcqcn.h"
#include "roce/requester.h"
#include "roce/responder.h"

/* Counters are of 64-byte blocks, modulo 2^16: completed <= started <= posted. */
struct soft_send_queue {
	struct soft_ring ring;
	struct soft_cq *cq;
	uint32_t size; /* 0 if there is none */
	uint16_t completed;
	uint16_t started;
	uint16_t posted;
	bool managed;         /* `posted` comes from SEND_ENABLE, not from the doorbell record */
	uint8_t inline_bytes; /* the longest reply that goes in its CQE */
	uint8_t failure;      /* the syndrome for the first WQE that is flushed, or 0 */
};

/* Counters are of WQEs. */
struct soft_receive_queue {
	struct soft_ring ring;
	struct soft_cq *cq;
	uint32_t size; /* 0 if there is none */
	uint16_t completed;
	uint16_t posted;
	uint8_t log_stride;
	bool managed;
	uint8_t inline_bytes; /* the longest SEND that goes in its CQE */
	/* With a shared queue: which, and the WQE taken from it for the message in progress. */
	bool has_taken;
	uint16_t taken;
	uint32_t srq;
};

struct soft_qp {
	struct soft_queue queue; /* its sender works off the send queue */
	struct soft_hca *hca;
	struct soft_object *pd;
	uint8_t state;     /* enum hw_qp_state */
	uint8_t transport; /* enum roce_transport */
	uint8_t mtu_shift;
	bool is_master; /* may post WAIT and the enables */
	bool established;
	bool uses_ecn;
	bool owes_last_wqe_event;
	uint32_t rights; /* the remote ones of enum soft_right */
	rte_be32_t user_index;
	uint32_t flush_interval_us;
	uint32_t groups; /* multicast groups that it is in */
	uint64_t record;
	struct soft_memory memory;
	struct soft_send_queue sq;
	struct soft_receive_queue rq;
	struct roce_path path;
	struct timer timer;
	struct dcqcn dcqcn;
	struct requester requester;
	struct responder responder;
	struct soft_cq_waiter waiter;
	uint32_t qkey;
	uint32_t source_qpn; /* for datagrams */
	struct soft_object *uar;
	struct soft_object *xrcd;
	struct soft_rss *rss;
	struct soft_annex *annex;
	struct annex_block *annex_block;
	uint8_t context[HW_SIZE(qpc)]; /* as the driver set it */
};

extern const struct soft_object_type soft_qp_type;

static inline struct soft_qp *soft_find_qp(const struct soft_hca *hca, uint32_t number)
{
	return soft_table_find_typed(&hca->tables[SOFT_QUEUES], number, &soft_qp_type);
}

static inline struct soft_counters *soft_qp_counters(const struct soft_qp *qp)
{
	return &qp->queue.share->counters;
}

static inline bool soft_qp_is_reliable(const struct soft_qp *qp)
{
	return qp->transport == ROCE_RC || qp->transport == ROCE_XRC || qp->transport == ROCE_DC;
}

static inline bool soft_qp_is_receiving(const struct soft_qp *qp)
{
	return qp->state >= HW_QP_RTR && qp->state <= HW_QP_SEND_ERROR;
}

/* The old value in an atomic's reply, in the byte order that the driver has asked for. */
static inline uint64_t soft_atomic_result(const struct soft_qp *qp,
					  const struct roce_packet *packet)
{
	uint64_t old;

	memcpy(&old, packet->headers + ROCE_AETH_BYTES, sizeof(old));
	return qp->hca->function.atomic_results_in_host_order ? rte_be_to_cpu_64(old) : old;
}

#define SOFT_MTU_CODE_TO_SHIFT 7

/* Whether a context's MTU code is one that the port carries. */
bool soft_mtu_fits(const struct soft_hca *hca, uint32_t code);
void soft_qp_set_callbacks(struct soft_qp *qp);

/* Takes it out of its share's line and timers. */
void soft_qp_halt(struct soft_qp *qp);
void soft_qp_raise(struct soft_qp *qp, enum hw_event event);

/*
 * Enters the error state. Nothing is flushed until the share next turns to it, so a caller in the
 * middle of a queue need only look at the state afterwards.
 */
void soft_qp_fail(struct soft_qp *qp);
/* The same, with an event, for an error that no completion can report. */
void soft_qp_fail_with_event(struct soft_qp *qp, enum hw_event event);
/* The same, with this status for the oldest send WQE. UC and UD go to SQE, and keep receiving. */
void soft_qp_fail_send(struct soft_qp *qp, enum hw_cqe_syndrome syndrome);
/* Completes all that is posted, and comes back for what is posted later. */
void soft_qp_flush(struct soft_qp *qp);

/* A producer counter from the doorbell record. False, and the QP fails, if it is impossible. */
static inline bool soft_qp_read_record(struct soft_qp *qp, size_t offset, uint16_t started,
				       uint32_t room, uint16_t *posted)
{
	const rte_be32_t *word =
		likely(qp->hca->host.translate == NULL)
			? (const rte_be32_t *)(uintptr_t)(qp->record + offset)
			: soft_dma_at(&qp->hca->host, qp->record + offset, sizeof(*word), false);

	if (likely(word != NULL)) {
		uint16_t counter = rte_be_to_cpu_32(hw_observe32(word));

		if (likely((uint16_t)(counter - started) <= room)) {
			*posted = counter;
			return true;
		}
	}
	soft_qp_fail_with_event(qp, HW_EVENT_QP_FATAL);
	return false;
}

/* An entry of one of the QP's CQs with the QP's identity in it. NULL, and the QP fails, if none. */
static inline struct hw_cqe *soft_qp_claim_cqe(struct soft_qp *qp, struct soft_cq *cq,
					       uint8_t wqe_opcode, uint16_t counter)
{
	struct hw_cqe *entry = soft_cq_claim(cq);

	if (unlikely(entry == NULL)) {
		soft_qp_fail_with_event(qp, HW_EVENT_QP_FATAL);
		return NULL;
	}
	entry->user_index = qp->user_index;
	entry->opcode_qpn = rte_cpu_to_be_32((uint32_t)wqe_opcode << 24 | qp->queue.object.number);
	entry->wqe_counter = rte_cpu_to_be_16(counter);
	return entry;
}

#endif
