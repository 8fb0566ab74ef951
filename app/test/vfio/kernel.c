/* SPDX-License-Identifier: BSD-3-Clause */
/* Each of VFIO's descriptors is a memfd, which for a device holds its BAR and configuration space.
 */
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"
#include "stand_ins.h"
#include "sysfs.h"
#include "vfio_iommufd.h"

#define BAR_BYTES (1 << 20)
#define CONFIG_OFFSET BAR_BYTES
#define MOST_DESCRIPTORS 64
#define IOAS 7

enum kind { CONTAINER, IOMMUFD, GROUP, DEVICE, PAGEMAP };

struct object {
	ino_t inode;
	enum kind kind;
	bool has_iommu; /* or, in an iommufd, a device */
	bool has_ioas;
	struct object *container; /* of a group, or the iommufd of a device */
};

struct map {
	const struct object *container;
	uint64_t iova;
	uint64_t size;
	uint64_t tag;
};

struct kernel kernel;
static struct object objects[256];
static size_t object_count;
static struct map maps[64];
static size_t map_count;

DECLARE(open64);
DECLARE(ioctl);
DECLARE(pread64);
DECLARE(readlinkat);
DECLARE(vfio_host_describe);
DECLARE(vfio_host_lock_limit);
DECLARE(vfio_host_locked);
DECLARE(vfio_host_pinned);

void kernel_reset(void)
{
	kernel = (struct kernel){ UINT64_MAX, COUNT_OF(maps), UINT64_MAX >> 1, false, 0 };
	object_count = map_count = 0;
}

static int refuse(int error)
{
	errno = error;
	return -1;
}

static int add_object(int fd, enum kind kind)
{
	struct stat status;

	assert_ok(fstat(fd, &status));
	assert_in_range(object_count, 0, COUNT_OF(objects) - 1);
	objects[object_count++] = (struct object){ .inode = status.st_ino, .kind = kind };
	return fd;
}

static int create_object(enum kind kind, bool closes_on_exec)
{
	int fd = memfd_create("vfio", closes_on_exec ? MFD_CLOEXEC : 0);

	assert_ok(ftruncate(fd, CONFIG_OFFSET + PCI_CFG_SPACE_SIZE));
	return add_object(fd, kind);
}

static struct object *object_of(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return NULL;
	for (size_t i = 0; i < object_count; i++) {
		if (objects[i].inode == status.st_ino)
			return &objects[i];
	}
	return NULL;
}

static bool is_open(const struct object *object)
{
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
		if (object_of(fd) == object)
			return true;
	}
	return false;
}

/* A container's maps go when it is closed. */
size_t kernel_map_count(void)
{
	for (size_t i = map_count; i-- > 0;) {
		if (!is_open(maps[i].container))
			maps[i] = maps[--map_count];
	}
	return map_count;
}

uint64_t kernel_tag_at(uint64_t iova)
{
	for (size_t i = kernel_map_count(); i-- > 0;) {
		if (maps[i].iova == iova)
			return maps[i].tag;
	}
	return 0;
}

unsigned int kernel_bus_masters(void)
{
	unsigned int count = 0;

	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
		const struct object *object = object_of(fd);
		uint8_t command;

		count += object != NULL && object->kind == DEVICE &&
			 __real_pread64(fd, &command, 1, CONFIG_OFFSET + PCI_COMMAND) == 1 &&
			 (command & PCI_COMMAND_MASTER) != 0;
	}
	return count;
}

void __wrap_vfio_host_describe(struct vfio_host *result)
{
	*result = host;
}

uint64_t __wrap_vfio_host_lock_limit(void)
{
	return kernel.lock_limit;
}

static uint64_t bytes_in(enum kind kind)
{
	uint64_t bytes = 0;

	for (size_t i = kernel_map_count(); i-- > 0;)
		bytes += maps[i].container->kind == kind ? maps[i].size : 0;
	return bytes;
}

