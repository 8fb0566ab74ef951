/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding cards and their obstacles, in a made-up sysfs. The lab tries the real one. */
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "sysfs.h"

#define CARD "0000:3b:00.0"
#define GROUP 17

static void expect_obstacle_in(enum vfio_mode mode, const char *address, int error,
			       const char *cause, const char *remedy)
{
	struct vfio_card card;

	assert_int_equal(vfio_card_inspect(&host, address, mode, &card), -error);
	if (strstr(card.summary.obstacle, cause) == NULL ||
	    strstr(card.summary.obstacle, remedy) == NULL)
		fail_msg("wanted \"%s\" and \"%s\" in: %s", cause, remedy, card.summary.obstacle);
}

static void expect_obstacle(const char *address, int error, const char *cause, const char *remedy)
{
	expect_obstacle_in(VFIO_AUTO, address, error, cause, remedy);
}

static void expect_node(enum vfio_mode asked, enum vfio_mode chosen, const char *node)
{
	struct vfio_card card;

	assert_int_equal(vfio_card_inspect(&host, CARD, asked, &card), 0);
	assert_int_equal(card.mode, chosen);
	assert_string_equal(card.node, node);
	assert_string_equal(card.summary.obstacle, "");
}

static void iommufd_is_used_when_asked_for_or_when_there_is_no_group(void **state)
{
	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	put(place(VFIO_PCI_DEVICES "/" CARD "/vfio-dev/vfio3/uevent"), "");
	expect_obstacle_in(VFIO_BY_IOMMUFD, CARD, ENOTSUP, "no iommufd", "CONFIG_VFIO_DEVICE_CDEV");
	add_own_node(CARD, 3);
	expect_node(VFIO_AUTO, VFIO_BY_CONTAINER, "/dev/vfio/17");
	expect_node(VFIO_BY_IOMMUFD, VFIO_BY_IOMMUFD, "/dev/vfio/devices/vfio3");
	assert_int_equal(unlink(place("/dev/vfio/%d", GROUP)), 0);
	expect_node(VFIO_AUTO, VFIO_BY_IOMMUFD, "/dev/vfio/devices/vfio3");
	expect_obstacle_in(VFIO_BY_CONTAINER, CARD, ENOENT, "/dev/vfio/17 is missing", "--device");
	assert_int_equal(unlink(place("/dev/iommu")), 0);
	expect_obstacle(CARD, ENOENT, "/dev/iommu is missing", "--device /dev/iommu");
}

static void no_iommu_mode_is_used_only_when_asked_for(void **state)
{
	(void)state;
	add_card("0000:3c:00.0", "mlx5_core", NO_GROUP);
	expect_obstacle_in(VFIO_WITH_NO_IOMMU, "3c:00.0", ENODEV,
			   "not bound to vfio-pci in no-IOMMU",
			   "noiommu_mode && sudo modprobe vfio-pci && sudo dpdk-devbind.py "
			   "--bind=vfio-pci 0000:3c:00.0\"");
	put(place("/sys/module/vfio/refcnt"), "");
	expect_obstacle_in(VFIO_WITH_NO_IOMMU, "3c:00.0", ENOTSUP, "has no no-IOMMU mode",
			   "CONFIG_VFIO_NOIOMMU");
	add_card(CARD, "vfio-pci", GROUP);
	expect_obstacle_in(VFIO_WITH_NO_IOMMU, CARD, EINVAL, "an IOMMU serves it", "leave out");
	put(place("/dev/vfio/noiommu-%d", GROUP), "");
	for (enum vfio_mode mode = VFIO_AUTO; mode < VFIO_WITH_NO_IOMMU; mode++)
		expect_obstacle_in(mode, CARD, ENODEV, "no IOMMU serves it", "vfio=noiommu");
	host.lock_limit = 0;
	expect_node(VFIO_WITH_NO_IOMMU, VFIO_WITH_NO_IOMMU, "/dev/vfio/noiommu-17");
}

static void a_ready_card_is_found_by_any_spelling(void **state)
{
	struct vfio_card card;

	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	add_card("0000:3b:00.1", NULL, GROUP);
	add_card("0000:3b:00.2", "mlx5_vfio_pci", GROUP);
	add_function("0000:3a:00.0", "0x8086\n", "0x2030\n", "pcieport", GROUP);
	assert_int_equal(vfio_card_inspect(&host, "3B:00.0", VFIO_AUTO, &card), 0);
	assert_string_equal(card.summary.address, CARD);
	assert_string_equal(card.summary.model, "ConnectX-5");
	assert_string_equal(card.summary.obstacle, "");
	assert_int_equal(card.device_id, 0x1017);
	assert_int_equal(card.numa_node, 1);
	assert_int_equal(card.group, GROUP);
}

static void other_things_are_not_cards(void **state)
{
	(void)state;
	add_function("0000:01:00.0", "0x8086\n", "0x1017\n", "vfio-pci", 1);
	add_function("0000:02:00.0", "0x15b3\n", "0x1003\n", "vfio-pci", 2);
	expect_obstacle("../../../etc", EINVAL, "not a PCI address", "0000:3b:00.0");
	expect_obstacle(CARD, ENODEV, "no such PCI function", "sluice-info");
	expect_obstacle("01:00.0", ENODEV, "8086:1017", "soft,port=0000:01:00.0");
	expect_obstacle("02:00.0", ENODEV, "15b3:1003", "ConnectX-4 or later");
}

