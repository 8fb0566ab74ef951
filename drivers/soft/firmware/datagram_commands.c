/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams for more than one QP: multicast groups, and the RSS extension. */
#include <stdlib.h>

#include "command.h"
#include "unreliable.h"

/* RFC 1112 and RFC 2464 give these. A GID of IPv4's ends with ffff and the address. */
static struct rte_ether_addr mac_of(const struct soft_group *group)
{
	static const uint8_t ipv4_prefix[10] = { [8] = 0xff, [9] = 0xff };
	const uint8_t *low = group->gid + 12;

	if (memcmp(group->gid + 2, ipv4_prefix, sizeof(ipv4_prefix)) == 0)
		return (struct rte_ether_addr){ { 1, 0, 0x5e, low[1] & 0x7f, low[2], low[3] } };
	return (struct rte_ether_addr){ { 0x33, 0x33, low[0], low[1], low[2], low[3] } };
}

static void release_group(struct soft_hca *hca, void *object)
{
	struct rte_ether_addr mac = mac_of(object);

	link_leave(&hca->link, &mac);
}

static const struct soft_object_type group_type = {
	SOFT_TYPE("multicast group", roce.groups, struct soft_group), .release = release_group
};

/* The group's count if it is not a member. */
static uint32_t place_of(const struct soft_group *group, const struct soft_qp *qp)
{
	uint32_t place = 0;

	while (place < group->count && group->members[place] != qp->queue.object.number)
		place++;
	return place;
}

static bool leave(struct soft_hca *hca, struct soft_group *group, struct soft_qp *qp)
{
	uint32_t place = group != NULL ? place_of(group, qp) : 0;

	if (group == NULL || place == group->count)
		return false;
	group->members[place] = group->members[--group->count];
	qp->groups--;
	if (group->count == 0)
		soft_destroy_object(hca, group);
	return true;
}

void soft_leave_groups(struct soft_hca *hca, struct soft_qp *qp)
{
	for (uint32_t number = 0; qp->groups > 0 && number < 1U << SOFT_LOG_MAX_GROUPS; number++)
		leave(hca, soft_find(hca, &group_type, number), qp);
}

static int join(struct soft_command *command, struct soft_qp *qp, const uint8_t *gid)
{
	struct soft_group *group = soft_find_group(&command->hca->roce, gid);

	if (group == NULL) {
		int status = soft_make(command, &group_type, 0);

		if (status != HW_STATUS_OK)
			return status;
		group = command->object;
		memcpy(group->gid, gid, sizeof(group->gid));
		soft_table_insert(&command->hca->roce.groups, &group->object);
		struct rte_ether_addr mac = mac_of(group);

		link_join(&command->hca->link, &mac);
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

	if (!command->hca->queues.has_extensions)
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

static int command_datagram_qp(struct soft_command *command)
{
	const uint8_t *gid = HW_AT(attach_to_mcg_in, command->in, multicast_gid);
	uint32_t number = HW_GET(cmd_in, command->in, object);
	struct soft_qp *qp = soft_find(command->hca, &soft_qp_type, number);

	if (qp == NULL || qp->transport != ROCE_UD)
		return REFUSE(command, BAD_RESOURCE, "there is no UD QP %#x", number);
	if (command->opcode == HW_CMD_EXTENSION_SET_RSS)
		return set_rss(command, qp);
	if (command->opcode == HW_CMD_ATTACH_TO_MCG)
		return join(command, qp, gid);
	if (!leave(command->hca, soft_find_group(&command->hca->roce, gid), qp))
		return REFUSE(command, BAD_PARAMETER, "the QP is not in that group");
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_datagram_commands[] = {
	{ HW_CMD_ATTACH_TO_MCG, .run = command_datagram_qp, .in = HW_SIZE(attach_to_mcg_in) },
	{ HW_CMD_DETACH_FROM_MCG, .run = command_datagram_qp, .in = HW_SIZE(attach_to_mcg_in) },
	{ HW_CMD_EXTENSION_SET_RSS, .run = command_datagram_qp,
	  .in = HW_SIZE(cmd_in) + sizeof(struct hw_rss_table) },
	{ 0 },
};
