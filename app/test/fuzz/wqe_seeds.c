/* SPDX-License-Identifier: BSD-3-Clause */
/* Each kind of WQE, on each kind of QP. */
#include <rte_common.h>

#include "guest.h"

static uint8_t service;
static uint8_t wqe[16 * HW_BLOCK_BYTES];
static size_t wqe_length;

void seed_wqe(const void *bytes, size_t length)
{
	seed_step(WQE, &(struct wqe_step){ 0 }, sizeof(struct wqe_step), bytes, length);
}

void seed_frame(const struct raw_frame *frame, bool is_roce)
{
	seed_step(FRAME, &(struct frame_step){ is_roce ? frame->ip : 0 }, sizeof(struct frame_step),
		  frame->bytes, frame->length);
}

static void append(const void *segments, size_t length)
{
	memcpy(wqe + wqe_length, segments, length);
	wqe_length += length;
}
#define APPEND(type, ...) append(&(type){ __VA_ARGS__ }, sizeof(type))

static void append_buffer(uint64_t address, uint32_t length)
{
	const struct hw_data_segment buffer = bare_buffer(address, length);

	append(&buffer, sizeof(buffer));
}

static void start(uint8_t opcode, uint32_t immediate)
{
	struct hw_address_vector vector = { .qpn = rte_cpu_to_be_32(HW_VECTOR_LONG_FORM |
								    (service == HW_SERVICE_DCI
									     ? furniture.dct
									     : bare.self.qpn)),
					    .hop_limit = 1 };

	wqe_length = 0;
	APPEND(struct hw_control_segment, rte_cpu_to_be_32(opcode), .flags = HW_WQE_SIGNALED,
	       .immediate = rte_cpu_to_be_32(immediate));
	memcpy(vector.mac, bare.self.mac, sizeof(vector.mac));
	memcpy(vector.gid, &bare.self.gid, sizeof(vector.gid));
	if (opcode == HW_WQE_UMR)
		return;
	if (service == HW_SERVICE_XRC)
		APPEND(struct hw_xrc_segment, rte_cpu_to_be_32(furniture.xrc_srq));
	else if (service != HW_SERVICE_RC && service != HW_SERVICE_UC)
		append(&vector, sizeof(vector));
}

static void start_remote(uint8_t opcode, uint32_t key)
{
	start(opcode, HW_FLUSH_VISIBILITY);
	APPEND(struct hw_remote_segment, rte_cpu_to_be_64(TARGET_ADDRESS - 200),
	       rte_cpu_to_be_32(key));
}

static void finish(void)
{
	wqe[7] = wqe_length / HW_SEGMENT_BYTES;
	seed_wqe(wqe, wqe_length);
}

static void post_receive_wqe(void)
{
	const struct hw_data_segment list[] = { bare_buffer(TARGET_ADDRESS - 50, 100),
						bare_buffer(TARGET_ADDRESS + 100, 2000),
						{ .lkey = RTE_BE32(HW_LKEY_END_OF_LIST) } };

	seed_step(RECEIVE_WQE, list, sizeof(list), NULL, 0);
}

static void sends(void)
{
	post_receive_wqe();
	start(HW_WQE_SEND, 0);
	append_buffer(SOURCE_ADDRESS, 20);
	append_buffer(TARGET_ADDRESS - 100, 200);
	finish();
	post_receive_wqe();
	start(HW_WQE_SEND_IMM, 7);
	APPEND(struct hw_data_segment, RTE_BE32(HW_DATA_INLINE | 12));
	finish();
	start(HW_WQE_SEND, 0);
	finish();
	SEED(PAUSE, uint8_t, 20);
}

static void one_sided(uint32_t key)
{
	static const uint8_t opcodes[] = { HW_WQE_WRITE, HW_WQE_WRITE_IMM, HW_WQE_READ };

	post_receive_wqe();
	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		start_remote(opcodes[i], key);
		append_buffer(SOURCE_ADDRESS, i == 0 ? 8 : 700);
		finish();
	}
	for (int opcode = HW_WQE_COMPARE_SWAP; opcode <= HW_WQE_FETCH_ADD; opcode++) {
		start_remote(opcode, key);
		APPEND(struct hw_atomic_segment, 1, 2);
		append_buffer(SOURCE_ADDRESS, 8);
		finish();
	}
}

static void remote_access(void)
{
	one_sided(bare.key);
	start_remote(HW_WQE_EXTENSION_ATOMIC_WRITE, bare.key);
	append_buffer(SOURCE_ADDRESS, 8);
	finish();
	SEED(REMAP, struct remap_step, TARGET_PAGE, READABLE);
	start_remote(HW_WQE_EXTENSION_FLUSH, bare.key);
	finish();
}

