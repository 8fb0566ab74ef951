/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel on a socket pair, TCP or a UNIX socket. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "process.h"
#include "stream.h"

struct place {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage storage;
	};
	socklen_t bytes;
};

static bool can(struct channel *channel, short events, int wait_ms)
{
	struct pollfd entry = { .fd = channel->socket, .events = events };

	return poll(&entry, 1, wait_ms) > 0;
}

static ssize_t read_bytes(struct channel *channel, void *data, size_t bytes, int flags)
{
	return recv(channel->socket, data, bytes, flags | MSG_DONTWAIT);
}

static ssize_t write_bytes(struct channel *channel, const void *data, size_t bytes)
{
	return send(channel->socket, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void end_writing(struct channel *channel)
{
	shutdown(channel->socket, SHUT_WR);
}

static void close_socket(struct channel *channel)
{
	close(channel->socket);
}

static const struct stream_ops socket_ops = { can, read_bytes, write_bytes, end_writing,
					      close_socket };

static int adopt(struct channel *channel, int socket, double timeout, const char *peer)
{
	int on = 1;

	(void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	channel_start(channel, &socket_ops, timeout, peer);
	channel->socket = socket;
	return 0;
}

int channel_pair(struct channel *client, struct channel *server, double timeout)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return fail("cannot make a socket pair: %s", strerror(errno));
	adopt(client, ends[0], timeout, "the server");
	return adopt(server, ends[1], timeout, "the client");
}

static int resolve_host(const char *address, int flags, struct place *place)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = flags }, *found;
	char host[HOST_BYTES], port[NI_MAXSERV];
	uint16_t number;
	int error;

	if (split_address(address, host, &number) != 0)
		return -1;
	(void)snprintf(port, sizeof(port), "%u", number);
	error = getaddrinfo(host[0] != '\0' ? host : NULL, port, &hints, &found);
	if (error != 0)
		return fail("cannot look up \"%s\": %s", address, gai_strerror(error));
	/* A listener on every address takes IPv4, so a name that has both means that one. */
	for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
		if (each != found &&
		    (each->ai_family != AF_INET || place->any.sa_family == AF_INET))
			continue;
		memcpy(&place->storage, each->ai_addr, each->ai_addrlen);
		place->bytes = each->ai_addrlen;
	}
	freeaddrinfo(found);
	return 0;
}

static int resolve(const char *address, int flags, struct place *place)
{
	memset(place, 0, sizeof(*place));
	if (strchr(address, '/') == NULL)
		return resolve_host(address, flags, place);
	if (strlen(address) >= sizeof(place->local.sun_path))
		return fail("the socket path %s is over %zu bytes long", address,
			    sizeof(place->local.sun_path) - 1);
	place->local.sun_family = AF_UNIX;
	memcpy(place->local.sun_path, address, strlen(address));
	place->bytes = sizeof(place->local);
	return 0;
}

static int new_socket(const struct place *place)
{
	return socket(place->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int accept_client(struct channel *channel, int listener, double timeout)
{
	double deadline = seconds_now() + timeout;

	while (stop_signal == 0) {
		struct pollfd entry = { .fd = listener, .events = POLLIN };
		int client = poll(&entry, 1, WAIT_STEP_MS) > 0
				     ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
				     : -1;

		if (client >= 0)
			return adopt(channel, client, timeout, "the client");
		if (timeout > 0 && seconds_now() > deadline)
			return fail("no client came in %g s (--timeout)", timeout);
	}
	return fail("interrupted");
}

int socket_listen(struct channel *channel, const char *address, double timeout)
{
	struct place place;
	int listener, status, on = 1;

	if (address[0] == '\0')
		address = ":" DEFAULT_PORT;
	if (resolve(address, AI_PASSIVE, &place) != 0)
		return -1;
	listener = new_socket(&place);
	if (listener < 0)
		return fail("cannot listen on %s: %s", address, strerror(errno));
	(void)setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (bind(listener, &place.any, place.bytes) != 0 || listen(listener, 1) != 0) {
		status = fail("cannot listen on %s: %s", address, strerror(errno));
	} else {
		(void)fprintf(stderr, "Waiting for a client on %s\n", address);
		status = accept_client(channel, listener, timeout);
		if (place.any.sa_family == AF_UNIX)
			unlink(place.local.sun_path);
	}
	close(listener);
	return status;
}

/* Returns a socket, or a negative errno. */
static int try_connect(const struct place *place, double deadline)
{
	struct pollfd entry = { .fd = new_socket(place), .events = POLLOUT };
	socklen_t bytes = sizeof(int);
	int error;

	if (entry.fd < 0)
		return -errno;
	error = connect(entry.fd, &place->any, place->bytes) == 0 ? 0 : errno;
	while (error == EINPROGRESS) {
		if (poll(&entry, 1, WAIT_STEP_MS) > 0)
			(void)getsockopt(entry.fd, SOL_SOCKET, SO_ERROR, &error, &bytes);
		else if (stop_signal != 0 || seconds_now() > deadline)
			error = ETIMEDOUT;
	}
	if (error == 0)
		return entry.fd;
	close(entry.fd);
	return -error;
}

int socket_connect(struct channel *channel, const char *address, double timeout)
{
	double deadline = seconds_now() + (timeout > 0 ? timeout : DEFAULT_CONNECT_SECONDS);
	struct place place;

	if (resolve(address, 0, &place) != 0)
		return -1;
	/* The server may still be starting. */
	while (stop_signal == 0) {
		int server = try_connect(&place, deadline);

		if (server >= 0)
			return adopt(channel, server, timeout, "the server");
		if (seconds_now() > deadline)
			return fail(
				"cannot connect to %s: %s; start sluice-bench --listen there first",
				address, strerror(-server));
		usleep(WAIT_STEP_MS * 1000);
	}
	return fail("interrupted");
}
