/* SPDX-License-Identifier: BSD-3-Clause */
/* Between these calls the EAL, as it starts on this thread, leaves the program's libc alone. */
#ifndef SLUICE_VERBS_EAL_HOOKS_H
#define SLUICE_VERBS_EAL_HOOKS_H

#include <stdbool.h>

/* Without drivers, the EAL finds its folder of plug-ins empty. */
void eal_hooks_begin(bool with_drivers);
void eal_hooks_end(void);

#endif
