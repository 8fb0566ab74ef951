/* SPDX-License-Identifier: BSD-3-Clause */
#include "directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "gid.h"

#define NAME_BYTES sizeof("ffffffff.new")
/* ext4 keeps fewer than 60 bytes in the inode, which is twenty times as fast. */
#define TEXT_BYTES (1 + sizeof(struct directory_entry))
/* A prime that is larger than any count, so that its multiples visit every number once. */
#define STRIDE UINT64_C(104729)

/* A number in its space: the name of its entry, in hexadecimal, and the byte of its lock. */
static uint32_t place_of(enum directory_space space, uint16_t number)
{
	return (uint32_t)space << 16 | number;
}

static const char *name_of(char name[NAME_BYTES], uint32_t place, const char *suffix)
{
	(void)snprintf(name, NAME_BYTES, "%x%s", place, suffix);
	return name;
}

static bool is_ours(const struct directory *directory, enum directory_space space, uint16_t number)
{
	return (directory->ours[space][number / 8] >> number % 8 & 1) != 0;
}

/* These locks are the process's own: a child of fork() has none of them. */
static int set_lock(const struct directory *directory, short type, uint32_t place)
{
	struct flock lock = { .l_type = type, .l_start = place, .l_len = 1 };

	if (fcntl(directory->locks_fd, F_SETLK, &lock) == 0)
		return 0;
	return errno == EAGAIN || errno == EACCES ? EADDRINUSE : errno;
}

/* A link cannot hold a 0. So it has a byte that the entry lacks, and then the entry XOR that. */
static int make_link(const struct directory *directory, const char *name,
		     const struct directory_entry *entry)
{
	char text[TEXT_BYTES + 1] = { 1 };

	while (memchr(entry, text[0], sizeof(*entry)) != NULL)
		text[0]++;
	for (size_t i = 0; i < sizeof(*entry); i++)
		text[1 + i] = ((const char *)entry)[i] ^ text[0];
	return symlinkat(text, directory->folder_fd, name) == 0 ? 0 : errno;
}

static bool read_link(const struct directory *directory, uint32_t place,
		      struct directory_entry *entry)
{
	char name[NAME_BYTES], text[TEXT_BYTES + 1];

	if (readlinkat(directory->folder_fd, name_of(name, place, ""), text, sizeof(text)) !=
	    TEXT_BYTES)
		return false;
	for (size_t i = 0; i < sizeof(*entry); i++)
		((char *)entry)[i] = text[1 + i] ^ text[0];
	return true;
}

static void remove_link(const struct directory *directory, uint32_t place)
{
	char name[NAME_BYTES];

	unlinkat(directory->folder_fd, name_of(name, place, ""), 0);
}

/* A process cannot see its own locks. */
static bool find_lid(const struct directory *directory, uint16_t lid, struct directory_entry *entry)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = lid, .l_len = 1 };

	return (is_ours(directory, DIRECTORY_LIDS, lid) ||
		(fcntl(directory->locks_fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)) &&
	       read_link(directory, place_of(DIRECTORY_LIDS, lid), entry);
}

bool directory_find(const struct directory *directory, enum directory_space space, uint16_t number,
		    struct directory_entry *entry)
{
	struct directory_entry holder;

	if (directory->folder_fd < 0)
		return false;
	if (space == DIRECTORY_LIDS)
		return find_lid(directory, number, entry);
	return read_link(directory, place_of(space, number), entry) &&
	       find_lid(directory, entry->lid, &holder) &&
	       gid_equal(&holder.member, &entry->member);
}

/*
 * Takes the number's lock, and removes what a dead holder left. A port's entry is made and removed
 * by others only under that lock, so a living holder's is never removed.
 */
static int lock_if_free(const struct directory *directory, enum directory_space space,
			uint16_t number)
{
	struct directory_entry entry;
	int error = set_lock(directory, F_WRLCK, place_of(space, number));

	if (error != 0)
		return error;
	if (space != DIRECTORY_LIDS && directory_find(directory, space, number, &entry)) {
		set_lock(directory, F_UNLCK, place_of(space, number));
		return EADDRINUSE;
	}
	remove_link(directory, place_of(space, number));
	return 0;
}

