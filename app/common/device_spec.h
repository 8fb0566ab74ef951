/* SPDX-License-Identifier: BSD-3-Clause */
/* For programs that add arguments to a device's specification, such as "soft,ip=192.0.2.1". */
#pragma once

#include <stdbool.h>

/* Of the first argument in a list of them, whose commas may hide in brackets. */
int spec_argument_length(const char *text);

/* NULL after the last. */
const char *spec_next_argument(const char *text);

/* Whether an argument starts with one of the words, which have spaces between them. */
bool spec_starts_with_any(const char *argument, const char *words);

/* Whether it has an argument of this name, with a value or without. */
bool spec_has_key(const char *spec, const char *key);

/* Whether it names a card, or a software HCA with a link. */
bool spec_has_wire(const char *spec);
