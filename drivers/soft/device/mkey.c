/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/mkey.h"

#include <errno.h>
#include <stdlib.h>

#include "device/command.h"
#include "device/syncer.h"
#include "hw_regs.h"

#define MAX_LIST_SEGMENTS (1u << 24)
#define MAX_PARTS (1u << 16) /* as log_max_klm_list_size says */
#define PAGES_PER_SEGMENT 2u
/* A request that changes little must not cost a walk of a long list. */
#define PAGES_ALWAYS_SCANNED 512u

static unsigned int mode_of(const uint8_t *context)
{
	return HW_GET(mkc, context, access_mode_4_2) << 2 | HW_GET(mkc, context, access_mode_1_0);
}

static uint32_t rights_of(const uint8_t *context)
{
	return (HW_GET(mkc, context, lr) ? SOFT_LOCAL_READ : 0) |
	       (HW_GET(mkc, context, lw) ? SOFT_LOCAL_WRITE : 0) |
	       (HW_GET(mkc, context, rr) ? SOFT_REMOTE_READ : 0) |
	       (HW_GET(mkc, context, rw) ? SOFT_REMOTE_WRITE : 0) |
	       (HW_GET(mkc, context, a) ? SOFT_REMOTE_ATOMIC : 0) |
	       soft_flush_rights(context[HW_EXTENSION_MKEY_FLUSH_BYTE]);
}

static uint64_t offset_in_page(uint64_t address, unsigned int page_shift)
{
	return address & ((UINT64_C(1) << page_shift) - 1);
}

const struct soft_mkey *soft_mkey_check_guarded(struct soft_mkey *mkey, uint32_t key,
						const struct soft_object *pd, uint32_t rights,
						uint64_t address, uint64_t length)
{
	return mkey->guard.is_on && (mkey_guard_use(mkey) & rights) == rights &&
			       soft_mkey_covers(mkey, key, pd, address, length)
		       ? mkey
		       : NULL;
}

bool soft_mkey_apply_context(struct soft_mkey *mkey, uint32_t new_segments)
{
	const uint8_t *context = mkey->context;
	bool everything = HW_GET(mkc, context, length64);
	unsigned int page_shift = HW_GET(mkc, context, log_page_size);

	if (!mkey->guard.is_on)
		mkey->rights = 0;
	mkey->key = mkey->object.number << 8 | HW_GET(mkc, context, mkey_7_0);
	mkey->qpn = HW_GET(mkc, context, qpn);
	mkey->start = everything ? 0 : HW_GET(mkc, context, start_addr);
	mkey->length = everything ? UINT64_MAX : HW_GET(mkc, context, len);
	if (HW_GET(mkc, context, free))
		return true;
	if (mkey->start + mkey->length < mkey->start)
		return false;
	if (mode_of(context) == HW_MKEY_PHYSICAL) {
		soft_memory_init_run(&mkey->memory, &mkey->hca->host, mkey->start);
	} else if (mode_of(context) == HW_MKEY_PAGE_LIST && HW_GET(mkc, context, umr_en)) {
		if (page_shift < HW_PAGE_SHIFT)
			return false;
		soft_memory_borrow_pages(
			&mkey->memory, &mkey->hca->host, mkey->pages,
			mkey->list_segments * PAGES_PER_SEGMENT, page_shift,
			offset_in_page(mkey->start, page_shift), mkey->length,
			RTE_MAX(new_segments * PAGES_PER_SEGMENT, PAGES_ALWAYS_SCANNED));
	}
	mkey->driver_may_fill = mkey->parts == NULL && !HW_GET(mkc, context, en_rinval) &&
				!(mkey->memory.direct && mkey->memory.base != mkey->start) &&
				!access_is_followed(&mkey->access);
	/* Pairs with the load in mkey_guard_use(). */
	__atomic_store_n(mkey->guard.is_on ? &mkey->guard.rights : &mkey->rights,
			 rights_of(context), __ATOMIC_RELEASE);
	return true;
}

