/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command queue: fetching a command, finding its handler and delivering the answer. The other
 * end of it is Linux's drivers/net/ethernet/mellanox/mlx5/core/cmd.c.
 */
#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <isa-l/crc.h>

#include "hw_barrier.h"
#include "log.h"
#include "qp.h"
#include "trace.h"

#define MAX_MESSAGE_BYTES (64u << 20)
/* A message up to this long needs no memory, so a driver can always destroy what it has made. */
#define SHORT_MESSAGE_BYTES 2048u

/* How an object that has a share begins. */
struct owned {
	struct soft_object object;
	struct soft_share *share;
};

static_assert(offsetof(struct soft_queue, share) == offsetof(struct owned, share) &&
		      offsetof(struct soft_cq, share) == offsetof(struct owned, share) &&
		      offsetof(struct soft_srq, share) == offsetof(struct owned, share),
	      "the share follows the object");

static const struct soft_command_entry *const command_lists[] = {
	soft_qp_commands,         soft_qp_state_commands, soft_mkey_commands,
	soft_cq_commands,         soft_object_commands,   soft_counter_commands,
	soft_port_commands,       soft_cap_commands,      soft_setup_commands,
	soft_srq_commands,        soft_vport_commands,    soft_wq_commands,
	soft_tir_commands,        soft_flow_commands,     soft_datagram_commands,
	soft_congestion_commands,
};

void soft_explain(struct soft_command *command, const char *format, ...)
{
	uint32_t syndrome = crc32_gzip_refl(0, (const uint8_t *)format, strlen(format)) & 0xffffff;
	char reason[256];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	/* Not a warning: drivers probe, and a guest must not be able to flood the log. */
	LOG_INFO_LINE("the software HCA refuses command %#x with syndrome %#x: %s", command->opcode,
		      syndrome, reason);
	HW_SET(cmd_out, command->out, syndrome, syndrome);
}

static bool is_permitted(const struct soft_command *command)
{
	uint16_t uid = HW_GET(cmd_in, command->in, uid);

	return uid == 0 || uid == HW_UID_SHARED ||
	       (command->opcode == HW_CMD_QUERY_HCA_CAP &&
		soft_find(command->hca, &soft_user_context_type, uid) != NULL);
}

static void stop_share_of(struct soft_hca *hca, const struct owned *owned)
{
	const struct soft_qp *qp = (const struct soft_qp *)owned;

	/* Every share looks at QP 1, an RSS parent and a member of a multicast group. */
	if (owned->object.type == &soft_qp_type &&
	    (owned->object.number == hca->roce.qp1 || qp->rss != NULL || qp->groups > 0))
		soft_stop_all_shares(hca);
	/* An unused RMP has no share, but a lone share can find it, and has no RCU to wait for. */
	soft_stop_share(hca, owned->share != NULL ? owned->share : soft_hca_share(hca, 0));
}

static int run(struct soft_command *command, const struct soft_command_entry *entry)
{
	const struct soft_object_type *type = entry->makes != NULL ? entry->makes : entry->names;
	const uint32_t number = HW_GET(cmd_in, command->in, object);

	if (type == NULL || !type->has_share)
		soft_stop_all_shares(command->hca);
	if (entry->makes != NULL) {
		int status = soft_make(command, type, 0);

		return status != HW_STATUS_OK
			       ? status
			       : soft_publish(command,
					      entry->run != NULL ? entry->run(command) : status);
	}
	if (entry->names != NULL) {
		command->object = soft_find(command->hca, type, number);
		if (command->object == NULL)
			return REFUSE(command, BAD_RESOURCE, "there is no %s %#x", type->name,
				      number);
		if (type->has_share)
			stop_share_of(command->hca, command->object);
	}
	return entry->run(command);
}

