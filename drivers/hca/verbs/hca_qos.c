/* SPDX-License-Identifier: BSD-3-Clause */
/* Pause, PFC, trust and ETS, with the register writes of Linux's core/en_dcbnl.c and port.c. */
#include "hca_qos.h"

int hca_qos_check(const struct hca_core *core, const char *what, const char *lacks)
{
	if (!HCA_CAP(core, vport_group_manager))
		return FAIL(EOPNOTSUPP,
			    "%s cannot set %s, as it lacks vport_group_manager: a virtual function "
			    "shares its port, so set that on the physical function",
			    core->name, what);
	if (lacks != NULL)
		return FAIL(EOPNOTSUPP,
			    "%s cannot set %s, as its firmware lacks %s: update that, or leave the "
			    "setting out",
			    core->name, what, lacks);
	return 0;
}

/* Each read_ function returns 1 if the device has answered, and else 0. */

static int read_pfcc(struct hca_core *core, struct sluice_qos *qos)
{
	uint8_t pfcc[HW_SIZE(pfcc_reg)] = { 0 };

	HW_SET(pfcc_reg, pfcc, local_port, HCA_PORT);
	int result = hca_register_read(core, HW_PORT_REG_PFCC, pfcc, sizeof(pfcc));

	qos->pause = (HW_GET(pfcc_reg, pfcc, pprx) ? SLUICE_PAUSE_RX : 0) |
		     (HW_GET(pfcc_reg, pfcc, pptx) ? SLUICE_PAUSE_TX : 0);
	qos->pfc = HW_GET(pfcc_reg, pfcc, pfctx);
	return result;
}

static int write_pause(struct hca_core *core, const struct sluice_qos *qos)
{
	uint8_t pfcc[HW_SIZE(pfcc_reg)] = { 0 };

	HW_SET(pfcc_reg, pfcc, local_port, HCA_PORT);
	HW_SET(pfcc_reg, pfcc, pptx, (qos->pause & SLUICE_PAUSE_TX) != 0);
	HW_SET(pfcc_reg, pfcc, pprx, (qos->pause & SLUICE_PAUSE_RX) != 0);
	return hca_register_write(core, HW_PORT_REG_PFCC, pfcc, sizeof(pfcc), "global pause");
}

static int write_port_state(struct hca_core *core, uint32_t state)
{
	uint8_t paos[HW_SIZE(paos_reg)] = { 0 };

	HW_SET(paos_reg, paos, local_port, HCA_PORT);
	HW_SET(paos_reg, paos, admin_status, state);
	HW_SET(paos_reg, paos, ase, 1);
	return hca_register_write(core, HW_PORT_REG_PAOS, paos, sizeof(paos), "the port's state");
}

/* As mlx5e_dcbnl_ieee_setpfc(), which toggles the link too. Ours is always meant to be up. */
static int write_pfc(struct hca_core *core, const struct sluice_qos *qos)
{
	uint8_t pfcc[HW_SIZE(pfcc_reg)] = { 0 };
	struct sluice_qos now;
	int result = read_pfcc(core, &now);

	if (result < 0 || (result > 0 && now.pfc == qos->pfc))
		return RTE_MIN(result, 0);
	HW_SET(pfcc_reg, pfcc, local_port, HCA_PORT);
	HW_SET(pfcc_reg, pfcc, pfctx, qos->pfc);
	HW_SET(pfcc_reg, pfcc, pfcrx, qos->pfc);
	HW_SET(pfcc_reg, pfcc, prio_mask_tx, HW_ALL_PRIORITIES);
	HW_SET(pfcc_reg, pfcc, prio_mask_rx, HW_ALL_PRIORITIES);
	int error = hca_register_write(core, HW_PORT_REG_PFCC, pfcc, sizeof(pfcc), "PFC");

	if (error == 0)
		error = write_port_state(core, HW_PORT_DOWN);
	return error != 0 ? error : write_port_state(core, HW_PORT_UP);
}

