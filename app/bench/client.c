/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that chooses the work, drives it and reports it. */
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "ends.h"
#include "monitor.h"
#include "path.h"
#include "process.h"
#include "report.h"
#include "tests.h"

#define FIRST_OF_ALL_SIZES 2
#define LAST_OF_ALL_SIZES (8U << 20)
#define LONGEST_WARM_UP_SECONDS 0.25

/* Atomics have one size, so that is all of theirs. */
static bool sweeps(const struct options *options)
{
	return options->size == ALL_SIZES && options->test->opcode != SLUICE_OP_FETCH_ADD;
}

static uint64_t first_size(const struct options *options)
{
	if (sweeps(options))
		return FIRST_OF_ALL_SIZES;
	return options->size == ALL_SIZES ? NOT_GIVEN : options->size;
}

int client_check(const struct options *options)
{
	struct plan plan;

	return plan_make(options, first_size(options), (struct link){ .mtu = LARGEST_MTU }, &plan);
}

static int warm_up(const struct options *options, struct session *session, double seconds,
		   struct result *result)
{
	result_start(result, "warming up");
	/* The server could not tell which of the messages that it misses were of the warm-up. */
	if (options->count != NOT_GIVEN ||
	    (!session->transport->reliable && !session->test->echoed))
		return 0;
	session->end = result->started + RTE_MIN(seconds / 5, LONGEST_WARM_UP_SECONDS);
	return session->test->drive(session, UINT64_MAX, result);
}

/* An unreliable message completes before it has left, so the device may have some to send still. */
static int keep_sending(struct session *session)
{
	int spoke = 0;

	while (!session->transport->reliable && (spoke = channel_poll(session->channel)) == 0) {
		if (stop_signal != 0)
			return fail("interrupted");
		sluice_device_progress(session->device->handle, 0);
		usleep(100);
	}
	return spoke < 0 ? -1 : 0;
}

static int count_losses(const struct session *session, const struct totals *totals,
			struct result *result)
{
	result->duplicates = session->duplicates + totals->duplicates;
	if (!session->test->echoed)
		result->lost = result->messages - RTE_MIN(totals->received, result->messages);
	if (!session->test->echoed && totals->received > result->messages)
		return fail("more messages arrived than were sent");
	if (result->lost == result->messages)
		return fail("every message was lost: check the link, and any faults");
	return 0;
}

static int add_server_totals(struct session *session, struct result *result)
{
	struct totals totals;
	uint64_t posted = 0;

	for (uint32_t i = 0; i < session->plan.qps; i++)
		posted += session->lanes[i].posted;
	if (channel_send(session->channel, MESSAGE_FINISHED, &posted, sizeof(posted)) != 0 ||
	    keep_sending(session) != 0 ||
	    channel_receive(session->channel, MESSAGE_TOTALS, &totals, sizeof(totals)) != 0)
		return -1;
	if (totals.retransmits >= 0)
		result->retransmits = RTE_MAX(result->retransmits, (int64_t)0) + totals.retransmits;
	result->errors += totals.errors;
	result->local_msg_per_s = totals.local_msg_per_s;
	return session->transport->reliable ? 0 : count_losses(session, &totals, result);
}

static int measure(const struct options *options, struct session *session)
{
	static struct result result;
	double seconds = options->time > 0 ? options->time : sweeps(options) ? 0.3 : 2;
	int64_t retransmits = device_retransmits(session->device);
	int status = warm_up(options, session, seconds, &result);

	if (status == 0) {
		result_start(&result, "measuring");
		session->end = options->count != NOT_GIVEN ? INFINITY : result.started + seconds;
		monitor_begin(&result);
		/* A count that was not given is the largest number. */
		status = session->test->drive(session, options->count, &result);
	}
	result.seconds = seconds_now() - result.started;
	monitor_end(session);
	result.errors = session->errors;
	result.retransmits =
		retransmits < 0 ? -1 : device_retransmits(session->device) - retransmits;
	if (status == 0)
		status = add_server_totals(session, &result);
	if (status != 0 && result.errors == 0 && stop_signal == 0)
		result.errors = 1;
	report_result(session, &result);
	if (report_flush() != 0 || status != 0)
		return -1;
	if (result.errors > session->errors) /* the server's reason comes next, and is printed */
		(void)channel_receive(session->channel, MESSAGE_FAILED, NULL, 0);
	return result.errors > 0 ? -1 : 0;
}

