/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Telling switches which multicast groups the port is in: IGMPv2 (RFC 2236) and MLDv1 (RFC 2710).
 * The later versions add only filters by source, and their queriers serve these (RFC 3376, section
 * 7, and RFC 3810, section 8). Another host's report never stands for ours, since that host may be
 * on another port of the switch.
 */
#include <netinet/icmp6.h>
#include <netinet/igmp.h>

#include "neigh.h"
#include "shuffle.h"

/* A new member reports this often, in case one is lost (RFC 2236, section 3). */
#define FIRST_REPORTS 3
#define FIRST_REPORT_MS 1000
#define IGMP_UNIT_MS 100
#define IGMPV1_DELAY_MS 10000
#define IGMPV1_QUERIER_MS 400000 /* RFC 2236, section 8.11 */
#define SCOPE_MASK 0xf
#define LINK_SCOPE 2

/* One group on one VLAN. */
struct group {
	struct record record; /* its timer is for the next report */
	struct sluice_gid gid;
	struct sluice_gid source;
	uint16_t vlan;
	uint8_t reports; /* that are still to send */
	bool is_wanted;
};

static const struct sluice_gid all_hosts = { { [10] = 0xff, 0xff, 224, 0, 0, 1 } };
static const struct sluice_gid all_routers4 = { { [10] = 0xff, 0xff, 224, 0, 0, 2 } };
static const struct sluice_gid all_nodes = { { 0xff, 0x02, [15] = 1 } };
static const struct sluice_gid all_routers6 = { { 0xff, 0x02, [15] = 2 } };

static struct group *first_group(struct sluice_neigh *neigh)
{
	return (struct group *)index_first(&neigh->groups.by_address);
}

static struct group *next_group(struct group *group)
{
	return (struct group *)index_next(&group->record.by_address);
}

/* A report goes to the group, and a leave to all routers (RFC 2236, section 3; RFC 2710, 5). */
static void send_report(struct sluice_neigh *neigh, const struct group *group, bool is_member)
{
	bool is_ipv4 = gid_is_ipv4(&group->gid);
	const struct sluice_gid *routers = is_ipv4 ? &all_routers4 : &all_routers6;
	struct neigh_packet packet = { .vlan = group->vlan,
				       .hop_limit = 1,
				       .is_igmp = is_ipv4,
				       .alerts_routers = true,
				       .source = group->source,
				       .destination = is_member ? group->gid : *routers };
	uint8_t report = neigh->now < neigh->igmpv1_until ? IGMP_V1_MEMBERSHIP_REPORT
							  : IGMP_V2_MEMBERSHIP_REPORT;
	struct igmp igmp = { .igmp_type = is_member ? report : IGMP_V2_LEAVE_GROUP };
	struct mld_hdr mld = { .mld_type =
				       is_member ? MLD_LISTENER_REPORT : MLD_LISTENER_REDUCTION };
	uint32_t length = is_ipv4 ? sizeof(igmp) : sizeof(mld);

	memcpy(&igmp.igmp_group, group->gid.bytes + GID_IPV4_OFFSET, GID_IPV4_BYTES);
	memcpy(&mld.mld_addr, &group->gid, sizeof(group->gid));
	memcpy(neigh_icmp_room(neigh), is_ipv4 ? (void *)&igmp : (void *)&mld, length);
	neigh_send_icmp(neigh, &packet, length);
}

static void report_by(struct sluice_neigh *neigh, struct group *group, uint64_t due)
{
	if (!group->record.timer.is_listed || due < group->record.timer.key.words[0])
		record_set_timer(&neigh->groups, &group->record, due);
}

/* MLD comes from a link-local address, whichever addresses the port has (RFC 2710, section 3). */
static void want(struct sluice_neigh *neigh, const struct sluice_gid *gid,
		 const struct sluice_address_attr *on)
{
	struct group *group = record_find(&neigh->groups, gid, on->vlan);

	if (group == NULL) {
		group = malloc(sizeof(*group));
		neigh->groups_are_stale |= group == NULL;
		if (group == NULL)
			return;
		*group = (struct group){ .gid = *gid, .vlan = on->vlan, .reports = FIRST_REPORTS };
		index_put(&neigh->groups.by_address, &group->record.by_address,
			  index_address(gid, on->vlan, 0));
		report_by(neigh, group, neigh->now);
	}
	group->source = gid_is_ipv4(gid) ? on->gid : gid_link_local_of(neigh->mac.addr_bytes);
	group->is_wanted = true;
}

/* A QP's group is wanted on every VLAN that has an address of its IP version. */
static void want_attached(void *context, const struct sluice_gid *gid)
{
	struct sluice_neigh *neigh = context;
	bool is_ipv4 = gid_is_ipv4(gid);

	/* Every host is in these, and nobody reports them (RFC 2710, section 5). */
	if (gid_equal(gid, &all_hosts) || gid_equal(gid, &all_nodes) ||
	    (!is_ipv4 && (gid->bytes[1] & SCOPE_MASK) < LINK_SCOPE))
		return;
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		const struct own_address *address = &neigh->addresses[i];

		if (address->valid && gid_is_ipv4(&address->attr.gid) == is_ipv4)
			want(neigh, gid, &address->attr);
	}
}

