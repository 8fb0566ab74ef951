/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of the thread that stands by, which is the device's own or a lent one. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_lcore.h>

#include "log.h"
#include "standby.h"
#include "thread.h"

#define STOP_SECONDS 30
/* A signal's handler may exit from inside a call, with a lock that the thread is waiting for. */
#define EXIT_SECONDS 2
/* From closing the ports to unmapping the memory. */
#define CLEANUP_MS 500

struct soft_standby {
	struct standby standby;
	const struct soft_engines *engines;
	LIST_ENTRY(soft_standby) in_process;
	bool is_inherited; /* from the parent of this process */
	bool has_thread;
	bool is_stopping;
	bool is_lent; /* a thread of the program is in soft_share_stand_by() */
	pthread_t thread;
	pthread_mutex_t looking; /* held by the thread while it may be inside a share */
};

static pthread_mutex_t standbys_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, soft_standby) standbys;
static cpu_set_t cpus_of_process;
static _Thread_local const struct soft_engines *served;

/* Rings and frames are in DPDK's memory, which rte_eal_cleanup() unmaps with no word to us. */
static bool has_dpdk_memory(const struct soft_engines *engines)
{
	return msync(RTE_PTR_ALIGN_FLOOR(engines->each[0]->share.inbox, (uintptr_t)getpagesize()),
		     1, MS_ASYNC) == 0;
}

/* A round may have begun just before that. The thread then stays here until the process ends. */
static void outlast_cleanup(void)
{
	for (unsigned int ms = 0; ms < CLEANUP_MS || !has_dpdk_memory(served); ms++)
		(void)poll(NULL, 0, 1);
}

static void *run(void *argument)
{
	struct soft_standby *own = argument;

	served = own->engines;
	fault_handler_hook = outlast_cleanup;
	for (;;) {
		(void)standby_wait(&own->standby, NULL, 0, UINT64_MAX, false);
		if (__atomic_load_n(&own->is_stopping, __ATOMIC_RELAXED) ||
		    !has_dpdk_memory(own->engines))
			break;
		pthread_mutex_lock(&own->looking);
		standby_look(&own->standby);
		pthread_mutex_unlock(&own->looking);
	}
	/* A later thread may get this one's identity, and must not be taken for the standby. */
	for (unsigned int i = 0; i < own->engines->count; i++)
		biased_lock_dismiss_standby(&own->engines->each[i]->lock);
	own->standby.thread = 0;
	return NULL;
}

/* With standbys_lock. False if the thread is still running. */
static bool stop_thread(struct soft_standby *own, unsigned int seconds)
{
	struct timespec deadline = { .tv_sec = time(NULL) + seconds };

	if (!own->has_thread)
		return true;
	__atomic_store_n(&own->is_stopping, true, __ATOMIC_RELAXED);
	(void)eventfd_write(own->standby.kick_fd, 1);
	if (pthread_timedjoin_np(own->thread, NULL, &deadline) != 0)
		return false;
	__atomic_store_n(&own->has_thread, false, __ATOMIC_RELEASE);
	return true;
}

static int stop(struct soft_standby *own)
{
	pthread_mutex_lock(&standbys_lock);
	bool has_stopped = stop_thread(own, STOP_SECONDS);

	pthread_mutex_unlock(&standbys_lock);
	return has_stopped ? 0
			   : FAIL(ETIMEDOUT,
				  "the standby thread has not stopped in %d s: look at what keeps "
				  "it from its CPUs",
				  STOP_SECONDS);
}

static int stop_for_port(uint16_t port __rte_unused, enum rte_eth_event_type event __rte_unused,
			 void *own, void *result __rte_unused)
{
	return stop(own);
}

/*
 * The EAL has pinned the caller to one CPU. The thread gets those that no lcore has, or else all.
 */
static void place_thread(pthread_t thread)
{
	cpu_set_t of_lcores, all, spare;

	CPU_ZERO(&of_lcores);
	for (unsigned int lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		if (rte_lcore_has_role(lcore, ROLE_RTE) ||
		    rte_lcore_has_role(lcore, ROLE_SERVICE)) {
			cpu_set_t cpus = rte_lcore_cpuset(lcore);

			CPU_OR(&of_lcores, &of_lcores, &cpus);
		}
	}
	CPU_OR(&all, &cpus_of_process, &of_lcores);
	CPU_XOR(&spare, &all, &of_lcores);
	if (pthread_setaffinity_np(thread, sizeof(spare), &spare) != 0)
		(void)pthread_setaffinity_np(thread, sizeof(all), &all);
}

/* With standbys_lock. */
static int start_thread(struct soft_standby *own)
{
	int error = thread_start(&own->thread, run, own);

	if (error != 0)
		return FAIL(-error,
			    "cannot start the standby thread (%s): raise \"ulimit -u\", or give "
			    "progress=inline and poll all the time",
			    strerror(-error));
	own->has_thread = true;
	pthread_setname_np(own->thread, "sluice-standby");
	place_thread(own->thread);
	return 0;
}

