/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's place in the folder of a local link. A member has these files there:
 *
 *     MAC        share 0's socket. To bind it is to own the MAC; if it refuses, the member is dead.
 *     MAC.N      the socket of share N
 *     MAC.bell   its doorbell: a byte for each share, which others set when its sockets need a look
 *
 * The doorbell is what lets a member poll with no system call.
 */
#ifndef SLUICE_SOFT_LOCAL_MEMBER_H
#define SLUICE_SOFT_LOCAL_MEMBER_H

#include <stdbool.h>
#include <sys/types.h>

#include <rte_ether.h>

#include "soft_hca.h"

/* Leaves room for "/MAC.NN" in a socket's address. */
#define LOCAL_FOLDER_BYTES 87

struct local_member {
	char folder[LOCAL_FOLDER_BYTES];
	int folder_fd;
	pid_t pid; /* a forked child has our other descriptors, and must not act on them */
	struct rte_ether_addr mac;
	uint8_t *doorbell;
	unsigned int listener_count;
	int listeners[SOFT_MAX_SHARES];
};

/* With no MAC given, it takes one that is free. */
int local_join(const char *name, const struct rte_ether_addr *mac, unsigned int shares,
	       struct local_member **member);
/* Takes NULL. */
void local_leave(struct local_member *member);

enum peer_state local_member_state(const struct local_member *member,
				   const struct rte_ether_addr *mac);
/* Tells one holder of a MAC from the next. 0 if there is none. */
uint64_t local_member_life(const struct local_member *member, const struct rte_ether_addr *mac);
/* For a socket from local_dial(), which a dead member's forked child may be keeping open. */
bool local_has_died(const struct local_member *member, const struct rte_ether_addr *mac,
		    int socket);
/* Visits every other member that has files in the folder, dead or alive. */
void local_each_member(const struct local_member *member,
		       void (*visit)(void *context, const struct rte_ether_addr *mac),
		       void *context);
/* Gives `fd` to the share of that member which serves ours. A socket, or a negative errno. */
int local_dial(const struct local_member *member, unsigned int share,
	       const struct rte_ether_addr *mac, int fd);
/* The next connection from our own user, or a negative errno. */
int local_accept(const struct local_member *member, unsigned int share);
/* The descriptor that local_dial() sent, -EAGAIN, or another negative errno. */
int local_take_fd(int socket);

#endif
