/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, which are taken by sluice_event_poll(), and while any command is awaited. */
#include <rte_cycles.h>

#include "cqe.h"
#include "hw_eqe.h"
#include "queue.h"

#define VECTOR 0
/* A program that calls sluice_event_poll() more often than this spares its polls the work. */
#define LOOKS_PER_SECOND 4
#define EVENT(name) (UINT64_C(1) << HW_EVENT_##name)
#define WANTED_EVENTS \
	(EVENT(ESTABLISHED) | EVENT(CQ_ERROR) | EVENT(QP_FATAL) | EVENT(PORT_CHANGE) | \
	 EVENT(PAGE_REQUEST) | EVENT(QP_INVALID_REQUEST) | EVENT(QP_ACCESS_ERROR) | \
	 EVENT(SRQ_LIMIT) | EVENT(LAST_WQE_REACHED))
#define DC_EVENTS (EVENT(DCT_DRAINED) | EVENT(DCT_KEY_VIOLATION))

static void note_look(struct hca *hca)
{
	__atomic_store_n(&hca->events_overdue_at, rte_rdtsc() + rte_get_tsc_hz() / LOOKS_PER_SECOND,
			 __ATOMIC_RELAXED);
}

int hca_events_start(struct hca *hca)
{
	note_look(hca);
	return hca_eq_create(hca, &hca->events, VECTOR,
			     WANTED_EVENTS | (HCA_CAP(hca, dct) ? DC_EVENTS : 0));
}

void hca_events_stop(struct hca *hca)
{
	hca_eq_destroy(hca, &hca->events);
}

int hca_events_listen(struct sluice_device *device)
{
	return hca_eq_listen(hca_of(device), &hca_of(device)->events);
}

static void raise_on_qp(struct hca *hca, const struct hw_eqe *eqe, enum sluice_event_type type)
{
	struct hca_qp *qp = hca_table_find(&hca->qps, be32toh(eqe->queue.number));

	if (qp != NULL)
		class_raise_event(&hca->public, &qp->public.events, type);
}

static void note_drained(struct hca *hca, const struct hw_eqe *eqe)
{
	struct hca_qp *qp = hca_table_find(&hca->qps, be32toh(eqe->queue.number));

	if (qp != NULL && qp->target != TARGET_ABSENT)
		qp->target = TARGET_DRAINED;
}

static void raise_on_srq(struct hca *hca, const struct hw_eqe *eqe)
{
	struct hca_srq *srq = hca_table_find(&hca->srqs, be32toh(eqe->queue.number));

	if (srq != NULL)
		class_raise_event(&hca->public, &srq->public.events, SLUICE_EVENT_SRQ_LIMIT);
}

static void raise_on_cq(struct hca *hca, const struct hw_eqe *eqe)
{
	struct hca_cq *cq = hca_table_find(&hca->cqs, be32toh(eqe->cq_error.cqn));

	if (cq == NULL || cq->error != 0)
		return;
	if (eqe->cq_error.syndrome != HW_CQ_ERROR_OVERRUN)
		LOG_WARNING_LINE(
			"%s could not write to CQ %#x (syndrome %#x): it counts as overrun",
			hca->public.attr.name, cq->number, eqe->cq_error.syndrome);
	hca_cq_kill(cq, -EOVERFLOW);
	class_raise_event(&hca->public, &cq->public.events, SLUICE_EVENT_CQ_OVERRUN);
}

static void handle(struct hca *hca, const struct hw_eqe *eqe)
{
	switch (eqe->type) {
	case HW_EVENT_PAGE_REQUEST:
		hca_pages_serve(hca, be16toh(eqe->pages.function),
				(int32_t)be32toh(eqe->pages.count));
		break;
	case HW_EVENT_PORT_CHANGE:
		if (eqe->subtype == HW_PORT_CHANGE_ACTIVE || eqe->subtype == HW_PORT_CHANGE_DOWN)
			class_raise_event(&hca->public, &hca->public.events,
					  eqe->subtype == HW_PORT_CHANGE_ACTIVE
						  ? SLUICE_EVENT_LINK_UP
						  : SLUICE_EVENT_LINK_DOWN);
		break;
	case HW_EVENT_CQ_ERROR:
		raise_on_cq(hca, eqe);
		break;
	case HW_EVENT_ESTABLISHED:
		raise_on_qp(hca, eqe, SLUICE_EVENT_QP_ESTABLISHED);
		break;
	case HW_EVENT_QP_FATAL:
		if (eqe->work_queue.kind == HW_EVENT_OF_RQ ||
		    eqe->work_queue.kind == HW_EVENT_OF_SQ)
			hca_ethernet_fail_queue(hca, eqe->work_queue.kind == HW_EVENT_OF_SQ,
						be32toh(eqe->work_queue.number) & HCA_NUMBER_MASK);
		else
			raise_on_qp(hca, eqe, SLUICE_EVENT_QP_FATAL);
		break;
	case HW_EVENT_QP_INVALID_REQUEST:
		raise_on_qp(hca, eqe, SLUICE_EVENT_QP_INVALID_REQUEST);
		break;
	case HW_EVENT_QP_ACCESS_ERROR:
		raise_on_qp(hca, eqe, SLUICE_EVENT_QP_ACCESS_ERROR);
		break;
	case HW_EVENT_LAST_WQE_REACHED:
		raise_on_qp(hca, eqe, SLUICE_EVENT_QP_LAST_WQE_REACHED);
		break;
	case HW_EVENT_DCT_KEY_VIOLATION:
		raise_on_qp(hca, eqe, SLUICE_EVENT_DC_KEY_VIOLATION);
		break;
	case HW_EVENT_DCT_DRAINED:
		note_drained(hca, eqe);
		break;
	case HW_EVENT_SRQ_LIMIT:
		raise_on_srq(hca, eqe);
		break;
	default:
		LOG_DEBUG_LINE("%s sent event %#x, unasked", hca->public.attr.name, eqe->type);
	}
}

void hca_events_poll(struct hca *hca)
{
	struct hca_event_queue *queue = &hca->events;
	struct hw_eqe eqe;

	/* At most one pass, so that a storm of events cannot hold off a deadline. */
	for (uint32_t i = 0; i < queue->entries && !hca->failed && hca_eq_take(queue, &eqe); i++) {
		hca_eq_give_back(hca, queue, false);
		handle(hca, &eqe);
	}
}

void hca_events_collect(struct hca *hca)
{
	bool interrupted = hca_eq_clear_interrupt(&hca->events);

	note_look(hca);
	hca_events_poll(hca);
	if (interrupted && !hca->failed)
		hca_eq_give_back(hca, &hca->events, true);
}

/* Without this, a program that takes no events would poll a dead CQ or device for ever. */
int hca_look_for_trouble(struct hca_cq *cq)
{
	struct hca *hca = hca_of(cq->public.device);

	if (rte_rdtsc() >= __atomic_load_n(&hca->events_overdue_at, __ATOMIC_RELAXED) &&
	    pthread_mutex_trylock(&hca->public.lock) == 0) {
		note_look(hca);
		hca_events_poll(hca);
		hca_health_check(hca);
		pthread_mutex_unlock(&hca->public.lock);
	}
	/* Completions that came just before the end go first. */
	return is_written(cq->next) ? 0 : __atomic_load_n(&cq->error, __ATOMIC_RELAXED);
}
