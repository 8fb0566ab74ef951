/* SPDX-License-Identifier: BSD-3-Clause */
/* Which address to send from, and to whom. */
#include "neigh.h"

/* A better route has a higher rank. One on the link adds the length of its prefix. */
enum { NO_ROUTE, ASSUMED_ON_LINK, BY_GATEWAY, ON_LINK, TO_ITSELF = ON_LINK + GID_BITS + 1 };

static bool is_link_local(const struct sluice_gid *gid)
{
	return gid->bytes[0] == 0xfe && (gid->bytes[1] & 0xc0) == 0x80;
}

static unsigned int rank_route(const struct sluice_address_attr *from,
			       const struct sluice_gid *peer)
{
	bool ipv4 = gid_is_ipv4(peer);
	unsigned int bits = gid_prefix_bits(&from->gid, from->prefix);

	if (ipv4 != gid_is_ipv4(&from->gid) || !gid_is_unicast(peer))
		return NO_ROUTE;
	if (gid_equal(&from->gid, peer))
		return TO_ITSELF;
	if (gid_share_prefix(&from->gid, peer, bits))
		return ON_LINK + bits;
	if (is_link_local(peer))
		return ASSUMED_ON_LINK;
	if (from->has_gateway && !is_link_local(&from->gid))
		return BY_GATEWAY;
	/* An address that was written with no prefix says nothing of where its link ends. */
	return bits == GID_BITS ? ASSUMED_ON_LINK : NO_ROUTE;
}

const struct sluice_gid *neigh_next_hop(const struct sluice_address_attr *from,
					const struct sluice_gid *peer)
{
	unsigned int rank = rank_route(from, peer);

	if (rank == NO_ROUTE)
		return NULL;
	return rank == BY_GATEWAY ? &from->gateway : peer;
}

int sluice_neigh_route(struct sluice_neigh *neigh, const struct sluice_gid *peer)
{
	char text[SLUICE_GID_TEXT_BYTES];
	unsigned int best = NO_ROUTE;
	int index = 0;

	if (neigh == NULL || peer == NULL)
		return FAIL_NULL("neigh and peer");
	neigh_refresh_addresses(neigh);
	for (uint32_t i = 0; i < neigh->max_addresses; i++) {
		const struct own_address *from = &neigh->addresses[i];
		unsigned int rank = from->valid ? rank_route(&from->attr, peer) : NO_ROUTE;

		if (rank > best) {
			best = rank;
			index = (int)i;
		}
	}
	if (best == NO_ROUTE)
		return FAIL(ENETUNREACH,
			    "there is no route to %s: give the port an ip= on its subnet, or a "
			    "gateway=",
			    sluice_gid_format(peer, text));
	return index;
}
