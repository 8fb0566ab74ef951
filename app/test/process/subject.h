/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ways in which subject.c uses a device. Each call returns whether it worked. */
#ifndef SLUICE_TEST_PROCESS_SUBJECT_H
#define SLUICE_TEST_PROCESS_SUBJECT_H

#include <stdbool.h>
#include <stddef.h>

#define SUBJECT_PATIENCE_SECONDS 50

bool subject_open(const char *spec);
/* By a WRITE on a QP that is connected to itself. Both lie in `memory`. */
bool subject_copy(char *memory, size_t half);
/* Makes something that has a descriptor, and keeps it. */
bool subject_take_descriptor(void);

#endif
