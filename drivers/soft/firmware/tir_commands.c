/* SPDX-License-Identifier: BSD-3-Clause */
/* TIRs, where steering ends, and the tables of RQs that they spread frames over. */
#include <stdlib.h>

#include "command.h"

static void count_users(struct ethernet_rqt *table, int change)
{
	for (uint32_t i = 0; i < table->count; i++)
		soft_count_users(table->queues[i], change);
}

static void release_rqt(struct soft_hca *hca __rte_unused, void *object)
{
	count_users(object, -1);
}

static const struct soft_object_type rqt_type = { SOFT_TYPE("RQT", rqts, struct ethernet_rqt),
						  .release = release_rqt };

static struct ethernet_rq *listed_rq(const struct soft_command *command, const uint8_t *list,
				     uint32_t index)
{
	return soft_find(command->hca, &soft_rq_type,
			 hw_load_be32(list + index * sizeof(uint32_t)));
}

/* Changes nothing unless the whole list is good. */
static int set_queues(struct soft_command *command, struct ethernet_rqt *table,
		      const uint8_t *context)
{
	const uint8_t *list = HW_AT(rqtc, context, rq_num);
	uint32_t count = HW_GET(rqtc, context, rqt_actual_size);

	if (!rte_is_power_of_2(count) || count > table->capacity ||
	    HW_GET(rqtc, context, list_q_type) != 0 || HW_GET(rqtc, context, rq_vhca_id_format))
		return REFUSE(command, BAD_PARAMETER, "it lists a power of two of RQs, up to %u",
			      table->capacity);
	if (count > (size_t)(command->in + command->in_length - list) / sizeof(uint32_t))
		return REFUSE(command, BAD_INPUT_LENGTH, "the list is shorter than its count");
	for (uint32_t i = 0; i < count; i++) {
		if (listed_rq(command, list, i) == NULL)
			return REFUSE(command, BAD_RESOURCE, "entry %u names no RQ", i);
	}
	count_users(table, -1);
	table->count = count;
	for (uint32_t i = 0; i < count; i++)
		table->queues[i] = listed_rq(command, list, i);
	count_users(table, 1);
	return HW_STATUS_OK;
}

static int create_rqt(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_rqt_in, command->in, rqt_context);
	uint32_t capacity = HW_GET(rqtc, context, rqt_max_size);

	if (capacity > 1U << SOFT_LOG_MAX_RQT_SIZE)
		return REFUSE(command, BAD_PARAMETER, "an RQT holds up to 2^%d RQs",
			      SOFT_LOG_MAX_RQT_SIZE);
	int status = soft_make(command, &rqt_type, capacity * sizeof(struct ethernet_rq *));
	struct ethernet_rqt *table = command->object;

	if (status != HW_STATUS_OK)
		return status;
	table->capacity = capacity;
	return soft_publish(command, set_queues(command, table, context));
}

static int modify_rqt(struct soft_command *command)
{
	struct ethernet_rqt *table = command->object;

	if (HW_GET(modify_rqt_in, command->in, bitmask) != HW_MODIFY_RQT_LIST)
		return REFUSE(command, BAD_PARAMETER, "only its list can be set");
	return set_queues(command, table, HW_AT(modify_rqt_in, command->in, ctx));
}

static void release_tir(struct soft_hca *hca __rte_unused, void *object)
{
	struct ethernet_tir *tir = object;

	soft_count_users(tir->domain, -1);
	soft_count_users(tir->rq, -1);
	soft_count_users(tir->table, -1);
}

const struct soft_object_type soft_tir_type = {
	SOFT_TYPE("TIR", ethernet.tirs, struct ethernet_tir), .release = release_tir
};

