/* SPDX-License-Identifier: BSD-3-Clause */
/* The WQEs that send nothing, but change a key or another queue. Each runs as the oldest. */
#ifndef SLUICE_SOFT_SILENT_WQES_H
#define SLUICE_SOFT_SILENT_WQES_H

#include "queue.h"

/* Not a syndrome: the WQE waits for a CQE, and its queue gets a turn when that has come. */
#define SOFT_STILL_WAITING 0xff

/* WAIT, SEND_ENABLE and RECV_ENABLE. Returns an enum hw_cqe_syndrome, or the above. */
uint8_t soft_run_cross_channel(struct soft_queue *queue, uint8_t opcode, struct soft_buffers *rest);
/* Fast registration, binding a window and local invalidation. */
enum hw_cqe_syndrome soft_run_umr(struct soft_queue *queue, uint32_t key,
				  struct soft_buffers *rest);

#endif
