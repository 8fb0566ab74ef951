/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which frames reach which RQs. The first table feeds the tap, and only copies ARP, ICMP and IGMP
 * to it while the program steers frames too. The next three filter by VLAN, filter by MAC, and pick
 * a hash.
 */
#include <netinet/in.h>

#include "ethernet_rss.h"
#include "flows.h"
#include "groups.h"

#define TAP_MACS (2 + SLUICE_FRAMES_MAX_GROUPS)

enum { TAP_TABLE, VLAN_TABLE, MAC_TABLE, HASH_TABLE };

enum group {
	TAP_ARP,
	TAP_ICMP,
	TAP_ALL,
	TAP_REST,
	VLAN_LISTED,
	VLAN_UNTAGGED,
	VLAN_ANY,
	MAC_LISTED,
	MAC_MULTICAST,
	MAC_ANY,
	HASH_TRANSPORT,
	HASH_NETWORK,
	HASH_NONE,
	GROUP_COUNT
};
static_assert(GROUP_COUNT <= FLOW_MOST_GROUPS, "room for the groups");

static const struct flow_group_shape shapes[GROUP_COUNT] = {
	[TAP_ARP] = { TAP_TABLE, FLOW_DESTINATION | FLOW_TYPE, TAP_MACS },
	[TAP_ICMP] = { TAP_TABLE, FLOW_DESTINATION | FLOW_TYPE | FLOW_PROTOCOL, 3 * TAP_MACS },
	[TAP_ALL] = { TAP_TABLE, FLOW_DESTINATION, TAP_MACS },
	[TAP_REST] = { TAP_TABLE, 0, 1 },
	[VLAN_LISTED] = { VLAN_TABLE, FLOW_TAGGED | FLOW_VLAN, ETHERNET_VLANS },
	[VLAN_UNTAGGED] = { VLAN_TABLE, FLOW_TAGGED, 1 },
	[VLAN_ANY] = { VLAN_TABLE, 0, 1 },
	[MAC_LISTED] = { MAC_TABLE, FLOW_DESTINATION, 1 + SLUICE_STEERING_MAX_MACS },
	[MAC_MULTICAST] = { MAC_TABLE, FLOW_GROUP_BIT, 1 },
	[MAC_ANY] = { MAC_TABLE, 0, 1 },
	[HASH_TRANSPORT] = { HASH_TABLE, FLOW_TYPE | FLOW_PROTOCOL | FLOW_WHOLE, 4 },
	[HASH_NETWORK] = { HASH_TABLE, FLOW_TYPE, 2 },
	[HASH_NONE] = { HASH_TABLE, 0, 1 },
};

struct ethernet_steering {
	struct flows flows;
	struct ethernet_rss rss;
	bool has_tap;
	uint32_t tap_tir;
	uint8_t groups[SLUICE_FRAMES_MAX_GROUPS + SLUICE_STEERING_MAX_MACS][RTE_ETHER_ADDR_LEN];
};

