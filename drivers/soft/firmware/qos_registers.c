/* SPDX-License-Identifier: BSD-3-Clause */
/* Pause and PFC, the priority of a frame, and ETS. Linux's core/port.c shows each register's use.
 */
#include "qos_commands.h"

/* What PTYS reports for a link that has no known speed. */
#define SLOWEST_MBPS 1000u

void soft_note_link_speed(struct soft_hca *hca)
{
	const struct link *link = &hca->link;
	uint32_t mbps = link->ops->speed_mbps != NULL ? link->ops->speed_mbps(link) : 0;

	__atomic_store_n(&hca->qos.pause.mbps, mbps != 0 ? mbps : SLOWEST_MBPS, __ATOMIC_RELAXED);
}

/* With nothing to pause and all classes alike, the shares do without their arbiters. */
static void apply_settings(struct soft_hca *hca)
{
	struct arbiter_port *qos = &hca->qos;

	qos->is_needed = pause_priorities(qos->pause.obeys) | pause_priorities(qos->pause.asks);
	for (unsigned int i = 1; i < HW_CLASSES; i++)
		qos->is_needed |= qos->groups[i] != qos->groups[0] ||
				  qos->percentages[i] != qos->percentages[0];
	for (unsigned int i = 0; i < hca->engines.count; i++) {
		struct soft_engine *engine = hca->engines.each[i];
		struct arbiter *arbiter = &engine->arbiter;

		engine->is_arbitrated |= qos->is_needed;
		arbiter_unsort(arbiter);
		/* A class may now be in a group whose time is another. */
		memset(arbiter->group_times, 0, sizeof(arbiter->group_times));
		memset(arbiter->class_times, 0, sizeof(arbiter->class_times));
	}
}

void soft_reset_qos(struct soft_hca *hca)
{
	struct arbiter_port *qos = &hca->qos;

	qos->pause = (struct pause_port){ .askers = qos->pause.askers };
	for (unsigned int dscp = 0; dscp < HW_DSCPS; dscp++)
		qos->pause.map.of_dscp[dscp] = dscp / (HW_DSCPS / HW_PRIORITIES);
	for (unsigned int i = 0; i < HW_CLASSES; i++) {
		qos->class_of[i] = i;
		qos->groups[i] = HW_TOP_GROUP;
		qos->percentages[i] = HW_WHOLE_GROUP;
	}
	soft_note_link_speed(hca);
	apply_settings(hca);
}

static int check_access(struct soft_command *command, bool has_register, const uint8_t *written)
{
	if (!has_register)
		return REFUSE(command, BAD_PARAMETER, "its capabilities leave this register out");
	if (written != NULL && !SOFT_CURRENT_CAP(command->hca, vport_group_manager))
		return REFUSE(command, BAD_PARAMETER, "only the port's manager may set its QoS");
	return HW_STATUS_OK;
}