/* Linux's MLX5_DSCP_SUPPORTED(). */
static int read_has_trust(struct hca_core *core)
{
	uint8_t qcam[HW_SIZE(qcam_reg)] = { 0 };
	const uint8_t *mask = HW_AT(qcam_reg, qcam, qos_access_reg_cap_mask);
	int result = HCA_CAP(core, qcam_reg)
			     ? hca_register_read(core, HW_PORT_REG_QCAM, qcam, sizeof(qcam))
			     : 0;

	if (result <= 0)
		return result;
	return (mask[HW_CAM_BYTE(HW_PORT_REG_QPTS)] & HW_CAM_BIT(HW_PORT_REG_QPTS)) &&
	       (mask[HW_CAM_BYTE(HW_PORT_REG_QPDPM)] & HW_CAM_BIT(HW_PORT_REG_QPDPM));
}

static int read_qpdpm(struct hca_core *core, uint8_t qpdpm[HW_SIZE(qpdpm_reg)])
{
	memset(qpdpm, 0, HW_SIZE(qpdpm_reg));
	HW_SET(qpdpm_reg, qpdpm, local_port, HCA_PORT);
	return hca_register_read(core, HW_PORT_REG_QPDPM, qpdpm, HW_SIZE(qpdpm_reg));
}

static int read_trust(struct hca_core *core, struct sluice_qos *qos)
{
	uint8_t qpts[HW_SIZE(qpts_reg)] = { 0 };
	uint8_t qpdpm[HW_SIZE(qpdpm_reg)];
	int result = read_has_trust(core);

	HW_SET(qpts_reg, qpts, local_port, HCA_PORT);
	if (result > 0)
		result = hca_register_read(core, HW_PORT_REG_QPTS, qpts, sizeof(qpts));
	if (result > 0)
		result = read_qpdpm(core, qpdpm);
	if (result <= 0)
		return result;
	core->port.trusts_dscp = HW_GET(qpts_reg, qpts, trust_state) == HW_TRUST_DSCP;
	qos->trust = core->port.trusts_dscp ? SLUICE_TRUST_DSCP : SLUICE_TRUST_PCP;
	for (unsigned int dscp = 0; dscp < HW_DSCPS; dscp++)
		qos->dscp_priority[dscp] = HW_QPDPM_PRIORITY(qpdpm, dscp) % HW_PRIORITIES;
	return 1;
}

static int write_trust(struct hca_core *core, const struct sluice_qos *qos)
{
	const bool trusts_dscp = qos->trust == SLUICE_TRUST_DSCP;
	uint8_t qpts[HW_SIZE(qpts_reg)] = { 0 };

	HW_SET(qpts_reg, qpts, local_port, HCA_PORT);
	HW_SET(qpts_reg, qpts, trust_state, trusts_dscp ? HW_TRUST_DSCP : HW_TRUST_PCP);
	int error = hca_register_write(core, HW_PORT_REG_QPTS, qpts, sizeof(qpts), "trust");

	if (error == 0)
		core->port.trusts_dscp = trusts_dscp;
	return error;
}

/* As mlx5_set_dscp2prio(): each write changes one entry of what has just been read. */
static int write_dscp_map(struct hca_core *core, const struct sluice_qos *qos)
{
	uint8_t qpdpm[HW_SIZE(qpdpm_reg)];

	for (unsigned int dscp = 0; dscp < HW_DSCPS; dscp++) {
		int result = read_qpdpm(core, qpdpm);

		if (result < 0)
			return result;
		while (result > 0 && HW_QPDPM_PRIORITY(qpdpm, dscp) == qos->dscp_priority[dscp]) {
			if (++dscp == HW_DSCPS)
				return 0;
		}
		HW_SET(qpdpm_reg, qpdpm, local_port, HCA_PORT);
		HW_QPDPM_FLAGS(qpdpm, dscp) |= HW_QPDPM_TAKE;
		HW_QPDPM_PRIORITY(qpdpm, dscp) = qos->dscp_priority[dscp];
		result = hca_register_write(core, HW_PORT_REG_QPDPM, qpdpm, sizeof(qpdpm),
					    "the DSCP map");
		if (result != 0)
			return result;
	}
	return 0;
}

