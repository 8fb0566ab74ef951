/* SPDX-License-Identifier: BSD-3-Clause */
/* The PCI functions that have this programming interface. */
#ifndef SLUICE_HW_MODELS_H
#define SLUICE_HW_MODELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <strings.h>

struct hw_model {
	uint16_t device_id;
	bool virtual_function;
	const char *name;
};

/* NULL past the last. */
static inline const struct hw_model *hw_model_at(size_t index)
{
	static const struct hw_model models[] = {
		{ 0x1013, false, "ConnectX-4" },    { 0x1014, true, "ConnectX-4 VF" },
		{ 0x1015, false, "ConnectX-4 Lx" }, { 0x1016, true, "ConnectX-4 Lx VF" },
		{ 0x1017, false, "ConnectX-5" },    { 0x1018, true, "ConnectX-5 VF" },
		{ 0x1019, false, "ConnectX-5 Ex" }, { 0x101a, true, "ConnectX-5 Ex VF" },
		{ 0x101b, false, "ConnectX-6" },    { 0x101c, true, "ConnectX-6 VF" },
		{ 0x101d, false, "ConnectX-6 Dx" }, { 0x101e, true, "ConnectX VF" },
		{ 0x101f, false, "ConnectX-6 Lx" }, { 0x1021, false, "ConnectX-7" },
		{ 0x1023, false, "ConnectX-8" },    { 0x1025, false, "ConnectX-9" },
		{ 0xa2d2, false, "BlueField" },     { 0xa2d3, true, "BlueField VF" },
		{ 0xa2d6, false, "BlueField-2" },   { 0xa2dc, false, "BlueField-3" },
		{ 0xa2df, false, "BlueField-4" },
	};

	return index < sizeof(models) / sizeof(models[0]) ? &models[index] : NULL;
}

/* NULL for any other device of HW_PCI_VENDOR. */
static inline const struct hw_model *hw_model_find(uint16_t device_id)
{
	size_t i = 0;

	while (hw_model_at(i) != NULL && hw_model_at(i)->device_id != device_id)
		i++;
	return hw_model_at(i);
}

static inline const struct hw_model *hw_model_named(const char *name)
{
	size_t i = 0;

	while (hw_model_at(i) != NULL && strcasecmp(hw_model_at(i)->name, name) != 0)
		i++;
	return hw_model_at(i);
}

#endif
