/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sluice.h>

#include "backend.h"

#define REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)
#define FLUSH_ACCESS (SLUICE_ACCESS_FLUSH_VISIBILITY | SLUICE_ACCESS_FLUSH_PERSISTENCE)

#define PEER (SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_SEND_PSN)
#define RELIABLE \
	(PEER | SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RNR_TIMER | \
	 SLUICE_QP_PARAM_RESPONDER_DEPTH)

static const struct {
	enum sluice_transport transport;
	uint32_t flags;
	uint32_t access;
	uint32_t parameters; /* those that it is connected with */
} kinds[] = {
	[RC] = { SLUICE_TRANSPORT_RC, SLUICE_QP_KEY_OPERATIONS, REMOTE_ACCESS | FLUSH_ACCESS,
		 RELIABLE },
	[UC] = { SLUICE_TRANSPORT_UC, 0, SLUICE_ACCESS_REMOTE_WRITE, PEER },
	[UD] = { SLUICE_TRANSPORT_UD, 0, 0, 0 },
	[XRC] = { SLUICE_TRANSPORT_XRC_INITIATOR, 0, 0, RELIABLE },
	[DC] = { SLUICE_TRANSPORT_DC_INITIATOR, 0, 0,
		 PEER | SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_INITIATOR_DEPTH },
};

static enum transport transport;
static struct endpoint remote;
static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_mr *mr;
static struct sluice_cq *cqs[2];
static struct sluice_qp *qp;
static struct sluice_mw *windows[SLOTS];
/* Each is there only for the transports that need it. */
static struct sluice_qp *target;
static struct sluice_srq *srq;
static struct sluice_xrcd *xrcd;
static struct sluice_ah *ah;

static int must(int result)
{
	if (result < 0)
		errx(1, "%s: %s", strerror(-result), sluice_last_error());
	return result;
}

static void move_to_file(const char *folder, void *memory, size_t length)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/region", folder);
	int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (file < 0 || ftruncate(file, length) != 0 ||
	    mmap(memory, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != memory)
		err(1, "%s", path);
	close(file);
}

static void make_xrc_target(struct endpoint *own)
{
	must(sluice_xrcd_create(device, &xrcd));
	const struct sluice_srq_attr queue = { .depth = QUEUE_DEPTH,
					       .xrcd = xrcd,
					       .cq = cqs[RECEIVE_QUEUE] };
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_XRC_TARGET,
					     .send_cq = cqs[RECEIVE_QUEUE],
					     .access = REMOTE_ACCESS,
					     .xrcd = xrcd };

	must(sluice_srq_create(pd, &queue, &srq));
	must(sluice_qp_create(pd, &attr, &target));
	own->srq = sluice_srq_number(srq);
}

static void make_dc_target(void)
{
	must(sluice_srq_create(pd, &(struct sluice_srq_attr){ .depth = QUEUE_DEPTH }, &srq));
	const struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_DC_TARGET,
					     .send_cq = cqs[RECEIVE_QUEUE],
					     .access = REMOTE_ACCESS,
					     .srq = srq,
					     .dc_key = DC_KEY };

	must(sluice_qp_create(pd, &attr, &target));
}

