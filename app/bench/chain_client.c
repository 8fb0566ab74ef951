/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client of chain_lat, as a DPDK service. It pauses for a random part of a slice before each
 * message, so that messages meet every moment of the application's cycle alike.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_lcore.h>
#include <rte_memory.h>
#include <rte_random.h>
#include <rte_service.h>
#include <rte_service_component.h>

#include "chain.h"
#include "process.h"

#define STOP_SECONDS 10

enum order { REST, GO, FINISH, ABANDON };
enum slot { SENT, RETURNED };

static struct {
	/* The main thread leaves REST, and the client goes back to it. Each hands over the rest. */
	enum order order __rte_cache_aligned;
	struct chain_end *end __rte_cache_aligned;
	struct chain_trips *trips;
	uint64_t left;
	uint64_t due;
	uint64_t sent_at;
	unsigned int awaited; /* completions of this trip */
	uint8_t stamp;
	uint32_t service;
	uint32_t lcore;
	bool registered;
} client;

static void pause_at_random(void)
{
	client.due = rte_rdtsc() +
		     rte_rand_max((uint64_t)((double)rte_get_tsc_hz() * CHAIN_SLICE_SECONDS));
}

static const char *start_trip(struct chain_end *end)
{
	struct sluice_sge out = chain_slot(end, SENT), in = chain_slot(end, RETURNED);
	struct sluice_send send = { .opcode = SLUICE_OP_SEND, .sges = &out, .sge_count = 1 };
	int posted = sluice_post_recv(end->qps[FROM_RELAY],
				      &(struct sluice_recv){ .sges = &in, .sge_count = 1 }, 1);

	/* Its period is prime, so a slot's last message is never the same as this one. */
	client.stamp = client.stamp % 251 + 1;
	memset(out.address, client.stamp, out.length);
	client.awaited = 2;
	client.sent_at = rte_rdtsc();
	if (posted > 0)
		posted = sluice_post_send(end->qps[TO_RELAY], &send, 1);
	return posted < 0 ? sluice_post_error_text(posted) : NULL;
}

static const char *take_completion(struct chain_end *end)
{
	struct sluice_completion done[2];
	int count = sluice_cq_poll(end->cq, done, RTE_DIM(done));
	uint64_t now = count > 0 ? rte_rdtsc() : 0;

	for (int i = 0; i < count; i++) {
		if (done[i].status != SLUICE_SUCCESS)
			return sluice_status_text(done[i].status);
		if (done[i].opcode == SLUICE_OP_RECV) {
			histogram_add(&client.trips->ticks, now - client.sent_at);
			if (done[i].length != end->size ||
			    memcmp(chain_slot(end, SENT).address, chain_slot(end, RETURNED).address,
				   end->size) != 0)
				return "a message came back changed";
		}
		if (--client.awaited == 0) {
			__atomic_store_n(&client.left, client.left - 1, __ATOMIC_RELAXED);
			pause_at_random();
		}
	}
	return count < 0 ? "its device has failed" : NULL;
}

static int32_t serve(void *unused __rte_unused)
{
	enum order order = __atomic_load_n(&client.order, __ATOMIC_ACQUIRE);
	const char *failure = NULL;

	if (order == REST)
		return -EAGAIN;
	if (order == GO && client.awaited == 0 &&
	    (client.end->hurries || rte_rdtsc() >= client.due))
		failure = start_trip(client.end);
	if (failure == NULL)
		failure = take_completion(client.end);
	if (failure != NULL || order == ABANDON ||
	    (client.awaited == 0 && (order == FINISH || client.left == 0))) {
		client.trips->failure = failure;
		__atomic_store_n(&client.order, REST, __ATOMIC_RELEASE);
	}
	return 0;
}

void chain_client_go(struct chain_end *end, uint64_t count, struct chain_trips *trips)
{
	memset(trips, 0, sizeof(*trips));
	client.end = end;
	client.trips = trips;
	client.left = count;
	client.awaited = 0;
	pause_at_random();
	__atomic_store_n(&client.order, GO, __ATOMIC_RELEASE);
}

bool chain_client_is_done(void)
{
	return __atomic_load_n(&client.order, __ATOMIC_ACQUIRE) == REST;
}

uint64_t chain_client_trips_left(void)
{
	return __atomic_load_n(&client.left, __ATOMIC_RELAXED);
}

void chain_client_halt(bool at_once)
{
	enum order order = __atomic_load_n(&client.order, __ATOMIC_RELAXED);
	enum order wanted = at_once ? ABANDON : FINISH;

	/* If this fails, the client has just come to rest by itself. */
	if (order != REST && order < wanted)
		__atomic_compare_exchange_n(&client.order, &order, wanted, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

/* The relay's HCA has started the first service lcore. */
int chain_client_start(void)
{
	static const struct rte_service_spec spec = { .name = "chain_client",
						      .callback = serve,
						      .socket_id = SOCKET_ID_ANY };
	uint32_t lcores[RTE_MAX_LCORE];

	if (rte_service_lcore_list(lcores, RTE_DIM(lcores)) < 1 ||
	    rte_service_component_register(&spec, &client.service) != 0)
		return fail("DPDK has no service core for the client: give the EAL -s COREMASK");
	client.registered = true;
	client.lcore = lcores[0];
	rte_service_map_lcore_set(client.service, client.lcore, 1);
	rte_service_component_runstate_set(client.service, 1);
	rte_service_runstate_set(client.service, 1);
	return 0;
}

/* It stays registered, so a call that has just begun finds all that it needs. */
void chain_client_stop(void)
{
	double deadline = seconds_now() + STOP_SECONDS;

	if (!client.registered)
		return;
	rte_service_runstate_set(client.service, 0);
	while (rte_service_may_be_active(client.service) == 1 && seconds_now() < deadline)
		usleep(100);
	rte_service_map_lcore_set(client.service, client.lcore, 0);
}
