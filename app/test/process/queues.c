/* SPDX-License-Identifier: BSD-3-Clause */
/* Nothing of a fixed size runs out before the device's own limits do. */
#include <rte_common.h>

#include "fixture.h"
#include "stock.h"

#define MIB ((size_t)1 << 20)
#define HEAP_ARGUMENT "-m64"
#define DEEP_QPS 100
#define DEEP 32768 /* which takes 2 MiB */
/* More than an event queue holds. */
#define CROWD 9000

static void deep_queues_outgrow_the_heap_untouched_and_are_given_back(void **state)
{
	struct fixture *f = *state;

	/* With a CQ of fixed depth, since a default one would grow with the QPs. */
	fixture_pair(f, &(struct sluice_cq_attr){ .depth = 4 }, NULL, NULL);
	struct sluice_qp_attr attr = { .send_cq = f->a.cq, .send_depth = DEEP };
	struct sluice_sge sge = end_sge(&f->a, 0, 8);
	struct sluice_qp *qps[DEEP_QPS];
	size_t resident = stock_of(STOCK_PRIVATE_RESIDENT) + stock_of(STOCK_SHARED_RESIDENT);
	size_t mapped = stock_of(STOCK_MAPPED_BYTES);
	size_t of_dpdk = stock_of(STOCK_DPDK_HEAP);

	for (size_t i = 0; i < DEEP_QPS; i++)
		assert_ok(sluice_qp_create(f->pd, &attr, &qps[i]));
	assert_int_equal(stock_of(STOCK_DPDK_HEAP), of_dpdk);
	assert_true(stock_of(STOCK_PRIVATE_RESIDENT) + stock_of(STOCK_SHARED_RESIDENT) <=
		    resident + DEEP_QPS * MIB);
	end_destroy(&f->b);
	end_create(f, &f->b, NULL, NULL);
	qps_connect(qps[DEEP_QPS - 1], f->b.qp, NULL);
	fill_pattern(f->a.memory, 8, 1);
	post_one(qps[DEEP_QPS - 1], fixture_request(f, SLUICE_OP_WRITE, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	assert_memory_equal(f->a.memory, f->b.memory, 8);
	for (size_t i = 0; i < DEEP_QPS; i++)
		assert_ok(sluice_qp_destroy(qps[i]));
	assert_true(stock_of(STOCK_MAPPED_BYTES) <= mapped + DEEP_QPS * MIB);
}

static void the_deepest_cq_can_be_made(void **state)
{
	struct fixture *f = *state;
	struct sluice_cq *cq;

	assert_ok(sluice_cq_create(f->device,
				   &(struct sluice_cq_attr){ .depth = f->attr.max_cq_depth }, &cq));
	assert_ok(sluice_cq_destroy(cq));
}

/* All fire before the program looks. */
static void every_cq_of_a_crowd_fires(void **state)
{
	static struct sluice_cq *cqs[CROWD], *fired[CROWD];
	static struct sluice_qp *qps[CROWD];
	struct fixture *f = *state;
	struct sluice_cq_attr attr = { .depth = 2 };
	struct sluice_endpoint self;
	int count = 0;

	assert_ok(sluice_notifier_create(f->device, 0, &attr.notifier));
	for (size_t i = 0; i < CROWD; i++) {
		assert_ok(sluice_cq_create(f->device, &attr, &cqs[i]));
		assert_ok(sluice_qp_create(f->pd,
					   &(struct sluice_qp_attr){ .send_cq = cqs[i],
								     .send_depth = 1,
								     .recv_depth = 1 },
					   &qps[i]));
		assert_ok(sluice_qp_endpoint(qps[i], &self));
		assert_ok(sluice_qp_connect(qps[i], &self, NULL));
		assert_ok(sluice_cq_arm(cqs[i], 0));
	}
	for (size_t i = 0; i < CROWD; i++) {
		post_one(qps[i], (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						       .flags = SLUICE_SEND_SIGNALED });
		sluice_device_progress(f->device, 0);
	}
	for (uint64_t started = now_ms(); count < CROWD; fixture_wait(f, started)) {
		int taken = sluice_notifier_poll(attr.notifier, fired, CROWD);

		assert_true(taken >= 0);
		count += taken;
	}
	assert_int_equal(count, CROWD);
	for (size_t i = 0; i < CROWD; i++) {
		assert_ok(sluice_qp_destroy(qps[i]));
		assert_ok(sluice_cq_destroy(cqs[i]));
	}
	assert_ok(sluice_notifier_destroy(attr.notifier));
}

static int test_queues(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(deep_queues_outgrow_the_heap_untouched_and_are_given_back),
		FIXTURE_TEST(the_deepest_cq_can_be_made),
		FIXTURE_TEST(every_cq_of_a_crowd_fires),
	};

	return FIXTURE_RUN("queues", tests);
}

/* With an EAL of the program's own, whose heap is small. */
int main(int argc __rte_unused, char **argv)
{
	static const struct topic topics[] = { { "queues", test_queues } };
	const char *arguments[] = { argv[0],
				    "--no-huge",
				    HEAP_ARGUMENT,
				    "--no-shconf",
				    "--no-pci",
				    "--no-telemetry",
				    "--log-level=lib.*:warning",
				    "--",
				    NULL };

	return fixture_main(COUNT_OF(arguments) - 1, (char **)arguments, topics, COUNT_OF(topics));
}
