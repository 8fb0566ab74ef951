/* SPDX-License-Identifier: BSD-3-Clause */
/* set and unset, from the command line's own table of options. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>

#include "../process.h"
#include "../tests.h"
#include "prompt.h"

/* Setting one of these takes the place of the others. */
static const char *const rivals[][3] = { { "time", "count" }, { "pair", "listen", "connect" } };

const struct option *parameter_find(const char *name)
{
	const struct option *option = NULL;
	char spelling[OPTION_TEXT_BYTES];

	(void)snprintf(spelling, sizeof(spelling), "%s", name + strspn(name, "-"));
	for (char *at; (at = strchr(spelling, '_')) != NULL;)
		*at = '-';
	do
		option = option_after(option);
	while (option != NULL && strcasecmp(option->name, spelling) != 0);
	return option;
}

static void unset_rivals(const struct option *option, struct options *options)
{
	for (size_t group = 0; group < RTE_DIM(rivals); group++) {
		const struct option *members[RTE_DIM(rivals[0])] = { NULL };
		bool is_member = false;

		for (size_t i = 0; i < RTE_DIM(members) && rivals[group][i] != NULL; i++) {
			members[i] = parameter_find(rivals[group][i]);
			is_member |= members[i] == option;
		}
		for (size_t i = 0; is_member && i < RTE_DIM(members); i++) {
			if (members[i] != NULL && members[i] != option)
				option_unset(members[i], options);
		}
	}
}

static int fail_unknown(const char *name)
{
	return fail("there is no parameter \"%s\": \"help set\" lists them", name);
}

int settings_set(struct prompt *prompt, char *argument)
{
	const char *name = words_take(&argument), *value = words_trim(argument);
	const struct option *option = parameter_find(name);
	char text[OPTION_TEXT_BYTES];

	if (strcasecmp(name, "test") == 0)
		return options_set_test(&prompt->options, value);
	if (option == NULL)
		return fail_unknown(name);
	if (value[0] == '\0' && option->kind == FLAG)
		value = "on";
	if (value[0] == '\0' && option->kind != OPTIONAL_TEXT)
		return fail("%s needs a value: set %s %s", option->name, option->name,
			    option->value);
	if (option_set(option, value, &prompt->options) != 0)
		return -1;
	if (option_format(option, &prompt->options, text) != NULL)
		unset_rivals(option, &prompt->options);
	return 0;
}

int settings_unset(struct prompt *prompt, char *argument)
{
	const struct option *option = parameter_find(argument);

	if (strcasecmp(argument, "test") == 0) {
		prompt->options.test = NULL;
	} else if (strcasecmp(argument, "all") == 0) {
		while ((option = option_after(option)) != NULL)
			option_unset(option, &prompt->options);
	} else if (option != NULL) {
		option_unset(option, &prompt->options);
	} else {
		return fail_unknown(argument);
	}
	return 0;
}

int settings_show(struct prompt *prompt, enum topic unused __rte_unused)
{
	char text[OPTION_TEXT_BYTES];

	puts("# What differs from the defaults:");
	if (prompt->options.test != NULL)
		printf("set test %s\n", prompt->options.test->name);
	for (const struct option *option = NULL; (option = option_after(option)) != NULL;) {
		const char *value = option_format(option, &prompt->options, text);

		if (value != NULL)
			printf(strchr(value, '#') != NULL ? "set %s \"%s\"\n" : "set %s %s\n",
			       option->name, value);
	}
	return 0;
}
