/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_EMBED_TOPICS_H
#define SLUICE_TEST_EMBED_TOPICS_H

#include "fixture.h"

#define WORKERS 4

int test_lcores(void);
int test_sleep(void);
int test_tidy(void);

bool device_is_local(void);
/* Arguments with which the device under test works while this thread does not poll it. */
const char *self_running(void);

#endif
