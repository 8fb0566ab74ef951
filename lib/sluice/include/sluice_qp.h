/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Queue pairs: making them, connecting them, and their states. */
#ifndef SLUICE_QP_H
#define SLUICE_QP_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_pd;
struct sluice_cq;
struct sluice_qp;
struct sluice_srq;
struct sluice_xrcd;

enum sluice_transport {
	SLUICE_TRANSPORT_RC = 0,
	SLUICE_TRANSPORT_UD = 1, /**< See sluice_datagram.h. */
	/** SEND and WRITE, which complete once sent. A lost or refused packet loses its message. */
	SLUICE_TRANSPORT_UC = 2,
	/** Sends as RC does, to a target, and has no receive queue. See sluice_srq.h. */
	SLUICE_TRANSPORT_XRC_INITIATOR = 3,
	/** Serves an initiator and has no queues. Its send_cq only names its share. */
	SLUICE_TRANSPORT_XRC_TARGET = 4,
	/** Sends as RC does, to the target that each request names. See sluice_dc.h. */
	SLUICE_TRANSPORT_DC_INITIATOR = 5,
	/** Serves the initiators that have its dc_key, and needs an SRQ. It has no send queue. */
	SLUICE_TRANSPORT_DC_TARGET = 6,
};

enum sluice_qp_flag {
	/** One thread at a time posts to each of its queues, so posting takes no lock. */
	SLUICE_QP_SINGLE_THREADED = 1 << 0,
	/** Every request gives a completion, as if it had SLUICE_SEND_SIGNALED. */
	SLUICE_QP_SIGNAL_ALL = 1 << 1,
	/** It may post WAIT and the enables, for CQs and QPs on its own share. Not for UD. */
	SLUICE_QP_CROSS_CHANNEL = 1 << 2,
	/**
	 * Its sends run only once a SEND_ENABLE has released them. Needs CROSS_CHANNEL. Without
	 * SLUICE_CAP_SOFTWARE it takes at most 2 buffers or 28 inline bytes in a request. In ERROR
	 * it flushes only the sends that have been enabled.
	 */
	SLUICE_QP_MANAGED_SEND = 1 << 3,
	/** The same for its receives, and RECV_ENABLE. */
	SLUICE_QP_MANAGED_RECV = 1 << 4,
	/**
	 * UD only: it is the port's one QP 1, whose Q_Key is SLUICE_GSI_QKEY. On a card its
	 * messages have at most 256 bytes.
	 */
	SLUICE_QP_GSI = 1 << 5,
	/** UD only: it does not receive what it sends to a multicast group. Other members do. */
	SLUICE_QP_BLOCK_MULTICAST_LOOPBACK = 1 << 6,
	/** It may post the requests of sluice_keys.h, and has a larger send queue. Not for UD. */
	SLUICE_QP_KEY_OPERATIONS = 1 << 7,
};

struct sluice_qp_attr {
	void *context; /**< Comes back in events and from sluice_qp_context(). */
	struct sluice_cq *send_cq;
	struct sluice_cq *recv_cq; /**< Default send_cq. */
	uint32_t transport;        /**< enum sluice_transport. */
	uint32_t flags;            /**< enum sluice_qp_flag. */
	uint32_t access;           /**< What the peer may do: the REMOTE and FLUSH rights. */
	uint32_t address_index;    /**< The address to send from: see sluice_address_add(). */
	uint32_t send_depth;       /**< At least this many requests fit. Default 128. */
	uint32_t recv_depth;       /**< Default 128. */
	uint32_t send_sges;        /**< Buffers in a request. Default 1. */
	uint32_t recv_sges;        /**< Default 1. */
	uint32_t inline_bytes;     /**< At least this much inline data fits in a request. */
	uint32_t qkey;             /**< UD: it takes only datagrams with this Q_Key. */
	/** Where its receives come from, in place of its own queue. They complete on recv_cq. */
	struct sluice_srq *srq;
	struct sluice_xrcd *xrcd; /**< The domain of an XRC target. */
	uint64_t dc_key;          /**< The access key of a DC target. */
	/**
	 * RC, UC and DC: SENDs and the replies to signaled READs and atomics of up to this size
	 * come in the CQE, which saves a card one write over PCI. Over 32, and DC, need
	 * SLUICE_CQ_WIDE.
	 *
	 * Polling copies them to their buffers, so those must stay mapped and unused until then,
	 * even by a fenced request. Across PCI, they must be named by their own addresses. The
	 * software HCA in this process itself fills a region outside DPDK's heap, which may go.
	 */
	uint32_t inline_receive_bytes;
	uint32_t reserved;
};

