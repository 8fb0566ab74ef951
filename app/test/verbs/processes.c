/* SPDX-License-Identifier: BSD-3-Clause */
/* Several processes: progress without polling, idleness, fork() and death. */
#include <pthread.h>

#include "ends.h"

#define FORKS 5
#define IDLE_MS 1500
#define WINDOW_MS 500

static void await_byte(const struct end *end, uint8_t value)
{
	uint64_t deadline = now_ms() + DEADLINE_MS;

	while (__atomic_load_n(end->memory, __ATOMIC_ACQUIRE) != value)
		assert_true(now_ms() < deadline);
}

/* It never polls, so even its own WRITEs need the progress thread. */
static void echo_by_spinning(int socket)
{
	struct end end;
	char nothing;

	end_meet(&end, socket, 0);
	for (uint8_t value = 1; value < 20; value += 2) {
		await_byte(&end, value);
		end.memory[0] = value + 1;
		assert_ok(end_post(&end, IBV_WR_RDMA_WRITE, 1));
	}
	assert_int_equal(read(socket, &nothing, 1), 0);
}

static void operations_advance_while_a_program_sleeps_or_spins(void **state)
{
	struct child sleeper = child_start(sleep_until_told);
	struct end end;

	(void)state;
	end_meet(&end, sleeper.socket, 0);
	end_check_traffic(&end, 1);
	child_finish(&sleeper);
	end_close(&end);

	struct child spinner = child_start(echo_by_spinning);

	end_meet(&end, spinner.socket, 0);
	for (uint8_t value = 1; value < 20; value += 2) {
		end.memory[0] = value;
		assert_ok(end_operate(&end, IBV_WR_RDMA_WRITE, 1));
		await_byte(&end, value + 1);
	}
	child_finish(&spinner);
	end_close(&end);
}

static void an_idle_program_uses_under_two_percent_of_a_core(void **state)
{
	struct child peer = child_start(sleep_until_told);
	struct rdma_cm_id *listener;
	struct ibv_wc wc;
	struct end end;

	(void)state;
	end_meet(&end, peer.socket, 0);
	assert_ok(rdma_create_id(NULL, &listener, NULL, RDMA_PS_TCP));
	assert_ok(rdma_listen(listener, 0));
	end_check_traffic(&end, 2);
	uint64_t before = cpu_us();

	assert_ok(ibv_req_notify_cq(end.cq, 0));
	assert_false(is_readable(end.channel->fd, IDLE_MS / 2));
	for (int i = 0; i < IDLE_MS / 2 / 50; i++) {
		assert_int_equal(ibv_poll_cq(end.cq, 1, &wc), 0);
		usleep(50000);
	}
	assert_idle(cpu_us() - before, IDLE_MS);
	assert_ok(rdma_destroy_id(listener));
	child_finish(&peer);
	end_close(&end);
}

/* For a port that cannot wake the device, and so has to be polled. */
int check_idle_alone(void)
{
	struct ibv_context *context = open_context();
	uint64_t least = UINT64_MAX;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	assert_false(is_readable(context->async_fd, 1000));
	/* Even CPU time grows when other programs spoil the caches, so the best window counts. */
	for (int window = 0; window < 8 && least > WINDOW_MS * 1000 / 50; window++) {
		uint64_t before = cpu_us();

		assert_false(is_readable(context->async_fd, WINDOW_MS));
		least = cpu_us() - before;
	}
	assert_idle(least, WINDOW_MS);
	return ibv_close_device(context);
}

static struct end of_parent;

static void abuse_inheritance(int socket)
{
	struct end a, b;
	struct ibv_wc wc;

	(void)socket;
	assert_int_equal(end_post(&of_parent, IBV_WR_RDMA_WRITE, 8), EIO);
	assert_int_equal(ibv_poll_cq(of_parent.cq, 1, &wc), -EIO);
	assert_null(ibv_alloc_pd(of_parent.context));
	memset(of_parent.memory, 0xee, END_BYTES);
	assert_ok(ibv_destroy_qp(of_parent.qp));
	assert_ok(ibv_dereg_mr(of_parent.mr));
	end_close(&of_parent);
	ends_pair(&a, &b);
	assert_memory_not_equal(&a.own.gid, &of_parent.own.gid, sizeof(a.own.gid));
	end_check_traffic(&a, 3);
	end_close(&a);
	end_close(&b);
}

static bool stop_churning;

static void *churn(void *context)
{
	while (!__atomic_load_n(&stop_churning, __ATOMIC_RELAXED))
		ibv_destroy_cq(ibv_create_cq(context, 1000, NULL, NULL, 0));
	return NULL;
}

static void a_fork_harms_neither_parent_nor_child(void **state)
{
	struct child peer = child_start(sleep_until_told);
	pthread_t thread;

	(void)state;
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	end_meet(&of_parent, peer.socket, 0);
	assert_ok(pthread_create(&thread, NULL, churn, of_parent.context));
	for (int i = 0; i < FORKS; i++) {
		struct child child = child_start(abuse_inheritance);

		end_check_traffic(&of_parent, i);
		child_finish(&child);
		end_check_traffic(&of_parent, ~i);
	}
	__atomic_store_n(&stop_churning, true, __ATOMIC_RELAXED);
	assert_ok(pthread_join(thread, NULL));
	child_finish(&peer);
	end_close(&of_parent);
}

static void write_for_ever(int socket)
{
	struct end end;

	end_meet(&end, socket, 0);
	memset(end.memory, 1, END_BYTES);
	for (;;)
		assert_ok(end_operate(&end, IBV_WR_RDMA_WRITE, END_BYTES));
}

static void a_killed_peer_fails_only_its_own_connection(void **state)
{
	struct child victim = child_start(write_for_ever);
	struct child bystander = child_start(sleep_until_told);
	struct end to_victim, to_bystander;

	(void)state;
	end_meet(&to_bystander, bystander.socket, 0);
	end_meet(&to_victim, victim.socket, 10);
	await_byte(&to_victim, 1);
	child_kill(&victim);
	assert_ok(end_post(&to_victim, IBV_WR_RDMA_WRITE, END_BYTES));
	end_check_traffic(&to_bystander, 4);
	assert_int_equal(await_completion(to_victim.cq).status, IBV_WC_RETRY_EXC_ERR);
	end_check_traffic(&to_bystander, 5);
	child_finish(&bystander);
	end_close(&to_victim);
	end_close(&to_bystander);
}

int test_processes(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operations_advance_while_a_program_sleeps_or_spins),
		cmocka_unit_test(an_idle_program_uses_under_two_percent_of_a_core),
		cmocka_unit_test(a_fork_harms_neither_parent_nor_child),
		cmocka_unit_test(a_killed_peer_fails_only_its_own_connection),
	};

	return cmocka_run_group_tests_name("processes", tests, NULL, NULL);
}
