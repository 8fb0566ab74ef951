/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/link.h"

#include <errno.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "log.h"

int link_init(struct link *link, const struct port *port, uint16_t queue,
	      const struct fault_rates *rates, struct capture *capture,
	      struct soft_counters *counters)
{
	*link = (struct link){ .port_id = port->id,
			       .queue = queue,
			       .has_faults = fault_rates_any(rates),
			       .port = port,
			       .capture = capture,
			       .counters = counters };
	faults_init(&link->send_faults, rates, queue * 2U, counters);
	faults_init(&link->receive_faults, rates, queue * 2U + 1, counters);
	link->inbox = rte_zmalloc_socket("sluice_inbox", rte_ring_get_memsize(LINK_INBOX_FRAMES),
					 RTE_CACHE_LINE_SIZE, port->numa_node);
	if (link->inbox == NULL)
		return FAIL(ENOMEM, "no DPDK memory for a share: add huge pages, or raise -m");
	return rte_ring_init(link->inbox, "sluice_inbox", LINK_INBOX_FRAMES, RING_F_SC_DEQ);
}

static void drop_waiting(struct link *link)
{
	rte_pktmbuf_free_bulk(link->waiting + link->waiting_first,
			      link->waiting_end - link->waiting_first);
	link->waiting_first = link->waiting_end;
}

void link_release(struct link *link)
{
	void *frame;

	if (link->inbox == NULL)
		return;
	while (rte_ring_dequeue(link->inbox, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_free(link->inbox);
	rte_pktmbuf_free_bulk(link->fresh, link->allocated);
	drop_waiting(link);
	rte_pktmbuf_free(link->send_faults.held);
	rte_pktmbuf_free(link->receive_faults.held);
}

void link_prepare(struct link *link)
{
	unsigned int missing = LINK_BURST - link->allocated;

	if (link->waiting_first != link->waiting_end ||
	    rte_ring_count(link->inbox) > LINK_INBOX_FRAMES / 2) {
		rte_pktmbuf_free_bulk(link->fresh, link->allocated);
		link->allocated = 0;
	} else if (missing > 0 &&
		   rte_pktmbuf_alloc_bulk(link->port->pool, link->fresh + link->allocated,
					  missing) == 0) {
		link->allocated = LINK_BURST;
	}
}

void link_pass(struct link *from, struct link *to, struct rte_mbuf *frame)
{
	if (rte_ring_enqueue(to->inbox, frame) != 0) {
		from->counters->drop_share_full++;
		rte_pktmbuf_free(frame);
	}
}

static bool is_for_us(const struct link *link, const struct rte_mbuf *frame)
{
	return memcmp(rte_pktmbuf_mtod(frame, const void *), &link->port->mac,
		      RTE_ETHER_ADDR_LEN) == 0;
}

/* Frames to our own address loop back, as on a card. The rest wait for the port. */
static void route_built(struct link *link, uint64_t now)
{
	struct rte_mbuf **frames = link->fresh;
	unsigned int count = link->built;
	unsigned int outbound = 0;

	link_seal(link);
	if (unlikely(link->has_faults)) {
		count = faults_apply(&link->send_faults, frames, count, link->waiting, now);
		frames = link->waiting;
	}
	if (unlikely(link->capture != NULL))
		capture_write(link->capture, frames, count);
	for (unsigned int i = 0; i < count; i++) {
		if (is_for_us(link, frames[i]))
			link_pass(link, link, frames[i]);
		else
			link->waiting[outbound++] = frames[i];
	}
	link->waiting_first = 0;
	link->waiting_end = outbound;
	/* The empty mbufs at the end fill the gap, so that a short burst moves few. */
	unsigned int moved = RTE_MIN(link->built, link->allocated - link->built);

	for (unsigned int i = 0; i < moved; i++)
		link->fresh[i] = link->fresh[link->allocated - 1 - i];
	link->allocated -= link->built;
	link->built = 0;
}

static void offer_waiting(struct link *link, uint64_t now)
{
	uint16_t count = link->waiting_end - link->waiting_first;

	if (unlikely(link->port_id == PORT_NONE)) {
		link->counters->drop_link_stalled += count;
		drop_waiting(link);
		return;
	}
	uint16_t taken = rte_eth_tx_burst(link->port_id, link->queue,
					  link->waiting + link->waiting_first, count);

	link->waiting_first += taken;
	if (taken == count) {
		link->refused_since = 0;
	} else if (taken > 0 || link->refused_since == 0) {
		link->counters->link_pushed_back++;
		link->refused_since = now;
	} else if (now - link->refused_since > rte_get_tsc_hz()) {
		/* The peer is gone. Let the senders run into their timeouts. */
		link->counters->drop_link_stalled += count;
		drop_waiting(link);
	}
}

void link_flush(struct link *link, uint64_t now)
{
	if (link->waiting_first == link->waiting_end)
		route_built(link, now);
	if (link->waiting_first != link->waiting_end)
		offer_waiting(link, now);
}

unsigned int link_receive(struct link *link, struct rte_mbuf *frames[LINK_MAX_RECEIVED],
			  uint64_t now)
{
	unsigned int count = 0;

	if (likely(link->port_id != PORT_NONE)) {
		struct rte_mbuf *intact[LINK_BURST];
		struct rte_mbuf **arrived = link->has_faults ? intact : frames;

		count = rte_eth_rx_burst(link->port_id, link->queue, arrived, LINK_BURST);
		if (unlikely(link->capture != NULL))
			capture_write(link->capture, arrived, count);
		if (unlikely(link->has_faults))
			count = faults_apply(&link->receive_faults, intact, count, frames, now);
	}
	if (!rte_ring_empty(link->inbox))
		count += rte_ring_sc_dequeue_burst(link->inbox, (void **)frames + count, LINK_BURST,
						   NULL);
	return count;
}
