/* SPDX-License-Identifier: BSD-3-Clause */
/* The channels' lives, and all that waits on their sockets. */
#include "local.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "log.h"

#define EVENTS_AT_ONCE 64
#define RETRY_MS 10

static_assert(LOCAL_MAX_FRAME == LINK_FRAME_BYTES, "a member's frame fits an mbuf");

static int local_open(struct link *link, const char *name, struct devargs *args __rte_unused)
{
	struct local_member *member;
	int error =
		local_join(name, link->was_given_mac ? &link->mac : NULL, link->shares, &member);

	if (error != 0)
		return error;
	link->state = member;
	link->mac = member->mac;
	link->folder = member->folder;
	return 0;
}

static void local_close(struct link *link)
{
	local_leave(link->state);
}

static int local_open_end(struct link_end *base)
{
	struct local_end *end = (struct local_end *)base;

	end->member = base->link->state;
	end->doorbell = end->member->doorbell + base->share;
	end->must_fence =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) != 0;
	end->attend_at = UINT64_MAX;
	end->cycles_per_ms = rte_get_tsc_hz() / MS_PER_S;
	TAILQ_INIT(&end->inbound);
	TAILQ_INIT(&end->outbound);
	/* By its edge, so that a connection which cannot be accepted does not keep us awake. */
	if (!link_watch(base, end->member->listeners[base->share], EPOLLIN | EPOLLET, NULL))
		return FAIL(EMFILE, "cannot watch the local link's sockets (%s): raise ulimit -n",
			    strerror(errno));
	return 0;
}

static void local_close_end(struct link_end *base)
{
	struct local_end *end = (struct local_end *)base;
	struct local_channel *channel;

	TAILQ_CONCAT(&end->inbound, &end->outbound, in_list);
	for (channel = TAILQ_FIRST(&end->inbound); channel != NULL;) {
		struct local_channel *next = TAILQ_NEXT(channel, in_list);

		channel->is_outbound = false;
		local_remove_channel(end, channel);
		channel = next;
	}
	rte_pktmbuf_free_bulk(end->spares, end->spare_count);
}

void local_report(int error)
{
	if (error == EPROTONOSUPPORT)
		LOG_FAILURE_SELDOM(error,
				   "a member of the local link runs another release of Sluice: "
				   "restart it with this one");
	else if (error == EMFILE || error == ENFILE || error == ETOOMANYREFS)
		LOG_FAILURE_SELDOM(EMFILE,
				   "the local link needs two descriptors for each member that "
				   "this process talks to: raise the limit on open files");
	else if (error == ENOMEM || error == EFBIG || error == EAGAIN)
		LOG_FAILURE_SELDOM(error,
				   "no ring for a member of the local link (%s): raise the limit",
				   strerror(error));
}

struct local_channel *local_add_channel(struct local_end *end, int socket, bool is_outbound)
{
	struct local_channel *channel = calloc(1, sizeof(*channel));

	if (channel == NULL || !link_watch(&end->base, socket, EPOLLIN, channel)) {
		local_report(ENOMEM);
		free(channel);
		close(socket);
		return NULL;
	}
	STAILQ_INIT(&channel->overflow);
	channel->socket = socket;
	channel->is_outbound = is_outbound;
	TAILQ_INSERT_TAIL(is_outbound ? &end->outbound : &end->inbound, channel, in_list);
	return channel;
}

/* Closing is not enough while a forked child has the socket too. */
static void hang_up(const struct local_end *end, struct local_channel *channel)
{
	if (channel->socket < 0)
		return;
	if (end->member->pid == getpid()) {
		epoll_ctl(end->base.sleep_fd, EPOLL_CTL_DEL, channel->socket, NULL);
		shutdown(channel->socket, SHUT_RDWR);
	}
	close(channel->socket);
	channel->socket = -1;
}

void local_remove_channel(struct local_end *end, struct local_channel *channel)
{
	hang_up(end, channel);
	end->base.congested -= channel->is_congested;
	end->base.has_eased |= channel->is_congested;
	end->knows_all_members &= !channel->is_outbound;
	TAILQ_REMOVE(channel->is_outbound ? &end->outbound : &end->inbound, channel, in_list);
	local_ring_unmap(channel->ring);
	while (!STAILQ_EMPTY(&channel->overflow)) {
		struct local_overflow *first = STAILQ_FIRST(&channel->overflow);

		STAILQ_REMOVE_HEAD(&channel->overflow, in_list);
		free(first);
	}
	free(channel);
}

static void await_ring(struct local_end *end, struct local_channel *channel)
{
	int fd = local_take_fd(channel->socket);

	if (fd == -EAGAIN)
		return;
	if (fd >= 0)
		channel->ring = local_ring_map(fd, &channel->ring_bytes);
	if (channel->ring == NULL) {
		local_report(fd >= 0 ? errno : -fd);
		local_remove_channel(end, channel);
	}
	if (fd >= 0)
		close(fd);
}