void soft_mkey_set_list(struct soft_mkey *mkey, uint32_t index, const uint8_t *segment)
{
	if (mkey->parts != NULL) {
		memcpy(&mkey->parts[index], segment, HW_SEGMENT_BYTES);
		return;
	}
	for (unsigned int i = 0; i < PAGES_PER_SEGMENT; i++)
		mkey->pages[index * PAGES_PER_SEGMENT + i] =
			RTE_ALIGN_FLOOR(hw_load_be64(segment + i * sizeof(uint64_t)), HW_PAGE_SIZE);
}

bool soft_mkey_invalidate(const struct soft_hca *hca, uint32_t key, const struct soft_object *pd,
			  uint32_t qpn)
{
	struct soft_mkey *mkey = soft_find(hca, SOFT_MKEYS, key >> 8);

	if (mkey == NULL)
		return false;
	mkey_guard_lock(mkey);
	bool is_allowed = mkey->key == key && mkey->pd == pd &&
			  HW_GET(mkc, mkey->context, en_rinval) &&
			  (mkey->qpn == HW_MKEY_ANY_QP || mkey->qpn == qpn);

	if (is_allowed) {
		mkey_guard_withdraw(mkey);
		HW_SET(mkc, mkey->context, free, 1);
		HW_SET(mkc, mkey->context, qpn, HW_MKEY_ANY_QP);
		soft_mkey_apply_context(mkey, 0);
	}
	mkey_guard_unlock(mkey);
	return is_allowed;
}

static void release_mkey(struct soft_hca *hca __rte_unused, struct soft_object *object)
{
	struct soft_mkey *mkey = (struct soft_mkey *)object;

	mkey->pd->users--;
	syncer_destroy(mkey->syncer);
	if (mkey->pages == NULL)
		soft_memory_release(&mkey->memory);
	free(mkey->pages);
	free(mkey->parts);
}

static const struct soft_object_type mkey_type = { .name = "mkey", .release = release_mkey };

