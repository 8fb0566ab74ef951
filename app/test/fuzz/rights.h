/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model of what a peer may touch, which shares nothing with the device. The memory is poisoned,
 * so that the sanitizer stops any access, until a request that has the key and the right opens a
 * range.
 */
#ifndef SLUICE_TEST_FUZZ_RIGHTS_H
#define SLUICE_TEST_FUZZ_RIGHTS_H

#include "fuzz.h"

#define AREAS 12
#define AREA_BYTES 8192u
/* A region starts this far into its area, so it crosses a page. */
#define REGION_START 2560u
#define REGION_BYTES 3003u

enum { WIRE_UC = 0x20, WIRE_DC = 0x40, WIRE_UD = 0x60, WIRE_XRC = 0xa0, WIRE_TRANSPORT = 0xe0 };
enum { SEND_LAST_INVALIDATE = 0x16, SEND_ONLY_INVALIDATE, FLUSH = 0x1c, ATOMIC_WRITE };

#define DC_KEY UINT64_C(0x0123456789abcdef)

struct grant {
	bool is_live;
	bool swaps_pages;
	uint32_t key;
	uint32_t access;
	uint32_t only_qpn; /* or 0 */
	const struct sluice_pd *pd;
};

/* The QP that a request is addressed to. */
struct responder_rights {
	uint32_t qpn;
	uint32_t access;
	uint32_t mtu;
	const struct sluice_pd *pd;
};

extern struct grant grants[AREAS];

uint8_t *area_of(unsigned int area);
uint8_t *region_of(unsigned int area);
void rights_set_up(void);
void rights_begin(void);
/* Opens a range, if it is all in the region. */
bool rights_open(unsigned int area, uint64_t offset, uint64_t length, bool write);
void rights_withdraw(unsigned int area);
/* The bytes between the BTH and the other headers. */
uint32_t prefix_bytes(uint8_t opcode);
void rights_note_request(const struct raw_frame *frame, const struct responder_rights *qp);
/* Fails if it gives away data that no request had the right to. */
void rights_check_sent(const struct raw_frame *frame);
/* Fails if a byte has changed that no request had the right to change. */
void rights_check_memory(void);

#endif
