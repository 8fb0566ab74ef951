/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_PORTS_TOPICS_H
#define SLUICE_TEST_PORTS_TOPICS_H

#include <rte_common.h>

#include "../link/members.h"

enum { SERVER, CLIENT };

/* Opens members[role] on a memif link in the test's folder. */
struct fixture *memif_member(unsigned int role, const char *arguments);
/* Connects the ends `a` of both, and writes each way. */
void check_link(void);

int test_claims(void);
int test_memif(void);
int test_memif_rings(void);
int test_memif_strangers(void);
int test_shared_copies(void);

#endif
