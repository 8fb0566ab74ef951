/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device says it can do, and the few choices that it leaves to the driver. */
#include <rte_cycles.h>

#include "command.h"
#include "flow.h"
#include "hw_regs.h"
#include "qp.h"

#define LOG_MAX_FAST_LIST 16
/* A UMR runs only when all before it has completed. */
#define UMR_FENCE_NONE 2
#define LOG_MAX_SEGMENTED_BYTES 18

#define GENERAL(field, value) HW_SET(cmd_hca_cap, caps, field, value)

static void describe_limits(uint8_t *caps)
{
	GENERAL(log_max_qp, SOFT_LOG_MAX_QPS);
	GENERAL(log_max_qp_sz, SOFT_LOG_MAX_QUEUE_DEPTH);
	GENERAL(log_max_cq, SOFT_LOG_MAX_CQS);
	GENERAL(log_max_cq_sz, SOFT_LOG_MAX_CQ_DEPTH);
	GENERAL(log_max_eq, SOFT_LOG_MAX_EQS);
	GENERAL(log_max_eq_sz, SOFT_LOG_MAX_EQ_DEPTH);
	GENERAL(log_max_mkey, SOFT_LOG_MAX_MKEYS);
	GENERAL(log_max_mrw_sz, 64);
	GENERAL(log_max_pd, SOFT_LOG_MAX_PDS);
	GENERAL(log_max_umem, SOFT_LOG_MAX_UMEMS);
	GENERAL(log_max_uctx, SOFT_LOG_MAX_USER_CONTEXTS);
	GENERAL(log_max_ra_req_qp, SOFT_LOG_MAX_READS);
	GENERAL(log_max_ra_res_qp, SOFT_LOG_MAX_READS);
	GENERAL(log_max_msg, rte_log2_u32(ROCE_MAX_MESSAGE));
	GENERAL(max_wqe_sz_sq, SOFT_MAX_SEND_WQE_BYTES);
	GENERAL(max_wqe_sz_rq, SOFT_MAX_RECEIVE_WQE_BYTES);
	GENERAL(max_qp_cnt, SOFT_COUNTER_SET_COUNT - 1);
}

static void describe_rdma(uint8_t *caps)
{
	GENERAL(roce, 1);
	GENERAL(rc, 1);
	GENERAL(uc, 1);
	GENERAL(ud, 1);
	GENERAL(xrc, 1);
	GENERAL(dct, 1);
	GENERAL(log_max_ra_req_dc, SOFT_LOG_MAX_READS);
	GENERAL(log_max_ra_res_dc, SOFT_LOG_MAX_READS);
	GENERAL(max_wqe_sz_sq_dc, SOFT_MAX_SEND_WQE_BYTES);
	GENERAL(log_max_mcg, SOFT_LOG_MAX_GROUPS);
	GENERAL(max_qp_mcg, SOFT_MAX_GROUP_MEMBERS);
	GENERAL(block_lb_mc, 1);
	GENERAL(set_deth_sqpn, 1);
	GENERAL(atomic, 1);
	GENERAL(cd, 1);
	GENERAL(sctr_data_cqe, 1);
	GENERAL(log_max_srq, SOFT_LOG_MAX_SRQS);
	GENERAL(log_max_rmp, SOFT_LOG_MAX_SRQS);
	GENERAL(log_max_srq_sz, SOFT_LOG_MAX_QUEUE_DEPTH);
	GENERAL(log_max_xrcd, SOFT_LOG_MAX_XRCDS);
	GENERAL(imaicl, 1); /* memory windows */
	GENERAL(max_indirection, 1);
	GENERAL(log_max_klm_list_size, LOG_MAX_FAST_LIST);
	GENERAL(umr_extended_translation_offset, 1);
	GENERAL(umr_fence, UMR_FENCE_NONE);
}

