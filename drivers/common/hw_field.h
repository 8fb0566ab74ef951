/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bit fields of commands and contexts.
 *
 * The tables in layouts.def say LAYOUT(name, bytes) and FIELD(name, field, bit offset, bits).
 * Bits count from the most significant bit of the first big-endian word. Names are the ones that
 * the mlx5 documentation and drivers use, so a test can hold each line to Linux's header.
 */
#ifndef SLUICE_HW_FIELD_H
#define SLUICE_HW_FIELD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define LAYOUT(layout, bytes) hw_size_##layout = (bytes),
#define FIELD(layout, field, offset, bits) \
	hw_offset_##layout##__##field = (offset), hw_bits_##layout##__##field = (bits),
enum {
#include "layouts.def"
};
#undef LAYOUT
#undef FIELD

#define HW_SIZE(layout) ((uint32_t)hw_size_##layout)
#define HW_BYTE_OFFSET(layout, field) ((uint32_t)hw_offset_##layout##__##field / 8)
/* The address of a field that is a nested layout, an array or a string of bytes. */
#define HW_AT(layout, base, field) ((uint8_t *)(base) + HW_BYTE_OFFSET(layout, field))
#define HW_GET(layout, base, field) \
	hw_field_get(base, hw_offset_##layout##__##field, hw_bits_##layout##__##field)
#define HW_SET(layout, base, field, value) \
	hw_field_set(base, hw_offset_##layout##__##field, hw_bits_##layout##__##field, value)

static inline uint32_t hw_load_be32(const void *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return be32toh(value);
}

static inline uint64_t hw_load_be64(const void *at)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return be64toh(value);
}

static inline void hw_store_be32(void *at, uint32_t value)
{
	value = htobe32(value);
	memcpy(at, &value, sizeof(value));
}

static inline void hw_store_be64(void *at, uint64_t value)
{
	value = htobe64(value);
	memcpy(at, &value, sizeof(value));
}

/* A field is 64 bits wide, or lies within one 32-bit word. */
static inline uint64_t hw_field_get(const void *base, uint32_t offset, uint32_t bits)
{
	const uint8_t *word = (const uint8_t *)base + (size_t)(offset / 32) * 4;

	if (bits == 64)
		return hw_load_be64(word);
	return (hw_load_be32(word) >> (32 - offset % 32 - bits)) & (UINT32_MAX >> (32 - bits));
}

static inline void hw_field_set(void *base, uint32_t offset, uint32_t bits, uint64_t value)
{
	uint8_t *word = (uint8_t *)base + (size_t)(offset / 32) * 4;

	if (bits == 64) {
		hw_store_be64(word, value);
		return;
	}
	uint32_t shift = 32 - offset % 32 - bits;
	uint32_t mask = (UINT32_MAX >> (32 - bits)) << shift;

	hw_store_be32(word, (hw_load_be32(word) & ~mask) | (((uint32_t)value << shift) & mask));
}

#endif
