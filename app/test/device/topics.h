/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_DEVICE_TOPICS_H
#define SLUICE_TEST_DEVICE_TOPICS_H

#include "fixture.h"

int test_property(void);

#endif
