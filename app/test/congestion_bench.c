/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Eight devices WRITE to a ninth through one rate-limited link with a small buffer, with ECN
 * marking and without. One thread runs them all, so that none is ever without a CPU while the
 * others have one. Prints a JSON object for each case.
 *
 * Usage: sluice-congestion-bench [SECONDS [MBPS [BUFFER-KIB [DEVICE-ARGUMENTS]]]]
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <sluice.h>

#define SENDERS 8
#define MESSAGE_BYTES 65536
#define DEPTH 16
#define MOST_PINGS 100000
#define CHECK(call) ((call) < 0 ? errx(1, "%s: %s", #call, sluice_last_error()) : (void)0)

struct node {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_mr *mr;
	uint8_t memory[MESSAGE_BYTES];
};

struct flow {
	struct node *from;
	struct sluice_qp *qp[2];
	uint32_t bytes;
	uint32_t depth;
	uint32_t in_flight;
	uint64_t completed;
	double posted_at;
};

static struct node receiver, senders[SENDERS];
/* The last is one small message at a time, from the first sender, beside its large ones. */
static struct flow flows[SENDERS + 1];
static double ping_seconds[MOST_PINGS];

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void open_node(struct node *node, const char *arguments)
{
	char name[512];

	snprintf(name, sizeof(name), "soft,local=congestion-bench%s", arguments);
	CHECK(sluice_device_open(name, &node->device));
	CHECK(sluice_pd_create(node->device, &node->pd));
	CHECK(sluice_cq_create(node->device, NULL, &node->cq));
	CHECK(sluice_mr_register(node->pd, node->memory, sizeof(node->memory),
				 SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE_WRITE,
				 &node->mr));
}

static void close_node(const struct node *node)
{
	CHECK(sluice_mr_deregister(node->mr));
	CHECK(sluice_cq_destroy(node->cq));
	CHECK(sluice_pd_destroy(node->pd));
	CHECK(sluice_device_close(node->device));
}

static void connect_flow(struct flow *flow, struct node *from, uint32_t bytes, uint32_t depth)
{
	const struct node *nodes[] = { from, &receiver };
	struct sluice_endpoint ends[2];

	*flow = (struct flow){ .from = from, .bytes = bytes, .depth = depth };
	for (int side = 0; side < 2; side++) {
		struct sluice_qp_attr attr = { .send_cq = nodes[side]->cq,
					       .flags = SLUICE_QP_SIGNAL_ALL,
					       .access = SLUICE_ACCESS_REMOTE_WRITE };

		CHECK(sluice_qp_create(nodes[side]->pd, &attr, &flow->qp[side]));
		CHECK(sluice_qp_endpoint(flow->qp[side], &ends[side]));
	}
	for (int side = 0; side < 2; side++)
		CHECK(sluice_qp_connect(flow->qp[side], &ends[!side], NULL));
}

static void post(struct flow *flow)
{
	struct sluice_sge sge = { flow->from->memory, flow->bytes, sluice_mr_lkey(flow->from->mr) };
	struct sluice_send write = { .id = flow - flows,
				     .opcode = SLUICE_OP_WRITE,
				     .sges = &sge,
				     .sge_count = 1,
				     .remote_address = (uintptr_t)receiver.memory,
				     .rkey = sluice_mr_rkey(receiver.mr) };

	for (; flow->in_flight < flow->depth; flow->in_flight++) {
		CHECK(sluice_post_send(flow->qp[0], &write, 1));
		flow->posted_at = now();
	}
}

static void poll_sender(const struct node *node)
{
	struct sluice_completion done;

	if (sluice_cq_poll(node->cq, &done, 1) != 1)
		return;
	if (done.status != SLUICE_SUCCESS)
		errx(1, "%s", sluice_status_text(done.status));
	struct flow *flow = &flows[done.id];

	if (done.id == SENDERS)
		ping_seconds[flow->completed % MOST_PINGS] = now() - flow->posted_at;
	flow->completed++;
	flow->in_flight--;
	post(flow);
}

