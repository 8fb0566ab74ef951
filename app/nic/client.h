/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection: cuts its stream into requests, and sends the replies. */
#ifndef NIC_CLIENT_H
#define NIC_CLIENT_H

#include "commands.h"

struct client {
	int socket; /* non-blocking, or -1 */
	bool version_agreed;
	unsigned int refusals;
	size_t received; /* of the request */
	bool fds_lost;
	struct request request;
};

void client_start(struct client *client, int socket);
/* Serves a bounded number of waiting requests. Gives NULL, or why the connection is over. */
const char *client_serve(struct client *client, struct function *function);
void client_close(struct client *client);

#endif
