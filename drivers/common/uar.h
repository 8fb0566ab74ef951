/* SPDX-License-Identifier: BSD-3-Clause */
/* One UAR page, as a bus hands it to the data path. */
#ifndef SLUICE_UAR_H
#define SLUICE_UAR_H

#include <stddef.h>

#include <rte_byteorder.h>

struct uar {
	/* Its send doorbell register, or NULL if ring() stands for that. */
	volatile rte_be64_t *doorbell;
	/* Takes no lock. */
	void (*ring)(void *context, rte_be64_t control);
	/* Runs the UAR's share of the device on this CPU. NULL when the device runs by itself. */
	void (*progress)(void *context);
	void *context;
};

static inline void uar_progress(const struct uar *uar)
{
	if (uar->progress != NULL)
		uar->progress(uar->context);
}

#endif
