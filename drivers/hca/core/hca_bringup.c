/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A list of named steps, each with the way to undo it. Up to INIT_HCA they come in the order of
 * mlx5_function_enable() and mlx5_function_open() in Linux's core/main.c.
 */
#include "hca_bringup.h"

#include <search.h>
#include <stdlib.h>
#include <sys/random.h>

#include <rte_bitops.h>

#include "deadline.h"
#include "hca_command.h"
#include "hca_eq.h"
#include "hca_pages.h"
#include "hca_port.h"
#include "hw_models.h"
#include "hw_wqe.h"
#include "output.h"
#include "trace.h"

#define FIRMWARE_START_TIMEOUT_MS 120000
#define INTERFACE_STEP 1 /* "ISSI": the version of the command set */
/* Linux's choice: more costs firmware pages from the start. */
#define MOST_LOG_QPS 18u
#define CAP_BYTES HW_SIZE(cmd_hca_cap)

struct step {
	const char *name;
	int (*enter)(struct hca_core *core);
	void (*leave)(struct hca_core *core);
	/* How long enter may go on giving -EINPROGRESS. Each command has a deadline of its own. */
	uint32_t timeout_ms;
};

/* A card that is coming out of reset reads as all ones, which has this bit: see wait_fw_init(). */
static int firmware_ready(struct hca_core *core)
{
	return (hca_read(core, HW_REG_INITIALIZING) & HW_INITIALIZING_BUSY) != 0 ? -EINPROGRESS : 0;
}

static int enable(struct hca_core *core)
{
	return hca_command_in(core, HW_CMD_ENABLE_HCA, NULL, 0, NULL);
}

static void disable(struct hca_core *core)
{
	hca_pages_reclaim(core);
	hca_release(core, HW_CMD_DISABLE_HCA, 0);
}

static int choose_interface(struct hca_core *core)
{
	uint8_t in[HW_SIZE(set_issi_in)] = { 0 };
	uint8_t out[HW_SIZE(query_issi_out)];
	int error = hca_query(core, HW_CMD_QUERY_ISSI, 0, out, sizeof(out));

	if (error != 0)
		return error;
	if ((HW_GET(query_issi_out, out, supported_issi_dw0) & 1 << INTERFACE_STEP) == 0)
		return FAIL(ENOTSUP, "the firmware of %s lacks ISSI %d: update it", core->name,
			    INTERFACE_STEP);
	HW_SET(set_issi_in, in, current_issi, INTERFACE_STEP);
	return hca_command_in(core, HW_CMD_SET_ISSI, in, sizeof(in), NULL);
}

static int query_page(struct hca_core *core, enum hw_cap_page page, bool current, uint8_t *caps)
{
	uint8_t out[HW_SIZE(query_hca_cap_out)];
	int error = hca_query(core, HW_CMD_QUERY_HCA_CAP, page << 1 | current, out, sizeof(out));

	if (error == 0)
		memcpy(caps, HW_AT(query_hca_cap_out, out, capability), CAP_BYTES);
	return error;
}

static int query_both(struct hca_core *core, enum hw_cap_page page, uint8_t *most, uint8_t *current)
{
	int error = query_page(core, page, true, current);

	return error != 0 ? error : query_page(core, page, false, most);
}

static int set_page(struct hca_core *core, enum hw_cap_page page, const uint8_t *caps)
{
	uint8_t in[HW_SIZE(set_hca_cap_in)] = { 0 };

	HW_SET(cmd_in, in, op_mod, page << 1);
	memcpy(HW_AT(set_hca_cap_in, in, capability), caps, CAP_BYTES);
	return hca_command_in(core, HW_CMD_SET_HCA_CAP, in, sizeof(in), NULL);
}

/* These three follow handle_hca_cap() and its _atomic and _roce kin in Linux's core/main.c. */
static int set_general(struct hca_core *core)
{
	uint8_t most[CAP_BYTES];
	uint8_t *caps = core->caps.general;
	int error = query_both(core, HW_CAP_GENERAL, most, caps);

	if (error != 0)
		return error;
	HW_SET(cmd_hca_cap, caps, pkey_table_size, 0); /* the smallest: 128 */
	HW_SET(cmd_hca_cap, caps, log_max_qp,
	       RTE_MIN(HW_GET(cmd_hca_cap, most, log_max_qp), MOST_LOG_QPS));
	HW_SET(cmd_hca_cap, caps, cmdif_checksum, 0);
	/* One UAR in every 4 KiB, whatever the host's page size. */
	HW_SET(cmd_hca_cap, caps, uar_4k, 0);
	HW_SET(cmd_hca_cap, caps, log_uar_page_sz, 0);
	if (HW_GET(cmd_hca_cap, most, cache_line_128byte))
		HW_SET(cmd_hca_cap, caps, cache_line_128byte, RTE_CACHE_LINE_SIZE >= 128);
	if (HW_GET(cmd_hca_cap, most, dct))
		HW_SET(cmd_hca_cap, caps, dct, 1);
	if (HW_GET(cmd_hca_cap, most, mkey_by_name))
		HW_SET(cmd_hca_cap, caps, mkey_by_name, 1);
	if (HCA_CAP(core, roce_rw_supported) && HW_GET(cmd_hca_cap, most, roce))
		HW_SET(cmd_hca_cap, caps, roce, 1);
	error = set_page(core, HW_CAP_GENERAL, caps);
	if (error == 0)
		core->commands.sign_mailboxes = false;
	return error;
}

