/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The connection manager: RC connections by IP address and port, with rdma_cm programs as peers.
 *
 *     client                               server
 *                                          sluice_cm_listen()
 *     sluice_cm_connect()            ->    REQUEST
 *     ESTABLISHED, or REJECTED       <-    sluice_cm_accept(), or sluice_cm_reject()
 *                                    ->    ESTABLISHED
 *     sluice_cm_disconnect()         ->    DISCONNECTED
 *     DISCONNECTED                   <-
 *     sluice_cm_release()                  sluice_cm_release()
 *
 * A manager takes the port's QP 1 and Ethernet queues, so a device has at most one. With its
 * listeners and connections it belongs to one thread at a time, and works only while it is polled.
 * It changes the state of a connection's QP, unless the program gives only the QP's number. Until
 * the connection ends or is released, destroying that QP gives -EBUSY. doc/guides/cm.md is the
 * guide.
 */
#ifndef SLUICE_CM_H
#define SLUICE_CM_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_neigh.h>
#include <sluice_qp.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_cm;
struct sluice_listener;
struct sluice_connection;

/** The most private data that each message carries. */
#define SLUICE_CM_CONNECT_BYTES 56
#define SLUICE_CM_ACCEPT_BYTES 196
#define SLUICE_CM_REJECT_BYTES 148
#define SLUICE_CM_LOOKUP_BYTES 180
#define SLUICE_CM_ANSWER_BYTES 136

enum sluice_cm_flag {
	/**
	 * Of a listener, or of connecting: it is a lookup of a UD QP (SIDR), in rdma_cm's UDP port
	 * space. Neither end gives a QP. The one that accepts gives qpn and qkey, which come to the
	 * other in ESTABLISHED. That is the last event: both then release the connection.
	 */
	SLUICE_CM_DATAGRAM = 1 << 0,
	/**
	 * Of connecting or accepting: the depths of the end that accepts hold for both, even where
	 * they are more than the other asked for. Linux's rdma_cm does this.
	 */
	SLUICE_CM_ANSWERED_DEPTHS = 1 << 1,
};

struct sluice_cm_attr {
	/** A table of the same device, to use and poll. By default it makes its own. */
	struct sluice_neigh *neigh;
	uint32_t share;           /**< As in sluice_cq_attr. */
	uint32_t max_connections; /**< Default: the device's max_qps. */
};

int sluice_cm_create_sized(struct sluice_device *device, const struct sluice_cm_attr *attr,
			   size_t size, struct sluice_cm **cm);

/** @param attr  NULL for the defaults. */
static inline int sluice_cm_create(struct sluice_device *device, const struct sluice_cm_attr *attr,
				   struct sluice_cm **cm)
{
	return sluice_cm_create_sized(device, attr, sizeof(*attr), cm);
}

/** Gives -EBUSY while it has a listener, or a connection that has not been released. */
int sluice_cm_destroy(struct sluice_cm *cm);

/**
 * Polls, for 5 s at most, until no message waits for its turn to be sent. It is for a program that
 * ends many connections and then exits without sluice_cm_destroy(), which does the same.
 */
void sluice_cm_drain(struct sluice_cm *cm);

struct sluice_neigh *sluice_cm_neigh(struct sluice_cm *cm);

/** Returns the address_index for a QP that is to connect to this address. */
int sluice_cm_route(struct sluice_cm *cm, const char *address);

struct sluice_listen_attr {
	void *context;    /**< Of its requests, until each is accepted with another. */
	uint32_t backlog; /**< Unanswered requests. Further peers try again. Default: no limit. */
	uint32_t mtu;     /**< The most to accept. Default: the port's. */
	uint32_t flags;   /**< enum sluice_cm_flag. */
	uint32_t reserved;
};

int sluice_cm_listen_sized(struct sluice_cm *cm, const char *address, uint16_t port,
			   const struct sluice_listen_attr *attr, size_t size,
			   struct sluice_listener **listener);

/**
 * @param address  One of the port's, or NULL for all of them.
 * @param attr     NULL for the defaults.
 */
