/* SPDX-License-Identifier: BSD-3-Clause */
/* spread: how evenly, and how fast, a QP group deals UDP flows to its receive children. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "../process.h"
#include "../report.h"
#include "../tests.h"
#include "local.h"

#define DEFAULT_FLOWS 1000
#define DEFAULT_CHILDREN 8
#define DEFAULT_SECONDS 0.2
#define SENDERS 2
#define WINDOW 64U
#define QKEY 0x51ce
#define FIRST_PORT 32768
#define PORTS 28232

struct packet {
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint32_t flow;
	uint32_t round;
};

struct flow {
	uint32_t address;
	uint16_t port;
	uint32_t rounds;
	uint32_t child;
};

struct child {
	struct sluice_qpg_rx *rx;
	uint32_t flows;
};

struct spread {
	struct local *local;
	struct sluice_qpg_attr attr;
	struct sluice_qpg *group;
	struct sluice_qp *senders[SENDERS]; /* transmit children, or else one plain QP */
	struct sluice_ah *to_self;
	struct child *children;
	struct flow *flows;
	uint32_t flow_count;
	uint32_t parent;
};

/* Random clients of one server, with the ports that Linux gives them. */
static void choose_flows(struct spread *spread)
{
	uint64_t seed = spread->local->options->seed;
	unsigned short state[3] = { 1, (unsigned short)seed, (unsigned short)(seed >> 16) };

	for (uint32_t i = 0; i < spread->flow_count; i++) {
		spread->flows[i].address = RTE_IPV4(198U, 18, 0, 0) + (nrand48(state) >> 14);
		spread->flows[i].port = FIRST_PORT + nrand48(state) % PORTS;
	}
}

static int send_window(struct spread *spread, uint32_t first, uint32_t count)
{
	struct sluice_qp *sender =
		spread->senders[spread->attr.tx_children > 0 ? first / WINDOW % SENDERS : 0];
	struct sluice_send requests[WINDOW];
	struct sluice_completion completion;
	struct packet packets[WINDOW];
	struct sluice_sge sges[WINDOW];

	for (uint32_t i = 0; i < count; i++) {
		const struct flow *flow = &spread->flows[first + i];

		packets[i] = (struct packet){
			.ip = { .version_ihl = RTE_IPV4_VHL_DEF,
				.total_length = RTE_BE16(sizeof(struct packet)),
				.next_proto_id = IPPROTO_UDP,
				.src_addr = rte_cpu_to_be_32(flow->address),
				.dst_addr = RTE_BE32(RTE_IPV4(203U, 0, 113, 1)) },
			.udp = { rte_cpu_to_be_16(flow->port), RTE_BE16(7) },
			.flow = first + i,
			.round = flow->rounds,
		};
		sges[i] = (struct sluice_sge){ &packets[i], sizeof(*packets), 0 };
		requests[i] = (struct sluice_send){
			.opcode = SLUICE_OP_SEND,
			.flags = SLUICE_SEND_INLINE | (i + 1 == count ? SLUICE_SEND_SIGNALED : 0),
			.sges = &sges[i],
			.sge_count = 1,
			.datagram = { spread->to_self, spread->parent, QKEY },
		};
	}
	if (local_post(sender, requests, count) != 0)
		return -1;
	return local_await(spread->local, &completion);
}

static int take_datagram(struct spread *spread, uint32_t child,
			 const struct sluice_qpg_datagram *datagram)
{
	const struct packet *packet = datagram->payload;

	if (datagram->length != sizeof(*packet) || packet->flow >= spread->flow_count)
		return fail("mismatch: a datagram arrived that was not sent");
	struct flow *flow = &spread->flows[packet->flow];

	if (flow->rounds == 0) {
		flow->child = child;
		spread->children[child].flows++;
	}
	if (flow->child != child || packet->round != flow->rounds++)
		return fail("mismatch: flow %u left its child, or its order", packet->flow);
	if (spread->attr.tx_children > 0 && datagram->source_qpn != spread->parent)
		return fail("mismatch: a transmit child did not send as its parent");
	return 0;
}

static int receive_window(struct spread *spread, uint32_t count)
{
	struct sluice_qpg_datagram datagrams[WINDOW];
	double deadline = 0;

	for (uint32_t taken = 0;;) {
		for (uint32_t child = 0; child < spread->attr.rx_children; child++) {
			int got = sluice_qpg_receive(spread->children[child].rx, datagrams, WINDOW);

			if (got < 0)
				return fail("cannot receive: %s", strerror(-got));
			for (int i = 0; i < got; i++, taken++) {
				if (take_datagram(spread, child, &datagrams[i]) != 0)
					return -1;
			}
		}
		if (taken >= count)
			return 0;
		if (local_idle(spread->local, &deadline) != 0)
			return -1;
	}
}

