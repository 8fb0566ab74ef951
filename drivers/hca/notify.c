/* SPDX-License-Identifier: BSD-3-Clause */
/* Arming CQs, and the completion event queues: one on each vector that a notifier uses. */
#include "cqe.h"
#include "hw_barrier.h"
#include "hw_eqe.h"
#include "queue.h"

/* Vector 0 is for asynchronous events. */
#define FIRST_VECTOR 1u

static uint32_t vector_count(const struct hca *hca)
{
	uint32_t queues = HCA_CAP(hca, max_num_eqs) != 0 ? HCA_CAP(hca, max_num_eqs)
							 : 1u << HCA_CAP(hca, log_max_eq);

	return RTE_MIN(RTE_MIN(queues, hca->bus->vectors), (uint32_t)RTE_DIM(hca->vectors));
}

static int start(struct hca *hca, uint16_t number)
{
	struct hca_vector *vector = &hca->vectors[number];
	int error = hca_eq_create(hca, &vector->queue, number, 0);

	if (error != 0)
		return error;
	int fd = hca_eq_listen(hca, &vector->queue);

	if (fd < 0) {
		hca_eq_destroy(hca, &vector->queue);
		return fd;
	}
	pthread_mutex_init(&vector->lock, NULL);
	return 0;
}

int hca_vector_join(struct sluice_device *device, uint32_t *number)
{
	struct hca *hca = hca_of(device);
	uint32_t best = FIRST_VECTOR;

	if (hca->failed)
		return FAIL(ENODEV, "%s has failed: close it", device->attr.name);
	if (vector_count(hca) <= FIRST_VECTOR)
		return FAIL(EOPNOTSUPP, "%s has no MSI-X vector for completions: poll its CQs",
			    device->attr.name);
	for (uint32_t i = best; i < vector_count(hca); i++) {
		if (hca->vectors[i].notifiers < hca->vectors[best].notifiers)
			best = i;
	}
	int error = hca->vectors[best].notifiers == 0 ? start(hca, best) : 0;

	if (error != 0)
		return error;
	hca->vectors[best].notifiers++;
	*number = best;
	return hca->vectors[best].queue.interrupt_fd;
}

int hca_vector_leave(struct sluice_device *device, uint32_t number)
{
	struct hca_vector *vector = &hca_of(device)->vectors[number];
	int error = vector->notifiers == 1 ? hca_eq_destroy(hca_of(device), &vector->queue) : 0;

	if (error != 0 || --vector->notifiers > 0)
		return error;
	hca_eq_clear_interrupt(&vector->queue);
	pthread_mutex_destroy(&vector->lock);
	return 0;
}

void hca_vector_collect(struct sluice_device *device, uint32_t number)
{
	struct hca *hca = hca_of(device);
	struct hca_vector *vector = &hca->vectors[number];
	struct hw_eqe eqe;

	pthread_mutex_lock(&vector->lock);
	/* In this order: arming interrupts again for an entry that came after the last look. */
	bool needs_arming = hca_eq_clear_interrupt(&vector->queue);

	/* At most one pass, so that no device can keep us here. */
	for (uint32_t i = 0; i < vector->queue.entries && hca_eq_take(&vector->queue, &eqe); i++) {
		struct hca_cq *cq = hca_table_find(&hca->cqs, be32toh(eqe.queue.number));

		needs_arming = true;
		if (cq == NULL || eqe.type != HW_EVENT_COMPLETION)
			continue;
		cq->times_fired++;
		class_cq_set_fired(&cq->public, true);
	}
	if (needs_arming)
		hca_eq_give_back(hca, &vector->queue, true);
	pthread_mutex_unlock(&vector->lock);
}

static void ring_to_arm(struct hca *hca, struct hca_cq *cq, uint32_t flags)
{
	uint32_t known = cq->consumed + ((flags & SLUICE_ARM_AGAIN) != 0 && is_written(cq->next));
	uint32_t request = (cq->times_fired & HW_CQ_ARM_SEQUENCE_MASK) << HW_CQ_ARM_SEQUENCE_SHIFT |
			   (flags & SLUICE_ARM_SOLICITED ? HW_CQ_ARM_SOLICITED : 0) |
			   (known & HCA_NUMBER_MASK);
	uint32_t uar = hca->shares[cq->public.attr.share].uar_number;

	hw_publish32(&cq->record->arm, htobe32(request));
	hw_barrier_before_register();
	hca->bus->ops->write64(hca->bus, uar * HW_PAGE_SIZE + HW_UAR_CQ_ARM,
			       (uint64_t)request << 32 | cq->number);
}

int hca_cq_arm(struct sluice_cq *public, uint32_t flags)
{
	struct hca *hca = hca_of(public->device);
	struct hca_vector *vector = &hca->vectors[public->attr.notifier->vector];
	struct hca_cq *cq = hca_cq_of(public);
	int error = __atomic_load_n(&cq->error, __ATOMIC_RELAXED);

	if (error != 0)
		return error;
	if (!hca_guard_enter(&cq->guard))
		return -EBUSY;
	/* Or a sequence number that has gone stale could follow a fresh one to the device. */
	pthread_mutex_lock(&vector->lock);
	ring_to_arm(hca, cq, flags);
	pthread_mutex_unlock(&vector->lock);
	return hca_guard_leave(&cq->guard, 0);
}

void hca_cq_kill(struct hca_cq *cq, int error)
{
	__atomic_store_n(&cq->error, error, __ATOMIC_RELAXED);
	class_cq_set_fired(&cq->public, true);
}
