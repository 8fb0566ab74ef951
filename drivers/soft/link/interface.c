/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/interface.h"

#include <dirent.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "link/pool.h"
#include "log.h"

#define STANDARD_FRAME_BYTES 2048

static bool is_a(const char *port, const char *driver)
{
	return strncmp(port, driver, strlen(driver)) == 0;
}

static int ask(const struct interface *interface, unsigned long question, struct ifreq *answer)
{
	strlcpy(answer->ifr_name, interface->name, sizeof(answer->ifr_name));
	return ioctl(interface->socket, question, answer);
}

int interface_open(struct interface *interface, const char *port, const char *arguments)
{
	bool attaches =
		is_a(port, "net_af_packet") || is_a(port, "net_pcap") || is_a(port, "net_af_xdp");
	struct ifreq answer = { 0 };

	if (!attaches && !is_a(port, "net_tap"))
		return 0;
	struct rte_kvargs *list = rte_kvargs_parse(arguments, NULL);
	const char *name = list != NULL ? rte_kvargs_get(list, "iface") : NULL;

	strlcpy(interface->name, name != NULL ? name : "", sizeof(interface->name));
	rte_kvargs_free(list);
	if (!attaches || interface->name[0] == '\0')
		return 0;
	interface->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (interface->socket < 0)
		return FAIL(errno, "cannot open the port on %s (%s): it needs root or CAP_NET_RAW",
			    interface->name, strerror(errno));
	if (ask(interface, SIOCGIFINDEX, &answer) != 0)
		return FAIL(ENODEV, "cannot open the port %s: there is no interface \"%s\"", port,
			    interface->name);
	interface->index = answer.ifr_ifindex;
	interface->mtu = ask(interface, SIOCGIFMTU, &answer) == 0 ? answer.ifr_mtu : RTE_ETHER_MTU;
	return 0;
}

void interface_close(struct interface *interface)
{
	const int fds[] = { interface->socket, interface->port_claim, interface->mac_claim };

	for (size_t i = 0; i < RTE_DIM(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	*interface = INTERFACE_NONE;
}

/* An abstract socket's name has one holder in a network namespace. Returns an errno. */
static int claim(int *fd, const char *what, const char *which)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "sluice/%s/%s",
			      what, which);

	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0 || bind(*fd, (struct sockaddr *)&address,
			    offsetof(struct sockaddr_un, sun_path) + 1 + length) != 0)
		return errno;
	return 0;
}

static int refuse_claim(const struct interface *interface, int error, const char *why)
{
	if (error == EADDRINUSE)
		return FAIL(EBUSY, "interface %s is in use: %s", interface->name, why);
	return error != 0 ? FAIL(error, "cannot claim %s: %s", interface->name, strerror(error))
			  : 0;
}

/* The kernel deals frames among all the sockets that have this number, which af_packet picks. */
static unsigned int fanout_group(const struct interface *interface)
{
	return (getpid() ^ interface->index) & UINT16_MAX;
}

int interface_claim_port(struct interface *interface, const char *port)
{
	char group[sizeof("65535")];

	if (interface->name[0] == '\0')
		return 0;
	if (is_a(port, "net_tap"))
		return refuse_claim(interface,
				    claim(&interface->port_claim, "tap", interface->name),
				    "another device has this tap, so give another iface=");
	if (!is_a(port, "net_af_packet"))
		return 0;
	(void)snprintf(group, sizeof(group), "%u", fanout_group(interface));
	return refuse_claim(interface, claim(&interface->port_claim, "fanout", group),
			    "a process can open it once, so give this device a macvlan of it. If "
			    "it has not, its PID clashes with another's: start it again");
}

int interface_claim_mac(struct interface *interface, const struct rte_ether_addr *mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	if (interface->index == 0)
		return 0;
	rte_ether_format_addr(text, sizeof(text), mac);
	return refuse_claim(interface, claim(&interface->mac_claim, interface->name, text),
			    "another process has a device with the same MAC on it, so give this "
			    "one a mac= and an ip= of its own");
}

