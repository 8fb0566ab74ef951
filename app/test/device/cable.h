/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK port made of two rings, whose far end is the test. */
#ifndef SLUICE_TEST_DEVICE_CABLE_H
#define SLUICE_TEST_DEVICE_CABLE_H

#include "frames.h"

/* The device argument that attaches a software HCA to it, with up to two shares. */
#define CABLE_ARGUMENT "port=net_ring_cable"
/* How many frames from the device wait before the port pushes back. */
#define CABLE_FRAMES 128

void cable_open(void);
/* Frames that wait belong to the device's pool, so empty the cable before closing the device. */
void cable_empty(void);
void cable_close(void);

/* Both use the first share's queue. Short frames are padded, as Ethernet pads them. */
void cable_put(const struct raw_frame *frame);
bool cable_get(struct raw_frame *frame);
unsigned int cable_waiting(void);

#endif
