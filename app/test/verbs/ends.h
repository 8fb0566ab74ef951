/* SPDX-License-Identifier: BSD-3-Clause */
/* An ordinary verbs program's tools, for tests that sluice-run runs. Helpers assert. */
#ifndef SLUICE_TEST_VERBS_ENDS_H
#define SLUICE_TEST_VERBS_ENDS_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define END_BYTES 65536
#define DEADLINE_MS 60000
#define EVERY_RIGHT \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define assert_ok(call) assert_int_equal((call), 0)

/* What a peer needs to know. */
struct card {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t rkey;
	uint64_t address;
};

/* An RC QP in a context of its own. */
struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *memory;
	struct card own;
	struct card peer;
};

/* A child process, and a socket to it. */
struct child {
	pid_t pid;
	int socket;
};

struct ibv_context *open_context(void);
void end_open(struct end *end);
/* It leaves every object for closing the context to destroy. */
void end_close(struct end *end);
void end_connect(struct end *end, const struct card *peer, uint8_t ack_timeout);
void ends_pair(struct end *a, struct end *b);
/* Opens an end, and connects it to the one that the other process opens. A timeout of 0 is long. */
void end_meet(struct end *end, int socket, uint8_t ack_timeout);
/* The first bytes of its memory, to the same place in the peer's. */
int end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t bytes);
struct ibv_wc await_completion(struct ibv_cq *cq);
enum ibv_wc_status end_operate(struct end *end, enum ibv_wr_opcode opcode, uint32_t bytes);
/* Writes a pattern to the peer, and reads it back. */
void end_check_traffic(struct end *end, uint8_t seed);

/* A failed assertion ends the child. */
struct child child_start(void (*run)(int socket));
/* For a child: it is a peer until its parent finishes it. */
void sleep_until_told(int socket);
void child_finish(const struct child *child);
void child_kill(const struct child *child);
void tell(int socket, const void *data, size_t bytes);
void hear(int socket, void *data, size_t bytes);

uint64_t now_ms(void);
/* Of the whole process. A loaded machine does not lengthen it. */
uint64_t cpu_us(void);
/* Under 2% of a core. */
void assert_idle(uint64_t used_us, uint64_t passed_ms);
bool is_readable(int fd, int timeout_ms);

int test_objects(void);
int test_processes(void);
int test_threads(void);
int test_connections(void);
int test_unsupported(void);
/* It must be the first to use the device, and it prints nothing unless it fails. */
int check_own_state(void);
int check_idle_alone(void);

#endif
