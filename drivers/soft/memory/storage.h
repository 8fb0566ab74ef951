/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether what lies behind a range of this process's memory outlasts a power cut, and how. */
#ifndef SLUICE_SOFT_STORAGE_H
#define SLUICE_SOFT_STORAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct storage {
	/* The device DAX that it maps, which msync() refuses; or 0 for files and block devices. */
	dev_t dax_device;
};

/* The part of a range that one mapping holds. */
struct storage_part {
	uintptr_t start;
	uintptr_t end;
	uint64_t file_offset; /* of start */
	uintptr_t mapping_start;
	uintptr_t mapping_end;
	bool is_shared_and_writable;
	/* These two name the file. On an overlay or Btrfs they are not those that stat() gives. */
	dev_t device;
	uint64_t inode;
	const char *path;
};

typedef const char *storage_visitor(const struct storage_part *part, void *context);

/* Visits the parts in order. Returns the first obstacle that it or the visitor meets, or NULL. */
const char *storage_walk(const void *address, size_t length, storage_visitor *visit, void *context);

/* NULL if the memory can persist, and else why it cannot. */
const char *storage_identify(const void *address, size_t length, struct storage *storage);

#endif
