/* SPDX-License-Identifier: BSD-3-Clause */
#include "table.h"

#include <errno.h>

#include "log.h"
#include "slots.h"

int hca_table_add(struct object_table *table, uint32_t number, void *object)
{
	void ***leaf = &table->leaves[number >> TABLE_SHIFT];

	if (*leaf == NULL)
		*leaf = slots_create(TABLE_WIDTH);
	if (*leaf == NULL)
		return FAIL(ENOMEM, "no memory for the table of queues");
	(*leaf)[number % TABLE_WIDTH] = object;
	slots_filled(&table->newest, &(*leaf)[number % TABLE_WIDTH]);
	return 0;
}

void hca_table_remove(struct object_table *table, uint32_t number)
{
	void **slot = &table->leaves[number >> TABLE_SHIFT][number % TABLE_WIDTH];

	*slot = NULL;
	slots_emptied(&table->newest, slot);
}

void *hca_table_from(const struct object_table *table, uint32_t number)
{
	for (; number <= HCA_NUMBER_MASK; number++) {
		void **leaf = table->leaves[number >> TABLE_SHIFT];

		if (leaf == NULL)
			number |= TABLE_WIDTH - 1;
		else if (leaf[number % TABLE_WIDTH] != NULL)
			return leaf[number % TABLE_WIDTH];
	}
	return NULL;
}

void hca_table_visit(const struct object_table *table, void (*visit)(void *object))
{
	for (uint32_t i = 0; i < TABLE_WIDTH; i++) {
		for (uint32_t j = 0; table->leaves[i] != NULL && j < TABLE_WIDTH; j++) {
			if (table->leaves[i][j] != NULL)
				visit(table->leaves[i][j]);
		}
	}
}

void hca_table_free(struct object_table *table)
{
	for (uint32_t i = 0; i < TABLE_WIDTH; i++)
		slots_destroy(table->leaves[i], TABLE_WIDTH);
}
