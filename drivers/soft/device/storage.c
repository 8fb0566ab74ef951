/* SPDX-License-Identifier: BSD-3-Clause */
/* msync() succeeds on many mappings for which it does nothing. This finds them out. */
#include "device/storage.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* An overlay that is mounted so ignores every sync. */
static bool is_on_volatile_mount(const char *path)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[4 * PATH_MAX];
	struct mntent mount;
	size_t longest = 0;
	bool is_volatile = false;

	if (mounts == NULL)
		return true;
	while (getmntent_r(mounts, &mount, line, sizeof(line)) != NULL) {
		size_t length = strcmp(mount.mnt_dir, "/") == 0 ? 0 : strlen(mount.mnt_dir);

		if (length < longest || strncmp(path, mount.mnt_dir, length) != 0 ||
		    (path[length] != '/' && path[length] != '\0'))
			continue;
		longest = length;
		is_volatile = hasmntopt(&mount, "volatile") != NULL ||
			      hasmntopt(&mount, "fsync=volatile") != NULL;
	}
	endmntent(mounts);
	return is_volatile;
}

/*
 * An overlay hides the type of the layer that takes its writes, but only a layer on a disk has
 * extents. A new file is asked, as closing the mapped one would drop the program's locks on it.
 */
static const char *obstacle_in_overlay(const char *path)
{
	struct fiemap extents = { .fm_length = 1 };
	char probe[PATH_MAX + 16];

	if (is_on_volatile_mount(path))
		return "its file is on a volatile overlay, which never syncs";
	(void)snprintf(probe, sizeof(probe), "%.*s/.sluice-XXXXXX",
		       (int)(strrchr(path, '/') - path), path);
	int file = mkostemp(probe, O_CLOEXEC);

	if (file < 0)
		return "its file is on an overlay, in a folder that is not writable";
	bool has_extents = ioctl(file, FS_IOC_FIEMAP, &extents) == 0;

	unlink(probe);
	close(file);
	return has_extents ? NULL : "its file is on an overlay with no sign of a disk under it";
}

static const char *obstacle_in_file(const char *path)
{
	struct statfs filesystem;

	if (statfs(path, &filesystem) != 0)
		return "its file system cannot be examined";
	switch ((uint32_t)filesystem.f_type) {
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
		return "its file is kept only in memory";
	case OVERLAYFS_SUPER_MAGIC:
		return obstacle_in_overlay(path);
	default:
		return NULL;
	}
}

static const char *identify_mapping(const char *permissions, const char *path,
				    struct storage *storage)
{
	struct stat file;

	/* Linux skips the sync of a file that was opened only for reading. */
	if (permissions[1] != 'w' || permissions[3] != 's')
		return "it is not a shared, writable mapping";
	if (stat(path, &file) != 0)
		return "it does not map a file that still has its name";
	storage->dax_device = S_ISCHR(file.st_mode) ? file.st_rdev : 0;
	return S_ISREG(file.st_mode) ? obstacle_in_file(path) : NULL;
}

const char *storage_identify(const void *address, size_t length, struct storage *storage)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uintptr_t next = (uintptr_t)address;
	uintptr_t end = next + length;
	const char *obstacle = NULL;
	char *line = NULL;
	size_t size = 0;

	*storage = (struct storage){ 0 };
	if (maps == NULL)
		return "/proc/self/maps cannot be read";
	while (obstacle == NULL && next < end && getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t from = strtoull(line, &rest, 16);
		uintptr_t to = strtoull(rest + 1, &rest, 16);
		struct storage before = *storage;

		if (to <= next)
			continue;
		if (from > next)
			break;
		rest[strcspn(rest, "\n")] = '\0';
		obstacle = identify_mapping(rest + 1, rest + strcspn(rest, "/"), storage);
		if (obstacle == NULL && next != (uintptr_t)address &&
		    storage->dax_device != before.dax_device)
			obstacle = "it joins a character device to other storage";
		next = to;
	}
	free(line);
	(void)fclose(maps);
	return obstacle == NULL && next < end ? "it is not all mapped" : obstacle;
}
