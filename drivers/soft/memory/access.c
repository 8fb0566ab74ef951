/* SPDX-License-Identifier: BSD-3-Clause */
#include "access.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "deadline.h"
#include "mapping.h"
#include "spans.h"

/* What `checked` is until the first check, and once a part has gone. No thread has either. */
#define NOT_CHECKED UINT64_MAX
#define HAS_HOLES (UINT64_MAX - 1)
/* An access is one packet's copy, but its thread may be stopped, or be waiting for a page. */
#define ACCESS_DEADLINE_MS 10000
#define SMALLEST_PAGE 4096u

__thread struct accessor this_accessor;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spans spans;
static uint64_t generation = 1;
static uint64_t forked_in; /* the last generation of the parent */
static LIST_HEAD(, accessor) accessors;
static pthread_key_t thread_end;

struct spans *access_lock(void)
{
	pthread_mutex_lock(&lock);
	return &spans;
}

void access_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

uint64_t access_generation(void)
{
	return generation;
}

/* The barrier stands in for the fence that an access leaves out between its store and its load. */
void access_stop_all(void)
{
	struct accessor *each;
	bool was_any_running = false;

	generation++;
	LIST_FOREACH (each, &accessors, link) {
		was_any_running |= each->generation != 0 && each != &this_accessor;
		__atomic_store_n(&each->generation, 0, __ATOMIC_SEQ_CST);
	}
	if (!was_any_running)
		return;
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	uint64_t deadline = deadline_in(ACCESS_DEADLINE_MS);

	LIST_FOREACH (each, &accessors, link) {
		while (each != &this_accessor &&
		       __atomic_load_n(&each->inside, __ATOMIC_ACQUIRE) != 0 &&
		       !deadline_passed(deadline))
			sched_yield();
	}
}

void access_after_fork(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	spans.count = 0;
	forked_in = generation++;
	LIST_INIT(&accessors);
	this_accessor = (struct accessor){ 0 };
}

static void leave_list(void *unused __rte_unused)
{
	access_lock();
	if (this_accessor.is_listed)
		LIST_REMOVE(&this_accessor, link);
	this_accessor = (struct accessor){ 0 };
	access_unlock();
}

RTE_INIT(watch_thread_ends)
{
	pthread_key_create(&thread_end, leave_list);
}

void access_init(struct access_state *state)
{
	*state = (struct access_state){ .checked = NOT_CHECKED, .born = ACCESS_UNGUARDED };
}

static void take_signals(void)
{
	if (!fault_handler_take_signals())
		return;
	/* So that each thread comes to unblock them. */
	access_lock();
	access_stop_all();
	access_unlock();
}

/* A span that is only noted may reach over memory of DPDK's, which is never followed. */
void access_init_region(struct access_state *state, uintptr_t start, size_t length)
{
	uintptr_t end = start + length;
	bool is_dpdks = mapping_is_dpdks(start);

	take_signals();
	access_lock();
	bool is_followed =
		!is_dpdks && spans_first_gap(&spans, start, end, generation, SPAN_NOTED) == end;

	*state = (struct access_state){ generation, is_followed ? generation : ACCESS_UNFOLLOWED };
	access_unlock();
}

static bool has_stayed(const struct access_state *state, uintptr_t start, size_t length)
{
	return !access_is_followed(state) || state->born <= forked_in ||
	       spans_first_gap(&spans, start, start + length, state->born, SPAN_NOTED) ==
		       start + length;
}

bool access_admit(const struct access_state *given, uintptr_t start, size_t length)
{
	struct access_state *state = (struct access_state *)(uintptr_t)given;
	struct accessor *self = &this_accessor;

	access_end(false);
	if (__atomic_load_n(&self->generation, __ATOMIC_RELAXED) == 0)
		fault_handler_unblock();
	/* A thread whose end we would miss stays off the list, and comes here for each access. */
	bool may_list = self->is_listed || pthread_setspecific(thread_end, self) == 0;

	access_lock();
	if (may_list && !self->is_listed)
		LIST_INSERT_HEAD(&accessors, self, link);
	self->is_listed = may_list;
	__atomic_store_n(&self->generation, may_list ? generation : 0, __ATOMIC_RELAXED);
	bool is_whole = state->checked != HAS_HOLES && has_stayed(state, start, length);
	bool is_admitted = is_whole || has_stayed(state, self->call->start, self->call->length);

	__atomic_store_n(&state->checked, is_whole ? generation : HAS_HOLES, __ATOMIC_RELAXED);
	if (is_admitted)
		__atomic_store_n(&self->inside, ACCESS_IN_CALL, __ATOMIC_RELAXED);
	access_unlock();
	return is_admitted;
}

/* The bytes are the program's, which may be changing them, or be about to read them. */
__attribute__((no_sanitize("address", "thread"))) static void touch(uint8_t *byte, bool writes)
{
	if (writes)
		__atomic_fetch_or((volatile uint8_t *)byte, 0, __ATOMIC_RELAXED);
	else
		(void)*(volatile uint8_t *)byte;
}

static __rte_noinline void touch_pages(uint8_t *start, size_t length, bool writes)
{
	for (size_t at = 0; at < length; at += SMALLEST_PAGE)
		touch(start + at, writes);
	touch(start + length - 1, writes);
}

bool access_touch(void *start, size_t length, bool writes)
{
	struct access_state state = { .born = ACCESS_UNFOLLOWED };
	struct access_call call;

	take_signals();
	state.checked = __atomic_load_n(&this_accessor.generation, __ATOMIC_RELAXED);
	if (!access_begin(&state, &call, start, length) || state.checked == 0)
		access_admit(&state, (uintptr_t)start, length);
	if (ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	touch_pages(start, length, writes);
	return access_end(true);
}
