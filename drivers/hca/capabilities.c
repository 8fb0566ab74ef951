/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing the device's optional behaviour, and learning what it is and what it can do. */
#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_string_fns.h>

#include "groups.h"
#include "hca.h"
#include "hw_eqe.h"
#include "hw_models.h"
#include "hw_wqe.h"

/* Linux's choice: more costs firmware pages from the start. */
#define MOST_LOG_QPS 18u
#define MOST_LOG_READ_DEPTH 7u
#define MOST_LOG_CQ_ENTRIES 23u
#define RESERVED_OBJECTS 64u
#define MOST_LOG_MESSAGE 31u
#define MOST_LOG_OBJECTS 24u
#define CAP_BYTES HW_SIZE(cmd_hca_cap)

enum { TIMESTAMPS_REAL_TIME_ONLY = 1 };

bool hca_is_virtual_function(const struct hca *hca)
{
	const struct hw_model *model = hw_model_find(hca->bus->pci_device_id);

	return model != NULL && model->virtual_function;
}

static int query_page(struct hca *hca, enum hw_cap_page page, bool current, uint8_t *caps)
{
	uint8_t out[HW_SIZE(query_hca_cap_out)];
	int error = hca_query(hca, HW_CMD_QUERY_HCA_CAP, page << 1 | current, out, sizeof(out));

	if (error == 0)
		memcpy(caps, HW_AT(query_hca_cap_out, out, capability), CAP_BYTES);
	return error;
}

static int query_both(struct hca *hca, enum hw_cap_page page, uint8_t *most, uint8_t *current)
{
	int error = query_page(hca, page, true, current);

	return error != 0 ? error : query_page(hca, page, false, most);
}

static int set_page(struct hca *hca, enum hw_cap_page page, const uint8_t *caps)
{
	uint8_t in[HW_SIZE(set_hca_cap_in)] = { 0 };

	HW_SET(cmd_in, in, op_mod, page << 1);
	memcpy(HW_AT(set_hca_cap_in, in, capability), caps, CAP_BYTES);
	return hca_order(hca, HW_CMD_SET_HCA_CAP, in, sizeof(in), NULL);
}

static int set_general(struct hca *hca)
{
	uint8_t most[CAP_BYTES];
	uint8_t *caps = hca->caps.general;
	int error = query_both(hca, HW_CAP_GENERAL, most, caps);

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
	if (HCA_CAP(hca, roce_rw_supported) && HW_GET(cmd_hca_cap, most, roce))
		HW_SET(cmd_hca_cap, caps, roce, 1);
	error = set_page(hca, HW_CAP_GENERAL, caps);
	if (error == 0)
		hca->commands.sign_mailboxes = false;
	return error;
}

/* Without mode 1, the old value of an atomic would arrive big-endian. */
static int set_atomic(struct hca *hca)
{
	uint8_t caps[CAP_BYTES] = { 0 };

	if (!HCA_CAP(hca, atomic))
		return 0;
	int error = query_page(hca, HW_CAP_ATOMIC, true, hca->caps.atomic);

	if (error != 0 || !HCA_ATOMIC_CAP(hca, supported_atomic_req_8B_endianness_mode_1))
		return error;
	HW_SET(atomic_caps, caps, atomic_req_8B_endianness_mode, 1);
	return set_page(hca, HW_CAP_ATOMIC, caps);
}

/* Lets each QP have the UDP source port that the driver gives it. */
static int set_roce(struct hca *hca)
{
	uint8_t most[CAP_BYTES];
	int error = query_both(hca, HW_CAP_ROCE, most, hca->caps.roce);

	if (error != 0 || HCA_ROCE_CAP(hca, sw_r_roce_src_udp_port) ||
	    !HW_GET(roce_cap, most, sw_r_roce_src_udp_port))
		return error;
	HW_SET(roce_cap, hca->caps.roce, sw_r_roce_src_udp_port, 1);
	return set_page(hca, HW_CAP_ROCE, hca->caps.roce);
}

