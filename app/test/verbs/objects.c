/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma-core's own suite leaves out, within one process. */
#include <fcntl.h>
#include <sys/mman.h>

#include "../addresses.h"
#include "ends.h"

static struct end a, b;

static int pair(void **state)
{
	(void)state;
	ends_pair(&a, &b);
	return 0;
}

static int part(void **state)
{
	(void)state;
	end_close(&a);
	end_close(&b);
	return 0;
}

static void write_to(uint8_t *memory, uint64_t iova, uint8_t value)
{
	struct ibv_mr *mr = ibv_reg_mr_iova(b.pd, memory, 3000, iova, EVERY_RIGHT);

	assert_non_null(mr);
	a.peer = (struct card){ .address = iova, .rkey = mr->rkey };
	memset(a.memory, value, 3000);
	assert_ok(end_operate(&a, IBV_WR_RDMA_WRITE, 3000));
	assert_memory_equal(memory, a.memory, 3000);
	assert_ok(ibv_dereg_mr(mr));
}

static void any_memory_can_be_registered(void **state)
{
	uint8_t stack[3000], last;
	FILE *file = tmpfile();

	(void)state;
	write_to(stack, (uintptr_t)stack, 1);
	assert_ok(ftruncate(fileno(file), 4096));
	uint8_t *mapping = mmap(secluded_address(4096), 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
				fileno(file), 0);

	write_to(mapping, 0, 2);
	assert_int_equal(pread(fileno(file), &last, 1, 2999), 1);
	assert_int_equal(last, 2);
	assert_ok(munmap(mapping, 4096));
	assert_null(ibv_reg_mr(b.pd, mapping, 4096, EVERY_RIGHT));
	assert_int_equal(errno, EFAULT);
	assert_ok(fclose(file));
}

