/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_CARDS_TOPICS_H
#define SLUICE_TEST_CARDS_TOPICS_H

#include "fixture.h"

struct feature {
	const char *name;
	/* Uses it, destroys what it has made, and returns the first error. f->a has a CQ. */
	int (*use)(struct fixture *f);
	const char *needs;   /* the capabilities, each between spaces */
	const char *refusal; /* words of its refusal, which may name a capability instead */
};

extern const struct feature features[];
extern const size_t feature_count;

int test_capabilities(void);
int test_habits(void);

#endif
