/* SPDX-License-Identifier: BSD-3-Clause */
#include "buffers.h"

#include "placement.h"

static __rte_always_inline enum hw_cqe_syndrome transfer(const struct soft_keys *keys,
							 struct soft_buffers list, uint32_t offset,
							 uint8_t *bytes, uint32_t length,
							 bool write)
{
	while (length > 0) {
		struct soft_buffer buffer;

		if (unlikely(list.segments == 0))
			return HW_SYNDROME_LOCAL_LENGTH;
		enum hw_cqe_syndrome syndrome =
			soft_take_buffer(keys, &list, write, write, &buffer);

		if (unlikely(syndrome != HW_SYNDROME_NONE))
			return syndrome;
		if (offset >= buffer.length) {
			offset -= buffer.length;
			continue;
		}
		uint32_t step = RTE_MIN(length, buffer.length - offset);
		uint64_t at = buffer.address + offset;
		bool copied = buffer.mkey == NULL ? soft_ring_read(list.ring, at, bytes, step)
			      : write             ? soft_mkey_place(buffer.mkey, at, bytes, step)
						  : soft_mkey_read(buffer.mkey, at, bytes, step);

		if (unlikely(!copied))
			return HW_SYNDROME_LOCAL_PROTECTION;
		bytes += step;
		length -= step;
		offset = 0;
	}
	return HW_SYNDROME_NONE;
}

enum hw_cqe_syndrome soft_buffers_gather(const struct soft_keys *keys,
					 const struct soft_buffers *buffers, uint32_t offset,
					 void *to, uint32_t length)
{
	return transfer(keys, *buffers, offset, to, length, false);
}

enum hw_cqe_syndrome soft_buffers_scatter(const struct soft_keys *keys,
					  const struct soft_buffers *buffers, uint32_t offset,
					  const void *from, uint32_t length)
{
	return transfer(keys, *buffers, offset, (uint8_t *)(uintptr_t)from, length, true);
}
