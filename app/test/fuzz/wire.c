/* SPDX-License-Identifier: BSD-3-Clause */
#include <sanitizer/asan_interface.h>

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "fuzz.h"

#define POOL_FRAMES 2047

static struct rte_mempool *pool;
static struct rte_ring *to_device;
static struct rte_ring *from_device[2];

void wire_open(void)
{
	pool = rte_pktmbuf_pool_create("wire", POOL_FRAMES, 0, 0,
				       sizeof(struct raw_frame) + RTE_PKTMBUF_HEADROOM,
				       SOCKET_ID_ANY);
	to_device = rte_ring_lookup("cable_to0");
	from_device[0] = rte_ring_lookup("cable_from0");
	from_device[1] = rte_ring_lookup("cable_from1");
	assert_true(pool != NULL && to_device != NULL && from_device[0] != NULL &&
		    from_device[1] != NULL);
}

void wire_put(const uint8_t *bytes, size_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	assert_non_null(mbuf);
	__asan_poison_memory_region(mbuf->buf_addr, mbuf->buf_len);
	char *start = rte_pktmbuf_append(mbuf, length);

	__asan_unpoison_memory_region(start, length);
	memcpy(start, bytes, length);
	assert_ok(rte_ring_enqueue(to_device, mbuf));
}

bool wire_get(struct raw_frame *frame)
{
	struct rte_mbuf *mbuf;

	if (rte_ring_dequeue(from_device[0], (void **)&mbuf) != 0 &&
	    rte_ring_dequeue(from_device[1], (void **)&mbuf) != 0)
		return false;
	frame->length = mbuf->data_len;
	assert_true(frame->length <= sizeof(frame->bytes) &&
		    mbuf->data_off + frame->length <= mbuf->buf_len);
	memcpy(frame->bytes, rte_pktmbuf_mtod(mbuf, void *), frame->length);
	rte_pktmbuf_free(mbuf);
	return true;
}

void wire_check_all_returned(void)
{
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

bool wire_is_taken(void)
{
	return rte_ring_empty(to_device);
}
