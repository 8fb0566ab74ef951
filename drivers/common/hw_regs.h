/* SPDX-License-Identifier: BSD-3-Clause */
/* BAR0: the init segment and the UAR pages. Registers are big-endian. */
#ifndef SLUICE_HW_REGS_H
#define SLUICE_HW_REGS_H

#define HW_PAGE_SHIFT 12
#define HW_PAGE_SIZE 4096u

enum hw_register {
	HW_REG_FW_REVISION = 0x00,    /* minor << 16 | major */
	HW_REG_CMDIF_REVISION = 0x04, /* command interface << 16 | firmware subminor */
	HW_REG_CMDQ_ADDR_HIGH = 0x10,
	HW_REG_CMDQ_ADDR_LOW = 0x14, /* 31:12 address, 10:8 state, 7:4 log size, 3:0 log stride */
	HW_REG_CMD_DOORBELL = 0x18,  /* a bit for each slot */
	HW_REG_INITIALIZING = 0x1fc,
	HW_REG_HEALTH_BUFFER = 0x200,
	HW_REG_HEALTH_SEVERITY = 0x238,
	HW_REG_HEALTH_SYNDROME = 0x23c, /* 23:16 syndrome, 15:0 extended syndrome */
	HW_REG_CLOCK_HIGH = 0x1000,
	HW_REG_CLOCK_LOW = 0x1004,
	HW_REG_HEALTH_COUNTER = 0x1010, /* 23:0 */
};

#define HW_CMDIF_REVISION 5
#define HW_INITIALIZING_BUSY 0x80000000u
#define HW_HEALTH_NEEDS_RESET 0x80000000u
#define HW_INTERFACE_STATE_SHIFT 8
#define HW_INTERFACE_STATE_MASK 7u

enum hw_interface_state {
	HW_INTERFACE_FULL_DRIVER = 0,
	HW_INTERFACE_DISABLED = 1,
	HW_INTERFACE_RESET = 7,
};

/* Offsets in a UAR, which is the page at BAR0 + HW_PAGE_SIZE * its number. */
enum hw_uar_register {
	HW_UAR_CQ_ARM = 0x20,         /* 64 bits: sequence << 28 | solicited << 24 | index, CQN */
	HW_UAR_EQ_ARM = 0x40,         /* EQN << 24 | consumer index */
	HW_UAR_EQ_CONSUMED = 0x48,    /* the same, without arming */
	HW_UAR_SEND_DOORBELL = 0x800, /* 64 bits: the start of the last control segment */
};

#define HW_UAR_BLUEFLAME_BUFFER 0x100u
#define HW_CQ_ARM_SOLICITED (1u << 24)
/* How often the CQ has fired, as far as the driver knows. */
#define HW_CQ_ARM_SEQUENCE_SHIFT 28
#define HW_CQ_ARM_SEQUENCE_MASK 3u

#define HW_PCI_VENDOR 0x15b3

#endif
