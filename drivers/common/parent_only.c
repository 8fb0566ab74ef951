/* SPDX-License-Identifier: BSD-3-Clause */
#include "parent_only.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

struct kept {
	LIST_ENTRY(kept) in_process;
	int fd;
};

static LIST_HEAD(, kept) all;
/* It is held across fork(), so that the child's list is that of its descriptors. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_all(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_all(void)
{
	pthread_mutex_unlock(&lock);
}

/* Closing first leaves room for the placeholder, even at the limit on descriptors. */
static void disown_all(void)
{
	const struct kept *each;

	LIST_FOREACH (each, &all, in_process) {
		close(each->fd);
		int placeholder = open("/", O_PATH | O_CLOEXEC);

		if (placeholder >= 0 && placeholder != each->fd) {
			dup3(placeholder, each->fd, O_CLOEXEC);
			close(placeholder);
		}
	}
	unlock_all();
}

RTE_INIT(watch_forks)
{
	pthread_atfork(lock_all, unlock_all, disown_all);
}

int parent_only_socket(int domain, int type)
{
	struct kept *kept = malloc(sizeof(*kept));

	if (kept == NULL)
		return -1;
	lock_all();
	int fd = kept->fd = socket(domain, type | SOCK_CLOEXEC, 0);
	int error = errno;

	if (fd >= 0)
		LIST_INSERT_HEAD(&all, kept, in_process);
	unlock_all();
	if (fd < 0)
		free(kept);
	errno = error;
	return fd;
}

void parent_only_close(int fd)
{
	lock_all();
	struct kept *kept = LIST_FIRST(&all);

	while (kept != NULL && kept->fd != fd)
		kept = LIST_NEXT(kept, in_process);
	if (kept != NULL)
		LIST_REMOVE(kept, in_process);
	close(fd);
	unlock_all();
	free(kept);
}
