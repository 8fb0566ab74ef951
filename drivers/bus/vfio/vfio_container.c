/* SPDX-License-Identifier: BSD-3-Clause */
#include "vfio_container.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/vfio.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_version.h>

#include "log.h"
#include "vfio_iommufd.h"

/* DPDK has announced that rte_vfio.h leaves its public API. */
#if RTE_VERSION < RTE_VERSION_NUM(26, 11, 0, 0)
#include <rte_vfio.h>
#else
#define rte_vfio_setup_device(...) (-1)
#define rte_vfio_get_group_fd(...) (-1)
#define rte_vfio_release_device(...) (-1)
#endif

struct vfio_container {
	struct vfio_iommu iommu;
	struct vfio_dma *dma;
	bool is_stopped;
};

/* Containers and groups last as long as a function in this list points at them. */
static LIST_HEAD(, vfio_function) functions = LIST_HEAD_INITIALIZER(functions);
static pthread_mutex_t functions_lock = PTHREAD_MUTEX_INITIALIZER;
/* Changing the list takes this too. DPDK's memory lock comes between the two. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static void stop_functions(void *context)
{
	struct vfio_container *container = context;
	struct vfio_function *function;

	pthread_mutex_lock(&list_lock);
	__atomic_store_n(&container->is_stopped, true, __ATOMIC_SEQ_CST);
	LIST_FOREACH (function, &functions, link) {
		if (function->container != container)
			continue;
		function->stop(function);
		LOG_WARNING_LINE("%s is stopped, as it cannot reach all of DPDK's memory",
				 function->card.summary.address);
	}
	pthread_mutex_unlock(&list_lock);
}

bool vfio_function_is_stopped(const struct vfio_function *function)
{
	return __atomic_load_n(&function->container->is_stopped, __ATOMIC_SEQ_CST);
}

static bool is_our_container(int fd)
{
	const struct vfio_function *other;

	LIST_FOREACH (other, &functions, link) {
		if (other->container->iommu.fd == fd)
			return true;
	}
	return false;
}

/*
 * The descriptor of the EAL's container, which the EAL does not give out. It is the only one in the
 * process that is in use and not ours; if there are several, we keep out. Gives -1 then.
 */
static int find_eal_container(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;
	int found = -1;

	if (folder == NULL)
		return -1;
	for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
		struct vfio_iommu_type1_info info = { .argsz = sizeof(info) };
		char target[sizeof(VFIO_CONTAINER_NODE) + 1] = "";
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    strcmp(target, VFIO_CONTAINER_NODE) == 0 && !is_our_container(fd) &&
		    ioctl(fd, VFIO_IOMMU_GET_INFO, &info) == 0) {
			found = fd;
			count++;
		}
	}
	closedir(folder);
	return count == 1 ? found : -1;
}

static bool is_the_eals(const struct vfio_function *function)
{
	return function->card.mode == VFIO_BY_CONTAINER && function->group_fd < 0;
}

static int new_container(struct vfio_function *function, int fd)
{
	if (fd < 0)
		return FAIL(EMFILE, "no descriptor for a VFIO container: %s", strerror(errno));
	function->container = calloc(1, sizeof(*function->container));
	if (function->container == NULL) {
		close(fd);
		return FAIL(ENOMEM, "no memory for a VFIO container");
	}
	function->container->iommu.fd = fd;
	function->container->iommu.is_iommufd = function->card.mode == VFIO_BY_IOMMUFD;
	return 0;
}

static int start_dma(struct vfio_container *container)
{
	return vfio_dma_create(&container->iommu, stop_functions, container, &container->dma);
}

static int adopt_container(struct vfio_function *function, int fd)
{
	int error = new_container(function, fd);

	return error != 0 || function->card.mode == VFIO_WITH_NO_IOMMU
		       ? error
		       : start_dma(function->container);
}

