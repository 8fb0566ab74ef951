/* SPDX-License-Identifier: BSD-3-Clause */
/* One RC QP and one region, on libibverbs or on Sluice. Any failure ends the program. */
#ifndef SLUICE_TEST_INTEROP_BACKEND_H
#define SLUICE_TEST_INTEROP_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QUEUE_DEPTH 32
#define READ_DEPTH 4
#define RNR_TIMER_CODE 18

enum opcode {
	SEND,
	SEND_IMM,
	WRITE,
	WRITE_IMM,
	READ,
	COMPARE_SWAP,
	FETCH_ADD,
	ATOMIC_WRITE,
	FLUSH
};
enum queue { SEND_QUEUE, RECEIVE_QUEUE };

struct settings {
	const char *device;
	const char *folder; /* which both sides share */
	uint8_t gid[16];
	uint8_t peer_mac[6]; /* Linux has it from its neighbour table instead */
	uint32_t mtu;
	uint8_t ack_timeout;
};

struct endpoint {
	uint8_t gid[16];
	uint64_t address;
	uint32_t rkey;
	uint32_t qpn;
	uint32_t psn;
	uint32_t persists; /* its region does */
};

/* Every request is signaled. */
struct request {
	enum opcode opcode;
	uint32_t id;
	void *buffer;
	uint32_t length;
	uint32_t imm;
	uint64_t remote_address;
	uint32_t rkey;
	uint64_t compare;
	uint64_t swap_or_add;
	bool whole_region; /* these two are for a FLUSH */
	bool persistent;
};

/* All but the id are for receives only. */
struct completion {
	uint32_t id;
	uint32_t length;
	uint32_t imm;
	bool has_imm;
	bool was_written;
};

/* Fills in the rkey, the QPN and `persists`. The memory is whole pages, and may be mapped anew. */
void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own);
void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer);
void backend_post(const struct request *request);
void backend_receive(uint32_t id, void *buffer, uint32_t length);
bool backend_poll(enum queue queue, struct completion *completion);
/* Lets the device work, for one that needs it. */
void backend_progress(void);
/* Prints the device's counters, if it has any, as "counter NAME VALUE". */
void backend_close(void);

#endif
