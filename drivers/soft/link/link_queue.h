/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a share sends and receives through. It wraps an end of any link with faults, a bottleneck
 * and a capture, loops back frames that are for the device itself, and keeps those that the link
 * refuses.
 */
#ifndef SLUICE_SOFT_LINK_QUEUE_H
#define SLUICE_SOFT_LINK_QUEUE_H

#include "capture.h"
#include "faults.h"
#include "share.h"
#include "soft_link.h"

#define LINK_MAX_RECEIVED (FAULTS_MAX_OUT(BURST_FRAMES) + BURST_FRAMES)
#define LINK_MAX_HELD (SOFT_INBOX_FRAMES + 8 * BURST_FRAMES)

struct link_queue {
	const struct link_ops *ops;
	struct link_end *end;
	struct soft_share *share;
	struct capture *capture; /* or NULL */
	uint16_t waiting_first;
	uint16_t waiting_end;
	bool has_faults;
	uint64_t refused_since; /* when the link last stopped taking frames, or 0 */
	struct rte_mbuf *waiting[FAULTS_MAX_OUT(BURST_FRAMES)];
	struct faults send_faults;
	struct faults receive_faults;
};

/* Release it after a failure too. */
int link_queue_init(struct link_queue *queue, struct link *link, struct soft_share *share,
		    const struct fault_rates *rates, struct capture *capture);
void link_queue_release(struct link_queue *queue);

/* Makes room in the share's burst, unless the last one is still waiting. */
void link_prepare(struct link_queue *queue);
/* Sends the burst's frames, or else those that the link refused before. */
void link_send(struct link_queue *queue);
/* From the link, and then from the share's inbox. */
unsigned int link_receive(struct link_queue *queue, struct rte_mbuf *frames[LINK_MAX_RECEIVED]);
/* The same, for a caller that has read the link itself. */
unsigned int link_admit(struct link_queue *queue, struct rte_mbuf *arrived[BURST_FRAMES],
			unsigned int count, struct rte_mbuf *frames[LINK_MAX_RECEIVED]);

static inline bool link_loops_back(const struct link_queue *queue, const struct rte_mbuf *frame)
{
	return memcmp(rte_pktmbuf_mtod(frame, const void *), &queue->share->mac,
		      RTE_ETHER_ADDR_LEN) == 0 &&
	       frame->port != BURST_OUTBOUND;
}

static inline bool link_holds_frames(const struct link_queue *queue)
{
	return queue->waiting_first != queue->waiting_end || queue->send_faults.held != NULL;
}

/* These do what the operations of those names do, for a back end that lacks them too. */
enum silence link_judge_silence(struct link_queue *queue, const struct rte_ether_addr *mac,
				uint64_t since);
bool link_has_work(struct link_queue *queue, uint64_t now);
/* It sets the share's alarm first. */
bool link_ask_for_wake_ups(struct link_queue *queue, uint64_t now, uint64_t *until);

#endif
