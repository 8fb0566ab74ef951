/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Protection domains and memory keys. The kinds of key are those of mlx5_ib_get_dma_mr(),
 * reg_create(), __mlx5_ib_alloc_mr() and mlx5_ib_alloc_mw() in Linux's ib/mr.c.
 */
#include <stdlib.h>

#include <rte_bitops.h>

#include "hca_umr.h"
#include "hca_verbs.h"

#define MOST_PAGE_SHIFT 30u

/*
 * A card uses an index again at once, so this byte is what makes a stale key fail. The four secret
 * quarters of its values take turns, each time in a new order. So none returns within 192 keys.
 */
static uint8_t draw_variant(struct hca_verbs *verbs)
{
	enum { QUARTER_BITS = HCA_KEY_VARIANT_BITS - 2 };

	if (verbs->keys_made == 0)
		shuffle_init(&verbs->key_shuffle);
	uint32_t turn = verbs->keys_made >> QUARTER_BITS;
	uint32_t place =
		shuffle_apply(&verbs->key_shuffle, QUARTER_BITS, turn + 1, verbs->keys_made++);

	return shuffle_apply(&verbs->key_shuffle, HCA_KEY_VARIANT_BITS, 0,
			     turn << QUARTER_BITS | place);
}

/* Fills in what every key has, in the input of CREATE_MKEY, and returns the key's context. */
static uint8_t *describe_key(uint8_t *in, const struct sluice_pd *pd, enum hw_mkey_mode mode)
{
	uint8_t *context = HW_AT(create_mkey_in, in, memory_key_mkey_entry);

	HW_SET(mkc, context, access_mode_1_0, mode);
	HW_SET(mkc, context, lr, 1);
	HW_SET(mkc, context, qpn, HW_MKEY_ANY_QP);
	HW_SET(mkc, context, pd, pd->number);
	HW_SET(mkc, context, mkey_7_0, draw_variant(hca_verbs_of(pd->device)));
	return context;
}

static uint32_t key_of(uint8_t *in, uint32_t number)
{
	return number << HCA_KEY_VARIANT_BITS |
	       HW_GET(mkc, HW_AT(create_mkey_in, in, memory_key_mkey_entry), mkey_7_0);
}

static int create_key(struct hca_core *core, uint8_t *in, size_t in_bytes, uint32_t *key)
{
	uint32_t number;
	int error = hca_command_in(core, HW_CMD_CREATE_MKEY, in, in_bytes, &number);

	if (error == 0)
		*key = key_of(in, number);
	return error;
}

static int destroy_key(struct hca_core *core, uint32_t key)
{
	return hca_release(core, HW_CMD_DESTROY_MKEY, key >> HCA_KEY_VARIANT_BITS);
}

/*
 * With no IOMMU, a key that lists DPDK's pages puts them at their virtual addresses. A list can
 * have no hole, so a gap leads to the page before it, which is at least this program's own.
 */
static int create_heap_key(struct hca_core *core, struct sluice_pd *pd)
{
	const struct bus_heap *heap = core->bus->heap;
	size_t octwords = (heap->page_count + 1) / 2;
	size_t bytes = HW_SIZE(create_mkey_in) + octwords * 2 * sizeof(uint64_t);
	uint64_t rights = HCA_CAP(core, pg) ? HW_PAGE_READABLE | HW_PAGE_WRITABLE : 0;
	uint8_t *in = calloc(1, bytes);
	uint64_t iova = BUS_HEAP_GAP;

	if (in == NULL)
		return FAIL(ENOMEM, "no memory to list %zu huge pages", heap->page_count);
	uint8_t *context = describe_key(in, pd, HW_MKEY_PAGE_LIST);

	hca_key_describe_range(context, heap->start, (uint64_t)heap->page_count << heap->page_shift,
			       SLUICE_ACCESS_LOCAL_WRITE);
	HW_SET(mkc, context, log_page_size, heap->page_shift);
	HW_SET(mkc, context, translations_octword_size, octwords);
	HW_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	HW_SET(create_mkey_in, in, pg_access, rights != 0);
	for (size_t i = 0; i < heap->page_count; i++) {
		iova = heap->iovas[i] != BUS_HEAP_GAP ? heap->iovas[i] : iova;
		hw_store_be64(HW_AT(create_mkey_in, in, klm_pas_mtt) + i * sizeof(uint64_t),
			      iova | rights);
	}
	int error = create_key(core, in, bytes, &pd->lkey);

	free(in);
	return error;
}

