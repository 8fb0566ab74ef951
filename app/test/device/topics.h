/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_DEVICE_TOPICS_H
#define SLUICE_TEST_DEVICE_TOPICS_H

#include "fixture.h"

int test_commands(void);
int test_congestion(void);
int test_cq_resize(void);
int test_dc(void);
int test_drops(void);
int test_ethernet(void);
int test_floods(void);
int test_icrc(void);
int test_limits(void);
int test_other_shares(void);
int test_link(void);
int test_numbers(void);
int test_parts(void);
int test_placement(void);
int test_property(void);
int test_queues(void);
int test_random_input(void);
int test_refusals(void);
int test_requester(void);
int test_responder(void);
int test_retries(void);
int test_services(void);

#endif
