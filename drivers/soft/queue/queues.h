/* SPDX-License-Identifier: BSD-3-Clause */
/* The queues of a device, and its limits on them. */
#ifndef SLUICE_SOFT_QUEUES_H
#define SLUICE_SOFT_QUEUES_H

#include <rte_spinlock.h>

#include "mkey.h"

#define SOFT_LOG_MAX_QPS 18
#define SOFT_LOG_MAX_CQS 18

struct soft_queues {
	struct soft_keys keys;
	struct soft_table queues; /* all that a send doorbell or a packet can name */
	struct soft_table cqs;
	struct soft_table srqs;
	struct soft_table eqs;
	rte_spinlock_t event_lock;
	bool has_extensions; /* see hw_extension.h */
};

#endif
