/* SPDX-License-Identifier: BSD-3-Clause */
/* One DC initiator sends to a hundred targets, and counts through each.  Usage: dc [DEVICE] */
#include <err.h>
#include <stdio.h>

#include <sluice.h>

#define TARGETS 100
#define KEY 0x0123456789abcdef
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

static struct {
	uint64_t counter;
	uint64_t fetched;
	uint32_t inboxes[TARGETS];
} memory;

static struct sluice_pd *pd;
static struct sluice_mr *mr;
static struct sluice_cq *send_cq, *recv_cq;
static struct sluice_srq *srq;
static struct sluice_qp *initiator, *targets[TARGETS];
static struct sluice_ah *peers[TARGETS];

/* If nothing answers, a request completes with an error. */
static struct sluice_completion await(struct sluice_cq *cq)
{
	struct sluice_completion done;

	for (int polled = 0; polled == 0;)
		CHECK(polled = sluice_cq_poll(cq, &done, 1));
	if (done.status != SLUICE_SUCCESS)
		errx(1, "%s", sluice_status_text(done.status));
	return done;
}

/* Each stands for a machine. Its endpoint and its key are all that an initiator needs. */
static void add_target(unsigned int index)
{
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_DC_TARGET,
				       .send_cq = recv_cq,
				       .srq = srq,
				       .access = SLUICE_ACCESS_REMOTE_ATOMIC,
				       .dc_key = KEY };
	struct sluice_sge sge = { &memory.inboxes[index], sizeof(uint32_t), sluice_mr_lkey(mr) };
	struct sluice_recv receive = { .id = index, .sges = &sge, .sge_count = 1 };
	struct sluice_endpoint endpoint;

	CHECK(sluice_post_srq_recv(srq, &receive, 1));
	CHECK(sluice_qp_create(pd, &attr, &targets[index]));
	CHECK(sluice_qp_endpoint(targets[index], &endpoint));
	CHECK(sluice_dc_peer_create(initiator, &endpoint, KEY, &peers[index]));
}

static void visit(uint32_t index)
{
	struct sluice_sge message = { &index, sizeof(index), 0 };
	struct sluice_sge fetched = { &memory.fetched, sizeof(uint64_t), sluice_mr_lkey(mr) };
	struct sluice_send requests[] = {
		{ .opcode = SLUICE_OP_SEND,
		  .flags = SLUICE_SEND_INLINE,
		  .sges = &message,
		  .sge_count = 1,
		  .dc_peer = peers[index] },
		{ .opcode = SLUICE_OP_FETCH_ADD,
		  .flags = SLUICE_SEND_SIGNALED,
		  .sges = &fetched,
		  .sge_count = 1,
		  .remote_address = (uintptr_t)&memory.counter,
		  .rkey = sluice_mr_rkey(mr),
		  .swap_or_add = 1,
		  .dc_peer = peers[index] },
	};

	if (sluice_post_send(initiator, requests, 2) != 2)
		errx(1, "cannot post");
	await(send_cq);
}

int main(int argc, char **argv)
{
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_DC_INITIATOR };
	struct sluice_device *device;
	unsigned int right = 0;

	CHECK(sluice_eal_init(1, argv, 0));
	CHECK(sluice_device_open(argc > 1 ? argv[1] : "soft", &device));
	CHECK(sluice_device_await_link(device, 30000)); /* A card's link takes seconds. */
	CHECK(sluice_pd_create(device, &pd));
	CHECK(sluice_mr_register(pd, &memory, sizeof(memory), SLUICE_ACCESS_REMOTE_ATOMIC, &mr));
	CHECK(sluice_cq_create(device, NULL, &send_cq));
	CHECK(sluice_cq_create(device, NULL, &recv_cq));
	CHECK(sluice_srq_create(pd, &(struct sluice_srq_attr){ .depth = TARGETS }, &srq));
	attr.send_cq = send_cq;
	CHECK(sluice_qp_create(pd, &attr, &initiator));
	for (unsigned int i = 0; i < TARGETS; i++)
		add_target(i);

	for (unsigned int i = 0; i < TARGETS; i++) {
		visit(i);
		struct sluice_completion got = await(recv_cq);

		right += got.qp == targets[i] && memory.inboxes[got.id] == i;
	}
	printf("%u of %d targets got their own message, and the counter is %llu\n", right, TARGETS,
	       (unsigned long long)memory.counter);

	for (unsigned int i = 0; i < TARGETS; i++)
		CHECK(sluice_ah_destroy(peers[i]) | sluice_qp_destroy(targets[i]));
	CHECK(sluice_qp_destroy(initiator));
	CHECK(sluice_srq_destroy(srq));
	CHECK(sluice_cq_destroy(send_cq) | sluice_cq_destroy(recv_cq));
	CHECK(sluice_mr_deregister(mr));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	CHECK(fflush(stdout));
	return 0;
}
