/* SPDX-License-Identifier: BSD-3-Clause */
/* Fast regions and memory windows. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_memory.h>

#include "class.h"
#include "shuffle.h"

int sluice_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **mr)
{
	if (pd == NULL || mr == NULL)
		return FAIL_NULL("pd and mr");
	struct sluice_device *device = pd->device;

	if (CLASS_NEED(device, true, SLUICE_CAP_FAST_REGISTRATION) != 0)
		return -EOPNOTSUPP;
	if (max_pages == 0 || max_pages > device->attr.max_fast_pages)
		return FAIL(EINVAL, "max_pages is %u: give 1 to %u", max_pages,
			    device->attr.max_fast_pages);
	class_lock(device);
	int error = device->ops->mr_create_fast(pd, max_pages, mr);

	if (error == 0) {
		(*mr)->pd = pd;
		(*mr)->max_pages = max_pages;
		pd->mrs++;
	}
	return class_unlock(device, error);
}

static bool holds(const struct rte_memseg_list *heap, const void *page, size_t bytes)
{
	return heap != NULL && !heap->external && bytes <= heap->len &&
	       (uintptr_t)page - (uintptr_t)heap->base_va <= heap->len - bytes;
}

static int check_pages(const struct sluice_page_list *list)
{
	const struct rte_memseg_list *heap = NULL;

	for (uint32_t i = 0; i < list->page_count; i++) {
		const void *page = list->pages[i];

		if (((uintptr_t)page & (list->page_bytes - 1)) != 0)
			return FAIL(EINVAL, "page %u is at %p: align it to %u bytes", i, page,
				    list->page_bytes);
		if (holds(heap, page, list->page_bytes))
			continue;
		heap = rte_mem_virt2memseg_list(page);
		if (!holds(heap, page, list->page_bytes))
			return FAIL(EFAULT,
				    "page %u, at %p, is not DPDK's: take it from rte_malloc() or a "
				    "mempool, or use sluice_mr_register()",
				    i, page);
	}
	return 0;
}

int sluice_mr_set_pages_sized(struct sluice_mr *mr, const struct sluice_page_list *given,
			      size_t size)
{
	struct sluice_page_list list;
	int error = copy_attr_in("sluice_page_list", &list, sizeof(list), given, size);

	if (error != 0)
		return error;
	if (mr == NULL || list.pages == NULL)
		return FAIL_NULL("mr, list and its pages");
	if (mr->max_pages == 0)
		return FAIL(EINVAL,
			    "the region has fixed pages: make one with sluice_mr_create_fast()");
	if (list.page_count == 0 || list.page_count > mr->max_pages)
		return FAIL(EINVAL, "page_count is %u: give 1 to %u", list.page_count,
			    mr->max_pages);
	if (list.page_bytes < CLASS_SMALLEST_PAGE || !rte_is_power_of_2(list.page_bytes))
		return FAIL(EINVAL, "page_bytes is %u: give a power of two, from %u",
			    list.page_bytes, CLASS_SMALLEST_PAGE);
	uint64_t room = RTE_MIN((uint64_t)list.page_count * list.page_bytes -
					list.address % list.page_bytes,
				UINT64_MAX - list.address);

	if (list.length == 0 || list.length > room)
		return FAIL(EINVAL,
			    "the length is %" PRIu64 ": from that address give 1 to %" PRIu64,
			    list.length, room);
	error = check_pages(&list);
	if (error == 0)
		error = mr->pd->device->ops->mr_set_pages(mr, &list);
	if (error != 0)
		return error;
	mr->lkey = mr->rkey = sluice_rkey_next(mr->rkey);
	mr->address = list.address;
	mr->length = list.length;
	return 0;
}

int sluice_mw_create(struct sluice_pd *pd, enum sluice_window_type type, struct sluice_mw **result)
{
	if (pd == NULL || result == NULL)
		return FAIL_NULL("pd and mw");
	if (CLASS_NEED(pd->device, true, SLUICE_CAP_WINDOWS) != 0)
		return -EOPNOTSUPP;
	if (type != SLUICE_WINDOW_TYPE_1 && type != SLUICE_WINDOW_TYPE_2)
		return FAIL(EOPNOTSUPP, "unknown window type %d: see enum sluice_window_type",
			    type);
	struct sluice_mw *mw = malloc(sizeof(*mw));

	if (mw == NULL)
		return FAIL(ENOMEM, "no memory for a window");
	*mw = (struct sluice_mw){ .pd = pd, .type = type };
	class_lock(pd->device);
	int error = pd->device->ops->mw_create(mw);

	if (error == 0) {
		pd->others++;
		*result = mw;
	} else {
		free(mw);
	}
	return class_unlock(pd->device, error);
}

int sluice_mw_destroy(struct sluice_mw *mw)
{
	if (mw == NULL)
		return 0;
	struct sluice_pd *pd = mw->pd;

	class_lock(pd->device);
	int error = pd->device->ops->mw_destroy(mw);

	if (error == 0) {
		pd->others--;
		free(mw);
	}
	return class_unlock(pd->device, error);
}

uint32_t sluice_mw_rkey(const struct sluice_mw *mw)
{
	return mw->rkey;
}

static struct shuffle variant_order;

RTE_INIT(choose_variant_order)
{
	shuffle_init(&variant_order);
}

uint32_t sluice_rkey_next(uint32_t rkey)
{
	uint32_t index = rkey >> CHAR_BIT;
	uint32_t place = shuffle_undo(&variant_order, CHAR_BIT, index, rkey);

	return index << CHAR_BIT | shuffle_apply(&variant_order, CHAR_BIT, index, place + 1);
}
