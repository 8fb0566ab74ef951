/* SPDX-License-Identifier: BSD-3-Clause */
#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "backend.h"

#define PORT 1
#define GIDS_TO_SEARCH 32
#define UNLIMITED 7
#ifdef HAVE_IBV_WR_FLUSH
#define FLUSH_ACCESS IBV_ACCESS_FLUSH_GLOBAL
#define WITH_FLUSH IBV_QP_EX_WITH_FLUSH
#else
#define FLUSH_ACCESS 0
#define WITH_FLUSH 0
#endif
#define ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | FLUSH_ACCESS)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cqs[2];
static struct ibv_qp *qp;

static void *made(void *object, const char *what)
{
	if (object == NULL)
		err(1, "cannot make %s", what);
	return object;
}

static void must(int error, const char *what)
{
	if (error != 0)
		errx(1, "cannot %s: %s", what, strerror(error));
}

static void open_device(const char *name)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "the list of devices");

	for (int i = 0; devices[i] != NULL; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			context = made(ibv_open_device(devices[i]), "a context");
	}
	ibv_free_device_list(devices);
	if (context == NULL)
		errx(1, "there is no device %s", name);
}

void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own)
{
	open_device(settings->device);
	pd = made(ibv_alloc_pd(context), "a PD");
	mr = made(ibv_reg_mr(pd, memory, length, ACCESS), "a region");
	for (int queue = 0; queue < 2; queue++)
		cqs[queue] = made(ibv_create_cq(context, QUEUE_DEPTH, NULL, NULL, 0), "a CQ");
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.qp_type = IBV_QPT_RC,
		.send_cq = cqs[SEND_QUEUE],
		.recv_cq = cqs[RECEIVE_QUEUE],
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				  IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
				  IBV_QP_EX_WITH_ATOMIC_WRITE | WITH_FLUSH,
	};

	qp = made(ibv_create_qp_ex(context, &attr), "a QP");
	own->rkey = mr->rkey;
	own->qpn = qp->qp_num;
}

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

static void modify(struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	must(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), "change the QP's state");
}

void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_256 + __builtin_ctz(settings->mtu / 256),
		.dest_qp_num = peer->qpn,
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
	modify(&attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	modify(&attr, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(&attr, IBV_QPS_RTS,
	       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		       IBV_QP_MAX_QP_RD_ATOMIC);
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
	struct ibv_qp_ex *work = ibv_qp_to_qp_ex(qp);
	uint64_t address = request->remote_address;

	ibv_wr_start(work);
	work->wr_id = request->id;
	work->wr_flags = IBV_SEND_SIGNALED;
	switch (request->opcode) {
	case SEND:
		ibv_wr_send(work);
		break;
	case SEND_IMM:
		ibv_wr_send_imm(work, htobe32(request->imm));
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
	if (request->opcode != ATOMIC_WRITE && request->opcode != FLUSH)
		ibv_wr_set_sge(work, mr->lkey, (uintptr_t)request->buffer, request->length);
	must(ibv_wr_complete(work), "post a request");
}

void backend_receive(uint32_t id, void *buffer, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)buffer, length, mr->lkey };
	struct ibv_recv_wr request = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	must(ibv_post_recv(qp, &request, &refused), "post a receive");
}

bool backend_poll(enum queue queue, struct completion *completion)
{
	struct ibv_wc polled;
	int count = ibv_poll_cq(cqs[queue], 1, &polled);

	if (count < 0)
		errx(1, "cannot poll");
	if (count == 0)
		return false;
	if (polled.status != IBV_WC_SUCCESS)
		errx(1, "request %" PRIu64 ": %s", polled.wr_id, ibv_wc_status_str(polled.status));
	*completion = (struct completion){
		.id = polled.wr_id,
		.length = polled.byte_len,
		.imm = be32toh(polled.imm_data),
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
	for (int queue = 0; queue < 2; queue++)
		must(ibv_destroy_cq(cqs[queue]), "destroy a CQ");
	must(ibv_dereg_mr(mr), "deregister the region");
	must(ibv_dealloc_pd(pd), "free the PD");
	ibv_close_device(context);
}
