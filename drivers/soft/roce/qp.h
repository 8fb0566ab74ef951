/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair: its queues, and the state of its transport (IBTA 9.7 and 10.3). */
#ifndef SLUICE_SOFT_QP_H
#define SLUICE_SOFT_QP_H

#include "datagram_hash.h"
#include "placement.h"
#include "roce.h"

#define SOFT_LOG_MAX_READS 4
#define SOFT_MAX_READS (1u << SOFT_LOG_MAX_READS)
#define SOFT_MTU_CODE_TO_SHIFT 7

/* A WQE that has been given its PSNs and is not complete. */
struct outstanding {
	uint32_t first_psn;
	uint32_t end_psn;
	uint16_t counter; /* where it is in the send queue */
	uint8_t blocks;
	uint8_t opcode;
	uint8_t flags;
	bool wants_data; /* a READ, an atomic or a FLUSH, which no plain ACK can complete */
};

/*
 * The sending half of a reliable QP. PSNs are kept as 32-bit counters, of which the wire sees 24
 * bits. In their order: unacked_psn <= next_psn <= sent_psn <= fresh_psn.
 */
struct requester {
	struct outstanding *outstanding;
	uint32_t outstanding_mask;
	uint32_t oldest;  /* these three count requests */
	uint32_t current; /* the one with next_psn */
	uint32_t end;
	uint32_t last_sync; /* the latest request that is a persistent FLUSH */
	uint32_t unacked_psn;
	uint32_t next_psn;  /* the next to send, or to send again */
	uint32_t sent_psn;  /* the first that was never sent */
	uint32_t fresh_psn; /* for the next request */
	uint32_t window;    /* shrinks on loss, and grows by one for each window acknowledged */
	uint32_t limit;     /* the window, or 1 while a lost packet is being repaired */
	uint32_t acked_in_window;
	uint32_t offset;      /* on UC, how much of the oldest WQE has gone */
	uint32_t gap_psn;     /* of the last response that came too early */
	uint64_t ack_timeout; /* the wait before the next resend, in cycles; 0 for none */
	uint64_t timeout_at;
	uint64_t lossy_until; /* for a while after a loss it times round trips, and probes */
	uint64_t round_trip;
	uint64_t timed_at; /* when the packet before timed_psn left, or 0 */
	uint32_t timed_psn;
	uint32_t waited;  /* in timeouts since the last progress, counted in first waits */
	uint8_t ack_mask; /* a PSN with none of these bits asks for an ACK */
	uint8_t reads;    /* requests that want data */
	uint8_t max_reads;
	uint8_t timeout_code;
	uint8_t rnr_retries;
	uint8_t rnr_retries_left;
	uint8_t retries : 3;
	bool recovering : 1; /* gone back, with no progress since */
	bool waiting_out_rnr : 1;
	uint8_t flush_icrc; /* see flush_icrc.c */
};

/* Data owed for a READ or an atomic. It goes out in order, as the link has room. */
struct reply {
	uint64_t address; /* or an atomic's old value, or a sync's ticket */
	uint64_t operand; /* while it is deferred: the word to store, or the length to sync */
	uint32_t rkey;
	uint32_t left;
	uint32_t psn;
	uint32_t msn;
	uint32_t pd;
	bool is_atomic;
	bool awaits_sync;
	bool is_store;    /* an ATOMIC WRITE that is deferred */
	bool is_deferred; /* it is executed only once it is the oldest */
	bool has_waited;
	bool is_repeat;
	bool has_started;
};

/*
 * A request that wanted data. Only one of the latest can be repeated, and a repeated atomic is
 * answered, and not executed, again.
 */
struct served_request {
	uint64_t old_value; /* of an atomic */
	uint32_t psn;
	uint32_t packets;
	uint32_t rkey;
	uint8_t opcode;
};

/* A QP's early packets, in the order of their PSNs. */
struct early_list {
	struct early_packet *first;
	struct early_packet *last;
	struct timer expiry; /* while there are none, it times the reminders */
};

/* The receiving half of a QP. PSNs here are the wire's 24 bits. */
struct responder {
	struct soft_sender sender;
	uint32_t expected_psn;
	uint32_t msn;
	uint32_t gap_psn; /* of the last request that came too early */
	uint16_t message; /* ROCE_IS_SEND or ROCE_IS_WRITE while in the middle of one, else 0 */
	bool has_nakked;  /* for expected_psn */
	bool owes_ack;    /* after the replies; one covers a whole burst */
	uint8_t ack_syndrome;
	bool failing; /* that ACK is a fatal NAK, and the QP fails once it is out */
	bool failure_was_reported;
	uint8_t rnr_timer;
	uint8_t max_replies;
	uint8_t first_reply;
	uint8_t end_reply;
	uint8_t next_served;
	uint8_t served;   /* how many are kept; they and the replies are in the QP's resources */
	uint8_t syncs;    /* replies that await one, or are deferred; until then none is dropped */
	uint8_t deferred; /* while there are any, only what can queue behind them is taken */
	bool owes_patience;    /* the requester has repeated something while they wait */
	uint32_t patience_psn; /* where it should start again */
	struct timer sync_timer;
	const struct soft_object *pd; /* of the packet in hand: the QP's, or on XRC its SRQ's */

