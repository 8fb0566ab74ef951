/* SPDX-License-Identifier: BSD-3-Clause */
/* WQEs and CQEs against rdma-core's <infiniband/mlx5dv.h>. */
#include <infiniband/mlx5dv.h>

#include "hca_queues.h"
#include "topics.h"

#define SAME_FIELD(ours, our_field, theirs, their_field) \
	do { \
		assert_int_equal(offsetof(struct ours, our_field), \
				 offsetof(struct theirs, their_field)); \
		assert_int_equal(sizeof((struct ours){ 0 }.our_field), \
				 sizeof((struct theirs){ 0 }.their_field)); \
	} while (0)

static void cqe_fields_are_where_rdma_core_has_them(void **state __rte_unused)
{
	assert_int_equal(sizeof(struct hw_cqe), sizeof(struct mlx5_cqe64));
	SAME_FIELD(hw_cqe, source_lid, mlx5_cqe64, slid);
	SAME_FIELD(hw_cqe, flags_source_qpn, mlx5_cqe64, flags_rqpn);
	SAME_FIELD(hw_cqe, vlan, mlx5_cqe64, vlan_info);
	SAME_FIELD(hw_cqe, user_index, mlx5_cqe64, srqn_uidx);
	SAME_FIELD(hw_cqe, immediate, mlx5_cqe64, imm_inval_pkey);
	SAME_FIELD(hw_cqe, length, mlx5_cqe64, byte_cnt);
	SAME_FIELD(hw_cqe, timestamp, mlx5_cqe64, timestamp);
	SAME_FIELD(hw_cqe, opcode_qpn, mlx5_cqe64, sop_drop_qpn);
	SAME_FIELD(hw_cqe, wqe_counter, mlx5_cqe64, wqe_counter);
	SAME_FIELD(hw_cqe, opcode_owner, mlx5_cqe64, op_own);
	SAME_FIELD(hw_cqe, error.syndrome, mlx5_err_cqe, syndrome);
	SAME_FIELD(hw_cqe, error.vendor_syndrome, mlx5_err_cqe, vendor_err_synd);
	SAME_FIELD(hw_cqe, opcode_qpn, mlx5_err_cqe, s_wqe_opcode_qpn);
	SAME_FIELD(hw_cqe, wqe_counter, mlx5_err_cqe, wqe_counter);
}

