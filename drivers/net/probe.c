/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and removing ports, and the devices under them. */
#include <stdlib.h>
#include <string.h>

#include <ethdev_vdev.h>
#include <rte_bus_vdev.h>
#include <rte_eal.h>

#include "net.h"
#include "rte_pmd_sluice.h"

#define DRIVER_NAME "net_sluice"
#define DEVICE_KEY "device="

RTE_LOG_REGISTER(net_log_type, pmd.net.sluice, NOTICE)

/* For the probe that rte_pmd_sluice_create_port() brings about. */
static _Thread_local struct sluice_device *lent_device;
/* See remove_port(). */
static struct sluice_device *orphans[RTE_MAX_ETHPORTS];
static unsigned int orphan_count;

/* Both "device=soft,shares=2" and "device=[soft,shares=2]" are the device "soft,shares=2". */
static int open_device(const char *name, const char *arguments, struct sluice_device **device)
{
	if (arguments == NULL || strncmp(arguments, DEVICE_KEY, strlen(DEVICE_KEY)) != 0)
		return NET_FAIL(EINVAL,
				"%s: start its arguments with device=soft or device=PCI-ADDRESS, "
				"and put the device's own after that",
				name);
	const char *value = arguments + strlen(DEVICE_KEY);
	size_t length = strlen(value);
	bool bracketed = length >= 2 && value[0] == '[' && value[length - 1] == ']';
	char *spec = bracketed ? strndup(value + 1, length - 2) : strdup(value);

	if (spec == NULL)
		return NET_FAIL(ENOMEM, "no memory for the arguments of %s", name);
	int error = sluice_device_open(spec, device);

	free(spec);
	return error;
}

/* How each of ethdev's callbacks begins. The SDK has their lists, but not their type. */
struct rte_eth_dev_callback {
	TAILQ_ENTRY(rte_eth_dev_callback) next;
};

/*
 * The port beneath the device is not the program's, and testpmd ends when it sets up a port that it
 * has heard of and cannot use. So the program's callbacks are kept from the id that it will get.
 */
static int open_device_unseen(const char *name, const char *arguments,
			      struct sluice_device **device)
{
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		struct rte_eth_dev *dev = &rte_eth_devices[id];

		if (dev->data != NULL && dev->data->name[0] != '\0')
			continue;
		struct rte_eth_dev_cb_list programs = TAILQ_HEAD_INITIALIZER(programs);

		TAILQ_CONCAT(&programs, &dev->link_intr_cbs, next);
		int error = open_device(name, arguments, device);

		TAILQ_CONCAT(&dev->link_intr_cbs, &programs, next);
		return error;
	}
	return open_device(name, arguments, device);
}

int net_close_device(struct net_port *port)
{
	int error = port->owns_device ? sluice_device_close(port->device) : 0;

	port->owns_device = false;
	return error;
}

static int set_up(struct rte_eth_dev *dev, struct rte_vdev_device *vdev)
{
	struct net_port *port = net_port_of(dev);
	int error = 0;

	port->device = lent_device;
	if (port->device == NULL) {
		error = open_device_unseen(dev->data->name, rte_vdev_device_args(vdev),
					   &port->device);
		port->owns_device = error == 0;
	}
	if (error == 0)
		error = sluice_device_query(port->device, &port->attr);
	if (error == 0)
		error = sluice_ethernet_query(port->device, &port->limits);
	if (error != 0)
		return error;
	port->limits.max_table_size = RTE_MIN(port->limits.max_table_size, (uint32_t)NET_MAX_TABLE);
	dev->data->mac_addrs = rte_calloc(DRIVER_NAME, NET_MAX_MACS, RTE_ETHER_ADDR_LEN, 0);
	if (dev->data->mac_addrs == NULL)
		return NET_FAIL(ENOMEM, "no DPDK memory for %s", dev->data->name);
	net_filter_init(port);
	dev->data->mac_addrs[0] = port->filter.macs[0];
	dev->data->numa_node = port->attr.numa_node;
	dev->data->dev_flags |= RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS | RTE_ETH_DEV_INTR_LSC;
	dev->dev_ops = &net_ops;
	dev->rx_pkt_burst = net_receive;
	dev->tx_pkt_burst = net_send;
	dev->tx_pkt_prepare = net_prepare;
	return net_xstats_reset(dev);
}

