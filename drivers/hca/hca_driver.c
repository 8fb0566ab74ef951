/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The poll-mode driver for ConnectX-4 and later: opening and closing, and the operations table.
 * Only this file sees all of a device. Each folder below it has a part.
 */
#include <stdlib.h>

#include <rte_string_fns.h>

#include "hca_bringup.h"
#include "hca_eq.h"
#include "hca_ethernet.h"
#include "hca_health.h"
#include "hca_port.h"
#include "hca_qos.h"
#include "hca_verbs.h"

#define SOFTWARE_NAME "soft"

struct hca_device {
	struct sluice_device public;
	struct hca_core core;
	struct hca_verbs verbs;
	struct hca_ethernet ethernet;
};

static void on_event(struct hca_core *core, const struct hw_eqe *eqe)
{
	struct hca_device *hca = container_of(core, struct hca_device, core);

	if (eqe->type == HW_EVENT_QP_FATAL &&
	    (eqe->work_queue.kind == HW_EVENT_OF_RQ || eqe->work_queue.kind == HW_EVENT_OF_SQ))
		hca_ethernet_fail_queue(&hca->ethernet, eqe);
	else
		hca_verbs_event(&hca->public, eqe);
}

static void on_failure(struct hca_core *core)
{
	struct hca_device *hca = container_of(core, struct hca_device, core);

	hca_verbs_fail(&hca->public);
	hca_ethernet_fail(&hca->ethernet);
	class_raise_event(&hca->public, &hca->public.events, SLUICE_EVENT_DEVICE_FAILED);
}

static void free_device(struct hca_device *hca)
{
	hca_core_close(&hca->core);
	hca_table_free(&hca->verbs.qps);
	hca_table_free(&hca->verbs.cqs);
	hca_table_free(&hca->verbs.srqs);
	class_device_fini(&hca->public);
	free(hca);
}

static int open_bus(const char *name, struct devargs *args, struct bus **bus)
{
	if (strcmp(name, SOFTWARE_NAME) == 0)
		return bus_inproc_open(args, bus);
	if (strchr(name, ':') != NULL)
		return bus_vfio_open(name, args, bus);
	return FAIL(ENODEV,
		    "no device is called \"%s\": give \"soft\", or a PCI address that sluice-info "
		    "lists",
		    name);
}

static int open_device(const char *name, struct devargs *args, struct sluice_device **result)
{
	struct hca_device *hca = calloc(1, sizeof(*hca));
	const char *trace = devargs_text(args, "trace");
	struct bus *bus = NULL;
	uint32_t mtu = 0;

	if (hca == NULL)
		return FAIL(ENOMEM, "no memory for a device");
	struct sluice_device *device = &hca->public;

	class_device_init(device, &driver_ops);
	strlcpy(device->attr.name, name, sizeof(device->attr.name));
	device->driver_state = &hca->verbs;
	device->ethernet_state = &hca->ethernet;
	hca->verbs.core = &hca->core;
	hca->ethernet.core = &hca->core;
#ifdef SLUICE_THREAD_CHECKS
	hca->verbs.thread_checks = true;
#endif
	devargs_number(args, "mtu", SLUICE_MIN_MTU, SLUICE_MAX_MTU, &mtu);
	hca->core.name = device->attr.name;
	hca->core.on_event = on_event;
	hca->core.on_failure = on_failure;
	hca->core.port.wanted_mtu = mtu;
	int error = mtu == 0 || mtu_is_valid(mtu)
			    ? open_bus(device->attr.name, args, &bus)
			    : FAIL(EINVAL, "mtu=%u: give 256, 512, 1024, 2048 or 4096", mtu);

	if (error == 0)
		error = hca_core_open(&hca->core, bus, trace);
	if (error != 0) {
		free_device(hca);
		return error;
	}
	hca_describe_device(device);
	device->local_folder = hca->core.bus->local_folder;
	device->shares_port = hca->core.bus->shares_port;
	device->has_no_iommu = hca->core.bus->heap != NULL;
	*result = device;
	return 0;
}

