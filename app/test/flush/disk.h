/* SPDX-License-Identifier: BSD-3-Clause */
/* Files on a disk, and this program's own syncs, which a test can hold, fail and count. */
#ifndef SLUICE_TEST_FLUSH_DISK_H
#define SLUICE_TEST_FLUSH_DISK_H

#include <stdatomic.h>
#include <sys/types.h>

#include "fixture.h"

#define DISK_FOLDER "/var/tmp"
#define MOST_FOLDERS 16
#define FILE_BYTES END_BYTES
#define BOTH_FLUSH_RIGHTS (SLUICE_ACCESS_FLUSH_VISIBILITY | SLUICE_ACCESS_FLUSH_PERSISTENCE)
#define ALL_RIGHTS (ALL_REMOTE_ACCESS | BOTH_FLUSH_RIGHTS)

struct disk {
	atomic_uint started; /* calls of msync() */
	atomic_uint allowed; /* those beyond this many wait */
	atomic_uint ended;
	atomic_int error;
	atomic_bool is_real;      /* else the kernel is spared the work */
	_Atomic(uint8_t *) first; /* the range of the latest */
	_Atomic(uint8_t *) end;
	void (*_Atomic on_sync)(const uint8_t *first, size_t length);
	atomic_int thread;                    /* that made the latest */
	_Atomic(ino_t) folders[MOST_FOLDERS]; /* those that fsync() was given */
	atomic_uint folder_count;
	atomic_int folder_error;
	atomic_uint whole_syncs; /* calls of sync() */
};

extern struct disk disk;

/* Lets every sync go, waits for them, and starts counting afresh. */
void disk_reset(void);
void disk_hold(void);
void disk_release(void);
void disk_await_started(const struct fixture *fixture, unsigned int count);

struct file {
	char path[256];
	uint8_t *memory;
	struct sluice_mr *mr;
	struct sluice_flush_region region;
};

/* FILE_BYTES of zeros, mapped shared. */
void file_map(struct file *file, const char *folder);
/* The same on a disk. It skips the test on a machine that has none for temporary files. */
void file_map_on_disk(struct file *file);
/* And registered by sluice_flush_register(), for persistence, with a thread for its syncs. */
void file_open(struct file *file, struct sluice_pd *pd);
void file_close(struct file *file);

/* A signaled FLUSH of the first bytes of this memory. */
struct sluice_send flush_request(const void *memory, const struct sluice_mr *mr, uint8_t placement,
				 uint32_t length, uint64_t id);
/* Flushes this memory through a new pair of QPs, and tells how that went. */
enum sluice_status persist(struct fixture *fixture, const struct sluice_mr *mr, const void *memory,
			   uint32_t length);

#endif
