/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-nic: serves the software HCA to QEMU as a PCI device. */
#include <errno.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <rte_common.h>

#include <sluice_eal.h>

#include "log.h"
#include "output.h"
#include "server.h"

#define EXIT_USAGE 2
#define MOST_BYTES_FOR_GUEST (UINT64_C(2) << 30)
#define DEVICE_NAME "soft"

static const char usage[] =
	"Usage: sluice-nic [EAL arguments --] --socket PATH [options]\n"
	"Serves the software HCA to QEMU's vfio-user-pci as a ConnectX-5 Ex, or as the\n"
	"card that --device names, such as soft,profile=cx6dx.\n\n"
	"  --socket PATH    the UNIX socket to listen on\n"
	"  --port PORT      the wire: a DPDK vdev or a PCI address (default: none)\n"
	"  --device DEVICE  soft[,key=value...], for the software HCA's other settings\n"
	"  --pf             be a physical function (15b3:1019), not a virtual one (15b3:101a)\n"
	"  --help           print this\n"
	"  --version        print the release\n";

struct options {
	const char *socket;
	const char *port;
	const char *device_keys;
	uint16_t device_id;
};

static volatile sig_atomic_t stop;

static void on_stop_signal(int number)
{
	stop = number;
}

static __attribute__((noreturn)) void refuse(const char *what, const char *word)
{
	(void)fprintf(stderr, "sluice-nic: %s%s; see --help\n", what, word);
	exit(EXIT_USAGE);
}

static int status_after_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	(void)fputs("sluice-nic: cannot write to standard output\n", stderr);
	return EXIT_FAILURE;
}

static __attribute__((noreturn)) void print_and_exit(bool wants_help)
{
	if (wants_help)
		(void)fputs(usage, stdout);
	else
		printf("sluice-nic %s\n", sluice_version());
	exit(status_after_output());
}

static const char *keys_of(const char *device)
{
	size_t name_length = strcspn(device, ",");

	if (name_length != strlen(DEVICE_NAME) || strncmp(device, DEVICE_NAME, name_length) != 0)
		refuse("--device takes " DEVICE_NAME "[,key=value...], not ", device);
	return device + name_length + (device[name_length] == ',');
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "port", required_argument, NULL, 'p' },
		{ "device", required_argument, NULL, 'd' },
		{ "pf", no_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ NULL, 0, NULL, 0 },
	};
	struct options options = { .device_keys = "", .device_id = DEVICE_ID_VF };

	for (int i = argc - 1; i > 0; i--) {
		if (strcmp(argv[i], "--") == 0)
			optind = i + 1;
	}
	for (int letter, at = optind; (letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1;
	     at = optind) {
		if (letter == 's')
			options.socket = optarg;
		else if (letter == 'p')
			options.port = optarg;
		else if (letter == 'd')
			options.device_keys = keys_of(optarg);
		else if (letter == 'f')
			options.device_id = DEVICE_ID_PF;
		else if (letter == 'h' || letter == 'v')
			print_and_exit(letter == 'h');
		else
			refuse(letter == ':' ? "a value must follow " : "unknown option ",
			       argv[at]);
	}
	if (optind < argc)
		refuse("unexpected ", argv[optind]);
	if (options.socket == NULL || options.socket[0] == '\0')
		refuse("give ", "--socket PATH");
	optind = 1;
	return options;
}

static int parse_device(const struct options *options, struct devargs **args)
{
	char *keys;

	if (options->port == NULL)
		return devargs_parse(options->device_keys, args);
	if (asprintf(&keys, "port=[%s]%s%s", options->port, options->device_keys[0] ? "," : "",
		     options->device_keys) < 0)
		return FAIL(ENOMEM, "no memory for the device arguments");
	int error = devargs_parse(keys, args);

	free(keys);
	return error;
}

/* Past this limit allocations fail, so a greedy guest's commands are refused and the host is safe.
 */
static int limit_memory(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	unsigned long long kilobytes = 0;
	struct rlimit limit;
	char line[256];

	while (status != NULL && kilobytes == 0 && fgets(line, sizeof(line), status) != NULL) {
		if (strncmp(line, "VmData:", strlen("VmData:")) == 0)
			kilobytes = strtoull(line + strlen("VmData:"), NULL, 10);
	}
	if (status != NULL)
		(void)fclose(status);
	if (kilobytes == 0 || getrlimit(RLIMIT_DATA, &limit) != 0)
		return FAIL(ENOENT, "cannot read this process's memory use: mount /proc");
	limit.rlim_cur = RTE_MIN(limit.rlim_cur, (rlim_t)(kilobytes * 1024 + MOST_BYTES_FOR_GUEST));
	if (setrlimit(RLIMIT_DATA, &limit) != 0)
		return FAIL(errno, "cannot limit this process's memory: %s", strerror(errno));
	return 0;
}

static int serve_device(const struct options *options)
{
	struct function function;
	struct devargs *args = NULL;
	int error = parse_device(options, &args);

	if (error == 0)
		error = function_create(&function, args, options->device_id);
	devargs_free(args);
	if (error != 0)
		return error;
	error = limit_memory();
	if (error == 0)
		error = server_run(&function, options->socket, &stop);
	function_destroy(&function);
	return error != 0 ? error : output_take_loss();
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct sigaction stopping = { .sa_handler = on_stop_signal };
	cpu_set_t cpus;
	bool knows_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0;

	sigaction(SIGINT, &stopping, NULL);
	sigaction(SIGTERM, &stopping, NULL);
	(void)signal(SIGPIPE, SIG_IGN);

	int taken = sluice_eal_init(argc, argv, 0);

	if (taken < 0)
		return EXIT_FAILURE;
	/* Unless the user has pinned it, a thread that mostly sleeps should wake on any free CPU.
	 */
	if (taken == 0 && knows_cpus)
		(void)sched_setaffinity(0, sizeof(cpus), &cpus);
	int error = serve_device(&options);

	sluice_eal_cleanup();
	return error == 0 ? status_after_output() : EXIT_FAILURE;
}
