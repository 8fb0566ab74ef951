/* SPDX-License-Identifier: BSD-3-Clause */
/* What these tests need from inside a software HCA, which must be standing still. */
#include "firmware.h"
#include "qos_topics.h"
#include "qp.h"

void stretch_pauses(void *share)
{
	soft_hca_of(share)->qos.pause.mbps = 1;
}

unsigned int paced_rate(void *share, uint32_t qpn)
{
	const struct soft_qp *qp = soft_table_find(&soft_hca_of(share)->queues.queues, qpn);

	return qp->dcqcn.is_paced ? (unsigned int)qp->dcqcn.rate : 0;
}
