/* SPDX-License-Identifier: BSD-3-Clause */
/* The UMR WQE. Linux's mlx5_ib builds one in umr.c and wr.c, and rdma-core in its qp.c. */
#include "silent_wqes.h"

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
static bool is_allowed(const struct soft_queue *queue, const struct soft_mkey *mkey, uint32_t key,
		       const struct hw_umr_segment *control)
{
	bool privileged = queue->is_privileged;
	uint64_t mask = rte_be_to_cpu_64(control->mask) & ~(uint64_t)HW_UMR_SMALL_FENCE;
	bool is_free = HW_GET(mkc, mkey->context, free);

	if (!HW_GET(mkc, mkey->context, umr_en) ||
	    mkey->context[HW_EXTENSION_MKEY_FLUSH_BYTE] != 0 ||
	    (!privileged && (mkey->pd != queue->pd || (mask & HW_UMR_PD))))
		return false;
	/* Naming pages is naming bus addresses, which takes a QP made for that. */
	if (mkey->parts == NULL && !privileged && !queue->names_pages &&
	    (control->list_segments != 0 ||
	     (mask & (HW_UMR_LENGTH | HW_UMR_START | HW_UMR_PAGE_SIZE))))
		return false;
	if (control->flags & (is_free ? HW_UMR_MUST_BE_IN_USE : HW_UMR_MUST_BE_FREE))
		return false;
	/* That is an invalidation, and a stale key must not end the grant that followed it. */
	if ((control->flags & HW_UMR_MUST_BE_OURS) &&
	    ((!is_free && mkey->key != key) ||
	     (mkey->qpn != HW_MKEY_ANY_QP && mkey->qpn != queue->object.number)))
		return false;
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		mask &= ~(uint64_t)fields[i].bit;
	return mask == 0;
}

static enum hw_cqe_syndrome load_list(struct soft_queue *queue, struct soft_mkey *mkey,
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
			    : soft_buffers_gather(&queue->queues->keys, rest,
						  done * HW_SEGMENT_BYTES, segments,
						  step * HW_SEGMENT_BYTES) != HW_SYNDROME_NONE)
			return HW_SYNDROME_LOCAL_PROTECTION;
		for (uint32_t i = 0; i < step; i++)
			soft_mkey_set_list(mkey, first + done + i, segments[i]);
	}
	return HW_SYNDROME_NONE;
}

static enum hw_cqe_syndrome change(struct soft_queue *queue, struct soft_mkey *mkey,
				   const struct hw_umr_segment *control, const uint8_t *given,
				   uint32_t key, struct soft_buffers *rest)
{
	uint64_t mask = rte_be_to_cpu_64(control->mask);
	struct soft_object *pd = mask & HW_UMR_PD
					 ? soft_table_find(&mkey->keys->pds, HW_GET(mkc, given, pd))
					 : mkey->pd;

	if (pd == NULL || !is_allowed(queue, mkey, key, control))
		return HW_SYNDROME_BIND;
	soft_mkey_withdraw(mkey);
	enum hw_cqe_syndrome syndrome = load_list(queue, mkey, control, rest);

	if (syndrome != HW_SYNDROME_NONE) {
		soft_mkey_apply_context(mkey, 0);
		return syndrome;
	}
	if (pd != mkey->pd) {
		soft_count_users(mkey->pd, -1);
		soft_count_users(pd, 1);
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

enum hw_cqe_syndrome soft_run_umr(struct soft_queue *queue, uint32_t key, struct soft_buffers *rest)
{
	struct soft_mkey *mkey = soft_find_mkey(&queue->queues->keys, key);
	struct hw_umr_segment control;
	uint8_t given[HW_SIZE(mkc)];

	if (!soft_take_segments(rest, &control, sizeof(control)) ||
	    !soft_take_segments(rest, given, sizeof(given)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	if (mkey == NULL)
		return HW_SYNDROME_BIND;
	soft_mkey_lock(mkey);
	enum hw_cqe_syndrome syndrome = change(queue, mkey, &control, given, key, rest);

	soft_mkey_unlock(mkey);
	return syndrome;
}
