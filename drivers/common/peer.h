/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device class and the software HCA both know about the other devices on a link. */
#ifndef SLUICE_PEER_H
#define SLUICE_PEER_H

#include <stdint.h>

/* The MAC of a member of a local link is this, and then the x, y and z of its address 127.x.y.z. */
#define LOCAL_MAC_PREFIX ((const uint8_t[]){ 0x02, 0x53, 0x4c })
#define LOCAL_MAC_PREFIX_BYTES 3

/* What the link knows of the device that has some MAC. One that is stopped is alive. */
enum peer_state { PEER_UNKNOWN, PEER_ALIVE, PEER_DEAD };

#endif
