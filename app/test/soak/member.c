/* SPDX-License-Identifier: BSD-3-Clause */
/* A member's process: its device, and the loop that runs its sessions. */
#include "member.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "device_objects.h"

#define FAULTS "loss=0.01,reorder=0.01,duplicate=0.01,corrupt=0.005"
/* A pause of this length could use up a retry. */
#define PAUSE_MS 50
/* Frames for a member that does not read are dropped after this long. */
#define AFTERMATH_MS 1000
#define CHORES_EVERY_MS 20
#define SETTLE_MS 150
#define COMMON_DEPTH (2 * LANES * CELLS)
#define NAP_NS 1000000

struct member self;
static uint64_t completions_taken;

void give_up(const struct site *site, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (site != NULL && site->ticket != 0)
		printf("member %u, session %u of %s: %s\n", self.index, site->ticket,
		       event_names[MESSAGES + site->kind], text);
	else
		printf("member %u: %s\n", self.index, text);
	abort();
}

void called(int result)
{
	if (result < 0)
		give_up(NULL, "%s", sluice_last_error());
}

void drain(struct sluice_cq *cq)
{
	struct sluice_completion completions[CELLS];
	int count;

	do {
		count = sluice_cq_poll(cq, completions, CELLS);
		if (count < 0)
			give_up(NULL, "cannot poll: %s", strerror(-count));
		for (int i = 0; i < count; i++) {
			uint8_t place = completions[i].id >> ID_NUMBER_BITS;

			(place & ID_SERVER ? server_completed : client_completed)(place % LANES,
										  &completions[i]);
		}
		completions_taken += count;
	} while (count > 0);
}

bool was_troubled(unsigned int member, uint64_t since_ms)
{
	const struct seat *seat = &board->seats[member];

	return seat->seen_ms + PAUSE_MS < clock_ms() || seat->is_unplugged ||
	       seat->troubled_ms + AFTERMATH_MS >= since_ms;
}

static void read_clock(void)
{
	uint64_t before = self.now_ms;

	self.now_ms = clock_ms();
	self.awake_ms += RTE_MIN(self.now_ms - before, (uint64_t)PAUSE_MS);
	if (self.now_ms - before > PAUSE_MS || self.seat->is_unplugged)
		self.seat->troubled_ms = self.now_ms;
	self.seat->seen_ms = self.now_ms;
}

static void open_device(void)
{
	static const char *const traits[MEMBERS] = {
		"",
		",profile=connectx",
		",bottleneck_mbps=500,mark_kib=8",
		",window=16",
	};
	char spec[256];

	(void)snprintf(spec, sizeof(spec), "soft,local=%s,shares=%u," FAULTS ",seed=%u%s",
		       board->folder, SHARES, random_bits(&self.random), traits[self.index]);
	called(sluice_device_open(spec, &self.device));
	for (unsigned int share = 0; share < SHARES; share++) {
		struct sluice_cq_attr attr = { .depth = COMMON_DEPTH,
					       .share = share,
					       .flags = share == 0 ? SLUICE_CQ_WIDE : 0 };

		called(sluice_cq_create(self.device, &attr, &self.common_cqs[share]));
	}
}

static void publish_counters(void)
{
	static uint64_t published[EVENTS];
	struct sluice_counter counters[SLUICE_MAX_COUNTERS];
	int count = sluice_device_counters(self.device, counters, RTE_DIM(counters));

	called(count);
	for (int i = 0; i < RTE_MIN(count, (int)RTE_DIM(counters)); i++) {
		for (unsigned int event = FIRST_COUNTER; event < EVENTS; event++) {
			if (strcmp(counters[i].name, event_names[event]) != 0)
				continue;
			/* Some have 32 bits. */
			note(event, (uint32_t)(counters[i].value - published[event]));
			published[event] = counters[i].value;
		}
	}
}

