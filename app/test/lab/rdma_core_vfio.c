/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Usage: rdma-core-vfio PCI-ADDRESS
 * Opens a card with rdma-core's own VFIO driver, and works queues that lie in a umem.
 */
#include <stdio.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>

#include "hw_cmd.h"
#include "hw_ethernet.h"
#include "objects.h"

#define LOG_ENTRIES 6
#define WAIT_MS 60000
#define PAGE 4096

/* Where DPDK's mlx5 driver writes the number of a umem, and the offset in it: in bytes. */
enum { CQ_UMEM_OFFSET = 0x50, CQ_UMEM_ID = 0x58, CQC_RECORD_ID = 0x04 };
enum { QP_UMEM_OFFSET = 0x100, QP_UMEM_ID = 0x108, QPC_RECORD_ID = 0xe4 };
enum { WQ_RECORD_ID = 0x28, WQ_UMEM_ID = 0x2c, WQ_UMEM_OFFSET = 0x30 };

static struct memory {
	_Alignas(PAGE) struct hw_qp_record cq_record, qp_record, sq_record;
	_Alignas(PAGE) struct mlx5_cqe64 cq[1 << LOG_ENTRIES];
	_Alignas(PAGE) uint8_t qp[PAGE];
	_Alignas(PAGE) struct mlx5_wqe_ctrl_seg sq[PAGE / HW_SEGMENT_BYTES];
} memory;

static struct ibv_context *context;
static struct mlx5dv_devx_uar *uar;
static struct mlx5dv_devx_umem *umem;
static uint32_t pdn;

static struct mlx5dv_devx_obj *create(uint16_t opcode, uint8_t *in, size_t bytes, uint32_t *number)
{
	uint8_t out[HW_SIZE(cmd_out)];

	HW_SET(cmd_in, in, opcode, opcode);
	struct mlx5dv_devx_obj *object =
		mlx5dv_devx_obj_create(context, in, bytes, out, sizeof(out));

	NEED(object != NULL);
	*number = HW_GET(cmd_out, out, object);
	return object;
}

static void modify(struct mlx5dv_devx_obj *object, uint32_t number, uint16_t opcode, uint8_t *in,
		   size_t bytes)
{
	uint8_t out[HW_SIZE(cmd_out)];

	HW_SET(cmd_in, in, opcode, opcode);
	HW_SET(cmd_in, in, object, number);
	NEED(mlx5dv_devx_obj_modify(object, in, bytes, out, sizeof(out)) == 0);
}

static struct mlx5dv_devx_eq *create_eq(uint32_t vector, uint32_t *eqn)
{
	uint8_t in[HW_SIZE(create_eq_in)] = { 0 };
	uint8_t out[HW_SIZE(cmd_out)];
	uint8_t *eqc = HW_AT(create_eq_in, in, eq_context_entry);

	HW_SET(cmd_in, in, opcode, HW_CMD_CREATE_EQ);
	HW_SET(eqc, eqc, log_eq_size, LOG_ENTRIES);
	HW_SET(eqc, eqc, uar_page, uar->page_id);
	HW_SET(eqc, eqc, intr, vector);
	struct mlx5dv_devx_eq *eq =
		mlx5dv_devx_create_eq(context, in, sizeof(in), out, sizeof(out));

	NEED(eq != NULL);
	*eqn = HW_GET(cmd_out, out, object);
	return eq;
}

static struct mlx5dv_devx_obj *create_cq(uint32_t eqn, uint32_t *cqn)
{
	uint8_t in[HW_SIZE(create_cq_in)] = { 0 };
	uint8_t *cqc = HW_AT(create_cq_in, in, cq_context);

	memset(memory.cq, 0xff, sizeof(memory.cq));
	HW_SET(cqc, cqc, log_cq_size, LOG_ENTRIES);
	HW_SET(cqc, cqc, uar_page, uar->page_id);
	HW_SET(cqc, cqc, c_eqn_or_apu_element, eqn);
	HW_SET(cqc, cqc, dbr_umem_valid, 1);
	HW_SET(cqc, cqc, dbr_addr, offsetof(struct memory, cq_record));
	hw_store_be32(cqc + CQC_RECORD_ID, umem->umem_id);
	HW_SET(create_cq_in, in, cq_umem_valid, 1);
	hw_store_be32(in + CQ_UMEM_ID, umem->umem_id);
	hw_store_be64(in + CQ_UMEM_OFFSET, offsetof(struct memory, cq));
	return create(HW_CMD_CREATE_CQ, in, sizeof(in), cqn);
}

static void await_cqe(unsigned int index, uint8_t opcode, uint32_t queue)
{
	volatile struct mlx5_cqe64 *cqe = &memory.cq[index];

	for (int waited = 0; waited < WAIT_MS && cqe->op_own >> 4 == MLX5_CQE_INVALID; waited++)
		usleep(1000);
	NEED(cqe->op_own >> 4 == opcode && (be32toh(cqe->sop_drop_qpn) & 0xffffff) == queue);
}

