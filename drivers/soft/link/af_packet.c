/* SPDX-License-Identifier: BSD-3-Clause */
/* A socket for each share, which receives into a TPACKET_V2 ring and sends with sendmmsg(). */
#include "link/af_packet.h"

#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "counters.h"
#include "devargs.h"
#include "link/alarm.h"
#include "link/pool.h"
#include "link/port.h"
#include "log.h"

#define DEFAULT_SLOTS 1024
#define MOST_SLOTS (1U << 18)
#define STANDARD_SLOT_BYTES 2048
#define SLOTS_AT_LEAST_PER_BLOCK 4

struct af_packet_end {
	int socket __rte_cache_aligned;
	int epoll;
	uint8_t *ring; /* or NULL */
	uint32_t next; /* the offset of the slot to read */
	const struct tpacket_req *shape;
	struct rte_mempool *pool;
	struct soft_counters *counters;
};

struct af_packet {
	struct tpacket_req shape;
	uint32_t bypasses_qdisc;
	uint32_t fanout;
	uint64_t drops;
	uint16_t count;
	struct af_packet_end ends[];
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
	uint32_t slot = interface->mtu > RTE_ETHER_MTU ? POOL_FRAME_BYTES : STANDARD_SLOT_BYTES;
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

static bool open_socket(struct af_packet *port, unsigned int index, uint16_t shares)
{
	struct af_packet_end *end = &port->ends[port->count++];
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = rte_cpu_to_be_16(ETH_P_ALL),
				       .sll_ifindex = (int)index };

	/* With no protocol, it receives nothing until it is bound. */
	*end = (struct af_packet_end){ .socket = socket(AF_PACKET,
							SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
				       .epoll = -1,
				       .shape = &port->shape };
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
	       (shares == 1 || join_fanout(port, end->socket, port->count == 1));
}

int af_packet_open(const struct interface *interface, const char *arguments, uint16_t shares,
		   struct af_packet **opened)
{
	struct af_packet *port =
		aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*port) + shares * sizeof(port->ends[0]));

	*opened = port;
	if (port == NULL)
		return FAIL(ENOMEM, "no memory for the port on %s", interface->name);
	*port = (struct af_packet){ 0 };
	int error = read_arguments(arguments, interface, port);

	while (error == 0 && port->count < shares) {
		if (!open_socket(port, interface->index, shares))
			error = FAIL(errno, "cannot open a packet socket on %s (%s)%s",
				     interface->name, strerror(errno),
				     interface_is_up(interface) ? "" : ": set the interface up");
	}
	return error;
}

void af_packet_close(struct af_packet *port)
{
	for (unsigned int i = 0; port != NULL && i < port->count; i++) {
		if (port->ends[i].ring != NULL)
			munmap(port->ends[i].ring, ring_bytes(&port->shape));
		if (port->ends[i].socket >= 0)
			close(port->ends[i].socket);
	}
	free(port);
}

uint64_t af_packet_drops(struct af_packet *port)
{
	for (unsigned int i = 0; i < port->count; i++) {
		struct tpacket_stats since;

		if (getsockopt(port->ends[i].socket, SOL_PACKET, PACKET_STATISTICS, &since,
			       &(socklen_t){ sizeof(since) }) == 0)
			port->drops += since.tp_drops;
	}
	return port->drops;
}

static unsigned int af_packet_send(void *opaque, struct rte_mbuf **frames, unsigned int count)
{
	const struct af_packet_end *end = opaque;
	struct mmsghdr messages[BACKEND_BURST];
	struct iovec parts[BACKEND_BURST];
	unsigned int done = 0;

	count = RTE_MIN(count, (unsigned int)BACKEND_BURST);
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
			end->counters->drop_too_long_to_send++;
			LOG_FAILURE_SELDOM(EMSGSIZE,
					   "the interface's MTU no longer carries frames of %u "
					   "bytes: raise it again",
					   frames[done]->data_len);
		} else if (sent < 0) {
			end->counters->drop_by_port++;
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

static unsigned int af_packet_receive(void *opaque, struct rte_mbuf *frames[BACKEND_BURST])
{
	struct af_packet_end *end = opaque;
	struct tpacket2_hdr *slot;
	unsigned int count = 0;

	for (int i = 0; i < BACKEND_BURST && (slot = filled_slot(end)) != NULL; i++) {
		if (slot->tp_snaplen < slot->tp_len) {
			end->counters->drop_too_long_to_receive++;
		} else if (slot->tp_snaplen < RTE_ETHER_HDR_LEN) {
			end->counters->drop_malformed++;
		} else {
			frames[count] = rte_pktmbuf_alloc(end->pool);
			if (frames[count] == NULL)
				break;
			copy_frame(slot, frames[count++]);
		}
		give_back(end, slot);
	}
	return count;
}

static enum peer_state af_packet_peer_state(void *opaque __rte_unused,
					    const struct rte_ether_addr *mac __rte_unused)
{
	return PEER_UNKNOWN;
}

static bool af_packet_ask_for_wake_ups(void *opaque)
{
	const struct af_packet_end *end = opaque;
	int error;

	/* An interface that goes down leaves an error, which would end every sleep. */
	(void)getsockopt(end->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static bool af_packet_has_work(void *opaque)
{
	return filled_slot(opaque) != NULL;
}

static int af_packet_sleep_fd(const void *opaque)
{
	return ((const struct af_packet_end *)opaque)->epoll;
}

static int af_packet_open_end(const struct port *port, unsigned int share, struct alarm *alarm,
			      struct soft_counters *counters, void **opened)
{
	struct af_packet_end *end = &port->af_packet->ends[share];
	struct epoll_event readable = { .events = EPOLLIN };

	*opened = end;
	end->pool = port->pool;
	end->counters = counters;
	end->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (end->epoll < 0 || epoll_ctl(end->epoll, EPOLL_CTL_ADD, alarm->fd, &readable) != 0 ||
	    epoll_ctl(end->epoll, EPOLL_CTL_ADD, end->socket, &readable) != 0)
		return FAIL(errno, "cannot watch the packet socket: %s", strerror(errno));
	return 0;
}

static void af_packet_close_end(void *opaque)
{
	const struct af_packet_end *end = opaque;

	if (end != NULL && end->epoll >= 0)
		close(end->epoll);
}

const struct backend_ops af_packet_ops = {
	.open = af_packet_open_end,
	.close = af_packet_close_end,
	.send = af_packet_send,
	.receive = af_packet_receive,
	.peer_state = af_packet_peer_state,
	.ask_for_wake_ups = af_packet_ask_for_wake_ups,
	.has_work = af_packet_has_work,
	.sleep_fd = af_packet_sleep_fd,
};