/* A list that stays as the driver wrote it, because a UMR may change it or it names other keys. */
static int keep_list(struct soft_command *command, struct soft_mkey *mkey)
{
	const uint8_t *list = HW_AT(create_mkey_in, command->in, klm_pas_mtt);
	uint32_t given = (command->in_length - HW_SIZE(create_mkey_in)) / HW_SEGMENT_BYTES;
	uint32_t room = HW_GET(mkc, mkey->context, translations_octword_size);

	if (room > (mode_of(mkey->context) == HW_MKEY_INDIRECT ? MAX_PARTS : MAX_LIST_SEGMENTS))
		return REFUSE(command, BAD_PARAMETER, "its list is too long");
	void *entries = calloc(room + 1, HW_SEGMENT_BYTES);

	if (entries == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an mkey's list");
	mkey->list_segments = room;
	if (mode_of(mkey->context) == HW_MKEY_INDIRECT)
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
	unsigned int mode = mode_of(context);
	unsigned int page_shift = HW_GET(mkc, context, log_page_size);

	if (mode == HW_MKEY_PHYSICAL)
		return HW_STATUS_OK;
	if (mode > HW_MKEY_INDIRECT || HW_GET(mkc, context, length64))
		return REFUSE(command, BAD_PARAMETER, "access mode %u is not implemented", mode);
	if (mode == HW_MKEY_INDIRECT || HW_GET(mkc, context, umr_en))
		return keep_list(command, mkey);
	int status = soft_take_pages(command, &mkey->memory,
				     HW_AT(create_mkey_in, command->in, klm_pas_mtt), page_shift,
				     offset_in_page(HW_GET(mkc, context, start_addr), page_shift),
				     HW_GET(mkc, context, len));

	if (status == HW_STATUS_OK && mkey->memory.direct)
		access_init_region(&mkey->access, mkey->memory.base, HW_GET(mkc, context, len));
	return status;
}

static int build(struct soft_command *command, struct soft_mkey *mkey)
{
	int status = map_memory(command, mkey);

	if (status != HW_STATUS_OK)
		return status;
	mkey->guard.is_on =
		command->hca->share_count > 1 &&
		(HW_GET(mkc, mkey->context, umr_en) || HW_GET(mkc, mkey->context, en_rinval));
	if (!soft_mkey_apply_context(mkey, mkey->list_segments))
		return REFUSE(command, BAD_PARAMETER,
			      "its range wraps round, or its pages are too small");
	if (mkey->context[HW_EXTENSION_MKEY_FLUSH_BYTE] != 0 && !command->hca->has_extensions)
		return REFUSE(command, BAD_PARAMETER, "profile=connectx has no flush rights");
	if (!((mkey->rights | mkey->guard.rights) & SOFT_FLUSH_PERSISTENCE))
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

static int create_mkey(struct soft_command *command)
{
	const uint8_t *context = HW_AT(create_mkey_in, command->in, memory_key_mkey_entry);
	struct soft_object *pd = soft_find(command->hca, SOFT_PDS, HW_GET(mkc, context, pd));

	if (pd == NULL)
		return REFUSE(command, BAD_RESOURCE, "its PD does not exist");
	if (HW_GET(mkc, context, bsf_en) || HW_GET(create_mkey_in, command->in, mkey_umem_valid))
		return REFUSE(command, BAD_PARAMETER,
			      "signature and umem keys are not implemented");
	struct soft_mkey *mkey = calloc(1, sizeof(*mkey));

	if (mkey == NULL)
		return REFUSE(command, NO_RESOURCES, "no memory for an mkey");
	*mkey = (struct soft_mkey){ .object.type = &mkey_type, .pd = pd, .hca = command->hca };
	memcpy(mkey->context, context, sizeof(mkey->context));
	access_init(&mkey->access);
	pd->users++;
	int status = build(command, mkey);

	if (status != HW_STATUS_OK) {
		release_mkey(command->hca, &mkey->object);
		free(mkey);
		return status;
	}
	status = soft_publish(command, SOFT_MKEYS, &mkey->object);
	if (status == HW_STATUS_OK)
		mkey->key |= mkey->object.number << 8;
	return status;
}

static int destroy_mkey(struct soft_command *command)
{
	return soft_unpublish(command, SOFT_MKEYS, &mkey_type);
}

static int set_rights(struct soft_command *command)
{
	struct soft_mkey *mkey = soft_find(command->hca, SOFT_MKEYS, command->object);
	const uint8_t *given = command->in + HW_SIZE(cmd_in);

	if (!command->hca->has_extensions)
		return REFUSE(command, BAD_OPERATION, "profile=connectx turns the extensions off");
	if (mkey == NULL || mode_of(mkey->context) != HW_MKEY_PAGE_LIST ||
	    HW_GET(mkc, mkey->context, umr_en))
		return REFUSE(command, BAD_RESOURCE, "it names no region with fixed pages");
	HW_SET(mkc, mkey->context, rr, HW_GET(mkc, given, rr));
	HW_SET(mkc, mkey->context, rw, HW_GET(mkc, given, rw));
	HW_SET(mkc, mkey->context, a, HW_GET(mkc, given, a));
	soft_mkey_apply_context(mkey, 0);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_mkey_commands[] = {
	{ HW_CMD_CREATE_MKEY, SOFT_RUNNING, HW_SIZE(create_mkey_in), 0, create_mkey },
	{ HW_CMD_DESTROY_MKEY, SOFT_RUNNING, 0, 0, destroy_mkey },
	{ HW_CMD_EXTENSION_SET_MKEY_RIGHTS, SOFT_RUNNING, HW_SIZE(cmd_in) + HW_SIZE(mkc), 0,
	  set_rights },
	{ 0 },
};
