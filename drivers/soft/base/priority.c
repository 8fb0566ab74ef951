/* SPDX-License-Identifier: BSD-3-Clause */
#include "priority.h"

#include <rte_ether.h>

#define TYPE_OFFSET (2 * RTE_ETHER_ADDR_LEN)

struct frame_marks frame_marks_at(const uint8_t *bytes, uint32_t length)
{
	struct frame_marks marks = { .dscp = NO_DSCP };

	/* Each word is an EtherType and the 16 bits after it. */
	for (uint32_t at = TYPE_OFFSET; at + sizeof(uint32_t) <= length; at += RTE_VLAN_HLEN) {
		uint32_t word = hw_load_be32(bytes + at);
		uint16_t type = word >> 16;

		if (type == RTE_ETHER_TYPE_IPV4)
			marks.dscp = word >> 2 & (HW_DSCPS - 1);
		else if (type == RTE_ETHER_TYPE_IPV6)
			marks.dscp = word >> 6 & (HW_DSCPS - 1);
		if (type != RTE_ETHER_TYPE_VLAN && type != RTE_ETHER_TYPE_QINQ)
			break;
		if (at == TYPE_OFFSET)
			marks.pcp = word >> 13 & (HW_PRIORITIES - 1);
	}
	return marks;
}