/* The test of real WQEs, below, covers the segments and the WQE opcodes. */
static void constants_are_those_of_rdma_core(void **state __rte_unused)
{
#define SYNDROME(ours, theirs) \
	assert_int_equal(HW_SYNDROME_##ours, MLX5_CQE_SYNDROME_##theirs##_ERR)
	SYNDROME(LOCAL_LENGTH, LOCAL_LENGTH);
	SYNDROME(LOCAL_QP_OPERATION, LOCAL_QP_OP);
	SYNDROME(LOCAL_PROTECTION, LOCAL_PROT);
	SYNDROME(FLUSHED, WR_FLUSH);
	SYNDROME(BIND, MW_BIND);
	SYNDROME(BAD_RESPONSE, BAD_RESP);
	SYNDROME(LOCAL_ACCESS, LOCAL_ACCESS);
	SYNDROME(REMOTE_INVALID_REQUEST, REMOTE_INVAL_REQ);
	SYNDROME(REMOTE_ACCESS, REMOTE_ACCESS);
	SYNDROME(REMOTE_OPERATION, REMOTE_OP);
	SYNDROME(RETRY_EXCEEDED, TRANSPORT_RETRY_EXC);
	SYNDROME(RNR_RETRY_EXCEEDED, RNR_RETRY_EXC);
	SYNDROME(ABORTED, REMOTE_ABORTED);
#undef SYNDROME
	assert_int_equal(HW_CQE_REQUEST, MLX5_CQE_REQ);
	assert_int_equal(HW_CQE_RECEIVE_WRITE_IMM, MLX5_CQE_RESP_WR_IMM);
	assert_int_equal(HW_CQE_RECEIVE, MLX5_CQE_RESP_SEND);
	assert_int_equal(HW_CQE_RECEIVE_IMM, MLX5_CQE_RESP_SEND_IMM);
	assert_int_equal(HW_CQE_RECEIVE_INVALIDATE, MLX5_CQE_RESP_SEND_INV);
	assert_int_equal(HW_CQE_REQUEST_ERROR, MLX5_CQE_REQ_ERR);
	assert_int_equal(HW_CQE_RECEIVE_ERROR, MLX5_CQE_RESP_ERR);
	assert_int_equal(HW_CQE_INVALID, MLX5_CQE_INVALID);
	assert_int_equal(HW_CQE_OWNER, MLX5_CQE_OWNER_MASK);
	assert_int_equal(HW_CQE_INLINE_32, MLX5_INLINE_SCATTER_32);
	assert_int_equal(HW_CQE_INLINE_64, MLX5_INLINE_SCATTER_64);
	assert_int_equal(HW_BLOCK_BYTES, MLX5_SEND_WQE_BB);
	assert_int_equal(offsetof(struct hw_qp_record, send), MLX5_SND_DBR * sizeof(uint32_t));
	assert_int_equal(offsetof(struct hw_qp_record, receive), MLX5_RCV_DBR * sizeof(uint32_t));
}

/* What rdma-core's structures and setters make of a request. Returns its bytes, less padding. */
static size_t reference_wqe(uint8_t *wqe, const struct sluice_send *request, uint32_t qpn,
			    uint16_t block)
{
	static const uint8_t opcodes[] = { MLX5_OPCODE_SEND,       MLX5_OPCODE_SEND_IMM,
					   MLX5_OPCODE_RDMA_WRITE, MLX5_OPCODE_RDMA_WRITE_IMM,
					   MLX5_OPCODE_RDMA_READ,  MLX5_OPCODE_ATOMIC_CS,
					   MLX5_OPCODE_ATOMIC_FA };
	uint8_t opcode = opcodes[request->opcode];
	bool has_imm = opcode == MLX5_OPCODE_SEND_IMM || opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
	uint8_t *at = wqe + sizeof(struct mlx5_wqe_ctrl_seg);

	if (request->opcode >= SLUICE_OP_WRITE)
		at = mempcpy(
			at,
			&(struct mlx5_wqe_raddr_seg){ .raddr = htobe64(request->remote_address),
						      .rkey = htobe32(request->rkey) },
			16);
	if (request->opcode >= SLUICE_OP_COMPARE_SWAP)
		at = mempcpy(at,
			     &(struct mlx5_wqe_atomic_seg){
				     .swap_add = htobe64(request->swap_or_add),
				     .compare = opcode == MLX5_OPCODE_ATOMIC_CS
							? htobe64(request->compare)
							: 0 },
			     16);
	struct mlx5_wqe_inl_data_seg *header = (void *)at;

	if ((request->flags & SLUICE_SEND_INLINE) != 0) {
		at += sizeof(*header);
		for (int i = 0; i < request->sge_count; i++)
			at = mempcpy(at, request->sges[i].address, request->sges[i].length);
		header->byte_count = htobe32((at - (uint8_t *)(header + 1)) | MLX5_INLINE_SEG);
	} else {
		for (int i = 0; i < request->sge_count; i++, at += sizeof(struct mlx5_wqe_data_seg))
			mlx5dv_set_data_seg((void *)at, request->sges[i].length,
					    request->sges[i].lkey,
					    (uintptr_t)request->sges[i].address);
	}
	mlx5dv_set_ctrl_seg(
		(void *)wqe, block, opcode, 0, qpn,
		(request->flags & SLUICE_SEND_SIGNALED ? MLX5_WQE_CTRL_CQ_UPDATE : 0) |
			(request->flags & SLUICE_SEND_FENCE ? MLX5_WQE_CTRL_FENCE : 0) |
			(request->flags & SLUICE_SEND_SOLICITED ? MLX5_WQE_CTRL_SOLICITED : 0),
		(at - wqe + 15) / 16, 0, has_imm ? htobe32(request->imm) : 0);
	return at - wqe;
}

/* Posts with a variable for a doorbell register, as on a card, and the device none the wiser. */
static void compare_with_reference(struct hca_qp *qp, const struct sluice_send *request, int count)
{
	uint16_t block = qp->sq.next_block;
	uint16_t posted = qp->sq.wq.posted;
	size_t ring_bytes = (qp->sq.block_mask + 1) * MLX5_SEND_WQE_BB;
	uint64_t last_control = 0;

	assert_int_equal(sluice_post_send(&qp->public, request, count), count);
	for (; count > 0; count--, request++) {
		uint8_t expected[256] __rte_aligned(64) = { 0 };
		size_t bytes = reference_wqe(expected, request, qp->public.number, block);
		const struct send_slot *slot = &qp->sq.slots[block & qp->sq.block_mask];

		for (size_t i = 0; i < bytes; i++)
			assert_int_equal(qp->sq.ring[(block * MLX5_SEND_WQE_BB + i) % ring_bytes],
					 expected[i]);
		assert_int_equal(slot->id, request->id);
		assert_int_equal(slot->opcode, request->opcode);
		assert_int_equal(slot->posted, ++posted);
		last_control = *(uint64_t *)expected;
		block += (bytes + 63) / 64;
	}
	assert_int_equal(*qp->sq.uar.doorbell, last_control);
	assert_int_equal(be32toh(*qp->sq.record), block);
	assert_int_equal(qp->sq.wq.posted, posted);
	qp->sq.wq.completed = posted;
}

static void the_driver_builds_the_wqes_that_rdma_core_would(void **state)
{
	struct fixture *f = *state;
	uint64_t doorbell;
	uint32_t record;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .send_depth = 4, .send_sges = 7 }, NULL);
	struct hca_qp *qp = hca_qp_of(f->a.qp);
	struct sluice_sge sges[7];

	fill_pattern(f->a.memory, 4096, 1);
	for (int i = 0; i < 7; i++)
		sges[i] = end_sge(&f->a, 100 * i, 8 + i);
	qp->sq.uar.doorbell = &doorbell;
	qp->sq.record = &record;
	qp->sq.next_block = UINT16_MAX - 50;
	memset(qp->sq.ring, 0xff, (qp->sq.block_mask + 1) * MLX5_SEND_WQE_BB);
	for (int opcode = SLUICE_OP_SEND; opcode <= SLUICE_OP_FETCH_ADD; opcode++) {
		for (int variant = 0; variant < 7 * (HCA_SEND_FLAGS + 1); variant++) {
			struct sluice_send request = { .opcode = opcode,
						       .sge_count = 1 + variant % 7,
						       .flags = variant / 7,
						       .imm = 0x01020304,
						       .sges = sges,
						       .remote_address = 0x1112131415161718,
						       .rkey = 0x21222324,
						       .compare = 0x3132333435363738,
						       .swap_or_add = 0x4142434445464748 };

			if (opcode >= SLUICE_OP_READ)
				request.flags &= ~SLUICE_SEND_INLINE;
			if (opcode > SLUICE_OP_READ)
				request.sge_count = 1;
			compare_with_reference(qp, &request, 1);
		}
	}
	fixture_teardown(state);
}

