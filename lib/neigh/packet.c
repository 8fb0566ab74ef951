/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet, VLAN, IP and ICMP headers. Frames need not be aligned. */
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <rte_ip.h>

#include "ip_header.h"
#include "neigh.h"

#define VLAN_ID_MASK 0xfffu
#define ICMP_HEADER_BYTES 8u
#define ICMP_CHECKSUM_OFFSET 2
#define IPV6_VERSION_SHIFT 28
#define IPV6_OPTIONS_UNIT 8u

/* Moves on past a header, if it is all there. */
static bool take(struct neigh_packet *packet, void *header, uint32_t bytes)
{
	if (packet->length < bytes)
		return false;
	memcpy(header, packet->body, bytes);
	packet->body += bytes;
	packet->length -= bytes;
	return true;
}

/* 0 for a message whose checksum is right. */
static uint16_t icmp_checksum(const struct neigh_packet *packet, const uint8_t *message,
			      uint32_t length)
{
	uint32_t sum = rte_raw_cksum(message, length);

	if (!gid_is_ipv4(&packet->source))
		sum += rte_raw_cksum(&packet->source, sizeof(packet->source)) +
		       rte_raw_cksum(&packet->destination, sizeof(packet->destination)) +
		       htons(length) + htons(IPPROTO_ICMPV6);
	return (uint16_t)~rte_raw_cksum(&sum, sizeof(sum));
}

/* Says whether it is one whole ICMP or IGMP message, and leaves the packet at that. */
static bool take_ip(struct neigh_packet *packet, bool is_ipv4)
{
	const uint8_t *start = packet->body;
	uint8_t options[IPV6_OPTIONS_UNIT];
	struct ip_header ip;

	if (!ip_header_read(start, packet->length, &ip) ||
	    is_ipv4 != (ip.address_bytes == GID_IPV4_BYTES))
		return false;
	packet->source = gid_of_address(ip.source, ip.address_bytes);
	packet->destination = gid_of_address(ip.source + ip.address_bytes, ip.address_bytes);
	packet->hop_limit = ip.hop_limit;
	packet->is_igmp = is_ipv4 && ip.protocol == IPPROTO_IGMP;
	packet->body += ip.header_bytes;
	packet->length = ip.packet_bytes - ip.header_bytes;
	if (is_ipv4)
		return (ip.protocol == IPPROTO_ICMP || packet->is_igmp) && !ip.is_fragment &&
		       rte_raw_cksum(start, ip.header_bytes) == UINT16_MAX;
	if (gid_is_ipv4(&packet->source) || gid_is_ipv4(&packet->destination))
		return false;
	/* Only an MLD query is read behind options, which hold its router alert. */
	return ip.protocol == IPPROTO_ICMPV6 ||
	       (ip.protocol == IPPROTO_HOPOPTS && take(packet, options, sizeof(options)) &&
		options[0] == IPPROTO_ICMPV6 && options[1] == 0 && packet->length > 0 &&
		packet->body[0] == MLD_LISTENER_QUERY);
}

void neigh_take_frame(struct sluice_neigh *neigh, const struct sluice_frame *frame)
{
	struct neigh_packet packet = { .body = frame->bytes, .length = frame->length };
	struct rte_ether_hdr ethernet;
	struct rte_vlan_hdr tag;

	if (!take(&packet, &ethernet, sizeof(ethernet)) ||
	    !rte_is_valid_assigned_ether_addr(&ethernet.src_addr))
		return;
	uint16_t type = ntohs(ethernet.ether_type);

	packet.mac = ethernet.src_addr;
	if (type == RTE_ETHER_TYPE_VLAN && take(&packet, &tag, sizeof(tag))) {
		packet.vlan = ntohs(tag.vlan_tci) & VLAN_ID_MASK;
		type = ntohs(tag.eth_proto);
	}
	if (type == RTE_ETHER_TYPE_ARP) {
		neigh_arp_take(neigh, &packet);
		return;
	}
	if ((type != RTE_ETHER_TYPE_IPV4 && type != RTE_ETHER_TYPE_IPV6) ||
	    !take_ip(&packet, type == RTE_ETHER_TYPE_IPV4) || packet.length < ICMP_HEADER_BYTES ||
	    icmp_checksum(&packet, packet.body, packet.length) != 0 ||
	    (packet.body[1] != 0 && !packet.is_igmp))
		return;
	if (packet.is_igmp || (type == RTE_ETHER_TYPE_IPV6 && packet.body[0] == MLD_LISTENER_QUERY))
		neigh_query_take(neigh, &packet);
	else if (type == RTE_ETHER_TYPE_IPV6 &&
		 (packet.body[0] == ND_NEIGHBOR_SOLICIT || packet.body[0] == ND_NEIGHBOR_ADVERT))
		neigh_discovery_take(neigh, &packet);
	else
		neigh_echo_take(neigh, &packet);
}

