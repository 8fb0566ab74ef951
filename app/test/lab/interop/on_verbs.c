/* SPDX-License-Identifier: BSD-3-Clause */
#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include "../verbs_setup.h"
#include "backend.h"

#define GIDS_TO_SEARCH 32
#define UNLIMITED 7
/* Soft-RoCE in Linux 6.12 gives the kernel's own flag, which has another meaning in libibverbs. */
#define WITH_INVALIDATE (IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK)
#ifdef HAVE_IBV_WR_FLUSH
#define FLUSH_ACCESS IBV_ACCESS_FLUSH_GLOBAL
#define WITH_FLUSH IBV_QP_EX_WITH_FLUSH
#else
#define FLUSH_ACCESS 0
#define WITH_FLUSH 0
#endif
#define ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

#define SENDS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define WRITES (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define FETCHES \
	(IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
#define RC_ONLY \
	(IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_ATOMIC_WRITE | \
	 WITH_FLUSH)

static const struct {
	enum qp_kind kind;
	uint64_t operations;
	unsigned int more_access;
} kinds[] = {
	[RC] = { RC_QP, SENDS | WRITES | FETCHES | RC_ONLY, FLUSH_ACCESS },
	[UC] = { UC_QP, SENDS | WRITES, 0 },
	[UD] = { UD_QP, SENDS, 0 },
	[XRC] = { XRC_INITIATOR, SENDS | WRITES | FETCHES, 0 },
	[DC] = { DC_INITIATOR, SENDS | WRITES | FETCHES, 0 },
};

static enum transport transport;
static struct endpoint remote;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cqs[2];
static struct ibv_qp *qp;
static struct ibv_mw *windows[SLOTS];
/* Each is there only for the transports that need it. */
static struct ibv_qp *target;
static struct ibv_srq *srq;
static struct ibv_xrcd *xrcd;
static struct ibv_ah *ah;

static int index_of(const uint8_t *wanted)
{
	union ibv_gid gid;

	for (int index = 0; index < GIDS_TO_SEARCH; index++) {
		if (ibv_query_gid(context, PORT, index, &gid) == 0 &&
		    memcmp(gid.raw, wanted, sizeof(gid.raw)) == 0)
			return index;
	}
	errx(1, "the port does not have that address");
}

static struct ibv_qp_attr attributes_toward(const struct settings *settings,
					    const struct endpoint *own, const struct endpoint *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = ACCESS | kinds[transport].more_access,
		.path_mtu = IBV_MTU_256 + __builtin_ctz(settings->mtu / 256),
		.dest_qp_num = peer->target_qpn,
		.rq_psn = peer->psn,
		.sq_psn = own->psn,
		.max_dest_rd_atomic = READ_DEPTH,
		.max_rd_atomic = READ_DEPTH,
		.min_rnr_timer = RNR_TIMER_CODE,
		.timeout = settings->ack_timeout,
		.retry_cnt = UNLIMITED,
		.rnr_retry = UNLIMITED,
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
			     .grh = { .sgid_index = index_of(own->gid), .hop_limit = 64 } },
	};

	memcpy(attr.ah_attr.grh.dgid.raw, peer->gid, sizeof(peer->gid));
	return attr;
}

static void make_xrc_target(struct endpoint *own)
{
	xrcd = make_xrcd(context);
	srq = make_srq(pd, QUEUE_DEPTH, xrcd, cqs[RECEIVE_QUEUE]);
	must(ibv_get_srq_num(srq, &own->srq), "number the SRQ");
	target = make_qp(context, XRC_TARGET, (struct ibv_qp_init_attr_ex){ .xrcd = xrcd }, 0);
}

/* It has no number until it is in RTR. */
static void make_dc_target(const struct settings *settings, const struct endpoint *own)
{
	struct ibv_cq *cq = cqs[RECEIVE_QUEUE];

	srq = make_srq(pd, QUEUE_DEPTH, NULL, NULL);
	target = make_qp(
		context, DC_TARGET,
		(struct ibv_qp_init_attr_ex){ .pd = pd, .send_cq = cq, .recv_cq = cq, .srq = srq },
		DC_KEY);
	bring_up(target, DC_TARGET, attributes_toward(settings, own, own));
}

