/* SPDX-License-Identifier: BSD-3-Clause */
#include "interface.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"
#include "parent_only.h"

static bool is_a(const char *port, const char *driver)
{
	return strncmp(port, driver, strlen(driver)) == 0;
}

static int ask(const struct interface *interface, unsigned long question, struct ifreq *answer)
{
	strlcpy(answer->ifr_name, interface->name, sizeof(answer->ifr_name));
	return ioctl(interface->socket, question, answer);
}

/* An abstract socket's name has one holder in a network namespace. */
static int claim(struct interface *interface, const char *part, const char *why_not)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "sluice/%s/%s",
			      interface->name, part);

	interface->claim = parent_only_socket(AF_UNIX, SOCK_STREAM);
	if (interface->claim >= 0 && bind(interface->claim, (struct sockaddr *)&address,
					  offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0)
		return 0;
	if (errno == EADDRINUSE)
		return FAIL(EBUSY, "interface %s is in use: %s", interface->name, why_not);
	return FAIL(errno, "cannot claim the interface %s: %s", interface->name, strerror(errno));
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
	if (interface->name[0] == '\0')
		return 0;
	/* The kernel would deal a tap's frames among all who open it. */
	if (!attaches)
		return claim(interface, "tap",
			     "another device has this tap, so give another iface=");
	interface->socket = parent_only_socket(AF_PACKET, SOCK_RAW);
	if (interface->socket < 0)
		return FAIL(errno, "cannot open the port on %s (%s): it needs root or CAP_NET_RAW",
			    interface->name, strerror(errno));
	if (ask(interface, SIOCGIFINDEX, &answer) != 0)
		return FAIL(ENODEV, "cannot open the port %s: there is no interface \"%s\"", port,
			    interface->name);
	interface->index = answer.ifr_ifindex;
	interface->mtu = ask(interface, SIOCGIFMTU, &answer) == 0 ? answer.ifr_mtu : RTE_ETHER_MTU;
	if (ask(interface, SIOCGIFHWADDR, &answer) == 0)
		memcpy(&interface->mac, answer.ifr_hwaddr.sa_data, sizeof(interface->mac));
	return 0;
}

void interface_close(struct interface *interface)
{
	if (interface->socket >= 0)
		parent_only_close(interface->socket);
	if (interface->claim >= 0)
		parent_only_close(interface->claim);
	*interface = INTERFACE_NONE;
}

int interface_claim_mac(struct interface *interface, const struct rte_ether_addr *mac)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];

	if (interface->index == 0)
		return 0;
	rte_ether_format_addr(text, sizeof(text), mac);
	return claim(interface, text,
		     "another device has the same MAC on it, so give this one a mac= and an ip= of "
		     "its own");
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
