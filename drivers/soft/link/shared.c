/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/shared.h"

#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>

#include "link/link.h"
#include "roce/packet.h"

#define VLAN_ID_MASK 0xfff
#define IPV4_FRAGMENT_BITS 0x3fff
#define IPV6_OPTIONS_UNIT 8

/* FOR_ALL is RoCE to a group, a host's announcement of its address, or a query for groups. */
enum kind { NOT_OURS, ROCE, NEIGHBOURLY, FOR_ALL };

struct view {
	const struct shared_addresses *addresses;
	const uint8_t *bytes; /* after the Ethernet header and any tag */
	uint32_t length;
	uint16_t vlan;
	bool is_to_group;
};

void shared_set_address(struct shared_addresses *addresses, unsigned int index,
			const uint8_t gid[16], uint16_t vlan)
{
	struct shared_address *entry = &addresses->entries[index];
	uint64_t halves[2] = { 0 };

	if (gid != NULL)
		memcpy(halves, gid, sizeof(halves));
	__atomic_store_n(&entry->gid[0], halves[0], __ATOMIC_RELAXED);
	__atomic_store_n(&entry->gid[1], halves[1], __ATOMIC_RELAXED);
	__atomic_store_n(&entry->vlan, vlan, __ATOMIC_RELAXED);
	if (gid != NULL && index >= addresses->end)
		__atomic_store_n(&addresses->end, index + 1, __ATOMIC_RELAXED);
}

static bool is_our_gid(const struct view *view, const uint8_t *gid)
{
	uint32_t end = __atomic_load_n(&view->addresses->end, __ATOMIC_RELAXED);
	uint64_t halves[2];

	memcpy(halves, gid, sizeof(halves));
	for (uint32_t i = 0; i < end; i++) {
		const struct shared_address *entry = &view->addresses->entries[i];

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

/* Both kinds of query come behind a Router Alert option. */
static bool is_igmp_query(const struct view *view)
{
	const uint8_t *ip = view->bytes;

	if (view->length < ROCE_IPV4_BYTES ||
	    ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] != IPPROTO_IGMP)
		return false;
	uint32_t at = (ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;

	return at < view->length && ip[at] == IGMP_MEMBERSHIP_QUERY;
}

static bool is_mld_query(const struct view *view, const uint8_t *options)
{
	uint32_t at = ROCE_IPV6_BYTES + (options[1] + 1U) * IPV6_OPTIONS_UNIT;

	return options[0] == IPPROTO_ICMPV6 && at < view->length &&
	       view->bytes[at] == MLD_LISTENER_QUERY;
}

static enum kind kind_of_ipv4(const struct view *view)
{
	const uint8_t *ip = view->bytes;
	const uint8_t *body = ip + ROCE_IPV4_BYTES;
	const uint8_t *destination = ip + offsetof(struct rte_ipv4_hdr, dst_addr);

	if (view->is_to_group && is_igmp_query(view))
		return FOR_ALL;
	if (view->length < ROCE_IPV4_BYTES + ROCE_UDP_BYTES || ip[0] != RTE_IPV4_VHL_DEF ||
	    (roce_load_be16(ip + offsetof(struct rte_ipv4_hdr, fragment_offset)) &
	     IPV4_FRAGMENT_BITS) != 0)
		return NOT_OURS;
	uint8_t protocol = ip[offsetof(struct rte_ipv4_hdr, next_proto_id)];

	if (protocol == IPPROTO_UDP && roce_load_be16(body + 2) == ROCE_UDP_PORT) {
		if (view->is_to_group)
			return FOR_ALL;
		return is_our_ipv4(view, destination) ? ROCE : NOT_OURS;
	}
	bool is_ping =
		protocol == IPPROTO_ICMP && (body[0] == ICMP_ECHO || body[0] == ICMP_ECHOREPLY);

	return is_ping && is_our_ipv4(view, destination) ? NEIGHBOURLY : NOT_OURS;
}

static enum kind kind_of_ipv6(const struct view *view)
{
	const uint8_t *ip = view->bytes;
	const uint8_t *body = ip + ROCE_IPV6_BYTES;
	const uint8_t *addressee = ip + offsetof(struct rte_ipv6_hdr, dst_addr);

	if (view->length < ROCE_IPV6_BYTES + ROCE_UDP_BYTES)
		return NOT_OURS;
	uint8_t protocol = ip[offsetof(struct rte_ipv6_hdr, proto)];

	if (protocol == IPPROTO_UDP && roce_load_be16(body + 2) == ROCE_UDP_PORT) {
		if (view->is_to_group)
			return FOR_ALL;
		return is_our_gid(view, addressee) ? ROCE : NOT_OURS;
	}
	if (protocol == IPPROTO_HOPOPTS && view->is_to_group && is_mld_query(view, body))
		return FOR_ALL;
	if (protocol != IPPROTO_ICMPV6)
		return NOT_OURS;
	if (body[0] == ND_NEIGHBOR_ADVERT && view->is_to_group)
		return FOR_ALL;
	if (body[0] == ND_NEIGHBOR_SOLICIT &&
	    view->length >= ROCE_IPV6_BYTES + sizeof(struct nd_neighbor_solicit))
		addressee = body + offsetof(struct nd_neighbor_solicit, nd_ns_target);
	else if (body[0] != ND_NEIGHBOR_ADVERT && body[0] != ICMP6_ECHO_REQUEST &&
		 body[0] != ICMP6_ECHO_REPLY)
		return NOT_OURS;
	return is_our_gid(view, addressee) ? NEIGHBOURLY : NOT_OURS;
}

static enum kind kind_of_arp(const struct view *view)
{
	const uint8_t *sender = view->bytes + offsetof(struct rte_arp_hdr, arp_data.arp_sip);
	const uint8_t *target = view->bytes + offsetof(struct rte_arp_hdr, arp_data.arp_tip);

	if (view->length < sizeof(struct rte_arp_hdr))
		return NOT_OURS;
	if (is_our_ipv4(view, target))
		return NEIGHBOURLY;
	return memcmp(sender, target, sizeof(rte_be32_t)) == 0 ? FOR_ALL : NOT_OURS;
}

static enum kind kind_of(const struct port *port, const struct rte_mbuf *frame)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);

	if (frame->data_len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
		return NOT_OURS;
	struct view view = { .addresses = &port->shared_addresses,
			     .bytes = bytes + RTE_ETHER_HDR_LEN,
			     .is_to_group = bytes[0] & RTE_ETHER_GROUP_ADDR };

	if (!view.is_to_group && memcmp(bytes, &port->mac, RTE_ETHER_ADDR_LEN) != 0)
		return NOT_OURS;
	if (frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) {
		view.vlan = frame->vlan_tci & VLAN_ID_MASK;
	} else if (roce_load_be16(view.bytes - 2) == RTE_ETHER_TYPE_VLAN) {
		view.vlan = roce_load_be16(view.bytes) & VLAN_ID_MASK;
		view.bytes += RTE_VLAN_HLEN;
	}
	view.length = frame->data_len - (view.bytes - bytes);
	switch (roce_load_be16(view.bytes - 2)) {
	case RTE_ETHER_TYPE_IPV4:
		return kind_of_ipv4(&view);
	case RTE_ETHER_TYPE_IPV6:
		return kind_of_ipv6(&view);
	case RTE_ETHER_TYPE_ARP:
		return kind_of_arp(&view);
	default:
		return NOT_OURS;
	}
}

/* By the name of its ring, since a program that names one leaves the pool's flags clear. */
static bool takes_from_any_thread(const struct rte_mempool *pool)
{
	return strncmp(rte_mempool_get_ops(pool->ops_index)->name, "ring_sp", strlen("ring_sp")) !=
	       0;
}

/* The device reads one segment, as it was on the wire, and may write to it. Any thread may free it.
 */
static bool is_plain(const struct rte_mbuf *frame)
{
	return frame->nb_segs == 1 && RTE_MBUF_DIRECT(frame) && rte_mbuf_refcnt_read(frame) == 1 &&
	       !(frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) &&
	       takes_from_any_thread(frame->pool);
}

/* One that is too long for any MTU is cut short, and so counted as malformed. */
static struct rte_mbuf *plain_copy(const struct port *port, const struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, port->pool, 0, PORT_MAX_MTU);

	if (copy != NULL && (copy->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED))
		(void)rte_vlan_insert(&copy);
	return copy;
}

