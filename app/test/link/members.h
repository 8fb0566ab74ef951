/* SPDX-License-Identifier: BSD-3-Clause */
/* Several devices on a local link in a folder of the test's own. Helpers assert. */
#ifndef SLUICE_TEST_MEMBERS_H
#define SLUICE_TEST_MEMBERS_H

#include "fixture.h"

#define MEMBERS 3
#define CHILD_OPTION "--child"
#define LINK_TEST(test) cmocka_unit_test_setup_teardown(test, link_setup, link_teardown)

extern char folder[64];
extern struct fixture members[MEMBERS];
/* Waits leave these members alone, as if they were stopped. */
extern bool is_stopped[MEMBERS];
/* A lost frame is never sent again, so it fails the test. */
extern const struct sluice_qp_params no_timeout;

int link_setup(void **state);
/* Closes the members that are open, and expects an empty folder. */
int link_teardown(void **state);
unsigned int count_files(const char *path);

struct fixture *member_join(unsigned int index, const char *arguments);
void member_leave(unsigned int index);
/* One round of a wait, for every member that is open and not stopped. */
void members_wait(uint64_t started_ms);
struct sluice_completion members_await(struct sluice_cq *cq);

/* Makes both ends afresh, and connects them. */
void ends_pair(struct fixture *one, struct end *of_one, struct fixture *other, struct end *of_other,
	       const struct sluice_qp_attr *attr, const struct sluice_qp_params *params);
void post_write(const struct end *from, uint64_t address, uint32_t rkey, uint32_t length);
/* Writes a new pattern, and checks that it came. */
void write_and_check(const struct end *from, const struct end *to, uint32_t length);

int child_main(char **argv);
int test_local(void);
int test_processes(void);
int test_shared(void);
int test_sleep(void);
int test_strangers(void);

#endif
