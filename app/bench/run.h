/* SPDX-License-Identifier: BSD-3-Clause */
/* One test, from the command line or from the prompt. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "options.h"

/* Refuses bad work before anything is started. */
int run_check(const struct options *options);
/* Gives the exit status. It starts the EAL, so a process can call it only once. */
int run_test(const struct options *options);

#endif
