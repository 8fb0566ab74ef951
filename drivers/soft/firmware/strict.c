/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a strict profile refuses before a command's handler sees it. Most rules say that a command,
 * or a field of it, needs a capability, and Linux or DPDK checks that capability in the same place.
 * The rest refuse what neither of those drivers ever sends. Real firmware may be more forgiving.
 */
#include "command.h"
#include "hw_models.h"
#include "qp.h"

enum condition {
	ALWAYS,
	IF_SET,
	IF_EQUAL,
	AT_MOST, /* the field may not exceed the capability */
};

struct rule {
	uint16_t opcode;
	enum condition condition;
	uint32_t offset; /* of the field in the command, in bits */
	uint32_t bits;
	uint32_t value; /* for IF_EQUAL */
	enum hw_cap_page page;
	uint32_t cap_offset;
	uint32_t cap_bits;
	const char *cap_name;
};

#define OFFSET(layout, field) ((uint32_t)hw_offset_##layout##__##field)
#define AT(start, layout, field) \
	.offset = (start) + OFFSET(layout, field), .bits = hw_bits_##layout##__##field
#define CAP(which, start, layout, field) \
	.page = HW_CAP_##which, .cap_offset = (start) + OFFSET(layout, field), \
	.cap_bits = hw_bits_##layout##__##field, .cap_name = #field

#define HEADER(field) AT(0, cmd_in, field)
/* CREATE_QP and the transitions have the context in the same place. */
#define QP(field) AT(OFFSET(create_qp_in, qpc), qpc, field)
#define CQ(field) AT(OFFSET(create_cq_in, cq_context), cqc, field)
#define TABLE(field) AT(OFFSET(create_flow_table_in, flow_table_context), flow_table_context, field)
#define MATCH(field) AT(OFFSET(create_flow_group_in, match_criteria), fte_match_set_lyr_2_4, field)
#define VPORT(field) \
	AT(OFFSET(modify_nic_vport_context_in, field_select), modify_nic_vport_field_select, field)
#define IS(number) .condition = IF_EQUAL, .value = (number)
#define SET .condition = IF_SET
#define WITHIN .condition = AT_MOST

#define RECEIVE_TABLES OFFSET(flow_table_nic_cap, flow_table_properties_nic_receive)
#define GENERAL(field) CAP(GENERAL, 0, cmd_hca_cap, field)
#define OFFLOAD(field) CAP(ETHERNET, 0, per_protocol_networking_offload_caps, field)
#define TABLES(field) CAP(FLOW_TABLE, RECEIVE_TABLES, flow_table_prop_layout, field)
#define MATCHES(field) \
	CAP(FLOW_TABLE, RECEIVE_TABLES + OFFSET(flow_table_prop_layout, ft_field_support), \
	    flow_table_fields_supported, field)

