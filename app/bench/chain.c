/* SPDX-License-Identifier: BSD-3-Clause */
/* chain_lat: its four cases, and their report. */
#include "chain.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_cycles.h>

#include "cores.h"
#include "process.h"
#include "report.h"
#include "tests.h"

#define DEFAULT_SECONDS 1
#define WARM_UP_TRIPS 4096
#define WARM_UP_SECONDS 0.5
#define MOST_BYTES (1 << 20)

struct chain {
	const struct options *options;
	struct chain_end client;
	struct chain_relay relay;
	struct chain_trips trips;
};

struct outcome {
	bool offloaded;
	bool computing;
	uint64_t messages;
	double seconds;
	double p50_us, p99_us, max_us;
	int64_t retransmits;
	int errors;
};

static void compute_for_a_slice(void)
{
	uint64_t end = rte_rdtsc() + (uint64_t)((double)rte_get_tsc_hz() * CHAIN_SLICE_SECONDS);
	static volatile uint64_t state = 1;

	while (rte_rdtsc() < end)
		state = state * 6364136223846793005u + 1;
}

/* This thread is the relay's application, until the client is done. */
static int run_application(struct chain *chain, bool computing, double seconds, uint64_t count)
{
	double patience =
		chain->options->timeout > 0 ? chain->options->timeout : DEFAULT_TIMEOUT_SECONDS;
	double end = seconds_now() + seconds, next_look = seconds_now() + patience;
	uint64_t seen = count;
	int status = 0;

	chain_client_go(&chain->client, count, &chain->trips);
	for (unsigned int round = 0; !chain_client_is_done(); round++) {
		if (computing)
			compute_for_a_slice();
		if (status == 0)
			status = chain_relay_tend(&chain->relay);
		if (!computing && round % 4096 != 0)
			continue;
		double now = seconds_now();

		if (status == 0 && stop_signal != 0)
			status = fail("interrupted");
		if (status == 0 && now > next_look) {
			uint64_t trips = chain_client_trips_left();

			if (trips == seen)
				status = fail("no message came back in %g s (--timeout)", patience);
			seen = trips;
			next_look = now + patience;
		}
		if (status != 0 || now > end)
			chain_client_halt(status != 0);
		if (cores_are_scarce())
			sched_yield();
	}
	if (status == 0 && chain->trips.failure != NULL)
		return fail("the client failed: %s", chain->trips.failure);
	return status;
}

static int connect_legs(struct chain *chain)
{
	const struct options *options = chain->options;
	struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_ACK_TIMEOUT |
			(options->mtu != NOT_GIVEN ? SLUICE_QP_PARAM_MTU : 0),
		.mtu = options->mtu != NOT_GIVEN ? options->mtu : 0,
		.ack_timeout = options->ack_timeout != NOT_GIVEN ? options->ack_timeout
			       : device_injects_faults(options)  ? 13
								 : 20,
	};

	for (int leg = 0; leg < CHAIN_LEGS; leg++) {
		struct sluice_qp *ours = chain->client.qps[leg],
				 *theirs = chain->relay.end.qps[leg];
		struct sluice_endpoint of_ours, of_theirs;

		if (sluice_qp_endpoint(ours, &of_ours) != 0 ||
		    sluice_qp_endpoint(theirs, &of_theirs) != 0 ||
		    sluice_qp_connect(ours, &of_theirs, &params) != 0 ||
		    sluice_qp_connect(theirs, &of_ours, &params) != 0)
			return fail_to("connect a QP");
	}
	return 0;
}

static int64_t retransmits(const struct chain *chain)
{
	int64_t ours = device_retransmits(&chain->client.device);

	return ours < 0 ? -1 : ours + device_retransmits(&chain->relay.end.device);
}

/* Once round every ring, or the first case would pay for touching the link's pages. */
static int warm_up(struct chain *chain)
{
	chain->client.hurries = true;
	int status = run_application(chain, false, WARM_UP_SECONDS, WARM_UP_TRIPS);

	chain->client.hurries = false;
	return status;
}

static int measure(struct chain *chain, struct outcome *outcome)
{
	const struct options *options = chain->options;
	const struct histogram *ticks = &chain->trips.ticks;
	double seconds = options->time > 0 ? options->time : DEFAULT_SECONDS;
	int64_t before = retransmits(chain);

	if (options->count != NOT_GIVEN)
		seconds = INFINITY;
	else if (warm_up(chain) != 0)
		return -1;
	double started = seconds_now();
	uint64_t first_tick = rte_rdtsc();
	int status = run_application(chain, outcome->computing, seconds, options->count);

	outcome->seconds = seconds_now() - started;
	double us_per_tick = outcome->seconds * 1e6 / (double)(rte_rdtsc() - first_tick);

	outcome->messages = ticks->count;
	outcome->p50_us = histogram_quantile(ticks, 0.5) * us_per_tick;
	outcome->p99_us = histogram_quantile(ticks, 0.99) * us_per_tick;
	outcome->max_us = histogram_quantile(ticks, 1) * us_per_tick;
	outcome->retransmits = before < 0 ? -1 : retransmits(chain) - before;
	return status;
}

