/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the EAL, as it starts on this thread, away from the program's own state in libc. */
#ifndef SLUICE_VERBS_EAL_SHIELD_H
#define SLUICE_VERBS_EAL_SHIELD_H

#include <stdbool.h>

/* Without drivers, the EAL finds its folder of plug-ins empty. */
void eal_shield_raise(bool with_drivers);
void eal_shield_lower(void);

#endif
