/* SPDX-License-Identifier: BSD-3-Clause */
#include "thread.h"

#include <link.h>
#include <signal.h>
#include <string.h>

#define STACK_BYTES ((size_t)512 << 10)

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *bytes)
{
	(void)size;
	for (unsigned int i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)bytes += object->dlpi_phdr[i].p_memsz;
	}
	return 0;
}

/* glibc takes the program's thread-local variables out of each stack. */
size_t thread_stack_bytes(void)
{
	size_t bytes = STACK_BYTES;

	dl_iterate_phdr(add_thread_locals, &bytes);
	return bytes;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attr;
	sigset_t all;

	sigfillset(&all);
	/* A fault whose signal is blocked would end the process without running its handler. */
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_attr_init(&attr);
	int error = pthread_attr_setsigmask_np(&attr, &all);

	if (error == 0)
		error = pthread_attr_setstacksize(&attr, thread_stack_bytes());
	if (error == 0)
		error = pthread_create(thread, &attr, run, argument);
	pthread_attr_destroy(&attr);
	return -error;
}

void thread_unpin(pthread_t thread)
{
	cpu_set_t anywhere;

	memset(&anywhere, 0xff, sizeof(anywhere));
	pthread_setaffinity_np(thread, sizeof(anywhere), &anywhere);
}