static void a_peer_keeps_its_key_when_only_its_rights_change(void **state)
{
	const int flags = IBV_REREG_MR_CHANGE_ACCESS;

	(void)state;
	assert_int_equal(ibv_rereg_mr(b.mr, flags, NULL, NULL, 0, IBV_ACCESS_REMOTE_WRITE),
			 IBV_REREG_MR_ERR_INPUT);
	assert_ok(ibv_rereg_mr(b.mr, flags, NULL, NULL, 0, EVERY_RIGHT & ~IBV_ACCESS_REMOTE_WRITE));
	assert_ok(end_operate(&a, IBV_WR_RDMA_READ, 8));
	assert_ok(ibv_rereg_mr(b.mr, flags, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ));
	a.peer.rkey = b.mr->rkey;
	assert_ok(end_operate(&a, IBV_WR_RDMA_READ, 8));
	assert_int_equal(end_operate(&a, IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
}

static void a_cq_does_not_shrink_below_what_has_been_sent(void **state)
{
	enum { POSTED = 6 };
	const char *device = getenv("SLUICE_RUN_DEVICE");

	(void)state;
	if (device != NULL && strncmp(device, "soft", strlen("soft")) != 0) {
		print_message("a card completes requests in its own time\n");
		skip();
	}
	for (int round = 0; round < 200; round++) {
		for (int i = 0; i < POSTED; i++)
			assert_ok(end_post(&a, IBV_WR_RDMA_WRITE, 8));
		assert_int_equal(ibv_resize_cq(a.cq, 1), EINVAL);
		for (int i = 0; i < POSTED; i++)
			assert_ok(await_completion(a.cq).status);
	}
	assert_ok(ibv_resize_cq(a.cq, 1));
}

static void a_channel_is_readable_exactly_while_it_has_an_event(void **state)
{
	struct ibv_cq *cq;
	void *context;

	(void)state;
	assert_ok(fcntl(a.channel->fd, F_SETFL, O_NONBLOCK));
	assert_ok(ibv_req_notify_cq(b.cq, 0));
	assert_ok(ibv_req_notify_cq(a.cq, 0));
	assert_int_equal(ibv_get_cq_event(a.channel, &cq, &context), -1);
	assert_int_equal(errno, EAGAIN);
	assert_ok(end_post(&a, IBV_WR_RDMA_WRITE, 8));
	assert_true(is_readable(a.channel->fd, DEADLINE_MS));
	assert_ok(ibv_get_cq_event(a.channel, &cq, &context));
	assert_ptr_equal(context, &a);
	ibv_ack_cq_events(cq, 1);
	/* The completion that is still waiting has had its event. */
	assert_ok(ibv_req_notify_cq(a.cq, 0));
	assert_false(is_readable(a.channel->fd, 100) || is_readable(b.channel->fd, 0));
	assert_ok(await_completion(cq).status);

	/* An event that is never taken goes with its CQ. */
	assert_ok(end_post(&a, IBV_WR_RDMA_WRITE, 8));
	assert_true(is_readable(a.channel->fd, DEADLINE_MS));
	assert_int_equal(ibv_destroy_comp_channel(a.channel), EBUSY);
	assert_ok(ibv_destroy_qp(a.qp));
	assert_ok(ibv_destroy_cq(a.cq));
	assert_false(is_readable(a.channel->fd, 0));
}

static void an_asynchronous_event_comes_to_its_own_context(void **state)
{
	struct ibv_async_event event;

	(void)state;
	a.peer.address += END_BYTES;
	assert_int_equal(end_operate(&a, IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
	assert_true(is_readable(b.context->async_fd, DEADLINE_MS));
	assert_ok(ibv_get_async_event(b.context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	assert_ptr_equal(event.element.qp, b.qp);
	ibv_ack_async_event(&event);
	assert_ok(ibv_destroy_qp(b.qp));
}

static void a_list_stops_at_its_first_bad_request(void **state)
{
	struct ibv_send_wr list[40], *bad = NULL;

	(void)state;
	for (int i = 0; i < 40; i++)
		list[i] = (struct ibv_send_wr){ .wr_id = i,
						.next = i < 39 ? &list[i + 1] : NULL,
						.opcode = IBV_WR_RDMA_WRITE,
						.send_flags = IBV_SEND_SIGNALED };
	list[2].opcode = IBV_WR_TSO;
	assert_int_equal(ibv_post_send(a.qp, list, &bad), EOPNOTSUPP);
	assert_ptr_equal(bad, &list[2]);
	assert_int_equal(ibv_post_send(a.qp, &list[3], &bad), ENOMEM);
	for (uint64_t id = 0; id < bad->wr_id; id += 1 + (id == 1))
		assert_int_equal(await_completion(a.cq).wr_id, id);
}

static void add_inline_write(struct ibv_qp_ex *qp, uint64_t id, size_t bytes)
{
	uint8_t data[2048];

	memset(data, (int)id, sizeof(data));
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, a.peer.rkey, a.peer.address + id * 8);
	ibv_wr_set_inline_data(qp, data, bytes);
}

static void a_batch_is_posted_whole_or_not_at_all(void **state)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

	(void)state;
	ibv_wr_start(qp);
	add_inline_write(qp, 1, 8);
	add_inline_write(qp, 2, 2048);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	ibv_wr_start(qp);
	for (int i = 0; i < 1000; i++)
		add_inline_write(qp, 1, 8);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);
	ibv_wr_start(qp);
	add_inline_write(qp, 3, 8);
	add_inline_write(qp, 4, 8);
	assert_ok(ibv_wr_complete(qp));
	assert_int_equal(await_completion(a.cq).wr_id, 3);
	assert_int_equal(await_completion(a.cq).wr_id, 4);
	for (int i = 0; i < 48; i++)
		assert_int_equal(b.memory[i], i / 8 == 3 || i / 8 == 4 ? i / 8 : 0);
}

static void a_transition_is_held_to_its_mask(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET, .port_num = 1 };
	const int needed = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;

	(void)state;
	assert_ok(ibv_modify_qp(a.qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_INIT;
	assert_int_equal(ibv_modify_qp(a.qp, &attr, needed & ~IBV_QP_PORT), EINVAL);
	assert_int_equal(ibv_modify_qp(a.qp, &attr, needed | IBV_QP_QKEY), EINVAL);
	assert_ok(ibv_modify_qp(a.qp, &attr, needed));
	assert_int_equal(end_post(&a, IBV_WR_RDMA_WRITE, 8), EINVAL);
}

/* perftest gives both halves an RC QP's masks. */
static void an_xrc_qp_passes_over_its_other_halfs_attributes(void **state)
{
	struct ibv_xrcd *xrcd = ibv_open_xrcd(
		b.context, &(struct ibv_xrcd_init_attr){ .comp_mask = IBV_XRCD_INIT_ATTR_FD |
								      IBV_XRCD_INIT_ATTR_OFLAGS,
							 .fd = -1,
							 .oflags = O_CREAT });

	(void)state;
	assert_non_null(xrcd);
	a.qp = ibv_create_qp(
		a.pd, &(struct ibv_qp_init_attr){ .send_cq = a.cq, .qp_type = IBV_QPT_XRC_SEND });
	b.qp = ibv_create_qp_ex(b.context,
				&(struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
							       .comp_mask = IBV_QP_INIT_ATTR_XRCD,
							       .xrcd = xrcd });
	assert_true(a.qp != NULL && b.qp != NULL);
	end_connect(&a, &b.own, 14);
	end_connect(&b, &a.own, 14);
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, pair, part)

int test_objects(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(any_memory_can_be_registered),
		PAIR_TEST(a_peer_keeps_its_key_when_only_its_rights_change),
		PAIR_TEST(a_cq_does_not_shrink_below_what_has_been_sent),
		PAIR_TEST(a_channel_is_readable_exactly_while_it_has_an_event),
		PAIR_TEST(an_asynchronous_event_comes_to_its_own_context),
		PAIR_TEST(a_list_stops_at_its_first_bad_request),
		PAIR_TEST(a_batch_is_posted_whole_or_not_at_all),
		PAIR_TEST(a_transition_is_held_to_its_mask),
		PAIR_TEST(an_xrc_qp_passes_over_its_other_halfs_attributes),
	};

	return cmocka_run_group_tests_name("objects", tests, NULL, NULL);
}
