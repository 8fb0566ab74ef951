/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that the handlers of most create and destroy commands share. */
#include <stdlib.h>

#include "device/command.h"
#include "hw_regs.h"

int soft_publish(struct soft_command *command, enum soft_table_id table, struct soft_object *object)
{
	const struct soft_object_type *type = object->type;

	if (!soft_table_add(&command->hca->tables[table], object)) {
		if (type->release != NULL)
			type->release(command->hca, object);
		free(object);
		return REFUSE(command, LIMIT, "every %s is in use", type->name);
	}
	HW_SET(cmd_out, command->out, object, object->number);
	return HW_STATUS_OK;
}

int soft_publish_plain(struct soft_command *command, enum soft_table_id table,
		       const struct soft_object_type *type)
{
	struct soft_object *object = calloc(1, sizeof(*object));

	if (object == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a %s", type->name);
	object->type = type;
	return soft_publish(command, table, object);
}

int soft_unpublish(struct soft_command *command, enum soft_table_id table,
		   const struct soft_object_type *type)
{
	struct soft_table *objects = &command->hca->tables[table];
	struct soft_object *object = soft_table_find_typed(objects, command->object, type);

	if (object == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no %s %#x", type->name,
			      command->object);
	if (object->users != 0)
		return REFUSE(command, RESOURCE_BUSY, "%u objects use %s %#x", object->users,
			      type->name, command->object);
	soft_table_destroy(command->hca, objects, object);
	return HW_STATUS_OK;
}

int soft_take_pages(struct soft_command *command, struct soft_memory *memory, const uint8_t *list,
		    unsigned int page_shift, uint64_t offset, uint64_t length)
{
	size_t count = (size_t)(command->in + command->in_length - list) / sizeof(uint64_t);

	switch (soft_memory_init_pages(memory, &command->hca->host, list, count, page_shift, offset,
				       length)) {
	case SOFT_MEMORY_OK:
		return HW_STATUS_OK;
	case SOFT_MEMORY_BAD_LIST:
		return REFUSE(command, BAD_PARAMETER, "%zu pages of 2^%u bytes do not cover it",
			      count, page_shift);
	default:
		return REFUSE(command, NO_RESOURCES, "no memory for its page list");
	}
}

int soft_take_queue_pages(struct soft_command *command, struct soft_memory *memory,
			  const uint8_t *list, unsigned int log_page_size, unsigned int page_offset,
			  uint64_t length)
{
	unsigned int page_shift = HW_PAGE_SHIFT + log_page_size;

	/* The offset is in 64ths of a page. */
	return soft_take_pages(command, memory, list, page_shift,
			       (uint64_t)page_offset << (page_shift - 6), length);
}
