/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of any transport, on libibverbs or on Sluice. Any failure ends the program. */
#ifndef SLUICE_TEST_INTEROP_BACKEND_H
#define SLUICE_TEST_INTEROP_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QUEUE_DEPTH 32
#define READ_DEPTH 4
#define RNR_TIMER_CODE 18
#define SLOTS 10
#define GRH_BYTES 40
#define QKEY 0x1a2b3c4d
#define DC_KEY UINT64_C(0x1122334455667788)

enum transport { RC, UC, UD, XRC, DC };

enum opcode {
	SEND,
	SEND_IMM,
	SEND_INVALIDATE,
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
	enum transport transport;
	uint32_t mtu;
	uint8_t ack_timeout;
};

struct endpoint {
	uint8_t gid[16];
	uint64_t address;
	uint32_t rkey;
	uint32_t qpn;        /* of the QP that requests */
	uint32_t target_qpn; /* of the one that responds, which is another in XRC and DC */
	uint32_t srq;        /* XRC */
	uint32_t window_keys[SLOTS];
	uint32_t psn;
	bool persists;       /* its region does */
	bool bounds_windows; /* Soft-RoCE in Linux 6.12 holds a window only to its region's ends */
};

/* Every request is signaled. */
struct request {
	enum opcode opcode;
	uint32_t id;
	void *buffer;
	uint32_t length;
	uint32_t imm; /* or the key to invalidate */
	uint64_t remote_address;
	uint32_t rkey;
	uint64_t compare;
	uint64_t swap_or_add;
	bool whole_region; /* these two are for a FLUSH */
	bool persistent;
};

/* All but the first two are for receives only. */
struct completion {
	uint32_t id;
	bool was_refused; /* with a remote access error */
	uint32_t length;
	uint32_t imm; /* or the key that was invalidated */
	uint32_t source_qpn;
	bool has_grh;
	bool has_imm;
	bool has_invalidated;
	bool was_written;
};

/* Fills in the numbers and the flags. The memory is whole pages, and may be mapped anew. */
void backend_open(const struct settings *settings, void *memory, size_t length,
		  struct endpoint *own);
void backend_connect(const struct settings *settings, const struct endpoint *own,
		     const struct endpoint *peer);
/* Takes the QP back to where backend_connect() can start again. */
void backend_reset(void);
/* Makes a slot's window and posts its bind, whose id is the slot. Gives the key. */
uint32_t backend_bind(unsigned int slot, int type, void *buffer, uint32_t length);
void backend_destroy_window(unsigned int slot);
void backend_post(const struct request *request);
/* Only a datagram uses `grh`. */
void backend_receive(uint32_t id, void *grh, void *buffer, uint32_t length);
bool backend_poll(enum queue queue, struct completion *completion);
/* Lets the device work, for one that needs it. */
void backend_progress(void);
/* Prints the device's counters, if it has any, as "counter NAME VALUE". */
void backend_close(void);

#endif
