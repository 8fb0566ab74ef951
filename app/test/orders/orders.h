/* SPDX-License-Identifier: BSD-3-Clause */
/* Destroying a world of objects in many orders. Each destruction must be refused or be safe. */
#ifndef SLUICE_TEST_ORDERS_H
#define SLUICE_TEST_ORDERS_H

#include <stddef.h>

struct object {
	const char *name;
	/* Points to its handle, which is NULL once it is gone. */
	void *handle;
	/* Gives 0, or EBUSY of either sign. It clears the handles of whatever goes with it. */
	int (*destroy)(void *handle);
	/* Does what a program may do with it, whatever else has gone. May be NULL. */
	void (*use)(void *handle);
};

struct world {
	void (*build)(void);
	const struct object *objects;
	size_t count;
};

/*
 * Builds the world again and again. Each object is tried before every other, and then kept until
 * every other has been tried, which gives each pair both its orders. Random orders follow.
 */
void try_orders(const struct world *world);

#endif
