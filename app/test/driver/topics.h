/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_DRIVER_TOPICS_H
#define SLUICE_TEST_DRIVER_TOPICS_H

#include "fixture.h"

int test_lacking(void);
int test_no_iommu(void);
int test_layouts(void);
int test_failures(void);
int test_bringup(void);
int test_threads(void);

#endif
