/* SPDX-License-Identifier: BSD-3-Clause */
/* The configuration space of a ConnectX-5 Ex, as far as drivers look at it. */
#ifndef NIC_CONFIG_SPACE_H
#define NIC_CONFIG_SPACE_H

#include <stdbool.h>
#include <stdint.h>

#define CONFIG_BYTES 4096
#define DEVICE_ID_PF 0x1019
#define DEVICE_ID_VF 0x101a

/* In BAR0. The client emulates both. */
#define MSIX_TABLE_OFFSET 0x2000
#define MSIX_PENDING_OFFSET 0x3000
#define MSIX_END_OFFSET 0x4000

struct config_space {
	uint8_t bytes[CONFIG_BYTES];
	uint8_t writable[CONFIG_BYTES]; /* bit masks */
};

void config_space_init(struct config_space *config, uint16_t device_id);
/* The range lies inside. Gives true if the write asks for a function-level reset. */
bool config_space_write(struct config_space *config, uint32_t offset, const uint8_t *data,
			uint32_t count);
bool config_space_is_bus_master(const struct config_space *config);

#endif
