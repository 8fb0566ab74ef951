/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-test, and the report that the owner of a card can send. */
#include "selftest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <rte_version.h>

#include "checks.h"
#include "describe.h"

enum outcome { PASSED, FAILED, SKIPPED, OUTCOMES };

struct selftest {
	FILE *report;
	bool json;
	unsigned int counts[OUTCOMES];
};

static void record(struct selftest *test, const char *name, enum outcome outcome,
		   const char *reason)
{
	static const char *const words[] = { "passed", "failed", "skipped" };
	const char *separator = reason[0] != '\0' ? ": " : "";

	test->counts[outcome]++;
	(void)fprintf(test->report, "%-16s %s%s%s\n", name, words[outcome], separator, reason);
	(void)fflush(test->report); /* the next test may hang the machine */
	if (test->json) {
		json_object *line = json_object_new_object();

		describe_text(line, "feature", name);
		describe_text(line, "result", words[outcome]);
		describe_text(line, "reason", reason);
		print_json_line(stdout, line);
		json_object_put(line);
	} else {
		printf("%-16s %s%s%s\n", name, words[outcome], separator, reason);
	}
	(void)fflush(stdout);
}

static void record_call(struct selftest *test, const char *name, int error)
{
	record(test, name, error == 0 ? PASSED : FAILED, error == 0 ? "" : sluice_last_error());
}

static void run_feature(struct selftest *test, struct sluice_device *device,
			const struct feature *feature)
{
	int index = feature->address != NULL ? sluice_address_add(device, feature->address) : 0;
	struct rig rig;
	bool passed;

	if (index < 0) {
		record_call(test, feature->name, index);
		return;
	}
	passed = rig_open(&rig, device, index, &feature->shape) && feature->check(&rig, feature);
	rig_close(&rig);
	if (feature->address != NULL)
		sluice_address_remove(device, index);
	record(test, feature->name, passed ? PASSED : rig.skipped ? SKIPPED : FAILED, rig.failure);
}

static void run_device(struct selftest *test, const char *spec)
{
	struct sluice_device_attr attr = { 0 };
	struct sluice_device *device;
	json_object *description;
	int error = sluice_device_open(spec, &device);

	record_call(test, "open", error);
	if (error != 0)
		return;
	record_call(test, "query", sluice_device_query(device, &attr));
	for (const struct feature *feature = features; feature->name != NULL; feature++) {
		if ((feature->needs & ~attr.capabilities) == 0)
			run_feature(test, device, feature);
		else
			record(test, feature->name, SKIPPED, "the device does not advertise it");
	}
	description = json_object_new_object();
	record_call(test, "counters", describe_device(device, description));
	record_call(test, "close", sluice_device_close(device));
	(void)fputs("\n== Device\n", test->report);
	print_description(test->report, description);
	json_object_put(description);
}

static void write_heading(FILE *report, const char *spec)
{
	struct utsname system = { 0 };

	uname(&system);
	(void)fprintf(report, "Sluice %s self-test of %s\n%s, %s %s, %s\n\n== Results\n",
		      sluice_version(), spec, rte_version(), system.sysname, system.release,
		      system.machine);
}

static void append_trace(FILE *report, const char *path)
{
	FILE *trace = fopen(path, "r");
	char block[4096];
	size_t bytes;

	(void)fputs("\n== Commands\n", report);
	if (trace == NULL)
		return;
	while ((bytes = fread(block, 1, sizeof(block), trace)) > 0)
		(void)fwrite(block, 1, bytes, report);
	(void)fclose(trace);
}

static bool run_traced(struct selftest *test, const char *spec)
{
	char trace[] = "/tmp/sluice-trace-XXXXXX", *traced_spec;
	int file = mkstemp(trace);
	bool ready = file >= 0 && asprintf(&traced_spec, "%s,trace=%s", spec, trace) >= 0;

	if (ready) {
		write_heading(test->report, spec);
		run_device(test, traced_spec);
		append_trace(test->report, trace);
		free(traced_spec);
	} else {
		perror("sluice-info: cannot make a file in /tmp for the trace");
	}
	if (file >= 0) {
		close(file);
		unlink(trace);
	}
	return ready;
}

bool selftest_run(const char *spec, const char *report_path, bool json)
{
	struct selftest test = { .report = fopen(report_path, "w"), .json = json };
	bool ran = test.report != NULL && run_traced(&test, spec);

	if (test.report == NULL || (ferror(test.report) | fclose(test.report)) != 0) {
		(void)fprintf(stderr, "sluice-info: cannot write %s: %s; choose another --report\n",
			      report_path, strerror(errno));
		return false;
	}
	(void)fprintf(json ? stderr : stdout,
		      "%u passed, %u failed, %u skipped. The report is in %s\n",
		      test.counts[PASSED], test.counts[FAILED], test.counts[SKIPPED], report_path);
	return ran && test.counts[FAILED] == 0;
}
