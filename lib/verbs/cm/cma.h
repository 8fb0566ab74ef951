/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * librdmacm on Sluice. As in librdmacm, the connection manager knows only a QP's number, and the QP
 * changes state on the program's threads.
 *
 * On a local link a program's addresses are the host's own, such as 127.0.0.1. They never travel:
 * the directory says which member has a port, and the manager connects to that member.
 */
#ifndef SLUICE_VERBS_CMA_H
#define SLUICE_VERBS_CMA_H

#include "deadline.h"
#include "ibverbs.h"
#include "requeue.h"

enum cma_state {
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_ADDRESS_RESOLVED,
	CMA_ROUTE_RESOLVED,
	CMA_AWAITING_LISTENER, /* on a local link */
	CMA_CONNECTING,
	CMA_CONNECTED,
	CMA_ENDED,
	CMA_RETIRED, /* it, or its channel, is being destroyed */
};

TAILQ_HEAD(cma_ids, cma_id);

struct cma_registry {
	struct cma_ids all; /* that are not retired */
	struct cma_ids awaiting_listener;
	struct cma_ids in_time_wait; /* the first to leave it first */
	struct cma_event *spare_event;
};

struct cma_channel {
	struct rdma_event_channel rdma;
	struct runtime *runtime;
	struct event_queue events;
	struct cma_ids ids;
};

struct cma_group {
	LIST_ENTRY(cma_group) link;
	struct sluice_gid gid;
	bool receives;
};

struct cma_id {
	struct rdma_cm_id rdma;
	struct runtime *runtime;
	TAILQ_ENTRY(cma_id) link;
	TAILQ_ENTRY(cma_id) channel_link;
	/* It awaits a listener, is in time-wait, or is a request that the program has not taken. */
	struct cma_ids *queue;
	TAILQ_ENTRY(cma_id) queue_link;
	uint64_t due; /* for the first two, as deadline_in() gives it */
	struct event_owner events;
	enum cma_state state;
	bool is_synchronous; /* and then the channel is its own */
	bool holds_port;
	bool has_seen_end;
	bool connects;
	bool is_family_only;
	struct cma_id *sibling; /* which has its port for the other IP version */
	struct cma_ids unseen;  /* of a listener */
	struct {
		struct verbs_reference pd, qp, srq, send_cq, recv_cq, send_cq_channel,
			recv_cq_channel;
	} references;

	struct sluice_listener *listener; /* one of two siblings has it for both */
	struct sluice_connection *connection;
	uint32_t address_index;
	struct sluice_gid peer; /* the device's address, which need not be the program's */
	uint8_t traffic_class;
	uint8_t ack_timeout;
	uint8_t rnr_retries;      /* what this end asks of the peer's QP */
	uint8_t peer_rnr_retries; /* and the other way */
	struct ibv_sa_path_rec path;
	LIST_HEAD(, cma_group) groups;

	struct {
		struct sluice_cm_params params;
		struct sluice_qp_params qp;
		uint8_t private_data[SLUICE_CM_LOOKUP_BYTES];
	} request;

	bool makes_qps; /* a listening endpoint, with these for each request */
	struct ibv_qp_init_attr qp_attr;
};

struct cma_event {
	struct queued_event queued;
	struct rdma_cm_event rdma;
	uint8_t private_data[SLUICE_CM_ACCEPT_BYTES];
};

#define CMA_ENDLESS_RETRIES 7

static inline struct cma_id *cma_id(struct rdma_cm_id *id)
{
	return (struct cma_id *)id;
}

static inline struct event_queue *cma_queue(const struct cma_id *id)
{
	return &((struct cma_channel *)id->rdma.channel)->events;
}

static inline bool cma_is_datagram(const struct cma_id *id)
{
	return id->rdma.ps == RDMA_PS_UDP;
}

static inline enum directory_space cma_space(const struct cma_id *id)
{
	return cma_is_datagram(id) ? DIRECTORY_UDP : DIRECTORY_TCP;
}

/* Begins a call, as CONTROL() does, and holds the cm_lock to the end of the block. */
#define CMA_CONTROL(id, in_child) \
	if ((id)->runtime->inherited) \
		return in_child; \
	CONTROL_SCOPE; \
	LOCKED(&(id)->runtime->cm_lock)

/* id.c. With the cm_lock. A NULL channel makes it synchronous. NULL with errno. */
struct cma_id *cma_id_create(struct runtime *runtime, struct rdma_event_channel *channel,
			     void *context, enum rdma_port_space space);
/* Gives it the device, once it has an address there. */
void cma_id_place(struct cma_id *id, uint32_t address_index);

/* address.c. False for a family that is not IP. */
bool cma_read_address(const struct sockaddr *address, struct sluice_gid *gid, uint16_t *port);
void cma_write_address(struct sockaddr_storage *address, const struct sluice_gid *gid,
		       uint16_t port);
/* A port of 0 takes any. */
int cma_bind(struct cma_id *id, const struct sluice_gid *gid, uint16_t port, bool connects);
void cma_unbind(struct cma_id *id);
int cma_publish(const struct cma_id *id);
/* Whether it listens for requests to this address of the program's. */
bool cma_listens_for(const struct cma_id *id, const struct sluice_gid *destination);
/* Sets the peer, from the ID's destination. False if it is known that nobody listens there. */
bool cma_find_peer(struct cma_id *id);
void cma_set_peer(struct cma_id *id, const struct sluice_gid *peer);
void cma_describe_path(struct cma_id *id);
struct ibv_ah_attr cma_ah_attr(const struct cma_id *id, const struct sluice_gid *peer);

/* events.c. With the cm_lock. Whatever may raise an event does this before it changes anything. */
bool cma_reserve_event(struct runtime *runtime);
/* What the event names is copied, and the owner waits for it. */
void cma_raise(struct cma_id *owner, const struct rdma_cm_event *event);
/* For the runtime, like cma_hang_up(). */
bool cma_take_events(struct runtime *runtime);
/* Ends a call. A synchronous ID waits for the event that follows a success. */
int cma_finish(struct cma_id *id, int error);

/* connect.c */
int cma_start_listener(struct cma_id *id);
void cma_try_connect(struct cma_id *id);
int cma_establish(struct cma_id *id);
void cma_hang_up(struct runtime *runtime);

/* queues.c. Takes the ID's QP, if it has one, to RTS. NULL keeps the depths that were agreed. */
int cma_connect_qp(struct cma_id *id, const struct rdma_conn_param *depths);
int cma_stop_qp(struct cma_id *id);
/* Makes the ID's pointer to a verbs object NULL when that is destroyed, or stops doing so. */
void cma_track_objects(struct cma_id *id, bool tracks);

/* multicast.c */
int cma_attach_group(struct cma_id *id, const union ibv_gid *gid);
void cma_detach_groups(struct cma_id *id);
void cma_forget_groups(struct cma_id *id);

#endif
