/* SPDX-License-Identifier: BSD-3-Clause */
/* msync() succeeds on many mappings for which it does nothing. This finds them out. */
#include "storage.h"

#include <errno.h>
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
#include <sys/sysmacros.h>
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

/* A line of /proc/self/maps has addresses, rights, an offset, a device, an inode and a path. */
static struct storage_part parse_mapping(char *line)
{
	struct storage_part part;
	char *rest;

	part.start = part.mapping_start = strtoull(line, &rest, 16);
	part.end = part.mapping_end = strtoull(rest + 1, &rest, 16);
	part.is_shared_and_writable = rest[2] == 'w' && rest[4] == 's';
	part.file_offset = strtoull(rest + sizeof(" rwxs"), &rest, 16);
	unsigned int major_number = strtoul(rest, &rest, 16);
	unsigned int minor_number = strtoul(rest + 1, &rest, 16);

	part.device = makedev(major_number, minor_number);
	part.inode = strtoull(rest, &rest, 10);
	rest[strcspn(rest, "\n")] = '\0';
	part.path = rest + strcspn(rest, "/");
	return part;
}

const char *storage_walk(const void *address, size_t length, storage_visitor *visit, void *context)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uintptr_t next = (uintptr_t)address;
	uintptr_t end = next + length;
	const char *obstacle = NULL;
	char *line = NULL;
	size_t size = 0;

	if (maps == NULL)
		return "/proc/self/maps cannot be read";
	while (obstacle == NULL && next < end && getline(&line, &size, maps) > 0) {
		struct storage_part part = parse_mapping(line);

		if (part.end <= next)
			continue;
		if (part.start > next)
			break;
		part.file_offset += next - part.start;
		part.start = next;
		part.end = next = part.end < end ? part.end : end;
		obstacle = visit(&part, context);
	}
	free(line);
	(void)fclose(maps);
	return obstacle == NULL && next < end ? "it is not all mapped" : obstacle;
}

struct survey {
	struct storage storage;
	bool has_begun;
};

static const char *identify_part(const struct storage_part *part, void *context)
{
	struct survey *survey = context;
	struct stat file;

	/* Linux skips the sync of a file that was opened only for reading. */
	if (!part->is_shared_and_writable)
		return "it is not a shared, writable mapping";
	if (stat(part->path, &file) != 0)
		return errno == EACCES ? "this user may not search the folders of its file"
				       : "it does not map a file that still has its name";
	dev_t dax_device = S_ISCHR(file.st_mode) ? file.st_rdev : 0;

	if (survey->has_begun && dax_device != survey->storage.dax_device)
		return "it joins a character device to other storage";
	*survey = (struct survey){ { dax_device }, true };
	return S_ISREG(file.st_mode) ? obstacle_in_file(part->path) : NULL;
}

const char *storage_identify(const void *address, size_t length, struct storage *storage)
{
	struct survey survey = { 0 };
	const char *obstacle = storage_walk(address, length, identify_part, &survey);

	*storage = survey.storage;
	return obstacle;
}
