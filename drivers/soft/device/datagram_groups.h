/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams for more than one QP: multicast groups, and the RSS extension. */
#ifndef SLUICE_SOFT_DATAGRAM_GROUPS_H
#define SLUICE_SOFT_DATAGRAM_GROUPS_H

#include "datagram_hash.h"
#include "device/qp.h"

struct soft_group {
	struct soft_object object;
	uint8_t gid[16];
	uint32_t count;
	uint32_t members[SOFT_MAX_GROUP_MEMBERS];
};

struct soft_rss {
	uint8_t key[DATAGRAM_HASH_KEY_BYTES];
	uint32_t mask;
	uint32_t children[];
};

struct soft_group *soft_find_group(const struct soft_hca *hca, const uint8_t gid[16]);
/* Takes a QP that is being destroyed out of its groups. */
void soft_leave_groups(struct soft_qp *qp);
/* The child of an RSS parent that this datagram is for, or NULL if none can take it. */
struct soft_qp *soft_rss_choose(const struct soft_qp *parent, const struct roce_packet *packet);

#endif
