/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device and its port are. */
#include <limits.h>
#include <stdio.h>

#include "ibverbs.h"

/* Not a card's, or programs would turn to its vendor's own library. */
#define NO_VENDOR 0xffffff
#define WIDTH_4X 2
#define SPEED_25_GBPS 32
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP 5
#define ACK_DELAY_CODE 15
#define SYSFS_ROCE_V2 1
/* The size of a port's attributes in the first verbs.h. */
#define OLD_PORT_BYTES offsetof(struct ibv_port_attr, port_cap_flags2)

static unsigned int capability_flags(uint64_t capabilities)
{
	unsigned int flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
			     IBV_DEVICE_RC_RNR_NAK_GEN;

	if ((capabilities & SLUICE_CAP_XRC) != 0)
		flags |= IBV_DEVICE_XRC;
	if ((capabilities & SLUICE_CAP_WINDOWS) != 0)
		flags |= IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
			 IBV_DEVICE_MEM_MGT_EXTENSIONS;
	return flags;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	const struct runtime *runtime = runtime_of(context);
	const struct sluice_device_attr *device = &runtime->attr;
	uint64_t has = device->capabilities;

	*attr = (struct ibv_device_attr){
		.node_guid = guid_of_mac(device->mac),
		.sys_image_guid = guid_of_mac(device->mac),
		.max_mr_size = INTPTR_MAX,
		.page_size_cap = ~UINT64_C(4095),
		.vendor_id = NO_VENDOR,
		.max_qp = device->max_qps,
		.max_qp_wr = verbs_most_requests(runtime),
		.device_cap_flags = capability_flags(has),
		.max_sge = RTE_MIN(device->max_send_sges, device->max_recv_sges),
		.max_sge_rd = RTE_MIN(device->max_send_sges, device->max_recv_sges),
		.max_cq = device->max_cqs,
		.max_cqe = RTE_MIN(device->max_cq_depth, MOST_CQ_DEPTH),
		.max_mr = device->max_mrs,
		.max_pd = device->max_pds,
		.max_qp_rd_atom = device->max_responder_depth,
		.max_res_rd_atom = device->max_responder_depth * device->max_qps,
		.max_qp_init_rd_atom = device->max_initiator_depth,
		.atomic_cap = (has & SLUICE_CAP_ATOMIC) != 0 ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
		.max_mw = (has & SLUICE_CAP_WINDOWS) != 0 ? device->max_mrs : 0,
		.max_mcast_grp = device->max_multicast_groups,
		.max_mcast_qp_attach = device->max_multicast_members,
		.max_total_mcast_qp_attach = RTE_MIN((uint64_t)device->max_multicast_groups *
							     device->max_multicast_members,
						     (uint64_t)INT_MAX),
		.max_ah = INT_MAX,
		.max_srq = device->max_srqs,
		.max_srq_wr = device->max_srq_depth,
		.max_srq_sge = device->max_srq_sges,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY_CODE,
		.phys_port_cnt = 1,
	};
	(void)snprintf(attr->fw_ver, sizeof(attr->fw_ver), "%s", device->firmware);
	return 0;
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *result, size_t bytes)
{
	const struct sluice_device_attr *device = &runtime_of(context)->attr;
	struct ibv_device_attr_ex attr = { .completion_timestamp_mask = device->timestamp_mask,
					   .hca_core_clock = device->core_clock_khz,
					   .device_cap_flags_ex =
						   capability_flags(device->capabilities),
					   .phys_port_cnt_ex = 1 };

	if (input != NULL && input->comp_mask != 0)
		return verbs_error(EINVAL);
	ibv_query_device(context, &attr.orig_attr);
	copy_attr_out(result, bytes, &attr, sizeof(attr));
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *result,
		      size_t bytes)
{
	CONTROL(context, verbs_error(EIO));
	const struct runtime *runtime = runtime_of(context);
	struct sluice_device_attr device;
	int error = port == VERBS_PORT ? sluice_device_query(runtime->device, &device) : EINVAL;

	if (error != 0)
		return verbs_error(error);
	struct ibv_port_attr attr = {
		.state = device.link_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = mtu_code(device.mtu),
		.gid_tbl_len = device.max_addresses,
		.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = RTE_MIN(device.max_message_bytes, UINT64_C(1) << 30),
		.pkey_tbl_len = 1,
		.lid = runtime->lid,
		.max_vl_num = 1,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_25_GBPS,
		.phys_state = device.link_up ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};

	copy_attr_out(result, bytes, &attr, sizeof(attr));
	return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr)
{
	return query_port(context, port, (struct ibv_port_attr *)attr, OLD_PORT_BYTES);
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *result, uint32_t flags, size_t bytes)
{
	CONTROL(context, verbs_error(EIO));
	const struct runtime *runtime = runtime_of(context);
	struct ibv_gid_entry entry = { .gid_index = index,
				       .port_num = port,
				       .gid_type = IBV_GID_TYPE_ROCE_V2 };

	if (port != VERBS_PORT || index >= runtime->attr.max_addresses || flags != 0)
		return verbs_error(EINVAL);
	if (sluice_address_gid(runtime->device, index, (struct sluice_gid *)&entry.gid) != 0)
		return verbs_error(ENODATA);
	copy_attr_out(result, bytes, &entry, sizeof(entry));
	return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t capacity, uint32_t flags, size_t entry_bytes)
{
	size_t count = 0;

	for (uint32_t index = 0; index < runtime_of(context)->attr.max_addresses; index++) {
		struct ibv_gid_entry entry;
		int error = ibv_query_gid_ex(context, VERBS_PORT, index, &entry, flags);

		if (error == ENODATA)
			continue;
		if (error != 0 || count == capacity)
			return -verbs_error(error != 0 ? error : EINVAL);
		copy_attr_out((uint8_t *)entries + count++ * entry_bytes, entry_bytes, &entry,
			      sizeof(entry));
	}
	return count;
}