#define TAKE_DIRECTION(direction, written, way) \
	do { \
		uint8_t mask = HW_GET(pfcc_reg, written, prio_mask_##way); \
\
		if (!HW_GET(pfcc_reg, written, pp##way##_mask_n)) \
			(direction).is_global = HW_GET(pfcc_reg, written, pp##way); \
		(direction).pfc = \
			((direction).pfc & ~mask) | (HW_GET(pfcc_reg, written, pfc##way) & mask); \
	} while (0)

static int write_pfcc(struct soft_command *command, const uint8_t *written)
{
	struct pause_port *port = &command->hca->qos.pause;
	struct pause_direction asks = port->asks, obeys = port->obeys;

	TAKE_DIRECTION(asks, written, tx);
	TAKE_DIRECTION(obeys, written, rx);
	bool has_pause = asks.is_global || obeys.is_global, has_pfc = asks.pfc || obeys.pfc;

	if (has_pause && has_pfc)
		return REFUSE(command, BAD_PARAMETER, "global pause and PFC exclude each other");
	if ((has_pause || has_pfc) && soft_hca_shares_a_port(command->hca))
		return REFUSE(command, BAD_PARAMETER, "a shared port's pauses are its program's");
	port->asks = asks;
	port->obeys = obeys;
	memset(port->paused_until, 0, sizeof(port->paused_until));
	apply_settings(command->hca);
	return HW_STATUS_OK;
}

int soft_access_pfcc(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const struct pause_port *port = &command->hca->qos.pause;
	int status = check_access(command, true, written);

	if (status == HW_STATUS_OK && written != NULL)
		status = write_pfcc(command, written);
	HW_SET(pfcc_reg, read, local_port, 1);
	HW_SET(pfcc_reg, read, pptx, port->asks.is_global);
	HW_SET(pfcc_reg, read, pfctx, port->asks.pfc);
	HW_SET(pfcc_reg, read, pprx, port->obeys.is_global);
	HW_SET(pfcc_reg, read, pfcrx, port->obeys.pfc);
	return status;
}

int soft_access_qcam(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	uint8_t *mask = HW_AT(qcam_reg, read, qos_access_reg_cap_mask);

	if (written != NULL)
		return REFUSE(command, BAD_PARAMETER, "QCAM can only be read");
	mask[HW_CAM_BYTE(HW_PORT_REG_QPTS)] |= HW_CAM_BIT(HW_PORT_REG_QPTS);
	mask[HW_CAM_BYTE(HW_PORT_REG_QPDPM)] |= HW_CAM_BIT(HW_PORT_REG_QPDPM);
	return check_access(command, SOFT_CURRENT_CAP(command->hca, qcam_reg), NULL);
}

int soft_access_qpts(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	struct priority_map *map = &command->hca->qos.pause.map;
	int status = check_access(command, SOFT_CURRENT_CAP(command->hca, qcam_reg), written);

	if (status == HW_STATUS_OK && written != NULL) {
		uint32_t trust = HW_GET(qpts_reg, written, trust_state);

		if (trust != HW_TRUST_PCP && trust != HW_TRUST_DSCP)
			return REFUSE(command, BAD_PARAMETER, "it trusts either PCP or DSCP");
		map->trusts_dscp = trust == HW_TRUST_DSCP;
		apply_settings(command->hca);
	}
	HW_SET(qpts_reg, read, local_port, 1);
	HW_SET(qpts_reg, read, trust_state, map->trusts_dscp ? HW_TRUST_DSCP : HW_TRUST_PCP);
	return status;
}

int soft_access_qpdpm(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	struct priority_map *map = &command->hca->qos.pause.map;
	struct priority_map wanted = *map;
	int status = check_access(command, SOFT_CURRENT_CAP(command->hca, qcam_reg), written);

	if (status == HW_STATUS_OK && written != NULL) {
		for (unsigned int dscp = 0; dscp < HW_DSCPS; dscp++) {
			if (HW_QPDPM_FLAGS(written, dscp) & HW_QPDPM_TAKE)
				wanted.of_dscp[dscp] = HW_QPDPM_PRIORITY(written, dscp);
			if (wanted.of_dscp[dscp] >= HW_PRIORITIES)
				return REFUSE(command, BAD_PARAMETER, "priorities are 0 to 7");
		}
		*map = wanted;
		apply_settings(command->hca);
	}
	HW_SET(qpdpm_reg, read, local_port, 1);
	for (unsigned int dscp = 0; dscp < HW_DSCPS; dscp++)
		HW_QPDPM_PRIORITY(read, dscp) = map->of_dscp[dscp];
	return status;
}

int soft_access_qtct(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const uint8_t *asked = HW_AT(access_register_in, command->in, register_data);
	uint32_t priority = HW_GET(qtct_reg, asked, prio);
	uint8_t *tc = &command->hca->qos.class_of[priority];
	int status = check_access(command, SOFT_CURRENT_CAP(command->hca, ets), written);

	if (status == HW_STATUS_OK && written != NULL)
		*tc = HW_GET(qtct_reg, written, tclass);
	HW_SET(qtct_reg, read, prio, priority);
	HW_SET(qtct_reg, read, tclass, *tc);
	return status;
}

#define CLASS_GET(entry, field) HW_GET(ets_tcn_config_reg, entry, field)

/* The bits g, b and r of an entry say which of its fields to take. */
static int write_qetcr(struct soft_command *command, const uint8_t *written)
{
	struct arbiter_port *qos = &command->hca->qos;

	/* One more entry follows those of the classes, for the whole port. */
	for (unsigned int i = 0; i <= HW_CLASSES; i++) {
		const uint8_t *entry = HW_QETCR_CLASS(written, i);

		if (CLASS_GET(entry, r) && CLASS_GET(entry, max_bw_units) != 0)
			return REFUSE(command, BAD_PARAMETER, "rate limits are not implemented");
		if ((CLASS_GET(entry, g) && CLASS_GET(entry, group) > HW_TOP_GROUP) ||
		    (CLASS_GET(entry, b) && CLASS_GET(entry, bw_allocation) > HW_WHOLE_GROUP))
			return REFUSE(command, BAD_PARAMETER, "a bad group or percentage");
	}
	for (unsigned int i = 0; i < HW_CLASSES; i++) {
		const uint8_t *entry = HW_QETCR_CLASS(written, i);

		if (CLASS_GET(entry, g))
			qos->groups[i] = CLASS_GET(entry, group);
		if (CLASS_GET(entry, b))
			qos->percentages[i] = CLASS_GET(entry, bw_allocation);
	}
	apply_settings(command->hca);
	return HW_STATUS_OK;
}

int soft_access_qetcr(struct soft_command *command, const uint8_t *written, uint8_t *read)
{
	const struct arbiter_port *qos = &command->hca->qos;
	int status = check_access(command, SOFT_CURRENT_CAP(command->hca, ets), written);

	if (status == HW_STATUS_OK && written != NULL)
		status = write_qetcr(command, written);
	for (unsigned int i = 0; i < HW_CLASSES; i++) {
		HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(read, i), group, qos->groups[i]);
		HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(read, i), bw_allocation,
		       qos->percentages[i]);
	}
	return status;
}
