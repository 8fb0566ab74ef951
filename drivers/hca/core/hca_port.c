/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_port.h"

#include <rte_bitops.h>
#include <rte_ether.h>

#include "hca_command.h"

/* Every register that access_register() is used for has this size. */
#define REGISTER_BYTES HW_SIZE(pmtu_reg)
#define HOST_IS_BIG_ENDIAN 0x80
/* The path MTUs that IBTA defines are the powers of two between these. */
#define LEAST_ROCE_MTU 256u
#define MOST_ROCE_MTU 4096u

enum { VPORT_STATE_UP = 1 };

static int access_register(struct hca_core *core, enum hw_port_register id, uint16_t op_mod,
			   uint8_t *data)
{
	uint8_t in[HW_SIZE(access_register_in) + REGISTER_BYTES] = { 0 };
	uint8_t out[HW_SIZE(access_register_out) + REGISTER_BYTES];

	HW_SET(cmd_in, in, op_mod, op_mod);
	HW_SET(access_register_in, in, register_id, id);
	memcpy(HW_AT(access_register_in, in, register_data), data, REGISTER_BYTES);
	int error = hca_command(core, HW_CMD_ACCESS_REG, in, sizeof(in), out, sizeof(out));

	if (error == 0)
		memcpy(data, HW_AT(access_register_out, out, register_data), REGISTER_BYTES);
	return error;
}

/* As set_hca_ctrl() in Linux's core/main.c. */
int hca_port_set_endianness(struct hca_core *core)
{
	uint8_t data[REGISTER_BYTES] = { RTE_BYTE_ORDER == RTE_BIG_ENDIAN ? HOST_IS_BIG_ENDIAN
									  : 0 };

	if (core->is_virtual_function)
		return 0;
	return access_register(core, HW_PORT_REG_HOST_ENDIANNESS, HW_ACCESS_REG_WRITE, data);
}

/* For a setting that the firmware may refuse. A refusal is returned as a positive errno. */
static int try_to_set(struct hca_core *core, uint16_t opcode, uint8_t *in, size_t in_bytes,
		      const char *what)
{
	uint8_t out[HW_SIZE(access_register_out) + REGISTER_BYTES];
	int error = hca_command_try(core, opcode, in, in_bytes, out,
				    opcode == HW_CMD_ACCESS_REG ? sizeof(out) : HW_SIZE(cmd_out));
	uint8_t status = HW_GET(cmd_out, out, status);

	if (status == HW_STATUS_OK)
		return error;
	LOG_INFO_LINE("%s leaves %s as it was: %s", core->name, what, hca_status_text(status));
	return -error;
}

/* For settings that early firmware lacks. Linux goes on without them too. */
static int try_modify_vport(struct hca_core *core, uint8_t *in, size_t in_bytes)
{
	int result =
		try_to_set(core, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, in_bytes, "a vport setting");

	return RTE_MIN(result, 0);
}

/*
 * A function that shares its port may not change it. mlx5e_nic_enable() and mlx5e_open() in Linux's
 * core/en_main.c go on after such a refusal too.
 */
static int try_write_register(struct hca_core *core, enum hw_port_register id, const uint8_t *data,
			      const char *what)
{
	uint8_t in[HW_SIZE(access_register_in) + REGISTER_BYTES] = { 0 };

	HW_SET(cmd_in, in, op_mod, HW_ACCESS_REG_WRITE);
	HW_SET(access_register_in, in, register_id, id);
	memcpy(HW_AT(access_register_in, in, register_data), data, REGISTER_BYTES);
	return try_to_set(core, HW_CMD_ACCESS_REG, in, sizeof(in), what);
}

static uint32_t port_mtu_for(uint32_t roce_mtu)
{
	return roce_mtu + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD;
}

/* The port and then the vport, as mlx5e_set_mtu() in Linux's core/en_main.c. */
static int write_mtu(struct hca_core *core, uint32_t port_mtu)
{
	uint8_t pmtu[REGISTER_BYTES] = { 0 };
	uint8_t in[VPORT_BYTES] = { 0 };

	HW_SET(pmtu_reg, pmtu, local_port, HCA_PORT);
	HW_SET(pmtu_reg, pmtu, admin_mtu, port_mtu);
	int refused = try_write_register(core, HW_PORT_REG_PMTU, pmtu, "the port's MTU");

	if (refused < 0)
		return refused;
	if (refused != 0 && port_mtu > core->port.mtu)
		return FAIL(refused,
			    "%s refuses to raise its port's frames from %u to %u bytes: give a "
			    "smaller MTU, or raise that of the physical port where it is managed",
			    core->name, core->port.mtu, port_mtu);
	if (refused != 0)
		return 0;
	core->port.mtu = port_mtu;
	VPORT_SELECT(in, mtu);
	VPORT_SET(in, mtu, port_mtu);
	return try_modify_vport(core, in, sizeof(in));
}

