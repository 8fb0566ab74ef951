/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * port=[net_af_packet0,...], on packet sockets of our own. DPDK's driver sends through a ring, in
 * which the kernel tries a frame that a veth's peer refuses for ever, and sends none behind it.
 *
 * Each share has a socket, which receives into a TPACKET_V2 ring and sends with sendmmsg().
 */
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "dpdk_port.h"
#include "log.h"

#define DEFAULT_SLOTS 1024
#define MOST_SLOTS (1U << 18)
#define STANDARD_SLOT_BYTES 2048
#define SLOTS_AT_LEAST_PER_BLOCK 4
#define SPEED_MBPS 10000 /* what DPDK's driver reports */

struct af_packet {
	struct port_owner owner; /* of DPDK's own port of that name, which stays stopped */
	struct tpacket_req shape;
	uint32_t bypasses_qdisc;
	uint32_t fanout;
	uint64_t drops;
};

struct af_packet_end {
	struct link_end base;
	int socket;
	uint8_t *ring; /* or NULL */
	uint32_t next; /* the offset of the slot to read */
	const struct tpacket_req *shape;
};

static size_t ring_bytes(const struct tpacket_req *shape)
{
	return (size_t)shape->tp_block_size * shape->tp_block_nr;
}

static int read_arguments(const char *arguments, const struct interface *interface,
			  struct af_packet *port)
{
	uint32_t slots = DEFAULT_SLOTS, needless;
	struct devargs *args;
	int error = devargs_parse(arguments, &args);

	if (error != 0)
		return error;
	devargs_text(args, "iface");
	devargs_number(args, "framecnt", 1, MOST_SLOTS, &slots);
	devargs_number(args, "qdisc_bypass", 0, 1, &port->bypasses_qdisc);
	/* The shares and the interface's MTU settle these. */
	devargs_number(args, "qpairs", 1, UINT32_MAX, &needless);
	devargs_number(args, "framesz", 1, UINT32_MAX, &needless);
	devargs_number(args, "blocksz", 1, UINT32_MAX, &needless);
	error = devargs_finish(args);
	devargs_free(args);
	uint32_t slot = interface->mtu > RTE_ETHER_MTU ? LINK_FRAME_BYTES : STANDARD_SLOT_BYTES;
	uint32_t block = RTE_ALIGN_CEIL(SLOTS_AT_LEAST_PER_BLOCK * slot, (uint32_t)getpagesize());
	uint32_t blocks = (slots - 1) / (block / slot) + 1;

	port->shape = (struct tpacket_req){ .tp_block_size = block,
					    .tp_block_nr = blocks,
					    .tp_frame_size = slot,
					    .tp_frame_nr = blocks * (block / slot) };
	return error;
}

static bool set_option(int socket, int name, uint32_t value)
{
	return setsockopt(socket, SOL_PACKET, name, &value, sizeof(value)) == 0;
}

/* The kernel deals flows among the sockets of a group, whose number the first one draws. */
static bool join_fanout(struct af_packet *port, int socket, bool is_first)
{
	const uint32_t mode = PACKET_FANOUT_HASH | (is_first ? PACKET_FANOUT_FLAG_UNIQUEID : 0);

	return set_option(socket, PACKET_FANOUT, mode << 16 | (port->fanout & UINT16_MAX)) &&
	       getsockopt(socket, SOL_PACKET, PACKET_FANOUT, &port->fanout,
			  &(socklen_t){ sizeof(port->fanout) }) == 0;
}

