/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of a bus with no IOMMU. Its made-up heap has DPDK's pages in another order. */
#include <rte_malloc.h>

#include "hca_verbs.h"
#include "topics.h"

#define PAGE ((size_t)HW_PAGE_SIZE)
#define PAGES 4

static void the_key_of_a_pd_reaches_pages_by_their_virtual_addresses(void **state)
{
	struct fixture *f = *state;
	struct bus *bus = hca_core_of(f->device)->bus;
	struct bus_heap *heap = calloc(1, sizeof(*heap) + PAGES * sizeof(heap->iovas[0]));
	uint8_t *pages = rte_malloc(NULL, PAGES * PAGE, PAGE);
	/* The third is a gap, which leads to the page before it. */
	const size_t order[PAGES] = { 3, 0, 0, 1 };
	struct fixture other = { .device = f->device, .attr = f->attr };

	assert_true(heap != NULL && pages != NULL);
	fill_pattern(pages, PAGES * PAGE, 1);
	*heap = (struct bus_heap){ (uintptr_t)pages, PAGES, HW_PAGE_SHIFT };
	for (size_t i = 0; i < PAGES; i++)
		heap->iovas[i] = i == 2 ? BUS_HEAP_GAP : (uintptr_t)pages + order[i] * PAGE;
	bus->heap = heap;
	assert_ok(sluice_pd_create(f->device, &other.pd));
	bus->heap = NULL;
	fixture_pair(&other, NULL, NULL, NULL);
	struct sluice_sge sge = end_sge(&other.a, 0, PAGES * PAGE);
	struct sluice_send request = fixture_request(&other, SLUICE_OP_WRITE, 1, &sge);

	sge = (struct sluice_sge){ pages, PAGES * PAGE, sluice_pd_lkey(other.pd) };
	post_one(other.a.qp, request);
	expect_completion(&other, other.a.cq, 1, SLUICE_SUCCESS);
	for (size_t i = 0; i < PAGES; i++)
		assert_memory_equal(other.b.memory + i * PAGE, pages + order[i] * PAGE, PAGE);
	sge.address = pages + 1;
	post_one(other.a.qp, request);
	expect_completion(&other, other.a.cq, 1, SLUICE_LOCAL_PROTECTION_ERROR);
	end_destroy(&other.a);
	end_destroy(&other.b);
	assert_ok(sluice_pd_destroy(other.pd));
	rte_free(pages);
	free(heap);
}

static void a_fast_region_lists_physical_addresses(void **state)
{
	struct fixture *f = *state;
	struct bus *bus = hca_core_of(f->device)->bus;
	struct bus_heap *heap = calloc(1, sizeof(*heap) + 2 * sizeof(heap->iovas[0]));
	uint8_t *memory = rte_malloc(NULL, 4 * PAGE, 4 * PAGE);
	void *pages[] = { memory + 3 * PAGE, memory };
	struct sluice_mr *mr;

	assert_true(heap != NULL && memory != NULL);
	*heap = (struct bus_heap){ (uintptr_t)memory, 2, HW_PAGE_SHIFT + 1 };
	heap->iovas[0] = 0x80000;
	heap->iovas[1] = 0x20000;
	bus->heap = heap;
	assert_ok(sluice_mr_create_fast(f->pd, 2, &mr));
	const struct hca_mr *inside = (const struct hca_mr *)mr;
	const uint8_t *list = inside->list.address;

	assert_ok(sluice_mr_set_pages(mr, &(struct sluice_page_list){ pages, 2, PAGE, 0, 1 }));
	assert_int_equal(hw_load_be64(list) & ~(PAGE - 1), 0x21000);
	assert_int_equal(hw_load_be64(list + sizeof(uint64_t)) & ~(PAGE - 1), 0x80000);
	uint32_t key = sluice_mr_rkey(mr);

	assert_refused(
		sluice_mr_set_pages(mr, &(struct sluice_page_list){ pages + 1, 1, 4 * PAGE, 0, 1 }),
		EINVAL, "huge page");
	assert_int_equal(sluice_mr_rkey(mr), key);
	bus->heap = NULL;
	assert_ok(sluice_mr_deregister(mr));
	rte_free(memory);
	free(heap);
}

int test_no_iommu(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(the_key_of_a_pd_reaches_pages_by_their_virtual_addresses),
		FIXTURE_TEST(a_fast_region_lists_physical_addresses),
	};

	return FIXTURE_RUN("no_iommu", tests);
}
