/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocations and commands that fail, by the linker's --wrap. The library knows nothing of it. */
#ifndef SLUICE_TEST_FAILING_FAULTS_H
#define SLUICE_TEST_FAILING_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum fault_kind {
	NO_FAULT,
	ONE_ALLOCATION, /* of memory, a descriptor or a thread */
	EXHAUSTION,     /* that one and all the rest, until faults_end() */
	ONE_COMMAND,
	NO_ANSWER, /* so that the driver gives the device up */
	FAULT_KINDS,
};

/* Lets so many pass, and fails the next. */
void faults_arm(enum fault_kind kind, unsigned int passes);
/* What has failed since faults_arm(), or NULL. */
const char *faults_victim(void);
/* Returns the errno of what has failed since the last call, or 0. After that, nothing fails. */
int faults_end(void);
/* Lets an exhaustion that has ended go on. */
void faults_resume(void);
/* While they are paused, nothing fails and nothing counts as a pass. */
void faults_pause(bool is_paused);
bool faults_are_of_commands(void);
/* Those that the driver has taken since it was last closed, but for the firmware's pages. */
size_t faults_dma_buffers(void);
/* Blocks from malloc(). Its own figures count what it keeps in caches. */
size_t faults_heap_blocks(void);

#endif
