/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's arguments]. devtools/fuzz.sh runs it. */
#include <limits.h>
#include <sanitizer/lsan_interface.h>
#include <sched.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length);

static const struct target *const targets[] = {
	&roce_target,     &cm_target,  &neigh_target,   &commands_target, &wqes_target,
	&ethernet_target, &nic_target, &devargs_target, &card_target,     &local_target,
};
static const struct target *target;

static struct {
	const char *folder;
	unsigned int number;
	size_t length;
	uint8_t bytes[MOST_STEPS * MOST_STEP_BYTES];
} seed;

static void begin(void)
{
	world_begin();
	target->begin();
}

void seed_begin(void)
{
	seed.length = 0;
	begin();
}

void seed_step(uint8_t kind, const void *head, size_t head_size, const void *tail, size_t tail_size)
{
	uint8_t bytes[MOST_STEP_BYTES];
	const struct step step = { kind, head_size + tail_size, bytes };

	assert_true(head_size + tail_size <= sizeof(bytes));
	memcpy(bytes, head, head_size);
	if (tail_size > 0)
		memcpy(bytes + head_size, tail, tail_size);
	seed.length +=
		steps_join(&step, 1, seed.bytes + seed.length, sizeof(seed.bytes) - seed.length);
	target->take(step);
}

void seed_end(void)
{
	char path[PATH_MAX];

	target->end();
	(void)snprintf(path, sizeof(path), "%s/seed-%03u", seed.folder, seed.number++);
	FILE *file = fopen(path, "we");

	if (file == NULL || fwrite(seed.bytes, 1, seed.length, file) != seed.length ||
	    fclose(file) != 0)
		fail_msg("cannot write %s: %s", path, strerror(errno));
}

static const char *option(char **argv, const char *start)
{
	for (; *argv != NULL; argv++) {
		if (strncmp(*argv, start, strlen(start)) == 0)
			return *argv + strlen(start);
	}
	return NULL;
}

static void choose_target(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		if (name != NULL && strcmp(name, targets[i]->name) == 0)
			target = targets[i];
	}
	if (target != NULL)
		return;
	(void)fputs("give --target= and one of:", stderr);
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		(void)fprintf(stderr, " %s", targets[i]->name);
	(void)fputs("\n", stderr);
	exit(2);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	cpu_set_t cpus;

	(void)argc;
	choose_target(option(*argv, "--target="));
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	unsetenv("SLUICE_TEST_DEVICE");
	/* The EAL pins this thread, and targets that run side by side would share one CPU. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	assert_ok(sluice_eal_init(1, *argv, 0));
	sched_setaffinity(0, sizeof(cpus), &cpus);
	world_open();
	/* What the target opens stays open, and is no leak. */
	__lsan_disable();
	target->open();
	__lsan_enable();
	seed.folder = option(*argv, "--seeds=");
	if (seed.folder != NULL)
		target->make_seeds();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length)
{
	struct step steps[MOST_STEPS];
	size_t count = steps_split(input, length, steps);

	begin();
	for (size_t i = 0; i < count; i++) {
		steps[i].kind %= target->kinds;
		target->take(steps[i]);
	}
	target->end();
	return 0;
}
