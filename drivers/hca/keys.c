/* SPDX-License-Identifier: BSD-3-Clause */
/* Making fast regions and windows: keys that start free, for a UMR to fill. */
#include <rte_bitops.h>

#include "queue.h"

/* A UMR counts the segments of its list in 16 bits. */
#define MOST_LOG_PAGES 16u

void hca_keys_limits(const struct hca *hca, struct sluice_device_attr *attr)
{
	if (HCA_CAP(hca, log_max_klm_list_size) == 0 ||
	    HCA_CAP(hca, umr_modify_entity_size_disabled))
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_KEYS;
	attr->capabilities |= SLUICE_CAP_FAST_REGISTRATION;
	attr->max_fast_pages = 1u << RTE_MIN(HCA_CAP(hca, log_max_klm_list_size), MOST_LOG_PAGES);
	if (HCA_CAP(hca, imaicl) && !HCA_CAP(hca, umr_indirect_mkey_disabled)) {
		attr->capabilities |= SLUICE_CAP_WINDOWS;
		attr->max_window_bytes = HCA_MOST_WINDOW_BYTES;
	}
}

static uint32_t list_bytes_for(uint32_t pages)
{
	return RTE_ALIGN_CEIL(pages * (uint32_t)sizeof(uint64_t), HW_BLOCK_BYTES);
}

static uint8_t *describe_free_key(uint8_t *in, const struct sluice_pd *pd, enum hw_mkey_mode mode,
				  uint32_t list_bytes)
{
	uint8_t *context = hca_key_describe(in, pd, mode);

	HW_SET(mkc, context, free, 1);
	HW_SET(mkc, context, umr_en, 1);
	HW_SET(mkc, context, translations_octword_size, list_bytes / HW_SEGMENT_BYTES);
	return context;
}

int hca_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **result)
{
	struct hca *hca = hca_of(pd->device);
	struct hca_mr *mr = calloc(1, sizeof(*mr));
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };

	if (mr == NULL)
		return FAIL(ENOMEM, "no memory for a region");
	HW_SET(mkc, describe_free_key(in, pd, HW_MKEY_PAGE_LIST, list_bytes_for(max_pages)),
	       log_page_size, HW_PAGE_SHIFT);
	/* At least a page, because a card wants the list aligned to 2 KiB. */
	int error = hca_dma_alloc(
		&hca->dma, RTE_MAX(list_bytes_for(max_pages), (uint32_t)HW_PAGE_SIZE), &mr->list);

	if (error == 0)
		error = hca_key_create(hca, in, sizeof(in), &mr->public.lkey);
	if (error != 0) {
		hca_dma_free(&hca->dma, &mr->list);
		free(mr);
		return error;
	}
	mr->public.rkey = mr->public.lkey;
	*result = &mr->public;
	return 0;
}

void hca_mr_set_pages(struct sluice_mr *public, const struct sluice_page_list *list)
{
	struct hca_mr *mr = (struct hca_mr *)public;
	rte_be64_t *entries = mr->list.address;

	mr->list_bytes = list_bytes_for(list->page_count);
	mr->page_shift = rte_bsf32(list->page_bytes);
	memset(RTE_PTR_ADD(entries, mr->list_bytes - HW_BLOCK_BYTES), 0, HW_BLOCK_BYTES);
	for (uint32_t i = 0; i < list->page_count; i++)
		entries[i] =
			htobe64((uintptr_t)list->pages[i] | HW_PAGE_READABLE | HW_PAGE_WRITABLE);
}

int hca_mw_create(struct sluice_mw *mw)
{
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };

	HW_SET(mkc, describe_free_key(in, mw->pd, HW_MKEY_INDIRECT, HW_BLOCK_BYTES), en_rinval,
	       mw->type == SLUICE_WINDOW_TYPE_2);
	return hca_key_create(hca_of(mw->pd->device), in, sizeof(in), &mw->rkey);
}

int hca_mw_destroy(struct sluice_mw *mw)
{
	return hca_key_destroy(hca_of(mw->pd->device), mw->rkey);
}
