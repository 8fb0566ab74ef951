/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting receives, to a QP's own queue or to a shared one. */
#include "cqe_checks.h"
#include "wqe.h"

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
	const struct recv_queue *rq = &hca_qp_of(qp)->rq;
	int error = hca_gate_error(&rq->gate);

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

static __rte_always_inline int publish(struct recv_queue *rq, int count)
{
	uint16_t posted = rq->gate.posted + count;

	__atomic_store_n(&rq->gate.posted, posted, __ATOMIC_RELAXED);
	hw_publish32(rq->record, htobe32(posted));
	return count;
}

/* Goes on with a burst whose first requests are built but not yet counted. */
static __rte_noinline int post_recv_any(struct recv_queue *rq, const struct sluice_recv *request,
					int count, int built)
{
	for (; built < count; built++, request++) {
		size_t index = (rq->gate.posted + built) & rq->mask;
		int error = put_receive(RTE_PTR_ADD(rq->ring, index << rq->log_stride),
					(size_t)1 << rq->log_stride, rq->sges, request);

		if (unlikely(error != 0))
			return built == 0 ? error : publish(rq, built);
		rq->ids[index] = request->id;
	}
	return publish(rq, count);
}

/* The loop is for WQEs of one segment, which no end of list follows. */
static __rte_noinline int hca_lockless_post_recv(struct sluice_qp *qp,
						 const struct sluice_recv *request, uint16_t wanted)
{
	struct recv_queue *rq = &hca_qp_of(qp)->rq;
	int count = admit(&rq->gate, wanted);
	uint32_t next = rq->gate.posted;
	uint32_t end = next + count;

	if (unlikely(count <= 0))
		return refusal(&rq->gate, wanted);
	if (rq->sges != 1)
		return post_recv_any(rq, request, count, 0);
	do {
		size_t index = next & rq->mask;

		if (unlikely(!has_one_buffer(request)))
			return post_recv_any(rq, request, count, next - rq->gate.posted);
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

static __rte_always_inline int put_shared_receive(struct hca_srq *srq,
						  const struct sluice_recv *request)
{
	struct hw_next_segment *link =
		RTE_PTR_ADD(srq->ring.address, (size_t)srq->next << srq->log_stride);
	int after = find_free_wqe(srq);

	if (unlikely(after < 0))
		return after;
	int error = put_receive((struct hw_data_segment *)(link + 1),
				((size_t)1 << srq->log_stride) - sizeof(*link),
				srq->public.attr.sges, request);

	if (unlikely(error != 0))
		return error;
	link->next = htobe16(after);
	srq->ids[srq->next] = request->id;
	__atomic_store_n(&srq->busy[srq->next], SRQ_WQE_POSTED, __ATOMIC_RELAXED);
	__atomic_store_n(&srq->busy[after], 1, __ATOMIC_RELAXED);
	srq->next = after;
	return 0;
}

static __rte_noinline int hca_lockless_post_srq(struct sluice_srq *public,
						const struct sluice_recv *requests, uint16_t wanted)
{
	struct hca_srq *srq = hca_srq_of(public);
	int error = __atomic_load_n(&srq->error, __ATOMIC_RELAXED);
	int count = 0;

	while (error == 0 && count < wanted &&
	       (error = put_shared_receive(srq, &requests[count])) == 0)
		count++;
	if (count == 0)
		return error;
	srq->posted += count;
	hw_publish32(srq->record.address, htobe32(srq->posted));
	return count;
}

static int guarded_post_recv(struct sluice_qp *qp, const struct sluice_recv *requests,
			     uint16_t count)
{
	struct guard *guard = &hca_qp_of(qp)->rq.guard;

	if (!hca_guard_enter(guard))
		return -EBUSY;
	return hca_guard_leave(guard, hca_lockless_post_recv(qp, requests, count));
}

static int guarded_post_srq(struct sluice_srq *srq, const struct sluice_recv *requests,
			    uint16_t count)
{
	struct guard *guard = &hca_srq_of(srq)->guard;

	if (!hca_guard_enter(guard))
		return -EBUSY;
	return hca_guard_leave(guard, hca_lockless_post_srq(srq, requests, count));
}

void hca_post_receive_init(struct hca_qp *qp, enum guard_kind kind)
{
	qp->rq.guard.kind = kind;
	qp->public.head.post_recv = kind == GUARD_NONE ? hca_lockless_post_recv : guarded_post_recv;
}

void hca_post_srq_init(struct hca_srq *srq, enum guard_kind kind)
{
	srq->guard.kind = kind;
	srq->public.head.post_recv = kind == GUARD_NONE ? hca_lockless_post_srq : guarded_post_srq;
}
