/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Ethernet queues of mbufs, beside RoCE on the same port. The net_sluice port is built on them.
 *
 * Make queues, start them, and steer frames to those that receive. The device uses mbufs in place,
 * so they must lie in DPDK's heaps. A queue belongs to one thread at a time, which starts and stops
 * it too; sending and receiving take no lock.
 */
#ifndef SLUICE_ETHERNET_H
#define SLUICE_ETHERNET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct rte_mempool;
struct sluice_device;
struct sluice_ethq;
struct sluice_steering;

enum sluice_ethernet_feature {
	/** It makes and checks the checksums of IPv4, TCP and UDP. */
	SLUICE_ETHERNET_CHECKSUM = 1 << 0,
	SLUICE_ETHERNET_TSO = 1 << 1,
	SLUICE_ETHERNET_STRIP_VLAN = 1 << 2,
};

struct sluice_ethernet_attr {
	uint32_t features; /**< enum sluice_ethernet_feature. */
	uint32_t mtu;      /**< What the port carries now, after the header and one tag. */
	uint32_t max_mtu;
	uint32_t max_depth;
	uint32_t max_segments; /**< Of an mbuf to send. */
	uint32_t max_table_size;
	uint32_t link_up;
	uint32_t link_mbps; /**< 0 if the link is down, or does not say. */
};

int sluice_ethernet_query_sized(struct sluice_device *device, struct sluice_ethernet_attr *attr,
				size_t size);

/**
 * Gives -EOPNOTSUPP for a device that has no Ethernet queues. It also serves the firmware and
 * checks its health, as sluice_event_poll() does, but leaves the events waiting.
 */
static inline int sluice_ethernet_query(struct sluice_device *device,
					struct sluice_ethernet_attr *attr)
{
	return sluice_ethernet_query_sized(device, attr, sizeof(*attr));
}

/** Makes the port carry this MTU. It never carries less than when it was opened, for RoCE. */
int sluice_ethernet_set_mtu(struct sluice_device *device, uint32_t mtu);

enum sluice_ethq_flag {
	/** A frame that is too long for one mbuf is received into a chain. */
	SLUICE_ETHQ_SCATTER = 1 << 0,
	SLUICE_ETHQ_STRIP_VLAN = 1 << 1,
	/** Received mbufs say whether their checksums are good. */
	SLUICE_ETHQ_CHECKSUM = 1 << 2,
	/** Received mbufs have DPDK's timestamp field, in the ticks of sluice_clock_read(). */
	SLUICE_ETHQ_TIMESTAMP = 1 << 3,
	/** A promise: the mbufs to send are direct, of one pool, and have no other user. */
	SLUICE_ETHQ_FAST_FREE = 1 << 4,
};

struct sluice_ethq_attr {
	struct rte_mempool *pool; /**< To receive into; or NULL, and the queue sends. */
	uint32_t depth;           /**< Frames, rounded up to a power of two. Default 256. */
	uint32_t share;           /**< As in sluice_cq_attr. */
	uint32_t flags;           /**< enum sluice_ethq_flag. */
	uint32_t mtu;             /**< Longer frames are not received. Default 1500. */
	uint32_t port;            /**< For the port field of received mbufs. */
	uint32_t reserved;
};

int sluice_ethq_create_sized(struct sluice_device *device, const struct sluice_ethq_attr *attr,
			     size_t size, struct sluice_ethq **queue);

/**
 * Makes a queue, which is stopped.
 *
 * @param attr  NULL for the defaults.
 */
static inline int sluice_ethq_create(struct sluice_device *device,
				     const struct sluice_ethq_attr *attr,
				     struct sluice_ethq **queue)
{
	return sluice_ethq_create_sized(device, attr, sizeof(*attr), queue);
}

/** Gives -EBUSY while frames are steered to it. */
int sluice_ethq_destroy(struct sluice_ethq *queue);

/** Starts a queue that is stopped, and mends one that has failed. */
int sluice_ethq_start(struct sluice_ethq *queue);
/** Waits up to a second for what is being sent, and frees every mbuf that the queue holds. */
int sluice_ethq_stop(struct sluice_ethq *queue);

/** These two change a queue that receives. Any thread may call them while it runs. */
int sluice_ethq_strip_vlan(struct sluice_ethq *queue, int strip);
/** Gives -EMSGSIZE if such frames do not fit the buffers that the queue was made with. */
int sluice_ethq_set_mtu(struct sluice_ethq *queue, uint32_t mtu);

