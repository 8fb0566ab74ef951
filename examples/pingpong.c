/* SPDX-License-Identifier: BSD-3-Clause */
/* Two QPs of one device send a counter back and forth.  Usage: pingpong [DEVICE] */
#include <err.h>
#include <stdio.h>

#include <sluice.h>

#define ROUNDS 10000
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

int main(int argc, char **argv)
{
	static uint64_t ball[2];
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL };
	struct sluice_qp *qp[2];
	struct sluice_endpoint endpoint[2];

	CHECK(sluice_eal_init(1, argv, 0));
	CHECK(sluice_device_open(argc > 1 ? argv[1] : "soft", &device));
	CHECK(sluice_device_await_link(device, 30000)); /* A card's link takes seconds. */
	CHECK(sluice_pd_create(device, &pd));
	CHECK(sluice_mr_register(pd, ball, sizeof(ball), SLUICE_ACCESS_LOCAL_WRITE, &mr));
	CHECK(sluice_cq_create(device, NULL, &attr.send_cq));
	for (int side = 0; side < 2; side++) {
		CHECK(sluice_qp_create(pd, &attr, &qp[side]));
		CHECK(sluice_qp_endpoint(qp[side], &endpoint[side]));
	}
	/* Two machines would swap their endpoints first, over a socket for instance. */
	CHECK(sluice_qp_connect(qp[0], &endpoint[1], NULL));
	CHECK(sluice_qp_connect(qp[1], &endpoint[0], NULL));

	for (int hit = 0; hit < 2 * ROUNDS; hit++) {
		int from = hit % 2, to = !from;
		struct sluice_sge out = { &ball[from], sizeof(uint64_t), sluice_mr_lkey(mr) };
		struct sluice_sge in = { &ball[to], sizeof(uint64_t), sluice_mr_lkey(mr) };
		struct sluice_send send = { .opcode = SLUICE_OP_SEND,
					    .sges = &out,
					    .sge_count = 1 };
		struct sluice_completion done;

		ball[from]++;
		CHECK(sluice_post_recv(qp[to], &(struct sluice_recv){ .sges = &in, .sge_count = 1 },
				       1));
		CHECK(sluice_post_send(qp[from], &send, 1));
		/* Both complete. If nothing answers, the send does so with an error. */
		for (int waiting = 2, polled; waiting > 0; waiting -= polled) {
			CHECK(polled = sluice_cq_poll(attr.send_cq, &done, 1));
			if (polled > 0 && done.status != SLUICE_SUCCESS)
				errx(1, "%s", sluice_status_text(done.status));
		}
	}
	printf("%d round trips, and the ball was hit %llu times\n", ROUNDS,
	       (unsigned long long)ball[0]);

	CHECK(sluice_qp_destroy(qp[0]) | sluice_qp_destroy(qp[1]));
	CHECK(sluice_cq_destroy(attr.send_cq));
	CHECK(sluice_mr_deregister(mr));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	CHECK(fflush(stdout));
	return 0;
}
