/* SPDX-License-Identifier: BSD-3-Clause */
/* port=: a DPDK port that the device runs itself, with a queue each way for each share. */
#include "dpdk_port.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_kvargs.h>
#include <rte_pci.h>
#include <rte_string_fns.h>

#include "descriptors.h"
#include "log.h"

#define DEFAULT_BUFFER_BYTES 2048

struct port {
	struct port_owner owner;
	bool probed_by_us;
	bool started;
	uint64_t drops_before_us;
};

const char *port_arguments(const struct rte_eth_dev_info *info)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);

	return devargs != NULL && devargs->args != NULL ? devargs->args : "";
}

struct port_name port_look_up(const char *spec)
{
	size_t length = strcspn(spec, ",");
	struct port_name named = { .arguments = spec + length + (spec[length] == ',') };
	struct rte_eth_dev_info info;
	struct rte_pci_addr address;

	(void)snprintf(named.name, sizeof(named.name), "%.*s", (int)length, spec);
	named.is_pci = rte_pci_addr_parse(named.name, &address) == 0;
	if (named.is_pci)
		rte_pci_device_name(&address, named.name, sizeof(named.name));
	if (rte_eth_dev_get_port_by_name(named.name, &named.id) != 0)
		named.id = LINK_NO_PORT;
	else if (rte_eth_dev_info_get(named.id, &info) == 0)
		named.arguments = port_arguments(&info);
	return named;
}

int port_own(struct port_owner *owner, uint16_t port)
{
	struct rte_eth_dev_owner ours = { .name = "sluice" };

	if (port == LINK_NO_PORT)
		return 0;
	if (rte_eth_dev_owner_new(&ours.id) != 0 || rte_eth_dev_owner_set(port, &ours) != 0)
		return FAIL(EBUSY, "port %u belongs to another device: give one that is unused",
			    port);
	*owner = (struct port_owner){ ours.id, port };
	return 0;
}

void port_disown(const struct port_owner *owner)
{
	if (owner->id != RTE_ETH_DEV_NO_OWNER)
		(void)rte_eth_dev_owner_unset(owner->port, owner->id);
}

static int probe(struct link *link, const char *spec, const struct port_name *named)
{
	/* rte_dev_probe() takes only 127 bytes, which a vdev's arguments easily pass. */
	int error = strncmp(named->name, "net_", strlen("net_")) == 0
			    ? rte_vdev_init(named->name, named->arguments)
			    : rte_dev_probe(spec);
	uint16_t id;

	if (error != 0 || rte_eth_dev_get_port_by_name(named->name, &id) != 0)
		return FAIL(ENODEV, "cannot open the port \"%s\": %s", spec,
			    named->is_pci
				    ? "bind it to vfio-pci, see that no other process has it, and "
				      "give the EAL huge pages and -a with its address"
				    : "check the driver's name and its arguments, and that this "
				      "user may use what they name");
	link->polled_port = id;
	return 0;
}

/* Drivers of a shared port whose buffer size is an argument, and that report a standard MTU. */
static const struct sized_driver {
	const char *name;
	const char *key;
	uint32_t overhead; /* in each buffer, before the frame */
} sized_drivers[] = { { "net_memif", "bsize", 0 }, { "net_af_packet", "framesz", 80 } };

static const struct sized_driver *sized_driver_of(const struct rte_eth_dev_info *info)
{
	for (size_t i = 0; i < RTE_DIM(sized_drivers); i++) {
		if (strcmp(info->driver_name, sized_drivers[i].name) == 0)
			return &sized_drivers[i];
	}
	return NULL;
}

static uint32_t buffer_bytes(const struct rte_eth_dev_info *info, const struct sized_driver *driver)
{
	struct rte_kvargs *list = rte_kvargs_parse(port_arguments(info), NULL);
	const char *text = list != NULL ? rte_kvargs_get(list, driver->key) : NULL;
	uint32_t bytes = text != NULL ? strtoul(text, NULL, 10) : DEFAULT_BUFFER_BYTES;

	rte_kvargs_free(list);
	return bytes > driver->overhead ? bytes - driver->overhead : 0;
}