uint64_t __wrap_vfio_host_locked(void)
{
	return bytes_in(CONTAINER);
}

uint64_t __wrap_vfio_host_pinned(void)
{
	return bytes_in(IOMMUFD);
}

/* The machine's own /dev/vfio is never opened. */
int __wrap_open64(const char *path, int flags, ...)
{
	if (fails("open", EMFILE))
		return -1;
	if (strcmp(path, IOMMUFD_NODE) == 0)
		return create_object(IOMMUFD, (flags & O_CLOEXEC) != 0);
	if (strncmp(path, "/dev/vfio/devices/", strlen("/dev/vfio/devices/")) == 0)
		return create_object(DEVICE, (flags & O_CLOEXEC) != 0);
	if (strncmp(path, "/dev/vfio/", strlen("/dev/vfio/")) == 0)
		return create_object(strcmp(path, CONTAINER_NODE) == 0 ? CONTAINER : GROUP,
				     (flags & O_CLOEXEC) != 0);
	assert_true((flags & O_CLOEXEC) != 0);
	if (kernel.hides_frames && strcmp(path, "/proc/self/pagemap") == 0)
		return create_object(PAGEMAP, true);
	return __real_open64(path, flags);
}

ssize_t __wrap_pread64(int fd, void *bytes, size_t size, off64_t offset)
{
	const struct object *object = object_of(fd);

	if (fails("pread", EIO))
		return -1;
	if (object == NULL || object->kind != PAGEMAP)
		return __real_pread64(fd, bytes, size, offset);
	/* Each page is present and exclusive, and its frame is 0. */
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)bytes)[i] = UINT64_C(0x81) << 56;
	return (ssize_t)size;
}

ssize_t __wrap_readlinkat(int folder, const char *name, char *target, size_t size)
{
	const struct object *object = object_of((int)strtol(name, NULL, 10));

	if (object == NULL || object->kind != CONTAINER)
		return __real_readlinkat(folder, name, target, size);
	return snprintf(target, size, CONTAINER_NODE);
}

static int map_dma(const struct object *container, const struct vfio_iommu_type1_dma_map *map)
{
	if (map->iova + map->size > kernel.highest_iova)
		return refuse(EINVAL);
	for (size_t i = kernel_map_count(); i-- > 0;) {
		if (maps[i].container == container && maps[i].iova < map->iova + map->size &&
		    map->iova < maps[i].iova + maps[i].size)
			return refuse(EEXIST);
	}
	if (container->kind == CONTAINER && map_count >= kernel.entry_limit)
		return refuse(ENOSPC);
	if (bytes_in(container->kind) + map->size > kernel.lock_limit)
		return refuse(ENOMEM);
	maps[map_count++] = (struct map){ container, map->iova, map->size,
					  *(const uint64_t *)(uintptr_t)map->vaddr };
	return 0;
}

static int unmap_dma(const struct object *container, const struct vfio_iommu_type1_dma_unmap *unmap)
{
	for (size_t i = map_count; i-- > 0;) {
		if (maps[i].container == container && maps[i].iova == unmap->iova) {
			assert_int_equal(maps[i].size, unmap->size);
			maps[i] = maps[--map_count];
		}
	}
	return 0;
}

static int describe_iommu(struct vfio_iommu_type1_info *info)
{
	struct vfio_iommu_type1_info_dma_avail entries = {
		.header.id = VFIO_IOMMU_TYPE1_INFO_DMA_AVAIL,
		.avail = kernel.entry_limit - kernel_map_count(),
	};

	if (info->argsz < sizeof(*info) + sizeof(entries))
		return 0;
	info->flags = VFIO_IOMMU_INFO_CAPS;
	info->cap_offset = sizeof(*info);
	memcpy(info + 1, &entries, sizeof(entries));
	return 0;
}

