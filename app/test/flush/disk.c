/* SPDX-License-Identifier: BSD-3-Clause */
#include "disk.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "device/storage.h"

#define DISK_FOLDER "/var/tmp"

struct disk disk = { .allowed = UINT_MAX };

int msync(void *address, size_t length, int flags)
{
	void (*on_sync)(const uint8_t *, size_t) = disk.on_sync;

	if (flags != MS_SYNC)
		return syscall(SYS_msync, address, length, flags);
	disk.first = address;
	disk.end = (uint8_t *)address + length;
	if (on_sync != NULL)
		on_sync(address, length);
	for (unsigned int number = disk.started++; number >= disk.allowed;)
		usleep(200);
	int error = (uintptr_t)address % getpagesize() != 0 ? EINVAL : disk.error;

	if (error == 0 && disk.is_real && syscall(SYS_msync, address, length, flags) != 0)
		error = errno;
	disk.ended++;
	errno = error;
	return error == 0 ? 0 : -1;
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
	disk.error = 0;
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