static bool open_socket(struct af_packet_end *end, const struct link *link)
{
	struct af_packet *port = link->state;
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = rte_cpu_to_be_16(ETH_P_ALL),
				       .sll_ifindex = (int)link->interface.index };

	/* With no protocol, it receives nothing until it is bound. */
	end->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	end->shape = &port->shape;
	if (end->socket < 0 || !set_option(end->socket, PACKET_VERSION, TPACKET_V2) ||
	    !set_option(end->socket, PACKET_QDISC_BYPASS, port->bypasses_qdisc) ||
	    setsockopt(end->socket, SOL_PACKET, PACKET_RX_RING, &port->shape, sizeof(port->shape)))
		return false;
	void *ring = mmap(NULL, ring_bytes(&port->shape), PROT_READ | PROT_WRITE, MAP_SHARED,
			  end->socket, 0);

	if (ring == MAP_FAILED)
		return false;
	end->ring = ring;
	return bind(end->socket, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       (link->shares == 1 || join_fanout(port, end->socket, end->base.share == 0));
}

static int af_packet_open(struct link *link, const char *spec, struct devargs *args __rte_unused)
{
	const struct port_name named = port_look_up(spec);
	struct af_packet *port = link->state;
	int error = interface_open(&link->interface, named.name, named.arguments);

	if (error == 0 && link->interface.index == 0)
		return FAIL(EINVAL, "%s: name its interface, as port=[%s,iface=eth1]", named.name,
			    named.name);
	link->has_path = true;
	if (error == 0)
		error = port_own(&port->owner, named.id);
	if (error == 0)
		error = link_limit_mtu(link, LINK_MAX_MTU, NULL, false);
	if (error == 0)
		error = link_adopt_mac(link, &link->interface.mac);
	return error != 0 ? error : read_arguments(named.arguments, &link->interface, port);
}

static void af_packet_close(struct link *link)
{
	port_disown(&((struct af_packet *)link->state)->owner);
}

/* The frames that have found a ring full. */
static uint64_t af_packet_drops(struct link *link)
{
	struct af_packet *port = link->state;

	for (unsigned int i = 0; i < link->shares; i++) {
		struct tpacket_stats since;

		if (getsockopt(((struct af_packet_end *)link->ends[i])->socket, SOL_PACKET,
			       PACKET_STATISTICS, &since, &(socklen_t){ sizeof(since) }) == 0)
			port->drops += since.tp_drops;
	}
	return port->drops;
}

static uint32_t af_packet_speed_mbps(const struct link *link __rte_unused)
{
	return SPEED_MBPS;
}

