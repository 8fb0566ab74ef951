/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a running test tells the prompt that started it. Each packet on their socket begins with a
 * topic. The prompt sends a bare topic, and the test answers a view with its text.
 */
#ifndef BENCH_MONITOR_H
#define BENCH_MONITOR_H

#include <stdbool.h>

#define VIEW_BYTES 8192

struct result;
struct session;

enum topic {
	VIEW_RATES,
	VIEW_QPS,
	VIEW_COUNTERS,
	VIEWS,
	TOPIC_MEASURING = VIEWS, /* from the test: it answers from now on */
	TOPIC_PAUSED,            /* and no longer; the views before this were its last */
	TOPIC_STOP,              /* from the prompt */
};

/* Without a socket, the calls below do nothing. */
void monitor_attach(int socket);
void monitor_detach(void);

/* A server has no result. */
void monitor_begin(const struct result *result);
void monitor_tend(struct session *session);
void monitor_end(const struct session *session);
bool monitor_has_stopped(void);

#endif
