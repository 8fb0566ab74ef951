/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/table.h"

#include <stdlib.h>

#include "cache_lines.h"

#define FIRST_SLOTS 64u
#define NUMBER_BITS 24
/* As a QP number, this one means a multicast group. */
#define LAST_NUMBER ((1u << NUMBER_BITS) - 1)

void *soft_allocate(size_t size)
{
	return allocate_cache_lines(size);
}

bool soft_table_init(struct soft_table *table, uint32_t first, uint32_t end)
{
	*table = (struct soft_table){
		.mask = FIRST_SLOTS - 1, .first = first, .end = end, .next = first
	};
	table->slots = calloc(FIRST_SLOTS, sizeof(struct soft_object *));
	return table->slots != NULL;
}

bool soft_table_shuffle(struct soft_table *table)
{
	table->shuffle = malloc(sizeof(*table->shuffle));
	if (table->shuffle != NULL)
		shuffle_init(table->shuffle);
	return table->shuffle != NULL;
}

void soft_table_free(struct soft_table *table)
{
	free(table->slots);
	free(table->shuffle);
}

/* Numbers that differ in their low bits still do when one more bit counts. */
static bool grow(struct soft_table *table)
{
	uint32_t mask = 2 * table->mask + 1;
	struct soft_object **slots = calloc((size_t)mask + 1, sizeof(struct soft_object *));

	if (slots == NULL)
		return false;
	for (uint32_t i = 0; i <= table->mask; i++) {
		if (table->slots[i] != NULL)
			slots[table->slots[i]->number & mask] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->mask = mask;
	return true;
}

static uint32_t draw_number(struct soft_table *table)
{
	uint32_t count = table->next++;

	if (table->shuffle != NULL)
		return shuffle_apply(table->shuffle, NUMBER_BITS, 0, count);
	if (table->next == table->end)
		table->next = table->first;
	return count;
}

bool soft_table_add(struct soft_table *table, struct soft_object *object)
{
	bool is_crowded = table->count > table->mask / 8 * 7 && table->mask + 1 < table->end;

	if (table->count == table->end - table->first || (is_crowded && !grow(table)))
		return false;
	do
		object->number = draw_number(table);
	while (object->number < table->first || object->number == LAST_NUMBER ||
	       soft_table_slot(table, object->number) != NULL);
	table->slots[object->number & table->mask] = object;
	table->count++;
	return true;
}

void soft_table_destroy(struct soft_hca *hca, struct soft_table *table, struct soft_object *object)
{
	if (object->type->release != NULL)
		object->type->release(hca, object);
	table->slots[object->number & table->mask] = NULL;
	table->count--;
	free(object);
}

bool soft_table_destroy_unused(struct soft_hca *hca, struct soft_table *table)
{
	uint32_t before = table->count;

	for (uint32_t i = 0; table->count > 0 && i <= table->mask; i++) {
		if (table->slots[i] != NULL && table->slots[i]->users == 0)
			soft_table_destroy(hca, table, table->slots[i]);
	}
	return table->count != before;
}
