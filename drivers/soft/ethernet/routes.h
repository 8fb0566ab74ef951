/* SPDX-License-Identifier: BSD-3-Clause */
/* A share's memory of where the flow tables sent recent frames. Every command empties it. */
#ifndef SLUICE_SOFT_ROUTES_H
#define SLUICE_SOFT_ROUTES_H

#include <stddef.h>
#include <stdint.h>

#define ETHERNET_LOG_ROUTES 6

/* For frames that went to one TIR, by groups that look at no more than the key holds. */
struct ethernet_route {
	uint64_t key[2];
	const struct ethernet_tir *tir;
	struct soft_traffic *traffic;
	uint32_t flow_tag;
};

struct ethernet_routes {
	uint64_t valid; /* a bit for each entry */
	/* The transport domain that was last found to have no TIR for its own frames, or 0. */
	uint32_t deaf_domain;
	uint32_t hearing_domain; /* and the last that has one */
	struct ethernet_route entries[1U << ETHERNET_LOG_ROUTES];
};

static inline uint32_t ethernet_route_index(const uint64_t key[2])
{
	return (key[0] + key[1]) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ETHERNET_LOG_ROUTES);
}

static inline const struct ethernet_route *ethernet_route_find(const struct ethernet_routes *routes,
							       const uint64_t key[2])
{
	uint32_t index = ethernet_route_index(key);
	const struct ethernet_route *route = &routes->entries[index];

	return (routes->valid >> index & 1) && route->key[0] == key[0] && route->key[1] == key[1]
		       ? route
		       : NULL;
}

static inline void ethernet_routes_forget(struct ethernet_routes *routes)
{
	routes->valid = 0;
	routes->deaf_domain = 0;
	routes->hearing_domain = 0;
}

#endif