static void describe_ethernet(uint8_t *caps)
{
	GENERAL(eth_net_offloads, 1);
	GENERAL(nic_flow_table, 1);
	GENERAL(disable_local_lb_mc, 1);
	GENERAL(log_max_transport_domain, SOFT_LOG_MAX_TRANSPORT_DOMAINS);
	GENERAL(log_max_tis, SOFT_LOG_MAX_TISES);
	GENERAL(log_max_sq, SOFT_LOG_MAX_QPS);
	GENERAL(log_max_rq, SOFT_LOG_MAX_RQS);
	GENERAL(log_max_wq_sz, SOFT_LOG_MAX_QUEUE_DEPTH);
	GENERAL(log_max_tir, SOFT_LOG_MAX_TIRS);
	GENERAL(log_max_rqt, SOFT_LOG_MAX_RQTS);
	GENERAL(log_max_rqt_size, SOFT_LOG_MAX_RQT_SIZE);
	GENERAL(log_max_current_uc_list, SOFT_LOG_MAX_LISTED);
	GENERAL(log_max_current_mc_list, SOFT_LOG_MAX_LISTED);
	GENERAL(log_max_vlan_list, SOFT_LOG_MAX_LISTED);
	GENERAL(log_max_l2_table, SOFT_LOG_MAX_L2_ENTRIES);
}

static void describe_qos(uint8_t *caps)
{
	GENERAL(vport_group_manager, 1);
	GENERAL(qos, 1);
	GENERAL(ets, 1);
	GENERAL(qcam_reg, 1);
	GENERAL(cc_query_allowed, 1);
	GENERAL(cc_modify_allowed, 1);
}

static void describe_offloads(uint8_t *caps)
{
#define OFFLOAD(field, value) HW_SET(per_protocol_networking_offload_caps, caps, field, value)
	OFFLOAD(csum_cap, 1);
	OFFLOAD(cqe_checksum_full, 1);
	OFFLOAD(vlan_cap, 1);
	OFFLOAD(wqe_vlan_insert, 1);
	OFFLOAD(self_lb_en_modifiable, 1);
	OFFLOAD(max_lso_cap, LOG_MAX_SEGMENTED_BYTES);
	OFFLOAD(wqe_inline_mode, HW_INLINE_NOT_REQUIRED);
	OFFLOAD(rss_ind_tbl_cap, SOFT_LOG_MAX_RQT_SIZE);
}

static void describe_fields(uint8_t *fields)
{
#define MATCHES(field) HW_SET(flow_table_fields_supported, fields, outer_##field, 1)
	MATCHES(dmac);
	MATCHES(smac);
	MATCHES(ether_type);
	MATCHES(first_prio);
	MATCHES(first_cfi);
	MATCHES(first_vid);
	MATCHES(ip_version);
	MATCHES(ipv4_ttl);
	MATCHES(sip);
	MATCHES(dip);
	MATCHES(frag);
	MATCHES(ip_protocol);
	MATCHES(ip_ecn);
	MATCHES(ip_dscp);
	MATCHES(udp_sport);
	MATCHES(udp_dport);
	MATCHES(tcp_sport);
	MATCHES(tcp_dport);
	MATCHES(tcp_flags);
}

static void describe_flow_tables(uint8_t *caps)
{
	uint8_t *receive = HW_AT(flow_table_nic_cap, caps, flow_table_properties_nic_receive);

	HW_SET(flow_table_nic_cap, caps, nic_rx_multi_path_tirs, 1);
	HW_SET(flow_table_nic_cap, caps, nic_rx_multi_path_tirs_fts, 1);
#define TABLES(field, value) HW_SET(flow_table_prop_layout, receive, field, value)
	TABLES(ft_support, 1);
	TABLES(flow_modify_en, 1);
	TABLES(modify_root, 1);
	TABLES(reset_root_to_default, 1);
	TABLES(identified_miss_table_mode, 1);
	TABLES(flow_table_modify, 1);
	TABLES(max_ft_level, UINT8_MAX);
	TABLES(log_max_ft_size, SOFT_LOG_MAX_FLOW_TABLE_SIZE);
	TABLES(log_max_ft_num, SOFT_LOG_MAX_FLOW_TABLES);
	TABLES(log_max_flow, SOFT_LOG_MAX_FLOW_ENTRIES);
	TABLES(log_max_destination, SOFT_LOG_MAX_FLOW_DESTINATIONS);
	describe_fields(HW_AT(flow_table_prop_layout, receive, ft_field_support));
	describe_fields(HW_AT(flow_table_prop_layout, receive, ft_field_bitmask_support));
}

