/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An ordered index of objects, each of which has a node for it. It takes no memory of its own, so
 * no call can fail, and each costs the logarithm of its size, whatever keys a peer chooses.
 * An index or a node of zeros is empty.
 */
#ifndef SLUICE_INDEX_H
#define SLUICE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <bsd/sys/tree.h>

#include <sluice_device.h>

/* The first word counts most. */
struct index_key {
	uint64_t words[4];
};

struct index_node {
	RB_ENTRY(index_node) link;
	struct index_key key;
	bool is_listed;
};

RB_HEAD(index, index_node);

/* Lists a node, or moves it. Several may have one key. */
void index_put(struct index *index, struct index_node *node, struct index_key key);
/* Does nothing to a node that is not listed. */
void index_remove(struct index *index, struct index_node *node);
/* A node with this key, or NULL. */
struct index_node *index_find(struct index *index, struct index_key key);
/* The first node with this key or a greater one, or NULL. */
struct index_node *index_from(struct index *index, struct index_key key);
struct index_node *index_next(struct index_node *node);

static inline struct index_key index_number(uint64_t number)
{
	return (struct index_key){ { number } };
}

static inline struct index_key index_address(const struct sluice_gid *gid, uint64_t third,
					     uint64_t fourth)
{
	struct index_key key = { { [2] = third, fourth } };

	memcpy(key.words, gid, sizeof(*gid));
	return key;
}

static inline struct index_node *index_first(struct index *index)
{
	return index_from(index, index_number(0));
}

/* In an index of timers, by index_number() of their times: the first that is due, or NULL. */
static inline struct index_node *index_due(struct index *timers, uint64_t now)
{
	struct index_node *first = index_first(timers);

	return first != NULL && first->key.words[0] <= now ? first : NULL;
}

static inline void *index_owner(struct index_node *node, size_t offset)
{
	return node != NULL ? (char *)node - offset : NULL;
}

/* The object that has this node, or NULL for no node. */
#define INDEX_OWNER(node, type, member) ((type *)index_owner(node, offsetof(type, member)))

#endif
