/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which frames reach which RQs. The first table feeds the tap, and only copies ARP, ICMP and IGMP
 * to it while the program steers frames too. The next three filter by VLAN, filter by MAC, and pick
 * a hash, as those of mlx5e_create_flow_steering() in Linux's core/en_fs.c do. They end in a TIR
 * for each way to hash a frame, and those share one table of RQs.
 */
#include <netinet/in.h>
#include <stdlib.h>

#include <rte_bitops.h>

#include "hca_ethernet.h"
#include "hca_flows.h"
#include "hca_port.h"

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

/* In the order of the SLUICE_STEERING_HASH_ bits. The TIR after them hashes no field. */
#define RSS_KINDS 6u
static const struct rss_kind {
	uint16_t type;
	uint8_t protocol; /* or 0 for any */
} rss_kinds[RSS_KINDS] = {
	{ RTE_ETHER_TYPE_IPV4, 0 },           { RTE_ETHER_TYPE_IPV4, IPPROTO_TCP },
	{ RTE_ETHER_TYPE_IPV4, IPPROTO_UDP }, { RTE_ETHER_TYPE_IPV6, 0 },
	{ RTE_ETHER_TYPE_IPV6, IPPROTO_TCP }, { RTE_ETHER_TYPE_IPV6, IPPROTO_UDP },
};

struct hca_steering {
	struct flows flows;
	bool has_table;
	bool has_tap;
	bool loops_back;
	bool tap_loops_back;
	uint32_t table;
	uint32_t tirs_made;
	uint32_t tirs[RSS_KINDS + 1];
	uint32_t tap_tir;
	/* What the vport is to let in, besides the groups of QPs. */
	bool wants_all_multicast;
	bool wants_everything;
	uint32_t group_count;
	uint8_t groups[SLUICE_FRAMES_MAX_GROUPS + SLUICE_STEERING_MAX_MACS][RTE_ETHER_ADDR_LEN];
};

