/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet WQEs with each offload, and frames through each kind of steering. */
#include <netinet/in.h>

#include <rte_common.h>

#include "guest.h"

#define BOTH_CHECKSUMS (HW_ETHERNET_IP_CHECKSUM | HW_ETHERNET_L4_CHECKSUM)

static void steer(uint32_t table, bool by_port, uint8_t type, uint32_t number)
{
	uint32_t group = seed_command(
		command_create_group(table, by_port ? 0 : 4, 3 + 4 * !by_port, by_port));
	struct command entry =
		command_set_entry(table, group, by_port ? 0 : 4, by_port ? DESTINATION_PORT : 0);

	add_destination(&entry, type, number);
	assert_true(seed_command(entry) >= 0);
}

static void steer_through_rss(int ip_version)
{
	uint32_t table = seed_command(command_create_table(1, 0));
	struct command tir = command_create_tir();
	uint8_t *select = HW_AT(tirc, TIRC_OF(tir), rx_hash_field_selector_outer);

	HW_SET(tirc, TIRC_OF(tir), disp_type, HW_TIR_INDIRECT);
	HW_SET(tirc, TIRC_OF(tir), indirect_table, seed_command(command_create_rqt(4)));
	HW_SET(tirc, TIRC_OF(tir), rx_hash_fn, HW_HASH_TOEPLITZ);
	HW_SET(rx_hash_field_select, select, l3_prot_type, ip_version == 6);
	HW_SET(rx_hash_field_select, select, selected_fields, HW_HASH_IPSEC_SPI - 1);
	steer(table, true, HW_FLOW_TO_TIR, seed_command(tir));
	steer(ethernet.root, false, HW_FLOW_TO_TABLE, table);
}

static void post_receive_wqe(void)
{
	const struct hw_data_segment list[] = { bare_buffer(TARGET_ADDRESS - 20, 64),
						bare_buffer(TARGET_ADDRESS + 100, 2000) };

	seed_step(RECEIVE_WQE, list, sizeof(list), NULL, 0);
}

/* So many bytes of the frame are in the WQE, and the rest in a buffer. */
static void send_frame(const struct raw_frame *frame, uint8_t opcode, uint16_t inlined,
		       uint16_t tag)
{
	const struct hw_data_segment rest =
		bare_buffer(SOURCE_ADDRESS + inlined, frame->length - inlined);
	const struct hw_ethernet_segment offloads = { .checksums = BOTH_CHECKSUMS,
						      .segment_size = RTE_BE16(40),
						      .header_length =
							      rte_cpu_to_be_16(inlined | tag) };
	union wqe wqe = { .control = { rte_cpu_to_be_32(opcode), .flags = HW_WQE_SIGNALED } };
	size_t length = HW_SEGMENT_BYTES + offsetof(struct hw_ethernet_segment, header);

	memcpy(wqe.bytes + HW_SEGMENT_BYTES, &offloads, sizeof(offloads));
	memcpy(wqe.bytes + length, frame->bytes, inlined);
	length = RTE_ALIGN_CEIL(length + inlined, HW_SEGMENT_BYTES);
	memcpy(wqe.bytes + length, &rest, sizeof(rest));
	length += sizeof(rest);
	wqe.control.qpn_segments = rte_cpu_to_be_32(length / HW_SEGMENT_BYTES);
	post_receive_wqe();
	seed_wqe(&wqe, length);
}

static void send_each_way(const struct raw_frame *frame, uint16_t header_bytes)
{
	seed_step(STORE, &(struct store_step){ SOURCE_PAGE }, sizeof(struct store_step),
		  frame->bytes, frame->length);
	send_frame(frame, HW_WQE_SEND, 0, 0);
	send_frame(frame, HW_WQE_SEND, 0, HW_ETHERNET_INSERT_VLAN);
	send_frame(frame, HW_WQE_SEND, 18, 0);
	send_frame(frame, HW_WQE_SEGMENTED, header_bytes, 0);
}

static struct raw_frame some_frame(int ip_version, uint8_t protocol, bool is_tagged)
{
	struct raw_frame frame = tcp_frame(ip_version, DESTINATION_PORT, 100);

	frame.bytes[ETHERNET_BYTES + (ip_version == 4 ? 9 : 6)] = protocol;
	if (is_tagged) {
		memmove(frame.bytes + 16, frame.bytes + 12, frame.length - 12);
		hw_store_be32(frame.bytes + 12, 0x81000007);
		frame.length += 4;
	}
	return frame;
}

void make_ethernet_seeds(void)
{
	static const uint8_t protocols[] = { IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ESP,
					     IPPROTO_HOPOPTS };

	for (size_t choice = 0; choice < 4 * COUNT_OF(protocols); choice++) {
		int ip_version = choice % 2 == 0 ? 4 : 6;
		bool is_elaborate = choice / 2 % 2 != 0;
		uint8_t protocol = protocols[choice / 4];
		struct raw_frame frame = some_frame(ip_version, protocol, is_elaborate);

		seed_stage((struct stage_step){ WITH_ETHERNET, .flags = is_elaborate });
		if (is_elaborate)
			steer_through_rss(ip_version);
		else
			steer(ethernet.root, false, HW_FLOW_TO_TIR, ethernet.tir);
		post_receive_wqe();
		seed_frame(&frame, false);
		send_each_way(&frame, frame.length - 100 - (protocol == IPPROTO_UDP ? 12 : 0));
		seed_end();
	}
}
