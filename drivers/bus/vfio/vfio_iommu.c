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
#include "vfio_iommufd.h"

/* What any IOMMU can do, for kernels before 5.4, which do not tell. */
#define SAFE_RANGE ((struct iova_range){ UINT64_C(1) << 32, UINT64_C(1) << 39 })

static int map_in_container(int fd, struct iova_range pages, uint64_t iova, bool writable)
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

int vfio_iommu_map(const struct vfio_iommu *iommu, struct iova_range pages, uint64_t iova,
		   bool writable)
{
	if (!iommu->is_iommufd)
		return map_in_container(iommu->fd, pages, iova, writable);
	struct ioas_map request = {
		.size = sizeof(request),
		.flags = IOAS_MAP_FIXED | IOAS_MAP_READABLE | (writable ? IOAS_MAP_WRITABLE : 0),
		.ioas = iommu->ioas,
		.address = pages.start,
		.length = pages.end - pages.start,
		.iova = iova,
	};

	return ioctl(iommu->fd, IOAS_MAP, &request) == 0 ? 0 : errno;
}

int vfio_iommu_unmap(const struct vfio_iommu *iommu, struct iova_range addresses)
{
	uint64_t length = addresses.end - addresses.start;
	struct vfio_iommu_type1_dma_unmap in_container = {
		.argsz = sizeof(in_container),
		.iova = addresses.start,
		.size = length,
	};
	struct ioas_unmap in_ioas = { sizeof(in_ioas), iommu->ioas, addresses.start, length };

	if ((iommu->is_iommufd ? ioctl(iommu->fd, IOAS_UNMAP, &in_ioas)
			       : ioctl(iommu->fd, VFIO_IOMMU_UNMAP_DMA, &in_container)) == 0)
		return 0;
	int error = errno;

	LOG_WARNING_LINE("cannot unmap bus address %#" PRIx64 ", which stays locked for now: %s",
			 addresses.start, strerror(error));
	return error;
}

static struct iova_range range_up_to(uint64_t start, uint64_t last)
{
	return (struct iova_range){ start, last == UINT64_MAX ? last : last + 1 };
}

static int read_ioas_ranges(const struct vfio_iommu *iommu, struct vfio_iommu_limits *limits)
{
	struct ioas_range ranges[VFIO_MOST_RANGES] = { 0 };
	struct ioas_ranges request = { .size = sizeof(request),
				       .ioas = iommu->ioas,
				       .count = RTE_DIM(ranges),
				       .ranges = (uintptr_t)ranges };

	/* EMSGSIZE says that there are more, and the first ones have been written. */
	if (ioctl(iommu->fd, IOAS_RANGES, &request) != 0 && errno != EMSGSIZE)
		return errno;
	limits->usable_count = RTE_MIN(request.count, (uint32_t)RTE_DIM(ranges));
	for (size_t i = 0; i < limits->usable_count; i++)
		limits->usable[i] = range_up_to(ranges[i].start, ranges[i].last);
	return 0;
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
		limits->usable[i] = range_up_to(range.start, range.end);
	}
}

int vfio_iommu_read_limits(const struct vfio_iommu *iommu, struct vfio_iommu_limits *limits)
{
	union {
		struct vfio_iommu_type1_info info;
		uint8_t bytes[4096];
	} reply = { .info.argsz = sizeof(reply) };
	struct vfio_info_cap_header header;

	*limits = (struct vfio_iommu_limits){ { SAFE_RANGE }, 1, UINT32_MAX };
	if (iommu->is_iommufd)
		return read_ioas_ranges(iommu, limits);
	if (ioctl(iommu->fd, VFIO_IOMMU_GET_INFO, &reply) != 0)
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

uint64_t vfio_iommu_locked(const struct vfio_iommu *iommu)
{
	return iommu->is_iommufd ? vfio_host_pinned() : vfio_host_locked();
}

/* It may be called inside DPDK's memory lock, and so asks DPDK nothing. */
int vfio_iommu_explain(const struct vfio_iommu *iommu, int error, const void *address,
		       size_t length, bool writable)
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
		vfio_explain_lock_limit(lock_limit, vfio_iommu_locked(iommu) + length, text,
					sizeof(text));
		return FAIL(ENOMEM, "cannot map %zu bytes for DMA: %s%s", length, text,
			    iommu->is_iommufd ? ". iommufd also counts this user's other processes"
					      : "");
	}
	return FAIL(error, "cannot map the %zu bytes at %p for DMA: %s; dmesg may say more", length,
		    address, strerror(error));
}
