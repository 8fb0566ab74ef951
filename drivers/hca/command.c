/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command queue. The device's lock lets one command in at a time, and MANAGE_PAGES beside it.
 */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "deadline.h"
#include "hca.h"
#include "hw_barrier.h"
#include "trace.h"

#define COMMAND_TIMEOUT_MS 60000
#define ROUNDS_SPINNING 16
#define ROUNDS_YIELDING 256
#define SLEEP_MICROSECONDS 100
#define TRIES_TO_TAKE_AWAY 3

/* A command's input or output. What does not fit in the entry goes in a chain of mailboxes. */
struct message {
	uint8_t *bytes;
	size_t length;
	struct dma_buffer mailboxes;
};

int hca_commands_start(struct hca *hca)
{
	struct hca_command_queue *queue = &hca->commands;
	uint32_t revision = hca_read(hca, HW_REG_CMDIF_REVISION) >> 16;
	uint32_t geometry = hca_read(hca, HW_REG_CMDQ_ADDR_LOW);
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
	int error = hca_dma_alloc(&hca->dma, HW_PAGE_SIZE, &queue->page);

	if (error == 0)
		error = hca_dma_alloc(&hca->dma, HW_PAGE_SIZE, &queue->input_mailboxes);
	if (error == 0)
		error = hca_dma_alloc(&hca->dma, HW_PAGE_SIZE, &queue->output_mailboxes);
	if (error != 0)
		return error;
	queue->last_slot = (1u << log_slots) - 1;
	queue->sign_mailboxes = true;
	queue->timeout_ms = COMMAND_TIMEOUT_MS;
	hca_write(hca, HW_REG_CMDQ_ADDR_HIGH, queue->page.iova >> 32);
	hca_write(hca, HW_REG_CMDQ_ADDR_LOW, (uint32_t)queue->page.iova);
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
static int take_mailboxes(struct hca *hca, size_t bytes, const struct dma_buffer *kept,
			  struct dma_buffer *mailboxes)
{
	if (kept == NULL || bytes > kept->bytes)
		return hca_dma_alloc(&hca->dma, bytes, mailboxes);
	*mailboxes = (struct dma_buffer){ .address = kept->address, .iova = kept->iova };
	memset(mailboxes->address, 0, bytes);
	return 0;
}

static int chain_mailboxes(struct hca *hca, struct message *message, const struct dma_buffer *kept)
{
	size_t count = mailbox_count(message);

	if (count == 0)
		return 0;
	int error = take_mailboxes(hca, count * HW_MAILBOX_ALIGN, kept, &message->mailboxes);

	for (size_t i = 0; error == 0 && i < count; i++) {
		struct hw_mailbox *mailbox = mailbox_at(message, i);
		size_t length;
		const uint8_t *part = mailbox_part(message, i, &length);

		memcpy(mailbox->data, part, length);
		if (i + 1 < count)
			mailbox->next =
				htobe64(message->mailboxes.iova + (i + 1) * HW_MAILBOX_ALIGN);
		mailbox->block_number = htobe32(i);
		mailbox->token = hca->commands.token;
		if (hca->commands.sign_mailboxes) {
			mailbox->control_signature =
				hw_signature(RTE_PTR_ADD(mailbox, HW_MAILBOX_DATA_BYTES),
					     sizeof(*mailbox) - HW_MAILBOX_DATA_BYTES);
			mailbox->signature = hw_signature(mailbox, sizeof(*mailbox));
		}
	}
	return error;
}

static void read_output(const struct hw_cmd_entry *entry, const struct message *out)
{
	memcpy(out->bytes, entry->out, HW_CMD_INLINE_BYTES);
	for (size_t i = 0; i < mailbox_count(out); i++) {
		size_t length;
		uint8_t *part = mailbox_part(out, i, &length);

		memcpy(part, mailbox_at(out, i)->data, length);
	}
}

static struct hw_cmd_entry *post(struct hca *hca, unsigned int slot, const struct message *in,
				 const struct message *out)
{
	struct hw_cmd_entry *entry =
		RTE_PTR_ADD(hca->commands.page.address, slot << hca->commands.log_stride);

	*entry = (struct hw_cmd_entry){
		.type = HW_CMD_TYPE_PCIE,
		.in_length = htobe32(in->length),
		.in_mailbox = htobe64(in->mailboxes.iova),
		.out_mailbox = htobe64(out->mailboxes.iova),
		.out_length = htobe32(out->length),
		.token = hca->commands.token,
		.status_own = HW_CMD_OWNED_BY_DEVICE,
	};
	memcpy(entry->in, in->bytes, HW_CMD_INLINE_BYTES);
	entry->signature = hw_signature(entry, sizeof(*entry));
	hw_barrier_before_register();
	hca_write(hca, HW_REG_CMD_DOORBELL, 1u << slot);
	return entry;
}

void hca_wait_a_little(struct hca *hca, unsigned int round)
{
	for (unsigned int share = 0; share < hca->share_count; share++)
		hca->public.ops->progress(&hca->public, share);
	if (round >= ROUNDS_YIELDING)
		usleep(SLEEP_MICROSECONDS);
	else if (round >= ROUNDS_SPINNING)
		sched_yield();
}

static int await(struct hca *hca, const struct hw_cmd_entry *entry, uint16_t opcode)
{
	uint64_t deadline = deadline_in(hca->commands.timeout_ms);
	bool late = false;

	/* One more look after the deadline: it may be this thread that was held up. */
	for (unsigned int round = 0; hw_observe8(&entry->status_own) & HW_CMD_OWNED_BY_DEVICE;
	     round++) {
		if (late) {
			hca_fail(hca);
			return FAIL(ETIMEDOUT,
				    "%s did not answer %s in %u ms: close it and open it again",
				    hca->public.attr.name, hw_command_name(opcode),
				    hca->commands.timeout_ms);
		}
		late = deadline_passed(deadline);
		if (opcode != HW_CMD_MANAGE_PAGES)
			hca_events_poll(hca);
		if (round >= ROUNDS_YIELDING)
			hca_health_check(hca);
		if (hca->failed)
			return -ENODEV;
		hca_wait_a_little(hca, round);
	}
	return 0;
}

static int exchange(struct hca *hca, uint16_t opcode, const struct message *in,
		    const struct message *out)
{
	unsigned int slot = opcode == HW_CMD_MANAGE_PAGES ? hca->commands.last_slot : 0;
	const struct hw_cmd_entry *entry = post(hca, slot, in, out);
	int error = await(hca, entry, opcode);

	if (error == 0 && entry->status_own >> 1 != HW_DELIVERY_OK)
		error = FAIL(EIO, "%s did not reach the firmware: %s", hw_command_name(opcode),
			     hca_delivery_text(entry->status_own >> 1));
	if (error == 0)
		read_output(entry, out);
	if (hca->commands.trace != NULL)
		trace_command(hca->commands.trace, in->bytes, in->length,
			      error == 0 ? out->bytes : NULL, out->length);
	return error;
}

int hca_command_try(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, void *out,
		    size_t out_bytes)
{
	struct message input = { .bytes = in, .length = in_bytes };
	struct message output = { .bytes = out, .length = out_bytes };
	bool is_beside = opcode == HW_CMD_MANAGE_PAGES;

	memset(out, 0, out_bytes);
	if (hca->failed)
		return -ENODEV;
	HW_SET(cmd_in, in, opcode, opcode);
	hca->commands.token = hca->commands.token % UINT8_MAX + 1;
	int error = chain_mailboxes(hca, &input, is_beside ? NULL : &hca->commands.input_mailboxes);

	if (error == 0)
		error = chain_mailboxes(hca, &output,
					is_beside ? NULL : &hca->commands.output_mailboxes);
	if (error == 0)
		error = exchange(hca, opcode, &input, &output);
	hca_dma_free(&hca->dma, &input.mailboxes);
	hca_dma_free(&hca->dma, &output.mailboxes);
	return error != 0 ? error : -hca_status_errno(HW_GET(cmd_out, out, status));
}

static bool takes_away(uint16_t opcode)
{
	static const char *const verbs[] = { "DEALLOC_", "DELETE_", "DESTROY_", "DETACH_",
					     "DRAIN_" };

	for (size_t i = 0; i < RTE_DIM(verbs); i++) {
		if (strncmp(hw_command_name(opcode), verbs[i], strlen(verbs[i])) == 0)
			return true;
	}
	return false;
}

int hca_command(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, void *out,
		size_t out_bytes)
{
	if (hca->failed)
		return FAIL(ENODEV, "%s has failed: destroy its objects and close it",
			    hca->public.attr.name);
	unsigned int tries = 0;
	uint8_t status;
	int error;

	/* A caller that is undoing its own work has nobody to hand the object to, and would leak
	 * it. */
	do {
		error = hca_command_try(hca, opcode, in, in_bytes, out, out_bytes);
		status = HW_GET(cmd_out, out, status);
	} while (status != HW_STATUS_OK && ++tries < TRIES_TO_TAKE_AWAY && takes_away(opcode));
	if (status == HW_STATUS_OK)
		return error;
	return FAIL(-error, "%s refused %s: %s (status %#x, syndrome %#x)", hca->public.attr.name,
		    hw_command_name(opcode), hca_status_text(status), status,
		    (uint32_t)HW_GET(cmd_out, out, syndrome));
}

int hca_query_object(struct hca *hca, uint16_t opcode, uint32_t number, void *out, size_t out_bytes)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, object, number);
	return hca_command(hca, opcode, in, sizeof(in), out, out_bytes);
}

int hca_query(struct hca *hca, uint16_t opcode, uint16_t op_mod, void *out, size_t out_bytes)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	HW_SET(cmd_in, in, op_mod, op_mod);
	return hca_command(hca, opcode, in, sizeof(in), out, out_bytes);
}

int hca_order(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, uint32_t *number)
{
	uint8_t out[HW_SIZE(cmd_out)];
	int error = in == NULL ? hca_query(hca, opcode, 0, out, sizeof(out))
			       : hca_command(hca, opcode, in, in_bytes, out, sizeof(out));

	if (error == 0 && number != NULL)
		*number = HW_GET(cmd_out, out, object);
	return error;
}

int hca_create_queue(struct hca *hca, uint16_t opcode, const void *in, size_t in_bytes,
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
	int error = hca_order(hca, opcode, whole, bytes, number);

	free(whole);
	return error;
}

int hca_release(struct hca *hca, uint16_t opcode, uint32_t number)
{
	uint8_t in[HW_SIZE(cmd_in)] = { 0 };

	if (hca->failed)
		return 0;
	HW_SET(cmd_in, in, object, number);
	int error = hca_order(hca, opcode, in, sizeof(in), NULL);

	return hca->failed ? 0 : error;
}
