/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet queues for the bare driver. They lie where its QP would, and are posted to alike. */
#ifndef SLUICE_TEST_DEVICE_BARE_ETHERNET_H
#define SLUICE_TEST_DEVICE_BARE_ETHERNET_H

#include "bare.h"
#include "hw_ethernet.h"

#define TCP_OFFSET 34 /* in an IPv4 frame */
#define TCP_HEADERS_BYTES 54
#define DESTINATION_PORT 1766

struct bare_ethernet {
	uint32_t domain;
	uint32_t rq;
	uint32_t tir;
	uint32_t root; /* a table of level 0, with no groups */
};

extern struct bare_ethernet ethernet;

/* For cmocka. Frames arrive on the first of two shares; a state puts the queues on the second. */
int ethernet_open(void **state);
int ethernet_setup(void **state);

struct command command_create_rq(void);
struct command command_create_rqt(uint32_t count);
struct command command_create_tir(void);
/* `next` is where a miss leads, or 0. */
struct command command_create_table(uint8_t level, uint32_t next);
/* A group that matches on the TCP destination port, or with `by_port` false on nothing. */
struct command command_create_group(uint32_t table, uint32_t first, uint32_t last, bool by_port);
/* An entry that drops, until destinations are added. */
struct command command_set_entry(uint32_t table, uint32_t group, uint32_t index, uint16_t port);
void add_destination(struct command *entry, uint8_t type, uint32_t number);
#define TIRC_OF(command) HW_AT(create_tir_in, (command).in, ctx)
#define FLOW_OF(command) HW_AT(set_fte_in, (command).in, flow_context)

/* Leads all that reaches the root table to this TIR. */
void steer_all_to(uint32_t tir);
/* To the device, with no checksums, between the addresses of Microsoft's RSS examples. */
struct raw_frame tcp_frame(int ip_version, uint16_t port, uint32_t payload_bytes);

#endif
