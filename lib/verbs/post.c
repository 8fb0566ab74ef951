/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting, in both of verbs' ways: lists of requests, and ibv_wr_*(). */
#include <assert.h>
#include <endian.h>

#include "ibverbs.h"

#define BURST 32

/* So a list of buffers is passed on as it is. */
static_assert(sizeof(struct ibv_sge) == sizeof(struct sluice_sge) &&
		      offsetof(struct ibv_sge, length) == offsetof(struct sluice_sge, length) &&
		      offsetof(struct ibv_sge, lkey) == offsetof(struct sluice_sge, lkey),
	      "a buffer is the same in both");

/* Sluice refuses these, and so says what is wrong with a request that has no translation. */
#define UNKNOWN_OPCODE 127
#define UNKNOWN_FLAGS 0x80
#define TOO_MANY_BUFFERS UINT8_MAX

static inline uint16_t request_flags(unsigned int flags)
{
#define FLAGS_1(n) \
	(((n)&IBV_SEND_FENCE ? SLUICE_SEND_FENCE : 0) | \
	 ((n)&IBV_SEND_SIGNALED ? SLUICE_SEND_SIGNALED : 0) | \
	 ((n)&IBV_SEND_SOLICITED ? SLUICE_SEND_SOLICITED : 0) | \
	 ((n)&IBV_SEND_INLINE ? SLUICE_SEND_INLINE : 0))
#define FLAGS_4(n) FLAGS_1(n), FLAGS_1((n) + 1), FLAGS_1((n) + 2), FLAGS_1((n) + 3)
	static const uint8_t table[] = { FLAGS_4(0), FLAGS_4(4), FLAGS_4(8), FLAGS_4(12) };

	return likely(flags < RTE_DIM(table)) ? table[flags] : UNKNOWN_FLAGS;
}

static inline void request_set_datagram(struct sluice_send *send, struct ibv_ah *ah, uint32_t qpn,
					uint32_t qkey)
{
	send->datagram =
		(struct sluice_send_datagram){ ah != NULL ? TO(ah, ah)->ah : NULL, qpn, qkey };
}

/* From Sluice's reason for refusing a request to verbs'. */
static __rte_noinline int request_error(int error)
{
	/* Many programs post until the queue is full. */
	if (error == -ENOSPC)
		return verbs_error(ENOMEM);
	int code = error == -ENODEV ? EIO : error == -EOPNOTSUPP ? EOPNOTSUPP : EINVAL;

	return verbs_error(REFUSE(code, "cannot post: %s", sluice_post_error_text(error)));
}

static void request_set_bind(struct sluice_send *send, struct ibv_mw *mw, uint32_t rkey,
			     const struct ibv_mw_bind_info *info)
{
	uint32_t rights;
	bool is_known = verbs_rights(info->mw_access_flags & ~IBV_ACCESS_LOCAL_WRITE, &rights);

	send->opcode = is_known ? SLUICE_OP_BIND : UNKNOWN_OPCODE;
	send->remote_address = info->addr;
	send->rkey = rkey;
	send->bind = (struct sluice_send_bind){
		.mw = mw != NULL ? TO(mw, mw)->mw : NULL,
		.mr = info->mr != NULL ? TO(mr, info->mr)->mr : NULL,
		.length = RTE_MIN(info->length, UINT32_MAX),
		.access = rights,
	};
}