static void describe_general(uint8_t *caps)
{
	describe_limits(caps);
	describe_rdma(caps);
	describe_ethernet(caps);
	describe_qos(caps);
	GENERAL(port_type, HW_PORT_TYPE_ETHERNET);
	GENERAL(num_ports, 1);
	GENERAL(umem_uid_0, 1);
	GENERAL(cq_oi, 1);
	GENERAL(cq_resize, 1);
	GENERAL(cq_moderation, 1);
	GENERAL(cqe_version, 1);
	GENERAL(local_ca_ack_delay, 12);
	GENERAL(vport_counters, 1);
	GENERAL(out_of_seq_cnt, 1);
	GENERAL(retransmission_q_counters, 1);
	GENERAL(fast_teardown, 1);
	GENERAL(force_teardown, 1);
	GENERAL(uar_4k, 1);
	GENERAL(uar_sz, rte_log2_u32(SOFT_BAR_BYTES >> 20));
	GENERAL(num_of_uars_per_page, 1);
	GENERAL(log_pg_sz, HW_PAGE_SHIFT);
	GENERAL(log_bf_reg_size, rte_log2_u32(2 * HW_UAR_BLUEFLAME_BUFFER));
	GENERAL(device_frequency_khz, rte_get_tsc_hz() / 1000);
	GENERAL(device_frequency_mhz, rte_get_tsc_hz() / 1000000);
}

static void describe_roce(uint8_t *caps)
{
	HW_SET(roce_cap, caps, sw_r_roce_src_udp_port, 1);
	HW_SET(roce_cap, caps, l3_type, HW_ROCE_HAS_GRH | HW_ROCE_HAS_IPV4 | HW_ROCE_HAS_IPV6);
	HW_SET(roce_cap, caps, roce_version, 1 << HW_ROCE_VERSION_2);
	HW_SET(roce_cap, caps, r_roce_dest_udp_port, ROCE_UDP_PORT);
	HW_SET(roce_cap, caps, r_roce_min_src_udp_port, ROCE_FIRST_SOURCE_PORT);
	HW_SET(roce_cap, caps, r_roce_max_src_udp_port, UINT16_MAX);
	HW_SET(roce_cap, caps, roce_address_table_size, SOFT_ADDRESSES);
}

static void describe_atomics(uint8_t *caps)
{
	HW_SET(atomic_caps, caps, supported_atomic_req_8B_endianness_mode_1, 1);
	HW_SET(atomic_caps, caps, atomic_operations, HW_ATOMIC_COMPARE_SWAP | HW_ATOMIC_FETCH_ADD);
	HW_SET(atomic_caps, caps, atomic_size_qp, HW_ATOMIC_SIZE_8);
	HW_SET(atomic_caps, caps, atomic_size_dc, HW_ATOMIC_SIZE_8);
}

void soft_describe_caps(struct soft_profile *profile)
{
	describe_general(profile->caps[HW_CAP_GENERAL]);
	describe_offloads(profile->caps[HW_CAP_ETHERNET]);
	describe_atomics(profile->caps[HW_CAP_ATOMIC]);
	describe_roce(profile->caps[HW_CAP_ROCE]);
	describe_flow_tables(profile->caps[HW_CAP_FLOW_TABLE]);
}

void soft_reset_caps(struct soft_hca *hca)
{
	memcpy(hca->function.general_caps, hca->profile.caps[HW_CAP_GENERAL],
	       sizeof(hca->function.general_caps));
	/* A driver with larger pages may turn it on. With 4 KiB pages it changes nothing. */
	HW_SET(cmd_hca_cap, hca->function.general_caps, uar_4k, 0);
}

