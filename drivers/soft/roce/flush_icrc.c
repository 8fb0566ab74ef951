/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/flush_icrc.h"

#include <isa-l/crc.h>

#include "log.h"

#define FLUSH_HEADER_BYTES (sizeof(struct roce_bth) + ROCE_FETH_BYTES + sizeof(struct roce_reth))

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

bool flush_icrc_is_excused(struct soft_hca *hca, const struct roce_packet *packet)
{
	uint32_t covered = packet->ip_length - ROCE_ICRC_BYTES;
	const uint8_t *end = packet->ip + covered;

	if (!(packet->traits & ROCE_IS_FLUSH) || packet->payload != end)
		return false;
	rte_le32_t crc = as_rxe(icrc.compute(packet->ip, covered, packet->ipv6), end);

	if (memcmp(&crc, end, sizeof(crc)) != 0)
		return false;
	if (!hca->flush_icrc_as_rxe &&
	    !__atomic_exchange_n(&hca->has_hinted_at_rxe, true, __ATOMIC_RELAXED))
		LOG_WARNING_LINE(
			"drop_icrc: a FLUSH has the non-standard ICRC of Linux 6.12's Soft-RoCE. "
			"To talk to that peer, add the device argument flush_icrc=rxe");
	return hca->flush_icrc_as_rxe;
}
