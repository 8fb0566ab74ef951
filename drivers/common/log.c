/* SPDX-License-Identifier: BSD-3-Clause */
#include "log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LINE_BYTES 768

RTE_LOG_REGISTER(sluice_log_type, sluice, NOTICE)

static _Thread_local char last_error[LINE_BYTES];

void log_line(uint32_t level, const char *format, ...)
{
	int saved_errno = errno; /* FAIL(errno, ...) reads it afterwards */
	char line[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (level <= RTE_LOG_ERR)
		memcpy(last_error, line, strlen(line) + 1);
	rte_log(level, (uint32_t)sluice_log_type, "sluice: %s\n", line);
	errno = saved_errno;
}

const char *log_last_error(void)
{
	return last_error;
}
