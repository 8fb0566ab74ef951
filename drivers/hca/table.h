/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects by their 24-bit numbers. Lookups take no lock, so a leaf stays until the device goes. */
#ifndef SLUICE_HCA_TABLE_H
#define SLUICE_HCA_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define TABLE_SHIFT 12
#define TABLE_WIDTH (1u << TABLE_SHIFT)
#define HCA_NUMBER_MASK 0xffffffu

struct object_table {
	void **leaves[TABLE_WIDTH];
	void *newest; /* see slots.h */
};

static inline void *hca_table_find(const struct object_table *table, uint32_t number)
{
	void **leaf = table->leaves[(number & HCA_NUMBER_MASK) >> TABLE_SHIFT];

	return leaf != NULL ? leaf[number % TABLE_WIDTH] : NULL;
}

int hca_table_add(struct object_table *table, uint32_t number, void *object);
void hca_table_remove(struct object_table *table, uint32_t number);
/* The first object from this number on, or NULL. */
void *hca_table_from(const struct object_table *table, uint32_t number);
void hca_table_visit(const struct object_table *table, void (*visit)(void *object));
void hca_table_free(struct object_table *table);

#endif