static int check_and_handle(struct soft_command *command, const struct soft_command_entry *entry)
{
	if (!is_permitted(command))
		return REFUSE(command, BAD_PARAMETER,
			      "its user context does not exist, or may only read capabilities");
	if (command->hca->function.phase < entry->earliest)
		return REFUSE(command, BAD_SYSTEM_STATE, "it must come after %s",
			      entry->earliest == SOFT_RUNNING ? "INIT_HCA" : "ENABLE_HCA");
	if (command->in_length < entry->in)
		return REFUSE(command, BAD_INPUT_LENGTH, "it takes %u bytes", entry->in);
	if (command->out_length < entry->out)
		return REFUSE(command, BAD_OUTPUT_LENGTH, "it gives %u bytes", entry->out);
	int status = command->hca->profile.is_strict ? soft_check_strictly(command) : HW_STATUS_OK;

	return status != HW_STATUS_OK ? status : run(command, entry);
}

static int dispatch(struct soft_command *command)
{
	command->opcode = HW_GET(cmd_in, command->in, opcode);
	command->modifier = HW_GET(cmd_in, command->in, op_mod);
	const struct soft_refusal *refusal =
		soft_find_refusal(&command->hca->profile.refusals, command->in, command->in_length);

	if (refusal != NULL) {
		soft_explain(command, "the card did so in line %u of its report", refusal->line);
		HW_SET(cmd_out, command->out, syndrome, refusal->syndrome);
		return refusal->status;
	}
	for (size_t i = 0; i < RTE_DIM(command_lists); i++) {
		for (const struct soft_command_entry *entry = command_lists[i]; entry->opcode != 0;
		     entry++) {
			if (entry->opcode == command->opcode)
				return check_and_handle(command, entry);
		}
	}
	return REFUSE(command, BAD_OPERATION, "it is not implemented");
}

enum transfer { FETCH_INPUT, CHECK_OUTPUT, STORE_OUTPUT };

/* Walks the mailboxes that hold a message past its inline bytes. */
static enum hw_delivery walk_mailboxes(const struct soft_host *host,
				       const struct hw_cmd_entry *entry, enum transfer transfer,
				       uint8_t *message, uint32_t length)
{
	bool input = transfer == FETCH_INPUT;
	uint64_t address = rte_be_to_cpu_64(input ? entry->in_mailbox : entry->out_mailbox);
	uint32_t block = 0;

	for (uint32_t at = HW_CMD_INLINE_BYTES; at < length; at += HW_MAILBOX_DATA_BYTES) {
		struct hw_mailbox *mailbox = soft_dma_at(host, address, sizeof(*mailbox), !input);
		uint32_t bytes = RTE_MIN(length - at, (uint32_t)HW_MAILBOX_DATA_BYTES);

		if (mailbox == NULL || address % HW_MAILBOX_ALIGN != 0)
			return input ? HW_DELIVERY_IN_POINTER : HW_DELIVERY_OUT_POINTER;
		if (mailbox->token != entry->token)
			return HW_DELIVERY_TOKEN;
		if (rte_be_to_cpu_32(mailbox->block_number) != block++)
			return HW_DELIVERY_BLOCK_NUMBER;
		if (input)
			memcpy(message + at, mailbox->data, bytes);
		else if (transfer == STORE_OUTPUT)
			memcpy(mailbox->data, message + at, bytes);
		address = rte_be_to_cpu_64(mailbox->next);
	}
	return HW_DELIVERY_OK;
}

/* Returns an enum hw_delivery, or SOFT_STALLED. */
static int exchange(struct soft_command *command, struct hw_cmd_entry *entry, uint8_t *in)
{
	const struct soft_host *host = &command->hca->queues.keys.host;
	enum hw_delivery delivery;

	memcpy(in, entry->in, RTE_MIN(command->in_length, (uint32_t)HW_CMD_INLINE_BYTES));
	delivery = walk_mailboxes(host, entry, FETCH_INPUT, in, command->in_length);
	if (delivery == HW_DELIVERY_OK)
		delivery = walk_mailboxes(host, entry, CHECK_OUTPUT, NULL, command->out_length);
	if (delivery != HW_DELIVERY_OK)
		return delivery;
	int status = dispatch(command);

	if (status == SOFT_STALLED)
		return SOFT_STALLED;
	HW_SET(cmd_out, command->out, status, status);
	if (command->hca->trace != NULL)
		trace_command(command->hca->trace, in, command->in_length, command->out,
			      command->out_length);
	memcpy(entry->out, command->out, HW_CMD_INLINE_BYTES);
	return walk_mailboxes(host, entry, STORE_OUTPUT, command->out, command->out_length);
}

