/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, resetting and destroying a software HCA. */
#include "device/device.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "ethernet/ethernet.h"
#include "hw_regs.h"
#include "log.h"
#include "output.h"
#include "roce/requester.h"
#include "trace.h"

#define DEFAULT_WINDOW 512
#define DEFAULT_BUFFER_KIB 128
#define MAX_BUFFER_KIB 2048

static_assert(1U << SOFT_LOG_MAX_QPS <= BELLS_CAPACITY, "every queue has a bell");

/* Low numbers stay unused: QPs 0 and 1 and the lkey 0x100 have meanings, and 0 is often "none". */
static const struct {
	uint32_t first;
	uint32_t end;
	bool is_shuffled;
} table_ranges[SOFT_TABLE_COUNT] = {
	[SOFT_QUEUES] = { 0x10, 1U << SOFT_LOG_MAX_QPS, true },
	[SOFT_MKEYS] = { 0x10, 1U << SOFT_LOG_MAX_MKEYS, true },
	[SOFT_GROUPS] = { 0, 1U << SOFT_LOG_MAX_GROUPS },
	[SOFT_SRQS] = { 1, 1U << SOFT_LOG_MAX_SRQS, true },
	[SOFT_XRCDS] = { 1, 1U << SOFT_LOG_MAX_XRCDS },
	[SOFT_CQS] = { 1, 1U << SOFT_LOG_MAX_CQS },
	[SOFT_EQS] = { 1, 1U << SOFT_LOG_MAX_EQS },
	[SOFT_PDS] = { 1, 1U << SOFT_LOG_MAX_PDS },
	[SOFT_UARS] = { SOFT_FIRST_UAR, SOFT_BAR_BYTES / HW_PAGE_SIZE },
	[SOFT_COUNTER_SETS] = { 1, SOFT_COUNTER_SET_COUNT },
	[SOFT_UMEMS] = { 1, 1U << SOFT_LOG_MAX_UMEMS },
	[SOFT_USER_CONTEXTS] = { 1, 1U << SOFT_LOG_MAX_USER_CONTEXTS },
	[SOFT_TRANSPORT_DOMAINS] = { 1, 1U << SOFT_LOG_MAX_TRANSPORT_DOMAINS },
	[SOFT_TISES] = { 1, 1U << SOFT_LOG_MAX_TISES },
	[SOFT_RQS] = { 1, 1U << SOFT_LOG_MAX_RQS },
	[SOFT_RQTS] = { 1, 1U << SOFT_LOG_MAX_RQTS },
	[SOFT_TIRS] = { 1, 1U << SOFT_LOG_MAX_TIRS },
	[SOFT_FLOW_TABLES] = { 1, 1U << SOFT_LOG_MAX_FLOW_TABLES },
	[SOFT_FLOW_GROUPS] = { 1, 1U << SOFT_LOG_MAX_FLOW_GROUPS },
	[SOFT_FLOW_ENTRIES] = { 1, 1U << SOFT_LOG_MAX_FLOW_ENTRIES },
};

struct settings {
	struct port_config port;
	struct fault_rates faults;
	const char *pcap;
	const char *trace;
	uint32_t shares;
	uint32_t window;
	uint32_t as_connectx;
	uint32_t limits_umr;
	uint32_t shuns_ecn;
	uint32_t flush_icrc;
};

static void read_bottleneck(struct devargs *args, struct bottleneck_settings *bottleneck)
{
	uint32_t buffer_kib = DEFAULT_BUFFER_KIB;
	uint32_t mark_kib = MAX_BUFFER_KIB;

	devargs_number(args, "bottleneck_mbps", 1, 1000000, &bottleneck->mbps);
	devargs_number(args, "bottleneck_kib", 5, MAX_BUFFER_KIB, &buffer_kib);
	devargs_number(args, "mark_kib", 0, MAX_BUFFER_KIB, &mark_kib);
	bottleneck->buffer_bytes = buffer_kib << 10;
	bottleneck->mark_bytes = mark_kib << 10;
}

