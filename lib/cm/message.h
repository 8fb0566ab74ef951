/* SPDX-License-Identifier: BSD-3-Clause */
/* The CM's management datagrams, of IBTA volume 1, chapter 12. */
#ifndef SLUICE_CM_MESSAGE_H
#define SLUICE_CM_MESSAGE_H

#include <stdbool.h>

#include <sluice_cm.h>

#define CM_MAD_BYTES 256u
#define CM_CLASS_VERSION 2
/* A service ID is one of these plus the port: rdma_cm's port spaces (IBTA annex A11). */
#define CM_TCP_SERVICES UINT64_C(0x01060000)
#define CM_UDP_SERVICES UINT64_C(0x01110000)
#define CM_DEFAULT_PKEY 0xffff
#define CM_PERMISSIVE_LID 0xffff
#define CM_TRANSPORT_RC 0

enum cm_kind {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP
};
enum cm_about { CM_ABOUT_REQ, CM_ABOUT_REP, CM_ABOUT_OTHER };

/* Any message. As in IBTA, local means its sender's. Timeouts and the MTU are codes. */
struct cm_message {
	uint64_t kind;
	uint64_t version;
	uint64_t transaction;
	uint64_t local_id;
	uint64_t remote_id;

	/* REQ and REP */
	uint64_t guid;
	uint64_t qkey;
	uint64_t qpn; /* in a DREQ too, where it is the receiver's */
	uint64_t psn; /* the first that its sender expects */
	uint64_t responder_depth;
	uint64_t initiator_depth;
	uint64_t rnr_retries;
	uint64_t flow_control;

	/* REQ */
	uint64_t service;
	uint64_t transport;
	uint64_t remote_timeout;
	uint64_t local_timeout;
	uint64_t cm_retries;
	uint64_t retries;
	uint64_t pkey;
	uint64_t mtu;
	uint64_t local_lid;
	uint64_t remote_lid;
	uint64_t traffic_class;
	uint64_t hop_limit;
	uint64_t service_level;
	uint64_t ack_timeout;
	struct sluice_gid local_gid;
	struct sluice_gid remote_gid;
	/* The IP header of annex A11 begins the private data: see Linux's cma_format_hdr(). */
	uint64_t ip_header_version;
	uint64_t ip_version;
	uint64_t source_port;
	struct sluice_gid source_ip;
	struct sluice_gid destination_ip;

	/* MRA and REJ */
	uint64_t about;
	uint64_t service_timeout;
	uint64_t reason;
	uint64_t ari_bytes;
	uint64_t ari; /* the first 8 bytes of the additional reject information */

	/* SIDR_REP, which also has a service, a QPN and a Q_Key */
	uint64_t status;

	uint8_t private_data[SLUICE_CM_ACCEPT_BYTES];
};

/* A REJ for the MTU has the acceptable one in the top of its ARI. */
#define CM_ARI_MTU_SHIFT 60

void cm_message_write(const struct cm_message *message, uint8_t mad[CM_MAD_BYTES]);
/* False for anything but a whole message of these kinds. It may be of another version. */
bool cm_message_read(const uint8_t *mad, uint32_t length, struct cm_message *message);

/* Makes a SIDR_REP of a message that has its IDs. A reason of 0 accepts the lookup. */
void cm_make_sidr_rep(struct cm_message *rep, uint64_t service, enum sluice_cm_reason reason);
/* The reason that a SIDR_REP's status stands for, or 0 if it accepts. */
enum sluice_cm_reason cm_sidr_reason(const struct cm_message *rep);

#endif
