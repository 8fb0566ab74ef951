/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program may do to the file under a persistent region, before and after it registers it. */
#include <fcntl.h>
#include <limits.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk.h"
#include "topics.h"

#define NOBODY 65534
#define MOST_DESCRIPTORS 256

static struct file file;
static char folder[64];
static char other_name[PATH_MAX];

static int clean_up(void **state)
{
	(void)setfsuid(geteuid());
	disk_reset();
	file_close(&file);
	unlink(other_name);
	rmdir(folder);
	return fixture_teardown(state);
}

static int register_file(const struct fixture *fixture)
{
	return sluice_mr_register(fixture->pd, file.memory, FILE_BYTES, ALL_RIGHTS, &file.mr);
}

static enum sluice_status flush_file(struct fixture *fixture)
{
	return persist(fixture, file.mr, file.memory, FILE_BYTES);
}

static void make_folder(void)
{
	(void)snprintf(folder, sizeof(folder), DISK_FOLDER "/sluice-test-XXXXXX");
	assert_non_null(mkdtemp(folder));
	(void)snprintf(other_name, sizeof(other_name), "%s/other", folder);
}

static bool was_synced(const char *path)
{
	struct stat status;

	assert_ok(stat(path, &status));
	for (unsigned int i = 0; i < disk.folder_count && i < MOST_FOLDERS; i++) {
		if (disk.folders[i] == status.st_ino)
			return true;
	}
	return false;
}

static void each_name_is_synced_once(void **state)
{
	file_open(&file, ((struct fixture *)*state)->pd);
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_true(was_synced(DISK_FOLDER));
	disk.folder_count = 0;
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_int_equal(disk.folder_count, 0);

	make_folder();
	assert_ok(rename(file.path, other_name));
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_true(was_synced(folder));
	assert_true(was_synced(DISK_FOLDER));
	assert_int_equal(disk.whole_syncs, 0);
}

static void a_name_that_cannot_be_followed_is_synced_with_everything(void **state)
{
	file_open(&file, ((struct fixture *)*state)->pd);
	make_folder();
	assert_ok(link(file.path, other_name));
	assert_ok(unlink(file.path));
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_int_equal(disk.whole_syncs, 1);
}

static void a_name_that_cannot_be_synced_fails_the_flush(void **state)
{
	file_open(&file, ((struct fixture *)*state)->pd);
	disk.folder_error = EIO;
	assert_int_equal(flush_file(*state), SLUICE_REMOTE_OPERATION_ERROR);
}

static void a_deleted_file_does_not_persist(void **state)
{
	file_open(&file, ((struct fixture *)*state)->pd);
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_ok(unlink(file.path));
	assert_int_equal(flush_file(*state), SLUICE_REMOTE_OPERATION_ERROR);
}

/* Linux shows a deleted file's mapping under its last name, with this after it. */
static void another_file_does_not_pass_for_a_deleted_one(void **state)
{
	file_map_on_disk(&file);
	(void)snprintf(other_name, sizeof(other_name), "%s (deleted)", file.path);
	int other = creat(other_name, 0600);

	assert_ok(ftruncate(other, FILE_BYTES));
	close(other);
	assert_ok(unlink(file.path));
	assert_refused(register_file(*state), EINVAL, "persist");
}

/* The rest of the last page can be written and read, but never reaches the disk. */
static void bytes_past_the_end_of_the_file_do_not_persist(void **state)
{
	file_map_on_disk(&file);
	assert_ok(truncate(file.path, FILE_BYTES - 1));
	assert_refused(register_file(*state), EINVAL, "persist");
	assert_ok(truncate(file.path, FILE_BYTES));
	assert_ok(register_file(*state));
	assert_ok(truncate(file.path, FILE_BYTES - 1));
	assert_int_equal(persist(*state, file.mr, file.memory, FILE_BYTES - 1), SLUICE_SUCCESS);
	assert_int_equal(flush_file(*state), SLUICE_REMOTE_OPERATION_ERROR);
}

static void a_file_that_cannot_be_opened_again_is_refused(void **state)
{
	file_map_on_disk(&file);
	assert_ok(chmod(file.path, 0444));
	(void)setfsuid(NOBODY); /* which does nothing for a plain user, who needs nothing */
	assert_refused(register_file(*state), EINVAL, "persist");
	(void)setfsuid(geteuid());

	/* Once it is registered, its mode no longer matters. */
	assert_ok(chmod(file.path, 0600));
	assert_ok(register_file(*state));
	assert_ok(chmod(file.path, 0));
	(void)setfsuid(NOBODY);
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
}

static void the_program_keeps_its_locks(void **state)
{
	struct flock lock = { .l_type = F_WRLCK };

	file_map_on_disk(&file);
	int holder = open(file.path, O_RDWR);

	assert_ok(fcntl(holder, F_SETLK, &lock));
	assert_ok(register_file(*state));
	assert_int_equal(flush_file(*state), SLUICE_SUCCESS);
	assert_ok(sluice_mr_deregister(file.mr));
	file.mr = NULL;
	assert_ok(fcntl(holder, F_OFD_GETLK, &lock));
	assert_int_equal(lock.l_type, F_WRLCK);
	close(holder);
}

static void descriptors_close_on_exec_and_with_the_region(void **state)
{
	int flags[MOST_DESCRIPTORS];

	file_map_on_disk(&file);
	/* A device's first region makes descriptors that stay. */
	assert_ok(register_file(*state));
	assert_ok(sluice_mr_deregister(file.mr));
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		flags[fd] = fcntl(fd, F_GETFD);
	assert_ok(register_file(*state));
	/* An earlier test's sync thread may still be closing its own. */
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		assert_true(fcntl(fd, F_GETFD) != 0 || flags[fd] == 0);
	file_close(&file);
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		assert_true(fcntl(fd, F_GETFD) == -1 || fcntl(fd, F_GETFD) == flags[fd]);
}

#define FILE_TEST(test) cmocka_unit_test_teardown(test, clean_up)

int test_files(void)
{
	const struct CMUnitTest tests[] = {
		FILE_TEST(descriptors_close_on_exec_and_with_the_region),
		FILE_TEST(each_name_is_synced_once),
		FILE_TEST(a_name_that_cannot_be_followed_is_synced_with_everything),
		FILE_TEST(a_name_that_cannot_be_synced_fails_the_flush),
		FILE_TEST(a_deleted_file_does_not_persist),
		FILE_TEST(another_file_does_not_pass_for_a_deleted_one),
		FILE_TEST(bytes_past_the_end_of_the_file_do_not_persist),
		FILE_TEST(a_file_that_cannot_be_opened_again_is_refused),
		FILE_TEST(the_program_keeps_its_locks),
	};

	return FIXTURE_RUN("files", tests);
}
