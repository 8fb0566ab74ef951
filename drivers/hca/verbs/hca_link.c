/* SPDX-License-Identifier: BSD-3-Clause */
/* The state and the counters of the physical port, as Linux's core/en_ethtool.c reads them. */
#include <rte_bitops.h>

#include "hca_port.h"
#include "hca_qos.h"

#define EEPROM_I2C_ADDRESS 0x50
#define EEPROM_TEXT_BYTES 16
/* Where MCIA has what it has read. Versions of Linux's header differ in their name for it. */
#define MCIA_DATA_OFFSET 0x10
#define MODULE_NUMBER_MASK 0xffU

/* MCIA's status, as Linux's mlxsw/reg.h has it. */
enum { MCIA_GOOD = 0, MCIA_UNSUPPORTED = 2, MCIA_NOT_CONNECTED = 3, MCIA_DISABLED = 16 };

static int read_pcam(struct hca_core *core, uint8_t pcam[HW_SIZE(pcam_reg)])
{
	memset(pcam, 0, HW_SIZE(pcam_reg));
	return HCA_CAP(core, pcam_reg)
		       ? hca_register_read(core, HW_PORT_REG_PCAM, pcam, HW_SIZE(pcam_reg))
		       : 0;
}

/* The bits are those of Linux's core/en/port.h. */
static int read_fec(struct hca_core *core, struct sluice_link *link)
{
	static const uint8_t fec_of_bit[32] = {
		[0] = SLUICE_FEC_OFF, [1] = SLUICE_FEC_BASER, [2] = SLUICE_FEC_RS,
		[4] = SLUICE_FEC_RS,  [7] = SLUICE_FEC_RS,    [9] = SLUICE_FEC_LLRS,
	};
	uint8_t pplm[HW_SIZE(pplm_reg)] = { 0 };

	HW_SET(pplm_reg, pplm, local_port, HCA_PORT);
	int result = hca_register_read(core, HW_PORT_REG_PPLM, pplm, sizeof(pplm));
	uint32_t modes = HW_GET(pplm_reg, pplm, fec_mode_active);

	if (modes != 0)
		link->fec = fec_of_bit[rte_bsf32(modes)];
	return RTE_MIN(result, 0);
}

/* Returns the module's state, and fills in `bytes` only if it is present. */
static int read_eeprom(struct hca_core *core, uint32_t module, uint32_t offset, void *bytes,
		       size_t length)
{
	uint8_t mcia[HW_SIZE(mcia_reg)] = { 0 };

	HW_SET(mcia_reg, mcia, module, module);
	HW_SET(mcia_reg, mcia, i2c_device_address, EEPROM_I2C_ADDRESS);
	HW_SET(mcia_reg, mcia, device_address, offset);
	HW_SET(mcia_reg, mcia, size, length);
	int result = hca_register_read(core, HW_PORT_REG_MCIA, mcia, sizeof(mcia));

	if (result <= 0)
		return result < 0 ? result : SLUICE_MODULE_UNKNOWN;
	switch (HW_GET(mcia_reg, mcia, status)) {
	case MCIA_GOOD:
		memcpy(bytes, mcia + MCIA_DATA_OFFSET, length);
		return SLUICE_MODULE_PRESENT;
	case MCIA_UNSUPPORTED:
		return SLUICE_MODULE_UNSUPPORTED;
	case MCIA_NOT_CONNECTED:
		return SLUICE_MODULE_ABSENT;
	case MCIA_DISABLED:
		return SLUICE_MODULE_DISABLED;
	default:
		return SLUICE_MODULE_UNREADABLE;
	}
}

/* A module pads its texts with spaces, and nothing keeps it from holding control characters. */
static int read_text(struct hca_core *core, uint32_t module, uint32_t offset, char *text)
{
	int result = read_eeprom(core, module, offset, text, EEPROM_TEXT_BYTES);

	for (size_t i = EEPROM_TEXT_BYTES; i-- > 0;) {
		uint8_t byte = (uint8_t)text[i];

		if (text[i + 1] == '\0' && (byte == ' ' || byte == '\0'))
			text[i] = '\0';
		else if (byte < ' ' || byte > '~')
			text[i] = '?';
	}
	return RTE_MIN(result, 0);
}