static int run_sizes(const struct options *options, struct device *device, struct channel *channel,
		     struct link link)
{
	const struct plan no_more = { 0 };
	uint64_t size = first_size(options), last_size;

	do {
		struct session session = { .device = device, .channel = channel };
		bool failed = plan_make(options, size, link, &session.plan) != 0 ||
			      channel_send(channel, MESSAGE_PLAN, &session.plan,
					   sizeof(session.plan)) != 0 ||
			      session_open(&session) != 0 || measure(options, &session) != 0;

		session_close(&session);
		if (failed)
			return -1;
		size *= 2;
		last_size = RTE_MIN(plan_longest_message(&session.plan), LAST_OF_ALL_SIZES);
	} while (sweeps(options) && !monitor_has_stopped() && size <= last_size);
	return channel_send(channel, MESSAGE_PLAN, &no_more, sizeof(no_more));
}

static int join_link(const struct options *options, struct device *device, struct offer *offer)
{
	struct stat folder;

	offer->link_folder[sizeof(offer->link_folder) - 1] = '\0';
	if (device_has_wire(options) && offer->link_folder[0] != '\0')
		return fail("the client has a port and the server has none: give both a --port, or "
			    "neither");
	if (device_has_wire(options))
		return 0;
	if (lstat(offer->link_folder, &folder) != 0 || !S_ISDIR(folder.st_mode) ||
	    folder.st_uid != geteuid())
		return fail("the client needs a --port: only two ends of one user on one machine "
			    "can both do without");
	return device_open(device, options, offer->link_folder, false);
}

/* Only a port can have a path beyond it. */
static int check_path(const struct options *options, struct device *device, struct channel *channel,
		      uint32_t mtu)
{
	if (options->mtu != NOT_GIVEN)
		mtu = RTE_MIN(mtu, (uint32_t)options->mtu);
	if (!device_has_wire(options) || device_is_local(options))
		mtu = 0;
	if (channel_send(channel, MESSAGE_MTU, &mtu, sizeof(mtu)) != 0)
		return -1;
	return mtu != 0 ? path_check(device, channel, mtu) : 0;
}

static int talk(const struct options *options, struct device *device, struct channel *channel)
{
	struct offer offer;
	struct link link;

	if (device_has_wire(options) && device_open(device, options, NULL, false) != 0)
		return -1;
	if (options->connect != NULL && channel_connect(channel, device, options) != 0)
		return -1;
	if (channel_greet(channel) != 0 ||
	    channel_receive(channel, MESSAGE_OFFER, &offer, sizeof(offer)) != 0 ||
	    join_link(options, device, &offer) != 0 || device_wait_link(device, options) != 0 ||
	    channel_send(channel, MESSAGE_READY, NULL, 0) != 0 ||
	    channel_receive(channel, MESSAGE_MTU, &link.mtu, sizeof(link.mtu)) != 0)
		return -1;
	link.mtu = RTE_MIN(link.mtu, device->attr.mtu);
	if (channel->on_link)
		link.mtu = RTE_MIN(link.mtu, channel->path.mtu);
	link.faulty = offer.faulty || device_injects_faults(options);
	if (check_path(options, device, channel, link.mtu) != 0)
		return -1;
	return run_sizes(options, device, channel, link);
}

int client_run(const struct options *options, struct channel *channel)
{
	struct device device = { 0 };
	int status = talk(options, &device, channel);

	channel_close(channel);
	return device_close(&device) | status;
}