static void change_key(uint32_t key, bool is_inline)
{
	struct command model = command_create_mkey();
	const struct hw_data_segment parts[4] = { bare_buffer(SOURCE_ADDRESS, HW_PAGE_SIZE - 64),
						  bare_buffer(TARGET_ADDRESS, HW_PAGE_SIZE) };
	const rte_be64_t pages[8] = { rte_cpu_to_be_64(IOVA_OF(TARGET_PAGE)),
				      rte_cpu_to_be_64(IOVA_OF(SOURCE_PAGE)) };
	const void *list = key == furniture.window ? (const void *)parts : pages;

	start(HW_WQE_UMR, key);
	APPEND(struct hw_umr_segment, is_inline ? HW_UMR_INLINE : 0, .list_segments = RTE_BE16(4),
	       .mask = RTE_BE64(HW_UMR_LENGTH | HW_UMR_PAGE_SIZE | HW_UMR_START | HW_UMR_FREE));
	append(MKC_OF(model), HW_SIZE(mkc));
	if (is_inline) {
		append(list, sizeof(parts));
	} else {
		seed_step(STORE, &(struct store_step){ SOURCE_PAGE, 64 }, sizeof(struct store_step),
			  list, sizeof(parts));
		append_buffer(SOURCE_ADDRESS + 64, sizeof(parts));
	}
	finish();
	one_sided(key);
	post_receive_wqe();
	start(HW_WQE_SEND_INVALIDATE, key);
	finish();
}

static void fast_region(void)
{
	change_key(furniture.fast_key, false);
}

static void window(void)
{
	change_key(furniture.window, true);
}

static void list_past_its_end(void)
{
	start(HW_WQE_UMR, furniture.fast_key);
	APPEND(struct hw_umr_segment, HW_UMR_INLINE | HW_UMR_HAS_OFFSET,
	       .list_segments = RTE_BE16(4), .list_offset_low = RTE_BE16(4));
	append((uint8_t[HW_SIZE(mkc) + HW_BLOCK_BYTES]){ 0 }, HW_SIZE(mkc) + HW_BLOCK_BYTES);
	finish();
}

static void post_cross_channel(uint8_t opcode, uint32_t object, uint32_t index)
{
	start(opcode, 0);
	APPEND(struct hw_wait_segment, 0, rte_cpu_to_be_32(index), rte_cpu_to_be_32(object));
	finish();
}

static void cross_channel(void)
{
	post_receive_wqe();
	post_cross_channel(HW_WQE_RECV_ENABLE, bare.self.qpn, 1);
	post_cross_channel(HW_WQE_SEND_ENABLE, furniture.managed_qp, 1);
	post_cross_channel(HW_WQE_WAIT, bare.cq, 2);
	post_cross_channel(HW_WQE_WAIT, bare.cq, 9);
	seed_command(command_of(HW_CMD_2ERR_QP, bare.self.qpn));
}

/* The QP that sends is itself a member, and its own RSS parent. */
static void groups(void)
{
	static const uint8_t gid[16] = { [10] = 0xff, 0xff, 239, 1, 1, 1 };
	struct command attach =
		sized(HW_CMD_ATTACH_TO_MCG, bare.self.qpn, HW_SIZE(attach_to_mcg_in));
	struct command rss = sized(HW_CMD_EXTENSION_SET_RSS, bare.self.qpn,
				   HW_SIZE(cmd_in) + sizeof(struct hw_rss_table) + 4);
	struct hw_address_vector *vector = (void *)(wqe + HW_SEGMENT_BYTES);

	memcpy(HW_AT(attach_to_mcg_in, attach.in, multicast_gid), gid, sizeof(gid));
	hw_store_be32(rss.in + rss.in_length - 8, 1);
	hw_store_be32(rss.in + rss.in_length - 4, bare.self.qpn);
	seed_command(attach);
	seed_command(rss);
	post_receive_wqe();
	start(HW_WQE_SEND, 0);
	vector->qpn = UINT32_MAX;
	memcpy(vector->gid, gid, sizeof(gid));
	memcpy(vector->mac, (uint8_t[]){ 1, 0, 0x5e, 1, 1, 1 }, sizeof(vector->mac));
	finish();
	sends();
}

static void from_the_wire(void)
{
	struct raw_frame frame;

	post_receive_wqe();
	frame_build(&frame, &bare.self, &bare.self,
		    &(struct packet){ SEND_ONLY, .length = 40, .payload = wqe });
	seed_frame(&frame, true);
	frame_build(&frame, &bare.self, &bare.self,
		    &(struct packet){ READ_REQUEST, .psn = 1, .address = SOURCE_ADDRESS,
				      .rkey = bare.key, .dma_length = 5000 });
	seed_frame(&frame, true);
}

void make_wqe_seeds(void)
{
	static void (*const talks[])(void) = { sends,         remote_access,    fast_region,
					       window,        cross_channel,    groups,
					       from_the_wire, list_past_its_end };

	for (uint8_t index = 0; index < GUEST_SERVICES; index++) {
		service = guest_services[index];
		for (size_t i = 0; i < COUNT_OF(talks); i++) {
			seed_stage((struct stage_step){
				WITH_QP, index,
				talks[i] == cross_channel ? HAS_MANAGED_RECEIVES : HAS_ACK_TIMER });
			talks[i]();
			seed_end();
		}
	}
}
