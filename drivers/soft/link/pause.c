/* SPDX-License-Identifier: BSD-3-Clause */
#include "pause.h"

#include "frame.h"

#define MAC_CONTROL_TYPE 0x8808
#define BITS_PER_QUANTUM 512
#define LONGEST_PAUSE UINT16_MAX
/* So many full bursts in a row show that frames come faster than the share serves them. */
#define FULL_BURSTS_WHEN_BEHIND 4

enum { OPCODE_PAUSE = 0x0001, OPCODE_PFC = 0x0101 };

/* A global pause has its time where PFC has its priorities. */
struct pause_frame {
	struct rte_ether_hdr ethernet;
	rte_be16_t opcode;
	rte_be16_t priorities_or_quanta;
	rte_be16_t quanta[HW_PRIORITIES];
};

static const struct rte_ether_addr mac_control_group = { { 0x01, 0x80, 0xc2, 0, 0, 0x01 } };

static uint64_t cycles_of(const struct pause_share *pause, uint16_t quanta)
{
	return (uint64_t)((double)pause->link->share->hz * 1e-6 * quanta * BITS_PER_QUANTUM /
			  __atomic_load_n(&pause->port->mbps, __ATOMIC_RELAXED));
}

uint8_t pause_in_force(const struct pause_port *port, uint64_t now)
{
	unsigned int paused = 0;

	for (unsigned int i = 0; i < HW_PRIORITIES; i++)
		paused |= (now < __atomic_load_n(&port->paused_until[i], __ATOMIC_RELAXED)) << i;
	return paused & pause_priorities(port->obeys);
}

/* Each frame replaces the time that is left, so one of 0 quanta ends a pause. */
static void obey(struct pause_share *pause, const struct pause_frame *frame)
{
	struct soft_share *share = pause->link->share;
	struct pause_port *port = pause->port;
	bool is_global = frame->opcode == RTE_BE16(OPCODE_PAUSE);
	unsigned int named =
		is_global ? (port->obeys.is_global ? HW_ALL_PRIORITIES : 0)
			  : rte_be_to_cpu_16(frame->priorities_or_quanta) & port->obeys.pfc;

	share->counters.pause_frames_received++;
	for (; named != 0; named &= named - 1) {
		unsigned int i = rte_bsf32(named);
		uint16_t quanta = rte_be_to_cpu_16(is_global ? frame->priorities_or_quanta
							     : frame->quanta[i]);
		uint64_t before = __atomic_exchange_n(&port->paused_until[i],
						      share->now + cycles_of(pause, quanta),
						      __ATOMIC_RELAXED);

		/* As on a card, a global pause counts as priority 0. */
		if (is_global && i != 0)
			continue;
		share->counters.priorities[i].pauses_received++;
		share->counters.priorities[i].times_paused += quanta != 0 && before <= share->now;
	}
}

static void take_control_frame(struct pause_share *pause, struct rte_mbuf *mbuf)
{
	struct link_queue *link = pause->link;
	const struct rte_ether_addr *own = &link->share->mac;
	struct pause_frame frame;

	if (link->capture != NULL)
		capture_write(link->capture, &mbuf, 1);
	if (mbuf->data_len < sizeof(frame)) {
		link->share->counters.drop_malformed++;
		return;
	}
	memcpy(&frame, rte_pktmbuf_mtod(mbuf, const void *), sizeof(frame));
	/* A link that floods group frames may give back our own. */
	if (rte_is_same_ether_addr(&frame.ethernet.src_addr, own))
		return;
	if (!rte_is_same_ether_addr(&frame.ethernet.dst_addr, &mac_control_group) &&
	    !rte_is_same_ether_addr(&frame.ethernet.dst_addr, own))
		link->share->counters.drop_not_for_us++;
	else if (frame.opcode == RTE_BE16(OPCODE_PAUSE) || frame.opcode == RTE_BE16(OPCODE_PFC))
		obey(pause, &frame);
	else
		link->share->counters.drop_not_roce++;
}

/* Returns how many frames are left once the MAC control frames have been taken out. */
static unsigned int read_link(struct pause_share *pause, struct rte_mbuf **frames, uint8_t lossless)
{
	const struct link_queue *link = pause->link;
	unsigned int count = link->ops->receive(link->end, frames, link->share->now);
	unsigned int kept = 0, seen = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);

		if (frame->data_len >= RTE_ETHER_HDR_LEN &&
		    wire_load_be16(bytes + FRAME_ADDRESS_BYTES) == MAC_CONTROL_TYPE) {
			take_control_frame(pause, frame);
			rte_pktmbuf_free(frame);
			continue;
		}
		unsigned int priority = priority_of(&pause->port->map, frame_marks_of(frame));

		soft_traffic_add(&link->share->counters.priorities[priority].received,
				 frame->data_len);
		seen |= 1U << priority;
		frames[kept++] = frame;
	}
	if (count < BURST_FRAMES || (seen & lossless) == 0)
		pause->full_bursts = 0;
	else if (pause->full_bursts < FULL_BURSTS_WHEN_BEHIND)
		pause->full_bursts++;
	return kept;
}

