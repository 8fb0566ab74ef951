/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a channel's stream, and the messages on it. */
#include "channel.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "process.h"
#include "stream.h"
#include "values.h"

#define PROTOCOL_VERSION 2
#define TCP_PREFIX "tcp:"
#define ALIVE_SECONDS 0.25
#define CLOSE_SECONDS 5

struct greeting {
	char program[12];
	uint32_t version; /* in host byte order, as all that follows, so it checks that too */
};

struct header {
	uint32_t type;
	uint32_t bytes;
};

int split_address(const char *address, char host[HOST_BYTES], uint16_t *port)
{
	const char *end = strrchr(address, ':'), *digits = DEFAULT_PORT, *start = address;
	uint64_t number;

	if (address[0] == '[' && strchr(address, ']') != NULL) {
		end = strchr(++start, ']');
		if (end[1] != '\0')
			digits = end + 1 + (end[1] == ':');
	} else if (end != NULL && end == strchr(address, ':')) {
		digits = end + 1;
	} else {
		end = address + strlen(address);
	}
	if (!read_number(digits, &number) || number == 0 || number > UINT16_MAX)
		return fail("the port in \"%s\" must be a number from 1 to 65535", address);
	(void)snprintf(host, HOST_BYTES, "%.*s", (int)(end - start), start);
	*port = (uint16_t)number;
	return 0;
}

/* NULL if the address is one on the RDMA link. */
static const char *socket_address(const struct options *options, const char *address)
{
	if (strncmp(address, TCP_PREFIX, strlen(TCP_PREFIX)) == 0)
		return address + strlen(TCP_PREFIX);
	return strchr(address, '/') != NULL || !device_has_wire(options) ? address : NULL;
}

static int opened(struct channel *channel, int status)
{
	if (status != 0)
		channel_abandon(channel);
	return status;
}

int channel_listen(struct channel *channel, struct device *device, const struct options *options)
{
	const char *address = socket_address(options, options->listen);

	return opened(channel, address != NULL ? socket_listen(channel, address, options->timeout)
					       : rdma_listen(channel, device, options));
}

int channel_connect(struct channel *channel, struct device *device, const struct options *options)
{
	const char *address = socket_address(options, options->connect);

	return opened(channel, address != NULL ? socket_connect(channel, address, options->timeout)
					       : rdma_connect(channel, device, options));
}

void channel_start(struct channel *channel, const struct stream_ops *ops, double timeout,
		   const char *peer)
{
	*channel = (struct channel){ .stream = ops,
				     .timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT_SECONDS,
				     .peer = peer };
}

void channel_steer(const struct channel *channel, struct sluice_endpoint *peer)
{
	if (!channel->on_link)
		return;
	memcpy(peer->mac, channel->path.mac, sizeof(peer->mac));
	if (peer->mtu > channel->path.mtu)
		peer->mtu = channel->path.mtu;
}

static int wait_until_can(struct channel *channel, short events)
{
	double deadline = seconds_now() + channel->timeout;

	while (!channel->stream->can(channel, events, WAIT_STEP_MS)) {
		if (stop_signal != 0)
			return fail("interrupted");
		if (seconds_now() > deadline)
			return fail("%s was silent for %g s (--timeout)", channel->peer,
				    channel->timeout);
	}
	return 0;
}

