/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/port.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_kvargs.h>
#include <rte_pci.h>
#include <rte_string_fns.h>

#include "descriptors.h"
#include "link/af_packet.h"
#include "link/local_member.h"
#include "link/memif/memif.h"
#include "link/pool.h"
#include "log.h"

#define DEFAULT_BUFFER_BYTES 2048
#define DESCRIPTORS 512
#define STANDARD_MTU (RTE_ETHER_MTU + HW_PORT_MTU_OVERHEAD)
#define SMALLEST_MTU (256 + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD)

/* What port= says. */
struct port_name {
	char name[RTE_ETH_NAME_MAX_LEN];
	bool is_pci;
	uint16_t id;           /* of the port if it exists already, or PORT_NONE */
	const char *arguments; /* that port's, or those after the name */
};

static const char *arguments_of(const struct rte_eth_dev_info *info)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);

	return devargs != NULL && devargs->args != NULL ? devargs->args : "";
}

static struct port_name look_up(const char *spec)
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
		named.id = PORT_NONE;
	else if (rte_eth_dev_info_get(named.id, &info) == 0)
		named.arguments = arguments_of(&info);
	return named;
}

static bool is_a(const struct port_name *named, const char *driver)
{
	return strncmp(named->name, driver, strlen(driver)) == 0;
}

static int probe(struct port *port, const struct port_config *config, const struct port_name *named)
{
	/* rte_dev_probe() takes only 127 bytes, which a vdev's arguments easily pass. */
	int error = is_a(named, "net_") ? rte_vdev_init(named->name, named->arguments)
					: rte_dev_probe(config->spec);
	uint16_t id;

	if (error != 0 || rte_eth_dev_get_port_by_name(named->name, &id) != 0)
		return FAIL(ENODEV, "cannot open the port \"%s\": %s", config->spec,
			    named->is_pci
				    ? "bind it to vfio-pci, see that no other process has it, and "
				      "give the EAL huge pages and -a with its address"
				    : "check the driver's name and its arguments, and that this "
				      "user may use what they name");
	port->id = id;
	port->probed_by_us = true;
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
	struct rte_kvargs *list = rte_kvargs_parse(arguments_of(info), NULL);
	const char *text = list != NULL ? rte_kvargs_get(list, driver->key) : NULL;
	uint32_t bytes = text != NULL ? strtoul(text, NULL, 10) : DEFAULT_BUFFER_BYTES;

	rte_kvargs_free(list);
	return bytes > driver->overhead ? bytes - driver->overhead : 0;
}

/* A frame has to fit one buffer: DPDK's memif, for one, corrupts those that it chains. */
static int limit_mtu(struct port *port, uint32_t limit, const char *key, bool is_in_memory)
{
	const struct interface *interface = &port->interface;

	if (limit < SMALLEST_MTU)
		return FAIL(
			EMSGSIZE,
			"the port's %u-byte buffers cannot hold a whole RoCE frame: it needs %u "
			"bytes or more, and %u for MTU 4096%s%s",
			limit, SMALLEST_MTU, PORT_MAX_MTU, key != NULL ? ", so raise " : "",
			key != NULL ? key : "");
	if (interface->index != 0)
		limit = RTE_MIN(limit, interface->mtu + HW_PORT_MTU_OVERHEAD);
	if (limit < SMALLEST_MTU)
		return FAIL(EMSGSIZE, "interface %s has an MTU of %u: raise it to %u or more",
			    interface->name, interface->mtu, SMALLEST_MTU - HW_PORT_MTU_OVERHEAD);
	port->max_mtu = RTE_MIN(limit, PORT_MAX_MTU);
	/* A real network may not carry jumbo frames, so there they have to be asked for. */
	port->default_mtu = is_in_memory ? port->max_mtu : RTE_MIN(port->max_mtu, STANDARD_MTU);
	return 0;
}

static int find_mtu_limits(struct port *port, const struct rte_eth_dev_info *info)
{
	const struct sized_driver *sized = sized_driver_of(info);
	uint32_t limit = sized != NULL ? buffer_bytes(info, sized)
				       : RTE_MIN((uint64_t)info->max_rx_pktlen + RTE_VLAN_HLEN,
						 (uint64_t)info->max_mtu + HW_PORT_MTU_OVERHEAD);

	return limit_mtu(port, limit, sized != NULL ? sized->key : NULL,
			 strcmp(info->driver_name, "net_memif") == 0 ||
				 strcmp(info->driver_name, "net_ring") == 0);
}

