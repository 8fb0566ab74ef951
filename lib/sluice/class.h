/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the device class share. */
#ifndef SLUICE_CLASS_H
#define SLUICE_CLASS_H

#include <errno.h>

#include "log.h"
#include "sluice_driver.h"

#define CLASS_REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC)

#define FAIL_NULL(what) FAIL(EINVAL, "%s: %s must not be NULL", __func__, what)

static inline void class_lock(struct sluice_device *device)
{
	pthread_mutex_lock(&device->lock);
}

/* Gives back its second argument, so that it can wrap the call that needed the lock. */
static inline int class_unlock(struct sluice_device *device, int result)
{
	pthread_mutex_unlock(&device->lock);
	return result;
}

/* Reads a caller's structure, which may be NULL, or older or newer than ours. */
int class_copy_in(const char *what, void *ours, size_t our_size, const void *theirs,
		  size_t their_size);
void class_copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size);
int class_check_bits(const char *what, uint32_t bits, uint32_t known);
int class_check_limit(const char *what, uint32_t value, uint32_t limit);
/* Checks rights against those that the object knows and those that the device has. */
int class_check_access(const struct sluice_device *device, uint32_t access, uint32_t known);

int class_parse_address(const char *text, struct port_address *address);
bool class_gid_is_unicast(const struct sluice_gid *gid);
bool class_has_address(const struct sluice_device *device, unsigned int index);
/* Adds the ip= arguments, or else the link-local address. */
int class_add_first_addresses(struct sluice_device *device, struct devargs *args);

/* Gives a QP that is new or has been reset its default parameters. */
void class_qp_forget_params(struct sluice_qp *qp);

#endif
