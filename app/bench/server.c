/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that does as its client asks. */
#include <inttypes.h>
#include <stdio.h>

#include "arrivals.h"
#include "ends.h"
#include "flush.h"
#include "monitor.h"
#include "path.h"
#include "process.h"
#include "session.h"
#include "tests.h"
#include "values.h"
#include "verify.h"

static int serve_plan(const struct options *options, struct session *session)
{
	int64_t retransmits = device_retransmits(session->device);
	char size[SIZE_TEXT_BYTES];
	struct totals totals = { 0 };
	double started = seconds_now();
	uint64_t messages;

	if (plan_check(&session->plan) != 0 || session_open(session) != 0)
		return -1;
	monitor_begin(NULL);
	int status = session->test->serve(session);

	monitor_end(session);
	if (status != 0 ||
	    channel_receive(session->channel, MESSAGE_FINISHED, &messages, sizeof(messages)) != 0)
		return -1;
	if (session->transport->reliable)
		verify_totals(session, messages);
	else if (!session->test->echoed && arrivals_await_stragglers(session, messages) != 0)
		return -1;
	totals.received = arrivals_total(session);
	totals.duplicates = session->duplicates;
	if (flush_measure_locally(session, seconds_now() - started, &totals.local_msg_per_s) != 0)
		return -1;
	totals.errors = session->errors;
	totals.retransmits =
		retransmits < 0 ? -1 : device_retransmits(session->device) - retransmits;
	if (!options->pair)
		(void)fprintf(stderr, "Served %s: %" PRIu64 " messages of %s, %" PRIu64 " errors\n",
			      session->plan.test, messages, format_size(session->plan.size, size),
			      totals.errors);
	if (channel_send(session->channel, MESSAGE_TOTALS, &totals, sizeof(totals)) != 0)
		return -1;
	return totals.errors > 0 ? -1 : 0;
}

static int serve_plans(const struct options *options, struct device *device,
		       struct channel *channel)
{
	for (;;) {
		struct session session = { .device = device,
					   .channel = channel,
					   .server = true,
					   .folder = options->folder };
		int status;

		if (channel_receive(channel, MESSAGE_PLAN, &session.plan, sizeof(session.plan)) !=
		    0)
			return -1;
		if (session.plan.test[0] == '\0')
			return 0;
		status = serve_plan(options, &session);
		session_close(&session);
		if (status != 0)
			return -1;
	}
}

static int talk(const struct options *options, struct device *device, struct channel *channel)
{
	struct offer offer = { .faulty = device_injects_faults(options) };
	const char *folder = NULL;
	uint32_t mtu;

	if (options->pair && channel_greet(channel) != 0)
		return -1;
	if (!device_has_wire(options)) {
		folder = link_folder_make();
		if (folder == NULL)
			return -1;
		(void)snprintf(offer.link_folder, sizeof(offer.link_folder), "%s", folder);
	}
	if (device_open(device, options, folder, true) != 0)
		return -1;
	if (!options->pair &&
	    (channel_listen(channel, device, options) != 0 || channel_greet(channel) != 0))
		return -1;
	if (channel_send(channel, MESSAGE_OFFER, &offer, sizeof(offer)) != 0 ||
	    channel_receive(channel, MESSAGE_READY, NULL, 0) != 0 ||
	    device_wait_link(device, options) != 0 ||
	    channel_send(channel, MESSAGE_MTU, &device->attr.mtu, sizeof(device->attr.mtu)) != 0 ||
	    channel_receive(channel, MESSAGE_MTU, &mtu, sizeof(mtu)) != 0)
		return -1;
	if (mtu > device->attr.mtu)
		return fail("the client asks for MTU %u, which this end lacks", mtu);
	if (mtu != 0 && path_check(device, channel, mtu) != 0)
		return -1;
	return serve_plans(options, device, channel);
}

int server_run(const struct options *options, struct channel *channel)
{
	struct device device = { 0 };
	int status = talk(options, &device, channel);

	channel_close(channel);
	status |= device_close(&device);
	link_folder_remove();
	return status;
}
