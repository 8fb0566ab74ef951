/* SPDX-License-Identifier: BSD-3-Clause */
/* WQEs that send nothing. */
#ifndef SLUICE_SOFT_LOCAL_WORK_H
#define SLUICE_SOFT_LOCAL_WORK_H

#include "device/send_queue.h"

/* Runs and completes the oldest WQE. False if it failed, or waits and will wake the QP itself. */
bool soft_run_local_work(struct soft_qp *qp, struct soft_work *work);
void soft_cq_stop_waiting(struct soft_cq_waiter *waiter);

/* Changes an mkey as a UMR WQE says. */
enum hw_cqe_syndrome soft_run_umr(struct soft_qp *qp, struct soft_work *work);

#endif
