/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages by which two memif interfaces connect. */
#ifndef SLUICE_SOFT_MEMIF_HANDSHAKE_H
#define SLUICE_SOFT_MEMIF_HANDSHAKE_H

#include "memif.h"

struct memif_handshake {
	int socket;
	int stop; /* ends any wait once it is readable */
	uint64_t deadline;
	/* The rest tells of a failure. */
	char reason[MEMIF_REASON_BYTES + 32];
	bool is_final;            /* another try would fail too */
	unsigned int rings_taken; /* by a server that then refused a ring */
};

/*
 * A server greets a client, and learns which interface it wants. That one then turns it away, or
 * serves it and confirms the connection once its own shares can see it.
 */
bool memif_greet(struct memif_handshake *handshake, uint32_t *id);
void memif_turn_away(struct memif_handshake *handshake, const char *reason);
struct memif_connection *memif_serve(struct memif_handshake *handshake,
				     const struct memif_settings *settings);
void memif_confirm(const struct memif_handshake *handshake, const struct memif_settings *settings);

/* The client's whole part. It offers up to so many rings each way. */
struct memif_connection *memif_join(struct memif_handshake *handshake,
				    const struct memif_settings *settings, unsigned int rings);

#endif
