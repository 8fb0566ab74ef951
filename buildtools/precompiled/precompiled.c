/* SPDX-License-Identifier: BSD-3-Clause */
/* Meson takes no header as a source. */
#include "precompiled.h"