int hca_capabilities_set(struct hca *hca)
{
	const char *name = hca->public.attr.name;
	int error = set_general(hca);

	if (error != 0)
		return error;
	if (HCA_CAP(hca, port_type) != HW_PORT_TYPE_ETHERNET)
		return FAIL(ENOTSUP,
			    "%s is an InfiniBand port: set LINK_TYPE to ETH with mstconfig", name);
	if (!HCA_CAP(hca, roce))
		return FAIL(ENOTSUP,
			    "%s has RoCE turned off: turn it on with mstconfig, or for a virtual "
			    "function with devlink on its host",
			    name);
	error = set_atomic(hca);
	return error != 0 ? error : set_roce(hca);
}

static bool has_atomics(const struct hca *hca)
{
	uint32_t both = HW_ATOMIC_COMPARE_SWAP | HW_ATOMIC_FETCH_ADD;

	return (HCA_ATOMIC_CAP(hca, atomic_operations) & both) == both &&
	       (HCA_ATOMIC_CAP(hca, atomic_size_qp) & HW_ATOMIC_SIZE_8) != 0 &&
	       HCA_ATOMIC_CAP(hca, atomic_req_8B_endianness_mode) != 0;
}

static void describe_features(const struct hca *hca, struct sluice_device_attr *attr)
{
	attr->valid =
		SLUICE_DEVICE_ATTR_IDENTITY | SLUICE_DEVICE_ATTR_LIMITS | SLUICE_DEVICE_ATTR_PORT;
	attr->capabilities = SLUICE_CAP_RC;
	if (HCA_CAP(hca, uc))
		attr->capabilities |= SLUICE_CAP_UC;
	if (HCA_CAP(hca, ud))
		attr->capabilities |= SLUICE_CAP_UD;
	if (HCA_CAP(hca, cd) && HCA_CAP(hca, cq_oi))
		attr->capabilities |= SLUICE_CAP_CROSS_CHANNEL;
	if (has_atomics(hca))
		attr->capabilities |= SLUICE_CAP_ATOMIC;
	if (HCA_ROCE_CAP(hca, l3_type) & 1 << HW_ROCE_L3_IPV4)
		attr->capabilities |= SLUICE_CAP_IPV4;
	if (HCA_ROCE_CAP(hca, l3_type) & 1 << HW_ROCE_L3_IPV6)
		attr->capabilities |= SLUICE_CAP_IPV6;
	if (HCA_CAP(hca, device_frequency_khz) != 0 &&
	    HCA_ROCE_CAP(hca, qp_ts_format) != TIMESTAMPS_REAL_TIME_ONLY) {
		attr->valid |= SLUICE_DEVICE_ATTR_CLOCK;
		attr->capabilities |= SLUICE_CAP_TIMESTAMP;
		attr->core_clock_khz = HCA_CAP(hca, device_frequency_khz);
		attr->timestamp_mask = INT64_MAX;
	}
}

static uint32_t power_of_two(uint32_t log, uint32_t most_log)
{
	return 1u << RTE_MIN(log, most_log);
}

/* The device keeps some numbers of each kind, and the driver and the layers above use a few. */
static void set_aside_reserves(struct sluice_device_attr *attr)
{
	uint32_t *const counts[] = { &attr->max_pds, &attr->max_mrs,  &attr->max_cqs,
				     &attr->max_qps, &attr->max_srqs, &attr->max_xrcds };

	for (size_t i = 0; i < RTE_DIM(counts); i++)
		*counts[i] -= RTE_MIN(*counts[i] / 2, RESERVED_OBJECTS);
}

