/* SPDX-License-Identifier: BSD-3-Clause */
/* TIRs, where steering ends, and the tables of RQs that they spread frames over. */
#include <stdlib.h>

#include "ethernet/ethernet.h"
#include "ethernet/queues.h"

static void count_users(struct ethernet_rqt *table, int change)
{
	for (uint32_t i = 0; i < table->count; i++)
		table->queues[i]->object.users += change;
}

static void release_rqt(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	count_users((struct ethernet_rqt *)object, -1);
}

static const struct soft_object_type rqt_type = { .name = "RQT", .release = release_rqt };

static struct ethernet_rq *listed_rq(const struct soft_command *command, const uint8_t *list,
				     uint32_t index)
{
	return soft_find(command->hca, SOFT_RQS, hw_load_be32(list + index * sizeof(uint32_t)));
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
	struct ethernet_rqt *table =
		calloc(1, sizeof(*table) + capacity * sizeof(struct ethernet_rq *));

	if (table == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an RQT");
	table->object.type = &rqt_type;
	table->capacity = capacity;
	int status = set_queues(command, table, context);

	if (status != HW_STATUS_OK) {
		free(table);
		return status;
	}
	return soft_publish(command, SOFT_RQTS, &table->object);
}

static int modify_rqt(struct soft_command *command)
{
	struct ethernet_rqt *table = soft_find(command->hca, SOFT_RQTS, command->object);

	if (table == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no RQT %#x", command->object);
	if (HW_GET(modify_rqt_in, command->in, bitmask) != HW_MODIFY_RQT_LIST)
		return REFUSE(command, BAD_PARAMETER, "only its list can be set");
	return set_queues(command, table, HW_AT(modify_rqt_in, command->in, ctx));
}

static int destroy_rqt(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_RQTS, &rqt_type);
}

static struct soft_object *target_of(const struct ethernet_tir *tir)
{
	return tir->rq != NULL ? (struct soft_object *)tir->rq : (struct soft_object *)tir->table;
}

static void release_tir(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct ethernet_tir *tir = (struct ethernet_tir *)object;

	tir->domain->users--;
	target_of(tir)->users--;
}

static const struct soft_object_type tir_type = { .name = "TIR", .release = release_tir };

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
		tir->hasher = (struct ethernet_hasher){
			.function = HW_GET(tirc, context, rx_hash_fn),
			.fields = HW_GET(rx_hash_field_select, select, selected_fields),
			.ip_version = HW_GET(rx_hash_field_select, select, l3_prot_type) ? 6 : 4,
			.protocol = HW_GET(rx_hash_field_select, select, l4_prot_type)
					    ? IPPROTO_UDP
					    : IPPROTO_TCP,
			.symmetric = HW_GET(tirc, context, rx_hash_symmetric),
		};
		ethernet_hasher_set_key(&tir->hasher, HW_AT(tirc, context, rx_hash_toeplitz_key));
	}
	if (parts & HW_MODIFY_TIR_LOOPBACK)
		tir->blocks_own = HW_GET(tirc, context, self_lb_block);
	return HW_STATUS_OK;
}

#define ALL_PARTS ((uint64_t)(HW_MODIFY_TIR_MERGE | HW_MODIFY_TIR_HASH | HW_MODIFY_TIR_LOOPBACK))

static int create_tir(struct soft_command *command)
{
	const struct soft_hca *hca = command->hca;
	const uint8_t *context = HW_AT(create_tir_in, command->in, ctx);
	struct ethernet_tir wanted = {
		.object.type = &tir_type,
		.domain = soft_find(hca, SOFT_TRANSPORT_DOMAINS,
				    HW_GET(tirc, context, transport_domain)),
	};

	if (HW_GET(tirc, context, disp_type) > HW_TIR_INDIRECT || HW_GET(tirc, context, tls_en) ||
	    HW_GET(tirc, context, tunneled_offload_en))
		return REFUSE(command, BAD_PARAMETER, "it asks for a feature that is not offered");
	if (HW_GET(tirc, context, disp_type) == HW_TIR_DIRECT)
		wanted.rq = soft_find(hca, SOFT_RQS, HW_GET(tirc, context, inline_rqn));
	else
		wanted.table = soft_find(hca, SOFT_RQTS, HW_GET(tirc, context, indirect_table));
	if (wanted.domain == NULL || target_of(&wanted) == NULL)
		return REFUSE(command, BAD_RESOURCE,
			      "its transport domain, RQ or RQT does not exist");
	int status = configure_tir(command, &wanted, context, ALL_PARTS);

	if (status != HW_STATUS_OK)
		return status;
	struct ethernet_tir *tir = malloc(sizeof(*tir));

	if (tir == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a TIR");
	*tir = wanted;
	tir->domain->users++;
	target_of(tir)->users++;
	return soft_publish(command, SOFT_TIRS, &tir->object);
}

static int modify_tir(struct soft_command *command)
{
	struct ethernet_tir *tir = soft_find(command->hca, SOFT_TIRS, command->object);
	uint64_t parts = HW_GET(modify_tir_in, command->in, bitmask);

	if (tir == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no TIR %#x", command->object);
	if (parts & ~ALL_PARTS)
		return REFUSE(command, BAD_PARAMETER, "only its hash and loopback can be set");
	return configure_tir(command, tir, HW_AT(modify_tir_in, command->in, ctx), parts);
}

static int destroy_tir(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_TIRS, &tir_type);
}

const struct soft_command_entry soft_tir_commands[] = {
	{ HW_CMD_CREATE_RQT, SOFT_RUNNING, HW_SIZE(create_rqt_in), 0, create_rqt },
	{ HW_CMD_MODIFY_RQT, SOFT_RUNNING, HW_SIZE(modify_rqt_in), 0, modify_rqt },
	{ HW_CMD_DESTROY_RQT, SOFT_RUNNING, 0, 0, destroy_rqt },
	{ HW_CMD_CREATE_TIR, SOFT_RUNNING, HW_SIZE(create_tir_in), 0, create_tir },
	{ HW_CMD_MODIFY_TIR, SOFT_RUNNING, HW_SIZE(modify_tir_in), 0, modify_tir },
	{ HW_CMD_DESTROY_TIR, SOFT_RUNNING, 0, 0, destroy_tir },
	{ 0 },
};
