/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A faulty card under the driver. The software HCA answers its commands and does nothing else, and
 * an input changes those answers and the registers, and writes the entries of every queue.
 */
#ifndef SLUICE_TEST_FUZZ_CARD_H
#define SLUICE_TEST_FUZZ_CARD_H

#include "fuzz.h"

/* The bytes that follow it go over the output of a later command. */
struct answer_lie {
	uint16_t opcode;
	uint16_t op_mod;
	uint8_t skips; /* so many such commands are left alone first */
	uint8_t repeats;
	uint8_t status_own; /* the lowest bit makes it a command that is never answered */
	uint8_t reserved;
	uint16_t offset;
};

struct register_lie {
	uint32_t value;
	uint8_t which;
	uint8_t skips;
	uint8_t repeats; /* for good, if it is 255 */
	uint8_t reserved;
};

/* The first answer to each kind of command. */
struct answer {
	struct answer_lie lie;
	uint16_t length;
	uint8_t bytes[512];
};

/* card_firmware.c */
void firmware_begin(void);
void firmware_end(void);
void firmware_lie_in_answer(struct step step);
void firmware_lie_in_register(struct step step);
/* From now on it reads as all ones. */
void firmware_vanish(void);
/* Keeps the answers from now on, and then gives them. */
void firmware_record(void);
size_t firmware_answers(const struct answer **answers);

#endif