static unsigned int class_count(const struct hca_core *core)
{
	return HCA_CAP(core, max_tc) != 0 ? RTE_MIN(HCA_CAP(core, max_tc), HW_CLASSES) : HW_CLASSES;
}

#define CLASS_GET(qetcr, tc, field) HW_GET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, tc), field)
#define CLASS_SET(qetcr, tc, field, value) \
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, tc), field, value)

/* The reverse of write_classes(). Strict classes have the groups from 0 or 1 up, in their order. */
static uint8_t bandwidth_of(const uint8_t *qetcr, unsigned int count, unsigned int tc)
{
	const uint32_t group = CLASS_GET(qetcr, tc, group);
	const uint32_t percent = CLASS_GET(qetcr, tc, bw_allocation);
	bool follows_strict = false, precedes_strict = false;

	for (unsigned int other = 0; other < count; other++) {
		follows_strict |= CLASS_GET(qetcr, other, group) == HW_TOP_GROUP - 1;
		precedes_strict |= other < tc && CLASS_GET(qetcr, other, group) == 1;
	}
	if (percent < HW_WHOLE_GROUP || (group == 0 && precedes_strict))
		return percent;
	return group == HW_TOP_GROUP && !follows_strict ? SLUICE_TC_VENDOR : SLUICE_TC_STRICT;
}

static int read_ets(struct hca_core *core, struct sluice_qos *qos)
{
	uint8_t qetcr[HW_SIZE(qetc_reg)] = { 0 };
	int result = HCA_CAP(core, ets)
			     ? hca_register_read(core, HW_PORT_REG_QETCR, qetcr, sizeof(qetcr))
			     : 0;

	for (unsigned int priority = 0; result > 0 && priority < HW_PRIORITIES; priority++) {
		uint8_t qtct[HW_SIZE(qtct_reg)] = { 0 };

		HW_SET(qtct_reg, qtct, port_number, HCA_PORT);
		HW_SET(qtct_reg, qtct, prio, priority);
		result = hca_register_read(core, HW_PORT_REG_QTCT, qtct, sizeof(qtct));
		qos->prio_tc[priority] = HW_GET(qtct_reg, qtct, tclass);
	}
	if (result <= 0)
		return result;
	qos->tcs = class_count(core);
	for (unsigned int tc = 0; tc < qos->tcs; tc++)
		qos->tc_bw[tc] = bandwidth_of(qetcr, qos->tcs, tc);
	return 1;
}

static bool is_percentage(uint8_t bandwidth)
{
	return bandwidth != SLUICE_TC_STRICT && bandwidth != SLUICE_TC_VENDOR;
}

/* As mlx5e_build_tc_group() and mlx5e_build_tc_tx_bw(). */
static int write_classes(struct hca_core *core, const uint8_t *tc_bw)
{
	uint8_t groups[HW_SIZE(qetc_reg)] = { 0 }, percentages[HW_SIZE(qetc_reg)] = { 0 };
	unsigned int next_strict = 0;

	for (unsigned int tc = 0; tc < class_count(core); tc++)
		next_strict |= is_percentage(tc_bw[tc]);
	for (unsigned int tc = 0; tc < class_count(core); tc++) {
		CLASS_SET(groups, tc, g, 1);
		if (!is_percentage(tc_bw[tc]))
			CLASS_SET(groups, tc, group,
				  tc_bw[tc] == SLUICE_TC_VENDOR ? HW_TOP_GROUP : next_strict++);
		CLASS_SET(percentages, tc, b, 1);
		CLASS_SET(percentages, tc, bw_allocation,
			  is_percentage(tc_bw[tc]) ? tc_bw[tc] : HW_WHOLE_GROUP);
	}
	int error = hca_register_write(core, HW_PORT_REG_QETCR, groups, sizeof(groups), "ETS");

	return error != 0 ? error
			  : hca_register_write(core, HW_PORT_REG_QETCR, percentages,
					       sizeof(percentages), "ETS");
}

