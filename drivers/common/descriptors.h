/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping descriptors that are opened for Sluice out of the program's way. */
#ifndef SLUICE_DESCRIPTORS_H
#define SLUICE_DESCRIPTORS_H

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>

/*
 * Takes those of descriptors 0 to 2 that are closed, so that nothing the program prints goes into
 * one of ours. Reading and writing them still gives EBADF, and exec() closes them.
 */
void descriptors_reserve_standard(void);

/* Those that exec() would leave open. */
struct inheritable {
	DIR *folder; /* NULL where /proc is not mounted */
	int *fds;
	size_t count;
	bool is_alone; /* no other thread can be opening any */
};

/*
 * DPDK opens descriptors without O_CLOEXEC. Call these two around a call that makes it do so, and
 * the second sets the flag on the new ones. `arguments` are DPDK's, which may name files; with
 * NULL, for a call that failed, nothing is changed.
 *
 * The first returns 0, or logs and returns a negative errno. The second frees what the first took.
 */
int descriptors_note(struct inheritable *before);
void descriptors_set_cloexec(struct inheritable *before, const char *arguments);

#endif