/* Removes the dead among the LIDs, or among the ports. Returns whether there were any. */
static bool sweep(const struct directory *directory, DIR *folder, bool of_lids)
{
	bool found = false;

	rewinddir(folder);
	for (const struct dirent *each; (each = readdir(folder)) != NULL;) {
		struct directory_entry entry;
		char *end;
		unsigned long place = strtoul(each->d_name, &end, 16);
		enum directory_space space = place >> 16;

		if (*end != '\0' || place >> 16 >= DIRECTORY_SPACES ||
		    (space == DIRECTORY_LIDS) != of_lids ||
		    directory_find(directory, space, place, &entry) ||
		    lock_if_free(directory, space, place) != 0)
			continue;
		set_lock(directory, F_UNLCK, place);
		found = true;
	}
	return found;
}

void directory_init(struct directory *directory)
{
	*directory = (struct directory){ .folder_fd = -1, .locks_fd = -1 };
}

int directory_open(struct directory *directory, const char *folder)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/verbs", folder) >= (int)sizeof(path))
		return ENAMETOOLONG;
	if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
		return errno;
	directory->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	if (directory->folder_fd < 0)
		return errno;
	directory->locks_fd = openat(directory->folder_fd, "locks",
				     O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
	DIR *entries = directory->locks_fd >= 0 ? opendir(path) : NULL;

	if (entries == NULL)
		return errno;
	if (sweep(directory, entries, true))
		sweep(directory, entries, false);
	closedir(entries);
	return 0;
}

void directory_close(struct directory *directory)
{
	if (directory->own.lid != 0)
		directory_release(directory, DIRECTORY_LIDS, directory->own.lid);
	if (directory->locks_fd >= 0)
		close(directory->locks_fd);
	if (directory->folder_fd >= 0)
		close(directory->folder_fd);
	directory_init(directory);
}

int directory_claim(struct directory *directory, enum directory_space space, uint16_t number)
{
	bool is_open = directory->folder_fd >= 0;
	char name[NAME_BYTES];

	if (is_ours(directory, space, number))
		return EADDRINUSE;
	int error = is_open ? lock_if_free(directory, space, number) : 0;

	if (error == 0 && is_open && space != DIRECTORY_LIDS) {
		error = make_link(directory, name_of(name, place_of(space, number), ""),
				  &directory->own);
		set_lock(directory, F_UNLCK, place_of(space, number));
	}
	if (error == 0)
		directory->ours[space][number / 8] |= 1u << number % 8;
	return error;
}

/* From an arbitrary start, so that a number is seldom used again soon. */
int directory_claim_any(struct directory *directory, enum directory_space space, uint16_t first,
			uint16_t count, uint32_t tries, uint16_t *number)
{
	uint64_t start = rte_rdtsc() >> 4;

	for (uint32_t tried = 0; tried < tries; tried++) {
		uint16_t candidate = first + (start + tried * STRIDE) % count;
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
	struct directory_entry whole = *entry;
	char name[NAME_BYTES], draft[NAME_BYTES];

	if (directory->folder_fd < 0)
		return 0;
	if (space == DIRECTORY_LIDS)
		directory->own = (struct directory_entry){ .member = entry->member, .lid = number };
	whole.member = directory->own.member;
	whole.lid = directory->own.lid;
	/* A holder may have been killed between the next two steps. */
	unlinkat(directory->folder_fd, name_of(draft, place_of(space, number), ".new"), 0);
	int error = make_link(directory, draft, &whole);

	if (error == 0 && renameat(directory->folder_fd, draft, directory->folder_fd,
				   name_of(name, place_of(space, number), "")) != 0)
		error = errno;
	return error;
}

void directory_release(struct directory *directory, enum directory_space space, uint16_t number)
{
	directory->ours[space][number / 8] &= ~(1u << number % 8);
	if (directory->folder_fd < 0)
		return;
	remove_link(directory, place_of(space, number));
	if (space == DIRECTORY_LIDS)
		set_lock(directory, F_UNLCK, place_of(space, number));
}
