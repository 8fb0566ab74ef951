/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/datagram_groups.h"

#include <stdlib.h>

#include "device/command.h"

/* RFC 1112 and RFC 2464 give these. A GID of IPv4's ends with ffff and the address. */
static struct rte_ether_addr mac_of(const struct soft_group *group)
{
	static const uint8_t ipv4_prefix[10] = { [8] = 0xff, [9] = 0xff };
	const uint8_t *low = group->gid + 12;

	if (memcmp(group->gid + 2, ipv4_prefix, sizeof(ipv4_prefix)) == 0)
		return (struct rte_ether_addr){ { 1, 0, 0x5e, low[1] & 0x7f, low[2], low[3] } };
	return (struct rte_ether_addr){ { 0x33, 0x33, low[0], low[1], low[2], low[3] } };
}

static void release_group(struct soft_hca *hca, struct soft_object *object)
{
	struct rte_ether_addr mac = mac_of((struct soft_group *)object);

	port_leave(&hca->port, &mac);
}

static const struct soft_object_type group_type = { .name = "multicast group",
						    .release = release_group };

struct soft_group *soft_find_group(const struct soft_hca *hca, const uint8_t gid[16])
{
	const struct soft_table *groups = &hca->tables[SOFT_GROUPS];

	for (uint32_t number = 0, seen = 0; seen < groups->count; number++) {
		struct soft_group *group = soft_table_find(groups, number);

		if (group != NULL && memcmp(group->gid, gid, sizeof(group->gid)) == 0)
			return group;
		seen += group != NULL;
	}
	return NULL;
}

/* The group's count if it is not a member. */
static uint32_t place_of(const struct soft_group *group, const struct soft_qp *qp)
{
	uint32_t place = 0;

	while (place < group->count && group->members[place] != qp->queue.object.number)
		place++;
	return place;
}

static bool leave(struct soft_group *group, struct soft_qp *qp)
{
	uint32_t place = group != NULL ? place_of(group, qp) : 0;

	if (group == NULL || place == group->count)
		return false;
	group->members[place] = group->members[--group->count];
	qp->groups--;
	if (group->count == 0)
		soft_table_destroy(qp->hca, &qp->hca->tables[SOFT_GROUPS], &group->object);
	return true;
}

void soft_leave_groups(struct soft_qp *qp)
{
	for (uint32_t number = 0; qp->groups > 0 && number < 1U << SOFT_LOG_MAX_GROUPS; number++)
		leave(soft_find(qp->hca, SOFT_GROUPS, number), qp);
}

static int join(struct soft_command *command, struct soft_qp *qp, const uint8_t *gid)
{
	struct soft_group *group = soft_find_group(command->hca, gid);

	if (group == NULL) {
		group = calloc(1, sizeof(*group));
		if (group == NULL)
			return REFUSE(command, NO_RESOURCES, "no memory for a multicast group");
		group->object.type = &group_type;
		memcpy(group->gid, gid, sizeof(group->gid));
		if (!soft_table_add(&command->hca->tables[SOFT_GROUPS], &group->object)) {
			free(group);
			return REFUSE(command, LIMIT, "every multicast group is in use");
		}
		struct rte_ether_addr mac = mac_of(group);

		port_join(&command->hca->port, &mac);
	}
	if (place_of(group, qp) < group->count)
		return HW_STATUS_OK;
	if (group->count == SOFT_MAX_GROUP_MEMBERS)
		return REFUSE(command, LIMIT, "a group has up to %u members",
			      SOFT_MAX_GROUP_MEMBERS);
	group->members[group->count++] = qp->queue.object.number;
	qp->groups++;
	return HW_STATUS_OK;
}

static int set_rss(struct soft_command *command, struct soft_qp *parent)
{
	const struct hw_rss_table *given =
		(const struct hw_rss_table *)(command->in + HW_SIZE(cmd_in));
	uint32_t size = hw_load_be32(&given->size);
	struct soft_rss *rss = NULL;

	if (!command->hca->has_extensions)
		return REFUSE(command, BAD_OPERATION, "profile=connectx turns the extensions off");
	if (size > HW_EXTENSION_MAX_RSS_TABLE || (size & (size - 1)) != 0 ||
	    command->in_length < HW_SIZE(cmd_in) + sizeof(*given) + size * sizeof(rte_be32_t))
		return REFUSE(command, BAD_PARAMETER,
			      "a table has a power of two of entries, up to %d",
			      HW_EXTENSION_MAX_RSS_TABLE);
	if (size > 0) {
		rss = malloc(sizeof(*rss) + size * sizeof(uint32_t));
		if (rss == NULL)
			return REFUSE(command, NO_RESOURCES, "no memory for an RSS table");
		memcpy(rss->key, given->key, sizeof(rss->key));
		rss->mask = size - 1;
		for (uint32_t i = 0; i < size; i++)
			rss->children[i] = hw_load_be32(&given->children[i]);
	}
	free(parent->rss);
	parent->rss = rss;
	return HW_STATUS_OK;
}

struct soft_qp *soft_rss_choose(const struct soft_qp *parent, const struct roce_packet *packet)
{
	const struct roce_deth *deth = (const struct roce_deth *)packet->headers - 1;

	if (packet->traits == 0 || !soft_qp_is_receiving(parent))
		return NULL;
	uint32_t hash = datagram_hash(parent->rss->key, packet->payload, packet->length,
				      packet->ip + (packet->ipv6 ? 8 : 12), packet->ipv6 ? 16 : 4,
				      rte_be_to_cpu_32(deth->source_qpn) & ROCE_NUMBER_MASK);
	struct soft_qp *child =
		soft_find_qp(parent->hca, parent->rss->children[hash & parent->rss->mask]);

	return child != NULL && child->pd == parent->pd && child->transport == ROCE_UD ? child
										       : NULL;
}

static int command_datagram_qp(struct soft_command *command)
{
	const uint8_t *gid = HW_AT(attach_to_mcg_in, command->in, multicast_gid);
	struct soft_qp *qp = soft_find_qp(command->hca, command->object);

	if (qp == NULL || qp->transport != ROCE_UD)
		return REFUSE(command, BAD_RESOURCE, "there is no UD QP %#x", command->object);
	if (command->opcode == HW_CMD_EXTENSION_SET_RSS)
		return set_rss(command, qp);
	if (command->opcode == HW_CMD_ATTACH_TO_MCG)
		return join(command, qp, gid);
	if (!leave(soft_find_group(command->hca, gid), qp))
		return REFUSE(command, BAD_PARAMETER, "the QP is not in that group");
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_datagram_group_commands[] = {
	{ HW_CMD_ATTACH_TO_MCG, SOFT_RUNNING, HW_SIZE(attach_to_mcg_in), 0, command_datagram_qp },
	{ HW_CMD_DETACH_FROM_MCG, SOFT_RUNNING, HW_SIZE(attach_to_mcg_in), 0, command_datagram_qp },
	{ HW_CMD_EXTENSION_SET_RSS, SOFT_RUNNING, HW_SIZE(cmd_in) + sizeof(struct hw_rss_table), 0,
	  command_datagram_qp },
	{ 0 },
};