static inline int sluice_cm_listen(struct sluice_cm *cm, const char *address, uint16_t port,
				   const struct sluice_listen_attr *attr,
				   struct sluice_listener **listener)
{
	return sluice_cm_listen_sized(cm, address, port, attr, sizeof(*attr), listener);
}

/** Rejects the requests whose events have not been taken. Other connections go on. */
int sluice_cm_unlisten(struct sluice_listener *listener);

struct sluice_cm_params {
	void *context; /**< Comes back in events. */
	const void *private_data;
	/**
	 * What should differ from the defaults: anything but REMOTE and SEND_PSN, and when
	 * accepting the MTU. The MTU and the two depths are upper limits.
	 *
	 * Without ACCESS the QP keeps the rights that it was given. If it was given none, the peer
	 * may write. If the responder depth is not 0 it may then also read and use atomics, and
	 * FLUSH with both placements if this device serves either.
	 */
	const struct sluice_qp_params *qp;
	uint32_t private_bytes;
	/** For each answer. Default: from 500 doubling to 4000, or when accepting the peer's. */
	uint32_t timeout_ms;
	/**
	 * 1 to 16. Default 16, or when accepting the peer's; and toward a living member of a local
	 * link, no limit.
	 */
	uint32_t attempts;
	/** enum sluice_endpoint_capability, for a peer that is not Sluice and so cannot say. */
	uint32_t peer_capabilities;
	/**
	 * In place of a QP: the number of one whose state the program changes itself, with what
	 * sluice_cm_query() gives. It does so before it accepts, or on RESPONSE.
	 */
	uint32_t qpn;
	uint32_t qkey; /**< To accept a lookup. */
	/* The next two are for connecting. */
	uint32_t address_index; /**< In place of a QP's. */
	uint16_t local_port;    /**< Default: a random one. */
	uint16_t flags;         /**< enum sluice_cm_flag. */
};

int sluice_cm_connect_sized(struct sluice_cm *cm, struct sluice_qp *qp, const char *address,
			    uint16_t port, const struct sluice_cm_params *params, size_t size,
			    size_t qp_params_size, struct sluice_connection **connection);

/**
 * Starts to connect an RC QP that is in RESET or INIT. ESTABLISHED, REJECTED or FAILED follows.
 *
 * @param params  NULL for the defaults.
 */
static inline int sluice_cm_connect(struct sluice_cm *cm, struct sluice_qp *qp, const char *address,
				    uint16_t port, const struct sluice_cm_params *params,
				    struct sluice_connection **connection)
{
	return sluice_cm_connect_sized(cm, qp, address, port, params, sizeof(*params),
				       sizeof(*params->qp), connection);
}

int sluice_cm_accept_sized(struct sluice_connection *connection, struct sluice_qp *qp,
			   const struct sluice_cm_params *params, size_t size,
			   size_t qp_params_size);

/**
 * Answers a REQUEST with a QP that has the event's address_index, and takes the QP to RTS. Post its
 * receives first. ESTABLISHED, REJECTED or FAILED follows.
 *
 * @return -ECONNRESET if the peer has given up. After any other error the request still waits.
 */
static inline int sluice_cm_accept(struct sluice_connection *connection, struct sluice_qp *qp,
				   const struct sluice_cm_params *params)
{
	return sluice_cm_accept_sized(connection, qp, params, sizeof(*params), sizeof(*params->qp));
}

/** Replaces the context that its later events have, such as the listener's in a request. */
int sluice_cm_set_context(struct sluice_connection *connection, void *context);

/** Refuses a REQUEST or a RESPONSE. No event follows: release the connection. */
int sluice_cm_reject(struct sluice_connection *connection, const void *private_data,
		     uint32_t private_bytes);

/**
 * After RESPONSE, tells the peer that the QP is ready. For an accepted connection that has received
 * a message, says that it need wait for no more. ESTABLISHED follows.
 */
int sluice_cm_establish(struct sluice_connection *connection);

int sluice_cm_query_sized(struct sluice_connection *connection, struct sluice_qp_params *params,
			  size_t size);

/**
 * Gives what the ends have agreed so far, for sluice_qp_connect(qp, &params.remote, &params). Gives
 * -ENOTCONN before the peer's QP is known.
 */
