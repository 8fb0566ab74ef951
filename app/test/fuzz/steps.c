/* SPDX-License-Identifier: BSD-3-Clause */
/* An input's steps, and libFuzzer's mutations of them. */
#include <rte_common.h>

#include "fuzz.h"
#include "random.h"

#define HEADER_BYTES 3 /* the kind, and the length with its low byte first */

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t length, size_t room, unsigned int seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_length, const uint8_t *other,
				 size_t other_length, uint8_t *out, size_t room, unsigned int seed);

size_t steps_split(const uint8_t *input, size_t length, struct step steps[MOST_STEPS])
{
	size_t count = 0;

	for (size_t at = HEADER_BYTES; at <= length && count < MOST_STEPS; count++) {
		size_t bytes = input[at - 2] | input[at - 1] << 8;

		bytes = RTE_MIN(bytes, length - at);
		steps[count] = (struct step){ input[at - HEADER_BYTES],
					      RTE_MIN(bytes, (size_t)MOST_STEP_BYTES), input + at };
		at += bytes + HEADER_BYTES;
	}
	return count;
}

size_t steps_join(const struct step *steps, size_t count, uint8_t *input, size_t room)
{
	size_t at = 0;

	for (size_t i = 0; i < count && at + HEADER_BYTES + steps[i].length <= room; i++) {
		input[at++] = steps[i].kind;
		input[at++] = steps[i].length;
		input[at++] = steps[i].length >> 8;
		memcpy(input + at, steps[i].bytes, steps[i].length);
		at += steps[i].length;
	}
	return at;
}

void step_read(struct step *step, void *head, size_t size)
{
	size_t present = RTE_MIN(size, (size_t)step->length);

	memset(head, 0, size);
	memcpy(head, step->bytes, present);
	step->bytes += present;
	step->length -= present;
}

/* Mostly in place, since a field that moves is no longer that field. */
static void change_bytes(struct step *step, struct random *dice)
{
	static uint8_t bytes[MOST_STEP_BYTES];
	uint32_t first = random_below(dice, step->length);
	uint32_t window = 1 + random_below(dice, 8);

	step->bytes = memcpy(bytes, step->bytes, step->length);
	if (step->length == 0 || one_in(dice, 8))
		step->length = LLVMFuzzerMutate(bytes, step->length,
						RTE_MIN(step->length + 64U, sizeof(bytes)));
	else if (one_in(dice, 16))
		step->length = first;
	else if (one_in(dice, 3))
		LLVMFuzzerMutate(bytes, step->length, step->length);
	else if (one_in(dice, 3))
		bytes[first] += one_in(dice, 2) ? 1 : -1;
	else
		LLVMFuzzerMutate(bytes + first, RTE_MIN(window, step->length - first),
				 RTE_MIN(window, step->length - first));
}

static void insert(struct step *steps, size_t *count, size_t at, struct step step)
{
	if (*count == MOST_STEPS)
		return;
	memmove(steps + at + 1, steps + at, (*count - at) * sizeof(step));
	steps[at] = step;
	++*count;
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t length, size_t room, unsigned int seed)
{
	static uint8_t before[MOST_STEPS * (HEADER_BYTES + MOST_STEP_BYTES)];
	struct random dice = { { 1, seed, seed >> 16 } };
	struct step steps[MOST_STEPS];

	length = RTE_MIN(length, sizeof(before));
	size_t count = steps_split(memcpy(before, input, length), length, steps);

	if (count == 0)
		return LLVMFuzzerMutate(input, length, room);
	size_t at = random_below(&dice, count);
	struct step chosen = steps[at];
	uint32_t choice = random_below(&dice, 32);

	if (choice < 24) {
		change_bytes(&steps[at], &dice);
	} else if (choice < 29) {
		if (choice == 28)
			chosen.kind = random_bits(&dice);
		insert(steps, &count, random_below(&dice, count + 1), chosen);
	} else {
		memmove(steps + at, steps + at + 1, (--count - at) * sizeof(chosen));
		if (choice == 31 || count == 0)
			insert(steps, &count, random_below(&dice, count + 1), chosen);
	}
	return steps_join(steps, count, input, room);
}

/* Puts a run of the other's steps among the one's. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_length, const uint8_t *other,
				 size_t other_length, uint8_t *out, size_t room, unsigned int seed)
{
	struct random dice = { { 2, seed, seed >> 16 } };
	struct step steps[MOST_STEPS];
	struct step others[MOST_STEPS];

	/* libFuzzer asks for this half the time, which would make inputs long and slow. */
	if (!one_in(&dice, 12) && one_length <= room)
		return LLVMFuzzerCustomMutator(memcpy(out, one, one_length), one_length, room,
					       seed);
	size_t count = steps_split(one, one_length, steps);
	size_t other_count = steps_split(other, other_length, others);
	size_t from = random_below(&dice, other_count);
	size_t to = random_below(&dice, count + 1);

	for (size_t left = 1 + random_below(&dice, 6); left > 0 && from < other_count; left--, to++)
		insert(steps, &count, RTE_MIN(to, count), others[from++]);
	return steps_join(steps, count, out, room);
}
