/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Unreliable datagrams. A UD QP takes SEND and SEND_IMM of up to the port's MTU, and each names
 * its peer. Every receive begins with a GRH, so its buffers need SLUICE_GRH_BYTES more room.
 */
#ifndef SLUICE_DATAGRAM_H
#define SLUICE_DATAGRAM_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_pd;
struct sluice_ah;

#define SLUICE_GRH_BYTES 40
#define SLUICE_GSI_QPN 1
#define SLUICE_GSI_QKEY 0x80010000u

struct sluice_ah_attr {
	struct sluice_gid gid;
	uint8_t mac[6];         /**< Of the peer, or of the gateway to it. Zero for a group. */
	uint8_t traffic_class;  /**< The IP TOS byte. Default: the argument traffic_class=. */
	uint8_t hop_limit;      /**< Default 64. */
	uint32_t address_index; /**< The address to send from. */
	uint32_t flow_label;    /**< 20 bits, which also choose the UDP source port. */
	/** The priority in its VLAN tags, 0 to 7. Default: the argument service_level=. */
	uint8_t service_level;
	uint8_t reserved[3];
};

int sluice_ah_create_sized(struct sluice_pd *pd, const struct sluice_ah_attr *attr, size_t size,
			   struct sluice_ah **ah);

/** Makes an address handle. It takes no firmware command. */
static inline int sluice_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr,
				   struct sluice_ah **ah)
{
	return sluice_ah_create_sized(pd, attr, sizeof(*attr), ah);
}

/** Posting copies the handle, so it may be destroyed as soon as the post has returned. */
int sluice_ah_destroy(struct sluice_ah *ah);

/** What the IP header of a datagram said. */
struct sluice_grh {
	struct sluice_gid source;
	struct sluice_gid destination;
	uint32_t flow_label; /**< 0 for IPv4. */
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint16_t reserved;
};

/**
 * Reads the SLUICE_GRH_BYTES that begin a receive. Never logs.
 *
 * @param flags  Of its completion. Without SLUICE_COMPLETION_GRH the result is -EINVAL.
 */
int sluice_grh_parse(const void *bytes, uint32_t flags, struct sluice_grh *grh);

#ifdef __cplusplus
}
#endif

#endif
