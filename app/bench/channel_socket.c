/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a channel: a socket pair, TCP or a UNIX socket. */
#include "channel.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "options.h"
#include "process.h"
#include "values.h"

#define WAIT_STEP_MS 50
#define DEFAULT_CONNECT_SECONDS 5

struct place {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage storage;
	};
	socklen_t bytes;
};

static int adopt(struct channel *channel, int socket, double timeout, const char *peer)
{
	int on = 1;

	(void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	*channel = (struct channel){ .socket = socket,
				     .timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT_SECONDS,
				     .peer = peer };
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

/* Splits HOST, HOST:PORT, :PORT, an IPv6 address, or [IPV6]:PORT, in place. */
static const char *split_port(char **host)
{
	char *colon = strrchr(*host, ':');
	char *bracket = strchr(*host, ']');

	if (**host == '[' && bracket != NULL) {
		++*host;
		*bracket = '\0';
		if (bracket[1] == '\0')
			return DEFAULT_TCP_PORT;
		return bracket + 1 + (bracket[1] == ':');
	}
	if (colon == NULL || colon != strchr(*host, ':'))
		return DEFAULT_TCP_PORT;
	*colon = '\0';
	return colon + 1;
}

static int resolve_host(const char *address, int flags, struct place *place)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = flags }, *found;
	char text[NI_MAXHOST], *host = text;
	const char *port;
	uint64_t number;
	int error;

	(void)snprintf(text, sizeof(text), "%s", address);
	port = split_port(&host);
	if (!read_number(port, &number) || number == 0 || number > UINT16_MAX)
		return fail("the port in \"%s\" must be a number from 1 to 65535", address);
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

int channel_listen(struct channel *channel, const char *address, double timeout)
{
	struct place place;
	int listener, status, on = 1;

	if (address[0] == '\0')
		address = ":" DEFAULT_TCP_PORT;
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

int channel_connect(struct channel *channel, const char *address, double timeout)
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