static unsigned long number_in(const struct rte_kvargs *list, const char *key,
			       unsigned long otherwise)
{
	const char *text = list != NULL ? rte_kvargs_get(list, key) : NULL;

	return text != NULL ? strtoul(text, NULL, 10) : otherwise;
}

int interface_complete_arguments(const struct interface *interface, const char *port,
				 const char *arguments, uint16_t queues, char **complete)
{
	if (!is_a(port, "net_af_packet") || interface->index == 0) {
		*complete = strdup(arguments);
		return *complete != NULL ? 0 : FAIL(ENOMEM, "no memory for the port's arguments");
	}
	struct rte_kvargs *list = rte_kvargs_parse(arguments, NULL);
	unsigned long page = sysconf(_SC_PAGESIZE);
	unsigned long frame =
		number_in(list, "framesz",
			  interface->mtu > RTE_ETHER_MTU ? POOL_FRAME_BYTES : STANDARD_FRAME_BYTES);
	unsigned long block = number_in(list, "blocksz", 0);

	rte_kvargs_free(list);
	if (frame == 0 || frame > POOL_FRAME_BYTES)
		return FAIL(EINVAL, "framesz=%lu: leave it out, or give up to %d", frame,
			    POOL_FRAME_BYTES);
	/* The driver looks for frames in the wrong places unless they fill each block. */
	unsigned long least = page;

	while (least % frame != 0)
		least += page;
	if (block % least != 0)
		block = 0;
	/*
	 * The last value counts, so the user's win, but for a block that cannot work. Frames that
	 * bypass the qdisc never reach another process on this interface.
	 */
	if (asprintf(complete, "framesz=%lu,qpairs=%u,qdisc_bypass=0,%s,blocksz=%lu", frame, queues,
		     arguments, block != 0 ? block : least) < 0) {
		*complete = NULL;
		return FAIL(ENOMEM, "no memory for the port's arguments");
	}
	return 0;
}

void interface_filter(const struct interface *interface, int type, const struct rte_ether_addr *mac,
		      bool wanted)
{
	struct packet_mreq request = { .mr_ifindex = (int)interface->index, .mr_type = type };

	if (mac != NULL) {
		request.mr_alen = sizeof(*mac);
		memcpy(request.mr_address, mac, sizeof(*mac));
	}
	if (setsockopt(interface->socket, SOL_PACKET,
		       wanted ? PACKET_ADD_MEMBERSHIP : PACKET_DROP_MEMBERSHIP, &request,
		       sizeof(request)) != 0)
		LOG_WARNING_LINE("cannot change the filter of %s: %s", interface->name,
				 strerror(errno));
}

bool interface_is_up(const struct interface *interface)
{
	struct ifreq answer = { 0 };

	return interface->index == 0 ||
	       (ask(interface, SIOCGIFFLAGS, &answer) == 0 && (answer.ifr_flags & IFF_UP) != 0);
}

/* DPDK does not read their statistics, or say which descriptors they are. */
void interface_find_rings(struct interface *interface)
{
	DIR *folder = interface->index != 0 && interface->port_claim >= 0 ? opendir("/proc/self/fd")
									  : NULL;

	if (folder == NULL)
		return;
	for (const struct dirent *entry;
	     interface->ring_count < INTERFACE_MAX_QUEUES && (entry = readdir(folder)) != NULL;) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		unsigned int fanout = 0;

		if (getsockopt(fd, SOL_PACKET, PACKET_FANOUT, &fanout,
			       &(socklen_t){ sizeof(fanout) }) == 0 &&
		    fanout != 0 && (fanout & UINT16_MAX) == fanout_group(interface))
			interface->rings[interface->ring_count++] = fd;
	}
	closedir(folder);
}

uint64_t interface_drops(struct interface *interface)
{
	for (unsigned int i = 0; i < interface->ring_count; i++) {
		struct tpacket_stats since;

		if (getsockopt(interface->rings[i], SOL_PACKET, PACKET_STATISTICS, &since,
			       &(socklen_t){ sizeof(since) }) == 0)
			interface->drops += since.tp_drops;
	}
	return interface->drops;
}
