/* SPDX-License-Identifier: BSD-3-Clause */
#include "server.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_string_fns.h>

#include "client.h"
#include "log.h"

/*
 * A message ends a sleep at once, but a packet or a timer of the device cannot. So each sleep is a
 * little longer than the last, which keeps their delay a small part of the silence before them.
 */
#define SHORTEST_SLEEP_NS 20000
#define LONGEST_SLEEP_NS 2000000
#define SLEEP_GROWTH_DIVISOR 8

static void announce(const char *what, const char *detail)
{
	(void)printf("sluice-nic: %s%s\n", what, detail);
	(void)fflush(stdout);
}

/* A live listener turns a datagram socket away with another error, and never sees it. */
static void remove_if_abandoned(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct stat status;

	if (probe < 0)
		return;
	if (connect(probe, address, sizeof(*address)) != 0 && errno == ECONNREFUSED &&
	    lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode))
		unlink(address->sun_path);
	close(probe);
}

static int listen_on(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
		return FAIL(ENAMETOOLONG, "--socket %s: give a path of under %zu bytes", path,
			    sizeof(address.sun_path));
	remove_if_abandoned(&address);

	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (listener >= 0 && bind(listener, &address, sizeof(address)) == 0 &&
	    listen(listener, 1) == 0)
		return listener;
	int error = FAIL(EADDRNOTAVAIL, "cannot listen on %s (%s): give --socket another path",
			 path, strerror(errno));

	if (listener >= 0)
		close(listener);
	return error;
}

static void accept_client(int listener, struct client *client)
{
	int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (socket < 0)
		return;
	if (client->socket >= 0) {
		announce("turned a second client away: ", "start one sluice-nic for each");
		close(socket);
		return;
	}
	client_start(client, socket);
	announce("a client has connected", "");
}

static void drop_client(struct client *client, struct function *function, const char *reason)
{
	function_unplug(function);
	client_close(client);
	announce("the client is gone: ", reason);
}

static void serve(int listener, struct client *client, struct function *function,
		  const volatile sig_atomic_t *stop)
{
	struct timespec sleep = { 0 };

	while (!*stop) {
		struct pollfd waits[] = { { client->socket, POLLIN, 0 }, { listener, POLLIN, 0 } };
		const char *ended = NULL;

		(void)ppoll(waits, RTE_DIM(waits), &sleep, NULL);
		/* A client that has hung up may have its successor waiting already. */
		if (waits[0].revents != 0)
			ended = client_serve(client, function);
		else if (waits[1].revents != 0)
			accept_client(listener, client);

		if (function_run(function))
			sleep.tv_nsec = 0;
		else if (waits[0].revents != 0 || sleep.tv_nsec == 0)
			sleep.tv_nsec = SHORTEST_SLEEP_NS;
		else
			sleep.tv_nsec =
				RTE_MIN(sleep.tv_nsec + sleep.tv_nsec / SLEEP_GROWTH_DIVISOR,
					LONGEST_SLEEP_NS);

		if (guest_memory_is_damaged(function->memory))
			ended = "it shrank a file that was mapped for DMA";
		if (ended != NULL)
			drop_client(client, function, ended);
	}
}

int server_run(struct function *function, const char *path, const volatile sig_atomic_t *stop)
{
	struct client client = { .socket = -1 };
	int listener = listen_on(path);

	if (listener < 0)
		return listener;
	announce("listening on ", path);
	serve(listener, &client, function, stop);
	if (client.socket >= 0)
		drop_client(&client, function, "this server is stopping");
	unlink(path);
	close(listener);
	return 0;
}
