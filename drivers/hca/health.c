/* SPDX-License-Identifier: BSD-3-Clause */
/* Watching the firmware, giving up on it, and its clock. */
#include "deadline.h"
#include "queue.h"

#define SAMPLE_INTERVAL_MS 1000
#define MOST_MISSES 3
#define COUNTER_MASK 0xffffffu

static const char *syndrome_text(uint8_t syndrome)
{
	static const char *const texts[] = {
		[0x00] = "no syndrome",
		[0x01] = "firmware error",
		[0x07] = "a firmware processor is stuck",
		[0x08] = "fatal hardware error",
		[0x09] = "the firmware image is corrupt",
		[0x0a] = "it could not read its pages over PCI",
		[0x0b] = "one of its pages is bad",
		[0x0c] = "the event queue overran; call sluice_event_poll() more often",
		[0x0d] = "an event queue is in error",
		[0x0e] = "an event queue is invalid",
		[0x0f] = "internal hardware fault",
		[0x10] = "it is too hot",
		[0x12] = "it read poisoned data over PCI",
	};

	return syndrome < RTE_DIM(texts) && texts[syndrome] != NULL ? texts[syndrome]
								    : "unknown syndrome";
}

static void fail_cq(void *object)
{
	hca_cq_kill(object, -ENODEV);
}

static void fail_qp(void *object)
{
	struct hca_qp *qp = object;

	hca_gate_close(&qp->sq.gate, -ENODEV);
	hca_gate_close(&qp->rq.gate, -ENODEV);
}

static void fail_srq(void *object)
{
	__atomic_store_n(&((struct hca_srq *)object)->error, -ENODEV, __ATOMIC_RELAXED);
}

void hca_fail(struct hca *hca)
{
	if (hca->failed)
		return;
	hca->failed = true;
	hca->dma.frozen = true;
	/* Regions are about to be released with no command, so the device must not wake up. */
	hca->bus->ops->halt(hca->bus);
	hca_table_visit(&hca->cqs, fail_cq);
	hca_table_visit(&hca->qps, fail_qp);
	hca_table_visit(&hca->srqs, fail_srq);
	hca_ethernet_fail(hca);
	class_raise_event(&hca->public, &hca->public.events, SLUICE_EVENT_DEVICE_FAILED);
}

static bool heartbeat_stopped(struct hca *hca)
{
	struct hca_health *health = &hca->health;

	if (!deadline_passed(health->next_sample))
		return false;
	uint32_t counter = hca_read(hca, HW_REG_HEALTH_COUNTER) & COUNTER_MASK;

	health->next_sample = deadline_in(SAMPLE_INTERVAL_MS);
	health->misses = counter == health->counter ? health->misses + 1 : 0;
	health->counter = counter;
	return health->misses >= MOST_MISSES;
}

static const char *fatal_sign(struct hca *hca, uint32_t syndromes)
{
	if (syndromes == UINT32_MAX)
		return "it no longer answers on the bus";
	uint32_t state = hca_read(hca, HW_REG_CMDQ_ADDR_LOW) >> HW_INTERFACE_STATE_SHIFT &
			 HW_INTERFACE_STATE_MASK;

	if (state == HW_INTERFACE_DISABLED || state == HW_INTERFACE_RESET)
		return "it has been reset or disabled";
	if ((syndromes >> 16 & UINT8_MAX) != 0 &&
	    (hca_read(hca, HW_REG_HEALTH_SEVERITY) & HW_HEALTH_NEEDS_RESET) != 0)
		return "its firmware asks for a reset";
	return heartbeat_stopped(hca) ? "its firmware has stopped" : NULL;
}

void hca_health_check(struct hca *hca)
{
	if (hca->failed)
		return;
	uint32_t syndromes = hca_read(hca, HW_REG_HEALTH_SYNDROME);
	uint8_t syndrome = syndromes == UINT32_MAX ? 0 : syndromes >> 16;
	const char *sign = fatal_sign(hca, syndromes);

	if (sign != NULL) {
		(void)FAIL(ENODEV, "%s has failed: %s (%s, %#x); destroy its objects and close it",
			   hca->public.attr.name, sign, syndrome_text(syndrome), syndromes);
		hca_fail(hca);
	} else if (syndrome != 0 && syndrome != hca->health.syndrome) {
		LOG_WARNING_LINE("%s reports trouble: %s (%#x)", hca->public.attr.name,
				 syndrome_text(syndrome), syndromes);
	}
	hca->health.syndrome = syndrome;
}

int hca_clock_read(struct sluice_device *device, uint64_t *ticks)
{
	const struct hca *hca = hca_of(device);
	uint32_t before = hca_read(hca, HW_REG_CLOCK_HIGH);
	uint32_t low = hca_read(hca, HW_REG_CLOCK_LOW);
	uint32_t high = hca_read(hca, HW_REG_CLOCK_HIGH);

	if (high == UINT32_MAX)
		return FAIL(ENODEV, "%s no longer answers on the bus: close it", device->attr.name);
	if (high != before)
		low = hca_read(hca, HW_REG_CLOCK_LOW);
	*ticks = ((uint64_t)high << 32 | low) & device->attr.timestamp_mask;
	return 0;
}
