/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "process.h"
#include "tests.h"
#include "values.h"

#define PROGRESS_SECONDS 0.1
#define LEAST_COLUMN 9

static const struct {
	const char *key;
	const char *heading;
	double fraction;
} quantiles[] = {
	{ "min_us", "min us", 0 },    { "p50_us", "p50 us", 0.5 },      { "p90_us", "p90 us", 0.9 },
	{ "p99_us", "p99 us", 0.99 }, { "p999_us", "p99.9 us", 0.999 }, { "max_us", "max us", 1 },
};

static const char *const operations[] = {
	[SLUICE_OP_SEND] = "send",           [SLUICE_OP_SEND_IMM] = "send_imm",
	[SLUICE_OP_WRITE] = "write",         [SLUICE_OP_WRITE_IMM] = "write_imm",
	[SLUICE_OP_READ] = "read",           [SLUICE_OP_COMPARE_SWAP] = "compare_swap",
	[SLUICE_OP_FETCH_ADD] = "fetch_add",
};

static FILE *output;
static bool as_json;
static bool live;
static bool has_heading;

int report_open(bool json)
{
	int copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	output = copy >= 0 ? fdopen(copy, "w") : NULL;
	if (output == NULL)
		return fail("cannot write to standard output: %s", strerror(errno));
	as_json = json;
	live = !json && isatty(copy) && isatty(STDERR_FILENO);
	(void)dup2(STDERR_FILENO, STDOUT_FILENO);
	return 0;
}

FILE *report_stream(void)
{
	return output;
}

int report_flush(void)
{
	if (fflush(output) != 0 || ferror(output))
		return fail("cannot write the results: %s", strerror(errno));
	return 0;
}

void result_start(struct result *result, const char *phase)
{
	memset(result, 0, sizeof(*result));
	result->phase = phase;
	result->started = seconds_now();
	result->next_progress = live ? result->started + PROGRESS_SECONDS : INFINITY;
}

static double message_rate(const struct result *result)
{
	return result->seconds > 0 ? (double)(result->messages - result->lost) / result->seconds
				   : 0;
}

static double gigabits(const struct session *session, const struct result *result)
{
	return message_rate(result) * session->plan.size * 8e-9;
}

/* The samples cover the whole run, which gives the length of a tick without trusting the TSC's
 * rate. */
double latency_us(const struct session *session, const struct result *result, double fraction)
{
	const struct histogram *samples = &result->round_trips;

	if (samples->sum == 0)
		return 0;
	return histogram_quantile(samples, fraction) * result->seconds * 1e6 /
	       (double)(samples->sum + result->lost_ticks) / (session->test->echoed ? 2 : 1);
}

void report_draw_progress(const struct session *session, struct result *result)
{
	char size[SIZE_TEXT_BYTES];

	result->seconds = session->now - result->started;
	result->next_progress = session->now + PROGRESS_SECONDS;
	(void)fprintf(stderr, CLEAR_LINE "%10s  %s %.1f s: ", format_size(session->plan.size, size),
		      result->phase, result->seconds);
	if (session->test->kind == TEST_LATENCY)
		(void)fprintf(stderr, "p50 %.2f us", latency_us(session, result, 0.5));
	else
		(void)fprintf(stderr, "%.3f M msg/s, %.2f Gb/s", message_rate(result) / 1e6,
			      gigabits(session, result));
}

static const char *placement_name(const struct session *session)
{
	return session->plan.placement == SLUICE_PLACEMENT_PERSISTENCE ? "persistence"
								       : "visibility";
}

static const char *flush_method(const struct session *session)
{
	return sluice_flusher_flush_method(session->lanes->flusher) == SLUICE_OP_FLUSH ? "FLUSH"
										       : "READ";
}

static double local_gigabits(const struct session *session, const struct result *result)
{
	return result->local_msg_per_s * session->plan.size * 8e-9;
}

static void print_flush_json(const struct session *session, const struct result *result)
{
	(void)fprintf(output, "\"flush\": \"%s\", \"method\": \"%s\", \"writes_per_flush\": %u, ",
		      placement_name(session), flush_method(session), session->plan.burst);
	if (result->local_msg_per_s > 0)
		(void)fprintf(output, "\"local_msg_per_s\": %.3f, \"local_gbit_per_s\": %.9g, ",
			      result->local_msg_per_s, local_gigabits(session, result));
}

