/* SPDX-License-Identifier: BSD-3-Clause */
/* The way to a peer: UDP source ports, and address handles. */
#include "queue.h"

#define FIRST_SOURCE_PORT 0xc000u
#define FLOW_LABEL_BITS 20

/* Both ends come to the same one, and different connections spread over a network's paths. */
uint32_t hca_flow_label(uint32_t qpn, uint32_t remote_qpn)
{
	uint64_t product = (uint64_t)qpn * remote_qpn;

	product ^= product >> FLOW_LABEL_BITS;
	return (product ^ product >> 2 * FLOW_LABEL_BITS) & ((1u << FLOW_LABEL_BITS) - 1);
}

uint32_t hca_source_port(const struct hca *hca, uint32_t flow_label)
{
	uint32_t lowest = HCA_ROCE_CAP(hca, r_roce_min_src_udp_port);
	uint32_t highest = HCA_ROCE_CAP(hca, r_roce_max_src_udp_port);
	uint32_t port = FIRST_SOURCE_PORT | ((flow_label & 0x3fff) ^ flow_label >> 14);

	if (highest <= lowest)
		highest = UINT16_MAX;
	return port >= lowest && port <= highest ? port : lowest + port % (highest - lowest + 1);
}

int hca_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr,
		  struct sluice_ah **result)
{
	struct hca_ah *ah = malloc(sizeof(*ah));

	if (ah == NULL)
		return FAIL(ENOMEM, "no memory for an address handle");
	ah->vector = (struct hw_address_vector){
		.source_port = htobe16(hca_source_port(hca_of(pd->device), attr->flow_label)),
		.traffic_class = attr->traffic_class,
		.hop_limit = attr->hop_limit,
		.index_flow = htobe32(attr->address_index << FLOW_LABEL_BITS | attr->flow_label),
	};
	memcpy(ah->vector.mac, attr->mac, sizeof(attr->mac));
	memcpy(ah->vector.gid, &attr->gid, sizeof(attr->gid));
	*result = &ah->public;
	return 0;
}
