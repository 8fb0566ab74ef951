/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include <rte_malloc.h>

#include "device_objects.h"
#include "faults.h"
#include "log.h"
#include "stock.h"

#define MOST_UNDOS 32
#define PATIENCE_MS 60000
#define MOST_GROWTHS 3

/* What an open device holds. A leak of these would not outlast it. */
enum holding { DEVICE_OBJECTS, DMA_BUFFERS, HEAP_BLOCKS, HOLDINGS };

struct stage stage;

static struct {
	const struct scenario *scenario;
	enum fault_kind kind;
	unsigned int passes;
	bool gives_up;
	bool has_failed;
	const char *victim;
	jmp_buf exit;
	unsigned int undo_count;
	struct {
		int (*undo)(void *object);
		void *object;
		const char *name;
	} undos[MOST_UNDOS];
	size_t holdings[HOLDINGS];
	size_t stock[STOCK_EXACT];
} run;

static unsigned int faults_made[FAULT_KINDS], faults_reported[FAULT_KINDS];

static const char *const kind_names[FAULT_KINDS] = {
	[NO_FAULT] = "no fault",
	[ONE_ALLOCATION] = "one allocation fails",
	[EXHAUSTION] = "every allocation fails from one on",
	[ONE_COMMAND] = "one command fails",
	[NO_ANSWER] = "one command is never answered",
};

static void complain(const char *subject, const char *complaint, long number)
{
	const char *victim = run.victim != NULL ? run.victim : faults_victim();

	print_error("%s, profile=%s, %s, number %u (%s): %s %s %ld; the last line was \"%s\"\n",
		    run.scenario->name, stage.profile, kind_names[run.kind], run.passes,
		    victim != NULL ? victim : "not reached", subject, complaint, number,
		    sluice_last_error());
	faults_arm(NO_FAULT, 0);
	fail();
}

static bool is_dead(void)
{
	return run.kind == NO_ANSWER && faults_victim() != NULL;
}

void leave_if_dead(void)
{
	if (is_dead())
		longjmp(run.exit, 1);
}

void before_call(void)
{
	log_line(RTE_LOG_ERR, "%s", "");
}

static bool names_cause(int result, int cause)
{
	if (result == -cause || (is_dead() && result == -ENODEV))
		return true;
	/* Undoing the failure may have failed too, and left the last line. */
	if (result == -EIO && run.kind == EXHAUSTION && run.scenario->is_quiet)
		return true;
	/* All that a device can say is that it has run out, or could not take the command in. */
	return (result == -ENOMEM && (cause == EMFILE || cause == EAGAIN)) ||
	       (result == -EIO && strstr(sluice_last_error(), "firmware") != NULL);
}

static bool has_failed_cleanly(int result, const char *call)
{
	int cause = faults_end();

	if (result >= 0)
		return false;
	if (cause == 0 && !is_dead())
		complain(call, "failed by itself with", result);
	if (!names_cause(result, cause))
		complain(call, "hides its cause behind", result);
	if (sluice_last_error()[0] == '\0' && !run.scenario->is_quiet)
		complain(call, "logged nothing and gave", result);
	run.has_failed = true;
	return true;
}

bool must_repeat(int result, const char *call)
{
	if (!has_failed_cleanly(result, call))
		return false;
	if (run.gives_up)
		longjmp(run.exit, 1);
	return true;
}

void leave_after(int error, const char *what)
{
	if (error >= 0 || faults_victim() == NULL)
		complain(what, "came by itself with", error);
	run.has_failed = true;
	longjmp(run.exit, 1);
}

void keep_waiting(uint64_t started_ms)
{
	leave_if_dead();
	faults_end();
	if (now_ms() - started_ms > PATIENCE_MS)
		complain("a wait", "has not ended after milliseconds:", PATIENCE_MS);
}

void push_undo(int (*undo)(void *object), void *object, const char *name)
{
	assert_in_range(run.undo_count, 0, MOST_UNDOS - 1);
	run.undos[run.undo_count].undo = undo;
	run.undos[run.undo_count].object = object;
	run.undos[run.undo_count++].name = name;
}

/* Only a command that is refused may keep an object from going. */
static void undo_all(enum fault_kind kind)
{
	while (run.undo_count > 0) {
		unsigned int last = run.undo_count - 1;

		if (kind == EXHAUSTION && faults_victim() != NULL)
			faults_resume();
		before_call();
		int result = run.undos[last].undo(run.undos[last].object);

		if (result < 0 && kind != ONE_COMMAND && kind != NO_ANSWER)
			complain(run.undos[last].name, "could not do without memory:", result);
		if (!has_failed_cleanly(result, run.undos[last].name))
			run.undo_count--;
	}
}

static void play(enum fault_kind kind, unsigned int passes)
{
	run.undo_count = 0;
	faults_arm(kind, passes);
	if (setjmp(run.exit) == 0)
		run.scenario->run();
	faults_end();
	undo_all(kind);
	if (kind != NO_FAULT)
		run.victim = faults_victim();
	faults_arm(NO_FAULT, 0);
}

