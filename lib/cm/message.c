/* SPDX-License-Identifier: BSD-3-Clause */
#include "message.h"

#include <limits.h>
#include <string.h>

#include <rte_common.h>

#define HEADER_BYTES 24
#define BASE_VERSION 1
#define CLASS_CM 7
#define METHOD_SEND 3

#define ALL_KINDS UINT32_MAX
#define KIND(kind) (1u << (CM_##kind - CM_REQ))

/* Up to 64 bits are a big-endian number, and more are a string of bytes. */
struct field {
	uint32_t kinds;
	uint16_t member;
	uint16_t first_bit;
	uint16_t bits;
};

/*
 * Bytes count from the end of the MAD's header, as in tables 106 (REQ), 107 (MRA), 108 (REJ), 110
 * (REP), 112 (DREQ), 119 and 120 (SIDR). The numbers are those of Linux's ibta_vol1_c12.h.
 */
#define AT(kinds, member, byte, bit, bits) \
	{ \
		kinds, offsetof(struct cm_message, member), \
			(HEADER_BYTES + (byte)) * CHAR_BIT + (bit), bits \
	}

static const struct field fields[] = {
	AT(ALL_KINDS, version, -22, 0, 8),
	AT(ALL_KINDS, transaction, -16, 0, 64),
	AT(ALL_KINDS, kind, -8, 0, 16),
	AT(~KIND(SIDR_REP), local_id, 0, 0, 32),
	AT(~(KIND(REQ) | KIND(SIDR_REQ) | KIND(SIDR_REP)), remote_id, 4, 0, 32),

	AT(KIND(REQ) | KIND(SIDR_REQ), service, 8, 0, 64),
	AT(KIND(REQ), guid, 16, 0, 64),
	AT(KIND(REQ), qkey, 28, 0, 32),
	AT(KIND(REQ), qpn, 32, 0, 24),
	AT(KIND(REQ), responder_depth, 35, 0, 8),
	AT(KIND(REQ), initiator_depth, 39, 0, 8),
	AT(KIND(REQ), remote_timeout, 43, 0, 5),
	AT(KIND(REQ), transport, 43, 5, 2),
	AT(KIND(REQ), flow_control, 43, 7, 1),
	AT(KIND(REQ), psn, 44, 0, 24),
	AT(KIND(REQ), local_timeout, 47, 0, 5),
	AT(KIND(REQ), retries, 47, 5, 3),
	AT(KIND(REQ), pkey, 48, 0, 16),
	AT(KIND(REQ), mtu, 50, 0, 4),
	AT(KIND(REQ), rnr_retries, 50, 5, 3),
	AT(KIND(REQ), cm_retries, 51, 0, 4),
	AT(KIND(REQ), local_lid, 52, 0, 16),
	AT(KIND(REQ), remote_lid, 54, 0, 16),
	AT(KIND(REQ), local_gid, 56, 0, 128),
	AT(KIND(REQ), remote_gid, 72, 0, 128),
	AT(KIND(REQ), traffic_class, 92, 0, 8),
	AT(KIND(REQ), hop_limit, 93, 0, 8),
	AT(KIND(REQ), service_level, 94, 0, 4),
	AT(KIND(REQ), ack_timeout, 95, 0, 5),
	AT(KIND(REQ), ip_header_version, 140, 0, 8),
	AT(KIND(REQ), ip_version, 141, 0, 4),
	AT(KIND(REQ), source_port, 142, 0, 16),
	AT(KIND(REQ), source_ip, 144, 0, 128),
	AT(KIND(REQ), destination_ip, 160, 0, 128),
	AT(KIND(REQ), private_data, 176, 0, 8 * SLUICE_CM_CONNECT_BYTES),

	AT(KIND(MRA) | KIND(REJ), about, 8, 0, 2),
	AT(KIND(MRA), service_timeout, 9, 0, 5),
	AT(KIND(REJ), ari_bytes, 9, 0, 7),
	AT(KIND(REJ), reason, 10, 0, 16),
	AT(KIND(REJ), ari, 12, 0, 64),
	AT(KIND(REJ), private_data, 84, 0, 8 * SLUICE_CM_REJECT_BYTES),

	AT(KIND(REP), qkey, 8, 0, 32),
	AT(KIND(REP), qpn, 12, 0, 24),
	AT(KIND(REP), psn, 20, 0, 24),
	AT(KIND(REP), responder_depth, 24, 0, 8),
	AT(KIND(REP), initiator_depth, 25, 0, 8),
	AT(KIND(REP), flow_control, 26, 7, 1),
	AT(KIND(REP), rnr_retries, 27, 0, 3),
	AT(KIND(REP), guid, 28, 0, 64),
	AT(KIND(REP), private_data, 36, 0, 8 * SLUICE_CM_ACCEPT_BYTES),

	AT(KIND(DREQ), qpn, 8, 0, 24),

	AT(KIND(SIDR_REQ), pkey, 4, 0, 16),
	AT(KIND(SIDR_REQ), ip_header_version, 16, 0, 8),
	AT(KIND(SIDR_REQ), ip_version, 17, 0, 4),
	AT(KIND(SIDR_REQ), source_port, 18, 0, 16),
	AT(KIND(SIDR_REQ), source_ip, 20, 0, 128),
	AT(KIND(SIDR_REQ), destination_ip, 36, 0, 128),
	AT(KIND(SIDR_REQ), private_data, 52, 0, 8 * SLUICE_CM_LOOKUP_BYTES),

	AT(KIND(SIDR_REP), remote_id, 0, 0, 32),
	AT(KIND(SIDR_REP), status, 4, 0, 8),
	AT(KIND(SIDR_REP), qpn, 8, 0, 24),
	AT(KIND(SIDR_REP), service, 12, 0, 64),
	AT(KIND(SIDR_REP), qkey, 20, 0, 32),
	AT(KIND(SIDR_REP), private_data, 96, 0, 8 * SLUICE_CM_ANSWER_BYTES),
};

