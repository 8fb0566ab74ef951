/* SPDX-License-Identifier: BSD-3-Clause */
/* What a right driver has made before an input starts. The objects always get the same numbers. */
#include "guest.h"

#define FIRST_SEND_BLOCK (HW_BLOCK_BYTES << LOG_RECEIVES)
#define MANAGED_PAGE (FIRMWARE_PAGE + 1)
#define MANAGED_RECORD_OFFSET 192
#define INLINE_32_BYTES 1
#define REQUEST_INLINE_32_BYTES 0x11

const uint8_t guest_services[GUEST_SERVICES] = { HW_SERVICE_RC,  HW_SERVICE_UC,  HW_SERVICE_UD,
						 HW_SERVICE_XRC, HW_SERVICE_DCI, HW_SERVICE_QP1,
						 HW_SERVICE_UMR };
struct furniture furniture;

static uint32_t make_free_key(enum hw_mkey_mode mode)
{
	struct command key = command_create_mkey();

	HW_SET(mkc, MKC_OF(key), access_mode_1_0, mode);
	HW_SET(mkc, MKC_OF(key), translations_octword_size, 4);
	HW_SET(mkc, MKC_OF(key), umr_en, 1);
	HW_SET(mkc, MKC_OF(key), en_rinval, 1);
	HW_SET(mkc, MKC_OF(key), free, 1);
	return slot_do(key) << 8;
}

/* The RMP and the XRC SRQ have the one ring. */
static void make_shared_queues(void)
{
	const struct hw_data_segment buffer = bare_buffer(TARGET_ADDRESS, 400);

	bare.xrcd = slot_do(command_of(HW_CMD_ALLOC_XRCD, 0));
	bare.srq = slot_do(command_create_rmp());
	furniture.xrc_srq = slot_do(command_create_xrc_srq());
	for (uint32_t i = 0; i < 1U << LOG_RECEIVES; i++) {
		uint8_t *wqe = slot.pages[SRQ_PAGE] + i * HW_BLOCK_BYTES;

		hw_store_be32(wqe, i + 1);
		for (uint32_t at = HW_SEGMENT_BYTES; at < HW_BLOCK_BYTES; at += HW_SEGMENT_BYTES)
			memcpy(wqe + at, &buffer, sizeof(buffer));
	}
	hw_store_be32(slot.pages[RECORD_PAGE] + SRQ_RECORD_OFFSET, 8);
}

static void make_dct(void)
{
	struct command command = sized(HW_CMD_CREATE_DCT, 0, HW_SIZE(create_dct_in));
	uint8_t *context = HW_AT(create_dct_in, command.in, dct_context_entry);

	HW_SET(dctc, context, pd, bare.pd);
	HW_SET(dctc, context, cqn, bare.cq);
	HW_SET(dctc, context, srqn_xrqn, bare.srq);
	HW_SET(dctc, context, mtu, 1);
	HW_SET(dctc, context, hop_limit, 1);
	HW_SET(dctc, context, atomic_mode, HW_ATOMIC_MODE_STANDARD);
	HW_SET(dctc, context, rre, 1);
	HW_SET(dctc, context, rwe, 1);
	HW_SET(dctc, context, rae, 1);
	furniture.dct = slot_do(command);
}

static void make_managed_qp(void)
{
	struct command create = command_create_qp();
	union wqe nop = { .control.flags = HW_WQE_SIGNALED };

	HW_SET(qpc, QPC_OF(create), cd_slave_send, 1);
	HW_SET(qpc, QPC_OF(create), dbr_addr, IOVA_OF(RECORD_PAGE) + MANAGED_RECORD_OFFSET);
	hw_store_be64(HW_AT(create_qp_in, create.in, pas), IOVA_OF(MANAGED_PAGE));
	bare_create_qp(create);
	bare_connect();
	bare_set_opcode(&nop, HW_WQE_NOP, 1);
	memcpy(slot.pages[MANAGED_PAGE] + FIRST_SEND_BLOCK, &nop, HW_BLOCK_BYTES);
	furniture.managed_qp = bare.self.qpn;
}

/* It is connected to itself. */
static void make_qp(uint8_t service, uint8_t flags)
{
	struct command create = command_create_qp();
	uint8_t *context = QPC_OF(create);
	bool shared = service == HW_SERVICE_XRC || (flags & SHARES_RECEIVES);

	HW_SET(qpc, context, st, service);
	HW_SET(qpc, context, xrcd, bare.xrcd);
	HW_SET(qpc, context, srqn_rmpn_xrqn, bare.srq);
	HW_SET(qpc, context, rq_type, shared ? HW_RQ_SHARED : HW_RQ_OWN);
	HW_SET(qpc, context, page_offset, shared ? 1U << LOG_RECEIVES : 0);
	HW_SET(qpc, context, cd_master, 1);
	HW_SET(qpc, context, cd_slave_receive, (flags & HAS_MANAGED_RECEIVES) != 0);
	HW_SET(qpc, context, fre, 1);
	if ((flags & HAS_INLINE_RECEIVES) && service <= HW_SERVICE_UC) {
		HW_SET(qpc, context, cs_res, INLINE_32_BYTES);
		HW_SET(qpc, context, cs_req, REQUEST_INLINE_32_BYTES);
	}
	bare_create_qp(create);
	for (int opcode = HW_CMD_RST2INIT_QP; opcode <= HW_CMD_RTR2RTS_QP; opcode++) {
		struct command modify = command_modify_qp(opcode);

		context = QPC_OF(modify);
		HW_SET(qpc, context, retry_count, 2);
		HW_SET(qpc, context, rnr_retry, 2);
		HW_SET(ads, HW_AT(qpc, context, primary_address_path), ack_timeout,
		       flags & HAS_ACK_TIMER ? 10 : 0);
		context[HW_EXTENSION_QP_FLUSH_BYTE] = HW_FLUSH_VISIBILITY;
		slot_do(modify);
	}
}

void guest_set_stage(struct stage_step step)
{
	enum stage stage = step.stage % STAGES;

	bare = (struct bare){ 0 };
	if (stage == AFTER_RESET)
		slot_reset();
	else if (stage >= WITH_ETHERNET)
		ethernet_setup(step.flags % 2 != 0 ? &(void *){ &step } : NULL);
	else
		bare_start();
	if (stage != WITH_QP && stage != WITH_ALL)
		return;
	furniture.fast_key = make_free_key(HW_MKEY_PAGE_LIST);
	furniture.window = make_free_key(HW_MKEY_INDIRECT);
	make_shared_queues();
	make_dct();
	make_managed_qp();
	make_qp(guest_services[step.service % GUEST_SERVICES], step.flags);
}
