/* SPDX-License-Identifier: BSD-3-Clause */
/* The common steps of making and destroying objects, and the objects that need no others. */
#include <stdlib.h>

#include "cache_lines.h"
#include "command.h"
#include "hw_regs.h"

#define RECORD_BYTES 8u

void *soft_find(struct soft_hca *hca, const struct soft_object_type *type, uint32_t number)
{
	struct soft_object *object = soft_table_find(soft_table_of(hca, type), number);

	return object != NULL && object->type == type ? object : NULL;
}

void *soft_hold(struct soft_hca *hca, const struct soft_object_type *type, uint32_t number)
{
	void *object = soft_find(hca, type, number);

	soft_count_users(object, 1);
	return object;
}

int soft_make(struct soft_command *command, const struct soft_object_type *type, size_t more_bytes)
{
	struct soft_table *table = soft_table_of(command->hca, type);
	int status = type->takes_pages ? soft_claim_pages(command) : HW_STATUS_OK;

	if (status != HW_STATUS_OK)
		return status;
	struct soft_object *object = type->has_share ? allocate_cache_lines(type->bytes)
						     : calloc(1, type->bytes + more_bytes);

	if (object == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for a new %s", type->name);
	if (soft_table_is_crowded(table))
		soft_stop_all_shares(command->hca);
	if (!soft_table_number(table, object)) {
		free(object);
		return REFUSE(command, LIMIT, "every %s is in use", type->name);
	}
	object->type = type;
	command->object = object;
	return HW_STATUS_OK;
}

int soft_publish(struct soft_command *command, int status)
{
	struct soft_object *object = command->object;

	if (status == HW_STATUS_OK) {
		soft_table_insert(soft_table_of(command->hca, object->type), object);
		HW_SET(cmd_out, command->out, object, object->number);
		return status;
	}
	if (object->type->release != NULL)
		object->type->release(command->hca, object);
	free(object);
	return status;
}

int soft_destroy(struct soft_command *command)
{
	struct soft_object *object = command->object;

	if (object->users != 0)
		return REFUSE(command, RESOURCE_BUSY, "%u objects use %s %#x", object->users,
			      object->type->name, object->number);
	soft_destroy_object(command->hca, object);
	return HW_STATUS_OK;
}

bool soft_queue_attach(struct soft_hca *hca, struct soft_queue *queue, enum soft_queue_kind kind,
		       uint32_t send_cqn, uint32_t receive_cqn)
{
	queue->kind = kind;
	queue->queues = &hca->queues;
	queue->sq.cq = soft_hold(hca, &soft_cq_type, send_cqn);
	queue->rq.cq = soft_hold(hca, &soft_cq_type, receive_cqn);
	if (queue->sq.cq == NULL || queue->rq.cq == NULL)
		return false;
	queue->share = queue->sq.cq->share;
	return true;
}

bool soft_queue_attach_rmp(struct soft_hca *hca, struct soft_queue *queue, uint32_t number)
{
	struct soft_srq *srq = soft_find(hca, &soft_rmp_type, number);

	if (srq == NULL || (srq->object.users != 0 && srq->share != queue->share))
		return false;
	if (srq->object.users++ == 0)
		srq->share = queue->share;
	queue->rq.srq = number;
	return true;
}

void soft_queue_release(struct soft_hca *hca, struct soft_queue *queue)
{
	soft_queue_halt(queue);
	soft_count_users(queue->pd, -1);
	soft_count_users(queue->uar, -1);
	soft_count_users(queue->sq.cq, -1);
	soft_count_users(queue->rq.cq, -1);
	/* An XRC QP names a queue only for one message. */
	soft_count_users(queue->xrcd != NULL ? queue->xrcd
					     : soft_find(hca, &soft_rmp_type, queue->rq.srq),
			 -1);
	soft_memory_release(&queue->memory);
}

int soft_take_pages(struct soft_command *command, struct soft_memory *memory, const uint8_t *list,
		    unsigned int page_shift, uint64_t offset, uint64_t length)
{
	size_t count = (size_t)(command->in + command->in_length - list) / sizeof(uint64_t);

	switch (soft_memory_init_pages(memory, &command->hca->queues.keys.host, list, count,
				       page_shift, offset, length)) {
	case SOFT_MEMORY_OK:
		return HW_STATUS_OK;
	case SOFT_MEMORY_BAD_LIST:
		return REFUSE(command, BAD_PARAMETER, "%zu pages of 2^%u bytes do not cover it",
			      count, page_shift);
	default:
		return REFUSE(command, NO_RESOURCES, "no memory for its page list");
	}
}

int soft_take_queue_pages(struct soft_command *command, struct soft_memory *memory,
			  const uint8_t *list, unsigned int log_page_size, unsigned int page_offset,
			  uint64_t length)
{
	unsigned int page_shift = HW_PAGE_SHIFT + log_page_size;

	/* The offset is in 64ths of a page. */
	return soft_take_pages(command, memory, list, page_shift,
			       (uint64_t)page_offset << (page_shift - 6), length);
}

struct umem {
	struct soft_object object;
	unsigned int page_shift;
	uint32_t start; /* in the first page */
	size_t page_count;
	uint8_t pages[]; /* as the driver listed them */
};

static const struct soft_object_type umem_type = { SOFT_TYPE("umem", umems, struct umem) };

static int take_range(struct soft_command *command, struct soft_memory *memory, uint32_t id,
		      uint64_t offset, uint64_t length)
{
	const struct umem *umem = soft_find(command->hca, &umem_type, id);

	if (umem == NULL)
		return REFUSE(command, BAD_RESOURCE, "there is no umem %#x", id);
	if (offset > UINT64_MAX - umem->start)
		return REFUSE(command, BAD_PARAMETER, "its offset is outside umem %#x", id);
	offset += umem->start;
	size_t skipped = RTE_MIN(offset >> umem->page_shift, umem->page_count);

	switch (soft_memory_init_pages(memory, &command->hca->queues.keys.host,
				       umem->pages + skipped * sizeof(uint64_t),
				       umem->page_count - skipped, umem->page_shift,
				       offset & ((UINT64_C(1) << umem->page_shift) - 1), length)) {
	case SOFT_MEMORY_OK:
		return HW_STATUS_OK;
	case SOFT_MEMORY_BAD_LIST:
		return REFUSE(command, BAD_PARAMETER, "umem %#x does not cover it", id);
	default:
		return REFUSE(command, NO_RESOURCES, "no memory for its page list");
	}
}

int soft_take_umem(struct soft_command *command, struct soft_memory *memory, const uint8_t *id,
		   const uint8_t *offset, uint64_t length)
{
	int status = take_range(command, memory, hw_load_be32(id), hw_load_be64(offset), length);

	if (status != HW_STATUS_OK || memory->base % HW_BLOCK_BYTES == 0)
		return status;
	soft_memory_release(memory);
	return REFUSE(command, BAD_PARAMETER, "its ring does not start on a cache line");
}

int soft_locate_record(struct soft_command *command, const uint8_t *id, uint64_t *record)
{
	struct soft_memory memory;
	int status = take_range(command, &memory, hw_load_be32(id), *record, RECORD_BYTES);

	if (status != HW_STATUS_OK)
		return status;
	*record = memory.base;
	soft_memory_release(&memory);
	/* An aligned record lies in one page, so that its base is a bus address. */
	if (*record % RECORD_BYTES != 0)
		return REFUSE(command, BAD_PARAMETER, "its doorbell record is not aligned");
	return HW_STATUS_OK;
}

static int create_umem(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_umem_in, command->in, umem);
	uint64_t count = HW_GET(umem, context, num_of_mtt);

	if (count == 0 || count > (command->in_length - HW_SIZE(create_umem_in)) / sizeof(uint64_t))
		return REFUSE(command, BAD_INPUT_LENGTH,
			      "the list is empty, or shorter than its count");
	int status = soft_make(command, &umem_type, count * sizeof(uint64_t));
	struct umem *umem = command->object;

	if (status != HW_STATUS_OK)
		return status;
	umem->page_shift = HW_PAGE_SHIFT + HW_GET(umem, context, log_page_size);
	umem->start = HW_GET(umem, context, page_offset);
	umem->page_count = count;
	memcpy(umem->pages, HW_AT(umem, context, mtt), count * sizeof(uint64_t));
	return soft_publish(command, HW_STATUS_OK);
}

