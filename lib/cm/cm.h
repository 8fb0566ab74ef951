/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of the connection manager share. Times are in deadline_in()'s milliseconds.
 *
 * The protocol is that of IBTA volume 1, chapter 12. Comments name the function that has the same
 * rule in Linux's drivers/infiniband/core/cm.c.
 *
 *     active:   RESOLVING -> REQ_SENT ----+
 *                                         +-> ESTABLISHED -> DREQ_SENT -> TIME_WAIT -> CLOSED
 *     passive:  REQ_RCVD -> REP_SENT ----+
 *
 * An active end whose QP the program connects waits for that in REP_RCVD. A lookup goes from
 * REQ_SENT or REQ_RCVD to TIME_WAIT.
 *
 * Any state may go straight to TIME_WAIT, in which a late copy of a message is known for what it
 * is. A connection is freed once it is both CLOSED and released.
 */
#ifndef SLUICE_LIB_CM_H
#define SLUICE_LIB_CM_H

#include "deadline.h"
#include "gsi.h"
#include "index.h"
#include "requeue.h"
#include "shuffle.h"
#include "sluice_internal.h"

#define CM_MOST_ATTEMPTS 16u
/* With back-off from the first to the second, 16 attempts outlast a peer that pauses for 30 s. */
#define CM_FIRST_TIMEOUT_MS 500u
#define CM_LONGEST_TIMEOUT_MS 4000u
#define CM_HELD_REQUESTS 64
/* How long a program may think about a request, as a timeout code: 69 s. */
#define CM_SERVICE_TIMEOUT 24u

enum cm_state {
	CM_RESOLVING,
	CM_REQ_SENT,
	CM_REQ_RCVD,
	CM_REP_RCVD,
	CM_REP_SENT,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_TIME_WAIT,
	CM_CLOSED,
};

TAILQ_HEAD(connections, sluice_connection);

struct sluice_listener {
	struct index_node by_service;
	struct sluice_cm *cm;
	struct sluice_listen_attr attr;
	uint16_t port;
	uint32_t unanswered;
	struct connections unseen; /* those of them whose events have not been taken */
	struct connections seen;
};

/* What a REQ or a REP says of its sender's QP. */
struct cm_offer {
	uint64_t guid;
	uint32_t qpn;
	uint32_t psn;
	uint32_t qkey; /* of a lookup */
	uint8_t rnr_retries;
	uint8_t responder_depth;
	uint8_t capabilities;
};

struct sluice_connection {
	struct index_node by_id;
	struct index_node by_request; /* while a copy of its REQ may come */
	struct index_node by_offer;   /* while it has the peer's QP */
	struct index_node by_member;  /* by the peer's MAC, while its death would matter */
	struct index_node timer;
	struct connections *queue; /* one of its listener's or its manager's, or NULL */
	TAILQ_ENTRY(sluice_connection) queue_link;
	TAILQ_ENTRY(sluice_connection) event_link; /* while events is not 0 */
	struct sluice_cm *cm;
	struct sluice_listener *listener; /* while its request is unanswered */
	struct sluice_qp *qp; /* NULL if it is the program's, or the CM is done with it */
	void *context;
	enum cm_state state;
	bool passive;
	bool is_lookup;
	bool released;
	bool qp_connected;
	bool takes_answered_depths;
	bool has_given_attempts;
	bool peer_has_died;
	uint64_t peer_life; /* of the device that has answered or asked, or 0 */

	struct cm_peer peer;
	uint16_t local_port;
	uint16_t peer_port;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qpn;
	uint32_t psn;
	struct cm_offer offer;          /* the peer's */
	struct sluice_qp_params params; /* its mask says which the program chose */

	struct cm_message last; /* sent, and sent again on a timeout or a repeated request */
	uint32_t timeout_ms;    /* the first, which doubles up to the next */
	uint32_t longest_ms;
	uint32_t interval_ms;
	uint32_t attempts;
	uint32_t attempts_left;
	uint32_t restarts;
	uint64_t began;
	uint64_t mra_until; /* attempts do not count before this */

	uint32_t events; /* one bit for each type, and they come in that order */
	int status;
	uint16_t reason;
	uint32_t private_bytes;
	uint8_t private_data[SLUICE_CM_ACCEPT_BYTES];
};

/* A message whose answer waits while its sender's MAC is resolved. */
struct held_request {
	struct cm_peer peer;
	struct cm_message message;
	uint64_t until;
};

struct sluice_cm {
	struct sluice_device_attr port;
	struct sluice_neigh *neigh;
	bool owns_neigh;
	bool has_started;
	struct gsi gsi;
	uint64_t guid;
	uint64_t last_tick;
	uint32_t max_connections;
	uint32_t connection_count;
	struct index listeners;
	struct index ids;
	struct index requests;
	struct index offers;
	struct index members;
	struct index timers;
	struct connections events;
	struct connections waiting; /* for a credit to send their requests */
	struct connections spent;   /* released and in TIME_WAIT, the oldest first */
	uint32_t credits;
	uint64_t next_refill;
	uint64_t next_peer_check;
	uint32_t held_count;
	struct held_request held[CM_HELD_REQUESTS];
};

