/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/placement.h"

bool soft_mkey_place_pieces(const struct soft_mkey *mkey, uint64_t address, const uint8_t *from,
			    size_t length)
{
	size_t done = length - RTE_MIN(length, (size_t)PLACEMENT_TAIL_BYTES);

	if (!soft_mkey_write(mkey, address, from, done))
		return false;
	/* The tail goes whole if it lies in one piece, and else byte by byte. */
	for (size_t step = length - done; done < length;) {
		uint8_t *to = soft_mkey_at(mkey, address + done, step, true);

		if (to != NULL) {
			place_in_order(to, from + done, step);
			done += step;
		} else if (step > 1) {
			step = 1;
		} else {
			return false;
		}
	}
	return true;
}
