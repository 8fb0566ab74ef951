/* SPDX-License-Identifier: BSD-3-Clause */
/* The port as the driver sees it: link, MTU and RoCE addresses. */
#include "deadline.h"
#include "qos_commands.h"

#define MIN_PORT_MTU (68 + HW_PORT_MTU_OVERHEAD)

void soft_train_link(struct soft_hca *hca)
{
	if (hca->profile.link_ms != 0)
		hca->function.link_ready_at = deadline_in(hca->profile.link_ms);
}

bool soft_check_link(struct soft_hca *hca)
{
	bool up = !hca->function.port_disabled && deadline_passed(hca->function.link_ready_at) &&
		  link_is_up(&hca->link);

	if (up != hca->link_was_up)
		soft_event_raise(&hca->queues,
				 &(struct hw_eqe){ .type = HW_EVENT_PORT_CHANGE,
						   .subtype = up ? HW_PORT_CHANGE_ACTIVE
								 : HW_PORT_CHANGE_DOWN,
						   .port.number = 1 << 4 });
	if (up && !hca->link_was_up)
		soft_note_link_speed(hca);
	hca->link_down_events += hca->link_was_up && !up;
	hca->link_was_up = up;
	return up;
}

int soft_set_mtu(struct soft_command *command, uint32_t mtu)
{
	if (mtu < MIN_PORT_MTU || mtu > command->hca->link.max_mtu)
		return REFUSE(command, BAD_PARAMETER,
			      "the port's buffers hold frames up to %u bytes",
			      command->hca->link.max_mtu);
	soft_set_port_mtu(command->hca, mtu);
	return HW_STATUS_OK;
}

static int access_mtu(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const struct soft_hca *hca = command->hca;
	int status = written != NULL ? soft_set_mtu(command, HW_GET(pmtu_reg, written, admin_mtu))
				     : HW_STATUS_OK;

	HW_SET(pmtu_reg, read, local_port, 1);
	HW_SET(pmtu_reg, read, max_mtu, hca->link.max_mtu);
	HW_SET(pmtu_reg, read, admin_mtu, hca->function.mtu);
	HW_SET(pmtu_reg, read, oper_mtu, hca->function.mtu);
	return status;
}

static int access_state(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	struct soft_hca *hca = command->hca;

	if (written != NULL && hca->function.port_disabled)
		soft_train_link(hca);
	if (written != NULL && HW_GET(paos_reg, written, ase))
		hca->function.port_disabled =
			HW_GET(paos_reg, written, admin_status) == HW_PORT_DOWN;
	HW_SET(paos_reg, read, local_port, 1);
	HW_SET(paos_reg, read, admin_status,
	       hca->function.port_disabled ? HW_PORT_DOWN : HW_PORT_UP);
	HW_SET(paos_reg, read, oper_status, soft_check_link(hca) ? HW_PORT_UP : HW_PORT_DOWN);
	return HW_STATUS_OK;
}

/* Atomics work on memory in the CPU's byte order, which is what a driver announces here. */
static int access_endianness(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	read[0] = RTE_BYTE_ORDER == RTE_BIG_ENDIAN ? 0x80 : 0;
	if (written != NULL && (written[0] & 0x80) != read[0])
		return REFUSE(command, BAD_PARAMETER, "the host's byte order is not the device's");
	return HW_STATUS_OK;
}

/* The one link mode that it has is the fastest that the link's speed reaches. */
static uint32_t link_mode(const struct link *link)
{
	static const struct {
		uint32_t mbps;
		uint8_t bit;
	} modes[] = { { 100000, 20 }, { 50000, 30 }, { 40000, 6 },
		      { 25000, 27 },  { 10000, 12 }, { 0, 1 } };
	uint32_t speed = link->ops->speed_mbps != NULL ? link->ops->speed_mbps(link) : 0;
	size_t i = 0;

	while (modes[i].mbps > speed)
		i++;
	return 1U << modes[i].bit;
}