/* Without mode 1, the old value of an atomic would arrive big-endian. */
static int set_atomic(struct hca_core *core)
{
	uint8_t caps[CAP_BYTES] = { 0 };

	if (!HCA_CAP(core, atomic))
		return 0;
	int error = query_page(core, HW_CAP_ATOMIC, true, core->caps.atomic);

	if (error != 0 || !HCA_ATOMIC_CAP(core, supported_atomic_req_8B_endianness_mode_1))
		return error;
	HW_SET(atomic_caps, caps, atomic_req_8B_endianness_mode, 1);
	return set_page(core, HW_CAP_ATOMIC, caps);
}

/* Lets each QP have the UDP source port that the driver gives it. */
static int set_roce(struct hca_core *core)
{
	uint8_t most[CAP_BYTES];
	int error = query_both(core, HW_CAP_ROCE, most, core->caps.roce);

	if (error != 0 || HCA_ROCE_CAP(core, sw_r_roce_src_udp_port) ||
	    !HW_GET(roce_cap, most, sw_r_roce_src_udp_port))
		return error;
	HW_SET(roce_cap, core->caps.roce, sw_r_roce_src_udp_port, 1);
	return set_page(core, HW_CAP_ROCE, core->caps.roce);
}

static int set_capabilities(struct hca_core *core)
{
	int error = set_general(core);

	if (error != 0)
		return error;
	if (HCA_CAP(core, port_type) != HW_PORT_TYPE_ETHERNET)
		return FAIL(ENOTSUP,
			    "%s is an InfiniBand port: set LINK_TYPE to ETH with mstconfig",
			    core->name);
	if (!HCA_CAP(core, roce))
		return FAIL(ENOTSUP,
			    "%s has RoCE turned off: turn it on with mstconfig, or for a virtual "
			    "function with devlink on its host",
			    core->name);
	error = set_atomic(core);
	return error != 0 ? error : set_roce(core);
}

static int initialize(struct hca_core *core)
{
	uint8_t in[HW_SIZE(init_hca_in)] = { 0 };

	/* The firmware lets functions with the same owner share objects. */
	if (HCA_CAP(core, sw_owner_id) && getrandom(HW_AT(init_hca_in, in, sw_owner_id),
						    hw_bits_init_hca_in__sw_owner_id / 8, 0) < 0)
		return FAIL(errno, "no random bytes for the owner of %s", core->name);
	return hca_command_in(core, HW_CMD_INIT_HCA, in, sizeof(in), NULL);
}

static void tear_down(struct hca_core *core)
{
	uint8_t in[HW_SIZE(teardown_hca_in)] = { 0 };

	HW_SET(teardown_hca_in, in, profile, HW_TEARDOWN_GRACEFUL);
	hca_command_in(core, HW_CMD_TEARDOWN_HCA, in, sizeof(in), NULL);
}

static int read_capabilities(struct hca_core *core)
{
	uint8_t out[HW_SIZE(query_adapter_out)];
	int error = query_page(core, HW_CAP_GENERAL, true, core->caps.general);

	if (error == 0)
		error = query_page(core, HW_CAP_ROCE, true, core->caps.roce);
	if (error == 0 && HCA_CAP(core, atomic))
		error = query_page(core, HW_CAP_ATOMIC, true, core->caps.atomic);
	if (error == 0 && HCA_CAP(core, eth_net_offloads))
		error = query_page(core, HW_CAP_ETHERNET, true, core->caps.ethernet);
	if (error == 0 && HCA_CAP(core, nic_flow_table))
		error = query_page(core, HW_CAP_FLOW_TABLE, true, core->caps.flow_tables);
	if (error != 0)
		return error;
	if ((HCA_ROCE_CAP(core, roce_version) & 1 << HW_ROCE_VERSION_2) == 0)
		return FAIL(ENOTSUP, "%s does not speak RoCEv2: update its firmware", core->name);
	if (HCA_CAP(core, max_wqe_sz_sq) < HW_BLOCK_BYTES ||
	    HCA_CAP(core, max_wqe_sz_rq) < HW_BLOCK_BYTES ||
	    HCA_CAP(core, log_max_eq_sz) < rte_log2_u32(HW_PAGE_SIZE / sizeof(struct hw_eqe)))
		return FAIL(EIO, "%s has queues too small to be of any use: reset it", core->name);
	error = hca_query(core, HW_CMD_QUERY_ADAPTER, 0, out, sizeof(out));
	core->is_software =
		error == 0 && HW_GET(query_adapter_param_block,
				     HW_AT(query_adapter_out, out, query_adapter_struct),
				     ieee_vendor_id) == HW_EXTENSION_VENDOR_ID;
	return error;
}

