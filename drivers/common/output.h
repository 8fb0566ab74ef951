/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that a device writes while it runs: captures and traces. */
#ifndef SLUICE_OUTPUT_H
#define SLUICE_OUTPUT_H

#include <stdio.h>

/*
 * Opens the file of the argument `key`. No write raises a signal. The first that fails is logged,
 * and ends the file. If another device is writing to the path, this one takes PATH.PID.
 */
int output_open(const char *key, const char *path, FILE **file);

/*
 * The negative errno of a file that this thread has closed incomplete since it last asked, or 0.
 * It goes round the layers between, whose own closing cannot fail.
 */
int output_take_loss(void);

#endif
