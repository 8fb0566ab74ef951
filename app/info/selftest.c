/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The self-test, and the report that the owner of a card can send. The report grows with each test,
 * so that it is of use after a crash too. drivers/soft/firmware/report.c reads it as a profile.
 */
#include "selftest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_version.h>

#include "checks.h"
#include "describe.h"

#define MOST_DEVICES 256
#define MOST_COUNTERS 256

enum outcome { PASSED, FAILED, SKIPPED, OUTCOMES };

struct selftest {
	const struct selftest_options *options;
	FILE *report;
	FILE *results; /* in memory, for the report's end */
	int trace;     /* a file in memory, to which the driver writes its commands */
	char *traced_spec;
	struct sluice_device *device; /* NULL while it is not open */
	struct sluice_device_attr attr;
	bool has_link;
	unsigned int counts[OUTCOMES];
};

/* The next test may hang the machine. */
static void save(const struct selftest *test)
{
	(void)fflush(test->report);
	if (strncmp(test->options->device, "soft", strlen("soft")) != 0)
		(void)fdatasync(fileno(test->report));
}

static void begin(const struct selftest *test, const char *name)
{
	(void)fprintf(test->report, "\n-- %s\n", name);
	save(test);
}

static void copy_new_commands(const struct selftest *test)
{
	char block[4096];
	ssize_t bytes;

	while ((bytes = read(test->trace, block, sizeof(block))) > 0)
		(void)fwrite(block, 1, bytes, test->report);
}

static void record(struct selftest *test, const char *name, enum outcome outcome,
		   const char *reason)
{
	static const char *const words[] = { "passed", "failed", "skipped" };
	FILE *const streams[] = { test->report, test->results,
				  test->options->json ? NULL : stdout };

	test->counts[outcome]++;
	copy_new_commands(test);
	for (size_t i = 0; i < RTE_DIM(streams) && streams[i] != NULL; i++)
		(void)fprintf(streams[i], "%-16s %s%s%s\n", name, words[outcome],
			      reason[0] != '\0' ? ": " : "", reason);
	if (test->options->json) {
		json_object *line = json_object_new_object();

		describe_text(line, "feature", name);
		describe_text(line, "result", words[outcome]);
		describe_text(line, "reason", reason);
		print_json_line(stdout, line);
		json_object_put(line);
	}
	(void)fflush(stdout);
}

static void record_call(struct selftest *test, const char *name, int error)
{
	record(test, name, error == 0 ? PASSED : FAILED, error == 0 ? "" : sluice_last_error());
}

static int open_device(struct selftest *test)
{
	/* The driver writes each trace from its start. */
	copy_new_commands(test);
	if (ftruncate(test->trace, 0) == 0)
		lseek(test->trace, 0, SEEK_SET);
	test->device = NULL;
	return sluice_device_open(test->traced_spec, &test->device);
}

static void write_counters(const struct selftest *test)
{
	struct sluice_counter counters[MOST_COUNTERS];
	int count = sluice_device_counters(test->device, counters, MOST_COUNTERS);

	copy_new_commands(test);
	for (int i = 0; i < RTE_MIN(count, MOST_COUNTERS); i++) {
		if (counters[i].value != 0)
			(void)fprintf(test->report, "  %-30s %llu\n", counters[i].name,
				      (unsigned long long)counters[i].value);
	}
}

/* A failure may have stopped the device, and must not fail the tests that follow. */
static void recover(struct selftest *test)
{
	write_counters(test);
	begin(test, "reopen");
	if (sluice_device_close(test->device) == -EBUSY)
		return;
	int error = open_device(test);

	if (error == 0 && test->has_link)
		error = sluice_device_await_link(test->device, test->options->link_timeout_ms);
	test->has_link &= error == 0;
	if (error != 0)
		record_call(test, "reopen", error);
	copy_new_commands(test);
}

static enum outcome try_feature(struct sluice_device *device, const struct feature *feature,
				struct rig *rig)
{
	int index = feature->address != NULL ? sluice_address_add(device, feature->address) : 0;

	if (!rig_called(rig, RTE_MIN(index, 0)))
		return FAILED;
	bool passed = rig_open(rig, device, index, &feature->shape) && feature->check(rig, feature);

	rig_close(rig);
	if (feature->address != NULL)
		sluice_address_remove(device, index);
	return passed ? PASSED : rig->skipped ? SKIPPED : FAILED;
}

