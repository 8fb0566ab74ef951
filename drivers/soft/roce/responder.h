/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of a reliable QP. PSNs here are the wire's 24 bits. */
#ifndef SLUICE_ROCE_RESPONDER_H
#define SLUICE_ROCE_RESPONDER_H

#include "device/device.h"
#include "roce/early.h"

struct soft_mkey;
struct soft_qp;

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
	uint8_t served;   /* how many are kept; they and the replies are in the QP's annex */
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

void responder_start(struct responder *responder, uint32_t first_psn, uint8_t max_replies);
/* With no mbuf, a packet that is too early is not kept. */
void responder_receive(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf);
/* Answers the packet with expected_psn by this NAK. Most are the end of the QP. */
void responder_refuse(struct soft_qp *qp, uint8_t syndrome);
/* Sends the latest ACK again, unless there is something newer to say. */
void responder_remind(struct soft_qp *qp);
/* Its turn on the link. */
bool responder_send(struct soft_sender *sender);

void responder_check_sync(struct timer *timer);
/* Takes a duplicate request while a reply awaits a sync. */
void responder_ask_for_patience(struct soft_qp *qp, const struct roce_packet *packet);

/* The key, if the packet in hand may use it so. */
const struct soft_mkey *responder_find_key(const struct soft_qp *qp, uint32_t rkey, uint32_t rights,
					   uint64_t address, uint64_t length);
/* For memory that a good key did not reach. Behind a window, that is a region which has gone. */
uint8_t responder_nak_of_failure(const struct soft_mkey *mkey);
/* Moves past a request, and queues its reply. */
void responder_accept(struct soft_qp *qp, const struct roce_packet *packet, struct reply *reply);
uint8_t responder_execute_flush(struct soft_qp *qp, const struct roce_packet *packet);
uint8_t responder_execute_atomic_write(struct soft_qp *qp, const struct roce_packet *packet);
/* Returns ROCE_ACK, or the NAK that it deserves. */
uint8_t responder_execute_deferred(struct soft_qp *qp, struct reply *reply);

/* Executes the packet with expected_psn. Returns ROCE_ACK, or the NAK that it deserves. */
uint8_t responder_execute(struct soft_qp *qp, const struct roce_packet *packet);
/* Answers a request that wants data again. */
void responder_repeat(struct soft_qp *qp, const struct roce_packet *packet);

/* Whether the QP can take another READ or atomic. */
bool responder_make_room(struct responder *responder);
void responder_add_reply(struct soft_qp *qp, const struct reply *reply);
/* Forgets the replies that reach this PSN or lie beyond it. */
void responder_drop_replies_from(struct soft_qp *qp, uint32_t psn);

#endif
