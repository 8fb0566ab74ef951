/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt's commands. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <rte_common.h>

#include <sluice.h>

#include "../process.h"
#include "../run.h"
#include "../tests.h"
#include "../values.h"
#include "prompt.h"

#define MOST_DEVICES 32
#define WATCH_SECONDS 0.5
#define HELP_FORMAT "  %-6s %-29s %s\n"

static int show_devices(struct prompt *prompt __rte_unused, enum topic unused __rte_unused)
{
	struct sluice_device_entry entries[MOST_DEVICES];
	int count = sluice_device_list(entries, MOST_DEVICES);

	for (int i = 0; i < RTE_MIN(count, MOST_DEVICES); i++)
		printf("%-14s %-24s %s\n", entries[i].name, entries[i].model,
		       entries[i].obstacle[0] != '\0' ? entries[i].obstacle : "ready");
	return count < 0 ? fail_to("list the devices") : 0;
}

static int show_view(struct prompt *prompt, enum topic topic)
{
	const char *text = worker_view(&prompt->worker, topic);

	return text != NULL && fputs(text, stdout) >= 0 ? 0 : -1;
}

const struct view views[] = {
	{ "config", "the parameters that are set, as commands", settings_show, VIEWS },
	{ "devices", "this machine's devices", show_devices, VIEWS },
	{ "qps", "the test's QPs at this end", show_view, VIEW_QPS },
	{ "counters", "the device's counters at this end", show_view, VIEW_COUNTERS },
	{ "rates", "the rates since the last look", show_view, VIEW_RATES },
	{ 0 },
};

static int run_show(struct prompt *prompt, char *argument)
{
	for (const struct view *view = views; view->name != NULL; view++) {
		if (strcasecmp(view->name, argument) == 0)
			return view->show(prompt, view->topic);
	}
	return fail("cannot show \"%s\": \"help show\" lists what can be shown", argument);
}

static void describe_parameter(const struct option *option)
{
	printf("  set %s %-*s %s\n", option->name, 31 - (int)strlen(option->name),
	       option->kind == FLAG ? "[on|off]" : option->value, option->help);
}

static void describe_arguments(enum argument argument)
{
	const struct option *option = NULL;

	for (const struct view *view = views; argument == A_VIEW && view->name != NULL; view++)
		printf(HELP_FORMAT, "show", view->name, view->help);
	for (const struct test *test = tests; argument == A_TEST && test->name != NULL; test++)
		printf(HELP_FORMAT, "", test->name, test->summary);
	if (argument == A_SETTING)
		printf("  %-36s %s\n", "set test TEST", "what start and run do if they name none");
	while (argument == A_SETTING && (option = option_after(option)) != NULL)
		describe_parameter(option);
}

static int run_help(struct prompt *prompt __rte_unused, char *argument)
{
	const struct command *command = command_find(argument);

	if (argument[0] == '\0') {
		for (command = commands; command->name != NULL; command++)
			printf(HELP_FORMAT, command->name, command->usage, command->help);
	} else if (command != NULL) {
		printf(HELP_FORMAT, command->name, command->usage, command->help);
		describe_arguments(command->argument);
	} else if (parameter_find(argument) != NULL) {
		describe_parameter(parameter_find(argument));
	} else {
		return fail("\"%s\" is no command and no parameter: \"help\" lists them", argument);
	}
	return 0;
}

static int start_test(struct prompt *prompt, const char *name, bool until_stopped)
{
	struct worker *worker = &prompt->worker;

	if (worker->process != 0)
		return fail("a test is running: stop it, or wait for it");
	if (name[0] != '\0' && options_set_test(&prompt->options, name) != 0)
		return -1;
	struct options options = prompt->options;

	if (options.test == NULL && options.listen == NULL)
		return fail("name a test, as in \"start write_bw\"; \"help start\" lists them");
	if (options.listen == NULL && options.connect == NULL && test_has_two_ends(options.test))
		options.pair = true;
	if (run_check(&options) != 0)
		return -1;
	if (until_stopped && options.listen == NULL && options.test->drive != NULL &&
	    options.time == 0 && options.count == NOT_GIVEN && options.size != ALL_SIZES)
		options.time = INFINITY;
	if (worker_start(worker, &options) != 0)
		return -1;
	/* The test has its own deadlines. */
	while (worker->is_client && worker->process != 0 && !worker->has_measured &&
	       stop_signal == 0)
		worker_tend(worker, -1, INFINITY);
	return 0;
}

static int run_start(struct prompt *prompt, char *argument)
{
	return start_test(prompt, argument, true);
}

static int run_stop(struct prompt *prompt, char *argument __rte_unused)
{
	worker_stop(&prompt->worker);
	return 0;
}

