/* SPDX-License-Identifier: BSD-3-Clause */
#include "arbiter.h"

#include "responder.h"

#define NEVER_PAUSED HW_PRIORITIES

void arbiter_init(struct arbiter *arbiter, struct arbiter_port *port, struct link_queue *link)
{
	*arbiter = (struct arbiter){ .port = port,
				     .share = link->share,
				     .pause = { .port = &port->pause, .link = link } };
}

void arbiter_release(struct arbiter *arbiter)
{
	rte_pktmbuf_free_bulk(arbiter->parked, arbiter->parked_count);
}

void arbiter_unsort(struct arbiter *arbiter)
{
	struct soft_share *share = arbiter->share;
	struct soft_sender *sender;

	for (unsigned int line = 0; line < SOFT_SORTED_LINES; line++) {
		while ((sender = TAILQ_FIRST(&share->sorted[line])) != NULL) {
			soft_share_dismiss(share, sender);
			soft_share_wake(share, sender);
		}
	}
}

static unsigned int priority_of_frame(const struct arbiter *arbiter, const struct rte_mbuf *frame)
{
	return priority_of(&arbiter->port->pause.map, frame_marks_of(frame));
}

/* An ACK does not wait behind bulk data here either: see soft_share_wake_first(). */
static bool owes_no_data(struct soft_sender *sender)
{
	if (sender->send != responder_send)
		return false;
	const struct responder *responder = container_of(sender, struct responder, sender);

	return responder->first_reply == responder->end_reply;
}

static void put_in_line(struct soft_share *share, struct soft_sender *sender, unsigned int line)
{
	if (owes_no_data(sender))
		TAILQ_INSERT_HEAD(&share->sorted[line], sender, in_line);
	else
		TAILQ_INSERT_TAIL(&share->sorted[line], sender, in_line);
	sender->waiting = sender->is_held_back = true;
	sender->sorted_into = line + 1;
}

/* A bit for each line that has a sender or a parked frame. */
static unsigned int occupied_lines(const struct arbiter *arbiter)
{
	unsigned int lines = 0;

	for (unsigned int line = 0; line < SOFT_SORTED_LINES; line++)
		lines |= (unsigned int)!TAILQ_EMPTY(&arbiter->share->sorted[line]) << line;
	for (unsigned int i = 0; i < arbiter->parked_count; i++)
		lines |= 1U << priority_of_frame(arbiter, arbiter->parked[i]);
	return lines;
}

bool arbiter_has_work(const struct arbiter *arbiter, uint64_t now)
{
	return (occupied_lines(arbiter) & ~pause_in_force(&arbiter->port->pause, now)) != 0;
}

bool arbiter_is_busy(const struct arbiter *arbiter)
{
	return occupied_lines(arbiter) != 0 || pause_is_busy(&arbiter->pause);
}

bool arbiter_sort(struct arbiter *arbiter)
{
	const struct pause_port *port = &arbiter->port->pause;
	struct soft_share *share = arbiter->share;
	struct soft_sender *sender;

	while ((sender = TAILQ_FIRST(&share->line)) != NULL) {
		soft_share_dismiss(share, sender);
		put_in_line(share, sender,
			    sender->uses_port ? priority_of(&port->map, sender->marks)
					      : NEVER_PAUSED);
	}
	arbiter->paused = pause_in_force(port, share->now);
	return (occupied_lines(arbiter) & ~arbiter->paused) != 0;
}

void arbiter_unpark(struct arbiter *arbiter)
{
	struct burst *burst = &arbiter->share->burst;
	unsigned int left = 0;

	for (unsigned int i = 0; i < arbiter->parked_count; i++) {
		struct rte_mbuf *frame = arbiter->parked[i];

		if (burst_room(burst) == 0 ||
		    arbiter->paused >> priority_of_frame(arbiter, frame) & 1) {
			arbiter->parked[left++] = frame;
			continue;
		}
		rte_pktmbuf_free(burst->frames[burst->built]);
		burst->frames[burst->built++] = frame;
	}
	arbiter->parked_count = left;
}

static unsigned int class_of_line(const struct arbiter *arbiter, unsigned int line)
{
	return arbiter->port->class_of[line != NEVER_PAUSED ? line : 0];
}

