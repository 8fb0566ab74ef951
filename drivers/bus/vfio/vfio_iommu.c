/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_iommu.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rte_common.h>

#include "log.h"
#include "vfio_host.h"

/* What any IOMMU can do, for kernels before 5.4, which do not tell. */
#define SAFE_RANGE ((struct iova_range){ UINT64_C(1) << 32, UINT64_C(1) << 39 })

int vfio_iommu_map(int fd, struct iova_range pages, uint64_t iova, bool writable)
{
	struct vfio_iommu_type1_dma_map request = {
		.argsz = sizeof(request),
		.flags = VFIO_DMA_MAP_FLAG_READ | (writable ? VFIO_DMA_MAP_FLAG_WRITE : 0),
		.vaddr = pages.start,
		.iova = iova,
		.size = pages.end - pages.start,
	};

	return ioctl(fd, VFIO_IOMMU_MAP_DMA, &request) == 0 ? 0 : errno;
}

int vfio_iommu_unmap(int fd, struct iova_range addresses)
{
	struct vfio_iommu_type1_dma_unmap request = {
		.argsz = sizeof(request),
		.iova = addresses.start,
		.size = addresses.end - addresses.start,
	};

	if (ioctl(fd, VFIO_IOMMU_UNMAP_DMA, &request) == 0)
		return 0;
	int error = errno;

	LOG_WARNING_LINE("cannot unmap bus address %#" PRIx64 ", which stays locked for now: %s",
			 addresses.start, strerror(error));
	return error;
}

/* Older kernels do not align their capabilities, so each is copied before it is read. */
static void read_ranges(const uint8_t *capability, struct vfio_iommu_limits *limits)
{
	struct vfio_iommu_type1_info_cap_iova_range cap;

	memcpy(&cap, capability, sizeof(cap));
	limits->usable_count = RTE_MIN(cap.nr_iovas, (uint32_t)VFIO_MOST_RANGES);
	for (size_t i = 0; i < limits->usable_count; i++) {
		struct vfio_iova_range range;

		memcpy(&range, capability + sizeof(cap) + i * sizeof(range), sizeof(range));
		limits->usable[i].start = range.start;
		limits->usable[i].end = range.end == UINT64_MAX ? range.end : range.end + 1;
	}
}

int vfio_iommu_read_limits(int fd, struct vfio_iommu_limits *limits)
{
	union {
		struct vfio_iommu_type1_info info;
		uint8_t bytes[4096];
	} reply = { .info.argsz = sizeof(reply) };
	struct vfio_info_cap_header header;

	*limits = (struct vfio_iommu_limits){ { SAFE_RANGE }, 1, UINT32_MAX };
	if (ioctl(fd, VFIO_IOMMU_GET_INFO, &reply) != 0)
		return errno;
	if ((reply.info.flags & VFIO_IOMMU_INFO_CAPS) == 0)
		return 0;
	for (uint32_t at = reply.info.cap_offset; at != 0; at = header.next) {
		memcpy(&header, reply.bytes + at, sizeof(header));
		if (header.id == VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE)
			read_ranges(reply.bytes + at, limits);
		else if (header.id == VFIO_IOMMU_TYPE1_INFO_DMA_AVAIL)
			memcpy(&limits->free_entries, reply.bytes + at + sizeof(header),
			       sizeof(limits->free_entries));
	}
	return 0;
}

/* It may be called inside DPDK's memory lock, and so asks DPDK nothing. */
int vfio_iommu_explain(int error, const void *address, size_t length, bool writable)
{
	uint64_t lock_limit = vfio_host_lock_limit();
	char text[256];

	if (error == EFAULT)
		return FAIL(EFAULT,
			    "the %zu bytes at %p are not all mapped%s, or cannot be pinned: "
			    "register %smemory, and no shared mapping of a file on disk",
			    length, address, writable ? " and writable" : "",
			    writable ? "writable " : "mapped ");
	if (error == ENOSPC)
		return FAIL(
			ENOSPC,
			"VFIO has run out of DMA entries: register fewer and larger "
			"regions, take them from rte_malloc(), or run \"echo 1000000 | sudo tee "
			"/sys/module/vfio_iommu_type1/parameters/dma_entry_limit\" and restart");
	if (error == ENOMEM && lock_limit != UINT64_MAX) {
		vfio_explain_lock_limit(lock_limit, vfio_host_locked() + length, text,
					sizeof(text));
		return FAIL(ENOMEM, "cannot map %zu bytes for DMA: %s", length, text);
	}
	return FAIL(error, "cannot map the %zu bytes at %p for DMA: %s; dmesg may say more", length,
		    address, strerror(error));
}
