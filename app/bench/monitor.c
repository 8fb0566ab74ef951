/* SPDX-License-Identifier: BSD-3-Clause */
#include "monitor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "process.h"
#include "report.h"
#include "tests.h"

#define MOST_QPS_SHOWN 32u
#define MOST_COUNTERS 128

static struct {
	int socket;
	bool measuring;
	bool stopped;
	const struct result *result;
	double last_look;
	uint64_t messages_at_last_look;
} monitor = { .socket = -1 };

void monitor_attach(int socket)
{
	monitor.socket = socket;
}

void monitor_detach(void)
{
	if (monitor.socket >= 0)
		close(monitor.socket);
	monitor.socket = -1;
}

bool monitor_has_stopped(void)
{
	return monitor.stopped;
}

static void print_latency(FILE *view, const struct session *session, double now)
{
	static struct result so_far;

	so_far = *monitor.result;
	so_far.seconds = now - so_far.started;
	(void)fprintf(view, "  p50 %.2f us  p99 %.2f us", latency_us(session, &so_far, 0.5),
		      latency_us(session, &so_far, 0.99));
}

/* As in testpmd, a rate is since the last look. */
static void print_rates(FILE *view, const struct session *session)
{
	const struct result *result = monitor.result;
	double now = seconds_now();

	if (result == NULL) {
		(void)fprintf(view, "Serving %s: its client has the rates\n", session->plan.test);
		return;
	}
	double rate = (double)(result->messages - monitor.messages_at_last_look) /
		      (now - monitor.last_look);

	(void)fprintf(view, "%s %6.1f s %11" PRIu64 " messages %10.0f msg/s", session->plan.test,
		      now - result->started, result->messages, rate);
	if (session->test->kind == TEST_LATENCY)
		print_latency(view, session, now);
	else
		(void)fprintf(view, " %8.3f Gb/s", rate * session->plan.size * 8e-9);
	(void)fputc('\n', view);
	monitor.last_look = now;
	monitor.messages_at_last_look = result->messages;
}

static void print_qp(FILE *view, const struct lane *lane)
{
	static const char *const states[] = { "RESET", "INIT", "RTR", "RTS", "ERROR" };
	struct sluice_qp_attr attr = { 0 };
	int state = sluice_qp_query(lane->qp, &attr, NULL);

	(void)fprintf(
		view, "0x%06x %-5s 0x%06x %10u %10u %12" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n",
		sluice_qp_number(lane->qp), (size_t)state < RTE_DIM(states) ? states[state] : "?",
		lane->peer_qpn, attr.send_depth, attr.recv_depth, lane->posted, lane->completed,
		lane->received);
}

static void print_qps(FILE *view, const struct session *session)
{
	uint32_t all = session->plan.qps + session->plan.idle_qps,
		 shown = RTE_MIN(all, MOST_QPS_SHOWN);

	(void)fprintf(view, "%-8s %-5s %-8s %10s %10s %12s %12s %12s\n", "QP", "state", "peer",
		      "send depth", "recv depth", "posted", "completed", "received");
	for (uint32_t i = 0; i < shown; i++)
		print_qp(view, &session->lanes[i]);
	if (shown < all)
		(void)fprintf(view, "and %u more\n", all - shown);
}

static void print_counters(FILE *view, const struct session *session)
{
	struct sluice_counter counters[MOST_COUNTERS];
	int count = sluice_device_counters(session->device->handle, counters, MOST_COUNTERS);

	if (count < 0)
		(void)fprintf(view, "The counters cannot be read: %s\n", sluice_last_error());
	else
		(void)fputs("This end's counters that are not zero:\n", view);
	for (int i = 0; i < RTE_MIN(count, MOST_COUNTERS); i++) {
		if (counters[i].value != 0)
			(void)fprintf(view, "  %-34s %16" PRIu64 "\n", counters[i].name,
				      counters[i].value);
	}
}

static void tell(enum topic topic, const struct session *session)
{
	static void (*const printers[VIEWS])(
		FILE *, const struct session *) = { print_rates, print_qps, print_counters };
	char packet[VIEW_BYTES] = { (char)topic };
	FILE *view = topic < VIEWS ? fmemopen(packet + 1, sizeof(packet) - 2, "w") : NULL;

	if (view != NULL) {
		printers[topic](view, session);
		(void)fclose(view);
	}
	(void)send(monitor.socket, packet, 1 + strlen(packet + 1), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void monitor_begin(const struct result *result)
{
	if (monitor.socket < 0)
		return;
	monitor.measuring = true;
	monitor.result = result;
	monitor.last_look = seconds_now();
	monitor.messages_at_last_look = 0;
	tell(TOPIC_MEASURING, NULL);
}

void monitor_tend(struct session *session)
{
	uint8_t topic;

	while (monitor.measuring && recv(monitor.socket, &topic, 1, MSG_DONTWAIT) == 1) {
		if (topic < VIEWS) {
			tell(topic, session);
		} else {
			monitor.stopped = true;
			session->end = 0;
		}
	}
}

void monitor_end(const struct session *session)
{
	if (!monitor.measuring)
		return;
	monitor.measuring = false;
	monitor.last_look = monitor.result != NULL ? monitor.result->started : 0;
	monitor.messages_at_last_look = 0;
	for (enum topic view = 0; view < VIEWS; view++)
		tell(view, session);
	tell(TOPIC_PAUSED, NULL);
}
