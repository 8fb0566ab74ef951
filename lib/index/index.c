/* SPDX-License-Identifier: BSD-3-Clause */
#include "index.h"

#include <rte_common.h>

static int compare_keys(const struct index_key *a, const struct index_key *b)
{
	for (size_t i = 0; i < RTE_DIM(a->words); i++) {
		if (a->words[i] != b->words[i])
			return a->words[i] < b->words[i] ? -1 : 1;
	}
	return 0;
}

/* A node that is sought comes before all that have its key, and those go by their addresses. */
static int compare(const struct index_node *given, const struct index_node *listed)
{
	int order = compare_keys(&given->key, &listed->key);

	if (order != 0)
		return order;
	return !given->is_listed || (uintptr_t)given < (uintptr_t)listed ? -1 : 1;
}

RB_GENERATE_INTERNAL(index, index_node, link, compare, __rte_unused static)

void index_put(struct index *index, struct index_node *node, struct index_key key)
{
	index_remove(index, node);
	node->key = key;
	node->is_listed = true;
	RB_INSERT(index, index, node);
}

void index_remove(struct index *index, struct index_node *node)
{
	if (node->is_listed)
		RB_REMOVE(index, index, node);
	node->is_listed = false;
}

struct index_node *index_from(struct index *index, struct index_key key)
{
	struct index_node sought = { .key = key };

	return RB_NFIND(index, index, &sought);
}

struct index_node *index_find(struct index *index, struct index_key key)
{
	struct index_node *node = index_from(index, key);

	return node != NULL && compare_keys(&node->key, &key) == 0 ? node : NULL;
}

struct index_node *index_next(struct index_node *node)
{
	return RB_NEXT(index, NULL, node);
}
