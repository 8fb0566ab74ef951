/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Device arguments: "key=value,key=[value,with,commas]".
 *
 * Each layer reads its own keys. A reader leaves its result alone when the key is absent, and the
 * last value wins. The first bad value is logged and remembered, so that a run of readers needs one
 * check: devargs_finish(), which also refuses the keys that nobody asked for.
 */
#ifndef SLUICE_DEVARGS_H
#define SLUICE_DEVARGS_H

#include <stdint.h>

struct devargs;

int devargs_parse(const char *text, struct devargs **args);
void devargs_free(struct devargs *args);
int devargs_finish(const struct devargs *args);

/* The value, without its brackets and valid until devargs_free(), or NULL. */
const char *devargs_text(struct devargs *args, const char *key);
/* The same for a key that may be given with no value. */
const char *devargs_text_or(struct devargs *args, const char *key, const char *when_empty);
/* The same for each use of a key that may be repeated. */
const char *devargs_nth_text(struct devargs *args, const char *key, unsigned int n);
void devargs_number(struct devargs *args, const char *key, uint32_t min, uint32_t max,
		    uint32_t *result);
/* A fraction below 1, or a percentage such as "2%". A bare 1 could mean either. */
void devargs_fraction(struct devargs *args, const char *key, double *result);
/* The position of the value in choices, which reads "one|two|three". */
void devargs_choice(struct devargs *args, const char *key, const char *choices, uint32_t *result);

#endif