/* It spans all bus addresses, where DPDK's memory is at its virtual ones. */
static int create_bus_key(struct hca_core *core, struct sluice_pd *pd)
{
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };
	uint8_t *context = describe_key(in, pd, HW_MKEY_PHYSICAL);

	HW_SET(mkc, context, length64, 1);
	HW_SET(mkc, context, lw, 1);
	return create_key(core, in, sizeof(in), &pd->lkey);
}

int hca_pd_create(struct sluice_device *device, struct sluice_pd **result)
{
	struct hca_core *core = hca_core_of(device);
	struct sluice_pd *pd = calloc(1, sizeof(*pd));

	if (pd == NULL)
		return FAIL(ENOMEM, "no memory for a PD");
	pd->device = device;
	int error = hca_command_in(core, HW_CMD_ALLOC_PD, NULL, 0, &pd->number);

	if (error == 0) {
		error = core->bus->heap != NULL ? create_heap_key(core, pd)
						: create_bus_key(core, pd);
		if (error != 0)
			hca_release(core, HW_CMD_DEALLOC_PD, pd->number);
	}
	if (error != 0)
		free(pd);
	else
		*result = pd;
	return error;
}

int hca_pd_destroy(struct sluice_pd *pd)
{
	int error = pd->lkey != HW_LKEY_END_OF_LIST ? destroy_key(hca_core_of(pd->device), pd->lkey)
						    : 0;

	if (error != 0)
		return error;
	/* So that a second try does not destroy the key of another. */
	pd->lkey = HW_LKEY_END_OF_LIST;
	error = hca_release(hca_core_of(pd->device), HW_CMD_DEALLOC_PD, pd->number);
	if (error == 0)
		free(pd);
	return error;
}

/*
 * The bus addresses are one run, so a page may be as large as the low bits that they share with the
 * virtual ones allow. It need be no larger than one that holds the whole region. The software HCA
 * lets a page of any size begin at any 4 KiB, so its list is short whatever the addresses are.
 */
static unsigned int page_shift_of(const struct hca_core *core, const struct hca_mr *mr)
{
	uint64_t first = mr->public.address;
	unsigned int covering = rte_fls_u64(first ^ (first + mr->length - 1));
	uint64_t differing = core->is_software ? 0 : first ^ mr->iova;
	unsigned int shared = rte_bsf64(differing | UINT64_C(1) << MOST_PAGE_SHIFT);

	return RTE_MAX(RTE_MIN(covering, shared), (unsigned int)HW_PAGE_SHIFT);
}

static int create_persistent_key(struct hca_core *core, struct hca_mr *mr, uint8_t *in,
				 size_t bytes)
{
	uint8_t out[HW_SIZE(cmd_out)];
	int error = hca_command_try(core, HW_CMD_CREATE_MKEY, in, bytes, out, sizeof(out));

	if (HW_GET(cmd_out, out, status) == HW_STATUS_BAD_RESOURCE_STATE)
		return FAIL(
			EINVAL,
			"the %zu bytes at %p cannot persist, as the line before explains: give a "
			"MAP_SHARED mapping of a file on a disk or on DAX, which lies within the "
			"file and which this user may open, and not tmpfs or anonymous memory",
			mr->length, mr->address);
	if (error != 0)
		return FAIL(-error, "%s made no key for a persistent region: %s", core->name,
			    strerror(-error));
	mr->public.lkey = key_of(in, HW_GET(cmd_out, out, object));
	return 0;
}

