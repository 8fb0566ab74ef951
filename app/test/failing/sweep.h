/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A scenario makes some objects and uses them, and the sweep destroys them. It is run for every N,
 * with its Nth allocation or command failing. After the failure one run tears everything down at
 * once, and another makes the call again and goes on, to show that nothing was left half done.
 */
#ifndef SLUICE_TEST_FAILING_SWEEP_H
#define SLUICE_TEST_FAILING_SWEEP_H

#include <rte_common.h>

#include "fixture.h"

#define OWN_IP "192.0.2.1"
#define STAGE_BYTES (16u << 10)

/* What a scenario starts with, unless it opens a device of its own. */
struct stage {
	const char *profile;
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_mr *mr;
	uint8_t *memory; /* DPDK's */
};

extern struct stage stage;

/* What makes and ends the stage for a layer that opens the device itself. */
struct setting {
	void (*set)(void); /* of the stage it fills in the device alone */
	void (*strike)(void);
};

struct scenario {
	const char *name;
	void (*run)(void);
	bool opens_device;
	const struct setting *setting; /* or NULL */
	bool is_quiet;                 /* its layer keeps no line for sluice_last_error() */
	bool lingers;                  /* what it has ended stays in the heap for a while */
	bool spares_commands;
	bool has_fallback;             /* and so is run with profile=connectx too */
	const char *(*obstacle)(void); /* returns why it cannot run, or NULL */
};

/* Each list ends with an entry that has no name. */
extern const struct scenario device_scenarios[], object_scenarios[], layer_scenarios[];
extern const struct scenario verbs_scenarios[], ethdev_scenarios[];

void sweep(const struct scenario *scenario, const char *profile);
void sweep_print_totals(void);

void before_call(void);
/* Judges a call's result. If it failed, this returns true or else leaves the scenario. */
bool must_repeat(int result, const char *call);
/* Judges a failure that came as an event, and leaves the scenario. */
__rte_noreturn void leave_after(int error, const char *what);
/* Before the data path is used: a call may have got over a command that had no answer. */
void leave_if_dead(void);
/* One round of a wait. */
void keep_waiting(uint64_t started_ms);
void push_undo(int (*undo)(void *object), void *object, const char *name);

/* A control call, whose result it gives. */
#define CALL(call) \
	__extension__({ \
		int result_; \
		do \
			before_call(); \
		while (must_repeat(result_ = (call), #call)); \
		result_; \
	})

/* Has the sweep call destroy(object) at the end. */
#define UNDO(destroy, object) \
	((void)sizeof(destroy(object)), \
	 push_undo((int (*)(void *))(void (*)(void))(destroy), (object), #destroy))

/* These are in objects.c. */
struct sluice_qp *make_qp(struct sluice_qp_attr attr);
void connect_qps(struct sluice_qp *one, struct sluice_qp *other);
/* Parts of the stage's memory: a new pattern, and zeros to receive it in. */
struct sluice_sge fresh_source(void);
struct sluice_sge empty_sink(void);
void expect_arrival(void);
void await_successes(struct sluice_cq *cq, unsigned int count);
void write_through(struct sluice_qp *qp, struct sluice_send send);

/* In layers.c. All its mbufs must be back at the end. */
struct rte_mempool *make_pool(void);

#endif