/* A class that has been idle starts at its group's time, and so has saved nothing up. */
static uint64_t start_time(const struct arbiter *arbiter, unsigned int tc)
{
	return RTE_MAX(arbiter->class_times[tc], arbiter->group_times[arbiter->port->groups[tc]]);
}

static bool goes_before(const struct arbiter *arbiter, unsigned int line, unsigned int other)
{
	const uint8_t *groups = arbiter->port->groups;
	unsigned int ours = class_of_line(arbiter, line), theirs = class_of_line(arbiter, other);

	if (groups[ours] != groups[theirs])
		return groups[ours] > groups[theirs];
	if (start_time(arbiter, ours) != start_time(arbiter, theirs))
		return start_time(arbiter, ours) < start_time(arbiter, theirs);
	return arbiter->last_turns[line] < arbiter->last_turns[other];
}

static int best_line(const struct arbiter *arbiter)
{
	int best = -1;

	for (unsigned int line = 0; line < SOFT_SORTED_LINES; line++) {
		if (!(arbiter->paused >> line & 1) && !TAILQ_EMPTY(&arbiter->share->sorted[line]) &&
		    (best < 0 || goes_before(arbiter, line, best)))
			best = (int)line;
	}
	return best;
}

struct soft_sender *arbiter_choose(struct arbiter *arbiter)
{
	struct soft_share *share = arbiter->share;

	for (int line; (line = best_line(arbiter)) >= 0;) {
		struct soft_sender *sender = TAILQ_FIRST(&share->sorted[line]);

		soft_share_dismiss(share, sender);
		/* Its frames might find no place to park. Those that are still there are paused. */
		if (!sender->is_connected &&
		    arbiter->parked_count > ARBITER_PARKED_FRAMES - BURST_FRAMES) {
			put_in_line(share, sender, priority_of_frame(arbiter, arbiter->parked[0]));
			continue;
		}
		arbiter->last_turns[line] = ++arbiter->turns;
		arbiter->chosen = class_of_line(arbiter, line);
		return sender;
	}
	return NULL;
}

void arbiter_charge(struct arbiter *arbiter, struct soft_sender *sender, unsigned int first)
{
	const struct arbiter_port *port = arbiter->port;
	const struct burst *burst = &arbiter->share->burst;
	const unsigned int tc = arbiter->chosen;
	const uint64_t start = start_time(arbiter, tc);
	uint64_t bytes = 0;

	for (unsigned int i = first; i < burst->built; i++)
		bytes += burst->frames[i]->data_len;
	arbiter->group_times[port->groups[tc]] = start;
	arbiter->class_times[tc] =
		start + bytes * HW_WHOLE_GROUP / RTE_MAX(port->percentages[tc], 1);
	if (sender->is_connected || burst->built == first)
		return;
	const struct rte_mbuf *last = burst->frames[burst->built - 1];

	sender->uses_port = !link_loops_back(arbiter->pause.link, last);
	sender->marks = frame_marks_of(last);
}

/* False if the frame is to stay in the burst. */
static bool set_aside(struct arbiter *arbiter, struct rte_mbuf *frame)
{
	struct soft_counters *counters = &arbiter->share->counters;

	if (link_loops_back(arbiter->pause.link, frame))
		return false;
	unsigned int priority = priority_of_frame(arbiter, frame);

	if (!(arbiter->paused >> priority & 1)) {
		soft_traffic_add(&counters->priorities[priority].sent, frame->data_len);
		return false;
	}
	if (arbiter->parked_count < ARBITER_PARKED_FRAMES) {
		arbiter->parked[arbiter->parked_count++] = frame;
	} else {
		/* Only a CNP can come here, since its priority need not be its QP's. */
		counters->drop_link_stalled++;
		rte_pktmbuf_free(frame);
	}
	return true;
}

void arbiter_park(struct arbiter *arbiter)
{
	struct burst *burst = &arbiter->share->burst;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < burst->allocated; i++) {
		if (i >= burst->built || !set_aside(arbiter, burst->frames[i]))
			burst->frames[kept++] = burst->frames[i];
	}
	burst->built -= burst->allocated - kept;
	burst->allocated = kept;
}
