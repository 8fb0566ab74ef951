/* SPDX-License-Identifier: BSD-3-Clause */
/* What the whole process shares: its failure, its signals and its clock. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <signal.h>
#include <stdbool.h>

#define FAILURE_BYTES 1024
#define EXIT_USAGE 2
#define EXIT_SIGNAL_BASE 128
#define CLEAR_LINE "\r\033[K"

/* Prints why the run fails. The first reason is also kept, to tell the peer. */
void note_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same for a library call, which has logged its own reason. */
void note_library_failure(const char *action);
#define fail(...) (note_failure(__VA_ARGS__), -1)
#define fail_to(action) (note_library_failure(action), -1)

const char *first_failure(void);
void forget_failure(void);
/* The line of a file that failures are about, until this is called with NULL. */
void locate_failures(const char *file, unsigned int line);
/* For an end whose peer shares its terminal, and prints its failure for it. */
void silence_failures(void);

/* The signal that asked this process to stop, or 0. */
extern volatile sig_atomic_t stop_signal;
void catch_stop_signals(void);

double seconds_now(void);

#endif
