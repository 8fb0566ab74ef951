/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbered objects of one kind. Only commands change a table, one at a time. */
#ifndef SLUICE_SOFT_TABLE_H
#define SLUICE_SOFT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shuffle.h"

struct soft_object_type; /* the firmware's */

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

bool soft_table_init(struct soft_table *table, uint32_t first, uint32_t end);
/* For objects that peers name: the numbers are drawn unpredictably from all 24 bits. */
bool soft_table_shuffle(struct soft_table *table);
void soft_table_free(struct soft_table *table);
/* Whether the next number makes the table grow, which no share may be running for. */
bool soft_table_is_crowded(const struct soft_table *table);
/* Gives an object a free number. They go round, so a stale one stays unused. False if full. */
bool soft_table_number(struct soft_table *table, struct soft_object *object);
/* Shares may be running. One may still hold an object that is removed: see rcu_wait(). */
void soft_table_insert(struct soft_table *table, struct soft_object *object);
void soft_table_remove(struct soft_table *table, const struct soft_object *object);

/* The object whose number has the same low bits, as many as the table uses; or NULL. */
static inline struct soft_object *soft_table_slot(const struct soft_table *table, uint32_t number)
{
	return __atomic_load_n(&table->slots[number & table->mask], __ATOMIC_ACQUIRE);
}

static inline void *soft_table_find(const struct soft_table *table, uint32_t number)
{
	struct soft_object *object = soft_table_slot(table, number);

	return object != NULL && object->number == number ? object : NULL;
}

/* Takes any object, or NULL. It is atomic because a UMR WQE can move a key to another PD. */
static inline void soft_count_users(void *object, int change)
{
	if (object != NULL)
		__atomic_fetch_add(&((struct soft_object *)object)->users, change,
				   __ATOMIC_RELAXED);
}

#endif