static int access_speed(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const uint8_t *asked = HW_AT(access_register_in, command->in, register_data);
	uint32_t mode = link_mode(&command->hca->link);

	if (HW_GET(ptys_reg, asked, proto_mask) != HW_PTYS_ETHERNET ||
	    (written != NULL && !(HW_GET(ptys_reg, written, eth_proto_admin) & mode)))
		return REFUSE(command, BAD_PARAMETER, "the port is Ethernet, of one speed");
	HW_SET(ptys_reg, read, local_port, 1);
	HW_SET(ptys_reg, read, proto_mask, HW_PTYS_ETHERNET);
	HW_SET(ptys_reg, read, eth_proto_capability, mode);
	HW_SET(ptys_reg, read, eth_proto_admin, mode);
	HW_SET(ptys_reg, read, eth_proto_oper, soft_check_link(command->hca) ? mode : 0);
	return HW_STATUS_OK;
}

static int access_counters(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const uint8_t *asked = HW_AT(access_register_in, command->in, register_data);
	uint32_t group = HW_GET(ppcnt_reg, asked, grp);

	if (written != NULL || HW_GET(ppcnt_reg, asked, clr))
		return REFUSE(command, BAD_PARAMETER, "the port's counters can only be read");
	if (!soft_describe_port_counters(command->hca, group, HW_GET(ppcnt_reg, asked, prio_tc),
					 HW_AT(ppcnt_reg, read, counter_set)))
		return REFUSE(command, BAD_PARAMETER, "the port has no counter group %#x", group);
	HW_SET(ppcnt_reg, read, local_port, 1);
	return HW_STATUS_OK;
}

static int access_description(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	uint8_t *description = command->hca->function.node_description;

	if (written != NULL)
		memcpy(description, written, SOFT_NODE_DESCRIPTION_BYTES);
	memcpy(read, description, SOFT_NODE_DESCRIPTION_BYTES);
	return HW_STATUS_OK;
}

static const struct {
	uint16_t id;
	uint16_t bytes;
	int (*access)(struct soft_command *command, const uint8_t *written, uint8_t *read);
} port_registers[] = {
	{ HW_PORT_REG_PMTU, HW_SIZE(pmtu_reg), access_mtu },
	{ HW_PORT_REG_PAOS, HW_SIZE(paos_reg), access_state },
	{ HW_PORT_REG_PTYS, HW_SIZE(ptys_reg), access_speed },
	{ HW_PORT_REG_PFCC, HW_SIZE(pfcc_reg), soft_access_pfcc },
	{ HW_PORT_REG_QCAM, HW_SIZE(qcam_reg), soft_access_qcam },
	{ HW_PORT_REG_QPTS, HW_SIZE(qpts_reg), soft_access_qpts },
	{ HW_PORT_REG_QPDPM, HW_SIZE(qpdpm_reg), soft_access_qpdpm },
	{ HW_PORT_REG_QTCT, HW_SIZE(qtct_reg), soft_access_qtct },
	{ HW_PORT_REG_QETCR, HW_SIZE(qetc_reg), soft_access_qetcr },
	{ HW_PORT_REG_PPCNT, HW_SIZE(ppcnt_reg), access_counters },
	{ HW_PORT_REG_NODE_DESCRIPTION, SOFT_NODE_DESCRIPTION_BYTES, access_description },
	{ HW_PORT_REG_HOST_ENDIANNESS, 4, access_endianness },
};

static int access_register(struct soft_command *command)
{
	uint16_t id = HW_GET(access_register_in, command->in, register_id);
	const uint8_t *data = HW_AT(access_register_in, command->in, register_data);

	for (size_t i = 0; i < RTE_DIM(port_registers); i++) {
		uint32_t bytes = HW_SIZE(access_register_in) + port_registers[i].bytes;

		if (port_registers[i].id != id)
			continue;
		if (command->in_length < bytes || command->out_length < bytes)
			return REFUSE(command, BAD_INPUT_LENGTH, "register %#x is longer", id);
		return port_registers[i].access(
			command, command->modifier == HW_ACCESS_REG_WRITE ? data : NULL,
			HW_AT(access_register_out, command->out, register_data));
	}
	return REFUSE(command, BAD_PARAMETER, "there is no register %#x", id);
}