static void print_json(const struct session *session, const struct result *result)
{
	const struct plan *plan = &session->plan;

	(void)fprintf(output,
		      "{\"test\": \"%s\", \"operation\": \"%s\", \"transport\": \"%s\", \"size\": "
		      "%u, \"mtu\": %u, \"qps\": %u, \"depth\": %u, \"verified\": %s, ",
		      plan->test, operations[plan->opcode], session->transport->name, plan->size,
		      plan->mtu, plan->qps, plan->depth, plan->verify ? "true" : "false");
	(void)fprintf(output, "\"idle_qps\": %u, \"srq\": %s, \"lkey\": \"%s\", ", plan->idle_qps,
		      plan->srq ? "true" : "false", plan->dma_lkey ? "dma" : "region");
	(void)fprintf(output, "\"inline_receive\": %u, \"multicast\": %s, ", plan->inline_receive,
		      plan->multicast ? "true" : "false");
	if (!session->transport->reliable)
		(void)fprintf(output, "\"lost\": %" PRIu64 ", \"duplicates\": %" PRIu64 ", ",
			      result->lost, result->duplicates);
	(void)fprintf(output,
		      "\"messages\": %" PRIu64
		      ", \"seconds\": %.6f, \"msg_per_s\": %.3f, \"gbit_per_s\": %.9g, ",
		      result->messages, result->seconds, message_rate(result),
		      gigabits(session, result));
	for (size_t i = 0; session->test->kind == TEST_LATENCY && i < RTE_DIM(quantiles); i++)
		(void)fprintf(output, "\"%s\": %.3f, ", quantiles[i].key,
			      latency_us(session, result, quantiles[i].fraction));
	if (session->test->flushes)
		print_flush_json(session, result);
	if (result->retransmits >= 0)
		(void)fprintf(output, "\"retransmits\": %" PRId64, result->retransmits);
	else
		(void)fputs("\"retransmits\": null", output);
	(void)fprintf(output, ", \"errors\": %" PRIu64 "}\n", result->errors);
}

static void print_heading(const struct session *session)
{
	const struct plan *plan = &session->plan;

	if (session->test->flushes)
		(void)fprintf(output, "Each burst of %u ends with a %s, for %s\n", plan->burst,
			      flush_method(session), placement_name(session));
	(void)fprintf(output, "%s: %s %s on %s, MTU %u, %u QP%s", plan->test,
		      session->transport->title, operations[plan->opcode],
		      session->device->attr.model, plan->mtu, plan->qps, plan->qps > 1 ? "s" : "");
	if (plan->idle_qps > 0)
		(void)fprintf(output, " and %u idle", plan->idle_qps);
	if (plan->inline_receive > 0)
		(void)fprintf(output, ", inline receive of %u bytes", plan->inline_receive);
	if (plan->multicast)
		(void)fputs(", to a multicast group", output);
	(void)fprintf(output, "%s%s%s\n%10s %11s", plan->srq ? ", one SRQ" : "",
		      plan->dma_lkey ? ", the DMA lkey" : "",
		      plan->verify ? ", every byte checked" : "", "size", "messages");
	if (session->test->kind == TEST_LATENCY) {
		for (size_t i = 0; i < RTE_DIM(quantiles); i++)
			(void)fprintf(output, " %8s", quantiles[i].heading);
	} else {
		(void)fprintf(output, " %6s %12s %9s", "depth", "msg/s", "Gb/s");
	}
	(void)fprintf(output, " %11s %6s\n", session->transport->reliable ? "retransmits" : "lost",
		      "errors");
}

static void print_row(const struct session *session, const struct result *result)
{
	char size[SIZE_TEXT_BYTES], retransmits[24] = "-";

	(void)fprintf(output, "%10s %11" PRIu64, format_size(session->plan.size, size),
		      result->messages);
	if (session->test->kind == TEST_LATENCY) {
		for (size_t i = 0; i < RTE_DIM(quantiles); i++)
			(void)fprintf(output, " %8.2f",
				      latency_us(session, result, quantiles[i].fraction));
	} else {
		(void)fprintf(output, " %6u %12.0f %9.3f", session->plan.depth,
			      message_rate(result), gigabits(session, result));
	}
	if (!session->transport->reliable)
		(void)snprintf(retransmits, sizeof(retransmits), "%" PRIu64, result->lost);
	else if (result->retransmits >= 0)
		(void)snprintf(retransmits, sizeof(retransmits), "%" PRId64, result->retransmits);
	(void)fprintf(output, " %11s %6" PRIu64 "\n", retransmits, result->errors);
	if (result->local_msg_per_s > 0)
		(void)fprintf(output,
			      "%10s memcpy and msync at the server: %.0f msg/s, %.3f Gb/s\n", "",
			      result->local_msg_per_s, local_gigabits(session, result));
}

void report_result(const struct session *session, const struct result *result)
{
	if (as_json) {
		print_json(session, result);
		return;
	}
	if (live)
		(void)fputs(CLEAR_LINE, stderr);
	if (!has_heading)
		print_heading(session);
	has_heading = true;
	print_row(session, result);
}

static void print_field(const struct field *field)
{
	int width = RTE_MAX((int)strlen(field->key), LEAST_COLUMN);

	if (as_json && field->text != NULL)
		(void)fprintf(output, ", \"%s\": \"%s\"", field->key, field->text);
	else if (as_json)
		(void)fprintf(output, ", \"%s\": %.*f", field->key, field->decimals, field->number);
	else if (field->text != NULL)
		(void)fprintf(output, " %*s", width, field->text);
	else
		(void)fprintf(output, " %*.*f", width, field->decimals, field->number);
}

int report_fields(const struct options *options, const struct field *fields, size_t count)
{
	if (as_json)
		(void)fprintf(output, "{\"test\": \"%s\"", options->test->name);
	for (size_t i = 0; !as_json && !has_heading && i < count; i++)
		(void)fprintf(output, " %*s%s", LEAST_COLUMN, fields[i].key,
			      i + 1 == count ? "\n" : "");
	has_heading = true;
	for (size_t i = 0; i < count; i++)
		print_field(&fields[i]);
	(void)fputs(as_json ? "}\n" : "\n", output);
	return report_flush();
}
