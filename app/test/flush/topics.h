/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef SLUICE_TEST_FLUSH_TOPICS_H
#define SLUICE_TEST_FLUSH_TOPICS_H

int test_failing_disk(void);
int test_files(void);
int test_flusher(void);
int test_rights(void);
int test_storage(void);
int test_syncs(void);
int test_wire(void);

#endif