static const uint8_t broadcast[RTE_ETHER_ADDR_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static void want_for(struct flows *flows, const uint8_t *mac, struct flow_rule rule)
{
	memcpy(rule.destination, mac, sizeof(rule.destination));
	hca_flows_want(flows, rule);
}

static void tap_mac(struct ethernet_steering *state, const uint8_t *mac, bool shared)
{
	static const struct flow_rule copied[] = {
		{ .group = TAP_ARP, .type = RTE_ETHER_TYPE_ARP },
		{ .group = TAP_ICMP, .type = RTE_ETHER_TYPE_IPV4, .protocol = IPPROTO_ICMP },
		{ .group = TAP_ICMP, .type = RTE_ETHER_TYPE_IPV4, .protocol = IPPROTO_IGMP },
		{ .group = TAP_ICMP, .type = RTE_ETHER_TYPE_IPV6, .protocol = IPPROTO_ICMPV6 },
	};

	for (size_t i = 0; i < (shared ? RTE_DIM(copied) : 1); i++) {
		struct flow_rule rule = shared ? copied[i] : (struct flow_rule){ .group = TAP_ALL };

		rule.has_tir = true;
		rule.tir = state->tap_tir;
		rule.next_table = shared ? VLAN_TABLE : 0;
		want_for(&state->flows, mac, rule);
	}
}

static void want_tap(struct hca *hca, struct ethernet_steering *state,
		     const struct ethernet_tap *tap, bool shared)
{
	tap_mac(state, hca->public.attr.mac, shared);
	tap_mac(state, broadcast, shared);
	for (uint32_t i = 0; i < tap->group_count; i++)
		tap_mac(state, tap->groups[i], shared);
}

static void want_vlans(struct flows *flows, const struct sluice_steering *steering)
{
	struct flow_rule rule = { .group = steering->filters_vlans ? VLAN_UNTAGGED : VLAN_ANY,
				  .next_table = MAC_TABLE };

	hca_flows_want(flows, rule);
	rule.group = VLAN_LISTED;
	rule.tagged = true;
	/* VLAN 0 is no VLAN: such a tag carries only a priority. */
	for (; steering->filters_vlans && rule.vlan < ETHERNET_VLANS; rule.vlan++) {
		if (rule.vlan == 0 || (steering->vlans[rule.vlan / 64] >> rule.vlan % 64 & 1))
			hca_flows_want(flows, rule);
	}
}

static void want_macs(struct flows *flows, const struct sluice_steering *steering)
{
	struct flow_rule rule = { .group = MAC_LISTED, .next_table = HASH_TABLE };

	want_for(flows, broadcast, rule);
	for (uint32_t i = 0; i < steering->mac_count; i++)
		want_for(flows, steering->macs[i], rule);
	rule.group = MAC_ANY;
	if (steering->flags & SLUICE_STEERING_PROMISCUOUS)
		hca_flows_want(flows, rule);
	rule.group = MAC_MULTICAST;
	rule.destination[0] = RTE_ETHER_GROUP_ADDR;
	if (steering->flags & SLUICE_STEERING_ALL_MULTICAST)
		hca_flows_want(flows, rule);
}

static void want_hashes(struct ethernet_steering *state, uint32_t hashes)
{
	for (uint32_t i = 0; i < RSS_KINDS; i++) {
		const struct rss_kind *kind = &hca_rss_kinds[i];
		struct flow_rule rule = { .group = kind->protocol != 0 ? HASH_TRANSPORT
								       : HASH_NETWORK,
					  .type = kind->type,
					  .protocol = kind->protocol,
					  .has_tir = true,
					  .tir = state->rss.tirs[i] };

		if (hashes >> i & 1)
			hca_flows_want(&state->flows, rule);
	}
	hca_flows_want(&state->flows, (struct flow_rule){ .group = HASH_NONE,
							  .has_tir = true,
							  .tir = state->rss.tirs[RSS_KINDS] });
}

/* The vport must let in whatever the tables are to see. */
static int open_vport(struct hca *hca, struct ethernet_steering *state,
		      const struct sluice_steering *steering, const struct ethernet_tap *tap)
{
	struct hca_multicast *multicast = &hca->multicast;
	uint8_t unicast[SLUICE_STEERING_MAX_MACS][RTE_ETHER_ADDR_LEN] = { 0 };
	uint32_t flags = steering != NULL ? steering->flags : 0;
	uint32_t groups = 0, others = 0;

	for (uint32_t i = 0; tap != NULL && i < tap->group_count; i++)
		memcpy(state->groups[groups++], tap->groups[i], RTE_ETHER_ADDR_LEN);
	for (uint32_t i = 0; steering != NULL && i < steering->mac_count; i++) {
		const uint8_t *mac = steering->macs[i];

		if (mac[0] & RTE_ETHER_GROUP_ADDR)
			memcpy(state->groups[groups++], mac, RTE_ETHER_ADDR_LEN);
		else if (memcmp(mac, hca->public.attr.mac, RTE_ETHER_ADDR_LEN) != 0)
			memcpy(unicast[others++], mac, RTE_ETHER_ADDR_LEN);
	}
	int listed = hca_port_list_unicast(hca, unicast[0], others);

	multicast->frame_macs = groups > 0 ? state->groups[0] : NULL;
	multicast->frame_mac_count = groups;
	multicast->wants_all = flags & SLUICE_STEERING_ALL_MULTICAST;
	multicast->wants_everything = (flags & SLUICE_STEERING_PROMISCUOUS) || listed < (int)others;
	hca_list_multicast(&hca->public);
	return RTE_MIN(listed, 0);
}

static int make_state(struct hca *hca)
{
	struct ethernet_steering *state = calloc(1, sizeof(*state));

	if (state == NULL)
		return FAIL(ENOMEM, "no memory for steering");
	int error = hca_flows_init(&state->flows, hca, shapes, GROUP_COUNT);

	if (error != 0)
		free(state);
	else
		hca->ethernet->steering = state;
	return error;
}

static int apply_rules(struct hca *hca, struct ethernet_steering *state,
		       const struct sluice_steering *steering, const struct ethernet_tap *tap)
{
	if (tap != NULL)
		want_tap(hca, state, tap, steering != NULL);
	if (steering != NULL) {
		hca_flows_want(&state->flows,
			       (struct flow_rule){ .group = TAP_REST, .next_table = VLAN_TABLE });
		want_vlans(&state->flows, steering);
		want_macs(&state->flows, steering);
		want_hashes(state, steering->hashes);
	}
	return hca_flows_apply(&state->flows);
}

static int drop_unused(struct hca *hca, struct ethernet_steering *state, bool steers, bool taps)
{
	int error = steers ? 0 : hca_rss_clear(hca, &state->rss);

	if (error == 0 && !taps && state->has_tap) {
		error = hca_release(hca, HW_CMD_DESTROY_TIR, state->tap_tir);
		state->has_tap = error != 0;
	}
	if (error != 0 || steers || taps)
		return error;
	error = hca_flows_clear(&state->flows);
	if (error != 0)
		return error;
	hca->multicast.frame_mac_count = 0;
	hca->ethernet->steering = NULL;
	hca_flows_free(&state->flows);
	free(state);
	return 0;
}

int hca_steer(struct sluice_device *device, const struct sluice_steering *steering,
	      const struct ethernet_tap *tap)
{
	struct hca *hca = hca_of(device);
	bool needs_state = steering != NULL || tap != NULL;
	int error = needs_state && hca->ethernet->steering == NULL ? make_state(hca) : 0;
	struct ethernet_steering *state = hca->ethernet->steering;

	if (state == NULL)
		return error;
	if (tap != NULL && !state->has_tap) {
		error = hca_tir_create_direct(hca, tap->queue, &state->tap_tir);
		state->has_tap = error == 0;
	}
	if (error == 0 && steering != NULL)
		error = hca_rss_set(hca, &state->rss, steering);
	if (error == 0)
		error = apply_rules(hca, state, steering, tap);
	if (error == 0)
		error = open_vport(hca, state, steering, tap);
	/* A failed device receives nothing whatever its rules, and must let go of its queues. */
	if (error != 0 && !hca->failed)
		return error;
	return drop_unused(hca, state, steering != NULL, tap != NULL);
}
