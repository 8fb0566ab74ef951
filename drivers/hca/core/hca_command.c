/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_command.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "deadline.h"
#include "hca_health.h"
#include "hw_barrier.h"
#include "trace.h"

#define COMMAND_TIMEOUT_MS 60000
#define ROUNDS_SPINNING 16
#define ROUNDS_YIELDING 256
#define SLEEP_MICROSECONDS 100
#define TRIES_TO_DESTROY 3

/* A command's input or output. What does not fit in the entry goes in a chain of mailboxes. */
struct message {
	uint8_t *bytes;
	size_t length;
	struct dma_buffer mailboxes;
};

/* The codes are those of cmd_status_to_err() and deliv_status_to_str() in Linux's core/cmd.c. */
static const struct status {
	int error;
	const char *text;
} statuses[] = {
	[HW_STATUS_OK] = { 0, "done" },
	[HW_STATUS_INTERNAL] = { EIO, "internal error" },
	[HW_STATUS_BAD_OPERATION] = { EOPNOTSUPP, "it does not have that operation" },
	[HW_STATUS_BAD_PARAMETER] = { EINVAL, "a parameter is bad" },
	[HW_STATUS_BAD_SYSTEM_STATE] = { EIO, "the device is in the wrong state" },
	[HW_STATUS_BAD_RESOURCE] = { EINVAL, "there is no such object" },
	[HW_STATUS_RESOURCE_BUSY] = { EBUSY, "the object is in use" },
	[HW_STATUS_NOT_READY] = { EAGAIN, "it is not ready; try again" },
	[HW_STATUS_LIMIT] = { ENOMEM, "that is over its limit; destroy some, or ask for less" },
	[HW_STATUS_BAD_RESOURCE_STATE] = { EINVAL, "the object is in the wrong state" },
	[HW_STATUS_BAD_INDEX] = { EINVAL, "an index is out of range" },
	[HW_STATUS_NO_RESOURCES] = { ENOMEM, "it has run out of memory or objects; destroy some" },
	[HW_STATUS_BAD_QP_STATE] = { EINVAL, "the QP is in another state; if ERROR, reset it" },
	[HW_STATUS_BAD_PACKET] = { EINVAL, "the management packet is bad" },
	[HW_STATUS_BAD_CQ_SIZE] = { EINVAL, "the CQ holds more entries than that" },
	[HW_STATUS_BAD_INPUT_LENGTH] = { EIO, "the input has the wrong length" },
	[HW_STATUS_BAD_OUTPUT_LENGTH] = { EIO, "the output has the wrong length" },
};

static struct status status_of(uint8_t code)
{
	return code < RTE_DIM(statuses) && statuses[code].text != NULL
		       ? statuses[code]
		       : (struct status){ EIO, "unknown status" };
}

const char *hca_status_text(uint8_t status)
{
	return status_of(status).text;
}

static const char *delivery_text(uint8_t delivery)
{
	static const char *const texts[] = {
		[HW_DELIVERY_SIGNATURE] = "bad signature",
		[HW_DELIVERY_TOKEN] = "bad token",
		[HW_DELIVERY_BLOCK_NUMBER] = "bad mailbox number",
		[HW_DELIVERY_OUT_POINTER] = "bad output mailbox address",
		[HW_DELIVERY_IN_POINTER] = "bad input mailbox address",
		[HW_DELIVERY_FIRMWARE] = "firmware error",
		[HW_DELIVERY_IN_LENGTH] = "bad input length",
		[HW_DELIVERY_OUT_LENGTH] = "bad output length",
		[HW_DELIVERY_RESERVED_SET] = "a reserved field is set",
		[HW_DELIVERY_BAD_TYPE] = "bad entry type",
	};

	return delivery < RTE_DIM(texts) && texts[delivery] != NULL ? texts[delivery]
								    : "unknown delivery status";
}

