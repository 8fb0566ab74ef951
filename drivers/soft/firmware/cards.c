/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The cards that the device can imitate. A value is from a public dump unless it is in ASSUMED().
 *
 * cx4    A ConnectX-4 Lx with firmware 14.12.1220 of 2015, which lacks more than any later one. Its
 *        answers to Linux are in Snabb's src/apps/mellanox/trace-mlx5_core.txt.gz.
 * cx5    "ibv_devinfo -v" of firmware 16.23.1020 in Open MPI's pull request 6184, and of
 *        16.27.1016 in UCX's issue 9830.
 * cx6dx  "mlx5ctl cap" in that tool's README, which leaves out the flow tables and the atomics.
 *
 * No dump of a ConnectX-7 or of a virtual function was found. What is assumed follows the nearest
 * dump, or the branches that Linux takes for such a function.
 */
#include <rte_common.h>

#include "hw_ethernet.h"
#include "profile.h"

enum card { CX4, CX5, CX6DX, CX7, CX5_VF, CARDS };

#define ASSUMED(value) (value)

/* A card takes seconds for each. These are just long enough to catch a driver that does not wait.
 */
#define RESET_MS ASSUMED(20)
#define LINK_MS ASSUMED(40)

/* clang-format off */
static const struct identity {
	uint16_t pci_device_id;
	uint16_t firmware[3];
	uint8_t min_inline_mode;
	uint32_t boot_pages;
	uint32_t init_pages;
} identities[CARDS] = {
	[CX4]    = { 0x1015, { 14, 12, 1220 }, ASSUMED(HW_VPORT_INLINE_L2), 6, 12868 },
	[CX5]    = { 0x1017, { 16, 27, 1016 },                   0, ASSUMED(6), ASSUMED(1024) },
	[CX6DX]  = { 0x101d, { 22, ASSUMED(36), ASSUMED(1010) }, 0, ASSUMED(6), ASSUMED(1024) },
	[CX7]    = { 0x1021, { 28, ASSUMED(39), ASSUMED(1002) }, 0, ASSUMED(6), ASSUMED(1024) },
	[CX5_VF] = { 0x1018, { 16, 27, 1016 },                   0, ASSUMED(6), ASSUMED(256) },
};

/* Only the capabilities in which some card offers less than the device, or asks for more. */
static const struct {
	const char *name;
	uint32_t values[CARDS];
} capabilities[] = {
#define A ASSUMED
	/*                                   cx4   cx5     cx6dx   cx7     cx5-vf */
	{ "eswitch_manager",               { 1,    A(1),   1,      A(1),   A(0) } },
	{ "vport_group_manager",           { 1,    A(1),   1,      A(1),   A(0) } },
	{ "log_max_l2_table",              { 16,   A(16),  A(16),  A(16),  A(0) } },
	{ "fast_teardown",                 { 0,    A(1),   1,      A(1),   A(0) } },
	{ "force_teardown",                { 0,    A(1),   1,      A(1),   A(0) } },
	{ "sw_owner_id",                   { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "mkey_by_name",                  { 0,    A(0),   0,      A(1),   A(0) } },
	{ "roce_rw_supported",             { 0,    A(0),   A(0),   A(1),   A(0) } },
	{ "uar_4k",                        { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "umem_uid_0",                    { 0,    A(0),   1,      A(1),   A(0) } },
	{ "log_max_uctx",                  { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "log_max_umem",                  { 0,    A(16),  A(16),  A(16),  A(16) } },
	{ "device_frequency_khz",          { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "local_ca_ack_delay",            { 16,   A(16),  16,     A(16),  A(16) } },

	{ "log_max_msg",                   { 30,   A(30),  30,     A(30),  A(30) } },
	{ "dct",                           { 0,    1,      1,      A(1),   A(1) } },
	{ "max_wqe_sz_sq_dc",              { 256,  A(256), 256,    A(256), A(256) } },
	{ "max_qp_mcg",                    { 48,   A(240), 240,    A(240), A(240) } },
	{ "set_deth_sqpn",                 { 0,    A(1),   1,      A(1),   A(1) } },
	{ "imaicl",                        { 0,    1,      1,      A(1),   A(1) } },
	{ "umr_fence",                     { 0,    A(1),   1,      A(1),   A(1) } },
	{ "umr_extended_translation_offset",
					   { 0,    A(1),   1,      A(1),   A(1) } },
	{ "sw_r_roce_src_udp_port",        { 0,    A(0),   1,      A(1),   A(0) } },
	/* The dump of cx4 has 0, with which the driver offers no atomics and most tests cannot run. */
	{ "supported_atomic_req_8B_endianness_mode_1",
					   { A(1), 1,      A(1),   A(1),   A(1) } },
	{ "max_qp_cnt",                    { 255,  A(127), 127,    A(127), A(127) } },
	{ "out_of_seq_cnt",                { 0,    A(1),   1,      A(1),   A(1) } },
	{ "retransmission_q_counters",     { 0,    A(1),   1,      A(1),   A(1) } },

	{ "wqe_inline_mode",               { 1,    A(2),   2,      A(2),   A(2) } },
	{ "wqe_vlan_insert",               { 0,    A(1),   0,      A(0),   A(1) } },
	{ "self_lb_en_modifiable",         { 0,    A(1),   1,      A(1),   A(1) } },
	{ "disable_local_lb_mc",           { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "rss_ind_tbl_cap",               { 9,    A(11),  11,     A(11),  A(11) } },
	{ "log_max_rqt_size",              { 9,    A(11),  A(11),  A(11),  A(11) } },
	{ "nic_rx_multi_path_tirs",        { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "nic_rx_multi_path_tirs_fts",    { 0,    A(0),   A(0),   A(0),   A(0) } },
	{ "flow_modify_en",                { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "identified_miss_table_mode",    { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "flow_table_modify",             { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "reset_root_to_default",         { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "log_max_ft_num",                { 9,    A(10),  A(10),  A(10),  A(10) } },
	{ "outer_ip_version",              { 0,    A(1),   A(1),   A(1),   A(1) } },
	{ "outer_ipv4_ttl",                { 0,    A(1),   A(1),   A(1),   A(1) } },

	{ "qos",                           { 0,    A(1),   1,      A(1),   A(1) } },
	{ "ets",                           { 1,    A(1),   1,      A(1),   A(0) } },
	{ "qcam_reg",                      { 0,    A(1),   1,      A(1),   A(0) } },
	{ "cc_query_allowed",              { 1,    A(1),   1,      A(1),   A(0) } },
	{ "cc_modify_allowed",             { 1,    A(1),   1,      A(1),   A(0) } },
#undef A
};
/* clang-format on */

static void begin(struct soft_profile *profile, const struct identity *identity)
{
	*profile = (struct soft_profile){ .pci_device_id = identity->pci_device_id,
					  .min_inline_mode = identity->min_inline_mode,
					  .is_strict = true,
					  .boot_pages = identity->boot_pages,
					  .init_pages = identity->init_pages,
					  .reset_ms = RESET_MS,
					  .link_ms = LINK_MS };
	memcpy(profile->firmware, identity->firmware, sizeof(profile->firmware));
	soft_describe_caps(profile);
}

void soft_profile_begin(struct soft_profile *profile, uint16_t pci_device_id)
{
	begin(profile, &identities[CX5]);
	profile->pci_device_id = pci_device_id;
}

void soft_profile_of_card(struct soft_profile *profile, unsigned int card)
{
	begin(profile, &identities[card]);
	for (size_t i = 0; i < RTE_DIM(capabilities); i++)
		soft_profile_take(profile, capabilities[i].name, capabilities[i].values[card]);
}
