/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_MEMORY_TOPICS_H
#define SLUICE_TEST_MEMORY_TOPICS_H

#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "fixture.h"

enum { OLD = 0x11, NEW = 0x22, SENT = 0x33 };

/* What the calls of stand_ins.c do, besides their own work. All zeros is nothing. */
struct stand_ins {
	bool is_linux_6_1; /* it has neither PROCMAP_QUERY nor UFFD_FEATURE_WP_ASYNC */
	bool lacks_userfaultfd;
	bool watcher_is_slow;
	/* Called in each step that brings pages in, and as a large ring is made or freed. */
	void (*during_long_step)(void);
	size_t longest_populate;
	size_t longest_command;
};

extern struct stand_ins stand_ins;

/* It says once, if not, that the tests which need one are skipped. */
bool has_userfaultfd(void);
/* Fresh private pages, anywhere or at a free address, with each byte set. */
uint8_t *map_filled(void *address, size_t length, uint8_t value);
bool is_filled(const uint8_t *bytes, size_t length, uint8_t value);
/* With every right, and late enough for the device to go in front of cmocka's signal handlers. */
struct sluice_mr *register_all(const struct fixture *f, void *address, size_t length);
/* A WRITE of SENT bytes from end a. */
enum sluice_status write_to(const struct fixture *f, const struct sluice_mr *mr,
			    const void *address, uint32_t length);

int test_spans(void);
int test_unmapped(void);
int test_races(void);
int test_signals(void);
int test_stalls(void);

#endif
