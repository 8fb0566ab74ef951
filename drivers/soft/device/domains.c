/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects that are nothing but a number. */
#include "device/command.h"

static const struct soft_object_type pd_type = { .name = "PD" };
static const struct soft_object_type uar_type = { .name = "UAR" };
static const struct soft_object_type transport_domain_type = { .name = "transport domain" };
/*
 * Objects have no owners here, so a user context may only read capabilities, and there is just one.
 * Linux takes it for the queries of all programs, which then open the device without DevX.
 */
static const struct soft_object_type user_context_type = { .name = "user context" };

static int alloc_pd(struct soft_command *command)
{
	return soft_publish_plain(command, SOFT_PDS, &pd_type);
}

static int dealloc_pd(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_PDS, &pd_type);
}

static int alloc_uar(struct soft_command *command)
{
	return soft_publish_plain(command, SOFT_UARS, &uar_type);
}

static int dealloc_uar(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_UARS, &uar_type);
}

static int alloc_transport_domain(struct soft_command *command)
{
	return soft_publish_plain(command, SOFT_TRANSPORT_DOMAINS, &transport_domain_type);
}

static int dealloc_transport_domain(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_TRANSPORT_DOMAINS, &transport_domain_type);
}

static int create_user_context(struct soft_command *command)
{
	return soft_publish_plain(command, SOFT_USER_CONTEXTS, &user_context_type);
}

static int destroy_user_context(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_USER_CONTEXTS, &user_context_type);
}

const struct soft_command_entry soft_domain_commands[] = {
	{ HW_CMD_CREATE_UCTX, SOFT_RUNNING, 0, 0, create_user_context },
	{ HW_CMD_DESTROY_UCTX, SOFT_RUNNING, 0, 0, destroy_user_context },
	{ HW_CMD_ALLOC_PD, SOFT_RUNNING, 0, 0, alloc_pd },
	{ HW_CMD_DEALLOC_PD, SOFT_RUNNING, 0, 0, dealloc_pd },
	{ HW_CMD_ALLOC_UAR, SOFT_RUNNING, 0, 0, alloc_uar },
	{ HW_CMD_DEALLOC_UAR, SOFT_RUNNING, 0, 0, dealloc_uar },
	{ HW_CMD_ALLOC_TRANSPORT_DOMAIN, SOFT_RUNNING, 0, 0, alloc_transport_domain },
	{ HW_CMD_DEALLOC_TRANSPORT_DOMAIN, SOFT_RUNNING, 0, 0, dealloc_transport_domain },
	{ 0 },
};
