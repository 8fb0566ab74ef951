/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages on a channel that is open. */
#include "channel.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process.h"

#define PROTOCOL_VERSION 1
#define WAIT_STEP_MS 50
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

static bool can(const struct channel *channel, short events, int wait_ms)
{
	struct pollfd entry = { .fd = channel->socket, .events = events };

	return poll(&entry, 1, wait_ms) > 0;
}

static int wait_until_can(const struct channel *channel, short events)
{
	double deadline = seconds_now() + channel->timeout;

	while (!can(channel, events, WAIT_STEP_MS)) {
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
		done = direction == POLLIN
			       ? recv(channel->socket, data, bytes, MSG_DONTWAIT)
			       : send(channel->socket, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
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

	while (can(channel, POLLIN, 0)) {
		struct header header = { MESSAGE_ALIVE, 0 };

		if (recv(channel->socket, &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT) > 0 &&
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

	if (channel->socket < 0)
		return;
	memcpy(last.reason, first_failure(), last.header.bytes);
	if (last.header.bytes > 0)
		(void)send(channel->socket, &last, sizeof(last.header) + last.header.bytes,
			   MSG_DONTWAIT | MSG_NOSIGNAL);
	shutdown(channel->socket, SHUT_WR);
	while (seconds_now() < deadline) {
		if (can(channel, POLLIN, WAIT_STEP_MS) &&
		    recv(channel->socket, &last, sizeof(last), MSG_DONTWAIT) <= 0)
			break;
	}
	channel_abandon(channel);
}

void channel_abandon(struct channel *channel)
{
	close(channel->socket);
	channel->socket = -1;
}
