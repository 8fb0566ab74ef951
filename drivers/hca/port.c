/* SPDX-License-Identifier: BSD-3-Clause */
/* The port: its MTU, MAC, link and RoCE addresses. */
#include <rte_bitops.h>
#include <rte_ether.h>

#include "hca.h"

/* Every register that is used here has this size. */
#define REGISTER_BYTES HW_SIZE(pmtu_reg)
#define HOST_IS_BIG_ENDIAN 0x80
#define MOST_LOG_LISTED 9u

enum { VPORT_STATE_UP = 1 };

static int access_register(struct hca *hca, enum hw_port_register id, uint16_t op_mod,
			   uint8_t *data)
{
	uint8_t in[HW_SIZE(access_register_in) + REGISTER_BYTES] = { 0 };
	uint8_t out[HW_SIZE(access_register_out) + REGISTER_BYTES];

	HW_SET(cmd_in, in, op_mod, op_mod);
	HW_SET(access_register_in, in, register_id, id);
	memcpy(HW_AT(access_register_in, in, register_data), data, REGISTER_BYTES);
	int error = hca_command(hca, HW_CMD_ACCESS_REG, in, sizeof(in), out, sizeof(out));

	if (error == 0)
		memcpy(data, HW_AT(access_register_out, out, register_data), REGISTER_BYTES);
	return error;
}

int hca_port_set_endianness(struct hca *hca)
{
	uint8_t data[REGISTER_BYTES] = { RTE_BYTE_ORDER == RTE_BIG_ENDIAN ? HOST_IS_BIG_ENDIAN
									  : 0 };

	if (hca_is_virtual_function(hca))
		return 0;
	return access_register(hca, HW_PORT_REG_HOST_ENDIANNESS, HW_ACCESS_REG_WRITE, data);
}

/* The input of MODIFY_NIC_VPORT_CONTEXT: VPORT_SELECT names what VPORT_SET changes. */
#define VPORT_BYTES HW_SIZE(modify_nic_vport_context_in)
#define VPORT_CONTEXT(in) HW_AT(modify_nic_vport_context_in, in, nic_vport_context)
#define VPORT_SET(in, field, value) HW_SET(nic_vport_context, VPORT_CONTEXT(in), field, value)
#define VPORT_SELECT(in, field) \
	HW_SET(modify_nic_vport_field_select, \
	       HW_AT(modify_nic_vport_context_in, in, field_select), field, 1)

/* For settings that early firmware lacks. Linux goes on without them too. */
static int try_modify_vport(struct hca *hca, uint8_t *in, size_t in_bytes)
{
	uint8_t out[HW_SIZE(cmd_out)];
	int error = hca_command_try(hca, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, in_bytes, out,
				    sizeof(out));
	uint8_t status = HW_GET(cmd_out, out, status);

	if (status == HW_STATUS_OK)
		return error;
	LOG_INFO_LINE("%s leaves a vport setting as it was: %s", hca->public.attr.name,
		      hca_status_text(status));
	return 0;
}

static uint32_t port_mtu_for(uint32_t roce_mtu)
{
	return roce_mtu + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD;
}

static int refuse_mtu(const struct hca *hca, uint32_t roce_mtu, uint32_t port_mtu)
{
	return FAIL(
		EINVAL, "MTU %u needs frames of %u bytes, and %s carries only %u: %s%s", roce_mtu,
		port_mtu_for(roce_mtu), hca->public.attr.name, port_mtu,
		roce_mtu > SLUICE_MIN_MTU ? "give a smaller mtu=, or " : "",
		hca->bus->pci_device_id != 0
			? "raise the MTU of the physical port"
			: "raise the port's MTU or, if its buffers are too small to hold a whole "
			  "frame, their size (for memif, bsize)");
}

static int write_mtu(struct hca *hca, uint32_t port_mtu)
{
	uint8_t pmtu[REGISTER_BYTES] = { 0 };
	uint8_t in[VPORT_BYTES] = { 0 };

	HW_SET(pmtu_reg, pmtu, local_port, HCA_PORT);
	HW_SET(pmtu_reg, pmtu, admin_mtu, port_mtu);
	int error = access_register(hca, HW_PORT_REG_PMTU, HW_ACCESS_REG_WRITE, pmtu);

	if (error != 0)
		return error;
	hca->port_mtu.now = port_mtu;
	VPORT_SELECT(in, mtu);
	VPORT_SET(in, mtu, port_mtu);
	return try_modify_vport(hca, in, sizeof(in));
}

