/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a share of the software HCA as a DPDK service. */
#ifndef SLUICE_INPROC_SERVICE_H
#define SLUICE_INPROC_SERVICE_H

#include <stdbool.h>
#include <stdint.h>

struct soft_share;

struct share_service {
	struct soft_share *share;
	uint32_t id;
	uint32_t lcore;
	uint32_t idle_rounds;
	bool tsan_order; /* see tsan_release() */
};

/* Fails, with the remedy, if there is no service lcore. */
int share_service_check(void);
/* Puts it on the service lcore that has the least to do, and starts that if need be. */
int share_service_start(struct share_service *service, struct soft_share *share);
/* After an error the service may still be running. */
int share_service_stop(struct share_service *service);

#endif
