/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One descriptor that is readable while an interrupt is pending or a flag is up. The flag stands
 * for what another thread has already taken from the device, so no thread has to pass things on.
 */
#ifndef SLUICE_WAKEUP_H
#define SLUICE_WAKEUP_H

#include <stdbool.h>

/* All zeros is a closed one. Its owner keeps two threads out. */
struct wakeup {
	bool is_open;
	bool flag;
	int fd;
	int flag_fd;
};

int wakeup_open(struct wakeup *wakeup, int interrupt_fd);
void wakeup_close(struct wakeup *wakeup);
/* Does nothing to a closed one. */
void wakeup_set(struct wakeup *wakeup, bool flag);

#endif