static int read_settings(struct devargs *args, struct settings *settings)
{
	uint32_t is_client = UINT32_MAX;

	*settings = (struct settings){ .shares = 1, .window = DEFAULT_WINDOW };
	settings->port.spec = devargs_text(args, "port");
	settings->port.memif = devargs_text(args, "memif");
	devargs_choice(args, "role", "server|client", &is_client);
	settings->port.local = devargs_text_or(args, "local", "default");
	settings->port.shared = devargs_text(args, "shared_port");
	settings->port.tx_queue = PORT_NONE;
	devargs_number(args, "tx_queue", 0, RTE_MAX_QUEUES_PER_PORT - 1, &settings->port.tx_queue);
	settings->port.mac = devargs_text(args, "mac");
	devargs_number(args, "shares", 1, SOFT_MAX_SHARES, &settings->shares);
	devargs_choice(args, "profile", "full|connectx", &settings->as_connectx);
	devargs_choice(args, "umr", "full|limited", &settings->limits_umr);
	devargs_number(args, "window", REQUESTER_ACK_INTERVAL, 1U << 16, &settings->window);
	devargs_choice(args, "ecn", "on|off", &settings->shuns_ecn);
	devargs_choice(args, "flush_icrc", "auto|standard|rxe", &settings->flush_icrc);
	settings->pcap = devargs_text(args, "pcap");
	settings->trace = devargs_text(args, "device_trace");
	devargs_fraction(args, "loss", &settings->faults.loss);
	devargs_fraction(args, "reorder", &settings->faults.reorder);
	devargs_fraction(args, "duplicate", &settings->faults.duplicate);
	devargs_fraction(args, "corrupt", &settings->faults.corrupt);
	devargs_number(args, "seed", 0, UINT32_MAX, &settings->faults.seed);
	read_bottleneck(args, &settings->faults.bottleneck);
	settings->port.memif_client = is_client == 1;
	settings->port.queues = settings->shares;
	settings->port.frames_per_queue =
		LINK_MAX_HELD + EARLY_PACKETS_PER_SHARE +
		(settings->faults.bottleneck.mbps != 0 ? BOTTLENECK_FRAMES : 0);
	int error = devargs_finish(args);

	if (error == 0 && (settings->port.memif != NULL) != (is_client != UINT32_MAX))
		return FAIL(EINVAL, "memif=PATH and role=server|client go together; a port's own "
				    "arguments go in brackets, as port=[net_memif0,role=server]");
	return error;
}

static int build(struct soft_hca *hca, const struct settings *settings)
{
	int error = port_open(&hca->port, &settings->port);

	if (error == 0 && settings->pcap != NULL)
		error = capture_open(settings->pcap, &hca->capture);
	if (error == 0 && settings->trace != NULL)
		error = output_open("device_trace", settings->trace, &hca->trace);
	for (unsigned int i = 0; i < SOFT_TABLE_COUNT && error == 0; i++) {
		if (!soft_table_init(&hca->tables[i], table_ranges[i].first, table_ranges[i].end) ||
		    (table_ranges[i].is_shuffled && !soft_table_shuffle(&hca->tables[i])))
			error = FAIL(ENOMEM, "no memory for the software HCA's tables");
	}
	while (hca->share_count < settings->shares && error == 0) {
		struct soft_share *share = soft_share_create(hca);

		if (share == NULL)
			return FAIL(ENOMEM, "no memory for a share of the software HCA");
		hca->shares[hca->share_count] = share;
		error = link_init(&share->link, &hca->port, hca->share_count++, &settings->faults,
				  hca->capture, &share->counters);
	}
	return error;
}

int soft_hca_create(struct devargs *args, const struct soft_host *host, struct soft_hca **created)
{
	struct settings settings;
	int error = read_settings(args, &settings);

	if (error != 0)
		return error;
	struct soft_hca *hca = calloc(1, sizeof(*hca));

	if (hca == NULL)
		return FAIL(ENOMEM, "no memory for the software HCA");
	if (host != NULL)
		hca->host = *host;
	hca->has_extensions = !settings.as_connectx;
	hca->flush_icrc = settings.flush_icrc;
	hca->limits_umr = settings.limits_umr;
	hca->window = settings.window;
	hca->uses_ecn = !settings.shuns_ecn;
	hca->tsc_hz = rte_get_tsc_hz();
	pthread_mutex_init(&hca->control, NULL);
	rte_spinlock_init(&hca->event_lock);
	error = build(hca, &settings);
	if (error != 0) {
		soft_hca_destroy(hca);
		return error;
	}
	soft_reset_function(hca);
	*created = hca;
	return 0;
}

