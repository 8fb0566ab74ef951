/* SPDX-License-Identifier: BSD-3-Clause */
#include "disk.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "storage.h"

struct disk disk = { .allowed = UINT_MAX };

/* What file_map() has made lately. */
static struct storage_part mapped[8];
static unsigned int mapped_count;

static const char *copy_part(const struct storage_part *part, void *copy)
{
	*(struct storage_part *)copy = *part;
	return NULL;
}

/* The device syncs through a mapping of its own. */
static uint8_t *as_the_test_maps_it(void *address)
{
	struct storage_part view;

	if (storage_walk(address, 1, copy_part, &view) != NULL)
		return address;
	for (unsigned int age = 1; age <= COUNT_OF(mapped); age++) {
		const struct storage_part *own = &mapped[(mapped_count - age) % COUNT_OF(mapped)];

		if (own->inode == view.inode && own->device == view.device)
			return (uint8_t *)own->start + view.file_offset;
	}
	return address;
}

int msync(void *address, size_t length, int flags)
{
	void (*on_sync)(const uint8_t *, size_t) = disk.on_sync;

	if (flags != MS_SYNC)
		return syscall(SYS_msync, address, length, flags);
	uint8_t *first = as_the_test_maps_it(address);

	disk.first = first;
	disk.end = first + length;
	disk.thread = gettid();
	if (on_sync != NULL)
		on_sync(first, length);
	for (unsigned int number = disk.started++; number >= disk.allowed;)
		usleep(200);
	int error = (uintptr_t)address % getpagesize() != 0 ? EINVAL : disk.error;

	if (error == 0 && disk.is_real && syscall(SYS_msync, address, length, flags) != 0)
		error = errno;
	disk.ended++;
	errno = error;
	return error == 0 ? 0 : -1;
}

int fsync(int fd)
{
	struct stat file;

	if (fstat(fd, &file) != 0 || !S_ISDIR(file.st_mode))
		return syscall(SYS_fsync, fd);
	disk.folders[disk.folder_count++ % MOST_FOLDERS] = file.st_ino;
	errno = disk.folder_error;
	if (errno != 0)
		return -1;
	return disk.is_real ? syscall(SYS_fsync, fd) : 0;
}

void sync(void)
{
	disk.whole_syncs++;
}

void disk_reset(void)
{
	uint64_t started = now_ms();

	disk_release();
	while (disk.ended != disk.started) {
		assert_in_range(now_ms() - started, 0, 60000);
		usleep(200);
	}
	disk.started = disk.ended = 0;
	disk.folder_count = disk.whole_syncs = 0;
	disk.error = disk.folder_error = 0;
	disk.is_real = false;
	disk.on_sync = NULL;
}

void disk_hold(void)
{
	disk.allowed = disk.started;
}

void disk_release(void)
{
	disk.allowed = UINT_MAX;
}

void disk_await_started(const struct fixture *fixture, unsigned int count)
{
	for (uint64_t started = now_ms(); disk.started < count;)
		fixture_wait(fixture, started);
	assert_int_equal(disk.started, count);
}

void file_map(struct file *file, const char *folder)
{
	*file = (struct file){ 0 };
	(void)snprintf(file->path, sizeof(file->path), "%s/sluice flush-XXXXXX", folder);
	int descriptor = mkstemp(file->path);

	assert_true(descriptor >= 0);
	assert_ok(ftruncate(descriptor, FILE_BYTES));
	file->memory = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	assert_ptr_not_equal(file->memory, MAP_FAILED);
	close(descriptor);
	assert_null(storage_walk(file->memory, 1, copy_part,
				 &mapped[mapped_count++ % COUNT_OF(mapped)]));
}

/* Whether an overlay has a disk under it is what the device is asked, and the lab checks. */
static bool overlay_persists(const struct file *file)
{
	struct storage storage;

	return storage_identify(file->memory, FILE_BYTES, &storage) == NULL;
}

void file_map_on_disk(struct file *file)
{
	struct statfs filesystem;

	assert_ok(statfs(DISK_FOLDER, &filesystem));
	file_map(file, DISK_FOLDER);
	if (filesystem.f_type == TMPFS_MAGIC ||
	    (filesystem.f_type == OVERLAYFS_SUPER_MAGIC && !overlay_persists(file))) {
		file_close(file);
		print_message("skipped: " DISK_FOLDER " is not on a disk\n");
		skip();
	}
}

void file_open(struct file *file, struct sluice_pd *pd)
{
	file_map_on_disk(file);
	assert_ok(sluice_flush_register(pd, file->memory, FILE_BYTES, SLUICE_PLACEMENT_PERSISTENCE,
					&file->mr, &file->region));
	assert_ok(sluice_mr_start_sync_thread(file->mr));
}

void file_close(struct file *file)
{
	if (file->memory == NULL)
		return;
	assert_ok(sluice_mr_deregister(file->mr));
	munmap(file->memory, FILE_BYTES);
	unlink(file->path);
	*file = (struct file){ 0 };
}

struct sluice_send flush_request(const void *memory, const struct sluice_mr *mr, uint8_t placement,
				 uint32_t length, uint64_t id)
{
	return (struct sluice_send){ .id = id,
				     .opcode = SLUICE_OP_FLUSH,
				     .flags = SLUICE_SEND_SIGNALED,
				     .remote_address = (uintptr_t)memory,
				     .rkey = sluice_mr_rkey(mr),
				     .flush = { .length = length, .placement = placement } };
}

enum sluice_status persist(struct fixture *fixture, const struct sluice_mr *mr, const void *memory,
			   uint32_t length)
{
	fixture_pair(fixture, NULL, &(struct sluice_qp_attr){ .access = ALL_RIGHTS }, NULL);
	post_one(fixture->a.qp, flush_request(memory, mr, SLUICE_PLACEMENT_PERSISTENCE, length, 1));
	return await_completion(fixture, fixture->a.cq).status;
}
