/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls of iommufd, and those that tie a VFIO device to it. Linux has had all of them since
 * 6.6, and older headers lack them. Documentation/driver-api/vfio.rst gives their order.
 */
#ifndef SLUICE_VFIO_IOMMUFD_H
#define SLUICE_VFIO_IOMMUFD_H

#include <stdint.h>
#include <sys/ioctl.h>

#define IOMMUFD_NODE "/dev/iommu"

/* An IOAS is an address space. Each argument begins with its own size. */
struct ioas_alloc {
	uint32_t size, flags, ioas;
};

struct ioas_range {
	uint64_t start, last;
};

struct ioas_ranges {
	uint32_t size, ioas, count, reserved;
	uint64_t ranges, alignment;
};

struct ioas_map {
	uint32_t size, flags, ioas, reserved;
	uint64_t address, length, iova;
};

struct ioas_unmap {
	uint32_t size, ioas;
	uint64_t iova, length;
};

struct device_bind {
	uint32_t size, flags;
	int32_t iommufd;
	uint32_t device;
};

struct device_attach {
	uint32_t size, flags, ioas;
};

#define IOAS_ALLOC _IO(';', 0x81)
#define IOAS_RANGES _IO(';', 0x84)
#define IOAS_MAP _IO(';', 0x85)
#define IOAS_UNMAP _IO(';', 0x86)
#define DEVICE_BIND _IO(';', 118)
#define DEVICE_ATTACH _IO(';', 119)

#define IOAS_MAP_FIXED 1u
#define IOAS_MAP_WRITABLE 2u
#define IOAS_MAP_READABLE 4u

#endif