int hca_port_set_mtu(struct hca *hca)
{
	uint8_t pmtu[REGISTER_BYTES] = { 0 };

	HW_SET(pmtu_reg, pmtu, local_port, HCA_PORT);
	int error = access_register(hca, HW_PORT_REG_PMTU, HW_ACCESS_REG_READ, pmtu);

	if (error != 0)
		return error;
	uint32_t most = HW_GET(pmtu_reg, pmtu, max_mtu);
	uint32_t now = HW_GET(pmtu_reg, pmtu, oper_mtu);
	uint32_t mtu = hca->wanted_mtu != 0 ? hca->wanted_mtu : SLUICE_MAX_MTU;

	if (now == 0)
		now = RTE_MIN(most, RTE_ETHER_MTU + HW_PORT_MTU_OVERHEAD);
	hca->port_mtu.most = hca_is_virtual_function(hca) ? RTE_MIN(most, now) : most;
	/* Only mtu= raises the port's MTU, and a virtual function cannot: it shares the port. */
	if (hca->wanted_mtu == 0 || hca_is_virtual_function(hca))
		most = RTE_MIN(most, now);
	while (hca->wanted_mtu == 0 && mtu > SLUICE_MIN_MTU && port_mtu_for(mtu) > most)
		mtu /= 2;
	if (port_mtu_for(mtu) > most)
		return refuse_mtu(hca, mtu, most);
	hca->public.attr.mtu = mtu;
	hca->port_mtu.least = RTE_MIN(RTE_MAX(port_mtu_for(mtu), now), most);
	return write_mtu(hca, hca->port_mtu.least);
}

int hca_port_carry(struct hca *hca, uint32_t port_mtu)
{
	port_mtu = RTE_MAX(port_mtu, hca->port_mtu.least);
	return port_mtu != hca->port_mtu.now ? write_mtu(hca, port_mtu) : 0;
}

int hca_port_speed(struct hca *hca)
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
	if (hca_command_try(hca, HW_CMD_ACCESS_REG, in, sizeof(in), out, sizeof(out)) != 0)
		return 0;
	uint32_t newer = HW_GET(ptys_reg, answer, ext_eth_proto_oper);
	uint32_t modes = newer != 0 ? newer : HW_GET(ptys_reg, answer, eth_proto_oper);

	return modes != 0 ? 100 * speeds[newer != 0][rte_bsf32(modes)] : 0;
}

static uint8_t *mac_within(uint8_t *layout)
{
	return HW_AT(mac_address_layout, layout, mac_addr_47_32);
}

static int read_mac(struct hca *hca, uint8_t *mac)
{
	uint8_t out[HW_SIZE(query_nic_vport_context_out)];
	uint8_t *context = HW_AT(query_nic_vport_context_out, out, nic_vport_context);
	int error = hca_query(hca, HW_CMD_QUERY_NIC_VPORT_CONTEXT, 0, out, sizeof(out));
	struct rte_ether_addr address;

	if (error != 0)
		return error;
	memcpy(&address, mac_within(HW_AT(nic_vport_context, context, permanent_address)),
	       sizeof(address));
	/* A virtual function has none until its host gives it one. */
	if (rte_is_zero_ether_addr(&address))
		rte_eth_random_addr(address.addr_bytes);
	memcpy(mac, &address, sizeof(address));
	return 0;
}

/* The table that shares a port among physical functions. The e-switch's manager fills it. */
static bool has_l2_table(const struct hca *hca)
{
	return HCA_CAP(hca, eswitch_manager) && HCA_CAP(hca, log_max_l2_table) > 0;
}

static int set_l2_entry(struct hca *hca, uint32_t index, const uint8_t *mac)
{
	uint8_t in[HW_SIZE(set_l2_table_entry_in)] = { 0 };

	if (!has_l2_table(hca))
		return 0;
	HW_SET(set_l2_table_entry_in, in, table_index, index);
	memcpy(mac_within(HW_AT(set_l2_table_entry_in, in, mac_address)), mac, RTE_ETHER_ADDR_LEN);
	return hca_order(hca, HW_CMD_SET_L2_TABLE_ENTRY, in, sizeof(in), NULL);
}

static int delete_l2_entry(struct hca *hca, uint32_t index)
{
	uint8_t in[HW_SIZE(delete_l2_table_entry_in)] = { 0 };

	HW_SET(delete_l2_table_entry_in, in, table_index, index);
	return has_l2_table(hca)
		       ? hca_order(hca, HW_CMD_DELETE_L2_TABLE_ENTRY, in, sizeof(in), NULL)
		       : 0;
}

/* The e-switch forwards to a function what is on this list, which starts with its own MAC. */
static int write_unicast_list(struct hca *hca, const uint8_t *others, uint32_t count)
{
	const size_t entry = HW_SIZE(mac_address_layout);
	uint8_t in[VPORT_BYTES + (HW_SIZE(mac_address_layout) << MOST_LOG_LISTED)] = { 0 };
	uint8_t *list = HW_AT(nic_vport_context, VPORT_CONTEXT(in), current_uc_mac_address);

	VPORT_SELECT(in, addresses_list);
	VPORT_SET(in, allowed_list_size, 1 + count);
	memcpy(mac_within(list), hca->public.attr.mac, RTE_ETHER_ADDR_LEN);
	for (size_t i = 0; i < count; i++)
		memcpy(mac_within(list + (1 + i) * entry), others + i * RTE_ETHER_ADDR_LEN,
		       RTE_ETHER_ADDR_LEN);
	return try_modify_vport(hca, in, VPORT_BYTES + (1 + count) * entry);
}

