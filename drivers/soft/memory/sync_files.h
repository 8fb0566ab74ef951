/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Syncs the files and devices under a region, through mappings that the program cannot take away.
 *
 * Linux reports a failed write-back once for each open(). So each file is opened and mapped afresh,
 * and neither the program nor another region can take that report from us, nor we from them.
 */
#ifndef SLUICE_SOFT_SYNC_FILES_H
#define SLUICE_SOFT_SYNC_FILES_H

#include <stddef.h>

struct sync_file;

/* NULL if they are ready, and else why not, with any shortage in errno. Close them either way. */
const char *sync_files_open(const void *address, size_t length, struct sync_file **files);
void sync_files_close(struct sync_file *files);

/* Returns NULL once the range is persistent, and else why it is not. One thread at a time. */
const char *sync_files_sync(struct sync_file *files, const void *address, size_t length);

#endif
