/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef INFO_SELFTEST_H
#define INFO_SELFTEST_H

#include <stdbool.h>

struct selftest_options {
	const char *device;
	const char *report;
	int link_timeout_ms;
	bool json;
};

/* Runs each feature that the device advertises, and writes the report. True if none failed. */
bool selftest_run(const struct selftest_options *options);

#endif