/* As mlx5_cmd_enable() in Linux's core/cmd.c. */
int hca_commands_start(struct hca_core *core)
{
	struct hca_command_queue *queue = &core->commands;
	uint32_t revision = hca_read(core, HW_REG_CMDIF_REVISION) >> 16;
	uint32_t geometry = hca_read(core, HW_REG_CMDQ_ADDR_LOW);
	uint32_t log_slots = geometry >> 4 & 0xf;

	queue->log_stride = geometry & 0xf;
	if (revision != HW_CMDIF_REVISION)
		return FAIL(ENOTSUP, "the firmware has command interface %u, and only %u is known",
			    revision, HW_CMDIF_REVISION);
	if (log_slots == 0 || 1u << log_slots > HW_CMD_SLOTS ||
	    1u << queue->log_stride < sizeof(struct hw_cmd_entry) ||
	    log_slots + queue->log_stride > HW_PAGE_SHIFT)
		return FAIL(EIO, "the firmware asks for a command queue of impossible shape %#x",
			    geometry & 0xff);
	int error = hca_dma_alloc(&core->dma, HW_PAGE_SIZE, &queue->page);

	if (error == 0)
		error = hca_dma_alloc(&core->dma, HW_PAGE_SIZE, &queue->input_mailboxes);
	if (error == 0)
		error = hca_dma_alloc(&core->dma, HW_PAGE_SIZE, &queue->output_mailboxes);
	if (error != 0)
		return error;
	queue->last_slot = (1u << log_slots) - 1;
	queue->sign_mailboxes = true;
	queue->timeout_ms = COMMAND_TIMEOUT_MS;
	hca_write(core, HW_REG_CMDQ_ADDR_HIGH, queue->page.iova >> 32);
	hca_write(core, HW_REG_CMDQ_ADDR_LOW, (uint32_t)queue->page.iova);
	return 0;
}

static size_t mailbox_count(const struct message *message)
{
	return (message->length - HW_CMD_INLINE_BYTES + HW_MAILBOX_DATA_BYTES - 1) /
	       HW_MAILBOX_DATA_BYTES;
}

static struct hw_mailbox *mailbox_at(const struct message *message, size_t index)
{
	return RTE_PTR_ADD(message->mailboxes.address, index * HW_MAILBOX_ALIGN);
}

/* The part of the message that belongs in a mailbox. */
static uint8_t *mailbox_part(const struct message *message, size_t index, size_t *length)
{
	size_t offset = HW_CMD_INLINE_BYTES + index * HW_MAILBOX_DATA_BYTES;

	*length = RTE_MIN(message->length - offset, (size_t)HW_MAILBOX_DATA_BYTES);
	return message->bytes + offset;
}

/* The kept ones belong to no slab as they are lent, so freeing them does nothing. */
static int chain_mailboxes(struct hca_core *core, struct message *message,
			   const struct dma_buffer *kept)
{
	size_t count = mailbox_count(message);
	size_t bytes = count * HW_MAILBOX_ALIGN;
	int error = 0;

	if (count == 0)
		return 0;
	if (kept == NULL || bytes > kept->bytes) {
		error = hca_dma_alloc(&core->dma, bytes, &message->mailboxes);
	} else {
		message->mailboxes =
			(struct dma_buffer){ .address = kept->address, .iova = kept->iova };
		memset(kept->address, 0, bytes);
	}
	for (size_t i = 0; error == 0 && i < count; i++) {
		struct hw_mailbox *mailbox = mailbox_at(message, i);
		size_t length;
		const uint8_t *part = mailbox_part(message, i, &length);

		memcpy(mailbox->data, part, length);
		if (i + 1 < count)
			mailbox->next =
				htobe64(message->mailboxes.iova + (i + 1) * HW_MAILBOX_ALIGN);
		mailbox->block_number = htobe32(i);
		mailbox->token = core->commands.token;
		if (core->commands.sign_mailboxes) {
			mailbox->control_signature =
				hw_signature(RTE_PTR_ADD(mailbox, HW_MAILBOX_DATA_BYTES),
					     sizeof(*mailbox) - HW_MAILBOX_DATA_BYTES);
			mailbox->signature = hw_signature(mailbox, sizeof(*mailbox));
		}
	}
	return error;
}

