/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers of the port, by ACCESS_REG: see mlx5_core_access_reg() in Linux's core/port.c. */
#ifndef SLUICE_HCA_REGISTER_H
#define SLUICE_HCA_REGISTER_H

#include "hca_core.h"

/*
 * `data` has the fields that choose what to read, and gets the answer. Firmware keeps some
 * registers from some functions, so a refusal is no error: it returns 1 for an answer, and else 0.
 */
int hca_register_read(struct hca_core *core, enum hw_port_register id, uint8_t *data, size_t bytes);
/* A refusal is logged with `what`, which names the setting. */
int hca_register_write(struct hca_core *core, enum hw_port_register id, const uint8_t *data,
		       size_t bytes, const char *what);
/* Any other command that only reads, with the results of hca_register_read(). */
int hca_ask(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
	    size_t out_bytes);

#endif
