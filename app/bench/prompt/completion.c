/* SPDX-License-Identifier: BSD-3-Clause */
/* What Tab and ? offer: the words that can come next, from the tables that also read them. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <cmdline_parse.h>
#include <rte_common.h>

#include "../tests.h"
#include "prompt.h"

#define MOST_OFFERS 128
#define WORD_BYTES 512

struct offers {
	const char *typed; /* of the word so far */
	int count;
	char words[MOST_OFFERS][WORD_BYTES];
	const char *helps[MOST_OFFERS];
	const struct option *free_value; /* whose value comes next, and is not from a list */
};

static void offer(struct offers *offers, const char *word, const char *help)
{
	if (offers->count == MOST_OFFERS ||
	    strncasecmp(word, offers->typed, strlen(offers->typed)) != 0)
		return;
	(void)snprintf(offers->words[offers->count], WORD_BYTES, "%s", word);
	offers->helps[offers->count++] = help;
}

static void offer_choices(struct offers *offers, const char *choices)
{
	char copy[WORD_BYTES], *rest = copy;

	(void)snprintf(copy, sizeof(copy), "%s", choices);
	while (rest != NULL)
		offer(offers, strsep(&rest, "|"), "");
}

static void offer_commands(struct offers *offers)
{
	for (const struct command *command = commands; command->name != NULL; command++)
		offer(offers, command->name, command->help);
}

static void offer_tests(struct offers *offers)
{
	for (const struct test *test = tests; test->name != NULL; test++)
		offer(offers, test->name, test->summary);
}

static void offer_files(struct offers *offers)
{
	char pattern[WORD_BYTES + 1];
	glob_t found;

	(void)snprintf(pattern, sizeof(pattern), "%s*", offers->typed);
	if (glob(pattern, GLOB_MARK, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		offer(offers, found.gl_pathv[i], "");
	globfree(&found);
}

static void offer_arguments(struct offers *offers, enum argument argument)
{
	const struct option *option = NULL;
	bool parameters = argument == A_TOPIC || argument == A_SETTING || argument == A_PARAMETER;

	if (argument == A_TOPIC)
		offer_commands(offers);
	else if (parameters)
		offer(offers, "test", "what start and run do if they name none");
	else if (argument == A_TEST)
		offer_tests(offers);
	else if (argument == A_FILE)
		offer_files(offers);
	for (const struct view *view = views; argument == A_VIEW && view->name != NULL; view++)
		offer(offers, view->name, view->help);
	while (parameters && (option = option_after(option)) != NULL)
		offer(offers, option->name, option->help);
}

static void offer_values(struct offers *offers, const char *name)
{
	const struct option *option = parameter_find(name);

	if (strcasecmp(name, "test") == 0)
		offer_tests(offers);
	else if (option != NULL && (option->kind == FLAG || option->kind == CHOICE))
		offer_choices(offers, option->kind == FLAG ? "on|off" : option->value);
	else
		offers->free_value = option;
}

static void collect(struct offers *offers, const char *line)
{
	const char *blank = strrchr(line, ' ');
	char before[WORD_BYTES];

	offers->typed = blank != NULL ? blank + 1 : line;
	offers->count = 0;
	offers->free_value = NULL;
	(void)snprintf(before, sizeof(before), "%.*s", (int)(offers->typed - line), line);
	char *rest = words_trim(before);
	const char *first = words_take(&rest), *second = words_take(&rest);
	const struct command *command = command_find(first);

	if (first[0] == '\0')
		offer_commands(offers);
	else if (command != NULL && second[0] == '\0')
		offer_arguments(offers, command->argument);
	else if (command != NULL && command->argument == A_SETTING && rest[0] == '\0')
		offer_values(offers, second);
}

static size_t shared_length(const struct offers *offers)
{
	size_t length = strlen(offers->words[0]);

	for (int i = 1; i < offers->count; i++) {
		while (strncmp(offers->words[0], offers->words[i], length) != 0)
			length--;
	}
	return length;
}

/* The state starts at 0 for Tab and -1 for ?, and then counts the offers that were listed. */
int complete_line(struct rdline *editor __rte_unused, const char *line, char *text,
		  unsigned int size, int *state)
{
	static struct offers offers;

	collect(&offers, line);
	size_t typed = strlen(offers.typed), shared = offers.count > 0 ? shared_length(&offers) : 0;

	if (*state == 0 && (shared > typed || offers.count == 1)) {
		bool is_whole = offers.count == 1 && offers.words[0][shared - 1] != '/';

		(void)snprintf(text, size, "%.*s%s", (int)(shared - typed), offers.words[0] + typed,
			       is_whole ? " " : "");
		return CMDLINE_PARSE_COMPLETED_BUFFER;
	}
	int next = RTE_MAX(*state, 0);

	*state = next + 1;
	if (next < offers.count)
		(void)snprintf(text, size, "%-16s %s", offers.words[next], offers.helps[next]);
	else if (next == 0 && offers.free_value != NULL)
		(void)snprintf(text, size, "%-16s %s", offers.free_value->value,
			       offers.free_value->help);
	else
		return CMDLINE_PARSE_COMPLETE_FINISHED;
	return CMDLINE_PARSE_COMPLETE_AGAIN;
}
