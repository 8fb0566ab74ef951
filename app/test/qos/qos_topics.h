/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_QOS_TOPICS_H
#define SLUICE_TEST_QOS_TOPICS_H

#include "fixture.h"

int test_congestion(void);
int test_incast(void);
int test_pauses(void);
int test_physical(void);
int test_settings(void);

#define SET_QOS(device, ...) sluice_qos_set(device, &(struct sluice_qos){ __VA_ARGS__ })

uint64_t link_counter(struct sluice_device *device, const char *name);
/* The share of an in-process device, for the two below. */
void *first_share(struct sluice_device *device);
/* Makes the link count as 1 Mb/s, so that the longest pause outlasts any test on any machine. */
void stretch_pauses(void *share);
/* In Mb/s, or 0 if DCQCN does not pace the QP. */
unsigned int paced_rate(void *share, uint32_t qpn);

#endif
