/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ethernet queues: SQs on one TIS, and RQs behind TIRs that flow tables feed. A function that is
 * named after an operation of struct ethernet_ops is that operation.
 */
#ifndef SLUICE_HCA_ETHERNET_H
#define SLUICE_HCA_ETHERNET_H

#include "hca_command.h"
#include "hca_ethq.h"

struct hca_ethernet {
	struct hca_core *core;
	LIST_HEAD(, hca_ethq) queues;
	/* The first queue sets these five, which last until the device is closed. */
	bool has_tis;
	uint32_t transport_domain;
	uint32_t tis;
	uint32_t inline_mode;  /* for an SQ's context */
	uint32_t least_inline; /* bytes of each frame that the device must find in the WQE */
	struct hca_steering *steering; /* or NULL */
	/* Whether the vport lets in all multicast, and whether unicast too. */
	bool takes_all_multicast;
	bool takes_everything;
};

static inline struct hca_ethernet *hca_ethernet_of(const struct sluice_device *device)
{
	return device->ethernet_state;
}

static inline uint32_t hca_ethernet_table_size(const struct hca_core *core)
{
	uint32_t log_most =
		RTE_MIN(HCA_ETHERNET_CAP(core, rss_ind_tbl_cap), HCA_CAP(core, log_max_rqt_size));

	return RTE_MIN(ETHERNET_MOST_TABLE_ENTRIES, 1u << log_most);
}

/* hca_ethernet.c */
extern const struct ethernet_ops hca_ethernet_ops;
/* Their bursts give errors from then on. The first is for a fatal event of an SQ or an RQ. */
void hca_ethernet_fail_queue(struct hca_ethernet *ethernet, const struct hw_eqe *eqe);
void hca_ethernet_fail(struct hca_ethernet *ethernet);

/* hca_ethernet_queue.c */
int hca_ethq_create(const struct sluice_ethq *parts, struct sluice_ethq **queue);
int hca_ethq_release(struct sluice_ethq *queue);
void hca_ethq_free(struct sluice_ethq *queue);
int hca_ethq_start(struct sluice_ethq *queue);
int hca_ethq_stop(struct sluice_ethq *queue);
int hca_ethq_strip_vlan(struct sluice_ethq *queue, bool strip);
int hca_ethq_set_mtu(struct sluice_ethq *queue, uint32_t mtu);
/* To a state of enum hw_wq_state, from whichever it is in. */
int hca_ethq_move(struct hca_ethq *queue, uint8_t state);
void hca_ethernet_close(struct hca_ethernet *ethernet);

/* hca_steering.c */
int hca_steer(struct sluice_device *device, const struct sluice_steering *steering,
	      const struct ethernet_tap *tap);
/* Tells the vport of every multicast MAC that QPs or the Ethernet queues want. */
void hca_list_multicast(struct sluice_device *device);

#endif
