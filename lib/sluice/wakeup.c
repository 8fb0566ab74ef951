/* SPDX-License-Identifier: BSD-3-Clause */
#include "wakeup.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "log.h"

static bool watch(int set, int fd)
{
	return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

int wakeup_open(struct wakeup *wakeup, int interrupt_fd)
{
	int set = epoll_create1(EPOLL_CLOEXEC);
	int flag_fd = set < 0 ? -1 : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

	if (flag_fd >= 0 && watch(set, flag_fd) && watch(set, interrupt_fd)) {
		*wakeup = (struct wakeup){ .is_open = true, .fd = set, .flag_fd = flag_fd };
		return 0;
	}
	int error = FAIL(EMFILE, "no descriptor to sleep on (%s): raise \"ulimit -n\"",
			 strerror(errno));

	if (flag_fd >= 0)
		close(flag_fd);
	if (set >= 0)
		close(set);
	return error;
}

void wakeup_close(struct wakeup *wakeup)
{
	if (wakeup->is_open) {
		close(wakeup->fd);
		close(wakeup->flag_fd);
	}
	wakeup->is_open = false;
}

void wakeup_set(struct wakeup *wakeup, bool flag)
{
	eventfd_t count;

	if (!wakeup->is_open || wakeup->flag == flag)
		return;
	wakeup->flag = flag;
	if (flag)
		(void)eventfd_write(wakeup->flag_fd, 1);
	else
		(void)eventfd_read(wakeup->flag_fd, &count);
}