int sluice_qp_create_sized(struct sluice_pd *pd, const struct sluice_qp_attr *attr, size_t size,
			   struct sluice_qp **qp);

/**
 * Makes a QP in the INIT state: it takes receives, and waits to be connected. A UD or DC QP has
 * no peer to wait for, and starts in RTS.
 */
static inline int sluice_qp_create(struct sluice_pd *pd, const struct sluice_qp_attr *attr,
				   struct sluice_qp **qp)
{
	return sluice_qp_create_sized(pd, attr, sizeof(*attr), qp);
}

/** Its completions that have not been polled are dropped. Safe between start and end of a poll. */
int sluice_qp_destroy(struct sluice_qp *qp);

uint32_t sluice_qp_number(const struct sluice_qp *qp);
void *sluice_qp_context(const struct sluice_qp *qp);
struct sluice_device *sluice_qp_device(const struct sluice_qp *qp);
struct sluice_pd *sluice_qp_pd(const struct sluice_qp *qp);
uint32_t sluice_qp_share(const struct sluice_qp *qp);

/** What an end's device can serve. Its QP and the region must still give the right. */
enum sluice_endpoint_capability {
	SLUICE_ENDPOINT_FLUSH_VISIBILITY = 1 << 0,
	SLUICE_ENDPOINT_FLUSH_PERSISTENCE = 1 << 1,
	SLUICE_ENDPOINT_ATOMIC_WRITE = 1 << 2,
};

/**
 * What a peer needs to know. It has no pointers, and is always 64 bytes. The peer may be a later
 * release, so its unknown capabilities and reserved bytes are ignored.
 */
struct sluice_endpoint {
	struct sluice_gid gid;
	uint8_t mac[6];
	uint16_t mtu; /**< The most it can use; 0 if unknown. */
	uint32_t qpn;
	uint32_t psn;            /**< The first that it will send. */
	uint8_t responder_depth; /**< READs and atomics it serves at once; 0 if unknown. */
	uint8_t capabilities;    /**< enum sluice_endpoint_capability. */
	uint16_t reserved0;
	uint32_t qkey; /**< UD. */
	uint8_t reserved[24];
};

/** Describes this QP. Its first PSN is random. */
int sluice_qp_endpoint(struct sluice_qp *qp, struct sluice_endpoint *endpoint);

enum sluice_qp_state {
	SLUICE_QP_RESET = 0,
	SLUICE_QP_INIT = 1,
	SLUICE_QP_RTR = 2, /**< Ready to receive. */
	SLUICE_QP_RTS = 3, /**< Ready to send. */
	SLUICE_QP_ERROR = 4,
	/**
	 * SQE: a send on a UC or UD QP has failed. Sends are flushed and receives go on, until the
	 * QP is taken to RTS. A program cannot ask for this state.
	 */
	SLUICE_QP_SEND_ERROR = 5,
};

/**
 * The fields of sluice_qp_params that are given, and the transitions that take each.
 *
 * UC takes no depth, timer or retry count. A DC target takes ACCESS, MTU, TRAFFIC_CLASS,
 * SERVICE_LEVEL, HOP_LIMIT and RNR_TIMER, up to RTR; an initiator the middle four and those of RTR
 * to RTS.
 */
