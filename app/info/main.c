/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-info: the devices of this machine, what they can do, and whether they do it. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "describe.h"
#include "selftest.h"

#define EXIT_USAGE 2
#define MAX_DEVICES 256
#define DEFAULT_REPORT "sluice-selftest.txt"
#define DEFAULT_LINK_SECONDS 30
#define MOST_LINK_SECONDS 3600

struct options {
	const char *device;
	const char *report;
	const char *link_timeout;
	bool json;
	bool selftest;
};

static const char usage[] =
	"Usage: sluice-info [EAL arguments --] [options]\n"
	"Describes each device of this machine, or says what stops it opening.\n\n"
	"  --device DEVICE  only this one: soft[,key=value...] or a PCI address\n"
	"  --selftest       run each feature that it advertises, in loopback (default device: "
	"soft)\n"
	"  --report FILE    for the self-test's results and command trace (" DEFAULT_REPORT ")\n"
	"  --link-timeout S how many seconds the self-test waits for the link (" RTE_STR(
		DEFAULT_LINK_SECONDS) ")\n"
				      "  --json           one object a line\n"
				      "  --help, --version\n";

static void refuse(const char *reason, const char *word) __attribute__((noreturn));
static void refuse(const char *reason, const char *word)
{
	(void)fprintf(stderr, "sluice-info: %s %s; see --help\n", reason, word);
	exit(EXIT_USAGE);
}

static int status_after_output(bool is_good)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
	(void)fputs("sluice-info: cannot write to standard output\n", stderr);
	return EXIT_FAILURE;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "report", required_argument, NULL, 'r' },
		{ "link-timeout", required_argument, NULL, 'l' },
		{ "selftest", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	struct options options = { 0 };
	int letter;

	while ((letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1) {
		switch (letter) {
		case 'd':
			options.device = optarg;
			break;
		case 'r':
			options.report = optarg;
			break;
		case 'l':
			options.link_timeout = optarg;
			break;
		case 's':
			options.selftest = true;
			break;
		case 'j':
			options.json = true;
			break;
		case 'h':
			(void)fputs(usage, stdout);
			exit(status_after_output(true));
		case 'v':
			printf("sluice-info %s\n", sluice_version());
			exit(status_after_output(true));
		default:
			refuse(letter == ':' ? "a value must follow" : "unknown option",
			       argv[optind - 1]);
		}
	}
	if (optind < argc)
		refuse("write --device before", argv[optind]);
	if (options.report != NULL && !options.selftest)
		refuse("--report needs", "--selftest");
	if (options.link_timeout != NULL && !options.selftest)
		refuse("--link-timeout needs", "--selftest");
	optind = 1; /* the EAL uses getopt too */
	return options;
}

static int link_timeout_ms(const char *text)
{
	char *rest;

	if (text == NULL)
		return DEFAULT_LINK_SECONDS * 1000;
	double seconds = strtod(text, &rest);

	if (rest == text || *rest != '\0' || !(seconds >= 0 && seconds <= MOST_LINK_SECONDS))
		refuse("--link-timeout takes 0 to " RTE_STR(MOST_LINK_SECONDS) " seconds, not",
		       text);
	return (int)(seconds * 1000);
}

/* Opens and describes the device, unless an obstacle is known. False if it has one. */
static bool show(const char *spec, const struct sluice_device_entry *entry, bool json)
{
	json_object *description = json_object_new_object();
	const char *obstacle = entry != NULL ? entry->obstacle : "";
	struct sluice_device *device;
	bool usable = obstacle[0] == '\0' && sluice_device_open(spec, &device) == 0;

	describe_text(description, "name", spec);
	if (entry != NULL)
		describe_text(description, "model", entry->model);
	if (usable) {
		usable = describe_device(device, description) == 0;
		usable &= sluice_device_close(device) == 0;
	}
	if (!usable)
		describe_text(description, "obstacle",
			      obstacle[0] != '\0' ? obstacle : sluice_last_error());
	(json ? print_json_line : print_description)(stdout, description);
	json_object_put(description);
	return usable;
}

/* An obstacle is an answer here, not a failure. */
static bool show_all(bool json)
{
	static struct sluice_device_entry entries[MAX_DEVICES];
	int count = sluice_device_list(entries, MAX_DEVICES);

	for (int i = 0; i < RTE_MIN(count, MAX_DEVICES); i++) {
		if (i > 0 && !json)
			putchar('\n');
		show(entries[i].name, &entries[i], json);
	}
	return count >= 0;
}

int main(int argc, char **argv)
{
	struct options options;
	int last_of_eal = 0;
	bool good;

	for (int i = 1; i < argc && last_of_eal == 0; i++) {
		if (strcmp(argv[i], "--") == 0)
			last_of_eal = i;
	}
	options = parse_options(argc - last_of_eal, argv + last_of_eal);
	struct selftest_options selftest = {
		.device = options.device != NULL ? options.device : "soft",
		.report = options.report != NULL ? options.report : DEFAULT_REPORT,
		.link_timeout_ms = link_timeout_ms(options.link_timeout),
		.json = options.json,
	};

	if (sluice_eal_init(last_of_eal + 1, argv,
			    options.device != NULL &&
				    strcasestr(options.device, "progress=service") != NULL) < 0)
		return EXIT_FAILURE;
	if (options.selftest)
		good = selftest_run(&selftest);
	else if (options.device != NULL)
		good = show(options.device, NULL, options.json);
	else
		good = show_all(options.json);
	sluice_eal_cleanup();
	return status_after_output(good);
}
