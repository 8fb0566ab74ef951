/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_TRANSPORTS_TOPICS_H
#define SLUICE_TEST_TRANSPORTS_TOPICS_H

#include "fixture.h"

int test_invalidation(void);

#endif
