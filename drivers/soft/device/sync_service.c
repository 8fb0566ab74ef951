/* SPDX-License-Identifier: BSD-3-Clause */
/* How the program's threads reach a region's syncer. */
#include <errno.h>

#include "device/mkey.h"
#include "device/syncer.h"
#include "log.h"

static int hold_syncer(const struct soft_share *share, uint32_t key, struct syncer **syncer)
{
	pthread_mutex_lock(&share->hca->control);
	const struct soft_mkey *mkey = soft_find(share->hca, SOFT_MKEYS, key >> 8);

	*syncer = mkey != NULL ? mkey->syncer : NULL;
	if (*syncer != NULL)
		syncer_hold(*syncer);
	pthread_mutex_unlock(&share->hca->control);
	return *syncer != NULL ? 0
			       : FAIL(ENODEV, "the region went when its device failed: close it");
}

int soft_share_serve_sync(void *share, uint32_t key, int timeout_ms)
{
	struct syncer *syncer;
	int error = hold_syncer(share, key, &syncer);

	return error != 0 ? error : syncer_serve(syncer, timeout_ms);
}

int soft_share_start_sync_thread(void *share, uint32_t key)
{
	struct syncer *syncer;
	int error = hold_syncer(share, key, &syncer);

	return error != 0 ? error : syncer_start_thread(syncer);
}
