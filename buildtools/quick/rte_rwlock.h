/* SPDX-License-Identifier: BSD-3-Clause */
#include "intrinsics_off.h"

#include_next <rte_rwlock.h>

#include "intrinsics_on.h"
