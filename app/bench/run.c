/* SPDX-License-Identifier: BSD-3-Clause */
#include "run.h"

#include <stdlib.h>

#include "ends.h"
#include "local/local.h"
#include "process.h"
#include "report.h"
#include "tests.h"

int run_check(const struct options *options)
{
	if (options_check(options) != 0)
		return -1;
	if (!options->pair && options->connect == NULL)
		return 0;
	return options->test->kind == TEST_CHAIN ? chain_check(options) : client_check(options);
}

static int run_this_end(const struct options *options)
{
	struct channel channel = { 0 };

	if (options->listen != NULL)
		return server_run(options, &channel);
	if (options->test->run_locally != NULL)
		return local_run(options);
	if (options->test->kind == TEST_CHAIN)
		return chain_run(options);
	if (options->test->kind == TEST_TARGET)
		return target_run(options);
	return options->pair ? pair_run(options) : client_run(options, &channel);
}

int run_test(const struct options *options)
{
	if (report_open(options->json) == 0 && run_this_end(options) == 0)
		return EXIT_SUCCESS;
	return stop_signal != 0 ? EXIT_SIGNAL_BASE + stop_signal : EXIT_FAILURE;
}
