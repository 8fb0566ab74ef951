/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data segments of a WQE. They stay in the driver's ring, which can change under us, so each
 * use reads them afresh and checks their keys again.
 */
#ifndef SLUICE_SOFT_BUFFERS_H
#define SLUICE_SOFT_BUFFERS_H

#include "hw_cqe.h"
#include "mkey.h"

/* What a data segment with a length of 0 stands for. */
#define SOFT_MAX_MESSAGE 0x80000000u

struct soft_buffers {
	const struct soft_ring *ring;
	const struct soft_object *pd;
	uint32_t position; /* of the first segment in the ring */
	uint32_t segments;
};

/* One data segment, checked. */
struct soft_buffer {
	const struct soft_mkey *mkey; /* NULL if inline */
	uint64_t address;             /* or the position in the ring */
	uint32_t length;
};

/* Takes a segment off the front of a WQE. It is still the driver's memory: read each field once. */
static __rte_always_inline const void *soft_next_segment(struct soft_buffers *rest)
{
	if (unlikely(rest->segments == 0))
		return NULL;
	rest->segments--;
	rest->position += HW_SEGMENT_BYTES;
	return soft_ring_at(rest->ring, rest->position - HW_SEGMENT_BYTES, HW_SEGMENT_BYTES, false);
}

/* Copies whole segments off the front of a WQE. */
static __rte_always_inline bool soft_take_segments(struct soft_buffers *rest, void *to,
						   uint32_t bytes)
{
	if (unlikely(rest->segments < bytes / HW_SEGMENT_BYTES ||
		     !soft_ring_read(rest->ring, rest->position, to, bytes)))
		return false;
	rte_compiler_barrier(); /* or the compiler may read the ring again in place of the copy */
	rest->position += bytes;
	rest->segments -= bytes / HW_SEGMENT_BYTES;
	return true;
}

/* Takes the first buffer off the list. The end-of-list key gives an empty one. */
static __rte_always_inline enum hw_cqe_syndrome soft_take_buffer(const struct soft_keys *keys,
								 struct soft_buffers *list,
								 bool write, bool may_pad,
								 struct soft_buffer *buffer)
{
	const struct hw_data_segment *shared =
		soft_ring_at(list->ring, list->position, sizeof(*shared), false);

	if (unlikely(shared == NULL))
		return HW_SYNDROME_LOCAL_ACCESS;
	uint32_t length = rte_be_to_cpu_32(SOFT_READ_ONCE(shared->length));
	uint32_t key = rte_be_to_cpu_32(SOFT_READ_ONCE(shared->lkey));
	uint32_t segments = 1;

	if (may_pad)
		length &= ~HW_DATA_START_PADDING;
	if (length & HW_DATA_INLINE) {
		*buffer = (struct soft_buffer){ .address = list->position + sizeof(shared->length),
						.length = length & ~HW_DATA_INLINE };
		segments = (sizeof(shared->length) + buffer->length + HW_SEGMENT_BYTES - 1) /
			   HW_SEGMENT_BYTES;
		if (unlikely(write || segments > list->segments))
			return HW_SYNDROME_LOCAL_QP_OPERATION;
	} else if (unlikely(write && key == HW_LKEY_END_OF_LIST)) {
		*buffer = (struct soft_buffer){ 0 };
		segments = list->segments;
	} else {
		buffer->address = rte_be_to_cpu_64(SOFT_READ_ONCE(shared->address));
		buffer->length = length != 0 ? length : SOFT_MAX_MESSAGE;
		buffer->mkey = soft_mkey_check(keys, key, list->pd,
					       write ? SOFT_LOCAL_WRITE : SOFT_LOCAL_READ,
					       buffer->address, buffer->length);
		if (unlikely(buffer->mkey == NULL))
			return HW_SYNDROME_LOCAL_PROTECTION;
	}
	list->position += segments * HW_SEGMENT_BYTES;
	list->segments -= segments;
	return HW_SYNDROME_NONE;
}

/* Inline data has no region. */
static inline struct soft_piece soft_locate_buffer(const struct soft_ring *ring,
						   const struct soft_buffer *buffer, bool write)
{
	if (buffer->mkey != NULL)
		return soft_mkey_at(buffer->mkey, buffer->address, buffer->length, write);
	if ((buffer->address & ring->mask) + buffer->length > ring->mask + 1)
		return (struct soft_piece){ 0 };
	return (struct soft_piece){ soft_ring_at(ring, buffer->address, buffer->length, false),
				    NULL };
}

/*
 * Checks every buffer and adds up the lengths. *whole is where the bytes are if they lie in one
 * piece, and has none otherwise. Only buffers that the device reads may be inline.
 */
static __rte_always_inline enum hw_cqe_syndrome soft_buffers_measure(const struct soft_keys *keys,
								     struct soft_buffers list,
								     bool write, uint32_t *length,
								     struct soft_piece *whole)
{
	uint64_t total = 0;

	whole->bytes = NULL;
	while (list.segments > 0) {
		struct soft_buffer buffer;
		enum hw_cqe_syndrome syndrome =
			soft_take_buffer(keys, &list, write, false, &buffer);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return syndrome;
		if (total == 0 && list.segments == 0 && buffer.length > 0)
			*whole = soft_locate_buffer(list.ring, &buffer, write);
		total += buffer.length;
	}
	*length = total;
	return total <= SOFT_MAX_MESSAGE ? HW_SYNDROME_NONE : HW_SYNDROME_LOCAL_LENGTH;
}

enum hw_cqe_syndrome soft_buffers_gather(const struct soft_keys *keys,
					 const struct soft_buffers *buffers, uint32_t offset,
					 void *to, uint32_t length);
enum hw_cqe_syndrome soft_buffers_scatter(const struct soft_keys *keys,
					  const struct soft_buffers *buffers, uint32_t offset,
					  const void *from, uint32_t length);

#endif
