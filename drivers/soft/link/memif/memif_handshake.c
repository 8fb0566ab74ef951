/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif_handshake.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "deadline.h"
#include "memif_connection.h"

/* A peer of this name calls its interface by its MAC, and can be fenced by membarrier(). */
#define PROGRAM "Sluice"
/* The protocol leaves a disconnection's code to the programs. */
#define CODE_FINAL 0x534c0001

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static bool fail(struct memif_handshake *handshake, const char *reason)
{
	strlcpy(handshake->reason, reason, sizeof(handshake->reason));
	return false;
}

/* `fd` goes with it, unless that is -1. */
static void send_message(const struct memif_handshake *handshake, struct memif_message *message,
			 int fd)
{
	struct iovec part = { message, sizeof(*message) };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };
	union one_descriptor control = { .room = { 0 } };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	/* If it fails, the wait for the answer does too, and may first read the peer's reason. */
	(void)sendmsg(handshake->socket, &header, MSG_NOSIGNAL);
}

static struct memif_message message_of(enum memif_message_type type)
{
	struct memif_message message;

	memset(&message, 0, sizeof(message));
	message.type = type;
	return message;
}

static bool refuse(struct memif_handshake *handshake, const char *reason)
{
	struct memif_message message = message_of(MEMIF_DISCONNECT);

	message.disconnect.code = handshake->is_final ? CODE_FINAL : 0;
	strlcpy(message.disconnect.reason, reason, sizeof(message.disconnect.reason));
	send_message(handshake, &message, -1);
	return fail(handshake, reason);
}

static bool refuse_for_good(struct memif_handshake *handshake, const char *reason)
{
	handshake->is_final = true;
	return refuse(handshake, reason);
}

static bool await_message(struct memif_handshake *handshake)
{
	struct pollfd fds[] = { { handshake->socket, POLLIN, 0 }, { handshake->stop, POLLIN, 0 } };
	uint64_t now;

	while (fds[0].revents == 0 && fds[1].revents == 0 &&
	       (now = deadline_in(0)) < handshake->deadline)
		(void)poll(fds, RTE_DIM(fds), (int)(handshake->deadline - now));
	return (fds[0].revents != 0 && fds[1].revents == 0) ||
	       fail(handshake, "the peer did not answer");
}

/* Gives the first descriptor that came, or -1, and closes the others. */
static int take_descriptor(const struct msghdr *header)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(header);
	int first = -1;

	if (control == NULL || control->cmsg_level != SOL_SOCKET ||
	    control->cmsg_type != SCM_RIGHTS)
		return -1;
	for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(control) + at, sizeof(fd));
		if (first < 0)
			first = fd;
		else
			close(fd);
	}
	return first;
}

static bool note_refusal(struct memif_handshake *handshake, const struct memif_message *message)
{
	(void)snprintf(handshake->reason, sizeof(handshake->reason), "the peer says \"%.*s\"",
		       MEMIF_REASON_BYTES, message->disconnect.reason);
	for (char *at = handshake->reason; *at != '\0'; at++) {
		if (!isprint((unsigned char)*at))
			*at = '?';
	}
	handshake->is_final = message->disconnect.code == CODE_FINAL;
	return false;
}

/* Only a region or a ring leaves a descriptor in *fd, and only if `fd` is not NULL. */
static bool receive(struct memif_handshake *handshake, struct memif_message *message, int *fd,
		    int flags)
{
	union one_descriptor control;
	struct iovec part = { message, sizeof(*message) };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };

	if (!await_message(handshake))
		return false;
	ssize_t length = recvmsg(handshake->socket, &header, flags | MSG_CMSG_CLOEXEC | MSG_TRUNC);
	int came = length >= 0 ? take_descriptor(&header) : -1;
	bool is_whole = length == sizeof(*message);

	if (is_whole && fd != NULL &&
	    (message->type == MEMIF_ADD_REGION || message->type == MEMIF_ADD_RING))
		*fd = came;
	else if (came >= 0)
		close(came);
	if (length <= 0)
		return fail(handshake, "the peer hung up");
	if (!is_whole)
		return refuse_for_good(handshake, "a message is not of memif's size");
	return message->type != MEMIF_DISCONNECT || note_refusal(handshake, message);
}

static bool expect(struct memif_handshake *handshake, enum memif_message_type type,
		   struct memif_message *message, int flags)
{
	return receive(handshake, message, NULL, flags) &&
	       (message->type == type || refuse_for_good(handshake, "a message is out of order"));
}

