/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded choices, and the settings that repeat or lengthen a run. */
#ifndef SLUICE_TEST_DEVICE_RANDOM_H
#define SLUICE_TEST_DEVICE_RANDOM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct random {
	unsigned short state[3];
};

static inline uint32_t setting(const char *name, uint32_t fallback)
{
	const char *text = getenv(name);

	return text != NULL ? strtoul(text, NULL, 0) : fallback;
}

static inline uint32_t test_seed(void)
{
	return setting("SLUICE_TEST_SEED", 1);
}

/* How many times longer than usual the random tests run. */
static inline uint32_t test_length(void)
{
	return setting("SLUICE_TEST_LENGTH", 1);
}

static inline struct random random_stream(uint16_t stream)
{
	return (struct random){ { stream, test_seed(), test_seed() >> 16 } };
}

static inline uint32_t random_bits(struct random *random)
{
	return jrand48(random->state);
}

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
	return (uint64_t)random_bits(random) * limit >> 32;
}

static inline bool one_in(struct random *random, uint32_t cases)
{
	return random_below(random, cases) == 0;
}

static inline void random_fill(struct random *random, uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = random_bits(random) >> 24;
}

#endif
