/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of a public call's arguments. They know no object, so all of lib/ may use them. */
#ifndef SLUICE_ARGUMENTS_H
#define SLUICE_ARGUMENTS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sluice_device.h>

#include "log.h"

#define SLUICE_MAX_ADDRESSES 256
#define SLUICE_MIN_MTU 256u
#define SLUICE_MAX_MTU 4096u

#define FAIL_NULL(what) FAIL(EINVAL, "%s: %s must not be NULL", __func__, what)

/*
 * One step in destroying an object of several parts. It does nothing after an error, and forgets a
 * part that has gone, so that the caller can try again.
 */
#define CLASS_DESTROY_PART(error, destroy, part) \
	do { \
		if ((error) == 0 && (part) != NULL && ((error) = destroy(part)) == 0) \
			(part) = NULL; \
	} while (0)

/* Reads a caller's structure, which may be NULL, or older or newer than ours. */
int class_copy_in(const char *what, void *ours, size_t our_size, const void *theirs,
		  size_t their_size);
void class_copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size);
int class_check_bits(const char *what, uint32_t bits, uint32_t known);
int class_check_limit(const char *what, uint32_t value, uint32_t limit);

bool class_gid_is_ipv4(const struct sluice_gid *gid);
bool class_gid_is_unicast(const struct sluice_gid *gid);
bool class_mtu_is_valid(uint32_t mtu);

/* From SLUICE_CAP_ bits to enum sluice_endpoint_capability. */
uint8_t class_endpoint_capabilities(uint64_t device);

#endif
