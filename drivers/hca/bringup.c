/* SPDX-License-Identifier: BSD-3-Clause */
/* From reset to a working port, and back: a list of named steps, each with the way to undo it. */
#include <sys/random.h>

#include <rte_common.h>

#include "deadline.h"
#include "ethernet.h"

#define FIRMWARE_START_TIMEOUT_MS 120000
#define INTERFACE_STEP 1 /* "ISSI": the version of the command set */

struct step {
	const char *name;
	int (*enter)(struct hca *hca);
	void (*leave)(struct hca *hca);
	/* How long enter may go on giving -EINPROGRESS. Each command has a deadline of its own. */
	uint32_t timeout_ms;
};

static int firmware_ready(struct hca *hca)
{
	uint32_t initializing = hca_read(hca, HW_REG_INITIALIZING);

	if (initializing == UINT32_MAX)
		return FAIL(ENODEV, "%s does not answer on the bus: reset it, or reseat the card",
			    hca->public.attr.name);
	return (initializing & HW_INITIALIZING_BUSY) != 0 ? -EINPROGRESS : 0;
}

static int enable(struct hca *hca)
{
	return hca_order(hca, HW_CMD_ENABLE_HCA, NULL, 0, NULL);
}

static void disable(struct hca *hca)
{
	hca_pages_reclaim(hca);
	hca_release(hca, HW_CMD_DISABLE_HCA, 0);
}

static int choose_interface(struct hca *hca)
{
	uint8_t in[HW_SIZE(set_issi_in)] = { 0 };
	uint8_t out[HW_SIZE(query_issi_out)];
	int error = hca_query(hca, HW_CMD_QUERY_ISSI, 0, out, sizeof(out));

	if (error != 0)
		return error;
	if ((HW_GET(query_issi_out, out, supported_issi_dw0) & 1 << INTERFACE_STEP) == 0)
		return FAIL(ENOTSUP, "the firmware of %s lacks ISSI %d: update it",
			    hca->public.attr.name, INTERFACE_STEP);
	HW_SET(set_issi_in, in, current_issi, INTERFACE_STEP);
	return hca_order(hca, HW_CMD_SET_ISSI, in, sizeof(in), NULL);
}

static int initialize(struct hca *hca)
{
	uint8_t in[HW_SIZE(init_hca_in)] = { 0 };

	/* The firmware lets functions with the same owner share objects. */
	if (HCA_CAP(hca, sw_owner_id) && getrandom(HW_AT(init_hca_in, in, sw_owner_id),
						   hw_bits_init_hca_in__sw_owner_id / 8, 0) < 0)
		return FAIL(errno, "no random bytes for the owner of %s", hca->public.attr.name);
	return hca_order(hca, HW_CMD_INIT_HCA, in, sizeof(in), NULL);
}

static void tear_down(struct hca *hca)
{
	uint8_t in[HW_SIZE(teardown_hca_in)] = { 0 };

	HW_SET(teardown_hca_in, in, profile, HW_TEARDOWN_GRACEFUL);
	hca_order(hca, HW_CMD_TEARDOWN_HCA, in, sizeof(in), NULL);
}

static void free_uars(struct hca *hca)
{
	while (hca->share_count > 0)
		hca_release(hca, HW_CMD_DEALLOC_UAR, hca->shares[--hca->share_count].uar_number);
}

static int allocate_uars(struct hca *hca)
{
	int error = 0;

	while (error == 0 && hca->share_count < hca->bus->shares) {
		struct hca_share *share = &hca->shares[hca->share_count];

		error = hca_order(hca, HW_CMD_ALLOC_UAR, NULL, 0, &share->uar_number);
		if (error != 0)
			break;
		hca->share_count++;
		error = hca->bus->ops->map_uar(hca->bus, share->uar_number, &share->uar);
	}
	if (error != 0) {
		free_uars(hca);
		return error;
	}
	hca->public.attr.shares = hca->share_count;
	if (hca->shares[0].uar.progress != NULL)
		hca->public.attr.capabilities |= SLUICE_CAP_INLINE_PROGRESS;
	return 0;
}

/* In the order that Linux takes them. */
static const struct step steps[] = {
	{ "wait for the firmware to boot", firmware_ready, NULL, FIRMWARE_START_TIMEOUT_MS },
	{ "start the command queue", hca_commands_start, NULL, 0 },
	{ "wait for the firmware to take commands", firmware_ready, NULL,
	  FIRMWARE_START_TIMEOUT_MS },
	{ "enable the function", enable, disable, 0 },
	{ "choose the interface version", choose_interface, NULL, 0 },
	{ "give the boot pages", hca_pages_give_boot, NULL, 0 },
	{ "set the host's byte order", hca_port_set_endianness, NULL, 0 },
	{ "set the capabilities", hca_capabilities_set, NULL, 0 },
	{ "give the init pages", hca_pages_give_init, NULL, 0 },
	{ "initialize the HCA", initialize, tear_down, 0 },
	{ "read the capabilities", hca_capabilities_read, NULL, 0 },
	{ "allocate the UARs", allocate_uars, free_uars, 0 },
	{ "start the event queue", hca_events_start, hca_events_stop, 0 },
	{ "allocate the counters", hca_counters_start, hca_counters_stop, 0 },
	{ "set the MTU", hca_port_set_mtu, NULL, 0 },
	{ "add the MAC", hca_port_add_mac, hca_port_remove_mac, 0 },
	{ "enable RoCE", hca_port_enable_roce, hca_port_disable_roce, 0 },
	{ "raise the link", hca_port_raise_link, NULL, 0 },
};

static int take_step(struct hca *hca, const struct step *step)
{
	uint64_t deadline = deadline_in(step->timeout_ms);
	int error;

	LOG_DEBUG_LINE("%s: %s", hca->public.attr.name, step->name);
	for (unsigned int round = 0; (error = step->enter(hca)) == -EINPROGRESS; round++) {
		if (deadline_passed(deadline))
			return FAIL(ETIMEDOUT, "%s is stuck at \"%s\" after %u ms: reset it",
				    hca->public.attr.name, step->name, step->timeout_ms);
		hca_wait_a_little(hca, round);
	}
	if (error != 0)
		LOG_INFO_LINE("%s stopped at \"%s\"", hca->public.attr.name, step->name);
	return error;
}

int hca_bring_up(struct hca *hca)
{
	for (; hca->steps_up < RTE_DIM(steps); hca->steps_up++) {
		int error = take_step(hca, &steps[hca->steps_up]);

		if (error != 0)
			return error;
	}
	return 0;
}

void hca_tear_down(struct hca *hca)
{
	/* A dead device should not cost a command's timeout before it is found out. */
	if (hca->steps_up == RTE_DIM(steps))
		hca_health_check(hca);
	hca_ethernet_close(hca);
	hca_xrc_close(hca);
	while (hca->steps_up > 0 && !hca->failed) {
		const struct step *step = &steps[--hca->steps_up];

		if (step->leave != NULL)
			step->leave(hca);
	}
}
