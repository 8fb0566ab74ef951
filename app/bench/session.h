/* SPDX-License-Identifier: BSD-3-Clause */
/* The queues and buffers of one measurement, at either end. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "channel.h"
#include "device.h"
#include "plan.h"
#include "sequence.h"

#define POLL_BURST 64
#define STEPS_BETWEEN_TENDING 64

/* An echoed test sends from one slot and receives in another, and signals one send in so many. */
#define ECHO_OUT_SLOT 0
#define ECHO_IN_SLOT 1
#define ECHO_SIGNAL_EVERY 16
#define ECHO_QUEUE_DEPTH 128
#define ECHO_MOST_UNACKNOWLEDGED 96

/* One QP, with its share of the buffers. Messages are numbered from 0 on each lane. */
struct lane {
	struct sluice_qp *qp;
	struct sluice_send *requests;   /* a prebuilt burst, then its marker */
	struct sluice_flusher *flusher; /* on the client of a flush test */
	struct sluice_srq *srq;         /* its own or the session's, or NULL */
	uint64_t posted;
	uint64_t completed;
	uint64_t received; /* without duplicates */
	uint32_t receives_owed;
	uint32_t peer_qpn;
	char *slots;
	uint64_t remote_slots;
	struct sluice_sge *sges;  /* NULL if it uses the first lane's requests */
	struct sluice_qp *target; /* XRC and DC receive on a QP apart */
	struct sluice_ah *peer;   /* UD and DC name it in each request */
	struct sequence sequence; /* of arrivals, on an unreliable transport */
};

struct session {
	struct plan plan;
	const struct test *test;
	const struct transport *transport;
	struct device *device;
	struct channel *channel;
	bool server;
	const char *folder; /* for a persistent region; NULL for the default */

	struct sluice_cq *cq;
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srq;  /* with --srq */
	struct lane *lanes;      /* the idle ones come last */
	struct sluice_gid group; /* with --multicast */
	bool is_in_group;
	struct region region;
	uint32_t lkey;
	uint32_t grh_bytes; /* before each message that is received */
	bool inlined;
	bool marked; /* each burst of WRITEs ends with an empty SEND, for the server to check them
		      */
	size_t stride;
	uint32_t client_slots; /* of each lane */
	uint32_t server_slots;
	uint32_t receives; /* kept posted on each lane, by an end that receives */

	uint64_t errors;
	uint64_t duplicates;
	uint32_t steps;
	uint32_t idle_steps;
	uint32_t patience; /* idle steps before the CPU is offered to others */
	double now;        /* as of the last tending */
	double end;        /* of the measurement; 0 once the prompt has stopped it */
	double last_busy;
	double next_check;
	bool worked;
};

/* Makes the objects that the plan needs, and connects them to the peer's. */
int session_open(struct session *session);
void session_close(struct session *session);

/* What the peer may do to this end's QPs and region. */
uint32_t session_rights(const struct session *session);
bool session_receives_here(const struct session *session);

/* queues.c */
int queues_create(struct session *session);
/* Swaps endpoints and slots with the peer, and fills in what a request needs to reach it. */
int queues_connect(struct session *session, struct lane *lane,
		   const struct sluice_flush_region *slots, struct sluice_send *request);
void queues_destroy(struct session *session);

int session_fail_completion(struct session *session, const struct sluice_completion *completion);
int session_fail_call(struct session *session, const char *action, int error);

/* The slow part of a polling loop: the clock, events, the channel, and giving way to others. */
int session_tend(struct session *session);

/* Call it in each round of a loop. Gives 1 when the client has finished, and -1 on a failure. */
static inline int session_step(struct session *session, bool busy)
{
	session->idle_steps = busy ? 0 : session->idle_steps + 1;
	session->worked |= busy;
	if (likely(++session->steps % STEPS_BETWEEN_TENDING != 0))
		return 0;
	return session_tend(session);
}

/* Polls, and turns an error completion into a failure. */
static inline int session_poll(struct session *session, struct sluice_completion *completions)
{
	int count = sluice_cq_poll(session->cq, completions, POLL_BURST);

	if (unlikely(count < 0))
		return session_fail_call(session, "poll", count);
	for (int i = 0; i < count; i++) {
		if (unlikely(completions[i].status != SLUICE_SUCCESS))
			return session_fail_completion(session, &completions[i]);
	}
	return count;
}

/* The queues are deep enough, so anything but the whole burst is a failure. */
static inline int session_post(struct session *session, struct lane *lane,
			       const struct sluice_send *requests, uint16_t count)
{
	int posted = sluice_post_send(lane->qp, requests, count);

	return likely(posted == count) ? 0 : session_fail_call(session, "post", posted);
}

static inline char *lane_slot(const struct session *session, const struct lane *lane,
			      uint64_t message)
{
	return lane->slots +
	       message % (session->server ? session->server_slots : session->client_slots) *
		       session->stride;
}

#endif