static bool is_sluice(const char program[MEMIF_NAME_BYTES])
{
	return memcmp(program, PROGRAM, sizeof(PROGRAM)) == 0;
}

static void send_name(const struct memif_handshake *handshake, enum memif_message_type type,
		      const struct rte_ether_addr *mac)
{
	struct memif_message message = message_of(type);

	rte_ether_format_addr(message.interface, sizeof(message.interface), mac);
	send_message(handshake, &message, -1);
}

static bool start(struct memif_handshake *handshake, struct memif_connection *connection,
		  struct memif_message *with_name)
{
	const char *refusal = memif_connection_start(connection);

	with_name->interface[MEMIF_NAME_BYTES - 1] = '\0';
	if (connection->peer_is_sluice)
		(void)rte_ether_unformat_addr(with_name->interface, &connection->peer_mac);
	return refusal == NULL || refuse_for_good(handshake, refusal);
}

bool memif_greet(struct memif_handshake *handshake, uint32_t *id)
{
	struct memif_message message = message_of(MEMIF_HELLO);

	strlcpy(message.hello.program, PROGRAM, sizeof(message.hello.program));
	message.hello.min_version = MEMIF_VERSION;
	message.hello.max_version = MEMIF_VERSION;
	message.hello.last_region = MEMIF_MAX_REGIONS - 1;
	/* A client of DPDK's that gets fewer rings than it has queues corrupts its first ring. */
	message.hello.last_ring_to_client = MEMIF_MAX_RINGS - 1;
	message.hello.last_ring_to_server = MEMIF_MAX_RINGS - 1;
	message.hello.max_log_slots = MEMIF_MAX_LOG_SLOTS;
	send_message(handshake, &message, -1);
	if (!expect(handshake, MEMIF_INIT, &message, MSG_PEEK))
		return false;
	*id = message.init.id;
	return true;
}

/* An abstract socket has no permissions, so without a secret it would be open to every user. */
static bool admits_user(struct memif_handshake *handshake, const struct memif_settings *settings)
{
	struct ucred peer;

	if (!settings->is_abstract || settings->secret[0] != '\0' ||
	    (getsockopt(handshake->socket, SOL_SOCKET, SO_PEERCRED, &peer,
			&(socklen_t){ sizeof(peer) }) == 0 &&
	     (peer.uid == geteuid() || peer.uid == 0)))
		return true;
	return refuse_for_good(handshake,
			       "two users need a secret=, or a path with socket-abstract=no");
}

static bool is_the_secret(const char *ours, const char given[MEMIF_SECRET_BYTES])
{
	/* DPDK's client sends one byte fewer than the field holds. */
	size_t length = strnlen(ours, MEMIF_SECRET_BYTES - 1);
	uint8_t differences = length < MEMIF_SECRET_BYTES - 1 ? given[length] : 0;

	for (size_t i = 0; i < length; i++)
		differences |= ours[i] ^ given[i];
	return length == 0 || differences == 0;
}

static bool serve(struct memif_handshake *handshake, const struct memif_settings *settings,
		  struct memif_connection *connection)
{
	struct memif_message ack = message_of(MEMIF_ACK);
	struct memif_message message;
	const char *refusal = NULL;

	if (!expect(handshake, MEMIF_INIT, &message, 0) || !admits_user(handshake, settings))
		return false;
	if (message.init.version != MEMIF_VERSION || message.init.mode != MEMIF_MODE_ETHERNET)
		refusal = "only memif 2.0 in Ethernet mode is spoken";
	else if (!is_the_secret(settings->secret, message.init.secret))
		refusal = "the secret is wrong";
	connection->peer_is_sluice = is_sluice(message.init.program);
	while (refusal == NULL) {
		int fd = -1;

		send_message(handshake, &ack, -1);
		if (!receive(handshake, &message, &fd, 0))
			return false;
		if (message.type == MEMIF_CONNECT)
			return start(handshake, connection, &message);
		if (message.type == MEMIF_ADD_REGION)
			refusal = memif_connection_add_region(connection, &message, fd);
		else if (message.type == MEMIF_ADD_RING)
			refusal = memif_connection_add_ring(connection, &message, fd);
		else
			refusal = "a message is out of order";
	}
	return refuse_for_good(handshake, refusal);
}

