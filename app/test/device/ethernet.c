/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues and steering, where Linux's driver does not lead: the edges, and bad input. */
#include <rte_ether.h>

#include "bare_ethernet.h"
#include "topics.h"

#define NOT_DELIVERED (-1)
#define TCP_FLAGS (TCP_OFFSET + 13)
enum { FIN = 0x01, PSH = 0x08, ACKS = 0x10, CWR = 0x80 };

static void post_buffer(uint32_t length)
{
	bare_receive(bare_buffer(TARGET_ADDRESS, length));
}

/* A buffer waits for the frame, unless one is left from before. */
static const struct hw_cqe *receive(const struct raw_frame *frame)
{
	if (bare.receives == bare.completions)
		post_buffer(HW_PAGE_SIZE);
	cable_put(frame);
	return bare_poll();
}

static int flow_tag_of(uint16_t port)
{
	struct raw_frame frame = tcp_frame(4, port, 10);
	const struct hw_cqe *entry = receive(&frame);

	if (entry == NULL)
		return NOT_DELIVERED;
	assert_int_equal(rte_be_to_cpu_32(entry->length), frame.length);
	assert_memory_equal(slot.pages[TARGET_PAGE], frame.bytes, frame.length);
	return (int)rte_be_to_cpu_32(entry->opcode_qpn);
}

static void deliver_with_tag(struct command entry, uint32_t tag)
{
	HW_SET(flow_context, FLOW_OF(entry), flow_tag, tag);
	add_destination(&entry, HW_FLOW_TO_TIR, ethernet.tir);
	slot_do(entry);
}

static void tables_match_in_order_and_pass_on_what_they_miss(void **state)
{
	uint32_t last = slot_do(command_create_table(2, 0));
	uint32_t middle = slot_do(command_create_table(1, last));
	uint32_t rest = slot_do(command_create_group(ethernet.root, 8, 8, false));
	uint32_t ports = slot_do(command_create_group(ethernet.root, 0, 7, true));
	struct command onward = command_set_entry(ethernet.root, rest, 8, 0);

	(void)state;
	assert_int_equal(flow_tag_of(1), NOT_DELIVERED);
	add_destination(&onward, HW_FLOW_TO_TABLE, middle);
	slot_do(onward);
	deliver_with_tag(command_set_entry(ethernet.root, ports, 0, 1), 11);
	slot_do(command_set_entry(ethernet.root, ports, 1, 2));
	ports = slot_do(command_create_group(last, 0, 3, true));
	for (uint16_t port = 1; port <= 3; port++)
		deliver_with_tag(command_set_entry(last, ports, port, port), 20 + port);
	assert_int_equal(flow_tag_of(1), 11);
	assert_int_equal(flow_tag_of(2), NOT_DELIVERED);
	assert_int_equal(flow_tag_of(3), 23);
	assert_int_equal(flow_tag_of(4), NOT_DELIVERED);

	struct command removal = command_set_entry(ethernet.root, 0, 1, 0);

	HW_SET(cmd_in, removal.in, opcode, HW_CMD_DELETE_FLOW_TABLE_ENTRY);
	slot_do(removal);
	assert_int_equal(flow_tag_of(2), 22);
	assert_int_equal(slot_try(removal), HW_STATUS_BAD_RESOURCE);
}

static void loops_overlaps_and_missing_objects_are_refused(void **state)
{
	uint32_t group = slot_do(command_create_group(ethernet.root, 4, 7, true));
	struct command command = command_set_entry(ethernet.root, group, 4, 1);

	(void)state;
	assert_int_equal(slot_try(command_create_table(0, ethernet.root)), HW_STATUS_BAD_RESOURCE);
	add_destination(&command, HW_FLOW_TO_TABLE, ethernet.root);
	assert_int_equal(slot_try(command), HW_STATUS_BAD_RESOURCE);
	command.in_length--;
	assert_int_equal(slot_try(command), HW_STATUS_BAD_INPUT_LENGTH);
	assert_int_equal(slot_try(command_create_group(ethernet.root, 0, 4, true)),
			 HW_STATUS_BAD_INDEX);
	assert_int_equal(slot_try(command_create_group(ethernet.root, 8, 16, true)),
			 HW_STATUS_BAD_INDEX);
	assert_int_equal(slot_try(command_set_entry(ethernet.root, group, 3, 1)),
			 HW_STATUS_BAD_RESOURCE);
	slot_do(command_set_entry(ethernet.root, group, 4, 1));
	assert_int_equal(slot_try(command_set_entry(ethernet.root, group, 4, 2)),
			 HW_STATUS_BAD_RESOURCE_STATE);
	assert_int_equal(slot_try(command_set_entry(ethernet.root, group, 5, 1)),
			 HW_STATUS_BAD_RESOURCE_STATE);
	assert_int_equal(slot_try(command_create_rqt(3)), HW_STATUS_BAD_PARAMETER);
	command = command_create_rqt(4);
	command.in_length--;
	assert_int_equal(slot_try(command), HW_STATUS_BAD_INPUT_LENGTH);
	steer_all_to(ethernet.tir);
	assert_int_equal(slot_try(command_of(HW_CMD_DESTROY_TIR, ethernet.tir)),
			 HW_STATUS_RESOURCE_BUSY);
	assert_int_equal(slot_try(command_of(HW_CMD_DESTROY_RQ, ethernet.rq)),
			 HW_STATUS_RESOURCE_BUSY);
}

