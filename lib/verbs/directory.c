/* SPDX-License-Identifier: BSD-3-Clause */
#include "directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_cycles.h>

/* The bytes of a record whose locks mean these. */
enum { CLAIMED, PUBLISHED };

static off_t record_of(enum directory_space space, uint16_t number)
{
	return ((off_t)space << 16 | number) * (off_t)sizeof(struct directory_entry);
}

static bool is_ours(const struct directory *directory, enum directory_space space, uint16_t number)
{
	return (directory->ours[space][number / 8] >> number % 8 & 1) != 0;
}

/* These locks are the process's own: a child of fork() has none of them. */
static int set_lock(const struct directory *directory, short type, off_t start, off_t bytes)
{
	struct flock lock = { .l_type = type, .l_start = start, .l_len = bytes };

	if (directory->fd < 0 || fcntl(directory->fd, F_SETLK, &lock) == 0)
		return 0;
	return errno == EAGAIN || errno == EACCES ? EADDRINUSE : errno;
}

void directory_init(struct directory *directory)
{
	*directory = (struct directory){ .fd = -1 };
}

int directory_open(struct directory *directory, const char *folder)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/verbs-directory", folder) >= (int)sizeof(path))
		return ENAMETOOLONG;
	directory->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	return directory->fd >= 0 ? 0 : errno;
}

void directory_close(struct directory *directory)
{
	if (directory->fd >= 0)
		close(directory->fd);
	directory->fd = -1;
}

int directory_claim(struct directory *directory, enum directory_space space, uint16_t number)
{
	int error = is_ours(directory, space, number)
			    ? EADDRINUSE
			    : set_lock(directory, F_WRLCK, record_of(space, number) + CLAIMED, 1);

	if (error == 0)
		directory->ours[space][number / 8] |= 1u << number % 8;
	return error;
}

/* From an arbitrary start, so that a number is seldom used again soon. */
int directory_claim_any(struct directory *directory, enum directory_space space, uint16_t first,
			uint16_t count, uint16_t *number)
{
	uint64_t start = rte_rdtsc() >> 4;

	for (uint32_t tried = 0; tried < count; tried++) {
		uint16_t candidate = first + (start + tried) % count;
		int error = directory_claim(directory, space, candidate);

		if (error == 0)
			*number = candidate;
		if (error != EADDRINUSE)
			return error;
	}
	return EADDRNOTAVAIL;
}

int directory_publish(struct directory *directory, enum directory_space space, uint16_t number,
		      const struct directory_entry *entry)
{
	off_t record = record_of(space, number);

	if (directory->fd >= 0 &&
	    pwrite(directory->fd, entry, sizeof(*entry), record) != sizeof(*entry))
		return ENOSPC;
	return set_lock(directory, F_WRLCK, record + PUBLISHED, 1);
}

void directory_release(struct directory *directory, enum directory_space space, uint16_t number)
{
	set_lock(directory, F_UNLCK, record_of(space, number), PUBLISHED + 1);
	directory->ours[space][number / 8] &= ~(1u << number % 8);
}

bool directory_find(const struct directory *directory, enum directory_space space, uint16_t number,
		    struct directory_entry *entry)
{
	off_t record = record_of(space, number);
	struct flock lock = { .l_type = F_WRLCK, .l_start = record + PUBLISHED, .l_len = 1 };

	if (directory->fd < 0)
		return false;
	if (!is_ours(directory, space, number) &&
	    (fcntl(directory->fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK))
		return false;
	return pread(directory->fd, entry, sizeof(*entry), record) == sizeof(*entry);
}
