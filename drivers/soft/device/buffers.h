/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data segments of a WQE. They stay in the driver's ring, which can change under us, so each
 * use reads them afresh and checks their keys again.
 */
#ifndef SLUICE_SOFT_BUFFERS_H
#define SLUICE_SOFT_BUFFERS_H

#include "device/mkey.h"
#include "hw_cqe.h"
#include "hw_wqe.h"

struct soft_buffers {
	const struct soft_ring *ring;
	const struct soft_object *pd;
	uint32_t position; /* of the first segment in the ring */
	uint32_t segments;
};

/*
 * Checks every buffer and adds up the lengths. *whole is where the bytes are if they lie in one
 * piece, and NULL otherwise. Only buffers that the device reads may be inline.
 */
enum hw_cqe_syndrome soft_buffers_measure(const struct soft_hca *hca,
					  const struct soft_buffers *buffers, bool write,
					  uint32_t *length, uint8_t **whole);
enum hw_cqe_syndrome soft_buffers_gather(const struct soft_hca *hca,
					 const struct soft_buffers *buffers, uint32_t offset,
					 void *to, uint32_t length);
enum hw_cqe_syndrome soft_buffers_scatter(const struct soft_hca *hca,
					  const struct soft_buffers *buffers, uint32_t offset,
					  const void *from, uint32_t length);

#endif