static uint32_t toeplitz_of(int ip_version, uint32_t fields)
{
	static const uint64_t key[] = { 0x6d5a56da255b0ec2, 0x4167253d43a38fb0, 0xd0ca2bcbae7b30b4,
					0x77cb2da38030f20c, 0x6a42b73bbeac01fa };
	struct raw_frame frame = tcp_frame(ip_version, DESTINATION_PORT, 0);

	ethernet_setup(NULL);
	struct command tir = command_create_tir();
	uint8_t *select = HW_AT(tirc, TIRC_OF(tir), rx_hash_field_selector_outer);

	HW_SET(tirc, TIRC_OF(tir), disp_type, HW_TIR_INDIRECT);
	HW_SET(tirc, TIRC_OF(tir), indirect_table, slot_do(command_create_rqt(4)));
	HW_SET(tirc, TIRC_OF(tir), rx_hash_fn, HW_HASH_TOEPLITZ);
	for (size_t i = 0; i < COUNT_OF(key); i++)
		hw_store_be64(HW_AT(tirc, TIRC_OF(tir), rx_hash_toeplitz_key) + i * sizeof(key[0]),
			      key[i]);
	HW_SET(rx_hash_field_select, select, l3_prot_type, ip_version == 6);
	HW_SET(rx_hash_field_select, select, selected_fields, fields);
	steer_all_to(slot_do(tir));
	const struct hw_cqe *entry = receive(&frame);

	assert_non_null(entry);
	return rte_be_to_cpu_32(entry->rss_hash);
}

static void the_hash_is_that_of_microsofts_examples(void **state)
{
	const uint32_t addresses = HW_HASH_SOURCE_IP | HW_HASH_DESTINATION_IP;
	const uint32_t ports = HW_HASH_SOURCE_PORT | HW_HASH_DESTINATION_PORT;

	(void)state;
	assert_int_equal(toeplitz_of(4, addresses), 0x323e8fc2);
	assert_int_equal(toeplitz_of(4, addresses | ports), 0x51ccc178);
	assert_int_equal(toeplitz_of(6, addresses), 0x2cc18cd5);
	assert_int_equal(toeplitz_of(6, addresses | ports), 0x40207d3d);
}

static void a_long_frame_spoils_one_buffer_and_a_bad_key_the_queue(void **state)
{
	struct raw_frame frame = tcp_frame(4, 1, 200);

	(void)state;
	steer_all_to(ethernet.tir);
	post_buffer(100);
	assert_int_equal(receive(&frame)->error.syndrome, HW_SYNDROME_LOCAL_LENGTH);
	assert_true(is_zero(slot.pages[TARGET_PAGE] + 100, HW_PAGE_SIZE - 100));
	assert_int_equal(flow_tag_of(1), 0);
	post_buffer(HW_PAGE_SIZE + 1);
	assert_int_equal(receive(&frame)->error.syndrome, HW_SYNDROME_LOCAL_PROTECTION);
	assert_int_equal(flow_tag_of(1), NOT_DELIVERED);
}

static struct hw_ethernet_segment *segment_of(union wqe *wqe)
{
	return (struct hw_ethernet_segment *)(wqe->bytes + HW_SEGMENT_BYTES);
}