static uint8_t *prepend(uint8_t *start, const void *header, size_t bytes)
{
	return memcpy(start - bytes, header, bytes);
}

static void send_frame(struct sluice_neigh *neigh, const struct neigh_packet *packet, uint16_t type,
		       uint8_t *start, const uint8_t *end)
{
	struct rte_ether_hdr ethernet = { packet->mac, neigh->mac, htons(type) };

	gid_group_mac(&packet->destination, ethernet.dst_addr.addr_bytes);
	if (packet->vlan != 0) {
		struct rte_vlan_hdr tag = { htons(packet->vlan), htons(type) };

		start = prepend(start, &tag, sizeof(tag));
		ethernet.ether_type = htons(RTE_ETHER_TYPE_VLAN);
	}
	start = prepend(start, &ethernet, sizeof(ethernet));
	sluice_frames_send(neigh->frames,
			   &(struct sluice_frame){ .bytes = start, .length = end - start }, 1);
}

void neigh_send_arp(struct sluice_neigh *neigh, const struct neigh_packet *packet, const void *body,
		    uint32_t length)
{
	uint8_t *start = memcpy(neigh->frame + NEIGH_HEADER_ROOM, body, length);

	send_frame(neigh, packet, RTE_ETHER_TYPE_ARP, start, start + length);
}

static uint8_t *prepend_ipv4(uint8_t *message, const struct neigh_packet *packet, uint32_t length)
{
	static const uint8_t router_alert[] = { IPOPT_RA, 4, 0, 0 };
	uint32_t options = packet->alerts_routers ? sizeof(router_alert) : 0;
	struct iphdr ip = { .version = IPVERSION,
			    .ihl = (sizeof(ip) + options) / 4,
			    .tot_len = htons(sizeof(ip) + options + length),
			    .frag_off = htons(IP_DF),
			    .ttl = packet->hop_limit,
			    .protocol = packet->is_igmp ? IPPROTO_IGMP : IPPROTO_ICMP };

	memcpy(&ip.saddr, packet->source.bytes + GID_IPV4_OFFSET, sizeof(ip.saddr));
	memcpy(&ip.daddr, packet->destination.bytes + GID_IPV4_OFFSET, sizeof(ip.daddr));
	uint32_t sum = rte_raw_cksum(&ip, sizeof(ip)) + rte_raw_cksum(router_alert, options);

	ip.check = (uint16_t)~rte_raw_cksum(&sum, sizeof(sum));
	return prepend(prepend(message, router_alert, options), &ip, sizeof(ip));
}

static uint8_t *prepend_ipv6(uint8_t *message, const struct neigh_packet *packet, uint32_t length)
{
	static const uint8_t router_alert[IPV6_OPTIONS_UNIT] = {
		IPPROTO_ICMPV6, 0, IP6OPT_ROUTER_ALERT, 2, 0, 0, IP6OPT_PADN, 0
	};
	uint32_t options = packet->alerts_routers ? sizeof(router_alert) : 0;
	struct ip6_hdr ip = { .ip6_flow = htonl(6u << IPV6_VERSION_SHIFT),
			      .ip6_plen = htons(options + length),
			      .ip6_nxt = options != 0 ? IPPROTO_HOPOPTS : IPPROTO_ICMPV6,
			      .ip6_hlim = packet->hop_limit };

	memcpy(&ip.ip6_src, &packet->source, sizeof(ip.ip6_src));
	memcpy(&ip.ip6_dst, &packet->destination, sizeof(ip.ip6_dst));
	return prepend(prepend(message, router_alert, options), &ip, sizeof(ip));
}

void neigh_send_icmp(struct sluice_neigh *neigh, const struct neigh_packet *packet, uint32_t length)
{
	uint8_t *message = neigh_icmp_room(neigh);
	uint16_t checksum = 0;

	memcpy(message + ICMP_CHECKSUM_OFFSET, &checksum, sizeof(checksum));
	checksum = icmp_checksum(packet, message, length);
	memcpy(message + ICMP_CHECKSUM_OFFSET, &checksum, sizeof(checksum));
	if (gid_is_ipv4(&packet->source))
		send_frame(neigh, packet, RTE_ETHER_TYPE_IPV4,
			   prepend_ipv4(message, packet, length), message + length);
	else
		send_frame(neigh, packet, RTE_ETHER_TYPE_IPV6,
			   prepend_ipv6(message, packet, length), message + length);
}
