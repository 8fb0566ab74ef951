/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_health.h"

#include "deadline.h"

#define SAMPLE_INTERVAL_MS 1000
#define MOST_MISSES 3
#define COUNTER_MASK 0xffffffu

/* The codes are those of hsynd_str() in Linux's core/health.c. */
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

void hca_fail(struct hca_core *core)
{
	if (core->failed)
		return;
	core->failed = true;
	core->dma.frozen = true;
	/* Regions are about to be released with no command, so the device must not wake up. */
	core->bus->ops->halt(core->bus);
	core->on_failure(core);
}

/* As mlx5_health_check_fatal_sensors() and poll_health() in Linux's core/health.c. */
static const char *fatal_sign(struct hca_core *core, uint32_t syndromes)
{
	struct hca_health *health = &core->health;

	if (syndromes == UINT32_MAX)
		return "it no longer answers on the bus";
	uint32_t state = hca_read(core, HW_REG_CMDQ_ADDR_LOW) >> HW_INTERFACE_STATE_SHIFT &
			 HW_INTERFACE_STATE_MASK;

	if (state == HW_INTERFACE_DISABLED || state == HW_INTERFACE_RESET)
		return "it has been reset or disabled";
	if ((syndromes >> 16 & UINT8_MAX) != 0 &&
	    (hca_read(core, HW_REG_HEALTH_SEVERITY) & HW_HEALTH_NEEDS_RESET) != 0)
		return "its firmware asks for a reset";
	if (!deadline_passed(health->next_sample))
		return NULL;
	uint32_t counter = hca_read(core, HW_REG_HEALTH_COUNTER) & COUNTER_MASK;

	health->next_sample = deadline_in(SAMPLE_INTERVAL_MS);
	health->misses = counter == health->counter ? health->misses + 1 : 0;
	health->counter = counter;
	return health->misses >= MOST_MISSES ? "its firmware has stopped" : NULL;
}

void hca_health_check(struct hca_core *core)
{
	if (core->failed)
		return;
	uint32_t syndromes = hca_read(core, HW_REG_HEALTH_SYNDROME);
	uint8_t syndrome = syndromes == UINT32_MAX ? 0 : syndromes >> 16;
	const char *sign = fatal_sign(core, syndromes);

	if (sign != NULL) {
		(void)FAIL(ENODEV, "%s has failed: %s (%s, %#x); destroy its objects and close it",
			   core->name, sign, syndrome_text(syndrome), syndromes);
		hca_fail(core);
	} else if (syndrome != 0 && syndrome != core->health.syndrome) {
		LOG_WARNING_LINE("%s reports trouble: %s (%#x)", core->name,
				 syndrome_text(syndrome), syndromes);
	}
	core->health.syndrome = syndrome;
}