void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own)
{
	const uint32_t access = REMOTE_ACCESS | FLUSH_ACCESS | SLUICE_ACCESS_WINDOW_BIND;
	char name[] = "interop";

	transport = settings->transport;
	must(sluice_eal_init(1, (char *[]){ name, NULL }, 0));
	must(sluice_device_open(settings->device, &device));
	must(sluice_pd_create(device, &pd));
	move_to_file(settings->folder, memory, length);
	own->persists = sluice_mr_register(pd, memory, length, access, &mr) == 0;
	if (own->persists)
		must(sluice_mr_start_sync_thread(mr));
	else
		must(sluice_mr_register(pd, memory, length,
					access & ~SLUICE_ACCESS_FLUSH_PERSISTENCE, &mr));
	must(sluice_cq_create(device, NULL, &cqs[SEND_QUEUE]));
	must(sluice_cq_create(device, NULL, &cqs[RECEIVE_QUEUE]));
	if (transport == XRC)
		make_xrc_target(own);
	if (transport == DC)
		make_dc_target();
	const struct sluice_qp_attr attr = { .transport = kinds[transport].transport,
					     .send_cq = cqs[SEND_QUEUE],
					     .recv_cq = cqs[RECEIVE_QUEUE],
					     .flags = SLUICE_QP_SIGNAL_ALL | kinds[transport].flags,
					     .access = kinds[transport].access,
					     .send_depth = QUEUE_DEPTH,
					     .recv_depth = target == NULL ? QUEUE_DEPTH : 0,
					     .recv_sges = target == NULL ? 2 : 0,
					     .qkey = transport == UD ? QKEY : 0 };

	must(sluice_qp_create(pd, &attr, &qp));
	own->rkey = sluice_mr_rkey(mr);
	own->bounds_windows = true;
	own->qpn = sluice_qp_number(qp);
	own->target_qpn = sluice_qp_number(target != NULL ? target : qp);
}

void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer)
{
	struct sluice_endpoint far = { .mtu = settings->mtu,
				       .qpn = peer->target_qpn,
				       .psn = peer->psn,
				       .responder_depth = READ_DEPTH };
	const struct sluice_qp_params params = {
		.mask = kinds[transport].parameters,
		.mtu = settings->mtu,
		.send_psn = own->psn,
		.ack_timeout = settings->ack_timeout,
		.rnr_timer = RNR_TIMER_CODE,
		.initiator_depth = READ_DEPTH,
		.responder_depth = READ_DEPTH,
	};

	remote = *peer;
	memcpy(far.gid.bytes, peer->gid, sizeof(peer->gid));
	memcpy(far.mac, settings->peer_mac, sizeof(far.mac));
	if (transport == UD) {
		struct sluice_ah_attr path = { .gid = far.gid };

		memcpy(path.mac, far.mac, sizeof(far.mac));
		must(sluice_ah_create(pd, &path, &ah));
		return;
	}
	if (transport == DC) {
		backend_reset();
		must(sluice_qp_connect(qp, NULL, &params));
		must(sluice_dc_peer_create(qp, &far, DC_KEY, &ah));
		return;
	}
	must(sluice_qp_connect(qp, &far, &params));
	far.qpn = peer->qpn;
	if (transport == XRC)
		must(sluice_qp_connect(target, &far, &params));
}