static unsigned int af_packet_send(struct link_end *base, struct rte_mbuf **frames,
				   unsigned int count, uint64_t now __rte_unused)
{
	const struct af_packet_end *end = (struct af_packet_end *)base;
	struct mmsghdr messages[BURST_FRAMES];
	struct iovec parts[BURST_FRAMES];
	unsigned int done = 0;

	count = RTE_MIN(count, (unsigned int)BURST_FRAMES);
	for (unsigned int i = 0; i < count; i++) {
		parts[i] =
			(struct iovec){ rte_pktmbuf_mtod(frames[i], void *), frames[i]->data_len };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	while (done < count) {
		int sent = sendmmsg(end->socket, messages + done, count - done, 0);

		if (sent < 0 && errno == EAGAIN)
			break;
		if (sent < 0 && errno == EMSGSIZE) {
			end->base.counters->drop_too_long_to_send++;
			LOG_FAILURE_SELDOM(EMSGSIZE,
					   "the interface's MTU no longer carries frames of %u "
					   "bytes: raise it again",
					   frames[done]->data_len);
		} else if (sent < 0) {
			end->base.counters->drop_by_port++;
		}
		done += RTE_MAX(sent, 1);
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}

static struct tpacket2_hdr *filled_slot(const struct af_packet_end *end)
{
	struct tpacket2_hdr *slot = (struct tpacket2_hdr *)(end->ring + end->next);

	return __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER ? slot : NULL;
}

static void give_back(struct af_packet_end *end, struct tpacket2_hdr *slot)
{
	const struct tpacket_req *shape = end->shape;
	uint32_t left = shape->tp_block_size - end->next % shape->tp_block_size;

	__atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
	end->next += left < 2 * shape->tp_frame_size ? left : shape->tp_frame_size;
	if (end->next == ring_bytes(shape))
		end->next = 0;
}

/* The kernel has taken any tag out, and the device wants the frame as it was on the wire. */
static void copy_frame(const struct tpacket2_hdr *slot, struct rte_mbuf *frame)
{
	const size_t macs = (size_t)2 * RTE_ETHER_ADDR_LEN;
	const uint8_t *from = (const uint8_t *)slot + slot->tp_mac;
	uint8_t *to = rte_pktmbuf_mtod(frame, uint8_t *);
	const rte_be16_t tag[] = { rte_cpu_to_be_16(slot->tp_vlan_tpid),
				   rte_cpu_to_be_16(slot->tp_vlan_tci) };
	size_t tag_bytes = slot->tp_status & TP_STATUS_VLAN_VALID ? sizeof(tag) : 0;

	memcpy(to, from, macs);
	memcpy(to + macs, tag, sizeof(tag));
	memcpy(to + macs + tag_bytes, from + macs, slot->tp_snaplen - macs);
	frame->pkt_len = frame->data_len = slot->tp_snaplen + tag_bytes;
}

static unsigned int af_packet_receive(struct link_end *base, struct rte_mbuf **frames,
				      uint64_t now __rte_unused)
{
	struct af_packet_end *end = (struct af_packet_end *)base;
	struct tpacket2_hdr *slot;
	unsigned int count = 0;

	for (int i = 0; i < BURST_FRAMES && (slot = filled_slot(end)) != NULL; i++) {
		if (slot->tp_snaplen < slot->tp_len) {
			end->base.counters->drop_too_long_to_receive++;
		} else if (slot->tp_snaplen < RTE_ETHER_HDR_LEN) {
			end->base.counters->drop_malformed++;
		} else {
			frames[count] = rte_pktmbuf_alloc(end->base.pool);
			if (frames[count] == NULL)
				break;
			copy_frame(slot, frames[count++]);
		}
		give_back(end, slot);
	}
	return count;
}

static bool af_packet_ask_for_wake_ups(struct link_end *base, uint64_t now __rte_unused,
				       uint64_t *until __rte_unused)
{
	const struct af_packet_end *end = (struct af_packet_end *)base;
	int error;

	/* An interface that goes down leaves an error, which would end every sleep. */
	(void)getsockopt(end->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	return link_fence_process();
}

static bool af_packet_has_work(struct link_end *base, uint64_t now __rte_unused)
{
	return filled_slot((struct af_packet_end *)base) != NULL;
}

static int af_packet_open_end(struct link_end *base)
{
	struct af_packet_end *end = (struct af_packet_end *)base;
	const struct interface *interface = &base->link->interface;

	if (!open_socket(end, base->link) || !link_watch(base, end->socket, EPOLLIN, NULL))
		return FAIL(errno, "cannot open a packet socket on %s (%s)%s", interface->name,
			    strerror(errno),
			    interface_is_up(interface) ? "" : ": set the interface up");
	return 0;
}

static void af_packet_close_end(struct link_end *base)
{
	const struct af_packet_end *end = (struct af_packet_end *)base;

	if (end->ring != NULL)
		munmap(end->ring, ring_bytes(end->shape));
	if (end->socket >= 0)
		close(end->socket);
}

const struct link_ops af_packet_link_ops = {
	.driver = "net_af_packet",
	.state_bytes = sizeof(struct af_packet),
	.end_bytes = sizeof(struct af_packet_end),
	.open = af_packet_open,
	.close = af_packet_close,
	.open_end = af_packet_open_end,
	.close_end = af_packet_close_end,
	.send = af_packet_send,
	.receive = af_packet_receive,
	.ask_for_wake_ups = af_packet_ask_for_wake_ups,
	.has_work = af_packet_has_work,
	.speed_mbps = af_packet_speed_mbps,
	.drops = af_packet_drops,
};
