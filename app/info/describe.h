/* SPDX-License-Identifier: BSD-3-Clause */
/* What is known about a device, as one tree that is printed as text or as JSON. */
#ifndef INFO_DESCRIBE_H
#define INFO_DESCRIBE_H

#include <stdio.h>

#include <json-c/json.h>

#include <sluice.h>

/* Adds the identity, capabilities, limits, port, clock and counters. Gives a negative errno. */
int describe_device(struct sluice_device *device, json_object *description);
/* The part of that which is about the physical port. */
int describe_link(struct sluice_device *device, json_object *description);
void describe_text(json_object *parent, const char *key, const char *text);

void print_description(FILE *stream, json_object *description);
void print_json_line(FILE *stream, json_object *object);

#endif
