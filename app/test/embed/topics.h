/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_EMBED_TOPICS_H
#define SLUICE_TEST_EMBED_TOPICS_H

#include <sys/types.h>

#include "fixture.h"

#define WORKERS 4
#define ENDING_OPTION "--ending"

int ending_main(char **argv);
int test_endings(void);
int test_lcores(void);
int test_neglect(void);
int test_sleep(void);
int test_standby(void);
int test_tidy(void);

bool device_is_local(void);
/* Arguments with which the device under test works while this thread does not poll it. */
const char *self_running(void);
/* Returns the id of a thread of this process that has the name, or 0. */
pid_t find_thread(const char *wanted);

#endif
