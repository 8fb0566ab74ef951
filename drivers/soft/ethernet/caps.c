/* SPDX-License-Identifier: BSD-3-Clause */
/* What the Ethernet queues and the flow tables can do. */
#include "ethernet/flow.h"

#define LOG_MAX_SEGMENTED_BYTES 18

void soft_describe_ethernet(uint8_t *caps)
{
#define GENERAL(field, value) HW_SET(cmd_hca_cap, caps, field, value)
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
}

void soft_describe_offloads(uint8_t *caps)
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

void soft_describe_flow_tables(uint8_t *caps)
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
