/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing, and the operations table. */
#include <stdlib.h>

#include <rte_string_fns.h>

#include "ethernet.h"
#include "groups.h"
#include "output.h"
#include "queue.h"
#include "trace.h"

#define SOFTWARE_NAME "soft"

static void close_device(struct sluice_device *device)
{
	struct hca *hca = hca_of(device);

	if (hca->bus != NULL) {
		hca_tear_down(hca);
		hca_dma_close(&hca->dma);
	}
	trace_close(hca->commands.trace, device->attr.name);
	hca_pages_forget(hca);
	hca_table_free(&hca->qps);
	hca_table_free(&hca->cqs);
	hca_table_free(&hca->srqs);
	class_device_fini(device);
	free(hca->shares);
	free(hca);
}

static void progress(struct sluice_device *device, unsigned int share)
{
	const struct uar *uar = &hca_of(device)->shares[share].uar;

	if (uar->progress != NULL)
		uar->progress(uar->context);
}

/* These pass to the bus what only a device in this process can do. */

static const struct bus_ops *bus_ops_of(const struct sluice_device *device)
{
	return hca_of(device)->bus->ops;
}

static void *share_of(const struct sluice_device *device, unsigned int share)
{
	return hca_of(device)->shares[share].uar.context;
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

static void collect_events(struct sluice_device *device)
{
	struct hca *hca = hca_of(device);

	hca_events_collect(hca);
	hca_health_check(hca);
}

static struct sluice_qp *qp_find(struct sluice_device *device, uint32_t number)
{
	return number <= HCA_NUMBER_MASK ? hca_table_find(&hca_of(device)->qps, number) : NULL;
}

static unsigned int qp_list(struct sluice_device *device, uint32_t first, uint32_t *numbers,
			    unsigned int capacity)
{
	return hca_table_list(&hca_of(device)->qps, first, numbers, capacity);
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

static int start(struct hca *hca, struct devargs *args)
{
	const char *trace = devargs_text(args, "trace");
	struct bus *bus;

	devargs_number(args, "mtu", SLUICE_MIN_MTU, SLUICE_MAX_MTU, &hca->wanted_mtu);
	if (hca->wanted_mtu != 0 && !mtu_is_valid(hca->wanted_mtu))
		return FAIL(EINVAL, "mtu=%u: give 256, 512, 1024, 2048 or 4096", hca->wanted_mtu);
	int error = open_bus(hca->public.attr.name, args, &bus);

	if (error != 0)
		return error;
	hca->bus = bus;
	hca->dma.bus = bus;
	hca->public.local_folder = bus->local_folder;
	hca->public.shares_port = bus->shares_port;
	hca->shares = calloc(bus->shares, sizeof(*hca->shares));
	if (hca->shares == NULL)
		return FAIL(ENOMEM, "no memory for %u shares", bus->shares);
	error = trace != NULL ? output_open("trace", trace, &hca->commands.trace) : 0;
	if (error != 0)
		return error;
	return hca_bring_up(hca);
}

static int open_device(const char *name, struct devargs *args, struct sluice_device **device)
{
	struct hca *hca = calloc(1, sizeof(*hca));

	if (hca == NULL)
		return FAIL(ENOMEM, "no memory for a device");
	class_device_init(&hca->public, &sluice_driver);
	strlcpy(hca->public.attr.name, name, sizeof(hca->public.attr.name));
#ifdef SLUICE_THREAD_CHECKS
	hca->thread_checks = true;
#endif
	int error = start(hca, args);

	if (error != 0)
		close_device(&hca->public);
	else
		*device = &hca->public;
	return error;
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

const struct sluice_ops sluice_driver = {
	.open = open_device,
	.list = list_devices,
	.forget_range = bus_inproc_forget_range,
	.finish = bus_inproc_finish,
	.close = close_device,
	.link_up = hca_link_up,
	.collect_events = collect_events,
	.events_listen = hca_events_listen,
	.vector_join = hca_vector_join,
	.vector_leave = hca_vector_leave,
	.vector_collect = hca_vector_collect,
	.cq_arm = hca_cq_arm,
	.progress = progress,
	.clock_read = hca_clock_read,
	.counters = hca_counters,
	.address_set = hca_address_set,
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
	.dc_peer_aim = hca_dc_peer_aim,
	.dc_target_arm = hca_dc_target_arm,
	.dc_target_violations = hca_dc_target_violations,
	.multicast_set = hca_multicast_set,
	.multicast_groups_changed = hca_list_multicast,
	.qp_spread = hca_qp_spread,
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
	.cq_hold = hca_cq_hold,
	.xrcd_create = hca_xrcd_create,
	.xrcd_destroy = hca_xrcd_destroy,
	.qp_create = hca_qp_create,
	.qp_modify = hca_qp_modify,
	.qp_purge = hca_qp_purge,
	.qp_state = hca_qp_state,
	.qp_find = qp_find,
	.qp_list = qp_list,
	.qp_destroy = hca_qp_destroy,
	.qp_query_counts = hca_qp_query_counts,
	.qp_level = hca_qp_level,
	.qp_retire = hca_qp_retire,
	.check_send = hca_check_send,
	.check_recv = hca_check_recv,
};
