/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <time.h>

#include <sluice.h>

#include "subject.h"

static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_cq *cq;
static struct sluice_qp *qp;
static struct sluice_mr *mr;

bool subject_open(const char *spec)
{
	static bool is_started;

	if (!is_started && sluice_eal_init(0, NULL, 1) != 0)
		return false;
	is_started = true;
	return sluice_device_open(spec, &device) == 0 && sluice_event_fd(device) >= 0;
}

bool subject_copy(char *memory, size_t half)
{
	time_t deadline = time(NULL) + SUBJECT_PATIENCE_SECONDS;
	struct sluice_completion completion;
	struct sluice_endpoint self;

	if (sluice_pd_create(device, &pd) != 0 || sluice_cq_create(device, NULL, &cq) != 0 ||
	    sluice_mr_register(pd, memory, 2 * half,
			       SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE_WRITE, &mr) != 0 ||
	    sluice_qp_create(
		    pd,
		    &(struct sluice_qp_attr){ .send_cq = cq, .access = SLUICE_ACCESS_REMOTE_WRITE },
		    &qp) != 0 ||
	    sluice_qp_endpoint(qp, &self) != 0 || sluice_qp_connect(qp, &self, NULL) != 0)
		return false;
	struct sluice_sge sge = { .address = memory, .length = half, .lkey = sluice_mr_lkey(mr) };
	struct sluice_send request = { .opcode = SLUICE_OP_WRITE,
				       .flags = SLUICE_SEND_SIGNALED,
				       .sges = &sge,
				       .sge_count = 1,
				       .remote_address = (uintptr_t)memory + half,
				       .rkey = sluice_mr_rkey(mr) };

	if (sluice_post_send(qp, &request, 1) != 1)
		abort();
	while (sluice_cq_poll(cq, &completion, 1) != 1) {
		if (time(NULL) > deadline)
			abort();
	}
	return completion.status == SLUICE_SUCCESS;
}

bool subject_take_descriptor(void)
{
	struct sluice_notifier *notifier;

	return sluice_notifier_create(device, 0, &notifier) == 0;
}
