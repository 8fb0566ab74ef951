/* SPDX-License-Identifier: BSD-3-Clause */
#include "client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "deadline.h"
#include "log.h"

#define READS_PER_TURN 128
#define REPLY_TIMEOUT_MS 5000
/* A guest must not be able to fill the host's log. */
#define LOGGED_REFUSALS 10

void client_start(struct client *client, int socket)
{
	*client = (struct client){ .socket = socket };
}

static void forget_request(struct client *client)
{
	struct request *request = &client->request;

	while (request->fd_count > 0) {
		int fd = request->fds[--request->fd_count];

		if (fd >= 0)
			close(fd);
	}
	client->received = 0;
	client->fds_lost = false;
}

void client_close(struct client *client)
{
	forget_request(client);
	close(client->socket);
	client->socket = -1;
}

static void collect_fds(struct client *client, struct msghdr *header)
{
	struct request *request = &client->request;

	client->fds_lost |= (header->msg_flags & MSG_CTRUNC) != 0;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part != NULL;
	     part = CMSG_NXTHDR(header, part)) {
		if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t i = 0; i < (part->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
			int fd;

			memcpy(&fd, CMSG_DATA(part) + i * sizeof(fd), sizeof(fd));
			if (request->fd_count < MESSAGE_MAX_FDS) {
				request->fds[request->fd_count++] = fd;
			} else {
				close(fd);
				client->fds_lost = true;
			}
		}
	}
}

/* Never reads past the request, so the descriptors that come are its own. */
static ssize_t receive(struct client *client, size_t up_to)
{
	union {
		struct cmsghdr aligned;
		char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
	} control;
	struct iovec space = { (char *)&client->request.message + client->received,
			       up_to - client->received };
	struct msghdr header = { .msg_iov = &space,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	ssize_t length = recvmsg(client->socket, &header, MSG_CMSG_CLOEXEC);

	if (length > 0) {
		client->received += length;
		collect_fds(client, &header);
	}
	return length;
}

static bool send_all(int socket, const char *bytes, size_t length)
{
	uint64_t deadline = deadline_in(REPLY_TIMEOUT_MS);

	while (length > 0) {
		struct pollfd room = { .fd = socket, .events = POLLOUT };
		ssize_t sent = send(socket, bytes, length, MSG_NOSIGNAL);

		if (sent >= 0) {
			bytes += sent;
			length -= sent;
		} else if ((errno != EAGAIN && errno != EINTR) || deadline_passed(deadline)) {
			return false;
		} else {
			(void)poll(&room, 1, REPLY_TIMEOUT_MS / 10);
		}
	}
	return true;
}

static bool reply(struct client *client, int result)
{
	struct message_header *header = &client->request.message.header;

	if (result < 0 && ++client->refusals <= LOGGED_REFUSALS)
		LOG_WARNING_LINE("refused %s (%u) of %u bytes: %s%s", command_name(header->command),
				 header->command, header->size, strerror(-result),
				 client->refusals == LOGGED_REFUSALS ? "; no more will be logged"
								     : "");
	if (header->flags & MESSAGE_NO_REPLY)
		return true;
	header->size = sizeof(*header) + (result < 0 ? 0 : result);
	header->flags = MESSAGE_TYPE_REPLY | (result < 0 ? MESSAGE_ERROR : 0);
	header->error = result < 0 ? -result : 0;
	return send_all(client->socket, (const char *)&client->request.message, header->size);
}

static int execute(struct client *client, struct function *function)
{
	bool is_version = client->request.message.header.command == COMMAND_VERSION;

	/* VERSION comes first, and only then. */
	if (is_version == client->version_agreed || client->fds_lost)
		return -EINVAL;
	int result = command_execute(function, &client->request);

	client->version_agreed |= is_version && result >= 0;
	return result;
}

const char *client_serve(struct client *client, struct function *function)
{
	const struct message_header *header = &client->request.message.header;

	for (int reads = 0; reads < READS_PER_TURN; reads++) {
		ssize_t length =
			receive(client, client->received < sizeof(*header) ? sizeof(*header)
									   : header->size);

		if (length < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (length <= 0)
			return "it closed the connection";
		if (client->received < sizeof(*header))
			continue;
		if (header->size < sizeof(*header) || header->size > sizeof(struct message)) {
			(void)reply(client, -EMSGSIZE);
			return "a message had an impossible size, so the next cannot be found";
		}
		if (client->received < header->size)
			continue;
		if (!reply(client, execute(client, function)))
			return "it does not read its replies";
		forget_request(client);
	}
	return NULL;
}
