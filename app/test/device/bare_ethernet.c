/* SPDX-License-Identifier: BSD-3-Clause */
#include "bare_ethernet.h"

#include <arpa/inet.h>

#define SEND_RING_PAGE_OFFSET 16 /* in 64ths of QP_PAGE */
#define LOG_TABLE_SIZE 4

struct bare_ethernet ethernet;

static void describe_ring(uint8_t *wq, unsigned int log_size)
{
	HW_SET(wq, wq, wq_type, HW_WQ_CYCLIC);
	HW_SET(wq, wq, pd, bare.pd);
	HW_SET(wq, wq, uar_page, bare.uar);
	HW_SET(wq, wq, dbr_addr, IOVA_OF(RECORD_PAGE));
	HW_SET(wq, wq, log_wq_stride, HW_BLOCK_SHIFT);
	HW_SET(wq, wq, log_wq_sz, log_size);
	hw_store_be64(HW_AT(wq, wq, pas), IOVA_OF(QP_PAGE));
}

struct command command_create_rq(void)
{
	struct command command =
		sized(HW_CMD_CREATE_RQ, 0, HW_SIZE(create_rq_in) + sizeof(uint64_t));
	uint8_t *context = HW_AT(create_rq_in, command.in, ctx);

	HW_SET(rqc, context, cqn, bare.cq);
	describe_ring(HW_AT(rqc, context, wq), LOG_RECEIVES);
	return command;
}

static uint32_t create_sq(void)
{
	struct command tis = sized(HW_CMD_CREATE_TIS, 0, HW_SIZE(create_tis_in));
	struct command command =
		sized(HW_CMD_CREATE_SQ, 0, HW_SIZE(create_sq_in) + sizeof(uint64_t));
	uint8_t *context = HW_AT(create_sq_in, command.in, ctx);

	HW_SET(tisc, HW_AT(create_tis_in, tis.in, ctx), transport_domain, ethernet.domain);
	HW_SET(sqc, context, cqn, bare.cq);
	HW_SET(sqc, context, flush_in_error_en, 1);
	HW_SET(sqc, context, tis_lst_sz, 1);
	HW_SET(sqc, context, tis_num_0, slot_do(tis));
	describe_ring(HW_AT(sqc, context, wq), LOG_SEND_BLOCKS);
	HW_SET(wq, HW_AT(sqc, context, wq), page_offset, SEND_RING_PAGE_OFFSET);
	return slot_do(command);
}

/* MODIFY_SQ and MODIFY_RQ have the state in the same place. */
static void make_ready(uint16_t opcode, uint32_t queue)
{
	struct command command = sized(opcode, queue, HW_SIZE(modify_sq_in));

	HW_SET(sqc, HW_AT(modify_sq_in, command.in, ctx), state, HW_WQ_READY);
	slot_do(command);
}

struct command command_create_rqt(uint32_t count)
{
	struct command command =
		sized(HW_CMD_CREATE_RQT, 0, HW_SIZE(create_rqt_in) + count * sizeof(uint32_t));
	uint8_t *context = HW_AT(create_rqt_in, command.in, rqt_context);

	HW_SET(rqtc, context, rqt_max_size, count);
	HW_SET(rqtc, context, rqt_actual_size, count);
	for (size_t i = 0; i < count; i++)
		hw_store_be32(HW_AT(rqtc, context, rq_num) + i * sizeof(uint32_t), ethernet.rq);
	return command;
}

struct command command_create_tir(void)
{
	struct command command = sized(HW_CMD_CREATE_TIR, 0, HW_SIZE(create_tir_in));

	HW_SET(tirc, TIRC_OF(command), self_lb_block, HW_TIR_HEARS_OWN_UNICAST);
	HW_SET(tirc, TIRC_OF(command), transport_domain, ethernet.domain);
	HW_SET(tirc, TIRC_OF(command), inline_rqn, ethernet.rq);
	return command;
}

struct command command_create_table(uint8_t level, uint32_t next)
{
	struct command command = sized(HW_CMD_CREATE_FLOW_TABLE, 0, HW_SIZE(create_flow_table_in));
	uint8_t *context = HW_AT(create_flow_table_in, command.in, flow_table_context);

	HW_SET(flow_table_context, context, level, level);
	HW_SET(flow_table_context, context, log_size, LOG_TABLE_SIZE);
	HW_SET(flow_table_context, context, table_miss_action, next != 0);
	HW_SET(flow_table_context, context, table_miss_id, next);
	return command;
}

struct command command_create_group(uint32_t table, uint32_t first, uint32_t last, bool by_port)
{
	struct command command = sized(HW_CMD_CREATE_FLOW_GROUP, 0, HW_SIZE(create_flow_group_in));

