/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * RDMA on a port that the program owns and polls: "soft,shared_port=NAME,tx_queue=N".
 *
 * The device sends on that queue, and receives what the program hands it. doc/guides/embedding.md
 * is the guide.
 */
#ifndef SLUICE_PORT_H
#define SLUICE_PORT_H

#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;

enum sluice_take_flag {
	/**
	 * The program answers for the same addresses, so it keeps their ARP, neighbour discovery
	 * and pings, and the device gets copies.
	 */
	SLUICE_TAKE_COPY_NEIGHBOURS = 1 << 0,
};

/**
 * Takes the device's frames out of a burst that the port received: RoCE, ARP, neighbour discovery
 * and pings that are addressed to it. RoCE to a multicast group, announcements of addresses, and
 * IGMP and MLD queries are copied. The device frees what it takes, and reads it when the share next
 * runs.
 *
 * Any number of threads may call it at once. It never logs.
 *
 * @param share  Best the one whose QPs the frames are for. It passes on those that are not.
 * @param flags  enum sluice_take_flag.
 * @return How many frames are left, at the start of the array and in their order. With the array
 *         untouched: -ENOTCONN if the device has no shared port, -EINVAL for a share that it lacks,
 *         or -EOPNOTSUPP for an unknown flag.
 */
int sluice_port_take(struct sluice_device *device, unsigned int share, struct rte_mbuf **frames,
		     uint16_t count, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
