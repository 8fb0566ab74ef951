/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits that the process runs under. */
#ifndef SLUICE_ULIMITS_H
#define SLUICE_ULIMITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ULIMIT_TEXT_BYTES 192 /* for four limits of 20 digits */

/*
 * Writes the limits that can be behind this errno, as ` ("ulimit -n" is 20)`. If there are none it
 * writes "" and returns false.
 */
bool ulimit_describe(int error, char text[ULIMIT_TEXT_BYTES]);

/* Whether "ulimit -v" is set. */
bool ulimit_bounds_addresses(void);

/* Ask before a file or a memfd grows to this size: past "ulimit -f", Linux raises SIGXFSZ. */
bool ulimit_allows_file(uint64_t bytes);

#endif
