/* SPDX-License-Identifier: BSD-3-Clause */
#include "gsi.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "deadline.h"
#include "sluice_internal.h"

#define BURST 16
#define DRAIN_MS 1000
#define DRAIN_STEP_MICROSECONDS 100

static void post_receive(struct gsi *gsi, uint64_t slot)
{
	struct sluice_sge sge = { gsi->buffers->in[slot], sizeof(gsi->buffers->in[slot]),
				  sluice_mr_lkey(gsi->mr) };

	sluice_post_recv(gsi->qp, &(struct sluice_recv){ .id = slot, .sges = &sge, .sge_count = 1 },
			 1);
}

static void post_all_receives(struct gsi *gsi)
{
	for (uint64_t slot = 0; slot < GSI_DEPTH; slot++)
		post_receive(gsi, slot);
}

int gsi_open(struct gsi *gsi, struct sluice_device *device, uint32_t share)
{
	struct sluice_cq_attr cq = { .depth = GSI_DEPTH, .share = share };
	uint32_t index = 0;
	struct sluice_gid gid;

	/* Any address will do: each message names its own. */
	while (index < SLUICE_MAX_ADDRESSES && sluice_address_gid(device, index, &gid) != 0)
		index++;
	gsi->device = device;
	gsi->buffers = class_needs_dpdk_memory(device) ? rte_zmalloc(NULL, sizeof(*gsi->buffers), 0)
						       : calloc(1, sizeof(*gsi->buffers));
	if (gsi->buffers == NULL)
		return FAIL(ENOMEM, "no memory for the buffers of QP 1");
	int error = sluice_pd_create(device, &gsi->pd);

	if (error == 0)
		error = sluice_mr_register(gsi->pd, gsi->buffers, sizeof(*gsi->buffers),
					   SLUICE_ACCESS_LOCAL_WRITE, &gsi->mr);
	if (error == 0)
		error = sluice_cq_create(device, &cq, &gsi->send_cq);
	if (error == 0)
		error = sluice_cq_create(device, &cq, &gsi->recv_cq);
	struct sluice_qp_attr qp = { .send_cq = gsi->send_cq,
				     .recv_cq = gsi->recv_cq,
				     .transport = SLUICE_TRANSPORT_UD,
				     .flags = SLUICE_QP_GSI | SLUICE_QP_SIGNAL_ALL,
				     .address_index = index % SLUICE_MAX_ADDRESSES,
				     .send_depth = GSI_DEPTH,
				     .recv_depth = GSI_DEPTH };

	if (error == 0)
		error = sluice_qp_create(gsi->pd, &qp, &gsi->qp);
	if (error == 0)
		post_all_receives(gsi);
	return error;
}

/* A device may stop the QP for a datagram that is too long, and anyone can send one. */
static void restart(struct gsi *gsi)
{
	if (sluice_qp_modify(gsi->qp, SLUICE_QP_RESET, NULL) != 0)
		return;
	gsi->completed = gsi->sent;
	if (sluice_qp_connect(gsi->qp, NULL, NULL) == 0)
		post_all_receives(gsi);
}

static int reap_sends(struct gsi *gsi)
{
	struct sluice_completion done[BURST];
	int count = sluice_cq_poll(gsi->send_cq, done, BURST);
	bool failed = false;

	for (int i = 0; i < count; i++) {
		gsi->completed++;
		failed |= done[i].status != SLUICE_SUCCESS;
	}
	if (failed)
		restart(gsi);
	return count;
}

int gsi_close(struct gsi *gsi)
{
	uint64_t deadline = deadline_in(DRAIN_MS);
	int error = 0;

	while (gsi->completed != gsi->sent && !deadline_passed(deadline) && reap_sends(gsi) >= 0)
		usleep(DRAIN_STEP_MICROSECONDS);
	gsi->completed = gsi->sent;
	DESTROY_PART(error, sluice_qp_destroy, gsi->qp);
	DESTROY_PART(error, sluice_cq_destroy, gsi->recv_cq);
	DESTROY_PART(error, sluice_cq_destroy, gsi->send_cq);
	DESTROY_PART(error, sluice_mr_deregister, gsi->mr);
	DESTROY_PART(error, sluice_pd_destroy, gsi->pd);
	if (error != 0 || gsi->buffers == NULL)
		return error;
	if (class_needs_dpdk_memory(gsi->device))
		rte_free(gsi->buffers);
	else
		free(gsi->buffers);
	gsi->buffers = NULL;
	return 0;
}

void gsi_send(struct gsi *gsi, const struct cm_peer *peer, const struct cm_message *message)
{
	struct sluice_ah_attr path = { .gid = peer->gid, .address_index = peer->address_index };
	struct cm_message versioned = *message;
	struct sluice_ah *ah;

	if (gsi->sent != gsi->completed)
		reap_sends(gsi);
	memcpy(path.mac, peer->mac, sizeof(path.mac));
	if (gsi->sent - gsi->completed == GSI_DEPTH || sluice_ah_create(gsi->pd, &path, &ah) != 0)
		return;
	struct sluice_sge sge = { gsi->buffers->out[gsi->sent % GSI_DEPTH], CM_MAD_BYTES,
				  sluice_mr_lkey(gsi->mr) };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND,
				    .sges = &sge,
				    .sge_count = 1,
				    .datagram = { ah, SLUICE_GSI_QPN, SLUICE_GSI_QKEY } };

	versioned.version = CM_CLASS_VERSION;
	cm_message_write(&versioned, sge.address);
	gsi->sent += sluice_post_send(gsi->qp, &send, 1) == 1;
	sluice_ah_destroy(ah);
}

int gsi_receive(struct gsi *gsi, struct cm_peer *peer, struct cm_message *message)
{
	struct sluice_completion done;
	struct sluice_grh grh = { 0 };
	int count = sluice_cq_poll(gsi->recv_cq, &done, 1);

	if (count <= 0)
		return count;
	if (done.status != SLUICE_SUCCESS &&
	    sluice_qp_query(gsi->qp, NULL, NULL) != SLUICE_QP_RTS) {
		restart(gsi);
		return GSI_IGNORED;
	}
	const uint8_t *bytes = gsi->buffers->in[done.id];
	bool good =
		done.length >= SLUICE_GRH_BYTES && sluice_grh_parse(bytes, done.flags, &grh) == 0 &&
		gid_is_unicast(&grh.source) &&
		cm_message_read(bytes + SLUICE_GRH_BYTES, done.length - SLUICE_GRH_BYTES, message);
	int index = good ? gid_find_index(gsi->device, &grh.destination, true) : -1;

	peer->address_index = index;
	peer->gid = grh.source;
	post_receive(gsi, done.id);
	return index >= 0 ? GSI_MESSAGE : GSI_IGNORED;
}