static int configure(struct port *port, const struct rte_eth_dev_info *info, uint16_t queues)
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
	if (port->max_mtu > STANDARD_MTU) {
		conf.rxmode.mtu = port->max_mtu - HW_PORT_MTU_OVERHEAD;
		if (rte_eth_dev_configure(port->id, queues, queues, &conf) == 0)
			return 0;
		conf.rxmode.mtu = 0;
		port->max_mtu = STANDARD_MTU;
		port->default_mtu = STANDARD_MTU;
	}
	int error = rte_eth_dev_configure(port->id, queues, queues, &conf);

	if (error != 0)
		return FAIL(-error, "cannot configure port %u (%s): it must be stopped and unused",
			    port->id, rte_strerror(-error));
	return 0;
}

static int create_pool(struct port *port, const struct port_config *config, uint32_t in_each_queue)
{
	return pool_create(config->frames_per_queue + in_each_queue, config->queues,
			   port->numa_node, &port->pool);
}

static int set_up_queues(const struct port *port, uint16_t queues)
{
	uint16_t rx_descriptors = DESCRIPTORS;
	uint16_t tx_descriptors = DESCRIPTORS;
	int error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx_descriptors, &tx_descriptors);

	for (uint16_t queue = 0; queue < queues && error == 0; queue++) {
		error = rte_eth_rx_queue_setup(port->id, queue, rx_descriptors, port->numa_node,
					       NULL, port->pool);
		if (error == 0)
			error = rte_eth_tx_queue_setup(port->id, queue, tx_descriptors,
						       port->numa_node, NULL);
	}
	if (error != 0)
		return FAIL(EIO, "cannot set up the queues of port %u: %s", port->id,
			    rte_strerror(-error));
	return 0;
}

static int start(struct port *port)
{
	int error = rte_eth_dev_start(port->id);

	if (error != 0)
		return FAIL(EIO, "port %u did not start (%d): its driver's log says why", port->id,
			    error);
	port->started = true;
	return 0;
}

static int choose_mac(struct port *port, const char *text)
{
	if (text != NULL) {
		if (rte_ether_unformat_addr(text, &port->mac) != 0 ||
		    !rte_is_valid_assigned_ether_addr(&port->mac))
			return FAIL(EINVAL, "mac=%s: give a unicast address, as 02:00:00:00:00:01",
				    text);
		return 0;
	}
	/* Not rte_rand(): two processes that start together can have the same seed. */
	if (getrandom(port->mac.addr_bytes, RTE_ETHER_ADDR_LEN, 0) != RTE_ETHER_ADDR_LEN)
		return FAIL(errno, "cannot draw a random MAC address: give one with mac=");
	port->mac.addr_bytes[0] =
		(port->mac.addr_bytes[0] & ~RTE_ETHER_GROUP_ADDR) | RTE_ETHER_LOCAL_ADMIN_ADDR;
	return 0;
}

/* The port's own address serves unless mac= gave another, which its filter would not let in. */
static int adopt_mac(struct port *port, const struct port_config *config)
{
	struct rte_ether_addr own = port->interface.mac;

	if (port->id != PORT_NONE)
		(void)rte_eth_macaddr_get(port->id, &own);
	if (config->mac == NULL && rte_is_valid_assigned_ether_addr(&own))
		port->mac = own;
	port->has_other_mac = !rte_is_same_ether_addr(&own, &port->mac);
	return interface_claim_mac(&port->interface, &port->mac);
}

/* RTE_ETH_FOREACH_DEV() passes over an owned port, so a program that takes every port leaves it. */
static int take_ownership(struct port *port, uint16_t id)
{
	struct rte_eth_dev_owner owner = { .name = "sluice" };

	if (rte_eth_dev_owner_new(&owner.id) != 0 || rte_eth_dev_owner_set(id, &owner) != 0)
		return FAIL(EBUSY, "port %u belongs to another device: give one that is unused",
			    id);
	port->owner = owner.id;
	return 0;
}

static int set_up(struct port *port, const struct port_config *config)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port->id, &info) != 0)
		return FAIL(EIO, "port %u does not describe itself", port->id);
	int error = take_ownership(port, port->id);

	port->numa_node = rte_eth_dev_socket_id(port->id);
	if (error == 0)
		error = find_mtu_limits(port, &info);
	if (error == 0)
		error = configure(port, &info, config->queues);
	if (error == 0)
		error = create_pool(port, config, DESCRIPTORS * 2);
	if (error == 0)
		error = set_up_queues(port, config->queues);
	if (error == 0)
		error = start(port);
	if (error == 0)
		error = adopt_mac(port, config);
	if (error != 0)
		return error;
	port_open_filter(port);
	port->drops_before_us = port_drops(port);
	return 0;
}

static int attach(struct port *port, const struct port_config *config,
		  const struct port_name *named)
{
	struct inheritable before;
	int error = interface_open(&port->interface, named->name, named->arguments);

	if (error == 0)
		error = descriptors_note(&before);
	if (error != 0)
		return error;
	port->id = named->id;
	if (port->id == PORT_NONE)
		error = probe(port, config, named);
	if (error == 0)
		error = set_up(port, config);
	descriptors_set_cloexec(&before, error == 0 ? config->spec : NULL);
	return error;
}