void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own)
{
	transport = settings->transport;
	context = open_device(settings->device);
	pd = made(ibv_alloc_pd(context), "a PD");
	mr = made(ibv_reg_mr(pd, memory, length,
			     ACCESS | (transport == RC ? FLUSH_ACCESS | IBV_ACCESS_MW_BIND : 0)),
		  "a region");
	for (int queue = 0; queue < 2; queue++)
		cqs[queue] = made(ibv_create_cq(context, QUEUE_DEPTH, NULL, NULL, 0), "a CQ");
	if (transport == XRC)
		make_xrc_target(own);
	if (transport == DC)
		make_dc_target(settings, own);
	struct ibv_qp_init_attr_ex attr = {
		.pd = pd,
		.send_cq = cqs[SEND_QUEUE],
		.recv_cq = cqs[RECEIVE_QUEUE],
		.cap = { QUEUE_DEPTH, target == NULL ? QUEUE_DEPTH : 0, 1, target == NULL ? 2 : 0,
			 0 },
		.send_ops_flags = kinds[transport].operations,
	};

	qp = make_qp(context, kinds[transport].kind, attr, 0);
	own->rkey = mr->rkey;
	own->qpn = qp->qp_num;
	own->target_qpn = (target != NULL ? target : qp)->qp_num;
}

void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer)
{
	struct ibv_qp_attr attr = attributes_toward(settings, own, peer);

	remote = *peer;
	bring_up(qp, kinds[transport].kind, attr);
	attr.dest_qp_num = peer->qpn;
	if (transport == XRC)
		bring_up(target, XRC_TARGET, attr);
	if (transport == UD || transport == DC)
		ah = made(ibv_create_ah(pd, &attr.ah_attr), "an address handle");
}

void backend_reset(void)
{
	move_qp(qp, (struct ibv_qp_attr){ 0 }, IBV_QPS_RESET, 0);
}

static struct ibv_qp_ex *start_request(uint32_t id)
{
	struct ibv_qp_ex *work = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(work);
	work->wr_id = id;
	work->wr_flags = IBV_SEND_SIGNALED;
	return work;
}

uint32_t backend_bind(unsigned int slot, int type, void *buffer, uint32_t length)
{
	struct ibv_mw *window =
		made(ibv_alloc_mw(pd, type == 1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2), "a window");
	struct ibv_mw_bind bind = { .wr_id = slot,
				    .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = { mr, (uintptr_t)buffer, length,
						   IBV_ACCESS_REMOTE_WRITE |
							   IBV_ACCESS_REMOTE_READ } };

	windows[slot] = window;
	if (type == 1) {
		must(ibv_bind_mw(qp, window, &bind), "bind a window");
		return window->rkey;
	}
	struct ibv_qp_ex *work = start_request(slot);
	uint32_t key = ibv_inc_rkey(window->rkey);

	ibv_wr_bind_mw(work, window, key, &bind.bind_info);
	must(ibv_wr_complete(work), "post a bind");
	return key;
}

void backend_destroy_window(unsigned int slot)
{
	must(ibv_dealloc_mw(windows[slot]), "destroy a window");
}

static void add_destination(struct ibv_qp_ex *work)
{
	if (transport == UD)
		ibv_wr_set_ud_addr(work, ah, remote.target_qpn, QKEY);
	else if (transport == XRC)
		ibv_wr_set_xrc_srqn(work, remote.srq);
	else if (transport == DC)
		mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(work), ah, remote.target_qpn,
				      DC_KEY);
}

static void add_flush(struct ibv_qp_ex *work, const struct request *request)
{
#ifdef HAVE_IBV_WR_FLUSH
	ibv_wr_flush(work, request->rkey, request->remote_address, request->length,
		     request->persistent ? IBV_FLUSH_PERSISTENT : IBV_FLUSH_GLOBAL,
		     request->whole_region ? IBV_FLUSH_MR : IBV_FLUSH_RANGE);
#else
	(void)work;
	errx(1, "request %u: this libibverbs has no FLUSH", request->id);
#endif
}

