/* SPDX-License-Identifier: BSD-3-Clause */
#include "sync_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_common.h>

#include "device_dax.h"
#include "storage.h"
#include "thread.h"

#define PAGES_PER_WORD 64

/* One mapping of the region. */
struct sync_file {
	struct sync_file *next;
	uintptr_t start; /* in the program's mapping, at the start of a page */
	uintptr_t end;
	uint64_t file_offset; /* of start */
	uint8_t *view;        /* our own mapping of the same pages, which keeps the file open */
	int handle;           /* O_PATH, as closing any other kind drops the program's locks */
	mode_t mode;
	struct device_dax dax; /* for a character device */
	char synced_name[PATH_MAX];
	bool has_synced_name;
	uint64_t renewed[]; /* a bit for each page */
};

struct opening {
	struct sync_file *file;
	const char *path;
	const char *obstacle;
	int error;
};

/*
 * Closing a file drops every fcntl() lock on it that was taken through the same table of
 * descriptors. So this runs in a thread that first leaves the program's table.
 */
static void *map_view(void *argument)
{
	struct opening *opening = argument;
	struct sync_file *file = opening->file;
	size_t length = file->end - file->start;

	/* Old kernels lack the first call, and containers forbid the second. */
	if (close_range(UINT_MAX, UINT_MAX, CLOSE_RANGE_UNSHARE) != 0 &&
	    unshare(CLONE_FILES) != 0) {
		opening->obstacle =
			"a thread may not have descriptors of its own: allow close_range()";
		opening->error = errno;
		return NULL;
	}
	int fd = open(opening->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	void *view = fd < 0 ? MAP_FAILED
			    : mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				   (off_t)file->file_offset);

	if (view == MAP_FAILED) {
		opening->error = errno;
		opening->obstacle =
			errno == EACCES
				? "this user may not open its file again, which is the only way to "
				  "hear of every failed write: allow reading and writing, or "
				  "register it before giving up privileges"
				: "its file cannot be opened and mapped again";
	} else {
		file->view = view;
		if (!S_ISCHR(file->mode) &&
		    (uint64_t)lseek(fd, 0, SEEK_END) < file->file_offset + length)
			opening->obstacle = "it passes the end of its file: make the file longer";
	}
	if (fd >= 0)
		close(fd);
	return NULL;
}

static const char *open_view(struct sync_file *file, const char *path)
{
	struct opening opening = { .file = file, .path = path };
	pthread_t thread;

	if (thread_start(&thread, map_view, &opening) != 0) {
		errno = ENOMEM;
		return "no thread can be started to open its file: raise \"ulimit -u\"";
	}
	pthread_join(thread, NULL);
	errno = opening.error;
	return opening.obstacle;
}

static const char *check_same_file(const struct storage_part *view, void *context)
{
	const struct storage_part *part = context;

	return view->device == part->device && view->inode == part->inode
		       ? NULL
		       : "another file has taken its name";
}

static const char *open_part(const struct storage_part *part, void *context)
{
	struct sync_file **files = context;
	size_t page = getpagesize();
	size_t lead = part->start % page;
	size_t words = (part->end - part->start + lead) / page / PAGES_PER_WORD + 1;
	struct sync_file *file = calloc(1, sizeof(*file) + words * sizeof(uint64_t));
	struct stat status;

	if (file == NULL)
		return "there is no memory to keep track of its file";
	file->next = *files;
	*files = file;
	file->dax.deep_flush = -1;
	file->handle = open(part->path, O_PATH | O_CLOEXEC);
	if (file->handle < 0 || fstat(file->handle, &status) != 0)
		return errno == EMFILE ? "there is no descriptor for its file: raise \"ulimit -n\""
				       : "its file cannot be found again";
	file->mode = status.st_mode;
	/* Device DAX maps only whole huge pages, as the program's mapping must be. */
	file->start = S_ISCHR(file->mode) ? part->mapping_start : part->start - lead;
	file->end = S_ISCHR(file->mode) ? part->mapping_end : part->end;
	file->file_offset = part->file_offset - (part->start - file->start);
	const char *obstacle =
		S_ISCHR(file->mode) ? device_dax_open(&file->dax, status.st_rdev) : NULL;

	if (obstacle == NULL)
		obstacle = open_view(file, part->path);
	return obstacle != NULL ? obstacle
				: storage_walk(file->view, 1, check_same_file, (void *)part);
}

const char *sync_files_open(const void *address, size_t length, struct sync_file **files)
{
	*files = NULL;
	return storage_walk(address, length, open_part, files);
}

void sync_files_close(struct sync_file *files)
{
	for (struct sync_file *next; files != NULL; files = next) {
		next = files->next;
		if (files->view != NULL)
			munmap(files->view, files->end - files->start);
		if (files->handle >= 0)
			close(files->handle);
		device_dax_close(&files->dax);
		free(files);
	}
}

