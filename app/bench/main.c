/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-bench: rate, bandwidth and latency of RDMA between two processes. */
#include <stdio.h>
#include <stdlib.h>

#include "ends.h"
#include "process.h"
#include "report.h"
#include "tests.h"

#define EXIT_USAGE 2
#define EXIT_SIGNAL_BASE 128

static int run(const struct options *options)
{
	struct channel channel = { 0 };

	if (options->listen != NULL)
		return server_run(options, &channel);
	if (options->test->kind == TEST_CHAIN)
		return chain_run(options);
	if (options->test->kind == TEST_TARGET)
		return target_run(options);
	return options->pair ? pair_run(options) : client_run(options, &channel);
}

int main(int argc, char **argv)
{
	struct options options;

	if (options_parse(argc, argv, &options) != 0)
		return EXIT_USAGE;
	if (options.help || options.version) {
		if (options.help)
			options_print_help();
		else
			printf("sluice-bench %s\n", sluice_version());
		return EXIT_SUCCESS;
	}
	if ((options.pair || options.connect != NULL) &&
	    (options.test->kind == TEST_CHAIN ? chain_check : client_check)(&options) != 0)
		return EXIT_USAGE;
	catch_stop_signals();
	if (report_open(options.json) == 0 && run(&options) == 0)
		return EXIT_SUCCESS;
	return stop_signal != 0 ? EXIT_SIGNAL_BASE + stop_signal : EXIT_FAILURE;
}