static int container_ioctl(struct object *container, unsigned long request, void *argument)
{
	if (request == VFIO_CHECK_EXTENSION)
		return 1;
	container->has_iommu |= request == VFIO_SET_IOMMU;
	if (!container->has_iommu)
		return refuse(EINVAL);
	if (request == VFIO_IOMMU_MAP_DMA)
		return map_dma(container, argument);
	if (request == VFIO_IOMMU_UNMAP_DMA)
		return unmap_dma(container, argument);
	return request == VFIO_IOMMU_GET_INFO ? describe_iommu(argument) : 0;
}

static int iommufd_ioctl(struct object *iommufd, unsigned long request, void *argument)
{
	const struct ioas_map *map = argument;
	const struct ioas_unmap *unmap = argument;
	struct ioas_ranges *ranges = argument;

	if (request == IOAS_ALLOC) {
		iommufd->has_ioas = true;
		((struct ioas_alloc *)argument)->ioas = IOAS;
		return 0;
	}
	assert_true(iommufd->has_iommu);
	assert_int_equal(request == IOAS_MAP ? map->ioas : unmap->ioas, IOAS);
	if (request == IOAS_MAP)
		return map_dma(iommufd, &(struct vfio_iommu_type1_dma_map){ .vaddr = map->address,
									    .iova = map->iova,
									    .size = map->length });
	if (request == IOAS_UNMAP)
		return unmap_dma(iommufd, &(struct vfio_iommu_type1_dma_unmap){
						  .iova = unmap->iova, .size = unmap->length });
	assert_int_equal(request, IOAS_RANGES);
	ranges->count = 1;
	*(struct ioas_range *)(uintptr_t)ranges->ranges = (struct ioas_range){ 0, UINT64_MAX };
	return 0;
}

static int group_ioctl(struct object *group, unsigned long request, const void *argument)
{
	if ((group->container == NULL) != (request == VFIO_GROUP_SET_CONTAINER))
		return refuse(EINVAL);
	if (request == VFIO_GROUP_GET_DEVICE_FD)
		return create_object(DEVICE, true);
	group->container =
		request == VFIO_GROUP_SET_CONTAINER ? object_of(*(const int *)argument) : NULL;
	return 0;
}

static int device_ioctl(struct object *device, unsigned long request, void *argument)
{
	struct vfio_region_info *region = argument;

	if (request == DEVICE_BIND) {
		assert_null(device->container);
		if (kernel.bind_error != 0)
			return refuse(kernel.bind_error);
		device->container = object_of(((struct device_bind *)argument)->iommufd);
	} else if (request == DEVICE_ATTACH) {
		assert_true(device->container->has_ioas);
		assert_int_equal(((struct device_attach *)argument)->ioas, IOAS);
		device->container->has_iommu = true;
	} else if (request == VFIO_DEVICE_GET_REGION_INFO) {
		region->offset = region->index == VFIO_PCI_CONFIG_REGION_INDEX ? CONFIG_OFFSET : 0;
		region->size = region->offset != 0 ? PCI_CFG_SPACE_SIZE : BAR_BYTES;
	} else if (request == VFIO_DEVICE_GET_IRQ_INFO) {
		((struct vfio_irq_info *)argument)->count = 8;
	}
	return 0;
}

int __wrap_ioctl(int fd, unsigned long request, ...)
{
	struct object *object = object_of(fd);
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	assert_non_null(object);
	if ((request == VFIO_IOMMU_MAP_DMA && object->kind == CONTAINER) || request == IOAS_MAP
		    ? fails("VFIO_IOMMU_MAP_DMA", ENOMEM)
		    : fails("ioctl", request == VFIO_GROUP_GET_DEVICE_FD ? EMFILE : EIO))
		return -1;
	if (object->kind == CONTAINER)
		return container_ioctl(object, request, argument);
	if (object->kind == IOMMUFD)
		return iommufd_ioctl(object, request, argument);
	return object->kind == GROUP ? group_ioctl(object, request, argument)
				     : device_ioctl(object, request, argument);
}
