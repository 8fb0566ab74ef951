/* SPDX-License-Identifier: BSD-3-Clause */
/* From the device's capabilities to what a program may ask of it. */
#include <rte_bitops.h>
#include <rte_string_fns.h>

#include "hca_verbs.h"
#include "hw_ethernet.h"
#include "hw_models.h"

#define MOST_LOG_MESSAGE 31u
#define MOST_LOG_OBJECTS 24u
#define MOST_LOG_CQ_ENTRIES 23u
/* The device's counters have 16 bits, so a full ring must differ from an empty one in those. */
#define MOST_LOG_WQ_ENTRIES 15u
#define MOST_LOG_READ_DEPTH 7u
/* A UMR counts the segments of its list in 16 bits. */
#define MOST_LOG_FAST_PAGES 16u
#define MOST_RECV_SGES 128u
#define RESERVED_OBJECTS 64u
#define EXTENDED_ATOMICS 0xcu
#define EXTENDED_ATOMIC_SIZES 0x1ffu
/* The limit whose log a capability gives, unless the driver's own is lower. */
#define LIMIT(field, most_log) (1u << RTE_MIN(HCA_CAP(core, field), most_log))

static void describe_identity(const struct hca_core *core, struct sluice_device_attr *attr)
{
	const struct hw_model *model = hca_model(core);
	bool is_in_process = core->bus->pci_device_id == 0;
	uint32_t revision = hca_read(core, HW_REG_FW_REVISION);

	if (core->is_software)
		attr->capabilities |=
			SLUICE_CAP_SOFTWARE | SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_ATOMIC_WRITE;
	/* Across a PCI bus the device does not see the files behind our memory. */
	if (core->is_software && is_in_process)
		attr->capabilities |= SLUICE_CAP_FLUSH_PERSISTENCE;
	if (core->shares[0].uar.progress != NULL)
		attr->capabilities |= SLUICE_CAP_INLINE_PROGRESS;
	if (core->is_software || (is_in_process && model == NULL))
		strlcpy(attr->model, HCA_SOFTWARE_MODEL, sizeof(attr->model));
	else
		strlcpy(attr->model, model != NULL ? model->name : "ConnectX", sizeof(attr->model));
	(void)snprintf(attr->firmware, sizeof(attr->firmware), "%u.%u.%04u", revision & UINT16_MAX,
		       revision >> 16, hca_read(core, HW_REG_CMDIF_REVISION) & UINT16_MAX);
	attr->numa_node = core->bus->numa_node;
	attr->shares = core->share_count;
	attr->mtu = core->port.roce_mtu;
	memcpy(attr->mac, core->port.mac, sizeof(attr->mac));
}

/* What every device has: RC, and the objects that it needs. */
static void describe_basics(const struct hca_core *core, struct sluice_device_attr *attr)
{
	uint32_t wqe_bytes = hca_whole_blocks(HCA_CAP(core, max_wqe_sz_sq));

	attr->valid =
		SLUICE_DEVICE_ATTR_IDENTITY | SLUICE_DEVICE_ATTR_LIMITS | SLUICE_DEVICE_ATTR_PORT;
	attr->capabilities |= SLUICE_CAP_RC;
	attr->max_message_bytes = LIMIT(log_max_msg, MOST_LOG_MESSAGE);
	attr->max_pds = LIMIT(log_max_pd, MOST_LOG_OBJECTS);
	attr->max_mrs = LIMIT(log_max_mkey, MOST_LOG_OBJECTS);
	attr->max_cqs = LIMIT(log_max_cq, MOST_LOG_OBJECTS);
	attr->max_qps = LIMIT(log_max_qp, MOST_LOG_OBJECTS);
	attr->max_cq_depth = LIMIT(log_max_cq_sz, MOST_LOG_CQ_ENTRIES) - 1;
	attr->max_initiator_depth = LIMIT(log_max_ra_req_qp, MOST_LOG_READ_DEPTH);
	attr->max_responder_depth = LIMIT(log_max_ra_res_qp, MOST_LOG_READ_DEPTH);
	attr->max_addresses = RTE_MIN(HCA_ROCE_CAP(core, roce_address_table_size),
				      (uint32_t)SLUICE_MAX_ADDRESSES);
	attr->max_send_depth = LIMIT(log_max_qp_sz, MOST_LOG_WQ_ENTRIES);
	attr->max_recv_depth = attr->max_send_depth;
	attr->max_send_sges =
		(RTE_MIN(wqe_bytes, HCA_MOST_READ_BYTES) - HCA_WQE_HEADER_BYTES) / HW_SEGMENT_BYTES;
	attr->max_inline_bytes = wqe_bytes - HCA_WQE_HEADER_BYTES - HCA_INLINE_LENGTH_BYTES;
	attr->max_recv_sges = rte_align32prevpow2(
		RTE_MIN(HCA_CAP(core, max_wqe_sz_rq) / HW_SEGMENT_BYTES, MOST_RECV_SGES));
}

