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
static struct devargs *arguments;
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

static void use_arguments(const char *text)
{
	devargs_free(arguments);
	assert_ok(devargs_parse(text, &arguments));
}

static int open_card(size_t index)
{
	return bus_vfio_open(addresses[index], arguments, &buses[index]);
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

static void cards_share_one_ioas_and_its_limit(void **state __rte_unused)
{
	begin(false);
	for (size_t i = 0; i < CARDS; i++)
		assert_ok(open_card(i));
	assert_int_equal(vfio_host_pinned(), HUGE_PAGE);
	assert_int_equal(vfio_host_locked(), 0);
	kernel.lock_limit = 2 * HUGE_PAGE;
	assert_non_null(eal_grow());
	assert_null(eal_grow());
	assert_contains(sluice_last_error(), "limit is 4096 KiB and VFIO needs 6144 KiB");
	end();
}

static void the_refusals_of_iommufd_are_explained(void **state __rte_unused)
{
	begin(false);
	kernel.bind_error = EINVAL;
	assert_refused(open_card(0), EBUSY, "fuser -v /dev/vfio/17 /dev/vfio/devices/vfio0");
	kernel.bind_error = EPERM;
	assert_refused(open_card(0), EPERM, "does not remap interrupts");
	kernel.bind_error = 0;
	assert_ok(open_card(0));
	long blocks = faults.heap_blocks;

	use_arguments("vfio=container");
	before.heap_blocks += faults.heap_blocks - blocks;
	assert_refused(open_card(1), EBUSY, "give both the same vfio=");
	assert_ok(open_card(2));
	end();
}

static void with_no_iommu_only_runs_of_fixed_huge_pages_are_mapped(void **state __rte_unused)
{
	static const uint64_t physical[] = { 8 * HUGE_PAGE, 9 * HUGE_PAGE, 3 * HUGE_PAGE, 0,
					     5 * HUGE_PAGE };
	uint64_t iova;

	put(place("/dev/vfio/noiommu-18"), "");
	use_arguments("vfio=noiommu");
	begin(false);
	assert_refused(open_card(2), EINVAL, "--legacy-mem --iova-mode=pa");
	uint8_t *heap = eal_fix_pages(physical, COUNT_OF(physical));

	assert_ok(open_card(2));
	struct bus *bus = buses[2];

	assert_int_equal(bus->heap->page_count, COUNT_OF(physical));
	assert_memory_equal(bus->heap->iovas, physical, sizeof(physical));
	assert_ok(bus->ops->dma_map(bus, heap + 100, 2 * HUGE_PAGE - 100, true, &iova));
	assert_int_equal(iova, physical[0] + 100);
	assert_ok(map(2, heap + 5 * HUGE_PAGE - PAGE, true, &iova));
	assert_int_equal(iova, physical[4] + HUGE_PAGE - PAGE);
	unmap(2, heap + 5 * HUGE_PAGE - PAGE, iova);
	assert_refused(map(2, heap + 2 * HUGE_PAGE - PAGE + 1, true, &iova), EFAULT, "not one run");
	assert_refused(map(2, heap + 3 * HUGE_PAGE - PAGE + 1, true, &iova), EFAULT,
		       "stays pinned");
	assert_refused(map(2, heap + 5 * HUGE_PAGE - PAGE + 1, true, &iova), EFAULT,
		       "stays pinned");
	assert_refused(map(2, page, true, &iova), EFAULT, "stays pinned");
	assert_refused(bus->ops->dma_map(bus, heap + 1, SIZE_MAX, true, &iova), EFAULT,
		       "stays pinned");
	assert_int_equal(kernel_map_count(), 0);
	end();
	assert_ok(unlink(place("/dev/vfio/noiommu-18")));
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

	for (size_t i = 0; error == 0 && i < CARDS; i++) {
		add_card(addresses[i], "vfio-pci", 17 + (int)i / 2);
		add_own_node(addresses[i], (int)i);
	}
	page = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (getenv("SLUICE_TEST_VERBOSE") == NULL)
		rte_log_set_global_level(RTE_LOG_ALERT);
	return error != 0 ? error : devargs_parse("shares=1", &arguments);
}

static int set_up_iommufd(void **state)
{
	int error = set_up(state);

	use_arguments("vfio=iommufd");
	return error;
}

static int tear_down(void **state)
{
	devargs_free(arguments);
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
		BUS_TEST(with_no_iommu_only_runs_of_fixed_huge_pages_are_mapped),
	};
	const struct CMUnitTest by_iommufd[] = {
		BUS_TEST(a_remapped_address_gets_its_new_pages),
		BUS_TEST(a_card_that_cannot_reach_the_heap_does_not_open),
		BUS_TEST(a_huge_page_that_is_not_mapped_stops_the_cards),
		BUS_TEST(cards_share_one_ioas_and_its_limit),
		BUS_TEST(each_call_fails_in_turn),
		BUS_TEST(every_call_fails_from_one_on),
		BUS_TEST(the_refusals_of_iommufd_are_explained),
	};
	int failures = cmocka_run_group_tests(tests, set_up, tear_down);

	return failures + cmocka_run_group_tests(by_iommufd, set_up_iommufd, tear_down);
}