/* Each length, from each place about the wrap of the counters, with a long request anywhere. */
static void it_builds_them_in_bursts_too(void **state)
{
	enum { MOST = 7, LENGTHS = 31, OPCODES = SLUICE_OP_READ + 1 };
	struct fixture *f = *state;
	struct sluice_send burst[MOST];
	struct sluice_sge sges[LENGTHS];
	uint64_t doorbell, id = 0;
	uint32_t record;

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .send_depth = 8, .send_sges = 4 }, NULL);
	struct hca_qp *qp = hca_qp_of(f->a.qp);

	fill_pattern(f->a.memory, 4096, 1);
	for (int i = 0; i < LENGTHS; i++)
		sges[i] = end_sge(&f->a, 100 * i, 1 + i);
	qp->sq.uar.doorbell = &doorbell;
	qp->sq.record = &record;
	for (int variant = 0; variant < MOST * 10 * 8; variant++) {
		int count = 1 + variant % MOST, long_one = variant / MOST / 10;

		for (int i = 0; i < count; i++) {
			id++;
			burst[i] = (struct sluice_send){
				.id = id,
				.opcode = id % OPCODES,
				.sge_count = i == long_one ? 4 : 1,
				.flags = id % (HCA_SEND_FLAGS + 1),
				.imm = ~id,
				.sges = i == long_one ? &sges[8] : &sges[id % LENGTHS],
				.remote_address = id << 20,
				.rkey = id << 8,
			};
			if (burst[i].opcode == SLUICE_OP_READ)
				burst[i].flags &= ~SLUICE_SEND_INLINE;
		}
		qp->sq.next_block = -(variant / MOST % 10);
		qp->sq.wq.posted = qp->sq.wq.completed = UINT16_MAX - 2;
		memset(qp->sq.ring, 0xff, (qp->sq.block_mask + 1) * MLX5_SEND_WQE_BB);
		compare_with_reference(qp, burst, count);
	}
	fixture_teardown(state);
}

