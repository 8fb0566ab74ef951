/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters, under the names that Linux gives them in ib/counters.c and core/en_stats.c. */
#include "hca_verbs.h"

enum counter_group { ALWAYS, SEQUENCE, RETRANSMISSION, ERRORS };

static const struct {
	const char *name;
	uint32_t offset;
	enum counter_group group;
	bool causes_retransmit;
} queue_counters[] = {
#define Q(name) #name, HW_BYTE_OFFSET(query_q_counter_out, name)
	{ Q(rx_write_requests), ALWAYS, false },
	{ Q(rx_read_requests), ALWAYS, false },
	{ Q(rx_atomic_requests), ALWAYS, false },
	{ Q(out_of_buffer), ALWAYS, false },
	{ Q(out_of_sequence), SEQUENCE, false },
	{ Q(duplicate_request), RETRANSMISSION, false },
	{ Q(rnr_nak_retry_err), RETRANSMISSION, true },
	{ Q(packet_seq_err), RETRANSMISSION, true },
	{ Q(implied_nak_seq_err), RETRANSMISSION, true },
	{ Q(local_ack_timeout_err), RETRANSMISSION, true },
	{ Q(resp_cqe_error), ERRORS, false },
	{ Q(req_cqe_error), ERRORS, false },
#undef Q
};

/* Each is a count of packets and then one of bytes. */
static const struct {
	const char *name;
	uint32_t offset;
} vport_counters[] = {
#define VPORT(field) HW_BYTE_OFFSET(query_vport_counter_out, field)
	{ "rx_vport_rdma_unicast", VPORT(received_ib_unicast) },
	{ "tx_vport_rdma_unicast", VPORT(transmitted_ib_unicast) },
	{ "rx_vport_unicast", VPORT(received_eth_unicast) },
	{ "tx_vport_unicast", VPORT(transmitted_eth_unicast) },
	{ "rx_vport_multicast", VPORT(received_eth_multicast) },
	{ "tx_vport_multicast", VPORT(transmitted_eth_multicast) },
	{ "rx_vport_broadcast", VPORT(received_eth_broadcast) },
	{ "tx_vport_broadcast", VPORT(transmitted_eth_broadcast) },
	{ "rx_vport_error", VPORT(received_errors) },
	{ "tx_vport_error", VPORT(transmit_errors) },
#undef VPORT
};

static const char *const extension_counters[] = {
#define COUNTER(name) #name,
#include "extension_counters.def"
#undef COUNTER
};

static_assert(RTE_DIM(queue_counters) <= HCA_QUEUE_COUNTERS, "room for the totals");
static_assert(RTE_DIM(queue_counters) + 1 + 2 * RTE_DIM(vport_counters) + HW_EXTENSION_COUNTERS <=
		      SLUICE_MAX_COUNTERS,
	      "room for every counter");

static void append(struct sluice_counter **next, const char *name, const char *suffix,
		   uint64_t value)
{
	struct sluice_counter *counter = (*next)++;

	*counter = (struct sluice_counter){ .value = value };
	(void)snprintf(counter->name, sizeof(counter->name), "%s%s", name, suffix);
}

static int read_queue_counters(struct hca_verbs *verbs, struct sluice_counter **next)
{
	struct hca_core *core = verbs->core;
	const bool present[] = {
		[ALWAYS] = true,
		[SEQUENCE] = HCA_CAP(core, out_of_seq_cnt),
		[RETRANSMISSION] = HCA_CAP(core, retransmission_q_counters),
		/* The software HCA has these two, but not the rest that the capability promises. */
		[ERRORS] = HCA_CAP(core, enhanced_error_q_counters) || core->is_software,
	};
	uint8_t in[HW_SIZE(query_q_counter_in)] = { 0 };
	uint8_t out[HW_SIZE(query_q_counter_out)];
	uint64_t retransmits = 0;

	HW_SET(query_q_counter_in, in, counter_set_id, core->counter_set);
	int error = hca_command(core, HW_CMD_QUERY_Q_COUNTER, in, sizeof(in), out, sizeof(out));

	if (error != 0)
		return error;
	for (size_t i = 0; i < RTE_DIM(queue_counters); i++) {
		uint64_t *total = &verbs->queue_counters[i];

		if (!present[queue_counters[i].group])
			continue;
		/* The device counts in 32 bits. */
		*total += (uint32_t)(hw_load_be32(out + queue_counters[i].offset) - *total);
		append(next, queue_counters[i].name, "", *total);
		if (queue_counters[i].causes_retransmit)
			retransmits += *total;
	}
	append(next, "retransmits", "", retransmits);
	return 0;
}

int hca_counters(struct sluice_device *device, struct sluice_counter *counters)
{
	struct hca_core *core = hca_core_of(device);
	struct sluice_counter *next = counters;
	uint8_t in[HW_SIZE(query_vport_counter_in)] = { 0 };
	uint8_t vport[HW_SIZE(query_vport_counter_out)];
	uint8_t extensions[HW_SIZE(cmd_out) + HW_EXTENSION_COUNTERS * sizeof(uint64_t)];
	/* A function that has no sets of its own may not read the default one. */
	int error = HCA_CAP(core, max_qp_cnt) != 0
			    ? read_queue_counters(hca_verbs_of(device), &next)
			    : 0;

	if (error == 0 && HCA_CAP(core, vport_counters)) {
		error = hca_command(core, HW_CMD_QUERY_VPORT_COUNTER, in, sizeof(in), vport,
				    sizeof(vport));
		for (size_t i = 0; error == 0 && i < RTE_DIM(vport_counters); i++) {
			const uint8_t *pair = vport + vport_counters[i].offset;

			append(&next, vport_counters[i].name, "_packets", hw_load_be64(pair));
			append(&next, vport_counters[i].name, "_bytes",
			       hw_load_be64(pair + sizeof(uint64_t)));
		}
	}
	if (error == 0 && core->is_software) {
		error = hca_query(core, HW_CMD_EXTENSION_QUERY_COUNTERS, 0, extensions,
				  sizeof(extensions));
		for (size_t i = 0; error == 0 && i < HW_EXTENSION_COUNTERS; i++)
			append(&next, extension_counters[i], "",
			       hw_load_be64(extensions + HW_SIZE(cmd_out) + i * sizeof(uint64_t)));
	}
	return error != 0 ? error : (int)(next - counters);
}
