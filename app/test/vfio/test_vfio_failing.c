/* SPDX-License-Identifier: BSD-3-Clause */
/* The VFIO bus on a model of the kernel: memory that changes, limits, and each call failing in
 * turn. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_log.h>

#include "fixture.h"
#include "log.h"
#include "stand_ins.h"
#include "sysfs.h"

#define CARDS 3
#define PAGE ((size_t)4096)
#define MOST_DESCRIPTORS 64

/* The first two are in one group. */
static const char *const addresses[CARDS] = { "0000:3b:00.0", "0000:3b:00.1", "0000:5e:00.0" };
static struct bus *buses[CARDS];
static struct devargs *no_arguments;
static uint64_t *page;
static int flags_before[MOST_DESCRIPTORS];
static struct faults before;
static bool has_failed;

static void begin(bool has_ports)
{
	faults = (struct faults){ .heap_blocks = faults.heap_blocks, .mappings = faults.mappings };
	before = faults;
	has_failed = false;
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		flags_before[fd] = fcntl(fd, F_GETFD);
	kernel_reset();
	eal_begin(has_ports);
}

static void close_cards(void)
{
	for (size_t i = 0; i < CARDS; i++) {
		if (buses[i] != NULL)
			buses[i]->ops->close(buses[i]);
		buses[i] = NULL;
	}
}

static void end(void)
{
	close_cards();
	faults.failures = 0;
	/* The EAL's container outlives ours, and keeps only huge pages. */
	assert_int_equal(vfio_host_locked() % HUGE_PAGE, 0);
	eal_end();
	assert_int_equal(faults.heap_blocks, before.heap_blocks);
	assert_int_equal(faults.mappings, before.mappings);
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		assert_int_equal(fcntl(fd, F_GETFD), flags_before[fd]);
}

static int open_card(size_t index)
{
	return bus_vfio_open(addresses[index], no_arguments, &buses[index]);
}

static int map(size_t card, void *address, bool writable, uint64_t *iova)
{
	return buses[card]->ops->dma_map(buses[card], address, PAGE, writable, iova);
}

static void unmap(size_t card, void *address, uint64_t iova)
{
	buses[card]->ops->dma_unmap(buses[card], address, PAGE, iova);
}

/* Gives the address a new page. The old one is kept as a pin would keep it, so its frame is too. */
static void replace_page(uint64_t tag)
{
	static size_t kept;

	assert_ptr_not_equal(mremap(page, PAGE, PAGE,
				    MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
				    (uint8_t *)page + (1 + kept++ % 3) * PAGE),
			     MAP_FAILED);
	*page = tag;
}

static void register_around_a_remap(bool hides_frames, bool writable)
{
	uint64_t old_iova;
	uint64_t new_iova;

	begin(false);
	kernel.hides_frames = hides_frames;
	assert_ok(open_card(0));
	*page = 1;
	assert_ok(map(0, page, writable, &old_iova));
	replace_page(2);
	assert_ok(map(0, page, writable, &new_iova));
	assert_int_equal(kernel_tag_at(old_iova), 1);
	assert_int_equal(kernel_tag_at(new_iova), 2);
	unmap(0, page, old_iova);
	assert_int_equal(kernel_tag_at(old_iova), 0);
	assert_int_equal(kernel_tag_at(new_iova), 2);
	end();
}

static void a_remapped_address_gets_its_new_pages(void **state __rte_unused)
{
	for (int kind = 0; kind < 4; kind++)
		register_around_a_remap(kind & 1, kind & 2);
}

static void the_same_pages_share_an_entry(void **state __rte_unused)
{
	uint64_t iovas[2];

	begin(false);
	*page = 1;
	if (!vfio_host_own_frames((uintptr_t)page, 1, iovas)) {
		print_message("skipped: only root may see page frames\n");
		skip();
	}
	assert_ok(open_card(0));
	assert_ok(map(0, page, true, &iovas[0]));
	assert_ok(map(0, page, true, &iovas[1]));
	assert_int_equal(iovas[0], iovas[1]);
	unmap(0, page, iovas[0]);
	assert_int_equal(kernel_tag_at(iovas[0]), 1);
	unmap(0, page, iovas[0]);
	assert_int_equal(kernel_tag_at(iovas[0]), 0);
	end();
}

static void a_card_that_cannot_reach_the_heap_does_not_open(void **state __rte_unused)
{
	begin(false);
	kernel.lock_limit = HUGE_PAGE - 1;
	assert_refused(open_card(0), ENOMEM, "locked-memory limit");
	kernel_reset();
	kernel.highest_iova = HUGE_PAGE;
	assert_refused(open_card(0), EINVAL, "--base-virtaddr");
	end();
}

static void the_heap_does_not_grow_beyond_what_can_be_mapped(void **state __rte_unused)
{
	begin(false);
	assert_ok(open_card(0));
	kernel.lock_limit = 2 * HUGE_PAGE;
	assert_non_null(eal_grow());
	assert_null(eal_grow());
	assert_contains(sluice_last_error(), "locked-memory limit");
	kernel.lock_limit = UINT64_MAX;
	kernel.entry_limit = 3;
	assert_non_null(eal_grow());
	assert_null(eal_grow());
	assert_contains(sluice_last_error(), "DMA entries");
	eal_shrink();
	assert_non_null(eal_grow());
	assert_int_equal(kernel_bus_masters(), 1);
	end();
}

static void a_huge_page_that_is_not_mapped_stops_the_cards(void **state __rte_unused)
{
	begin(false);
	assert_ok(open_card(0));
	assert_ok(open_card(2));
	assert_int_equal(kernel_bus_masters(), 2);
	kernel.highest_iova = HUGE_PAGE;
	assert_non_null(eal_grow());
	assert_int_equal(kernel_bus_masters(), 0);
	assert_int_equal(buses[2]->ops->read32(buses[2], 0), UINT32_MAX);
	assert_refused(open_card(1), EIO, "close them first");
	end();
}

