/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/mkey.h"

#include <stdlib.h>

#include "device/command.h"

static void release_mkey(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct soft_mkey *mkey = (struct soft_mkey *)object;

	mkey->pd->users--;
	soft_memory_release(&mkey->memory);
}

static const struct soft_object_type mkey_type = { .name = "mkey", .release = release_mkey };

static uint32_t rights_of(const uint8_t *context)
{
	return (HW_GET(mkc, context, lr) ? SOFT_LOCAL_READ : 0) |
	       (HW_GET(mkc, context, lw) ? SOFT_LOCAL_WRITE : 0) |
	       (HW_GET(mkc, context, rr) ? SOFT_REMOTE_READ : 0) |
	       (HW_GET(mkc, context, rw) ? SOFT_REMOTE_WRITE : 0) |
	       (HW_GET(mkc, context, a) ? SOFT_REMOTE_ATOMIC : 0);
}

static int map_memory(struct soft_command *command, struct soft_mkey *mkey, const uint8_t *context)
{
	unsigned int mode =
		HW_GET(mkc, context, access_mode_4_2) << 2 | HW_GET(mkc, context, access_mode_1_0);
	unsigned int page_shift = HW_GET(mkc, context, log_page_size);
	bool everything = HW_GET(mkc, context, length64);

	mkey->start = everything ? 0 : HW_GET(mkc, context, start_addr);
	mkey->length = everything ? UINT64_MAX : HW_GET(mkc, context, len);
	if (mkey->start + mkey->length < mkey->start)
		return REFUSE(command, BAD_PARAMETER, "the range wraps round");
	if (mode == HW_MKEY_PHYSICAL) {
		soft_memory_init_run(&mkey->memory, &command->hca->host, mkey->start);
		return HW_STATUS_OK;
	}
	if (mode != HW_MKEY_PAGE_LIST || everything)
		return REFUSE(command, BAD_PARAMETER, "access mode %u is not implemented", mode);
	return soft_take_pages(command, &mkey->memory,
			       HW_AT(create_mkey_in, command->in, klm_pas_mtt), page_shift,
			       mkey->start & ((UINT64_C(1) << page_shift) - 1), mkey->length);
}

static int create_mkey(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_mkey_in, command->in, memory_key_mkey_entry);
	struct soft_object *pd = soft_find(command->hca, SOFT_PDS, HW_GET(mkc, context, pd));

	if (pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	if (HW_GET(mkc, context, free) || HW_GET(mkc, context, bsf_en) ||
	    HW_GET(mkc, context, qpn) != HW_MKEY_ANY_QP ||
	    HW_GET(create_mkey_in, command->in, mkey_umem_valid))
		return REFUSE(command, BAD_PARAMETER,
			      "free, bound, signature and umem keys are not "
			      "implemented");
	struct soft_mkey *mkey = calloc(1, sizeof(*mkey));

	if (mkey == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an mkey");
	int status = map_memory(command, mkey, context);

	if (status != HW_STATUS_OK) {
		free(mkey);
		return status;
	}
	mkey->object.type = &mkey_type;
	mkey->rights = rights_of(context);
	mkey->pd = pd;
	pd->users++;
	status = soft_publish(command, SOFT_MKEYS, &mkey->object);
	if (status == HW_STATUS_OK)
		mkey->key = mkey->object.number << 8 | HW_GET(mkc, context, mkey_7_0);
	return status;
}

static int destroy_mkey(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_MKEYS, &mkey_type);
}

const struct soft_command_entry soft_mkey_commands[] = {
	{ HW_CMD_CREATE_MKEY, SOFT_RUNNING, HW_SIZE(create_mkey_in), 0, create_mkey },
	{ HW_CMD_DESTROY_MKEY, SOFT_RUNNING, 0, 0, destroy_mkey },
	{ 0 },
};