static const struct rule rules[] = {
	{ HW_CMD_QUERY_HCA_CAP, HEADER(op_mod), IS(HW_CAP_ETHERNET << 1 | HW_CAP_CURRENT),
	  GENERAL(eth_net_offloads) },
	{ HW_CMD_QUERY_HCA_CAP, HEADER(op_mod), IS(HW_CAP_ATOMIC << 1 | HW_CAP_CURRENT),
	  GENERAL(atomic) },
	{ HW_CMD_QUERY_HCA_CAP, HEADER(op_mod), IS(HW_CAP_FLOW_TABLE << 1 | HW_CAP_CURRENT),
	  GENERAL(nic_flow_table) },
	{ HW_CMD_SET_HCA_CAP, HEADER(op_mod), IS(HW_CAP_ATOMIC << 1),
	  CAP(ATOMIC, 0, atomic_caps, supported_atomic_req_8B_endianness_mode_1) },
	{ HW_CMD_SET_HCA_CAP, HEADER(op_mod), IS(HW_CAP_ROCE << 1),
	  CAP(ROCE, 0, roce_cap, sw_r_roce_src_udp_port) },
	{ HW_CMD_TEARDOWN_HCA, AT(0, teardown_hca_in, profile), IS(HW_TEARDOWN_FORCE),
	  GENERAL(force_teardown) },
	{ HW_CMD_TEARDOWN_HCA, AT(0, teardown_hca_in, profile), IS(HW_TEARDOWN_FAST),
	  GENERAL(fast_teardown) },
	{ HW_CMD_CREATE_UCTX, GENERAL(log_max_uctx) },
	{ HW_CMD_CREATE_UMEM, GENERAL(log_max_umem) },
	{ HW_CMD_ALLOC_Q_COUNTER, GENERAL(max_qp_cnt) },
	{ HW_CMD_QUERY_Q_COUNTER, GENERAL(max_qp_cnt) },
	{ HW_CMD_QUERY_VPORT_COUNTER, GENERAL(vport_counters) },
	{ HW_CMD_MODIFY_NIC_VPORT_CONTEXT, VPORT(disable_mc_local_lb), SET,
	  GENERAL(disable_local_lb_mc) },

	{ HW_CMD_CREATE_CQ, CQ(oi), SET, GENERAL(cq_oi) },
	{ HW_CMD_CREATE_CQ, CQ(log_cq_size), WITHIN, GENERAL(log_max_cq_sz) },
	{ HW_CMD_MODIFY_CQ, HEADER(op_mod), IS(HW_MODIFY_CQ_FIELDS), GENERAL(cq_moderation) },
	{ HW_CMD_MODIFY_CQ, HEADER(op_mod), IS(HW_MODIFY_CQ_RESIZE), GENERAL(cq_resize) },
	{ HW_CMD_CREATE_RMP, GENERAL(log_max_srq) },
	{ HW_CMD_ALLOC_XRCD, GENERAL(xrc) },
	{ HW_CMD_CREATE_XRC_SRQ, GENERAL(xrc) },
	{ HW_CMD_CREATE_DCT, GENERAL(dct) },
	{ HW_CMD_ATTACH_TO_MCG, GENERAL(max_qp_mcg) },

	{ HW_CMD_CREATE_QP, QP(st), IS(HW_SERVICE_UC), GENERAL(uc) },
	{ HW_CMD_CREATE_QP, QP(st), IS(HW_SERVICE_UD), GENERAL(ud) },
	{ HW_CMD_CREATE_QP, QP(st), IS(HW_SERVICE_XRC), GENERAL(xrc) },
	{ HW_CMD_CREATE_QP, QP(st), IS(HW_SERVICE_DCI), GENERAL(dct) },
	{ HW_CMD_CREATE_QP, QP(cd_master), SET, GENERAL(cd) },
	{ HW_CMD_CREATE_QP, QP(cd_slave_send), SET, GENERAL(cd) },
	{ HW_CMD_CREATE_QP, QP(cd_slave_receive), SET, GENERAL(cd) },
	{ HW_CMD_CREATE_QP, QP(block_lb_mc), SET, GENERAL(block_lb_mc) },
	{ HW_CMD_CREATE_QP, QP(cs_req), SET, GENERAL(sctr_data_cqe) },
	{ HW_CMD_CREATE_QP, QP(cs_res), SET, GENERAL(sctr_data_cqe) },
	{ HW_CMD_CREATE_QP, QP(log_sq_size), WITHIN, GENERAL(log_max_qp_sz) },
	{ HW_CMD_CREATE_QP, QP(log_rq_size), WITHIN, GENERAL(log_max_qp_sz) },
	{ HW_CMD_INIT2RTR_QP, QP(rae), SET, GENERAL(atomic) },
	{ HW_CMD_INIT2RTR_QP, QP(log_msg_max), WITHIN, GENERAL(log_max_msg) },
	{ HW_CMD_INIT2RTR_QP, QP(log_rra_max), WITHIN, GENERAL(log_max_ra_res_qp) },
	{ HW_CMD_RTR2RTS_QP, QP(deth_sqpn), SET, GENERAL(set_deth_sqpn) },

	{ HW_CMD_CREATE_TIS, GENERAL(eth_net_offloads) },
	{ HW_CMD_CREATE_RQ, GENERAL(eth_net_offloads) },
	{ HW_CMD_MODIFY_RQ, AT(0, modify_rq_in, modify_bitmask), IS(HW_MODIFY_RQ_KEEP_VLAN),
	  OFFLOAD(vlan_cap) },
	{ HW_CMD_CREATE_FLOW_TABLE, GENERAL(nic_flow_table) },
	{ HW_CMD_CREATE_FLOW_TABLE, TABLES(ft_support) },
	{ HW_CMD_CREATE_FLOW_TABLE, TABLE(level), WITHIN, TABLES(max_ft_level) },
	{ HW_CMD_CREATE_FLOW_TABLE, TABLE(log_size), WITHIN, TABLES(log_max_ft_size) },
	{ HW_CMD_SET_FLOW_TABLE_ENTRY, HEADER(op_mod), IS(HW_FLOW_ENTRY_MODIFY),
	  TABLES(flow_modify_en) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(dmac_47_16), SET, MATCHES(outer_dmac) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(ethertype), SET, MATCHES(outer_ether_type) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(first_vid), SET, MATCHES(outer_first_vid) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(ip_protocol), SET, MATCHES(outer_ip_protocol) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(frag), SET, MATCHES(outer_frag) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(ip_version), SET, MATCHES(outer_ip_version) },
	{ HW_CMD_CREATE_FLOW_GROUP, MATCH(ttl_hoplimit), SET, MATCHES(outer_ipv4_ttl) },
};

