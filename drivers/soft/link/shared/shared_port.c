/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * shared_port=: a port that the program runs. The device has transmit queues of its own there, and
 * picks its frames out of those that the program receives.
 */
#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <netinet/ip_icmp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_arp.h>
#include <rte_errno.h>

#include "dpdk_port.h"
#include "log.h"
#include "packet.h"
#include "share.h"

/* FOR_ALL is RoCE to a group, a host's announcement of its address, or a query for groups. */
enum kind { NOT_OURS, ROCE, NEIGHBOURLY, FOR_ALL };

struct shared_port {
	uint16_t first_tx_queue;
	/*
	 * The device's addresses, for threads that are outside every share and so may read while a
	 * command writes. A frame that meets half an entry is misjudged, as if it had come a moment
	 * sooner or later.
	 */
	uint32_t address_end; /* none from here on has ever been in use */
	struct shared_address {
		uint64_t gid[2]; /* zeros if it is not in use */
		uint16_t vlan;   /* 0 for no tag */
	} addresses[LINK_ADDRESSES];
};

struct shared_end {
	struct link_end base;
	struct rte_ring *handed; /* what the program has received for the device */
	uint64_t handed_in_vain;
};

/* A frame in question. */
struct view {
	const struct shared_port *port;
	struct frame frame;
	uint16_t vlan;
	bool is_to_group;
};

static void shared_set_address(struct link *link, unsigned int index, const uint8_t gid[16],
			       uint16_t vlan)
{
	struct shared_port *port = link->state;
	struct shared_address *entry = &port->addresses[index];
	uint64_t halves[2] = { 0 };

	if (gid != NULL)
		memcpy(halves, gid, sizeof(halves));
	__atomic_store_n(&entry->gid[0], halves[0], __ATOMIC_RELAXED);
	__atomic_store_n(&entry->gid[1], halves[1], __ATOMIC_RELAXED);
	__atomic_store_n(&entry->vlan, vlan, __ATOMIC_RELAXED);
	if (gid != NULL && index >= port->address_end)
		__atomic_store_n(&port->address_end, index + 1, __ATOMIC_RELAXED);
}

static bool is_our_gid(const struct view *view, const uint8_t *gid)
{
	uint32_t end = __atomic_load_n(&view->port->address_end, __ATOMIC_RELAXED);
	uint64_t halves[2];

	memcpy(halves, gid, sizeof(halves));
	for (uint32_t i = 0; i < end; i++) {
		const struct shared_address *entry = &view->port->addresses[i];

		if (__atomic_load_n(&entry->gid[1], __ATOMIC_RELAXED) == halves[1] &&
		    __atomic_load_n(&entry->gid[0], __ATOMIC_RELAXED) == halves[0] &&
		    __atomic_load_n(&entry->vlan, __ATOMIC_RELAXED) == view->vlan)
			return (halves[0] | halves[1]) != 0;
	}
	return false;
}

static bool is_our_ipv4(const struct view *view, const uint8_t *address)
{
	uint8_t gid[16] = { [10] = 0xff, [11] = 0xff };

	memcpy(gid + 12, address, sizeof(rte_be32_t));
	return is_our_gid(view, gid);
}

static bool is_for_our_address(const struct view *view)
{
	size_t bytes;
	const uint8_t *source = frame_ip_addresses(&view->frame, &bytes);

	return view->frame.ip_version == 4 ? is_our_ipv4(view, source + bytes)
					   : is_our_gid(view, source + bytes);
}

static enum kind kind_of_ip(const struct view *view)
{
	const struct frame *frame = &view->frame;
	const bool ipv6 = frame->ip_version == 6;
	const uint8_t *body = frame_transport(frame);
	const uint32_t length = frame->length - frame->transport;

	if (frame_is_roce(frame))
		return view->is_to_group ? FOR_ALL : is_for_our_address(view) ? ROCE : NOT_OURS;
	if (frame->is_fragment || length < sizeof(struct icmp6_hdr))
		return NOT_OURS;
	bool is_icmp = frame->protocol == (ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);

