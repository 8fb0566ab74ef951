/* SPDX-License-Identifier: BSD-3-Clause */
/* Trying the path with datagrams, since one that drops large frames looks like a silent peer. */
#ifndef BENCH_PATH_H
#define BENCH_PATH_H

#include "channel.h"

/* Both ends call it with the same RoCE MTU. It fails if only smaller packets get through. */
int path_check(struct device *device, struct channel *channel, uint32_t mtu);

#endif
