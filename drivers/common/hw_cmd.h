/* SPDX-License-Identifier: BSD-3-Clause */
/* The command queue, its mailboxes, and the values that commands carry. */
#ifndef SLUICE_HW_CMD_H
#define SLUICE_HW_CMD_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>

#include "hw_field.h"

#define HW_CMD_SLOTS 32
#define HW_CMD_INLINE_BYTES 16
#define HW_CMD_TYPE_PCIE 7
#define HW_CMD_OWNED_BY_DEVICE 1
#define HW_MAILBOX_DATA_BYTES 512
#define HW_MAILBOX_ALIGN 1024

struct hw_cmd_entry {
	uint8_t type;
	uint8_t reserved0[3];
	rte_be32_t in_length;
	rte_be64_t in_mailbox;
	uint8_t in[HW_CMD_INLINE_BYTES];
	uint8_t out[HW_CMD_INLINE_BYTES];
	rte_be64_t out_mailbox;
	rte_be32_t out_length;
	uint8_t token;
	uint8_t signature;
	uint8_t reserved1;
	uint8_t status_own; /* enum hw_delivery << 1 | HW_CMD_OWNED_BY_DEVICE */
};
static_assert(sizeof(struct hw_cmd_entry) == 64, "command entry");

struct hw_mailbox {
	uint8_t data[HW_MAILBOX_DATA_BYTES];
	uint8_t reserved0[48];
	rte_be64_t next;
	rte_be32_t block_number;
	uint8_t reserved1;
	uint8_t token;
	uint8_t control_signature;
	uint8_t signature;
};
static_assert(sizeof(struct hw_mailbox) == 576, "mailbox");

enum hw_opcode {
#define COMMAND(name, opcode) HW_CMD_##name = (opcode),
#include "opcodes.def"
#undef COMMAND
};

/* Whether the command reached the firmware at all. */
enum hw_delivery {
	HW_DELIVERY_OK = 0x0,
	HW_DELIVERY_SIGNATURE = 0x1,
	HW_DELIVERY_TOKEN = 0x2,
	HW_DELIVERY_BLOCK_NUMBER = 0x3,
	HW_DELIVERY_OUT_POINTER = 0x4,
	HW_DELIVERY_IN_POINTER = 0x5,
	HW_DELIVERY_FIRMWARE = 0x6,
	HW_DELIVERY_IN_LENGTH = 0x7,
	HW_DELIVERY_OUT_LENGTH = 0x8,
	HW_DELIVERY_RESERVED_SET = 0x9,
	HW_DELIVERY_BAD_TYPE = 0x10,
};

enum hw_status {
	HW_STATUS_OK = 0x0,
	HW_STATUS_INTERNAL = 0x1,
	HW_STATUS_BAD_OPERATION = 0x2,
	HW_STATUS_BAD_PARAMETER = 0x3,
	HW_STATUS_BAD_SYSTEM_STATE = 0x4,
	HW_STATUS_BAD_RESOURCE = 0x5,
	HW_STATUS_RESOURCE_BUSY = 0x6,
	HW_STATUS_NOT_READY = 0x7,
	HW_STATUS_LIMIT = 0x8,
	HW_STATUS_BAD_RESOURCE_STATE = 0x9,
	HW_STATUS_BAD_INDEX = 0xa,
	HW_STATUS_NO_RESOURCES = 0xf,
	HW_STATUS_BAD_QP_STATE = 0x10,
	HW_STATUS_BAD_PACKET = 0x30,
	HW_STATUS_BAD_CQ_SIZE = 0x40,
	HW_STATUS_BAD_INPUT_LENGTH = 0x50,
	HW_STATUS_BAD_OUTPUT_LENGTH = 0x51,
};

/* op_mod of QUERY_HCA_CAP and SET_HCA_CAP is page << 1; a query adds HW_CAP_CURRENT or not. */
enum hw_cap_page {
	HW_CAP_GENERAL = 0,
	HW_CAP_ETHERNET = 1,
	HW_CAP_PAGING = 2,
	HW_CAP_ATOMIC = 3,
	HW_CAP_ROCE = 4,
	HW_CAP_FLOW_TABLE = 7,
	HW_CAP_ESWITCH_FLOW_TABLE = 8,
	HW_CAP_ESWITCH = 9,
	HW_CAP_QOS = 0xc,
};
#define HW_CAP_CURRENT 1

enum { HW_PORT_TYPE_INFINIBAND = 0, HW_PORT_TYPE_ETHERNET = 1 };
enum { HW_ATOMIC_COMPARE_SWAP = 1 << 0, HW_ATOMIC_FETCH_ADD = 1 << 1 };
enum { HW_ATOMIC_SIZE_8 = 1 << 3 };
enum { HW_ATOMIC_MODE_NONE = 0, HW_ATOMIC_MODE_STANDARD = 1, HW_ATOMIC_MODE_8_BYTES = 3 };
enum { HW_ROCE_L3_IPV4 = 0, HW_ROCE_L3_IPV6 = 1 };
/* The capability l3_type does not number them as an address does. */
enum { HW_ROCE_HAS_GRH = 1 << 0, HW_ROCE_HAS_IPV4 = 1 << 1, HW_ROCE_HAS_IPV6 = 1 << 2 };
enum { HW_ROCE_VERSION_2 = 2 };
/* The clocks that a capability offers, and the one that a queue's ts_format chooses. */
enum { HW_CLOCKS_FREE_RUNNING = 0, HW_CLOCKS_REAL_TIME = 1 };
enum { HW_TIMESTAMP_FREE_RUNNING = 0, HW_TIMESTAMP_DEFAULT = 1, HW_TIMESTAMP_REAL_TIME = 2 };
enum { HW_PAGES_BOOT = 1, HW_PAGES_INIT = 2, HW_PAGES_REGULAR = 3 };
enum { HW_PAGES_CANNOT_GIVE = 0, HW_PAGES_GIVE = 1, HW_PAGES_TAKE_BACK = 2 };
enum { HW_TEARDOWN_GRACEFUL = 0, HW_TEARDOWN_FORCE = 1, HW_TEARDOWN_FAST = 2 };
enum { HW_ACCESS_REG_WRITE = 0, HW_ACCESS_REG_READ = 1 };
enum { HW_PORT_UP = 1, HW_PORT_DOWN = 2 };

