/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The side channel on which the two ends agree on the work and swap their endpoints. It carries no
 * test data. Nothing outside channel*.c knows that it is a socket or a QP.
 */
#ifndef BENCH_CHANNEL_H
#define BENCH_CHANNEL_H

#include <stddef.h>

#include "device.h"

#define DEFAULT_PORT "18515"

struct channel {
	const struct stream_ops *stream; /* NULL while it is closed */
	int socket;
	struct rdma_stream *rdma;
	double timeout;    /* seconds that the peer may stay silent */
	double last_heard; /* in seconds_now() */
	double last_spoke;
	const char *peer; /* "the client" or "the server" */
	/* A channel on the RDMA link has found the way to the peer: its address, MAC and MTU. */
	bool on_link;
	uint32_t address_index;
	struct sluice_endpoint path;
};

enum message {
	MESSAGE_FAILED, /* the reason, as text; it fails any call that meets it */
	MESSAGE_ALIVE,  /* taken by the channel itself */
	MESSAGE_OFFER,
	MESSAGE_MTU,
	MESSAGE_PLAN,
	MESSAGE_ENDPOINT,
	MESSAGE_READY,
	MESSAGE_FINISHED,
	MESSAGE_TOTALS,
	MESSAGE_ARRIVED,
};

/* A timeout of 0 asks for the default; a listener then waits for its client until interrupted. */
int channel_pair(struct channel *client, struct channel *server, double timeout);
int channel_listen(struct channel *channel, struct device *device, const struct options *options);
int channel_connect(struct channel *channel, struct device *device, const struct options *options);
/* Sends the QPs of a test the way that the channel has found, which may be through a gateway. */
void channel_steer(const struct channel *channel, struct sluice_endpoint *peer);
/* Both ends call this first: it checks that they speak the same protocol. */
int channel_greet(struct channel *channel);

int channel_send(struct channel *channel, enum message type, const void *body, size_t bytes);
int channel_receive(struct channel *channel, enum message type, void *body, size_t bytes);
/* For a busy end: shows the peer that it lives. Gives 1 if a message waits, and 0 if not. */
int channel_poll(struct channel *channel);

/* Tells the peer of any failure, and waits a little for the peer to close too. */
void channel_close(struct channel *channel);
/* Drops this process's copy of a channel that another process owns. */
void channel_abandon(struct channel *channel);

#endif