int hca_port_set_mtu(struct hca_core *core)
{
	struct hca_port *port = &core->port;
	uint8_t pmtu[REGISTER_BYTES] = { 0 };

	HW_SET(pmtu_reg, pmtu, local_port, HCA_PORT);
	int error = access_register(core, HW_PORT_REG_PMTU, HW_ACCESS_REG_READ, pmtu);

	if (error != 0)
		return error;
	uint32_t most = HW_GET(pmtu_reg, pmtu, max_mtu);
	uint32_t now = HW_GET(pmtu_reg, pmtu, oper_mtu);
	uint32_t mtu = port->wanted_mtu != 0 ? port->wanted_mtu : MOST_ROCE_MTU;

	if (now == 0)
		now = RTE_MIN(most, RTE_ETHER_MTU + HW_PORT_MTU_OVERHEAD);
	port->mtu = now;
	port->most_mtu = core->is_virtual_function ? RTE_MIN(most, now) : most;
	/* Only mtu= raises the port's MTU, and a virtual function cannot: it shares the port. */
	if (port->wanted_mtu == 0 || core->is_virtual_function)
		most = RTE_MIN(most, now);
	while (port->wanted_mtu == 0 && mtu > LEAST_ROCE_MTU && port_mtu_for(mtu) > most)
		mtu /= 2;
	if (port_mtu_for(mtu) > most)
		return FAIL(
			EINVAL, "MTU %u needs frames of %u bytes, and %s carries only %u: %s%s",
			mtu, port_mtu_for(mtu), core->name, most,
			mtu > LEAST_ROCE_MTU ? "give a smaller mtu=, or " : "",
			core->bus->pci_device_id != 0
				? "raise the MTU of the physical port"
				: "raise the port's MTU or, if its buffers are too small to hold "
				  "a whole frame, their size (for memif, bsize)");
	port->roce_mtu = mtu;
	port->least_mtu = RTE_MIN(RTE_MAX(port_mtu_for(mtu), now), most);
	return write_mtu(core, port->least_mtu);
}

int hca_port_carry(struct hca_core *core, uint32_t port_mtu)
{
	port_mtu = RTE_MAX(port_mtu, core->port.least_mtu);
	return port_mtu != core->port.mtu ? write_mtu(core, port_mtu) : 0;
}

/* The link modes are those of mlx5_port_ptys2speed() in Linux's core/port.c. */
int hca_port_speed(struct hca_core *core)
{
	/* Tenths of a Gb/s, by the bit of the link mode. Newer cards use the second list. */
	static const uint16_t
		speeds[2][32] = {
			{ 10,   10,   100, 100, 100, 200, 400, 400, 560, 0,    0,
			  0,    100,  100, 100, 400, 400, 0,   500, 0,   1000, 1000,
			  1000, 1000, 1,   10,  100, 250, 250, 250, 500, 500 },
			{ 1,    10,   0,    50,   100, 400,  250,  500, 500, 1000,
			  1000, 1000, 2000, 2000, 0,   4000, 4000, 0,   0,   8000 },
		};
	uint8_t in[HW_SIZE(access_register_in) + HW_SIZE(ptys_reg)] = { 0 };
	uint8_t out[HW_SIZE(access_register_out) + HW_SIZE(ptys_reg)];
	uint8_t *asked = HW_AT(access_register_in, in, register_data);
	uint8_t *answer = HW_AT(access_register_out, out, register_data);

	HW_SET(cmd_in, in, op_mod, HW_ACCESS_REG_READ);
	HW_SET(access_register_in, in, register_id, HW_PORT_REG_PTYS);
	HW_SET(ptys_reg, asked, local_port, HCA_PORT);
	HW_SET(ptys_reg, asked, proto_mask, HW_PTYS_ETHERNET);
	if (hca_command_try(core, HW_CMD_ACCESS_REG, in, sizeof(in), out, sizeof(out)) != 0)
		return 0;
	uint32_t newer = HW_GET(ptys_reg, answer, ext_eth_proto_oper);
	uint32_t modes = newer != 0 ? newer : HW_GET(ptys_reg, answer, eth_proto_oper);

	return modes != 0 ? 100 * speeds[newer != 0][rte_bsf32(modes)] : 0;
}

static uint8_t *mac_within(uint8_t *layout)
{
	return HW_AT(mac_address_layout, layout, mac_addr_47_32);
}

/*
 * The table that shares a port among physical functions. The e-switch's manager fills it, as in
 * Linux's core/lib/mpfs.c.
 */
static bool has_l2_table(const struct hca_core *core)
{
	return HCA_CAP(core, eswitch_manager) && HCA_CAP(core, log_max_l2_table) > 0;
}

static int set_l2_entry(struct hca_core *core, uint32_t index, const uint8_t *mac)
{
	uint8_t in[HW_SIZE(set_l2_table_entry_in)] = { 0 };

	if (!has_l2_table(core))
		return 0;
	HW_SET(set_l2_table_entry_in, in, table_index, index);
	memcpy(mac_within(HW_AT(set_l2_table_entry_in, in, mac_address)), mac, RTE_ETHER_ADDR_LEN);
	return hca_command_in(core, HW_CMD_SET_L2_TABLE_ENTRY, in, sizeof(in), NULL);
}

