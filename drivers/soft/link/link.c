/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/link.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "link/pool.h"
#include "log.h"

static_assert(LOCAL_BURST == LINK_BURST && LOCAL_MAX_FRAME == POOL_FRAME_BYTES,
	      "a local link's bursts and frames fit ours");

static_assert(BACKEND_BURST == LINK_BURST, "a back end's bursts fit ours");

static int make_ring(const struct port *port, struct rte_ring **ring)
{
	*ring = rte_zmalloc_socket("sluice_inbox", rte_ring_get_memsize(LINK_INBOX_FRAMES),
				   RTE_CACHE_LINE_SIZE, port->numa_node);
	if (*ring == NULL)
		return FAIL(ENOMEM, "no DPDK memory for a share: add huge pages, or raise -m");
	return rte_ring_init(*ring, "sluice_inbox", LINK_INBOX_FRAMES, RING_F_SC_DEQ);
}

/* For its reader. DPDK's own count takes the writers' index by a load that is not atomic. */
static uint32_t frames_in(const struct rte_ring *ring)
{
	return __atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED) - ring->cons.tail;
}

static void free_ring(struct rte_ring *ring)
{
	void *frame;

	while (ring != NULL && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_free(ring);
}

int link_init(struct link *link, const struct port *port, uint16_t queue,
	      const struct fault_rates *rates, struct capture *capture,
	      struct soft_counters *counters)
{
	*link = (struct link){ .port_id = port->id,
			       .queue = queue,
			       .has_faults = fault_rates_any(rates),
			       .backend = port->backend,
			       .port = port,
			       .capture = capture,
			       .counters = counters };
	faults_init(&link->send_faults, rates, queue * 2U, counters);
	faults_init(&link->receive_faults, rates, queue * 2U + 1, counters);
	link->alarm.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (link->alarm.fd < 0)
		return FAIL(EMFILE, "no eventfd for a share (%s): raise ulimit -n",
			    strerror(errno));
	int error = make_ring(port, &link->inbox);

	if (error == 0 && port->is_shared)
		error = make_ring(port, &link->handed);
	if (error == 0 && port->member != NULL)
		error = local_end_open(port->member, queue, port->pool, &link->alarm, counters,
				       &link->local);
	if (error == 0 && link->backend != NULL)
		error = link->backend->open(port, queue, &link->alarm, counters, &link->end);
	return error;
}

static void drop_waiting(struct link *link)
{
	rte_pktmbuf_free_bulk(link->waiting + link->waiting_first,
			      link->waiting_end - link->waiting_first);
	link->waiting_first = link->waiting_end;
}

void link_release(struct link *link)
{
	local_end_close(link->local);
	if (link->backend != NULL)
		link->backend->close(link->end);
	if (link->alarm.fd >= 0)
		close(link->alarm.fd);
	free_ring(link->inbox);
	free_ring(link->handed);
	rte_pktmbuf_free_bulk(link->fresh, link->allocated);
	drop_waiting(link);
	faults_release(&link->send_faults);
	faults_release(&link->receive_faults);
}

void link_prepare(struct link *link)
{
	unsigned int missing = LINK_BURST - link->allocated;

	if (link->waiting_first != link->waiting_end ||
	    frames_in(link->inbox) > LINK_INBOX_FRAMES / 2) {
		rte_pktmbuf_free_bulk(link->fresh, link->allocated);
		link->allocated = 0;
	} else if (missing > 0 &&
		   rte_mempool_get_bulk(link->port->pool, (void **)link->fresh + link->allocated,
					missing) == 0) {
		/* A port reads no other field of a frame that asks for no offload. */
		for (unsigned int i = link->allocated; i < LINK_BURST; i++) {
			link->fresh[i]->data_off = RTE_PKTMBUF_HEADROOM;
			link->fresh[i]->ol_flags = 0;
		}
		link->allocated = LINK_BURST;
	}
}

void link_pass(struct link *from, struct link *to, struct rte_mbuf *frame)
{
	if (rte_ring_enqueue(to->inbox, frame) != 0) {
		from->counters->drop_share_full++;
		rte_pktmbuf_free(frame);
	}
	alarm_ring(&to->alarm);
}

static bool is_for_us(const struct link *link, const struct rte_mbuf *frame)
{
	return memcmp(rte_pktmbuf_mtod(frame, const void *), &link->port->mac,
		      RTE_ETHER_ADDR_LEN) == 0 &&
	       frame->port != LINK_OUTBOUND;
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

static bool has_wire(const struct link *link)
{
	return link->backend != NULL || link->local != NULL || link->port_id != PORT_NONE;
}

static void offer_waiting(struct link *link, uint64_t now)
{
	uint16_t count = link->waiting_end - link->waiting_first;

	if (unlikely(!has_wire(link))) {
		link->counters->drop_link_stalled += count;
		drop_waiting(link);
		return;
	}
	struct rte_mbuf **frames = link->waiting + link->waiting_first;
	uint16_t taken = count;

	if (link->backend != NULL)
		taken = link->backend->send(link->end, frames, count);
	else if (link->local != NULL)
		local_send(link->local, frames, count, now);
	else
		taken = rte_eth_tx_burst(link->port_id, link->port->first_tx_queue + link->queue,
					 frames, count);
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

static unsigned int receive_handed(struct link *link, struct rte_mbuf **frames)
{
	if (unlikely(__atomic_load_n(&link->handed_in_vain, __ATOMIC_RELAXED) != 0))
		link->counters->drop_share_full +=
			__atomic_exchange_n(&link->handed_in_vain, 0, __ATOMIC_RELAXED);
	return rte_ring_sc_dequeue_burst(link->handed, (void **)frames, LINK_BURST, NULL);
}

unsigned int link_receive(struct link *link, struct rte_mbuf *frames[LINK_MAX_RECEIVED],
			  uint64_t now)
{
	unsigned int count = 0;

	if (likely(has_wire(link))) {
		struct rte_mbuf *intact[LINK_BURST];
		struct rte_mbuf **arrived = link->has_faults ? intact : frames;

		if (link->backend != NULL)
			count = link->backend->receive(link->end, arrived);
		else if (link->local != NULL)
			count = local_receive(link->local, arrived, now);
		else if (link->handed != NULL)
			count = receive_handed(link, arrived);
		else
			count = rte_eth_rx_burst(link->port_id, link->queue, arrived, LINK_BURST);
		if (unlikely(link->has_faults))
			count = faults_squeeze(&link->receive_faults, arrived, count, LINK_BURST,
					       now);
		if (unlikely(link->capture != NULL))
			capture_write(link->capture, arrived, count);
		if (unlikely(link->has_faults))
			count = faults_apply(&link->receive_faults, intact, count, frames, now);
	}
	if (frames_in(link->inbox) != 0)
		count += rte_ring_sc_dequeue_burst(link->inbox, (void **)frames + count, LINK_BURST,
						   NULL);
	return count;
}

enum silence link_judge_silence(struct link *link, const struct rte_ether_addr *mac, uint64_t since,
				uint64_t now)
{
	if (!has_wire(link) || rte_is_same_ether_addr(mac, &link->port->mac))
		return SILENCE_CERTAIN;
	if (link->local != NULL)
		return local_judge_silence(link->local, local_destination_at(mac), since, now);
	return link_peer_state(link, mac) == PEER_DEAD ? SILENCE_OF_DEATH : SILENCE_UNEXPLAINED;
}

enum peer_state link_peer_state(const struct link *link, const struct rte_ether_addr *mac)
{
	if (link->backend != NULL)
		return link->backend->peer_state(link->end, mac);
	return link->local != NULL ? local_member_state(link->port->member, mac) : PEER_UNKNOWN;
}

uint64_t link_peer_life(const struct link *link, const struct rte_ether_addr *mac)
{
	if (link->backend != NULL && link->backend->peer_life != NULL)
		return link->backend->peer_life(link->end, mac);
	return link->local != NULL ? local_member_life(link->port->member, mac) : 0;
}

bool link_has_work(struct link *link, uint64_t now)
{
	return (link->backend != NULL && link->backend->has_work(link->end)) ||
	       (link->local != NULL && local_has_work(link->local, now)) ||
	       (link->handed != NULL && frames_in(link->handed) != 0) ||
	       frames_in(link->inbox) != 0;
}

bool link_needs_polling(const struct link *link)
{
	return (link->port_id != PORT_NONE && link->handed == NULL) || link_holds_frames(link) ||
	       faults_hold_frames(&link->receive_faults);
}

bool link_fence_wakers(const struct link *link)
{
	if (link->backend != NULL)
		return link->backend->ask_for_wake_ups(link->end);
	if (link->local == NULL)
		return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
	return !link->local->must_fence &&
	       syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}

int link_sleep_fd(const struct link *link)
{
	if (link->backend != NULL)
		return link->backend->sleep_fd(link->end);
	return link->local != NULL ? link->local->epoll : link->alarm.fd;
}