static inline int sluice_cm_query(struct sluice_connection *connection,
				  struct sluice_qp_params *params)
{
	return sluice_cm_query_sized(connection, params, sizeof(*params));
}

/**
 * Takes the QP to ERROR and tells the peer. DISCONNECTED follows, once. If the connection has ended
 * already, this does nothing.
 */
int sluice_cm_disconnect(struct sluice_connection *connection);

/** Frees a connection in any state, and drops its events. A live one is ended first. */
int sluice_cm_release(struct sluice_connection *connection);

enum sluice_cm_event_type {
	SLUICE_CM_REQUEST = 0,  /**< A new connection: accept or reject it, and later release it. */
	SLUICE_CM_RESPONSE = 1, /**< The peer accepted, and the QP is the program's to connect. */
	SLUICE_CM_ESTABLISHED = 2,
	/* Each of these is a connection's last. A QP that had been connected is in ERROR. */
	SLUICE_CM_REJECTED = 3,
	SLUICE_CM_FAILED = 4,
	SLUICE_CM_DISCONNECTED = 5,
};

/** The standard's numbers. A peer may give others. */
enum sluice_cm_reason {
	SLUICE_CM_REASON_NO_RESOURCES = 3,
	SLUICE_CM_REASON_TIMEOUT = 4,
	SLUICE_CM_REASON_UNSUPPORTED = 5,
	SLUICE_CM_REASON_UNKNOWN_CONNECTION = 6,
	SLUICE_CM_REASON_NO_LISTENER = 8,
	SLUICE_CM_REASON_TRANSPORT = 9,
	SLUICE_CM_REASON_STALE = 10,
	SLUICE_CM_REASON_ADDRESS = 12,
	SLUICE_CM_REASON_MTU = 26,
	SLUICE_CM_REASON_PROGRAM = 28, /**< sluice_cm_reject(). */
	SLUICE_CM_REASON_VERSION = 31,
};

const char *sluice_cm_reason_text(unsigned int reason);

/** It has a fixed size, and lasts as long as its holder likes. */
struct sluice_cm_event {
	uint32_t type; /**< enum sluice_cm_event_type. */
	/**
	 * REJECTED: -ECONNREFUSED. FAILED: -ETIMEDOUT, -ECONNRESET if the peer died, an error from
	 * resolving, or the QP's. DISCONNECTED: -ETIMEDOUT if the peer did not answer, -ECONNRESET
	 * if it broke off or died, or 0.
	 */
	int32_t status;
	struct sluice_connection *connection;
	struct sluice_listener *listener; /**< REQUEST. */
	void *context;
	struct sluice_gid peer;
	uint32_t address_index; /**< Of this end. */
	uint32_t mtu;
	uint16_t local_port;
	uint16_t peer_port;
	uint16_t reason;         /**< REJECTED: enum sluice_cm_reason. */
	uint8_t responder_depth; /**< Of this end. REQUEST: the most that the peer can match. */
	uint8_t initiator_depth;
	/** All that the message has room for: its sender's bytes, and then zeros. */
	uint32_t private_bytes;
	uint8_t private_data[SLUICE_CM_ACCEPT_BYTES];
	uint32_t peer_qpn;
	uint32_t peer_qkey;       /**< Of a lookup. */
	uint8_t peer_rnr_retries; /**< What the peer asks of this end's QP. */
	uint8_t reserved0[7];
	uint64_t reserved[4];
};

/** Does the work that waits, the neighbour table's too, and returns up to capacity events. */
int sluice_cm_poll(struct sluice_cm *cm, struct sluice_cm_event *events, uint16_t capacity);

/*
 * These two poll and sleep until one event of their object comes, or give -ETIMEDOUT. Other events
 * stay queued. A timeout of 0 polls once, and then running out of time is not logged.
 */

int sluice_cm_await_request(struct sluice_listener *listener, struct sluice_cm_event *event,
			    int timeout_ms);

/**
 * @param event  May be NULL.
 * @return The event's status, which is logged if it is an error; -ENOTCONN if no event can come.
 */
int sluice_cm_await(struct sluice_connection *connection, struct sluice_cm_event *event,
		    int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