static bool belongs(const struct field *field, uint64_t kind)
{
	return (field->kinds >> (kind - CM_REQ) & 1) != 0;
}

static void write_field(uint8_t *mad, const struct field *field, const void *member)
{
	if (field->bits > 64) {
		memcpy(mad + field->first_bit / CHAR_BIT, member, field->bits / CHAR_BIT);
		return;
	}
	uint64_t value = *(const uint64_t *)member;

	for (unsigned int bit = field->first_bit + field->bits; bit-- > field->first_bit;
	     value >>= 1)
		mad[bit / CHAR_BIT] |= (value & 1) << (CHAR_BIT - 1 - bit % CHAR_BIT);
}

static void read_field(const uint8_t *mad, const struct field *field, void *member)
{
	uint64_t value = 0;

	if (field->bits > 64) {
		memcpy(member, mad + field->first_bit / CHAR_BIT, field->bits / CHAR_BIT);
		return;
	}
	for (unsigned int bit = field->first_bit; bit < field->first_bit + field->bits; bit++)
		value = value << 1 | (mad[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1);
	*(uint64_t *)member = value;
}

void cm_message_write(const struct cm_message *message, uint8_t mad[CM_MAD_BYTES])
{
	memset(mad, 0, CM_MAD_BYTES);
	mad[0] = BASE_VERSION;
	mad[1] = CLASS_CM;
	mad[3] = METHOD_SEND;
	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++) {
		if (belongs(field, message->kind))
			write_field(mad, field, (const uint8_t *)message + field->member);
	}
}

bool cm_message_read(const uint8_t *mad, uint32_t length, struct cm_message *message)
{
	if (length != CM_MAD_BYTES || mad[0] != BASE_VERSION || mad[1] != CLASS_CM ||
	    mad[3] != METHOD_SEND)
		return false;
	unsigned int kind = mad[16] << CHAR_BIT | mad[17];

	if (kind < CM_REQ || kind > CM_SIDR_REP)
		return false;
	memset(message, 0, sizeof(*message));
	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++) {
		if (belongs(field, kind))
			read_field(mad, field, (uint8_t *)message + field->member);
	}
	return true;
}

enum sidr_status { FOUND, NO_SERVICE, REJECTED, NO_QP, REDIRECTED, BAD_VERSION };

static const enum sluice_cm_reason reasons[] = {
	[NO_SERVICE] = SLUICE_CM_REASON_NO_LISTENER, [REJECTED] = SLUICE_CM_REASON_PROGRAM,
	[NO_QP] = SLUICE_CM_REASON_NO_RESOURCES,     [REDIRECTED] = SLUICE_CM_REASON_UNSUPPORTED,
	[BAD_VERSION] = SLUICE_CM_REASON_VERSION,
};

void cm_make_sidr_rep(struct cm_message *rep, uint64_t service, enum sluice_cm_reason reason)
{
	rep->kind = CM_SIDR_REP;
	rep->service = service;
	rep->status = NO_SERVICE;
	for (enum sidr_status status = FOUND; status < RTE_DIM(reasons); status++) {
		if (reasons[status] == reason && status != REDIRECTED)
			rep->status = status;
	}
}

enum sluice_cm_reason cm_sidr_reason(const struct cm_message *rep)
{
	return rep->status < RTE_DIM(reasons) ? reasons[rep->status] : SLUICE_CM_REASON_UNSUPPORTED;
}
