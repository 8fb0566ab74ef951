/* SPDX-License-Identifier: BSD-3-Clause */
#include "devargs.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"

struct devargs {
	struct rte_kvargs *list;
	bool known[RTE_KVARGS_MAX];
	char known_keys[512]; /* " key key ", for the message about an unknown one */
	int error;
};

static char *trim(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

static char *without_brackets(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || value[0] != '[' || value[length - 1] != ']')
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

/* rte_kvargs loses its place at an "=" between brackets, so those are hidden from it. */
static struct rte_kvargs *split_pairs(const char *text)
{
	const char hidden = '\1';
	char *copy = strdup(text);
	int depth = 0;

	if (copy == NULL)
		return NULL;
	for (char *at = copy; *at != '\0'; at++) {
		depth += (*at == '[') - (*at == ']');
		if (*at == '=' && depth > 0)
			*at = hidden;
	}
	struct rte_kvargs *list = rte_kvargs_parse(copy, NULL);

	free(copy);
	for (unsigned int i = 0; list != NULL && i < list->count; i++) {
		for (char *at = list->pairs[i].value; at != NULL && *at != '\0'; at++) {
			if (*at == hidden)
				*at = '=';
		}
	}
	return list;
}

int devargs_parse(const char *text, struct devargs **args)
{
	struct devargs *parsed = calloc(1, sizeof(*parsed));

	if (parsed == NULL)
		return FAIL(ENOMEM, "no memory for the device arguments");
	parsed->known_keys[0] = ' ';
	errno = 0;
	parsed->list = split_pairs(text);
	if (parsed->list == NULL) {
		bool lacks_memory = errno == ENOMEM;

		devargs_free(parsed);
		if (lacks_memory)
			return FAIL(ENOMEM, "no memory for the device arguments");
		return FAIL(EINVAL,
			    "cannot read the device arguments \"%s\": write up to %d key=value "
			    "pairs with commas between, and [brackets] round a value with commas",
			    text, RTE_KVARGS_MAX);
	}
	for (unsigned int i = 0; i < parsed->list->count; i++) {
		struct rte_kvargs_pair *pair = &parsed->list->pairs[i];

		pair->key = trim(pair->key);
		if (pair->value != NULL)
			pair->value = without_brackets(trim(pair->value));
		if (pair->value != NULL && pair->value[0] == '\0')
			pair->value = NULL;
	}
	*args = parsed;
	return 0;
}

void devargs_free(struct devargs *args)
{
	if (args == NULL)
		return;
	rte_kvargs_free(args->list);
	free(args);
}

int devargs_finish(const struct devargs *args)
{
	if (args->error != 0)
		return args->error;
	for (unsigned int i = 0; i < args->list->count; i++) {
		if (!args->known[i])
			return FAIL(EINVAL,
				    "unknown device argument \"%s\": this device takes%s(put "
				    "[brackets] round a value that has commas)",
				    args->list->pairs[i].key, args->known_keys);
	}
	return 0;
}

static const char *nth_text_or(struct devargs *args, const char *key, unsigned int n,
			       const char *when_empty)
{
	const char *value = NULL;
	unsigned int seen = 0;
	char word[40];

	(void)snprintf(word, sizeof(word), " %s ", key);
	if (strstr(args->known_keys, word) == NULL)
		strlcat(args->known_keys, word + 1, sizeof(args->known_keys));
	for (unsigned int i = 0; i < args->list->count; i++) {
		if (strcmp(args->list->pairs[i].key, key) != 0)
			continue;
		args->known[i] = true;
		const char *given = args->list->pairs[i].value != NULL ? args->list->pairs[i].value
								       : when_empty;

		if (given == NULL && args->error == 0)
			args->error =
				FAIL(EINVAL, "device argument \"%s\" has no value: write %s=VALUE",
				     key, key);
		if (seen++ == n)
			value = given;
	}
	return value;
}

const char *devargs_nth_text(struct devargs *args, const char *key, unsigned int n)
{
	return nth_text_or(args, key, n, NULL);
}

const char *devargs_text_or(struct devargs *args, const char *key, const char *when_empty)
{
	const char *last = NULL;
	const char *value;

	for (unsigned int n = 0; (value = nth_text_or(args, key, n, when_empty)) != NULL; n++)
		last = value;
	return last;
}

const char *devargs_text(struct devargs *args, const char *key)
{
	return devargs_text_or(args, key, NULL);
}

void devargs_number(struct devargs *args, const char *key, uint32_t min, uint32_t max,
		    uint32_t *result)
{
	const char *text = devargs_text(args, key);
	char *end;

	if (text == NULL || args->error != 0)
		return;
	/* Never octal: people who write 010 mean ten. */
	int base = text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10;
	unsigned long long value = strtoull(text, &end, base);

	if (isdigit((unsigned char)text[0]) && *end == '\0' && value >= min && value <= max)
		*result = (uint32_t)value;
	else
		args->error = FAIL(EINVAL, "%s=%s: give a whole number from %u to %u", key, text,
				   min, max);
}

void devargs_fraction(struct devargs *args, const char *key, double *result)
{
	const char *text = devargs_text(args, key);
	char *end;

	if (text == NULL || args->error != 0)
		return;
	/* The program's own locale may have a decimal comma. This one takes no memory. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	double value = strtod_l(text, &end, plain);
	bool is_percentage = end != text && *end == '%';

	freelocale(plain);
	if (is_percentage) {
		value /= 100;
		end++;
	}
	if (*end != '\0' || !(value >= 0 && value <= 1))
		args->error = FAIL(EINVAL, "%s=%s: give a fraction from 0 to 1, as 0.02 or 2%%",
				   key, text);
	else if (value == 1 && !is_percentage)
		args->error = FAIL(EINVAL, "%s=%s is ambiguous: write 1%% or 100%%", key, text);
	else
		*result = value;
}

void devargs_choice(struct devargs *args, const char *key, const char *choices, uint32_t *result)
{
	const char *text = devargs_text(args, key);
	uint32_t position = 0;

	if (text == NULL || args->error != 0)
		return;
	for (const char *choice = choices; *choice != '\0'; position++) {
		size_t length = strcspn(choice, "|");

		if (strlen(text) == length && strncasecmp(text, choice, length) == 0) {
			*result = position;
			return;
		}
		choice += length + (choice[length] == '|');
	}
	args->error = FAIL(EINVAL, "%s=%s: give one of %s", key, text, choices);
}
