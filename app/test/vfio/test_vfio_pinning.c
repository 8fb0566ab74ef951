/* SPDX-License-Identifier: BSD-3-Clause */
/* Read-only maps, on a model of how kernels before 6.2 pin one page. The lab's kernel is newer. */
#include <errno.h>
#include <linux/vfio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "vfio_dma.h"

#include <cmocka.h>

static struct model {
	bool is_writable;
	bool is_zero_page; /* until a store or a writable pin */
	bool is_mapped;
	bool device_has_zero_page;
	bool device_may_write;
} page;

static int refuse(int error)
{
	errno = error;
	return -1;
}

static int pin(const struct vfio_iommu_type1_dma_map *map)
{
	bool for_writing = (map->flags & VFIO_DMA_MAP_FLAG_WRITE) != 0;

	if (page.is_mapped)
		return refuse(EEXIST);
	if (for_writing && !page.is_writable)
		return refuse(EFAULT);
	page.is_zero_page &= !for_writing;
	page.is_mapped = true;
	page.device_has_zero_page = page.is_zero_page;
	page.device_may_write = for_writing;
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): it replaces libc's */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	(void)fd;
	va_start(arguments, request);
	const void *argument = va_arg(arguments, const void *);

	va_end(arguments);
	if (request == VFIO_IOMMU_MAP_DMA)
		return pin(argument);
	if (request == VFIO_IOMMU_GET_INFO)
		return 0;
	if (request != VFIO_IOMMU_UNMAP_DMA)
		return refuse(ENOTTY);
	page.is_mapped = false;
	return 0;
}

static void map_untouched_page_for_reading(bool is_writable)
{
	static char byte;
	const struct vfio_iommu iommu = { .fd = -1 };
	struct vfio_dma *dma;
	uint64_t iova;

	page = (struct model){ .is_writable = is_writable, .is_zero_page = true };
	assert_int_equal(vfio_dma_create(&iommu, NULL, NULL, &dma), 0);
	assert_int_equal(vfio_dma_map(dma, &byte, 1, false, &iova), 0);
	assert_true(page.is_mapped);
	assert_false(page.device_may_write);
	vfio_dma_unmap(dma, &byte, 1, iova);
	assert_false(page.is_mapped);
	vfio_dma_destroy(dma);
}

static void a_send_buffer_may_be_filled_after_it_is_registered(void **state)
{
	(void)state;
	map_untouched_page_for_reading(true);
	assert_false(page.device_has_zero_page);
}

static void constant_memory_can_be_registered(void **state)
{
	(void)state;
	map_untouched_page_for_reading(false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_send_buffer_may_be_filled_after_it_is_registered),
		cmocka_unit_test(constant_memory_can_be_registered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
