/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The EAL has no option for any of this, so a few of libc's functions are taken over. On every
 * other thread, and at every other time, they are libc's own.
 */
#include "eal_hooks.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <string.h>
#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

#include <rte_config.h>

#include "thread.h"

#define EXPORTED __attribute__((visibility("default")))
#define IN_LIBC(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static _Thread_local bool is_starting;
static bool hides_drivers;
static int saved_opterr;

void eal_hooks_begin(bool with_drivers)
{
	is_starting = true;
	hides_drivers = !with_drivers;
	saved_opterr = opterr;
}

void eal_hooks_end(void)
{
	is_starting = false;
	opterr = saved_opterr;
}

/*
 * The EAL puts optind back, but not what libc hides: how far a cluster of options has been read,
 * and which operands have been passed over. This knows -xVALUE, --NAME and --NAME=VALUE.
 */
EXPORTED int getopt_long(int argc, char *const *argv, const char *letters,
			 const struct option *options, int *index)
{
	if (!is_starting)
		return IN_LIBC(getopt_long)(argc, argv, letters, options, index);
	if (optind >= argc || strcmp(argv[optind++], "--") == 0)
		return -1;
	char *word = argv[optind - 1];

	optarg = word + 2;
	if (word[1] != '-')
		return word[1];
	size_t length = strcspn(word + 2, "=");

	optarg += length + (optarg[length] == '=');
	for (*index = 0; options[*index].name != NULL; ++*index) {
		const char *name = options[*index].name;

		if (strlen(name) == length && strncmp(name, word + 2, length) == 0)
			return options[*index].val;
	}
	return '?';
}

/* It would rename the program in the system's log. */
EXPORTED void openlog(const char *name, int options, int facility)
{
	if (!is_starting)
		IN_LIBC(openlog)(name, options, facility);
}

/* A hundred drivers take long to load, and some of them change the environment. */
EXPORTED DIR *opendir(const char *path)
{
	if (is_starting && hides_drivers && strcmp(path, RTE_EAL_PMD_PATH) == 0)
		path = "/proc/self/fdinfo";
	return IN_LIBC(opendir)(path);
}

/* A heap with no file is private: a child of fork() gets a copy, and no limit applies. */
EXPORTED int memfd_create(const char *name, unsigned int flags)
{
	if (!is_starting || strcmp(name, "nohuge") != 0)
		return IN_LIBC(memfd_create)(name, flags);
	errno = ENOSYS;
	return -1;
}

/* Afterwards, nothing could tell this pipe from one that another of the program's threads made. */
EXPORTED int pipe(int fds[2])
{
	return pipe2(fds, is_starting ? O_CLOEXEC : 0);
}

/* Its interrupt thread would have a stack of "ulimit -s". */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
			    void *argument)
{
	pthread_attr_t small;

	if (!is_starting || attr != NULL)
		return IN_LIBC(pthread_create)(thread, attr, run, argument);
	/* Not by thread_start(), or a sanitizer in front of us would see the thread twice. */
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, thread_stack_bytes());
	int error = IN_LIBC(pthread_create)(thread, &small, run, argument);

	pthread_attr_destroy(&small);
	return error;
}