	HW_SET(create_flow_group_in, command.in, table_id, table);
	HW_SET(create_flow_group_in, command.in, start_flow_index, first);
	HW_SET(create_flow_group_in, command.in, end_flow_index, last);
	HW_SET(create_flow_group_in, command.in, match_criteria_enable, by_port);
	HW_SET(fte_match_set_lyr_2_4, HW_AT(create_flow_group_in, command.in, match_criteria),
	       tcp_dport, by_port ? UINT16_MAX : 0);
	return command;
}

struct command command_set_entry(uint32_t table, uint32_t group, uint32_t index, uint16_t port)
{
	struct command command = sized(HW_CMD_SET_FLOW_TABLE_ENTRY, 0, HW_SIZE(set_fte_in));

	HW_SET(set_fte_in, command.in, table_id, table);
	HW_SET(set_fte_in, command.in, flow_index, index);
	HW_SET(flow_context, FLOW_OF(command), group_id, group);
	HW_SET(flow_context, FLOW_OF(command), action, HW_FLOW_DROP);
	HW_SET(fte_match_set_lyr_2_4, HW_AT(flow_context, FLOW_OF(command), match_value), tcp_dport,
	       port);
	return command;
}

void add_destination(struct command *entry, uint8_t type, uint32_t number)
{
	uint8_t *context = FLOW_OF(*entry);

	HW_SET(flow_context, context, action, HW_FLOW_FORWARD);
	HW_SET(flow_context, context, destination_list_size,
	       HW_GET(flow_context, context, destination_list_size) + 1);
	HW_SET(dest_format_struct, entry->in + entry->in_length, destination_type, type);
	HW_SET(dest_format_struct, entry->in + entry->in_length, destination_id, number);
	entry->in_length += HW_SIZE(dest_format_struct);
}

void steer_all_to(uint32_t tir)
{
	uint32_t group = slot_do(command_create_group(ethernet.root, 0, 0, false));
	struct command entry = command_set_entry(ethernet.root, group, 0, 0);

	add_destination(&entry, HW_FLOW_TO_TIR, tir);
	slot_do(entry);
}

int ethernet_open(void **state)
{
	(void)state;
	return slot_open_with(",shares=2");
}

int ethernet_setup(void **state)
{
	struct command root = sized(HW_CMD_SET_FLOW_TABLE_ROOT, 0, HW_SIZE(set_flow_table_root_in));

	bare_start();
	if (state != NULL && *state != NULL) {
		bare.uar = slot_do(command_of(HW_CMD_ALLOC_UAR, 0));
		bare.cq = slot_do(command_create_cq());
	}
	ethernet.domain = slot_do(command_of(HW_CMD_ALLOC_TRANSPORT_DOMAIN, 0));
	bare.self.qpn = create_sq();
	make_ready(HW_CMD_MODIFY_SQ, bare.self.qpn);
	ethernet.rq = slot_do(command_create_rq());
	make_ready(HW_CMD_MODIFY_RQ, ethernet.rq);
	ethernet.tir = slot_do(command_create_tir());
	ethernet.root = slot_do(command_create_table(0, 0));
	HW_SET(set_flow_table_root_in, root.in, table_id, ethernet.root);
	slot_do(root);
	return 0;
}

static void put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

struct raw_frame tcp_frame(int ip_version, uint16_t port, uint32_t payload_bytes)
{
	struct raw_frame frame = { .bytes = { 2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2 } };
	uint8_t *ip = frame.bytes + ETHERNET_BYTES;
	uint8_t *tcp = ip + (ip_version == 4 ? 20 : 40);

	put16(ip - 2, ip_version == 4 ? 0x0800 : 0x86dd);
	if (ip_version == 4) {
		ip[0] = 0x45;
		put16(ip + 2, 40 + payload_bytes);
		ip[9] = IPPROTO_TCP;
		inet_pton(AF_INET, "66.9.149.187", ip + 12);
		inet_pton(AF_INET, "161.142.100.80", ip + 16);
	} else {
		ip[0] = 0x60;
		put16(ip + 4, 20 + payload_bytes);
		ip[6] = IPPROTO_TCP;
		inet_pton(AF_INET6, "3ffe:2501:200:1fff::7", ip + 8);
		inet_pton(AF_INET6, "3ffe:2501:200:3::1", ip + 24);
	}
	put16(tcp, 2794);
	put16(tcp + 2, port);
	tcp[12] = 5 << 4;
	fill_pattern(tcp + 20, payload_bytes, port);
	frame.length = tcp + 20 + payload_bytes - frame.bytes;
	return frame;
}
