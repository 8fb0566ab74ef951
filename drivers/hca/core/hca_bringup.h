/* SPDX-License-Identifier: BSD-3-Clause */
/* From reset to a working port, and back. */
#ifndef SLUICE_HCA_BRINGUP_H
#define SLUICE_HCA_BRINGUP_H

#include "hca_core.h"

/* Takes over the bus, and brings the device up. trace is a file's name or NULL. */
int hca_core_open(struct hca_core *core, struct bus *bus, const char *trace);
/* Undoes as much as was done, also after a failure, and closes the bus. */
void hca_core_close(struct hca_core *core);

/* The parts of those two that talk to the device. */
int hca_bring_up(struct hca_core *core);
void hca_tear_down(struct hca_core *core);

#endif
