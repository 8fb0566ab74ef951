/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of a reliable QP, which recovers from loss by going back (IBTA 9.7.6). */
#ifndef SLUICE_SOFT_REQUESTER_H
#define SLUICE_SOFT_REQUESTER_H

#include "silence.h"
#include "transmit.h"

/* An ACK is asked for at least this often within a message. */
#define REQUESTER_ACK_INTERVAL 16u

struct requester_settings {
	uint32_t first_psn;
	uint32_t max_reads;
	uint8_t ack_timeout; /* 4.096 us * 2^n, or 0 */
	uint8_t retries;
	uint8_t rnr_retries; /* 7 for no limit */
};

bool requester_allocate(struct soft_qp *qp);
void requester_start(struct soft_qp *qp, const struct requester_settings *settings);
/* The QP's turn to send. True if it wants another. */
bool requester_send(struct soft_qp *qp);
void requester_receive(struct soft_qp *qp, const struct roce_packet *packet);

/* Its timer. If that was the ACK timeout, the QP goes on its share's list `timed_out`. */
void requester_expire(struct soft_qp *qp);
/* For each QP on that list, with what the link knows of why its peer is silent. */
void requester_take_silence(struct soft_qp *qp, enum silence silence);

/* The rest are for the requester's own three files. */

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
bool requester_send_after_loss(struct soft_qp *qp, bool (*send)(struct soft_qp *qp));
/* Sets the timer for a probe, or for timeout_at. Each waits as long as all before it. */
void requester_plan_probe(struct soft_qp *qp);
void requester_probe(struct soft_qp *qp);

/* Reads a request's WQE again. */
enum hw_cqe_syndrome requester_reread(struct soft_qp *qp, const struct outstanding *request,
				      struct roce_wqe *wqe);

#endif
