/* SPDX-License-Identifier: BSD-3-Clause */
#include "slot.h"

#include <rte_common.h>

#define TOKEN 0x5a
#define ROUNDS 16

struct slot slot;

static void *translate(void *context, uint64_t iova, size_t *length, bool write)
{
	uint64_t page = (iova - IOVA_OF(0)) / HW_PAGE_SIZE;
	size_t offset = iova % HW_PAGE_SIZE;

	(void)context;
	if (page >= PAGE_COUNT || slot.mappings[page] > (write ? WRITABLE : READABLE))
		return NULL;
	slot.accesses++;
	*length = RTE_MIN(*length, HW_PAGE_SIZE - offset);
	return slot.pages[page] + offset;
}

int slot_open(void **state)
{
	(void)state;
	return slot_open_with("");
}

int slot_open_with(const char *keys)
{
	struct devargs *args;
	char text[128];

	for (int page = 0; page < PAGE_COUNT; page++) {
		slot.pages[page] = aligned_alloc(HW_PAGE_SIZE, HW_PAGE_SIZE);
		assert_non_null(slot.pages[page]);
	}
	cable_open();
	(void)snprintf(text, sizeof(text), CABLE_ARGUMENT ",mac=02:00:00:00:00:01%s", keys);
	assert_ok(devargs_parse(text, &args));
	assert_ok(soft_hca_create(args, &(struct soft_host){ .translate = translate }, &slot.hca));
	devargs_free(args);
	return 0;
}

int slot_close(void **state)
{
	(void)state;
	slot_reset();
	soft_hca_destroy(slot.hca);
	cable_close();
	for (int page = 0; page < PAGE_COUNT; page++)
		free(slot.pages[page]);
	return 0;
}

void slot_reset(void)
{
	soft_hca_reset(slot.hca);
	do {
		cable_empty();
		slot_run();
	} while (cable_waiting() > 0);
	for (int page = 0; page < PAGE_COUNT; page++) {
		memset(slot.pages[page], 0, HW_PAGE_SIZE);
		slot.mappings[page] = WRITABLE;
	}
	soft_hca_write64(slot.hca, HW_REG_CMDQ_ADDR_HIGH, IOVA_OF(COMMAND_PAGE));
}

void slot_run(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		bool worked = false;

		for (unsigned int i = 0; i < soft_hca_share_count(slot.hca); i++)
			worked |= soft_share_run(soft_hca_share(slot.hca, i));
		if (!worked)
			return;
	}
}

struct command command_of(uint16_t opcode, uint32_t object)
{
	struct command command = { .in_length = HW_CMD_INLINE_BYTES,
				   .out_length = HW_CMD_INLINE_BYTES };

	HW_SET(cmd_in, command.in, opcode, opcode);
	HW_SET(cmd_in, command.in, object, object);
	return command;
}

struct hw_mailbox *slot_mailbox(enum page page, unsigned int block)
{
	return (struct hw_mailbox *)(slot.pages[page] + (size_t)block * HW_MAILBOX_ALIGN);
}

static rte_be64_t chain_mailboxes(enum page page)
{
	for (unsigned int block = 0; block < HW_PAGE_SIZE / HW_MAILBOX_ALIGN; block++)
		*slot_mailbox(page, block) = (struct hw_mailbox){
			.next = rte_cpu_to_be_64(IOVA_OF(page) + (block + 1) * HW_MAILBOX_ALIGN),
			.block_number = rte_cpu_to_be_32(block),
			.token = TOKEN,
		};
	return rte_cpu_to_be_64(IOVA_OF(page));
}

struct hw_cmd_entry *slot_prepare(const struct command *command)
{
	struct hw_cmd_entry *entry = (struct hw_cmd_entry *)slot.pages[COMMAND_PAGE];

	*entry = (struct hw_cmd_entry){ .type = HW_CMD_TYPE_PCIE,
					.in_length = rte_cpu_to_be_32(command->in_length),
					.in_mailbox = chain_mailboxes(IN_MAILBOX_PAGE),
					.out_length = rte_cpu_to_be_32(command->out_length),
					.out_mailbox = chain_mailboxes(OUT_MAILBOX_PAGE),
					.token = TOKEN,
					.status_own = HW_CMD_OWNED_BY_DEVICE };
	memcpy(entry->in, command->in, HW_CMD_INLINE_BYTES);
	for (size_t at = HW_CMD_INLINE_BYTES; at < sizeof(command->in); at += HW_MAILBOX_DATA_BYTES)
		memcpy(slot_mailbox(IN_MAILBOX_PAGE, at / HW_MAILBOX_DATA_BYTES)->data,
		       command->in + at,
		       RTE_MIN(sizeof(command->in) - at, (size_t)HW_MAILBOX_DATA_BYTES));
	return entry;
}

int slot_deliver(void)
{
	const struct hw_cmd_entry *entry = (struct hw_cmd_entry *)slot.pages[COMMAND_PAGE];

	soft_hca_write32(slot.hca, HW_REG_CMD_DOORBELL, 1);
	return entry->status_own & HW_CMD_OWNED_BY_DEVICE ? -1 : entry->status_own >> 1;
}

int slot_try(struct command command)
{
	const struct hw_cmd_entry *entry = slot_prepare(&command);

	assert_int_equal(slot_deliver(), HW_DELIVERY_OK);
	return HW_GET(cmd_out, entry->out, status);
}

uint32_t slot_do(struct command command)
{
	const struct hw_cmd_entry *entry = (struct hw_cmd_entry *)slot.pages[COMMAND_PAGE];
	int status = slot_try(command);

	if (status != HW_STATUS_OK)
		fail_msg("command %#x has status %#x",
			 (unsigned int)HW_GET(cmd_in, command.in, opcode), status);
	return HW_GET(cmd_out, entry->out, object);
}
