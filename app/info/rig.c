/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>

#define WAIT_STEP_US 200
#define WAIT_STEPS (RIG_WAIT_MS * 1000 / WAIT_STEP_US)
#define ALL_RIGHTS (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ)

bool rig_fail(struct rig *rig, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(rig->failure, sizeof(rig->failure), format, arguments);
	va_end(arguments);
	return false;
}

bool rig_skip(struct rig *rig, const char *reason)
{
	rig->skipped = true;
	return rig_fail(rig, "%s", reason);
}

bool rig_called(struct rig *rig, int error)
{
	return error == 0 || rig_fail(rig, "%s", sluice_last_error());
}

uint8_t rig_first_byte(bool requester, uint32_t offset)
{
	uint8_t byte = (offset + 1) * UINT32_C(2654435761) >> 24;

	return requester ? byte : (uint8_t)~byte;
}

static bool share_receives(struct rig *rig, struct sluice_qp_attr *attr)
{
	if (attr->transport != SLUICE_TRANSPORT_XRC_INITIATOR) {
		int error = sluice_srq_create(rig->pd, NULL, &rig->srq);

		attr->srq = rig->srq;
		if (attr->transport == SLUICE_TRANSPORT_DC_INITIATOR) {
			attr->transport = SLUICE_TRANSPORT_DC_TARGET;
			attr->dc_key = RIG_DC_KEY;
		}
		return rig_called(rig, error);
	}
	if (!rig_called(rig, sluice_xrcd_create(rig->device, &rig->xrcd)))
		return false;
	struct sluice_srq_attr srq_attr = { .xrcd = rig->xrcd, .cq = attr->send_cq };

	attr->transport = SLUICE_TRANSPORT_XRC_TARGET;
	attr->xrcd = rig->xrcd;
	return rig_called(rig, sluice_srq_create(rig->pd, &srq_attr, &rig->srq));
}

static bool open_end(struct rig *rig, struct rig_end *end, const struct sluice_device_attr *device,
		     unsigned int address_index, const struct rig_shape *shape)
{
	struct sluice_cq_attr cq_attr = { .fields = device->capabilities & SLUICE_CAP_TIMESTAMP
							    ? SLUICE_CQ_FIELD_TIMESTAMP
							    : 0 };
	struct sluice_qp_attr attr = {
		.transport = shape->transport,
		.flags = shape->flags,
		.qkey = shape->transport == SLUICE_TRANSPORT_UD ? RIG_QKEY : 0,
		.access = ALL_RIGHTS |
			  (device->capabilities & SLUICE_CAP_ATOMIC ? SLUICE_ACCESS_REMOTE_ATOMIC
								    : 0),
		.address_index = address_index,
		.send_sges = RIG_SGES,
		.inline_bytes = RIG_INLINE_BYTES,
		.inline_receive_bytes = shape->inline_receive_bytes,
	};

	if (shape->inline_receive_bytes > RIG_NARROW_CQE_BYTES)
		cq_attr.flags = SLUICE_CQ_WIDE;
	/* The software HCA does inline receive only into DPDK's memory. */
	end->bytes = rte_malloc(NULL, RIG_BYTES, 4096);
	if (end->bytes == NULL)
		return rig_fail(rig, "out of memory");
	for (uint32_t i = 0; i < RIG_BYTES; i++)
		end->bytes[i] = rig_first_byte(end == &rig->requester, i);
	if (!rig_called(rig, sluice_mr_register(rig->pd, end->bytes, RIG_BYTES, attr.access,
						&end->mr)) ||
	    !rig_called(rig, sluice_cq_create(rig->device, &cq_attr, &end->cq)))
		return false;
	attr.send_cq = end->cq;
	if (shape->shares_receives && end == &rig->responder && !share_receives(rig, &attr))
		return false;
	return rig_called(rig, sluice_qp_create(rig->pd, &attr, &end->qp));
}

static bool connect_end(struct rig *rig, struct rig_end *end, struct rig_end *peer)
{
	struct sluice_endpoint remote;

	return rig_called(rig, sluice_qp_endpoint(peer->qp, &remote)) &&
	       rig_called(rig, sluice_qp_connect(end->qp, &remote, NULL));
}

bool rig_aim(struct rig *rig, uint64_t key)
{
	struct sluice_endpoint target;

	sluice_ah_destroy(rig->dc_peer);
	rig->dc_peer = NULL;
	return rig_called(rig, sluice_qp_endpoint(rig->responder.qp, &target)) &&
	       rig_called(rig,
			  sluice_dc_peer_create(rig->requester.qp, &target, key, &rig->dc_peer));
}

