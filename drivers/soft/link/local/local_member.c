/* SPDX-License-Identifier: BSD-3-Clause */
#include "local_member.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "local_folder.h"
#include "local_ring.h"
#include "log.h"
#include "parent_only.h"

#define MAC_TEXT_LENGTH (RTE_ETHER_ADDR_FMT_SIZE - 1)
#define NAME_BYTES (MAC_TEXT_LENGTH + sizeof(".4294967295"))
#define BELL SOFT_MAX_SHARES /* in place of a share's number */
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)
#define MAC_DRAWS 64
/* Goes with the ring's descriptor. Change it when the ring's layout changes. */
#define GREETING "sluice local link 2"

static const char *name_of(char name[NAME_BYTES], const struct rte_ether_addr *mac,
			   unsigned int share)
{
	const uint8_t *b = mac->addr_bytes;

	(void)snprintf(name, NAME_BYTES, "%02x:%02x:%02x:%02x:%02x:%02x%s", b[0], b[1], b[2], b[3],
		       b[4], b[5], share == BELL ? ".bell" : "");
	if (share != 0 && share != BELL)
		(void)snprintf(name + MAC_TEXT_LENGTH, NAME_BYTES - MAC_TEXT_LENGTH, ".%u", share);
	return name;
}

static struct sockaddr_un address_of(const struct local_member *member,
				     const struct rte_ether_addr *mac, unsigned int share)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char name[NAME_BYTES];

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/%.20s", member->folder,
		       name_of(name, mac, share));
	return address;
}

/* The socket that holds the MAC goes last. */
static void remove_files(const struct local_member *member, const struct rte_ether_addr *mac)
{
	char name[NAME_BYTES];

	for (int share = BELL; share >= 0; share--)
		unlinkat(member->folder_fd, name_of(name, mac, share), 0);
}

/* Returns an errno. A live socket turns one of another type away, and never sees it. */
static int knock(const struct local_member *member, const struct rte_ether_addr *mac)
{
	struct sockaddr_un address = address_of(member, mac, 0);
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCKET_FLAGS, 0);

	if (probe < 0)
		return errno;
	int error = connect(probe, &address, sizeof(address)) != 0 ? errno : 0;

	close(probe);
	return error;
}

enum peer_state local_member_state(const struct local_member *member,
				   const struct rte_ether_addr *mac)
{
	int error = knock(member, mac);

	/* A missing socket says nothing if ours is missing too: someone has cleaned the folder. */
	if (error == ECONNREFUSED || (error == ENOENT && knock(member, &member->mac) == EPROTOTYPE))
		return PEER_DEAD;
	return error == EPROTOTYPE ? PEER_ALIVE : PEER_UNKNOWN;
}

/* A file system may give an inode's number out again at once. */
uint64_t local_member_life(const struct local_member *member, const struct rte_ether_addr *mac)
{
	char name[NAME_BYTES];
	struct stat status;

	if (fstatat(member->folder_fd, name_of(name, mac, 0), &status, 0) != 0)
		return 0;
	return (status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec) ^ status.st_ino << 32;
}

static bool remove_if_dead(const struct local_member *member, const struct rte_ether_addr *mac)
{
	bool dead = knock(member, mac) == ECONNREFUSED;

	if (dead)
		remove_files(member, mac);
	return dead;
}

/* Returns a descriptor and the number of shares, or a negative errno. */
static int open_doorbell(const struct local_member *member, const struct rte_ether_addr *mac,
			 unsigned int *shares)
{
	char name[NAME_BYTES];
	struct stat status;
	int fd = openat(member->folder_fd, name_of(name, mac, BELL),
			O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	*shares = 1;
	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) == 0 && status.st_size > 0 && status.st_size <= SOFT_MAX_SHARES) {
		*shares = status.st_size;
		return fd;
	}
	close(fd);
	return -ENOENT;
}

static bool ring_doorbell(int doorbell, unsigned int first, unsigned int count)
{
	uint8_t rung[SOFT_MAX_SHARES];

	memset(rung, 1, sizeof(rung));
	return pwrite(doorbell, rung, count, first) == (ssize_t)count;
}