/* Undoes any part of an open, for a function that is not in the list. */
static void release(struct vfio_function *function)
{
	struct vfio_container *container = function->container;
	int group_fd = function->group_fd;
	const struct vfio_function *other;

	LIST_FOREACH (other, &functions, link) {
		container = other->container == container ? NULL : container;
		group_fd = other->group_fd == group_fd ? -1 : group_fd;
	}
	if (container != NULL) {
		if (container->dma != NULL)
			vfio_dma_destroy(container->dma);
		close(container->iommu.fd);
		free(container);
	}
	if (function->fd >= 0 && !is_the_eals(function))
		close(function->fd);
	else if (function->fd >= 0)
		(void)rte_vfio_release_device(VFIO_PCI_DEVICES, function->card.summary.address,
					      function->fd);
	if (group_fd >= 0)
		close(group_fd);
	function->fd = -1;
	function->container = NULL;
	function->group_fd = -1;
}

/* False, with nothing changed, if the EAL has no container to share. */
static bool open_through_eal(struct vfio_function *function)
{
	struct vfio_device_info info = { .argsz = sizeof(info) };
	const struct vfio_function *other;
	int eal_fd = find_eal_container();
	int fd = -1;

	/* With physical addresses as IOVAs, the EAL's maps could collide with ours. */
	if (eal_fd < 0 || rte_eal_iova_mode() != RTE_IOVA_VA ||
	    rte_vfio_setup_device(VFIO_PCI_DEVICES, function->card.summary.address, &fd, &info) !=
		    0)
		return false;
	function->fd = fd;
	/* The EAL lets its own descriptors outlive exec(), and with them its hold on the card. */
	(void)fcntl(eal_fd, F_SETFD, FD_CLOEXEC);
	(void)fcntl(rte_vfio_get_group_fd(function->card.group), F_SETFD, FD_CLOEXEC);
	LIST_FOREACH (other, &functions, link) {
		if (is_the_eals(other))
			function->container = other->container;
	}
	/* A second one in use now means that the first was not the EAL's. */
	if (find_eal_container() == eal_fd &&
	    (function->container != NULL
		     ? vfio_dma_still_fits(function->container->dma)
		     : adopt_container(function, fcntl(eal_fd, F_DUPFD_CLOEXEC, 0)) == 0))
		return true;
	release(function);
	return false;
}

static int set_up_container(const struct vfio_function *function, int fd)
{
	const char *address = function->card.summary.address;
	bool has_iommu = function->card.mode != VFIO_WITH_NO_IOMMU;
	unsigned long type = has_iommu ? VFIO_TYPE1v2_IOMMU : VFIO_NOIOMMU_IOMMU;
	int has_type = ioctl(fd, VFIO_CHECK_EXTENSION, type);

	if (has_type < 0)
		return FAIL(EIO,
			    "cannot open %s: " VFIO_CONTAINER_NODE
			    " does not answer (%s): see dmesg",
			    address, strerror(errno));
	if (has_type == 0 && has_iommu)
		return FAIL(ENOTSUP,
			    "cannot open %s: VFIO has no type 1 IOMMU driver: run \"sudo modprobe "
			    "vfio_iommu_type1\"",
			    address);
	if (ioctl(function->group_fd, VFIO_GROUP_SET_CONTAINER, &fd) != 0)
		return FAIL(EBUSY,
			    "cannot open %s: the kernel refuses IOMMU group %d (%s): bind all of "
			    "/sys/kernel/iommu_groups/%d/devices to vfio-pci",
			    address, function->card.group, strerror(errno), function->card.group);
	if (ioctl(fd, VFIO_SET_IOMMU, type) == 0)
		return 0;
	if (errno == EPERM && has_iommu)
		return FAIL(
			EPERM,
			"cannot open %s: the IOMMU does not remap interrupts: turn that on in the "
			"BIOS or, if all VFIO users are trusted, run \"echo 1 | sudo tee "
			"/sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts\"",
			address);
	return FAIL(vfio_error_or(EIO),
		    "cannot open %s: the kernel refuses it an IOMMU domain (%s): see dmesg",
		    address, strerror(errno));
}

