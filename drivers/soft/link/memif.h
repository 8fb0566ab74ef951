/* SPDX-License-Identifier: BSD-3-Clause */
/* What is special about DPDK's memif port. */
#ifndef SLUICE_SOFT_MEMIF_H
#define SLUICE_SOFT_MEMIF_H

#include <stddef.h>

#include "link/port.h"

/* The probe string for memif=PATH. */
int memif_describe(const struct port_config *config, unsigned int instance, char *spec,
		   size_t size);
/* Starts a port made from that string: the server shows its socket, the client waits for it. */
int memif_start(struct port *port, const struct port_config *config);
/*
 * memif handles its peer's leaving on the EAL's interrupt thread, with no lock against a stop or a
 * close. This runs the release on that thread, so that two ends may close at the same moment.
 */
void memif_release(struct port *port, void (*release)(struct port *port));

#endif