void backend_post(const struct request *request)
{
	struct ibv_qp_ex *work = start_request(request->id);
	uint64_t address = request->remote_address;
	switch (request->opcode) {
	case SEND:
		ibv_wr_send(work);
		break;
	case SEND_IMM:
		ibv_wr_send_imm(work, htobe32(request->imm));
		break;
	case SEND_INVALIDATE:
		ibv_wr_send_inv(work, request->imm);
		break;
	case WRITE:
		ibv_wr_rdma_write(work, request->rkey, address);
		break;
	case WRITE_IMM:
		ibv_wr_rdma_write_imm(work, request->rkey, address, htobe32(request->imm));
		break;
	case READ:
		ibv_wr_rdma_read(work, request->rkey, address);
		break;
	case COMPARE_SWAP:
		ibv_wr_atomic_cmp_swp(work, request->rkey, address, request->compare,
				      request->swap_or_add);
		break;
	case FETCH_ADD:
		ibv_wr_atomic_fetch_add(work, request->rkey, address, request->swap_or_add);
		break;
	case ATOMIC_WRITE:
		ibv_wr_atomic_write(work, request->rkey, address, request->buffer);
		break;
	case FLUSH:
		add_flush(work, request);
		break;
	}
	add_destination(work);
	if (request->opcode != ATOMIC_WRITE && request->opcode != FLUSH)
		ibv_wr_set_sge(work, mr->lkey, (uintptr_t)request->buffer, request->length);
	must(ibv_wr_complete(work), "post a request");
}

void backend_receive(uint32_t id, void *grh, void *buffer, uint32_t length)
{
	struct ibv_sge sges[] = { { (uintptr_t)grh, GRH_BYTES, mr->lkey },
				  { (uintptr_t)buffer, length, mr->lkey } };
	int skipped = transport != UD;
	struct ibv_recv_wr request = { .wr_id = id,
				       .sg_list = sges + skipped,
				       .num_sge = 2 - skipped };
	struct ibv_recv_wr *refused;

	must(srq != NULL ? ibv_post_srq_recv(srq, &request, &refused)
			 : ibv_post_recv(qp, &request, &refused),
	     "post a receive");
}

bool backend_poll(enum queue queue, struct completion *completion)
{
	struct ibv_wc polled;
	int count = ibv_poll_cq(cqs[queue], 1, &polled);

	if (count < 0)
		errx(1, "cannot poll");
	if (count == 0)
		return false;
	if (polled.status != IBV_WC_SUCCESS && polled.status != IBV_WC_REM_ACCESS_ERR)
		errx(1, "request %" PRIu64 ": %s", polled.wr_id, ibv_wc_status_str(polled.status));
	*completion = (struct completion){
		.id = polled.wr_id,
		.was_refused = polled.status != IBV_WC_SUCCESS,
		.length = polled.byte_len,
		.imm = polled.wc_flags & WITH_INVALIDATE ? polled.invalidated_rkey
							 : be32toh(polled.imm_data),
		.source_qpn = polled.src_qp,
		.has_grh = polled.wc_flags & IBV_WC_GRH,
		.has_invalidated = polled.wc_flags & WITH_INVALIDATE,
		.has_imm = polled.wc_flags & IBV_WC_WITH_IMM,
		.was_written = polled.opcode == IBV_WC_RECV_RDMA_WITH_IMM,
	};
	return true;
}

void backend_progress(void)
{
}

void backend_close(void)
{
	must(ibv_destroy_qp(qp), "destroy the QP");
	if (target != NULL) {
		must(ibv_destroy_qp(target), "destroy the target");
		must(ibv_destroy_srq(srq), "destroy the SRQ");
	}
	if (xrcd != NULL)
		must(ibv_close_xrcd(xrcd), "close the XRC domain");
	if (ah != NULL)
		must(ibv_destroy_ah(ah), "destroy the address handle");
	for (int queue = 0; queue < 2; queue++)
		must(ibv_destroy_cq(cqs[queue]), "destroy a CQ");
	must(ibv_dereg_mr(mr), "deregister the region");
	must(ibv_dealloc_pd(pd), "free the PD");
	ibv_close_device(context);
}
