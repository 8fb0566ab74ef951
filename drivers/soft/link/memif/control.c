/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface's life: its socket, and the thread that connects it whenever it has no peer. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "deadline.h"
#include "log.h"
#include "memif_connection.h"
#include "memif_handshake.h"
#include "thread.h"

#define SERVER_WAIT_MS 10000
#define HANDSHAKE_MS 5000
#define LONGEST_PAUSE_MS 64
#define BACKLOG 16

struct memif {
	uint32_t changes;
	int changes_fd;
	struct memif_settings settings;
	pthread_mutex_t lock; /* guards the next three against other threads */
	struct memif_connection *connection;
	struct memif_connection *ended; /* the last, until every share has come for its frames */
	struct rte_ether_addr gone;     /* the last peer that went, or zeros */
	int socket;                     /* of the present connection */
	int stop;                       /* an eventfd */
	pid_t pid;
	bool has_thread;
	pthread_t thread;
	char last_trouble[sizeof(((struct memif_handshake *)0)->reason)];
	/* The rest is a server's. */
	LIST_ENTRY(memif) among_servers;
	bool is_listed;
	int listener;
	ino_t socket_inode;
	int callers[2]; /* a pipe of the sockets of clients that have asked for this interface */
};

/* Servers of one process may share a socket, and are then told apart by their ids. */
static LIST_HEAD(, memif) servers;
static pthread_mutex_t servers_lock = PTHREAD_MUTEX_INITIALIZER;

const uint32_t *memif_changes(const struct memif *memif)
{
	return &memif->changes;
}

int memif_changes_fd(const struct memif *memif)
{
	return memif->changes_fd;
}

struct memif_connection *memif_hold_connection(struct memif *memif, uint32_t *changes)
{
	pthread_mutex_lock(&memif->lock);
	bool has_missed_one =
		memif->ended != NULL && (int32_t)(memif->ended->number - *changes) > 0;
	struct memif_connection *connection = has_missed_one ? memif->ended : memif->connection;

	*changes = has_missed_one ? connection->number : memif->changes;
	if (connection != NULL)
		connection->takers++;
	/* The last share to come for an ended one takes over our hold. */
	if (has_missed_one && connection->takers == memif->settings.shares)
		memif->ended = NULL;
	else if (connection != NULL)
		__atomic_add_fetch(&connection->holders, 1, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&memif->lock);
	return connection;
}

bool memif_is_connected(struct memif *memif)
{
	pthread_mutex_lock(&memif->lock);
	bool is_connected = memif->connection != NULL;

	pthread_mutex_unlock(&memif->lock);
	return is_connected;
}

enum peer_state memif_state_of(struct memif *memif, const struct rte_ether_addr *mac)
{
	enum peer_state state = PEER_UNKNOWN;

	/* Behind a peer that is not Sluice there may be a whole network. */
	if (rte_is_zero_ether_addr(mac))
		return state;
	pthread_mutex_lock(&memif->lock);
	if (memif->connection != NULL && rte_is_same_ether_addr(mac, &memif->connection->peer_mac))
		state = PEER_ALIVE;
	else if (rte_is_same_ether_addr(mac, &memif->gone))
		state = PEER_DEAD;
	pthread_mutex_unlock(&memif->lock);
	return state;
}

uint64_t memif_life_of(struct memif *memif, const struct rte_ether_addr *mac)
{
	uint64_t life = 0;

	pthread_mutex_lock(&memif->lock);
	if (memif->connection != NULL && !rte_is_zero_ether_addr(mac) &&
	    rte_is_same_ether_addr(mac, &memif->connection->peer_mac))
		life = (uint64_t)memif->connection->number + 1;
	pthread_mutex_unlock(&memif->lock);
	return life;
}

/* Closing is not enough while a forked child has the socket too. */
static void hang_up(int socket)
{
	if (socket >= 0) {
		shutdown(socket, SHUT_RDWR);
		close(socket);
	}
}