static void free_uars(struct hca_core *core)
{
	while (core->share_count > 0)
		hca_release(core, HW_CMD_DEALLOC_UAR, core->shares[--core->share_count].uar_number);
}

static int allocate_uars(struct hca_core *core)
{
	int error = 0;

	while (error == 0 && core->share_count < core->bus->shares) {
		struct hca_share *share = &core->shares[core->share_count];

		error = hca_command_in(core, HW_CMD_ALLOC_UAR, NULL, 0, &share->uar_number);
		if (error != 0)
			break;
		core->share_count++;
		error = core->bus->ops->map_uar(core->bus, share->uar_number, &share->uar);
	}
	if (error != 0)
		free_uars(core);
	return error;
}

static int allocate_counters(struct hca_core *core)
{
	/* A function may have no sets to give. Its QPs then count in the default one, 0. */
	if (HCA_CAP(core, max_qp_cnt) == 0)
		return 0;
	int error = hca_command_in(core, HW_CMD_ALLOC_Q_COUNTER, NULL, 0, &core->counter_set);

	core->counter_set &= UINT8_MAX;
	return error;
}

static void free_counters(struct hca_core *core)
{
	if (HCA_CAP(core, max_qp_cnt) != 0)
		hca_release(core, HW_CMD_DEALLOC_Q_COUNTER, core->counter_set);
}

static const struct step steps[] = {
	{ "wait for the firmware to boot", firmware_ready, NULL, FIRMWARE_START_TIMEOUT_MS },
	{ "start the command queue", hca_commands_start, NULL, 0 },
	{ "wait for the firmware to take commands", firmware_ready, NULL,
	  FIRMWARE_START_TIMEOUT_MS },
	{ "enable the function", enable, disable, 0 },
	{ "choose the interface version", choose_interface, NULL, 0 },
	{ "give the boot pages", hca_pages_give_boot, NULL, 0 },
	{ "set the host's byte order", hca_port_set_endianness, NULL, 0 },
	{ "set the capabilities", set_capabilities, NULL, 0 },
	{ "give the init pages", hca_pages_give_init, NULL, 0 },
	{ "initialize the HCA", initialize, tear_down, 0 },
	{ "read the capabilities", read_capabilities, NULL, 0 },
	{ "allocate the UARs", allocate_uars, free_uars, 0 },
	{ "start the event queue", hca_events_start, hca_events_stop, 0 },
	{ "allocate the counters", allocate_counters, free_counters, 0 },
	{ "set the MTU", hca_port_set_mtu, NULL, 0 },
	{ "add the MAC", hca_port_add_mac, hca_port_remove_mac, 0 },
	{ "enable RoCE", hca_port_enable_roce, hca_port_disable_roce, 0 },
	{ "raise the link", hca_port_raise_link, NULL, 0 },
};

int hca_core_open(struct hca_core *core, struct bus *bus, const char *trace)
{
	core->bus = bus;
	core->dma.bus = bus;
	core->shares = calloc(bus->shares, sizeof(*core->shares));
	if (core->shares == NULL)
		return FAIL(ENOMEM, "no memory for %u shares", bus->shares);
	int error = trace != NULL ? output_open("trace", trace, &core->commands.trace) : 0;

	return error != 0 ? error : hca_bring_up(core);
}

static int give_up(const struct hca_core *core, const struct step *step)
{
	if (hca_read(core, HW_REG_INITIALIZING) == UINT32_MAX)
		return FAIL(
			ENODEV,
			"%s does not answer on the bus after %u ms: reset it, or reseat the card",
			core->name, step->timeout_ms);
	return FAIL(ETIMEDOUT, "%s is stuck at \"%s\" after %u ms: reset it", core->name,
		    step->name, step->timeout_ms);
}

int hca_bring_up(struct hca_core *core)
{
	const struct hw_model *model = hca_model(core);

	core->is_virtual_function = model != NULL && model->virtual_function;
	core->commands.poll_events = hca_events_poll;
	for (; core->steps_up < RTE_DIM(steps); core->steps_up++) {
		const struct step *step = &steps[core->steps_up];
		uint64_t deadline = deadline_in(step->timeout_ms);
		int error;

		LOG_DEBUG_LINE("%s: %s", core->name, step->name);
		for (unsigned int round = 0; (error = step->enter(core)) == -EINPROGRESS; round++) {
			if (deadline_passed(deadline))
				return give_up(core, step);
			hca_wait_a_little(core, round);
		}
		if (error != 0) {
			LOG_INFO_LINE("%s stopped at \"%s\"", core->name, step->name);
			return error;
		}
	}
	return 0;
}

void hca_tear_down(struct hca_core *core)
{
	while (core->steps_up > 0 && !core->failed) {
		const struct step *step = &steps[--core->steps_up];

		if (step->leave != NULL)
			step->leave(core);
	}
}

void hca_core_close(struct hca_core *core)
{
	hca_tear_down(core);
	if (core->bus != NULL)
		hca_dma_close(&core->dma);
	trace_close(core->commands.trace, core->name);
	/* The pages themselves went with the DMA pool. */
	tdestroy(core->firmware_pages, free);
	free(core->shares);
}
