/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-run: runs a program with lib/verbs loaded ahead of the system's RDMA libraries. */
#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device_spec.h"
#include "settings.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIBRARY "libsluice-verbs.so"

/* As env(1) has them. */
enum { OWN_FAILURE = 125, CANNOT_RUN, NOT_FOUND };
enum {
	DEVICE,
	PORT,
	IP,
	LINK,
	PCAP,
	LOSS,
	REORDER,
	DUPLICATE,
	CORRUPT,
	SEED,
	VERBOSE,
	HELP,
	VERSION
};

static struct {
	const char *name;
	const char *value; /* what the help calls it */
	const char *key;   /* the device argument that it becomes */
	const char *help;
	const char *given;
} table[] = {
	[DEVICE] = { "device", "DEVICE", NULL, "soft[,key=value...] (default) or a PCI address" },
	[PORT] = { "port", "PORT", "port", "the software HCA's port: a vdev or a PCI address" },
	[IP] = { "ip", "ADDRESS/PREFIX", "ip", "the device's IPv4 or IPv6 address" },
	[LINK] = { "link", "NAME", "local",
		   "without a port, the local link (default " DEFAULT_LINK ")" },
	[PCAP] = { "pcap", "FILE", "pcap", "capture frames; %p stands for the process's ID" },
	[LOSS] = { "loss", "FRACTION", "loss", "drop frames both ways, such as 0.02 or 2%" },
	[REORDER] = { "reorder", "FRACTION", "reorder", "deliver frames late" },
	[DUPLICATE] = { "duplicate", "FRACTION", "duplicate", "deliver frames twice" },
	[CORRUPT] = { "corrupt", "FRACTION", "corrupt", "damage frames" },
	[SEED] = { "seed", "N", "seed", "chooses the frames" },
	[VERBOSE] = { "verbose", NULL, NULL, "say why a QP, a region or a request is refused" },
	[HELP] = { "help", NULL, NULL, "print this" },
	[VERSION] = { "version", NULL, NULL, "print the release" },
};

__attribute__((noreturn, format(printf, 2, 3))) static void die(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)fputs("sluice-run: ", stderr);
	(void)vfprintf(stderr, format, arguments);
	(void)fputc('\n', stderr);
	va_end(arguments);
	exit(status);
}

/* The old text is freed. */
__attribute__((format(printf, 2, 3))) static void rewrite(char **text, const char *format, ...)
{
	char *old = *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(text, format, arguments) < 0)
		die(OWN_FAILURE, "out of memory");
	va_end(arguments);
	free(old);
}

static void print_help(void)
{
	puts("Usage: sluice-run [options] PROGRAM [ARGUMENTS]\n"
	     "Runs a program that is linked to libibverbs or librdmacm on Sluice. With no options "
	     "it\n"
	     "needs no card and no root, and this user's processes reach each other at "
	     "127.0.0.1.\n");
	for (size_t i = 0; i < COUNT_OF(table); i++)
		printf("  --%s %-*s %s\n", table[i].name, 21 - (int)strlen(table[i].name),
		       table[i].value != NULL ? table[i].value : "", table[i].help);
}

static void read_options(int argc, char **argv)
{
	struct option options[COUNT_OF(table) + 1] = { 0 };

	for (size_t i = 0; i < COUNT_OF(table); i++)
		options[i] = (struct option){ table[i].name, table[i].value != NULL, NULL, (int)i };
	for (int which; (which = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
		if (which == '?')
			die(OWN_FAILURE, "see --help");
		table[which == 'h' ? HELP : which].given = optarg != NULL ? optarg : "";
	}
}

static void set_device(void)
{
	const char *device = table[DEVICE].given != NULL ? table[DEVICE].given : "soft";
	bool has_wire = table[PORT].given != NULL || spec_has_wire(device);
	char *spec = NULL, *folder = getcwd(NULL, 0);

	if (has_wire && table[LINK].given != NULL)
		die(OWN_FAILURE, "the device has a port or a link already: leave out --link");
	if (!has_wire && table[LINK].given == NULL)
		table[LINK].given = DEFAULT_LINK;
	rewrite(&spec, "%s", device);
	for (size_t i = 0; i < COUNT_OF(table); i++) {
		if (table[i].key == NULL || table[i].given == NULL)
			continue;
		/* The program may change its folder before it opens the device. */
		bool is_relative = i == PCAP && table[i].given[0] != '/' && folder != NULL;

		rewrite(&spec, "%s,%s=[%s%s%s]", spec, table[i].key, is_relative ? folder : "",
			is_relative ? "/" : "", table[i].given);
	}
	setenv(SETTING_DEVICE, spec, 1);
	free(spec);
	free(folder);
}

/* In a build folder, or where it is installed, wherever that tree has been moved. */
static void find_library(char library[PATH_MAX])
{
	static const char *const places[] = { "../lib/verbs", LIBRARY_FROM_PROGRAMS };
	char self[PATH_MAX], *path = NULL;

	if (realpath("/proc/self/exe", self) == NULL)
		die(OWN_FAILURE, "cannot find its own file: %s", strerror(errno));
	const char *folder = dirname(self);

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		rewrite(&path, "%s/%s/" LIBRARY, folder, places[i]);
		if (realpath(path, library) != NULL) {
			free(path);
			return;
		}
	}
	die(OWN_FAILURE, "there is no %s: build or install all of Sluice", path);
}

static void set_preload(void)
{
	const char *before = getenv("LD_PRELOAD");
	char library[PATH_MAX], *list = NULL;

	find_library(library);
	if (strpbrk(library, ": ") != NULL)
		die(OWN_FAILURE,
		    "LD_PRELOAD cannot name %s: move it to a path with no space or colon", library);
	/* Last, because a sanitizer that the user has named must stay first. */
	rewrite(&list, "%s%s%s", before != NULL ? before : "", before != NULL ? ":" : "", library);
#ifdef __SANITIZE_ADDRESS__
	Dl_info sanitizer;

	if (dladdr(dlsym(RTLD_DEFAULT, "__asan_init"), &sanitizer) != 0)
		rewrite(&list, "%s:%s", sanitizer.dli_fname, list);
#endif
	setenv("LD_PRELOAD", list, 1);
	free(list);
}

int main(int argc, char **argv)
{
	read_options(argc, argv);
	if (table[HELP].given != NULL)
		print_help();
	else if (table[VERSION].given != NULL)
		puts("sluice-run " SLUICE_VERSION);
	if (fflush(stdout) != 0 || ferror(stdout))
		die(OWN_FAILURE, "cannot write to standard output: %s", strerror(errno));
	if (table[HELP].given != NULL || table[VERSION].given != NULL)
		return 0;
	if (optind == argc)
		die(OWN_FAILURE, "name a program, as in \"sluice-run ibv_devinfo\": see --help");
	set_device();
	set_preload();
	if (table[VERBOSE].given != NULL)
		setenv(SETTING_VERBOSE, "1", 1);
	execvp(argv[optind], argv + optind);
	die(errno == ENOENT ? NOT_FOUND : CANNOT_RUN, "cannot run %s: %s", argv[optind],
	    strerror(errno));
}
