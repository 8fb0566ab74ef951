/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, stopping, resetting and destroying a software HCA. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <numa.h>
#include <rte_cycles.h>

#include "backends.h"
#include "deadline.h"
#include "hw_regs.h"
#include "lazy_pages.h"
#include "log.h"
#include "output.h"
#include "qos_commands.h"
#include "requester.h"
#include "syncer.h"
#include "trace.h"

#define DEFAULT_WINDOW 512

static_assert(1U << SOFT_LOG_MAX_QPS <= DOORBELL_SET_CAPACITY, "every queue has a doorbell");
static_assert(SOFT_ADDRESSES <= LINK_ADDRESSES, "a link knows every address");

#define TABLE(member, ...) \
	{ \
		.offset = offsetof(struct soft_hca, member), __VA_ARGS__ \
	}

/* Low numbers stay unused: QPs 0 and 1 and the lkey 0x100 have meanings, and 0 is often "none". */
static const struct {
	size_t offset;
	uint32_t first;
	uint32_t end;
	bool is_shuffled;
} tables[] = {
	TABLE(queues.queues, 0x10, 1U << SOFT_LOG_MAX_QPS, true),
	TABLE(queues.keys.mkeys, 0x10, 1U << SOFT_LOG_MAX_MKEYS, true),
	TABLE(roce.groups, 0, 1U << SOFT_LOG_MAX_GROUPS),
	TABLE(queues.srqs, 1, 1U << SOFT_LOG_MAX_SRQS, true),
	TABLE(xrcds, 1, 1U << SOFT_LOG_MAX_XRCDS),
	TABLE(queues.cqs, 1, 1U << SOFT_LOG_MAX_CQS),
	TABLE(queues.eqs, 1, 1U << SOFT_LOG_MAX_EQS),
	TABLE(queues.keys.pds, 1, 1U << SOFT_LOG_MAX_PDS),
	TABLE(uars, SOFT_FIRST_UAR, SOFT_BAR_BYTES / HW_PAGE_SIZE),
	TABLE(counter_sets, 1, SOFT_COUNTER_SET_COUNT),
	TABLE(umems, 1, 1U << SOFT_LOG_MAX_UMEMS),
	TABLE(user_contexts, 1, 1U << SOFT_LOG_MAX_USER_CONTEXTS),
	TABLE(transport_domains, 1, 1U << SOFT_LOG_MAX_TRANSPORT_DOMAINS),
	TABLE(tises, 1, 1U << SOFT_LOG_MAX_TISES),
	TABLE(rqs, 1, 1U << SOFT_LOG_MAX_RQS),
	TABLE(rqts, 1, 1U << SOFT_LOG_MAX_RQTS),
	TABLE(ethernet.tirs, 1, 1U << SOFT_LOG_MAX_TIRS),
	TABLE(flow_tables, 1, 1U << SOFT_LOG_MAX_FLOW_TABLES),
	TABLE(flow_groups, 1, 1U << SOFT_LOG_MAX_FLOW_GROUPS),
	TABLE(flow_entries, 1, 1U << SOFT_LOG_MAX_FLOW_ENTRIES),
};

struct soft_table *soft_hca_table(struct soft_hca *hca, unsigned int index)
{
	return index < RTE_DIM(tables) ? RTE_PTR_ADD(hca, tables[index].offset) : NULL;
}

static int add_engine(struct soft_hca *hca, const struct fault_rates *faults)
{
	const unsigned int index = hca->engines.count;
	const int node = hca->link.numa_node;
	/* Most of the doorbells are never touched, and so never take memory. */
	struct soft_engine *engine = lazy_pages_map(sizeof(*engine));

	if (engine == NULL)
		return FAIL(ENOMEM, "no memory for a share of the software HCA");
	if (node >= 0 && numa_available() == 0)
		numa_tonode_memory(engine, sizeof(*engine), node);
	hca->engines.each[hca->engines.count++] = engine;
	biased_lock_init(&engine->lock);
	engine->reader = index < hca->rcu.count ? &hca->rcu.readers[index] : NULL;
	engine->quiet_since = rte_rdtsc();
	engine->share.mac = hca->link.mac;
	engine->roce.share = engine->ethernet.share = &engine->share;
	engine->roce.queues = &hca->queues;
	engine->roce.port = &hca->roce;
	engine->ethernet.port = &hca->ethernet;
	int error = soft_share_init(&engine->share, index, hca->link.pool, node);

	if (error == 0)
		error = link_queue_init(&engine->link, &hca->link, &engine->share, faults,
					hca->capture);
	arbiter_init(&engine->arbiter, &hca->qos, &engine->link);
	return error;
}

