/* SPDX-License-Identifier: BSD-3-Clause */
/* The physical port: its quality of service, its state and its counters. */
#include "qos_arguments.h"

#define ALL_PARTS ((SLUICE_QOS_ECN << 1) - 1)

int sluice_qos_query_sized(struct sluice_device *device, struct sluice_qos *qos, size_t size)
{
	struct sluice_qos now = { 0 };

	if (device == NULL || qos == NULL)
		return FAIL_NULL("device and qos");
	LOCKED(&device->lock);
	int error = device->ops->qos_query(device, &now);

	if (error == 0)
		copy_attr_out(qos, size, &now, sizeof(now));
	return error;
}

static int check_priorities(const char *what, const uint8_t *table, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (table[i] >= SLUICE_PRIORITIES)
			return FAIL(EINVAL, "%s[%u] is %u: give at most 7", what, i, table[i]);
	}
	return 0;
}

static int check_ets(const struct sluice_qos *qos)
{
	unsigned int sum = 0;

	for (unsigned int tc = 0; tc < SLUICE_PRIORITIES; tc++)
		sum += qos->tc_bw[tc] != SLUICE_TC_VENDOR ? qos->tc_bw[tc] : 0;
	if (sum != 0 && sum != HW_WHOLE_GROUP)
		return FAIL(EINVAL, "the percentages of tc_bw add up to %u: make that 100", sum);
	return check_priorities("prio_tc", qos->prio_tc, SLUICE_PRIORITIES);
}

static int check_qos(const struct sluice_device *device, const struct sluice_qos *qos)
{
	const uint8_t pause = qos->mask & SLUICE_QOS_PAUSE ? qos->pause : 0;
	const uint8_t pfc = qos->mask & SLUICE_QOS_PFC ? qos->pfc : 0;

	if (check_bits("the QoS mask", qos->mask, ALL_PARTS) != 0 ||
	    check_bits("pause", pause, SLUICE_PAUSE_RX | SLUICE_PAUSE_TX) != 0)
		return -EOPNOTSUPP;
	if (pause != 0 && pfc != 0)
		return FAIL(EINVAL, "global pause and PFC exclude each other: turn one off");
	if ((pause != 0 || pfc != 0) && device->shares_port)
		return FAIL(EOPNOTSUPP, "the pause frames of a shared port are its program's: use "
					"DPDK's flow control on that port");
	if ((qos->mask & SLUICE_QOS_TRUST) &&
	    check_limit("trust", qos->trust, SLUICE_TRUST_DSCP) != 0)
		return -EINVAL;
	if ((qos->mask & SLUICE_QOS_DSCP_MAP) &&
	    check_priorities("dscp_priority", qos->dscp_priority, SLUICE_DSCPS) != 0)
		return -EINVAL;
	return qos->mask & SLUICE_QOS_ETS ? check_ets(qos) : 0;
}

int sluice_qos_set_sized(struct sluice_device *device, const struct sluice_qos *given, size_t size)
{
	struct sluice_qos qos;

	if (device == NULL || given == NULL)
		return FAIL_NULL("device and qos");
	int error = copy_attr_in("sluice_qos", &qos, sizeof(qos), given, size);

	if (error == 0)
		error = check_qos(device, &qos);
	if (error != 0)
		return error;
	LOCKED(&device->lock);
	return device->ops->qos_set(device, &qos);
}

static int list_values(struct sluice_device *device,
		       int (*read)(struct sluice_device *device, struct sluice_counter *values),
		       struct sluice_counter *values, unsigned int capacity)
{
	struct sluice_counter all[SLUICE_MAX_COUNTERS];

	LOCKED(&device->lock);
	int count = read(device, all);

	for (int i = 0; i < count && (unsigned int)i < capacity; i++)
		values[i] = all[i];
	return count;
}

int sluice_dcqcn_query(struct sluice_device *device, struct sluice_counter *parameters,
		       unsigned int capacity)
{
	if (device == NULL || (parameters == NULL && capacity != 0))
		return FAIL_NULL("device and parameters");
	return list_values(device, device->ops->dcqcn_query, parameters, capacity);
}

int class_find_dcqcn_parameter(const char *name, size_t length, uint32_t value)
{
	for (int i = 0; i < HW_DCQCN_PARAMETERS; i++) {
		const struct hw_dcqcn_field *field = &hw_dcqcn_fields[i];

		if (strlen(field->name) != length || memcmp(field->name, name, length) != 0)
			continue;
		if (value < field->least || value > field->most)
			return FAIL(EINVAL, "%s is %u: give %u to %u", field->name, value,
				    field->least, field->most);
		return i;
	}
	return FAIL(ENOENT, "DCQCN has no parameter \"%.*s\": sluice-info lists those it has",
		    (int)length, name);
}

int sluice_dcqcn_set(struct sluice_device *device, const char *name, uint32_t value)
{
	if (device == NULL || name == NULL)
		return FAIL_NULL("device and name");
	int index = class_find_dcqcn_parameter(name, strlen(name), value);

	if (index < 0)
		return index;
	LOCKED(&device->lock);
	return device->ops->dcqcn_set(device, index, value);
}

int sluice_link_query_sized(struct sluice_device *device, struct sluice_link *link, size_t size)
{
	struct sluice_link now = { 0 };

	if (device == NULL || link == NULL)
		return FAIL_NULL("device and link");
	LOCKED(&device->lock);
	int error = device->ops->link_query(device, &now);

	if (error == 0)
		copy_attr_out(link, size, &now, sizeof(now));
	return error;
}

int sluice_link_counters(struct sluice_device *device, struct sluice_counter *counters,
			 unsigned int capacity)
{
	if (device == NULL || (counters == NULL && capacity != 0))
		return FAIL_NULL("device and counters");
	return list_values(device, device->ops->link_counters, counters, capacity);
}