static int read_module(struct hca_core *core, struct sluice_link *link)
{
	/* Where the vendor and the part number are in SFF-8472, SFF-8636 and CMIS. */
	static const struct {
		uint8_t type, vendor, part;
	} kinds[] = { { 0x03, 20, 40 },   { 0x0c, 148, 168 }, { 0x0d, 148, 168 },
		      { 0x11, 148, 168 }, { 0x18, 129, 148 }, { 0x19, 129, 148 },
		      { 0x1b, 129, 148 }, { 0x1e, 129, 148 } };
	uint8_t pmlp[HW_SIZE(pmlp_reg)] = { 0 };

	HW_SET(pmlp_reg, pmlp, local_port, HCA_PORT);
	int result = hca_register_read(core, HW_PORT_REG_PMLP, pmlp, sizeof(pmlp));
	uint32_t module = HW_GET(pmlp_reg, pmlp, lane0_module_mapping) & MODULE_NUMBER_MASK;

	if (result > 0)
		result = read_eeprom(core, module, 0, &link->module_type, 1);
	if (result < 0)
		return result;
	link->module = result;
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		if (kinds[i].type != link->module_type)
			continue;
		result = read_text(core, module, kinds[i].vendor, link->module_vendor);
		return result != 0 ? result
				   : read_text(core, module, kinds[i].part, link->module_part);
	}
	return 0;
}

int hca_link_query(struct sluice_device *device, struct sluice_link *link)
{
	struct hca_core *core = hca_core_of(device);
	uint8_t pcam[HW_SIZE(pcam_reg)];
	const uint8_t *registers = HW_AT(pcam_reg, pcam, port_access_reg_cap_mask);
	int result = hca_port_link_up(core);

	if (result < 0)
		return result;
	link->is_up = result;
	link->speed_mbps = link->is_up ? hca_port_speed(core) : 0;
	result = read_pcam(core, pcam);
	if (result <= 0)
		return result;
	result = registers[HW_CAM_BYTE(HW_PORT_REG_PPLM)] & HW_CAM_BIT(HW_PORT_REG_PPLM)
			 ? read_fec(core, link)
			 : 0;
	return result != 0 ? result : read_module(core, link);
}

/* The names are those of core/en_stats.c and ib/counters.c. A NULL name ends a list. */
struct port_counter {
	const char *name;
	uint32_t offset;
};

#define IEEE(field) HW_BYTE_OFFSET(eth_802_3_cntrs_grp_data_layout, a_##field##_high)
static const struct port_counter ieee_802_3[] = {
	{ "tx_packets_phy", IEEE(frames_transmitted_ok) },
	{ "rx_packets_phy", IEEE(frames_received_ok) },
	{ "tx_bytes_phy", IEEE(octets_transmitted_ok) },
	{ "rx_bytes_phy", IEEE(octets_received_ok) },
	{ "tx_multicast_phy", IEEE(multicast_frames_xmitted_ok) },
	{ "rx_multicast_phy", IEEE(multicast_frames_received_ok) },
	{ "tx_broadcast_phy", IEEE(broadcast_frames_xmitted_ok) },
	{ "rx_broadcast_phy", IEEE(broadcast_frames_received_ok) },
	{ "rx_crc_errors_phy", IEEE(frame_check_sequence_errors) },
	{ "rx_in_range_len_errors_phy", IEEE(in_range_length_errors) },
	{ "rx_out_of_range_len_phy", IEEE(out_of_range_length_field) },
	{ "rx_oversize_pkts_phy", IEEE(frame_too_long_errors) },
	{ "rx_symbol_err_phy", IEEE(symbol_error_during_carrier) },
	{ "tx_mac_control_phy", IEEE(mac_control_frames_transmitted) },
	{ "rx_mac_control_phy", IEEE(mac_control_frames_received) },
	{ "rx_unsupported_op_phy", IEEE(unsupported_opcodes_received) },
	{ "tx_pause_ctrl_phy", IEEE(pause_mac_ctrl_frames_transmitted) },
	{ "rx_pause_ctrl_phy", IEEE(pause_mac_ctrl_frames_received) },
	{ NULL, 0 },
};

#define RFC(field) HW_BYTE_OFFSET(eth_2863_cntrs_grp_data_layout, if_##field##_high)
static const struct port_counter rfc_2863[] = {
	{ "rx_discards_phy", RFC(in_discards) },
	{ "tx_discards_phy", RFC(out_discards) },
	{ "tx_errors_phy", RFC(out_errors) },
	{ NULL, 0 },
};

#define BITS(field) HW_BYTE_OFFSET(phys_layer_statistical_cntrs, phy_##field##_high)
static const struct port_counter statistical[] = {
	{ "rx_bits_phy", BITS(received_bits) },
	{ "rx_pcs_symbol_err_phy", BITS(symbol_errors) },
	{ "rx_corrected_bits_phy", BITS(corrected_bits) },
	{ NULL, 0 },
};

/* "prioN_" goes after the direction, which has this many letters. */
#define DIRECTION_BYTES 3
#define PRIO(field) HW_BYTE_OFFSET(eth_per_prio_grp_data_layout, field##_high)
static const struct port_counter per_priority[] = {
	{ "rx_packets", PRIO(rx_frames) },
	{ "rx_bytes", PRIO(rx_octets) },
	{ "rx_discards", PRIO(rx_discards) },
	{ "tx_packets", PRIO(tx_frames) },
	{ "tx_bytes", PRIO(tx_octets) },
	{ "rx_pause", PRIO(rx_pause) },
	{ "rx_pause_duration", PRIO(rx_pause_duration) },
	{ "rx_pause_transition", PRIO(rx_pause_transition) },
	{ "tx_pause", PRIO(tx_pause) },
	{ "tx_pause_duration", PRIO(tx_pause_duration) },
	{ NULL, 0 },
};

