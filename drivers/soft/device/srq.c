/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/command.h"

const struct soft_command_entry soft_srq_commands[] = {
	{ 0 },
};
