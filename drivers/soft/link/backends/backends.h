/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a link by the device's arguments, and opening it. */
#ifndef SLUICE_SOFT_BACKENDS_H
#define SLUICE_SOFT_BACKENDS_H

#include "faults.h"
#include "soft_link.h"

struct link_settings {
	struct devargs *args;
	const char *mac;
	struct fault_rates faults;
};

/* Reads the arguments of every back end, and those for faults. */
void link_read_settings(struct devargs *args, struct link_settings *settings);
/* After devargs_finish(). Each share may hold so many frames. Close it after a failure too. */
int link_open(struct link *link, const struct link_settings *settings, uint16_t shares,
	      uint32_t frames_per_share);
void link_close(struct link *link);

#endif
