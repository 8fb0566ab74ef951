/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that start and stop the function. */
#include "device/command.h"
#include "hw_extension.h"

#define MELLANOX_OUI 0x0002c9
#define SUPPORTED_ISSI 1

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
	if (function->pages.count < soft_pages_to_start())
		return REFUSE(command, NO_RESOURCES, "it has %u of the %u pages that it asked for",
			      function->pages.count, soft_pages_to_start());
	function->phase = SOFT_RUNNING;
	command->hca->link_was_up = port_link_is_up(&command->hca->port);
	return HW_STATUS_OK;
}

static int teardown_hca(struct soft_command *command)
{
	struct soft_function *function = &command->hca->function;

	if (HW_GET(teardown_hca_in, command->in, profile) > HW_TEARDOWN_FAST)
		return REFUSE(command, BAD_PARAMETER, "unknown teardown profile");
	soft_destroy_all_objects(command->hca);
	function->phase = SOFT_ENABLED;
	function->roce_enabled = false;
	function->pages.requested = false;
	memset(function->addresses, 0, sizeof(function->addresses));
	return HW_STATUS_OK;
}

static int query_adapter(struct soft_command *command)
{
	static const char board[] = "SLUICE_SOFT";
	uint8_t *block = HW_AT(query_adapter_out, command->out, query_adapter_struct);

	HW_SET(query_adapter_param_block, block, ieee_vendor_id,
	       command->hca->has_extensions ? HW_EXTENSION_VENDOR_ID : MELLANOX_OUI);
	memcpy(HW_AT(query_adapter_param_block, block, vsd_contd_psid), board, sizeof(board));
	return HW_STATUS_OK;
}

static int nop(struct soft_command *command __rte_unused)
{
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_setup_commands[] = {
	{ HW_CMD_ENABLE_HCA, SOFT_DISABLED, 0, 0, enable_hca },
	{ HW_CMD_DISABLE_HCA, SOFT_ENABLED, 0, 0, disable_hca },
	{ HW_CMD_QUERY_ISSI, SOFT_ENABLED, 0, HW_SIZE(query_issi_out), query_issi },
	{ HW_CMD_SET_ISSI, SOFT_ENABLED, 0, 0, set_issi },
	{ HW_CMD_INIT_HCA, SOFT_ENABLED, 0, 0, init_hca },
	{ HW_CMD_TEARDOWN_HCA, SOFT_RUNNING, 0, 0, teardown_hca },
	{ HW_CMD_QUERY_ADAPTER, SOFT_ENABLED, 0, HW_SIZE(query_adapter_out), query_adapter },
	{ HW_CMD_NOP, SOFT_DISABLED, 0, 0, nop },
	{ 0 },
};