/* These are nothing but a number. */
#define PLAIN(text, member) SOFT_TYPE(text, member, struct soft_object)

const struct soft_object_type soft_pd_type = { PLAIN("PD", queues.keys.pds) };
const struct soft_object_type soft_uar_type = { PLAIN("UAR", uars) };
const struct soft_object_type soft_xrcd_type = { PLAIN("XRC domain", xrcds) };
const struct soft_object_type soft_transport_domain_type = { PLAIN("transport domain",
								   transport_domains) };
/*
 * Objects have no owners here, so a user context may only read capabilities, and there is just one.
 * Linux takes it for the queries of all programs, which then open the device without DevX.
 */
const struct soft_object_type soft_user_context_type = { PLAIN("user context", user_contexts) };

const struct soft_command_entry soft_object_commands[] = {
	{ HW_CMD_ALLOC_PD, .makes = &soft_pd_type },
	{ HW_CMD_DEALLOC_PD, .run = soft_destroy, .names = &soft_pd_type },
	{ HW_CMD_ALLOC_UAR, .makes = &soft_uar_type },
	{ HW_CMD_DEALLOC_UAR, .run = soft_destroy, .names = &soft_uar_type },
	{ HW_CMD_ALLOC_XRCD, .makes = &soft_xrcd_type },
	{ HW_CMD_DEALLOC_XRCD, .run = soft_destroy, .names = &soft_xrcd_type },
	{ HW_CMD_ALLOC_TRANSPORT_DOMAIN, .makes = &soft_transport_domain_type },
	{ HW_CMD_DEALLOC_TRANSPORT_DOMAIN, .run = soft_destroy,
	  .names = &soft_transport_domain_type },
	{ HW_CMD_CREATE_UCTX, .makes = &soft_user_context_type },
	{ HW_CMD_DESTROY_UCTX, .run = soft_destroy, .names = &soft_user_context_type },
	{ HW_CMD_CREATE_UMEM, .run = create_umem, .in = HW_SIZE(create_umem_in) },
	{ HW_CMD_DESTROY_UMEM, .run = soft_destroy, .names = &umem_type },
	{ 0 },
};
