/* SPDX-License-Identifier: BSD-3-Clause */
#include "qos_arguments.h"

#include <ctype.h>
#include <stdlib.h>

#include <rte_bitops.h>

/* Reads a decimal number, and moves past it. */
static bool read_number(const char **text, uint32_t most, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(*text, &end, 10);

	if (!isdigit((unsigned char)**text) || value > most)
		return false;
	*number = (uint32_t)value;
	*text = end;
	return true;
}

/* Reads "none", "all" or a list, into a bit for each priority. */
static int read_priorities(struct devargs *args, const char *key, int *priorities)
{
	const char *text = devargs_text(args, key);
	uint32_t priority;

	*priorities = -1;
	if (text == NULL)
		return 0;
	*priorities = strcmp(text, "all") == 0 ? (int)HW_ALL_PRIORITIES : 0;
	if (*priorities != 0 || strcmp(text, "none") == 0)
		return 0;
	for (const char *at = text; read_number(&at, SLUICE_PRIORITIES - 1, &priority); at++) {
		*priorities |= 1 << priority;
		if (*at == '\0')
			return 0;
		if (*at != ',')
			break;
	}
	return FAIL(EINVAL,
		    "%s=%s: give none, all, a priority from 0 to 7, or a list such as [3,4]", key,
		    text);
}

static void name_entry(struct given_entries *entries, uint32_t index, uint32_t value)
{
	entries->named |= UINT64_C(1) << index;
	entries->values[index] = value;
}

static int read_table(struct devargs *args, const char *key, const char *form, uint32_t last_index,
		      uint32_t most, struct given_entries *entries)
{
	const char *text = devargs_text(args, key);
	uint32_t index, value;

	if (text == NULL)
		return 0;
	for (const char *at = text;
	     read_number(&at, last_index, &index) && *at++ == ':' && read_number(&at, most, &value);
	     at++) {
		name_entry(entries, index, value);
		if (*at == '\0')
			return 0;
		if (*at != ',')
			break;
	}
	return FAIL(EINVAL, "%s=%s: give [%s,...], the first up to %u and the second up to %u", key,
		    text, form, last_index, most);
}

static int read_dcqcn(struct devargs *args, struct given_entries *entries)
{
	const char *text = devargs_text(args, "dcqcn");
	uint32_t value;

	if (text == NULL)
		return 0;
	for (const char *at = text;; at++) {
		const char *name = at;
		size_t length = strcspn(name, ":,");

		at += length;
		if (*at++ != ':' || !read_number(&at, UINT32_MAX, &value) ||
		    (*at != ',' && *at != '\0'))
			return FAIL(EINVAL, "dcqcn=%s: give [NAME:NUMBER,...], as [np_cnp_dscp:48]",
				    text);
		int index = class_find_dcqcn_parameter(name, length, value);

		if (index < 0)
			return -EINVAL;
		name_entry(entries, index, value);
		if (*at == '\0')
			return 0;
	}
}

int class_read_qos_arguments(struct devargs *args, struct qos_arguments *given)
{
	const uint32_t last = SLUICE_PRIORITIES - 1;

	*given = (struct qos_arguments){ .pause = UINT32_MAX, .trust = UINT32_MAX };
	devargs_number(args, "traffic_class", 0, UINT8_MAX, &given->traffic_class);
	devargs_number(args, "service_level", 0, MAX_SERVICE_LEVEL, &given->service_level);
	devargs_choice(args, "pause", "off|rx|tx|on", &given->pause);
	devargs_choice(args, "trust", "pcp|dscp", &given->trust);
	if (read_priorities(args, "pfc", &given->pfc) != 0 ||
	    read_priorities(args, "ecn_rp", &given->ecn_rp) != 0 ||
	    read_priorities(args, "ecn_np", &given->ecn_np) != 0 ||
	    read_table(args, "dscp_map", "DSCP:PRIORITY", SLUICE_DSCPS - 1, last,
		       &given->dscp_map) != 0 ||
	    read_table(args, "prio_tc", "PRIORITY:CLASS", last, last, &given->prio_tc) != 0 ||
	    read_table(args, "tc_bw", "CLASS:PERCENT", last, HW_WHOLE_GROUP, &given->tc_bw) != 0)
		return -EINVAL;
	return read_dcqcn(args, &given->dcqcn);
}

static void overlay(uint8_t *table, const struct given_entries *entries)
{
	for (uint64_t left = entries->named; left != 0; left &= left - 1)
		table[rte_bsf64(left)] = entries->values[rte_bsf64(left)];
}

static int apply_settings(struct sluice_device *device, const struct qos_arguments *given)
{
	const uint32_t mask =
		(given->pause != UINT32_MAX ? SLUICE_QOS_PAUSE : 0) |
		(given->pfc >= 0 ? SLUICE_QOS_PFC : 0) |
		(given->trust != UINT32_MAX ? SLUICE_QOS_TRUST : 0) |
		(given->dscp_map.named != 0 ? SLUICE_QOS_DSCP_MAP : 0) |
		((given->prio_tc.named | given->tc_bw.named) != 0 ? SLUICE_QOS_ETS : 0) |
		(given->ecn_rp >= 0 || given->ecn_np >= 0 ? SLUICE_QOS_ECN : 0);
	struct sluice_qos qos;

	if (mask == 0)
		return 0;
	int error = sluice_qos_query(device, &qos);

	if (error != 0)
		return error;
	qos.mask = mask;
	qos.pause = given->pause;
	qos.pfc = given->pfc;
	qos.trust = given->trust;
	qos.ecn_rp = given->ecn_rp >= 0 ? given->ecn_rp : qos.ecn_rp;
	qos.ecn_np = given->ecn_np >= 0 ? given->ecn_np : qos.ecn_np;
	overlay(qos.dscp_priority, &given->dscp_map);
	overlay(qos.prio_tc, &given->prio_tc);
	if (given->tc_bw.named != 0)
		memset(qos.tc_bw, SLUICE_TC_STRICT, sizeof(qos.tc_bw));
	overlay(qos.tc_bw, &given->tc_bw);
	return sluice_qos_set(device, &qos);
}

int class_apply_qos_arguments(struct sluice_device *device, const struct qos_arguments *given)
{
	int error = apply_settings(device, given);

	device->traffic_class = given->traffic_class;
	device->service_level = given->service_level;
	for (uint64_t left = given->dcqcn.named; error == 0 && left != 0; left &= left - 1)
		error = sluice_dcqcn_set(device, hw_dcqcn_fields[rte_bsf64(left)].name,
					 given->dcqcn.values[rte_bsf64(left)]);
	return error;
}