static void tell_of_change(void *context, const struct rte_ether_addr *mac)
{
	const struct local_member *member = context;
	unsigned int shares;

	if (remove_if_dead(member, mac))
		return;
	int doorbell = open_doorbell(member, mac, &shares);

	if (doorbell >= 0) {
		ring_doorbell(doorbell, 0, shares);
		close(doorbell);
	}
}

void local_each_member(const struct local_member *member,
		       void (*visit)(void *context, const struct rte_ether_addr *mac),
		       void *context)
{
	int fd = openat(member->folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
	const struct dirent *entry;
	struct rte_ether_addr mac;

	if (folder == NULL) {
		if (fd >= 0)
			close(fd);
		return;
	}
	while ((entry = readdir(folder)) != NULL) {
		if (strlen(entry->d_name) == MAC_TEXT_LENGTH &&
		    rte_ether_unformat_addr(entry->d_name, &mac) == 0 &&
		    !rte_is_same_ether_addr(&mac, &member->mac))
			visit(context, &mac);
	}
	closedir(folder);
}

static int add_listener(struct local_member *member)
{
	struct sockaddr_un address = address_of(member, &member->mac, member->listener_count);
	/* A child that kept it would make its dead parent look like a stopped one. */
	int listener = parent_only_socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS);

	if (listener < 0)
		return -errno;
	if (bind(listener, &address, sizeof(address)) != 0) {
		int error = -errno;

		parent_only_close(listener);
		return error;
	}
	member->listeners[member->listener_count++] = listener;
	return listen(listener, SOMAXCONN) == 0 ? 0 : -errno;
}

static int claim_any_mac(struct local_member *member)
{
	uint8_t *host = member->mac.addr_bytes + LOCAL_MAC_PREFIX_BYTES;
	int error = -EADDRINUSE;

	memcpy(member->mac.addr_bytes, LOCAL_MAC_PREFIX, LOCAL_MAC_PREFIX_BYTES);
	for (int draw = 0; draw < MAC_DRAWS && error == -EADDRINUSE; draw++) {
		if (getrandom(host, RTE_ETHER_ADDR_LEN - LOCAL_MAC_PREFIX_BYTES, 0) < 0)
			return -errno;
		/* Keeps clear of 127.0.0.1 and of 127.255.255.255. */
		host[0] = 1 + host[0] % 254;
		error = add_listener(member);
	}
	return error;
}

/* Written rather than truncated, so that a full disk is an error now and not a SIGBUS later. */
static int make_doorbell(struct local_member *member)
{
	char name[NAME_BYTES];
	int fd = openat(member->folder_fd, name_of(name, &member->mac, BELL),
			O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
	void *doorbell = MAP_FAILED;

	if (fd < 0)
		return -errno;
	if (ring_doorbell(fd, 0, member->listener_count))
		doorbell = mmap(NULL, SOFT_MAX_SHARES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	int error = doorbell != MAP_FAILED ? 0 : -errno;

	close(fd);
	member->doorbell = error == 0 ? doorbell : NULL;
	return error;
}

static int make_files(struct local_member *member, const struct rte_ether_addr *mac,
		      unsigned int shares)
{
	char name[NAME_BYTES];

	if (mac != NULL) {
		member->mac = *mac;
		remove_if_dead(member, mac);
	}
	int error = mac != NULL ? add_listener(member) : claim_any_mac(member);

	if (error == -EADDRINUSE)
		return FAIL(EADDRINUSE,
			    "another member of %s has the MAC %s: leave out mac=", member->folder,
			    name_of(name, &member->mac, 0));
	while (error == 0 && member->listener_count < shares)
		error = add_listener(member);
	if (error == 0)
		error = make_doorbell(member);
	if (error != 0)
		return FAIL(-error,
			    "cannot join the local link in %s (%s): check its free space and this "
			    "process's limit on open files",
			    member->folder, strerror(-error));
	return 0;
}

int local_join(const char *name, const struct rte_ether_addr *mac, unsigned int shares,
	       struct local_member **joined)
{
	if (local_ring_best_size() == 0)
		return FAIL(EFBIG, "a local link's rings need files of 24 KiB: raise the limit");
	struct local_member *member = calloc(1, sizeof(*member));

	if (member == NULL)
		return FAIL(ENOMEM, "no memory to join a local link");
	member->pid = getpid();
	member->folder_fd = local_folder_open(name, member->folder, sizeof(member->folder));
	int error = member->folder_fd < 0 ? member->folder_fd : make_files(member, mac, shares);

	if (error != 0) {
		local_leave(member);
		return error;
	}
	local_each_member(member, tell_of_change, member);
	*joined = member;
	return 0;
}

void local_leave(struct local_member *member)
{
	if (member == NULL)
		return;
	if (member->listener_count > 0 && member->pid == getpid()) {
		remove_files(member, &member->mac);
		local_each_member(member, tell_of_change, member);
	}
	while (member->listener_count > 0)
		parent_only_close(member->listeners[--member->listener_count]);
	if (member->doorbell != NULL)
		munmap(member->doorbell, SOFT_MAX_SHARES);
	if (member->folder_fd >= 0)
		close(member->folder_fd);
	free(member);
}

/* Leaves errno set if it is not. */
static bool is_our_user(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	errno = EACCES;
	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}

bool local_has_died(const struct local_member *member, const struct rte_ether_addr *mac, int socket)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	/* Another process may have taken the MAC. Another namespace's process has the ID 0. */
	(void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return local_member_state(member, mac) == PEER_DEAD ||
	       (peer.pid > 0 && kill(peer.pid, 0) != 0 && errno == ESRCH);
}

struct greeting {
	struct msghdr message;
	struct iovec part;
	char text[sizeof(GREETING)];
	_Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(int))];
};