static bool breaks(const struct soft_command *command, const struct rule *rule)
{
	uint64_t offered = hw_field_get(command->hca->profile.caps[rule->page], rule->cap_offset,
					rule->cap_bits);

	if (rule->condition == ALWAYS)
		return offered == 0;
	uint64_t asked = hw_field_get(command->in, rule->offset, rule->bits);

	if (rule->condition == AT_MOST)
		return asked > offered;
	return offered == 0 && (rule->condition == IF_SET ? asked != 0 : asked == rule->value);
}

/* Firmware with only the free-running clock is older than the field: Linux's 8256c69b2d9c. */
static int check_clock(struct soft_command *command, uint32_t format, uint32_t clocks)
{
	if ((clocks == HW_CLOCKS_FREE_RUNNING && format != HW_TIMESTAMP_FREE_RUNNING) ||
	    (clocks == HW_CLOCKS_REAL_TIME && format == HW_TIMESTAMP_FREE_RUNNING))
		return REFUSE(command, BAD_PARAMETER, "its capabilities do not allow ts_format %u",
			      format);
	return HW_STATUS_OK;
}

static int check_register(struct soft_command *command)
{
	enum { FIRST_OF_PORT = 0x4000, LAST_OF_PORT = 0x5fff };
	const struct hw_model *model = hw_model_find(command->hca->profile.pci_device_id);
	uint32_t id = HW_GET(access_register_in, command->in, register_id);

	if (model != NULL && model->virtual_function && command->modifier == HW_ACCESS_REG_WRITE &&
	    ((id >= FIRST_OF_PORT && id <= LAST_OF_PORT) || id == HW_PORT_REG_HOST_ENDIANNESS))
		return REFUSE(command, BAD_OPERATION,
			      "a virtual function may not write register %#x", id);
	return HW_STATUS_OK;
}

static int check_qp1(struct soft_command *command)
{
	const uint8_t *given = HW_AT(init2rtr_qp_in, command->in, qpc);
	uint32_t number = HW_GET(cmd_in, command->in, object);

	if (number != 0 && number == command->hca->roce.qp1 &&
	    (SOFT_MTU_CODE_TO_SHIFT + HW_GET(qpc, given, mtu) != HW_QP1_LOG_MTU ||
	     HW_GET(qpc, given, log_msg_max) != HW_QP1_LOG_MTU))
		return REFUSE(command, BAD_PARAMETER, "QP 1 has an MTU and messages of 256 bytes");
	return HW_STATUS_OK;
}