static __rte_noinline void translate_rare(const struct ibv_send_wr *wr, struct sluice_send *send)
{
	bool is_swap = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	switch (wr->opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		send->opcode = is_swap ? SLUICE_OP_COMPARE_SWAP : SLUICE_OP_FETCH_ADD;
		send->rkey = wr->wr.atomic.rkey;
		send->compare = is_swap ? wr->wr.atomic.compare_add : 0;
		send->swap_or_add = is_swap ? wr->wr.atomic.swap : wr->wr.atomic.compare_add;
		return;
	case IBV_WR_ATOMIC_WRITE:
		send->opcode = SLUICE_OP_ATOMIC_WRITE;
		return;
	case IBV_WR_SEND_WITH_INV:
		send->opcode = SLUICE_OP_SEND_INVALIDATE;
		send->invalidate_key = wr->invalidate_rkey;
		return;
	case IBV_WR_LOCAL_INV:
		send->opcode = SLUICE_OP_LOCAL_INVALIDATE;
		send->invalidate_key = wr->invalidate_rkey;
		break;
	case IBV_WR_BIND_MW:
		request_set_bind(send, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		break;
	default:
		send->opcode = UNKNOWN_OPCODE;
	}
	send->sge_count = 0;
	send->flags &= ~SLUICE_SEND_INLINE;
}

/* Sluice reads only the fields that the opcode uses, so the common ones are copied blindly. */
static __rte_always_inline void translate(const struct ibv_qp *qp, const struct ibv_send_wr *wr,
					  struct sluice_send *send)
{
	static const uint8_t opcodes[] = { [IBV_WR_RDMA_WRITE] = SLUICE_OP_WRITE,
					   [IBV_WR_RDMA_WRITE_WITH_IMM] = SLUICE_OP_WRITE_IMM,
					   [IBV_WR_SEND] = SLUICE_OP_SEND,
					   [IBV_WR_SEND_WITH_IMM] = SLUICE_OP_SEND_IMM,
					   [IBV_WR_RDMA_READ] = SLUICE_OP_READ };

	send->id = wr->wr_id;
	send->sge_count = RTE_MIN((unsigned int)wr->num_sge, (unsigned int)TOO_MANY_BUFFERS);
	send->flags = request_flags(wr->send_flags);
	send->imm = be32toh(wr->imm_data);
	send->sges = (const struct sluice_sge *)wr->sg_list;
	send->remote_address = wr->wr.rdma.remote_addr;
	send->rkey = wr->wr.rdma.rkey;
	send->remote_srq = wr->qp_type.xrc.remote_srqn;
	if (likely((unsigned int)wr->opcode < RTE_DIM(opcodes)))
		send->opcode = opcodes[wr->opcode];
	else
		translate_rare(wr, send);
	if (qp->qp_type == IBV_QPT_UD && send->opcode <= SLUICE_OP_SEND_IMM)
		request_set_datagram(send, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
				     wr->wr.ud.remote_qkey);
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	const struct verbs_qp *qp = TO(qp, ibv);
	struct sluice_send burst[BURST];

	DATA_SCOPE;
	while (wr != NULL) {
		struct ibv_send_wr *first = wr;
		int count = 0;

		for (; wr != NULL && count < BURST; wr = wr->next)
			translate(ibv, wr, &burst[count++]);
		int posted = likely(!qp->runtime->inherited)
				     ? sluice_post_send(qp->qp, burst, count)
				     : -ENODEV;

		if (likely(posted == count))
			continue;
		if (posted < 0) {
			*bad = first;
			return request_error(posted);
		}
		/* The request that stopped the burst begins the next, and then gives its reason. */
		for (wr = first; wr != NULL && posted > 0; posted--)
			wr = wr->next;
	}
	return 0;
}

/* The queue is an SRQ if it is shared, and otherwise a QP. */
static __rte_always_inline int post_receives(const struct runtime *runtime, void *queue,
					     bool is_shared, struct ibv_recv_wr *wr,
					     struct ibv_recv_wr **bad)
{
	struct sluice_recv burst[BURST];

	DATA_SCOPE;
	while (wr != NULL) {
		struct ibv_recv_wr *first = wr;
		int count = 0, posted = -ENODEV;

		for (; wr != NULL && count < BURST; wr = wr->next)
			burst[count++] = (struct sluice_recv){
				.id = wr->wr_id,
				.sges = (const struct sluice_sge *)wr->sg_list,
				.sge_count = wr->num_sge,
			};
		if (likely(!runtime->inherited))
			posted = is_shared ? sluice_post_srq_recv(queue, burst, count)
					   : sluice_post_recv(queue, burst, count);
		if (likely(posted == count))
			continue;
		if (posted < 0) {
			*bad = first;
			return request_error(posted == -EOPNOTSUPP ? -EINVAL : posted);
		}
		for (wr = first; wr != NULL && posted > 0; posted--)
			wr = wr->next;
	}
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(TO(qp, qp)->runtime, TO(qp, qp)->qp, false, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receives(runtime_of(srq->context), TO(srq, srq)->srq, true, wr, bad);
}

void verbs_post_ops(struct verbs_context *ops)
{
	ops->context.ops.post_send = post_send;
	ops->context.ops.post_recv = post_recv;
	ops->context.ops.post_srq_recv = post_srq_recv;
}

/* ibv_wr_*() builds requests one call at a time, and then posts all of them or none. */
struct batch {
	pthread_mutex_t lock; /* from start to complete or abort */
	struct sluice_send *last;
	uint32_t count;
	int error;
	uint32_t depth;
	uint32_t most_sges;
	uint32_t most_inline_bytes;
	/* Each request has this much room, for its buffers or else for one and its inline data. */
	size_t stride;
	uint8_t *rooms;
	struct sluice_send requests[]; /* and one more, which takes what does not fit */
};

static struct batch *batch_of(struct ibv_qp_ex *qp)
{
	return TO(qp, qp)->batch;
}

static void start(struct ibv_qp_ex *qp)
{
	struct batch *batch = batch_of(qp);

	if (likely(!TO(qp, qp)->runtime->inherited))
		pthread_mutex_lock(&batch->lock);
	batch->count = 0;
	batch->error = 0;
	batch->last = &batch->requests[batch->depth];
}

static void finish(struct ibv_qp_ex *qp)
{
	pthread_mutex_unlock(&batch_of(qp)->lock);
}

static int check_all(const struct sluice_qp *qp, const struct batch *batch)
{
	int error = 0;

	for (uint32_t i = 0; i < batch->count && error == 0; i++)
		error = sluice_check_send(qp, &batch->requests[i]);
	return error == 0 && sluice_qp_send_room(qp) < batch->count ? -ENOSPC : error;
}

static int complete(struct ibv_qp_ex *ibv)
{
	const struct verbs_qp *qp = TO(qp, ibv);
	const struct batch *batch = qp->batch;
	int error = likely(!qp->runtime->inherited) ? batch->error : -ENODEV;

	DATA_SCOPE;
	if (error == 0 && batch->count > 1)
		error = check_all(qp->qp, batch);
	for (uint32_t done = 0; error == 0 && done < batch->count;) {
		int posted = sluice_post_send(qp->qp, batch->requests + done, batch->count - done);

		error = RTE_MIN(posted, 0);
		done += posted;
	}
	finish(ibv);
	return likely(error == 0) ? 0 : request_error(error);
}

static struct sluice_send *add(struct ibv_qp_ex *qp, enum sluice_opcode opcode, uint32_t rkey,
			       uint64_t address)
{
	struct batch *batch = batch_of(qp);
	struct sluice_send *send = batch->last = &batch->requests[batch->count];

	if (likely(batch->count < batch->depth))
		batch->count++;
	else
		batch->error = -ENOSPC;
	*send = (struct sluice_send){ .id = qp->wr_id,
				      .opcode = opcode,
				      .flags = request_flags(qp->wr_flags & ~IBV_SEND_INLINE),
				      .remote_address = address,
				      .rkey = rkey };
	return send;
}

static struct sluice_sge *give_buffers(struct batch *batch, size_t count)
{
	struct sluice_sge *room =
		(void *)(batch->rooms + (batch->last - batch->requests) * batch->stride);

	batch->last->sges = room;
	batch->last->sge_count = count;
	return room;
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
	struct batch *batch = batch_of(qp);

	if (unlikely(count > batch->most_sges))
		batch->error = -E2BIG;
	else if (count > 0)
		memcpy(give_buffers(batch, count), sges, count * sizeof(*sges));
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	*give_buffers(batch_of(qp), 1) = (struct sluice_sge){ (void *)address, length, lkey };
}

/* The program may reuse its buffers as soon as this returns. */
static void copy_in(struct batch *batch, size_t count, const struct ibv_data_buf *buffers,
		    size_t most_bytes)
{
	struct sluice_sge *sge = give_buffers(batch, 1);

	*sge = (struct sluice_sge){ .address = sge + 1 };
	for (size_t i = 0; i < count; i++) {
		if (unlikely(buffers[i].length > most_bytes - sge->length)) {
			batch->error = -EMSGSIZE;
			return;
		}
		if (buffers[i].length > 0)
			memcpy((uint8_t *)sge->address + sge->length, buffers[i].addr,
			       buffers[i].length);
		sge->length += buffers[i].length;
	}
}

static void set_inline_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *buffers)
{
	struct batch *batch = batch_of(qp);

	copy_in(batch, count, buffers, batch->most_inline_bytes);
	batch->last->flags |= SLUICE_SEND_INLINE;
}

static void set_inline(struct ibv_qp_ex *qp, void *address, size_t length)
{
	set_inline_list(qp, 1, &(struct ibv_data_buf){ address, length });
}

static void set_ud_address(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	request_set_datagram(batch_of(qp)->last, ah, qpn, qkey);
}

static void set_xrc_srq(struct ibv_qp_ex *qp, uint32_t number)
{
	batch_of(qp)->last->remote_srq = number;
}

static void add_send(struct ibv_qp_ex *qp)
{
	add(qp, SLUICE_OP_SEND, 0, 0);
}

static void add_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	add(qp, SLUICE_OP_SEND_IMM, 0, 0)->imm = be32toh(imm);
}

