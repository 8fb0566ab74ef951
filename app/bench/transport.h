/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of transports. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include <stdbool.h>
#include <stdint.h>

enum transport_index { ON_RC, ON_UC, ON_UD, ON_XRC, ON_DC, TRANSPORTS };

struct transport {
	const char *name;
	const char *title;
	uint64_t capability;
	uint32_t sender;   /* enum sluice_transport */
	uint32_t receiver; /* if it differs, a second QP receives, from an SRQ */
	bool reliable;
	const char *tests; /* those that it can carry, with a space on each side */
	const char *limit; /* why it carries no others */
};

extern const struct transport transports[TRANSPORTS];

/* The name is one that --transport takes, or NULL for the default. */
enum transport_index transport_find(const char *name);
/* Fails, with the reason, unless it can carry the test. */
int transport_check(enum transport_index transport, const char *test);

#endif