static int probe_port(struct rte_vdev_device *vdev)
{
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return NET_FAIL(ENOTSUP, "%s works only in the primary process",
				rte_vdev_device_name(vdev));
	while (orphan_count > 0)
		sluice_device_close(orphans[--orphan_count]);
	/* Before the device, so that it gets a lower number than a port beneath. */
	struct rte_eth_dev *dev = rte_eth_vdev_allocate(vdev, sizeof(struct net_port));

	if (dev == NULL)
		return NET_FAIL(ENOMEM, "DPDK has no room for the port %s",
				rte_vdev_device_name(vdev));
	int error = set_up(dev, vdev);

	if (error != 0) {
		net_close_device(net_port_of(dev));
		rte_eth_dev_release_port(dev);
		return error;
	}
	rte_eth_dev_probing_finish(dev);
	return 0;
}

/*
 * Before DPDK 26.07, rte_eal_cleanup() holds a pointer to the next vdev while it removes one. If
 * that is the port beneath a device, closing the device would free it.
 */
static bool cleanup_may_hold_port_beneath(const struct rte_vdev_device *vdev __rte_unused)
{
#if RTE_VERSION < RTE_VERSION_NUM(26, 7, 0, 0)
	const struct rte_vdev_device *next = TAILQ_NEXT(vdev, next);
	const struct rte_eth_dev *dev =
		next != NULL ? rte_eth_dev_allocated(rte_vdev_device_name(next)) : NULL;

	return dev != NULL && dev->data->owner.id != RTE_ETH_DEV_NO_OWNER;
#else
	return false;
#endif
}

static int remove_port(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));

	if (dev == NULL)
		return 0;
	struct net_port *port = net_port_of(dev);
	int error = dev->data->dev_started ? rte_eth_dev_stop(dev->data->port_id) : 0;

	if (error != 0)
		return error;
	/* rte_eal_cleanup() may be the caller, so the device waits for the next probe. */
	if (port->owns_device && cleanup_may_hold_port_beneath(vdev)) {
		(void)sluice_standby_stop(port->device); /* the port beneath is closed next */
		orphans[orphan_count++] = port->device;
		port->owns_device = false;
	}
	return rte_eth_dev_close(dev->data->port_id);
}

int rte_pmd_sluice_device(uint16_t port_id, struct sluice_device **device)
{
	if (!rte_eth_dev_is_valid_port(port_id) || rte_eth_devices[port_id].dev_ops != &net_ops)
		return NET_FAIL(ENODEV, "port %u is not a " DRIVER_NAME " port", port_id);
	if (device == NULL)
		return NET_FAIL(EINVAL, "%s: device must not be NULL", __func__);
	*device = net_port_of(&rte_eth_devices[port_id])->device;
	return 0;
}

int rte_pmd_sluice_create_port(const char *name, struct sluice_device *device, uint16_t *port_id)
{
	if (name == NULL || device == NULL || port_id == NULL)
		return NET_FAIL(EINVAL, "%s: name, device and port_id must not be NULL", __func__);
	if (strncmp(name, DRIVER_NAME, strlen(DRIVER_NAME)) != 0)
		return NET_FAIL(EINVAL, "\"%s\": start the port's name with " DRIVER_NAME, name);
	lent_device = device;
	int error = rte_vdev_init(name, "");

	lent_device = NULL;
	if (error == -EEXIST)
		return NET_FAIL(EEXIST, "%s exists: give another name, or rte_vdev_uninit() it",
				name);
	return error != 0 ? error : rte_eth_dev_get_port_by_name(name, port_id);
}

static struct rte_vdev_driver driver = { .probe = probe_port, .remove = remove_port };

RTE_PMD_REGISTER_VDEV(net_sluice, driver);
RTE_PMD_REGISTER_PARAM_STRING(net_sluice, "device=<soft or PCI address>[,its arguments]");