static void add_send_invalidate(struct ibv_qp_ex *qp, uint32_t rkey)
{
	add(qp, SLUICE_OP_SEND_INVALIDATE, 0, 0)->invalidate_key = rkey;
}

static void add_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	add(qp, SLUICE_OP_WRITE, rkey, address);
}

static void add_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 imm)
{
	add(qp, SLUICE_OP_WRITE_IMM, rkey, address)->imm = be32toh(imm);
}

static void add_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	add(qp, SLUICE_OP_READ, rkey, address);
}

static void add_compare_swap(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			     uint64_t compare, uint64_t swap)
{
	struct sluice_send *send = add(qp, SLUICE_OP_COMPARE_SWAP, rkey, address);

	send->compare = compare;
	send->swap_or_add = swap;
}

static void add_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend)
{
	add(qp, SLUICE_OP_FETCH_ADD, rkey, address)->swap_or_add = addend;
}

static void add_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			     const void *value)
{
	add(qp, SLUICE_OP_ATOMIC_WRITE, rkey, address);
	copy_in(batch_of(qp), 1, &(struct ibv_data_buf){ (void *)value, sizeof(uint64_t) },
		sizeof(uint64_t));
}

#ifdef HAVE_IBV_WR_FLUSH
static void add_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length,
		      uint8_t placement, uint8_t selectivity)
{
	static_assert((int)IBV_FLUSH_GLOBAL == SLUICE_PLACEMENT_VISIBILITY &&
			      (int)IBV_FLUSH_PERSISTENT == SLUICE_PLACEMENT_PERSISTENCE &&
			      (int)IBV_FLUSH_MR == SLUICE_SELECT_REGION,
		      "both have the standard's numbers");
	add(qp, SLUICE_OP_FLUSH, rkey, address)->flush =
		(struct sluice_send_flush){ length, placement, selectivity };
	if (length > UINT32_MAX && selectivity != IBV_FLUSH_MR)
		batch_of(qp)->error = -EMSGSIZE;
}
#endif