static void run_feature(struct selftest *test, const struct feature *feature)
{
	struct rig rig = { 0 };

	if (feature->is_wanted != NULL &&
	    (test->device == NULL || !feature->is_wanted(test->device)))
		return;
	begin(test, feature->name);
	if (test->device == NULL || (feature->needs & ~test->attr.capabilities) != 0) {
		record(test, feature->name, SKIPPED,
		       test->device == NULL ? "the device did not open again" : NOT_ADVERTISED);
		return;
	}
	enum outcome outcome = try_feature(test->device, feature, &rig);

	record(test, feature->name, outcome, rig.failure);
	if (outcome == FAILED)
		recover(test);
}

static int64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* The other tests loop back inside the device, so they are tried without a link too. */
static void await_link(struct selftest *test)
{
	char note[64];

	begin(test, "link");
	int64_t start = milliseconds();
	int error = sluice_device_await_link(test->device, test->options->link_timeout_ms);

	(void)snprintf(note, sizeof(note), "up after %lld ms", (long long)(milliseconds() - start));
	test->has_link = error == 0;
	record(test, "link", error == 0 ? PASSED : FAILED, error == 0 ? note : sluice_last_error());
}

/* The commands of a card that does not open make a profile too, and that needs the model. */
static void write_listed_model(const struct selftest *test)
{
	static struct sluice_device_entry entries[MOST_DEVICES];
	const char *spec = test->options->device;
	int count = sluice_device_list(entries, MOST_DEVICES);
	size_t given = strcspn(spec, ",");

	for (int i = 0; i < RTE_MIN(count, MOST_DEVICES); i++) {
		size_t length = strlen(entries[i].name);

		/* A PCI address may be given without its domain. */
		if (given <= length &&
		    strncasecmp(entries[i].name + length - given, spec, given) == 0) {
			(void)fprintf(test->report, "model %s\n", entries[i].model);
			return;
		}
	}
}

static void describe_and_close(struct selftest *test)
{
	json_object *description = json_object_new_object();

	begin(test, "counters");
	record_call(test, "counters", describe_device(test->device, description));
	begin(test, "close");
	record_call(test, "close", sluice_device_close(test->device));
	(void)fputs("\n== Device\n", test->report);
	print_description(test->report, description);
	json_object_put(description);
}

static void run_device(struct selftest *test)
{
	begin(test, "open");
	record_call(test, "open", open_device(test));
	if (test->device == NULL) {
		write_listed_model(test);
		return;
	}
	int error = sluice_device_query(test->device, &test->attr);

	record_call(test, "query", error);
	if (error == 0)
		(void)fprintf(test->report, "model %s\nfirmware %s\n", test->attr.model,
			      test->attr.firmware);
	else
		write_listed_model(test);
	await_link(test);
	for (const struct feature *feature = features; feature->name != NULL; feature++)
		run_feature(test, feature);
	if (test->device != NULL)
		describe_and_close(test);
}

static void write_heading(FILE *report, const char *spec)
{
	struct utsname system = { 0 };

	uname(&system);
	(void)fprintf(report,
		      "Sluice %s self-test of %s\n%s, %s %s, %s\nThe results are at the end.\n\n== "
		      "Commands\n",
		      sluice_version(), spec, rte_version(), system.sysname, system.release,
		      system.machine);
}

static bool run_traced(struct selftest *test)
{
	const char *spec = test->options->device;
	char *results = NULL;
	size_t length = 0;

	test->trace = memfd_create("sluice-trace", MFD_CLOEXEC);
	test->results = open_memstream(&results, &length);
	bool ready =
		test->trace >= 0 && test->results != NULL &&
		asprintf(&test->traced_spec, "%s,trace=/proc/self/fd/%d", spec, test->trace) >= 0;

	if (ready) {
		write_heading(test->report, spec);
		run_device(test);
		free(test->traced_spec);
	} else {
		perror("sluice-info: cannot keep the trace in memory");
	}
	if (test->results != NULL && fclose(test->results) == 0)
		(void)fprintf(test->report, "\n== Results\n%s", results);
	free(results);
	if (test->trace >= 0)
		close(test->trace);
	return ready;
}

bool selftest_run(const struct selftest_options *options)
{
	struct selftest test = { .options = options, .report = fopen(options->report, "w") };
	bool ran = test.report != NULL && run_traced(&test);

	if (test.report == NULL || (ferror(test.report) | fclose(test.report)) != 0) {
		(void)fprintf(stderr, "sluice-info: cannot write %s: %s; choose another --report\n",
			      options->report, strerror(errno));
		return false;
	}
	(void)fprintf(options->json ? stderr : stdout,
		      "%u passed, %u failed, %u skipped. The report is in %s\n",
		      test.counts[PASSED], test.counts[FAILED], test.counts[SKIPPED],
		      options->report);
	return ran && test.counts[FAILED] == 0;
}
