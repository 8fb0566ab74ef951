/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC (IBTA 7.8.1 and A17.3.3): CRC-32 of 8 bytes of ones and then the IP packet,
 * with the fields that routers change set to ones.
 *
 * `ip` is the IP header, inside a frame: up to 8 bytes before it may be read. `length` runs from
 * there to the end of the pad. It is a multiple of 4, covers the BTH, and is at most
 * ICRC_MAX_BYTES. The result goes on the wire low byte first.
 */
#ifndef SLUICE_SOFT_ICRC_H
#define SLUICE_SOFT_ICRC_H

#include <stdbool.h>
#include <stdint.h>

#define ICRC_MAX_BYTES 4224u

/* A packet that still lacks its ICRC. */
struct icrc_job {
	uint8_t *ip;
	uint32_t length;
	bool ipv6;
};

/* A copy that has nothing to do with the packet, and that can hide behind its multiplications. */
struct icrc_copy {
	uint8_t *to;
	const uint8_t *from;
	uint32_t length;
};

struct icrc_method {
	const char *name;
	uint32_t (*compute)(const uint8_t *ip, uint32_t length, bool ipv6);
	/* Copies `count` bytes from `payload` to ip + `offset`, past the BTH, and computes. */
	uint32_t (*copy_and_compute)(uint8_t *ip, uint32_t length, bool ipv6, uint32_t offset,
				     const uint8_t *payload, uint32_t count);
	uint32_t (*compute_beside)(const uint8_t *ip, uint32_t length, bool ipv6,
				   const struct icrc_copy *copy);
	/* Computes each ICRC and stores it behind its packet. */
	void (*append)(const struct icrc_job *jobs, unsigned int count);
};

/* The fastest that this CPU can run. */
extern struct icrc_method icrc;

/* On arm64, ISA-L chooses between the CRC and PMULL instructions by the CPU that it finds. */
extern const struct icrc_method icrc_with_isal;
/* NULL on a CPU without 256-bit carry-less multiplies. */
const struct icrc_method *icrc_with_vectors(void);

/* The bytes to OR over the headers, up to the end of the BTH. */
extern const uint8_t icrc_ipv4_mask[8 + 40];
extern const uint8_t icrc_ipv6_mask[8 + 60];

#endif