/**
 * Takes up to capacity frames, and returns how many.
 *
 * @return If that would be none: -ENOTCONN from a stopped queue, -EIO from one that has failed and
 *         needs sluice_ethq_start(), and -ENODEV once the device has failed.
 */
int sluice_ethq_receive(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t capacity);

/**
 * Takes as many mbufs as there is room for, with the offloads that their flags ask for, and returns
 * how many, or an error as sluice_ethq_receive() does. One that sluice_ethq_check() would refuse is
 * taken, freed and counted. A count of 0 only frees those that have been sent.
 */
int sluice_ethq_send(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t count);

/** 0 if the mbuf can be sent, -EOPNOTSUPP for an offload that the device lacks, or -EINVAL. */
int sluice_ethq_check(const struct sluice_ethq *queue, const struct rte_mbuf *mbuf);

/** Counted since the queue was made. */
struct sluice_ethq_stats {
	uint64_t packets;
	uint64_t bytes;
	uint64_t errors;   /**< Frames too long to receive, refused, or lost in a failure. */
	uint64_t no_mbufs; /**< mbufs that the pool did not have. */
	uint64_t failures; /**< Times that the device stopped the queue. */
};

int sluice_ethq_query_stats_sized(const struct sluice_ethq *queue, struct sluice_ethq_stats *stats,
				  size_t size);

/** Any thread may call it. */
static inline int sluice_ethq_query_stats(const struct sluice_ethq *queue,
					  struct sluice_ethq_stats *stats)
{
	return sluice_ethq_query_stats_sized(queue, stats, sizeof(*stats));
}

enum sluice_steering_flag {
	SLUICE_STEERING_PROMISCUOUS = 1 << 0,
	SLUICE_STEERING_ALL_MULTICAST = 1 << 1,
	/** Frames that the device sends to its own MAC are received. */
	SLUICE_STEERING_LOOPBACK = 1 << 2,
};

/** The first of each three hashes the addresses of whatever the other two do not take. */
enum sluice_steering_hash {
	SLUICE_STEERING_HASH_IPV4 = 1 << 0,
	SLUICE_STEERING_HASH_IPV4_TCP = 1 << 1,
	SLUICE_STEERING_HASH_IPV4_UDP = 1 << 2,
	SLUICE_STEERING_HASH_IPV6 = 1 << 3,
	SLUICE_STEERING_HASH_IPV6_TCP = 1 << 4,
	SLUICE_STEERING_HASH_IPV6_UDP = 1 << 5,
};

#define SLUICE_STEERING_KEY_BYTES 40
#define SLUICE_STEERING_MAX_MACS 384

struct sluice_steering_attr {
	/** A frame goes to the entry that the low bits of its hash pick; with none, to entry 0. */
	struct sluice_ethq *const *table;
	const uint8_t *macs;   /**< Destinations to receive beside broadcast, six bytes each. */
	const uint64_t *vlans; /**< 4096 bits: the VLANs to receive. NULL is all of them. */
	uint32_t table_size;   /**< A power of two. */
	uint32_t mac_count;
	uint32_t flags;                         /**< enum sluice_steering_flag. */
	uint32_t hashes;                        /**< enum sluice_steering_hash. */
	uint8_t key[SLUICE_STEERING_KEY_BYTES]; /**< Of the Toeplitz hash. */
};

int sluice_steering_create_sized(struct sluice_device *device,
				 const struct sluice_steering_attr *attr, size_t size,
				 struct sluice_steering **steering);
int sluice_steering_modify_sized(struct sluice_steering *steering,
				 const struct sluice_steering_attr *attr, size_t size);

/** Says which frames are received, and where. A device has one at most: a second gives -EBUSY. */
static inline int sluice_steering_create(struct sluice_device *device,
					 const struct sluice_steering_attr *attr,
					 struct sluice_steering **steering)
{
	return sluice_steering_create_sized(device, attr, sizeof(*attr), steering);
}

/** Replaces every attribute. Frames that both the old and the new ones admit keep coming. */
static inline int sluice_steering_modify(struct sluice_steering *steering,
					 const struct sluice_steering_attr *attr)
{
	return sluice_steering_modify_sized(steering, attr, sizeof(*attr));
}

int sluice_steering_destroy(struct sluice_steering *steering);

#ifdef __cplusplus
}
#endif

#endif