	/* Both kinds of query come behind a Router Alert option. */
	if (view->is_to_group &&
	    (ipv6 ? is_icmp && body[0] == MLD_LISTENER_QUERY
		  : frame->protocol == IPPROTO_IGMP && body[0] == IGMP_MEMBERSHIP_QUERY))
		return FOR_ALL;
	if (!is_icmp ||
	    frame->transport - frame->network != (ipv6 ? ROCE_IPV6_BYTES : ROCE_IPV4_BYTES))
		return NOT_OURS;
	if (ipv6 && body[0] == ND_NEIGHBOR_ADVERT && view->is_to_group)
		return FOR_ALL;
	if (ipv6 && body[0] == ND_NEIGHBOR_SOLICIT && length >= sizeof(struct nd_neighbor_solicit))
		return is_our_gid(view, body + offsetof(struct nd_neighbor_solicit, nd_ns_target))
			       ? NEIGHBOURLY
			       : NOT_OURS;
	bool is_answered = ipv6 ? body[0] == ND_NEIGHBOR_ADVERT || body[0] == ICMP6_ECHO_REQUEST ||
					   body[0] == ICMP6_ECHO_REPLY
				: body[0] == ICMP_ECHO || body[0] == ICMP_ECHOREPLY;

	return is_answered && is_for_our_address(view) ? NEIGHBOURLY : NOT_OURS;
}

static enum kind kind_of_arp(const struct view *view)
{
	const uint8_t *arp = frame_network(&view->frame);
	const uint8_t *sender = arp + offsetof(struct rte_arp_hdr, arp_data.arp_sip);
	const uint8_t *target = arp + offsetof(struct rte_arp_hdr, arp_data.arp_tip);

	if (view->frame.length - view->frame.network < sizeof(struct rte_arp_hdr))
		return NOT_OURS;
	if (is_our_ipv4(view, target))
		return NEIGHBOURLY;
	return memcmp(sender, target, sizeof(rte_be32_t)) == 0 ? FOR_ALL : NOT_OURS;
}

static enum kind kind_of(const struct link *link, const struct rte_mbuf *mbuf)
{
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);
	bool is_stripped = mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED;
	struct view view;

	if (mbuf->data_len < RTE_ETHER_HDR_LEN)
		return NOT_OURS;
	view.port = link->state;
	view.is_to_group = bytes[0] & RTE_ETHER_GROUP_ADDR;
	if (!view.is_to_group && memcmp(bytes, &link->mac, RTE_ETHER_ADDR_LEN) != 0)
		return NOT_OURS;
	frame_parse(&view.frame, bytes, mbuf->data_len);
	bool has_tag = !is_stripped && view.frame.tag_type == RTE_ETHER_TYPE_VLAN;

	/* The device has one tag at most. */
	if (view.frame.network != RTE_ETHER_HDR_LEN + (has_tag ? RTE_VLAN_HLEN : 0U))
		return NOT_OURS;
	view.vlan = (is_stripped ? mbuf->vlan_tci : view.frame.tag) & ROCE_VLAN_ID_MASK;
	if (view.frame.type == RTE_ETHER_TYPE_ARP)
		return kind_of_arp(&view);
	return view.frame.ip_version != 0 ? kind_of_ip(&view) : NOT_OURS;
}

/* By the name of its ring, since a program that names one leaves the pool's flags clear. */
static bool takes_from_any_thread(const struct rte_mempool *pool)
{
	return strncmp(rte_mempool_get_ops(pool->ops_index)->name, "ring_sp", strlen("ring_sp")) !=
	       0;
}

/*
 * The device reads one segment, as it was on the wire, and may write to it. Any thread may free it.
 */
static bool is_plain(const struct rte_mbuf *frame)
{
	return frame->nb_segs == 1 && RTE_MBUF_DIRECT(frame) && rte_mbuf_refcnt_read(frame) == 1 &&
	       !(frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) &&
	       takes_from_any_thread(frame->pool);
}