/* An atomic OR with zero, done by the kernel: where a store would raise SIGBUS, this fails. */
static bool dirty_page(void *page)
{
	uint32_t nobody_waits = 0;

	return syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, NULL, page,
		       FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/*
 * A page that Linux failed to write stays in memory and counts as clean. If that happened before we
 * opened the file, we never hear of it. So each cached page is dirtied before its first sync.
 */
static bool renew_pages(struct sync_file *file, size_t first, size_t end)
{
	size_t page = getpagesize();

	for (size_t next; first < end; first = next) {
		next = RTE_MIN(end, RTE_ALIGN_FLOOR(first, PAGES_PER_WORD) + PAGES_PER_WORD);
		uint64_t *renewed = &file->renewed[first / PAGES_PER_WORD];
		uint64_t wanted = UINT64_MAX >> (PAGES_PER_WORD - (next - first))
							<< first % PAGES_PER_WORD;
		uint8_t *pages = file->view + first * page;
		unsigned char is_cached[PAGES_PER_WORD];

		if ((wanted & ~*renewed) == 0)
			continue;
		if (mincore(pages, (next - first) * page, is_cached) != 0)
			return false;
		for (size_t i = 0; i < next - first; i++) {
			if ((*renewed >> (first + i) % PAGES_PER_WORD & 1) == 0 &&
			    (is_cached[i] & 1) != 0 && !dirty_page(pages + i * page))
				return false;
		}
		*renewed |= wanted;
		/* They stay dirty, and later syncs have one mapping less to protect. */
		(void)madvise(pages, (next - first) * page, MADV_DONTNEED);
	}
	return true;
}

/* Syncs the file's folders, up to the root of its file system. Returns 0 or an errno. */
static int sync_folders(const struct sync_file *file)
{
	char path[PATH_MAX];
	struct stat own;
	struct stat named;
	dev_t device = 0;
	int error = 0;

	memcpy(path, file->synced_name, sizeof(path));
	if (fstat(file->handle, &own) != 0 || stat(path, &named) != 0 ||
	    named.st_dev != own.st_dev || named.st_ino != own.st_ino)
		return ENOENT;
	for (char *slash; error == 0 && (slash = strrchr(path, '/')) != NULL;) {
		*slash = '\0';
		const char *name = slash == path ? "/" : path;

		if (stat(name, &named) != 0)
			return errno;
		if (device != 0 && named.st_dev != device)
			break;
		device = named.st_dev;
		int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (folder < 0)
			return errno;
		/* A file system that has no sync for folders has no need of one. */
		error = fsync(folder) == 0 || errno == EINVAL ? 0 : errno;
		close(folder);
	}
	return error;
}

/* Data is of no use after a power cut unless a name leads to it. Returns 0 or an errno. */
static int sync_name(struct sync_file *file)
{
	char link[32];
	char name[PATH_MAX];

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", file->handle);
	ssize_t length = readlink(link, name, sizeof(name) - 1);

	name[RTE_MAX(length, 0)] = '\0';
	if (file->has_synced_name && strcmp(name, file->synced_name) == 0)
		return 0;
	memcpy(file->synced_name, name, strlen(name) + 1);
	file->has_synced_name = true;
	int error = sync_folders(file);

	if (error != ENOENT && error != ENOTDIR && error != EACCES && error != EMFILE)
		return error;
	/* The folders are out of reach, and this is the one way left to sync them. */
	sync();
	return 0;
}

/* `end` counts from the start of the view. It asks for no times, which would make writes dearer. */
static const char *check_extent(const struct sync_file *file, size_t end)
{
	struct statx status;

	if (statx(file->handle, "", AT_EMPTY_PATH, STATX_NLINK | STATX_SIZE, &status) != 0)
		return strerror(errno);
	if (status.stx_nlink == 0)
		return "its file has been deleted";
	return status.stx_size < file->file_offset + end ? "its file has been cut short" : NULL;
}

static const char *sync_file(struct sync_file *file, size_t first, size_t end)
{
	size_t page = getpagesize();

	if (S_ISCHR(file->mode)) {
		int error = device_dax_sync(&file->dax, file->view + first, end - first);

		return error != 0 ? strerror(error) : NULL;
	}
	first = RTE_ALIGN_FLOOR(first, page);
	if (!renew_pages(file, first / page, (end + page - 1) / page))
		return "its file has been cut short, or has no room on the disk";
	/*
	 * On a DAX file system, this has the kernel write back the CPU's caches. It syncs new
	 * blocks too.
	 */
	if (msync(file->view + first, end - first, MS_SYNC) != 0)
		return strerror(errno);
	if (S_ISBLK(file->mode))
		return NULL;
	const char *failure = check_extent(file, end);

	if (failure != NULL)
		return failure;
	int error = sync_name(file);

	return error != 0 ? strerror(error) : NULL;
}

const char *sync_files_sync(struct sync_file *files, const void *address, size_t length)
{
	const char *failure = NULL;

	for (struct sync_file *file = files; file != NULL && failure == NULL; file = file->next) {
		uintptr_t first = RTE_MAX((uintptr_t)address, file->start);
		uintptr_t end = RTE_MIN((uintptr_t)address + length, file->end);

		if (first < end)
			failure = sync_file(file, first - file->start, end - file->start);
	}
	return failure;
}