static int open_group(struct vfio_function *function)
{
	const char *address = function->card.summary.address;
	const struct vfio_function *other;
	const char *node = function->card.node;
	int fd = open(node, O_RDWR | O_CLOEXEC);

	if (fd < 0 && errno == EBUSY)
		return FAIL(
			EBUSY,
			"cannot open %s: its IOMMU group is in use: end the program that "
			"\"sudo fuser -v %s\" names or, if that is this one, use --iova-mode=va",
			address, node);
	if (fd < 0 && errno == EPERM && function->card.mode == VFIO_WITH_NO_IOMMU)
		return FAIL(EPERM, "cannot open %s: no-IOMMU mode needs CAP_SYS_RAWIO: run as root",
			    address);
	if (fd < 0)
		return FAIL(vfio_error_or(EACCES),
			    "cannot open %s for %s (%s): give a container \"--device %s\"", node,
			    address, strerror(errno), node);
	function->group_fd = fd;
	/* One of our containers may take it. Otherwise it gets one of its own. */
	LIST_FOREACH (other, &functions, link) {
		if (other->group_fd < 0 || other->card.mode != VFIO_BY_CONTAINER ||
		    function->card.mode != VFIO_BY_CONTAINER ||
		    ioctl(function->group_fd, VFIO_GROUP_SET_CONTAINER,
			  &other->container->iommu.fd) != 0)
			continue;
		if (vfio_dma_still_fits(other->container->dma)) {
			function->container = other->container;
			return 0;
		}
		(void)ioctl(function->group_fd, VFIO_GROUP_UNSET_CONTAINER);
	}
	fd = open(VFIO_CONTAINER_NODE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return FAIL(vfio_error_or(EACCES),
			    "cannot open " VFIO_CONTAINER_NODE " (%s): run \"sudo modprobe vfio\"",
			    strerror(errno));
	int error = set_up_container(function, fd);

	if (error == 0)
		return adopt_container(function, fd);
	close(fd);
	return error;
}

/* Gives an errno. Closing the function's descriptor undoes it. */
static int join_ioas(const struct vfio_function *function, const struct vfio_iommu *iommu)
{
	struct device_bind bind = { .size = sizeof(bind), .iommufd = iommu->fd };
	struct device_attach attach = { .size = sizeof(attach), .ioas = iommu->ioas };

	if (ioctl(function->fd, DEVICE_BIND, &bind) != 0)
		return errno;
	return ioctl(function->fd, DEVICE_ATTACH, &attach) == 0 ? 0 : errno;
}

static int open_own_node(struct vfio_function *function)
{
	const char *node = function->card.node;

	if (function->fd >= 0)
		close(function->fd);
	function->fd = open(node, O_RDWR | O_CLOEXEC);
	if (function->fd >= 0)
		return 0;
	return FAIL(vfio_error_or(EACCES),
		    "cannot open %s for %s (%s): give a container \"--device %s\"", node,
		    function->card.summary.address, strerror(errno), node);
}

static int explain_refused_ioas(const struct vfio_function *function, int error)
{
	const char *address = function->card.summary.address;

	/* The first is for a group that is open, and the second for a function that is. */
	if (error == EBUSY || error == EINVAL)
		return FAIL(
			EBUSY,
			"cannot open %s: its IOMMU group is in use: end the program that \"sudo "
			"fuser -v /dev/vfio/%d %s\" names or, if that is this one, use "
			"vfio=container",
			address, function->card.group, function->card.node);
	if (error == EPERM)
		return FAIL(
			EPERM,
			"cannot open %s: another program has a function of IOMMU group %d, or the "
			"IOMMU does not remap interrupts, which dmesg then says: turn that on in "
			"the BIOS or, if all VFIO users are trusted, run \"echo 1 | sudo tee "
			"/sys/module/iommufd/parameters/allow_unsafe_interrupts\"",
			address, function->card.group);
	return FAIL(error, "cannot open %s: iommufd refuses it (%s): see dmesg", address,
		    strerror(error));
}

static int open_through_iommufd(struct vfio_function *function)
{
	struct ioas_alloc space = { .size = sizeof(space) };
	const struct vfio_function *other;
	int error = open_own_node(function);

	/* One of ours may take it. A descriptor can be bound only once, so each try has its own. */
	for (other = LIST_FIRST(&functions); error == 0 && other != NULL;
	     other = LIST_NEXT(other, link)) {
		if (other->card.mode != VFIO_BY_IOMMUFD)
			continue;
		if (join_ioas(function, &other->container->iommu) == 0 &&
		    vfio_dma_still_fits(other->container->dma)) {
			function->container = other->container;
			return 0;
		}
		error = open_own_node(function);
	}
	if (error != 0)
		return error;
	int fd = open(IOMMUFD_NODE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return FAIL(vfio_error_or(EACCES),
			    "cannot open " IOMMUFD_NODE
			    " (%s): give a container \"--device " IOMMUFD_NODE "\"",
			    strerror(errno));
	error = new_container(function, fd);
	if (error != 0)
		return error;
	if (ioctl(fd, IOAS_ALLOC, &space) != 0)
		return FAIL(vfio_error_or(EIO), "iommufd makes no address space (%s): see dmesg",
			    strerror(errno));
	function->container->iommu.ioas = space.ioas;
	/* Until it has a device, an IOAS pins nothing and knows none of the IOMMU's limits. */
	error = join_ioas(function, &function->container->iommu);
	return error != 0 ? explain_refused_ioas(function, error) : start_dma(function->container);
}

static int attach(struct vfio_function *function)
{
	const char *address = function->card.summary.address;
	const struct vfio_function *other;

	LIST_FOREACH (other, &functions, link) {
		if (strcmp(other->card.summary.address, address) == 0)
			return FAIL(EBUSY, "%s is already open in this process: use that handle",
				    address);
		if (other->card.group != function->card.group)
			continue;
		if (other->card.mode != function->card.mode)
			return FAIL(EBUSY,
				    "%s is in the IOMMU group of %s, which is open: give both the "
				    "same vfio=",
				    address, other->card.summary.address);
		if (other->group_fd >= 0) {
			function->group_fd = other->group_fd;
			function->container = other->container;
		}
	}
	if (function->card.mode == VFIO_BY_IOMMUFD)
		return open_through_iommufd(function);
	if (function->group_fd < 0) {
		if (function->card.mode == VFIO_BY_CONTAINER && open_through_eal(function))
			return 0;
		int error = open_group(function);

		if (error != 0)
			return error;
	}
	function->fd = ioctl(function->group_fd, VFIO_GROUP_GET_DEVICE_FD, address);
	if (function->fd < 0)
		return FAIL(
			vfio_error_or(ENODEV),
			"cannot open %s: vfio-pci refuses it (%s): see dmesg. A VF needs its PF "
			"on mlx5_core",
			address, strerror(errno));
	return 0;
}

int vfio_function_open(struct vfio_function *function)
{
	function->fd = -1;
	function->container = NULL;
	function->group_fd = -1;
	pthread_mutex_lock(&functions_lock);
	int error = attach(function);

	if (error == 0) {
		function->dma = function->container->dma;
		pthread_mutex_lock(&list_lock);
		LIST_INSERT_HEAD(&functions, function, link);
		pthread_mutex_unlock(&list_lock);
	} else {
		release(function);
	}
	pthread_mutex_unlock(&functions_lock);
	return error;
}

void vfio_function_close(struct vfio_function *function)
{
	pthread_mutex_lock(&functions_lock);
	pthread_mutex_lock(&list_lock);
	LIST_REMOVE(function, link);
	pthread_mutex_unlock(&list_lock);
	release(function);
	pthread_mutex_unlock(&functions_lock);
}