static int connect_memif(struct port *port, const struct port_config *config,
			 struct memif_settings *settings)
{
	int error = limit_mtu(port, settings->buffer_bytes, "bsize", true);

	if (config->mac == NULL && !rte_is_zero_ether_addr(&settings->mac))
		port->mac = settings->mac;
	settings->mac = port->mac;
	settings->shares = config->queues;
	port->backend = &memif_ops;
	if (error == 0)
		error = create_pool(port, config, 0);
	return error != 0 ? error : memif_open(settings, &port->memif);
}

static int open_memif_path(struct port *port, const struct port_config *config)
{
	struct memif_settings settings;
	int error = memif_settings_for_path(config->memif, config->memif_client,
					    RTE_ALIGN_CEIL(PORT_MAX_MTU, RTE_CACHE_LINE_SIZE),
					    &settings);

	return error != 0 ? error : connect_memif(port, config, &settings);
}

/* If DPDK has made a port that we serve ourselves, it stays stopped and lends its arguments. */
static int take_the_place_of(struct port *port, const struct port_name *named)
{
	port->idle_id = named->id;
	return named->id != PORT_NONE ? take_ownership(port, named->id) : 0;
}

static int open_af_packet(struct port *port, const struct port_config *config,
			  const struct port_name *named)
{
	int error = interface_open(&port->interface, named->name, named->arguments);

	if (error == 0 && port->interface.index == 0)
		return FAIL(EINVAL, "%s: name its interface, as port=[%s,iface=eth1]", named->name,
			    named->name);
	port->backend = &af_packet_ops;
	if (error == 0)
		error = take_the_place_of(port, named);
	if (error == 0)
		error = limit_mtu(port, PORT_MAX_MTU, NULL, false);
	if (error == 0)
		error = adopt_mac(port, config);
	if (error == 0)
		error = create_pool(port, config, 0);
	if (error == 0)
		error = af_packet_open(&port->interface, named->arguments, config->queues,
				       &port->af_packet);
	if (error == 0)
		port_open_filter(port);
	return error;
}

static int open_memif_port(struct port *port, const struct port_config *config,
			   const struct port_name *named)
{
	struct memif_settings settings;
	int error = memif_settings_parse(named->arguments, &settings);

	if (error == 0 && named->id != PORT_NONE) {
		if (!settings.is_client && settings.is_abstract)
			return FAIL(EADDRINUSE,
				    "DPDK's %s holds its abstract socket for good: leave that vdev "
				    "out, and write port=[%s,%s]",
				    named->name, named->name, named->arguments);
		settings.replaces_socket = true;
		error = take_the_place_of(port, named);
	}
	return error != 0 ? error : connect_memif(port, config, &settings);
}

static int find_shared(const char *text, uint16_t *id, struct rte_eth_dev_info *info)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end == '\0' && number < RTE_MAX_ETHPORTS)
		*id = number;
	else if (rte_eth_dev_get_port_by_name(text, id) != 0)
		*id = RTE_MAX_ETHPORTS;
	if (!rte_eth_dev_is_valid_port(*id) || rte_eth_dev_info_get(*id, info) != 0)
		return FAIL(ENODEV,
			    "shared_port=%s: give the name or number of a port that the program "
			    "has probed",
			    text);
	return 0;
}

/* The port is the program's, so nothing here changes it. The kernel counts a filter's users. */
static int attach_shared(struct port *port, const struct port_config *config)
{
	struct rte_eth_txq_info queue = { 0 };
	struct rte_eth_dev_info info;
	uint16_t mtu = RTE_ETHER_MTU;
	uint16_t id;
	int error = find_shared(config->shared, &id, &info);

	if (error == 0)
		error = interface_open(&port->interface, info.driver_name, arguments_of(&info));
	if (error == 0)
		error = find_mtu_limits(port, &info);
	if (error != 0)
		return error;
	if (config->tx_queue + config->queues > info.nb_tx_queues)
		return FAIL(EINVAL,
			    "tx_queue=%u: port %u has %u transmit queues; configure it with %u, so "
			    "that each share has one",
			    config->tx_queue, id, info.nb_tx_queues,
			    config->tx_queue + config->queues);
	if (sized_driver_of(&info) == NULL && rte_eth_dev_get_mtu(id, &mtu) == 0)
		port->max_mtu = port->default_mtu =
			RTE_MIN(port->max_mtu, mtu + HW_PORT_MTU_OVERHEAD);
	if (port->max_mtu < SMALLEST_MTU)
		return FAIL(EMSGSIZE, "port %u has an MTU of %u: raise it to %u or more", id, mtu,
			    SMALLEST_MTU - HW_PORT_MTU_OVERHEAD);
	port->id = id;
	port->is_shared = true;
	port->first_tx_queue = config->tx_queue;
	port->numa_node = rte_eth_dev_socket_id(id);
	error = adopt_mac(port, config);
	if (error != 0)
		return error;
	port_open_filter(port);
	(void)rte_eth_tx_queue_info_get(id, config->tx_queue, &queue);
	return pool_borrow(config->frames_per_queue + queue.nb_desc + DESCRIPTORS * 2,
			   config->queues, port->numa_node, &port->pool);
}

