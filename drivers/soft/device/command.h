/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands, as their handlers see them. A handler runs with every share paused. */
#ifndef SLUICE_SOFT_COMMAND_H
#define SLUICE_SOFT_COMMAND_H

#include "device/device.h"
#include "device/memory.h"

/* Both buffers are the device's own copies, at least as long as the command's entry says. */
struct soft_command {
	struct soft_hca *hca;
	const uint8_t *in;
	uint8_t *out; /* zeroed */
	uint32_t in_length;
	uint32_t out_length;
	uint16_t opcode;
	uint16_t modifier;
	uint32_t object;
};

/* Not a status: the command waits for the driver to lend more pages, and then runs again. */
#define SOFT_STALLED (-1)

/* A list ends with an entry that has no handler. */
struct soft_command_entry {
	uint16_t opcode;
	enum soft_phase earliest;
	uint32_t in_bytes; /* the least; 0 for just the header */
	uint32_t out_bytes;
	int (*handle)(struct soft_command *command); /* returns an enum hw_status */
};

extern const struct soft_command_entry soft_setup_commands[], soft_page_commands[],
	soft_cap_commands[], soft_port_commands[], soft_counter_commands[], soft_domain_commands[],
	soft_mkey_commands[], soft_eq_commands[], soft_cq_commands[], soft_qp_commands[],
	soft_qp_state_commands[], soft_srq_commands[], soft_dct_commands[],
	soft_datagram_group_commands[];
extern const struct soft_command_entry soft_vport_commands[], soft_sq_commands[],
	soft_rq_commands[], soft_tir_commands[], soft_flow_table_commands[],
	soft_flow_entry_commands[], soft_umem_commands[];

void soft_run_commands(struct soft_hca *hca, uint32_t slots);

/* Logs the reason, and sets a syndrome that stands for it. */
__attribute__((cold, format(printf, 2, 3))) void soft_explain(struct soft_command *command,
							      const char *format, ...);
#define REFUSE(command, status, ...) (soft_explain(command, __VA_ARGS__), HW_STATUS_##status)

/* The steps that most handlers share. Each returns a status. */

/* Numbers a new object and answers with the number, or releases and frees it. */
int soft_publish(struct soft_command *command, enum soft_table_id table,
		 struct soft_object *object);
/* Makes and publishes an object that has nothing but its number. */
int soft_publish_plain(struct soft_command *command, enum soft_table_id table,
		       const struct soft_object_type *type);
/* Destroys the object that the command names, unless it is in use. */
int soft_unpublish(struct soft_command *command, enum soft_table_id table,
		   const struct soft_object_type *type);
/* The page list that runs from `list` to the end of the input. */
int soft_take_pages(struct soft_command *command, struct soft_memory *memory, const uint8_t *list,
		    unsigned int page_shift, uint64_t offset, uint64_t length);
/* The same for a queue, from the log_page_size and page_offset of its context. */
int soft_take_queue_pages(struct soft_command *command, struct soft_memory *memory,
			  const uint8_t *list, unsigned int log_page_size, unsigned int page_offset,
			  uint64_t length);
/* Before making a queue: may return SOFT_STALLED. */
int soft_claim_pages(struct soft_command *command);
uint32_t soft_pages_to_start(void);
int soft_set_mtu(struct soft_command *command, uint32_t mtu);

#endif