static int create_region_key(struct hca_core *core, struct hca_mr *mr, uint32_t access)
{
	unsigned int shift = page_shift_of(core, mr);
	uint64_t offset = mr->public.address & ((UINT64_C(1) << shift) - 1);
	size_t pages = ((offset + mr->length - 1) >> shift) + 1;
	size_t octwords = (pages + 1) / 2;
	size_t bytes = HW_SIZE(create_mkey_in) + octwords * 2 * sizeof(uint64_t);
	uint8_t room[HW_SIZE(create_mkey_in) + 2 * sizeof(uint64_t)] = { 0 };
	uint8_t *in = bytes <= sizeof(room) ? room : calloc(1, bytes);
	uint64_t rights = HCA_CAP(core, pg) ? HW_PAGE_READABLE | HW_PAGE_WRITABLE : 0;

	if (in == NULL)
		return FAIL(ENOMEM, "no memory to list the %zu pages of a region", pages);
	uint8_t *context = describe_key(in, mr->public.pd, HW_MKEY_PAGE_LIST);

	hca_key_describe_range(context, mr->public.address, mr->length, access);
	context[HW_EXTENSION_MKEY_FLUSH_BYTE] = hca_flush_rights(access);
	/* As set_mkc_access_pd_addr_fields() in Linux's ib/mr.c. */
	if ((access & SLUICE_ACCESS_RELAXED_ORDERING) != 0) {
		HW_SET(mkc, context, relaxed_ordering_write, HCA_CAP(core, relaxed_ordering_write));
		HW_SET(mkc, context, relaxed_ordering_read, HCA_CAP(core, relaxed_ordering_read));
	}
	HW_SET(mkc, context, log_page_size, shift);
	HW_SET(mkc, context, translations_octword_size, octwords);
	HW_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	HW_SET(create_mkey_in, in, pg_access, rights != 0);
	for (size_t i = 0; i < pages; i++)
		hw_store_be64(HW_AT(create_mkey_in, in, klm_pas_mtt) + i * sizeof(uint64_t),
			      (mr->iova - offset + (i << shift)) | rights);
	int error = (access & SLUICE_ACCESS_FLUSH_PERSISTENCE) != 0
			    ? create_persistent_key(core, mr, in, bytes)
			    : create_key(core, in, bytes, &mr->public.lkey);

	mr->public.rkey = mr->public.lkey;
	if (in != room)
		free(in);
	return error;
}

/* Mapping takes as long as the region is large, so only the command has the lock. */
int hca_mr_register(struct sluice_pd *pd, void *address, size_t length, uint64_t start,
		    uint32_t access, struct sluice_mr **result)
{
	struct hca_core *core = hca_core_of(pd->device);
	struct hca_mr *mr = malloc(sizeof(*mr));

	if (mr == NULL)
		return FAIL(ENOMEM, "no memory for a region");
	*mr = (struct hca_mr){ .public = { .pd = pd, .address = start },
			       .address = address,
			       .length = length };
	const struct bus_ops *ops = core->bus->ops;
	int error = ops->dma_map(core->bus, address, length,
				 (access & SLUICE_ACCESS_LOCAL_WRITE) != 0, &mr->iova);

	if (error == 0) {
		pthread_mutex_lock(&pd->device->lock);
		error = create_region_key(core, mr, access);
		pthread_mutex_unlock(&pd->device->lock);
		if (error != 0)
			ops->dma_unmap(core->bus, address, length, mr->iova);
	}
	if (error != 0)
		free(mr);
	else
		*result = &mr->public;
	return error;
}

int hca_mr_set_access(struct sluice_mr *mr, uint32_t access)
{
	uint8_t in[HW_SIZE(cmd_in) + HW_SIZE(mkc)] = { 0 };

	HW_SET(cmd_in, in, object, mr->lkey >> HCA_KEY_VARIANT_BITS);
	hca_key_describe_range(in + HW_SIZE(cmd_in), mr->address, mr->length, access);
	return hca_command_in(hca_core_of(mr->pd->device), HW_CMD_EXTENSION_SET_MKEY_RIGHTS, in,
			      sizeof(in), NULL);
}

int hca_mr_deregister(struct sluice_mr *public)
{
	struct hca_mr *mr = (struct hca_mr *)public;
	struct hca_core *core = hca_core_of(public->pd->device);

	pthread_mutex_lock(&public->pd->device->lock);
	int error = destroy_key(core, public->lkey);

	if (error == 0 && public->max_pages != 0)
		hca_dma_free(&core->dma, &mr->list);
	pthread_mutex_unlock(&public->pd->device->lock);
	if (error != 0)
		return error;
	if (public->max_pages == 0)
		core->bus->ops->dma_unmap(core->bus, mr->address, mr->length, mr->iova);
	free(mr);
	return 0;
}

