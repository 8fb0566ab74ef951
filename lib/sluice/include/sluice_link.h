/* SPDX-License-Identifier: BSD-3-Clause */
/** @file The physical port: its speed, its FEC, the module that is plugged in, and its counters. */
#ifndef SLUICE_LINK_H
#define SLUICE_LINK_H

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Forward error correction. */
enum sluice_fec {
	SLUICE_FEC_UNKNOWN = 0,
	SLUICE_FEC_OFF = 1,
	SLUICE_FEC_BASER = 2, /**< Also called Firecode. */
	SLUICE_FEC_RS = 3,
	SLUICE_FEC_LLRS = 4,
};

/** The state of the transceiver or cable. */
enum sluice_module {
	SLUICE_MODULE_UNKNOWN = 0,
	SLUICE_MODULE_ABSENT = 1,
	SLUICE_MODULE_PRESENT = 2,
	SLUICE_MODULE_UNSUPPORTED = 3,
	SLUICE_MODULE_DISABLED = 4,
	SLUICE_MODULE_UNREADABLE = 5,
};

/** What a device does not tell is 0 or "". The software HCA has no FEC or module to tell of. */
struct sluice_link {
	uint32_t speed_mbps; /**< 0 while the link is down. */
	uint8_t is_up;
	uint8_t fec;         /**< enum sluice_fec: what is in use. */
	uint8_t module;      /**< enum sluice_module. */
	uint8_t module_type; /**< Its SFF-8024 identifier: 0x03 for SFP, 0x11 for QSFP28. */
	char module_vendor[20];
	char module_part[20];
};

int sluice_link_query_sized(struct sluice_device *device, struct sluice_link *link, size_t size);

/** It reads the module's EEPROM, which can take milliseconds. */
static inline int sluice_link_query(struct sluice_device *device, struct sluice_link *link)
{
	return sluice_link_query_sized(device, link, sizeof(*link));
}

/**
 * Fills in up to capacity of the port's counters, physical and by priority, and returns how many
 * there are. They have the names that "ethtool -S" gives them, and count for all of the port's
 * functions. Those that the firmware keeps from this function are left out.
 */
int sluice_link_counters(struct sluice_device *device, struct sluice_counter *counters,
			 unsigned int capacity);

#ifdef __cplusplus
}
#endif

#endif
