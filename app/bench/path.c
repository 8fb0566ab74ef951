/* SPDX-License-Identifier: BSD-3-Clause */
#include "path.h"

#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "process.h"

#define QKEY 0x51cf
#define SMALLEST_MTU 256
#define SIZES 5 /* the MTU, and each half of it */
#define COPIES 8
#define DEPTH (2 * SIZES * COPIES)
#define ROUNDS 25
#define ROUND_SECONDS 0.02
/* With so many of one size and none of the next, chance is ruled out. */
#define CONVINCING 32

struct probe {
	struct device *device;
	struct channel *channel;
	uint32_t mtu;
	struct region region;
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_send_datagram peer;
	struct sluice_ah *ah;
	uint32_t arrived[SIZES];
};

static void post_receive(const struct probe *probe)
{
	struct sluice_sge sge = { probe->region.bytes + probe->mtu, SLUICE_GRH_BYTES + probe->mtu,
				  sluice_mr_lkey(probe->region.mr) };

	(void)sluice_post_recv(probe->qp, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 }, 1);
}

static int open_probe(struct probe *probe)
{
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD,
				       .flags = SLUICE_QP_SIGNAL_ALL,
				       .address_index = probe->channel->address_index,
				       .send_depth = DEPTH,
				       .recv_depth = DEPTH,
				       .qkey = QKEY };
	struct sluice_endpoint ours, theirs;

	if (region_create(&probe->region, probe->device, 2 * probe->mtu + SLUICE_GRH_BYTES,
			  SLUICE_ACCESS_LOCAL_WRITE) != 0)
		return -1;
	memset(&ours, 0, sizeof(ours));
	if (sluice_cq_create(probe->device->handle, &(struct sluice_cq_attr){ .depth = 2 * DEPTH },
			     &attr.send_cq) != 0)
		return fail_to("make a CQ");
	probe->cq = attr.send_cq;
	if (sluice_qp_create(probe->device->pd, &attr, &probe->qp) != 0 ||
	    sluice_qp_endpoint(probe->qp, &ours) != 0)
		return fail_to("make a QP to try the path with");
	for (int i = 0; i < DEPTH; i++)
		post_receive(probe);
	if (channel_send(probe->channel, MESSAGE_ENDPOINT, &ours, sizeof(ours)) != 0 ||
	    channel_receive(probe->channel, MESSAGE_ENDPOINT, &theirs, sizeof(theirs)) != 0)
		return -1;
	channel_steer(probe->channel, &theirs);
	struct sluice_ah_attr path = { .gid = theirs.gid, .address_index = attr.address_index };

	memcpy(path.mac, theirs.mac, sizeof(path.mac));
	if (sluice_ah_create(probe->device->pd, &path, &probe->ah) != 0)
		return fail_to("address the peer");
	probe->peer = (struct sluice_send_datagram){ probe->ah, theirs.qpn, QKEY };
	return 0;
}

/* A datagram that finds the queue full is as good as lost. */
static void send_sizes(const struct probe *probe, int copies)
{
	struct sluice_sge sge = { probe->region.bytes, 0, sluice_mr_lkey(probe->region.mr) };
	struct sluice_send send = {
		.opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1, .datagram = probe->peer
	};

	for (sge.length = probe->mtu; sge.length >= SMALLEST_MTU; sge.length /= 2) {
		for (int i = 0; i < copies; i++)
			(void)sluice_post_send(probe->qp, &send, 1);
	}
}

static void listen_for_a_round(struct probe *probe)
{
	double end = seconds_now() + ROUND_SECONDS;
	struct sluice_completion done;

	do {
		while (sluice_cq_poll(probe->cq, &done, 1) > 0) {
			if (done.status != SLUICE_SUCCESS || done.opcode != SLUICE_OP_RECV)
				continue;
			for (int size = 0; size < SIZES; size++)
				probe->arrived[size] +=
					done.length == SLUICE_GRH_BYTES + (probe->mtu >> size);
			post_receive(probe);
		}
	} while (probe->arrived[0] == 0 && seconds_now() < end && usleep(100) == 0);
}

/* If nothing gets through, the MTU is not to blame, and the test will say what is. */
static int judge(const struct probe *probe, const uint32_t arrived[SIZES])
{
	int size = 0;

	while (size < SIZES - 1 && arrived[size] == 0)
		size++;
	if (size == 0 || arrived[size] < CONVINCING)
		return 0;
	return fail("the path drops packets of MTU %u, and carries those of %u: give --mtu %u, or "
		    "raise the MTU of every hop",
		    probe->mtu, probe->mtu >> size, probe->mtu >> size);
}

static int try_path(struct probe *probe)
{
	uint32_t theirs[SIZES];

	for (int round = 0; round < ROUNDS; round++) {
		send_sizes(probe, round == 0 ? 1 : COPIES);
		listen_for_a_round(probe);
		if (channel_send(probe->channel, MESSAGE_ARRIVED, probe->arrived,
				 sizeof(probe->arrived)) != 0 ||
		    channel_receive(probe->channel, MESSAGE_ARRIVED, theirs, sizeof(theirs)) != 0)
			return -1;
		if (probe->arrived[0] > 0 && theirs[0] > 0)
			return 0;
	}
	return judge(probe, probe->arrived) != 0 ? -1 : judge(probe, theirs);
}

int path_check(struct device *device, struct channel *channel, uint32_t mtu)
{
	struct probe probe = { .device = device, .channel = channel, .mtu = mtu };
	int status = open_probe(&probe) == 0 ? try_path(&probe) : -1;

	sluice_qp_destroy(probe.qp);
	sluice_ah_destroy(probe.ah);
	sluice_cq_destroy(probe.cq);
	region_destroy(&probe.region);
	return status;
}
