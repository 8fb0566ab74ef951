/* SPDX-License-Identifier: BSD-3-Clause */
#include "descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_alarm.h>

#include "deadline.h"
#include "log.h"

#define OWN_DESCRIPTORS "/proc/self/fd"
#define INTERRUPT_THREAD_MS 1000
#define POLL_MICROSECONDS 100

void descriptors_reserve_standard(void)
{
	int fd;

	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

/* Gives -1 at the end. */
static int next_inheritable(DIR *folder)
{
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fcntl(fd, F_GETFD) == 0)
			return fd;
	}
	return -1;
}

int descriptors_note(struct inheritable *before)
{
	/* Opened now and kept, because DPDK may take the last descriptor. */
	*before = (struct inheritable){ .is_alone = __libc_single_threaded,
					.folder = opendir(OWN_DESCRIPTORS) };
	if (before->folder == NULL && errno == ENOENT)
		return 0;
	if (before->folder == NULL)
		return FAIL(errno, "cannot list this process's descriptors: %s", strerror(errno));
	for (int fd; (fd = next_inheritable(before->folder)) >= 0;) {
		int *fds = reallocarray(before->fds, before->count + 1, sizeof(*fds));

		if (fds == NULL) {
			closedir(before->folder);
			free(before->fds);
			return FAIL(ENOMEM, "no memory to list this process's descriptors");
		}
		before->fds = fds;
		before->fds[before->count++] = fd;
	}
	return 0;
}

static int compare_fds(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

static bool is_named_in(const char *arguments, DIR *folder, int fd)
{
	char number[sizeof("-2147483648")], path[PATH_MAX] = "";

	(void)snprintf(number, sizeof(number), "%d", fd);
	return readlinkat(dirfd(folder), number, path, sizeof(path) - 1) > 0 &&
	       strstr(arguments, basename(path)) != NULL;
}

/* Nothing says which thread opened it, so the kinds that programs pass to children are spared. */
static bool may_be_the_programs(const char *arguments, DIR *folder, int fd)
{
	socklen_t bytes = sizeof(int);
	struct stat status;
	int type;

	if (fstat(fd, &status) != 0 || S_ISFIFO(status.st_mode) || isatty(fd))
		return true;
	if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &bytes) == 0)
		return type == SOCK_STREAM && strstr(arguments, "path=") == NULL;
	return S_ISREG(status.st_mode) && status.st_nlink > 0 &&
	       !is_named_in(arguments, folder, fd);
}

static void note_alarm(void *has_rung)
{
	__atomic_store_n((bool *)has_rung, true, __ATOMIC_RELEASE);
}

/*
 * The EAL's interrupt thread makes a new epoll descriptor, in its own time, whenever its sources
 * change. It has done so once it runs an alarm that was set after the change.
 */
static void await_interrupt_thread(void)
{
	uint64_t deadline = deadline_in(INTERRUPT_THREAD_MS);
	bool has_rung = false;

	if (rte_eal_alarm_set(1, note_alarm, &has_rung) != 0)
		return;
	while (!__atomic_load_n(&has_rung, __ATOMIC_ACQUIRE) && !deadline_passed(deadline))
		usleep(POLL_MICROSECONDS);
	(void)rte_eal_alarm_cancel(note_alarm, &has_rung);
}

void descriptors_set_cloexec(struct inheritable *before, const char *arguments)
{
	if (before->folder == NULL)
		return;
	if (arguments != NULL)
		await_interrupt_thread();
	rewinddir(before->folder);
	/* Linux lists them in order. */
	for (int fd; arguments != NULL && (fd = next_inheritable(before->folder)) >= 0;) {
		if (before->count > 0 &&
		    bsearch(&fd, before->fds, before->count, sizeof(fd), compare_fds) != NULL)
			continue;
		if (before->is_alone || !may_be_the_programs(arguments, before->folder, fd))
			(void)fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
	closedir(before->folder);
	free(before->fds);
}