	struct early_list early;
	uint32_t replied_psn : 24; /* what followed the last request that wanted data */
	uint32_t reminders : 8;    /* that are still to be sent */

	/* The message in progress. */
	uint32_t received;
	uint32_t write_length;
	uint32_t write_rkey;
	uint64_t write_address;
};

/* Congestion control. Times are in TSC cycles, and rates in Mb/s. */
struct dcqcn {
	bool is_paced;
	bool owes_cnp;
	uint16_t raises; /* since the last cut */
	float rate;
	float target;
	float alpha; /* how congested the path has been, from 0 to 1 */
	uint64_t cut_at;
	uint64_t raised_at;
	uint64_t next_send;
	uint64_t next_cnp;
	struct timer timer;
};

/*
 * The responder resources for READs, atomics and flushes, and a DC initiator's target. Most QPs use
 * neither, so they lie in pages that take memory only when touched. A new QP's are not cleared.
 */
struct qp_resources {
	struct reply replies[SOFT_MAX_READS];
	struct served_request served[SOFT_MAX_READS];
	struct {
		struct hw_address_vector target;
		uint32_t session;
		uint32_t first_psn;
	} dc;
} __rte_cache_aligned;

struct soft_rss {
	uint8_t key[DATAGRAM_HASH_KEY_BYTES];
	uint32_t mask;
	uint32_t children[];
};

struct soft_qp {
	struct soft_queue queue;
	struct roce_share *roce;
	uint8_t transport; /* enum roce_transport */
	uint8_t mtu_shift;
	bool established;
	bool has_dcqcn;
	uint8_t rights;  /* the remote ones of enum soft_right */
	uint16_t groups; /* multicast groups that it is in */
	struct roce_path path;
	struct dcqcn dcqcn;
	struct requester requester;
	struct responder responder;
	union {
		/* For datagrams. */
		struct {
			uint32_t qkey;
			uint32_t source_qpn;
		};
		/* For a reliable QP, and only while a round runs its timers. */
		struct soft_qp *next_timed_out;
	};
	struct soft_rss *rss;
	struct qp_resources *resources;
	struct resource_block *resource_block;
	uint8_t context[HW_SIZE(qpc)]; /* as the driver set it */
};

/* With malloc's own word, that is 17 cache lines. */
static_assert(sizeof(struct soft_qp) <= 1080,
	      "another cache line would take a QP past 2 KiB in all");

static inline struct outstanding *requester_outstanding(const struct requester *requester,
							uint32_t index)
{
	return &requester->outstanding[index & requester->outstanding_mask];
}

static inline bool psn_is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline struct soft_qp *soft_find_qp(const struct soft_queues *queues, uint32_t number)
{
	struct soft_queue *queue = soft_table_find(&queues->queues, number);

	return queue != NULL && queue->kind == SOFT_QP ? (struct soft_qp *)queue : NULL;
}

static inline const struct soft_keys *soft_qp_keys(const struct soft_qp *qp)
{
	return &qp->queue.queues->keys;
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
	return qp->queue.state >= HW_QP_RTR && qp->queue.state <= HW_QP_SEND_ERROR;
}

/*
 * Stores a packet's payload, which is the first part of the `left` bytes that its message lacks.
 * One that holds none of the message's tail is copied a little later, while the next packet's ICRC
 * is checked and so before that packet has any effect. If that fails, so does the message then.
 */
static __rte_always_inline bool roce_place(struct soft_qp *qp, struct soft_piece to,
					   const struct roce_packet *packet, uint32_t left)
{
	if (left - packet->length < PLACEMENT_TAIL_BYTES)
		return soft_piece_place(to, packet->payload, packet->length);
	qp->roce->pending = (struct pending_payload){ { to.bytes, packet->payload, packet->length },
						      to.region,
						      qp,
						      packet->traits & ROCE_IS_RESPONSE };
	return true;
}

/* Fails the QP, with this status for its oldest send WQE. UC and UD go only to SQE. */
static inline void soft_qp_fail_send(struct soft_qp *qp, enum hw_cqe_syndrome syndrome)
{
	if (qp->queue.state == HW_QP_ERROR)
		return;
	qp->queue.sq.failure = syndrome;
	if (qp->transport != ROCE_UC && qp->transport != ROCE_UD) {
		soft_queue_fail(&qp->queue);
		return;
	}
	qp->queue.state = HW_QP_SEND_ERROR;
	qp->requester.offset = 0;
	soft_sq_flush(&qp->queue);
}

#endif
