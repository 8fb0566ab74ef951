/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Usage: MLX5_SINGLE_THREADED=1 writes-by-verbs DEVICE, for a device with an IPv4 address.
 *
 * The variable clears the same two lock flags as a thread domain, which Linux grants only on a
 * device with BlueFlame.
 */
#include "verbs_setup.h"
#include "writes.h"

#define IPV4_GID_INDEX 1

static struct ibv_cq_ex *cq;
static struct mlx5dv_cq ring;
static struct ibv_qp_ex *qp;
static uint32_t lkey, rkey;

SPECIALISED bool post_writes(uint64_t id, unsigned int count, unsigned int signaled, bool is_inline)
{
	struct ibv_qp_ex *queue = qp;

	ibv_wr_start(queue);
	for (unsigned int i = 0; i < count; i++) {
		queue->wr_id = id + i;
		queue->wr_flags = i >= count - signaled ? IBV_SEND_SIGNALED : 0;
		ibv_wr_rdma_write(queue, rkey, (uintptr_t)&memory.to[i]);
		if (is_inline)
			ibv_wr_set_inline_data(queue, &memory.from[i], sizeof(memory.from[i]));
		else
			ibv_wr_set_sge(queue, lkey, (uintptr_t)&memory.from[i],
				       sizeof(memory.from[i]));
	}
	return ibv_wr_complete(queue) == 0;
}

/* It stops at the last one, and so never pays for finding the CQ empty. */
SPECIALISED bool take_completions(uint64_t id, unsigned int count)
{
	static struct ibv_poll_cq_attr plain;
	struct ibv_cq_ex *queue = cq;

	for (unsigned int i = 0; i < count; i++) {
		if ((i == 0 ? ibv_start_poll(queue, &plain) : ibv_next_poll(queue)) != 0 ||
		    queue->status != IBV_WC_SUCCESS || queue->wr_id != id + i)
			return false;
	}
	ibv_end_poll(queue);
	return true;
}

static bool have_arrived(uint32_t total)
{
	struct mlx5_cqe64 *last = (struct mlx5_cqe64 *)ring.buf + (total - 1) % ring.cqe_cnt;

	return mlx5dv_get_cqe_opcode(last) != MLX5_CQE_INVALID &&
	       mlx5dv_get_cqe_owner(last) == (total - 1) / ring.cqe_cnt % 2;
}

static void make_cq(struct ibv_context *context)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = DEPTH - 1,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
					    .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED };

	cq = made(ibv_create_cq_ex(context, &attr), "a CQ");
	struct mlx5dv_obj object = { .cq = { ibv_cq_ex_to_cq(cq), &ring } };

	must(mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ), "find the CQ's ring");
}

static struct ibv_qp *make_looped_qp(struct ibv_pd *pd)
{
	struct ibv_qp_init_attr_ex init = { .pd = pd,
					    .send_cq = ibv_cq_ex_to_cq(cq),
					    .recv_cq = ibv_cq_ex_to_cq(cq),
					    .cap = { .max_send_wr = DEPTH,
						     .max_send_sge = 1,
						     .max_inline_data = sizeof(*memory.from) },
					    .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE };
	struct ibv_qp *looped = make_qp(pd->context, RC_QP, init, 0);
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = looped->qp_num,
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
			     .grh = { .sgid_index = IPV4_GID_INDEX, .hop_limit = 1 } },
		.timeout = ACK_TIMEOUT,
	};

	if (ibv_query_gid(pd->context, PORT, IPV4_GID_INDEX, &attr.ah_attr.grh.dgid) != 0)
		err(1, "cannot read the device's address");
	bring_up(looped, RC_QP, attr);
	return looped;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "name one device");
	struct ibv_pd *pd = made(ibv_alloc_pd(open_device(argv[1])), "a PD");
	struct ibv_mr *mr = made(ibv_reg_mr(pd, &memory, sizeof(memory),
					    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
				 "a region");

	lkey = mr->lkey;
	rkey = mr->rkey;
	make_cq(pd->context);
	qp = ibv_qp_to_qp_ex(make_looped_qp(pd));
	run_cases();
	return 0;
}