/* 4.096 us * 2^code, rounded up. */
static inline uint32_t cm_timeout_ms(uint32_t code)
{
	return (uint32_t)((UINT64_C(4096) << code) / 1000000) + 1;
}

static inline uint64_t cm_service(uint32_t flags, uint16_t port)
{
	return ((flags & SLUICE_CM_DATAGRAM) != 0 ? CM_UDP_SERVICES : CM_TCP_SERVICES) + port;
}

/* connection.c */
/* Gives -ENOSPC or -ENOMEM, and logs nothing. */
int cm_connection_new(struct sluice_cm *cm, const struct cm_peer *peer,
		      struct sluice_connection **connection);
void cm_connection_free(struct sluice_connection *connection);
void cm_renew_id(struct sluice_connection *connection);
/* The one that a message from this peer names as its receiver. */
struct sluice_connection *cm_find(struct sluice_cm *cm, const struct cm_peer *peer,
				  const struct cm_message *message);
/* The passive one that a REQ with this sender's ID made. */
struct sluice_connection *cm_find_request(struct sluice_cm *cm, const struct cm_peer *peer,
					  const struct cm_message *message);
void cm_mark_released(struct sluice_connection *connection);
/* Takes up the MAC that the neighbour table has for the peer now, unless the QP is bound to one. */
void cm_follow_mac(struct sluice_connection *connection);
/* A time of 0 stops it. */
void cm_set_timer(struct sluice_connection *connection, uint64_t due);
void cm_set_state(struct sluice_connection *connection, enum cm_state state);
/* Starts a message as last, with the IDs, in the same transaction. */
struct cm_message *cm_compose(struct sluice_connection *connection, enum cm_kind kind);
void cm_send_last(struct sluice_connection *connection);
/* For a message that has no connection. The peer's MAC must be filled in. */
void cm_refuse(struct sluice_cm *cm, const struct cm_peer *peer, const struct cm_message *message,
	       enum sluice_cm_reason reason, uint32_t mtu);

/* retries.c */
/* Enters a state in which last is repeated until it is answered. */
void cm_send_until_answered(struct sluice_connection *connection, enum cm_state state);
/* Sends the requests that there are credits for. Each message that has come gives one. */
void cm_send_paced(struct sluice_cm *cm, uint64_t now, uint32_t messages);
/* May free it. */
void cm_time_out(struct sluice_connection *connection);

/* liveness.c. Ends the connections whose peers the link knows to have died. */
void cm_check_peers(struct sluice_cm *cm, uint64_t now);

/* events.c */
void cm_raise(struct sluice_connection *connection, enum sluice_cm_event_type type);
void cm_drop_events(struct sluice_connection *connection);
void cm_keep_private_data(struct sluice_connection *connection, const struct cm_message *message,
			  uint32_t bytes);

/* manager.c. Returns how many frames and messages came, or an error. */
int cm_work(struct sluice_cm *cm);

/* queue_pair.c */
struct cm_choices {
	struct sluice_cm_params cm;
	struct sluice_qp_params qp;
	uint32_t address_index;
};
/* Reads and checks the arguments of connect or accept, and changes nothing. */
int cm_read_choices(const struct sluice_cm *cm, struct sluice_qp *qp,
		    const struct sluice_connection *accepted, const struct sluice_cm_params *params,
		    size_t size, size_t qp_params_size, struct cm_choices *choices);
void cm_apply_choices(struct sluice_connection *connection, struct sluice_qp *qp,
		      const struct cm_choices *choices);
void cm_read_offer(struct sluice_connection *connection, const struct cm_message *message);
void cm_write_offer(const struct sluice_connection *connection, struct cm_message *message);
int cm_connect_qp(struct sluice_connection *connection);

/* active.c */
void cm_resolve(struct sluice_connection *connection);
void cm_take_rep(struct sluice_connection *connection, const struct cm_message *rep);
void cm_take_sidr_rep(struct sluice_connection *connection, const struct cm_message *rep);
/* True if a new REQ may get past this REJ, and one is on its way. */
bool cm_restart(struct sluice_connection *connection, const struct cm_message *rej);

/* passive.c */
void cm_take_req(struct sluice_cm *cm, const struct cm_peer *peer, const struct cm_message *req);

/* teardown.c */
void cm_send_rej(struct sluice_connection *connection, enum sluice_cm_reason reason,
		 const void *private_data, uint32_t private_bytes);
/* Stops the QP, enters TIME_WAIT and raises the last event. */
void cm_end(struct sluice_connection *connection, enum sluice_cm_event_type type, int status);
/* True if an older connection has the QP that a REQ or REP offers. That one is ended. */
bool cm_end_stale(struct sluice_cm *cm, const struct cm_peer *peer,
		  const struct cm_message *message);
void cm_take_rej(struct sluice_connection *connection, const struct cm_message *rej);
void cm_take_dreq(struct sluice_connection *connection, const struct cm_message *dreq);

#endif
