/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment, by which sluice-run speaks to the library in the program. */
#ifndef SLUICE_VERBS_SETTINGS_H
#define SLUICE_VERBS_SETTINGS_H

#define SETTING_DEVICE "SLUICE_RUN_DEVICE"   /* for sluice_device_open() */
#define SETTING_VERBOSE "SLUICE_RUN_VERBOSE" /* set or not */
#define DEFAULT_LINK "verbs"

#endif
