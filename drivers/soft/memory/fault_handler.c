/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include <rte_cycles.h>

#include "access.h"
#include "deadline.h"

/*
 * A program's handler may pass signals on to the one of ours that it found, while we have gone in
 * front of it again. So each of its handlers gets another of ours, or the two would loop.
 */
#define MOST_HANDLERS 8u
#define LOOKS_IN_A_SECOND 20
#define ZERO_FLAG 0x40

static const int numbers[] = { SIGSEGV, SIGBUS };

static struct chain {
	struct sigaction earlier[MOST_HANDLERS];
	unsigned int count;
} chains[RTE_DIM(numbers)];

_Thread_local uint64_t fault_handler_next_look;
_Thread_local void (*fault_handler_hook)(void) __attribute__((tls_model("initial-exec")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_look; /* in milliseconds, or 0 while the signals are not ours */

/* True if the fault was in access_copy_word(), which will now fail. */
static bool end_word(ucontext_t *context __rte_unused)
{
#ifdef __x86_64__
	greg_t *registers = context->uc_mcontext.gregs;

	if (this_accessor.inside - (uintptr_t)registers[REG_RIP] < ACCESS_WORD_CODE_BYTES) {
		registers[REG_RIP] = (greg_t)this_accessor.inside;
		registers[REG_EFL] &= ~ZERO_FLAG;
		return true;
	}
#endif
	return false;
}

/* Does what returning from the handler would have done, and then goes elsewhere. */
static void end_call(struct access_call *call, const ucontext_t *context)
{
#ifdef __x86_64__
	if (context->uc_mcontext.fpregs != NULL)
		__asm__ volatile("ldmxcsr %0\n\tfldcw %1"
				 :
				 : "m"(context->uc_mcontext.fpregs->mxcsr),
				   "m"(context->uc_mcontext.fpregs->cwd));
#endif
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	ACCESS_FAIL(call);
}

/* A vector load may name an address a little before the first byte that it wants. */
static bool is_fault_of(const struct access_call *call, const siginfo_t *info)
{
	uintptr_t first = RTE_ALIGN_FLOOR(call->start, (uintptr_t)RTE_CACHE_LINE_SIZE);

	return (uintptr_t)info->si_addr - first < call->start + call->length - first;
}

static void pass_on(struct sigaction *earlier, int number, siginfo_t *info, void *context)
{
	const struct sigaction action = *earlier;
	bool was_sent = info->si_code <= 0;

	if (action.sa_handler == SIG_IGN && was_sent)
		return;
	/* A fault comes again on our return, so that a core dump shows its true place. */
	if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
		(void)signal(number, SIG_DFL);
		if (was_sent || (number == SIGBUS && info->si_code == BUS_MCEERR_AO))
			(void)raise(number);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		earlier->sa_handler = SIG_DFL;
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static void handle(unsigned int index, int number, siginfo_t *info, void *context)
{
	struct access_call *call = this_accessor.call;

	if (this_accessor.inside == ACCESS_IN_CALL && info->si_code > 0 && is_fault_of(call, info))
		end_call(call, context);
	if (this_accessor.inside > ACCESS_IN_CALL && info->si_code > 0 && end_word(context))
		return;
	if (fault_handler_hook != NULL && info->si_code > 0)
		fault_handler_hook();
	pass_on(&chains[number == SIGBUS].earlier[index], number, info, context);
}

#define HANDLER(index) \
	static void handle_##index(int number, siginfo_t *info, void *context) \
	{ \
		handle(index, number, info, context); \
	}
HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)

static void (*const handlers[MOST_HANDLERS])(int, siginfo_t *, void *) = {
	handle_0, handle_1, handle_2, handle_3, handle_4, handle_5, handle_6, handle_7,
};

/* MOST_HANDLERS if it is not ours. */
static unsigned int index_of(const struct sigaction *action)
{
	unsigned int index = 0;

	while (index < MOST_HANDLERS && handlers[index] != action->sa_sigaction)
		index++;
	return index;
}

/* MOST_HANDLERS if there is no room. */
static unsigned int remember(struct chain *chain, const struct sigaction *action)
{
	unsigned int index = 0;

	while (index < chain->count && chain->earlier[index].sa_handler != action->sa_handler)
		index++;
	if (index < MOST_HANDLERS) {
		chain->earlier[index] = *action;
		chain->count = RTE_MAX(chain->count, index + 1);
	}
	return index;
}

/* Ours is set again if it was put back by signal(), which loses SA_SIGINFO. */
static void take(int number, struct chain *chain)
{
	struct sigaction found, replaced;

	sigaction(number, NULL, &found);
	unsigned int index = index_of(&found);

	if (index < MOST_HANDLERS && (found.sa_flags & SA_SIGINFO))
		return;
	if (index == MOST_HANDLERS)
		index = remember(chain, &found);
	if (index == MOST_HANDLERS)
		return;
	/* The stack and the mask stay those that the earlier handler asked for. */
	struct sigaction ours = chain->earlier[index];

	ours.sa_flags = (ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
	ours.sa_sigaction = handlers[index];
	sigaction(number, &ours, &replaced);
	/* Another thread has just set a handler, which must not be lost. */
	if (replaced.sa_handler != found.sa_handler)
		sigaction(number, &replaced, NULL);
}

bool fault_handler_take_signals(void)
{
	uint64_t now = deadline_in(0);

	if (__atomic_load_n(&last_look, __ATOMIC_ACQUIRE) == now)
		return false;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < RTE_DIM(numbers); i++)
		take(numbers[i], &chains[i]);
	bool is_first = __atomic_exchange_n(&last_look, now, __ATOMIC_RELEASE) == 0;

	pthread_mutex_unlock(&lock);
	return is_first;
}

void fault_handler_give_signals_back(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < RTE_DIM(numbers); i++) {
		struct sigaction action;

		sigaction(numbers[i], NULL, &action);
		unsigned int index = index_of(&action);

		if (index < MOST_HANDLERS)
			sigaction(numbers[i], &chains[i].earlier[index], NULL);
	}
	__atomic_store_n(&last_look, 0, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&lock);
}

void fault_handler_unblock(void)
{
	sigset_t both;

	if (__atomic_load_n(&last_look, __ATOMIC_RELAXED) == 0)
		return;
	sigemptyset(&both);
	for (size_t i = 0; i < RTE_DIM(numbers); i++)
		sigaddset(&both, numbers[i]);
	pthread_sigmask(SIG_UNBLOCK, &both, NULL);
}

/* It waits for no other thread, since one that has the lock is looking too. */
void fault_handler_look_again(uint64_t now)
{
	fault_handler_next_look = now + rte_get_tsc_hz() / LOOKS_IN_A_SECOND;
	fault_handler_unblock();
	if (pthread_mutex_trylock(&lock) != 0)
		return;
	for (size_t i = 0; i < RTE_DIM(numbers) && last_look != 0; i++)
		take(numbers[i], &chains[i]);
	pthread_mutex_unlock(&lock);
}

void fault_handler_after_fork(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
