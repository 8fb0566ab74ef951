/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <time.h>

#include "loopback_qp.h"
#include "subject.h"

#define RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct ibv_context *context;

/* sluice-run has chosen the device. */
bool subject_open(const char *spec)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	(void)spec;
	if (list == NULL)
		abort();
	context = ibv_open_device(list[0]);
	ibv_free_device_list(list);
	return context != NULL;
}

bool subject_copy(char *memory, size_t half)
{
	time_t deadline = time(NULL) + SUBJECT_PATIENCE_SECONDS;
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = pd != NULL ? ibv_create_cq(context, 2, NULL, NULL, 0) : NULL;
	struct ibv_mr *mr = cq != NULL ? ibv_reg_mr(pd, memory, 2 * half, RIGHTS) : NULL;
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = mr != NULL ? ibv_create_qp(pd, &init) : NULL;
	union ibv_gid own;

	if (qp == NULL || ibv_query_gid(context, 1, 0, &own) != 0)
		return false;
	while (qp->state != IBV_QPS_RTS) {
		if (loopback_qp_advance(qp, &own, RIGHTS) != 0)
			return false;
	}
	struct ibv_sge sge = { (uintptr_t)memory, half, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_WRITE,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { (uintptr_t)memory + half, mr->rkey } };
	struct ibv_wc wc;

	if (ibv_post_send(qp, &wr, &bad) != 0)
		abort();
	while (ibv_poll_cq(cq, 1, &wc) != 1) {
		if (time(NULL) > deadline)
			abort();
	}
	return wc.status == IBV_WC_SUCCESS;
}

bool subject_take_descriptor(void)
{
	return ibv_create_comp_channel(context) != NULL;
}
