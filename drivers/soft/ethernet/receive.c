/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethernet/ethernet.h"

bool soft_ethernet_receive(struct soft_share *share, struct rte_mbuf *frame __rte_unused)
{
	share->counters.drop_not_roce++;
	return true;
}
