/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program may do to a thread that is inside a call: cancel it, or fork beside it. */
#include <pthread.h>

#include "ends.h"

#define ROUNDS 10

static struct end end;
static int rounds_done;

static void *work_though_cancelled(void *unused)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end.qp);

	pthread_cancel(pthread_self());
	for (; rounds_done < ROUNDS; rounds_done++) {
		assert_ok(ibv_req_notify_cq(end.cq, 0));
		end_check_traffic(&end, rounds_done);
		ibv_wr_start(qp);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, end.peer.rkey, end.peer.address);
		assert_ok(ibv_wr_complete(qp));
		assert_ok(await_completion(end.cq).status);
	}
	pthread_testcancel();
	return unused;
}

/* Waking the peer takes a system call, at which a thread would end with the device in its hands. */
static void posting_and_polling_are_no_cancellation_points(void **state)
{
	struct child peer = child_start(sleep_until_told);
	pthread_t thread;
	void *result;

	(void)state;
	end_meet(&end, peer.socket, 0);
	assert_ok(pthread_create(&thread, NULL, work_though_cancelled, NULL));
	assert_ok(pthread_join(thread, &result));
	assert_ptr_equal(result, PTHREAD_CANCELED);
	assert_int_equal(rounds_done, ROUNDS);
	end_check_traffic(&end, 1);
	child_finish(&peer);
	end_close(&end);
}

static void *destroy_cq(void *cq)
{
	assert_ok(ibv_destroy_cq(cq));
	return NULL;
}

static void do_nothing(int socket)
{
	(void)socket;
}

static void a_fork_does_not_wait_for_an_acknowledgement(void **state)
{
	struct end other;
	struct ibv_cq *cq;
	pthread_t thread;
	void *context;

	(void)state;
	ends_pair(&end, &other);
	assert_ok(ibv_req_notify_cq(end.cq, 0));
	assert_ok(end_post(&end, IBV_WR_RDMA_WRITE, 8));
	assert_ok(ibv_get_cq_event(end.channel, &cq, &context));
	assert_ok(ibv_req_notify_cq(end.cq, 0));
	assert_ok(end_post(&end, IBV_WR_RDMA_WRITE, 8));
	assert_true(is_readable(end.channel->fd, DEADLINE_MS));
	assert_ok(ibv_destroy_qp(end.qp));
	assert_ok(pthread_create(&thread, NULL, destroy_cq, cq));
	/* It drops the second event, and then waits for the first. */
	while (is_readable(end.channel->fd, 0))
		usleep(1000);
	struct child child = child_start(do_nothing);

	child_finish(&child);
	assert_int_equal(pthread_tryjoin_np(thread, NULL), EBUSY);
	ibv_ack_cq_events(cq, 1);
	assert_ok(pthread_join(thread, NULL));
	end_close(&end);
	end_close(&other);
}

int test_threads(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(posting_and_polling_are_no_cancellation_points),
		cmocka_unit_test(a_fork_does_not_wait_for_an_acknowledgement),
	};

	return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