/* Two blocks: the headers of a TCP frame inline, and then a buffer from the source page. */
static union wqe tcp_send(uint8_t opcode, uint32_t payload_bytes, uint16_t segment_size)
{
	struct raw_frame frame = tcp_frame(4, 1, payload_bytes);
	union wqe wqe = { .control.flags = HW_WQE_SIGNALED };

	frame.bytes[5] = 2;
	frame.bytes[TCP_FLAGS] = FIN | PSH | ACKS | CWR;
	bare_set_opcode(&wqe, opcode, 7);
	segment_of(&wqe)->checksums = HW_ETHERNET_IP_CHECKSUM | HW_ETHERNET_L4_CHECKSUM;
	segment_of(&wqe)->segment_size = rte_cpu_to_be_16(segment_size);
	segment_of(&wqe)->header_length = RTE_BE16(TCP_HEADERS_BYTES);
	memcpy(wqe.bytes + HW_SEGMENT_BYTES + offsetof(struct hw_ethernet_segment, header),
	       frame.bytes, TCP_HEADERS_BYTES);
	wqe.data[4] = bare_buffer(SOURCE_ADDRESS, payload_bytes);
	return wqe;
}

static void segmentation_goes_on_over_many_bursts(void **state)
{
	const uint32_t total = 4001;
	const uint32_t size = 41;
	union wqe wqe = tcp_send(HW_WQE_SEGMENTED, total, size);
	struct raw_frame frame;

	(void)state;
	bare_post(&wqe, 2);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	for (uint32_t at = 0; at < total; at += size) {
		uint32_t bytes = RTE_MIN(size, total - at);

		assert_true(cable_get(&frame));
		assert_int_equal(frame.length, TCP_HEADERS_BYTES + bytes);
		assert_int_equal(hw_load_be32(frame.bytes + ETHERNET_BYTES + 2),
				 (40 + bytes) << 16 | at / size);
		assert_int_equal(hw_load_be32(frame.bytes + TCP_OFFSET + 4), at);
		assert_int_equal(frame.bytes[TCP_FLAGS],
				 ACKS | (at == 0 ? CWR : 0) |
					 (at + bytes == total ? FIN | PSH : 0));
		assert_memory_equal(frame.bytes + TCP_HEADERS_BYTES, slot.pages[SOURCE_PAGE] + at,
				    bytes);
	}
	assert_false(cable_get(&frame));
}

static void checksums_that_it_makes_pass_and_spoilt_ones_fail(void **state)
{
	union wqe wqe = tcp_send(HW_WQE_SEND, 101, 0);
	struct raw_frame frame;

	(void)state;
	steer_all_to(ethernet.tir);
	bare_post(&wqe, 2);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_true(cable_get(&frame));
	frame.bytes[5] = 1;
	for (int i = 0; i < 3; i++)
		post_buffer(HW_PAGE_SIZE);
	assert_int_equal(receive(&frame)->checksum_flags,
			 HW_CQE_L2_OK | HW_CQE_L3_OK | HW_CQE_L4_OK);
	frame.bytes[frame.length - 1] ^= 1;
	assert_int_equal(receive(&frame)->checksum_flags, HW_CQE_L2_OK | HW_CQE_L3_OK);
	frame.bytes[ETHERNET_BYTES + 8] ^= 1;
	assert_int_equal(receive(&frame)->checksum_flags, HW_CQE_L2_OK);
}

static void a_tir_hears_its_own_domain_only_if_asked(void **state)
{
	(void)state;
	for (int hears = 0; hears < 2; hears++) {
		ethernet_setup(NULL);
		struct command tir = command_create_tir();
		union wqe wqe = tcp_send(HW_WQE_SEND, 10, 0);

		HW_SET(tirc, TIRC_OF(tir), self_lb_block, hears);
		steer_all_to(slot_do(tir));
		post_buffer(HW_PAGE_SIZE);
		wqe.bytes[HW_SEGMENT_BYTES + offsetof(struct hw_ethernet_segment, header) + 5] = 1;
		wqe.control.flags = 0;
		bare_post(&wqe, 2);
		assert_int_equal(bare_poll() != NULL, hears);
		assert_int_equal(flow_tag_of(1), 0);
	}
}