int port_limit_mtu(struct link *link, const struct rte_eth_dev_info *info, bool *is_sized)
{
	const struct sized_driver *sized = sized_driver_of(info);
	uint32_t limit = sized != NULL ? buffer_bytes(info, sized)
				       : RTE_MIN((uint64_t)info->max_rx_pktlen + RTE_VLAN_HLEN,
						 (uint64_t)info->max_mtu + HW_PORT_MTU_OVERHEAD);

	*is_sized = sized != NULL;
	return link_limit_mtu(link, limit, sized != NULL ? sized->key : NULL,
			      strcmp(info->driver_name, "net_memif") == 0 ||
				      strcmp(info->driver_name, "net_ring") == 0);
}

static int configure(struct link *link, const struct rte_eth_dev_info *info, uint16_t queues)
{
	struct rte_eth_conf conf = { 0 };
	uint64_t hashes = info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);

	if (queues > info->max_rx_queues || queues > info->max_tx_queues)
		return FAIL(EINVAL,
			    "shares=%u: each share needs a port queue, and this port has %u",
			    queues, RTE_MIN(info->max_rx_queues, info->max_tx_queues));
	if (queues > 1 && hashes != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hashes;
	}
	if (link->max_mtu > LINK_STANDARD_MTU) {
		conf.rxmode.mtu = link->max_mtu - HW_PORT_MTU_OVERHEAD;
		if (rte_eth_dev_configure(link->polled_port, queues, queues, &conf) == 0)
			return 0;
		conf.rxmode.mtu = 0;
		link->max_mtu = LINK_STANDARD_MTU;
		link->default_mtu = LINK_STANDARD_MTU;
	}
	int error = rte_eth_dev_configure(link->polled_port, queues, queues, &conf);

	if (error != 0)
		return FAIL(-error, "cannot configure port %u (%s): it must be stopped and unused",
			    link->polled_port, rte_strerror(-error));
	return 0;
}

static int set_up_queues(const struct link *link, uint16_t queues)
{
	uint16_t rx_descriptors = PORT_DESCRIPTORS;
	uint16_t tx_descriptors = PORT_DESCRIPTORS;
	int error = rte_eth_dev_adjust_nb_rx_tx_desc(link->polled_port, &rx_descriptors,
						     &tx_descriptors);

	for (uint16_t queue = 0; queue < queues && error == 0; queue++) {
		error = rte_eth_rx_queue_setup(link->polled_port, queue, rx_descriptors,
					       link->numa_node, NULL, link->pool);
		if (error == 0)
			error = rte_eth_tx_queue_setup(link->polled_port, queue, tx_descriptors,
						       link->numa_node, NULL);
	}
	if (error != 0)
		return FAIL(EIO, "cannot set up the queues of port %u: %s", link->polled_port,
			    rte_strerror(-error));
	return 0;
}

static void remove_probed(const struct link *link, bool was_started)
{
	struct rte_eth_dev_info info;
	struct inheritable before;

	if (rte_eth_dev_info_get(link->polled_port, &info) != 0)
		return;
	bool is_noted = was_started && descriptors_note(&before) == 0;

	(void)rte_eth_dev_close(link->polled_port);
	(void)rte_dev_remove(info.device);
	if (is_noted)
		descriptors_set_cloexec(&before, "");
}

static uint64_t port_drops(struct link *link)
{
	const struct port *port = link->state;
	struct rte_eth_stats stats;

	if (rte_eth_stats_get(link->polled_port, &stats) != 0)
		return 0;
	uint64_t drops = stats.imissed + stats.ierrors + stats.oerrors;

	return drops - RTE_MIN(drops, port->drops_before_us);
}