struct mac_list {
	struct rte_ether_addr macs[SLUICE_FRAMES_MAX_GROUPS];
	unsigned int count;
};

static void list_mac(struct mac_list *list, const struct sluice_gid *group)
{
	struct rte_ether_addr mac = { 0 };

	gid_group_mac(group, mac.addr_bytes);
	if (list->count == RTE_DIM(list->macs))
		return;
	for (unsigned int i = 0; i < list->count; i++) {
		if (rte_is_same_ether_addr(&list->macs[i], &mac))
			return;
	}
	list->macs[list->count++] = mac;
}

/*
 * The solicited-node groups are listed first, since the QPs' groups are received here only for the
 * queries that name one. A local link has no switch to tell.
 */
int neigh_refresh_groups(struct sluice_neigh *neigh)
{
	bool reports = sluice_local_folder(neigh->device) == NULL;
	struct mac_list list = { .count = 0 };

	neigh->groups_are_stale = false;
	neigh->group_changes = class_group_changes(neigh->device);
	list_mac(&list, &all_nodes);
	list_mac(&list, &all_hosts);
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		const struct own_address *address = &neigh->addresses[i];
		struct sluice_gid solicited = neigh_solicited_group(&address->attr.gid);

		if (!address->valid || gid_is_ipv4(&address->attr.gid))
			continue;
		list_mac(&list, &solicited);
		if (reports)
			want(neigh, &solicited, &address->attr);
	}
	if (reports)
		class_each_group(neigh->device, want_attached, neigh);
	for (struct group *next, *each = first_group(neigh); each != NULL; each = next) {
		next = next_group(each);
		if (each->is_wanted) {
			list_mac(&list, &each->gid);
			each->is_wanted = false;
		} else {
			send_report(neigh, each, false);
			record_free(&neigh->groups, &each->record);
		}
	}
	int error = sluice_frames_set_groups(neigh->frames, (const uint8_t *)list.macs, list.count);

	neigh->groups_are_stale |= error != 0;
	return error;
}

/* Within the first half of the time that is allowed, which leaves the rest for a late poll. */
static void answer_within(struct sluice_neigh *neigh, struct group *group, uint32_t milliseconds)
{
	report_by(neigh, group, neigh->now + 1 + random_number() % (milliseconds / 2 + 1));
}

/*
 * A later version's query begins as these do. Its longest delays are coded otherwise, and are read
 * here as shorter than they are.
 */
void neigh_query_take(struct sluice_neigh *neigh, const struct neigh_packet *packet)
{
	struct sluice_gid asked;
	uint32_t delay_ms;
	struct mld_hdr mld;

	if (packet->is_igmp && packet->body[0] == IGMP_MEMBERSHIP_QUERY) {
		asked = gid_of_address(packet->body + offsetof(struct igmp, igmp_group),
				       GID_IPV4_BYTES);
		delay_ms = packet->body[1] * IGMP_UNIT_MS;
		if (delay_ms == 0 && packet->length == sizeof(struct igmp)) {
			neigh->igmpv1_until = neigh->now + IGMPV1_QUERIER_MS;
			delay_ms = IGMPV1_DELAY_MS;
		}
	} else if (!packet->is_igmp && packet->length >= sizeof(mld) && packet->hop_limit == 1) {
		memcpy(&mld, packet->body, sizeof(mld));
		memcpy(&asked, &mld.mld_addr, sizeof(asked));
		delay_ms = ntohs(mld.mld_maxdelay);
	} else {
		return;
	}
	struct group *group = record_find(&neigh->groups, &asked, packet->vlan);

	if (group != NULL)
		answer_within(neigh, group, delay_ms);
	/* A general query names no group, in the IP version of its own packet. */
	if (!gid_is_unspecified(&asked) || gid_is_ipv4(&asked) != packet->is_igmp)
		return;
	for (group = first_group(neigh); group != NULL; group = next_group(group)) {
		if (group->vlan == packet->vlan && gid_is_ipv4(&group->gid) == packet->is_igmp)
			answer_within(neigh, group, delay_ms);
	}
}

void neigh_groups_tick(struct sluice_neigh *neigh)
{
	for (int sent = 0; sent < NEIGH_BURST; sent++) {
		struct group *group = record_due(&neigh->groups, neigh->now);

		if (group == NULL)
			return;
		send_report(neigh, group, true);
		index_remove(&neigh->groups.timers, &group->record.timer);
		if (group->reports > 0 && --group->reports > 0)
			report_by(neigh, group, neigh->now + FIRST_REPORT_MS);
	}
}
