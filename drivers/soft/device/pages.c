/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware pages. Asking for them, early and late, keeps a driver's handling of them honest. */
#include <stdlib.h>

#include "device/command.h"
#include "device/eq.h"
#include "hw_regs.h"

#define BOOT_PAGES 2u
#define INIT_PAGES 16u
#define QUEUES_PER_PAGE 64u
#define PAGES_PER_REQUEST 64u
#define MAX_PAGES (1u << 16)

uint32_t soft_pages_to_start(void)
{
	return BOOT_PAGES + INIT_PAGES;
}

static uint32_t pages_for_queues(const struct soft_hca *hca)
{
	return BOOT_PAGES + 1 +
	       (hca->tables[SOFT_QUEUES].count + hca->tables[SOFT_CQS].count) / QUEUES_PER_PAGE;
}

int soft_claim_pages(struct soft_command *command)
{
	struct soft_hca *hca = command->hca;
	struct soft_pages *pages = &hca->function.pages;

	if (pages->count >= pages_for_queues(hca))
		return HW_STATUS_OK;
	if (pages->refused || !soft_event_is_wanted(hca, HW_EVENT_PAGE_REQUEST)) {
		pages->refused = false;
		return REFUSE(command, NO_RESOURCES, "the driver lends no more pages");
	}
	if (!pages->requested)
		soft_event_raise(hca,
				 &(struct hw_eqe){ .type = HW_EVENT_PAGE_REQUEST,
						   .pages.count = RTE_BE32(PAGES_PER_REQUEST) });
	pages->requested = true;
	return SOFT_STALLED;
}

static int query_pages(struct soft_command *command)
{
	uint32_t have = command->hca->function.pages.count;
	uint32_t want = command->modifier == HW_PAGES_BOOT ? BOOT_PAGES : soft_pages_to_start();

	if (command->modifier < HW_PAGES_BOOT || command->modifier > HW_PAGES_REGULAR)
		return REFUSE(command, BAD_PARAMETER, "unknown kind of pages");
	HW_SET(query_pages_out, command->out, num_pages, want > have ? want - have : 0);
	return HW_STATUS_OK;
}

static int accept_pages(struct soft_command *command, struct soft_pages *pages, uint32_t count)
{
	const uint8_t *list = HW_AT(manage_pages_in, command->in, pas);

	if (count > (command->in_length - HW_SIZE(manage_pages_in)) / sizeof(uint64_t))
		return REFUSE(command, BAD_INPUT_LENGTH, "the list is shorter than its count");
	if (count > MAX_PAGES - pages->count)
		return REFUSE(command, LIMIT, "it has no use for more than %u pages", MAX_PAGES);
	if (pages->addresses == NULL)
		pages->addresses = calloc(MAX_PAGES, sizeof(uint64_t));
	if (pages->addresses == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for the list of pages");
	for (uint32_t i = 0; i < count; i++) {
		uint64_t address = hw_load_be64(list + i * sizeof(uint64_t));

		if (address % HW_PAGE_SIZE != 0 ||
		    soft_dma_at(&command->hca->host, address, HW_PAGE_SIZE, true) == NULL)
			return REFUSE(command, BAD_PARAMETER, "page %u is unaligned or unmapped",
				      i);
		pages->addresses[pages->count + i] = address;
	}
	pages->count += count;
	pages->requested = false;
	pages->refused = false;
	return HW_STATUS_OK;
}

static int return_pages(struct soft_command *command, struct soft_pages *pages, uint32_t count)
{
	const struct soft_hca *hca = command->hca;
	uint32_t needed = hca->function.phase == SOFT_RUNNING ? pages_for_queues(hca) : 0;
	uint8_t *list = HW_AT(manage_pages_out, command->out, pas);

	if (count > (command->out_length - HW_SIZE(manage_pages_out)) / sizeof(uint64_t))
		return REFUSE(command, BAD_OUTPUT_LENGTH, "there is no room for the list");
	count = RTE_MIN(count, pages->count > needed ? pages->count - needed : 0);
	for (uint32_t i = 0; i < count; i++)
		hw_store_be64(list + i * sizeof(uint64_t), pages->addresses[--pages->count]);
	HW_SET(manage_pages_out, command->out, output_num_entries, count);
	return HW_STATUS_OK;
}

static int manage_pages(struct soft_command *command)
{
	struct soft_pages *pages = &command->hca->function.pages;
	uint32_t count = HW_GET(manage_pages_in, command->in, input_num_entries);

	switch (command->modifier) {
	case HW_PAGES_CANNOT_GIVE:
		pages->refused = pages->requested;
		pages->requested = false;
		return HW_STATUS_OK;
	case HW_PAGES_GIVE:
		return accept_pages(command, pages, count);
	case HW_PAGES_TAKE_BACK:
		return return_pages(command, pages, count);
	default:
		return REFUSE(command, BAD_PARAMETER, "unknown page operation");
	}
}

const struct soft_command_entry soft_page_commands[] = {
	{ HW_CMD_QUERY_PAGES, SOFT_ENABLED, 0, HW_SIZE(query_pages_out), query_pages },
	{ HW_CMD_MANAGE_PAGES, SOFT_ENABLED, HW_SIZE(manage_pages_in), HW_SIZE(manage_pages_out),
	  manage_pages },
	{ 0 },
};
