/* SPDX-License-Identifier: BSD-3-Clause */
#include "bottleneck.h"

#include <rte_cycles.h>

#include "packet.h"

/* The preamble, the FCS and the gap. */
#define WIRE_OVERHEAD_BYTES 24u

void bottleneck_init(struct bottleneck *bottleneck, const struct bottleneck_settings *settings,
		     struct soft_counters *counters)
{
	bottleneck->settings = *settings;
	bottleneck->counters = counters;
	if (settings->mbps != 0)
		bottleneck->cycles_per_byte = (double)rte_get_tsc_hz() * 8e-6 / settings->mbps;
}

void bottleneck_release(struct bottleneck *bottleneck)
{
	while (bottleneck_holds_frames(bottleneck))
		rte_pktmbuf_free(bottleneck_take(bottleneck, UINT64_MAX));
}

static void mark(struct bottleneck *bottleneck, struct rte_mbuf *frame)
{
	uint8_t *start = rte_pktmbuf_mtod(frame, uint8_t *);
	struct roce_packet packet;

	if (roce_parse(&packet, start, frame->data_len) != ROCE_PARSED || roce_ecn(&packet) == 0)
		return;
	uint8_t *ip = start + (packet.ip - start);

	ip[1] |= ROCE_ECN_MARKED << (packet.ipv6 ? 4 : 0);
	if (!packet.ipv6) {
		memset(ip + 10, 0, 2);
		uint16_t checksum = ~sum_fold(sum_short(ip, ROCE_IPV4_BYTES));

		memcpy(ip + 10, &checksum, sizeof(checksum));
	}
	bottleneck->counters->fault_marked++;
}

void bottleneck_put(struct bottleneck *bottleneck, struct rte_mbuf *frame, double draw,
		    uint64_t now)
{
	const struct bottleneck_settings *settings = &bottleneck->settings;
	bool is_lossless =
		bottleneck->lossless != 0 &&
		priority_is_in(bottleneck->map, frame_marks_of(frame), bottleneck->lossless);

	if ((!is_lossless && bottleneck->bytes + frame->data_len > settings->buffer_bytes) ||
	    bottleneck->end - bottleneck->first == BOTTLENECK_FRAMES) {
		bottleneck->counters->fault_overflowed++;
		rte_pktmbuf_free(frame);
		return;
	}
	if (settings->mark_bytes < settings->buffer_bytes &&
	    bottleneck->bytes >=
		    settings->mark_bytes + draw * (settings->buffer_bytes - settings->mark_bytes))
		mark(bottleneck, frame);
	bottleneck->lossless_frames += is_lossless;
	bottleneck->lossless_bytes += is_lossless ? frame->data_len : 0;
	bottleneck->queue[bottleneck->end % BOTTLENECK_FRAMES].is_lossless = is_lossless;
	bottleneck->bytes += frame->data_len;
	double cycles = bottleneck->part_cycle +
			(frame->data_len + WIRE_OVERHEAD_BYTES) * bottleneck->cycles_per_byte;

	bottleneck->busy_until = RTE_MAX(bottleneck->busy_until, now) + (uint64_t)cycles;
	bottleneck->part_cycle = cycles - (double)(uint64_t)cycles;
	bottleneck->queue[bottleneck->end % BOTTLENECK_FRAMES].frame = frame;
	bottleneck->queue[bottleneck->end++ % BOTTLENECK_FRAMES].leaves_at = bottleneck->busy_until;
}

struct rte_mbuf *bottleneck_take(struct bottleneck *bottleneck, uint64_t now)
{
	if (!bottleneck_holds_frames(bottleneck) ||
	    bottleneck->queue[bottleneck->first % BOTTLENECK_FRAMES].leaves_at > now)
		return NULL;
	bool is_lossless = bottleneck->queue[bottleneck->first % BOTTLENECK_FRAMES].is_lossless;
	struct rte_mbuf *frame = bottleneck->queue[bottleneck->first++ % BOTTLENECK_FRAMES].frame;

	bottleneck->lossless_frames -= is_lossless;
	bottleneck->lossless_bytes -= is_lossless ? frame->data_len : 0;
	bottleneck->bytes -= frame->data_len;
	return frame;
}
