/* SPDX-License-Identifier: BSD-3-Clause */
/* Log lines, under the DPDK log type "sluice". */
#ifndef SLUICE_LOG_H
#define SLUICE_LOG_H

#include <rte_log.h>

/* One line at an RTE_LOG_ level. The newline is added here. */
__attribute__((cold, format(printf, 2, 3))) void log_line(uint32_t level, const char *format, ...);

#define LOG_WARNING_LINE(...) log_line(RTE_LOG_WARNING, __VA_ARGS__)
#define LOG_INFO_LINE(...) log_line(RTE_LOG_INFO, __VA_ARGS__)
#define LOG_DEBUG_LINE(...) log_line(RTE_LOG_DEBUG, __VA_ARGS__)

/* Logs the cause and the remedy, keeps them for log_last_error(), and gives -error. */
#define FAIL(error, ...) (log_line(RTE_LOG_ERR, __VA_ARGS__), -(error))

/* This thread's last error line, or "". */
const char *log_last_error(void);

#endif