static void print_outcome(const struct chain *chain, const struct outcome *outcome)
{
	const char *relay = outcome->offloaded ? "offloaded" : "application";
	const char *application = outcome->computing ? "computing" : "idle";
	double rate = outcome->seconds > 0 ? (double)outcome->messages / outcome->seconds : 0;
	char resent[24];

	if (outcome->retransmits >= 0)
		(void)snprintf(resent, sizeof(resent), "%" PRId64, outcome->retransmits);
	else
		(void)snprintf(resent, sizeof(resent), "%s", chain->options->json ? "null" : "-");
	if (!chain->options->json) {
		(void)fprintf(report_stream(),
			      "%-12s %-12s %9" PRIu64 " %9.2f %9.2f %9.2f %11s %6d\n", application,
			      relay, outcome->messages, outcome->p50_us, outcome->p99_us,
			      outcome->max_us, resent, outcome->errors);
		return;
	}
	(void)fprintf(report_stream(),
		      "{\"test\": \"chain_lat\", \"relay\": \"%s\", \"application\": \"%s\", "
		      "\"size\": %u, \"verified\": true, \"messages\": %" PRIu64
		      ", \"seconds\": %.6f, \"msg_per_s\": %.3f, \"gbit_per_s\": %.9g, "
		      "\"p50_us\": %.3f, \"p99_us\": %.3f, \"max_us\": %.3f, \"retransmits\": %s, "
		      "\"errors\": %d}\n",
		      relay, application, chain->client.size, outcome->messages, outcome->seconds,
		      rate, rate * chain->client.size * 8e-9, outcome->p50_us, outcome->p99_us,
		      outcome->max_us, resent, outcome->errors);
}

static int run_case(struct chain *chain, struct outcome *outcome)
{
	bool failed = chain_end_open(&chain->client) != 0 ||
		      chain_relay_open(&chain->relay, outcome->offloaded) != 0 ||
		      connect_legs(chain) != 0 || chain_relay_start(&chain->relay) != 0 ||
		      measure(chain, outcome) != 0;

	chain_relay_close(&chain->relay);
	chain_end_close(&chain->client);
	outcome->errors = failed && stop_signal == 0;
	print_outcome(chain, outcome);
	return report_flush() != 0 || failed ? -1 : 0;
}

static int run_cases(struct chain *chain)
{
	struct outcome cases[] = { { .offloaded = false },
				   { .offloaded = true },
				   { .offloaded = false, .computing = true },
				   { .offloaded = true, .computing = true } };

	if (!chain->options->json)
		(void)fprintf(
			report_stream(),
			"chain_lat: %u bytes to a relay and back on %s, the whole round trip\n"
			"%-12s %-12s %9s %9s %9s %9s %11s %6s\n",
			chain->client.size, chain->client.device.attr.model, "application", "relay",
			"messages", "p50 us", "p99 us", "max us", "retransmits", "errors");
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		if (run_case(chain, &cases[i]) != 0)
			return -1;
	}
	return 0;
}

static int open_ends(struct chain *chain, const char *folder)
{
	const struct options *options = chain->options;
	struct chain_end *ends[] = { &chain->relay.end, &chain->client };
	struct options of_relay = *options;
	char *spec;

	if (asprintf(&spec, "%s,progress=service", options->device) < 0)
		return fail("out of memory");
	of_relay.device = spec;
	bool failed = cores_start_eal(options, 1, false) != 0 ||
		      device_attach(&chain->relay.end.device, &of_relay, folder, true) != 0 ||
		      device_attach(&chain->client.device, options, folder, false) != 0;

	free(spec);
	for (size_t i = 0; !failed && i < RTE_DIM(ends); i++) {
		ends[i]->size =
			options->size != NOT_GIVEN ? options->size : options->test->default_size;
		failed = device_wait_link(&ends[i]->device, options) != 0 ||
			 region_create(&ends[i]->region, &ends[i]->device,
				       (size_t)CHAIN_SLOTS * ends[i]->size,
				       SLUICE_ACCESS_LOCAL_WRITE) != 0;
	}
	return failed ? -1 : chain_client_start();
}

int chain_check(const struct options *options)
{
	if (device_has_wire(options))
		return fail("chain_lat joins two software HCAs by its own memif link: name no card "
			    "or port");
	if (strstr(options->device, "progress=") != NULL)
		return fail("chain_lat chooses who runs each HCA: leave out progress=");
	if (options->size != NOT_GIVEN && options->size > MOST_BYTES)
		return fail("chain_lat takes one --size, of 1M at most");
	return 0;
}

int chain_run(const struct options *options)
{
	static struct chain chain;
	const char *folder = link_folder_make();

	chain.options = options;
	int status = folder == NULL || open_ends(&chain, folder) != 0 ? -1 : run_cases(&chain);

	chain_client_stop();
	region_destroy(&chain.client.region);
	region_destroy(&chain.relay.end.region);
	status |= device_close(&chain.relay.end.device);
	status |= device_close(&chain.client.device);
	link_folder_remove();
	return status;
}