int hca_port_add_mac(struct hca *hca)
{
	int error = read_mac(hca, hca->public.attr.mac);

	if (error == 0)
		error = write_unicast_list(hca, NULL, 0);
	return error != 0 ? error : set_l2_entry(hca, 0, hca->public.attr.mac);
}

int hca_port_list_unicast(struct hca *hca, const uint8_t *macs, uint32_t count)
{
	uint32_t log_room = RTE_MIN(HCA_CAP(hca, log_max_current_uc_list), MOST_LOG_LISTED);

	if (has_l2_table(hca))
		log_room = RTE_MIN(log_room, HCA_CAP(hca, log_max_l2_table));
	count = RTE_MIN(count, (1u << log_room) - 1);
	if (hca->failed || (count == 0 && hca->other_macs == 0))
		return count;
	int error = 0;

	while (error == 0 && hca->other_macs > 0) {
		error = delete_l2_entry(hca, hca->other_macs);
		hca->other_macs -= error == 0;
	}
	if (error == 0)
		error = write_unicast_list(hca, macs, count);
	while (error == 0 && hca->other_macs < count) {
		error = set_l2_entry(hca, hca->other_macs + 1,
				     macs + (size_t)hca->other_macs * RTE_ETHER_ADDR_LEN);
		hca->other_macs += error == 0;
	}
	return error != 0 ? error : (int)count;
}

void hca_port_remove_mac(struct hca *hca)
{
	delete_l2_entry(hca, 0);
}

static int switch_roce(struct hca *hca, bool on)
{
	uint8_t in[VPORT_BYTES] = { 0 };

	VPORT_SELECT(in, roce_en);
	VPORT_SET(in, roce_en, on);
	return hca_order(hca, HW_CMD_MODIFY_NIC_VPORT_CONTEXT, in, sizeof(in), NULL);
}

int hca_port_enable_roce(struct hca *hca)
{
	return switch_roce(hca, true);
}

void hca_port_disable_roce(struct hca *hca)
{
	for (unsigned int i = 0; i < SLUICE_MAX_ADDRESSES; i++) {
		if (hca->public.addresses[i].valid)
			hca_address_set(&hca->public, i, NULL);
	}
	if (!hca->failed)
		switch_roce(hca, false);
}

int hca_port_raise_link(struct hca *hca)
{
	uint8_t paos[REGISTER_BYTES] = { 0 };

	if (hca_is_virtual_function(hca))
		return 0;
	HW_SET(paos_reg, paos, local_port, HCA_PORT);
	HW_SET(paos_reg, paos, admin_status, HW_PORT_UP);
	HW_SET(paos_reg, paos, ase, 1);
	return access_register(hca, HW_PORT_REG_PAOS, HW_ACCESS_REG_WRITE, paos);
}

int hca_link_up(struct sluice_device *device)
{
	uint8_t out[HW_SIZE(query_vport_state_out)];
	int error = hca_query(hca_of(device), HW_CMD_QUERY_VPORT_STATE, 0, out, sizeof(out));

	return error != 0 ? error : HW_GET(query_vport_state_out, out, state) == VPORT_STATE_UP;
}

int hca_address_set(struct sluice_device *device, unsigned int index,
		    const struct port_address *address)
{
	const struct sluice_gid *gid = address != NULL ? &address->gid : NULL;
	struct hca *hca = hca_of(device);
	uint8_t in[HW_SIZE(set_roce_address_in)] = { 0 };
	uint8_t *entry = HW_AT(set_roce_address_in, in, roce_address);

	if (gid == NULL && hca->failed)
		return 0;
	HW_SET(set_roce_address_in, in, roce_address_index, index);
	if (HCA_CAP(hca, num_vhca_ports) > 0)
		HW_SET(set_roce_address_in, in, vhca_port_num, HCA_PORT);
	HW_SET(roce_addr_layout, entry, roce_version, HW_ROCE_VERSION_2);
	HW_SET(roce_addr_layout, entry, roce_l3_type,
	       gid != NULL && gid_is_ipv4(gid) ? HW_ROCE_L3_IPV4 : HW_ROCE_L3_IPV6);
	if (address != NULL) {
		HW_SET(roce_addr_layout, entry, vlan_valid, address->vlan != 0);
		HW_SET(roce_addr_layout, entry, vlan_id, address->vlan);
		memcpy(HW_AT(roce_addr_layout, entry, source_l3_address), gid, sizeof(*gid));
		memcpy(HW_AT(roce_addr_layout, entry, source_mac_47_32), device->attr.mac,
		       RTE_ETHER_ADDR_LEN);
	}
	return hca_order(hca, HW_CMD_SET_ROCE_ADDRESS, in, sizeof(in), NULL);
}