static void describe_options(const struct hca_core *core, struct sluice_device_attr *attr)
{
	uint32_t atomics = HW_ATOMIC_COMPARE_SWAP | HW_ATOMIC_FETCH_ADD;

	if (HCA_CAP(core, uc))
		attr->capabilities |= SLUICE_CAP_UC;
	if (HCA_CAP(core, relaxed_ordering_write) || HCA_CAP(core, relaxed_ordering_read))
		attr->capabilities |= SLUICE_CAP_RELAXED_ORDERING;
	if (HCA_CAP(core, cd) && HCA_CAP(core, cq_oi))
		attr->capabilities |= SLUICE_CAP_CROSS_CHANNEL;
	if ((HCA_ATOMIC_CAP(core, atomic_operations) & atomics) == atomics &&
	    (HCA_ATOMIC_CAP(core, atomic_size_qp) & HW_ATOMIC_SIZE_8) != 0 &&
	    HCA_ATOMIC_CAP(core, atomic_req_8B_endianness_mode) != 0)
		attr->capabilities |= SLUICE_CAP_ATOMIC;
	if (HCA_ROCE_CAP(core, l3_type) & HW_ROCE_HAS_IPV4)
		attr->capabilities |= SLUICE_CAP_IPV4;
	if (HCA_ROCE_CAP(core, l3_type) & HW_ROCE_HAS_IPV6)
		attr->capabilities |= SLUICE_CAP_IPV6;
	if (HCA_CAP(core, device_frequency_khz) != 0 &&
	    HCA_ROCE_CAP(core, qp_ts_format) != HW_CLOCKS_REAL_TIME &&
	    HCA_CAP(core, rq_ts_format) != HW_CLOCKS_REAL_TIME) {
		attr->valid |= SLUICE_DEVICE_ATTR_CLOCK;
		attr->capabilities |= SLUICE_CAP_TIMESTAMP;
		attr->core_clock_khz = HCA_CAP(core, device_frequency_khz);
		attr->timestamp_mask = INT64_MAX;
	}
	if (HCA_CAP(core, sctr_data_cqe)) {
		attr->valid |= SLUICE_DEVICE_ATTR_INLINE_RECEIVE;
		attr->capabilities |= SLUICE_CAP_INLINE_RECEIVE;
		attr->max_inline_receive_bytes = HW_CQE_WIDE_INLINE_BYTES;
	}
	if (HCA_CAP(core, log_max_klm_list_size) == 0 ||
	    HCA_CAP(core, umr_modify_entity_size_disabled))
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_KEYS;
	attr->capabilities |= SLUICE_CAP_FAST_REGISTRATION;
	attr->max_fast_pages = LIMIT(log_max_klm_list_size, MOST_LOG_FAST_PAGES);
	if (HCA_CAP(core, imaicl) && !HCA_CAP(core, umr_indirect_mkey_disabled)) {
		attr->capabilities |= SLUICE_CAP_WINDOWS;
		attr->max_window_bytes = HCA_MOST_WINDOW_BYTES;
	}
}

