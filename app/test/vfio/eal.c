/* SPDX-License-Identifier: BSD-3-Clause */
#include <fcntl.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_memory.h>
#include <rte_vfio.h>

#include "fixture.h"
#include "stand_ins.h"

#define HEAP_PAGES 8
#define MOST_CALLBACKS 4

static uint8_t space[(HEAP_PAGES + 1) * HUGE_PAGE];
static uint64_t last_tag = 1000;
static struct eal {
	struct rte_memseg_list list;
	size_t pages;
	const uint64_t *iovas; /* or NULL, unless the pages are fixed */
	rte_mem_alloc_validator_t validator;
	rte_mem_event_callback_t callback;
	void *arguments[MOST_CALLBACKS];
	int container;
	int group; /* one stands for all */
	unsigned int devices;
} eal;

DECLARE(rte_eal_iova_mode);
DECLARE(rte_mem_alloc_validator_register);
DECLARE(rte_mem_alloc_validator_unregister);
DECLARE(rte_mem_event_callback_register);
DECLARE(rte_mem_event_callback_unregister);
DECLARE(rte_memseg_list_walk);
DECLARE(rte_memseg_walk);
DECLARE(rte_vfio_get_group_fd);
DECLARE(rte_vfio_release_device);
DECLARE(rte_vfio_setup_device);

static uint64_t *page_at(size_t index)
{
	return RTE_PTR_ADD(eal.list.base_va, index * HUGE_PAGE);
}

static void notify(enum rte_mem_event event, const void *page)
{
	for (size_t i = 0; i < MOST_CALLBACKS; i++) {
		if (eal.arguments[i] != NULL)
			eal.callback(event, page, HUGE_PAGE, eal.arguments[i]);
	}
}

uint64_t *eal_grow(void)
{
	assert_in_range(eal.pages, 0, HEAP_PAGES - 1);
	if (eal.validator != NULL && eal.validator(0, 0, (eal.pages + 1) * HUGE_PAGE) < 0)
		return NULL;
	uint64_t *page = page_at(eal.pages++);

	*page = ++last_tag;
	notify(RTE_MEM_EVENT_ALLOC, page);
	return page;
}

void eal_shrink(void)
{
	notify(RTE_MEM_EVENT_FREE, page_at(--eal.pages));
}

void eal_begin(bool has_ports)
{
	eal = (struct eal){ .container = -1, .group = -1 };
	eal.list.base_va = RTE_PTR_ALIGN_CEIL(&space[0], HUGE_PAGE);
	eal.list.len = HEAP_PAGES * HUGE_PAGE;
	eal.list.page_sz = HUGE_PAGE;
	eal_grow();
	if (!has_ports)
		return;
	/* As in DPDK, without O_CLOEXEC. */
	eal.container = open(CONTAINER_NODE, O_RDWR);
	assert_ok(ioctl(eal.container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU));
}

uint8_t *eal_fix_pages(const uint64_t *iovas, size_t count)
{
	eal.iovas = iovas;
	eal.pages = count;
	return eal.list.base_va;
}

void eal_end(void)
{
	assert_null(eal.validator);
	for (size_t i = 0; i < MOST_CALLBACKS; i++)
		assert_null(eal.arguments[i]);
	assert_int_equal(eal.devices, 0);
	close(eal.container);
}

enum rte_iova_mode __wrap_rte_eal_iova_mode(void)
{
	return eal.iovas != NULL ? RTE_IOVA_PA : RTE_IOVA_VA;
}

static int refuse(int error)
{
	rte_errno = error;
	return -1;
}

int __wrap_rte_mem_alloc_validator_register(const char *name __rte_unused,
					    rte_mem_alloc_validator_t validator,
					    int socket __rte_unused, size_t limit __rte_unused)
{
	if (eal.validator != NULL)
		return refuse(EEXIST);
	if (fails("a validator", ENOMEM))
		return refuse(ENOMEM);
	eal.validator = validator;
	return 0;
}

int __wrap_rte_mem_alloc_validator_unregister(const char *name __rte_unused,
					      int socket __rte_unused)
{
	eal.validator = NULL;
	return 0;
}

static int replace_argument(const void *old, void *new)
{
	for (size_t i = 0; i < MOST_CALLBACKS; i++) {
		if (eal.arguments[i] == old) {
			eal.arguments[i] = new;
			return 0;
		}
	}
	return refuse(ENOENT);
}

int __wrap_rte_mem_event_callback_register(const char *name __rte_unused,
					   rte_mem_event_callback_t callback, void *argument)
{
	if (eal.iovas != NULL)
		return refuse(ENOTSUP);
	eal.callback = callback;
	return fails("a memory callback", ENOMEM) ? refuse(ENOMEM)
						  : replace_argument(NULL, argument);
}

int __wrap_rte_mem_event_callback_unregister(const char *name __rte_unused, void *argument)
{
	return replace_argument(argument, NULL);
}

int __wrap_rte_memseg_list_walk(rte_memseg_list_walk_t visit, void *argument)
{
	return visit(&eal.list, argument);
}

int __wrap_rte_memseg_walk(rte_memseg_walk_t visit, void *argument)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < eal.pages; i++) {
		struct rte_memseg page = { .addr = page_at(i), .len = HUGE_PAGE };

		page.iova = eal.iovas != NULL ? eal.iovas[i] : (uintptr_t)page.addr;
		if (page.iova != 0)
			result = visit(&eal.list, &page, argument);
	}
	return result;
}

int __wrap_rte_vfio_get_group_fd(int group __rte_unused)
{
	return eal.group;
}

static void leave_group(void)
{
	if (eal.devices > 0)
		return;
	close(eal.group);
	eal.group = -1;
}

int __wrap_rte_vfio_setup_device(const char *folder __rte_unused, const char *address, int *fd,
				 struct vfio_device_info *info __rte_unused)
{
	if (eal.group < 0 && (eal.group = open("/dev/vfio/0", O_RDWR)) >= 0)
		(void)ioctl(eal.group, VFIO_GROUP_SET_CONTAINER, &eal.container);
	*fd = eal.group < 0 ? -1 : ioctl(eal.group, VFIO_GROUP_GET_DEVICE_FD, address);
	eal.devices += *fd >= 0;
	leave_group();
	return *fd >= 0 ? 0 : -1;
}

int __wrap_rte_vfio_release_device(const char *folder __rte_unused,
				   const char *address __rte_unused, int fd)
{
	close(fd);
	eal.devices--;
	leave_group();
	return 0;
}
