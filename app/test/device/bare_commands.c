/* SPDX-License-Identifier: BSD-3-Clause */
#include "bare.h"

#define MTU_256 1
#define LOG_RECEIVE_BYTES 6

struct command sized(uint16_t opcode, uint32_t object, uint32_t length)
{
	struct command command = command_of(opcode, object);

	command.in_length = length;
	return command;
}

static void add_page(struct command *command, enum page page)
{
	hw_store_be64(command->in + command->in_length, IOVA_OF(page));
	command->in_length += sizeof(uint64_t);
}

struct command command_set_issi(void)
{
	struct command command = command_of(HW_CMD_SET_ISSI, 0);

	HW_SET(set_issi_in, command.in, current_issi, 1);
	return command;
}

struct command command_give_pages(void)
{
	struct command command = sized(HW_CMD_MANAGE_PAGES, 0, HW_SIZE(manage_pages_in));

	HW_SET(cmd_in, command.in, op_mod, HW_PAGES_GIVE);
	HW_SET(manage_pages_in, command.in, input_num_entries, PAGE_COUNT - FIRMWARE_PAGE);
	for (enum page page = FIRMWARE_PAGE; page < PAGE_COUNT; page++)
		add_page(&command, page);
	return command;
}

struct command command_enable_roce(void)
{
	struct command command =
		sized(HW_CMD_MODIFY_NIC_VPORT_CONTEXT, 0, HW_SIZE(modify_nic_vport_context_in));

	HW_SET(modify_nic_vport_field_select,
	       HW_AT(modify_nic_vport_context_in, command.in, field_select), roce_en, 1);
	HW_SET(nic_vport_context, HW_AT(modify_nic_vport_context_in, command.in, nic_vport_context),
	       roce_en, 1);
	return command;
}

struct command command_set_address(void)
{
	struct command command = sized(HW_CMD_SET_ROCE_ADDRESS, 0, HW_SIZE(set_roce_address_in));
	uint8_t *address = HW_AT(set_roce_address_in, command.in, roce_address);

	memcpy(HW_AT(roce_addr_layout, address, source_l3_address), &bare.self.gid, 16);
	memcpy(HW_AT(roce_addr_layout, address, source_mac_47_32), bare.self.mac, 6);
	HW_SET(roce_addr_layout, address, roce_version, HW_ROCE_VERSION_2);
	HW_SET(roce_addr_layout, address, roce_l3_type,
	       bare.self.gid.bytes[0] == 0 ? HW_ROCE_L3_IPV4 : HW_ROCE_L3_IPV6);
	HW_SET(roce_addr_layout, address, vlan_valid, bare.self.tag != 0);
	HW_SET(roce_addr_layout, address, vlan_id, bare.self.tag);
	return command;
}

struct command command_create_eq(void)
{
	struct command command = sized(HW_CMD_CREATE_EQ, 0, HW_SIZE(create_eq_in));
	uint8_t *context = HW_AT(create_eq_in, command.in, eq_context_entry);

	HW_SET(eqc, context, uar_page, bare.uar);
	HW_SET(eqc, context, log_eq_size, LOG_ENTRIES);
	hw_store_be64(HW_AT(create_eq_in, command.in, event_bitmask),
		      1U << HW_EVENT_CQ_ERROR | 1U << HW_EVENT_QP_FATAL);
	add_page(&command, EQ_PAGE);
	return command;
}

struct command command_create_mkey(void)
{
	struct command command = sized(HW_CMD_CREATE_MKEY, 0, HW_SIZE(create_mkey_in));
	uint8_t *context = MKC_OF(command);

	HW_SET(mkc, context, access_mode_1_0, HW_MKEY_PAGE_LIST);
	HW_SET(mkc, context, pd, bare.pd);
	HW_SET(mkc, context, qpn, HW_MKEY_ANY_QP);
	HW_SET(mkc, context, start_addr, SOURCE_ADDRESS);
	HW_SET(mkc, context, len, 2 * HW_PAGE_SIZE);
	HW_SET(mkc, context, log_page_size, HW_PAGE_SHIFT);
	HW_SET(mkc, context, translations_octword_size, 1);
	HW_SET(mkc, context, lr, 1);
	HW_SET(mkc, context, lw, 1);
	HW_SET(mkc, context, rr, 1);
	HW_SET(mkc, context, rw, 1);
	HW_SET(mkc, context, a, 1);
	add_page(&command, SOURCE_PAGE);
	add_page(&command, TARGET_PAGE);
	return command;
}

struct command command_create_cq(void)
{
	struct command command = sized(HW_CMD_CREATE_CQ, 0, HW_SIZE(create_cq_in));
	uint8_t *context = CQC_OF(command);