static void a_short_receive_ends_with_the_invalid_key(void **state)
{
	struct fixture *f = *state;
	struct mlx5_wqe_data_seg expected[2];

	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .recv_sges = 2 }, NULL);
	struct hca_qp *qp = hca_qp_of(f->b.qp);

	mlx5dv_set_data_seg(&expected[0], 100, sluice_mr_lkey(f->b.mr), (uintptr_t)f->b.memory + 8);
	mlx5dv_set_data_seg(&expected[1], 0, MLX5_INVALID_LKEY, 0);
	post_receive(&f->b, 1, 8, 100);
	assert_memory_equal(qp->memory.ring.address, expected, sizeof(expected));
	assert_int_equal(be32toh(((uint32_t *)qp->memory.record.address)[MLX5_RCV_DBR]), 1);
}

static void doorbell_records_have_cache_lines_to_themselves(void **state)
{
	struct fixture *f = *state;
	const uint64_t records[] = { hca_qp_of(f->a.qp)->memory.record.iova,
				     hca_qp_of(f->b.qp)->memory.record.iova,
				     hca_cq_of(f->a.cq)->memory.record.iova,
				     hca_cq_of(f->b.cq)->memory.record.iova };

	for (size_t i = 0; i < COUNT_OF(records); i++) {
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(records[i] / RTE_CACHE_LINE_SIZE,
					     records[j] / RTE_CACHE_LINE_SIZE);
	}
}