static int write_ets(struct hca_core *core, const struct sluice_qos *qos)
{
	uint8_t qtct[HW_SIZE(qtct_reg)] = { 0 };
	int error = 0;

	for (unsigned int priority = 0; error == 0 && priority < HW_PRIORITIES; priority++) {
		HW_SET(qtct_reg, qtct, prio, priority);
		HW_SET(qtct_reg, qtct, tclass, qos->prio_tc[priority]);
		error = hca_register_write(core, HW_PORT_REG_QTCT, qtct, sizeof(qtct), "ETS");
	}
	return error != 0 ? error : write_classes(core, qos->tc_bw);
}

int hca_qos_query(struct sluice_device *device, struct sluice_qos *qos)
{
	static const struct {
		uint32_t parts;
		int (*read)(struct hca_core *core, struct sluice_qos *qos);
	} readers[] = {
		{ SLUICE_QOS_PAUSE | SLUICE_QOS_PFC, read_pfcc },
		{ SLUICE_QOS_TRUST | SLUICE_QOS_DSCP_MAP, read_trust },
		{ SLUICE_QOS_ETS, read_ets },
		{ SLUICE_QOS_ECN, hca_ecn_read },
	};

	for (size_t i = 0; i < RTE_DIM(readers); i++) {
		int result = readers[i].read(hca_core_of(device), qos);

		if (result < 0)
			return result;
		qos->mask |= result > 0 ? readers[i].parts : 0;
	}
	return 0;
}

/* What depends on the device, beyond its capability bits. */
static int check_fit(struct hca_core *core, const struct sluice_qos *qos)
{
	struct sluice_qos now;

	if ((qos->mask & (SLUICE_QOS_PAUSE | SLUICE_QOS_PFC)) == SLUICE_QOS_PAUSE &&
	    qos->pause != 0 && read_pfcc(core, &now) > 0 && now.pfc != 0)
		return FAIL(EINVAL, "global pause and PFC exclude each other: turn PFC off too");
	for (unsigned int i = 0; (qos->mask & SLUICE_QOS_ETS) && i < HW_CLASSES; i++) {
		if (qos->prio_tc[i] >= class_count(core) ||
		    (i >= class_count(core) && is_percentage(qos->tc_bw[i])))
			return FAIL(EINVAL, "%s has %u traffic classes: use only those", core->name,
				    class_count(core));
	}
	return 0;
}

int hca_qos_set(struct sluice_device *device, const struct sluice_qos *qos)
{
	struct hca_core *core = hca_core_of(device);
	int has_trust =
		qos->mask & (SLUICE_QOS_TRUST | SLUICE_QOS_DSCP_MAP) ? read_has_trust(core) : 0;
	const char *lacks_trust = has_trust > 0 ? NULL : "QPTS and QPDPM in qcam_reg";
	/* PFC comes before pause, because writing it turns pause off. */
	const struct {
		uint32_t part;
		const char *name;
		const char *lacks;
		int (*write)(struct hca_core *core, const struct sluice_qos *qos);
	} writers[] = {
		{ SLUICE_QOS_TRUST, "trust", lacks_trust, write_trust },
		{ SLUICE_QOS_DSCP_MAP, "the DSCP map", lacks_trust, write_dscp_map },
		{ SLUICE_QOS_ETS, "ETS", HCA_LACKS(core, ets), write_ets },
		{ SLUICE_QOS_PFC, "PFC", HCA_LACKS(core, qos), write_pfc },
		{ SLUICE_QOS_PAUSE, "global pause", NULL, write_pause },
		{ SLUICE_QOS_ECN, "ECN", HCA_LACKS(core, cc_modify_allowed), hca_ecn_write },
	};
	int error = RTE_MIN(has_trust, 0);

	for (size_t i = 0; error == 0 && i < RTE_DIM(writers); i++) {
		if (qos->mask & writers[i].part)
			error = hca_qos_check(core, writers[i].name, writers[i].lacks);
	}
	if (error == 0)
		error = check_fit(core, qos);
	for (size_t i = 0; error == 0 && i < RTE_DIM(writers); i++) {
		if (qos->mask & writers[i].part)
			error = writers[i].write(core, qos);
	}
	return error;
}
