/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: writes-by-sluice [EAL-ARGUMENT... --] DEVICE */
#include <sluice.h>

#include "writes.h"

static struct sluice_cq *cq;
static struct sluice_qp *qp;
static uint32_t lkey, rkey;

/* Nothing is kept from the last burst: every field that a WRITE uses is filled in. */
SPECIALISED bool post_writes(uint64_t id, unsigned int count, unsigned int signaled, bool is_inline)
{
	static struct sluice_send requests[LONGEST_BURST];
	static struct sluice_sge sges[LONGEST_BURST];

	for (unsigned int i = 0; i < count; i++) {
		sges[i].address = &memory.from[i];
		sges[i].length = sizeof(memory.from[i]);
		if (!is_inline)
			sges[i].lkey = lkey;
		requests[i].id = id + i;
		requests[i].opcode = SLUICE_OP_WRITE;
		requests[i].sge_count = 1;
		requests[i].flags = (i >= count - signaled ? SLUICE_SEND_SIGNALED : 0) |
				    (is_inline ? SLUICE_SEND_INLINE : 0);
		requests[i].sges = &sges[i];
		requests[i].remote_address = (uintptr_t)&memory.to[i];
		requests[i].rkey = rkey;
	}
	return sluice_post_send(qp, requests, count) == (int)count;
}

SPECIALISED bool take_completions(uint64_t id, unsigned int count)
{
	static struct sluice_completion completions[LONGEST_BURST];

	if (sluice_cq_poll(cq, completions, count) != (int)count)
		return false;
	for (unsigned int i = 0; i < count; i++) {
		if (completions[i].status != SLUICE_SUCCESS || completions[i].id != id + i)
			return false;
	}
	return true;
}

static void must(int result)
{
	if (result < 0)
		errx(1, "%s", sluice_last_error());
}

static bool have_arrived(uint32_t total)
{
	uint32_t produced;

	sluice_device_progress(sluice_cq_device(cq), 0);
	must(sluice_cq_query_count(cq, &produced));
	return produced == total;
}

static void make_queues(struct sluice_device *device, struct sluice_pd *pd)
{
	struct sluice_cq_attr cq_attr = { .depth = DEPTH - 1, .flags = SLUICE_CQ_SINGLE_THREADED };
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
					   .ack_timeout = ACK_TIMEOUT };
	struct sluice_endpoint itself;

	must(sluice_cq_create(device, &cq_attr, &cq));
	struct sluice_qp_attr qp_attr = { .send_cq = cq,
					  .flags = SLUICE_QP_SINGLE_THREADED,
					  .access = SLUICE_ACCESS_REMOTE_WRITE,
					  .send_depth = DEPTH,
					  .inline_bytes = sizeof(*memory.from) };

	must(sluice_qp_create(pd, &qp_attr, &qp));
	must(sluice_qp_endpoint(qp, &itself));
	must(sluice_qp_connect(qp, &itself, &params));
}

int main(int argc, char **argv)
{
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	int taken = sluice_eal_init(argc, argv, 0);

	must(taken);
	if (argc - taken != 2)
		errx(2, "name one device");
	must(sluice_device_open(argv[argc - 1], &device));
	must(sluice_pd_create(device, &pd));
	must(sluice_mr_register(pd, &memory, sizeof(memory),
				SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE_WRITE, &mr));
	lkey = sluice_mr_lkey(mr);
	rkey = sluice_mr_rkey(mr);
	make_queues(device, pd);
	run_cases();
	must(sluice_qp_destroy(qp));
	must(sluice_cq_destroy(cq));
	must(sluice_mr_deregister(mr));
	must(sluice_pd_destroy(pd));
	must(sluice_device_close(device));
	return 0;
}