static int set_up(struct link *link, struct port *port)
{
	const uint16_t id = link->polled_port;
	struct rte_ether_addr own = link->interface.mac;
	struct rte_eth_dev_info info;
	bool is_sized;

	if (rte_eth_dev_info_get(id, &info) != 0)
		return FAIL(EIO, "port %u does not describe itself", id);
	int error = port_own(&port->owner, id);

	link->numa_node = rte_eth_dev_socket_id(id);
	if (error == 0)
		error = port_limit_mtu(link, &info, &is_sized);
	if (error == 0)
		error = configure(link, &info, link->shares);
	if (error == 0)
		error = link_create_pool(link, PORT_DESCRIPTORS * 2);
	if (error == 0)
		error = set_up_queues(link, link->shares);
	if (error != 0)
		return error;
	error = rte_eth_dev_start(id);
	if (error != 0)
		return FAIL(EIO, "port %u did not start (%d): its driver's log says why", id,
			    error);
	port->started = true;
	(void)rte_eth_macaddr_get(id, &own);
	error = link_adopt_mac(link, &own);
	if (error == 0 && link->interface.index == 0)
		(void)rte_eth_allmulticast_enable(id);
	port->drops_before_us = port_drops(link);
	return error;
}

static int port_open(struct link *link, const char *spec, struct devargs *args __rte_unused)
{
	const struct port_name named = port_look_up(spec);
	struct port *port = link->state;
	struct inheritable before;
	int error = interface_open(&link->interface, named.name, named.arguments);

	if (error == 0)
		error = descriptors_note(&before);
	if (error != 0)
		return error;
	link->has_path = true;
	link->polled_port = named.id;
	if (named.id == LINK_NO_PORT) {
		error = probe(link, spec, &named);
		port->probed_by_us = error == 0;
	}
	if (error == 0)
		error = set_up(link, port);
	descriptors_set_cloexec(&before, error == 0 ? spec : NULL);
	return error;
}

static void port_close(struct link *link)
{
	const struct port *port = link->state;

	if (port->started)
		(void)rte_eth_dev_stop(link->polled_port);
	port_disown(&port->owner);
	if (port->probed_by_us)
		remove_probed(link, port->started);
}

static unsigned int port_send(struct link_end *end, struct rte_mbuf **frames, unsigned int count,
			      uint64_t now __rte_unused)
{
	return rte_eth_tx_burst(end->link->polled_port, end->share, frames, count);
}

static unsigned int port_receive(struct link_end *end, struct rte_mbuf **frames,
				 uint64_t now __rte_unused)
{
	return rte_eth_rx_burst(end->link->polled_port, end->share, frames, BURST_FRAMES);
}

bool port_is_up(const struct link *link)
{
	struct rte_eth_link state;

	return rte_eth_link_get_nowait(link->polled_port, &state) == 0 &&
	       state.link_status == RTE_ETH_LINK_UP;
}

uint32_t port_speed_mbps(const struct link *link)
{
	struct rte_eth_link state;

	if (rte_eth_link_get_nowait(link->polled_port, &state) != 0)
		return 0;
	return state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN ? state.link_speed : 0;
}

/* A port that has no filter refuses these two, and needs none. */
static void port_set_promiscuous(const struct link *link, bool wanted)
{
	(void)(wanted ? rte_eth_promiscuous_enable(link->polled_port)
		      : rte_eth_promiscuous_disable(link->polled_port));
}

static void port_set_groups(struct link *link)
{
	(void)rte_eth_dev_set_mc_addr_list(link->polled_port, link->groups.macs,
					   link->groups.count);
}

const struct link_ops port_link_ops = {
	.key = "port",
	.state_bytes = sizeof(struct port),
	.open = port_open,
	.close = port_close,
	.send = port_send,
	.receive = port_receive,
	.is_up = port_is_up,
	.speed_mbps = port_speed_mbps,
	.drops = port_drops,
	.set_promiscuous = port_set_promiscuous,
	.set_groups = port_set_groups,
};
