/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/umem.h"

#include <stdlib.h>

#include "hw_regs.h"
#include "hw_wqe.h"

#define RECORD_BYTES 8u

struct umem {
	struct soft_object object;
	unsigned int page_shift;
	uint32_t start; /* in the first page */
	size_t page_count;
	uint8_t pages[]; /* as the driver listed them */
};

static const struct soft_object_type umem_type = { .name = "umem" };

static int take_range(struct soft_command *command, struct soft_memory *memory, uint32_t id,
		      uint64_t offset, uint64_t length)
{
	const struct umem *umem = soft_find(command->hca, SOFT_UMEMS, id);

	if (umem == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no umem %#x", id);
	if (offset > UINT64_MAX - umem->start)
		return REFUSE(command, BAD_PARAMETER, "its offset is outside umem %#x", id);
	offset += umem->start;
	size_t skipped = RTE_MIN(offset >> umem->page_shift, umem->page_count);

	switch (soft_memory_init_pages(memory, &command->hca->host,
				       umem->pages + skipped * sizeof(uint64_t),
				       umem->page_count - skipped, umem->page_shift,
				       offset & ((UINT64_C(1) << umem->page_shift) - 1), length)) {
	case SOFT_MEMORY_OK:
		return HW_STATUS_OK;
	case SOFT_MEMORY_BAD_LIST:
		return REFUSE(command, BAD_PARAMETER, "umem %#x does not cover it", id);
	default:
		return REFUSE(command, NO_RESOURCES, "no memory for its page list");
	}
}

int soft_take_umem(struct soft_command *command, struct soft_memory *memory, const uint8_t *id,
		   const uint8_t *offset, uint64_t length)
{
	int status = take_range(command, memory, hw_load_be32(id), hw_load_be64(offset), length);

	if (status != HW_STATUS_OK || memory->base % HW_BLOCK_BYTES == 0)
		return status;
	soft_memory_release(memory);
	return REFUSE(command, BAD_PARAMETER, "its ring does not start on a cache line");
}

int soft_locate_record(struct soft_command *command, const uint8_t *id, uint64_t *record)
{
	struct soft_memory memory;
	int status = take_range(command, &memory, hw_load_be32(id), *record, RECORD_BYTES);

	if (status != HW_STATUS_OK)
		return status;
	*record = memory.base;
	soft_memory_release(&memory);
	/* An aligned record lies in one page, so that its base is a bus address. */
	if (*record % RECORD_BYTES != 0)
		return REFUSE(command, BAD_PARAMETER, "its doorbell record is not aligned");
	return HW_STATUS_OK;
}

static int create_umem(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_umem_in, command->in, umem);
	uint64_t count = HW_GET(umem, context, num_of_mtt);

	if (count == 0 || count > (command->in_length - HW_SIZE(create_umem_in)) / sizeof(uint64_t))
		return REFUSE(command, BAD_INPUT_LENGTH,
			      "the list is empty, or shorter than its count");
	struct umem *umem = malloc(sizeof(*umem) + count * sizeof(uint64_t));

	if (umem == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a umem");
	*umem = (struct umem){ .object.type = &umem_type,
			       .page_shift = HW_PAGE_SHIFT + HW_GET(umem, context, log_page_size),
			       .start = HW_GET(umem, context, page_offset),
			       .page_count = count };
	memcpy(umem->pages, HW_AT(umem, context, mtt), count * sizeof(uint64_t));
	return soft_publish(command, SOFT_UMEMS, &umem->object);
}

static int destroy_umem(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_UMEMS, &umem_type);
}

const struct soft_command_entry soft_umem_commands[] = {
	{ HW_CMD_CREATE_UMEM, SOFT_RUNNING, HW_SIZE(create_umem_in), 0, create_umem },
	{ HW_CMD_DESTROY_UMEM, SOFT_RUNNING, 0, 0, destroy_umem },
	{ 0 },
};
