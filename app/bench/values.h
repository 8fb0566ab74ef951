/* SPDX-License-Identifier: BSD-3-Clause */
/* Values as people type and read them. A reader returns false unless all of the text is good. */
#ifndef BENCH_VALUES_H
#define BENCH_VALUES_H

#include <stdbool.h>
#include <stdint.h>

#define SIZE_TEXT_BYTES 24

/* Decimal, or hexadecimal after 0x. */
bool read_number(const char *text, uint64_t *value);
/* 4096, 4k, 4K, 4KB, 4KiB, 1.5M, 1G: every unit is a power of 1024. */
bool read_size(const char *text, uint64_t *bytes);
/* 2, 0.5, 2s, 200ms, 1m. */
bool read_seconds(const char *text, double *seconds);
/* 0.02 or 2%. */
bool read_fraction(const char *text, double *fraction);

const char *format_size(uint64_t bytes, char text[SIZE_TEXT_BYTES]);

#endif