static void describe_limits(const struct hca *hca, struct sluice_device_attr *attr)
{
	attr->max_message_bytes = power_of_two(HCA_CAP(hca, log_max_msg), MOST_LOG_MESSAGE);
	attr->max_pds = power_of_two(HCA_CAP(hca, log_max_pd), MOST_LOG_OBJECTS);
	attr->max_mrs = power_of_two(HCA_CAP(hca, log_max_mkey), MOST_LOG_OBJECTS);
	attr->max_cqs = power_of_two(HCA_CAP(hca, log_max_cq), MOST_LOG_OBJECTS);
	attr->max_qps = power_of_two(HCA_CAP(hca, log_max_qp), MOST_LOG_OBJECTS);
	attr->max_cq_depth = power_of_two(HCA_CAP(hca, log_max_cq_sz), MOST_LOG_CQ_ENTRIES) - 1;
	attr->max_initiator_depth =
		power_of_two(HCA_CAP(hca, log_max_ra_req_qp), MOST_LOG_READ_DEPTH);
	attr->max_responder_depth =
		power_of_two(HCA_CAP(hca, log_max_ra_res_qp), MOST_LOG_READ_DEPTH);
	attr->max_addresses =
		RTE_MIN(HCA_ROCE_CAP(hca, roce_address_table_size), (uint32_t)SLUICE_MAX_ADDRESSES);
	hca_qp_limits(hca, attr);
	hca_srq_limits(hca, attr);
	hca_dc_limits(hca, attr);
	hca_keys_limits(hca, attr);
	set_aside_reserves(attr);
}

static int describe_identity(struct hca *hca, struct sluice_device_attr *attr)
{
	const struct hw_model *model = hw_model_find(hca->bus->pci_device_id);
	uint32_t revision = hca_read(hca, HW_REG_FW_REVISION);
	uint8_t out[HW_SIZE(query_adapter_out)];
	int error = hca_query(hca, HW_CMD_QUERY_ADAPTER, 0, out, sizeof(out));

	if (error != 0)
		return error;
	if (HW_GET(query_adapter_param_block, HW_AT(query_adapter_out, out, query_adapter_struct),
		   ieee_vendor_id) == HW_EXTENSION_VENDOR_ID)
		attr->capabilities |=
			SLUICE_CAP_SOFTWARE | SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_ATOMIC_WRITE;
	/* Across a PCI bus the device does not see the files behind our memory. */
	if ((attr->capabilities & SLUICE_CAP_SOFTWARE) != 0 && hca->bus->pci_device_id == 0)
		attr->capabilities |= SLUICE_CAP_FLUSH_PERSISTENCE;
	if ((attr->capabilities & SLUICE_CAP_SOFTWARE) != 0 || hca->bus->pci_device_id == 0)
		strlcpy(attr->model, HCA_SOFTWARE_MODEL, sizeof(attr->model));
	else
		strlcpy(attr->model, model != NULL ? model->name : "ConnectX", sizeof(attr->model));
	(void)snprintf(attr->firmware, sizeof(attr->firmware), "%u.%u.%04u", revision & UINT16_MAX,
		       revision >> 16, hca_read(hca, HW_REG_CMDIF_REVISION) & UINT16_MAX);
	hca_describe_groups(hca, attr);
	attr->numa_node = hca->bus->numa_node;
	return 0;
}

int hca_capabilities_read(struct hca *hca)
{
	struct sluice_device_attr *attr = &hca->public.attr;
	int error = query_page(hca, HW_CAP_GENERAL, true, hca->caps.general);

	if (error == 0)
		error = query_page(hca, HW_CAP_ROCE, true, hca->caps.roce);
	if (error == 0 && HCA_CAP(hca, atomic))
		error = query_page(hca, HW_CAP_ATOMIC, true, hca->caps.atomic);
	if (error == 0 && HCA_CAP(hca, eth_net_offloads))
		error = query_page(hca, HW_CAP_ETHERNET, true, hca->caps.ethernet);
	if (error != 0)
		return error;
	if ((HCA_ROCE_CAP(hca, roce_version) & 1 << HW_ROCE_VERSION_2) == 0)
		return FAIL(ENOTSUP, "%s does not speak RoCEv2: update its firmware", attr->name);
	if (HCA_CAP(hca, max_wqe_sz_sq) < HW_BLOCK_BYTES ||
	    HCA_CAP(hca, max_wqe_sz_rq) < HW_BLOCK_BYTES ||
	    HCA_CAP(hca, log_max_eq_sz) < rte_log2_u32(HW_PAGE_SIZE / sizeof(struct hw_eqe)))
		return FAIL(EIO, "%s has queues too small to be of any use: reset it", attr->name);
	describe_features(hca, attr);
	describe_limits(hca, attr);
	return describe_identity(hca, attr);
}
