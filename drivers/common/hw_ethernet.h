/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues and steering: the values in their commands, WQEs and CQEs. */
#ifndef SLUICE_HW_ETHERNET_H
#define SLUICE_HW_ETHERNET_H

#include "hw_wqe.h"

/* The states of an SQ and of an RQ. */
enum hw_wq_state { HW_WQ_RESET = 0, HW_WQ_READY = 1, HW_WQ_ERROR = 3 };
#define HW_WQ_CYCLIC 1
/* Which headers a WQE must hold: what the capabilities say, and then what the vport does. */
enum { HW_INLINE_L2 = 0, HW_INLINE_AS_VPORT = 1, HW_INLINE_NOT_REQUIRED = 2 };
enum { HW_VPORT_INLINE_NONE = 0, HW_VPORT_INLINE_L2 = 1, HW_VPORT_INLINE_IP = 2 };

/* The bitmasks of MODIFY_RQ, MODIFY_TIS, MODIFY_RQT, MODIFY_TIR and MODIFY_FLOW_TABLE. */
enum { HW_MODIFY_RQ_KEEP_VLAN = 1 << 1 };
enum { HW_MODIFY_TIS_PRIORITY = 1 << 0 };
enum { HW_MODIFY_RQT_LIST = 1 << 0 };
enum { HW_MODIFY_TIR_MERGE = 1 << 0, HW_MODIFY_TIR_HASH = 1 << 2, HW_MODIFY_TIR_LOOPBACK = 1 << 4 };
enum { HW_MODIFY_FLOW_TABLE_MISS = 1 << 0 };

enum { HW_TIR_DIRECT = 0, HW_TIR_INDIRECT = 1 };
/* Despite its name, self_lb_block lets these in: see mlx5e_refresh_tirs() in Linux. */
enum { HW_TIR_HEARS_OWN_UNICAST = 1, HW_TIR_HEARS_OWN_MULTICAST = 2 };
enum { HW_HASH_NONE = 0, HW_HASH_INVERTED_XOR8 = 1, HW_HASH_TOEPLITZ = 2 };
#define HW_HASH_KEY_BYTES 40

/* selected_fields. Beside it, l3_prot_type is 1 for IPv6 and l4_prot_type is 1 for UDP. */
enum hw_hash_field {
	HW_HASH_SOURCE_IP = 1 << 0,
	HW_HASH_DESTINATION_IP = 1 << 1,
	HW_HASH_SOURCE_PORT = 1 << 2,
	HW_HASH_DESTINATION_PORT = 1 << 3,
	HW_HASH_IPSEC_SPI = 1 << 4,
};

#define HW_FLOW_TABLE_NIC_RECEIVE 0
enum { HW_FLOW_ROOT_CONNECT = 0, HW_FLOW_ROOT_DISCONNECT = 1 };
enum { HW_FLOW_MISS_DEFAULT = 0, HW_FLOW_MISS_TO_TABLE = 1 };
enum { HW_FLOW_MATCH_OUTER = 1 << 0 };
enum { HW_FLOW_ENTRY_NEW = 0, HW_FLOW_ENTRY_MODIFY = 1 };
enum { HW_FLOW_MODIFY_ACTION = 1 << 0, HW_FLOW_MODIFY_TAG = 1 << 1, HW_FLOW_MODIFY_LIST = 1 << 2 };
enum { HW_FLOW_DROP = 1 << 1, HW_FLOW_FORWARD = 1 << 2 };
enum { HW_FLOW_TO_TABLE = 1, HW_FLOW_TO_TIR = 2 };

enum hw_vport_list { HW_LIST_UNICAST, HW_LIST_MULTICAST, HW_LIST_VLAN, HW_LIST_COUNT };

/* An SQ takes HW_WQE_NOP, HW_WQE_SEND and this, which cuts one TCP or UDP packet into many. */
#define HW_WQE_SEGMENTED 0x0e

/* It follows the control segment. The inline header runs on into the segments after it. */
struct hw_ethernet_segment {
	uint8_t parser_offsets[4];
	uint8_t checksums; /* HW_ETHERNET_IP_CHECKSUM, HW_ETHERNET_L4_CHECKSUM */
	uint8_t parser_flags;
	rte_be16_t segment_size;
	rte_be32_t metadata;
	rte_be16_t header_length; /* or HW_ETHERNET_INSERT_VLAN, with the tag in header[] */
	uint8_t header[2];
};
static_assert(sizeof(struct hw_ethernet_segment) == HW_SEGMENT_BYTES, "Ethernet segment");

enum { HW_ETHERNET_IP_CHECKSUM = 1 << 6, HW_ETHERNET_L4_CHECKSUM = 1 << 7 };
enum { HW_ETHERNET_SERVICE_VLAN = 1 << 0, HW_ETHERNET_INSERT_VLAN = 1 << 15 };

/* A CQE's checksum_flags. */
enum { HW_CQE_L2_OK = 1 << 0, HW_CQE_L3_OK = 1 << 1, HW_CQE_L4_OK = 1 << 2 };

/* Beside HW_CQE_VLAN_STRIPPED. */
enum hw_cqe_header_type {
	HW_CQE_IPV6 = 1 << 2,
	HW_CQE_IPV4 = 2 << 2,
	HW_CQE_TCP = 1 << 4,
	HW_CQE_UDP = 2 << 4,
	HW_CQE_TCP_BARE_ACK = 3 << 4,
	HW_CQE_TCP_ACK_AND_DATA = 4 << 4,
	HW_CQE_FRAGMENT = 1 << 7,
};

enum hw_cqe_hash_type {
	HW_CQE_HASHED_IPV4 = 1 << 2,
	HW_CQE_HASHED_IPV6 = 2 << 2,
	HW_CQE_HASHED_TCP = 1 << 6,
	HW_CQE_HASHED_UDP = 2 << 6,
	HW_CQE_HASHED_SPI = 3 << 6,
};

#endif
