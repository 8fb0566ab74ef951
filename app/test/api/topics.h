/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_API_TOPICS_H
#define SLUICE_TEST_API_TOPICS_H

#include "fixture.h"

int test_operations(void);
int test_requests(void);
int test_errors(void);
int test_polling(void);
int test_states(void);
int test_objects(void);
int test_devices(void);
int test_cross_channel(void);
int test_flush(void);
int test_datagrams(void);
int test_unreliable(void);
int test_shared_queues(void);
int test_xrc(void);
int test_dc(void);
int test_dma_key(void);
int test_inline_receive(void);
int test_keys(void);

#endif
