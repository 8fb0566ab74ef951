/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying memory keys. */
#include <errno.h>
#include <stdlib.h>

#include "command.h"
#include "hw_regs.h"
#include "syncer.h"

#define MAX_LIST_SEGMENTS (1u << 24)
#define MAX_PARTS (1u << 16) /* as log_max_klm_list_size says */

static void release_mkey(struct soft_hca *hca __rte_unused, void *object)
{
	struct soft_mkey *mkey = object;

	soft_count_users(mkey->pd, -1);
	syncer_destroy(mkey->syncer);
	if (mkey->pages == NULL)
		soft_memory_release(&mkey->memory);
	free(mkey->pages);
	free(mkey->parts);
}

static const struct soft_object_type mkey_type = {
	SOFT_TYPE("mkey", queues.keys.mkeys, struct soft_mkey), .release = release_mkey
};

/* A list that stays as the driver wrote it, because a UMR may change it or it names other keys. */
static int keep_list(struct soft_command *command, struct soft_mkey *mkey)
{
	const uint8_t *list = HW_AT(create_mkey_in, command->in, klm_pas_mtt);
	uint32_t given = (command->in_length - HW_SIZE(create_mkey_in)) / HW_SEGMENT_BYTES;
	uint32_t room = HW_GET(mkc, mkey->context, translations_octword_size);

	if (room > (soft_mkey_mode(mkey) == HW_MKEY_INDIRECT ? MAX_PARTS : MAX_LIST_SEGMENTS))
		return REFUSE(command, BAD_PARAMETER, "its list is too long");
	void *entries = calloc(room + 1, HW_SEGMENT_BYTES);

	if (entries == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an mkey's list");
	mkey->list_segments = room;
	if (soft_mkey_mode(mkey) == HW_MKEY_INDIRECT)
		mkey->parts = entries;
	else
		mkey->pages = entries;
	for (uint32_t i = 0; i < RTE_MIN(given, room); i++)
		soft_mkey_set_list(mkey, i, list + i * HW_SEGMENT_BYTES);
	return HW_STATUS_OK;
}

static int map_memory(struct soft_command *command, struct soft_mkey *mkey)
{
	const uint8_t *context = mkey->context;
	unsigned int mode = soft_mkey_mode(mkey);
	unsigned int page_shift = HW_GET(mkc, context, log_page_size);

	if (mode == HW_MKEY_PHYSICAL)
		return HW_STATUS_OK;
	if (mode > HW_MKEY_INDIRECT || HW_GET(mkc, context, length64))
		return REFUSE(command, BAD_PARAMETER, "access mode %u is not implemented", mode);
	if (mode == HW_MKEY_INDIRECT || HW_GET(mkc, context, umr_en))
		return keep_list(command, mkey);
	int status = soft_take_pages(command, &mkey->memory,
				     HW_AT(create_mkey_in, command->in, klm_pas_mtt), page_shift,
				     HW_GET(mkc, context, start_addr) % RTE_BIT64(page_shift),
				     HW_GET(mkc, context, len));

	if (status == HW_STATUS_OK && mkey->memory.direct)
		access_init_region(&mkey->access, mkey->memory.base, HW_GET(mkc, context, len));
	return status;
}

static int create_mkey(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_mkey_in, command->in, memory_key_mkey_entry);
	struct soft_mkey *mkey = command->object;

	memcpy(mkey->context, context, sizeof(mkey->context));
	access_init(&mkey->access);
	mkey->keys = &command->hca->queues.keys;
	mkey->pd = soft_hold(command->hca, &soft_pd_type, HW_GET(mkc, context, pd));
	if (mkey->pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	if (HW_GET(mkc, context, bsf_en) || HW_GET(create_mkey_in, command->in, mkey_umem_valid))
		return REFUSE(command, BAD_PARAMETER,
			      "signature and umem keys are not implemented");
	int status = map_memory(command, mkey);

	if (status != HW_STATUS_OK)
		return status;
	mkey->is_volatile =
		command->hca->engines.count > 1 &&
		(HW_GET(mkc, mkey->context, umr_en) || HW_GET(mkc, mkey->context, en_rinval));
	if (!soft_mkey_apply_context(mkey, mkey->list_segments))
		return REFUSE(command, BAD_PARAMETER,
			      "its range wraps round, or its pages are too small");
	if (mkey->context[HW_EXTENSION_MKEY_FLUSH_BYTE] != 0 &&
	    !command->hca->queues.has_extensions)
		return REFUSE(command, BAD_PARAMETER, "profile=connectx has no flush rights");
	if (!((mkey->rights | mkey->volatile_rights) & SOFT_FLUSH_PERSISTENCE))
		return HW_STATUS_OK;
	const char *obstacle = "it is not a range of the device's own process";

	errno = 0;
	if (mkey->memory.direct)
		mkey->syncer = syncer_create((void *)(uintptr_t)mkey->memory.base, mkey->length,
					     &obstacle);
	if (mkey->syncer == NULL && (errno == ENOMEM || errno == EMFILE || errno == ENFILE))
		return REFUSE(command, NO_RESOURCES, "its storage cannot be examined: %s",
			      obstacle);
	if (mkey->syncer == NULL)
		return REFUSE(command, BAD_RESOURCE_STATE, "the memory cannot persist: %s",
			      obstacle);
	return HW_STATUS_OK;
}

static int set_rights(struct soft_command *command)
{
	struct soft_mkey *mkey =
		soft_find(command->hca, &mkey_type, HW_GET(cmd_in, command->in, object));
	const uint8_t *given = command->in + HW_SIZE(cmd_in);

	if (!command->hca->queues.has_extensions)
		return REFUSE(command, BAD_OPERATION, "profile=connectx turns the extensions off");
	if (mkey == NULL || soft_mkey_mode(mkey) != HW_MKEY_PAGE_LIST ||
	    HW_GET(mkc, mkey->context, umr_en))
		return REFUSE(command, BAD_RESOURCE, "it names no region with fixed pages");
	HW_SET(mkc, mkey->context, rr, HW_GET(mkc, given, rr));
	HW_SET(mkc, mkey->context, rw, HW_GET(mkc, given, rw));
	HW_SET(mkc, mkey->context, a, HW_GET(mkc, given, a));
	soft_mkey_apply_context(mkey, 0);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_mkey_commands[] = {
	{ HW_CMD_CREATE_MKEY, .run = create_mkey, .in = HW_SIZE(create_mkey_in),
	  .makes = &mkey_type },
	{ HW_CMD_DESTROY_MKEY, .run = soft_destroy, .names = &mkey_type },
	{ HW_CMD_EXTENSION_SET_MKEY_RIGHTS, .run = set_rights,
	  .in = HW_SIZE(cmd_in) + HW_SIZE(mkc) },
	{ 0 },
};
