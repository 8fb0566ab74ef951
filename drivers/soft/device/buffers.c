/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/buffers.h"

/* One data segment, checked. */
struct buffer {
	const struct soft_mkey *mkey; /* NULL if inline */
	uint64_t address;             /* or the position in the ring */
	uint32_t length;
};

/* Takes the first buffer off the list. The end-of-list key gives an empty one. */
static __rte_always_inline enum hw_cqe_syndrome take_buffer(const struct soft_hca *hca,
							    struct soft_buffers *list, bool write,
							    struct buffer *buffer)
{
	const struct hw_data_segment *shared =
		soft_ring_at(list->ring, list->position, sizeof(*shared), false);

	if (unlikely(shared == NULL))
		return HW_SYNDROME_LOCAL_ACCESS;
	uint32_t length = rte_be_to_cpu_32(SOFT_READ_ONCE(shared->length));
	uint32_t key = rte_be_to_cpu_32(SOFT_READ_ONCE(shared->lkey));
	uint32_t segments = 1;

	if (length & HW_DATA_INLINE) {
		*buffer = (struct buffer){ .address = list->position + sizeof(shared->length),
					   .length = length & ~HW_DATA_INLINE };
		segments = (sizeof(shared->length) + buffer->length + HW_SEGMENT_BYTES - 1) /
			   HW_SEGMENT_BYTES;
		if (unlikely(write || segments > list->segments))
			return HW_SYNDROME_LOCAL_QP_OPERATION;
	} else if (unlikely(write && key == HW_LKEY_END_OF_LIST)) {
		*buffer = (struct buffer){ 0 };
		segments = list->segments;
	} else {
		buffer->address = rte_be_to_cpu_64(SOFT_READ_ONCE(shared->address));
		buffer->length = length != 0 ? length : ROCE_MAX_MESSAGE;
		buffer->mkey = soft_mkey_check(hca, key, list->pd,
					       write ? SOFT_LOCAL_WRITE : SOFT_LOCAL_READ,
					       buffer->address, buffer->length);
		if (unlikely(buffer->mkey == NULL))
			return HW_SYNDROME_LOCAL_PROTECTION;
	}
	list->position += segments * HW_SEGMENT_BYTES;
	list->segments -= segments;
	return HW_SYNDROME_NONE;
}

static inline uint8_t *locate(const struct soft_ring *ring, const struct buffer *buffer, bool write)
{
	if (buffer->mkey != NULL)
		return soft_mkey_at(buffer->mkey, buffer->address, buffer->length, write);
	if ((buffer->address & ring->mask) + buffer->length > ring->mask + 1)
		return NULL;
	return soft_ring_at(ring, buffer->address, buffer->length, false);
}

enum hw_cqe_syndrome soft_buffers_measure(const struct soft_hca *hca,
					  const struct soft_buffers *buffers, bool write,
					  uint32_t *length, uint8_t **whole)
{
	struct soft_buffers list = *buffers;
	uint64_t total = 0;

	*whole = NULL;
	while (list.segments > 0) {
		struct buffer buffer;
		enum hw_cqe_syndrome syndrome = take_buffer(hca, &list, write, &buffer);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return syndrome;
		if (total == 0 && list.segments == 0 && buffer.length > 0)
			*whole = locate(list.ring, &buffer, write);
		total += buffer.length;
	}
	*length = total;
	return total <= ROCE_MAX_MESSAGE ? HW_SYNDROME_NONE : HW_SYNDROME_LOCAL_LENGTH;
}

static __rte_always_inline enum hw_cqe_syndrome transfer(const struct soft_hca *hca,
							 struct soft_buffers list, uint32_t offset,
							 uint8_t *bytes, uint32_t length,
							 bool write)
{
	while (length > 0) {
		struct buffer buffer;

		if (unlikely(list.segments == 0))
			return HW_SYNDROME_LOCAL_LENGTH;
		enum hw_cqe_syndrome syndrome = take_buffer(hca, &list, write, &buffer);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return syndrome;
		if (offset >= buffer.length) {
			offset -= buffer.length;
			continue;
		}
		uint32_t step = RTE_MIN(length, buffer.length - offset);
		uint64_t at = buffer.address + offset;
		bool copied = buffer.mkey == NULL ? soft_ring_read(list.ring, at, bytes, step)
			      : write             ? soft_mkey_write(buffer.mkey, at, bytes, step)
						  : soft_mkey_read(buffer.mkey, at, bytes, step);

		if (unlikely(!copied))
			return HW_SYNDROME_LOCAL_PROTECTION;
		bytes += step;
		length -= step;
		offset = 0;
	}
	return HW_SYNDROME_NONE;
}

enum hw_cqe_syndrome soft_buffers_gather(const struct soft_hca *hca,
					 const struct soft_buffers *buffers, uint32_t offset,
					 void *to, uint32_t length)
{
	return transfer(hca, *buffers, offset, to, length, false);
}

enum hw_cqe_syndrome soft_buffers_scatter(const struct soft_hca *hca,
					  const struct soft_buffers *buffers, uint32_t offset,
					  const void *from, uint32_t length)
{
	return transfer(hca, *buffers, offset, (uint8_t *)(uintptr_t)from, length, true);
}
