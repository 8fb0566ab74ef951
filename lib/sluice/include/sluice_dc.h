/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The dynamically connected transport: RC's operations and reliability, with no QP for each peer.
 *
 * A target is a QP with an access key and an SRQ, and serves any initiator that has the key. An
 * initiator is a QP whose every request names a target, in dc_peer. Both are ready when made, with
 * the default parameters. For others, take one to RESET and connect it with no remote; a target
 * gets a new number then.
 *
 * An initiator serves one target at a time, in order, and an error with any target puts it in
 * ERROR. A target outlives its initiators' errors.
 *
 * The software HCA's DC reaches only software HCAs, and a card's only cards.
 */
#ifndef SLUICE_DC_H
#define SLUICE_DC_H

#include <stdint.h>

#include <sluice_qp.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_ah;

/**
 * Makes the handle by which requests name a target. It takes no firmware command, serves any
 * initiator of the same PD and MTU, and is destroyed by sluice_ah_destroy().
 *
 * @param target  From sluice_qp_endpoint(), which leaves the key out.
 * @return -EINVAL if the target has another MTU, or serves fewer READs than the initiator sends.
 */
int sluice_dc_peer_create(struct sluice_qp *initiator, const struct sluice_endpoint *target,
			  uint64_t key, struct sluice_ah **peer);

/** Asks for one SLUICE_EVENT_DC_KEY_VIOLATION, at the next request that has a wrong key. */
int sluice_dc_target_arm(struct sluice_qp *target);

/** How many times it has refused a wrong key, modulo 2^32. */
int sluice_dc_target_violations(struct sluice_qp *target, uint32_t *count);

/**
 * Stops a target, and waits until the device has let go of it: every receive that it took then has
 * a completion, and it touches no more memory. Resetting or destroying a target drains it too.
 */
static inline int sluice_dc_target_drain(struct sluice_qp *target)
{
	return sluice_qp_modify(target, SLUICE_QP_ERROR, NULL);
}

#ifdef __cplusplus
}
#endif

#endif
