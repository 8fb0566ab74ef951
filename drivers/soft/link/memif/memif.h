/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A memif interface. DPDK's own driver unmaps the rings under a thread that polls them, so we speak
 * the protocol ourselves.
 *
 * A control thread, which sleeps otherwise, makes each connection and sees it end. Every share
 * holds on to the connection that it last saw, so the memory goes only when no share is in it.
 */
#ifndef SLUICE_SOFT_MEMIF_H
#define SLUICE_SOFT_MEMIF_H

#include <stdbool.h>
#include <sys/un.h>

#include <rte_ether.h>

#include "dpdk_port.h"
#include "memif_protocol.h"

struct memif;
struct memif_connection;

/* What link->state points to. */
struct memif_link {
	struct memif *memif;
	struct port_owner owner; /* of DPDK's own port of that name, which stays stopped */
};

struct memif_settings {
	char socket[sizeof(((struct sockaddr_un *)0)->sun_path)];
	bool is_abstract;
	bool is_client;
	bool replaces_socket; /* of a server of DPDK's in this process, which is never started */
	uint32_t id;
	char secret[MEMIF_SECRET_BYTES + 1];
	/* The client's values count for the rings. A server's buffer size sets only its MTU. */
	uint32_t buffer_bytes;
	uint32_t log_slots;
	uint16_t shares;
	struct rte_ether_addr mac;
};

/* A server listens when this returns. A client is connected, for which it waits up to 10 s. */
int memif_open(const struct memif_settings *settings, struct memif **memif);
/* Takes NULL. The shares' ends must be closed first. */
void memif_close(struct memif *memif);
bool memif_is_connected(struct memif *memif);
enum peer_state memif_state_of(struct memif *memif, const struct rte_ether_addr *mac);
uint64_t memif_life_of(struct memif *memif, const struct rte_ether_addr *mac);

extern const struct link_ops memif_link_ops;
/* Its open(), which reads the arguments, and its close(). */
int memif_link_open(struct link *link, const char *value, struct devargs *args);
void memif_link_close(struct link *link);

/* For a share's end. The count grows, and the eventfd is written, when the connection changes. */
const uint32_t *memif_changes(const struct memif *memif);
int memif_changes_fd(const struct memif *memif);
/*
 * Holds the connection that a share at this count should have next, which may be NULL, and moves
 * the count on. It is the present one, unless one that the share never saw has left frames.
 */
struct memif_connection *memif_hold_connection(struct memif *memif, uint32_t *changes);

#endif
