/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting the EAL so that two ends on one machine each have a core. */
#ifndef BENCH_CORES_H
#define BENCH_CORES_H

#include <stdbool.h>

#include "options.h"

/* The second end leaves the first CPU to its peer, which is on this machine too. */
int cores_start_eal(const struct options *options, unsigned int service_cores, bool second_end);
/* Whether this process was started with one CPU, which its peer may need. */
bool cores_are_scarce(void);

#endif
