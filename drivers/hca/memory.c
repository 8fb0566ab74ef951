/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory keys. */
#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "hca.h"
#include "hw_wqe.h"

#define MOST_PAGE_SHIFT 30u

/*
 * A card uses an index again at once, so this byte is what makes a stale key fail. The four secret
 * quarters of its values take turns, each time in a new order. So none returns within 192 keys.
 */
static uint8_t draw_variant(struct hca *hca)
{
	enum { QUARTER_BITS = HCA_KEY_VARIANT_BITS - 2 };

	if (hca->keys_made == 0)
		shuffle_init(&hca->key_shuffle);
	uint32_t turn = hca->keys_made >> QUARTER_BITS;
	uint32_t place = shuffle_apply(&hca->key_shuffle, QUARTER_BITS, turn + 1, hca->keys_made++);

	return shuffle_apply(&hca->key_shuffle, HCA_KEY_VARIANT_BITS, 0,
			     turn << QUARTER_BITS | place);
}

uint8_t *hca_key_describe(uint8_t *in, const struct sluice_pd *pd, enum hw_mkey_mode mode)
{
	uint8_t *context = HW_AT(create_mkey_in, in, memory_key_mkey_entry);

	HW_SET(mkc, context, access_mode_1_0, mode);
	HW_SET(mkc, context, lr, 1);
	HW_SET(mkc, context, qpn, HW_MKEY_ANY_QP);
	HW_SET(mkc, context, pd, hca_pd_number(pd));
	HW_SET(mkc, context, mkey_7_0, draw_variant(hca_of(pd->device)));
	return context;
}

static uint32_t key_of(uint8_t *in, uint32_t number)
{
	return number << HCA_KEY_VARIANT_BITS |
	       HW_GET(mkc, HW_AT(create_mkey_in, in, memory_key_mkey_entry), mkey_7_0);
}

int hca_key_create(struct hca *hca, uint8_t *in, size_t in_bytes, uint32_t *key)
{
	uint32_t number;
	int error = hca_order(hca, HW_CMD_CREATE_MKEY, in, in_bytes, &number);

	if (error == 0)
		*key = key_of(in, number);
	return error;
}

int hca_key_destroy(struct hca *hca, uint32_t key)
{
	return hca_release(hca, HW_CMD_DESTROY_MKEY, key >> HCA_KEY_VARIANT_BITS);
}

/* It spans all bus addresses, and every bus puts DPDK's memory at its virtual ones. */
static int create_dma_key(struct hca *hca, struct sluice_pd *pd)
{
	uint8_t in[HW_SIZE(create_mkey_in)] = { 0 };
	uint8_t *context = hca_key_describe(in, pd, HW_MKEY_PHYSICAL);

	HW_SET(mkc, context, length64, 1);
	HW_SET(mkc, context, lw, 1);
	return hca_key_create(hca, in, sizeof(in), &pd->lkey);
}

int hca_pd_create(struct sluice_device *device, struct sluice_pd **result)
{
	struct hca_pd *pd = calloc(1, sizeof(*pd));

	if (pd == NULL)
		return FAIL(ENOMEM, "no memory for a PD");
	pd->public.device = device;
	int error = hca_order(hca_of(device), HW_CMD_ALLOC_PD, NULL, 0, &pd->number);

	if (error == 0) {
		error = create_dma_key(hca_of(device), &pd->public);
		if (error != 0)
			hca_release(hca_of(device), HW_CMD_DEALLOC_PD, pd->number);
	}
	if (error != 0)
		free(pd);
	else
		*result = &pd->public;
	return error;
}

int hca_pd_destroy(struct sluice_pd *pd)
{
	int error =
		pd->lkey != HW_LKEY_END_OF_LIST ? hca_key_destroy(hca_of(pd->device), pd->lkey) : 0;

	if (error != 0)
		return error;
	/* So that a second try does not destroy the key of another. */
	pd->lkey = HW_LKEY_END_OF_LIST;
	error = hca_release(hca_of(pd->device), HW_CMD_DEALLOC_PD, hca_pd_number(pd));
	if (error == 0)
		free(pd);
	return error;
}

/*
 * The bus addresses are one run, so a page may be as large as the low bits that they share with the
 * virtual ones allow. It need be no larger than one that holds the whole region. The software HCA
 * lets a page of any size begin at any 4 KiB, so its list is short whatever the addresses are.
 */
