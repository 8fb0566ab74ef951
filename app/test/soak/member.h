/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A member's parts. A session is one client and one server on a lane, with objects made for it
 * alone. Both know what each message holds from the session's ticket.
 */
#ifndef SLUICE_SOAK_MEMBER_H
#define SLUICE_SOAK_MEMBER_H

#include <string.h>

#include <rte_common.h>

#include "board.h"
#include "device/random.h"

/* Request n uses cell n % CELLS at both ends, so those in flight never overlap. */
#define CELLS 16u
#define CELL_BYTES (20u << 10)
#define GUARD_BYTES 64u
#define GUARD 0xa5
#define LONGEST (CELL_BYTES - 2 * GUARD_BYTES)
/* Fewer than a client may send at once, so that receives run out. */
#define RECEIVES 8u
#define INLINE_BYTES 60u
#define QKEY 0x50a4u
#define REMOTE_RIGHTS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

struct member {
	unsigned int index;
	struct seat *seat;
	struct random random;
	uint64_t now_ms;
	uint64_t awake_ms; /* deadlines run by this, which stands still while the process does */
	struct sluice_device *device;
	struct sluice_cq *common_cqs[SHARES];
};

extern struct member self;

/* The objects of one end of a session. */
struct site {
	uint32_t ticket; /* 0 if there is no session */
	enum kind kind;
	uint64_t deadline_ms;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	bool owns_cq;
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srq;
	struct sluice_qp *qps[DC_TARGETS];
	struct sluice_mr *mr;
	uint8_t (*buffers)[CELL_BYTES];
};

/* What a server lets its client reach. */
struct target {
	uint8_t cells[CELLS][CELL_BYTES];
	uint64_t word;
};

struct message {
	const uint8_t *bytes;
	uint32_t length;
	uint32_t offset; /* in its cell, if it is written */
};

static inline uint32_t below(uint32_t limit)
{
	return random_below(&self.random, limit);
}

static inline void note(enum event event, uint64_t times)
{
	self.seat->events[event] += times;
}

static inline bool is_reliable(const struct site *site)
{
	return site->kind < KIND_UC;
}

/* An id is the ticket, a bit for servers, the lane, and the number of the request. */
#define ID_NUMBER_BITS 24
#define ID_SERVER 0x80u

static inline uint64_t id_of(const struct site *site, unsigned int place, uint32_t number)
{
	return (uint64_t)site->ticket << 32 | place << ID_NUMBER_BITS | number;
}

/* member.c */
__rte_noreturn __rte_format_printf(2, 3) void give_up(const struct site *site, const char *format,
						      ...);
/* Takes the result of a control call. */
void called(int result);
/* Hands out all the completions that wait. */
void drain(struct sluice_cq *cq);
/* Whether that member has been unplugged, or kept from running, since then. */
bool was_troubled(unsigned int member, uint64_t since_ms);

/* site.c */
void noise_make(void);
/* Any length from 0 to longest, short ones oftener, and bytes that differ from any other's. */
struct message message_of(const struct site *site, uint32_t number, uint32_t longest);
uint32_t longest_message(const struct site *site);
void check_bytes(const struct site *site, const char *what, const uint8_t *found,
		 const uint8_t *expected, uint32_t length);
/* Lays guards round length bytes of a buffer, spoils those, and returns where they begin. */
uint8_t *guard(uint8_t *buffer, uint32_t length);
void check_guards(const struct site *site, const uint8_t *buffer, uint32_t length);
void *region_create(const struct site *site, size_t bytes, uint32_t access, struct sluice_mr **mr);
/* Unmaps it too, so that any later access is a crash. */
void region_destroy(void *memory, size_t bytes, struct sluice_mr *mr);
void site_create(struct site *site, const struct ask *ask, unsigned int share, bool is_server);
void site_connect(const struct site *site, const struct sluice_endpoint *remote, uint32_t mtu);
void site_destroy_qps(struct site *site);
void site_destroy(struct site *site);
/* Sets the deadline afresh. */
void site_progressed(struct site *site);
void site_check_deadline(const struct site *site, const char *awaited);

/* client.c and server.c. A step returns whether the lane has a session. */
bool client_step(unsigned int lane);
void client_completed(unsigned int lane, const struct sluice_completion *completion);
bool server_step(unsigned int lane);
void server_completed(unsigned int lane, const struct sluice_completion *completion);

#endif