	HW_SET(cqc, context, c_eqn_or_apu_element, bare.eq);
	HW_SET(cqc, context, uar_page, bare.uar);
	HW_SET(cqc, context, log_cq_size, LOG_ENTRIES);
	HW_SET(cqc, context, dbr_addr, IOVA_OF(RECORD_PAGE) + CQ_RECORD_OFFSET);
	add_page(&command, CQ_PAGE);
	return command;
}

struct command command_create_rmp(void)
{
	struct command command = sized(HW_CMD_CREATE_RMP, 0, HW_SIZE(create_rmp_in));
	uint8_t *wq = HW_AT(rmpc, HW_AT(create_rmp_in, command.in, ctx), wq);

	HW_SET(wq, wq, pd, bare.pd);
	HW_SET(wq, wq, dbr_addr, IOVA_OF(RECORD_PAGE) + SRQ_RECORD_OFFSET);
	HW_SET(wq, wq, log_wq_sz, LOG_RECEIVES);
	HW_SET(wq, wq, log_wq_stride, LOG_RECEIVE_BYTES);
	add_page(&command, SRQ_PAGE);
	return command;
}

struct command command_create_xrc_srq(void)
{
	struct command command = sized(HW_CMD_CREATE_XRC_SRQ, 0, HW_SIZE(create_xrc_srq_in));
	uint8_t *context = HW_AT(create_xrc_srq_in, command.in, xrc_srq_context_entry);

	HW_SET(xrc_srqc, context, pd, bare.pd);
	HW_SET(xrc_srqc, context, xrcd, bare.xrcd);
	HW_SET(xrc_srqc, context, cqn, bare.cq);
	HW_SET(xrc_srqc, context, log_xrc_srq_size, LOG_RECEIVES);
	HW_SET(xrc_srqc, context, log_rq_stride, LOG_RECEIVE_BYTES - 4);
	hw_store_be64(HW_AT(xrc_srqc, context, db_record_addr_h),
		      IOVA_OF(RECORD_PAGE) + SRQ_RECORD_OFFSET);
	add_page(&command, SRQ_PAGE);
	return command;
}

struct command command_create_qp(void)
{
	struct command command = sized(HW_CMD_CREATE_QP, 0, HW_SIZE(create_qp_in));
	uint8_t *context = QPC_OF(command);

	HW_SET(qpc, context, st, HW_SERVICE_RC);
	HW_SET(qpc, context, pm_state, HW_QP_MIGRATED);
	HW_SET(qpc, context, pd, bare.pd);
	HW_SET(qpc, context, uar_page, bare.uar);
	HW_SET(qpc, context, cqn_snd, bare.cq);
	HW_SET(qpc, context, cqn_rcv, bare.cq);
	HW_SET(qpc, context, log_rq_size, LOG_RECEIVES);
	HW_SET(qpc, context, log_rq_stride, LOG_RECEIVE_BYTES - 4);
	HW_SET(qpc, context, log_sq_size, LOG_SEND_BLOCKS);
	HW_SET(qpc, context, dbr_addr, IOVA_OF(RECORD_PAGE));
	add_page(&command, QP_PAGE);
	return command;
}

/* It has the fields of every transition. With no ACK timer, nothing depends on the clock. */
struct command command_modify_qp(uint16_t opcode)
{
	struct command command = sized(opcode, bare.self.qpn, HW_SIZE(init2rtr_qp_in));
	uint8_t *context = QPC_OF(command);
	uint8_t *path = HW_AT(qpc, context, primary_address_path);

	HW_SET(qpc, context, rre, 1);
	HW_SET(qpc, context, rwe, 1);
	HW_SET(qpc, context, rae, 1);
	HW_SET(qpc, context, atomic_mode, HW_ATOMIC_MODE_STANDARD);
	HW_SET(qpc, context, mtu, MTU_256);
	HW_SET(qpc, context, remote_qpn, bare.peer.qpn != 0 ? bare.peer.qpn : bare.self.qpn);
	HW_SET(qpc, context, log_rra_max, 2);
	HW_SET(qpc, context, log_sra_max, 2);
	HW_SET(ads, path, vhca_port_num, 1);
	HW_SET(ads, path, hop_limit, 64);
	HW_SET(ads, path, udp_sport, 0xc000);
	HW_SET(ads, path, eth_prio, bare.self.tag >> 13);
	memcpy(HW_AT(ads, path, rgid_rip), &bare.peer.gid, 16);
	memcpy(HW_AT(ads, path, rmac_47_32), bare.peer.mac, 6);
	return command;
}