static bool multicast_comes_back(bool loops, uint8_t heard)
{
	ethernet_setup(NULL);
	struct command tir = command_create_tir();
	struct command vport =
		sized(HW_CMD_MODIFY_NIC_VPORT_CONTEXT, 0, HW_SIZE(modify_nic_vport_context_in));
	union wqe wqe = tcp_send(HW_WQE_SEND, 10, 0);
	struct raw_frame sent;

	HW_SET(modify_nic_vport_field_select,
	       HW_AT(modify_nic_vport_context_in, vport.in, field_select), disable_mc_local_lb, 1);
	if (loops)
		slot_do(vport);
	HW_SET(tirc, TIRC_OF(tir), self_lb_block, heard);
	steer_all_to(slot_do(tir));
	post_buffer(HW_PAGE_SIZE);
	wqe.bytes[HW_SEGMENT_BYTES + offsetof(struct hw_ethernet_segment, header)] |=
		RTE_ETHER_GROUP_ADDR;
	wqe.control.flags = 0;
	bare_post(&wqe, 2);
	bool came_back = bare_poll() != NULL;

	assert_true(cable_get(&sent));
	assert_true(!came_back || memcmp(slot.pages[TARGET_PAGE], sent.bytes, sent.length) == 0);
	return came_back;
}

static void multicast_goes_out_and_loops_back_only_if_asked(void **state)
{
	(void)state;
	assert_false(multicast_comes_back(false, HW_TIR_HEARS_OWN_MULTICAST));
	assert_false(multicast_comes_back(true, 0));
	assert_false(multicast_comes_back(true, HW_TIR_HEARS_OWN_UNICAST));
	assert_true(multicast_comes_back(true, HW_TIR_HEARS_OWN_MULTICAST));
}

