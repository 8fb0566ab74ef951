/* SPDX-License-Identifier: BSD-3-Clause */
/* The hash that spreads a UD group's datagrams, in the software HCA and in the library alike. */
#ifndef SLUICE_DATAGRAM_HASH_H
#define SLUICE_DATAGRAM_HASH_H

#include <stdint.h>

#define DATAGRAM_HASH_KEY_BYTES 40

/*
 * The Toeplitz hash of the addresses, and for TCP and UDP the ports, of the IP packet in the
 * payload, which may follow a 4-byte IPoIB header. Without one, it is that of the sender's address
 * (4 or 16 bytes) and QPN.
 */
uint32_t datagram_hash(const uint8_t key[DATAGRAM_HASH_KEY_BYTES], const uint8_t *payload,
		       uint32_t length, const uint8_t *sender, uint32_t sender_bytes, uint32_t qpn);

#endif
