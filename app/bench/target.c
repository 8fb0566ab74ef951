/* SPDX-License-Identifier: BSD-3-Clause */
/* target: one passive RC QP and one region, for a peer that is set up by hand. */
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include <rte_ether.h>

#include "device.h"
#include "flush.h"
#include "process.h"
#include "report.h"
#include "tests.h"

#define RECEIVES 256
#define LEAST_RECEIVE_BYTES (1 << 20)
#define POLLS_BETWEEN_CHECKS 1024
#define EVENT_SECONDS 0.05

struct target {
	struct device device;
	struct region region;
	struct region inbox;        /* every SEND lands here, so that none changes the region */
	struct sluice_neigh *neigh; /* answers ARP, neighbour discovery and ping */
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	uint64_t size;
	uint64_t received;
	uint64_t errors;
};

static int read_peer(const struct options *options, struct sluice_endpoint *peer)
{
	struct rte_ether_addr mac;

	if (options->peer == NULL || options->peer_mac == NULL || options->peer_qpn == NOT_GIVEN)
		return fail("target needs --peer, --peer-mac and --peer-qpn");
	if (rte_ether_unformat_addr(options->peer_mac, &mac) != 0)
		return fail("--peer-mac takes an address like 02:00:00:00:00:02, not \"%s\"",
			    options->peer_mac);
	if (sluice_gid_parse(options->peer, &peer->gid) != 0)
		return fail("--peer takes an IPv4 or IPv6 address, not \"%s\"", options->peer);
	if (options->size == ALL_SIZES || options->size == 0)
		return fail("the --size of target is its region's, such as 64k");
	if (!device_has_wire(options))
		return fail("target needs a wire: give --port, or a card as --device");
	memcpy(peer->mac, mac.addr_bytes, sizeof(peer->mac));
	peer->qpn = (uint32_t)options->peer_qpn;
	peer->psn = options->peer_psn != NOT_GIVEN ? (uint32_t)options->peer_psn : 0;
	return 0;
}

static int post_receive(struct target *target)
{
	struct sluice_sge sge = { target->inbox.bytes, (uint32_t)target->inbox.length,
				  sluice_mr_lkey(target->inbox.mr) };
	struct sluice_recv request = { .sges = &sge, .sge_count = 1 };
	int posted = sluice_post_recv(target->qp, &request, 1);

	return posted == 1 ? 0 : fail("cannot post a receive: %s", strerror(-posted));
}

/* Only a file can persist. */
static int create_region(struct target *target, uint32_t access, const char *folder)
{
	if (folder != NULL)
		return region_create_in_file(&target->region, &target->device, target->size, access,
					     folder);
	return region_create(&target->region, &target->device, target->size,
			     access & ~SLUICE_ACCESS_FLUSH_PERSISTENCE);
}

static int set_up(struct target *target, const struct options *options,
		  const struct sluice_endpoint *peer)
{
	const struct transport *transport = &transports[transport_find(options->transport)];
	struct sluice_cq_attr cq_attr = { .flags = SLUICE_CQ_SINGLE_THREADED };
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_SINGLE_THREADED,
				       .transport = transport->sender,
				       .recv_depth = RECEIVES,
				       .access = SLUICE_ACCESS_REMOTE_WRITE };
	struct sluice_qp_params params = { .mask = options->mtu != NOT_GIVEN ? SLUICE_QP_PARAM_MTU
									     : 0,
					   .mtu = (uint32_t)options->mtu };
	struct device *device = &target->device;

	if (device_open(device, options, NULL, true) != 0 || device_wait_link(device, options) != 0)
		return -1;
	if (transport->reliable && (device->attr.capabilities & SLUICE_CAP_ATOMIC))
		attr.access |= SLUICE_ACCESS_REMOTE_ATOMIC;
	if (transport->reliable)
		attr.access |= SLUICE_ACCESS_REMOTE_READ | flush_rights(device);
	if (create_region(target, attr.access, options->folder) != 0 ||
	    region_create(&target->inbox, device,
			  RTE_MAX(target->size, (uint64_t)LEAST_RECEIVE_BYTES),
			  SLUICE_ACCESS_LOCAL_WRITE) != 0)
		return -1;
	if (sluice_neigh_create(device->handle, NULL, &target->neigh) != 0)
		return fail_to("answer ARP");
	if (sluice_cq_create(device->handle, &cq_attr, &target->cq) != 0)
		return fail_to("make a CQ");
	attr.send_cq = target->cq;
	if (sluice_qp_create(device->pd, &attr, &target->qp) != 0)
		return fail_to("make a QP");
	for (int i = 0; i < RECEIVES; i++) {
		if (post_receive(target) != 0)
			return -1;
	}
	return sluice_qp_connect(target->qp, peer, &params) != 0 ? fail_to("connect the QP") : 0;
}

