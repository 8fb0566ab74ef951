/* SPDX-License-Identifier: BSD-3-Clause */
/* What is not covered says so. */
#include <dlfcn.h>

#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>

#include "ends.h"

#define assert_gives(call, result) \
	do { \
		errno = 0; \
		assert_int_equal((intptr_t)(call), result); \
		assert_int_equal(errno, EOPNOTSUPP); \
	} while (0)

static struct end end;

static int open_end(void **state)
{
	(void)state;
	end_open(&end);
	return 0;
}

static void *find(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);

	assert_non_null(function);
	return function;
}

static void each_function_that_is_left_out(void **state)
{
	(void)state;
#define CALL(type, name) ((type(*)(void))find(#name))()
#define GIVES_NULL(name) assert_gives(CALL(void *, name), 0);
#define GIVES_ERRNO(name) assert_gives(CALL(int, name), EOPNOTSUPP);
#define GIVES_MINUS_ONE(name) assert_gives(CALL(long, name), -1);
#define GIVES_NOTHING(name) assert_gives((CALL(void, name), 0), 0);
#include "unsupported.def"
	assert_gives(((void *(*)(int *))dlvsym(RTLD_DEFAULT, "ibv_get_device_list", "IBVERBS_1.0"))(
			     NULL),
		     0);
}

static void each_kind_of_object_that_is_left_out(void **state)
{
	struct ibv_qp_init_attr raw = { .send_cq = end.cq,
					.recv_cq = end.cq,
					.qp_type = IBV_QPT_RAW_PACKET };
	struct ibv_srq_init_attr_ex tags = { .comp_mask = IBV_SRQ_INIT_ATTR_TYPE,
					     .srq_type = IBV_SRQT_TM };
	struct ibv_cq_init_attr_ex flow_tags = { .cqe = 1, .wc_flags = IBV_WC_EX_WITH_FLOW_TAG };
	struct rdma_cm_id *id;

	(void)state;
	assert_gives(ibv_create_qp(end.pd, &raw), 0);
	assert_gives(ibv_create_srq_ex(end.context, &tags), 0);
	assert_gives(ibv_create_cq_ex(end.context, &flow_tags), 0);
	assert_gives(ibv_reg_mr(end.pd, end.memory, 8, IBV_ACCESS_ON_DEMAND), 0);
	assert_gives(ibv_alloc_null_mr(end.pd), 0);
	assert_gives(ibv_alloc_dm(end.context, &(struct ibv_alloc_dm_attr){ .length = 8 }), 0);
	assert_gives(ibv_create_wq(end.context, &(struct ibv_wq_init_attr){ 0 }), 0);
	assert_gives(ibv_create_flow(end.qp, &(struct ibv_flow_attr){ 0 }), 0);
	assert_gives(ibv_create_counters(end.context, &(struct ibv_counters_init_attr){ 0 }), 0);
	assert_gives(ibv_open_qp(end.context, &(struct ibv_qp_open_attr){ 0 }), 0);
	assert_gives(ibv_modify_qp(end.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_SQD },
				   IBV_QP_STATE),
		     EOPNOTSUPP);
	assert_gives(rdma_create_id(NULL, &id, NULL, RDMA_PS_IB), -1);
	assert_int_equal(ibv_modify_cq(end.cq, &(struct ibv_modify_cq_attr){ 0 }), EOPNOTSUPP);
	assert_int_equal(ibv_advise_mr(end.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, NULL, 0),
			 EOPNOTSUPP);
}

static void vendors_libraries_load_and_leave_the_device_alone(void **state)
{
	struct efadv_device_attr efa;

	(void)state;
	assert_false(mlx5dv_is_supported(end.context->device));
	assert_gives(mlx5dv_open_device(end.context->device, &(struct mlx5dv_context_attr){ 0 }),
		     0);
	assert_int_equal(mlx5dv_query_device(end.context, &(struct mlx5dv_context){ 0 }),
			 EOPNOTSUPP);
	assert_int_equal(efadv_query_device(end.context, &efa, sizeof(efa)), EOPNOTSUPP);
}

int test_unsupported(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_function_that_is_left_out),
		cmocka_unit_test(each_kind_of_object_that_is_left_out),
		cmocka_unit_test(vendors_libraries_load_and_leave_the_device_alone),
	};

	return cmocka_run_group_tests_name("unsupported", tests, open_end, NULL);
}
