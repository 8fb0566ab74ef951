/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/table.h"

#include <stdlib.h>

#include "cache_lines.h"
#include "slots.h"

void *soft_allocate(size_t size)
{
	return allocate_cache_lines(size);
}

bool soft_table_init(struct soft_table *table, uint32_t first, uint32_t end)
{
	*table = (struct soft_table){ .first = first, .end = end, .next = first };
	table->slots = slots_create(end);
	return table->slots != NULL;
}

void soft_table_free(struct soft_table *table)
{
	slots_destroy(table->slots, table->end);
}

bool soft_table_add(struct soft_table *table, struct soft_object *object)
{
	if (table->count == table->end - table->first)
		return false;
	do {
		object->number = table->next;
		table->next = table->next + 1 == table->end ? table->first : table->next + 1;
	} while (table->slots[object->number] != NULL);
	table->slots[object->number] = object;
	slots_filled(&table->newest, &table->slots[object->number]);
	table->count++;
	return true;
}

void soft_table_destroy(struct soft_hca *hca, struct soft_table *table, struct soft_object *object)
{
	if (object->type->release != NULL)
		object->type->release(hca, object);
	table->slots[object->number] = NULL;
	slots_emptied(&table->newest, &table->slots[object->number]);
	table->count--;
	free(object);
}

bool soft_table_destroy_unused(struct soft_hca *hca, struct soft_table *table)
{
	uint32_t before = table->count;

	for (uint32_t number = 0, kept = 0; number < table->end && kept < table->count; number++) {
		struct soft_object *object = table->slots[number];

		if (object != NULL && object->users == 0)
			soft_table_destroy(hca, table, object);
		else
			kept += object != NULL;
	}
	return table->count != before;
}