static int query_hca_cap(struct soft_command *command)
{
	const struct soft_function *function = &command->hca->function;
	uint8_t *caps = HW_AT(query_hca_cap_out, command->out, capability);
	bool current = command->modifier & HW_CAP_CURRENT;
	const struct soft_profile *profile = &command->hca->profile;

	if (command->modifier >> 1 < SOFT_CAP_PAGES)
		memcpy(caps, profile->caps[command->modifier >> 1], SOFT_CAP_PAGE_BYTES);
	switch (command->modifier >> 1) {
	case HW_CAP_GENERAL:
		if (current)
			memcpy(caps, function->general_caps, sizeof(function->general_caps));
		return HW_STATUS_OK;
	case HW_CAP_ETHERNET:
	case HW_CAP_FLOW_TABLE:
	case HW_CAP_QOS:    /* of packet pacing and the e-switch, which it lacks */
	case HW_CAP_PAGING: /* it has none, but rdma-core asks all the same */
		return HW_STATUS_OK;
	case HW_CAP_ROCE:
		if (current)
			HW_SET(roce_cap, caps, sw_r_roce_src_udp_port,
			       function->driver_sets_source_port);
		return HW_STATUS_OK;
	case HW_CAP_ATOMIC:
		HW_SET(atomic_caps, caps, atomic_req_8B_endianness_mode,
		       command->hca->roce.atomic_results_in_host_order);
		return HW_STATUS_OK;
	case HW_CAP_ESWITCH_FLOW_TABLE:
	case HW_CAP_ESWITCH: /* its switch has only this function, and so no features */
		if (!SOFT_CAP(profile, eswitch_manager))
			return REFUSE(command, BAD_PARAMETER, "it needs eswitch_manager");
		return HW_STATUS_OK;
	default:
		return REFUSE(command, BAD_PARAMETER, "no capability page %u",
			      command->modifier >> 1);
	}
}

/* Like a card, it takes the fields that can be set and ignores the rest. */
static int set_general(struct soft_command *command, const uint8_t *wanted)
{
	uint8_t *caps = command->hca->function.general_caps;
	const uint32_t log_max_qp = SOFT_CAP(&command->hca->profile, log_max_qp);

	if (HW_GET(cmd_hca_cap, wanted, log_max_qp) > log_max_qp ||
	    HW_GET(cmd_hca_cap, wanted, cmdif_checksum) != 0 ||
	    HW_GET(cmd_hca_cap, wanted, log_uar_page_sz) != 0)
		return REFUSE(command, BAD_PARAMETER,
			      "it has 2^%u QPs, 4 KiB UAR pages and no command checksums",
			      log_max_qp);
	GENERAL(log_max_qp, HW_GET(cmd_hca_cap, wanted, log_max_qp));
	GENERAL(uar_4k, HW_GET(cmd_hca_cap, wanted, uar_4k));
	return HW_STATUS_OK;
}

static int set_hca_cap(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;
	const uint8_t *wanted = HW_AT(set_hca_cap_in, command->in, capability);

	if (function->phase == SOFT_RUNNING || HW_GET(set_hca_cap_in, command->in, other_function))
		return REFUSE(command, BAD_SYSTEM_STATE,
			      "a function sets its own, before INIT_HCA");
	switch (command->modifier >> 1) {
	case HW_CAP_GENERAL:
		return set_general(command, wanted);
	case HW_CAP_ROCE:
		function->driver_sets_source_port =
			HW_GET(roce_cap, wanted, sw_r_roce_src_udp_port);
		return HW_STATUS_OK;
	case HW_CAP_ATOMIC:
		command->hca->roce.atomic_results_in_host_order =
			HW_GET(atomic_caps, wanted, atomic_req_8B_endianness_mode) == 1;
		return HW_STATUS_OK;
	default:
		return REFUSE(command, BAD_PARAMETER, "page %u cannot be set",
			      command->modifier >> 1);
	}
}

const struct soft_command_entry soft_cap_commands[] = {
	{ HW_CMD_QUERY_HCA_CAP, .run = query_hca_cap, .out = HW_SIZE(query_hca_cap_out),
	  .earliest = SOFT_ENABLED },
	{ HW_CMD_SET_HCA_CAP, .run = set_hca_cap, .in = HW_SIZE(set_hca_cap_in),
	  .earliest = SOFT_ENABLED },
	{ 0 },
};
