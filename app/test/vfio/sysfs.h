/* SPDX-License-Identifier: BSD-3-Clause */
/* A made-up /sys and /dev, in a temporary folder. */
#ifndef SLUICE_TEST_VFIO_SYSFS_H
#define SLUICE_TEST_VFIO_SYSFS_H

#include "vfio_card.h"

#define NO_GROUP (-1)

extern char root[64];
extern struct vfio_host host;

/* For cmocka. */
int make_root(void **state);
int remove_root(void **state);

/* Makes the folders on the way. The result lasts until the next call. */
__attribute__((format(printf, 1, 2))) const char *place(const char *format, ...);
void put(const char *path, const char *text);
void add_function(const char *address, const char *vendor, const char *device, const char *driver,
		  int group);
void add_card(const char *address, const char *driver, int group);
/* Gives a card the nodes of a kernel that has iommufd. */
void add_own_node(const char *address, int number);

#endif