static const uint8_t broadcast[RTE_ETHER_ADDR_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

/* The commands that make and that change it have the context in the same place. */
static int set_table(struct hca_core *core, struct hca_steering *state,
		     const struct sluice_steering *steering)
{
	uint8_t in[HW_SIZE(create_rqt_in) + ETHERNET_MOST_TABLE_ENTRIES * sizeof(rte_be32_t)] = {
		0
	};
	uint8_t *context = HW_AT(create_rqt_in, in, rqt_context);
	size_t bytes = HW_SIZE(create_rqt_in) + steering->table_size * sizeof(rte_be32_t);

	HW_SET(rqtc, context, rqt_actual_size, steering->table_size);
	for (size_t i = 0; i < steering->table_size; i++)
		hw_store_be32(HW_AT(rqtc, context, rq_num) + i * sizeof(rte_be32_t),
			      hca_ethq_of(steering->table[i])->number);
	if (state->has_table) {
		HW_SET(cmd_in, in, object, state->table);
		HW_SET(modify_rqt_in, in, bitmask, HW_MODIFY_RQT_LIST);
		return hca_command_in(core, HW_CMD_MODIFY_RQT, in, bytes, NULL);
	}
	HW_SET(rqtc, context, rqt_max_size, hca_ethernet_table_size(core));
	int error = hca_command_in(core, HW_CMD_CREATE_RQT, in, bytes, &state->table);

	state->has_table = error == 0;
	return error;
}

/* As mlx5e_refresh_tirs() in Linux's core/en_common.c. */
static int set_loopback(struct hca_core *core, uint32_t tir, bool loops_back)
{
	uint8_t in[HW_SIZE(modify_tir_in)] = { 0 };

	HW_SET(cmd_in, in, object, tir);
	HW_SET(modify_tir_in, in, bitmask, HW_MODIFY_TIR_LOOPBACK);
	HW_SET(tirc, HW_AT(modify_tir_in, in, ctx), self_lb_block,
	       loops_back ? HW_TIR_HEARS_OWN_UNICAST : 0);
	return hca_command_in(core, HW_CMD_MODIFY_TIR, in, sizeof(in), NULL);
}

/* Makes it or changes it, as mlx5e_tir_builder_build_rss() in Linux's core/en/tir.c. */
static int set_tir(const struct hca_ethernet *ethernet, struct hca_steering *state, uint32_t index,
		   const uint8_t *key, bool loops_back)
{
	uint8_t in[HW_SIZE(create_tir_in)] = { 0 };
	uint8_t *context = HW_AT(create_tir_in, in, ctx);

	/* With no field, it picks the first RQ. DPDK's mlx5_devx_tir_attr_set() does the same. */
	HW_SET(tirc, context, rx_hash_fn, HW_HASH_TOEPLITZ);
	memcpy(HW_AT(tirc, context, rx_hash_toeplitz_key), key, HW_HASH_KEY_BYTES);
	if (index < RSS_KINDS) {
		const struct rss_kind *kind = &rss_kinds[index];
		uint8_t *select = HW_AT(tirc, context, rx_hash_field_selector_outer);

		HW_SET(rx_hash_field_select, select, l3_prot_type,
		       kind->type == RTE_ETHER_TYPE_IPV6);
		HW_SET(rx_hash_field_select, select, l4_prot_type, kind->protocol == IPPROTO_UDP);
		HW_SET(rx_hash_field_select, select, selected_fields,
		       HW_HASH_SOURCE_IP | HW_HASH_DESTINATION_IP |
			       (kind->protocol != 0 ? HW_HASH_SOURCE_PORT | HW_HASH_DESTINATION_PORT
						    : 0));
	}
	if (index < state->tirs_made) {
		HW_SET(cmd_in, in, object, state->tirs[index]);
		HW_SET(modify_tir_in, in, bitmask, HW_MODIFY_TIR_HASH);
		int error = hca_command_in(ethernet->core, HW_CMD_MODIFY_TIR, in, sizeof(in), NULL);

		return error != 0 || loops_back == state->loops_back
			       ? error
			       : set_loopback(ethernet->core, state->tirs[index], loops_back);
	}
	HW_SET(tirc, context, self_lb_block, loops_back ? HW_TIR_HEARS_OWN_UNICAST : 0);
	HW_SET(tirc, context, disp_type, HW_TIR_INDIRECT);
	HW_SET(tirc, context, indirect_table, state->table);
	HW_SET(tirc, context, transport_domain, ethernet->transport_domain);
	int error = hca_command_in(ethernet->core, HW_CMD_CREATE_TIR, in, sizeof(in),
				   &state->tirs[index]);

	state->tirs_made += error == 0;
	return error;
}

static int create_tap_tir(const struct hca_ethernet *ethernet, const struct sluice_ethq *queue,
			  bool loops_back, uint32_t *tir)
{
	uint8_t in[HW_SIZE(create_tir_in)] = { 0 };
	uint8_t *context = HW_AT(create_tir_in, in, ctx);

	HW_SET(tirc, context, disp_type, HW_TIR_DIRECT);
	HW_SET(tirc, context, inline_rqn, hca_ethq_of(queue)->number);
	HW_SET(tirc, context, self_lb_block, loops_back ? HW_TIR_HEARS_OWN_UNICAST : 0);
	HW_SET(tirc, context, transport_domain, ethernet->transport_domain);
	return hca_command_in(ethernet->core, HW_CMD_CREATE_TIR, in, sizeof(in), tir);
}

/* The tap's copies include the frames that loop back, if steering asks for those. */
static int set_tap_loopback(struct hca_core *core, struct hca_steering *state, bool loops_back)
{
	if (loops_back == state->tap_loops_back || !HCA_ETHERNET_CAP(core, self_lb_en_modifiable))
		return 0;
	int error = set_loopback(core, state->tap_tir, loops_back);

	if (error == 0)
		state->tap_loops_back = loops_back;
	return error;
}

static void want_for(struct flows *flows, const uint8_t *mac, struct flow_rule rule)
{
	memcpy(rule.destination, mac, sizeof(rule.destination));
	hca_flows_want(flows, rule);
}

static void tap_mac(struct hca_steering *state, const uint8_t *mac, bool shared)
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

static void want_hashes(struct hca_steering *state, uint32_t hashes)
{
	for (uint32_t i = 0; i < RSS_KINDS; i++) {
		const struct rss_kind *kind = &rss_kinds[i];
		struct flow_rule rule = { .group = kind->protocol != 0 ? HASH_TRANSPORT
								       : HASH_NETWORK,
					  .type = kind->type,
					  .protocol = kind->protocol,
					  .has_tir = true,
					  .tir = state->tirs[i] };

		if (hashes >> i & 1)
			hca_flows_want(&state->flows, rule);
	}
	hca_flows_want(&state->flows, (struct flow_rule){ .group = HASH_NONE,
							  .has_tir = true,
							  .tir = state->tirs[RSS_KINDS] });
}

/* Adds a MAC to the vport's list unless it is there. False if the list is full. */
static bool list_mac(uint8_t *in, uint32_t capacity, const uint8_t *mac)
{
	uint32_t count = HW_GET(nic_vport_context, VPORT_CONTEXT(in), allowed_list_size);

	for (uint32_t i = 0; i < count; i++) {
		if (memcmp(VPORT_MAC(in, i), mac, RTE_ETHER_ADDR_LEN) == 0)
			return true;
	}
	if (count == capacity)
		return false;
	memcpy(VPORT_MAC(in, count), mac, RTE_ETHER_ADDR_LEN);
	VPORT_SET(in, allowed_list_size, count + 1);
	return true;
}

/*
 * The e-switch gives a function only the groups on its list, broadcast among them, or all of them
 * if it asks. Firmware with no e-switch may refuse the list, and mlx5e_vport_context_update() in
 * Linux's core/en_fs.c goes on without it too.
 */
void hca_list_multicast(struct sluice_device *device)
{
	struct hca_ethernet *ethernet = hca_ethernet_of(device);
	const struct hca_steering *state = ethernet->steering;
	struct hca_core *core = ethernet->core;
	uint32_t capacity =
		1u << RTE_MIN(HCA_CAP(core, log_max_current_mc_list), HCA_MOST_LOG_MACS);
	uint8_t in[VPORT_LIST_BYTES(1u << HCA_MOST_LOG_MACS)] = { 0 };
	uint8_t out[HW_SIZE(cmd_out)];
	const struct membership *membership;

	if (core->failed)
		return;
	bool everything = state != NULL && state->wants_everything;
	bool all = everything || (state != NULL && state->wants_all_multicast);

	list_mac(in, capacity, broadcast);
	for (uint32_t i = 0; state != NULL && i < state->group_count; i++)
		all |= !list_mac(in, capacity, state->groups[i]);
	LIST_FOREACH (membership, &device->memberships, link)
		all |= !list_mac(in, capacity, membership->mac);
	uint32_t count = HW_GET(nic_vport_context, VPORT_CONTEXT(in), allowed_list_size);

	VPORT_SELECT(in, addresses_list);
	VPORT_SET(in, allowed_list_type, HW_LIST_MULTICAST);
	if (hca_command_try(core, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, VPORT_LIST_BYTES(count), out,
			    sizeof(out)) != 0)
		LOG_INFO_LINE("%s did not take a list of %u multicast groups", core->name, count);
	if (all == ethernet->takes_all_multicast && everything == ethernet->takes_everything)
		return;
	/* In a command of its own, as in Linux, so that a refused list does not take it along. */
	memset(in, 0, VPORT_BYTES);
	VPORT_SELECT(in, promisc);
	VPORT_SET(in, promisc_mc, all);
	VPORT_SET(in, promisc_all, everything);
	if (hca_command_try(core, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, VPORT_BYTES, out,
			    sizeof(out)) != 0) {
		LOG_INFO_LINE("%s did not change which frames it lets in", core->name);
		return;
	}
	ethernet->takes_all_multicast = all;
	ethernet->takes_everything = everything;
}

/* The vport must let in whatever the tables are to see. */
static int open_vport(struct sluice_device *device, struct hca_steering *state,
		      const struct sluice_steering *steering, const struct ethernet_tap *tap)
{
	uint8_t unicast[SLUICE_STEERING_MAX_MACS][RTE_ETHER_ADDR_LEN] = { 0 };
	uint32_t flags = steering != NULL ? steering->flags : 0;
	uint32_t groups = 0, others = 0;

	for (uint32_t i = 0; tap != NULL && i < tap->group_count; i++)
		memcpy(state->groups[groups++], tap->groups[i], RTE_ETHER_ADDR_LEN);
	for (uint32_t i = 0; steering != NULL && i < steering->mac_count; i++) {
		const uint8_t *mac = steering->macs[i];

		if (mac[0] & RTE_ETHER_GROUP_ADDR)
			memcpy(state->groups[groups++], mac, RTE_ETHER_ADDR_LEN);
		else if (memcmp(mac, device->attr.mac, RTE_ETHER_ADDR_LEN) != 0)
			memcpy(unicast[others++], mac, RTE_ETHER_ADDR_LEN);
	}
	int listed = hca_port_list_unicast(hca_ethernet_of(device)->core, unicast[0], others);

	state->group_count = groups;
	state->wants_all_multicast = flags & SLUICE_STEERING_ALL_MULTICAST;
	state->wants_everything = (flags & SLUICE_STEERING_PROMISCUOUS) || listed < (int)others;
	hca_list_multicast(device);
	return RTE_MIN(listed, 0);
}

static int drop_unused(struct hca_ethernet *ethernet, bool steers, bool taps)
{
	struct hca_steering *state = ethernet->steering;
	struct hca_core *core = ethernet->core;
	int error = 0;

	while (error == 0 && !steers && state->tirs_made > 0) {
		error = hca_release(core, HW_CMD_DESTROY_TIR, state->tirs[state->tirs_made - 1]);
		state->tirs_made -= error == 0;
	}
	if (error == 0 && !steers && state->has_table) {
		error = hca_release(core, HW_CMD_DESTROY_RQT, state->table);
		state->has_table = error != 0;
	}
	if (error == 0 && !taps && state->has_tap) {
		error = hca_release(core, HW_CMD_DESTROY_TIR, state->tap_tir);
		state->has_tap = error != 0;
	}
	if (error != 0 || steers || taps)
		return error;
	error = hca_flows_clear(&state->flows);
	if (error != 0)
		return error;
	ethernet->steering = NULL;
	hca_flows_free(&state->flows);
	free(state);
	return 0;
}

#define MATCHES(core, how, field) \
	HW_GET(flow_table_fields_supported, \
	       HW_AT(flow_table_prop_layout, HCA_TABLE_CAPS(core), how), field)

/* Comes before any change, so that a refusal leaves the rules as they were. */
static int check_capabilities(const struct hca_ethernet *ethernet,
			      const struct sluice_steering *steering, bool taps)
{
	const struct hca_steering *state = ethernet->steering;
	const struct hca_core *core = ethernet->core;
	const bool steers = steering != NULL;
	const uint32_t largest =
		hca_flows_table_size(shapes, GROUP_COUNT, steers ? VLAN_TABLE : TAP_TABLE);
	const struct {
		bool is_needed;
		bool is_there;
		const char *name;
		const char *purpose;
	} needs[] = {
		{ true, HCA_TABLE_CAP(core, ft_support), "ft_support", "receive frames" },
		{ true, HCA_TABLE_CAP(core, log_max_ft_size) >= rte_log2_u32(largest),
		  "log_max_ft_size", "hold its rules" },
		{ true, MATCHES(core, ft_field_support, outer_dmac), "outer_dmac", "match MACs" },
		{ true, MATCHES(core, ft_field_support, outer_ether_type), "outer_ether_type",
		  "match EtherTypes" },
		{ true, MATCHES(core, ft_field_support, outer_ip_protocol), "outer_ip_protocol",
		  "match IP protocols" },
		{ steers, HCA_TABLE_CAP(core, max_ft_level) >= HASH_TABLE, "max_ft_level",
		  "chain four tables" },
		{ steers, MATCHES(core, ft_field_bitmask_support, outer_dmac), "outer_dmac",
		  "match multicast" },
		{ steers, MATCHES(core, ft_field_support, outer_first_vid), "outer_first_vid",
		  "match VLANs" },
		{ steers, MATCHES(core, ft_field_support, outer_frag), "outer_frag",
		  "match fragments" },
		{ steers && taps,
		  HW_GET(flow_table_nic_cap, core->caps.flow_tables, nic_rx_multi_path_tirs),
		  "nic_rx_multi_path_tirs", "give ARP to both its neighbours and its queues" },
		{ steers && state != NULL && state->tirs_made > 0 &&
			  state->loops_back != ((steering->flags & SLUICE_STEERING_LOOPBACK) != 0),
		  HCA_ETHERNET_CAP(core, self_lb_en_modifiable), "self_lb_en_modifiable",
		  "change loopback while it steers" },
	};

	for (size_t i = 0; (steers || taps) && i < RTE_DIM(needs); i++) {
		if (needs[i].is_needed && !needs[i].is_there)
			return FAIL(EOPNOTSUPP,
				    "%s cannot %s, as its capability %s says: update its firmware",
				    core->name, needs[i].purpose, needs[i].name);
	}
	return 0;
}

int hca_steer(struct sluice_device *device, const struct sluice_steering *steering,
	      const struct ethernet_tap *tap)
{
	struct hca_ethernet *ethernet = hca_ethernet_of(device);
	struct hca_steering *state = ethernet->steering;
	struct hca_core *core = ethernet->core;
	bool loops_back = steering != NULL && (steering->flags & SLUICE_STEERING_LOOPBACK);
	int error = check_capabilities(ethernet, steering, tap != NULL);

	if (error != 0 || (state == NULL && steering == NULL && tap == NULL))
		return error;
	if (state == NULL) {
		state = calloc(1, sizeof(*state));
		if (state == NULL)
			return FAIL(ENOMEM, "no memory for steering");
		error = hca_flows_init(&state->flows, core, shapes, GROUP_COUNT);
		if (error != 0) {
			free(state);
			return error;
		}
		ethernet->steering = state;
	}
	/* First what the rules lead to, then the rules, and then the vport that feeds them. */
	if (tap != NULL && !state->has_tap) {
		error = create_tap_tir(ethernet, tap->queue, loops_back, &state->tap_tir);
		state->has_tap = error == 0;
		state->tap_loops_back = loops_back;
	}
	if (error == 0 && tap != NULL)
		error = set_tap_loopback(core, state, loops_back);
	if (error == 0 && steering != NULL) {
		error = set_table(core, state, steering);
		for (uint32_t i = 0; error == 0 && i < RTE_DIM(state->tirs); i++)
			error = set_tir(ethernet, state, i, steering->key, loops_back);
		state->loops_back = loops_back;
	}
	if (error == 0 && tap != NULL) {
		tap_mac(state, device->attr.mac, steering != NULL);
		tap_mac(state, broadcast, steering != NULL);
		for (uint32_t i = 0; i < tap->group_count; i++)
			tap_mac(state, tap->groups[i], steering != NULL);
	}
	if (error == 0 && steering != NULL) {
		hca_flows_want(&state->flows,
			       (struct flow_rule){ .group = TAP_REST, .next_table = VLAN_TABLE });
		want_vlans(&state->flows, steering);
		want_macs(&state->flows, steering);
		want_hashes(state, steering->hashes);
	}
	if (error == 0)
		error = hca_flows_apply(&state->flows);
	if (error == 0)
		error = open_vport(device, state, steering, tap);
	/* A failed device receives nothing whatever its rules, and must let go of its queues. */
	if (error != 0 && !core->failed)
		return error;
	return drop_unused(ethernet, steering != NULL, tap != NULL);
}
