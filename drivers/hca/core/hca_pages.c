/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_pages.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "deadline.h"
#include "hca_command.h"

#define RECLAIM_TIMEOUT_MS 5000
/* What twelve mailboxes hold, as in optimal_reclaimed_pages(). */
#define RECLAIM_BATCH 768u
#define MOST_TAKEN_ON_REQUEST 50000
/* 16 GiB, which is far more than a card with all its QPs asks for. */
#define MOST_PAGES (1u << 22)

static int compare_pages(const void *a, const void *b)
{
	uint64_t first = ((const struct dma_buffer *)a)->iova;
	uint64_t second = ((const struct dma_buffer *)b)->iova;

	return (first > second) - (first < second);
}

static int add_page(struct hca_core *core, uint8_t *list_entry)
{
	struct dma_buffer *page = calloc(1, sizeof(*page));

	if (page == NULL)
		return FAIL(ENOMEM, "no memory to keep track of a firmware page");
	int error = hca_dma_alloc(&core->dma, HW_PAGE_SIZE, page);

	if (error == 0 && tsearch(page, &core->firmware_pages, compare_pages) == NULL)
		error = FAIL(ENOMEM, "no memory to keep track of a firmware page");
	if (error != 0) {
		hca_dma_free(&core->dma, page);
		free(page);
		return error;
	}
	core->firmware_page_count++;
	hw_store_be64(list_entry, page->iova);
	return 0;
}

static void drop_pages(struct hca_core *core, const uint8_t *list, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct dma_buffer key = { .iova = hw_load_be64(list + i * sizeof(uint64_t)) };
		struct dma_buffer **found = tfind(&key, &core->firmware_pages, compare_pages);

		if (found == NULL) {
			LOG_WARNING_LINE("%s gave back page %#" PRIx64 ", which it never had",
					 core->name, key.iova);
			continue;
		}
		struct dma_buffer *page = *found;

		tdelete(&key, &core->firmware_pages, compare_pages);
		hca_dma_free(&core->dma, page);
		free(page);
		core->firmware_page_count--;
	}
}

static void fill_header(uint8_t *in, uint16_t op_mod, uint16_t function, uint32_t count)
{
	HW_SET(cmd_in, in, op_mod, op_mod);
	HW_SET(manage_pages_in, in, function_id, function);
	HW_SET(manage_pages_in, in, input_num_entries, count);
}

static int give(struct hca_core *core, uint16_t function, uint32_t count)
{
	if (count > MOST_PAGES - core->firmware_page_count)
		return FAIL(EIO, "%s asks for %u more pages, which no firmware needs: reset it",
			    core->name, count);
	size_t bytes = HW_SIZE(manage_pages_in) + count * sizeof(uint64_t);
	uint8_t *in = calloc(1, bytes);
	uint32_t added = 0;
	int error = 0;

	if (in == NULL)
		return FAIL(ENOMEM, "no memory to list %u pages for the firmware", count);
	uint8_t *list = HW_AT(manage_pages_in, in, pas);

	while (added < count && (error = add_page(core, list + added * sizeof(uint64_t))) == 0)
		added++;
	fill_header(in, HW_PAGES_GIVE, function, count);
	if (error == 0)
		error = hca_command_in(core, HW_CMD_MANAGE_PAGES, in, bytes, NULL);
	if (error != 0)
		drop_pages(core, list, added);
	free(in);
	return error;
}

/* Returns how many came back, which may be fewer. */
static int take_back(struct hca_core *core, uint16_t function, uint32_t count)
{
	uint8_t in[HW_SIZE(manage_pages_in)] = { 0 };
	size_t bytes = HW_SIZE(manage_pages_out) + count * sizeof(uint64_t);
	uint8_t *out = malloc(bytes);

	if (out == NULL)
		return FAIL(ENOMEM, "no memory to list %u pages from the firmware", count);
	fill_header(in, HW_PAGES_TAKE_BACK, function, count);
	int result = hca_command(core, HW_CMD_MANAGE_PAGES, in, sizeof(in), out, bytes);

	if (result == 0) {
		result = RTE_MIN(HW_GET(manage_pages_out, out, output_num_entries), count);
		drop_pages(core, HW_AT(manage_pages_out, out, pas), result);
	}
	free(out);
	return result;
}

static int give_at_startup(struct hca_core *core, uint16_t stage)
{
	uint8_t out[HW_SIZE(query_pages_out)];
	int error = hca_query(core, HW_CMD_QUERY_PAGES, stage, out, sizeof(out));

	if (error != 0)
		return error;
	int32_t count = (int32_t)HW_GET(query_pages_out, out, num_pages);

	return count > 0 ? give(core, HW_GET(query_pages_out, out, function_id), count) : 0;
}

int hca_pages_give_boot(struct hca_core *core)
{
	return give_at_startup(core, HW_PAGES_BOOT);
}

int hca_pages_give_init(struct hca_core *core)
{
	return give_at_startup(core, HW_PAGES_INIT);
}

void hca_pages_serve(struct hca_core *core, uint16_t function, int32_t count)
{
	uint8_t in[HW_SIZE(manage_pages_in)] = { 0 };

	if (count < 0) {
		take_back(core, function, -RTE_MAX(count, -MOST_TAKEN_ON_REQUEST));
	} else if (count > 0 && give(core, function, count) != 0 && !core->failed) {
		/* Told this, it fails the command that needs the pages instead of waiting. */
		fill_header(in, HW_PAGES_CANNOT_GIVE, function, 0);
		hca_command_in(core, HW_CMD_MANAGE_PAGES, in, sizeof(in), NULL);
	}
}

void hca_pages_reclaim(struct hca_core *core)
{
	uint64_t deadline = deadline_in(RECLAIM_TIMEOUT_MS);

	for (unsigned int round = 0; core->firmware_page_count > 0 && !core->failed; round++) {
		uint32_t before = core->firmware_page_count;

		if (take_back(core, 0, RECLAIM_BATCH) < 0)
			return;
		if (core->firmware_page_count < before) {
			deadline = deadline_in(RECLAIM_TIMEOUT_MS);
		} else if (deadline_passed(deadline)) {
			LOG_WARNING_LINE("%s keeps %u pages: they are freed once it is stopped",
					 core->name, core->firmware_page_count);
			return;
		} else {
			hca_wait_a_little(core, round);
		}
	}
}
