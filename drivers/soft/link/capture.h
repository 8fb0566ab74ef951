/* SPDX-License-Identifier: BSD-3-Clause */
/* A pcap file of the frames on the wire. Every share writes to it. */
#ifndef SLUICE_SOFT_CAPTURE_H
#define SLUICE_SOFT_CAPTURE_H

#include <rte_mbuf.h>

struct capture;

int capture_open(const char *path, struct capture **capture);
void capture_close(struct capture *capture);
void capture_write(struct capture *capture, struct rte_mbuf *const *frames, unsigned int count);

#endif