#define CONGESTION(name) #name, HW_BYTE_OFFSET(query_cong_statistics_out, name##_high)
static const struct port_counter congestion[] = {
	{ CONGESTION(np_ecn_marked_roce_packets) },
	{ CONGESTION(np_cnp_sent) },
	{ CONGESTION(rp_cnp_handled) },
	{ CONGESTION(rp_cnp_ignored) },
	{ NULL, 0 },
};

static_assert(RTE_DIM(ieee_802_3) + RTE_DIM(rfc_2863) + RTE_DIM(statistical) + RTE_DIM(congestion) +
			      HW_PRIORITIES * (RTE_DIM(per_priority) - 1) <=
		      SLUICE_MAX_COUNTERS,
	      "room for every counter");

/* It takes nothing more after an error. */
struct listing {
	struct hca_core *core;
	struct sluice_counter *next;
	int error;
};

static void append_all(struct listing *listing, const struct port_counter *list,
		       const uint8_t *values, const char *infix)
{
	for (; list->name != NULL; list++) {
		struct sluice_counter *counter = listing->next++;

		*counter = (struct sluice_counter){ .value = hw_load_be64(values + list->offset) };
		(void)snprintf(counter->name, sizeof(counter->name), "%.*s%s%s", DIRECTION_BYTES,
			       list->name, infix, list->name + DIRECTION_BYTES);
	}
}

static bool has_answer(struct listing *listing, int result)
{
	listing->error = RTE_MIN(result, 0);
	return result > 0;
}

static bool read_group(struct listing *listing, enum hw_port_counter_group group,
		       unsigned int priority, uint8_t ppcnt[HW_SIZE(ppcnt_reg)])
{
	memset(ppcnt, 0, HW_SIZE(ppcnt_reg));
	HW_SET(ppcnt_reg, ppcnt, local_port, HCA_PORT);
	HW_SET(ppcnt_reg, ppcnt, grp, group);
	HW_SET(ppcnt_reg, ppcnt, prio_tc, priority);
	return listing->error == 0 &&
	       has_answer(listing, hca_register_read(listing->core, HW_PORT_REG_PPCNT, ppcnt,
						     HW_SIZE(ppcnt_reg)));
}

int hca_link_counters(struct sluice_device *device, struct sluice_counter *counters)
{
	struct hca_core *core = hca_core_of(device);
	struct listing listing = { .core = core, .next = counters };
	uint8_t pcam[HW_SIZE(pcam_reg)], ppcnt[HW_SIZE(ppcnt_reg)];
	uint8_t in[HW_SIZE(query_cong_statistics_in)] = { 0 };
	uint8_t out[HW_SIZE(query_cong_statistics_out)];
	const uint8_t *values = HW_AT(ppcnt_reg, ppcnt, counter_set);
	const bool has_statistics =
		has_answer(&listing, read_pcam(core, pcam)) &&
		HW_GET(pcam_enhanced_features, HW_AT(pcam_reg, pcam, feature_cap_mask),
		       ppcnt_statistical_group);

	if (read_group(&listing, HW_PPCNT_IEEE_802_3, 0, ppcnt))
		append_all(&listing, ieee_802_3, values, "");
	if (read_group(&listing, HW_PPCNT_RFC_2863, 0, ppcnt))
		append_all(&listing, rfc_2863, values, "");
	if (read_group(&listing, HW_PPCNT_PHYSICAL, 0, ppcnt))
		*listing.next++ = (struct sluice_counter){
			"link_down_events_phy", HW_GET(phys_layer_cntrs, values, link_down_events)
		};
	if (has_statistics && read_group(&listing, HW_PPCNT_STATISTICAL, 0, ppcnt))
		append_all(&listing, statistical, values, "");
	for (unsigned int priority = 0; priority < HW_PRIORITIES; priority++) {
		char infix[] = "prio0_";

		infix[strlen("prio")] = (char)('0' + priority);
		if (read_group(&listing, HW_PPCNT_PER_PRIORITY, priority, ppcnt))
			append_all(&listing, per_priority, values, infix);
	}
	if (listing.error == 0 && HCA_CAP(core, cc_query_allowed) &&
	    has_answer(&listing, hca_ask(core, HW_CMD_QUERY_CONG_STATISTICS, in, sizeof(in), out,
					 sizeof(out))))
		append_all(&listing, congestion, out, "");
	return listing.error != 0 ? listing.error : (int)(listing.next - counters);
}
