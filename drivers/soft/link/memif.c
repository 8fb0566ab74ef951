/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/memif.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_string_fns.h>

#include "deadline.h"
#include "log.h"

/* Small enough to stay in cache when full of 4 KiB frames, and deep enough for small ones. */
#define LOG_RING_SLOTS 8
#define SERVER_WAIT_MS 10000
#define RELEASE_WAIT_MS 5000
#define SUFFIX_BYTES 12

/*
 * memif listens from the moment it is probed, but turns a client away for good until it is started.
 * So the server listens under this name, and links it to the real one when it is ready.
 */
static void early_socket_name(const char *path, char name[PORT_SOCKET_BYTES])
{
	(void)snprintf(name, PORT_SOCKET_BYTES, "%s.%d", path, (int)getpid());
}

int memif_describe(const struct port_config *config, unsigned int instance, char *spec, size_t size)
{
	char path[PORT_SOCKET_BYTES];

	if (strlen(config->memif) >= PORT_SOCKET_BYTES - SUFFIX_BYTES ||
	    strpbrk(config->memif, ",=[]") != NULL)
		return FAIL(EINVAL, "memif=%s: give a path of under %d bytes with none of ,=[]",
			    config->memif, PORT_SOCKET_BYTES - SUFFIX_BYTES);
	if (config->memif_client)
		strlcpy(path, config->memif, sizeof(path));
	else
		early_socket_name(config->memif, path);
	/* Ends with unequal queue counts would corrupt each other; the secret keeps them apart. */
	(void)snprintf(spec, size,
		       "net_memif_sluice%u,role=%s,socket=%s,socket-abstract=no,bsize=%u,rsize=%d,"
		       "secret=shares-%u",
		       instance, config->memif_client ? "client" : "server", path,
		       RTE_ALIGN_CEIL(PORT_MAX_MTU, RTE_CACHE_LINE_SIZE), LOG_RING_SLOTS,
		       config->queues);
	return 0;
}

static bool is_abandoned_socket(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat status;

	if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return false;
	/* A live listener of another type answers EPROTOTYPE, and is not disturbed. */
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (probe < 0)
		return false;
	strlcpy(address.sun_path, path, sizeof(address.sun_path));
	bool abandoned = connect(probe, (struct sockaddr *)&address, sizeof(address)) != 0 &&
			 errno == ECONNREFUSED;

	close(probe);
	return abandoned;
}

static int start_server(struct port *port, const char *path)
{
	char early[PORT_SOCKET_BYTES];
	int error = rte_eth_dev_start(port->id);

	if (error != 0)
		return FAIL(EIO, "memif=%s: the port did not start (%d)", path, error);
	port->started = true;
	if (is_abandoned_socket(path))
		unlink(path);
	early_socket_name(path, early);
	if (link(early, path) != 0)
		return FAIL(errno, "memif=%s: cannot make the socket (%s): choose another path",
			    path, strerror(errno));
	strlcpy(port->published_socket, path, sizeof(port->published_socket));
	return 0;
}

static int start_client(struct port *port, const char *path)
{
	uint64_t deadline = deadline_in(SERVER_WAIT_MS);

	while (!port->started || !port_link_is_up(port)) {
		if (deadline_passed(deadline))
			return FAIL(
				ETIMEDOUT,
				port->started
					? "memif=%s: the server turned this end away: it must have "
					  "the same shares= and no other client"
					: "memif=%s: no server came: start one with role=server",
				path);
		if (!port->started && access(path, F_OK) == 0 && !is_abandoned_socket(path)) {
			if (rte_eth_dev_start(port->id) != 0)
				return FAIL(
					ECONNREFUSED,
					"memif=%s: cannot connect: is it a memif socket that this "
					"user may write?",
					path);
			port->started = true;
		}
		usleep(1000);
	}
	return 0;
}

int memif_start(struct port *port, const struct port_config *config)
{
	return config->memif_client ? start_client(port, config->memif)
				    : start_server(port, config->memif);
}

struct release_call {
	struct port *port;
	void (*release)(struct port *port);
	bool done;
};

static void run_release(void *argument)
{
	struct release_call *call = argument;

	call->release(call->port);
	__atomic_store_n(&call->done, true, __ATOMIC_RELEASE);
}

static void run_on_interrupt_thread(struct port *port, void (*release)(struct port *port))
{
	struct release_call call = { .port = port, .release = release };
	uint64_t deadline = deadline_in(RELEASE_WAIT_MS);

	if (rte_eal_alarm_set(1, run_release, &call) == 0) {
		while (!__atomic_load_n(&call.done, __ATOMIC_ACQUIRE) && !deadline_passed(deadline))
			usleep(100);
		/* This also waits for a call that has begun. */
		rte_eal_alarm_cancel(run_release, &call);
	}
	if (!__atomic_load_n(&call.done, __ATOMIC_ACQUIRE))
		release(port);
}

static void nothing(struct port *port)
{
	(void)port;
}

void memif_release(struct port *port, void (*release)(struct port *port))
{
	run_on_interrupt_thread(port, release);
	/* The thread then walks its sources, which it must finish before any rte_eal_cleanup(). */
	run_on_interrupt_thread(port, nothing);
}