static uint32_t list_bytes_for(uint32_t pages)
{
	return RTE_ALIGN_CEIL(pages * (uint32_t)sizeof(uint64_t), HW_BLOCK_BYTES);
}

/* Fast regions and windows start free, for a UMR to fill. */
static uint8_t *describe_free_key(uint8_t *in, const struct sluice_pd *pd, enum hw_mkey_mode mode,
				  uint32_t list_bytes)
{
	uint8_t *context = describe_key(in, pd, mode);

	HW_SET(mkc, context, free, 1);
	HW_SET(mkc, context, umr_en, 1);
	HW_SET(mkc, context, translations_octword_size, list_bytes / HW_SEGMENT_BYTES);
	return context;
}

int hca_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **result)
{
	struct hca_core *core = hca_core_of(pd->device);
	struct hca_mr *mr = calloc(1, sizeof(*mr));
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };

	if (mr == NULL)
		return FAIL(ENOMEM, "no memory for a region");
	HW_SET(mkc, describe_free_key(in, pd, HW_MKEY_PAGE_LIST, list_bytes_for(max_pages)),
	       log_page_size, HW_PAGE_SHIFT);
	/* At least a page, because a card wants the list aligned to 2 KiB. */
	int error = hca_dma_alloc(
		&core->dma, RTE_MAX(list_bytes_for(max_pages), (uint32_t)HW_PAGE_SIZE), &mr->list);

	if (error == 0)
		error = create_key(core, in, sizeof(in), &mr->public.lkey);
	if (error != 0) {
		hca_dma_free(&core->dma, &mr->list);
		free(mr);
		return error;
	}
	mr->list_address = core->bus->heap != NULL ? (uintptr_t)mr->list.address : mr->list.iova;
	mr->public.rkey = mr->public.lkey;
	*result = &mr->public;
	return 0;
}

static int check_physical_pages(struct bus *bus, const struct sluice_page_list *list)
{
	uint64_t iova;
	int error = 0;

	if (list->page_bytes > UINT64_C(1) << bus->heap->page_shift)
		return FAIL(EINVAL,
			    "page_bytes is %u: with no IOMMU, give at most the size of a huge page",
			    list->page_bytes);
	for (uint32_t i = 0; error == 0 && i < list->page_count; i++)
		error = bus->ops->dma_map(bus, list->pages[i], list->page_bytes, true, &iova);
	return error;
}

static uint64_t iova_of(const struct bus_heap *heap, const void *page)
{
	if (heap == NULL)
		return (uintptr_t)page;
	uint64_t offset = (uintptr_t)page - heap->start;

	return heap->iovas[offset >> heap->page_shift] +
	       (offset & ((UINT64_C(1) << heap->page_shift) - 1));
}

int hca_mr_set_pages(struct sluice_mr *public, const struct sluice_page_list *list)
{
	struct hca_mr *mr = (struct hca_mr *)public;
	struct bus *bus = hca_core_of(public->pd->device)->bus;
	const struct bus_heap *heap = bus->heap;
	rte_be64_t *entries = mr->list.address;
	int error = heap != NULL ? check_physical_pages(bus, list) : 0;

	if (error != 0)
		return error;
	mr->list_bytes = list_bytes_for(list->page_count);
	mr->page_shift = rte_bsf32(list->page_bytes);
	memset(RTE_PTR_ADD(entries, mr->list_bytes - HW_BLOCK_BYTES), 0, HW_BLOCK_BYTES);
	for (uint32_t i = 0; i < list->page_count; i++)
		entries[i] = htobe64(iova_of(heap, list->pages[i]) | HW_PAGE_READABLE |
				     HW_PAGE_WRITABLE);
	return 0;
}

int hca_mw_create(struct sluice_mw *mw)
{
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };

	HW_SET(mkc, describe_free_key(in, mw->pd, HW_MKEY_INDIRECT, HW_BLOCK_BYTES), en_rinval,
	       mw->type == SLUICE_WINDOW_TYPE_2);
	return create_key(hca_core_of(mw->pd->device), in, sizeof(in), &mw->rkey);
}

int hca_mw_destroy(struct sluice_mw *mw)
{
	return destroy_key(hca_core_of(mw->pd->device), mw->rkey);
}
