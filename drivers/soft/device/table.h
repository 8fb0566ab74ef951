/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbered objects of one kind. Only commands change a table, and they hold every share still. */
#ifndef SLUICE_SOFT_TABLE_H
#define SLUICE_SOFT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shuffle.h"

struct soft_hca;
struct soft_object;

struct soft_object_type {
	const char *name;
	/* Lets go of the objects that it uses, before it is freed. May be NULL. */
	void (*release)(struct soft_hca *hca, struct soft_object *object);
};

/* The first member of every object. Objects come from malloc(). */
struct soft_object {
	const struct soft_object_type *type;
	uint32_t number;
	uint32_t users; /* other objects that refer to it */
};

/*
 * An object's slot is the low bits of its number, and a number whose slot is taken is passed over.
 * So a lookup is one load and one comparison, however sparse the numbers are.
 */
struct soft_table {
	struct soft_object **slots;
	uint32_t mask;
	uint32_t count;
	uint32_t first; /* numbers below it are never given out */
	uint32_t end;   /* it holds up to end - first objects */
	uint32_t next;
	struct shuffle *shuffle; /* NULL if the numbers count up to `end` */
};

/* Zeroed memory on cache lines of its own, for an object that a share writes to. */
void *soft_allocate(size_t size);

bool soft_table_init(struct soft_table *table, uint32_t first, uint32_t end);
/* For objects that peers name: the numbers are drawn unpredictably from all 24 bits. */
bool soft_table_shuffle(struct soft_table *table);
void soft_table_free(struct soft_table *table);
/* Numbers go round, so that a stale one stays unused for as long as it can. False if full. */
bool soft_table_add(struct soft_table *table, struct soft_object *object);
void soft_table_destroy(struct soft_hca *hca, struct soft_table *table, struct soft_object *object);
/* Destroys the objects that nothing uses, and says whether there were any. */
bool soft_table_destroy_unused(struct soft_hca *hca, struct soft_table *table);

/* The object whose number has the same low bits, as many as the table uses; or NULL. */
static inline struct soft_object *soft_table_slot(const struct soft_table *table, uint32_t number)
{
	return table->slots[number & table->mask];
}

static inline void *soft_table_find(const struct soft_table *table, uint32_t number)
{
	struct soft_object *object = soft_table_slot(table, number);

	return object != NULL && object->number == number ? object : NULL;
}

/* For a table in which several types share the numbers. */
static inline void *soft_table_find_typed(const struct soft_table *table, uint32_t number,
					  const struct soft_object_type *type)
{
	struct soft_object *object = soft_table_find(table, number);

	return object != NULL && object->type == type ? object : NULL;
}

#endif
