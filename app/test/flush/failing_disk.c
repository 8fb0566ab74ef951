/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real kernel, with ext4 on a loop device whose end can be cut off and put back. A flush is
 * judged by what the device's image holds.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "disk.h"
#include "topics.h"

#define IMAGE_BYTES (16 << 20)
#define BLOCK ((size_t)4096)
#define LOST SLUICE_REMOTE_OPERATION_ERROR

static struct rig {
	struct fixture *fixture;
	char folder[32];
	int image;
	int loop;
	int file; /* of two blocks */
	uint8_t *memory;
	struct sluice_mr *mrs[2];
} rig;
static struct file healthy;

/* The loop device goes when its last user does. */
static int attach_loop(char *path, size_t size)
{
	struct loop_config config = { .fd = rig.image, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	int loop = -1;

	/* Another program may take the free one first. */
	for (int tries = 0; control >= 0 && loop < 0 && tries < 10; tries++) {
		(void)snprintf(path, size, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
		loop = open(path, O_RDWR | O_CLOEXEC);
		if (loop >= 0 && ioctl(loop, LOOP_CONFIGURE, &config) != 0) {
			close(loop);
			loop = -1;
		}
	}
	close(control);
	return loop;
}

static bool make_ext4(const char *device)
{
	const char *command[] = {
		"/sbin/mkfs.ext4", "-q", "-b4096", "-O^has_journal", device, NULL
	};
	pid_t child;
	int status;

	return posix_spawn(&child, command[0], NULL, NULL, (char **)command, environ) == 0 &&
	       waitpid(child, &status, 0) == child && status == 0;
}

static void begin(void **state)
{
	static const uint8_t zeros[2 * BLOCK];
	char path[64];

	rig = (struct rig){ *state,
			    "/tmp/sluice-test-XXXXXX",
			    memfd_create("image", MFD_CLOEXEC),
			    -1,
			    -1,
			    NULL,
			    { NULL } };
	assert_ok(ftruncate(rig.image, IMAGE_BYTES));
	if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
	    (rig.loop = attach_loop(path, sizeof(path))) < 0 || !make_ext4(path)) {
		print_message("skipped: it needs root, a loop device and mkfs.ext4\n");
		skip();
	}
	assert_non_null(mkdtemp(rig.folder));
	assert_ok(mount(path, rig.folder, "ext4", 0, "errors=continue"));
	(void)snprintf(path, sizeof(path), "%s/log", rig.folder);
	rig.file = open(path, O_RDWR | O_CREAT, 0600);
	assert_int_equal(write(rig.file, zeros, sizeof(zeros)), sizeof(zeros));
	assert_ok(syncfs(rig.file));
	rig.memory = mmap(NULL, 2 * BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, rig.file, 0);
	assert_ptr_not_equal(rig.memory, MAP_FAILED);
	disk.is_real = true;
}

static int clean_up(void **state)
{
	for (size_t i = 0; i < COUNT_OF(rig.mrs); i++)
		assert_ok(sluice_mr_deregister(rig.mrs[i]));
	disk_reset();
	file_close(&healthy);
	if (rig.memory != NULL)
		munmap(rig.memory, 2 * BLOCK);
	close(rig.file);
	umount2(rig.folder, MNT_DETACH);
	rmdir(rig.folder);
	close(rig.loop);
	close(rig.image);
	return fixture_teardown(state);
}

static off_t place_of(int block)
{
	assert_ok(ioctl(rig.file, FIBMAP, &block));
	assert_int_not_equal(block, 0);
	return block * (off_t)BLOCK;
}

static uint8_t byte_on_disk(int block)
{
	uint8_t byte;

	assert_int_equal(pread(rig.image, &byte, 1, place_of(block)), 1);
	return byte;
}

/* A limit of 0 is none. */
static void limit_disk(off_t limit)
{
	struct loop_info64 info = { .lo_flags = LO_FLAGS_AUTOCLEAR, .lo_sizelimit = limit };

	assert_ok(ioctl(rig.loop, LOOP_SET_STATUS64, &info));
}

/* Stores into both blocks, and has the kernel lose them. The disk then works again. */
static void lose_a_write(void)
{
	assert_ok(fdatasync(rig.file));
	limit_disk(place_of(0));
	rig.memory[0] = rig.memory[BLOCK] = 1;
	assert_ok(sync_file_range(rig.file, 0, 0, SYNC_FILE_RANGE_WRITE));
	/* This waits for the writes, and takes the error from an open file that nobody else has. */
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", rig.file);
	int other = open(path, O_RDONLY);

	(void)fdatasync(other);
	close(other);
	limit_disk(0);
	assert_int_equal(byte_on_disk(0), 0);
	assert_int_equal(byte_on_disk(1), 0);
}

static void register_block(int block, uint32_t access)
{
	uint8_t *memory = rig.memory + block * BLOCK;

	assert_ok(sluice_mr_register(rig.fixture->pd, memory, BLOCK, access, &rig.mrs[block]));
	assert_ok(sluice_mr_start_sync_thread(rig.mrs[block]));
}

static enum sluice_status flush_block(int block)
{
	return persist(rig.fixture, rig.mrs[block], rig.memory + block * BLOCK, BLOCK);
}

static void every_region_of_an_open_file_hears_of_a_loss(void **state)
{
	begin(state);
	for (int block = 0; block < 2; block++) {
		register_block(block, ALL_RIGHTS);
		assert_int_equal(flush_block(block), SLUICE_SUCCESS);
	}
	lose_a_write();
	assert_int_equal(flush_block(0), LOST);
	assert_int_equal(flush_block(1), LOST);
}

static void the_programs_own_sync_does_not_hide_a_loss(void **state)
{
	begin(state);
	register_block(0, ALL_RIGHTS);
	assert_int_equal(flush_block(0), SLUICE_SUCCESS);
	lose_a_write();
	assert_int_equal(msync(rig.memory, BLOCK, MS_SYNC), -1);
	assert_int_equal(flush_block(0), LOST);
}

static void a_flush_does_not_hide_a_loss_from_the_program(void **state)
{
	begin(state);
	register_block(0, ALL_RIGHTS);
	lose_a_write();
	assert_int_equal(flush_block(0), LOST);
	assert_int_equal(fsync(rig.file), -1);
}

/* The region is not writable, so nothing but the flush has a reason to dirty its page. */
static void what_was_lost_before_registering_is_written_again(void **state)
{
	begin(state);
	lose_a_write();
	assert_int_equal(fsync(rig.file), -1);
	register_block(0, SLUICE_ACCESS_FLUSH_PERSISTENCE);
	assert_int_equal(flush_block(0), SLUICE_SUCCESS);
	assert_int_equal(byte_on_disk(0), 1);
}

static void each_file_of_a_region_is_watched(void **state)
{
	begin(state);
	file_map_on_disk(&healthy);
	uint8_t *joint = healthy.memory + BLOCK;

	assert_ptr_equal(
		mmap(joint, BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, rig.file, BLOCK),
		joint);
	assert_ok(
		sluice_mr_register(rig.fixture->pd, joint - 1, BLOCK + 2, ALL_RIGHTS, &rig.mrs[0]));
	assert_ok(sluice_mr_start_sync_thread(rig.mrs[0]));
	joint[0] = 2;
	assert_int_equal(persist(rig.fixture, rig.mrs[0], joint - 1, BLOCK + 2), SLUICE_SUCCESS);
	assert_int_equal(byte_on_disk(1), 2);
	joint[0] = 0;
	lose_a_write();
	assert_int_equal(fsync(rig.file), -1);
	assert_int_equal(persist(rig.fixture, rig.mrs[0], joint - 1, 1), SLUICE_SUCCESS);
	assert_int_equal(persist(rig.fixture, rig.mrs[0], joint - 1, 2), LOST);
}

static void a_file_needs_no_blocks_beforehand(void **state)
{
	begin(state);
	assert_ok(ftruncate(rig.file, 0));
	assert_ok(ftruncate(rig.file, 2 * BLOCK));
	register_block(1, ALL_RIGHTS);
	fill_pattern(rig.memory + BLOCK, BLOCK, 3);
	assert_int_equal(flush_block(1), SLUICE_SUCCESS);
	/* Asking where a block lies would write it back, so the disk is searched. */
	bool is_on_disk = false;

	for (off_t place = 0; place < IMAGE_BYTES && !is_on_disk; place += BLOCK) {
		uint8_t block[BLOCK];

		assert_int_equal(pread(rig.image, block, BLOCK, place), BLOCK);
		is_on_disk = memcmp(block, rig.memory + BLOCK, BLOCK) == 0;
	}
	assert_true(is_on_disk);
}

#define DISK_TEST(test) cmocka_unit_test_teardown(test, clean_up)

int test_failing_disk(void)
{
	const struct CMUnitTest tests[] = {
		DISK_TEST(every_region_of_an_open_file_hears_of_a_loss),
		DISK_TEST(the_programs_own_sync_does_not_hide_a_loss),
		DISK_TEST(a_flush_does_not_hide_a_loss_from_the_program),
		DISK_TEST(what_was_lost_before_registering_is_written_again),
		DISK_TEST(each_file_of_a_region_is_watched),
		DISK_TEST(a_file_needs_no_blocks_beforehand),
	};

	return FIXTURE_RUN("failing_disk", tests);
}
