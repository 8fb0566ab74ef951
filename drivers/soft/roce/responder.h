/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of a connected QP (IBTA 9.7.4 and 9.7.5). */
#ifndef SLUICE_SOFT_RESPONDER_H
#define SLUICE_SOFT_RESPONDER_H

#include "qp.h"

void responder_start(struct responder *responder, uint32_t first_psn, uint8_t max_replies);
/* With no mbuf, a packet that is too early is not kept. */
void responder_receive(struct soft_qp *qp, const struct roce_packet *packet, struct rte_mbuf *mbuf);
/* Answers the packet with expected_psn by this NAK. Most are the end of the QP. */
void responder_refuse(struct soft_qp *qp, uint8_t syndrome);
/* Executes the packet with expected_psn. Returns ROCE_ACK, or the NAK that it deserves. */
uint8_t responder_execute(struct soft_qp *qp, const struct roce_packet *packet);
/* Copies the payload that roce_place() left pending, if any. False if that fails. */
bool roce_finish_placing(struct roce_share *roce);
/* For a pending payload whose copy has failed. */
void roce_fail_placing(const struct pending_payload *pending);

/* Its turn to send. */
bool responder_send(struct soft_sender *sender);

void responder_check_sync(struct timer *timer);

/* The rest are for the responder's own three files. */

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

/* Whether the QP can take another READ or atomic. */
bool responder_make_room(struct responder *responder);
void responder_add_reply(struct soft_qp *qp, const struct reply *reply);
/* Forgets the replies that reach this PSN or lie beyond it. */
void responder_drop_replies_from(struct soft_qp *qp, uint32_t psn);

#endif