static void change_connection(struct memif *memif, struct memif_connection *connection, int socket)
{
	struct memif_connection *old = memif->connection;

	pthread_mutex_lock(&memif->lock);
	if (old != NULL)
		memif->gone = old->peer_mac;
	if (old != NULL && old->takers < memif->settings.shares) {
		old = memif->ended;
		memif->ended = memif->connection;
	}
	if (connection != NULL)
		connection->number = memif->changes + 1;
	memif->connection = connection;
	__atomic_store_n(&memif->changes, memif->changes + 1, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&memif->lock);
	(void)eventfd_write(memif->changes_fd, 1);
	memif_connection_let_go(old);
	hang_up(memif->socket);
	memif->socket = socket;
	memif->last_trouble[0] = '\0';
	LOG_INFO_LINE("memif %s: the peer has %s", memif->settings.socket,
		      connection != NULL ? "come" : "gone");
}

/* A peer that tries again and again fails in the same way each time. */
static void report_once(struct memif *memif, const char *trouble)
{
	if (strcmp(memif->last_trouble, trouble) != 0)
		LOG_WARNING_LINE("memif %s: a peer did not connect: %s", memif->settings.socket,
				 trouble);
	strlcpy(memif->last_trouble, trouble, sizeof(memif->last_trouble));
}

/* Returns false if the thread is to stop. */
static bool pause_for(const struct memif *memif, int milliseconds)
{
	return poll(&(struct pollfd){ memif->stop, POLLIN, 0 }, 1, milliseconds) <= 0;
}

static struct memif_handshake handshake_on(const struct memif *memif, int socket)
{
	return (struct memif_handshake){ .socket = socket,
					 .stop = memif->stop,
					 .deadline = deadline_in(HANDSHAKE_MS) };
}

static socklen_t address_of(const struct memif_settings *settings, struct sockaddr_un *address)
{
	size_t length = strlen(settings->socket);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + settings->is_abstract, settings->socket, length);
	return offsetof(struct sockaddr_un, sun_path) + length + 1;
}

