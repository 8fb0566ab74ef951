/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting up a line as people type it, or paste it from a page. */
#include <ctype.h>
#include <string.h>

#include <rte_common.h>

#include "prompt.h"

#define BLANKS " \t\v\f\r\n"

/* In UTF-8: no-break spaces, marks that have no width, dashes and curly quotes. */
static const struct {
	const char *typeset;
	const char *plain;
} lookalikes[] = {
	{ "\xc2\xa0", " " },     { "\xe2\x80\xaf", " " },  { "\xe2\x80\x8b", "" },
	{ "\xef\xbb\xbf", "" },  { "\xe2\x80\x93", "-" },  { "\xe2\x80\x98", "'" },
	{ "\xe2\x80\x99", "'" }, { "\xe2\x80\x9c", "\"" }, { "\xe2\x80\x9d", "\"" },
};

static void drop_colours(char *line)
{
	for (char *at = line; (at = strstr(at, "\033[")) != NULL;) {
		const char *end = at + 2 + strspn(at + 2, "0123456789;");

		end += *end != '\0';
		memmove(at, end, strlen(end) + 1);
	}
}

static void make_plain(char *line)
{
	drop_colours(line);
	for (size_t i = 0; i < RTE_DIM(lookalikes); i++) {
		size_t from = strlen(lookalikes[i].typeset), to = strlen(lookalikes[i].plain);

		for (char *at; (at = strstr(line, lookalikes[i].typeset)) != NULL;) {
			memmove(at + to, at + from, strlen(at + from) + 1);
			memcpy(at, lookalikes[i].plain, to);
		}
	}
}

/* As in a shell, a comment starts at a word's start, outside quotes. */
static void cut_comment(char *line)
{
	for (char *at = line; *at != '\0'; at++) {
		if (at != line && !isspace((unsigned char)at[-1]))
			continue;
		if (*at == '#') {
			*at = '\0';
			return;
		}
		if ((*at == '"' || *at == '\'') && strchr(at + 1, *at) != NULL)
			at = strchr(at + 1, *at);
	}
}

char *words_trim(char *line)
{
	make_plain(line);
	cut_comment(line);
	line += strspn(line, BLANKS);
	size_t length = strlen(line);

	while (length > 0 && isspace((unsigned char)line[length - 1]))
		line[--length] = '\0';
	if (length < 2 || (line[0] != '"' && line[0] != '\'') || line[length - 1] != line[0])
		return line;
	line[length - 1] = '\0';
	return line + 1;
}

char *words_take(char **line)
{
	char *word = *line, *end = word + strcspn(word, BLANKS "=");

	*line = end + strspn(end, BLANKS);
	*line += **line == '=';
	*line += strspn(*line, BLANKS);
	*end = '\0';
	return word;
}
