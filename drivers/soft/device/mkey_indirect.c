/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys made of ranges of other keys, as memory windows are. Those keys are checked at each use. */
#include "device/mkey.h"

/* It only moves on, so that one copy walks the list once. */
struct place {
	uint32_t part;
	uint64_t offset; /* from the start of that part */
};

/* The key and address behind this place, with *length cut to what they cover. */
static const struct soft_mkey *resolve(const struct soft_mkey *mkey, struct place *place,
				       size_t *length, bool write, uint64_t *address)
{
	for (; place->part < mkey->list_segments; place->part++) {
		const struct hw_data_segment *part = &mkey->parts[place->part];
		uint32_t part_length = rte_be_to_cpu_32(part->length);

		if (place->offset >= part_length) {
			place->offset -= part_length;
			continue;
		}
		*length = RTE_MIN(*length, part_length - place->offset);
		*address = rte_be_to_cpu_64(part->address) + place->offset;
		const struct soft_mkey *target = soft_mkey_check(
			mkey->hca, rte_be_to_cpu_32(part->lkey), mkey->pd,
			write ? SOFT_LOCAL_WRITE : SOFT_LOCAL_READ, *address, *length);

		return target != NULL && target->parts == NULL ? target : NULL;
	}
	return NULL;
}

struct soft_piece soft_indirect_at(const struct soft_mkey *mkey, uint64_t offset, size_t length,
				   bool write)
{
	size_t covered = length;
	uint64_t address;
	const struct soft_mkey *target =
		resolve(mkey, &(struct place){ .offset = offset }, &covered, write, &address);

	if (target == NULL || covered != length)
		return (struct soft_piece){ 0 };
	return (struct soft_piece){
		soft_memory_at(&target->memory, address - target->start, length, write), target
	};
}

bool soft_indirect_copy(const struct soft_mkey *mkey, uint64_t offset, void *bytes, size_t length,
			bool write)
{
	struct place place = { .offset = offset };

	for (size_t done = 0, step; done < length; done += step, place.offset += step) {
		uint8_t *at = (uint8_t *)bytes + done;
		uint64_t address;

		step = length - done;
		const struct soft_mkey *target = resolve(mkey, &place, &step, write, &address);

		if (target == NULL || !(write ? soft_mkey_write(target, address, at, step)
					      : soft_mkey_read(target, address, at, step)))
			return false;
	}
	return true;
}
