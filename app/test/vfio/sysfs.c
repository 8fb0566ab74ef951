/* SPDX-License-Identifier: BSD-3-Clause */
#include "sysfs.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

char root[64];
struct vfio_host host;

const char *place(const char *format, ...)
{
	static char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s", root);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	for (char *slash = path + length + 1; (slash = strchr(slash, '/')) != NULL; slash++) {
		*slash = '\0';
		(void)mkdir(path, 0755);
		*slash = '/';
	}
	return path;
}

void put(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_true(fputs(text, file) >= 0);
	assert_int_equal(fclose(file), 0);
}

void add_function(const char *address, const char *vendor, const char *device, const char *driver,
		  int group)
{
	char target[PATH_MAX];

	put(place(VFIO_PCI_DEVICES "/%s/vendor", address), vendor);
	put(place(VFIO_PCI_DEVICES "/%s/device", address), device);
	put(place(VFIO_PCI_DEVICES "/%s/numa_node", address), "1\n");
	if (driver != NULL) {
		(void)snprintf(target, sizeof(target), "../../drivers/%s", driver);
		assert_int_equal(symlink(target, place(VFIO_PCI_DEVICES "/%s/driver", address)), 0);
	}
	if (group == NO_GROUP)
		return;
	put(place("/sys/kernel/iommu_groups/%d/devices/%s", group, address), "");
	put(place("/dev/vfio/%d", group), "");
	(void)snprintf(target, sizeof(target), "%s/sys/kernel/iommu_groups/%d", root, group);
	assert_int_equal(symlink(target, place(VFIO_PCI_DEVICES "/%s/iommu_group", address)), 0);
}

void add_card(const char *address, const char *driver, int group)
{
	add_function(address, "0x15b3\n", "0x1017\n", driver, group);
}

void add_own_node(const char *address, int number)
{
	put(place(VFIO_PCI_DEVICES "/%s/vfio-dev/vfio%d/dev", address, number), "");
	put(place("/dev/vfio/devices/vfio%d", number), "");
	put(place("/dev/iommu"), "");
}

int make_root(void **state)
{
	(void)state;
	(void)snprintf(root, sizeof(root), "/tmp/sluice-sysfs-XXXXXX");
	if (mkdtemp(root) == NULL)
		return -1;
	host = (struct vfio_host){ .root = root, .uses_hugepages = true, .lock_limit = UINT64_MAX };
	put(place("/dev/vfio/vfio"), "");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

int remove_root(void **state)
{
	(void)state;
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
