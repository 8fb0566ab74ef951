/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects by their numbers, and the asynchronous events that name them. */
#include "hca_eq.h"
#include "hca_verbs.h"

int hca_object_add(struct hca_core *core, struct hca_table *table, uint32_t number, void *object,
		   uint16_t destroy_opcode)
{
	int error = hca_table_add(table, number, object);

	if (error != 0 && destroy_opcode == HW_CMD_DESTROY_DCT)
		hca_release(core, HW_CMD_DRAIN_DCT, number);
	if (error != 0)
		hca_release(core, destroy_opcode, number);
	return error;
}

void hca_object_remove(struct hca_core *core, struct hca_table *table, uint32_t number)
{
	/* Or an event of this object's could be taken for one of the next with its number. */
	hca_events_poll(core);
	hca_table_remove(table, number);
}

struct sluice_qp *hca_qp_find(struct sluice_device *device, uint32_t number)
{
	return number <= HCA_NUMBER_MASK ? hca_table_find(&hca_verbs_of(device)->qps, number)
					 : NULL;
}

unsigned int hca_qp_list(struct sluice_device *device, uint32_t first, uint32_t *numbers,
			 unsigned int capacity)
{
	return hca_table_list(&hca_verbs_of(device)->qps, first, numbers, capacity);
}

/* Once empty it gives this error. Whoever sleeps on it wakes. */
static void kill_cq(struct hca_cq *cq, int error)
{
	__atomic_store_n(&cq->error, error, __ATOMIC_RELAXED);
	class_cq_set_fired(&cq->public, true);
}

static void raise_on_cq(struct sluice_device *device, const struct hw_eqe *eqe)
{
	struct hca_cq *cq = hca_table_find(&hca_verbs_of(device)->cqs, be32toh(eqe->cq_error.cqn));

	if (cq == NULL || cq->error != 0)
		return;
	if (eqe->cq_error.syndrome != HW_CQ_ERROR_OVERRUN)
		LOG_WARNING_LINE(
			"%s could not write to CQ %#x (syndrome %#x): it counts as overrun",
			device->attr.name, cq->number, eqe->cq_error.syndrome);
	kill_cq(cq, -EOVERFLOW);
	class_raise_event(device, &cq->public.events, SLUICE_EVENT_CQ_OVERRUN);
}

void hca_verbs_event(struct sluice_device *device, const struct hw_eqe *eqe)
{
	struct hca_verbs *verbs = hca_verbs_of(device);
	struct hca_qp *qp = hca_table_find(&verbs->qps, be32toh(eqe->queue.number));
	struct hca_srq *srq = hca_table_find(&verbs->srqs, be32toh(eqe->queue.number));
	enum sluice_event_type type;

	switch (eqe->type) {
	case HW_EVENT_PORT_CHANGE:
		if (eqe->subtype == HW_PORT_CHANGE_ACTIVE)
			class_raise_event(device, &device->events, SLUICE_EVENT_LINK_UP);
		else if (eqe->subtype == HW_PORT_CHANGE_DOWN)
			class_raise_event(device, &device->events, SLUICE_EVENT_LINK_DOWN);
		return;
	case HW_EVENT_CQ_ERROR:
		raise_on_cq(device, eqe);
		return;
	case HW_EVENT_SRQ_LIMIT:
		if (srq != NULL)
			class_raise_event(device, &srq->public.events, SLUICE_EVENT_SRQ_LIMIT);
		return;
	case HW_EVENT_DCT_DRAINED:
		if (qp != NULL && qp->dct != DCT_ABSENT)
			qp->dct = DCT_DRAINED;
		return;
	case HW_EVENT_ESTABLISHED:
		type = SLUICE_EVENT_QP_ESTABLISHED;
		break;
	case HW_EVENT_QP_FATAL:
		type = SLUICE_EVENT_QP_FATAL;
		break;
	case HW_EVENT_QP_INVALID_REQUEST:
		type = SLUICE_EVENT_QP_INVALID_REQUEST;
		break;
	case HW_EVENT_QP_ACCESS_ERROR:
		type = SLUICE_EVENT_QP_ACCESS_ERROR;
		break;
	case HW_EVENT_LAST_WQE_REACHED:
		type = SLUICE_EVENT_QP_LAST_WQE_REACHED;
		break;
	case HW_EVENT_DCT_KEY_VIOLATION:
		type = SLUICE_EVENT_DC_KEY_VIOLATION;
		break;
	default:
		LOG_DEBUG_LINE("%s sent event %#x, unasked", device->attr.name, eqe->type);
		return;
	}
	if (qp != NULL)
		class_raise_event(device, &qp->public.events, type);
}

static void fail_cq(void *object)
{
	kill_cq(object, -ENODEV);
}

static void fail_qp(void *object)
{
	struct hca_qp *qp = object;

	hca_wq_close(&qp->sq.wq, -ENODEV);
	hca_wq_close(&qp->rq.wq, -ENODEV);
}

static void fail_srq(void *object)
{
	__atomic_store_n(&((struct hca_srq *)object)->error, -ENODEV, __ATOMIC_RELAXED);
}

void hca_verbs_fail(struct sluice_device *device)
{
	hca_table_visit(&hca_verbs_of(device)->cqs, fail_cq);
	hca_table_visit(&hca_verbs_of(device)->qps, fail_qp);
	hca_table_visit(&hca_verbs_of(device)->srqs, fail_srq);
}
