/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues and steering as a driver sees them, under the rules of sluice_driver.h. */
#ifndef SLUICE_ETHERNET_CLASS_H
#define SLUICE_ETHERNET_CLASS_H

#include <stdbool.h>

#include <sluice.h>

#define ETHERNET_MOST_TABLE_ENTRIES 512u
#define ETHERNET_VLANS 4096u

struct sluice_ethq {
	/* Called without the lock. It sends or receives. */
	int (*burst)(struct sluice_ethq *queue, struct rte_mbuf **mbufs, uint16_t count);
	int32_t refusal; /* what a burst gives: 0 while the queue runs */
	uint16_t posted; /* frames, modulo 2^16 */
	uint16_t completed;
	struct sluice_ethq_stats stats;
	struct sluice_ethq_attr attr;
	int timestamp_offset;
	uint64_t timestamp_flag; /* or 0 */
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	uint32_t table_entries;
	bool is_released;
};

/* The attributes, with what they point to. */
struct sluice_steering {
	struct sluice_device *device;
	uint32_t table_size;
	uint32_t mac_count;
	uint32_t flags;
	uint32_t hashes;
	bool filters_vlans;
	uint8_t key[SLUICE_STEERING_KEY_BYTES];
	uint64_t vlans[ETHERNET_VLANS / 64];
	uint8_t macs[SLUICE_STEERING_MAX_MACS][6];
	struct sluice_ethq *table[ETHERNET_MOST_TABLE_ENTRIES];
};

/* Where the frames of sluice_frames.h go. */
struct ethernet_tap {
	struct sluice_ethq *queue;
	uint32_t group_count;
	uint8_t groups[SLUICE_FRAMES_MAX_GROUPS][6];
};

struct ethernet_ops {
	int (*query)(struct sluice_device *device, struct sluice_ethernet_attr *attr);
	int (*set_mtu)(struct sluice_device *device, uint32_t mtu);
	/* Copies the parts to the start of the queue. */
	int (*queue_create)(const struct sluice_ethq *parts, struct sluice_ethq **queue);
	/* Takes it off the device, so that its CQ and PD can go before it is freed. */
	int (*queue_release)(struct sluice_ethq *queue);
	void (*queue_free)(struct sluice_ethq *queue);
	int (*queue_start)(struct sluice_ethq *queue);
	/* From any state. */
	int (*queue_stop)(struct sluice_ethq *queue);
	int (*queue_strip_vlan)(struct sluice_ethq *queue, bool strip);
	int (*queue_set_mtu)(struct sluice_ethq *queue, uint32_t mtu);
	/* Called without the lock. */
	int (*check)(const struct sluice_ethq *queue, const struct rte_mbuf *mbuf);
	/* Either may be NULL. A failure leaves some in force: call it again with the old. */
	int (*steer)(struct sluice_device *device, const struct sluice_steering *steering,
		     const struct ethernet_tap *tap);
};

/* With the lock held. Both must last until they are replaced. A failure changes nothing. */
int class_steer(struct sluice_device *device, const struct sluice_steering *steering,
		const struct ethernet_tap *tap);

#endif