static bool introduce(struct rig *rig, uint32_t transport)
{
	if (transport == SLUICE_TRANSPORT_DC_INITIATOR)
		return rig_aim(rig, RIG_DC_KEY);
	return transport == SLUICE_TRANSPORT_UD ||
	       (connect_end(rig, &rig->requester, &rig->responder) &&
		connect_end(rig, &rig->responder, &rig->requester));
}

bool rig_open(struct rig *rig, struct sluice_device *device, unsigned int address_index,
	      const struct rig_shape *shape)
{
	struct sluice_device_attr attr = { 0 };

	*rig = (struct rig){ .device = device, .address_index = address_index };
	if (shape->is_bare)
		return true;
	return rig_called(rig, sluice_device_query(device, &attr)) &&
	       rig_called(rig, sluice_pd_create(device, &rig->pd)) &&
	       open_end(rig, &rig->requester, &attr, address_index, shape) &&
	       open_end(rig, &rig->responder, &attr, address_index, shape) &&
	       introduce(rig, shape->transport);
}

bool rig_post(struct rig *rig, struct sluice_send request, uint32_t bytes)
{
	struct sluice_sge sge = { rig->requester.bytes, bytes, sluice_mr_lkey(rig->requester.mr) };

	if (request.sges == NULL && bytes != RIG_NO_BUFFER) {
		request.sges = &sge;
		request.sge_count = 1;
	}
	if (request.remote_address == 0)
		request.remote_address = (uintptr_t)rig->responder.bytes;
	if (request.rkey == 0)
		request.rkey = sluice_mr_rkey(rig->responder.mr);
	if (rig->xrcd != NULL)
		request.remote_srq = sluice_srq_number(rig->srq);
	if (rig->dc_peer != NULL)
		request.dc_peer = rig->dc_peer;
	request.flags |= SLUICE_SEND_SIGNALED;
	int posted = sluice_post_send(rig->requester.qp, &request, 1);

	return posted == 1 || rig_fail(rig, "cannot post: %s", sluice_post_error_text(posted));
}

bool rig_post_receive(struct rig *rig)
{
	struct sluice_sge sge = { rig->responder.bytes, RIG_BYTES,
				  sluice_mr_lkey(rig->responder.mr) };
	struct sluice_recv request = { .sges = &sge, .sge_count = 1 };
	int posted = rig->srq != NULL ? sluice_post_srq_recv(rig->srq, &request, 1)
				      : sluice_post_recv(rig->responder.qp, &request, 1);

	return posted == 1 || rig_fail(rig, "cannot post a receive: %s", strerror(-posted));
}

bool rig_wait(struct rig *rig, unsigned int *waited)
{
	for (int i = 0; i < 16; i++)
		sluice_device_progress(rig->device, 0);
	usleep(WAIT_STEP_US);
	return ++*waited < WAIT_STEPS || rig_fail(rig, "nothing came in %d s", RIG_WAIT_MS / 1000);
}

bool rig_event(struct rig *rig, enum sluice_event_type type, struct sluice_event *event)
{
	unsigned int waited = 0;

	while (sluice_event_poll(rig->device, event) <= 0 || event->type != type) {
		if (!rig_wait(rig, &waited))
			return rig_fail(rig, "no event said \"%s\"", sluice_event_text(type));
	}
	return true;
}

bool rig_complete(struct rig *rig, struct rig_end *end, enum sluice_status status,
		  struct sluice_completion *completion)
{
	unsigned int waited = 0;
	int polled;

	while ((polled = sluice_cq_poll(end->cq, completion, 1)) == 0) {
		if (!rig_wait(rig, &waited))
			return false;
	}
	if (polled < 0)
		return rig_fail(rig, "cannot poll: %s", strerror(-polled));
	return completion->status == status ||
	       rig_fail(rig, "the completion says \"%s\" (vendor error 0x%x)",
			sluice_status_text(completion->status), completion->vendor_error);
}

bool rig_expect_copy(struct rig *rig, const struct rig_end *end, uint32_t bytes)
{
	bool requester = end == &rig->requester;

	for (uint32_t i = 0; i < RIG_BYTES; i++) {
		if (end->bytes[i] != rig_first_byte(i < bytes ? !requester : requester, i))
			return rig_fail(rig, "byte %u is wrong after a transfer of %u", i, bytes);
	}
	return true;
}

static void close_end(struct rig_end *end)
{
	sluice_cq_destroy(end->cq);
	sluice_mr_deregister(end->mr);
	rte_free(end->bytes);
}

void rig_close(struct rig *rig)
{
	sluice_qp_destroy(rig->requester.qp);
	sluice_qp_destroy(rig->responder.qp);
	sluice_ah_destroy(rig->dc_peer);
	sluice_srq_destroy(rig->srq);
	sluice_xrcd_destroy(rig->xrcd);
	close_end(&rig->requester);
	close_end(&rig->responder);
	sluice_pd_destroy(rig->pd);
}