void hca_wait_a_little(struct hca_core *core, unsigned int round)
{
	for (unsigned int share = 0; share < core->share_count; share++)
		uar_progress(&core->shares[share].uar);
	if (round >= ROUNDS_YIELDING)
		usleep(SLEEP_MICROSECONDS);
	else if (round >= ROUNDS_SPINNING)
		sched_yield();
}

static int await(struct hca_core *core, const struct hw_cmd_entry *entry, uint16_t opcode)
{
	uint64_t deadline = deadline_in(core->commands.timeout_ms);
	bool late = false;

	/* One more look after the deadline: it may be this thread that was held up. */
	for (unsigned int round = 0; hw_observe8(&entry->status_own) & HW_CMD_OWNED_BY_DEVICE;
	     round++) {
		if (late) {
			hca_fail(core);
			return FAIL(ETIMEDOUT,
				    "%s did not answer %s in %u ms: close it and open it again",
				    core->name, hw_command_name(opcode), core->commands.timeout_ms);
		}
		late = deadline_passed(deadline);
		if (opcode != HW_CMD_MANAGE_PAGES)
			core->commands.poll_events(core);
		if (round >= ROUNDS_YIELDING)
			hca_health_check(core);
		if (core->failed)
			return -ENODEV;
		hca_wait_a_little(core, round);
	}
	return 0;
}

/* The entry and the doorbell are as cmd_work_handler() in Linux's core/cmd.c writes them. */
static int exchange(struct hca_core *core, uint16_t opcode, const struct message *in,
		    const struct message *out)
{
	unsigned int slot = opcode == HW_CMD_MANAGE_PAGES ? core->commands.last_slot : 0;
	struct hw_cmd_entry *entry =
		RTE_PTR_ADD(core->commands.page.address, slot << core->commands.log_stride);

	*entry = (struct hw_cmd_entry){
		.type = HW_CMD_TYPE_PCIE,
		.in_length = htobe32(in->length),
		.in_mailbox = htobe64(in->mailboxes.iova),
		.out_mailbox = htobe64(out->mailboxes.iova),
		.out_length = htobe32(out->length),
		.token = core->commands.token,
		.status_own = HW_CMD_OWNED_BY_DEVICE,
	};
	memcpy(entry->in, in->bytes, HW_CMD_INLINE_BYTES);
	entry->signature = hw_signature(entry, sizeof(*entry));
	hw_barrier_before_register();
	hca_write(core, HW_REG_CMD_DOORBELL, 1u << slot);
	int error = await(core, entry, opcode);

	if (error == 0 && entry->status_own >> 1 != HW_DELIVERY_OK)
		error = FAIL(EIO, "%s did not reach the firmware: %s", hw_command_name(opcode),
			     delivery_text(entry->status_own >> 1));
	if (error == 0)
		memcpy(out->bytes, entry->out, HW_CMD_INLINE_BYTES);
	for (size_t i = 0; error == 0 && i < mailbox_count(out); i++) {
		size_t length;
		uint8_t *part = mailbox_part(out, i, &length);

		memcpy(part, mailbox_at(out, i)->data, length);
	}
	if (core->commands.trace != NULL)
		trace_command(core->commands.trace, in->bytes, in->length,
			      error == 0 ? out->bytes : NULL, out->length);
	return error;
}

int hca_command_try(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
		    size_t out_bytes)
{
	struct message input = { .bytes = in, .length = in_bytes };
	struct message output = { .bytes = out, .length = out_bytes };
	bool is_beside = opcode == HW_CMD_MANAGE_PAGES;

	memset(out, 0, out_bytes);
	if (core->failed)
		return -ENODEV;
	HW_SET(cmd_in, in, opcode, opcode);
	core->commands.token = core->commands.token % UINT8_MAX + 1;
	int error =
		chain_mailboxes(core, &input, is_beside ? NULL : &core->commands.input_mailboxes);

	if (error == 0)
		error = chain_mailboxes(core, &output,
					is_beside ? NULL : &core->commands.output_mailboxes);
	if (error == 0)
		error = exchange(core, opcode, &input, &output);
	hca_dma_free(&core->dma, &input.mailboxes);
	hca_dma_free(&core->dma, &output.mailboxes);
	return error != 0 ? error : -status_of(HW_GET(cmd_out, out, status)).error;
}

