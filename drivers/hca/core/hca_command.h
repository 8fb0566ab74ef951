/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command queue. The device's lock lets one command in at a time, and MANAGE_PAGES beside it.
 * Each function fills in the opcode of its input.
 */
#ifndef SLUICE_HCA_COMMAND_H
#define SLUICE_HCA_COMMAND_H

#include "hca_core.h"

int hca_commands_start(struct hca_core *core);
int hca_command(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
		size_t out_bytes);
/* Logs no refusal, for what the firmware may turn down harmlessly. */
int hca_command_try(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
		    size_t out_bytes);
/* For a command whose input is only its op_mod. */
int hca_query(struct hca_core *core, uint16_t opcode, uint16_t op_mod, void *out, size_t out_bytes);
/* For one whose input is only an object's number. */
int hca_query_object(struct hca_core *core, uint16_t opcode, uint32_t number, void *out,
		     size_t out_bytes);
/* For one whose output is at most an object's number. Both in and number may be NULL. */
int hca_command_in(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes,
		   uint32_t *number);
/* For one that makes a queue: the ring's pages are listed after the input. */
int hca_create_queue(struct hca_core *core, uint16_t opcode, const void *in, size_t in_bytes,
		     const struct dma_buffer *ring, uint32_t *number);
/* For one whose input is only an object's number, and which has no output. */
int hca_command_object(struct hca_core *core, uint16_t opcode, uint32_t number);
/* These two stop or destroy an object, which on a failed device is as good as done. */
int hca_release(struct hca_core *core, uint16_t opcode, uint32_t number);
int hca_release_in(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes);
/* Runs an in-process device, or yields to other threads, in round n of a wait. */
void hca_wait_a_little(struct hca_core *core, unsigned int round);
const char *hca_status_text(uint8_t status);

#endif
