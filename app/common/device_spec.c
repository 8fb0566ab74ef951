/* SPDX-License-Identifier: BSD-3-Clause */
#include "device_spec.h"

#include <string.h>

int spec_argument_length(const char *text)
{
	int length = 0;

	for (int depth = 0; text[length] != '\0' && (text[length] != ',' || depth > 0); length++)
		depth += (text[length] == '[') - (text[length] == ']');
	return length;
}

const char *spec_next_argument(const char *text)
{
	text += spec_argument_length(text);
	return *text == ',' ? text + 1 : NULL;
}

bool spec_starts_with_any(const char *argument, const char *words)
{
	argument += strspn(argument, " ");
	while (*words != '\0') {
		size_t length = strcspn(words, " ");

		if (strncmp(argument, words, length) == 0)
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

bool spec_has_key(const char *spec, const char *key)
{
	for (const char *each = spec_next_argument(spec); each != NULL;
	     each = spec_next_argument(each)) {
		const char *name = each + strspn(each, " ");

		if (strcspn(name, "=, ") == strlen(key) && strncmp(name, key, strlen(key)) == 0)
			return true;
	}
	return false;
}

bool spec_has_wire(const char *spec)
{
	bool has_wire = !spec_starts_with_any(spec, "soft");

#define BACKEND(key) has_wire |= spec_has_key(spec, #key);
#include "backends.def"
#undef BACKEND
	return has_wire;
}
