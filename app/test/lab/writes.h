/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The work that writes_by_sluice.c and writes_by_verbs.c both do, for callgrind to count: 8-byte
 * WRITEs on an RC QP that is connected to itself. devtools/instructions.py runs them.
 */
#ifndef SLUICE_TEST_LAB_WRITES_H
#define SLUICE_TEST_LAB_WRITES_H

#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SPECIALISED static inline __attribute__((always_inline))
#define COUNTED static __attribute__((noinline))

enum {
	LONGEST_BURST = 32,
	DEPTH = 128,
	BURSTS = DEPTH, /* so that every case goes round the rings a whole number of times */
	ACK_TIMEOUT = 20,
	DEADLINE_SECONDS = 240,
};

static struct {
	uint64_t from[LONGEST_BURST];
	uint64_t to[LONGEST_BURST];
} memory;

/* The last few of a burst are signaled. Ids count up from "id". These two are what is counted. */
SPECIALISED bool post_writes(uint64_t id, unsigned int count, unsigned int signaled,
			     bool is_inline);
/* False unless all are there, with success and with their ids. */
SPECIALISED bool take_completions(uint64_t id, unsigned int count);
/* Whether the device has written so many completions since the start. It takes none. */
static bool have_arrived(uint32_t total);

/* The name, the burst, how many of it are signaled, and whether the data is inline. */
#define CASES(CASE) \
	CASE(1, 1, 1, false) \
	CASE(32, 32, 1, false) \
	CASE(32_signaled, 32, 32, false) \
	CASE(1_inline, 1, 1, true) \
	CASE(32_inline, 32, 1, true)

#define DEFINE_CASE(name, count, signaled, is_inline) \
	COUNTED bool counted_post_##name(uint64_t id) \
	{ \
		return post_writes(id, count, signaled, is_inline); \
	} \
	COUNTED bool counted_poll_##name(uint64_t id) \
	{ \
		return take_completions(id, signaled); \
	}
CASES(DEFINE_CASE)

#define LIST_CASE(name, count, signaled, is_inline) \
	{ #name, count, signaled, counted_post_##name, counted_poll_##name },

static const struct work {
	const char *name;
	unsigned int count;
	unsigned int signaled;
	bool (*post)(uint64_t id);
	bool (*poll)(uint64_t id);
} cases[] = { CASES(LIST_CASE) };

static void run_burst(const struct work *work)
{
	static uint64_t id = 1;
	static uint32_t completions;

	for (unsigned int i = 0; i < work->count; i++)
		memory.from[i] = id + i;
	if (!work->post(id))
		errx(1, "case %s: a burst was refused", work->name);
	completions += work->signaled;
	while (!have_arrived(completions))
		usleep(100);
	id += work->count;
	if (!work->poll(id - work->signaled))
		errx(1, "case %s: a completion is missing or wrong", work->name);
	if (memcmp(memory.from, memory.to, work->count * sizeof(*memory.to)) != 0)
		errx(1, "case %s: the data did not arrive", work->name);
}

static void run_cases(void)
{
	alarm(DEADLINE_SECONDS);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		for (int burst = 0; burst < BURSTS; burst++)
			run_burst(&cases[i]);
		printf("case %s: %u WRITEs\n", cases[i].name, BURSTS * cases[i].count);
	}
}

#endif
