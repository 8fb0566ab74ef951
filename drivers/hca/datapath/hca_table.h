/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Objects by the 24-bit numbers that the device gave them, in a hash table with linear probing.
 * Changes take the device's lock and lookups take none, so an entry never moves within its array,
 * and an array that has been outgrown stays readable until the device goes.
 */
#ifndef SLUICE_HCA_TABLE_H
#define SLUICE_HCA_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#define HCA_NUMBER_MASK 0xffffffu

/* Numbers and objects lie apart so that neither is padded. */
struct table_array {
	uint32_t mask;
	uint32_t most_probes;
	uint32_t *numbers;
	struct table_array *outgrown;
	void *objects[]; /* NULL in a free entry */
};

/* All zeros is an empty one. */
struct hca_table {
	struct table_array *array;
	uint32_t count;
};

static inline void *hca_table_probe(const struct table_array *array, uint32_t number, uint32_t step)
{
	uint32_t index = (number + step) & array->mask;

	/* Pairs with the release in put(). */
	if (__atomic_load_n(&array->numbers[index], __ATOMIC_ACQUIRE) != number)
		return NULL;
	return __atomic_load_n(&array->objects[index], __ATOMIC_RELAXED);
}

void *hca_table_search(const struct hca_table *table, uint32_t number);

static inline void *hca_table_find(const struct hca_table *table, uint32_t number)
{
	const struct table_array *array = __atomic_load_n(&table->array, __ATOMIC_ACQUIRE);
	void *object = array != NULL ? hca_table_probe(array, number & HCA_NUMBER_MASK, 0) : NULL;

	return likely(object != NULL) ? object : hca_table_search(table, number & HCA_NUMBER_MASK);
}

int hca_table_add(struct hca_table *table, uint32_t number, void *object);
void hca_table_remove(struct hca_table *table, uint32_t number);
/* Fills in the lowest numbers from `first` on, in order, and returns how many. */
unsigned int hca_table_list(const struct hca_table *table, uint32_t first, uint32_t *numbers,
			    unsigned int capacity);
void hca_table_visit(const struct hca_table *table, void (*visit)(void *object));
void hca_table_free(struct hca_table *table);

#endif
