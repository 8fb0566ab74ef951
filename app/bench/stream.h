/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes under a channel: a socket, or an RC QP that the connection manager has connected. */
#ifndef BENCH_STREAM_H
#define BENCH_STREAM_H

#include <sys/types.h>

#include "channel.h"

#define DEFAULT_CONNECT_SECONDS 5
#define WAIT_STEP_MS 50
#define HOST_BYTES 256

/*
 * They behave as poll(), recv(), send(), shutdown() and close() do on a socket that never blocks.
 */
struct stream_ops {
	bool (*can)(struct channel *channel, short events, int wait_ms);
	ssize_t (*read)(struct channel *channel, void *data, size_t bytes, int flags);
	ssize_t (*write)(struct channel *channel, const void *data, size_t bytes);
	void (*end_writing)(struct channel *channel);
	void (*close)(struct channel *channel);
};

/* Splits HOST, HOST:PORT, :PORT, an IPv6 address, or [IPV6]:PORT. */
int split_address(const char *address, char host[HOST_BYTES], uint16_t *port);

/* Each sets the channel's stream, and gives 0, or fails. */
int socket_listen(struct channel *channel, const char *address, double timeout);
int socket_connect(struct channel *channel, const char *address, double timeout);
int rdma_listen(struct channel *channel, struct device *device, const struct options *options);
int rdma_connect(struct channel *channel, struct device *device, const struct options *options);

void channel_start(struct channel *channel, const struct stream_ops *ops, double timeout,
		   const char *peer);

#endif