struct memif_connection *memif_serve(struct memif_handshake *handshake,
				     const struct memif_settings *settings)
{
	struct memif_connection *connection = memif_connection_create(false);

	if (connection != NULL ? serve(handshake, settings, connection)
			       : refuse(handshake, "the server has no memory"))
		return connection;
	memif_connection_let_go(connection);
	return NULL;
}

void memif_confirm(const struct memif_handshake *handshake, const struct memif_settings *settings)
{
	send_name(handshake, MEMIF_CONNECTED, &settings->mac);
}

static bool ask(struct memif_handshake *handshake, struct memif_message *message, int fd)
{
	send_message(handshake, message, fd);
	return expect(handshake, MEMIF_ACK, message, 0);
}

static bool offer_rings(struct memif_handshake *handshake,
			const struct memif_connection *connection,
			const struct memif_queues *queues)
{
	for (unsigned int i = 0; i < queues->count; i++) {
		const struct memif_queue *queue = &queues->each[i];
		struct memif_message message = message_of(MEMIF_ADD_RING);

		message.ring.flags = queues == &connection->send ? MEMIF_RING_TO_SERVER : 0;
		message.ring.index = i;
		message.ring.offset = (uint8_t *)queue->ring - connection->regions[0].bytes;
		message.ring.log_slots = rte_bsf32(queue->slots);
		if (!ask(handshake, &message, queue->interrupt)) {
			handshake->rings_taken = i;
			return false;
		}
	}
	return true;
}

static bool offer_region(struct memif_handshake *handshake, struct memif_connection *connection,
			 unsigned int rings, unsigned int log_slots, uint32_t buffer_bytes)
{
	struct memif_message message = message_of(MEMIF_ADD_REGION);
	int fd = memif_connection_build(connection, rings, log_slots, buffer_bytes);
	char reason[MEMIF_REASON_BYTES];

	if (fd == -EOVERFLOW)
		return refuse_for_good(handshake,
				       "the rings would pass 4 GiB: lower rsize or bsize");
	if (fd < 0) {
		(void)snprintf(reason, sizeof(reason),
			       "no rings can be made (%s): see ulimit -n and -f", strerror(-fd));
		return refuse_for_good(handshake, reason);
	}
	message.region.bytes = connection->regions[0].length;
	bool is_taken = ask(handshake, &message, fd);

	close(fd);
	return is_taken;
}

static bool join(struct memif_handshake *handshake, const struct memif_settings *settings,
		 unsigned int rings, struct memif_connection *connection)
{
	struct memif_message init = message_of(MEMIF_INIT);
	struct memif_message message;

	if (!expect(handshake, MEMIF_HELLO, &message, 0) || !admits_user(handshake, settings))
		return false;
	if (message.hello.min_version > MEMIF_VERSION || message.hello.max_version < MEMIF_VERSION)
		return refuse_for_good(handshake, "only memif 2.0 is spoken");
	connection->peer_is_sluice = is_sluice(message.hello.program);
	rings = RTE_MIN(rings, message.hello.last_ring_to_client + 1U);
	rings = RTE_MIN(rings, message.hello.last_ring_to_server + 1U);
	unsigned int log_slots = RTE_MIN(settings->log_slots, message.hello.max_log_slots);

	init.init.version = MEMIF_VERSION;
	init.init.id = settings->id;
	memcpy(init.init.secret, settings->secret, sizeof(init.init.secret));
	strlcpy(init.init.program, PROGRAM, sizeof(init.init.program));
	if (!ask(handshake, &init, -1) ||
	    !offer_region(handshake, connection, rings, log_slots, settings->buffer_bytes) ||
	    !offer_rings(handshake, connection, &connection->send) ||
	    !offer_rings(handshake, connection, &connection->receive))
		return false;
	send_name(handshake, MEMIF_CONNECT, &settings->mac);
	return expect(handshake, MEMIF_CONNECTED, &message, 0) &&
	       start(handshake, connection, &message);
}

struct memif_connection *memif_join(struct memif_handshake *handshake,
				    const struct memif_settings *settings, unsigned int rings)
{
	struct memif_connection *connection = memif_connection_create(true);

	if (connection != NULL ? join(handshake, settings, rings, connection)
			       : refuse_for_good(handshake, "the client has no memory"))
		return connection;
	memif_connection_let_go(connection);
	return NULL;
}

void memif_turn_away(struct memif_handshake *handshake, const char *reason)
{
	struct memif_message init;

	/* The client would get a reset in place of the reason, if we left this unread. */
	(void)recv(handshake->socket, &init, sizeof(init), 0);
	refuse(handshake, reason);
}