enum sluice_qp_param {
	SLUICE_QP_PARAM_ACCESS = 1 << 0,          /**< To INIT, RTR or RTS. */
	SLUICE_QP_PARAM_REMOTE = 1 << 1,          /**< To RTR, which requires it. */
	SLUICE_QP_PARAM_MTU = 1 << 2,             /**< To RTR. */
	SLUICE_QP_PARAM_RESPONDER_DEPTH = 1 << 3, /**< To RTR. */
	SLUICE_QP_PARAM_TRAFFIC_CLASS = 1 << 4,   /**< To RTR. */
	SLUICE_QP_PARAM_HOP_LIMIT = 1 << 5,       /**< To RTR. */
	SLUICE_QP_PARAM_RNR_TIMER = 1 << 6,       /**< To RTR or RTS. */
	SLUICE_QP_PARAM_SEND_PSN = 1 << 7,        /**< From RTR to RTS, like those below. */
	SLUICE_QP_PARAM_INITIATOR_DEPTH = 1 << 8,
	SLUICE_QP_PARAM_ACK_TIMEOUT = 1 << 9,
	SLUICE_QP_PARAM_RETRIES = 1 << 10,
	SLUICE_QP_PARAM_RNR_RETRIES = 1 << 11,
	/** To INIT, RTR or RTS. UD takes only this and SEND_PSN. */
	SLUICE_QP_PARAM_QKEY = 1 << 12,
	/** To RTR. It replaces the one that the QP was made with. */
	SLUICE_QP_PARAM_ADDRESS_INDEX = 1 << 13,
	/** With ACCESS: it is only a default, and adds no right to a QP that was given some. */
	SLUICE_QP_PARAM_DEFAULT_ACCESS = 1 << 14,
	SLUICE_QP_PARAM_SERVICE_LEVEL = 1 << 15, /**< To RTR. */
};

struct sluice_qp_params {
	uint32_t mask; /**< enum sluice_qp_param. */
	uint32_t access;
	struct sluice_endpoint remote;
	uint32_t mtu;            /**< Default: the smaller of the two ends'. */
	uint32_t send_psn;       /**< Default: the one that sluice_qp_endpoint() gave. */
	uint8_t responder_depth; /**< Default: the device's limit. */
	uint8_t initiator_depth; /**< Default: the peer's responder depth, or 1 if it is unknown. */
	uint8_t traffic_class;   /**< The IP TOS byte. Default: the argument traffic_class=. */
	uint8_t hop_limit;       /**< Default 64. */
	uint8_t rnr_timer;       /**< The 5-bit code that RNR NAKs carry. Default 12: 0.64 ms. */
	/** 4.096 us * 2^n, or 0 for none. Default 20, which is 4.3 s; on a local link 14, 67 ms. */
	uint8_t ack_timeout;
	uint8_t retries;     /**< 0 to 7. Default 7. */
	uint8_t rnr_retries; /**< 0 to 6, or 7, the default, for no limit. */
	uint32_t qkey;
	uint32_t address_index;
	/** The priority in its VLAN tags, 0 to 7. Default: the argument service_level=. */
	uint8_t service_level;
	uint8_t reserved[7];
};

int sluice_qp_connect_sized(struct sluice_qp *qp, const struct sluice_endpoint *remote,
			    const struct sluice_qp_params *params, size_t size);

/**
 * Takes a QP from RESET or INIT to RTS, toward a peer that does the same. If the device fails the
 * last step the QP is left in RTR, and must be reset before it is connected again.
 *
 * @param remote  NULL for a UD or DC QP.
 * @param params  What should differ from the defaults, or NULL.
 */
static inline int sluice_qp_connect(struct sluice_qp *qp, const struct sluice_endpoint *remote,
				    const struct sluice_qp_params *params)
{
	return sluice_qp_connect_sized(qp, remote, params, sizeof(*params));
}

int sluice_qp_modify_sized(struct sluice_qp *qp, enum sluice_qp_state state,
			   const struct sluice_qp_params *params, size_t size);

/**
 * Makes one transition: RESET, INIT, RTR, RTS in turn; INIT or RTS to itself; or any state to RESET
 * or ERROR. ERROR flushes what is posted. RESET drops it, with the QP's unpolled completions.
 */
static inline int sluice_qp_modify(struct sluice_qp *qp, enum sluice_qp_state state,
				   const struct sluice_qp_params *params)
{
	return sluice_qp_modify_sized(qp, state, params, sizeof(*params));
}

int sluice_qp_query_sized(struct sluice_qp *qp, struct sluice_qp_attr *attr, size_t attr_size,
			  struct sluice_qp_params *params, size_t params_size);

/**
 * Asks the device for a QP's state, and returns it.
 *
 * @param attr    Gets the real depths and limits. May be NULL.
 * @param params  Gets the parameters in force. May be NULL.
 */
static inline int sluice_qp_query(struct sluice_qp *qp, struct sluice_qp_attr *attr,
				  struct sluice_qp_params *params)
{
	return sluice_qp_query_sized(qp, attr, sizeof(*attr), params, sizeof(*params));
}

#ifdef __cplusplus
}
#endif

#endif