static void add_bind(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		     const struct ibv_mw_bind_info *info)
{
	request_set_bind(add(qp, SLUICE_OP_BIND, 0, 0), mw, rkey, info);
}

static void add_invalidate(struct ibv_qp_ex *qp, uint32_t rkey)
{
	add(qp, SLUICE_OP_LOCAL_INVALIDATE, 0, 0)->invalidate_key = rkey;
}

static void add_segmented(struct ibv_qp_ex *qp, void *header __rte_unused,
			  uint16_t bytes __rte_unused, uint16_t segment __rte_unused)
{
	add(qp, UNKNOWN_OPCODE, 0, 0);
}

int verbs_batch_create(struct verbs_qp *qp)
{
	struct ibv_qp_ex *ibv = &qp->ibv;
	const struct ibv_qp_cap *cap = &qp->attr.cap;
	size_t inline_room = RTE_ALIGN(RTE_MAX(cap->max_inline_data, sizeof(uint64_t)), 16);
	size_t stride = RTE_MAX(cap->max_send_sge * sizeof(struct sluice_sge),
				sizeof(struct sluice_sge) + inline_room);
	size_t slots = cap->max_send_wr + 1;
	struct batch *batch =
		malloc(sizeof(*batch) + slots * (sizeof(struct sluice_send) + stride));

	if (batch == NULL)
		return ENOMEM;
	*batch = (struct batch){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .last = &batch->requests[cap->max_send_wr],
				 .depth = cap->max_send_wr,
				 .most_sges = cap->max_send_sge,
				 .most_inline_bytes = cap->max_inline_data,
				 .stride = stride,
				 .rooms = (uint8_t *)(batch->requests + slots) };
	qp->batch = batch;
	ibv->wr_start = start;
	ibv->wr_complete = complete;
	ibv->wr_abort = finish;
	ibv->wr_set_sge = set_sge;
	ibv->wr_set_sge_list = set_sge_list;
	ibv->wr_set_inline_data = set_inline;
	ibv->wr_set_inline_data_list = set_inline_list;
	ibv->wr_set_ud_addr = set_ud_address;
	ibv->wr_set_xrc_srqn = set_xrc_srq;
	ibv->wr_send = add_send;
	ibv->wr_send_imm = add_send_imm;
	ibv->wr_send_inv = add_send_invalidate;
	ibv->wr_send_tso = add_segmented;
	ibv->wr_rdma_write = add_write;
	ibv->wr_rdma_write_imm = add_write_imm;
	ibv->wr_rdma_read = add_read;
	ibv->wr_atomic_cmp_swp = add_compare_swap;
	ibv->wr_atomic_fetch_add = add_fetch_add;
	ibv->wr_atomic_write = add_atomic_write;
#ifdef HAVE_IBV_WR_FLUSH
	ibv->wr_flush = add_flush;
#endif
	ibv->wr_bind_mw = add_bind;
	ibv->wr_local_inv = add_invalidate;
	return 0;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return TO(qp, qp)->batch != NULL ? &TO(qp, qp)->ibv : verbs_null(EOPNOTSUPP);
}
