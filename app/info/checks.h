/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of self-tests. Each advertised feature has a row. */
#ifndef INFO_CHECKS_H
#define INFO_CHECKS_H

#include "rig.h"

#define NOT_ADVERTISED "the device does not advertise it"

struct feature {
	const char *name;
	uint64_t needs; /* SLUICE_CAP_ bits, without which it is skipped */
	bool (*check)(struct rig *rig, const struct feature *feature);
	uint8_t opcode;
	uint16_t flags;
	uint32_t bytes;
	const char *address; /* to send from, or NULL for the device's first */
	struct rig_shape shape;
	bool (*is_wanted)(struct sluice_device *device); /* or NULL, if it always is */
};

/* Ends with an entry that has no name. */
extern const struct feature features[];

bool check_multicast(struct rig *rig, const struct feature *feature);
bool check_qp_group(struct rig *rig, const struct feature *feature);
bool check_visibility(struct rig *rig, const struct feature *feature);
bool check_persistence(struct rig *rig, const struct feature *feature);
bool check_cross_channel(struct rig *rig, const struct feature *feature);
bool check_datagram(struct rig *rig, const struct feature *feature);
bool check_dma_key(struct rig *rig, const struct feature *feature);
bool check_fast_region(struct rig *rig, const struct feature *feature);
bool check_window(struct rig *rig, const struct feature *feature);
bool check_ethernet(struct rig *rig, const struct feature *feature);
bool check_checksums(struct rig *rig, const struct feature *feature);
bool check_segmentation(struct rig *rig, const struct feature *feature);
bool check_spreading(struct rig *rig, const struct feature *feature);
bool check_vlan(struct rig *rig, const struct feature *feature);
bool check_arp(struct rig *rig, const struct feature *feature);
bool check_qp1(struct rig *rig, const struct feature *feature);
bool check_connection(struct rig *rig, const struct feature *feature);
bool check_gateway(struct rig *rig, const struct feature *feature);
bool has_gateway(struct sluice_device *device);

#endif
