/* SPDX-License-Identifier: BSD-3-Clause */
/* The registers and commands of quality of service. All of them run with every share stopped. */
#ifndef SLUICE_SOFT_QOS_COMMANDS_H
#define SLUICE_SOFT_QOS_COMMANDS_H

#include "command.h"

#define SOFT_CURRENT_CAP(hca, field) HW_GET(cmd_hca_cap, (hca)->function.general_caps, field)

/* Each takes what is written, or NULL, and fills in what the register then holds. */
int soft_access_pfcc(struct soft_command *command, const uint8_t *written, uint8_t *read);
int soft_access_qcam(struct soft_command *command, const uint8_t *written, uint8_t *read);
int soft_access_qpts(struct soft_command *command, const uint8_t *written, uint8_t *read);
int soft_access_qpdpm(struct soft_command *command, const uint8_t *written, uint8_t *read);
int soft_access_qtct(struct soft_command *command, const uint8_t *written, uint8_t *read);
int soft_access_qetcr(struct soft_command *command, const uint8_t *written, uint8_t *read);

void soft_reset_qos(struct soft_hca *hca);
void soft_reset_congestion(struct soft_hca *hca);
/* Tells the shares how long a pause quantum is. They need not be stopped for this. */
void soft_note_link_speed(struct soft_hca *hca);

#endif