/* With room for one descriptor exactly, so that the kernel closes any more. */
static void greeting_init(struct greeting *greeting)
{
	*greeting = (struct greeting){ .part = { greeting->text, sizeof(greeting->text) },
				       .message = { .msg_iov = &greeting->part,
						    .msg_iovlen = 1,
						    .msg_control = greeting->control,
						    .msg_controllen = CMSG_LEN(sizeof(int)) } };
}

static bool give_fd(int socket, int fd)
{
	struct greeting greeting;
	struct cmsghdr *control = (struct cmsghdr *)greeting.control;

	greeting_init(&greeting);
	memcpy(greeting.text, GREETING, sizeof(GREETING));
	control->cmsg_len = CMSG_LEN(sizeof(fd));
	control->cmsg_level = SOL_SOCKET;
	control->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(control), &fd, sizeof(fd));
	return sendmsg(socket, &greeting.message, MSG_NOSIGNAL) > 0;
}

int local_take_fd(int socket)
{
	struct greeting greeting;
	int fd;

	greeting_init(&greeting);
	if (recvmsg(socket, &greeting.message, MSG_CMSG_CLOEXEC) < 0)
		return -errno;
	const struct cmsghdr *control = CMSG_FIRSTHDR(&greeting.message);

	if (control == NULL && (greeting.message.msg_flags & MSG_CTRUNC))
		return -EMFILE;
	if (control == NULL || control->cmsg_type != SCM_RIGHTS ||
	    control->cmsg_len != CMSG_LEN(sizeof(fd)))
		return -EPROTO;
	memcpy(&fd, CMSG_DATA(control), sizeof(fd));
	if (memcmp(greeting.text, GREETING, sizeof(GREETING)) == 0)
		return fd;
	close(fd);
	return -EPROTONOSUPPORT;
}

int local_dial(const struct local_member *member, unsigned int share,
	       const struct rte_ether_addr *mac, int fd)
{
	unsigned int shares;
	int doorbell = open_doorbell(member, mac, &shares);

	if (doorbell < 0)
		return doorbell;
	struct sockaddr_un address = address_of(member, mac, share % shares);
	int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);

	if (line < 0) {
		line = -errno;
	} else if (connect(line, &address, sizeof(address)) != 0 || !is_our_user(line) ||
		   !give_fd(line, fd) || !ring_doorbell(doorbell, share % shares, 1)) {
		int error = -errno;

		close(line);
		line = error;
	}
	close(doorbell);
	return line;
}

int local_accept(const struct local_member *member, unsigned int share)
{
	for (;;) {
		int line = accept4(member->listeners[share], NULL, NULL, SOCKET_FLAGS);

		if (line < 0)
			return -errno;
		if (is_our_user(line))
			return line;
		close(line);
	}
}
