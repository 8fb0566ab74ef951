/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Why a member has not answered. It has had its chance once it has read a nudge that followed our
 * frames and has finished that round, and we have then read all that was written to us. Until then
 * no time counts against it, however long it is stopped, and however long we were.
 */
#include <errno.h>

#include "local.h"

/* It measures back from the newest position, so that a mark which has wrapped is passed too. */
static bool has_passed(uint32_t mark, uint32_t reached, uint32_t newest)
{
	return newest - reached <= newest - mark;
}

static uint32_t written_to(const struct local_channel *channel)
{
	return channel->ring != NULL ? __atomic_load_n(&channel->ring->written, __ATOMIC_RELAXED)
				     : 0;
}

static bool has_drained(struct local_end *end, uint64_t since, uint64_t now)
{
	struct local_channel *channel;

	while (end->drained_until < since) {
		if (end->drain_began == end->drained_until) {
			end->drain_began = now;
			TAILQ_FOREACH (channel, &end->inbound, in_list)
				channel->drain_position = written_to(channel);
		}
		TAILQ_FOREACH (channel, &end->inbound, in_list) {
			if (!has_passed(channel->drain_position, channel->position,
					written_to(channel)))
				return false;
		}
		end->drained_until = end->drain_began;
	}
	return true;
}

static bool has_been_heard(struct local_end *end, struct local_channel *channel, uint64_t since,
			   uint64_t now)
{
	while (channel->heard_until < since) {
		if (channel->nudged_at == channel->heard_until) {
			local_nudge(end, channel, now);
			channel->nudge_end = channel->position + channel->overflow_bytes;
			channel->nudged_at = now;
			channel->nudge_answered_at = 0;
		}
		/* Pairs with the release in note_answered(). */
		if (channel->nudge_answered_at == 0 &&
		    has_passed(channel->nudge_end,
			       __atomic_load_n(&channel->ring->answered, __ATOMIC_ACQUIRE),
			       channel->position + channel->overflow_bytes))
			channel->nudge_answered_at = now;
		if (channel->nudge_answered_at == 0 ||
		    !has_drained(end, channel->nudge_answered_at, now))
			return false;
		channel->heard_until = channel->nudged_at;
	}
	return true;
}

/* A member that closed its device may have answered first. */
static bool has_last_words(const struct local_end *end)
{
	const struct local_channel *channel;

	TAILQ_FOREACH (channel, &end->inbound, in_list) {
		if (channel->socket < 0)
			return true;
	}
	return false;
}

enum silence local_judge_silence(struct link_end *base, uint64_t mac, uint64_t since, uint64_t now)
{
	struct local_end *end = (struct local_end *)base;
	struct local_channel *channel = local_find_outbound(end, mac);

	if (channel != NULL) {
		local_check_reader(end, channel, now);
		return has_been_heard(end, channel, RTE_MIN(since, now), now) ? SILENCE_CERTAIN
									      : SILENCE_EXCUSED;
	}
	struct rte_ether_addr address = local_address_of(mac);

	if (local_member_state(end->member, &address) == PEER_DEAD)
		return has_last_words(end) ? SILENCE_EXCUSED : SILENCE_OF_DEATH;
	/*
	 * Linux limits the calls and the descriptors that may wait for members which are stopped.
	 */
	if (local_dial_outbound(end, mac) == NULL && (errno == ETOOMANYREFS || errno == EAGAIN))
		return SILENCE_EXCUSED;
	return SILENCE_CERTAIN;
}
