/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethernet_rss.h"

#include <netinet/in.h>

#define BLOCK_OWN_FRAMES (HW_TIR_BLOCK_OWN_UNICAST | HW_TIR_BLOCK_OWN_MULTICAST)

const struct rss_kind hca_rss_kinds[RSS_KINDS] = {
	{ RTE_ETHER_TYPE_IPV4, 0 },           { RTE_ETHER_TYPE_IPV4, IPPROTO_TCP },
	{ RTE_ETHER_TYPE_IPV4, IPPROTO_UDP }, { RTE_ETHER_TYPE_IPV6, 0 },
	{ RTE_ETHER_TYPE_IPV6, IPPROTO_TCP }, { RTE_ETHER_TYPE_IPV6, IPPROTO_UDP },
};

/* The commands that make and that change it have the context in the same place. */
static int set_table(struct hca *hca, struct ethernet_rss *rss,
		     const struct sluice_steering *steering)
{
	uint8_t in[HW_SIZE(create_rqt_in) + ETHERNET_MOST_TABLE_ENTRIES * sizeof(rte_be32_t)] = {
		0
	};
	uint8_t *context = HW_AT(create_rqt_in, in, rqt_context);
	size_t bytes = HW_SIZE(create_rqt_in) + steering->table_size * sizeof(rte_be32_t);

	HW_SET(rqtc, context, rqt_actual_size, steering->table_size);
	for (size_t i = 0; i < steering->table_size; i++)
		hw_store_be32(HW_AT(rqtc, context, rq_num) + i * sizeof(rte_be32_t),
			      hca_ethq_of(steering->table[i])->number);
	if (rss->has_table) {
		HW_SET(cmd_in, in, object, rss->table);
		HW_SET(modify_rqt_in, in, bitmask, HW_MODIFY_RQT_LIST);
		return hca_order(hca, HW_CMD_MODIFY_RQT, in, bytes, NULL);
	}
	HW_SET(rqtc, context, rqt_max_size, hca_ethernet_table_size(hca));
	int error = hca_order(hca, HW_CMD_CREATE_RQT, in, bytes, &rss->table);

	rss->has_table = error == 0;
	return error;
}

static void describe_hash(uint8_t *context, const struct rss_kind *kind, const uint8_t *key)
{
	uint8_t *select = HW_AT(tirc, context, rx_hash_field_selector_outer);

	HW_SET(tirc, context, rx_hash_fn, HW_HASH_TOEPLITZ);
	memcpy(HW_AT(tirc, context, rx_hash_toeplitz_key), key, HW_HASH_KEY_BYTES);
	HW_SET(rx_hash_field_select, select, l3_prot_type, kind->type == RTE_ETHER_TYPE_IPV6);
	HW_SET(rx_hash_field_select, select, l4_prot_type, kind->protocol == IPPROTO_UDP);
	HW_SET(rx_hash_field_select, select, selected_fields,
	       HW_HASH_SOURCE_IP | HW_HASH_DESTINATION_IP |
		       (kind->protocol != 0 ? HW_HASH_SOURCE_PORT | HW_HASH_DESTINATION_PORT : 0));
}

static int set_tir(struct hca *hca, struct ethernet_rss *rss, uint32_t index, const uint8_t *key,
		   bool loops_back)
{
	uint8_t in[HW_SIZE(create_tir_in)] = { 0 };
	uint8_t *context = HW_AT(create_tir_in, in, ctx);

	if (index < RSS_KINDS)
		describe_hash(context, &hca_rss_kinds[index], key);
	HW_SET(tirc, context, self_lb_block,
	       loops_back ? HW_TIR_BLOCK_OWN_MULTICAST : BLOCK_OWN_FRAMES);
	if (index < rss->tirs_made) {
		HW_SET(cmd_in, in, object, rss->tirs[index]);
		HW_SET(modify_tir_in, in, bitmask,
		       HW_MODIFY_TIR_HASH |
			       (loops_back != rss->loops_back ? HW_MODIFY_TIR_LOOPBACK : 0));
		return hca_order(hca, HW_CMD_MODIFY_TIR, in, sizeof(in), NULL);
	}
	HW_SET(tirc, context, disp_type, HW_TIR_INDIRECT);
	HW_SET(tirc, context, indirect_table, rss->table);
	HW_SET(tirc, context, transport_domain, hca->ethernet->transport_domain);
	int error = hca_order(hca, HW_CMD_CREATE_TIR, in, sizeof(in), &rss->tirs[index]);

	rss->tirs_made += error == 0;
	return error;
}

int hca_rss_set(struct hca *hca, struct ethernet_rss *rss, const struct sluice_steering *steering)
{
	bool loops_back = steering->flags & SLUICE_STEERING_LOOPBACK;
	int error = set_table(hca, rss, steering);

	for (uint32_t i = 0; error == 0 && i < RTE_DIM(rss->tirs); i++)
		error = set_tir(hca, rss, i, steering->key, loops_back);
	rss->loops_back = loops_back;
	return error;
}

int hca_rss_clear(struct hca *hca, struct ethernet_rss *rss)
{
	int error = 0;

	while (error == 0 && rss->tirs_made > 0) {
		error = hca_release(hca, HW_CMD_DESTROY_TIR, rss->tirs[rss->tirs_made - 1]);
		rss->tirs_made -= error == 0;
	}
	if (error == 0 && rss->has_table) {
		error = hca_release(hca, HW_CMD_DESTROY_RQT, rss->table);
		rss->has_table = error != 0;
	}
	return error;
}

int hca_tir_create_direct(struct hca *hca, const struct sluice_ethq *queue, uint32_t *tir)
{
	uint8_t in[HW_SIZE(create_tir_in)] = { 0 };
	uint8_t *context = HW_AT(create_tir_in, in, ctx);

	HW_SET(tirc, context, disp_type, HW_TIR_DIRECT);
	HW_SET(tirc, context, inline_rqn, hca_ethq_of(queue)->number);
	HW_SET(tirc, context, self_lb_block, BLOCK_OWN_FRAMES);
	HW_SET(tirc, context, transport_domain, hca->ethernet->transport_domain);
	return hca_order(hca, HW_CMD_CREATE_TIR, in, sizeof(in), tir);
}