static int announce(const struct target *target, bool json)
{
	struct sluice_endpoint ours;
	struct rte_ether_addr address;
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	if (sluice_qp_endpoint(target->qp, &ours) != 0)
		return fail_to("describe the QP");
	memcpy(address.addr_bytes, ours.mac, sizeof(ours.mac));
	(void)snprintf(mac, sizeof(mac), "%02x:%02x:%02x:%02x:%02x:%02x",
		       RTE_ETHER_ADDR_BYTES(&address));
	(void)fprintf(report_stream(),
		      "{\"mac\": \"%s\", \"qpn\": %u, \"psn\": %u, \"addr\": %" PRIuPTR
		      ", \"rkey\": %u, \"length\": %" PRIu64 "}\n",
		      mac, ours.qpn, ours.psn, (uintptr_t)target->region.bytes,
		      sluice_mr_rkey(target->region.mr), target->size);
	if (report_flush() != 0)
		return -1;
	if (!json)
		(void)fputs("Serving until interrupted\n", stderr);
	return 0;
}

static int take_completions(struct target *target)
{
	struct sluice_completion completions[POLL_BURST];
	int polled = sluice_cq_poll(target->cq, completions, POLL_BURST);

	if (polled < 0)
		return fail("cannot poll: %s", strerror(-polled));
	for (int i = 0; i < polled; i++) {
		if (completions[i].status == SLUICE_SUCCESS) {
			target->received++;
			if (post_receive(target) != 0)
				return -1;
		} else if (completions[i].status != SLUICE_FLUSHED) {
			target->errors++;
			note_failure("a receive failed: %s",
				     sluice_status_text(completions[i].status));
		}
	}
	return 0;
}

/* After an error the QP stays as the standard leaves it, for the peer to see. */
static void take_events(struct target *target)
{
	struct sluice_event event;

	while (sluice_event_poll(target->device.handle, &event) > 0) {
		if (!event_is_error(&event))
			continue;
		target->errors++;
		note_failure("%s; start target again for a new QP", sluice_event_text(event.type));
	}
}

static int serve(struct target *target, double seconds)
{
	double now = seconds_now(), end = now + seconds, next_events = now;

	while (stop_signal == 0 && now < end) {
		for (int i = 0; i < POLLS_BETWEEN_CHECKS; i++) {
			if (take_completions(target) != 0)
				return -1;
		}
		sluice_neigh_poll(target->neigh);
		sched_yield();
		now = seconds_now();
		if (now > next_events) {
			take_events(target);
			next_events = now + EVENT_SECONDS;
		}
	}
	take_events(target);
	(void)fprintf(stderr, "Received %" PRIu64 " messages, %" PRIu64 " errors\n",
		      target->received, target->errors);
	return target->errors > 0 ? -1 : 0;
}

int target_run(const struct options *options)
{
	struct target target = { .size = options->size != NOT_GIVEN ? options->size
								    : options->test->default_size };
	struct sluice_endpoint peer = { 0 };
	bool failed = read_peer(options, &peer) != 0 || set_up(&target, options, &peer) != 0 ||
		      announce(&target, options->json) != 0 ||
		      serve(&target, options->time > 0 ? options->time : INFINITY) != 0;

	sluice_qp_destroy(target.qp);
	sluice_cq_destroy(target.cq);
	sluice_neigh_destroy(target.neigh);
	region_destroy(&target.inbox);
	region_destroy(&target.region);
	return device_close(&target.device) != 0 || failed ? -1 : 0;
}
