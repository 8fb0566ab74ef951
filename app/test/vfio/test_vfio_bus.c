/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The VFIO bus on a real kernel, with no PMD above it. A map is judged by the device, which must
 * answer a command placed there, and by the kernel's own count of pinned memory.
 *
 * test_vfio_bus CARD OTHER-CARD NIC, all bound to vfio-pci. With the word iommufd in place of the
 * NIC, it runs on that the tests that need no container.
 */
#include <errno.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include <sluice_eal.h>

#include "../addresses.h"
#include "bus.h"
#include "hw_cmd.h"
#include "hw_regs.h"
#include "log.h"
#include "vfio_host.h"

#define PAGE ((size_t)HW_PAGE_SIZE)
#define MIB ((size_t)1 << 20)
#define NOBODY 65534
#define ENTRY_LIMIT "/sys/module/vfio_iommu_type1/parameters/dma_entry_limit"

static const char *card;
static const char *other_card;
static const char *nic;
static bool by_iommufd;

static uint64_t locked_bytes(void)
{
	return by_iommufd ? vfio_host_pinned() : vfio_host_locked();
}

static int try_open(const char *address, const char *keys, struct bus **bus)
{
	struct devargs *args;

	assert_int_equal(
		devargs_parse(keys[0] == '\0' && by_iommufd ? "vfio=iommufd" : keys, &args), 0);
	int error = bus_vfio_open(address, args, bus);

	devargs_free(args);
	return error;
}

static struct bus *open_bus(const char *address)
{
	struct bus *bus = NULL;

	assert_int_equal(try_open(address, "", &bus), 0);
	return bus;
}

static uint64_t map(struct bus *bus, void *address, size_t length)
{
	uint64_t iova;

	assert_int_equal(bus->ops->dma_map(bus, address, length, true, &iova), 0);
	assert_int_equal(iova % PAGE, (uintptr_t)address % PAGE);
	return iova;
}

