/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests that need no peer: one device, whose QPs reach each other. */
#ifndef BENCH_LOCAL_H
#define BENCH_LOCAL_H

#include "../device.h"

#define LOCAL_CQ_DEPTH 1024

struct local {
	const struct options *options;
	struct device device;
	struct sluice_cq *cq;
};

/* What this process holds, by the two allocators that the driver and the software HCA use. */
struct footprint {
	double heap;
	double dpdk;
	double resident; /* as the kernel sees it */
};

/* Runs the test that the options name. */
int local_run(const struct options *options);
/* Closes the device and opens it again, so that no memory is left over for the next case. */
int local_reopen(struct local *local);

int local_need(const struct local *local, uint64_t capability, const char *feature);
uint64_t local_count(const struct local *local, uint64_t fallback);
/* An RC QP on the CQ that is its own peer. The caller destroys it, whatever the result. */
int local_connect_to_self(const struct local *local, struct sluice_qp_attr *attr,
			  struct sluice_qp **qp);
int local_post(struct sluice_qp *qp, const struct sluice_send *requests, uint16_t count);
/* The next completion, whatever its status. */
int local_next(const struct local *local, struct sluice_completion *completion);
/* The same, and it must be a success. */
int local_await(const struct local *local, struct sluice_completion *completion);
/* For a loop that has found nothing to do. It fails once it has done so for --timeout. */
int local_idle(const struct local *local, double *deadline);

struct footprint footprint_now(void);
/* Adds what was taken since then. */
void footprint_add_growth(struct footprint *sum, struct footprint since);

#endif