/* The software HCA runs requests in order, so only this shows a missing fence. */
static void a_bind_is_rdma_cores_and_the_next_request_is_fenced(void **state)
{
	struct fixture *f = *state;
	struct sluice_mr *mr;
	struct sluice_mw *mw;

	fixture_needs(f, SLUICE_CAP_WINDOWS);
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS }, NULL);
	assert_ok(sluice_mr_register(f->pd, f->a.memory, 64, SLUICE_ACCESS_WINDOW_BIND, &mr));
	assert_ok(sluice_mw_create(f->pd, SLUICE_WINDOW_TYPE_2, &mw));
	uint32_t key = sluice_rkey_next(sluice_mw_rkey(mw));
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	const struct {
		struct mlx5_wqe_ctrl_seg control;
		struct mlx5_wqe_umr_ctrl_seg umr;
		struct mlx5_wqe_mkey_context_seg context;
		struct mlx5_wqe_umr_klm_seg list[4];
		struct mlx5_wqe_ctrl_seg later[2][HW_SEGMENTS_PER_BLOCK];
	} *ring = (const void *)hca_qp_of(f->a.qp)->sq.ring;

	post_one(f->a.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_BIND,
				       .remote_address = (uintptr_t)f->a.memory,
				       .rkey = key,
				       .bind = { mw, mr, 64, SLUICE_ACCESS_REMOTE_READ } });
	for (int i = 0; i < 2; i++) {
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, i, &sge));
		expect_completion(f, f->a.cq, i, SLUICE_SUCCESS);
	}
	assert_int_equal(be32toh(ring->control.opmod_idx_opcode), MLX5_OPCODE_UMR);
	assert_int_equal(ring->umr.flags, MLX5_WQE_UMR_CTRL_FLAG_INLINE |
						  MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET |
						  MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE);
	assert_true(be64toh(ring->umr.mkey_mask) & MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN);
	assert_int_equal(be32toh(ring->context.qpn_mkey),
			 sluice_qp_number(f->a.qp) << 8 | (key & 0xff));
	assert_int_equal(ring->context.access_flags,
			 MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ);
	assert_int_equal(be32toh(ring->list[0].mkey), sluice_mr_lkey(mr));
	assert_int_equal(ring->later[0]->fm_ce_se,
			 MLX5_WQE_CTRL_CQ_UPDATE | MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE);
	assert_int_equal(ring->later[1]->fm_ce_se, MLX5_WQE_CTRL_CQ_UPDATE);
	assert_ok(sluice_mw_destroy(mw));
	assert_ok(sluice_mr_deregister(mr));
}

static void a_dc_request_has_rdma_cores_address_vector(void **state)
{
	const uint64_t key = UINT64_C(0x0123456789abcdef);
	struct fixture *f = *state;
	struct sluice_endpoint target;
	struct sluice_ah *peer;

	end_destroy(&f->a);
	end_create(f, &f->a, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	assert_ok(sluice_qp_endpoint(f->b.qp, &target));
	assert_ok(sluice_dc_peer_create(f->a.qp, &target, key, &peer));
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_send write = fixture_request(f, SLUICE_OP_WRITE, 1, &sge);
	const struct {
		struct mlx5_wqe_ctrl_seg control;
		struct mlx5_wqe_av vector;
		struct mlx5_wqe_raddr_seg remote;
		struct mlx5_wqe_data_seg data;
	} *wqe = (const void *)hca_qp_of(f->a.qp)->sq.ring;

	write.dc_peer = peer;
	post_one(f->a.qp, write);
	assert_int_equal(be32toh(wqe->control.qpn_ds) & UINT8_MAX, sizeof(*wqe) / HW_SEGMENT_BYTES);
	assert_int_equal(be64toh(wqe->vector.key.dc_key), key);
	assert_int_equal(be32toh(wqe->vector.dqp_dct), target.qpn | MLX5_EXTENDED_UD_AV);
	assert_memory_equal(wqe->vector.rmac, target.mac, sizeof(target.mac));
	assert_memory_equal(wqe->vector.rgid, &target.gid, sizeof(target.gid));
	assert_int_equal(be32toh(wqe->remote.rkey), write.rkey);
	assert_int_equal(be32toh(wqe->data.lkey), sge.lkey);
	assert_ok(sluice_ah_destroy(peer));
}

int test_layouts(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(cqe_fields_are_where_rdma_core_has_them),
		FIXTURE_TEST(constants_are_those_of_rdma_core),
		FIXTURE_TEST(the_driver_builds_the_wqes_that_rdma_core_would),
		FIXTURE_TEST(it_builds_them_in_bursts_too),
		FIXTURE_TEST(a_bind_is_rdma_cores_and_the_next_request_is_fenced),
		FIXTURE_TEST(a_dc_request_has_rdma_cores_address_vector),
		FIXTURE_TEST(a_short_receive_ends_with_the_invalid_key),
		FIXTURE_TEST(doorbell_records_have_cache_lines_to_themselves),
	};

	return FIXTURE_RUN("layouts", tests);
}