static uint8_t *new_pages(size_t length, int protection)
{
	void *pages = mmap(secluded_address(length), length, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

/* Whether the device finds a command in this page at this bus address, and answers there. */
static bool device_reaches(struct bus *bus, void *page, uint64_t iova)
{
	volatile struct hw_cmd_entry *entry = page;

	*(struct hw_cmd_entry *)page = (struct hw_cmd_entry){
		.type = HW_CMD_TYPE_PCIE,
		.in_length = RTE_BE32(HW_CMD_INLINE_BYTES),
		.in = { HW_CMD_ENABLE_HCA >> 8, HW_CMD_ENABLE_HCA & 0xff },
		.out_length = RTE_BE32(HW_CMD_INLINE_BYTES),
		.status_own = HW_CMD_OWNED_BY_DEVICE,
	};
	bus->ops->write32(bus, HW_REG_CMDQ_ADDR_HIGH, iova >> 32);
	bus->ops->write32(bus, HW_REG_CMDQ_ADDR_LOW, (uint32_t)iova);
	bus->ops->write32(bus, HW_REG_CMD_DOORBELL, 1);
	/* sluice-nic has done the command by the time it answers a later read. */
	assert_int_equal(bus->ops->read32(bus, HW_REG_CMDIF_REVISION) >> 16, HW_CMDIF_REVISION);
	return entry->status_own == HW_DELIVERY_OK;
}

static size_t open_descriptors(void)
{
	glob_t found;

	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

static void expect_error(const char *part)
{
	if (strstr(log_last_error(), part) == NULL)
		fail_msg("wanted \"%s\" in: %s", part, log_last_error());
}

static void heap_and_stack_are_reached_only_while_mapped(void **state)
{
	_Alignas(HW_PAGE_SIZE) uint8_t stack[HW_PAGE_SIZE];
	uint8_t *heap = new_pages(3 * PAGE, PROT_READ | PROT_WRITE);
	struct bus *bus = *state;
	uint64_t stack_iova = map(bus, stack, PAGE);
	uint64_t heap_iova = map(bus, heap + 100, 2 * PAGE);

	assert_true(device_reaches(bus, stack, stack_iova));
	assert_true(device_reaches(bus, heap + 2 * PAGE, heap_iova - 100 + 2 * PAGE));
	bus->ops->dma_unmap(bus, stack, PAGE, stack_iova);
	assert_false(device_reaches(bus, stack, stack_iova));
	bus->ops->dma_unmap(bus, heap + 100, 2 * PAGE, heap_iova);
	munmap(heap, 3 * PAGE);
}

static void overlapping_maps_end_one_by_one(void **state)
{
	uint8_t *pages = new_pages(4 * PAGE, PROT_READ | PROT_WRITE);
	uint64_t locked = locked_bytes();
	struct bus *bus = *state;
	uint64_t whole = map(bus, pages, 4 * PAGE);
	uint64_t part = map(bus, pages + PAGE, PAGE);
	uint64_t twin = map(bus, pages + PAGE, 64);

	bus->ops->dma_unmap(bus, pages, 4 * PAGE, whole);
	bus->ops->dma_unmap(bus, pages + PAGE, PAGE, part);
	assert_true(device_reaches(bus, pages + PAGE, twin));

	/* Other pages at an address that is still mapped, and at one that was. */
	assert_int_equal(madvise(pages + PAGE, PAGE, MADV_DONTNEED), 0);
	part = map(bus, pages + PAGE, 64);
	assert_true(device_reaches(bus, pages + PAGE, part));
	bus->ops->dma_unmap(bus, pages + PAGE, 64, part);
	assert_int_equal(madvise(pages, PAGE, MADV_DONTNEED), 0);
	whole = map(bus, pages, 4 * PAGE);
	assert_true(device_reaches(bus, pages, whole));
	bus->ops->dma_unmap(bus, pages, 4 * PAGE, whole);
	bus->ops->dma_unmap(bus, pages + PAGE, 64, twin);
	assert_int_equal(locked_bytes(), locked);
	munmap(pages, 4 * PAGE);
}

static void rights_and_holes_are_checked(void **state)
{
	uint8_t *constant = new_pages(PAGE, PROT_READ);
	uint8_t *page = new_pages(2 * PAGE, PROT_READ | PROT_WRITE);
	struct bus *bus = *state;
	uint64_t iova;

	assert_int_equal(bus->ops->dma_map(bus, constant, PAGE, true, &iova), -EFAULT);
	assert_int_equal(bus->ops->dma_map(bus, constant, PAGE, false, &iova), 0);
	bus->ops->dma_unmap(bus, constant, PAGE, iova);

	page[0] = 1;
	assert_int_equal(bus->ops->dma_map(bus, page, PAGE, false, &iova), 0);
	assert_false(device_reaches(bus, page, iova));
	bus->ops->dma_unmap(bus, page, PAGE, iova);

	munmap(page + PAGE, PAGE);
	assert_int_equal(bus->ops->dma_map(bus, page, PAGE + 1, true, &iova), -EFAULT);
	assert_int_equal(bus->ops->dma_map(bus, page, SIZE_MAX, true, &iova), -EFAULT);
	assert_int_equal(bus->ops->dma_map(bus, page, SIZE_MAX / 2, true, &iova), -EFAULT);
	assert_int_equal(bus->ops->dma_map(bus, page, 0, true, &iova), -EINVAL);
	munmap(page, PAGE);
	munmap(constant, PAGE);
}

static void huge_pages_are_mapped_as_they_come_and_go(void **state)
{
	uint64_t locked = locked_bytes();
	struct bus *bus = *state;
	uint8_t *bytes = rte_malloc(NULL, 16 * MIB, PAGE);
	uint8_t *last = bytes + 16 * MIB - PAGE;
	uint64_t grown = locked_bytes();

	assert_non_null(bytes);
	assert_true(grown >= locked + 14 * MIB);
	assert_true(device_reaches(bus, last, (uintptr_t)last));
	assert_int_equal(map(bus, bytes, 16 * MIB), (uintptr_t)bytes);
	assert_int_equal(locked_bytes(), grown);
	bus->ops->dma_unmap(bus, bytes, 16 * MIB, (uintptr_t)bytes);
	assert_true(device_reaches(bus, last, (uintptr_t)last));
	rte_free(bytes);
	assert_true(locked_bytes() <= locked);
}

static void a_hundred_thousand_regions_fit(void **state)
{
	enum { REGIONS = 100000, BYTES = 24 };
	uint8_t *bytes = new_pages(REGIONS * BYTES, PROT_READ | PROT_WRITE);
	static uint64_t iovas[REGIONS];
	uint64_t locked = locked_bytes();
	struct bus *bus = *state;

	for (size_t i = 0; i < REGIONS; i++)
		iovas[i] = map(bus, bytes + i * BYTES, BYTES);
	assert_true(device_reaches(bus, bytes + 90112 * BYTES, iovas[90112]));
	for (size_t i = 0; i < REGIONS; i++)
		bus->ops->dma_unmap(bus, bytes + i * BYTES, BYTES, iovas[i]);
	assert_int_equal(locked_bytes(), locked);
	munmap(bytes, REGIONS * BYTES);
}

static void the_locked_memory_limit_is_explained(void **state)
{
	uint8_t *pages = new_pages(4 * MIB, PROT_READ | PROT_WRITE);
	struct rlimit limit = { locked_bytes() + MIB, RLIM_INFINITY };
	struct bus *bus = *state;
	char expected[128];
	uint64_t iova;

	(void)snprintf(expected, sizeof(expected), "limit is %lu KiB and VFIO needs %lu KiB",
		       limit.rlim_cur >> 10, (limit.rlim_cur + 3 * MIB) >> 10);
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	assert_int_equal(seteuid(NOBODY), 0);
	int error = bus->ops->dma_map(bus, pages, 4 * MIB, true, &iova);

	assert_int_equal(error, -ENOMEM);
	expect_error(expected);
	/* DPDK gets no huge page that the device could not reach. */
	assert_null(rte_malloc(NULL, 8 * MIB, PAGE));
	assert_int_equal(seteuid(0), 0);
	uint8_t *huge = rte_malloc(NULL, 8 * MIB, PAGE);

	assert_non_null(huge);
	assert_true(device_reaches(bus, huge + 4 * MIB, (uintptr_t)huge + 4 * MIB));
	rte_free(huge);
	munmap(pages, 4 * MIB);
}

static void a_card_opens_once(void **state)
{
	struct bus *bus = *state;
	struct bus *second;

	assert_int_equal(try_open(card, "", &second), -EBUSY);
	expect_error("already open");
	assert_int_equal(try_open(other_card, "shares=0", &second), -EINVAL);
	assert_int_equal(try_open(other_card, "loss=0.1", &second), -EINVAL);
	assert_int_equal(bus->shares, rte_lcore_count());
	assert_int_equal(bus->pci_device_id, 0x101a);
}

static void two_cards_share_a_container_and_leave_nothing(void **state)
{
	uint8_t *page = new_pages(PAGE, PROT_READ | PROT_WRITE);
	size_t descriptors = open_descriptors();
	struct bus *first = open_bus(card);
	uint64_t iova = map(first, page, PAGE);
	uint64_t locked = locked_bytes();
	struct bus *second = open_bus(other_card);

	(void)state;
	assert_int_equal(map(second, page, PAGE), iova);
	assert_int_equal(locked_bytes(), locked);
	assert_true(first->ops->interrupt_fd(first, 0) >= 0);
	first->ops->dma_unmap(first, page, PAGE, iova);
	first->ops->close(first);
	assert_true(device_reaches(second, page, iova));
	second->ops->close(second);
	assert_int_equal(locked_bytes(), 0);
	assert_int_equal(open_descriptors(), descriptors);
	munmap(page, PAGE);
}

static void remove_nic(void)
{
	struct rte_eth_dev_info info;
	uint16_t port = rte_eth_find_next(0);

	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	assert_int_equal(rte_eth_dev_close(port), 0);
	assert_int_equal(rte_dev_remove(info.device), 0);
}

static void a_card_joins_the_container_of_dpdk_ports(void **state)
{
	uint8_t *page = new_pages(PAGE, PROT_READ | PROT_WRITE);

	(void)state;
	assert_int_equal(rte_dev_probe(nic), 0);
	uint64_t locked = locked_bytes();
	struct bus *bus = open_bus(card);

	assert_true(locked > 0);
	assert_int_equal(locked_bytes(), locked);
	(void)map(bus, page, PAGE);
	bus->ops->close(bus);
	assert_int_equal(locked_bytes(), locked);

	/* The card outlasts the port. */
	bus = open_bus(card);
	remove_nic();
	uint8_t *huge = rte_malloc(NULL, 8 * MIB, PAGE);

	assert_non_null(huge);
	assert_true(device_reaches(bus, huge + 4 * MIB, (uintptr_t)huge + 4 * MIB));
	assert_true(device_reaches(bus, page, map(bus, page, PAGE)));
	rte_free(huge);
	bus->ops->close(bus);
	assert_int_equal(locked_bytes(), 0);
	munmap(page, PAGE);
}

static void a_dpdk_port_may_come_after_the_card(void **state)
{
	struct bus *bus = open_bus(card);

	(void)state;
	assert_int_equal(rte_dev_probe(nic), 0);
	struct bus *second = open_bus(other_card);
	uint8_t *huge = rte_malloc(NULL, 8 * MIB, PAGE);

	assert_non_null(huge);
	assert_true(device_reaches(bus, huge, map(bus, huge, PAGE)));
	assert_true(device_reaches(second, huge, map(second, huge, PAGE)));
	rte_free(huge);
	second->ops->close(second);
	remove_nic();
	bus->ops->close(bus);
}

static void set_entry_limit(unsigned int limit)
{
	FILE *file = fopen(ENTRY_LIMIT, "w");

	assert_non_null(file);
	assert_true(fprintf(file, "%u", limit) > 0);
	assert_int_equal(fclose(file), 0);
}

static void the_limit_on_dma_entries_is_explained(void **state)
{
	enum { LIMIT = 64 };
	uint8_t *pages = new_pages((LIMIT + 1) * PAGE, PROT_READ | PROT_WRITE);
	uint64_t iova = 0;
	size_t count = 0;
	int error;

	(void)state;
	set_entry_limit(LIMIT);
	struct bus *bus = open_bus(card);

	set_entry_limit(UINT16_MAX);
	while ((error = bus->ops->dma_map(bus, pages + count * PAGE, PAGE, true, &iova)) == 0)
		count++;
	assert_int_equal(error, -ENOSPC);
	expect_error(ENTRY_LIMIT);
	bus->ops->dma_unmap(bus, pages + (count - 1) * PAGE, PAGE, iova);
	assert_true(
		device_reaches(bus, pages + count * PAGE, map(bus, pages + count * PAGE, PAGE)));
	bus->ops->close(bus);
	munmap(pages, (LIMIT + 1) * PAGE);
}

static int open_card(void **state)
{
	return try_open(card, "", (struct bus **)state);
}

static int close_card(void **state)
{
	struct bus *bus = *state;

	if (bus != NULL)
		bus->ops->close(bus);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest one_card[] = {
		cmocka_unit_test(heap_and_stack_are_reached_only_while_mapped),
		cmocka_unit_test(overlapping_maps_end_one_by_one),
		cmocka_unit_test(rights_and_holes_are_checked),
		cmocka_unit_test(huge_pages_are_mapped_as_they_come_and_go),
		cmocka_unit_test(a_hundred_thousand_regions_fit),
		cmocka_unit_test(the_locked_memory_limit_is_explained),
		cmocka_unit_test(a_card_opens_once),
	};
	const struct CMUnitTest two_cards[] = {
		cmocka_unit_test(two_cards_share_a_container_and_leave_nothing),
	};
	const struct CMUnitTest containers[] = {
		cmocka_unit_test(a_card_joins_the_container_of_dpdk_ports),
		cmocka_unit_test(a_dpdk_port_may_come_after_the_card),
		cmocka_unit_test(the_limit_on_dma_entries_is_explained),
	};

	if (argc != 4 || sluice_eal_init(1, argv, 0) < 0) {
		(void)fputs("Usage: test_vfio_bus CARD OTHER-CARD NIC\n", stderr);
		return EXIT_FAILURE;
	}
	card = argv[1];
	other_card = argv[2];
	nic = argv[3];
	by_iommufd = strcmp(nic, "iommufd") == 0;

	int failures = cmocka_run_group_tests(one_card, open_card, close_card);

	failures += cmocka_run_group_tests(two_cards, NULL, NULL);
	if (!by_iommufd)
		failures += cmocka_run_group_tests(containers, NULL, NULL);
	sluice_eal_cleanup();
	return failures;
}
