/* SPDX-License-Identifier: BSD-3-Clause */
/* What each vfio-user command does. Nothing in a request is trusted. */
#ifndef NIC_COMMANDS_H
#define NIC_COMMANDS_H

#include "function.h"
#include "protocol.h"

struct request {
	struct message message;
	int fds[MESSAGE_MAX_FDS]; /* a handler that keeps one leaves -1 in its place */
	unsigned int fd_count;
};

/* Gives the size of the reply's body, which replaces the request's, or a negative errno. */
int command_execute(struct function *function, struct request *request);

const char *command_name(uint16_t command);

#endif