static void the_wrong_driver_is_named(void **state)
{
	(void)state;
	add_card(CARD, "mlx5_core", GROUP);
	add_card("0000:3c:00.0", NULL, GROUP + 1);
	expect_obstacle(CARD, EBUSY, "still bound to mlx5_core", "--bind=vfio-pci " CARD);
	expect_obstacle("3c:00.0", ENODEV, "not bound", "--bind=vfio-pci 0000:3c:00.0");
}

static void a_missing_iommu_comes_before_the_driver(void **state)
{
	(void)state;
	add_card(CARD, "mlx5_core", NO_GROUP);
	expect_obstacle(CARD, ENODEV, "no IOMMU", "intel_iommu=on");
	add_card("0000:3c:00.0", "vfio-pci", 0);
	put(place("/dev/vfio/noiommu-0"), "");
	expect_obstacle("3c:00.0", ENODEV, "no IOMMU", "intel_iommu=on");
}

static void a_group_that_is_not_viable_lists_its_functions(void **state)
{
	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	add_card("0000:3b:00.1", "mlx5_core", GROUP);
	add_function("0000:3c:00.0", "0x144d\n", "0xa808\n", "nvme", GROUP);
	expect_obstacle(CARD, EBUSY,
			"2 of its functions: 0000:3b:00.1 (mlx5_core) 0000:3c:00.0 (nvme).",
			"for f in 0000:3b:00.1 0000:3c:00.0; do");
}

static void a_crowded_group_leaves_the_remedy_whole(void **state)
{
	char address[32];

	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	for (int i = 0; i < 30; i++) {
		(void)snprintf(address, sizeof(address), "0000:3c:%02x.0", i);
		add_card(address, "mlx5_core", GROUP);
	}
	expect_obstacle(CARD, EBUSY, "30 of its functions", "unbind; done\"");
}

static void missing_device_nodes_are_named(void **state)
{
	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	assert_int_equal(unlink(place("/dev/vfio/%d", GROUP)), 0);
	expect_obstacle(CARD, ENOENT, "/dev/vfio/17 is missing", "--device /dev/vfio/17");
	assert_int_equal(unlink(place("/dev/vfio/vfio")), 0);
	expect_obstacle(CARD, ENOENT, "/dev/vfio/vfio is missing", "modprobe vfio-pci");
}

static void memory_obstacles_give_the_limit_and_the_need(void **state)
{
	(void)state;
	add_card(CARD, "vfio-pci", GROUP);
	host.lock_limit = 8 << 20;
	expect_obstacle(CARD, ENOMEM, "limit is 8192 KiB and VFIO needs 65536 KiB", "prlimit");
	host.lock_limit = 100 << 20;
	host.dpdk_bytes = 1 << 30;
	expect_obstacle(CARD, ENOMEM, "limit is 102400 KiB and VFIO needs 1048576 KiB", "prlimit");
	host.uses_hugepages = false;
	expect_obstacle(CARD, ENOMEM, "no huge pages", "sysctl vm.nr_hugepages=");
}

static void a_scan_counts_all_cards_and_fills_what_fits(void **state)
{
	struct bus_card cards[3] = { [2].address = "untouched" };

	(void)state;
	assert_int_equal(vfio_card_scan(&host, NULL, 0), 0);
	add_function("0000:af:00.2", "0x15b3\n", "0x101e\n", "mlx5_core", 3);
	add_function("0000:01:00.0", "0x8086\n", "0x1521\n", "igb", 1);
	add_card(CARD, "vfio-pci", GROUP);
	add_card("0000:d8:00.0", NULL, 4);
	assert_int_equal(vfio_card_scan(&host, cards, 2), 3);
	assert_string_equal(cards[0].address, CARD);
	assert_string_equal(cards[0].obstacle, "");
	assert_string_equal(cards[1].model, "ConnectX VF");
	assert_non_null(strstr(cards[1].obstacle, "mlx5_core"));
	assert_string_equal(cards[2].address, "untouched");
}

#define IN_FAKE_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FAKE_ROOT(a_ready_card_is_found_by_any_spelling),
		IN_FAKE_ROOT(iommufd_is_used_when_asked_for_or_when_there_is_no_group),
		IN_FAKE_ROOT(no_iommu_mode_is_used_only_when_asked_for),
		IN_FAKE_ROOT(other_things_are_not_cards),
		IN_FAKE_ROOT(the_wrong_driver_is_named),
		IN_FAKE_ROOT(a_missing_iommu_comes_before_the_driver),
		IN_FAKE_ROOT(a_group_that_is_not_viable_lists_its_functions),
		IN_FAKE_ROOT(a_crowded_group_leaves_the_remedy_whole),
		IN_FAKE_ROOT(missing_device_nodes_are_named),
		IN_FAKE_ROOT(memory_obstacles_give_the_limit_and_the_need),
		IN_FAKE_ROOT(a_scan_counts_all_cards_and_fills_what_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
