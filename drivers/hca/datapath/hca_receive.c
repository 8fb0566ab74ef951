/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting receives, to a QP's own queue or to a shared one. The WQEs are those of mlx5_post_recv()
 * and mlx5_post_srq_recv() in rdma-core's qp.c and srq.c.
 */
#include "hca_datapath.h"
#include "hca_wqe.h"

static __rte_always_inline int check_receive(uint32_t most_sges, const struct sluice_recv *request)
{
	if (request->flags != 0)
		return -EOPNOTSUPP;
	if (request->sge_count > most_sges)
		return -E2BIG;
	for (uint32_t i = 0; i < request->sge_count; i++) {
		if (request->sges[i].length > HW_DATA_INLINE)
			return -EMSGSIZE;
	}
	return 0;
}

int hca_check_recv(const struct sluice_qp *qp, const struct sluice_recv *request)
{
	const struct hca_rq *rq = &hca_qp_of(qp)->rq;
	int error = hca_wq_error(&rq->wq);

	return error != 0 ? error : check_receive(rq->sges, request);
}

static __rte_always_inline bool has_one_buffer(const struct sluice_recv *request)
{
	return request->sge_count == 1 && request->flags == 0 && (int32_t)request->sges->length > 0;
}

static __rte_always_inline int put_receive(struct hw_data_segment *list, size_t list_bytes,
					   uint32_t most_sges, const struct sluice_recv *request)
{
	struct hw_data_segment *end;

	if (likely(has_one_buffer(request))) {
		put_buffer(list, request->sges, request->sges->length);
		end = list + 1;
	} else {
		int error = check_receive(most_sges, request);

		if (error != 0)
			return error;
		end = put_buffers(list, request->sges, request->sge_count);
	}
	if (RTE_PTR_DIFF(end, list) < list_bytes)
		*end = (struct hw_data_segment){ .lkey = htobe32(HW_LKEY_END_OF_LIST) };
	return 0;
}

static __rte_always_inline int publish(struct hca_rq *rq, int count)
{
	uint16_t posted = rq->wq.posted + count;

	__atomic_store_n(&rq->wq.posted, posted, __ATOMIC_RELAXED);
	hw_publish32(rq->record, htobe32(posted));
	return count;
}

/* Goes on with a burst whose first requests are built but not yet counted. */
static __rte_noinline int post_recv_general(struct hca_rq *rq, const struct sluice_recv *request,
					    int count, int built)
{
	for (; built < count; built++, request++) {
		size_t index = (rq->wq.posted + built) & rq->mask;
		int error = put_receive(RTE_PTR_ADD(rq->ring, index << rq->log_stride),
					(size_t)1 << rq->log_stride, rq->sges, request);

		if (unlikely(error != 0))
			return built == 0 ? error : publish(rq, built);
		rq->ids[index] = request->id;
	}
	return publish(rq, count);
}

/* The fast loop is for WQEs of one segment. Each takes 28 instructions here, and 41 above. */
static __rte_noinline int hca_lockless_post_recv(struct sluice_qp *qp,
						 const struct sluice_recv *request, uint16_t wanted)
{
	struct hca_rq *rq = &hca_qp_of(qp)->rq;
	int count = admit(&rq->wq, wanted);
	uint32_t next = rq->wq.posted;
	uint32_t end = next + count;

	if (unlikely(count <= 0))
		return refusal(&rq->wq, wanted);
	if (rq->sges != 1)
		return post_recv_general(rq, request, count, 0);
	do {
		size_t index = next & rq->mask;

		if (unlikely(!has_one_buffer(request)))
			return post_recv_general(rq, request, count, next - rq->wq.posted);
		put_buffer((struct hw_data_segment *)rq->ring + index, request->sges,
			   request->sges->length);
		rq->ids[index] = request++->id;
	} while (++next != end);
	return publish(rq, count);
}

/* Looks on from the last one taken, where the oldest usually is. Pairs with a poller's release. */
static __rte_always_inline int find_free_wqe(const struct hca_srq *srq)
{
	uint32_t index = srq->next;

	for (uint32_t tried = 0; tried < srq->usable; tried++) {
		index = index + 1 < srq->usable ? index + 1 : 0;
		if (__atomic_load_n(&srq->busy[index], __ATOMIC_ACQUIRE) == 0)
			return (int)index;
	}
	return -ENOSPC;
}

static __rte_noinline int hca_lockless_post_srq(struct sluice_srq *public,
						const struct sluice_recv *requests, uint16_t wanted)
{
	struct hca_srq *srq = hca_srq_of(public);
	int error = __atomic_load_n(&srq->error, __ATOMIC_RELAXED);
	int count = 0;

	for (; error == 0 && count < wanted; count++) {
		struct hw_next_segment *link =
			RTE_PTR_ADD(srq->memory.ring.address, (size_t)srq->next << srq->log_stride);
		int after = find_free_wqe(srq);

		error = unlikely(after < 0)
				? after
				: put_receive((struct hw_data_segment *)(link + 1),
					      ((size_t)1 << srq->log_stride) - sizeof(*link),
					      srq->public.attr.sges, &requests[count]);
		if (unlikely(error != 0))
			break;
		link->next = htobe16(after);
		srq->ids[srq->next] = requests[count].id;
		__atomic_store_n(&srq->busy[srq->next], SRQ_WQE_POSTED, __ATOMIC_RELAXED);
		__atomic_store_n(&srq->busy[after], 1, __ATOMIC_RELAXED);
		srq->next = after;
	}
	if (count == 0)
		return error;
	srq->posted += count;
	hw_publish32(srq->memory.record.address, htobe32(srq->posted));
	return count;
}

static int locked_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests,
			    uint16_t count)
{
	struct hca_lock *lock = &hca_qp_of(qp)->rq.lock;

	if (!hca_lock_enter(lock))
		return -EBUSY;
	return hca_lock_leave(lock, hca_lockless_post_recv(qp, requests, count));
}

static int locked_post_srq(struct sluice_srq *srq, const struct sluice_recv *requests,
			   uint16_t count)
{
	struct hca_lock *lock = &hca_srq_of(srq)->lock;

	if (!hca_lock_enter(lock))
		return -EBUSY;
	return hca_lock_leave(lock, hca_lockless_post_srq(srq, requests, count));
}

void hca_receive_init(struct hca_qp *qp, enum hca_lock_mode mode)
{
	qp->rq.lock.mode = mode;
	qp->public.head.post_recv =
		mode == HCA_LOCK_NONE ? hca_lockless_post_recv : locked_post_recv;
}

void hca_srq_init(struct hca_srq *srq, enum hca_lock_mode mode)
{
	srq->lock.mode = mode;
	srq->public.head.post_recv =
		mode == HCA_LOCK_NONE ? hca_lockless_post_srq : locked_post_srq;
}
