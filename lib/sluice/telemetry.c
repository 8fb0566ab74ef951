/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands of dpdk-telemetry.py. They run on the EAL's thread for that client. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include <rte_ether.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include "class.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* Held through each command, so that no device closes under one. */
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, sluice_device) devices = TAILQ_HEAD_INITIALIZER(devices);
static uint32_t next_id;

void class_telemetry_add(struct sluice_device *device)
{
	LOCKED(&devices_lock);
	device->telemetry_id = next_id++;
	TAILQ_INSERT_TAIL(&devices, device, telemetry_link);
}

void class_telemetry_remove(struct sluice_device *device)
{
	LOCKED(&devices_lock);
	TAILQ_REMOVE(&devices, device, telemetry_link);
}

static int describe_device(struct sluice_device *device, uint32_t qpn __rte_unused,
			   struct rte_tel_data *data)
{
	const struct sluice_device_attr *attr = &device->attr;
	int up = device->ops->link_up(device);
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), (const struct rte_ether_addr *)attr->mac);
	rte_tel_data_add_dict_string(data, "name", attr->name);
	rte_tel_data_add_dict_string(data, "model", attr->model);
	rte_tel_data_add_dict_string(data, "firmware", attr->firmware);
	rte_tel_data_add_dict_string(data, "mac", mac);
	rte_tel_data_add_dict_string(data, "link", up < 0 ? "unknown" : up ? "up" : "down");
	rte_tel_data_add_dict_uint(data, "mtu", attr->mtu);
	rte_tel_data_add_dict_uint(data, "shares", attr->shares);
	rte_tel_data_add_dict_uint(data, "pds", device->pds);
	rte_tel_data_add_dict_uint(data, "cqs", device->cqs);
	return 0;
}

static int describe_counters(struct sluice_device *device, uint32_t qpn __rte_unused,
			     struct rte_tel_data *data)
{
	struct sluice_counter counters[SLUICE_MAX_COUNTERS];
	int count = device->ops->counters(device, counters);

	for (int i = 0; i < count; i++)
		rte_tel_data_add_dict_uint(data, counters[i].name, counters[i].value);
	return RTE_MIN(count, 0);
}

/* The device's word, since a QP may have failed by itself. */
static const char *state_of(struct sluice_qp *qp)
{
	int state = qp->pd->device->ops->qp_state(qp);

	return state < 0 ? "unknown" : class_qp_state_name(state);
}

static int describe_qps(struct sluice_device *device, uint32_t qpn, struct rte_tel_data *data)
{
	uint32_t numbers[RTE_TEL_MAX_DICT_ENTRIES];
	unsigned int count = device->ops->qp_list(device, qpn, numbers, RTE_DIM(numbers));

	for (unsigned int i = 0; i < count; i++) {
		char number[sizeof("4294967295")];

		(void)snprintf(number, sizeof(number), "%u", numbers[i]);
		rte_tel_data_add_dict_string(data, number,
					     state_of(device->ops->qp_find(device, numbers[i])));
	}
	return 0;
}

static int describe_qp(struct sluice_device *device, uint32_t qpn, struct rte_tel_data *data)
{
	static const char *const transports[] = {
		[SLUICE_TRANSPORT_RC] = "RC",
		[SLUICE_TRANSPORT_UD] = "UD",
		[SLUICE_TRANSPORT_UC] = "UC",
		[SLUICE_TRANSPORT_XRC_INITIATOR] = "XRC initiator",
		[SLUICE_TRANSPORT_XRC_TARGET] = "XRC target",
		[SLUICE_TRANSPORT_DC_INITIATOR] = "DC initiator",
		[SLUICE_TRANSPORT_DC_TARGET] = "DC target",
	};
	struct sluice_qp *qp = device->ops->qp_find(device, qpn);
	char peer[SLUICE_GID_TEXT_BYTES];

	if (qp == NULL)
		return -ENOENT;
	rte_tel_data_add_dict_string(data, "state", state_of(qp));
	rte_tel_data_add_dict_string(data, "transport", transports[qp->attr.transport]);
	rte_tel_data_add_dict_uint(data, "share", sluice_qp_share(qp));
	rte_tel_data_add_dict_uint(data, "send_depth", qp->attr.send_depth);
	rte_tel_data_add_dict_uint(data, "recv_depth", qp->attr.recv_depth);
	if (qp->params.remote.qpn == 0)
		return 0;
	rte_tel_data_add_dict_string(data, "peer", sluice_gid_format(&qp->params.remote.gid, peer));
	rte_tel_data_add_dict_uint(data, "peer_qpn", qp->params.remote.qpn);
	rte_tel_data_add_dict_uint(data, "mtu", qp->params.mtu);
	return 0;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, uint32_t *number)
{
	char *end;

	if (text == NULL || !isdigit((unsigned char)text[0]))
		return NULL;
	/* Never octal: people who write 010 mean ten. */
	unsigned long long value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);

	*number = value;
	return value <= UINT32_MAX ? end : NULL;
}

static const struct command {
	const char *name;
	int (*describe)(struct sluice_device *device, uint32_t qpn, struct rte_tel_data *data);
	const char *help;
} commands[] = {
	{ "/sluice/info", describe_device, "Describes a device. Parameters: id" },
	{ "/sluice/counters", describe_counters, "Returns a device's counters. Parameters: id" },
	{ "/sluice/qps", describe_qps,
	  "Returns the states of up to 256 QPs. Parameters: id[,first QPN]" },
	{ "/sluice/qp", describe_qp, "Describes a QP. Parameters: id,QPN" },
};

/* The name is one of those above, and the parameters are DEVICE[,QPN]. */
static int on_device(const char *name, const char *parameters, struct rte_tel_data *data)
{
	const struct command *command = commands;
	struct sluice_device *device;
	uint32_t id;
	uint32_t qpn = 0;
	const char *rest = read_number(parameters, &id);
	int error = -ENODEV;

	if (rest != NULL && rest[0] == ',')
		rest = read_number(rest + 1, &qpn);
	if (rest == NULL || rest[0] != '\0')
		return -EINVAL;
	while (strcmp(command->name, name) != 0)
		command++;
	rte_tel_data_start_dict(data);
	LOCKED(&devices_lock);
	TAILQ_FOREACH (device, &devices, telemetry_link) {
		if (device->telemetry_id != id)
			continue;
		class_lock(device);
		error = class_unlock(device, command->describe(device, qpn, data));
	}
	return error;
}

static int on_list(const char *command __rte_unused, const char *parameters __rte_unused,
		   struct rte_tel_data *data)
{
	const struct sluice_device *device;

	rte_tel_data_start_array(data, RTE_TEL_INT_VAL);
	LOCKED(&devices_lock);
	TAILQ_FOREACH (device, &devices, telemetry_link)
		rte_tel_data_add_array_int(data, (int)device->telemetry_id);
	return 0;
}

RTE_INIT(register_commands)
{
	rte_telemetry_register_cmd("/sluice/list", on_list,
				   "Returns the ids of the open devices. Takes no parameters");
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, on_device, commands[i].help);
}