static unsigned int page_shift_of(const struct hca *hca, const struct hca_mr *mr)
{
	uint64_t first = mr->public.address;
	unsigned int covering = rte_fls_u64(first ^ (first + mr->length - 1));
	uint64_t differing =
		(hca->public.attr.capabilities & SLUICE_CAP_SOFTWARE) != 0 ? 0 : first ^ mr->iova;
	unsigned int shared = rte_bsf64(differing | UINT64_C(1) << MOST_PAGE_SHIFT);

	return RTE_MAX(RTE_MIN(covering, shared), (unsigned int)HW_PAGE_SHIFT);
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

static int create_persistent_key(struct hca *hca, struct hca_mr *mr, uint8_t *in, size_t bytes)
{
	uint8_t out[HW_SIZE(cmd_out)];
	int error = hca_command_try(hca, HW_CMD_CREATE_MKEY, in, bytes, out, sizeof(out));

	if (HW_GET(cmd_out, out, status) == HW_STATUS_BAD_RESOURCE_STATE)
		return FAIL(
			EINVAL,
			"the %zu bytes at %p cannot persist, as the line before explains: give a "
			"MAP_SHARED mapping of a file on a disk or on DAX, which lies within the "
			"file and which this user may open, and not tmpfs or anonymous memory",
			mr->length, mr->address);
	if (error != 0)
		return FAIL(-error, "%s made no key for a persistent region: %s",
			    hca->public.attr.name, strerror(-error));
	mr->public.lkey = key_of(in, HW_GET(cmd_out, out, object));
	return 0;
}

static int create_key(struct hca *hca, struct hca_mr *mr, uint32_t access)
{
	unsigned int shift = page_shift_of(hca, mr);
	uint64_t offset = mr->public.address & ((UINT64_C(1) << shift) - 1);
	size_t pages = ((offset + mr->length - 1) >> shift) + 1;
	size_t octwords = (pages + 1) / 2;
	size_t bytes = HW_SIZE(create_mkey_in) + octwords * 2 * sizeof(uint64_t);
	uint8_t room[HW_SIZE(create_mkey_in) + 2 * sizeof(uint64_t)] = { 0 };
	uint8_t *in = bytes <= sizeof(room) ? room : calloc(1, bytes);
	uint64_t rights = HCA_CAP(hca, pg) ? HW_PAGE_READABLE | HW_PAGE_WRITABLE : 0;

	if (in == NULL)
		return FAIL(ENOMEM, "no memory to list the %zu pages of a region", pages);
	uint8_t *context = hca_key_describe(in, mr->public.pd, HW_MKEY_PAGE_LIST);

	hca_key_describe_range(context, mr->public.address, mr->length, access);
	context[HW_EXTENSION_MKEY_FLUSH_BYTE] = hca_flush_rights(access);
	HW_SET(mkc, context, log_page_size, shift);
	HW_SET(mkc, context, translations_octword_size, octwords);
	HW_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	HW_SET(create_mkey_in, in, pg_access, rights != 0);
	for (size_t i = 0; i < pages; i++)
		hw_store_be64(HW_AT(create_mkey_in, in, klm_pas_mtt) + i * sizeof(uint64_t),
			      (mr->iova - offset + (i << shift)) | rights);
	int error = (access & SLUICE_ACCESS_FLUSH_PERSISTENCE) != 0
			    ? create_persistent_key(hca, mr, in, bytes)
			    : hca_key_create(hca, in, bytes, &mr->public.lkey);

	mr->public.rkey = mr->public.lkey;
	if (in != room)
		free(in);
	return error;
}

/* Mapping takes as long as the region is large, so only the command has the lock. */
int hca_mr_register(struct sluice_pd *pd, void *address, size_t length, uint64_t start,
		    uint32_t access, struct sluice_mr **result)
{
	struct hca *hca = hca_of(pd->device);
	struct hca_mr *mr = malloc(sizeof(*mr));

	if (mr == NULL)
		return FAIL(ENOMEM, "no memory for a region");
	*mr = (struct hca_mr){ .public = { .pd = pd, .address = start },
			       .address = address,
			       .length = length };
	const struct bus_ops *ops = hca->bus->ops;
	int error = ops->dma_map(hca->bus, address, length,
				 (access & SLUICE_ACCESS_LOCAL_WRITE) != 0, &mr->iova);

	if (error == 0) {
		pthread_mutex_lock(&hca->public.lock);
		error = create_key(hca, mr, access);
		pthread_mutex_unlock(&hca->public.lock);
		if (error != 0)
			ops->dma_unmap(hca->bus, address, length, mr->iova);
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
	return hca_order(hca_of(mr->pd->device), HW_CMD_EXTENSION_SET_MKEY_RIGHTS, in, sizeof(in),
			 NULL);
}

int hca_mr_deregister(struct sluice_mr *public)
{
	struct hca_mr *mr = (struct hca_mr *)public;
	struct hca *hca = hca_of(public->pd->device);

	pthread_mutex_lock(&hca->public.lock);
	int error = hca_key_destroy(hca, public->lkey);

	if (error == 0 && public->max_pages != 0)
		hca_dma_free(&hca->dma, &mr->list);
	pthread_mutex_unlock(&hca->public.lock);
	if (error != 0)
		return error;
	if (public->max_pages == 0)
		hca->bus->ops->dma_unmap(hca->bus, mr->address, mr->length, mr->iova);
	free(mr);
	return 0;
}
