/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sending half of a reliable QP, which recovers from loss by going back.
 *
 * PSNs are kept as 32-bit counters, of which the wire sees 24 bits. In their order:
 * unacked_psn <= next_psn <= sent_psn <= fresh_psn.
 */
#ifndef SLUICE_ROCE_REQUESTER_H
#define SLUICE_ROCE_REQUESTER_H

#include "roce/packet.h"

/* An ACK is asked for at least this often within a message. */
#define REQUESTER_ACK_INTERVAL 16u

struct soft_qp;

/* A WQE that has been given its PSNs and is not complete. */
struct flight {
	uint32_t first_psn;
	uint32_t end_psn;
	uint16_t counter; /* where it is in the send queue */
	uint8_t blocks;
	uint8_t opcode;
	uint8_t flags;
	bool wants_data; /* a READ, an atomic or a FLUSH, which no plain ACK can complete */
};

struct requester {
	struct flight *flights;
	uint32_t flight_mask;
	uint32_t oldest;  /* these three count flights */
	uint32_t current; /* the one with next_psn */
	uint32_t end;
	uint32_t last_sync; /* the latest flight that is a persistent FLUSH */
	uint32_t unacked_psn;
	uint32_t next_psn;  /* the next to send, or to send again */
	uint32_t sent_psn;  /* the first that was never sent */
	uint32_t fresh_psn; /* for the next flight */
	uint32_t window;    /* shrinks on loss, and grows by one for each window acknowledged */
	uint32_t limit;     /* the window, or 1 while a lost packet is being repaired */
	uint32_t acked_in_window;
	uint32_t offset;      /* on UC, how much of the oldest WQE has gone */
	uint32_t gap_psn;     /* of the last response that came too early */
	uint64_t ack_timeout; /* the wait before the next resend, in cycles; 0 for none */
	uint64_t timeout_at;
	uint64_t wary_until; /* for a while after a loss it times round trips, and probes */
	uint64_t round_trip;
	uint64_t timed_at; /* when the packet before timed_psn left, or 0 */
	uint32_t timed_psn;
	uint32_t waited;  /* in timeouts since the last progress, counted in first waits */
	uint8_t ack_mask; /* a PSN with none of these bits asks for an ACK */
	uint8_t reads;    /* flights that want data */
	uint8_t max_reads;
	uint8_t timeout_code;
	uint8_t rnr_retries;
	uint8_t rnr_retries_left;
	uint8_t retries : 3;
	bool recovering : 1; /* gone back, with no progress since */
	bool waiting_out_rnr : 1;
	uint8_t flush_icrc; /* see flush_icrc.c */
};

struct requester_settings {
	uint32_t first_psn;
	uint32_t max_reads;
	uint8_t ack_timeout; /* 4.096 us * 2^n, or 0 */
	uint8_t retries;
	uint8_t rnr_retries; /* 7 for no limit */
};

bool requester_allocate(struct soft_qp *qp);
void requester_start(struct soft_qp *qp, const struct requester_settings *settings);
/* The QP's turn on the link. True if it wants another. */
bool requester_send(struct soft_qp *qp);
/* Sends the new requests at the head of the queue for as long as they are short and plain. */
void requester_send_short(struct soft_qp *qp);
void requester_receive(struct soft_qp *qp, const struct roce_packet *packet);
void requester_expire(struct soft_qp *qp);
/* Forgets the timeouts so far, as when the peer has answered. */
void requester_reset_timeout(struct soft_qp *qp);
/* Gives the peer a whole wait from now, if there is a timeout. */
void requester_restart_timer(struct soft_qp *qp);

void requester_set_limit(struct requester *requester, uint32_t limit);
void requester_go_back(struct soft_qp *qp);
/* After a loss: sends everything again from unacked_psn, or only that packet. */
void requester_resend_all(struct soft_qp *qp);
void requester_repair(struct soft_qp *qp);
/* Call it before unacked_psn moves to `psn`. */
void requester_adapt(struct soft_qp *qp, uint32_t psn);
/* A turn that sends only a part of the window, and times its round trip. */
bool requester_send_warily(struct soft_qp *qp, bool (*send)(struct soft_qp *qp));
/* Sets the timer for a probe, or for timeout_at. Each waits as long as all before it. */
void requester_plan_probe(struct soft_qp *qp);
void requester_probe(struct soft_qp *qp);

struct soft_work;

/* Reads a flight's WQE again. */
uint8_t requester_reread(struct soft_qp *qp, const struct flight *flight, struct soft_work *work);

static inline struct flight *requester_flight(const struct requester *requester, uint32_t index)
{
	return &requester->flights[index & requester->flight_mask];
}

static inline bool psn_is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

#endif
