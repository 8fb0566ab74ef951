/* SPDX-License-Identifier: BSD-3-Clause */
/* Results, as a table or as JSON, and live progress. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <stdio.h>

#include "histogram.h"
#include "session.h"

struct result {
	const char *phase;
	double started;
	double seconds;
	double next_progress;
	uint64_t messages;
	uint64_t lost;       /* of those messages, on an unreliable transport */
	uint64_t lost_ticks; /* spent waiting for them, in a latency test */
	uint64_t duplicates;
	int64_t retransmits; /* of both ends; -1 if neither counts them */
	uint64_t errors;
	double local_msg_per_s;       /* or 0 */
	struct histogram round_trips; /* in TSC ticks */
};

/* Keeps standard output for results: what DPDK prints there goes to standard error from now on. */
int report_open(bool json);
FILE *report_stream(void);
/* Fails if the results could not be written. */
int report_flush(void);

/* One figure of a test that has only a few: a text, or else a number. */
struct field {
	const char *key;
	double number;
	int decimals;
	const char *text;
};

/* A row of a table whose headings are the keys, or an object. */
int report_fields(const struct options *options, const struct field *fields, size_t count);

void result_start(struct result *result, const char *phase);
double latency_us(const struct session *session, const struct result *result, double fraction);
void report_result(const struct session *session, const struct result *result);
void report_draw_progress(const struct session *session, struct result *result);

static inline void report_progress(const struct session *session, struct result *result)
{
	if (unlikely(session->now > result->next_progress))
		report_draw_progress(session, result);
}

#endif
