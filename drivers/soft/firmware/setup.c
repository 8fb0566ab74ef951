/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The commands that start and stop the function, in the order of mlx5_function_setup() in Linux.
 * Asking for firmware pages, early and late, keeps a driver's handling of them honest.
 */
#include <stdlib.h>

#include "command.h"
#include "hw_regs.h"

#define MELLANOX_OUI 0x0002c9
#define SUPPORTED_ISSI 1
#define QUEUES_PER_PAGE 64u
#define PAGES_PER_REQUEST 64u
#define MAX_PAGES (1u << 16)

static uint32_t pages_to_start(const struct soft_hca *hca)
{
	return hca->profile.boot_pages + hca->profile.init_pages;
}

/* A strict profile has none to spare, so its first queue waits for more. */
static uint32_t pages_for_queues(const struct soft_hca *hca)
{
	return (hca->profile.is_strict ? pages_to_start(hca) : hca->profile.boot_pages) + 1 +
	       (hca->queues.queues.count + hca->queues.cqs.count) / QUEUES_PER_PAGE;
}

int soft_claim_pages(struct soft_command *command)
{
	struct soft_hca *hca = command->hca;
	struct soft_pages *pages = &hca->function.pages;

	if (pages->count >= pages_for_queues(hca))
		return HW_STATUS_OK;
	if (pages->refused || !soft_event_is_wanted(&hca->queues, HW_EVENT_PAGE_REQUEST)) {
		pages->refused = false;
		return REFUSE(command, NO_RESOURCES, "the driver lends no more pages");
	}
	if (!pages->requested)
		soft_event_raise(&hca->queues,
				 &(struct hw_eqe){ .type = HW_EVENT_PAGE_REQUEST,
						   .pages.count = RTE_BE32(PAGES_PER_REQUEST) });
	pages->requested = true;
	return SOFT_STALLED;
}

static int query_pages(struct soft_command *command)
{
	uint32_t have = command->hca->function.pages.count;
	uint32_t want = command->modifier == HW_PAGES_BOOT ? command->hca->profile.boot_pages
							   : pages_to_start(command->hca);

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

		if (address % HW_PAGE_SIZE != 0 || soft_dma_at(&command->hca->queues.keys.host,
							       address, HW_PAGE_SIZE, true) == NULL)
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

static int enable_hca(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;

	if (function->phase != SOFT_DISABLED)
		return REFUSE(command, BAD_SYSTEM_STATE,
			      "it is enabled already; reset the function");
	function->phase = SOFT_ENABLED;
	return HW_STATUS_OK;
}

static int disable_hca(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;
	uint32_t queue_high = function->command_queue_high;
	uint32_t queue_low = function->command_queue_low;

	if (function->phase == SOFT_RUNNING)
		return REFUSE(command, BAD_SYSTEM_STATE, "TEARDOWN_HCA must come first");
	soft_reset_function(command->hca);
	function->command_queue_high = queue_high;
	function->command_queue_low = queue_low;
	return HW_STATUS_OK;
}

static int query_issi(struct soft_command *command)
{
	HW_SET(query_issi_out, command->out, current_issi, command->hca->function.issi);
	HW_SET(query_issi_out, command->out, supported_issi_dw0, 1U << SUPPORTED_ISSI);
	return HW_STATUS_OK;
}

static int set_issi(struct soft_command *command)
{
	if (HW_GET(set_issi_in, command->in, current_issi) != SUPPORTED_ISSI)
		return REFUSE(command, BAD_PARAMETER, "only ISSI 1 is supported");
	command->hca->function.issi = SUPPORTED_ISSI;
	return HW_STATUS_OK;
}

static int init_hca(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;

	if (function->phase == SOFT_RUNNING || function->issi != SUPPORTED_ISSI)
		return REFUSE(command, BAD_SYSTEM_STATE, "it comes once, after SET_ISSI");
	if (function->pages.count < pages_to_start(command->hca))
		return REFUSE(command, NO_RESOURCES, "it has %u of the %u pages that it asked for",
			      function->pages.count, pages_to_start(command->hca));
	function->phase = SOFT_RUNNING;
	command->hca->link_was_up =
		command->hca->profile.link_ms == 0 && link_is_up(&command->hca->link);
	soft_train_link(command->hca);
	return HW_STATUS_OK;
}

static int teardown_hca(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;

	if (HW_GET(teardown_hca_in, command->in, profile) > HW_TEARDOWN_FAST)
		return REFUSE(command, BAD_PARAMETER, "unknown teardown profile");
	soft_destroy_all_objects(command->hca);
	function->phase = SOFT_ENABLED;
	command->hca->roce.is_enabled = false;
	function->pages.requested = false;
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++)
		soft_set_address(command->hca, i, &(struct roce_address){ 0 });
	return HW_STATUS_OK;
}

static int query_adapter(struct soft_command *command)
{
	static const char board[] = "SLUICE_SOFT";
	uint8_t *block = HW_AT(query_adapter_out, command->out, query_adapter_struct);

	HW_SET(query_adapter_param_block, block, ieee_vendor_id,
	       command->hca->queues.has_extensions ? HW_EXTENSION_VENDOR_ID : MELLANOX_OUI);
	memcpy(HW_AT(query_adapter_param_block, block, vsd_contd_psid), board, sizeof(board));
	return HW_STATUS_OK;
}

static int nop(struct soft_command *command __rte_unused)
{
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_setup_commands[] = {
	{ HW_CMD_ENABLE_HCA, .run = enable_hca, .earliest = SOFT_DISABLED },
	{ HW_CMD_DISABLE_HCA, .run = disable_hca, .earliest = SOFT_ENABLED },
	{ HW_CMD_QUERY_ISSI, .run = query_issi, .out = HW_SIZE(query_issi_out),
	  .earliest = SOFT_ENABLED },
	{ HW_CMD_SET_ISSI, .run = set_issi, .earliest = SOFT_ENABLED },
	{ HW_CMD_QUERY_PAGES, .run = query_pages, .out = HW_SIZE(query_pages_out),
	  .earliest = SOFT_ENABLED },
	{ HW_CMD_MANAGE_PAGES, .run = manage_pages, .in = HW_SIZE(manage_pages_in),
	  .out = HW_SIZE(manage_pages_out), .earliest = SOFT_ENABLED },
	{ HW_CMD_INIT_HCA, .run = init_hca, .earliest = SOFT_ENABLED },
	{ HW_CMD_TEARDOWN_HCA, .run = teardown_hca },
	{ HW_CMD_QUERY_ADAPTER, .run = query_adapter, .out = HW_SIZE(query_adapter_out),
	  .earliest = SOFT_ENABLED },
	{ HW_CMD_NOP, .run = nop, .earliest = SOFT_DISABLED },
	{ 0 },
};