void soft_hca_destroy(struct soft_hca *hca)
{
	soft_reset_function(hca);
	for (unsigned int i = 0; i < SOFT_TABLE_COUNT; i++)
		soft_table_free(&hca->tables[i]);
	for (unsigned int i = 0; i < hca->share_count; i++)
		soft_share_destroy(hca->shares[i]);
	capture_close(hca->capture);
	trace_close(hca->trace, "the software HCA");
	port_close(&hca->port);
	pthread_mutex_destroy(&hca->control);
	free(hca);
}

void soft_destroy_all_objects(struct soft_hca *hca)
{
	bool destroyed;

	/* Each pass frees the objects that the one before left unused. */
	do {
		destroyed = false;
		for (unsigned int i = 0; i < SOFT_TABLE_COUNT; i++)
			destroyed |= soft_table_destroy_unused(hca, &hca->tables[i]);
	} while (destroyed);
	hca->tables[SOFT_UARS].next = SOFT_FIRST_UAR;
}

void soft_reset_function(struct soft_hca *hca)
{
	soft_destroy_all_objects(hca);
	free(hca->function.pages.addresses);
	hca->function = (struct soft_function){ .mtu = hca->port.default_mtu,
						.node_description = "Sluice software HCA" };
	port_take_all_unicast(&hca->port, false);
	soft_reset_caps(hca);
}

void soft_hca_reset(struct soft_hca *hca)
{
	soft_hca_pause(hca);
	soft_reset_function(hca);
	soft_hca_resume(hca);
}

void soft_hca_pause(struct soft_hca *hca)
{
	pthread_mutex_lock(&hca->control);
	for (unsigned int i = 0; i < hca->share_count; i++) {
		gate_close(&hca->shares[i]->gate);
		ethernet_routes_forget(&hca->shares[i]->routes);
		hca->shares[i]->now = rte_rdtsc();
	}
}

static void publish_addresses(struct soft_hca *hca)
{
	static_assert(SOFT_ADDRESSES <= SHARED_ADDRESSES, "a shared port knows every address");
	for (unsigned int i = 0; i < SOFT_ADDRESSES; i++) {
		const struct roce_address *address = &hca->function.addresses[i];

		shared_set_address(&hca->port.shared_addresses, i,
				   address->valid ? address->gid : NULL,
				   address->vlan != ROCE_NO_VLAN ? address->vlan : 0);
	}
}

void soft_hca_resume(struct soft_hca *hca)
{
	if (hca->port.is_shared)
		publish_addresses(hca);
	for (unsigned int i = 0; i < hca->share_count; i++) {
		struct soft_share *share = hca->shares[i];

		if (!TAILQ_EMPTY(&share->line) || !TAILQ_EMPTY(&share->held_back))
			alarm_ring(&share->link.alarm);
		gate_open(&share->gate);
	}
	pthread_mutex_unlock(&hca->control);
}

unsigned int soft_hca_share_count(const struct soft_hca *hca)
{
	return hca->share_count;
}

struct soft_share *soft_hca_share(struct soft_hca *hca, unsigned int index)
{
	return hca->shares[index];
}

struct soft_share *soft_hca_share_of_uar(struct soft_hca *hca, uint32_t uar)
{
	return hca->shares[(uar - SOFT_FIRST_UAR) % hca->share_count];
}

int soft_hca_numa_node(const struct soft_hca *hca)
{
	return hca->port.numa_node;
}

const char *soft_hca_local_folder(const struct soft_hca *hca)
{
	return hca->port.member != NULL ? hca->port.member->folder : NULL;
}

enum peer_state soft_share_peer_state(void *share, const uint8_t mac[6])
{
	return link_peer_state(&((struct soft_share *)share)->link, (const void *)mac);
}

uint64_t soft_share_peer_life(void *share, const uint8_t mac[6])
{
	return link_peer_life(&((struct soft_share *)share)->link, (const void *)mac);
}

bool soft_hca_shares_a_port(const struct soft_hca *hca)
{
	return hca->port.is_shared;
}
