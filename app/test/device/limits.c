/* SPDX-License-Identifier: BSD-3-Clause */
/* One object more than a device holds is refused, and the device goes on working. */
#include "table.h"
#include "topics.h"

#define SMALL_TABLE 24
#define MOST_OBJECTS (1u << 16)

bool __real_soft_table_init(struct soft_table *table, uint32_t first, uint32_t end);
bool __wrap_soft_table_init(struct soft_table *table, uint32_t first, uint32_t end);

enum kind { PD, REGION, CQ, QP, SRQ, XRCD, KINDS };

static struct fixture fixture;
static bool shrinks_tables;
static union object {
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_srq *srq;
	struct sluice_xrcd *xrcd;
} objects[MOST_OBJECTS + 1];

/* Full tables of every kind would take gigabytes. */
bool __wrap_soft_table_init(struct soft_table *table, uint32_t first, uint32_t end)
{
	return __real_soft_table_init(
		table, first, shrinks_tables && end >= MOST_OBJECTS ? first + SMALL_TABLE : end);
}

static int make(enum kind kind, union object *object)
{
	switch (kind) {
	case PD:
		return sluice_pd_create(fixture.device, &object->pd);
	case REGION:
		return sluice_mr_register(fixture.pd, fixture.a.memory, 8, 0, &object->mr);
	case CQ:
		return sluice_cq_create(fixture.device, NULL, &object->cq);
	case QP:
		return sluice_qp_create(fixture.pd,
					&(struct sluice_qp_attr){ .send_cq = fixture.a.cq,
								  .send_depth = 1,
								  .recv_depth = 1 },
					&object->qp);
	case SRQ:
		return sluice_srq_create(fixture.pd, NULL, &object->srq);
	default:
		return sluice_xrcd_create(fixture.device, &object->xrcd);
	}
}

static int destroy(enum kind kind, union object object)
{
	switch (kind) {
	case PD:
		return sluice_pd_destroy(object.pd);
	case REGION:
		return sluice_mr_deregister(object.mr);
	case CQ:
		return sluice_cq_destroy(object.cq);
	case QP:
		return sluice_qp_destroy(object.qp);
	case SRQ:
		return sluice_srq_destroy(object.srq);
	default:
		return sluice_xrcd_destroy(object.xrcd);
	}
}

/* Gives how many there was room for. */
static uint32_t fill_and_empty(enum kind kind)
{
	struct sluice_sge sge = end_sge(&fixture.a, 0, 8);
	uint32_t count = 0;
	int error;

	while ((error = make(kind, &objects[count])) == 0)
		assert_true(++count <= MOST_OBJECTS);
	assert_refused(error, ENOMEM, "over its limit");
	post_one(fixture.a.qp, fixture_request(&fixture, SLUICE_OP_WRITE, 1, &sge));
	expect_completion(&fixture, fixture.a.cq, 1, SLUICE_SUCCESS);
	assert_ok(destroy(kind, objects[0]));
	assert_ok(make(kind, &objects[0]));
	for (uint32_t i = 0; i < count; i++)
		assert_ok(destroy(kind, objects[i]));
	return count;
}

static int open_device(void **state)
{
	shrinks_tables = *state != NULL;
	fixture_open(&fixture, "");
	shrinks_tables = false;
	fixture_pair(&fixture, NULL, NULL, NULL);
	return 0;
}

static int close_device(void **state)
{
	(void)state;
	fixture_close(&fixture);
	return 0;
}

static void each_kind_is_refused_when_its_table_is_full(void **state)
{
	(void)state;
	for (enum kind kind = PD; kind < KINDS; kind++) {
		uint32_t count = fill_and_empty(kind);

		assert_in_range(count, SMALL_TABLE / 2, SMALL_TABLE);
		assert_int_equal(fill_and_empty(kind), count);
	}
}

static void a_whole_table_holds_all_that_is_advertised(void **state)
{
	(void)state;
	assert_true(fill_and_empty(XRCD) >= fixture.attr.max_xrcds);
}

static void an_address_too_many_is_refused(void **state)
{
	char text[32];

	(void)state;
	for (uint32_t index = 1; index < fixture.attr.max_addresses; index++) {
		(void)snprintf(text, sizeof(text), "192.0.2.%u", index);
		assert_int_equal(sluice_address_add(fixture.device, text), index);
	}
	assert_refused(sluice_address_add(fixture.device, "192.0.2.200"), ENOSPC, "32 addresses");
}

static void too_many_reads_in_flight_are_refused(void **state)
{
	struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_INITIATOR_DEPTH,
		.initiator_depth = fixture.attr.max_initiator_depth + 1,
		.responder_depth = fixture.attr.max_responder_depth + 1,
	};
	struct sluice_endpoint peer;

	(void)state;
	assert_ok(sluice_qp_endpoint(fixture.b.qp, &peer));
	assert_ok(sluice_qp_modify(fixture.a.qp, SLUICE_QP_RESET, NULL));
	assert_refused(sluice_qp_connect(fixture.a.qp, &peer, &params), EINVAL, "initiator_depth");
	params.mask = SLUICE_QP_PARAM_RESPONDER_DEPTH;
	assert_refused(sluice_qp_connect(fixture.a.qp, &peer, &params), EINVAL, "responder_depth");
}

int test_limits(void)
{
#define LIMIT_TEST(test, small) \
	cmocka_unit_test_prestate_setup_teardown(test, open_device, close_device, small)
	const struct CMUnitTest tests[] = {
		LIMIT_TEST(each_kind_is_refused_when_its_table_is_full, &shrinks_tables),
		LIMIT_TEST(a_whole_table_holds_all_that_is_advertised, NULL),
		LIMIT_TEST(an_address_too_many_is_refused, NULL),
		LIMIT_TEST(too_many_reads_in_flight_are_refused, NULL),
	};

	return cmocka_run_group_tests_name("limits", tests, NULL, NULL);
}