static void every_descriptor_closes_on_exec(void **state __rte_unused)
{
	for (int has_ports = 0; has_ports <= 1; has_ports++) {
		begin(has_ports);
		for (size_t i = 0; i < CARDS; i++)
			assert_ok(open_card(i));
		assert_true(buses[0]->ops->interrupt_fd(buses[0], 1) >= 0);
		for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
			if (fcntl(fd, F_GETFD) != flags_before[fd])
				assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
		}
		end();
	}
}

static void before_call(void)
{
	faults.causes = 0;
	log_line(RTE_LOG_ERR, "%s", "");
}

/* A shortage keeps its errno. A refusal by the kernel is at least quoted. */
static bool must_repeat(int result, const char *call)
{
	const char *line = sluice_last_error();

	if (result >= 0)
		return false;
	bool names_cause = (-result < 64 && (faults.causes >> -result & 1) != 0) ||
			   ((faults.causes >> EIO & 1) != 0 && strstr(line, strerror(EIO)) != NULL);

	if (!names_cause || line[0] == '\0')
		fail_msg("after %s failed, %s gave %d and \"%s\"", faults.victim, call, result,
			 line);
	faults.failures = 0;
	has_failed = true;
	return true;
}

#define CALL(call) \
	do \
		before_call(); \
	while (must_repeat((call), #call))

/* Either every card reaches the new page, or those that do not have been stopped. */
static bool grow_heap(void)
{
	before_call();
	const uint64_t *huge = eal_grow();
	bool is_stopped = false;

	faults.failures = faults.victim != NULL ? 0 : faults.failures;
	for (size_t i = 0; i < CARDS; i++)
		is_stopped |= buses[i]->ops->read32(buses[i], 0) == UINT32_MAX;
	if (is_stopped) {
		assert_non_null(faults.victim);
		assert_string_not_equal(sluice_last_error(), "");
		has_failed = true;
	} else {
		assert_int_equal(kernel_tag_at((uintptr_t)huge), *huge);
	}
	return !is_stopped;
}

static void use_three_cards(void)
{
	struct bus_card cards[CARDS];
	uint64_t iovas[4];
	int count;

	CALL(count = bus_vfio_scan(cards, CARDS));
	assert_int_equal(count, CARDS);
	for (size_t i = 0; i < CARDS; i++)
		CALL(open_card(i));
	assert_int_equal(kernel_bus_masters(), CARDS);
	CALL(buses[0]->ops->interrupt_fd(buses[0], 0));
	CALL(buses[0]->ops->interrupt_fd(buses[0], 5));
	/* The second round meets whatever a failed unmap has left behind. */
	for (uint64_t tag = 1; tag <= 2; tag++) {
		replace_page(tag);
		for (size_t i = 0; i < COUNT_OF(iovas); i++) {
			CALL(map(0, page, i < 2, &iovas[i]));
			assert_int_equal(kernel_tag_at(iovas[i]), tag);
		}
		for (size_t i = 0; i < COUNT_OF(iovas); i++)
			unmap(0, page, iovas[i]);
		if (!grow_heap())
			return;
		eal_shrink();
	}
}

static void sweep(const char *name, bool has_ports, unsigned int failures)
{
	unsigned int passes = 0;
	unsigned int errors = 0;

	for (;; passes++) {
		begin(has_ports);
		faults.passes = passes;
		faults.failures = failures;
		use_three_cards();
		/* What the kernel never unmaps, nobody can. */
		faults.failures = faults.victim != NULL ? 0 : faults.failures;
		end();
		if (faults.victim == NULL)
			break;
		errors += has_failed;
	}
	assert_int_not_equal(errors, 0);
	print_message("%s: %u places; %u gave an error\n", name, passes, errors);
}

static void each_call_fails_in_turn(void **state __rte_unused)
{
	sweep("one call fails", false, 1);
	sweep("one call fails, beside DPDK ports", true, 1);
}

static void every_call_fails_from_one_on(void **state __rte_unused)
{
	sweep("every call fails from one on", false, UINT_MAX);
	sweep("every call fails from one on, beside DPDK ports", true, UINT_MAX);
}

static int set_up(void **state)
{
	int error = make_root(state);

	for (size_t i = 0; error == 0 && i < CARDS; i++)
		add_card(addresses[i], "vfio-pci", 17 + (int)i / 2);
	page = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (getenv("SLUICE_TEST_VERBOSE") == NULL)
		rte_log_set_global_level(RTE_LOG_ALERT);
	return error != 0 ? error : devargs_parse("shares=1", &no_arguments);
}

static int tear_down(void **state)
{
	devargs_free(no_arguments);
	return remove_root(state);
}

static int clean_up(void **state __rte_unused)
{
	faults.failures = 0;
	close_cards();
	return 0;
}

#define BUS_TEST(test) cmocka_unit_test_teardown(test, clean_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		BUS_TEST(a_remapped_address_gets_its_new_pages),
		BUS_TEST(the_same_pages_share_an_entry),
		BUS_TEST(a_card_that_cannot_reach_the_heap_does_not_open),
		BUS_TEST(the_heap_does_not_grow_beyond_what_can_be_mapped),
		BUS_TEST(a_huge_page_that_is_not_mapped_stops_the_cards),
		BUS_TEST(every_descriptor_closes_on_exec),
		BUS_TEST(each_call_fails_in_turn),
		BUS_TEST(every_call_fails_from_one_on),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
