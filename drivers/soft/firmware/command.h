/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands, as their handlers see them. Each handler returns an enum hw_status. */
#ifndef SLUICE_SOFT_COMMAND_H
#define SLUICE_SOFT_COMMAND_H

#include "firmware.h"

/* Both buffers are the device's own copies, at least as long as the command's entry says. */
struct soft_command {
	struct soft_hca *hca;
	const uint8_t *in;
	uint8_t *out; /* zeroed */
	uint32_t in_length;
	uint32_t out_length;
	uint16_t opcode;
	uint16_t modifier;
	void *object; /* that it makes or names, if its entry says so */
};

/* Not a status: the command waits for the driver to lend more pages, and then runs again. */
#define SOFT_STALLED (-1)

/* Every share is stopped for a command, unless it makes or names an object that has a share. */
struct soft_command_entry {
	uint16_t opcode; /* 0 ends a list */
	int (*run)(struct soft_command *command);
	uint32_t in; /* the least bytes; 0 for just the header */
	uint32_t out;
	/* A zeroed object is made and numbered first, and is kept unless the handler fails. */
	const struct soft_object_type *makes;
	/* The object is looked up first, and the command is refused if there is none. */
	const struct soft_object_type *names;
	enum soft_phase earliest;
};

extern const struct soft_command_entry soft_setup_commands[], soft_cap_commands[],
	soft_port_commands[], soft_vport_commands[], soft_counter_commands[],
	soft_object_commands[], soft_mkey_commands[], soft_cq_commands[], soft_srq_commands[],
	soft_qp_commands[], soft_qp_state_commands[], soft_datagram_commands[], soft_wq_commands[],
	soft_tir_commands[], soft_flow_commands[], soft_congestion_commands[];

extern const struct soft_object_type soft_pd_type, soft_uar_type, soft_xrcd_type,
	soft_transport_domain_type, soft_user_context_type, soft_cq_type, soft_rmp_type,
	soft_qp_type, soft_rq_type, soft_tir_type;

/* The name, the table and the size of a struct soft_object_type. */
#define SOFT_TYPE(text, member, structure) \
	.name = (text), .table = offsetof(struct soft_hca, member), .bytes = sizeof(structure)

void soft_run_commands(struct soft_hca *hca, uint32_t slots);
/* For a strict profile, once the input is known to be as long as the command's entry says. */
int soft_check_strictly(struct soft_command *command);

/* Logs the reason, and sets a syndrome that stands for it. */
__attribute__((cold, format(printf, 2, 3))) void soft_explain(struct soft_command *command,
							      const char *format, ...);
#define REFUSE(command, status, ...) (soft_explain(command, __VA_ARGS__), HW_STATUS_##status)

/* The object of this type and number, or NULL. The second also counts one more user of it. */
void *soft_find(struct soft_hca *hca, const struct soft_object_type *type, uint32_t number);
void *soft_hold(struct soft_hca *hca, const struct soft_object_type *type, uint32_t number);

/* What `makes` does, for an object with more bytes than its type has. This sets command->object. */
int soft_make(struct soft_command *command, const struct soft_object_type *type, size_t more_bytes);
/* After that: answers with its number if `status` is good, and else frees it. Returns `status`. */
int soft_publish(struct soft_command *command, int status);
/* The handler that destroys command->object, unless it is in use. */
int soft_destroy(struct soft_command *command);

/* The page list that runs from `list` to the end of the input. */
int soft_take_pages(struct soft_command *command, struct soft_memory *memory, const uint8_t *list,
		    unsigned int page_shift, uint64_t offset, uint64_t length);
/* The same for a queue, from the log_page_size and page_offset of its context. */
int soft_take_queue_pages(struct soft_command *command, struct soft_memory *memory,
			  const uint8_t *list, unsigned int log_page_size, unsigned int page_offset,
			  uint64_t length);

/*
 * A umem is memory that a driver has registered, and names in place of a page list.
 * Linux's header calls most of these words reserved, since only user space
 * fills them in, so they are not in the layouts. These are their byte offsets.
 */
enum {
	UMEM_CREATE_CQ_OFFSET = 0x50,
	UMEM_CREATE_CQ_ID = 0x58,
	UMEM_CQC_RECORD_ID = 0x04,
	UMEM_CREATE_QP_OFFSET = 0x100,
	UMEM_CREATE_QP_ID = 0x108,
	UMEM_QPC_RECORD_ID = 0xe4,
	UMEM_WQ_RECORD_ID = 0x28,
	UMEM_WQ_ID = 0x2c,
	UMEM_WQ_OFFSET = 0x30,
};

/* What these two give is a copy of the addresses, and outlives the umem. */
int soft_take_umem(struct soft_command *command, struct soft_memory *memory, const uint8_t *id,
		   const uint8_t *offset, uint64_t length);
/* Turns the offset of a doorbell record in a umem into its bus address. */
int soft_locate_record(struct soft_command *command, const uint8_t *id, uint64_t *record);

/* Joins a new queue to the share of its CQs, which it holds. False if either is missing. */
bool soft_queue_attach(struct soft_hca *hca, struct soft_queue *queue, enum soft_queue_kind kind,
		       uint32_t send_cqn, uint32_t receive_cqn);
/* Holds an RMP for it. False if there is none, or that serves another share. */
bool soft_queue_attach_rmp(struct soft_hca *hca, struct soft_queue *queue, uint32_t number);
void soft_queue_release(struct soft_hca *hca, struct soft_queue *queue);

/* Before making a queue: may return SOFT_STALLED. */
int soft_claim_pages(struct soft_command *command);
int soft_set_mtu(struct soft_command *command, uint32_t mtu);
/* Whether a context's MTU code is one that the port carries. */
bool soft_mtu_fits(const struct soft_hca *hca, uint32_t code);
/* Takes a QP that is being destroyed out of its multicast groups. */
void soft_leave_groups(struct soft_hca *hca, struct soft_qp *qp);
/* Fills in a group of the port's counters. False if it has no such group. */
bool soft_describe_port_counters(const struct soft_hca *hca, enum hw_port_counter_group which,
				 unsigned int priority, uint8_t *group);

#endif
