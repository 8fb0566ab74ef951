/* SPDX-License-Identifier: BSD-3-Clause */
#include "log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "deadline.h"
#include "ulimits.h"

#define LINE_BYTES 768
#define SELDOM_MS 10000

RTE_LOG_REGISTER(log_type, sluice, NOTICE)

static _Thread_local char last_error[LINE_BYTES + ULIMIT_TEXT_BYTES];

static void emit(uint32_t level, const char *line)
{
	if (level <= RTE_LOG_ERR)
		memcpy(last_error, line, strlen(line) + 1);
	rte_log(level, (uint32_t)log_type, "sluice: %s\n", line);
}

void log_line(uint32_t level, const char *format, ...)
{
	int saved_errno = errno;
	char line[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	emit(level, line);
	errno = saved_errno;
}

void log_failure(int error, const char *format, ...)
{
	int saved_errno = errno; /* FAIL(errno, ...) reads it afterwards */
	char line[LINE_BYTES + ULIMIT_TEXT_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, LINE_BYTES, format, arguments);
	va_end(arguments);
	/* These two are also what a full table of the device's gives. */
	bool is_the_hosts = (error != ENOMEM && error != ENOSPC) || saved_errno == error ||
			    saved_errno == EAGAIN;
	bool is_critical = is_the_hosts && (ulimit_describe(error, line + strlen(line)) ||
					    error == ENFILE || error == ENOSPC);

	emit(is_critical ? RTE_LOG_CRIT : RTE_LOG_ERR, line);
	errno = saved_errno;
}

bool log_is_due(uint64_t *next)
{
	uint64_t due = __atomic_load_n(next, __ATOMIC_RELAXED);

	return deadline_passed(due) &&
	       __atomic_compare_exchange_n(next, &due, deadline_in(SELDOM_MS), false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

const char *log_last_error(void)
{
	return last_error;
}
