/* SPDX-License-Identifier: BSD-3-Clause */
/* CQs: polling them in both of verbs' ways, and making, arming and destroying them. */
#include <endian.h>
#include <sched.h>

#include "ibverbs.h"

#define BURST 32
#define POLLS_PER_YIELD 256
#define KNOWN_FIELDS (IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)

static const uint8_t statuses[UINT8_MAX + 1] = {
	[SLUICE_SUCCESS] = IBV_WC_SUCCESS,
	[SLUICE_LOCAL_LENGTH_ERROR] = IBV_WC_LOC_LEN_ERR,
	[SLUICE_LOCAL_OPERATION_ERROR] = IBV_WC_LOC_QP_OP_ERR,
	[SLUICE_LOCAL_PROTECTION_ERROR] = IBV_WC_LOC_PROT_ERR,
	[SLUICE_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
	[SLUICE_BAD_RESPONSE] = IBV_WC_BAD_RESP_ERR,
	[SLUICE_LOCAL_ACCESS_ERROR] = IBV_WC_LOC_ACCESS_ERR,
	[SLUICE_REMOTE_INVALID_REQUEST] = IBV_WC_REM_INV_REQ_ERR,
	[SLUICE_REMOTE_ACCESS_ERROR] = IBV_WC_REM_ACCESS_ERR,
	[SLUICE_REMOTE_OPERATION_ERROR] = IBV_WC_REM_OP_ERR,
	[SLUICE_RETRY_EXCEEDED] = IBV_WC_RETRY_EXC_ERR,
	[SLUICE_RNR_RETRY_EXCEEDED] = IBV_WC_RNR_RETRY_EXC_ERR,
	[SLUICE_REMOTE_ABORTED] = IBV_WC_REM_ABORT_ERR,
	[SLUICE_KEY_OPERATION_ERROR] = IBV_WC_MW_BIND_ERR,
};

/* The kinds of SEND are left out, because IBV_WC_SEND is 0. */
static const uint8_t opcodes[UINT8_MAX + 1] = {
	[SLUICE_OP_WRITE] = IBV_WC_RDMA_WRITE,
	[SLUICE_OP_WRITE_IMM] = IBV_WC_RDMA_WRITE,
	[SLUICE_OP_READ] = IBV_WC_RDMA_READ,
	[SLUICE_OP_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
	[SLUICE_OP_FETCH_ADD] = IBV_WC_FETCH_ADD,
#ifdef HAVE_IBV_WR_FLUSH
	[SLUICE_OP_FLUSH] = IBV_WC_FLUSH,
#endif
	[SLUICE_OP_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	[SLUICE_OP_LOCAL_INVALIDATE] = IBV_WC_LOCAL_INV,
	[SLUICE_OP_BIND] = IBV_WC_BIND_MW,
	[SLUICE_OP_RECV] = IBV_WC_RECV,
	[SLUICE_OP_RECV_WRITE_IMM] = IBV_WC_RECV_RDMA_WITH_IMM,
};

static enum ibv_wc_status status_of(uint8_t status)
{
	if (likely(status == SLUICE_SUCCESS))
		return IBV_WC_SUCCESS;
	return statuses[status] != 0 ? statuses[status] : IBV_WC_GENERAL_ERR;
}

static unsigned int flags_of(uint32_t flags)
{
	return (flags & SLUICE_COMPLETION_IMM ? IBV_WC_WITH_IMM : 0) |
	       (flags & SLUICE_COMPLETION_GRH ? IBV_WC_GRH : 0) |
	       (flags & SLUICE_COMPLETION_INVALIDATED ? IBV_WC_WITH_INV : 0);
}

/* An invalidated key shares the field, and is in the host's order. */
static __be32 imm_of(uint32_t imm, uint32_t flags)
{
	return (flags & SLUICE_COMPLETION_IMM) != 0 ? htobe32(imm) : imm;
}

static uint32_t number_of(const struct sluice_qp *qp)
{
	return qp != NULL ? sluice_qp_number(qp) : 0;
}

static __rte_noinline void translate(const struct sluice_completion *done, int count,
				     struct ibv_wc *wc)
{
	const struct sluice_qp *qp = NULL;
	uint32_t number = 0;

	for (const struct sluice_completion *end = done + count; done < end; done++, wc++) {
		if (done->qp != qp) {
			qp = done->qp;
			number = number_of(qp);
		}
		*wc = (struct ibv_wc){ .wr_id = done->id,
				       .status = status_of(done->status),
				       .opcode = opcodes[done->opcode],
				       .vendor_err = done->vendor_error,
				       .byte_len = done->length,
				       .qp_num = number };
		if (done->flags != 0) {
			wc->imm_data = imm_of(done->imm, done->flags);
			wc->src_qp = done->source_qpn;
			wc->wc_flags = flags_of(done->flags);
		}
	}
}

/* With fewer CPUs than pollers, whoever is to answer may be waiting for this one. */
static int note_empty(struct verbs_cq *cq, int result)
{
	uint32_t polls = __atomic_load_n(&cq->empty_polls, __ATOMIC_RELAXED) + 1;

	__atomic_store_n(&cq->empty_polls, polls, __ATOMIC_RELAXED);
	if (unlikely(polls % POLLS_PER_YIELD == 0))
		sched_yield();
	return result;
}

static int poll_cq(struct ibv_cq *ibv, int capacity, struct ibv_wc *wc)
{
	struct verbs_cq *cq = TO(cq, ibv);
	struct sluice_completion done[BURST];
	int total = 0, count;

	if (unlikely(cq->runtime->inherited || capacity < 0))
		return capacity < 0 ? -EINVAL : -EIO;
	DATA_SCOPE;
	__atomic_store_n(&cq->is_announced, false, __ATOMIC_RELAXED);
	do {
		count = sluice_cq_poll(cq->cq, done, RTE_MIN(capacity - total, BURST));
		if (count <= 0)
			return total > 0 ? total : note_empty(cq, count);
		__atomic_store_n(&cq->empty_polls, 0, __ATOMIC_RELAXED);
		translate(done, count, wc + total);
		total += count;
	} while (count == BURST && total < capacity);
	return total;
}

static struct sluice_cq *cq_of(struct ibv_cq_ex *cq)
{
	return TO(cq, cq)->cq;
}

static int make_current(struct ibv_cq_ex *cq, int result)
{
	if (result <= 0)
		return result == 0 ? ENOENT : -result;
	cq->wr_id = sluice_cq_read_id(cq_of(cq));
	cq->status = status_of(sluice_cq_read_status(cq_of(cq)));
	return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	if (unlikely(TO(cq, cq)->runtime->inherited))
		return EIO;
	if (unlikely(attr != NULL && attr->comp_mask != 0))
		return EINVAL;
	DATA_SCOPE;
	__atomic_store_n(&TO(cq, cq)->is_announced, false, __ATOMIC_RELAXED);
	int result = sluice_cq_start(cq_of(cq));

	if (result <= 0)
		return make_current(cq, note_empty(TO(cq, cq), result));
	__atomic_store_n(&TO(cq, cq)->empty_polls, 0, __ATOMIC_RELAXED);
	return make_current(cq, result);
}

static int next_poll(struct ibv_cq_ex *cq)
{
	return make_current(cq, sluice_cq_next(cq_of(cq)));
}

static void end_poll(struct ibv_cq_ex *cq)
{
	sluice_cq_end(cq_of(cq));
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
	return opcodes[sluice_cq_read_opcode(cq_of(cq))];
}

static uint32_t read_length(struct ibv_cq_ex *cq)
{
	return sluice_cq_read_length(cq_of(cq));
}

static __be32 read_imm(struct ibv_cq_ex *cq)
{
	return imm_of(sluice_cq_read_imm(cq_of(cq)), sluice_cq_read_flags(cq_of(cq)));
}

static uint32_t read_qp_number(struct ibv_cq_ex *cq)
{
	return number_of(sluice_cq_read_qp(cq_of(cq)));
}

static uint32_t read_source_qp(struct ibv_cq_ex *cq)
{
	return sluice_cq_read_source_qpn(cq_of(cq));
}

static unsigned int read_flags(struct ibv_cq_ex *cq)
{
	return flags_of(sluice_cq_read_flags(cq_of(cq)));
}

static uint64_t read_timestamp(struct ibv_cq_ex *cq)
{
	return sluice_cq_read_timestamp(cq_of(cq));
}

/* For the fields that RoCE lacks, and those that no CQ here can be made with. */
#define READ_ZERO(type) \
	static type read_zero_##type(struct ibv_cq_ex *cq __rte_unused) \
	{ \
		return 0; \
	}
READ_ZERO(uint8_t)
READ_ZERO(uint16_t)
READ_ZERO(uint32_t)
READ_ZERO(uint64_t)

static void read_no_tag(struct ibv_cq_ex *cq __rte_unused, struct ibv_wc_tm_info *info)
{
	*info = (struct ibv_wc_tm_info){ 0 };
}

static void set_extended_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_byte_len = read_length;
	cq->read_imm_data = read_imm;
	cq->read_qp_num = read_qp_number;
	cq->read_src_qp = read_source_qp;
	cq->read_wc_flags = read_flags;
	cq->read_completion_ts = read_timestamp;
	cq->read_sl = cq->read_dlid_path_bits = read_zero_uint8_t;
	cq->read_cvlan = read_zero_uint16_t;
	cq->read_vendor_err = cq->read_slid = cq->read_flow_tag = read_zero_uint32_t;
	cq->read_completion_wallclock_ns = read_zero_uint64_t;
	cq->read_tm_info = read_no_tag;
}

static int release_cq(void *handle)
{
	struct verbs_cq *cq = handle;
	struct ibv_context *context = cq->ibv.context;
	struct ibv_comp_channel *channel = cq->ibv.channel;

	/* Or the progress thread could be left with a CQ that had fired. */
	if (channel != NULL)
		pthread_mutex_lock(&verbs_lock);
	int error = sluice_cq_destroy(cq->cq);

	if (channel != NULL)
		pthread_mutex_unlock(&verbs_lock);
	if (error != 0)
		return error;
	verbs_withdraw(context, &to_context(context)->events, &cq->events);
	if (channel != NULL) {
		verbs_withdraw(context, &TO(channel, channel)->events, &cq->completions);
		__atomic_fetch_sub(&channel->refcnt, 1, __ATOMIC_RELAXED);
	}
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return verbs_destroy(&TO(cq, cq)->object);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *given)
{
	CONTROL(context, verbs_null(EIO));
	struct runtime *runtime = runtime_of(context);
	uint32_t flags = (given->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? given->flags : 0;

	if ((given->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) != 0 ||
	    (flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) != 0 ||
	    (given->wc_flags & ~KNOWN_FIELDS) != 0)
		return verbs_null(EOPNOTSUPP);
	if (given->cqe == 0 || given->cqe > MOST_CQ_DEPTH || given->comp_vector != 0)
		return verbs_null(EINVAL);
	struct verbs_cq *cq = calloc(1, sizeof(*cq));
	struct sluice_cq_attr attr = {
		.context = cq,
		.depth = given->cqe,
		.flags = flags != 0 ? SLUICE_CQ_SINGLE_THREADED : 0,
		.fields = SLUICE_CQ_FIELD_LENGTH | SLUICE_CQ_FIELD_IMM | SLUICE_CQ_FIELD_QP |
			  SLUICE_CQ_FIELD_SOURCE_QPN,
		.notifier = given->channel != NULL ? runtime->notifier : NULL,
	};

	if ((given->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0)
		attr.fields |= SLUICE_CQ_FIELD_TIMESTAMP;
	int error = cq != NULL ? sluice_cq_create(runtime->device, &attr, &cq->cq) : ENOMEM;

	if (error != 0)
		return verbs_discard(cq, error);
	cq->runtime = runtime;
	cq->ibv.context = context;
	cq->ibv.channel = given->channel;
	cq->ibv.cq_context = given->cq_context;
	cq->ibv.cqe = (int)sluice_cq_depth(cq->cq);
	set_extended_ops(&cq->ibv);
	if (given->channel != NULL)
		__atomic_fetch_add(&given->channel->refcnt, 1, __ATOMIC_RELAXED);
	return verbs_adopt(context, &cq->object, cq, release_cq);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = depth, .cq_context = cq_context, .channel = channel, .comp_vector = vector
	};

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_resize_cq(struct ibv_cq *cq, int depth)
{
	CONTROL(cq->context, verbs_error(EIO));
	if (depth <= 0 || (unsigned int)depth > MOST_CQ_DEPTH)
		return verbs_error(EINVAL);
	/* What has been posted would have completed on a card, and must count. */
	progress_catch_up(TO(cq, cq)->runtime);
	int error = sluice_cq_resize(TO(cq, cq)->cq, depth);

	cq->cqe = (int)sluice_cq_depth(TO(cq, cq)->cq);
	return verbs_error(error == -EBUSY ? EINVAL : error);
}

static int arm(struct ibv_cq *ibv, int solicited_only)
{
	struct verbs_cq *cq = TO(cq, ibv);

	if (cq->runtime->inherited)
		return verbs_error(EIO);
	if (ibv->channel == NULL)
		return 0;
	DATA_SCOPE;
	progress_expect_sleep(&cq->runtime->progress);
	/* Programs arm and then poll, and some count on a completion for each event. */
	bool again = __atomic_load_n(&cq->is_announced, __ATOMIC_RELAXED);

	return verbs_error(sluice_cq_arm(cq->cq, (solicited_only ? SLUICE_ARM_SOLICITED : 0) |
							 (again ? SLUICE_ARM_AGAIN : 0)));
}

void verbs_cq_ops(struct verbs_context *ops)
{
	ops->create_cq_ex = create_cq_ex;
	ops->context.ops.poll_cq = poll_cq;
	ops->context.ops.req_notify_cq = arm;
}