static void hand_over(struct link *link, struct rte_mbuf **frames, unsigned int count)
{
	unsigned int taken = rte_ring_mp_enqueue_burst(link->handed, (void **)frames, count, NULL);

	if (unlikely(taken < count)) {
		rte_pktmbuf_free_bulk(frames + taken, count - taken);
		__atomic_fetch_add(&link->handed_in_vain, count - taken, __ATOMIC_RELAXED);
	}
	alarm_ring(&link->alarm);
}

uint16_t shared_take(struct link *link, struct rte_mbuf **frames, uint16_t count,
		     bool copies_neighbours)
{
	const struct port *port = link->port;
	struct rte_mbuf *ours[LINK_BURST];
	unsigned int gathered = 0;
	uint16_t left = 0;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		enum kind kind = kind_of(port, frame);
		bool stays = kind == NEIGHBOURLY ? copies_neighbours : kind != ROCE;

		if (stays)
			frames[left++] = frame;
		if (kind == NOT_OURS)
			continue;
		struct rte_mbuf *own = !stays && is_plain(frame) ? frame : plain_copy(port, frame);

		if (!stays && own != frame)
			rte_pktmbuf_free(frame);
		if (unlikely(own == NULL)) {
			__atomic_fetch_add(&link->handed_in_vain, 1, __ATOMIC_RELAXED);
			continue;
		}
		own->port = port->id; /* the device keeps marks of its own there */
		ours[gathered++] = own;
		if (gathered == LINK_BURST) {
			hand_over(link, ours, gathered);
			gathered = 0;
		}
	}
	if (gathered > 0)
		hand_over(link, ours, gathered);
	return left;
}