static int build(struct soft_hca *hca, struct devargs *args)
{
	uint32_t shares = 1, shuns_ecn = 0, flush_icrc = 0;
	struct link_settings link;

	hca->roce.window = DEFAULT_WINDOW;
	link_read_settings(args, &link);
	devargs_number(args, "shares", 1, SOFT_MAX_SHARES, &shares);
	devargs_number(args, "window", REQUESTER_ACK_INTERVAL, 1U << 16, &hca->roce.window);
	devargs_choice(args, "ecn", "on|off", &shuns_ecn);
	devargs_choice(args, "flush_icrc", "auto|standard|rxe", &flush_icrc);
	const char *pcap = devargs_text(args, "pcap");
	const char *trace = devargs_text(args, "device_trace");
	int error = soft_profile_read(args, &hca->profile);

	if (error == 0)
		error = devargs_finish(args);
	if (error == 0)
		error = link_open(&hca->link, &link, shares,
				  LINK_MAX_HELD + EARLY_PACKETS_PER_SHARE);
	if (error == 0 && pcap != NULL)
		error = capture_open(pcap, &hca->capture);
	if (error == 0 && trace != NULL)
		error = output_open("device_trace", trace, &hca->trace);
	if (error == 0)
		error = rcu_init(&hca->rcu, shares);
	for (unsigned int i = 0; i < RTE_DIM(tables) && error == 0; i++) {
		if (!soft_table_init(soft_hca_table(hca, i), tables[i].first, tables[i].end) ||
		    (tables[i].is_shuffled && !soft_table_shuffle(soft_hca_table(hca, i))))
			error = FAIL(ENOMEM, "no memory for the software HCA's tables");
	}
	while (hca->engines.count < shares && error == 0)
		error = add_engine(hca, &link.faults);
	hca->queues.has_extensions = hca->profile.has_extensions;
	hca->queues.keys.rcu = &hca->rcu;
	hca->roce.flush_icrc = flush_icrc;
	hca->roce.starts_with_ecn = !shuns_ecn;
	hca->roce.has_path = hca->link.has_path;
	return error;
}

int soft_hca_create(struct devargs *args, const struct soft_host *host, struct soft_hca **created)
{
	struct soft_hca *hca = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*hca));

	if (hca == NULL)
		return FAIL(ENOMEM, "no memory for the software HCA");
	memset(hca, 0, sizeof(*hca));
	if (host != NULL)
		hca->queues.keys.host = *host;
	pthread_mutex_init(&hca->control, NULL);
	int error = build(hca, args);

	if (error != 0) {
		soft_hca_destroy(hca);
		return error;
	}
	soft_reset_function(hca);
	hca->reset_at = deadline_in(0);
	*created = hca;
	return 0;
}

void soft_hca_destroy(struct soft_hca *hca)
{
	soft_destroy_all_objects(hca);
	link_take_all_unicast(&hca->link, false);
	free(hca->function.pages.addresses);
	for (unsigned int i = 0; i < RTE_DIM(tables); i++)
		soft_table_free(soft_hca_table(hca, i));
	for (unsigned int i = 0; i < hca->engines.count; i++) {
		arbiter_release(&hca->engines.each[i]->arbiter);
		link_queue_release(&hca->engines.each[i]->link);
		soft_share_release(&hca->engines.each[i]->share);
		munmap(hca->engines.each[i], sizeof(struct soft_engine));
	}
	rcu_release(&hca->rcu);
	capture_close(hca->capture);
	trace_close(hca->trace, "the software HCA");
	link_close(&hca->link);
	pthread_mutex_destroy(&hca->control);
	free(hca);
}

void soft_stop_share(struct soft_hca *hca, struct soft_share *share)
{
	if (hca->stopped & RTE_BIT64(share->index))
		return;
	biased_lock_take(&engine_of(share)->lock);
	hca->stopped |= RTE_BIT64(share->index);
	share->now = rte_rdtsc();
}

void soft_stop_all_shares(struct soft_hca *hca)
{
	for (unsigned int i = 0; i < hca->engines.count; i++) {
		soft_stop_share(hca, &hca->engines.each[i]->share);
		ethernet_forget_routes(&hca->engines.each[i]->ethernet);
	}
}

void soft_hca_unlock(struct soft_hca *hca)
{
	for (; hca->stopped != 0; hca->stopped &= hca->stopped - 1) {
		struct soft_engine *engine = hca->engines.each[rte_bsf64(hca->stopped)];

		if (!TAILQ_EMPTY(&engine->share.line) || !TAILQ_EMPTY(&engine->share.held_back))
			alarm_ring(&engine->share.alarm);
		biased_lock_release(&engine->lock);
	}
	pthread_mutex_unlock(&hca->control);
}

/* A share that still runs may have just found the object, to see whose it is. */
void soft_destroy_object(struct soft_hca *hca, void *object)
{
	const struct soft_object_type *type = ((struct soft_object *)object)->type;

	if (type->release != NULL)
		type->release(hca, object);
	soft_table_remove(soft_table_of(hca, type), object);
	rcu_wait(&hca->rcu, ~hca->stopped);
	free(object);
}

