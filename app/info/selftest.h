/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef INFO_SELFTEST_H
#define INFO_SELFTEST_H

#include <stdbool.h>

/* Runs each feature that the device advertises, and writes the report. True if none failed. */
bool selftest_run(const char *spec, const char *report_path, bool json);

#endif