static int set_roce_address(struct soft_command *command)
{
	static const uint8_t no_gid[16];
	const uint8_t *given = HW_AT(set_roce_address_in, command->in, roce_address);
	const uint8_t *gid = HW_AT(roce_addr_layout, given, source_l3_address);
	uint32_t index = HW_GET(set_roce_address_in, command->in, roce_address_index);
	struct roce_address address = { 0 };

	if (index >= SOFT_ADDRESSES)
		return REFUSE(command, BAD_INDEX, "the table has %d addresses", SOFT_ADDRESSES);
	if (memcmp(gid, no_gid, sizeof(no_gid)) == 0) {
		soft_set_address(command->hca, index, &address);
		return HW_STATUS_OK;
	}
	if (HW_GET(roce_addr_layout, given, roce_version) != HW_ROCE_VERSION_2 ||
	    HW_GET(roce_addr_layout, given, roce_l3_type) > HW_ROCE_L3_IPV6)
		return REFUSE(command, BAD_PARAMETER, "only RoCEv2 over IPv4 or IPv6 is spoken");
	memcpy(address.gid, gid, sizeof(address.gid));
	memcpy(&address.mac, HW_AT(roce_addr_layout, given, source_mac_47_32), RTE_ETHER_ADDR_LEN);
	address.vlan = HW_GET(roce_addr_layout, given, vlan_valid)
			       ? HW_GET(roce_addr_layout, given, vlan_id)
			       : ROCE_NO_VLAN;
	address.ipv6 = HW_GET(roce_addr_layout, given, roce_l3_type) == HW_ROCE_L3_IPV6;
	address.valid = true;
	soft_set_address(command->hca, index, &address);
	return HW_STATUS_OK;
}

static int query_roce_address(struct soft_command *command)
{
	uint8_t *answer = HW_AT(query_roce_address_out, command->out, roce_address);
	uint32_t index = HW_GET(set_roce_address_in, command->in, roce_address_index);

	if (index >= SOFT_ADDRESSES)
		return REFUSE(command, BAD_INDEX, "the table has %d addresses", SOFT_ADDRESSES);
	const struct roce_address *address = &command->hca->roce.addresses[index];

	if (!address->valid)
		return HW_STATUS_OK;
	memcpy(HW_AT(roce_addr_layout, answer, source_l3_address), address->gid,
	       sizeof(address->gid));
	memcpy(HW_AT(roce_addr_layout, answer, source_mac_47_32), &address->mac,
	       RTE_ETHER_ADDR_LEN);
	if (address->vlan != ROCE_NO_VLAN) {
		HW_SET(roce_addr_layout, answer, vlan_valid, 1);
		HW_SET(roce_addr_layout, answer, vlan_id, address->vlan);
	}
	HW_SET(roce_addr_layout, answer, roce_l3_type,
	       address->ipv6 ? HW_ROCE_L3_IPV6 : HW_ROCE_L3_IPV4);
	HW_SET(roce_addr_layout, answer, roce_version, HW_ROCE_VERSION_2);
	return HW_STATUS_OK;
}

const struct soft_command_entry soft_port_commands[] = {
	{ HW_CMD_ACCESS_REG, .run = access_register, .earliest = SOFT_ENABLED },
	{ HW_CMD_SET_ROCE_ADDRESS, .run = set_roce_address, .in = HW_SIZE(set_roce_address_in) },
	{ HW_CMD_QUERY_ROCE_ADDRESS, .run = query_roce_address,
	  .out = HW_SIZE(query_roce_address_out) },
	{ 0 },
};
