/* SPDX-License-Identifier: BSD-3-Clause */
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *suffix;
	double scale;
};

bool read_number(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return errno == 0 && *end == '\0';
}

static bool read_with_unit(const char *text, const struct unit *units, double *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]) && text[0] != '.')
		return false;
	*value = strtod(text, &end);
	if (end == text || *value > 1e15)
		return false;
	end += strspn(end, " ");
	for (; units->suffix != NULL; units++) {
		if (strcasecmp(end, units->suffix) == 0) {
			*value *= units->scale;
			return true;
		}
	}
	return false;
}

bool read_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },          { "b", 1 },        { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 }, { NULL, 0 },
	};
	double value;

	if (!read_with_unit(text, units, &value) || value > 1e15)
		return false;
	*bytes = (uint64_t)value;
	return (double)*bytes == value;
}

bool read_seconds(const char *text, double *seconds)
{
	static const struct unit units[] = {
		{ "", 1 }, { "s", 1 }, { "ms", 1e-3 }, { "m", 60 }, { "h", 3600 }, { NULL, 0 },
	};

	return read_with_unit(text, units, seconds) && *seconds > 0;
}

bool read_fraction(const char *text, double *fraction)
{
	static const struct unit units[] = { { "", 1 }, { "%", 0.01 }, { NULL, 0 } };

	return read_with_unit(text, units, fraction) &&
	       (*fraction < 1 || (*fraction == 1 && strchr(text, '%') != NULL));
}

const char *format_size(uint64_t bytes, char text[SIZE_TEXT_BYTES])
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB" };
	unsigned int unit = 0;

	for (; unit < 3 && bytes != 0 && bytes % 1024 == 0; unit++)
		bytes /= 1024;
	(void)snprintf(text, SIZE_TEXT_BYTES, "%" PRIu64 " %s", bytes, names[unit]);
	return text;
}
