/* SPDX-License-Identifier: BSD-3-Clause */
#include "ends.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define DEPTH 16
#define PATIENT_TIMEOUT 20

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t cpu_us(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

void assert_idle(uint64_t used_us, uint64_t passed_ms)
{
	print_message("%.2f%% of a core\n", (double)used_us / ((double)passed_ms * 10));
	assert_in_range(used_us, 0, passed_ms * 1000 / 50);
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

struct ibv_context *open_context(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	assert_non_null(list);
	assert_string_equal(ibv_get_device_name(list[0]), "sluice0");
	struct ibv_context *context = ibv_open_device(list[0]);

	ibv_free_device_list(list);
	assert_non_null(context);
	return context;
}

void end_open(struct end *end)
{
	*end = (struct end){ .context = open_context(), .memory = calloc(1, END_BYTES) };
	end->pd = ibv_alloc_pd(end->context);
	end->channel = ibv_create_comp_channel(end->context);
	end->cq = ibv_create_cq(end->context, 2 * DEPTH, end, end->channel, 0);
	end->mr = ibv_reg_mr(end->pd, end->memory, END_BYTES, EVERY_RIGHT);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { DEPTH, DEPTH, 1, 1, 32 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	end->qp = ibv_create_qp_ex(end->context, &attr);
	assert_non_null(end->qp);
	end->own = (struct card){ .qpn = end->qp->qp_num,
				  .rkey = end->mr->rkey,
				  .address = (uintptr_t)end->memory };
	assert_ok(ibv_query_gid(end->context, 1, 0, &end->own.gid));
}

void end_close(struct end *end)
{
	assert_ok(ibv_close_device(end->context));
	free(end->memory);
}

void end_connect(struct end *end, const struct card *peer, uint8_t ack_timeout)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = EVERY_RIGHT,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qpn,
		.ah_attr = { .grh = { .dgid = peer->gid, .hop_limit = 1 },
			     .is_global = 1,
			     .port_num = 1 },
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = ack_timeout,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	end->peer = *peer;
	assert_ok(ibv_modify_qp(end->qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	assert_ok(ibv_modify_qp(end->qp, &attr,
				IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	assert_ok(ibv_modify_qp(end->qp, &attr,
				IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

void ends_pair(struct end *a, struct end *b)
{
	end_open(a);
	end_open(b);
	end_connect(a, &b->own, PATIENT_TIMEOUT);
	end_connect(b, &a->own, PATIENT_TIMEOUT);
}

void end_meet(struct end *end, int socket, uint8_t ack_timeout)
{
	struct card peer;

	end_open(end);
	tell(socket, &end->own, sizeof(end->own));
	hear(socket, &peer, sizeof(peer));
	end_connect(end, &peer, ack_timeout != 0 ? ack_timeout : PATIENT_TIMEOUT);
	tell(socket, "", 1);
	hear(socket, &peer, 1);
}

int end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	struct ibv_sge sge = { (uintptr_t)end->memory, bytes, end->mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = opcode,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { end->peer.address, end->peer.rkey } };

	return ibv_post_send(end->qp, &wr, &bad);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	uint64_t deadline = now_ms() + DEADLINE_MS;
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(cq, 1, &wc)) == 0)
		assert_true(now_ms() < deadline);
	assert_int_equal(count, 1);
	return wc;
}

enum ibv_wc_status end_operate(struct end *end, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	assert_ok(end_post(end, opcode, bytes));
	return await_completion(end->cq).status;
}

void end_check_traffic(struct end *end, uint8_t seed)
{
	for (size_t i = 0; i < END_BYTES; i++)
		end->memory[i] = seed + i % 251;
	assert_ok(end_operate(end, IBV_WR_RDMA_WRITE, END_BYTES));
	memset(end->memory, 0, END_BYTES);
	assert_ok(end_operate(end, IBV_WR_RDMA_READ, END_BYTES));
	for (size_t i = 0; i < END_BYTES; i++)
		assert_int_equal(end->memory[i], (uint8_t)(seed + i % 251));
}

void sleep_until_told(int socket)
{
	struct end end;
	char nothing;

	end_meet(&end, socket, 0);
	assert_int_equal(read(socket, &nothing, 1), 0);
}

struct child child_start(void (*run)(int socket))
{
	int sockets[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	assert_ok(fflush(NULL));
	pid_t pid = fork();

	assert_true(pid >= 0);
	close(sockets[pid == 0]);
	if (pid != 0)
		return (struct child){ pid, sockets[1] };
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	run(sockets[0]);
	exit(0);
}

void child_finish(const struct child *child)
{
	int status;

	close(child->socket);
	assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
	assert_int_equal(status, 0);
}

void child_kill(const struct child *child)
{
	assert_ok(kill(child->pid, SIGKILL));
	assert_int_equal(waitpid(child->pid, NULL, 0), child->pid);
	close(child->socket);
}

void tell(int socket, const void *data, size_t bytes)
{
	assert_int_equal(write(socket, data, bytes), bytes);
}

void hear(int socket, void *data, size_t bytes)
{
	assert_true(is_readable(socket, DEADLINE_MS));
	assert_int_equal(recv(socket, data, bytes, MSG_WAITALL), bytes);
}
