/* SPDX-License-Identifier: BSD-3-Clause */
/* The text form of firmware commands, which the PMD and the software HCA both write. */
#ifndef SLUICE_TRACE_H
#define SLUICE_TRACE_H

#include <stdint.h>
#include <stdio.h>

const char *hw_command_name(uint16_t opcode);
/* NAME in=HEX out=HEX status=0xNN, or with no output and status=none. */
void trace_command(FILE *trace, const void *in, size_t in_bytes, const void *out, size_t out_bytes);
/* Warns if any line was lost. The trace may be NULL. */
void trace_close(FILE *trace, const char *owner);

#endif
