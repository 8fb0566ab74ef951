/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_umr.h"

#include "hw_cmd.h"

#define WRITE_RIGHTS (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_ATOMIC)
#define WINDOW_RIGHTS (WRITE_RIGHTS | SLUICE_ACCESS_REMOTE_READ)
#define RANGE_FIELDS \
	(HW_UMR_FREE | HW_UMR_KEY | HW_UMR_LENGTH | HW_UMR_START | HW_UMR_LOCAL_WRITE | \
	 HW_UMR_REMOTE_READ | HW_UMR_REMOTE_WRITE)

struct umr {
	struct hw_control_segment control;
	struct hw_umr_segment header;
	uint8_t context[HW_SIZE(mkc)];
	struct hw_data_segment list[HW_SEGMENTS_PER_BLOCK];
};
static_assert(sizeof(struct umr) == (size_t)HCA_UMR_BLOCKS * HW_BLOCK_BYTES, "UMR");

#define SEGMENTS_BEFORE_LIST ((uint32_t)offsetof(struct umr, list) / HW_SEGMENT_BYTES)

static int check_rights(const struct sluice_qp *qp, uint32_t access, uint32_t known)
{
	if (!hca_qp_of(qp)->sq.umr_sets_atomic)
		known &= ~SLUICE_ACCESS_REMOTE_ATOMIC;
	return (access & ~known) == 0 ? 0 : -EOPNOTSUPP;
}

int hca_check_fast_register(const struct sluice_qp *qp, const struct sluice_send *request)
{
	const struct sluice_mr *mr = request->fast_register.mr;

	if (mr == NULL || mr->max_pages == 0 || mr->length == 0)
		return -EINVAL;
	if (mr->pd != qp->pd)
		return -EXDEV;
	return check_rights(qp, request->fast_register.access,
			    WINDOW_RIGHTS | SLUICE_ACCESS_LOCAL_WRITE);
}

int hca_check_bind(const struct sluice_qp *qp, const struct sluice_send *request)
{
	const struct sluice_send_bind *bind = &request->bind;

	if (bind->mw == NULL || (request->rkey ^ bind->mw->rkey) >> HCA_KEY_VARIANT_BITS != 0)
		return -EINVAL;
	if (bind->mw->pd != qp->pd)
		return -EXDEV;
	if (bind->length == 0)
		return bind->mw->type == SLUICE_WINDOW_TYPE_1 ? 0 : -EINVAL;
	if (bind->mr == NULL)
		return -EINVAL;
	if (bind->mr->pd != qp->pd)
		return -EXDEV;
	if (bind->length > HCA_MOST_WINDOW_BYTES)
		return -EMSGSIZE;
	uint64_t offset = request->remote_address - bind->mr->address;
	uint32_t needed = SLUICE_ACCESS_WINDOW_BIND |
			  (bind->access & WRITE_RIGHTS ? SLUICE_ACCESS_LOCAL_WRITE : 0);

	if (offset > bind->mr->length || bind->length > bind->mr->length - offset ||
	    (needed & ~bind->mr->access) != 0)
		return -EACCES;
	return check_rights(qp, bind->access, WINDOW_RIGHTS);
}

void hca_key_describe_range(uint8_t *context, uint64_t start, uint64_t length, uint32_t access)
{
	HW_SET(mkc, context, a, (access & SLUICE_ACCESS_REMOTE_ATOMIC) != 0);
	HW_SET(mkc, context, rw, (access & SLUICE_ACCESS_REMOTE_WRITE) != 0);
	HW_SET(mkc, context, rr, (access & SLUICE_ACCESS_REMOTE_READ) != 0);
	HW_SET(mkc, context, lw, (access & SLUICE_ACCESS_LOCAL_WRITE) != 0);
	HW_SET(mkc, context, start_addr, start);
	HW_SET(mkc, context, len, length);
}

static struct umr *begin(uint8_t *wqe, uint8_t flags, uint64_t fields, uint32_t key)
{
	struct umr *umr = (struct umr *)wqe;

