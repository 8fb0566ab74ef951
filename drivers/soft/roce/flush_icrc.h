/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linux 6.12's Soft-RoCE runs its ICRC over a FLUSH request's transport headers a second time, and
 * drops a FLUSH that has the standard one. flush_icrc=rxe sends that kind, and accepts both.
 */
#ifndef SLUICE_ROCE_FLUSH_ICRC_H
#define SLUICE_ROCE_FLUSH_ICRC_H

#include "device/device.h"

/* Turns the standard ICRC of the FLUSH that ends here, just before its ICRC, into Soft-RoCE's. */
void flush_icrc_rewrite(uint8_t *end);
/* For a packet whose ICRC is not the standard one: whether to take it all the same. */
bool flush_icrc_is_excused(struct soft_hca *hca, const struct roce_packet *packet);

#endif
