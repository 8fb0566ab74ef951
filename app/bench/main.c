/* SPDX-License-Identifier: BSD-3-Clause */
/* sluice-bench: rate, bandwidth and latency of RDMA between two processes. */
#include <stdio.h>
#include <stdlib.h>

#include <sluice.h>

#include "process.h"
#include "prompt/prompt.h"
#include "run.h"

static int status_after_output(int status)
{
	if ((fflush(stdout) == 0 && !ferror(stdout)) || status != EXIT_SUCCESS)
		return status;
	note_failure("cannot write to standard output");
	return EXIT_FAILURE;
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
		return status_after_output(EXIT_SUCCESS);
	}
	catch_stop_signals();
	if (options.interactive || options.cmdline_file != NULL)
		return status_after_output(prompt_run(&options));
	return run_check(&options) != 0 ? EXIT_USAGE : run_test(&options);
}
