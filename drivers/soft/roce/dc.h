/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The DC transport. Its wire format is our own (doc/internals/architecture.md), since the cards' is
 * not public.
 *
 * An initiator is an RC requester that has one target at a time. It begins a new session whenever
 * it has nothing in flight, so a target needs to remember it only for as long as it may still
 * retry.
 */
#ifndef SLUICE_ROCE_DC_H
#define SLUICE_ROCE_DC_H

#include "device/send_queue.h"

/* Whether the initiator may start this WQE now. If not, *syndrome says whether it never can. */
bool dc_aim(struct soft_qp *qp, const struct soft_work *work, enum hw_cqe_syndrome *syndrome);
void dc_write_header(const struct soft_qp *qp, struct roce_dceth *header);

struct soft_dct;

/* A request, with a good ICRC, to this address of ours. */
void dc_receive(struct soft_dct *dct, const struct roce_address *local,
		const struct rte_ether_addr *sender, const struct roce_packet *packet);

#endif
