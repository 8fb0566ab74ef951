/* SPDX-License-Identifier: BSD-3-Clause */
#include "table.h"

#include <stdlib.h>

#define FIRST_SLOTS 64u
#define NUMBER_BITS 24
/* As a QP number, this one means a multicast group. */
#define LAST_NUMBER ((1u << NUMBER_BITS) - 1)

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

bool soft_table_is_crowded(const struct soft_table *table)
{
	return table->count > table->mask / 8 * 7 && table->mask + 1 < table->end;
}

bool soft_table_number(struct soft_table *table, struct soft_object *object)
{
	if (table->count == table->end - table->first ||
	    (soft_table_is_crowded(table) && !grow(table)))
		return false;
	do
		object->number = draw_number(table);
	while (object->number < table->first || object->number == LAST_NUMBER ||
	       soft_table_slot(table, object->number) != NULL);
	return true;
}

/* Pairs with the load in soft_table_slot(). */
void soft_table_insert(struct soft_table *table, struct soft_object *object)
{
	__atomic_store_n(&table->slots[object->number & table->mask], object, __ATOMIC_RELEASE);
	table->count++;
}

void soft_table_remove(struct soft_table *table, const struct soft_object *object)
{
	__atomic_store_n(&table->slots[object->number & table->mask], NULL, __ATOMIC_RELAXED);
	table->count--;
}
