/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "log.h"

#define FIRST_ENTRIES 64u
#define ENTRY_BYTES (sizeof(void *) + sizeof(uint32_t))
#define NO_NUMBER UINT32_MAX

void *hca_table_search(const struct hca_table *table, uint32_t number)
{
	const struct table_array *array, *searched = NULL;

	/* An array that is outgrown meanwhile may read as empty. */
	while ((array = __atomic_load_n(&table->array, __ATOMIC_ACQUIRE)) != searched) {
		uint32_t probes = __atomic_load_n(&array->most_probes, __ATOMIC_RELAXED);

		for (uint32_t step = 0; step < probes; step++) {
			void *object = hca_table_probe(array, number, step);

			if (object != NULL)
				return object;
		}
		searched = array;
	}
	return NULL;
}

static void put(struct table_array *array, uint32_t number, void *object)
{
	uint32_t step = 0;

	while (array->objects[(number + step) & array->mask] != NULL)
		step++;
	if (step >= array->most_probes)
		__atomic_store_n(&array->most_probes, step + 1, __ATOMIC_RELAXED);
	__atomic_store_n(&array->objects[(number + step) & array->mask], object, __ATOMIC_RELAXED);
	__atomic_store_n(&array->numbers[(number + step) & array->mask], number, __ATOMIC_RELEASE);
}

static int grow(struct hca_table *table)
{
	struct table_array *old = table->array;
	uint32_t entries = old != NULL ? 2 * (old->mask + 1) : FIRST_ENTRIES;
	struct table_array *array = calloc(1, sizeof(*array) + entries * ENTRY_BYTES);

	if (array == NULL)
		return FAIL(ENOMEM, "no memory for the table of queues");
	array->mask = entries - 1;
	array->numbers = (uint32_t *)(array->objects + entries);
	array->outgrown = old;
	for (uint32_t i = 0; old != NULL && i <= old->mask; i++) {
		if (old->objects[i] != NULL)
			put(array, old->numbers[i], old->objects[i]);
	}
	__atomic_store_n(&table->array, array, __ATOMIC_RELEASE);
	if (old == NULL)
		return 0;
	/* The old array stays readable, but its pages go back. */
	uintptr_t page = getpagesize();
	uint8_t *first = RTE_PTR_ALIGN_CEIL((uint8_t *)old->objects, page);
	uint8_t *end = RTE_PTR_ALIGN_FLOOR((uint8_t *)(old->numbers + old->mask + 1), page);

	if (first < end)
		(void)madvise(first, end - first, MADV_DONTNEED);
	return 0;
}

int hca_table_add(struct hca_table *table, uint32_t number, void *object)
{
	if (hca_table_search(table, number) != NULL)
		return FAIL(EIO, "the device gave two queues the number %#x: reset it", number);
	int error =
		table->array == NULL || table->count > table->array->mask / 8 * 7 ? grow(table) : 0;

	if (error != 0)
		return error;
	put(table->array, number, object);
	table->count++;
	return 0;
}

void hca_table_remove(struct hca_table *table, uint32_t number)
{
	struct table_array *array = table->array;

	for (uint32_t step = 0; array != NULL && step < array->most_probes; step++) {
		uint32_t index = (number + step) & array->mask;

		if (hca_table_probe(array, number, step) == NULL)
			continue;
		__atomic_store_n(&array->numbers[index], NO_NUMBER, __ATOMIC_RELAXED);
		__atomic_store_n(&array->objects[index], NULL, __ATOMIC_RELAXED);
		table->count--;
		return;
	}
}

unsigned int hca_table_list(const struct hca_table *table, uint32_t first, uint32_t *numbers,
			    unsigned int capacity)
{
	const struct table_array *array = table->array;
	unsigned int count = 0;

	for (uint32_t i = 0; array != NULL && i <= array->mask; i++) {
		unsigned int at = count;

		if (array->objects[i] == NULL || array->numbers[i] < first)
			continue;
		while (at > 0 && numbers[at - 1] > array->numbers[i])
			at--;
		if (at == capacity)
			continue;
		count += count < capacity;
		memmove(numbers + at + 1, numbers + at, (count - 1 - at) * sizeof(*numbers));
		numbers[at] = array->numbers[i];
	}
	return count;
}

void hca_table_visit(const struct hca_table *table, void (*visit)(void *object))
{
	const struct table_array *array = table->array;

	for (uint32_t i = 0; array != NULL && i <= array->mask; i++) {
		if (array->objects[i] != NULL)
			visit(array->objects[i]);
	}
}

void hca_table_free(struct hca_table *table)
{
	while (table->array != NULL) {
		struct table_array *array = table->array;

		table->array = array->outgrown;
		free(array);
	}
}