static bool destroys(uint16_t opcode)
{
	static const char *const verbs[] = { "DEALLOC_", "DELETE_", "DESTROY_", "DETACH_",
					     "DRAIN_" };

	for (size_t i = 0; i < RTE_DIM(verbs); i++) {
		if (strncmp(hw_command_name(opcode), verbs[i], strlen(verbs[i])) == 0)
			return true;
	}
	return false;
}

int hca_command(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
		size_t out_bytes)
{
	if (core->failed)
		return FAIL(ENODEV, "%s has failed: destroy its objects and close it", core->name);
	unsigned int tries = 0;
	uint8_t status;
	int error;

	/* A caller that is undoing its own work could only leak the object, so try again. */
	do {
		error = hca_command_try(core, opcode, in, in_bytes, out, out_bytes);
		status = HW_GET(cmd_out, out, status);
	} while (status != HW_STATUS_OK && ++tries < TRIES_TO_DESTROY && destroys(opcode));
	if (status == HW_STATUS_OK)
		return error;
	return FAIL(-error, "%s refused %s: %s (status %#x, syndrome %#x)", core->name,
		    hw_command_name(opcode), hca_status_text(status), status,
		    (uint32_t)HW_GET(cmd_out, out, syndrome));
}

int hca_query_object(struct hca_core *core, uint16_t opcode, uint32_t number, void *out,
		     size_t out_bytes)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, object, number);
	return hca_command(core, opcode, in, sizeof(in), out, out_bytes);
}

int hca_query(struct hca_core *core, uint16_t opcode, uint16_t op_mod, void *out, size_t out_bytes)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, op_mod, op_mod);
	return hca_command(core, opcode, in, sizeof(in), out, out_bytes);
}

int hca_command_in(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes,
		   uint32_t *number)
{
	uint8_t out[HW_SIZE(cmd_out)];
	int error = in == NULL ? hca_query(core, opcode, 0, out, sizeof(out))
			       : hca_command(core, opcode, in, in_bytes, out, sizeof(out));

	if (error == 0 && number != NULL)
		*number = HW_GET(cmd_out, out, object);
	return error;
}

int hca_create_queue(struct hca_core *core, uint16_t opcode, const void *in, size_t in_bytes,
		     const struct dma_buffer *ring, uint32_t *number)
{
	size_t pages = ring->bytes / HW_PAGE_SIZE;
	size_t bytes = in_bytes + pages * sizeof(uint64_t);
	uint8_t *whole = malloc(bytes);

	if (whole == NULL)
		return FAIL(ENOMEM, "no memory to list the %zu pages of a queue", pages);
	memcpy(whole, in, in_bytes);
	for (size_t i = 0; i < pages; i++)
		hw_store_be64(whole + in_bytes + i * sizeof(uint64_t),
			      ring->iova + i * HW_PAGE_SIZE);
	int error = hca_command_in(core, opcode, whole, bytes, number);

	free(whole);
	return error;
}

int hca_command_object(struct hca_core *core, uint16_t opcode, uint32_t number)
{
	uint8_t out[HW_SIZE(cmd_out)];

	return hca_query_object(core, opcode, number, out, sizeof(out));
}

int hca_release_in(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes)
{
	int error = core->failed ? 0 : hca_command_in(core, opcode, in, in_bytes, NULL);

	return core->failed ? 0 : error;
}

int hca_release(struct hca_core *core, uint16_t opcode, uint32_t number)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, object, number);
	return hca_release_in(core, opcode, in, sizeof(in));
}