/* One that is too long for any MTU is cut short, and so counted as malformed. */
static struct rte_mbuf *plain_copy(const struct link *link, const struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, link->pool, 0, LINK_MAX_MTU);

	if (copy != NULL && (copy->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
		(void)rte_vlan_insert(&copy);
	return copy;
}

static void hand_over(struct shared_end *end, struct rte_mbuf **frames, unsigned int count)
{
	unsigned int taken = rte_ring_mp_enqueue_burst(end->handed, (void **)frames, count, NULL);

	if (unlikely(taken < count)) {
		rte_pktmbuf_free_bulk(frames + taken, count - taken);
		__atomic_fetch_add(&end->handed_in_vain, count - taken, __ATOMIC_RELAXED);
	}
	alarm_ring(end->base.alarm);
}

static uint16_t shared_take(struct link_end *base, struct rte_mbuf **frames, uint16_t count,
			    bool copies_neighbours)
{
	struct shared_end *end = (struct shared_end *)base;
	const struct link *link = base->link;
	struct rte_mbuf *ours[BURST_FRAMES];
	unsigned int gathered = 0;
	uint16_t left = 0;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		enum kind kind = kind_of(link, frame);
		bool stays = kind == NEIGHBOURLY ? copies_neighbours : kind != ROCE;

		if (stays)
			frames[left++] = frame;
		if (kind == NOT_OURS)
			continue;
		struct rte_mbuf *own = !stays && is_plain(frame) ? frame : plain_copy(link, frame);

		if (!stays && own != frame)
			rte_pktmbuf_free(frame);
		if (unlikely(own == NULL)) {
			__atomic_fetch_add(&end->handed_in_vain, 1, __ATOMIC_RELAXED);
			continue;
		}
		own->port = link->polled_port; /* the device keeps marks of its own there */
		ours[gathered++] = own;
		if (gathered == BURST_FRAMES) {
			hand_over(end, ours, gathered);
			gathered = 0;
		}
	}
	if (gathered > 0)
		hand_over(end, ours, gathered);
	return left;
}

static unsigned int shared_send(struct link_end *end, struct rte_mbuf **frames, unsigned int count,
				uint64_t now __rte_unused)
{
	const struct shared_port *port = end->link->state;

	return rte_eth_tx_burst(end->link->polled_port, port->first_tx_queue + end->share, frames,
				count);
}

static unsigned int shared_receive(struct link_end *base, struct rte_mbuf **frames,
				   uint64_t now __rte_unused)
{
	struct shared_end *end = (struct shared_end *)base;

	if (unlikely(__atomic_load_n(&end->handed_in_vain, __ATOMIC_RELAXED) != 0))
		base->counters->drop_share_full +=
			__atomic_exchange_n(&end->handed_in_vain, 0, __ATOMIC_RELAXED);
	return rte_ring_sc_dequeue_burst(end->handed, (void **)frames, BURST_FRAMES, NULL);
}

static bool shared_has_work(struct link_end *end, uint64_t now __rte_unused)
{
	return soft_inbox_count(((struct shared_end *)end)->handed) != 0;
}

static int shared_open_end(struct link_end *end)
{
	return soft_inbox_create(end->link->numa_node, &((struct shared_end *)end)->handed);
}

static void shared_close_end(struct link_end *end)
{
	soft_inbox_free(((struct shared_end *)end)->handed);
}

/*
 * The port runs on after the device has gone, with mbufs of ours in its transmit queue. So a pool
 * is never freed, but kept for the next device.
 */
struct kept_pool {
	struct kept_pool *next;
	struct rte_mempool *pool;
};

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_pool *kept;

static int borrow_pool(struct link *link, uint32_t more_frames)
{
	uint32_t size = link_pool_size(link, more_frames);
	struct kept_pool **at = &kept;

	pthread_mutex_lock(&kept_lock);
	while (*at != NULL &&
	       ((*at)->pool->size != size || (*at)->pool->socket_id != link->numa_node ||
		rte_mempool_avail_count((*at)->pool) < size / 2))
		at = &(*at)->next;
	struct kept_pool *entry = *at;

	if (entry != NULL)
		*at = entry->next;
	pthread_mutex_unlock(&kept_lock);
	if (entry == NULL)
		return link_create_pool(link, more_frames);
	link->pool = entry->pool;
	free(entry);
	return 0;
}

