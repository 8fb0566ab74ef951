/* SPDX-License-Identifier: BSD-3-Clause */
#include "soft_link.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_errno.h>

#include "cache_lines.h"
#include "log.h"

#define POOL_CACHE 128

uint32_t link_pool_size(const struct link *link, uint32_t more_frames)
{
	return (link->frames_per_share + more_frames + POOL_CACHE * 3) * link->shares;
}

int link_create_pool(struct link *link, uint32_t more_frames)
{
	static unsigned int instances;
	uint32_t count = link_pool_size(link, more_frames);
	char name[RTE_MEMPOOL_NAMESIZE];

	(void)snprintf(name, sizeof(name), "sluice_frames%u",
		       __atomic_fetch_add(&instances, 1, __ATOMIC_RELAXED));
	link->pool =
		rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0,
					LINK_FRAME_BYTES + RTE_PKTMBUF_HEADROOM, link->numa_node);
	if (link->pool == NULL)
		return FAIL(ENOMEM,
			    "no DPDK memory for %u MiB of frame buffers (%s): add huge pages, or "
			    "raise the EAL's -m",
			    count / 180, rte_strerror(rte_errno));
	return 0;
}

/* A frame has to fit one buffer: DPDK's memif, for one, corrupts those that it chains. */
int link_limit_mtu(struct link *link, uint32_t limit, const char *key, bool is_in_memory)
{
	const struct interface *interface = &link->interface;

	if (limit < LINK_SMALLEST_MTU)
		return FAIL(
			EMSGSIZE,
			"the port's %u-byte buffers cannot hold a whole RoCE frame: it needs %u "
			"bytes or more, and %u for MTU 4096%s%s",
			limit, LINK_SMALLEST_MTU, LINK_MAX_MTU, key != NULL ? ", so raise " : "",
			key != NULL ? key : "");
	if (interface->index != 0)
		limit = RTE_MIN(limit, interface->mtu + HW_PORT_MTU_OVERHEAD);
	if (limit < LINK_SMALLEST_MTU)
		return FAIL(EMSGSIZE, "interface %s has an MTU of %u: raise it to %u or more",
			    interface->name, interface->mtu,
			    LINK_SMALLEST_MTU - HW_PORT_MTU_OVERHEAD);
	link->max_mtu = RTE_MIN(limit, LINK_MAX_MTU);
	/* A real network may not carry jumbo frames, so there they have to be asked for. */
	link->default_mtu =
		is_in_memory ? link->max_mtu : RTE_MIN(link->max_mtu, LINK_STANDARD_MTU);
	return 0;
}

bool link_watch(struct link_end *end, int fd, uint32_t events, void *data)
{
	if (end->sleep_fd == end->alarm->fd) {
		int set = epoll_create1(EPOLL_CLOEXEC);

		if (set < 0)
			return false;
		end->sleep_fd = set;
		if (epoll_ctl(set, EPOLL_CTL_ADD, end->alarm->fd,
			      &(struct epoll_event){ .events = EPOLLIN }) != 0)
			return false;
	}
	return epoll_ctl(end->sleep_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = events, .data.ptr = data }) == 0;
}

bool link_fence_process(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

int link_end_open(struct link *link, unsigned int share, struct alarm *alarm,
		  struct soft_counters *counters, struct link_end **opened)
{
	struct link_end *end = allocate_cache_lines(RTE_MAX(link->ops->end_bytes, sizeof(*end)));

	*opened = link->ends[share] = end;
	if (end == NULL)
		return FAIL(ENOMEM, "no memory for a share's end of the link");
	*end = (struct link_end){ .link = link,
				  .share = share,
				  .sleep_fd = alarm->fd,
				  .alarm = alarm,
				  .counters = counters,
				  .pool = link->pool };
	return link->ops->open_end != NULL ? link->ops->open_end(end) : 0;
}

void link_end_close(struct link_end *end)
{
	if (end == NULL)
		return;
	if (end->link->ops->close_end != NULL)
		end->link->ops->close_end(end);
	if (end->sleep_fd != end->alarm->fd)
		close(end->sleep_fd);
	free(end);
}

bool link_is_up(const struct link *link)
{
	return interface_is_up(&link->interface) &&
	       (link->ops->is_up == NULL || link->ops->is_up(link));
}

/* A driver's own call would leave the interface promiscuous after we have gone. */
static void be_promiscuous(const struct link *link, bool wanted)
{
	if (link->interface.index != 0)
		interface_filter(&link->interface, PACKET_MR_PROMISC, NULL, wanted);
	else if (link->ops->set_promiscuous != NULL)
		link->ops->set_promiscuous(link, wanted);
}

/*
 * It asks for all multicast, and later for each group, as a virtual function may ignore the first.
 */
int link_adopt_mac(struct link *link, const struct rte_ether_addr *own)
{
	if (!link->was_given_mac && rte_is_valid_assigned_ether_addr(own))
		link->mac = *own;
	link->is_promiscuous = !rte_is_same_ether_addr(own, &link->mac);
	int error = interface_claim_mac(&link->interface, &link->mac);

	if (error == 0 && link->is_promiscuous)
		be_promiscuous(link, true);
	if (error == 0 && link->interface.index != 0)
		interface_filter(&link->interface, PACKET_MR_ALLMULTI, NULL, true);
	return error;
}

void link_take_all_unicast(struct link *link, bool wanted)
{
	if (link->is_promiscuous || wanted == link->takes_all_unicast)
		return;
	link->takes_all_unicast = wanted;
	be_promiscuous(link, wanted);
}

static void tell_of_group(struct link *link, const struct rte_ether_addr *mac, bool is_joined)
{
	if (link->interface.index != 0)
		interface_filter(&link->interface, PACKET_MR_MULTICAST, mac, is_joined);
	else if (link->ops->set_groups != NULL)
		link->ops->set_groups(link);
}

static uint32_t place_of(const struct link_groups *groups, const struct rte_ether_addr *mac)
{
	uint32_t place = 0;

	while (place < groups->count && !rte_is_same_ether_addr(&groups->macs[place], mac))
		place++;
	return place;
}

void link_join(struct link *link, const struct rte_ether_addr *mac)
{
	struct link_groups *groups = &link->groups;
	uint32_t place = place_of(groups, mac);

	if (place == LINK_MAX_GROUPS || !rte_is_multicast_ether_addr(mac) ||
	    groups->users[place]++ > 0)
		return;
	groups->macs[groups->count++] = *mac;
	tell_of_group(link, mac, true);
}

void link_leave(struct link *link, const struct rte_ether_addr *mac)
{
	struct link_groups *groups = &link->groups;
	uint32_t place = place_of(groups, mac);

	if (place == groups->count || --groups->users[place] > 0)
		return;
	groups->macs[place] = groups->macs[--groups->count];
	groups->users[place] = groups->users[groups->count];
	groups->users[groups->count] = 0;
	tell_of_group(link, mac, false);
}
