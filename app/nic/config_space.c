/* SPDX-License-Identifier: BSD-3-Clause */
#include "config_space.h"

#include <linux/pci_regs.h>
#include <string.h>

#include <rte_common.h>

#include "hw_regs.h"
#include "soft_hca.h"

#define EXPRESS_CAP 0x60
#define MSIX_CAP 0x9c
#define CLASS_ETHERNET 0x0200
#define EXPRESS_VERSION 2
#define LINK_16GT_X16 (PCI_EXP_LNKSTA_CLS_16_0GB | 16 << PCI_EXP_LNKSTA_NLW_SHIFT)

struct config_register {
	uint16_t offset;
	uint8_t size;
	uint32_t value;
	uint32_t writable;
};

static const struct config_register registers[] = {
	{ PCI_VENDOR_ID, 2, HW_PCI_VENDOR, 0 },
	{ PCI_COMMAND, 2, 0,
	  PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
		  PCI_COMMAND_INTX_DISABLE },
	{ PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0 },
	{ PCI_CLASS_DEVICE, 2, CLASS_ETHERNET, 0 },
	{ PCI_CACHE_LINE_SIZE, 1, 0, 0xff },
	{ PCI_BASE_ADDRESS_0, 4, PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH,
	  ~(SOFT_BAR_BYTES - 1) },
	{ PCI_BASE_ADDRESS_1, 4, 0, UINT32_MAX },
	{ PCI_SUBSYSTEM_VENDOR_ID, 2, HW_PCI_VENDOR, 0 },
	{ PCI_CAPABILITY_LIST, 1, EXPRESS_CAP, 0 },
	{ PCI_INTERRUPT_LINE, 1, 0, 0xff },

	{ EXPRESS_CAP, 2, PCI_CAP_ID_EXP | MSIX_CAP << 8, 0 },
	{ EXPRESS_CAP + PCI_EXP_FLAGS, 2, EXPRESS_VERSION, 0 },
	{ EXPRESS_CAP + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_FLR | PCI_EXP_DEVCAP_RBER, 0 },
	{ EXPRESS_CAP + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_READRQ_512B, PCI_EXP_DEVCTL_BCR_FLR - 1 },
	{ EXPRESS_CAP + PCI_EXP_LNKCAP, 4, LINK_16GT_X16, 0 },
	{ EXPRESS_CAP + PCI_EXP_LNKSTA, 2, LINK_16GT_X16, 0 },

	{ MSIX_CAP, 2, PCI_CAP_ID_MSIX, 0 },
	{ MSIX_CAP + PCI_MSIX_FLAGS, 2, SOFT_VECTORS - 1,
	  PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL },
	{ MSIX_CAP + PCI_MSIX_TABLE, 4, MSIX_TABLE_OFFSET, 0 },
	{ MSIX_CAP + PCI_MSIX_PBA, 4, MSIX_PENDING_OFFSET, 0 },
};

static void define(struct config_space *config, struct config_register reg)
{
	for (unsigned int i = 0; i < reg.size; i++) {
		config->bytes[reg.offset + i] = (uint8_t)(reg.value >> 8 * i);
		config->writable[reg.offset + i] = (uint8_t)(reg.writable >> 8 * i);
	}
}

void config_space_init(struct config_space *config, uint16_t device_id)
{
	memset(config, 0, sizeof(*config));
	for (size_t i = 0; i < RTE_DIM(registers); i++)
		define(config, registers[i]);
	define(config, (struct config_register){ PCI_DEVICE_ID, 2, device_id, 0 });
}

bool config_space_write(struct config_space *config, uint32_t offset, const uint8_t *data,
			uint32_t count)
{
	bool reset = false;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = offset + i;
		uint8_t mask = config->writable[at];

		config->bytes[at] = (config->bytes[at] & ~mask) | (data[i] & mask);
		if (at == EXPRESS_CAP + PCI_EXP_DEVCTL + 1)
			reset = data[i] & PCI_EXP_DEVCTL_BCR_FLR >> 8;
	}
	return reset;
}

bool config_space_is_bus_master(const struct config_space *config)
{
	return config->bytes[PCI_COMMAND] & PCI_COMMAND_MASTER;
}
