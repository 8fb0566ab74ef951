/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues: an SQ on a TIS, and an RQ behind a TIR that a flow table feeds. */
#ifndef SLUICE_HCA_ETHERNET_H
#define SLUICE_HCA_ETHERNET_H

#include "hw_ethernet.h"
#include "queue.h"

#define ETHERNET_SEND_BLOCKS 2u

/* An SQ or an RQ. Entry n always uses buffer n, and the counts are of entries. */
struct ethernet_queue {
	struct dma_buffer ring;
	struct dma_buffer record;
	uint8_t *buffers;
	uint32_t number;
	uint16_t posted;
	uint16_t completed;
};

struct ethernet_steering {
	uint32_t table;
	uint32_t group;
	uint32_t entries; /* the port's MAC, broadcast, and then the multicast groups */
};

struct hca_frames {
	struct sluice_frames public;
	struct hca *hca;
	struct ethernet_queue sq;
	struct ethernet_queue rq;
	bool send_failed;
	unsigned int steps_up;
	uint32_t transport_domain;
	uint32_t tis;
	uint32_t tir;
	struct ethernet_steering steering;
};

/* ethernet.c */
int hca_frames_open(const struct frames_parts *parts, struct sluice_frames **frames);
void hca_frames_close(struct sluice_frames *frames);

/* ethernet_steering.c */
int hca_steering_start(struct hca_frames *frames);
void hca_steering_stop(struct hca_frames *frames);
int hca_frames_set_groups(struct sluice_frames *frames, const uint8_t *macs, unsigned int count);

/* ethernet_burst.c */
void hca_frames_fill_receives(struct hca_frames *frames);
int hca_frames_send(struct sluice_frames *frames, const struct sluice_frame *burst, uint16_t count);
int hca_frames_receive(struct sluice_frames *frames, struct sluice_frame *burst, uint16_t capacity);

#endif