static int report(const struct spread *spread, double seconds)
{
	double even = (double)spread->flow_count / spread->attr.rx_children;
	double fewest = INFINITY, most = 0;

	for (uint32_t i = 0; i < spread->attr.rx_children; i++) {
		fewest = fmin(fewest, spread->children[i].flows);
		most = fmax(most, spread->children[i].flows);
	}
	bool by_device = spread->local->device.attr.capabilities & SLUICE_CAP_RSS;
	const struct field fields[] = {
		{ "spread_by", .text = by_device ? "device" : "library" },
		{ "flows", .number = spread->flow_count },
		{ "children", .number = spread->attr.rx_children },
		{ "fewest", .number = fewest },
		{ "most", .number = most },
		{ "from_even", .number = fmax(most - even, even - fewest) / even, .decimals = 3 },
		{ "msg_per_s",
		  .number = (double)spread->flow_count * spread->flows->rounds / seconds },
	};

	return report_fields(spread->local->options, fields, RTE_DIM(fields));
}

static int measure(struct spread *spread)
{
	double time = spread->local->options->time, started = seconds_now();

	/* Twice at least, to see each flow stay where it is. */
	while (spread->flows->rounds < 2 ||
	       seconds_now() - started < (time > 0 ? time : DEFAULT_SECONDS)) {
		for (uint32_t first = 0; first < spread->flow_count; first += WINDOW) {
			uint32_t count = RTE_MIN(spread->flow_count - first, WINDOW);

			if (send_window(spread, first, count) != 0 ||
			    receive_window(spread, count) != 0)
				return -1;
		}
	}
	return report(spread, seconds_now() - started);
}

static int create_senders(struct spread *spread)
{
	const struct device *device = &spread->local->device;
	struct sluice_qp_attr attr = { .send_cq = spread->local->cq,
				       .transport = SLUICE_TRANSPORT_UD,
				       .inline_bytes = sizeof(struct packet) };
	struct sluice_ah_attr self = { 0 };

	memcpy(self.mac, device->attr.mac, sizeof(self.mac));
	if (sluice_address_gid(device->handle, 0, &self.gid) != 0 ||
	    sluice_ah_create(device->pd, &self, &spread->to_self) != 0)
		return fail_to("address this device");
	for (uint32_t i = 0; i < spread->attr.tx_children; i++) {
		if (sluice_qpg_tx_create(spread->group, &attr, &spread->senders[i]) != 0)
			return fail_to("make a transmit child");
	}
	if (spread->attr.tx_children == 0 &&
	    sluice_qp_create(device->pd, &attr, spread->senders) != 0)
		return fail_to("make a QP");
	return 0;
}

static int set_up(struct spread *spread)
{
	if (sluice_qpg_create(spread->local->device.pd, &spread->attr, &spread->group) != 0)
		return fail_to("make a QP group whose children are --qps");
	spread->parent = sluice_qp_number(sluice_qpg_parent(spread->group));
	spread->children = calloc(spread->attr.rx_children, sizeof(*spread->children));
	spread->flows = calloc(spread->flow_count, sizeof(*spread->flows));
	if (spread->children == NULL || spread->flows == NULL)
		return fail("out of memory");
	choose_flows(spread);
	for (uint32_t i = 0; i < spread->attr.rx_children; i++) {
		if (sluice_qpg_rx_create(spread->group, &(struct sluice_qpg_rx_attr){ .index = i },
					 &spread->children[i].rx) != 0)
			return fail_to("make a receive child");
	}
	if (create_senders(spread) != 0)
		return -1;
	return sluice_qpg_start(spread->group) != 0 ? fail_to("start the group") : 0;
}

static void tear_down(struct spread *spread)
{
	if (spread->group == NULL)
		return;
	sluice_qpg_stop(spread->group);
	for (uint32_t i = 0; spread->children != NULL && i < spread->attr.rx_children; i++) {
		sluice_qpg_rx_destroy(spread->children[i].rx);
	}
	for (uint32_t i = 0; i < SENDERS && spread->senders[i] != NULL; i++) {
		if (spread->attr.tx_children > 0)
			sluice_qpg_tx_destroy(spread->group, spread->senders[i]);
		else
			sluice_qp_destroy(spread->senders[i]);
	}
	sluice_ah_destroy(spread->to_self);
	sluice_qpg_destroy(spread->group);
}

int spread_run(struct local *local)
{
	const struct options *options = local->options;
	struct spread spread = {
		.local = local,
		.flow_count = options->flows != NOT_GIVEN ? options->flows : DEFAULT_FLOWS,
		.attr = { .rx_children =
				  options->qps != NOT_GIVEN ? options->qps : DEFAULT_CHILDREN,
			  .tx_children =
				  local->device.attr.capabilities & SLUICE_CAP_TSS ? SENDERS : 0,
			  .qkey = QKEY },
	};
	bool failed = set_up(&spread) != 0 || measure(&spread) != 0;

	tear_down(&spread);
	free(spread.children);
	free(spread.flows);
	return failed ? -1 : 0;
}