static int transfer(struct channel *channel, short direction, void *data, size_t bytes)
{
	while (bytes > 0) {
		ssize_t done;

		if (wait_until_can(channel, direction) != 0)
			return -1;
		done = direction == POLLIN ? channel->stream->read(channel, data, bytes, 0)
					   : channel->stream->write(channel, data, bytes);
		if (done < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		if (done <= 0)
			return fail("%s has gone away", channel->peer);
		data = (char *)data + done;
		bytes -= (size_t)done;
	}
	*(direction == POLLIN ? &channel->last_heard : &channel->last_spoke) = seconds_now();
	return 0;
}

int channel_greet(struct channel *channel)
{
	struct greeting ours = { "sluice-bench", PROTOCOL_VERSION }, theirs;

	if (transfer(channel, POLLOUT, &ours, sizeof(ours)) != 0 ||
	    transfer(channel, POLLIN, &theirs, sizeof(theirs)) != 0)
		return -1;
	if (memcmp(ours.program, theirs.program, sizeof(ours.program)) != 0)
		return fail("%s is not sluice-bench: check the address and the port",
			    channel->peer);
	if (theirs.version != ours.version)
		return fail("%s speaks protocol version %u and this end %u: run the same release "
			    "on both",
			    channel->peer, theirs.version, ours.version);
	return 0;
}

int channel_send(struct channel *channel, enum message type, const void *body, size_t bytes)
{
	struct header header = { type, (uint32_t)bytes };

	if (transfer(channel, POLLOUT, &header, sizeof(header)) != 0)
		return -1;
	return transfer(channel, POLLOUT, (void *)body, bytes);
}

static int report_peer_failure(struct channel *channel, size_t bytes)
{
	char reason[FAILURE_BYTES] = "";

	if (transfer(channel, POLLIN, reason,
		     bytes < sizeof(reason) ? bytes : sizeof(reason) - 1) != 0)
		return -1;
	for (char *letter = reason; *letter != '\0'; letter++) {
		if (iscntrl((unsigned char)*letter))
			*letter = ' ';
	}
	return fail("%s failed: %s", channel->peer, reason);
}

static int receive_header(struct channel *channel, struct header *header)
{
	if (transfer(channel, POLLIN, header, sizeof(*header)) != 0)
		return -1;
	return header->type == MESSAGE_FAILED ? report_peer_failure(channel, header->bytes) : 0;
}

int channel_receive(struct channel *channel, enum message type, void *body, size_t bytes)
{
	struct header header;

	do {
		if (receive_header(channel, &header) != 0)
			return -1;
	} while (header.type == MESSAGE_ALIVE);
	if (header.type != type || header.bytes != bytes)
		return fail("%s sent an unexpected message: run the same release on both ends",
			    channel->peer);
	return transfer(channel, POLLIN, body, bytes);
}

int channel_poll(struct channel *channel)
{
	double now = seconds_now();

	while (channel->stream->can(channel, POLLIN, 0)) {
		struct header header = { MESSAGE_ALIVE, 0 };

		if (channel->stream->read(channel, &header, sizeof(header), MSG_PEEK) > 0 &&
		    header.type > MESSAGE_ALIVE)
			return 1;
		if (receive_header(channel, &header) != 0)
			return -1;
	}
	if (now - channel->last_heard > channel->timeout)
		return fail("%s was silent for %g s (--timeout)", channel->peer, channel->timeout);
	if (now - channel->last_spoke > ALIVE_SECONDS)
		return channel_send(channel, MESSAGE_ALIVE, NULL, 0);
	return 0;
}

void channel_close(struct channel *channel)
{
	struct {
		struct header header;
		char reason[FAILURE_BYTES];
	} last = { .header = { MESSAGE_FAILED, (uint32_t)strlen(first_failure()) } };
	double deadline = seconds_now() + CLOSE_SECONDS;
	ssize_t sent;

	if (channel->stream == NULL)
		return;
	memcpy(last.reason, first_failure(), last.header.bytes);
	for (size_t at = 0, bytes = sizeof(last.header) + last.header.bytes;
	     last.header.bytes > 0 && at < bytes; at += (size_t)sent) {
		sent = channel->stream->write(channel, (char *)&last + at, bytes - at);
		if (sent <= 0)
			break;
	}
	channel->stream->end_writing(channel);
	while (seconds_now() < deadline) {
		if (channel->stream->can(channel, POLLIN, WAIT_STEP_MS) &&
		    channel->stream->read(channel, &last, sizeof(last), 0) <= 0)
			break;
	}
	channel_abandon(channel);
}

void channel_abandon(struct channel *channel)
{
	if (channel->stream != NULL)
		channel->stream->close(channel);
	channel->stream = NULL;
}
