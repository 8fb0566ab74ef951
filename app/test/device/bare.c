/* SPDX-License-Identifier: BSD-3-Clause */
#include "bare.h"

#define ENTRIES (1u << LOG_ENTRIES)
#define SEND_RING_OFFSET (HW_BLOCK_BYTES << LOG_RECEIVES)

struct bare bare;

void bare_start(void)
{
	slot_reset();
	bare = (struct bare){ .self.mac = { 2, 0, 0, 0, 0, 1 } };
	assert_ok(sluice_gid_parse("192.0.2.1", &bare.self.gid));
	bare.peer = bare.self;
	fill_pattern(slot.pages[SOURCE_PAGE], HW_PAGE_SIZE, 1);
	memset(slot.pages[EQ_PAGE], 0xff, HW_PAGE_SIZE);
	memset(slot.pages[CQ_PAGE], 0xff, HW_PAGE_SIZE);
	slot_do(command_of(HW_CMD_ENABLE_HCA, 0));
	slot_do(command_set_issi());
	slot_do(command_give_pages());
	slot_do(command_of(HW_CMD_INIT_HCA, 0));
	slot_do(command_enable_roce());
	slot_do(command_set_address());
	bare.uar = slot_do(command_of(HW_CMD_ALLOC_UAR, 0));
	bare.eq = slot_do(command_create_eq());
	bare.pd = slot_do(command_of(HW_CMD_ALLOC_PD, 0));
	bare.key = slot_do(command_create_mkey()) << 8;
	bare.cq = slot_do(command_create_cq());
}

void bare_create_qp(struct command create)
{
	bare.self.qpn = slot_do(create);
}

void bare_connect(void)
{
	slot_do(command_modify_qp(HW_CMD_RST2INIT_QP));
	slot_do(command_modify_qp(HW_CMD_INIT2RTR_QP));
	slot_do(command_modify_qp(HW_CMD_RTR2RTS_QP));
}

int bare_setup(void **state)
{
	(void)state;
	bare_start();
	bare_create_qp(command_create_qp());
	bare_connect();
	return 0;
}

struct hw_data_segment bare_buffer(uint64_t address, uint32_t length)
{
	return (struct hw_data_segment){ rte_cpu_to_be_32(length), rte_cpu_to_be_32(bare.key),
					 rte_cpu_to_be_64(address) };
}

void bare_set_opcode(union wqe *wqe, uint8_t opcode, uint8_t segments)
{
	wqe->control.index_opcode = rte_cpu_to_be_32(bare.blocks << 8 | opcode);
	wqe->control.qpn_segments = rte_cpu_to_be_32(bare.self.qpn << 8 | segments);
}

union wqe bare_write(uint32_t length)
{
	union wqe wqe = { .control.flags = HW_WQE_SIGNALED,
			  .remote = { rte_cpu_to_be_64(TARGET_ADDRESS), rte_cpu_to_be_32(bare.key),
				      0 },
			  .data = { bare_buffer(SOURCE_ADDRESS, length) } };

	bare_set_opcode(&wqe, HW_WQE_WRITE, 3);
	return wqe;
}

struct hw_qp_record *bare_record(void)
{
	return (struct hw_qp_record *)slot.pages[RECORD_PAGE];
}

void bare_ring(void)
{
	soft_hca_write64(slot.hca, bare.uar * HW_PAGE_SIZE + HW_UAR_SEND_DOORBELL,
			 bare.self.qpn << 8);
}

void bare_post(const union wqe *wqe, unsigned int blocks)
{
	for (size_t i = 0; i < blocks; i++)
		memcpy(slot.pages[QP_PAGE] + SEND_RING_OFFSET +
			       bare.blocks++ % (1U << LOG_SEND_BLOCKS) * HW_BLOCK_BYTES,
		       wqe->bytes + i * HW_BLOCK_BYTES, HW_BLOCK_BYTES);
	bare_record()->send = rte_cpu_to_be_32(bare.blocks);
	bare_ring();
}

void bare_receive(struct hw_data_segment buffer)
{
	const struct hw_data_segment list[] = { buffer, { .lkey = RTE_BE32(HW_LKEY_END_OF_LIST) } };

	memcpy(slot.pages[QP_PAGE] + bare.receives++ % (1U << LOG_RECEIVES) * HW_BLOCK_BYTES, list,
	       sizeof(list));
	bare_record()->receive = rte_cpu_to_be_32(bare.receives);
}

const struct hw_cqe *bare_poll(void)
{
	const struct hw_cqe *entry =
		(struct hw_cqe *)slot.pages[CQ_PAGE] + bare.completions % ENTRIES;

	slot_run();
	if ((entry->opcode_owner & HW_CQE_OWNER) != bare.completions / ENTRIES % 2)
		return NULL;
	hw_store_be32(slot.pages[RECORD_PAGE] + CQ_RECORD_OFFSET, ++bare.completions);
	return entry;
}

uint8_t bare_await(void)
{
	const struct hw_cqe *entry = bare_poll();

	assert_non_null(entry);
	return entry->opcode_owner >> HW_CQE_OPCODE_SHIFT >= HW_CQE_REQUEST_ERROR
		       ? entry->error.syndrome
		       : HW_SYNDROME_NONE;
}

const struct hw_eqe *bare_expect_event(enum hw_event type)
{
	const struct hw_eqe *event = (struct hw_eqe *)slot.pages[EQ_PAGE] + bare.events++;

	slot_run();
	assert_int_equal(event->owner, 0);
	assert_int_equal(event->type, type);
	return event;
}

void bare_check_working(void)
{
	union wqe wqe = bare_write(HW_PAGE_SIZE);

	memset(slot.pages[TARGET_PAGE], 0, HW_PAGE_SIZE);
	bare_post(&wqe, 1);
	assert_int_equal(bare_await(), HW_SYNDROME_NONE);
	assert_memory_equal(slot.pages[TARGET_PAGE], slot.pages[SOURCE_PAGE], HW_PAGE_SIZE);
}