static void do_chores(void)
{
	static uint64_t due_ms;
	struct sluice_device_attr attr;
	struct sluice_event event;

	if (self.now_ms < due_ms)
		return;
	due_ms = self.now_ms + CHORES_EVERY_MS;
	/* By itself the device looks at its link only once a second. */
	called(sluice_device_query(self.device, &attr));
	while (sluice_event_poll(self.device, &event) == 1) {
		if (event.type == SLUICE_EVENT_DEVICE_FAILED ||
		    event.type == SLUICE_EVENT_CQ_OVERRUN)
			give_up(NULL, "%s", sluice_event_text(event.type));
		note(LINK_EVENTS, event.type == SLUICE_EVENT_LINK_DOWN);
	}
	publish_counters();
	if (board->rest == 0) {
		called(sluice_cq_resize(self.common_cqs[below(SHARES)], COMMON_DEPTH << below(2)));
		note(RESIZES, 1);
	}
}

/* Briefly, because nothing wakes it for news on the board. */
static void nap(void)
{
	struct pollfd fds[SHARES];
	uint64_t nap_ns = NAP_NS;
	unsigned int asleep = 0;

	for (uint64_t limit; asleep < SHARES; asleep++) {
		fds[asleep] = (struct pollfd){ .fd = sluice_device_sleep_begin(self.device, asleep,
									       &limit),
					       .events = POLLIN };
		if (fds[asleep].fd < 0)
			break;
		nap_ns = RTE_MIN(nap_ns, limit);
	}
	if (asleep == SHARES)
		ppoll(fds, SHARES, &(struct timespec){ .tv_nsec = (long)nap_ns }, NULL);
	else
		sched_yield();
	note(SLEEPS, asleep == SHARES);
	while (asleep > 0)
		sluice_device_sleep_end(self.device, --asleep);
}

/* Returns whether any session is open. */
static bool take_turn(void)
{
	uint64_t taken = completions_taken;
	bool is_busy = false;

	read_clock();
	do_chores();
	for (unsigned int lane = 0; lane < LANES; lane++) {
		is_busy |= client_step(lane);
		is_busy |= server_step(lane);
	}
	for (unsigned int share = 0; share < SHARES; share++)
		drain(self.common_cqs[share]);
	if (completions_taken == taken)
		nap();
	return is_busy;
}

static void take_stock(uint32_t rest)
{
	for (unsigned int share = 0; share < SHARES; share++)
		called(sluice_cq_resize(self.common_cqs[share], COMMON_DEPTH));
	malloc_trim(0);
	for (unsigned int i = 0; i < STOCK_ALL; i++)
		self.seat->holdings[i] = stock_of(i);
	self.seat->holdings[DEVICE_OBJECTS] = device_objects(self.device);
	self.seat->rested = rest;
}

static void live(void)
{
	for (uint64_t busy_ms = 0; !board->is_over;) {
		uint32_t rest = board->rest;

		if (take_turn() || rest == 0 || (self.index < SURVIVORS && !board->are_alone))
			busy_ms = self.awake_ms;
		else if (self.index >= SURVIVORS)
			return;
		else if (self.awake_ms > busy_ms + SETTLE_MS && self.seat->rested != rest)
			take_stock(rest);
	}
}

int member_main(unsigned int index)
{
	uint32_t life = ++board->last_ticket;
	cpu_set_t cpus;

	self = (struct member){ .index = index,
				.seat = &board->seats[index],
				.random = { { life, board->seed, board->seed >> 16 } } };
	/* A huge page that the kernel puts together would look like growth. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* The EAL would pin every member to one CPU. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	called(sluice_eal_init(0, NULL, 0));
	sched_setaffinity(0, sizeof(cpus), &cpus);
	noise_make();
	open_device();
	read_clock();
	self.seat->life = life;
	live();
	self.seat->life = 0;
	for (unsigned int share = 0; share < SHARES; share++)
		called(sluice_cq_destroy(self.common_cqs[share]));
	called(sluice_device_close(self.device));
	sluice_eal_cleanup();
	return EXIT_SUCCESS;
}