static void set_stage(void)
{
	char spec[64];

	if (run.scenario->setting != NULL) {
		run.scenario->setting->set();
		return;
	}
	(void)snprintf(spec, sizeof(spec), "soft,progress=inline,ip=" OWN_IP "/24,profile=%s",
		       stage.profile);
	assert_ok(sluice_device_open(spec, &stage.device));
	assert_ok(sluice_pd_create(stage.device, &stage.pd));
	assert_ok(
		sluice_cq_create(stage.device, &(struct sluice_cq_attr){ .depth = 16 }, &stage.cq));
	assert_ok(sluice_mr_register(stage.pd, stage.memory, STAGE_BYTES,
				     ALL_REMOTE_ACCESS | SLUICE_ACCESS_WINDOW_BIND, &stage.mr));
}

static void strike_stage(void)
{
	if (run.scenario->setting != NULL) {
		run.scenario->setting->strike();
		return;
	}
	assert_ok(sluice_mr_deregister(stage.mr));
	assert_ok(sluice_cq_destroy(stage.cq));
	assert_ok(sluice_pd_destroy(stage.pd));
	assert_ok(sluice_device_close(stage.device));
}

/* The run with no fault sets the standard. */
static void expect_same(const char *name, size_t *expected, size_t found)
{
	if (run.kind != NO_FAULT && found != *expected)
		complain(name, "changed by", (long)(found - *expected));
	*expected = found;
}

static void check_device(void)
{
	expect_same("device objects", &run.holdings[DEVICE_OBJECTS], device_objects(stage.device));
	expect_same("DMA buffers", &run.holdings[DMA_BUFFERS], faults_dma_buffers());
	if (!run.scenario->lingers)
		expect_same("the open device's heap", &run.holdings[HEAP_BLOCKS],
			    faults_heap_blocks());
}

/* Returns by how much the mappings have grown. */
static long check_process(void)
{
	size_t mapped = run.stock[STOCK_MAPPED_BYTES];

	for (unsigned int i = 0; i < STOCK_EXACT; i++) {
		if (i == STOCK_MAPPED_BYTES)
			run.stock[i] = stock_of(i);
		else
			expect_same(resource_names[i], &run.stock[i],
				    i == STOCK_HEAP ? faults_heap_blocks() : stock_of(i));
	}
	return (long)(run.stock[STOCK_MAPPED_BYTES] - mapped);
}

/* Each has a new device, so as to meet what is made only at its first use. */
static void try_once(void)
{
	run.has_failed = false;
	run.victim = NULL;
	if (run.scenario->opens_device) {
		play(run.kind, run.passes);
		return;
	}
	set_stage();
	play(run.kind, run.passes);
	if (run.kind != NO_ANSWER) {
		/* That shows the device to be whole, and makes what the fault has put off. */
		if (run.has_failed)
			play(NO_FAULT, 0);
		check_device();
	}
	strike_stage();
}

/* Returns whether the fault was reached. */
static bool try_fault(enum fault_kind kind, unsigned int passes, bool gives_up)
{
	run.kind = kind;
	run.passes = passes;
	run.gives_up = gives_up;
	/* malloc() maps more now and then, but a leak would every time. */
	for (unsigned int growths = 0;; growths++) {
		try_once();
		long growth = check_process();

		if (growth <= 0)
			return run.victim != NULL;
		if (growths == MOST_GROWTHS)
			complain("the mappings", "grow each time by", growth);
	}
}

static void sweep_kind(enum fault_kind kind)
{
	bool can_go_on = kind == ONE_ALLOCATION || kind == ONE_COMMAND;
	unsigned int passes = 0;

	for (; try_fault(kind, passes, true); passes++) {
		faults_made[kind]++;
		faults_reported[kind] += run.has_failed;
		if (!run.has_failed && getenv("SLUICE_TEST_VERBOSE") != NULL)
			print_message("%s: %s, number %u (%s), gave no error\n", run.scenario->name,
				      kind_names[kind], passes, run.victim);
		if (run.has_failed && can_go_on && !run.scenario->opens_device)
			try_fault(kind, passes, false);
	}
	assert_int_not_equal(passes, 0);
}

static const char *find_obstacle(const struct scenario *scenario)
{
	if (scenario->obstacle == NULL)
		return NULL;
	set_stage();
	const char *obstacle = scenario->obstacle();

	strike_stage();
	return obstacle;
}

void sweep(const struct scenario *scenario, const char *profile)
{
	static uint8_t *memory;

	if (memory == NULL)
		memory = rte_malloc(NULL, STAGE_BYTES, STAGE_BYTES);
	assert_non_null(memory);
	stage = (struct stage){ .profile = profile, .memory = memory };
	run.scenario = scenario;
	const char *obstacle = find_obstacle(scenario);

	if (obstacle != NULL) {
		print_message("skipped: %s\n", obstacle);
		skip();
	}
	try_fault(NO_FAULT, 0, false);
	for (enum fault_kind kind = ONE_ALLOCATION;
	     kind < (scenario->spares_commands ? ONE_COMMAND : FAULT_KINDS); kind++)
		sweep_kind(kind);
}

void sweep_print_totals(void)
{
	for (enum fault_kind kind = ONE_ALLOCATION; kind < FAULT_KINDS; kind++)
		print_message("%s: %u places; %u gave an error, and the rest were got over\n",
			      kind_names[kind], faults_made[kind], faults_reported[kind]);
}
