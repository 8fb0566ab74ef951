/* SPDX-License-Identifier: BSD-3-Clause */
/* The PD's local DMA lkey. */
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "topics.h"

static struct sluice_sge sge_of(const struct fixture *f, const struct rte_mbuf *mbuf)
{
	return (struct sluice_sge){ rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len,
				    sluice_pd_lkey(f->pd) };
}

static void mbufs_are_sent_and_received_as_they_are(void **state)
{
	struct fixture *f = *state;
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"dma_key", 3, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	struct rte_mbuf *mbufs[3] = { NULL };
	struct sluice_sge sges[3];

	assert_non_null(pool);
	assert_ok(rte_pktmbuf_alloc_bulk(pool, mbufs, 3));
	fixture_pair(f, NULL, &(struct sluice_qp_attr){ .send_sges = 2 }, NULL);
	for (int i = 0; i < 3; i++) {
		uint16_t length = i < 2 ? 700 : 1400;

		fill_pattern((uint8_t *)rte_pktmbuf_append(mbufs[i], length), length, i);
		sges[i] = sge_of(f, mbufs[i]);
	}
	assert_int_equal(sluice_post_recv(f->b.qp,
					  &(struct sluice_recv){ .sges = &sges[2], .sge_count = 1 },
					  1),
			 1);
	post_one(f->a.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_SEND, .sges = sges, .sge_count = 2 });
	assert_int_equal(expect_completion(f, f->b.cq, 0, SLUICE_SUCCESS).length, 1400);
	assert_memory_equal(sges[2].address, sges[0].address, 700);
	assert_memory_equal((uint8_t *)sges[2].address + 700, sges[1].address, 700);
	end_destroy(&f->a);
	rte_mempool_free(pool);
}

static void it_is_no_rkey_and_no_other_pds_lkey(void **state)
{
	static const uint8_t opcodes[] = { SLUICE_OP_WRITE, SLUICE_OP_READ, SLUICE_OP_FETCH_ADD };
	struct fixture *f = *state;
	uint8_t *memory = rte_zmalloc(NULL, 8, 8);
	struct sluice_pd *pd;

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		struct sluice_sge sge = end_sge(&f->a, 0, 8);
		struct sluice_send request = fixture_request(f, opcodes[i], i, &sge);

		fill_pattern(f->a.memory, 8, 1);
		request.remote_address = (uintptr_t)memory;
		request.rkey = sluice_pd_lkey(f->pd);
		request.swap_or_add = 1;
		post_one(f->a.qp, request);
		expect_completion(f, f->a.cq, i, SLUICE_REMOTE_ACCESS_ERROR);
		assert_true(is_zero(memory, 8));
		fixture_pair(f, NULL, NULL, NULL);
	}
	assert_ok(sluice_pd_create(f->device, &pd));
	struct sluice_sge sge = { memory, 8, sluice_pd_lkey(pd) };

	post_one(f->a.qp, fixture_request(f, SLUICE_OP_SEND, 1, &sge));
	expect_completion(f, f->a.cq, 1, SLUICE_LOCAL_PROTECTION_ERROR);
	assert_ok(sluice_pd_destroy(pd));
	rte_free(memory);
}

int test_dma_key(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(mbufs_are_sent_and_received_as_they_are),
		FIXTURE_TEST(it_is_no_rkey_and_no_other_pds_lkey),
	};

	return FIXTURE_RUN("dma_key", tests);
}
