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

static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_mr *mr;
static struct sluice_cq *cqs[2];
static struct sluice_qp *qp;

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

void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own)
{
	const uint32_t access = SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ |
				SLUICE_ACCESS_REMOTE_ATOMIC | SLUICE_ACCESS_FLUSH_VISIBILITY |
				SLUICE_ACCESS_FLUSH_PERSISTENCE;
	char name[] = "interop";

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
	const struct sluice_qp_attr attr = { .send_cq = cqs[SEND_QUEUE],
					     .recv_cq = cqs[RECEIVE_QUEUE],
					     .flags = SLUICE_QP_SIGNAL_ALL,
					     .access = access,
					     .send_depth = QUEUE_DEPTH,
					     .recv_depth = QUEUE_DEPTH };

	must(sluice_qp_create(pd, &attr, &qp));
	own->rkey = sluice_mr_rkey(mr);
	own->qpn = sluice_qp_number(qp);
}

void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer)
{
	struct sluice_endpoint remote = { .mtu = settings->mtu,
					  .qpn = peer->qpn,
					  .psn = peer->psn,
					  .responder_depth = READ_DEPTH };
	const struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_SEND_PSN |
			SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RNR_TIMER |
			SLUICE_QP_PARAM_RESPONDER_DEPTH,
		.mtu = settings->mtu,
		.send_psn = own->psn,
		.ack_timeout = settings->ack_timeout,
		.rnr_timer = RNR_TIMER_CODE,
		.responder_depth = READ_DEPTH,
	};

	memcpy(remote.gid.bytes, peer->gid, sizeof(peer->gid));
	memcpy(remote.mac, settings->peer_mac, sizeof(remote.mac));
	must(sluice_qp_connect(qp, &remote, &params));
}

void backend_post(const struct request *request)
{
	static const uint8_t opcodes[] = {
		[SEND] = SLUICE_OP_SEND,           [SEND_IMM] = SLUICE_OP_SEND_IMM,
		[WRITE] = SLUICE_OP_WRITE,         [WRITE_IMM] = SLUICE_OP_WRITE_IMM,
		[READ] = SLUICE_OP_READ,           [COMPARE_SWAP] = SLUICE_OP_COMPARE_SWAP,
		[FETCH_ADD] = SLUICE_OP_FETCH_ADD, [ATOMIC_WRITE] = SLUICE_OP_ATOMIC_WRITE,
		[FLUSH] = SLUICE_OP_FLUSH,
	};
	const struct sluice_sge sge = { request->buffer, request->length, sluice_mr_lkey(mr) };
	struct sluice_send send = { .id = request->id,
				    .opcode = opcodes[request->opcode],
				    .sges = &sge,
				    .sge_count = 1,
				    .imm = request->imm,
				    .remote_address = request->remote_address,
				    .rkey = request->rkey,
				    .compare = request->compare,
				    .swap_or_add = request->swap_or_add };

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

void backend_receive(uint32_t id, void *buffer, uint32_t length)
{
	const struct sluice_sge sge = { buffer, length, sluice_mr_lkey(mr) };

	must(sluice_post_recv(qp, &(struct sluice_recv){ .id = id, .sges = &sge, .sge_count = 1 },
			      1));
}

bool backend_poll(enum queue queue, struct completion *completion)
{
	struct sluice_completion polled;

	if (must(sluice_cq_poll(cqs[queue], &polled, 1)) == 0)
		return false;
	if (polled.status != SLUICE_SUCCESS)
		errx(1, "request %" PRIu64 ": %s", polled.id, sluice_status_text(polled.status));
	*completion = (struct completion){
		.id = polled.id,
		.length = polled.length,
		.imm = polled.imm,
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
	must(sluice_cq_destroy(cqs[SEND_QUEUE]));
	must(sluice_cq_destroy(cqs[RECEIVE_QUEUE]));
	must(sluice_mr_deregister(mr));
	must(sluice_pd_destroy(pd));
	must(sluice_device_close(device));
	sluice_eal_cleanup();
}
