/* SPDX-License-Identifier: BSD-3-Clause */
/* The local link has no cable to pull, so the linker puts one in its way. */
#include "local.h"
#include "member.h"
#include "soft_link.h"

__typeof__(local_send) __real_local_send, __wrap_local_send;
__typeof__(local_receive) __real_local_receive, __wrap_local_receive;
__typeof__(link_is_up) __real_link_is_up, __wrap_link_is_up;

static void cut(struct rte_mbuf **frames, unsigned int count)
{
	rte_pktmbuf_free_bulk(frames, count);
	note(FRAMES_CUT, count);
}

unsigned int __wrap_local_send(struct link_end *end, struct rte_mbuf **frames, unsigned int count,
			       uint64_t now)
{
	if (!self.seat->is_unplugged)
		return __real_local_send(end, frames, count, now);
	cut(frames, count);
	return count;
}

unsigned int __wrap_local_receive(struct link_end *end, struct rte_mbuf **frames, uint64_t now)
{
	unsigned int count = __real_local_receive(end, frames, now);

	if (!self.seat->is_unplugged)
		return count;
	cut(frames, count);
	return 0;
}

bool __wrap_link_is_up(const struct link *link)
{
	return !self.seat->is_unplugged && __real_link_is_up(link);
}
