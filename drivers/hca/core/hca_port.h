/* SPDX-License-Identifier: BSD-3-Clause */
/* The port and its vport: the MTU, the MACs that are let in, and the link. */
#ifndef SLUICE_HCA_PORT_H
#define SLUICE_HCA_PORT_H

#include "hca_core.h"

/* Steps of bring-up, and those that undo them. */
int hca_port_set_endianness(struct hca_core *core);
int hca_port_set_mtu(struct hca_core *core);
int hca_port_add_mac(struct hca_core *core);
void hca_port_remove_mac(struct hca_core *core);
int hca_port_enable_roce(struct hca_core *core);
void hca_port_disable_roce(struct hca_core *core);
int hca_port_raise_link(struct hca_core *core);

/* Makes the port carry frames of this size, and never less than it was opened with. */
int hca_port_carry(struct hca_core *core, uint32_t port_mtu);
int hca_port_link_up(struct hca_core *core);
/* In Mb/s, or 0 if the firmware does not say. */
int hca_port_speed(struct hca_core *core);
/* Replaces the MACs that are let in beside the port's own, and returns how many fitted. */
int hca_port_list_unicast(struct hca_core *core, const uint8_t *macs, uint32_t count);

/* A vport's list of MACs has at most 2^9 entries. */
#define HCA_MOST_LOG_MACS 9u

/* The input of MODIFY_NIC_VPORT_CONTEXT: VPORT_SELECT names what VPORT_SET changes. */
#define VPORT_BYTES HW_SIZE(modify_nic_vport_context_in)
#define VPORT_CONTEXT(in) HW_AT(modify_nic_vport_context_in, in, nic_vport_context)
#define VPORT_SET(in, field, value) HW_SET(nic_vport_context, VPORT_CONTEXT(in), field, value)
#define VPORT_SELECT(in, field) \
	HW_SET(modify_nic_vport_field_select, \
	       HW_AT(modify_nic_vport_context_in, in, field_select), field, 1)
/* The same with a list of MACs: the bytes that it takes, and where each MAC lies. */
#define VPORT_LIST_BYTES(count) (VPORT_BYTES + (size_t)(count)*HW_SIZE(mac_address_layout))
#define VPORT_MAC(in, index) \
	HW_AT(mac_address_layout, \
	      HW_AT(nic_vport_context, VPORT_CONTEXT(in), current_uc_mac_address) + \
		      (size_t)(index)*HW_SIZE(mac_address_layout), \
	      mac_addr_47_32)

#endif
