/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is not covered, and would do harm in the system's libraries. This file includes none of
 * their headers, so that a function can ignore whatever arguments it has.
 */
#include <errno.h>
#include <stddef.h>

#define REFUSE(type, name, result) \
	__attribute__((visibility("default"))) type name(void); \
	type name(void) \
	{ \
		errno = EOPNOTSUPP; \
		return result; \
	}
#define GIVES_NULL(name) REFUSE(void *, name, NULL)
#define GIVES_ERRNO(name) REFUSE(int, name, EOPNOTSUPP)
#define GIVES_MINUS_ONE(name) REFUSE(long, name, -1)
#define GIVES_NOTHING(name) REFUSE(void, name, )

#include "unsupported.def"

/* A program from before 2007 has other structures, and so must find no device. */
GIVES_NULL(verbs_no_old_devices)
__asm__(".symver verbs_no_old_devices, ibv_get_device_list@IBVERBS_1.0, remove");
