/* SPDX-License-Identifier: BSD-3-Clause */
/* The UMR WQE: fast registration, binding a window and local invalidation. */
#include "device/local_work.h"

#define SEGMENTS_AT_ONCE 32u

#define FIELD_OF(bit, name) \
	{ \
		bit, hw_offset_mkc__##name, hw_bits_mkc__##name \
	}

/* clang-format off */
static const struct {
	uint32_t bit;
	uint16_t offset;
	uint16_t bits;
} fields[] = {
	FIELD_OF(HW_UMR_LENGTH, len),
	FIELD_OF(HW_UMR_PAGE_SIZE, log_page_size),
	FIELD_OF(HW_UMR_START, start_addr),
	FIELD_OF(HW_UMR_PD, pd),
	FIELD_OF(HW_UMR_REMOTE_INVALIDATE, en_rinval),
	FIELD_OF(HW_UMR_KEY, mkey_7_0),
	FIELD_OF(HW_UMR_QPN, qpn),
	FIELD_OF(HW_UMR_LOCAL_READ, lr),
	FIELD_OF(HW_UMR_LOCAL_WRITE, lw),
	FIELD_OF(HW_UMR_REMOTE_READ, rr),
	FIELD_OF(HW_UMR_REMOTE_WRITE, rw),
	FIELD_OF(HW_UMR_ATOMIC, a),
	FIELD_OF(HW_UMR_FREE, free),
};
/* clang-format on */

/* Only the kernel's own QP may reach into other PDs, or move a key to one. */
static bool is_allowed(const struct soft_qp *qp, const struct soft_mkey *mkey, uint32_t key,
		       const struct hw_umr_segment *control)
{
	bool privileged = qp->transport == ROCE_NO_TRANSPORT;
	uint64_t mask = rte_be_to_cpu_64(control->mask) & ~(uint64_t)HW_UMR_SMALL_FENCE;
	bool is_free = HW_GET(mkc, mkey->context, free);

	if (!HW_GET(mkc, mkey->context, umr_en) ||
	    mkey->context[HW_EXTENSION_MKEY_FLUSH_BYTE] != 0 ||
	    (!privileged && (mkey->pd != qp->pd || (mask & HW_UMR_PD))))
		return false;
	/* Naming pages is naming bus addresses, which takes a QP made for that. */
	if (mkey->parts == NULL && !privileged && !HW_GET(qpc, qp->context, fre) &&
	    (control->list_segments != 0 ||
	     (mask & (HW_UMR_LENGTH | HW_UMR_START | HW_UMR_PAGE_SIZE))))
		return false;
	if (control->flags & (is_free ? HW_UMR_MUST_BE_IN_USE : HW_UMR_MUST_BE_FREE))
		return false;
	/* That is an invalidation, and a stale key must not end the grant that followed it. */
	if ((control->flags & HW_UMR_MUST_BE_OURS) &&
	    ((!is_free && mkey->key != key) ||
	     (mkey->qpn != HW_MKEY_ANY_QP && mkey->qpn != qp->queue.object.number)))
		return false;
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		mask &= ~(uint64_t)fields[i].bit;
	return mask == 0;
}

static enum hw_cqe_syndrome load_list(struct soft_qp *qp, struct soft_mkey *mkey,
				      const struct hw_umr_segment *control,
				      struct soft_buffers *rest)
{
	uint64_t count = rte_be_to_cpu_16(control->list_segments);
	uint64_t first = 0;

	if (control->flags & HW_UMR_HAS_OFFSET)
		first = (uint64_t)rte_be_to_cpu_32(control->list_offset_high) << 16 |
			rte_be_to_cpu_16(control->list_offset_low);
	/* Lists are padded to a whole block, which may be more than the key has room for. */
	if (count > 0 && first + count > RTE_ALIGN_CEIL(mkey->list_segments, HW_SEGMENTS_PER_BLOCK))
		return HW_SYNDROME_BIND;
	count = first < mkey->list_segments ? RTE_MIN(count, mkey->list_segments - first) : 0;
	for (uint32_t done = 0, step; done < count; done += step) {
		uint8_t segments[SEGMENTS_AT_ONCE][HW_SEGMENT_BYTES];

		step = RTE_MIN(count - done, SEGMENTS_AT_ONCE);
		if (control->flags & HW_UMR_INLINE
			    ? !soft_take_segments(rest, segments, step * HW_SEGMENT_BYTES)
			    : soft_buffers_gather(qp->hca, rest, done * HW_SEGMENT_BYTES, segments,
						  step * HW_SEGMENT_BYTES) != HW_SYNDROME_NONE)
			return HW_SYNDROME_LOCAL_PROTECTION;
		for (uint32_t i = 0; i < step; i++)
			soft_mkey_set_list(mkey, first + done + i, segments[i]);
	}
	return HW_SYNDROME_NONE;
}

static enum hw_cqe_syndrome change(struct soft_qp *qp, struct soft_mkey *mkey,
				   const struct hw_umr_segment *control, const uint8_t *given,
				   struct soft_work *work)
{
	uint64_t mask = rte_be_to_cpu_64(control->mask);
	struct soft_object *pd =
		mask & HW_UMR_PD ? soft_find(qp->hca, SOFT_PDS, HW_GET(mkc, given, pd)) : mkey->pd;

	if (pd == NULL || !is_allowed(qp, mkey, rte_be_to_cpu_32(work->immediate), control))
		return HW_SYNDROME_BIND;
	mkey_guard_withdraw(mkey);
	enum hw_cqe_syndrome syndrome = load_list(qp, mkey, control, &work->buffers);

	if (syndrome != HW_SYNDROME_NONE) {
		soft_mkey_apply_context(mkey, 0);
		return syndrome;
	}
	if (pd != mkey->pd) {
		/* Another share may be moving another key. */
		__atomic_fetch_sub(&mkey->pd->users, 1, __ATOMIC_RELAXED);
		__atomic_fetch_add(&pd->users, 1, __ATOMIC_RELAXED);
		mkey->pd = pd;
	}
	for (size_t i = 0; i < RTE_DIM(fields); i++) {
		if (mask & fields[i].bit)
			hw_field_set(mkey->context, fields[i].offset, fields[i].bits,
				     hw_field_get(given, fields[i].offset, fields[i].bits));
	}
	return soft_mkey_apply_context(mkey, rte_be_to_cpu_16(control->list_segments))
		       ? HW_SYNDROME_NONE
		       : HW_SYNDROME_BIND;
}

enum hw_cqe_syndrome soft_run_umr(struct soft_qp *qp, struct soft_work *work)
{
	struct soft_mkey *mkey =
		soft_find(qp->hca, SOFT_MKEYS, rte_be_to_cpu_32(work->immediate) >> 8);
	struct hw_umr_segment control;
	uint8_t given[HW_SIZE(mkc)];

	if (!soft_take_segments(&work->buffers, &control, sizeof(control)) ||
	    !soft_take_segments(&work->buffers, given, sizeof(given)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	if (mkey == NULL)
		return HW_SYNDROME_BIND;
	mkey_guard_lock(mkey);
	enum hw_cqe_syndrome syndrome = change(qp, mkey, &control, given, work);

	mkey_guard_unlock(mkey);
	return syndrome;
}
