/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reaching registered memory that the program may have taken away.
 *
 * A card has the pages pinned. This device has only their addresses, so each access can fail in two
 * ways. If it faults, the handler in fault_handler.c ends it. If the range has been unmapped,
 * whatever lies there now, it does not begin: each unmapping starts a new generation, in which a
 * region must be found whole again before it is used.
 */
#ifndef SLUICE_SOFT_ACCESS_H
#define SLUICE_SOFT_ACCESS_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* What `born` is for memory that is not followed. Other values are generations. */
#define ACCESS_UNGUARDED 0u          /* no region: rings, guests' memory, the PD's key */
#define ACCESS_UNFOLLOWED UINT64_MAX /* a region whose faults are caught, and no more */

struct access_state {
	uint64_t checked; /* the last generation in which it was whole */
	uint64_t born;
};

/* The compiler's own jump costs a third of libc's, but sanitizers know only that one. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define ACCESS_IS_BARE 1
#define ACCESS_HAS_FAULTED(call) unlikely(__builtin_setjmp((call)->failed) != 0)
#define ACCESS_FAIL(call) __builtin_longjmp((call)->failed, 1)
typedef void *access_jump[5];
#else
#define ACCESS_HAS_FAULTED(call) (sigsetjmp((call)->failed, 0) != 0)
#define ACCESS_FAIL(call) siglongjmp((call)->failed, 1)
typedef sigjmp_buf access_jump;
#ifndef __clang__
/* No variable is read after the jump. */
#pragma GCC diagnostic ignored "-Wclobbered"
#endif
#endif

/* An access that is more than one word. */
struct access_call {
	access_jump failed;
	uintptr_t start;
	size_t length;
};

struct accessor {
	/* 0 between accesses. ACCESS_IN_CALL, or the instruction at which a word's copy ends. */
	uintptr_t inside;
	uint64_t generation;      /* 0 if it has to ask again */
	struct access_call *call; /* good while it is ACCESS_IN_CALL */
	bool is_listed;
	LIST_ENTRY(accessor) link;
};

#define ACCESS_IN_CALL 1u
#define ACCESS_WORD_CODE_BYTES 64u

extern __thread struct accessor this_accessor __attribute__((tls_model("initial-exec")));

/* For a key that is no region. */
void access_init(struct access_state *state);
/* For a region. It takes the signals of faults, unless they have just been taken. */
void access_init_region(struct access_state *state, uintptr_t start, size_t length);

static inline bool access_is_followed(const struct access_state *state)
{
	return state->born != ACCESS_UNGUARDED && state->born != ACCESS_UNFOLLOWED;
}

static inline bool access_is_guarded(const struct access_state *state)
{
	return state->born != ACCESS_UNGUARDED;
}

/*
 * An access is access_begin() or else access_admit(), then ACCESS_HAS_FAULTED(), the work, and
 * access_end() in either case. A fault ends the work anywhere, so it must leave nothing half
 * changed.
 */
static __rte_always_inline bool access_begin(const struct access_state *state,
					     struct access_call *call, const void *bytes,
					     size_t length)
{
	call->start = (uintptr_t)bytes;
	call->length = length;
	this_accessor.call = call;
	__atomic_store_n(&this_accessor.inside, ACCESS_IN_CALL, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return __atomic_load_n(&state->checked, __ATOMIC_RELAXED) ==
	       __atomic_load_n(&this_accessor.generation, __ATOMIC_ACQUIRE);
}

/* For the region that lies there. False, and the access is over, if some of its bytes have gone. */
bool access_admit(const struct access_state *state, uintptr_t start, size_t length);

/* Returns its argument. The release pairs with the load in access_stop_all(). */
static __rte_always_inline bool access_end(bool is_done)
{
	__atomic_store_n(&this_accessor.inside, 0, __ATOMIC_RELEASE);
	return is_done;
}

/* A whole access of 8 bytes, at almost no cost. After false, the other way must be tried. */
static __rte_always_inline bool access_copy_word(const struct access_state *state __rte_unused,
						 void *to __rte_unused,
						 const void *from __rte_unused)
{
#ifdef ACCESS_IS_BARE
	uint64_t word;
	bool is_done;

	/* After a fault the handler goes on at the label, with the zero flag clear. */
	__asm__ volatile("lea 1f(%%rip), %[word]\n\t"
			 "mov %[word], %[inside]\n\t"
			 "mov %[generation], %[word]\n\t"
			 "cmp %[word], %[checked]\n\t"
			 "jne 1f\n\t"
			 "mov (%[from]), %[word]\n\t"
			 "mov %[word], (%[to])\n"
			 "1:\tmovq $0, %[inside]"
			 : [word] "=&r"(word), [inside] "=m"(this_accessor.inside), "=@ccz"(is_done)
			 : [generation] "m"(this_accessor.generation),
			   [checked] "m"(state->checked), [from] "r"(from), [to] "r"(to)
			 : "memory");
	return is_done;
#else
	return false;
#endif
}

/* Brings in the pages of a few bytes by touching them, and changes none. False after a fault. */
bool access_touch(void *start, size_t length, bool writes);

/*
 * The spans and the generation are under one lock, whose holder must not allocate or unmap. It
 * would wait for the thread that reads the kernel's events, which waits for the lock.
 */
struct spans *access_lock(void);
void access_unlock(void);
uint64_t access_generation(void);
/* With the lock. Starts a generation, and waits for the accesses of the last one to end. */
void access_stop_all(void);
/* In the child of a fork(), whose regions from before then are no longer followed. */
void access_after_fork(void);

/*
 * The handler of SIGSEGV and SIGBUS. It ends an access that faults, and passes every
 * other signal on, as though it were not there.
 */

/*
 * Goes in front of whichever handlers there are now, looking at most once in a millisecond. True
 * if the signals had not been taken before.
 */
bool fault_handler_take_signals(void);
/* Puts back the handlers from before, unless the program has set others since. */
void fault_handler_give_signals_back(void);
/* In this thread, if the signals are ours. A fault whose signal is blocked ends the process. */
void fault_handler_unblock(void);
void fault_handler_after_fork(void);

extern _Thread_local uint64_t fault_handler_next_look __attribute__((tls_model("initial-exec")));
void fault_handler_look_again(uint64_t now);

/*
 * Before a burst of accesses, with the time in TSC cycles. The program may have set a handler or
 * blocked the signals since, and nothing tells of that.
 */
static inline void fault_handler_keep_signals(uint64_t now)
{
	if (unlikely(now >= fault_handler_next_look))
		fault_handler_look_again(now);
}

/* If this thread sets it, it is called before a fault is passed on, and need not return. */
extern _Thread_local void (*fault_handler_hook)(void) __attribute__((tls_model("initial-exec")));

#endif