enum hw_port_register {
	HW_PORT_REG_QPTS = 0x4002,
	HW_PORT_REG_QETCR = 0x4005,
	HW_PORT_REG_QTCT = 0x400a,
	HW_PORT_REG_QPDPM = 0x4013,
	HW_PORT_REG_QCAM = 0x4019,
	HW_PORT_REG_PMLP = 0x5002,
	HW_PORT_REG_PMTU = 0x5003,
	HW_PORT_REG_PTYS = 0x5004,
	HW_PORT_REG_PAOS = 0x5006,
	HW_PORT_REG_PFCC = 0x5007,
	HW_PORT_REG_PPCNT = 0x5008,
	HW_PORT_REG_PPLM = 0x5023,
	HW_PORT_REG_PCAM = 0x507f,
	HW_PORT_REG_NODE_DESCRIPTION = 0x6001,
	HW_PORT_REG_HOST_ENDIANNESS = 0x7004,
	HW_PORT_REG_MCIA = 0x9014,
};

#define HW_PTYS_ETHERNET 4
enum hw_port_counter_group {
	HW_PPCNT_IEEE_802_3 = 0x0,
	HW_PPCNT_RFC_2863 = 0x1,
	HW_PPCNT_RFC_2819 = 0x2,
	HW_PPCNT_PER_PRIORITY = 0x10,
	HW_PPCNT_PHYSICAL = 0x12,
	HW_PPCNT_STATISTICAL = 0x16,
};

/* In a command's uid: the driver itself makes an object that every user context may name. */
#define HW_UID_SHARED 0xffff

enum hw_modify_cq { HW_MODIFY_CQ_FIELDS, HW_MODIFY_CQ_RESIZE };
/* A resize names the ring's size, page size and page offset. */
#define HW_RESIZE_CQ_ALL_FIELDS 0x7

/* A port's MTU counts the Ethernet header, a VLAN tag and the FCS as well as the IP packet. */
#define HW_PORT_MTU_OVERHEAD 22u
/* The most that a RoCE packet adds to its payload: IPv6, UDP, BTH, XRCETH, AtomicETH, ICRC. */
#define HW_ROCE_OVERHEAD 96u

enum hw_mkey_mode { HW_MKEY_PHYSICAL = 0, HW_MKEY_PAGE_LIST = 1, HW_MKEY_INDIRECT = 2 };
/* The low bits of an entry in a page list. */
enum { HW_PAGE_READABLE = 1, HW_PAGE_WRITABLE = 2 };
#define HW_MKEY_ANY_QP 0xffffffu

enum hw_qp_state {
	HW_QP_RESET = 0,
	HW_QP_INIT = 1,
	HW_QP_RTR = 2,
	HW_QP_RTS = 3,
	HW_QP_SEND_ERROR = 4,
	HW_QP_ERROR = 6,
};

enum hw_qp_service {
	HW_SERVICE_RC = 0,
	HW_SERVICE_UC = 1,
	HW_SERVICE_UD = 2,
	HW_SERVICE_XRC = 3,
	HW_SERVICE_DCI = 5,
	HW_SERVICE_QP1 = 8,
	HW_SERVICE_UMR = 0xc,
};

enum hw_rq_type { HW_RQ_OWN = 0, HW_RQ_SHARED = 1, HW_RQ_NONE = 3 };
#define HW_QP_MIGRATED 3
/* Every message of QP 1 is a management datagram, of 256 bytes. */
#define HW_QP1_LOG_MTU 8

/* opt_param_mask: the optional fields that a QP transition sets. */
enum hw_qp_option {
	HW_QP_OPT_READ = 1 << 1,
	HW_QP_OPT_ATOMIC = 1 << 2,
	HW_QP_OPT_WRITE = 1 << 3,
	HW_QP_OPT_PKEY_INDEX = 1 << 4,
	HW_QP_OPT_QKEY = 1 << 5,
	HW_QP_OPT_RNR_TIMER = 1 << 6,
	HW_QP_OPT_MIGRATION_STATE = 1 << 10,
	HW_QP_OPT_PORT = 1 << 16,
	HW_QP_OPT_COUNTER_SET = 1 << 25,
};

/* The byte that makes these bytes, itself among them as zero, XOR to 0xff. */
static inline uint8_t hw_signature(const void *bytes, size_t length)
{
	uint8_t sum = 0xff;

	for (size_t i = 0; i < length; i++)
		sum ^= ((const uint8_t *)bytes)[i];
	return sum;
}

#endif
