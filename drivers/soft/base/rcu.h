/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waiting for other shares to end their rounds, without stopping them. Each share is the one reader
 * of a QSBR variable of DPDK's, so that a writer can wait for just the shares that concern it.
 *
 * A device with one share has no readers, and pays nothing.
 */
#ifndef SLUICE_SOFT_RCU_H
#define SLUICE_SOFT_RCU_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_spinlock.h>

#include "soft_hca.h"

struct rcu_reader {
	struct rte_rcu_qsbr *qsbr __rte_cache_aligned;
	uint64_t bit; /* of its share, in a set of shares */
	bool is_online;
	rte_spinlock_t check_lock; /* DPDK's check is for one writer at a time */
};

struct rcu {
	unsigned int count;
	struct rcu_reader readers[SOFT_MAX_SHARES];
};

/* The reader whose round this thread is running, or NULL. */
extern __thread struct rcu_reader *rcu_running __attribute__((tls_model("initial-exec")));

int rcu_init(struct rcu *rcu, unsigned int shares);
void rcu_release(struct rcu *rcu);

/* For this thread's reader, if it has one. A reader that waits for others goes offline first. */
void rcu_go_online(void);
void rcu_go_offline(void);

/* Returns once these shares have left the rounds that they are in now. */
void rcu_wait(struct rcu *rcu, uint64_t shares);

#endif
