/* SPDX-License-Identifier: BSD-3-Clause */
/* Arming CQs, and the completion event queues: one on each vector that a notifier uses. */
#include "hca_cqe.h"
#include "hca_eq.h"
#include "hca_verbs.h"

/* Vector 0 is for asynchronous events. */
#define FIRST_VECTOR 1u

int hca_vector_join(struct sluice_device *device, uint32_t *number)
{
	struct hca_core *core = hca_core_of(device);
	struct hca_vector *vectors = hca_verbs_of(device)->vectors;
	uint32_t queues = HCA_CAP(core, max_num_eqs) != 0 ? HCA_CAP(core, max_num_eqs)
							  : 1u << HCA_CAP(core, log_max_eq);
	uint32_t count = RTE_MIN(RTE_MIN(queues, core->bus->vectors), (uint32_t)HCA_MOST_VECTORS);
	uint32_t best = FIRST_VECTOR;

	if (core->failed)
		return FAIL(ENODEV, "%s has failed: close it", device->attr.name);
	if (count <= FIRST_VECTOR)
		return FAIL(EOPNOTSUPP, "%s has no MSI-X vector for completions: poll its CQs",
			    device->attr.name);
	for (uint32_t i = best; i < count; i++) {
		if (vectors[i].notifiers < vectors[best].notifiers)
			best = i;
	}
	struct hca_vector *vector = &vectors[best];

	if (vector->notifiers == 0) {
		int error = hca_eq_create(core, &vector->queue, best, 0);

		if (error != 0)
			return error;
		int fd = hca_eq_listen(core, &vector->queue);

		if (fd < 0) {
			hca_eq_destroy(core, &vector->queue);
			return fd;
		}
		pthread_mutex_init(&vector->lock, NULL);
	}
	vector->notifiers++;
	*number = best;
	return vector->queue.interrupt_fd;
}

int hca_vector_leave(struct sluice_device *device, uint32_t number)
{
	struct hca_vector *vector = &hca_verbs_of(device)->vectors[number];
	int error =
		vector->notifiers == 1 ? hca_eq_destroy(hca_core_of(device), &vector->queue) : 0;

	if (error != 0 || --vector->notifiers > 0)
		return error;
	hca_eq_clear_interrupt(&vector->queue);
	pthread_mutex_destroy(&vector->lock);
	return 0;
}

void hca_vector_collect(struct sluice_device *device, uint32_t number)
{
	struct hca_verbs *verbs = hca_verbs_of(device);
	struct hca_vector *vector = &verbs->vectors[number];
	struct hw_eqe eqe;

	pthread_mutex_lock(&vector->lock);
	/* In this order: arming interrupts again for an entry that came after the last look. */
	bool needs_arming = hca_eq_clear_interrupt(&vector->queue);

	/* At most one pass, so that no device can keep us here. */
	for (uint32_t i = 0; i < vector->queue.entries && hca_eq_take(&vector->queue, &eqe); i++) {
		struct hca_cq *cq = hca_table_find(&verbs->cqs, be32toh(eqe.queue.number));

		needs_arming = true;
		if (cq == NULL || eqe.type != HW_EVENT_COMPLETION)
			continue;
		cq->times_fired++;
		class_cq_set_fired(&cq->public, true);
	}
	if (needs_arming)
		hca_eq_update_consumer(verbs->core, &vector->queue, true);
	pthread_mutex_unlock(&vector->lock);
}

/* The doorbell record and then the register, as mlx5_arm_cq() in rdma-core's cq.c. */
int hca_cq_arm(struct sluice_cq *public, uint32_t flags)
{
	struct hca_core *core = hca_core_of(public->device);
	struct hca_vector *vector =
		&hca_verbs_of(public->device)->vectors[public->attr.notifier->vector];
	struct hca_cq *cq = hca_cq_of(public);
	int error = __atomic_load_n(&cq->error, __ATOMIC_RELAXED);

	if (error != 0)
		return error;
	if (!hca_lock_enter(&cq->lock))
		return -EBUSY;
	/* Or a sequence number that has gone stale could follow a fresh one to the device. */
	pthread_mutex_lock(&vector->lock);
	uint32_t known = cq->consumed + ((flags & SLUICE_ARM_AGAIN) != 0 && is_written(cq->next));
	uint32_t request = (cq->times_fired & HW_CQ_ARM_SEQUENCE_MASK) << HW_CQ_ARM_SEQUENCE_SHIFT |
			   (flags & SLUICE_ARM_SOLICITED ? HW_CQ_ARM_SOLICITED : 0) |
			   (known & HCA_NUMBER_MASK);
	uint32_t uar = core->shares[cq->public.attr.share].uar_number;

	hw_publish32(&cq->record->arm, htobe32(request));
	hw_barrier_before_register();
	core->bus->ops->write64(core->bus, uar * HW_PAGE_SIZE + HW_UAR_CQ_ARM,
				(uint64_t)request << 32 | cq->number);
	pthread_mutex_unlock(&vector->lock);
	return hca_lock_leave(&cq->lock, 0);
}