static int join(struct port *port, const struct port_config *config)
{
	int error = local_join(config->local, config->mac != NULL ? &port->mac : NULL,
			       config->queues, &port->member);

	if (error != 0)
		return error;
	port->mac = port->member->mac;
	return create_pool(port, config, 0);
}

static int check_one_link(const struct port_config *config)
{
	const char *const keys[] = { "port", "memif", "local", "shared_port" };
	const char *const values[] = { config->spec, config->memif, config->local, config->shared };
	const char *first = NULL;

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		if (values[i] != NULL && first != NULL)
			return FAIL(EINVAL, "%s= and %s= both name the link: give only one", first,
				    keys[i]);
		if (values[i] != NULL)
			first = keys[i];
	}
	if ((config->shared != NULL) != (config->tx_queue != PORT_NONE))
		return FAIL(EINVAL, "shared_port=NAME and tx_queue=N go together: the device needs "
				    "a transmit queue that the program does not use");
	return 0;
}

int port_open(struct port *port, const struct port_config *config)
{
	*port = (struct port){ .id = PORT_NONE,
			       .queues = config->queues,
			       .idle_id = PORT_NONE,
			       .interface = INTERFACE_NONE,
			       .max_mtu = PORT_MAX_MTU,
			       .default_mtu = PORT_MAX_MTU,
			       .numa_node = SOCKET_ID_ANY };
	int error = check_one_link(config);

	if (error == 0)
		error = choose_mac(port, config->mac);
	if (error != 0)
		return error;
	if (config->local != NULL)
		return join(port, config);
	if (config->shared != NULL)
		return attach_shared(port, config);
	if (config->memif != NULL)
		return open_memif_path(port, config);
	if (config->spec == NULL)
		return create_pool(port, config, 0);
	struct port_name named = look_up(config->spec);

	if (is_a(&named, "net_af_packet"))
		return open_af_packet(port, config, &named);
	if (is_a(&named, "net_memif"))
		return open_memif_port(port, config, &named);
	return attach(port, config, &named);
}

static void remove_probed(const struct port *port)
{
	struct rte_eth_dev_info info;
	struct inheritable before;

	if (rte_eth_dev_info_get(port->id, &info) != 0)
		return;
	bool is_noted = port->started && descriptors_note(&before) == 0;

	(void)rte_eth_dev_close(port->id);
	(void)rte_dev_remove(info.device);
	if (is_noted)
		descriptors_set_cloexec(&before, "");
}

void port_close(struct port *port)
{
	if (port->started)
		(void)rte_eth_dev_stop(port->id);
	if (port->owner != RTE_ETH_DEV_NO_OWNER)
		(void)rte_eth_dev_owner_unset(port->id != PORT_NONE ? port->id : port->idle_id,
					      port->owner);
	if (port->probed_by_us)
		remove_probed(port);
	af_packet_close(port->af_packet);
	interface_close(&port->interface);
	memif_close(port->memif);
	local_leave(port->member);
	(port->is_shared ? pool_give_back : rte_mempool_free)(port->pool);
}

bool port_link_is_up(const struct port *port)
{
	struct rte_eth_link link;

	if (port->memif != NULL)
		return memif_is_connected(port->memif);
	return interface_is_up(&port->interface) &&
	       (port->id == PORT_NONE || (rte_eth_link_get_nowait(port->id, &link) == 0 &&
					  link.link_status == RTE_ETH_LINK_UP));
}

uint32_t port_speed_mbps(const struct port *port)
{
	struct rte_eth_link link;

	if (port->memif != NULL)
		return MEMIF_SPEED_MBPS;
	if (port->af_packet != NULL)
		return AF_PACKET_SPEED_MBPS;
	if (port->id == PORT_NONE || rte_eth_link_get_nowait(port->id, &link) != 0)
		return 0;
	return link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN ? link.link_speed : 0;
}

/* A shared port's statistics are the program's. */
uint64_t port_drops(struct port *port)
{
	struct rte_eth_stats stats;

	if (port->af_packet != NULL)
		return af_packet_drops(port->af_packet);
	if (!port->started || rte_eth_stats_get(port->id, &stats) != 0)
		return 0;
	uint64_t drops = stats.imissed + stats.ierrors + stats.oerrors;

	return drops - RTE_MIN(drops, port->drops_before_us);
}