static int read_end(const struct prompt *prompt, const char *argument, bool key_ends_it,
		    double *end)
{
	*end = INFINITY;
	if (argument[0] != '\0' && !read_seconds(argument, end))
		return fail("\"%s\" is no time above 0, like 2, 0.5 or 200ms", argument);
	if (isinf(*end) && prompt->worker.process != 0 && prompt->worker.is_endless && !key_ends_it)
		return fail(
			"this test runs until it is stopped: give the seconds, or set its time");
	*end += seconds_now();
	return 0;
}

/* True if a key was pressed. */
static bool pass_time(struct worker *worker, double end, int keyboard)
{
	while (worker->process != 0 && stop_signal == 0 && seconds_now() < end) {
		char key;

		if (worker_tend(worker, keyboard, end - seconds_now()))
			return read(keyboard, &key, 1) <= 1;
	}
	return false;
}

static int run_wait(struct prompt *prompt, char *argument)
{
	double end;

	if (read_end(prompt, argument, false, &end) != 0)
		return -1;
	pass_time(&prompt->worker, end, -1);
	return 0;
}

static int run_to_end(struct prompt *prompt, char *argument)
{
	if (start_test(prompt, argument, false) != 0)
		return -1;
	pass_time(&prompt->worker, INFINITY, -1);
	worker_stop(&prompt->worker);
	return 0;
}

static int run_watch(struct prompt *prompt, char *argument)
{
	struct worker *worker = &prompt->worker;
	int keyboard = prompt->on_terminal ? STDIN_FILENO : -1;
	const char *rates = "";
	double end;

	if (worker->process == 0)
		return fail("no test is running: start one");
	if (read_end(prompt, argument, prompt->on_terminal, &end) != 0)
		return -1;
	while (rates != NULL && seconds_now() < end &&
	       !pass_time(worker, fmin(end, seconds_now() + WATCH_SECONDS), keyboard) &&
	       worker->process != 0 && stop_signal == 0) {
		if (!worker->measuring || (rates = worker_view(worker, VIEW_RATES)) == NULL)
			continue;
		worker->line_in_use = isatty(STDOUT_FILENO);
		printf(worker->line_in_use ? CLEAR_LINE "%.*s" : "%.*s\n",
		       (int)strcspn(rates, "\n"), rates);
		(void)fflush(stdout);
	}
	if (worker->line_in_use)
		putchar('\n');
	worker->line_in_use = false;
	return rates != NULL ? 0 : -1;
}

static int run_load(struct prompt *prompt, char *argument)
{
	return script_load(prompt, argument);
}

static int run_quit(struct prompt *prompt, char *argument)
{
	prompt->quitting = true;
	return run_stop(prompt, argument);
}

/* A usage in brackets may be left out. */
const struct command commands[] = {
	{ "help", "[COMMAND|PARAMETER]", A_TOPIC, run_help, "list the commands, or explain one" },
	{ "show", "WHAT", A_VIEW, run_show, "config, devices, qps, counters or rates" },
	{ "set", "PARAMETER VALUE", A_SETTING, settings_set, "as an option, for the next test" },
	{ "unset", "PARAMETER|all", A_PARAMETER, settings_unset, "go back to the default" },
	{ "start", "[TEST]", A_TEST, run_start, "begin; without a time or a count, until stop" },
	{ "stop", "", NO_ARGUMENT, run_stop, "end the test, and print its result" },
	{ "run", "[TEST]", A_TEST, run_to_end, "run a test to its end, as the command line does" },
	{ "wait", "[SECONDS]", A_TIME, run_wait, "until the test ends, or for this long" },
	{ "watch", "[SECONDS]", A_TIME, run_watch, "the same with live rates; a key ends it" },
	{ "load", "FILE", A_FILE, run_load, "run a file of commands" },
	{ "quit", "", NO_ARGUMENT, run_quit, "stop any test, and leave" },
	{ 0 },
};

const struct command *command_find(const char *name)
{
	if (strcasecmp(name, "exit") == 0)
		name = "quit";
	for (const struct command *command = commands; command->name != NULL; command++) {
		if (strcasecmp(command->name, name) == 0)
			return command;
	}
	return NULL;
}

int command_run(struct prompt *prompt, char *line)
{
	line = words_trim(line);
	if (line[0] == '\0')
		return 0;
	const char *name = words_take(&line);
	const struct command *command = command_find(name);

	line = words_trim(line);
	if (command == NULL)
		return fail("there is no command \"%s\": \"help\" lists them", name);
	if (command->argument == NO_ARGUMENT && line[0] != '\0')
		return fail("%s takes nothing, not \"%s\"", command->name, line);
	if (command->argument != NO_ARGUMENT && command->usage[0] != '[' && line[0] == '\0')
		return fail("write it as: %s %s", command->name, command->usage);
	int status = command->run(prompt, line);

	if (fflush(stdout) != 0)
		return fail("cannot write to standard output");
	return worker_take_failure(&prompt->worker) != 0 ? -1 : status;
}
