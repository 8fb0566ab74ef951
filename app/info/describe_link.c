/* SPDX-License-Identifier: BSD-3-Clause */
/* The physical port in a device's description. Settings read as their device arguments do. */
#include <rte_common.h>

#include "describe.h"

#define MOST_VALUES 256

static json_object *add_object(json_object *parent, const char *key)
{
	json_object *child = json_object_new_object();

	json_object_object_add(parent, key, child);
	return child;
}

static json_object *add_list(json_object *parent, const char *key)
{
	json_object *list = json_object_new_array();

	json_object_object_add(parent, key, list);
	return list;
}

/* The library may be newer than this program. */
#define NAME_IN(names, index) ((index) < RTE_DIM(names) ? (names)[index] : "unknown")

static void add_link(json_object *parent, const struct sluice_link *link)
{
	static const char *const fecs[] = { "unknown", "off", "baser", "rs", "llrs" };
	static const char *const modules[] = { "unknown",     "absent",   "present",
					       "unsupported", "disabled", "unreadable" };

	json_object_object_add(parent, "speed_mbps", json_object_new_uint64(link->speed_mbps));
	describe_text(parent, "fec", NAME_IN(fecs, link->fec));
	describe_text(parent, "module", NAME_IN(modules, link->module));
	if (link->module != SLUICE_MODULE_PRESENT)
		return;
	json_object_object_add(parent, "module_type", json_object_new_int(link->module_type));
	describe_text(parent, "module_vendor", link->module_vendor);
	describe_text(parent, "module_part", link->module_part);
}

static void add_priorities(json_object *parent, const char *key, uint8_t bits)
{
	json_object *list = add_list(parent, key);

	for (int priority = 0; priority < SLUICE_PRIORITIES; priority++) {
		if (bits >> priority & 1)
			json_object_array_add(list, json_object_new_int(priority));
	}
}

static void add_table(json_object *parent, const char *key, const uint8_t *table, size_t count)
{
	json_object *list = add_list(parent, key);

	for (size_t i = 0; i < count; i++)
		json_object_array_add(list, json_object_new_int(table[i]));
}

static json_object *bandwidth_of(uint8_t tc_bw)
{
	if (tc_bw == SLUICE_TC_STRICT || tc_bw == SLUICE_TC_VENDOR)
		return json_object_new_string(tc_bw == SLUICE_TC_STRICT ? "strict" : "vendor");
	return json_object_new_int(tc_bw);
}

static void add_qos(json_object *parent, const struct sluice_qos *qos)
{
	static const char *const pauses[] = { "off", "rx", "tx", "on" };
	static const char *const trusts[] = { "pcp", "dscp" };

	if (qos->mask & SLUICE_QOS_PAUSE)
		describe_text(parent, "pause", NAME_IN(pauses, qos->pause));
	if (qos->mask & SLUICE_QOS_PFC)
		add_priorities(parent, "pfc", qos->pfc);
	if (qos->mask & SLUICE_QOS_TRUST)
		describe_text(parent, "trust", NAME_IN(trusts, qos->trust));
	if (qos->mask & SLUICE_QOS_DSCP_MAP)
		add_table(parent, "dscp_map", qos->dscp_priority, SLUICE_DSCPS);
	if (qos->mask & SLUICE_QOS_ETS) {
		add_table(parent, "prio_tc", qos->prio_tc, SLUICE_PRIORITIES);
		json_object *list = add_list(parent, "tc_bw");

		for (unsigned int tc = 0; tc < qos->tcs; tc++)
			json_object_array_add(list, bandwidth_of(qos->tc_bw[tc]));
	}
	if (qos->mask & SLUICE_QOS_ECN) {
		add_priorities(parent, "ecn_rp", qos->ecn_rp);
		add_priorities(parent, "ecn_np", qos->ecn_np);
	}
}

static int add_values(json_object *parent, struct sluice_device *device,
		      int (*read)(struct sluice_device *device, struct sluice_counter *values,
				  unsigned int capacity))
{
	struct sluice_counter values[MOST_VALUES];
	int count = read(device, values, MOST_VALUES);

	for (int i = 0; i < RTE_MIN(count, MOST_VALUES); i++)
		json_object_object_add(parent, values[i].name,
				       json_object_new_uint64(values[i].value));
	return RTE_MIN(count, 0);
}

int describe_link(struct sluice_device *device, json_object *description)
{
	struct sluice_link link;
	struct sluice_qos qos;
	int error = sluice_link_query(device, &link);

	if (error == 0)
		error = sluice_qos_query(device, &qos);
	if (error != 0)
		return error;
	add_link(add_object(description, "link"), &link);
	add_qos(add_object(description, "qos"), &qos);
	error = add_values(add_object(description, "dcqcn"), device, sluice_dcqcn_query);
	return error != 0 ? error
			  : add_values(add_object(description, "link_counters"), device,
				       sluice_link_counters);
}