/* Sets the named parts of a TIR from a context: all of them, or none. */
static int configure_tir(struct soft_command *command, struct ethernet_tir *tir,
			 const uint8_t *context, uint64_t parts)
{
	const uint8_t *select = HW_AT(tirc, context, rx_hash_field_selector_outer);

	if ((parts & HW_MODIFY_TIR_MERGE) && HW_GET(tirc, context, packet_merge_mask) != 0)
		return REFUSE(command, BAD_PARAMETER, "merging packets is not implemented");
	if (parts & HW_MODIFY_TIR_HASH) {
		if (HW_GET(tirc, context, rx_hash_fn) > HW_HASH_TOEPLITZ ||
		    HW_GET(tirc, context, rx_hash_field_selector_inner) != 0 ||
		    HW_GET(rx_hash_field_select, select, selected_fields) >= 2 * HW_HASH_IPSEC_SPI)
			return REFUSE(command, BAD_PARAMETER, "an unknown hash function or field");
		tir->hasher = (struct rss_hasher){
			.function = HW_GET(tirc, context, rx_hash_fn),
			.fields = HW_GET(rx_hash_field_select, select, selected_fields),
			.ip_version = HW_GET(rx_hash_field_select, select, l3_prot_type) ? 6 : 4,
			.protocol = HW_GET(rx_hash_field_select, select, l4_prot_type)
					    ? IPPROTO_UDP
					    : IPPROTO_TCP,
			.symmetric = HW_GET(tirc, context, rx_hash_symmetric),
		};
		/* It gives 0 for no fields, so the data path need not compute it. */
		if (tir->hasher.function == HW_HASH_TOEPLITZ && tir->hasher.fields == 0)
			tir->hasher.function = HW_HASH_NONE;
		rss_hasher_set_key(&tir->hasher, HW_AT(tirc, context, rx_hash_toeplitz_key));
	}
	if (parts & HW_MODIFY_TIR_LOOPBACK)
		tir->hears_own = HW_GET(tirc, context, self_lb_block);
	return HW_STATUS_OK;
}

#define ALL_PARTS ((uint64_t)(HW_MODIFY_TIR_MERGE | HW_MODIFY_TIR_HASH | HW_MODIFY_TIR_LOOPBACK))

static int create_tir(struct soft_command *command)
{
	struct soft_hca *hca = command->hca;
	const uint8_t *context = HW_AT(create_tir_in, command->in, ctx);
	struct ethernet_tir *tir = command->object;

	tir->domain = soft_hold(hca, &soft_transport_domain_type,
				HW_GET(tirc, context, transport_domain));
	if (HW_GET(tirc, context, disp_type) > HW_TIR_INDIRECT || HW_GET(tirc, context, tls_en) ||
	    HW_GET(tirc, context, tunneled_offload_en))
		return REFUSE(command, BAD_PARAMETER, "it asks for a feature that is not offered");
	if (HW_GET(tirc, context, disp_type) == HW_TIR_DIRECT)
		tir->rq = soft_hold(hca, &soft_rq_type, HW_GET(tirc, context, inline_rqn));
	else
		tir->table = soft_hold(hca, &rqt_type, HW_GET(tirc, context, indirect_table));
	if (tir->domain == NULL || (tir->rq == NULL && tir->table == NULL))
		return REFUSE(command, BAD_RESOURCE,
			      "its transport domain, RQ or RQT does not exist");
	return configure_tir(command, tir, context, ALL_PARTS);
}

static int modify_tir(struct soft_command *command)
{
	struct ethernet_tir *tir = command->object;
	uint64_t parts = HW_GET(modify_tir_in, command->in, bitmask);

	if (parts & ~ALL_PARTS)
		return REFUSE(command, BAD_PARAMETER, "only its hash and loopback can be set");
	/* Linux asks for this whatever the capability says, and gives up if it is refused. */
	if (!HW_GET(per_protocol_networking_offload_caps,
		    command->hca->profile.caps[HW_CAP_ETHERNET], self_lb_en_modifiable))
		parts &= ~(uint64_t)HW_MODIFY_TIR_LOOPBACK;
	return configure_tir(command, tir, HW_AT(modify_tir_in, command->in, ctx), parts);
}

const struct soft_command_entry soft_tir_commands[] = {
	{ HW_CMD_CREATE_RQT, .run = create_rqt, .in = HW_SIZE(create_rqt_in) },
	{ HW_CMD_MODIFY_RQT, .run = modify_rqt, .in = HW_SIZE(modify_rqt_in), .names = &rqt_type },
	{ HW_CMD_DESTROY_RQT, .run = soft_destroy, .names = &rqt_type },
	{ HW_CMD_CREATE_TIR, .run = create_tir, .in = HW_SIZE(create_tir_in),
	  .makes = &soft_tir_type },
	{ HW_CMD_MODIFY_TIR, .run = modify_tir, .in = HW_SIZE(modify_tir_in),
	  .names = &soft_tir_type },
	{ HW_CMD_DESTROY_TIR, .run = soft_destroy, .names = &soft_tir_type },
	{ 0 },
};
