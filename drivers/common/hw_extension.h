/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the software HCA offers beyond a ConnectX. A driver may use these only after QUERY_ADAPTER
 * has shown HW_EXTENSION_VENDOR_ID: a locally administered OUI, which no manufacturer can have.
 */
#ifndef SLUICE_HW_EXTENSION_H
#define SLUICE_HW_EXTENSION_H

#define HW_EXTENSION_VENDOR_ID 0x02534cu

/* Its output is the 16-byte header, then as many big-endian 64-bit counters as there is room for.
 */
#define HW_CMD_EXTENSION_QUERY_COUNTERS 0xf000

enum hw_extension_counter {
#define COUNTER(name) HW_COUNTER_##name,
#include "extension_counters.def"
#undef COUNTER
	HW_EXTENSION_COUNTERS
};

#endif