	umr->header = (struct hw_umr_segment){ .flags = flags, .mask = htobe64(fields) };
	memset(umr->context, 0, sizeof(umr->context));
	HW_SET(mkc, umr->context, qpn, HW_MKEY_ANY_QP);
	HW_SET(mkc, umr->context, mkey_7_0, key);
	return umr;
}

static uint32_t put_free(uint8_t *wqe, uint32_t key, bool checks_qp)
{
	struct umr *umr = begin(
		wqe, HW_UMR_INLINE | HW_UMR_HAS_OFFSET | (checks_qp ? HW_UMR_MUST_BE_OURS : 0),
		HW_UMR_FREE | HW_UMR_KEY | (checks_qp ? HW_UMR_QPN : 0), key);

	HW_SET(mkc, umr->context, free, 1);
	return SEGMENTS_BEFORE_LIST;
}

uint32_t hca_put_invalidate(uint8_t *wqe, uint32_t key)
{
	return put_free(wqe, key, true);
}

uint32_t hca_put_fast_register(const struct sluice_qp *qp, uint8_t *wqe,
			       const struct sluice_send *request)
{
	const struct hca_mr *mr = (const struct hca_mr *)request->fast_register.mr;
	uint32_t access = request->fast_register.access;
	struct umr *umr = begin(wqe, HW_UMR_MUST_BE_FREE,
				RANGE_FIELDS | HW_UMR_PAGE_SIZE | HW_UMR_REMOTE_INVALIDATE |
					HW_UMR_LOCAL_READ | HW_UMR_SMALL_FENCE |
					(hca_qp_of(qp)->sq.umr_sets_atomic ? HW_UMR_ATOMIC : 0),
				mr->public.rkey);

	umr->header.list_segments = htobe16(mr->list_bytes / HW_SEGMENT_BYTES);
	hca_key_describe_range(umr->context, mr->public.address, mr->public.length,
			       access | (access & WRITE_RIGHTS ? SLUICE_ACCESS_LOCAL_WRITE : 0));
	HW_SET(mkc, umr->context, access_mode_1_0, HW_MKEY_PAGE_LIST);
	HW_SET(mkc, umr->context, umr_en, 1);
	HW_SET(mkc, umr->context, lr, 1);
	HW_SET(mkc, umr->context, en_rinval, 1);
	HW_SET(mkc, umr->context, log_page_size, mr->page_shift);
	HW_SET(mkc, umr->context, translations_octword_size, mr->list_bytes / HW_SEGMENT_BYTES);
	umr->list[0] = (struct hw_data_segment){ htobe32(mr->list_bytes), htobe32(qp->pd->lkey),
						 htobe64(mr->list_address) };
	return SEGMENTS_BEFORE_LIST + 1;
}

uint32_t hca_put_bind(const struct sluice_qp *qp, uint8_t *wqe, const struct sluice_send *request)
{
	const struct sluice_send_bind *bind = &request->bind;
	bool is_type_2 = bind->mw->type == SLUICE_WINDOW_TYPE_2;

	bind->mw->rkey = request->rkey;
	if (bind->length == 0)
		return put_free(wqe, request->rkey, false);
	struct umr *umr = begin(
		wqe, HW_UMR_INLINE | HW_UMR_HAS_OFFSET | (is_type_2 ? HW_UMR_MUST_BE_FREE : 0),
		RANGE_FIELDS | (is_type_2 ? HW_UMR_QPN : 0) |
			(hca_qp_of(qp)->sq.umr_sets_atomic ? HW_UMR_ATOMIC : 0),
		request->rkey);

	umr->header.list_segments = RTE_BE16(RTE_DIM(umr->list));
	hca_key_describe_range(umr->context, request->remote_address, bind->length, bind->access);
	if (is_type_2)
		HW_SET(mkc, umr->context, qpn, qp->number);
	memset(umr->list, 0, sizeof(umr->list));
	umr->list[0] = (struct hw_data_segment){ htobe32(bind->length), htobe32(bind->mr->lkey),
						 htobe64(request->remote_address) };
	return sizeof(*umr) / HW_SEGMENT_BYTES;
}
