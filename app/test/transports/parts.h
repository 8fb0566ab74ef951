/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of a workout share. */
#ifndef SLUICE_TEST_WORKOUT_PARTS_H
#define SLUICE_TEST_WORKOUT_PARTS_H

#include <setjmp.h>
#include <string.h>

#include <rte_common.h>

#include "../device/random.h"
#include "workout.h"

#define PAGE 4096u
#define TARGET_PAGES 8u
#define TARGET_BYTES (TARGET_PAGES * PAGE)
#define SLOT_PAGES 3u
#define SLOT_BYTES (SLOT_PAGES * PAGE)
#define LONGEST 8000u
#define ROUND_REQUESTS 16u
#define RECEIVES 24u
#define SGES 3u
#define INLINE_BYTES 60u
#define DC_TARGETS 2u
#define QKEY 0x1234u
#define REMOTE_RIGHTS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

/* DPDK memory, which the model mirrors. Each request of a round has a slot for its buffers. */
struct memory {
	uint8_t target[TARGET_PAGES][PAGE];
	uint8_t slots[ROUND_REQUESTS][SLOT_BYTES];
	uint8_t receives[RECEIVES][SLOT_BYTES];
};

/* What a key grants: pages of the target or of a slot, in some order, under some address. */
struct view {
	uint64_t address;
	uint32_t length; /* 0 if it grants nothing */
	uint32_t key;
	uint32_t first; /* its first byte, counted through the pages */
	uint8_t pages[TARGET_PAGES];
};

enum remote_view { REGION, FAST_REGION, WINDOW_1, WINDOW_2, REMOTE_VIEWS };

struct buffers {
	struct sluice_sge sges[SGES];
	uint8_t count;
};

struct request {
	struct sluice_send send;
	struct buffers buffers;
	struct view remote; /* just the range that it uses */
	uint32_t length;
	uint8_t data[LONGEST]; /* that it sends */
	bool has_arrived;
};

struct workout {
	const struct workout_kind *kind;
	struct workout_result *result;
	struct random random;
	jmp_buf on_failure;
	uint32_t round;
	uint32_t share;
	uint32_t mtu;
	uint64_t deadline_s;

	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *send_cq;
	struct sluice_cq *recv_cq;
	struct sluice_cq *key_cq;
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srq;
	struct sluice_qp *requester;
	struct sluice_qp *responders[DC_TARGETS];
	struct sluice_qp *stand_in; /* for key operations, if the responder can post none */
	struct sluice_ah *peers[DC_TARGETS];
	struct sluice_mr *region;
	struct sluice_mr *fast_target;
	struct sluice_mr *fast_slots[ROUND_REQUESTS];
	struct sluice_mw *windows[2];

	struct memory *memory;
	struct memory model;
	uint8_t noise[2 * SLOT_BYTES];
	struct view views[REMOTE_VIEWS];
	bool window_2_is_bound;
	struct view stale_remote; /* the last of each kind to end, as it was */
	struct view stale_local;

	struct request requests[ROUND_REQUESTS];
	uint32_t request_count;
	uint32_t next_message; /* the first request that may yet arrive */
	struct buffers receives[RECEIVES];
	bool is_posted[RECEIVES];
	uint32_t stock; /* how many of them are posted again once used */
	uint32_t markers_sent;
	uint32_t last_marker;
};

static inline uint32_t below(struct workout *w, uint32_t limit)
{
	return random_below(&w->random, limit);
}

static inline bool is_transport(const struct workout *w, enum sluice_transport transport)
{
	return w->kind->transport == transport;
}

static inline bool is_reliable(const struct workout *w)
{
	return !is_transport(w, SLUICE_TRANSPORT_UC) && !is_transport(w, SLUICE_TRANSPORT_UD);
}

/* Where a view's byte is, from the start of its target or slot. */
static inline uint32_t view_place(const struct view *view, uint32_t offset)
{
	return view->pages[(view->first + offset) / PAGE] * PAGE + (view->first + offset) % PAGE;
}

/* workout.c */
__rte_noreturn __rte_format_printf(2, 3) void workout_fail(struct workout *w, const char *format,
							   ...);
/* Takes the result of a control call. */
void workout_called(struct workout *w, int error);
void workout_post(struct workout *w, struct sluice_qp *qp, const struct sluice_send *sends,
		  uint16_t count);
/* False if there is none yet. Fails once the round has taken too long. */
bool workout_poll(struct workout *w, struct sluice_cq *cq, struct sluice_completion *completion);
void workout_reconnect(struct workout *w);

/* views.c */
struct view view_of_memory(const void *start, uint32_t bytes, uint32_t key);
struct view view_part(const struct view *view, uint32_t offset, uint32_t length);
/* Gives a fast region these pages in a random order, and returns the request that registers it. */
struct sluice_send view_register(struct workout *w, struct sluice_mr *mr, uint8_t *start,
				 uint32_t pages, struct view *view);
void view_end(struct workout *w, enum remote_view which);
/* Registers, binds or invalidates one of the responder's keys, and waits until that is done. */
void views_change(struct workout *w);

/* requests.c */
/* Lays length bytes out in up to SGES pieces of the view, with gaps. */
struct buffers choose_buffers(struct workout *w, const struct view *view, uint32_t length);
/* Copies between bytes and those pieces of a slot. */
void copy_buffers(const struct buffers *buffers, const struct view *view, uint8_t *slot,
		  uint8_t *bytes, uint32_t length, bool to_slot);
void aim(struct workout *w, struct sluice_send *send);
/* Posts a round's requests and runs them on the model. A signaled NOP with END_OF_ROUND follows. */
void post_round(struct workout *w);
#define END_OF_ROUND ROUND_REQUESTS

/* rounds.c */
void run_round(struct workout *w);
void try_stale_key(struct workout *w);

#endif