/* Each pass frees the objects that the one before left unused. */
void soft_destroy_all_objects(struct soft_hca *hca)
{
	for (bool has_destroyed = true; has_destroyed;) {
		has_destroyed = false;
		for (unsigned int i = 0; i < RTE_DIM(tables); i++) {
			const struct soft_table *table = soft_hca_table(hca, i);

			for (uint32_t slot = 0; table->count > 0 && slot <= table->mask; slot++) {
				if (table->slots[slot] == NULL || table->slots[slot]->users != 0)
					continue;
				soft_destroy_object(hca, table->slots[slot]);
				has_destroyed = true;
			}
		}
	}
	hca->uars.next = SOFT_FIRST_UAR;
}

void soft_set_port_mtu(struct soft_hca *hca, uint16_t mtu)
{
	hca->function.mtu = mtu;
	for (unsigned int i = 0; i < hca->engines.count; i++)
		hca->engines.each[i]->share.mtu = mtu;
}

void soft_set_address(struct soft_hca *hca, unsigned int index, const struct roce_address *address)
{
	hca->roce.addresses[index] = *address;
	if (hca->link.ops->set_address != NULL)
		hca->link.ops->set_address(&hca->link, index, address->valid ? address->gid : NULL,
					   address->vlan != ROCE_NO_VLAN ? address->vlan : 0);
}

void soft_reset_function(struct soft_hca *hca)
{
	struct soft_vport *vport = &hca->ethernet.vport;

	soft_destroy_all_objects(hca);
	free(hca->function.pages.addresses);
	hca->function = (struct soft_function){ .phase = SOFT_DISABLED,
						.node_description = "Sluice software HCA" };
	soft_set_port_mtu(hca, hca->link.default_mtu);
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++)
		soft_set_address(hca, i, &(struct roce_address){ 0 });
	hca->roce.is_enabled = hca->roce.atomic_results_in_host_order = false;
	for (uint32_t i = 0; i < vport->lists[HW_LIST_MULTICAST].count; i++)
		link_leave(&hca->link, soft_vport_mac(&vport->lists[HW_LIST_MULTICAST], i));
	*vport = (struct soft_vport){ 0 };
	link_take_all_unicast(&hca->link, false);
	soft_reset_qos(hca);
	soft_reset_congestion(hca);
	soft_reset_caps(hca);
}

void soft_hca_reset(struct soft_hca *hca)
{
	pthread_mutex_lock(&hca->control);
	soft_stop_all_shares(hca);
	soft_reset_function(hca);
	__atomic_store_n(&hca->reset_at, deadline_in(0), __ATOMIC_RELAXED);
	soft_hca_unlock(hca);
}

uint16_t soft_hca_pci_device_id(const struct soft_hca *hca)
{
	return hca->profile.pci_device_id;
}

unsigned int soft_hca_share_count(const struct soft_hca *hca)
{
	return hca->engines.count;
}

struct soft_share *soft_hca_share(struct soft_hca *hca, unsigned int index)
{
	return &hca->engines.each[index]->share;
}

struct soft_share *soft_hca_share_of_uar(struct soft_hca *hca, uint32_t uar)
{
	return soft_hca_share(hca, (uar - SOFT_FIRST_UAR) % hca->engines.count);
}

int soft_hca_numa_node(const struct soft_hca *hca)
{
	return hca->link.numa_node;
}

const char *soft_hca_local_folder(const struct soft_hca *hca)
{
	return hca->link.folder;
}

bool soft_hca_shares_a_port(const struct soft_hca *hca)
{
	return hca->link.ops->take != NULL;
}

int soft_standby_create(struct soft_hca *hca, bool with_thread, struct soft_standby **standby)
{
	return engine_create_standby(&hca->engines, with_thread, standby);
}

enum peer_state soft_share_peer_state(void *share, const uint8_t mac[6])
{
	const struct link_queue *link = &engine_of(share)->link;

	return link->ops->peer_state != NULL ? link->ops->peer_state(link->end, (const void *)mac)
					     : PEER_UNKNOWN;
}

uint64_t soft_share_peer_life(void *share, const uint8_t mac[6])
{
	const struct link_queue *link = &engine_of(share)->link;

	return link->ops->peer_life != NULL ? link->ops->peer_life(link->end, (const void *)mac)
					    : 0;
}

static int hold_syncer(struct soft_hca *hca, uint32_t key, struct syncer **syncer)
{
	pthread_mutex_lock(&hca->control);
	const struct soft_mkey *mkey = soft_find_mkey(&hca->queues.keys, key);

	*syncer = mkey != NULL ? mkey->syncer : NULL;
	if (*syncer != NULL)
		syncer_hold(*syncer);
	pthread_mutex_unlock(&hca->control);
	return *syncer != NULL ? 0
			       : FAIL(ENODEV, "the region went when its device failed: close it");
}

int soft_share_serve_sync(void *share, uint32_t key, int timeout_ms)
{
	struct syncer *syncer;
	int error = hold_syncer(soft_hca_of(share), key, &syncer);

	return error != 0 ? error : syncer_serve(syncer, timeout_ms);
}

int soft_share_start_sync_thread(void *share, uint32_t key)
{
	struct syncer *syncer;
	int error = hold_syncer(soft_hca_of(share), key, &syncer);

	return error != 0 ? error : syncer_start_thread(syncer);
}
