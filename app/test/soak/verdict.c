/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether every kind of event happened, and whether a survivor grew. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "board.h"

/* Until then, pages of the link's rings and the frame pool are still having their first use. */
#define ALL_TOUCHED_SECONDS 240

const char *const event_names[EVENTS] = {
	[MESSAGES + KIND_RC] = "RC messages",
	[MESSAGES + KIND_XRC] = "XRC messages",
	[MESSAGES + KIND_DC] = "DC messages",
	[MESSAGES + KIND_UC] = "UC messages",
	[MESSAGES + KIND_UD] = "UD messages",
	[REQUESTS] = "requests posted",
	[SUCCEEDED] = "requests that succeeded",
	[FLUSHED] = "requests flushed",
	[TIMED_OUT] = "requests that timed out",
	[REFUSED] = "requests to a region that had gone",
	[DROPPED_WITH_QP] = "requests in flight when their QP was destroyed",
	[RECEIVES_FLUSHED] = "receives flushed",
	[READS] = "READs",
	[ATOMICS] = "atomics",
	[BYTES_CHECKED] = "bytes checked",
	[QPS] = "QPs made",
	[CQS] = "CQs made",
	[SRQS] = "SRQs made",
	[REGIONS] = "regions made",
	[RESIZES] = "CQ resizes",
	[SESSIONS_DRAINED] = "sessions run to their end",
	[SESSIONS_ABORTED] = "sessions broken off by the requester",
	[QPS_PULLED] = "QPs taken from under a requester",
	[REGIONS_PULLED] = "regions taken from under a requester",
	[KILLS] = "SIGKILLs",
	[FREEZES] = "SIGSTOPs",
	[OUTAGES] = "link outages",
	[OUTLIVED_PEERS] = "timeouts toward a killed peer",
	[OUTLIVED_OUTAGES] = "outages that a QP outlived",
	[MET_RESTARTED] = "sessions with a restarted peer",
	[FRAMES_CUT] = "frames lost to outages",
	[LINK_EVENTS] = "link-down events",
	[SLEEPS] = "sleeps",
	[FIRST_COUNTER] = "fault_lost",
	"fault_reordered",
	"fault_duplicated",
	"fault_corrupted",
	"fault_marked",
	"drop_icrc",
	"retransmitted_packets",
	"out_of_buffer",
	"passed_to_share",
};

/* Allocators keep what they have had, up to a bound. All else must not grow at all. */
static const size_t slack[HOLDINGS] = {
	[STOCK_HEAP] = 64 << 10,
	[STOCK_DPDK_HEAP] = 1 << 20,
	[STOCK_MBUFS] = 64 * SHARES,
	[STOCK_MAPPED_BYTES] = 5 << 20,
	[STOCK_PRIVATE_RESIDENT] = 512 << 10,
	[STOCK_SHARED_RESIDENT] = 2 << 20,
};

static bool has_rested;
static uint64_t early_events[EVENTS];
static size_t early_holdings[SURVIVORS][HOLDINGS];

static uint64_t total_of(enum event event)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < MEMBERS; i++)
		total += board->seats[i].events[event];
	return total;
}

void verdict_note_rest(uint64_t elapsed_ms)
{
	printf("%5" PRIu64 " s: %" PRIu64 " requests; KiB of heap and private RSS:",
	       elapsed_ms / 1000, total_of(REQUESTS));
	for (unsigned int i = 0; i < SURVIVORS; i++) {
		const size_t *holdings = board->seats[i].holdings;

		printf("  %zu %zu", holdings[STOCK_HEAP] >> 10,
		       holdings[STOCK_PRIVATE_RESIDENT] >> 10);
		if (!has_rested)
			memcpy(early_holdings[i], holdings, sizeof(early_holdings[i]));
	}
	printf("\n");
	for (unsigned int event = 0; event < EVENTS && !has_rested; event++)
		early_events[event] = total_of(event);
	has_rested = true;
}

const char *verdict_missing_event(void)
{
	for (unsigned int event = 0; event < EVENTS; event++) {
		if (total_of(event) == early_events[event])
			return event_names[event];
	}
	return NULL;
}

bool verdict_give(uint32_t seconds)
{
	bool has_grown = false;

	printf("\n");
	for (unsigned int event = 0; event < EVENTS; event++)
		printf("%15" PRIu64 "  %s\n", total_of(event), event_names[event]);
	printf("\n%-16s %12s %10s %12s %10s %10s\n", "", "member 0", "growth", "member 1", "growth",
	       "allowed");
	for (unsigned int held = 0; held < HOLDINGS; held++) {
		bool is_judged = held != STOCK_SHARED_RESIDENT || seconds >= ALL_TOUCHED_SECONDS;
		bool grew = false;

		printf("%-16s", held == DEVICE_OBJECTS ? "device objects" : resource_names[held]);
		for (unsigned int i = 0; i < SURVIVORS; i++) {
			size_t early = early_holdings[i][held];
			size_t late = board->seats[i].holdings[held];

			printf(" %12zu %+10lld", early, (long long)late - (long long)early);
			grew |= is_judged && late > early + slack[held];
		}
		if (is_judged)
			printf(" %10zu", slack[held]);
		printf("%s\n", grew ? "  HAS GROWN" : "");
		has_grown |= grew;
	}
	return !has_grown;
}
