/* SPDX-License-Identifier: BSD-3-Clause */
#include "inproc_service.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_memory.h>
#include <rte_service.h>
#include <rte_service_component.h>

#include "deadline.h"
#include "log.h"
#include "soft_hca.h"

#define IDLE_ROUNDS_PER_YIELD 1024
/* Some 10 ms, so that a pause in the traffic costs no latency. */
#define IDLE_ROUNDS_BEFORE_SLEEP (1u << 18)
/* A service that is added to the lcore, or told to stop, waits this long at most. */
#define LONGEST_SLEEP_NS 10000000u
#define STOP_TIMEOUT_MS 30000
#define STOP_POLL_MICROSECONDS 100

/* DPDK's service calls are not thread-safe. */
static pthread_mutex_t services_lock = PTHREAD_MUTEX_INITIALIZER;
/* These go back to sleep when they have no service left. The program's own are left running. */
static bool started_here[RTE_MAX_LCORE];

/*
 * The EAL orders each round after the start and before the stop. These two say so again, for
 * ThreadSanitizer, which cannot see into it. On x86 they are a plain store and a plain load.
 */
static void tsan_release(struct share_service *service)
{
	__atomic_store_n(&service->tsan_order, true, __ATOMIC_RELEASE);
}

static void tsan_acquire(const struct share_service *service)
{
	(void)__atomic_load_n(&service->tsan_order, __ATOMIC_ACQUIRE);
}

static int32_t run(void *argument)
{
	struct share_service *service = argument;

	tsan_acquire(service);
	bool has_worked = soft_share_run(service->share);

	service->idle_rounds = has_worked ? 0 : service->idle_rounds + 1;
	/* It costs next to nothing on a CPU of its own, and on a shared one it lets work arrive. */
	if (!has_worked && service->idle_rounds % IDLE_ROUNDS_PER_YIELD == 0)
		sched_yield();
	/* Only an lcore that has nothing else to do may sleep. */
	if (service->idle_rounds >= IDLE_ROUNDS_BEFORE_SLEEP && rte_lcore_id() == service->lcore &&
	    started_here[service->lcore] && rte_service_lcore_count_services(service->lcore) == 1) {
		uint64_t ns = 0;
		struct pollfd wait = { soft_share_sleep_begin(service->share, &ns), POLLIN, 0 };
		struct timespec limit = { .tv_nsec = RTE_MIN(ns, LONGEST_SLEEP_NS) };

		if (wait.fd >= 0) {
			(void)ppoll(&wait, 1, &limit, NULL);
			soft_share_sleep_end(service->share);
		}
	}
	tsan_release(service);
	return has_worked ? 0 : -EAGAIN;
}

int share_service_check(void)
{
	if (rte_service_lcore_count() > 0)
		return 0;
	return FAIL(ENODEV,
		    "progress=service needs a service lcore, and there is none: give the EAL "
		    "-s COREMASK, ask sluice_eal_init() for one, or leave out progress=");
}

static int start(struct share_service *service)
{
	static unsigned int serial;
	uint32_t lcores[RTE_MAX_LCORE] = { 0 };
	int count = rte_service_lcore_list(lcores, RTE_DIM(lcores));
	struct rte_service_spec spec = { .callback = run,
					 .callback_userdata = service,
					 .socket_id = SOCKET_ID_ANY };

	(void)snprintf(spec.name, sizeof(spec.name), "sluice_share_%u", serial++);
	int error = rte_service_component_register(&spec, &service->id);

	if (error != 0)
		return FAIL(-error, "DPDK has no room for another service: use fewer shares");
	service->lcore = lcores[0];
	for (int i = 1; i < count; i++) {
		if (rte_service_lcore_count_services(lcores[i]) <
		    rte_service_lcore_count_services(service->lcore))
			service->lcore = lcores[i];
	}
	error = rte_service_map_lcore_set(service->id, service->lcore, 1);
	if (error == 0)
		error = rte_service_lcore_start(service->lcore);
	if (error != 0 && error != -EALREADY) {
		rte_service_map_lcore_set(service->id, service->lcore, 0);
		rte_service_component_unregister(service->id);
		return FAIL(-error, "cannot start service lcore %u: %s", service->lcore,
			    strerror(-error));
	}
	if (error == 0)
		started_here[service->lcore] = true;
	tsan_release(service);
	rte_service_component_runstate_set(service->id, 1);
	rte_service_runstate_set(service->id, 1);
	return 0;
}

int share_service_start(struct share_service *service, struct soft_share *share)
{
	service->share = share;
	pthread_mutex_lock(&services_lock);
	int error = start(service);

	pthread_mutex_unlock(&services_lock);
	return error;
}

static int stop(const struct share_service *service)
{
	uint64_t deadline = deadline_in(STOP_TIMEOUT_MS);

	rte_service_runstate_set(service->id, 0);
	rte_service_component_runstate_set(service->id, 0);
	/* An lcore marks the service as active only after it has seen it running. */
	uint64_t first_loop = 0;
	uint64_t loop = 0;

	rte_service_lcore_attr_get(service->lcore, RTE_SERVICE_LCORE_ATTR_LOOPS, &first_loop);
	while (rte_service_lcore_may_be_active(service->lcore) == 1 &&
	       rte_service_lcore_attr_get(service->lcore, RTE_SERVICE_LCORE_ATTR_LOOPS, &loop) ==
		       0 &&
	       (loop == first_loop || rte_service_may_be_active(service->id) == 1)) {
		if (deadline_passed(deadline))
			return FAIL(ETIMEDOUT,
				    "service lcore %u is stuck, so the software HCA stays "
				    "allocated: look at the other services on it",
				    service->lcore);
		usleep(STOP_POLL_MICROSECONDS);
	}
	tsan_acquire(service);
	rte_service_map_lcore_set(service->id, service->lcore, 0);
	rte_service_component_unregister(service->id);
	if (started_here[service->lcore] && rte_service_lcore_count_services(service->lcore) == 0 &&
	    rte_service_lcore_stop(service->lcore) == 0) {
		rte_eal_wait_lcore(service->lcore);
		started_here[service->lcore] = false;
	}
	return 0;
}

int share_service_stop(struct share_service *service)
{
	pthread_mutex_lock(&services_lock);
	int error = stop(service);

	pthread_mutex_unlock(&services_lock);
	return error;
}
