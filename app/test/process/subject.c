/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * subject STEP...: a small program for a test to put under limits. It ends with 1 as soon as Sluice
 * refuses a step, and prints nothing of its own about that.
 */
#include "subject.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define HALF 8192
#define MOST_DESCRIPTORS 1000

static void expect(bool holds)
{
	if (!holds)
		abort();
}

static bool copy(void)
{
	static char memory[2 * HALF];

	for (size_t i = 0; i < HALF; i++)
		memory[i] = (char)(i % 127 + 1);
	memset(memory + HALF, 0, HALF);
	if (!subject_copy(memory, HALF))
		return false;
	expect(memcmp(memory, memory + HALF, HALF) == 0);
	return true;
}

/* Closed ones must stay useless, or what a program prints would go into a device. */
static void expect_closed(int fd)
{
	expect(write(fd, "12345678", 8) == -1);
	expect(fcntl(fd, F_GETFD) == -1 || (fcntl(fd, F_GETFL) & O_PATH) != 0);
}

/* The parent only waits, and ends as its child does. */
static void go_on_in_child(void)
{
	pid_t child = fork();
	int status;

	expect(child >= 0);
	if (child == 0)
		return;
	expect(waitpid(child, &status, 0) == child && WIFEXITED(status));
	exit(WEXITSTATUS(status));
}

static void print_peak(void)
{
	char line[256];
	FILE *status = fopen("/proc/self/status", "re");

	expect(status != NULL);
	while (fgets(line, sizeof(line), status) != NULL) {
		if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
			printf("%ld\n", strtol(line + strlen("VmHWM:"), NULL, 10) >> 10);
	}
	(void)fclose(status);
}

/* Sluice must leave mlockall(MCL_FUTURE) as it found it. */
static void expect_filled_pages(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char state = 0;

	expect(page != MAP_FAILED && mincore(page, 1, &state) == 0 && (state & 1) != 0);
}

static bool take_step(const char *step)
{
	if (strncmp(step, "open=", strlen("open=")) == 0)
		return subject_open(step + strlen("open="));
	if (strcmp(step, "copy") == 0)
		return copy();
	if (strcmp(step, "hoard") == 0) {
		for (int i = 0; i < MOST_DESCRIPTORS; i++) {
			if (!subject_take_descriptor())
				return false;
		}
	} else if (strcmp(step, "lock") == 0) {
		expect(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	} else if (strcmp(step, "lock_future") == 0) {
		expect(mlockall(MCL_FUTURE) == 0);
	} else if (strcmp(step, "still_locked") == 0) {
		expect_filled_pages();
	} else if (strcmp(step, "all_closed") == 0) {
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			expect_closed(fd);
	} else if (strcmp(step, "fork") == 0) {
		go_on_in_child();
	} else if (strcmp(step, "peak_mib") == 0) {
		print_peak();
	} else {
		expect(strcmp(step, "exec") == 0);
		unsetenv("LD_PRELOAD");
		execlp("find", "find", "/proc/self/fd/", "-type", "l", "-printf", "%l\\n", NULL);
		abort();
	}
	return true;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!take_step(argv[i]))
			return 1;
	}
	return 0;
}
