/* SPDX-License-Identifier: BSD-3-Clause */
#include "orders.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../device/random.h"

#define MOST_OBJECTS 64
#define RANDOM_ORDERS 20

enum place { FIRST, LAST, ANYWHERE };

static void *handle_of(const struct object *object)
{
	void *handle;

	memcpy((void *)&handle, object->handle, sizeof(handle));
	return handle;
}

static void use_all(const struct world *world)
{
	for (const struct object *each = world->objects; each < world->objects + world->count;
	     each++) {
		if (each->use != NULL && handle_of(each) != NULL)
			each->use(handle_of(each));
	}
}

/* Returns whether it went. */
static bool try_to_destroy(const struct world *world, const struct object *object)
{
	if (handle_of(object) == NULL)
		return false;
	if (setting("SLUICE_TEST_VERBOSE", 0) != 0)
		print_message("%s\n", object->name);
	int result = abs(object->destroy(handle_of(object)));

	if (result != 0 && result != EBUSY)
		fail_msg("destroying %s gave: %s", object->name, strerror(result));
	if (result == 0) {
		memset(object->handle, 0, sizeof(void *));
		use_all(world);
	}
	return result == 0;
}

static void destroy_all(const struct world *world, const struct object *chosen, enum place place,
			struct random *random)
{
	const struct object *order[MOST_OBJECTS] = { 0 };
	bool any_went = true;

	for (size_t i = 0; i < world->count; i++) {
		size_t other = random_below(random, i + 1);

		order[i] = order[other];
		order[other] = &world->objects[i];
	}
	while (any_went) {
		any_went = false;
		for (size_t i = 0; i < world->count; i++) {
			if (place == FIRST)
				any_went |= try_to_destroy(world, chosen);
			if (place != LAST || order[i] != chosen)
				any_went |= try_to_destroy(world, order[i]);
		}
		/* A refusal must leave everything usable too. */
		use_all(world);
		if (!any_went && place == LAST)
			any_went = try_to_destroy(world, chosen);
	}
	for (size_t i = 0; i < world->count; i++) {
		if (handle_of(order[i]) != NULL)
			fail_msg("%s can never be destroyed", order[i]->name);
	}
}

static int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (folder != NULL && readdir(folder) != NULL)
		count++;
	assert_true(folder != NULL && closedir(folder) == 0);
	return count;
}

void try_orders(const struct world *world)
{
	struct random random = random_stream(1);
	int descriptors = 0;

	assert_in_range(world->count, 1, MOST_OBJECTS);
	print_message("SLUICE_TEST_SEED=%u\n", test_seed());
	/* Without a sanitizer, this makes a use of freed memory show. */
	mallopt(M_PERTURB, 0x5a);
	for (size_t round = 0; round < 2 * world->count + RANDOM_ORDERS * test_length(); round++) {
		world->build();
		use_all(world);
		destroy_all(world, &world->objects[round % world->count],
			    round < 2 * world->count ? round / world->count : ANYWHERE, &random);
		if (round == 0)
			descriptors = count_descriptors();
		assert_int_equal(count_descriptors(), descriptors);
	}
}