/* It passes the frames that wait for the link. False if the link does not take it. */
static bool send_frame(struct pause_share *pause, struct pause_direction what, uint16_t quanta)
{
	const struct link_queue *link = pause->link;
	struct soft_share *share = link->share;
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(share->pool);
	struct pause_frame frame = {
		.ethernet = { mac_control_group, share->mac, RTE_BE16(MAC_CONTROL_TYPE) },
		.opcode = rte_cpu_to_be_16(what.is_global ? OPCODE_PAUSE : OPCODE_PFC),
		.priorities_or_quanta = rte_cpu_to_be_16(what.is_global ? quanta : what.pfc),
	};

	if (mbuf == NULL)
		return false;
	for (unsigned int i = 0; i < HW_PRIORITIES; i++)
		frame.quanta[i] = rte_cpu_to_be_16(what.pfc >> i & 1 ? quanta : 0);
	mbuf->pkt_len = mbuf->data_len = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN;
	memset(rte_pktmbuf_mtod(mbuf, void *), 0, mbuf->data_len);
	memcpy(rte_pktmbuf_mtod(mbuf, void *), &frame, sizeof(frame));
	if (link->capture != NULL)
		capture_write(link->capture, &mbuf, 1);
	if (link->ops->send(link->end, &mbuf, 1, share->now) == 0) {
		rte_pktmbuf_free(mbuf);
		return false;
	}
	share->counters.pause_frames_sent++;
	for (unsigned int i = 0; i < HW_PRIORITIES; i++)
		share->counters.priorities[i].pauses_sent += (what.pfc | what.is_global) >> i & 1;
	return true;
}

/*
 * A pause begins when lossless frames fill half of the buffer or back up in the link. It ends when
 * they fill a quarter and the link has run empty.
 */
static bool is_behind(const struct pause_share *pause, const struct bottleneck *buffer)
{
	unsigned int part = pause->is_asking ? 4 : 2;

	return pause->full_bursts >= (pause->is_asking ? 1 : FULL_BURSTS_WHEN_BEHIND) ||
	       buffer->lossless_bytes > buffer->settings.buffer_bytes / part ||
	       buffer->lossless_frames > BOTTLENECK_FRAMES / part;
}

/* The lossless priorities share one buffer, so they are paused together. */
static void tell_peer(struct pause_share *pause, bool asks)
{
	struct pause_port *port = pause->port;
	uint64_t now = pause->link->share->now;

	if (asks != pause->is_asking) {
		__atomic_fetch_add(&port->askers, asks ? 1 : UINT32_MAX, __ATOMIC_RELAXED);
		pause->is_asking = asks;
		pause->repeat_at = now;
	}
	if (asks) {
		if (now < pause->repeat_at || !send_frame(pause, port->asks, LONGEST_PAUSE))
			return;
		pause->told = port->asks;
		pause->repeat_at = now + cycles_of(pause, LONGEST_PAUSE / 2);
	} else if (pause_priorities(pause->told) != 0) {
		/* The last share to catch up ends the pause. If its frame is lost, time does. */
		if (__atomic_load_n(&port->askers, __ATOMIC_RELAXED) == 0)
			(void)send_frame(pause, pause->told, 0);
		pause->told = (struct pause_direction){ 0 };
	}
}

unsigned int pause_receive(struct pause_share *pause, struct rte_mbuf *frames[LINK_MAX_RECEIVED])
{
	struct bottleneck *buffer = &pause->link->receive_faults.bottleneck;
	const uint8_t lossless = pause_priorities(pause->port->asks);
	struct rte_mbuf *arrived[BURST_FRAMES];
	unsigned int count = 0;

	buffer->lossless = lossless;
	buffer->map = &pause->port->map;
	/*
	 * A thread can be away for longer than any headroom allows for. So what was on its way
	 * waits in the link's own ring while the buffer is full.
	 */
	if (lossless == 0 || (buffer->bytes <= buffer->settings.buffer_bytes &&
			      buffer->end - buffer->first <= BOTTLENECK_FRAMES - BURST_FRAMES))
		count = read_link(pause, arrived, lossless);
	count = link_admit(pause->link, arrived, count, frames);
	tell_peer(pause, lossless != 0 && is_behind(pause, buffer));
	return count;
}
