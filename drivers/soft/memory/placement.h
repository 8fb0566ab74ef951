/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Storing a message in a program's memory. Programs wait for a message by spinning on its last
 * bytes, as they can on a ConnectX, so those become visible last, and each is stored only once.
 */
#ifndef SLUICE_SOFT_PLACEMENT_H
#define SLUICE_SOFT_PLACEMENT_H

#include "mkey.h"

#define PLACEMENT_TAIL_BYTES 8u

/* False if the bytes have gone. */
bool soft_region_place(const struct soft_mkey *region, uint8_t *to, const uint8_t *from,
		       size_t length);

static __rte_always_inline bool soft_piece_place(struct soft_piece piece, const uint8_t *from,
						 size_t length)
{
	if (length == PLACEMENT_TAIL_BYTES && (uintptr_t)piece.bytes % PLACEMENT_TAIL_BYTES == 0 &&
	    likely(access_copy_word(&piece.region->access, piece.bytes, from)))
		return true;
	return soft_region_place(piece.region, piece.bytes, from, length);
}

/* The same for a checked range of a key that does not lie in one piece. */
bool soft_mkey_place_pieces(const struct soft_mkey *mkey, uint64_t address, const uint8_t *from,
			    size_t length);

static __rte_always_inline bool soft_mkey_place(const struct soft_mkey *mkey, uint64_t address,
						const uint8_t *from, size_t length)
{
	struct soft_piece piece = soft_mkey_at(mkey, address, length, true);

	if (unlikely(piece.bytes == NULL))
		return soft_mkey_place_pieces(mkey, address, from, length);
	return soft_piece_place(piece, from, length);
}

#endif