/* SRQs, and the transports that need them. */
static void describe_srqs(const struct hca_core *core, struct sluice_device_attr *attr)
{
	if (HCA_CAP(core, log_max_srq) == 0 || HCA_CAP(core, log_max_srq_sz) == 0)
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_SRQ;
	attr->capabilities |= SLUICE_CAP_SRQ;
	attr->max_srqs = LIMIT(log_max_srq, MOST_LOG_OBJECTS);
	attr->max_srq_depth = LIMIT(log_max_srq_sz, MOST_LOG_WQ_ENTRIES) - 1;
	attr->max_srq_sges = attr->max_recv_sges - 1;
	if (HCA_CAP(core, xrc)) {
		attr->capabilities |= SLUICE_CAP_XRC;
		attr->max_xrcds = LIMIT(log_max_xrcd, MOST_LOG_OBJECTS);
	}
	/* As in Linux, a DC initiator names a placeholder for an XRC domain. */
	if (!HCA_CAP(core, dct) || !HCA_CAP(core, xrc))
		return;
	attr->valid |= SLUICE_DEVICE_ATTR_DC;
	attr->capabilities |= SLUICE_CAP_DC;
	if ((attr->capabilities & SLUICE_CAP_ATOMIC) != 0 &&
	    (HCA_ATOMIC_CAP(core, atomic_size_dc) & HW_ATOMIC_SIZE_8) != 0)
		attr->capabilities |= SLUICE_CAP_DC_ATOMIC;
	attr->max_dc_initiator_depth = LIMIT(log_max_ra_req_dc, MOST_LOG_READ_DEPTH);
	attr->max_dc_responder_depth = LIMIT(log_max_ra_res_dc, MOST_LOG_READ_DEPTH);
}

static void describe_datagrams(const struct hca_core *core, struct sluice_device_attr *attr)
{
	if (!HCA_CAP(core, ud))
		return;
	attr->capabilities |= SLUICE_CAP_UD;
	attr->valid |= SLUICE_DEVICE_ATTR_GROUPS;
	attr->max_rss_table_size = HW_EXTENSION_MAX_RSS_TABLE;
	if (core->is_software)
		attr->capabilities |= SLUICE_CAP_RSS;
	if (HCA_CAP(core, set_deth_sqpn))
		attr->capabilities |= SLUICE_CAP_TSS;
	if (HCA_CAP(core, max_qp_mcg) == 0)
		return;
	attr->capabilities |= SLUICE_CAP_MULTICAST;
	if (HCA_CAP(core, block_lb_mc))
		attr->capabilities |= SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK;
	attr->max_multicast_groups = LIMIT(log_max_mcg, MOST_LOG_OBJECTS);
	attr->max_multicast_members = HCA_CAP(core, max_qp_mcg);
}

void hca_describe_device(struct sluice_device *device)
{
	const struct hca_core *core = hca_core_of(device);
	struct sluice_device_attr *attr = &device->attr;
	uint32_t *const counts[] = { &attr->max_pds, &attr->max_mrs,  &attr->max_cqs,
				     &attr->max_qps, &attr->max_srqs, &attr->max_xrcds };

	describe_identity(core, attr);
	describe_basics(core, attr);
	describe_options(core, attr);
	describe_srqs(core, attr);
	describe_datagrams(core, attr);
	/* The device keeps some numbers of each kind, and Sluice itself uses a few. */
	for (size_t i = 0; i < RTE_DIM(counts); i++)
		*counts[i] -= RTE_MIN(*counts[i] / 2, RESERVED_OBJECTS);
}

/* With extended atomics it is the log of the largest operand: see Linux's get_atomic_mode(). */
uint32_t hca_atomic_mode(const struct hca_core *core, uint32_t sizes)
{
	if ((HCA_ATOMIC_CAP(core, atomic_operations) & EXTENDED_ATOMICS) == 0)
		return HW_ATOMIC_MODE_STANDARD;
	return RTE_MAX(rte_fls_u32(sizes & EXTENDED_ATOMIC_SIZES) - 1,
		       (uint32_t)HW_ATOMIC_MODE_8_BYTES);
}

/* The high word is read twice, as mlx5_read_time() in Linux's core/lib/clock.c does. */
int hca_clock_read(struct sluice_device *device, uint64_t *ticks)
{
	const struct hca_core *core = hca_core_of(device);
	uint32_t before = hca_read(core, HW_REG_CLOCK_HIGH);
	uint32_t low = hca_read(core, HW_REG_CLOCK_LOW);
	uint32_t high = hca_read(core, HW_REG_CLOCK_HIGH);

	if (high == UINT32_MAX)
		return FAIL(ENODEV, "%s no longer answers on the bus: close it", device->attr.name);
	if (high != before)
		low = hca_read(core, HW_REG_CLOCK_LOW);
	*ticks = ((uint64_t)high << 32 | low) & device->attr.timestamp_mask;
	return 0;
}
