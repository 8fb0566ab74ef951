/* SPDX-License-Identifier: BSD-3-Clause */
#include "guest_memory.h"

#include <errno.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <rte_common.h>

#include "hw_regs.h"

#define MAX_WINDOWS (1u << 21)
#define MAX_FILES 256
#define CACHE_SLOTS 1024

/* Behind an IOMMU each page comes as a map of its own, so a file is mapped once and whole. */
struct file {
	uint8_t *bytes; /* NULL in a free slot */
	size_t size;
	dev_t device;
	ino_t inode;
	bool writable;
	uint32_t windows;
};

struct window {
	struct guest_map map;
	struct file *file;
	uint64_t offset;
};

struct guest_memory {
	void *windows; /* a tsearch() tree, in which ranges that overlap are equal */
	uint32_t window_count;
	const struct window *cache[CACHE_SLOTS]; /* by page number */
	struct file files[MAX_FILES];
	volatile sig_atomic_t damaged;
	struct sigaction old_bus_action;
};

static struct guest_memory *guarded;

/* The owner of a file can shrink it at any moment. Zeros in its place let the access finish. */
static void on_bus_error(int number, siginfo_t *info, void *context __rte_unused)
{
	for (struct file *file = guarded->files; file < guarded->files + MAX_FILES; file++) {
		if ((uintptr_t)info->si_addr - (uintptr_t)file->bytes < file->size &&
		    mmap(file->bytes, file->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
			 0) != MAP_FAILED) {
			guarded->damaged = true;
			return;
		}
	}
	sigaction(number, &guarded->old_bus_action, NULL);
	(void)raise(number);
}

struct guest_memory *guest_memory_create(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	guarded = calloc(1, sizeof(*guarded));
	if (guarded != NULL)
		sigaction(SIGBUS, &action, &guarded->old_bus_action);
	return guarded;
}

void guest_memory_destroy(struct guest_memory *memory)
{
	(void)guest_memory_unmap(memory, 0, UINT64_MAX);
	sigaction(SIGBUS, &memory->old_bus_action, NULL);
	guarded = NULL;
	free(memory);
}

bool guest_memory_is_damaged(const struct guest_memory *memory)
{
	return memory->damaged;
}

static int compare_windows(const void *left, const void *right)
{
	const struct window *a = left;
	const struct window *b = right;

	return (a->map.first > b->map.last) - (a->map.last < b->map.first);
}

static struct window *find_window(struct guest_memory *memory, uint64_t first, uint64_t last)
{
	struct window key = { .map = { .first = first, .last = last } };
	struct window **node = tfind(&key, &memory->windows, compare_windows);

	return node != NULL ? *node : NULL;
}

static void release_file_if_unused(struct file *file)
{
	if (file->windows == 0) {
		munmap(file->bytes, file->size);
		*file = (struct file){ 0 };
	}
}

static int add_window(struct guest_memory *memory, struct window value)
{
	if (memory->window_count == MAX_WINDOWS)
		return -ENOSPC;
	struct window *window = malloc(sizeof(*window));

	if (window == NULL)
		return -ENOMEM;
	*window = value;
	if (tsearch(window, &memory->windows, compare_windows) == NULL) {
		free(window);
		return -ENOMEM;
	}
	window->file->windows++;
	memory->window_count++;
	return 0;
}

static void remove_window(struct guest_memory *memory, struct window *window)
{
	struct file *file = window->file;

	tdelete(window, &memory->windows, compare_windows);
	free(window);
	memory->window_count--;
	file->windows--;
	release_file_if_unused(file);
}

static int open_file(struct guest_memory *memory, int fd, uint64_t end, bool writable,
		     struct file **result)
{
	struct file *spare = NULL;
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || end > (uint64_t)status.st_size)
		return -EINVAL;
	for (struct file *file = memory->files; file < memory->files + MAX_FILES; file++) {
		if (file->bytes == NULL) {
			spare = spare != NULL ? spare : file;
		} else if (file->device == status.st_dev && file->inode == status.st_ino &&
			   file->size >= end && file->writable >= writable) {
			*result = file;
			return 0;
		}
	}
	if (spare == NULL)
		return -ENOSPC;
	void *bytes = mmap(NULL, status.st_size, PROT_READ | (writable ? PROT_WRITE : 0),
			   MAP_SHARED | MAP_NORESERVE, fd, 0);

	if (bytes == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -EACCES;
	/* A guest's memory has no place in our core dump. */
	(void)madvise(bytes, status.st_size, MADV_DONTDUMP);
	*spare = (struct file){ bytes, status.st_size, status.st_dev, status.st_ino, writable, 0 };
	*result = spare;
	return 0;
}

int guest_memory_map(struct guest_memory *memory, struct guest_map map, int fd, uint64_t offset)
{
	struct file *file;

	if (map.last < map.first || map.last - map.first >= UINT64_MAX - offset)
		return -EINVAL;
	if (find_window(memory, map.first, map.last) != NULL)
		return -EEXIST;
	int error = open_file(memory, fd, offset + (map.last - map.first) + 1, map.writable, &file);

	if (error != 0)
		return error;
	error = add_window(memory, (struct window){ map, file, offset });
	release_file_if_unused(file);
	return error;
}

int guest_memory_unmap(struct guest_memory *memory, uint64_t first, uint64_t last)
{
	int error = 0;

	memset(memory->cache, 0, sizeof(memory->cache));
	for (struct window *window; (window = find_window(memory, first, last)) != NULL;) {
		struct window after = *window;
		bool keeps_start = window->map.first < first;
		bool keeps_end = window->map.last > last;

		if (keeps_end) {
			after.offset += last + 1 - after.map.first;
			after.map.first = last + 1;
		}
		if (keeps_start)
			window->map.last = first - 1;
		else if (keeps_end)
			*window = after;
		else
			remove_window(memory, window);
		if (keeps_start && keeps_end)
			error = add_window(memory, after);
	}
	if (memory->window_count == 0)
		memory->damaged = false;
	return error;
}

void *guest_memory_translate(struct guest_memory *memory, uint64_t iova, size_t *length, bool write)
{
	const struct window **slot = &memory->cache[(iova >> HW_PAGE_SHIFT) % CACHE_SLOTS];

	if (*slot == NULL || iova < (*slot)->map.first || iova > (*slot)->map.last)
		*slot = find_window(memory, iova, iova);

	const struct window *window = *slot;

	if (window == NULL || !(write ? window->map.writable : window->map.readable))
		return NULL;
	if (*length > window->map.last - iova)
		*length = window->map.last - iova + 1;
	return window->file->bytes + window->offset + (iova - window->map.first);
}