#define assert_send_fails(opcode, change, syndrome) \
	do { \
		ethernet_setup(NULL); \
		union wqe wqe = tcp_send(opcode, 100, 50); \
		(change); \
		check_send_fails(&wqe, HW_SYNDROME_##syndrome); \
	} while (0)

static void check_send_fails(const union wqe *wqe, uint8_t syndrome)
{
	bare_post(wqe, 2);
	union wqe next = tcp_send(HW_WQE_SEND, 100, 0);

	bare_post(&next, 2);
	assert_int_equal(bare_await(), syndrome);
	assert_int_equal(bare_await(), HW_SYNDROME_FLUSHED);
	assert_int_equal(cable_waiting(), 0);
}

static void a_bad_send_stops_the_queue(void **state)
{
	(void)state;
	assert_send_fails(HW_WQE_WRITE, (void)0, LOCAL_QP_OPERATION);
	assert_send_fails(HW_WQE_SEND, segment_of(&wqe)->header_length = RTE_BE16(0x7fff),
			  LOCAL_QP_OPERATION);
	assert_send_fails(HW_WQE_SEND, wqe.data[4].lkey ^= RTE_BE32(1), LOCAL_PROTECTION);
	assert_send_fails(HW_WQE_SEGMENTED, segment_of(&wqe)->segment_size = 0, LOCAL_QP_OPERATION);
	assert_send_fails(HW_WQE_SEGMENTED, segment_of(&wqe)->header_length = RTE_BE16(53),
			  LOCAL_QP_OPERATION);
}

/* Whatever its headers claim, a frame arrives as it was sent. */
static void frames_with_random_headers_arrive_whole(void **state)
{
	static const uint8_t telling[] = { 0,    0x08, 0x11, 0x2c, 0x3c, 0x41,
					   0x4f, 0x86, 0xdd, 0xf0, 0xff };
	unsigned int seed = 1;

	(void)state;
	steer_all_to(ethernet.tir);
	for (int round = 0; round < 3000; round++) {
		struct raw_frame frame = tcp_frame(round % 2 ? 4 : 6, 1, 6 + rand_r(&seed) % 40);

		for (int change = 0; change < 4; change++)
			frame.bytes[12 + rand_r(&seed) % 60] =
				telling[rand_r(&seed) % sizeof(telling)];
		const struct hw_cqe *entry = receive(&frame);

		assert_non_null(entry);
		assert_int_equal(rte_be_to_cpu_32(entry->length), frame.length);
		assert_memory_equal(slot.pages[TARGET_PAGE], frame.bytes, frame.length);
	}
}

static int try_to_move_sq(uint8_t from, uint8_t to)
{
	struct command command = sized(HW_CMD_MODIFY_SQ, bare.self.qpn, HW_SIZE(modify_sq_in));

	HW_SET(modify_sq_in, command.in, sq_state, from);
	HW_SET(sqc, HW_AT(modify_sq_in, command.in, ctx), state, to);
	return slot_try(command);
}

static void a_queue_takes_the_transitions_of_a_raw_packet_qp(void **state)
{
	(void)state;
	assert_ok(try_to_move_sq(HW_WQ_READY, HW_WQ_RESET));
	assert_ok(try_to_move_sq(HW_WQ_RESET, HW_WQ_RESET));
	assert_ok(try_to_move_sq(HW_WQ_RESET, HW_WQ_ERROR));
	assert_int_equal(try_to_move_sq(HW_WQ_ERROR, HW_WQ_READY), HW_STATUS_BAD_RESOURCE_STATE);
	assert_int_equal(try_to_move_sq(HW_WQ_RESET, HW_WQ_READY), HW_STATUS_BAD_RESOURCE_STATE);
}

/* The group's counters, good until the next command, or NULL if it is refused. */
static const uint8_t *port_counters(uint8_t group, uint8_t priority)
{
	const uint32_t bytes = HW_SIZE(access_register_in) + HW_SIZE(ppcnt_reg);
	struct command command = sized(HW_CMD_ACCESS_REG, HW_PORT_REG_PPCNT, bytes);
	uint8_t *asked = HW_AT(access_register_in, command.in, register_data);

	command.out_length = bytes;
	HW_SET(cmd_in, command.in, op_mod, HW_ACCESS_REG_READ);
	HW_SET(ppcnt_reg, asked, grp, group);
	HW_SET(ppcnt_reg, asked, prio_tc, priority);
	if (slot_try(command) != HW_STATUS_OK)
		return NULL;
	return HW_AT(ppcnt_reg, slot_mailbox(OUT_MAILBOX_PAGE, 0)->data, counter_set);
}

#define OCTETS(group, priority, layout, field) \
	hw_load_be64( \
		HW_AT(layout##_grp_data_layout, port_counters(HW_PPCNT_##group, priority), field))

static void the_groups_of_port_counters_agree(void **state)
{
	uint64_t octets = OCTETS(IEEE_802_3, 0, eth_802_3_cntrs, a_octets_received_ok_high);
	struct raw_frame frame = tcp_frame(4, 1, 100);

	(void)state;
	steer_all_to(ethernet.tir);
	assert_non_null(receive(&frame));
	octets += frame.length;
	assert_int_equal(OCTETS(IEEE_802_3, 0, eth_802_3_cntrs, a_octets_received_ok_high), octets);
	assert_int_equal(OCTETS(RFC_2863, 0, eth_2863_cntrs, if_in_octets_high), octets);
	assert_int_equal(OCTETS(RFC_2819, 0, eth_2819_cntrs, ether_stats_octets_high), octets);
	assert_int_equal(OCTETS(PER_PRIORITY, 0, eth_per_prio, rx_octets_high), octets);
	assert_int_equal(OCTETS(PER_PRIORITY, 1, eth_per_prio, rx_octets_high), 0);
	assert_null(port_counters(0x3f, 0));
}

int test_ethernet(void)
{
	static bool other_share = true;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(tables_match_in_order_and_pass_on_what_they_miss,
				       ethernet_setup),
		{ "tables_lead_to_another_share", tables_match_in_order_and_pass_on_what_they_miss,
		  ethernet_setup, NULL, &other_share },
		cmocka_unit_test_setup(loops_overlaps_and_missing_objects_are_refused,
				       ethernet_setup),
		cmocka_unit_test(the_hash_is_that_of_microsofts_examples),
		cmocka_unit_test_setup(a_long_frame_spoils_one_buffer_and_a_bad_key_the_queue,
				       ethernet_setup),
		cmocka_unit_test_setup(segmentation_goes_on_over_many_bursts, ethernet_setup),
		cmocka_unit_test_setup(checksums_that_it_makes_pass_and_spoilt_ones_fail,
				       ethernet_setup),
		cmocka_unit_test(a_tir_hears_its_own_domain_only_if_asked),
		cmocka_unit_test(multicast_goes_out_and_loops_back_only_if_asked),
		cmocka_unit_test(a_bad_send_stops_the_queue),
		cmocka_unit_test_setup(a_queue_takes_the_transitions_of_a_raw_packet_qp,
				       ethernet_setup),
		cmocka_unit_test_setup(the_groups_of_port_counters_agree, ethernet_setup),
		cmocka_unit_test_setup(frames_with_random_headers_arrive_whole, ethernet_setup),
	};

	return cmocka_run_group_tests_name("ethernet", tests, ethernet_open, slot_close);
}
