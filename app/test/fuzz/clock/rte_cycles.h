/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives the library the fuzzers' clock in place of the CPU's: see ../world.c. */
#pragma GCC system_header
#include_next <rte_cycles.h>

uint64_t fuzz_cycles(void);
#define rte_rdtsc fuzz_cycles