static int delete_l2_entry(struct hca_core *core, uint32_t index)
{
	uint8_t in[HW_SIZE(delete_l2_table_entry_in)] = { 0 };

	HW_SET(delete_l2_table_entry_in, in, table_index, index);
	return has_l2_table(core)
		       ? hca_command_in(core, HW_CMD_DELETE_L2_TABLE_ENTRY, in, sizeof(in), NULL)
		       : 0;
}

/* The e-switch forwards to a function what is on this list, which starts with its own MAC. */
static int write_unicast_list(struct hca_core *core, const uint8_t *others, uint32_t count)
{
	uint8_t in[VPORT_LIST_BYTES(1u << HCA_MOST_LOG_MACS)] = { 0 };

	VPORT_SELECT(in, addresses_list);
	VPORT_SET(in, allowed_list_size, 1 + count);
	memcpy(VPORT_MAC(in, 0), core->port.mac, RTE_ETHER_ADDR_LEN);
	for (size_t i = 0; i < count; i++)
		memcpy(VPORT_MAC(in, 1 + i), others + i * RTE_ETHER_ADDR_LEN, RTE_ETHER_ADDR_LEN);
	return try_modify_vport(core, in, VPORT_LIST_BYTES(1 + count));
}

int hca_port_add_mac(struct hca_core *core)
{
	uint8_t out[HW_SIZE(query_nic_vport_context_out)];
	uint8_t *context = HW_AT(query_nic_vport_context_out, out, nic_vport_context);
	int error = hca_query(core, HW_CMD_QUERY_NIC_VPORT_CONTEXT, 0, out, sizeof(out));
	struct rte_ether_addr address;

	if (error != 0)
		return error;
	memcpy(&address, mac_within(HW_AT(nic_vport_context, context, permanent_address)),
	       sizeof(address));
	/* A virtual function has none until its host gives it one. */
	if (rte_is_zero_ether_addr(&address))
		rte_eth_random_addr(address.addr_bytes);
	memcpy(core->port.mac, &address, sizeof(address));
	error = write_unicast_list(core, NULL, 0);
	return error != 0 ? error : set_l2_entry(core, 0, core->port.mac);
}

int hca_port_list_unicast(struct hca_core *core, const uint8_t *macs, uint32_t count)
{
	struct hca_port *port = &core->port;
	uint32_t log_room = RTE_MIN(HCA_CAP(core, log_max_current_uc_list), HCA_MOST_LOG_MACS);

	if (has_l2_table(core))
		log_room = RTE_MIN(log_room, HCA_CAP(core, log_max_l2_table));
	count = RTE_MIN(count, (1u << log_room) - 1);
	if (core->failed || (count == 0 && port->other_macs == 0))
		return count;
	int error = 0;

	while (error == 0 && port->other_macs > 0) {
		error = delete_l2_entry(core, port->other_macs);
		port->other_macs -= error == 0;
	}
	if (error == 0)
		error = write_unicast_list(core, macs, count);
	while (error == 0 && port->other_macs < count) {
		error = set_l2_entry(core, port->other_macs + 1,
				     macs + (size_t)port->other_macs * RTE_ETHER_ADDR_LEN);
		port->other_macs += error == 0;
	}
	return error != 0 ? error : (int)count;
}

void hca_port_remove_mac(struct hca_core *core)
{
	delete_l2_entry(core, 0);
}

/* As mlx5_nic_vport_update_roce_state() in Linux's core/vport.c. */
static int switch_roce(struct hca_core *core, bool on)
{
	uint8_t in[VPORT_BYTES] = { 0 };

	VPORT_SELECT(in, roce_en);
	VPORT_SET(in, roce_en, on);
	return hca_command_in(core, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, sizeof(in), NULL);
}

int hca_port_enable_roce(struct hca_core *core)
{
	return switch_roce(core, true);
}

void hca_port_disable_roce(struct hca_core *core)
{
	switch_roce(core, false);
}

/* As mlx5_set_port_admin_status() in Linux's core/port.c. */
int hca_port_raise_link(struct hca_core *core)
{
	uint8_t paos[REGISTER_BYTES] = { 0 };

	if (core->is_virtual_function)
		return 0;
	HW_SET(paos_reg, paos, local_port, HCA_PORT);
	HW_SET(paos_reg, paos, admin_status, HW_PORT_UP);
	HW_SET(paos_reg, paos, ase, 1);
	int result = try_write_register(core, HW_PORT_REG_PAOS, paos, "the port's state");

	return RTE_MIN(result, 0);
}

int hca_port_link_up(struct hca_core *core)
{
	uint8_t out[HW_SIZE(query_vport_state_out)];
	int error = hca_query(core, HW_CMD_QUERY_VPORT_STATE, 0, out, sizeof(out));

	return error != 0 ? error : HW_GET(query_vport_state_out, out, state) == VPORT_STATE_UP;
}
