/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One share's end of the wire: a port queue or an end of a local link, and an inbox for frames that
 * loop back or that another share received. Frames are built only while there is room, so a port
 * that pushes back stops the senders and loses nothing.
 */
#ifndef SLUICE_SOFT_LINK_H
#define SLUICE_SOFT_LINK_H

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "counters.h"
#include "link/alarm.h"
#include "link/capture.h"
#include "link/faults.h"
#include "link/local.h"
#include "link/port.h"
#include "roce/icrc.h"

#define LINK_BURST 32
/* As an mbuf's port: it is for the wire, even if it is addressed to us. */
#define LINK_OUTBOUND (RTE_MBUF_PORT_INVALID - 2)
#define LINK_INBOX_FRAMES 1024
#define LINK_MAX_RECEIVED (FAULTS_MAX_OUT(LINK_BURST) + LINK_BURST)
#define LINK_MAX_HELD (LINK_INBOX_FRAMES + 8 * LINK_BURST)

struct link {
	/* fresh[0 .. built) hold frames, and fresh[built .. allocated) are empty. */
	uint16_t built;
	uint16_t allocated;
	uint16_t unsealed_count;
	uint16_t waiting_first;
	uint16_t waiting_end;
	uint16_t port_id;
	uint16_t queue;
	bool has_faults;
	struct rte_ring *inbox;
	const struct backend_ops *backend; /* or NULL */
	void *end;                         /* the back end's */
	struct local_end *local;           /* or NULL */
	struct rte_ring *handed;           /* what the program received on a shared port; or NULL */
	const struct port *port;
	struct capture *capture;
	struct soft_counters *counters;
	uint64_t refused_since; /* when the port last stopped taking frames, or 0 */
	struct rte_mbuf *fresh[LINK_BURST];
	struct icrc_job unsealed[LINK_BURST];
	struct rte_mbuf *waiting[FAULTS_MAX_OUT(LINK_BURST)];
	struct faults send_faults;
	struct faults receive_faults;
	/* Other threads use these two. */
	struct alarm alarm __rte_cache_aligned;
	uint64_t handed_in_vain;
};

int link_init(struct link *link, const struct port *port, uint16_t queue,
	      const struct fault_rates *rates, struct capture *capture,
	      struct soft_counters *counters);
void link_release(struct link *link);

/* Makes room for a burst, unless the last one is still waiting. */
void link_prepare(struct link *link);

static inline unsigned int link_room(const struct link *link)
{
	return link->allocated - link->built;
}

/* Hides the room beyond so many frames, until link_end_ration() gets what this returns. */
static inline unsigned int link_ration(struct link *link, unsigned int frames)
{
	unsigned int withheld = link_room(link) - RTE_MIN(link_room(link), frames);

	link->allocated -= withheld;
	return withheld;
}

static inline void link_end_ration(struct link *link, unsigned int withheld)
{
	link->allocated += withheld;
}

/* Where the next frame is built, given room. It is sent only if link_commit() follows. */
static inline uint8_t *link_next_frame(const struct link *link)
{
	return rte_pktmbuf_mtod(link->fresh[link->built], uint8_t *);
}

static inline void link_commit(struct link *link, uint16_t length)
{
	struct rte_mbuf *frame = link->fresh[link->built++];

	frame->data_len = length;
	frame->pkt_len = length;
}

/* Gives the committed frames the ICRCs that they lack. link_flush() does it too. */
static inline void link_seal(struct link *link)
{
	icrc.seal(link->unsealed, link->unsealed_count);
	link->unsealed_count = 0;
}

static inline bool link_holds_frames(const struct link *link)
{
	return link->waiting_first != link->waiting_end || link->send_faults.held != NULL;
}

/* Sends what was committed, and what the port refused before. */
void link_flush(struct link *link, uint64_t now);
unsigned int link_receive(struct link *link, struct rte_mbuf *frames[LINK_MAX_RECEIVED],
			  uint64_t now);
/* Hands a frame to the share that owns `to`, or drops it if that share is too far behind. */
void link_pass(struct link *from, struct link *to, struct rte_mbuf *frame);

/* Why nothing has come from this MAC, though it was due at `since`. */
enum silence link_judge_silence(struct link *link, const struct rte_ether_addr *mac, uint64_t since,
				uint64_t now);
/* Any thread may ask these two, which struct hosted describes. */
uint64_t link_peer_life(const struct link *link, const struct rte_ether_addr *mac);
enum peer_state link_peer_state(const struct link *link, const struct rte_ether_addr *mac);

/* For a thread that wants to sleep. If the last gives false, a wake-up may be missed. */
bool link_has_work(struct link *link, uint64_t now);
bool link_needs_polling(const struct link *link);
bool link_fence_wakers(const struct link *link);
/* What that thread waits for. */
int link_sleep_fd(const struct link *link);

#endif