struct message {
	uint8_t *allocated;
	_Alignas(uint64_t) uint8_t room[SHORT_MESSAGE_BYTES];
};

/* A short one ends where its room does, so that a sanitizer sees an overrun. */
static uint8_t *take_message(struct message *message, uint32_t length)
{
	size_t bytes =
		RTE_ALIGN_CEIL(RTE_MAX(length, (uint32_t)HW_CMD_INLINE_BYTES), sizeof(uint64_t));

	message->allocated = length > SHORT_MESSAGE_BYTES ? calloc(1, length) : NULL;
	if (length > SHORT_MESSAGE_BYTES)
		return message->allocated;
	return memset(message->room + SHORT_MESSAGE_BYTES - bytes, 0, bytes);
}

static int execute(struct soft_hca *hca, struct hw_cmd_entry *entry)
{
	struct soft_command command = { .hca = hca,
					.in_length = rte_be_to_cpu_32(entry->in_length),
					.out_length = rte_be_to_cpu_32(entry->out_length) };

	if (entry->type != HW_CMD_TYPE_PCIE)
		return HW_DELIVERY_BAD_TYPE;
	if (command.in_length < 8 || command.in_length > MAX_MESSAGE_BYTES)
		return HW_DELIVERY_IN_LENGTH;
	if (command.out_length < 8 || command.out_length > MAX_MESSAGE_BYTES)
		return HW_DELIVERY_OUT_LENGTH;
	struct message input, output;
	uint8_t *in = take_message(&input, command.in_length);

	command.in = in;
	command.out = take_message(&output, command.out_length);
	int result = in != NULL && command.out != NULL ? exchange(&command, entry, in)
						       : HW_DELIVERY_FIRMWARE;

	free(input.allocated);
	free(output.allocated);
	return result;
}

static void run_slot(struct soft_hca *hca, unsigned int slot)
{
	struct soft_function *function = &hca->function;
	uint64_t queue = (uint64_t)function->command_queue_high << 32 | function->command_queue_low;
	struct hw_cmd_entry *shared = soft_dma_at(
		&hca->queues.keys.host, queue + slot * sizeof(*shared), sizeof(*shared), true);

	function->stalled_commands &= ~(1U << slot);
	if (queue == 0 || shared == NULL ||
	    !(hw_observe8(&shared->status_own) & HW_CMD_OWNED_BY_DEVICE))
		return;
	/* The command that makes the EQ is not reported on it. */
	bool wants_event = soft_event_is_wanted(&hca->queues, HW_EVENT_COMMAND);
	struct hw_cmd_entry entry = *shared;
	int result = execute(hca, &entry);

	if (result == SOFT_STALLED) {
		function->stalled_commands |= 1U << slot;
		return;
	}
	entry.status_own = result << 1;
	entry.signature = 0;
	memcpy(shared->out, entry.out, sizeof(entry.out));
	shared->signature = hw_signature(&entry, sizeof(entry));
	hw_publish8(&shared->status_own, entry.status_own);
	if (wants_event)
		soft_event_raise(&hca->queues,
				 &(struct hw_eqe){ .type = HW_EVENT_COMMAND,
						   .command.slots = rte_cpu_to_be_32(1U << slot) });
}

static void run_slots(struct soft_hca *hca, uint32_t slots)
{
	for (; slots != 0; slots &= slots - 1)
		run_slot(hca, __builtin_ctz(slots));
}

void soft_run_commands(struct soft_hca *hca, uint32_t slots)
{
	run_slots(hca, slots);
	if (!hca->function.pages.requested)
		run_slots(hca, hca->function.stalled_commands);
}
