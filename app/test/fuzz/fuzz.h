/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the fuzz targets share. An input is a list of steps, each a kind and some bytes, so that a
 * mutation can change one message of a conversation and leave the rest. A failed assertion aborts.
 */
#ifndef SLUICE_TEST_FUZZ_H
#define SLUICE_TEST_FUZZ_H

#include "cable.h"

#define MOST_STEPS 96
#define MOST_STEP_BYTES 1280

struct step {
	uint8_t kind;
	uint16_t length;
	const uint8_t *bytes;
};

struct target {
	const char *name;
	uint8_t kinds;
	void (*open)(void);
	/* Around each input, which must leave nothing behind. */
	void (*begin)(void);
	void (*end)(void);
	void (*take)(struct step step);
	void (*make_seeds)(void);
};

extern const struct target roce_target, cm_target, neigh_target, commands_target, wqes_target,
	ethernet_target, nic_target, devargs_target, card_target, local_target;

/* steps.c */
size_t steps_split(const uint8_t *input, size_t length, struct step steps[MOST_STEPS]);
/* Gives the length of as many as fit. */
size_t steps_join(const struct step *steps, size_t count, uint8_t *input, size_t room);
/* Takes a structure off the front of a step. What the step lacks of it is zero. */
void step_read(struct step *step, void *head, size_t size);
#define STEP_READ(step, head) step_read(&(step), &(head), sizeof(head))

/* main.c. A seed is run as it is made, so that its later steps can use what came of the earlier. */
void seed_begin(void);
void seed_step(uint8_t kind, const void *head, size_t head_size, const void *tail,
	       size_t tail_size);
#define SEED(kind, type, ...) seed_step(kind, &(type){ __VA_ARGS__ }, sizeof(type), NULL, 0)
void seed_end(void);

/* world.c: the time, chance, disk and log that the library sees. */
void world_open(void);
void world_begin(void);
/* Lets 2^(n % 28) microseconds pass, which is up to two minutes. */
void world_wait(uint8_t n);
uint64_t fuzz_cycles(void);
/* Since the input began, at the default level. */
unsigned int world_log_lines(void);
extern int world_sync_error;

/* wire.c: the cable, with frames of any length, past which the device may not read. */
void wire_open(void);
void wire_put(const uint8_t *bytes, size_t length);
/* From any share. */
bool wire_get(struct raw_frame *frame);
/* Whether the device has read all that was put. */
bool wire_is_taken(void);
void wire_check_all_returned(void);

#endif
