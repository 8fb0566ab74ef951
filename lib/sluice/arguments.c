/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that several calls share. */
#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "class.h"

int class_copy_in(const char *what, void *ours, size_t our_size, const void *theirs,
		  size_t their_size)
{
	memset(ours, 0, our_size);
	if (theirs == NULL)
		return 0;
	for (size_t i = our_size; i < their_size; i++) {
		if (((const uint8_t *)theirs)[i] != 0)
			return FAIL(EOPNOTSUPP,
				    "%s sets a field that Sluice %s does not know: zero it, or use "
				    "a newer library",
				    what, sluice_version());
	}
	memcpy(ours, theirs, RTE_MIN(our_size, their_size));
	return 0;
}

void class_copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	if (theirs == NULL)
		return;
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, RTE_MIN(our_size, their_size));
}

int class_check_bits(const char *what, uint32_t bits, uint32_t known)
{
	if ((bits & ~known) == 0)
		return 0;
	return FAIL(EOPNOTSUPP, "unknown bits %#x in %s: clear them, or use a newer library",
		    bits & ~known, what);
}

int class_check_limit(const char *what, uint32_t value, uint32_t limit)
{
	if (value <= limit)
		return 0;
	return FAIL(EINVAL, "%s is %u: give at most %u", what, value, limit);
}

int class_need(const struct sluice_device *device, bool wanted, uint64_t capability,
	       const char *name)
{
	if (!wanted || (device->attr.capabilities & capability) != 0)
		return 0;
	return FAIL(EOPNOTSUPP, "%s lacks %s: leave out what needs it, or use another device",
		    device->attr.name, name);
}

int class_check_access(const struct sluice_device *device, uint32_t access, uint32_t known)
{
	if (CLASS_NEED(device, access & SLUICE_ACCESS_REMOTE_ATOMIC, SLUICE_CAP_ATOMIC) != 0 ||
	    CLASS_NEED(device, access & SLUICE_ACCESS_FLUSH_VISIBILITY,
		       SLUICE_CAP_FLUSH_VISIBILITY) != 0 ||
	    CLASS_NEED(device, access & SLUICE_ACCESS_FLUSH_PERSISTENCE,
		       SLUICE_CAP_FLUSH_PERSISTENCE) != 0)
		return -EOPNOTSUPP;
	return class_check_bits("the access rights", access, known);
}

int class_check_qp_access(const struct sluice_device *device, uint32_t access)
{
	/* As in Linux, either capability allows both rights. A region still needs the very one. */
	if ((device->attr.capabilities &
	     (SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_FLUSH_PERSISTENCE)) != 0)
		access &= ~SLUICE_FLUSH_ACCESS;
	return class_check_access(device, access, SLUICE_ACCESS_LOCAL_WRITE | CLASS_REMOTE_ACCESS);
}

bool class_mtu_is_valid(uint32_t mtu)
{
	return mtu >= SLUICE_MIN_MTU && mtu <= SLUICE_MAX_MTU && rte_is_power_of_2(mtu);
}

uint8_t class_endpoint_capabilities(uint64_t device)
{
	return (device & SLUICE_CAP_FLUSH_VISIBILITY ? SLUICE_ENDPOINT_FLUSH_VISIBILITY : 0) |
	       (device & SLUICE_CAP_FLUSH_PERSISTENCE ? SLUICE_ENDPOINT_FLUSH_PERSISTENCE : 0) |
	       (device & SLUICE_CAP_ATOMIC_WRITE ? SLUICE_ENDPOINT_ATOMIC_WRITE : 0);
}
