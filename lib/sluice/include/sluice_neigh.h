/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The port's neighbours: ARP, IPv6 neighbour discovery, routes, and answers to ping. The table also
 * reports the port's multicast groups to switches, by IGMP and MLD.
 *
 * A table takes the port's Ethernet queues, so a device has at most one. It belongs to one thread
 * at a time, and works only while it is polled. doc/guides/cm.md is the guide.
 */
#ifndef SLUICE_NEIGH_H
#define SLUICE_NEIGH_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_neigh;

struct sluice_neigh_attr {
	uint32_t share; /**< As in sluice_cq_attr. */
	/** The most neighbours, of which the longest unused goes first. Default: max_qps. */
	uint32_t capacity;
	uint32_t retry_ms; /**< Between requests for one address. Default: 250 doubling to 2000. */
	uint32_t attempts; /**< Default 20. */
	uint32_t lifetime_ms; /**< Of an answer. Default 30000. */
	uint32_t reserved;
};

int sluice_neigh_create_sized(struct sluice_device *device, const struct sluice_neigh_attr *attr,
			      size_t size, struct sluice_neigh **neigh);

/** @param attr  NULL for the defaults. */
static inline int sluice_neigh_create(struct sluice_device *device,
				      const struct sluice_neigh_attr *attr,
				      struct sluice_neigh **neigh)
{
	return sluice_neigh_create_sized(device, attr, sizeof(*attr), neigh);
}

/** Gives -EBUSY while a connection manager uses it. */
int sluice_neigh_destroy(struct sluice_neigh *neigh);

/** Answers the frames that wait and repeats requests. Returns how many frames it read. */
int sluice_neigh_poll(struct sluice_neigh *neigh);

/**
 * Returns the index of the address to send from: the one whose prefix fits best, or else one with a
 * gateway, or else one written with no prefix. Gives -ENETUNREACH if there is none.
 */
int sluice_neigh_route(struct sluice_neigh *neigh, const struct sluice_gid *peer);

/**
 * Finds the MAC to send to: the peer's, or the gateway's. Never logs.
 *
 * @return -EINPROGRESS: poll, and ask again. -EHOSTUNREACH: no answer came. -ENETUNREACH: there is
 *         no route from that address. -ENOBUFS: every entry is static or being resolved.
 */
int sluice_neigh_resolve(struct sluice_neigh *neigh, unsigned int address_index,
			 const struct sluice_gid *peer, uint8_t mac[6]);

/** The same, but it polls until it knows or gives -ETIMEDOUT, and it logs a failure. */
int sluice_neigh_await(struct sluice_neigh *neigh, unsigned int address_index,
		       const struct sluice_gid *peer, uint8_t mac[6], int timeout_ms);

/**
 * Returns the largest RoCE MTU, from 1024 to the port's, at which a ping gets to the peer and back
 * whole: 1024 if none does. A port with less gives its own. Errors are as for resolving.
 */
int sluice_neigh_path_mtu(struct sluice_neigh *neigh, unsigned int address_index,
			  const struct sluice_gid *peer);

/** An error from resolving in words, with its remedy. */
const char *sluice_neigh_error_text(int error);

/** Makes a static entry on that address's VLAN, which never ages and no frame can change. */
int sluice_neigh_add(struct sluice_neigh *neigh, unsigned int address_index,
		     const struct sluice_gid *neighbour, const uint8_t mac[6]);
/** Forgets any entry, or gives -ENOENT. */
int sluice_neigh_remove(struct sluice_neigh *neigh, unsigned int address_index,
			const struct sluice_gid *neighbour);

#ifdef __cplusplus
}
#endif

#endif
