/* SPDX-License-Identifier: BSD-3-Clause */
#include "local_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log.h"

#define ANOTHER_FOLDER "give local= the path of a folder of your own"

static int check_private(int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return FAIL(EIO, "cannot examine %s: " ANOTHER_FOLDER, path);
	if (!S_ISDIR(status.st_mode))
		return FAIL(ENOTDIR,
			    "%s is a file or a symbolic link: remove it, or " ANOTHER_FOLDER, path);
	if (status.st_uid != geteuid())
		return FAIL(EACCES,
			    "%s belongs to user %u, who could read the link: have it removed, "
			    "or " ANOTHER_FOLDER,
			    path, status.st_uid);
	if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
		return FAIL(EACCES, "other users can enter %s: run chmod 700 on it", path);
	return 0;
}

/* What is checked is what was opened, so nobody can swap it in between. */
static int open_private(int parent, const char *name, const char *path)
{
	int error = mkdirat(parent, name, S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
	int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0) {
		error = error != 0 ? error : errno;
		return FAIL(error, "cannot make the local link's folder %s (%s): " ANOTHER_FOLDER,
			    path, strerror(error));
	}
	error = check_private(fd, path);
	if (error == 0)
		return fd;
	close(fd);
	return error;
}

int local_folder_open(const char *name, char *path, size_t size)
{
	char parent_path[sizeof("/dev/shm/sluice-4294967295")];
	int length;

	/* Not $XDG_RUNTIME_DIR or $TMPDIR, on which one user's processes need not agree. */
	(void)snprintf(parent_path, sizeof(parent_path), "%s/sluice-%u",
		       access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp", geteuid());
	if (name[0] == '/')
		length = snprintf(path, size, "%s", name);
	else if (name[0] != '.' && strchr(name, '/') == NULL)
		length = snprintf(path, size, "%s/%s", parent_path, name);
	else
		return FAIL(EINVAL,
			    "local=%s: give a name with no slash or leading dot, or a whole path",
			    name);
	if ((size_t)length >= size)
		return FAIL(ENAMETOOLONG, "local=%s is too long for a socket: cut %zu characters",
			    name, length - size + 1);
	/* A closing slash would have a symbolic link followed. */
	while (length > 1 && path[length - 1] == '/')
		path[--length] = '\0';
	if (name[0] == '/')
		return open_private(AT_FDCWD, path, path);
	int parent = open_private(AT_FDCWD, parent_path, parent_path);

	if (parent < 0)
		return parent;
	int fd = open_private(parent, name, path);

	close(parent);
	return fd;
}
