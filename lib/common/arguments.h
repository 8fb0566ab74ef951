/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranges of a public call's arguments, and checks of them. They know no object. */
#ifndef SLUICE_ARGUMENTS_H
#define SLUICE_ARGUMENTS_H

#include <errno.h>

#include <rte_common.h>

#include <sluice.h>

#include "gid.h"
#include "log.h"

#define SLUICE_MIN_MTU 256u
#define SLUICE_MAX_MTU 4096u
#define SLUICE_FLUSH_ACCESS (SLUICE_ACCESS_FLUSH_VISIBILITY | SLUICE_ACCESS_FLUSH_PERSISTENCE)
#define DEFAULT_HOP_LIMIT 64

/* The widths of IBTA's fields set these. */
#define MAX_QPN 0xffffffu
#define MAX_PSN 0xffffffu
#define MAX_FLOW_LABEL 0xfffffu
#define MAX_TIMER_CODE 31
#define MAX_RETRIES 7
/* RoCE has only the three bits that a VLAN tag holds. */
#define MAX_SERVICE_LEVEL 7

#define FAIL_NULL(what) FAIL(EINVAL, "%s: %s must not be NULL", __func__, what)

/*
 * One step in destroying an object of several parts. It does nothing after an error, and forgets a
 * part that has gone, so that the caller can try again.
 */
#define DESTROY_PART(error, destroy, part) \
	do { \
		if ((error) == 0 && (part) != NULL && ((error) = destroy(part)) == 0) \
			(part) = NULL; \
	} while (0)

/* Reads a caller's structure, which may be NULL, or older or newer than ours. */
int copy_attr_in(const char *what, void *ours, size_t our_size, const void *theirs,
		 size_t their_size);
int check_bits(const char *what, uint32_t bits, uint32_t known);
int check_limit(const char *what, uint32_t value, uint32_t limit);

static inline void copy_attr_out(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	if (theirs == NULL)
		return;
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, RTE_MIN(our_size, their_size));
}

static inline bool mtu_is_valid(uint32_t mtu)
{
	return mtu >= SLUICE_MIN_MTU && mtu <= SLUICE_MAX_MTU && (mtu & (mtu - 1)) == 0;
}

/* As in enum ibv_mtu and in the CM's messages: 1 is 256 bytes, and 5 is 4096. */
static inline uint32_t mtu_code(uint32_t mtu)
{
	return __builtin_ctz(mtu / 128);
}

static inline uint32_t mtu_of_code(uint32_t code)
{
	return 128u << code;
}

/* From SLUICE_CAP_ bits to enum sluice_endpoint_capability. */
uint8_t endpoint_capabilities(uint64_t device);

/* Copies the fields that given's mask names, but for the peer and the address index. */
void qp_params_overlay(struct sluice_qp_params *params, const struct sluice_qp_params *given);
int qp_params_check_ranges(const struct sluice_qp_params *params);

#endif