/* Returns how long it took. */
static double run(double seconds)
{
	double start = now();

	for (int i = 0; i <= SENDERS; i++) {
		flows[i].completed = 0;
		post(&flows[i]);
	}
	while (now() < start + seconds) {
		for (int i = 0; i < SENDERS; i++) {
			poll_sender(&senders[i]);
			sluice_device_progress(receiver.device, 0);
		}
	}
	return now() - start;
}

/* -1 under profile=connectx, which has none of these. */
static long long counter(const struct node *node, const char *name)
{
	struct sluice_counter counters[256];

	for (int i = sluice_device_counters(node->device, counters, 256) - 1; i >= 0; i--) {
		if (strcmp(counters[i].name, name) == 0)
			return (long long)counters[i].value;
	}
	return -1;
}

static int compare_times(const void *one, const void *other)
{
	return (*(const double *)one > *(const double *)other) -
	       (*(const double *)one < *(const double *)other);
}

static void report(bool marking, double seconds, unsigned long mbps)
{
	size_t pings =
		flows[SENDERS].completed < MOST_PINGS ? flows[SENDERS].completed : MOST_PINGS;
	double sum = 0, squares = 0;

	for (int i = 0; i < SENDERS; i++) {
		double rate = (double)flows[i].completed * MESSAGE_BYTES * 8e-6 / seconds;

		sum += rate;
		squares += rate * rate;
	}
	if (pings == 0)
		errx(1, "the small messages were starved");
	qsort(ping_seconds, pings, sizeof(ping_seconds[0]), compare_times);
	printf("{\"marking\": %s, \"share_of_link\": %.3f, \"jain\": %.3f, \"small_p50_us\": %.0f, "
	       "\"small_p99_us\": %.0f, \"large_us\": %.0f, \"marked\": %lld, "
	       "\"overflowed\": %lld, \"cnps\": %lld}\n",
	       marking ? "true" : "false", sum / (double)mbps, sum * sum / (SENDERS * squares),
	       ping_seconds[pings / 2] * 1e6, ping_seconds[pings * 99 / 100] * 1e6,
	       DEPTH * seconds * 1e6 / (double)flows[0].completed,
	       counter(&receiver, "fault_marked"), counter(&receiver, "fault_overflowed"),
	       counter(&receiver, "np_cnp_sent"));
}

static void measure(bool marking, double seconds, unsigned long mbps, unsigned long kib,
		    const char *arguments)
{
	char bottleneck[384];

	snprintf(bottleneck, sizeof(bottleneck),
		 ",bottleneck_mbps=%lu,bottleneck_kib=%lu,mark_kib=%lu%s", mbps, kib,
		 marking ? kib / 4 : kib, arguments);
	open_node(&receiver, bottleneck);
	for (int i = 0; i < SENDERS; i++) {
		open_node(&senders[i], arguments);
		connect_flow(&flows[i], &senders[i], MESSAGE_BYTES, DEPTH);
	}
	connect_flow(&flows[SENDERS], &senders[0], 8, 1);
	run(seconds / 4);
	report(marking, run(seconds), mbps);
	for (int i = 0; i <= SENDERS; i++)
		CHECK(sluice_qp_destroy(flows[i].qp[0]) | sluice_qp_destroy(flows[i].qp[1]));
	for (int i = 0; i < SENDERS; i++)
		close_node(&senders[i]);
	close_node(&receiver);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 2;
	unsigned long mbps = argc > 2 ? strtoul(argv[2], NULL, 10) : 10000;
	unsigned long kib = argc > 3 ? strtoul(argv[3], NULL, 10) : 128;
	char arguments[256] = "";

	if (!(seconds > 0 && seconds <= 600) || argc > 5)
		errx(2, "usage: %s [SECONDS [MBPS [BUFFER-KIB [DEVICE-ARGUMENTS]]]]", argv[0]);
	if (argc > 4)
		snprintf(arguments, sizeof(arguments), ",%s", argv[4]);
	CHECK(sluice_eal_init(1, argv, 0));
	measure(false, seconds, mbps, kib, arguments);
	measure(true, seconds, mbps, kib, arguments);
	sluice_eal_cleanup();
	return 0;
}
