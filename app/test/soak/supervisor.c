/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the members, and kills, freezes and unplugs them. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "board.h"
#include "device/random.h"

#define TICK_US 5000
/* A QP gives up after about 540 ms, so some troubles are outlived and some are not. */
#define LONGEST_TROUBLE_MS 1200u
#define LONGEST_PEACE_MS 12000u
#define LEG_SECONDS 120u

enum trouble { OUTAGE, FREEZE, KILL, PEACE };

static struct child {
	pid_t pid; /* or 0 */
	enum trouble trouble;
	unsigned int troubles;
	uint64_t until_ms;
} children[MEMBERS];

static struct random choices;
static uint32_t longest_peace_ms;
static bool has_failed;

static void start(unsigned int index)
{
	pid_t supervisor = getpid();

	children[index].pid = fork();
	if (children[index].pid < 0)
		err(EXIT_FAILURE, "cannot start a member");
	if (children[index].pid > 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	exit(getppid() == supervisor ? member_main(index) : EXIT_FAILURE);
}

/* A member may end only as it was told to: by this signal, or with success if that is 0. */
static void reap(unsigned int index, int options, int expected_signal)
{
	struct child *child = &children[index];
	int status;

	if (child->pid == 0 || waitpid(child->pid, &status, options) != child->pid)
		return;
	child->pid = 0;
	board->seats[index].life = 0;
	if (WIFSIGNALED(status) ? WTERMSIG(status) == expected_signal
				: WEXITSTATUS(status) == 0 && board->rest != 0)
		return;
	printf("member %u ended by itself, with wait status %#x\n", index, status);
	has_failed = true;
}

static void send_signal(unsigned int index, int number)
{
	if (children[index].pid > 0)
		kill(children[index].pid, number);
}

static void kill_member(unsigned int index)
{
	/* First, so that no peer can see the death before its cause. */
	board->seats[index].life = 0;
	send_signal(index, SIGKILL);
	reap(index, 0, SIGKILL);
}

static void begin_trouble(unsigned int index)
{
	struct child *child = &children[index];
	struct seat *seat = &board->seats[index];

	child->trouble = (index + child->troubles++) % (index < SURVIVORS ? KILL : PEACE);
	child->until_ms = clock_ms() +
			  random_below(&choices, LONGEST_TROUBLE_MS >> random_below(&choices, 3));
	if (child->trouble == OUTAGE) {
		seat->is_unplugged = true;
		seat->events[OUTAGES]++;
	} else if (child->trouble == FREEZE) {
		send_signal(index, SIGSTOP);
		seat->events[FREEZES]++;
	} else {
		kill_member(index);
		seat->was_killed = true;
		seat->events[KILLS]++;
	}
}

static void end_trouble(unsigned int index)
{
	struct child *child = &children[index];

	if (child->trouble == OUTAGE)
		board->seats[index].troubled_ms = clock_ms();
	board->seats[index].is_unplugged = false;
	if (child->trouble == FREEZE)
		send_signal(index, SIGCONT);
	child->trouble = PEACE;
	child->until_ms = clock_ms() + random_below(&choices, longest_peace_ms);
}

static void stir(void)
{
	for (unsigned int i = 0; i < MEMBERS; i++) {
		struct child *child = &children[i];

		if (child->trouble != PEACE && clock_ms() >= child->until_ms)
			end_trouble(i);
		else if (child->trouble == PEACE && child->pid == 0)
			start(i);
		/* However slowly a member starts, it gets to take part. */
		else if (clock_ms() >= child->until_ms && board->seats[i].life != 0)
			begin_trouble(i);
	}
}

static void tick(void)
{
	usleep(TICK_US);
	for (unsigned int i = 0; i < MEMBERS; i++)
		reap(i, WNOHANG, 0);
}

/* Each of these returns what has yet to happen, or NULL. */
typedef const char *awaited_fn(void);

static const char *unused_lane(void)
{
	for (unsigned int i = 0; i < SURVIVORS; i++) {
		if (board->seats[i].lanes_used != (1u << LANES) - 1)
			return "traffic on every lane";
	}
	return NULL;
}

static const char *remaining_member(void)
{
	for (unsigned int i = board->is_over ? 0 : SURVIVORS; i < MEMBERS; i++) {
		if (children[i].pid != 0)
			return "the exit of a member";
	}
	return NULL;
}

static const char *restless_survivor(void)
{
	for (unsigned int i = 0; i < SURVIVORS; i++) {
		if (board->seats[i].rested != board->rest)
			return "the end of every session";
	}
	return NULL;
}

/* Goes on until that time, and then for as long as something is awaited. */
static void run_until(uint64_t until_ms, awaited_fn *awaited)
{
	uint64_t deadline_ms = MAX(until_ms, clock_ms()) + PATIENCE_MS;

	for (; !has_failed; tick()) {
		const char *missing = awaited != NULL ? awaited() : NULL;

		if (clock_ms() >= until_ms && missing == NULL)
			return;
		if (missing != NULL && clock_ms() > deadline_ms) {
			printf("waited in vain for %s\n", missing);
			has_failed = true;
		} else if (board->rest == 0) {
			stir();
		}
	}
}

static void rest(uint32_t number)
{
	for (unsigned int i = 0; i < MEMBERS; i++)
		end_trouble(i);
	board->rest = number;
	run_until(0, remaining_member);
	board->are_alone = true;
	run_until(0, restless_survivor);
	board->are_alone = false;
}

bool supervise(uint32_t seconds)
{
	uint32_t legs = MAX(seconds / LEG_SECONDS, 2);
	uint64_t started_ms = clock_ms();

	choices = (struct random){ { UINT16_MAX, board->seed, board->seed >> 16 } };
	longest_peace_ms = MIN(MAX(seconds, 4) * 200, LONGEST_PEACE_MS);
	for (unsigned int i = 0; i < MEMBERS; i++)
		end_trouble(i);
	for (uint32_t leg = 1; leg <= legs && !has_failed; leg++) {
		board->rest = 0;
		run_until(clock_ms() + seconds * UINT64_C(1000) / legs,
			  leg == 1      ? unused_lane
			  : leg == legs ? verdict_missing_event
					: NULL);
		rest(leg);
		if (!has_failed)
			verdict_note_rest(clock_ms() - started_ms);
	}
	board->is_over = !has_failed;
	run_until(0, remaining_member);
	for (unsigned int i = 0; i < MEMBERS; i++)
		kill_member(i);
	return !has_failed;
}