static int new_socket(int type)
{
	return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Returns 0, or a negative errno with the reason in the handshake. */
static int call_server(struct memif *memif, unsigned int rings, struct memif_handshake *handshake)
{
	struct memif_connection *connection = NULL;
	struct sockaddr_un address;
	socklen_t length = address_of(&memif->settings, &address);
	int error = -ECONNREFUSED;

	*handshake = handshake_on(memif, new_socket(SOCK_SEQPACKET));
	if (handshake->socket >= 0 &&
	    connect(handshake->socket, (struct sockaddr *)&address, length) == 0) {
		connection = memif_join(handshake, &memif->settings, rings);
	} else if (errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN) {
		error = -ETIMEDOUT;
		strlcpy(handshake->reason, "no server came: start one with role=server",
			sizeof(handshake->reason));
	} else {
		error = -errno;
		handshake->is_final = true;
		(void)snprintf(
			handshake->reason, sizeof(handshake->reason),
			"cannot connect (%s): is it a memif socket that this user may write?",
			strerror(-error));
	}
	if (connection == NULL) {
		hang_up(handshake->socket);
		return error;
	}
	change_connection(memif, connection, handshake->socket);
	return 0;
}

static int try_server(struct memif *memif, struct memif_handshake *handshake)
{
	int error = call_server(memif, memif->settings.shares, handshake);

	/* DPDK's server offers more rings than it has queues for, and then refuses them. */
	for (int way = 0; way < 2 && error != 0 && handshake->rings_taken > 0; way++)
		error = call_server(memif, handshake->rings_taken, handshake);
	return error;
}

static int longer(int pause_ms)
{
	return RTE_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
}

static int connect_first(struct memif *memif)
{
	uint64_t deadline = deadline_in(SERVER_WAIT_MS);
	struct memif_handshake handshake;
	int error;

	for (int pause = 1; (error = try_server(memif, &handshake)) != 0; pause = longer(pause)) {
		if (handshake.is_final || deadline_passed(deadline))
			return FAIL(-error, "memif %s: %s", memif->settings.socket,
				    handshake.reason);
		pause_for(memif, pause);
	}
	return 0;
}

static void connect_again(struct memif *memif)
{
	struct memif_handshake handshake;
	int error;

	for (int pause = 1; pause_for(memif, pause) && (error = try_server(memif, &handshake)) != 0;
	     pause = longer(pause)) {
		if (error != -ETIMEDOUT && handshake.is_final)
			report_once(memif, handshake.reason);
	}
}

static bool has_same_socket(const struct memif *one, const struct memif *other)
{
	return one->settings.is_abstract == other->settings.is_abstract &&
	       strcmp(one->settings.socket, other->settings.socket) == 0 && one->pid == other->pid;
}

/* With servers_lock held. If `id` is NULL, any will do. */
static struct memif *find_server(const struct memif *beside, const uint32_t *id)
{
	struct memif *server;

	LIST_FOREACH (server, &servers, among_servers) {
		if (has_same_socket(server, beside) && (id == NULL || server->settings.id == *id))
			break;
	}
	return server;
}

static void accept_caller(struct memif *memif)
{
	int socket = accept4(memif->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct memif_handshake handshake = handshake_on(memif, socket);
	uint32_t id;

	if (socket < 0) {
		if (errno != EAGAIN) {
			report_once(memif, strerror(errno));
			pause_for(memif, LONGEST_PAUSE_MS);
		}
		return;
	}
	if (memif_greet(&handshake, &id)) {
		pthread_mutex_lock(&servers_lock);
		struct memif *server = find_server(memif, &id);
		bool is_passed_on = server != NULL && write(server->callers[1], &socket,
							    sizeof(socket)) == sizeof(socket);

		pthread_mutex_unlock(&servers_lock);
		if (is_passed_on)
			return;
		memif_turn_away(&handshake, "no interface here has that id");
	}
	report_once(memif, handshake.reason);
	hang_up(socket);
}

static int next_caller(const struct memif *memif)
{
	int socket;

	return read(memif->callers[0], &socket, sizeof(socket)) == sizeof(socket) ? socket : -1;
}

static void serve_caller(struct memif *memif)
{
	struct memif_handshake handshake = handshake_on(memif, next_caller(memif));
	struct memif_connection *connection = NULL;

	if (memif->connection != NULL)
		memif_turn_away(&handshake, "the server has another client");
	else
		connection = memif_serve(&handshake, &memif->settings);
	if (connection != NULL) {
		change_connection(memif, connection, handshake.socket);
		memif_confirm(&handshake, &memif->settings);
	} else {
		report_once(memif, handshake.reason);
		hang_up(handshake.socket);
	}
}

static void *control(void *argument)
{
	enum { STOP, PEER, CALLER, LISTENER };
	struct memif *memif = argument;

	for (;;) {
		struct pollfd fds[] = { [STOP] = { memif->stop, POLLIN, 0 },
					[PEER] = { memif->socket, POLLIN, 0 },
					[CALLER] = { memif->callers[0], POLLIN, 0 },
					[LISTENER] = { memif->listener, POLLIN, 0 } };

		if (poll(fds, RTE_DIM(fds), -1) < 0)
			usleep(LONGEST_PAUSE_MS * 1000);
		if (fds[STOP].revents != 0)
			return NULL;
		/* A connected peer has nothing more to say but that it goes. */
		if (fds[PEER].revents != 0)
			change_connection(memif, NULL, -1);
		if (memif->settings.is_client && memif->connection == NULL)
			connect_again(memif);
		else if (fds[CALLER].revents != 0)
			serve_caller(memif);
		else if (fds[LISTENER].revents != 0)
			accept_caller(memif);
	}
}

static ino_t socket_inode(const struct memif_settings *settings)
{
	struct stat status;

	return !settings->is_abstract && lstat(settings->socket, &status) == 0 &&
			       S_ISSOCK(status.st_mode)
		       ? status.st_ino
		       : 0;
}

static bool is_abandoned(const struct sockaddr_un *address, socklen_t length)
{
	/* A live listener of another type answers EPROTOTYPE, and is not disturbed. */
	int probe = new_socket(SOCK_DGRAM);

	if (probe < 0)
		return false;
	bool is_refused = connect(probe, (const struct sockaddr *)address, length) != 0 &&
			  errno == ECONNREFUSED;

	close(probe);
	return is_refused;
}

/* With servers_lock held. */
static int make_listener(struct memif *memif)
{
	const struct memif_settings *settings = &memif->settings;
	const struct memif *sibling = find_server(memif, NULL);
	struct sockaddr_un address;
	socklen_t length = address_of(settings, &address);

	if (find_server(memif, &settings->id) != NULL)
		return -EADDRINUSE;
	if (sibling != NULL) {
		memif->listener = fcntl(sibling->listener, F_DUPFD_CLOEXEC, 0);
		memif->socket_inode = sibling->socket_inode;
		return memif->listener < 0 ? -errno : 0;
	}
	if (socket_inode(settings) != 0 &&
	    (settings->replaces_socket || is_abandoned(&address, length)))
		unlink(settings->socket);
	memif->listener = new_socket(SOCK_SEQPACKET);
	if (memif->listener < 0 ||
	    bind(memif->listener, (struct sockaddr *)&address, length) != 0 ||
	    listen(memif->listener, BACKLOG) != 0)
		return -errno;
	memif->socket_inode = socket_inode(settings);
	return 0;
}

static int start_listening(struct memif *memif)
{
	pthread_mutex_lock(&servers_lock);
	int error =
		pipe2(memif->callers, O_CLOEXEC | O_NONBLOCK) == 0 ? make_listener(memif) : -errno;

	memif->is_listed = error == 0;
	if (memif->is_listed)
		LIST_INSERT_HEAD(&servers, memif, among_servers);
	pthread_mutex_unlock(&servers_lock);
	if (error != 0)
		return FAIL(-error, "memif %s: cannot make the socket (%s): %s",
			    memif->settings.socket, strerror(-error),
			    error == -EMFILE ? "raise ulimit -n" : "choose another path");
	return 0;
}

static void stop_listening(struct memif *memif)
{
	pthread_mutex_lock(&servers_lock);
	LIST_REMOVE(memif, among_servers);
	if (find_server(memif, NULL) == NULL && memif->socket_inode != 0 &&
	    memif->pid == getpid() && socket_inode(&memif->settings) == memif->socket_inode)
		unlink(memif->settings.socket);
	pthread_mutex_unlock(&servers_lock);
}

static int start_control(struct memif *memif)
{
	int error = thread_start(&memif->thread, control, memif);

	if (error != 0)
		return FAIL(-error, "no thread can be started for memif: %s", strerror(-error));
	/* On its maker's CPU alone, it would wait for a thread that polls there. */
	thread_unpin(memif->thread);
	pthread_setname_np(memif->thread, "sluice-memif");
	memif->has_thread = true;
	return 0;
}

int memif_open(const struct memif_settings *settings, struct memif **opened)
{
	struct memif *memif = malloc(sizeof(*memif));
	int error;

	if (memif == NULL)
		return FAIL(ENOMEM, "no memory for a memif link");
	*memif = (struct memif){ .changes_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .settings = *settings,
				 .socket = -1,
				 .stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .pid = getpid(),
				 .listener = -1,
				 .callers = { -1, -1 } };
	pthread_mutex_init(&memif->lock, NULL);
	if (memif->changes_fd < 0 || memif->stop < 0)
		error = FAIL(EMFILE, "no eventfd for a memif link: raise ulimit -n");
	else
		error = settings->is_client ? connect_first(memif) : start_listening(memif);
	if (error == 0)
		error = start_control(memif);
	if (error != 0) {
		memif_close(memif);
		return error;
	}
	*opened = memif;
	return 0;
}

void memif_close(struct memif *memif)
{
	if (memif == NULL)
		return;
	if (memif->is_listed)
		stop_listening(memif);
	/* A forked child has no thread, and leaves the connection to its parent. */
	if (memif->pid == getpid()) {
		if (memif->has_thread) {
			(void)eventfd_write(memif->stop, 1);
			pthread_join(memif->thread, NULL);
		}
		for (int socket; (socket = next_caller(memif)) >= 0;)
			hang_up(socket);
		hang_up(memif->socket);
		memif->socket = -1;
	}
	const int fds[] = { memif->changes_fd, memif->socket,     memif->stop,
			    memif->listener,   memif->callers[0], memif->callers[1] };

	for (size_t i = 0; i < RTE_DIM(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	memif_connection_let_go(memif->connection);
	memif_connection_let_go(memif->ended);
	pthread_mutex_destroy(&memif->lock);
	free(memif);
}