int engine_create_standby(const struct soft_engines *engines, bool with_thread,
			  struct soft_standby **created)
{
	const uint16_t port = engines->each[0]->link.end->link->polled_port;
	struct soft_standby *own = calloc(1, sizeof(*own));

	if (own == NULL)
		return FAIL(ENOMEM, "no memory for the software HCA's standby");
	int error = standby_init(&own->standby, engines);

	if (error != 0) {
		free(own);
		return error;
	}
	own->engines = engines;
	pthread_mutex_init(&own->looking, NULL);
	for (unsigned int i = 0; i < engines->count; i++)
		engines->each[i]->standby = own;
	*created = own;
	pthread_mutex_lock(&standbys_lock);
	LIST_INSERT_HEAD(&standbys, own, in_process);
	error = with_thread ? start_thread(own) : 0;
	pthread_mutex_unlock(&standbys_lock);
	if (error == 0 && with_thread && port != LINK_NO_PORT &&
	    rte_eth_dev_callback_register(port, RTE_ETH_EVENT_DESTROY, stop_for_port, own) != 0)
		return FAIL(ENOMEM, "no DPDK memory to watch port %u: raise the EAL's -m", port);
	return error;
}

int soft_standby_destroy(struct soft_standby *own)
{
	int error = own != NULL ? stop(own) : 0;

	if (own == NULL || error != 0)
		return error;
	/* The port may have gone, and its callbacks stay for the next that gets its number. */
	rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, stop_for_port, own);
	if (!own->is_inherited)
		engine_send_last_acks(own->engines);
	pthread_mutex_lock(&standbys_lock);
	LIST_REMOVE(own, in_process);
	pthread_mutex_unlock(&standbys_lock);
	pthread_mutex_destroy(&own->looking);
	standby_release(&own->standby);
	free(own);
	return 0;
}

int soft_share_stop_standby(void *share)
{
	return stop(engine_of(share)->standby);
}

int soft_share_stand_by(void *share, struct pollfd *fds, unsigned int count, uint64_t timeout_ns,
			bool eager)
{
	struct soft_standby *own = engine_of(share)->standby;
	struct standby *standby = &own->standby;

	if (count > STANDBY_MAX_FDS)
		return FAIL(EINVAL, "%u descriptors: give %d at most, or put them in an epoll set",
			    count, STANDBY_MAX_FDS);
	if (__atomic_load_n(&own->has_thread, __ATOMIC_ACQUIRE) ||
	    __atomic_exchange_n(&own->is_lent, true, __ATOMIC_ACQUIRE))
		return FAIL(EBUSY, "another thread stands by for the device: stop its own with "
				   "sluice_standby_stop(), and lend only one");
	int ready = standby_wait(standby, fds, count, timeout_ns, eager);

	/* The caller's work goes first, but never twice in a row. */
	standby->has_skipped_looks = ready != 0 && !standby->has_skipped_looks;
	if (!standby->has_skipped_looks)
		standby_look(standby);
	__atomic_store_n(&own->is_lent, false, __ATOMIC_RELEASE);
	return ready;
}

void soft_finish_devices(void)
{
	struct timespec deadline = { .tv_sec = time(NULL) + EXIT_SECONDS };
	struct soft_standby *own;

	if (pthread_mutex_timedlock(&standbys_lock, &deadline) != 0)
		return;
	LIST_FOREACH (own, &standbys, in_process) {
		if (!own->is_inherited && has_dpdk_memory(own->engines) &&
		    stop_thread(own, EXIT_SECONDS))
			engine_send_last_acks(own->engines);
	}
	pthread_mutex_unlock(&standbys_lock);
}

/* The child must not get a share that is locked by a thread which it lacks. */
static void before_fork(void)
{
	struct soft_standby *own;

	pthread_mutex_lock(&standbys_lock);
	LIST_FOREACH (own, &standbys, in_process)
		pthread_mutex_lock(&own->looking);
}

static void after_fork(void)
{
	struct soft_standby *own;

	LIST_FOREACH (own, &standbys, in_process)
		pthread_mutex_unlock(&own->looking);
	pthread_mutex_unlock(&standbys_lock);
}

static void after_fork_in_child(void)
{
	struct soft_standby *own;

	LIST_FOREACH (own, &standbys, in_process) {
		own->is_inherited = true;
		own->has_thread = false;
	}
	after_fork();
}

/* This runs before the EAL pins any thread. */
__attribute__((constructor)) static void at_load(void)
{
	(void)sched_getaffinity(0, sizeof(cpus_of_process), &cpus_of_process);
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* This runs before the destructors of DPDK's libraries. */
__attribute__((destructor)) static void at_exit(void)
{
	soft_finish_devices();
}
