/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_wr_*(): requests are built one call at a time, and then posted all together or not at all. */
#include "work_request.h"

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
	return FACE(qp, qp)->batch;
}

static void start(struct ibv_qp_ex *qp)
{
	struct batch *batch = batch_of(qp);

	if (likely(!FACE(qp, qp)->engine->inherited))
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
	const struct face_qp *qp = FACE(qp, ibv);
	const struct batch *batch = qp->batch;
	int error = likely(!qp->engine->inherited) ? batch->error : -ENODEV;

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

static void set_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = start;
	qp->wr_complete = complete;
	qp->wr_abort = finish;
	qp->wr_set_sge = set_sge;
	qp->wr_set_sge_list = set_sge_list;
	qp->wr_set_inline_data = set_inline;
	qp->wr_set_inline_data_list = set_inline_list;
	qp->wr_set_ud_addr = set_ud_address;
	qp->wr_set_xrc_srqn = set_xrc_srq;
	qp->wr_send = add_send;
	qp->wr_send_imm = add_send_imm;
	qp->wr_send_inv = add_send_invalidate;
	qp->wr_send_tso = add_segmented;
	qp->wr_rdma_write = add_write;
	qp->wr_rdma_write_imm = add_write_imm;
	qp->wr_rdma_read = add_read;
	qp->wr_atomic_cmp_swp = add_compare_swap;
	qp->wr_atomic_fetch_add = add_fetch_add;
	qp->wr_atomic_write = add_atomic_write;
#ifdef HAVE_IBV_WR_FLUSH
	qp->wr_flush = add_flush;
#endif
	qp->wr_bind_mw = add_bind;
	qp->wr_local_inv = add_invalidate;
}

int face_batch_create(struct face_qp *qp)
{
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
	set_ops(&qp->ibv);
	return 0;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return FACE(qp, qp)->batch != NULL ? &FACE(qp, qp)->ibv : face_null(EOPNOTSUPP);
}