static void close_device(struct sluice_device *device)
{
	struct hca_device *hca = container_of(device, struct hca_device, public);

	/* A dead device should not cost a command's timeout before it is found out. */
	hca_health_check(&hca->core);
	hca_ethernet_close(&hca->ethernet);
	hca_placeholders_destroy(device);
	for (unsigned int i = 0; i < SLUICE_MAX_ADDRESSES; i++) {
		if (device->addresses[i].valid)
			hca_address_set(device, i, NULL);
	}
	free_device(hca);
}

static int list_devices(struct sluice_device_entry *entries, unsigned int capacity)
{
	struct bus_card *cards = calloc(RTE_MAX(capacity, 1u), sizeof(*cards));

	if (cards == NULL)
		return FAIL(ENOMEM, "no memory to list %u devices", capacity);
	int count = bus_vfio_scan(cards, capacity);

	if (capacity > 0)
		entries[0] = (struct sluice_device_entry){ .name = SOFTWARE_NAME,
							   .model = HCA_SOFTWARE_MODEL };
	for (int i = 0; i < count && (unsigned int)i + 1 < capacity; i++) {
		struct sluice_device_entry *entry = &entries[i + 1];

		memset(entry, 0, sizeof(*entry));
		strlcpy(entry->name, cards[i].address, sizeof(entry->name));
		strlcpy(entry->model, cards[i].model, sizeof(entry->model));
		strlcpy(entry->obstacle, cards[i].obstacle, sizeof(entry->obstacle));
	}
	free(cards);
	return count < 0 ? count : count + 1;
}

static int link_up(struct sluice_device *device)
{
	return hca_port_link_up(hca_core_of(device));
}

static void collect_events(struct sluice_device *device)
{
	hca_events_collect(hca_core_of(device));
}

static int events_listen(struct sluice_device *device)
{
	return hca_eq_listen(hca_core_of(device), &hca_core_of(device)->events);
}

static void progress(struct sluice_device *device, unsigned int share)
{
	uar_progress(&hca_core_of(device)->shares[share].uar);
}

/* These pass to the bus what only a device in this process can do. */

static const struct bus_ops *bus_ops_of(const struct sluice_device *device)
{
	return hca_core_of(device)->bus->ops;
}

static void *share_of(const struct sluice_device *device, unsigned int share)
{
	return hca_core_of(device)->shares[share].uar.context;
}

static int sleep_begin(struct sluice_device *device, unsigned int share, uint64_t *timeout_ns)
{
	return bus_ops_of(device)->sleep_begin(share_of(device, share), timeout_ns);
}

static void sleep_end(struct sluice_device *device, unsigned int share)
{
	bus_ops_of(device)->sleep_end(share_of(device, share));
}

static void wake(struct sluice_device *device, unsigned int share)
{
	bus_ops_of(device)->wake(share_of(device, share));
}

static uint64_t rounds(const struct sluice_device *device, unsigned int share)
{
	return bus_ops_of(device)->rounds(share_of(device, share));
}

static int standby_run(struct sluice_device *device, struct pollfd *fds, unsigned int count,
		       uint64_t timeout_ns, bool eager)
{
	return bus_ops_of(device)->standby_run(share_of(device, 0), fds, count, timeout_ns, eager);
}

static int standby_stop(struct sluice_device *device)
{
	return bus_ops_of(device)->standby_stop(share_of(device, 0));
}

static int serve_sync(struct sluice_mr *mr, int timeout_ms)
{
	const struct sluice_device *device = mr->pd->device;

	return bus_ops_of(device)->serve_sync(share_of(device, 0), mr->lkey, timeout_ms);
}

static int start_sync_thread(struct sluice_mr *mr)
{
	return bus_ops_of(mr->pd->device)->start_sync_thread(share_of(mr->pd->device, 0), mr->lkey);
}

static enum peer_state peer_state(const struct sluice_device *device, const uint8_t mac[6])
{
	const struct bus_ops *ops = bus_ops_of(device);

	return ops->peer_state != NULL ? ops->peer_state(share_of(device, 0), mac) : PEER_UNKNOWN;
}

