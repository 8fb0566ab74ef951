/* SPDX-License-Identifier: BSD-3-Clause */
#include "process.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <sluice.h>

volatile sig_atomic_t stop_signal;

static char failure[FAILURE_BYTES];
static char place[FAILURE_BYTES];
static bool silent;

void note_failure(const char *format, ...)
{
	char line[FAILURE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (failure[0] == '\0')
		(void)snprintf(failure, sizeof(failure), "%s", line);
	/* On a terminal, the message replaces the progress line. */
	if (!silent)
		(void)fprintf(stderr, "%ssluice-bench: %s%s\n",
			      isatty(STDERR_FILENO) ? CLEAR_LINE : "", place, line);
}

void note_library_failure(const char *action)
{
	if (failure[0] == '\0')
		(void)snprintf(failure, sizeof(failure), "cannot %s: %s", action,
			       sluice_last_error());
	note_failure("cannot %s", action);
}

const char *first_failure(void)
{
	return failure;
}

void forget_failure(void)
{
	failure[0] = '\0';
}

void locate_failures(const char *file, unsigned int line)
{
	place[0] = '\0';
	if (file != NULL)
		(void)snprintf(place, sizeof(place), "%s:%u: ", file, line);
}

void silence_failures(void)
{
	silent = true;
}

static void on_stop_signal(int number)
{
	stop_signal = number;
}

void catch_stop_signals(void)
{
	struct sigaction action = { .sa_handler = on_stop_signal, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
	sigaction(SIGPIPE, &action, NULL);
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