static void flush_a_receive(uint32_t cqn)
{
	uint8_t in[HW_SIZE(create_qp_in)] = { 0 };
	uint8_t *qpc = HW_AT(create_qp_in, in, qpc);
	uint32_t qpn;

	HW_SET(qpc, qpc, pm_state, HW_QP_MIGRATED);
	HW_SET(qpc, qpc, pd, pdn);
	HW_SET(qpc, qpc, uar_page, uar->page_id);
	HW_SET(qpc, qpc, cqn_snd, cqn);
	HW_SET(qpc, qpc, cqn_rcv, cqn);
	HW_SET(qpc, qpc, log_rq_size, LOG_ENTRIES);
	HW_SET(ads, HW_AT(qpc, qpc, primary_address_path), vhca_port_num, 1);
	HW_SET(qpc, qpc, dbr_umem_valid, 1);
	HW_SET(qpc, qpc, dbr_addr, offsetof(struct memory, qp_record));
	hw_store_be32(qpc + QPC_RECORD_ID, umem->umem_id);
	HW_SET(create_qp_in, in, wq_umem_valid, 1);
	hw_store_be32(in + QP_UMEM_ID, umem->umem_id);
	hw_store_be64(in + QP_UMEM_OFFSET, offsetof(struct memory, qp));
	struct mlx5dv_devx_obj *qp = create(HW_CMD_CREATE_QP, in, sizeof(in), &qpn);

	modify(qp, qpn, HW_CMD_RST2INIT_QP, in, sizeof(in));
	memory.qp_record.receive = htobe32(1);
	modify(qp, qpn, HW_CMD_2ERR_QP, in, HW_SIZE(cmd_in));
	await_cqe(0, MLX5_CQE_RESP_ERR, qpn);
	NEED(mlx5dv_devx_obj_destroy(qp) == 0);
}

static void send_a_nop(uint32_t cqn)
{
	uint8_t in[HW_SIZE(create_sq_in)] = { 0 };
	uint8_t *sqc = HW_AT(create_sq_in, in, ctx);
	uint8_t *wq = HW_AT(sqc, sqc, wq);
	uint32_t sqn;
	uint64_t doorbell;

	HW_SET(sqc, sqc, cqn, cqn);
	HW_SET(wq, wq, wq_type, HW_WQ_CYCLIC);
	HW_SET(wq, wq, pd, pdn);
	HW_SET(wq, wq, uar_page, uar->page_id);
	HW_SET(wq, wq, log_wq_stride, HW_BLOCK_SHIFT);
	HW_SET(wq, wq, log_wq_sz, LOG_ENTRIES);
	HW_SET(wq, wq, dbr_umem_valid, 1);
	HW_SET(wq, wq, dbr_addr, offsetof(struct memory, sq_record));
	hw_store_be32(wq + WQ_RECORD_ID, umem->umem_id);
	HW_SET(wq, wq, wq_umem_valid, 1);
	hw_store_be32(wq + WQ_UMEM_ID, umem->umem_id);
	hw_store_be64(wq + WQ_UMEM_OFFSET, offsetof(struct memory, sq));
	struct mlx5dv_devx_obj *sq = create(HW_CMD_CREATE_SQ, in, sizeof(in), &sqn);

	HW_SET(sqc, sqc, state, HW_WQ_READY);
	modify(sq, sqn, HW_CMD_MODIFY_SQ, in, sizeof(in));
	mlx5dv_set_ctrl_seg(memory.sq, 0, MLX5_OPCODE_NOP, 0, sqn, MLX5_WQE_CTRL_CQ_UPDATE, 1, 0,
			    0);
	memory.sq_record.send = htobe32(1);
	memcpy(&doorbell, memory.sq, sizeof(doorbell));
	__atomic_store_n((uint64_t *)uar->reg_addr, doorbell, __ATOMIC_RELEASE);
	await_cqe(1, MLX5_CQE_REQ, sqn);
	NEED(mlx5dv_devx_obj_destroy(sq) == 0);
}

static void work_queues(void)
{
	struct mlx5dv_devx_msi_vector *vector = mlx5dv_devx_alloc_msi_vector(context);
	uint32_t eqn;
	uint32_t cqn;

	uar = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC);
	umem = mlx5dv_devx_umem_reg(context, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	NEED(vector != NULL && uar != NULL && umem != NULL);
	struct mlx5dv_devx_eq *eq = create_eq(vector->vector, &eqn);
	struct mlx5dv_devx_obj *cq = create_cq(eqn, &cqn);

	flush_a_receive(cqn);
	send_a_nop(cqn);
	NEED(mlx5dv_devx_obj_destroy(cq) == 0 && mlx5dv_devx_destroy_eq(eq) == 0);
	NEED(mlx5dv_devx_umem_dereg(umem) == 0 && mlx5dv_devx_free_msi_vector(vector) == 0);
	mlx5dv_devx_free_uar(uar);
}

int main(int argc, char **argv)
{
	static char region[REGION_BYTES];
	struct mlx5dv_pd numbered;

	NEED(argc == 2);
	struct ibv_device **devices = mlx5dv_get_vfio_device_list(
		&(struct mlx5dv_vfio_context_attr){ .pci_name = argv[1] });

	NEED(devices != NULL);
	context = ibv_open_device(devices[0]);
	NEED(context != NULL);
	struct ibv_pd *pd = ibv_alloc_pd(context);

	NEED(pd != NULL &&
	     mlx5dv_init_obj(&(struct mlx5dv_obj){ .pd = { pd, &numbered } }, MLX5DV_OBJ_PD) == 0);
	pdn = numbered.pdn;
	struct ibv_mr *mr = ibv_reg_mr(pd, region, sizeof(region), IBV_ACCESS_LOCAL_WRITE);

	NEED(mr != NULL);
	work_queues();
	NEED(ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
	ibv_free_device_list(devices);
	return puts("opened, worked and closed") < 0;
}