/* An index that is not in use reads as zeros. */
int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry = { 0 };
	int error = ibv_query_gid_ex(context, port, index, &entry, 0);

	*gid = entry.gid;
	return verbs_minus_one(error == ENODATA ? 0 : error);
}

/* It is private to rdma-core, whose ibv_devinfo calls it. */
__attribute__((visibility("default"))) int
ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type);

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type)
{
	union ibv_gid gid;

	*type = SYSFS_ROCE_V2;
	return ibv_query_gid(context, port, (int)index, &gid);
}

int ibv_query_pkey(struct ibv_context *context __rte_unused, uint8_t port, int index, __be16 *pkey)
{
	*pkey = VERBS_PKEY;
	return verbs_minus_one(port == VERBS_PORT && index == 0 ? 0 : EINVAL);
}

int ibv_get_pkey_index(struct ibv_context *context __rte_unused, uint8_t port, __be16 pkey)
{
	return verbs_minus_one(port == VERBS_PORT && pkey == VERBS_PKEY ? 0 : ENOENT);
}

static int query_clock(struct ibv_context *context, struct ibv_values_ex *values)
{
	CONTROL(context, verbs_error(EIO));
	uint64_t ticks = 0;
	int error = (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK) != 0
			    ? EINVAL
			    : sluice_clock_read(runtime_of(context)->device, &ticks);

	values->raw_clock = (struct timespec){ .tv_nsec = (long)ticks };
	return verbs_error(error);
}

/* No promise is made, which is always safe. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp __rte_unused, enum ibv_wr_opcode op __rte_unused,
			       uint32_t flags __rte_unused)
{
	return 0;
}

void verbs_query_ops(struct verbs_context *ops)
{
	ops->query_port = query_port;
	ops->query_device_ex = query_device_ex;
	ops->query_rt_values = query_clock;
}