void backend_reset(void)
{
	must(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
}

uint32_t backend_bind(unsigned int slot, int type, void *buffer, uint32_t length)
{
	must(sluice_mw_create(pd, type == 1 ? SLUICE_WINDOW_TYPE_1 : SLUICE_WINDOW_TYPE_2,
			      &windows[slot]));
	const struct sluice_send bind = {
		.id = slot,
		.opcode = SLUICE_OP_BIND,
		.remote_address = (uintptr_t)buffer,
		.rkey = sluice_rkey_next(sluice_mw_rkey(windows[slot])),
		.bind = { windows[slot], mr, length,
			  SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ },
	};

	must(sluice_post_send(qp, &bind, 1));
	return bind.rkey;
}

void backend_destroy_window(unsigned int slot)
{
	must(sluice_mw_destroy(windows[slot]));
}

void backend_post(const struct request *request)
{
	static const uint8_t opcodes[] = {
		[SEND] = SLUICE_OP_SEND,           [SEND_IMM] = SLUICE_OP_SEND_IMM,
		[WRITE] = SLUICE_OP_WRITE,         [WRITE_IMM] = SLUICE_OP_WRITE_IMM,
		[READ] = SLUICE_OP_READ,           [COMPARE_SWAP] = SLUICE_OP_COMPARE_SWAP,
		[FETCH_ADD] = SLUICE_OP_FETCH_ADD, [ATOMIC_WRITE] = SLUICE_OP_ATOMIC_WRITE,
		[FLUSH] = SLUICE_OP_FLUSH,         [SEND_INVALIDATE] = SLUICE_OP_SEND_INVALIDATE,
	};
	const struct sluice_sge sge = { request->buffer, request->length, sluice_mr_lkey(mr) };
	struct sluice_send send = { .id = request->id,
				    .opcode = opcodes[request->opcode],
				    .sges = &sge,
				    .sge_count = 1,
				    .imm = request->imm,
				    .remote_address = request->remote_address,
				    .rkey = request->rkey,
				    .remote_srq = remote.srq,
				    .compare = request->compare,
				    .swap_or_add = request->swap_or_add };

	if (transport == UD)
		send.datagram = (struct sluice_send_datagram){ ah, remote.target_qpn, QKEY };
	if (transport == DC)
		send.dc_peer = ah;
	if (request->opcode == FLUSH) {
		send.sge_count = 0;
		send.flush = (struct sluice_send_flush){
			.length = request->length,
			.placement = request->persistent ? SLUICE_PLACEMENT_PERSISTENCE
							 : SLUICE_PLACEMENT_VISIBILITY,
			.selectivity =
				request->whole_region ? SLUICE_SELECT_REGION : SLUICE_SELECT_RANGE,
		};
	}
	must(sluice_post_send(qp, &send, 1));
}

void backend_receive(uint32_t id, void *grh, void *buffer, uint32_t length)
{
	const struct sluice_sge sges[] = { { grh, GRH_BYTES, sluice_mr_lkey(mr) },
					   { buffer, length, sluice_mr_lkey(mr) } };
	int skipped = transport != UD;
	const struct sluice_recv request = { .id = id,
					     .sges = sges + skipped,
					     .sge_count = 2 - skipped };

	must(srq != NULL ? sluice_post_srq_recv(srq, &request, 1)
			 : sluice_post_recv(qp, &request, 1));
}

bool backend_poll(enum queue queue, struct completion *completion)
{
	struct sluice_completion polled;

	if (must(sluice_cq_poll(cqs[queue], &polled, 1)) == 0)
		return false;
	if (polled.status != SLUICE_SUCCESS && polled.status != SLUICE_REMOTE_ACCESS_ERROR)
		errx(1, "request %" PRIu64 ": %s", polled.id, sluice_status_text(polled.status));
	*completion = (struct completion){
		.id = polled.id,
		.was_refused = polled.status != SLUICE_SUCCESS,
		.length = polled.length,
		.imm = polled.imm,
		.source_qpn = polled.source_qpn,
		.has_grh = polled.flags & SLUICE_COMPLETION_GRH,
		.has_invalidated = polled.flags & SLUICE_COMPLETION_INVALIDATED,
		.has_imm = polled.flags & SLUICE_COMPLETION_IMM,
		.was_written = polled.opcode == SLUICE_OP_RECV_WRITE_IMM,
	};
	return true;
}

void backend_progress(void)
{
	sluice_device_progress(device, 0);
}

void backend_close(void)
{
	struct sluice_counter counters[128];
	const int capacity = sizeof(counters) / sizeof(counters[0]);
	int count = must(sluice_device_counters(device, counters, capacity));

	for (int i = 0; i < count && i < capacity; i++)
		printf("counter %s %" PRIu64 "\n", counters[i].name, counters[i].value);
	must(sluice_qp_destroy(qp));
	if (target != NULL) {
		must(sluice_qp_destroy(target));
		must(sluice_srq_destroy(srq));
	}
	if (xrcd != NULL)
		must(sluice_xrcd_destroy(xrcd));
	if (ah != NULL)
		must(sluice_ah_destroy(ah));
	must(sluice_cq_destroy(cqs[SEND_QUEUE]));
	must(sluice_cq_destroy(cqs[RECEIVE_QUEUE]));
	must(sluice_mr_deregister(mr));
	must(sluice_pd_destroy(pd));
	must(sluice_device_close(device));
	sluice_eal_cleanup();
}
