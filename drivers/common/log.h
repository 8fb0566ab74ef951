/* SPDX-License-Identifier: BSD-3-Clause */
/* Log lines, under the DPDK log type "sluice". */
#ifndef SLUICE_LOG_H
#define SLUICE_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_log.h>

/* One line at an RTE_LOG_ level. The newline is added here. */
__attribute__((cold, format(printf, 2, 3))) void log_line(uint32_t level, const char *format, ...);

#define LOG_WARNING_LINE(...) log_line(RTE_LOG_WARNING, __VA_ARGS__)
#define LOG_INFO_LINE(...) log_line(RTE_LOG_INFO, __VA_ARGS__)
#define LOG_DEBUG_LINE(...) log_line(RTE_LOG_DEBUG, __VA_ARGS__)

/*
 * An error line. If a limit of the process's can be behind the errno, the line ends with the
 * limit's name and value. Such a line, like one about a full disk, is critical, so that sluice-run
 * shows it.
 */
__attribute__((cold, format(printf, 2, 3))) void log_failure(int error, const char *format, ...);

/* Logs the cause and the remedy, keeps them for log_last_error(), and gives -error. */
#define FAIL(error, ...) (log_failure(error, __VA_ARGS__), -(error))

/* True at most once in ten seconds for each *next, which begins as 0. */
bool log_is_due(uint64_t *next);

/* For the data path, where a failure has no caller to go to and may come again at once. */
#define LOG_FAILURE_SELDOM(error, ...) \
	do { \
		static uint64_t next_line; \
		if (log_is_due(&next_line)) \
			log_failure(error, __VA_ARGS__); \
	} while (0)

/* This thread's last error line, or "". */
const char *log_last_error(void);

#endif