static void shared_close(struct link *link)
{
	struct rte_mempool *pool = link->pool;
	struct kept_pool *entry = pool != NULL ? malloc(sizeof(*entry)) : NULL;

	link->pool = NULL;
	if (entry == NULL)
		return;
	pthread_mutex_lock(&kept_lock);
	*entry = (struct kept_pool){ kept, pool };
	kept = entry;
	pthread_mutex_unlock(&kept_lock);
}

static int find_shared(const char *text, uint16_t *id, struct rte_eth_dev_info *info)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end == '\0' && number < RTE_MAX_ETHPORTS)
		*id = number;
	else if (rte_eth_dev_get_port_by_name(text, id) != 0)
		*id = RTE_MAX_ETHPORTS;
	if (!rte_eth_dev_is_valid_port(*id) || rte_eth_dev_info_get(*id, info) != 0)
		return FAIL(ENODEV,
			    "shared_port=%s: give the name or number of a port that the program "
			    "has probed",
			    text);
	return 0;
}

/* The port is the program's, so nothing here changes it. The kernel counts a filter's users. */
static int shared_open(struct link *link, const char *name, struct devargs *args)
{
	struct shared_port *shared = link->state;
	struct rte_eth_txq_info queue = { 0 };
	struct rte_eth_dev_info info;
	uint16_t mtu = RTE_ETHER_MTU;
	uint32_t tx_queue = 0;
	bool is_sized;
	uint16_t id;

	devargs_number(args, "tx_queue", 0, RTE_MAX_QUEUES_PER_PORT - 1, &tx_queue);
	int error = devargs_finish(args);

	if (error == 0)
		error = find_shared(name, &id, &info);
	if (error == 0)
		error = interface_open(&link->interface, info.driver_name, port_arguments(&info));
	if (error == 0)
		error = port_limit_mtu(link, &info, &is_sized);
	if (error != 0)
		return error;
	if (tx_queue + link->shares > info.nb_tx_queues)
		return FAIL(EINVAL,
			    "tx_queue=%u: port %u has %u transmit queues; configure it with %u, so "
			    "that each share has one",
			    tx_queue, id, info.nb_tx_queues, tx_queue + link->shares);
	if (!is_sized && rte_eth_dev_get_mtu(id, &mtu) == 0)
		link->max_mtu = link->default_mtu =
			RTE_MIN(link->max_mtu, mtu + HW_PORT_MTU_OVERHEAD);
	if (link->max_mtu < LINK_SMALLEST_MTU)
		return FAIL(EMSGSIZE, "port %u has an MTU of %u: raise it to %u or more", id, mtu,
			    LINK_SMALLEST_MTU - HW_PORT_MTU_OVERHEAD);
	link->polled_port = id;
	link->has_path = true;
	shared->first_tx_queue = tx_queue;
	link->numa_node = rte_eth_dev_socket_id(id);
	struct rte_ether_addr own = link->interface.mac;

	(void)rte_eth_macaddr_get(id, &own);
	error = link_adopt_mac(link, &own);
	if (error != 0)
		return error;
	(void)rte_eth_tx_queue_info_get(id, tx_queue, &queue);
	return borrow_pool(link, queue.nb_desc + PORT_DESCRIPTORS * 2);
}

const struct link_ops shared_port_link_ops = {
	.key = "shared_port",
	.option = "tx_queue",
	.usage = "shared_port=NAME and tx_queue=N go together: the device needs a transmit queue "
		 "that the program does not use",
	.state_bytes = sizeof(struct shared_port),
	.end_bytes = sizeof(struct shared_end),
	.open = shared_open,
	.close = shared_close,
	.open_end = shared_open_end,
	.close_end = shared_close_end,
	.send = shared_send,
	.receive = shared_receive,
	.has_work = shared_has_work,
	.take = shared_take,
	.is_up = port_is_up,
	.speed_mbps = port_speed_mbps,
	.set_address = shared_set_address,
};