static uint64_t peer_life(const struct sluice_device *device, const uint8_t mac[6])
{
	const struct bus_ops *ops = bus_ops_of(device);

	return ops->peer_life != NULL ? ops->peer_life(share_of(device, 0), mac) : 0;
}

static uint16_t port_take(struct sluice_device *device, unsigned int share,
			  struct rte_mbuf **frames, uint16_t count, bool copies_neighbours)
{
	return bus_ops_of(device)->port_take(share_of(device, share), frames, count,
					     copies_neighbours);
}

const struct sluice_ops driver_ops = {
	.open = open_device,
	.list = list_devices,
	.forget_range = bus_inproc_forget_range,
	.finish = bus_inproc_finish,
	.close = close_device,
	.link_up = link_up,
	.collect_events = collect_events,
	.events_listen = events_listen,
	.vector_join = hca_vector_join,
	.vector_leave = hca_vector_leave,
	.vector_collect = hca_vector_collect,
	.cq_arm = hca_cq_arm,
	.progress = progress,
	.clock_read = hca_clock_read,
	.counters = hca_counters,
	.address_set = hca_address_set,
	.link_query = hca_link_query,
	.qos_query = hca_qos_query,
	.link_counters = hca_link_counters,
	.dcqcn_query = hca_dcqcn_query,
	.qos_set = hca_qos_set,
	.dcqcn_set = hca_dcqcn_set,
	.sleep_begin = sleep_begin,
	.sleep_end = sleep_end,
	.wake = wake,
	.rounds = rounds,
	.standby_run = standby_run,
	.standby_stop = standby_stop,
	.serve_sync = serve_sync,
	.start_sync_thread = start_sync_thread,
	.peer_state = peer_state,
	.peer_life = peer_life,
	.port_take = port_take,
	.ethernet = &hca_ethernet_ops,
	.pd_create = hca_pd_create,
	.pd_destroy = hca_pd_destroy,
	.mr_register = hca_mr_register,
	.mr_set_access = hca_mr_set_access,
	.mr_deregister = hca_mr_deregister,
	.mr_create_fast = hca_mr_create_fast,
	.mr_set_pages = hca_mr_set_pages,
	.mw_create = hca_mw_create,
	.mw_destroy = hca_mw_destroy,
	.ah_create = hca_ah_create,
	.dc_peer_set_target = hca_dc_peer_set_target,
	.dc_target_arm = hca_dc_target_arm,
	.dc_target_violations = hca_dc_target_violations,
	.multicast_set = hca_multicast_set,
	.multicast_groups_changed = hca_list_multicast,
	.qp_set_rss = hca_qp_set_rss,
	.cq_create = hca_cq_create,
	.cq_destroy = hca_cq_destroy,
	.cq_resize = hca_cq_resize,
	.cq_read_imm = hca_cq_read_imm,
	.cq_read_flags = hca_cq_read_flags,
	.cq_read_source_qpn = hca_cq_read_source_qpn,
	.cq_read_timestamp = hca_cq_read_timestamp,
	.cq_query_count = hca_cq_query_count,
	.cq_skip = hca_cq_skip,
	.srq_create = hca_srq_create,
	.srq_resize = hca_srq_resize,
	.srq_arm = hca_srq_arm,
	.srq_limit = hca_srq_limit,
	.srq_destroy = hca_srq_destroy,
	.cq_lock = hca_cq_lock,
	.xrcd_create = hca_xrcd_create,
	.xrcd_destroy = hca_xrcd_destroy,
	.qp_create = hca_qp_create,
	.qp_modify = hca_qp_modify,
	.qp_purge = hca_qp_purge,
	.qp_state = hca_qp_state,
	.qp_find = hca_qp_find,
	.qp_list = hca_qp_list,
	.qp_destroy = hca_qp_destroy,
	.qp_query_counts = hca_qp_query_counts,
	.qp_level = hca_qp_level,
	.qp_retire = hca_qp_retire,
	.check_send = hca_check_send,
	.check_recv = hca_check_recv,
};