static void serve(struct local_end *end, struct local_channel *channel, uint32_t events)
{
	uint8_t wake_up;

	if (channel->ring == NULL)
		await_ring(end, channel);
	else if ((events & (EPOLLHUP | EPOLLERR)) == 0 &&
		 recv(channel->socket, &wake_up, 1, 0) != 0)
		return;
	else if (channel->is_outbound)
		local_remove_channel(end, channel);
	else
		hang_up(end, channel); /* what it wrote before it went is still to be read */
}

static void accept_all(struct local_end *end, uint64_t now)
{
	int socket;

	while ((socket = local_accept(end->member, end->base.share)) >= 0) {
		struct local_channel *channel = local_add_channel(end, socket, false);

		if (channel != NULL)
			await_ring(end, channel);
	}
	if (socket == -EAGAIN)
		return;
	local_report(-socket);
	end->attend_at = now + RETRY_MS * end->cycles_per_ms;
}

static void serve_all(struct local_end *end, uint64_t now, bool has_callers)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(end->base.sleep_fd, events, EVENTS_AT_ONCE, 0);

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr != NULL)
			serve(end, events[i].data.ptr, events[i].events);
		else
			has_callers = true;
	}
	if (has_callers)
		accept_all(end, now);
	if (count == EVENTS_AT_ONCE)
		end->attend_at = now;
}

void local_attend(struct local_end *end, uint64_t now)
{
	/* Cleared first, so that a later ring is not lost. */
	if (__atomic_exchange_n(end->doorbell, 0, __ATOMIC_SEQ_CST))
		end->knows_all_members = false;
	end->attend_at = UINT64_MAX;
	serve_all(end, now, true);
	/* A sleeper on another thread has not asked the new channels for wake-ups. */
	alarm_ring(end->base.alarm);
}

void local_wake(const struct local_channel *channel, uint8_t *sleeps)
{
	if (__atomic_exchange_n(sleeps, 0, __ATOMIC_RELAXED) && channel->socket >= 0)
		(void)send(channel->socket, "", 1, MSG_NOSIGNAL);
}

static void set_flag(uint8_t *flag, bool value)
{
	if (__atomic_load_n(flag, __ATOMIC_RELAXED) != value)
		__atomic_store_n(flag, value, __ATOMIC_RELAXED);
}

static void want_wake_ups(struct local_end *end, bool wanted)
{
	struct local_channel *channel;

	end->wants_wake_ups = wanted;
	TAILQ_FOREACH (channel, &end->inbound, in_list) {
		if (channel->ring != NULL)
			set_flag(&channel->ring->reader_sleeps, wanted);
	}
	TAILQ_FOREACH (channel, &end->outbound, in_list)
		set_flag(&channel->ring->writer_sleeps, wanted && channel->is_congested);
}

void local_cancel_wake_ups(struct local_end *end)
{
	want_wake_ups(end, false);
}

static bool local_ask_for_wake_ups(struct link_end *base, uint64_t now, uint64_t *until)
{
	struct local_end *end = (struct local_end *)base;

	/* Empties the sockets of old wake-ups, and of callers that have not rung yet. */
	serve_all(end, now, false);
	uint64_t review_at = local_review_congested(end, now);

	want_wake_ups(end, true);
	*until = RTE_MIN(end->attend_at, review_at);
	return !end->must_fence &&
	       syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}

static bool local_has_work(struct link_end *base, uint64_t now)
{
	struct local_end *end = (struct local_end *)base;
	const struct local_channel *channel;

	local_review_congested(end, now);
	TAILQ_FOREACH (channel, &end->inbound, in_list) {
		if (channel->ring != NULL &&
		    (channel->socket < 0 || channel->answered != channel->position ||
		     __atomic_load_n(&channel->ring->written, __ATOMIC_RELAXED) !=
			     channel->position))
			return true;
	}
	return __atomic_load_n(end->doorbell, __ATOMIC_RELAXED);
}

static enum peer_state local_peer_state(struct link_end *end, const struct rte_ether_addr *mac)
{
	return local_member_state(end->link->state, mac);
}

static uint64_t local_peer_life(struct link_end *end, const struct rte_ether_addr *mac)
{
	return local_member_life(end->link->state, mac);
}

const struct link_ops local_link_ops = {
	.key = "local",
	.bare_value = "default",
	.end_bytes = sizeof(struct local_end),
	.open = local_open,
	.close = local_close,
	.open_end = local_open_end,
	.close_end = local_close_end,
	.send = local_send,
	.receive = local_receive,
	.must_wait = local_must_wait,
	.judge_silence = local_judge_silence,
	.ask_for_wake_ups = local_ask_for_wake_ups,
	.has_work = local_has_work,
	.peer_state = local_peer_state,
	.peer_life = local_peer_life,
};