static int check_rqt(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_rqt_in, command->in, rqt_context);
	const uint32_t log_most = SOFT_CAP(&command->hca->profile, log_max_rqt_size);

	if (HW_GET(rqtc, context, rqt_max_size) > 1U << log_most)
		return REFUSE(command, BAD_PARAMETER, "log_max_rqt_size is %u", log_most);
	return HW_STATUS_OK;
}

/* The commands that make and that change a TIR have the context in the same place. */
static int check_tir(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_tir_in, command->in, ctx);
	uint64_t parts = HW_GET(modify_tir_in, command->in, bitmask);
	bool spreads = HW_GET(tirc, context, disp_type) == HW_TIR_INDIRECT;

	if (command->opcode == HW_CMD_MODIFY_TIR) {
		const struct ethernet_tir *tir = soft_find(command->hca, &soft_tir_type,
							   HW_GET(cmd_in, command->in, object));

		spreads = tir != NULL && tir->table != NULL && (parts & HW_MODIFY_TIR_HASH);
	}
	if (spreads && HW_GET(tirc, context, rx_hash_fn) == HW_HASH_NONE)
		return REFUSE(command, BAD_PARAMETER, "an indirect TIR needs a hash function");
	return HW_STATUS_OK;
}

/* As fwd_next_prio_supported() in Linux's core/fs_core.c. */
static int check_destinations(struct soft_command *command)
{
	const uint8_t *context = HW_AT(set_fte_in, command->in, flow_context);
	uint32_t count = HW_GET(flow_context, context, destination_list_size);
	uint32_t given = (command->in_length - HW_SIZE(set_fte_in)) / HW_SIZE(dest_format_struct);

	if (count < 2 || HW_GET(flow_table_nic_cap, command->hca->profile.caps[HW_CAP_FLOW_TABLE],
				nic_rx_multi_path_tirs))
		return HW_STATUS_OK;
	for (size_t i = 0; i < RTE_MIN(count, given); i++) {
		const uint8_t *destination =
			HW_AT(flow_context, context, destination) + i * HW_SIZE(dest_format_struct);

		if (HW_GET(dest_format_struct, destination, destination_type) == HW_FLOW_TO_TABLE)
			return REFUSE(command, BAD_PARAMETER,
				      "a table beside a TIR needs nic_rx_multi_path_tirs");
	}
	return HW_STATUS_OK;
}

int soft_check_strictly(struct soft_command *command)
{
	const struct soft_profile *profile = &command->hca->profile;
	const uint8_t *in = command->in;

	for (const struct rule *rule = rules; rule < rules + RTE_DIM(rules); rule++) {
		if (rule->opcode != command->opcode || !breaks(command, rule))
			continue;
		if (rule->condition == ALWAYS)
			return REFUSE(command, BAD_OPERATION, "it needs %s", rule->cap_name);
		return REFUSE(command, BAD_PARAMETER, "%s does not allow that", rule->cap_name);
	}
	switch (command->opcode) {
	case HW_CMD_CREATE_SQ:
		return check_clock(command, HW_GET(sqc, HW_AT(create_sq_in, in, ctx), ts_format),
				   SOFT_CAP(profile, sq_ts_format));
	case HW_CMD_CREATE_RQ:
		return check_clock(command, HW_GET(rqc, HW_AT(create_rq_in, in, ctx), ts_format),
				   SOFT_CAP(profile, rq_ts_format));
	case HW_CMD_CREATE_QP:
		return check_clock(command, HW_GET(qpc, HW_AT(create_qp_in, in, qpc), ts_format),
				   HW_GET(roce_cap, profile->caps[HW_CAP_ROCE], qp_ts_format));
	case HW_CMD_ACCESS_REG:
		return check_register(command);
	case HW_CMD_INIT2RTR_QP:
		return check_qp1(command);
	case HW_CMD_CREATE_RQT:
		return check_rqt(command);
	case HW_CMD_CREATE_TIR:
	case HW_CMD_MODIFY_TIR:
		return check_tir(command);
	case HW_CMD_SET_FLOW_TABLE_ENTRY:
		return check_destinations(command);
	default:
		return HW_STATUS_OK;
	}
}
