/* SPDX-License-Identifier: BSD-3-Clause */
#include "flush_icrc.h"

#include <isa-l/crc.h>

#define FLUSH_HEADER_BYTES (sizeof(struct roce_bth) + ROCE_FETH_BYTES + sizeof(struct roce_reth))

/*
 * A requester's flush_icrc has the kind that it sends, and counts the timeouts of FLUSHes of that
 * kind. After a few it tries the other. One that has worked gets longer, but not for ever: the
 * answer may have been a late one to the other kind.
 */
enum { TIMEOUTS = 0x0f, SENDS_RXE = 0x10, HAS_WORKED = 0x20 };
#define TIMEOUTS_IF_UNTRIED 2
#define TIMEOUTS_IF_IT_HAS_WORKED 6

static rte_le32_t as_rxe(uint32_t standard, const uint8_t *end)
{
	return rte_cpu_to_le_32(
		crc32_gzip_refl(standard, end - FLUSH_HEADER_BYTES, FLUSH_HEADER_BYTES));
}

void flush_icrc_rewrite(uint8_t *end)
{
	rte_le32_t crc;

	memcpy(&crc, end, sizeof(crc));
	crc = as_rxe(rte_le_to_cpu_32(crc), end);
	memcpy(end, &crc, sizeof(crc));
}

bool flush_icrc_is_of_rxe(const struct roce_packet *packet)
{
	uint32_t covered = packet->ip_length - ROCE_ICRC_BYTES;
	const uint8_t *end = packet->ip + covered;

	if (!(packet->traits & ROCE_IS_FLUSH) || packet->payload != end)
		return false;
	rte_le32_t crc = as_rxe(icrc.compute(packet->ip, covered, packet->ipv6), end);

	return memcmp(&crc, end, sizeof(crc)) == 0;
}

static bool awaits_flush(const struct requester *requester)
{
	return requester->oldest != requester->end &&
	       requester_outstanding(requester, requester->oldest)->opcode ==
		       HW_WQE_EXTENSION_FLUSH;
}

void flush_icrc_note_silence(struct soft_qp *qp)
{
	uint8_t *state = &qp->requester.flush_icrc;
	int most = *state & HAS_WORKED ? TIMEOUTS_IF_IT_HAS_WORKED : TIMEOUTS_IF_UNTRIED;

	if (awaits_flush(&qp->requester) && (++*state & TIMEOUTS) >= most)
		*state = ~*state & SENDS_RXE;
}

void flush_icrc_note_answer(struct soft_qp *qp)
{
	if (awaits_flush(&qp->requester))
		qp->requester.flush_icrc = (qp->requester.flush_icrc & SENDS_RXE) | HAS_WORKED;
}

bool flush_icrc_wants_rxe(const struct soft_qp *qp)
{
	if (qp->roce->port->flush_icrc != FLUSH_ICRC_AUTO)
		return qp->roce->port->flush_icrc == FLUSH_ICRC_RXE;
	return qp->requester.flush_icrc & SENDS_RXE;
}
