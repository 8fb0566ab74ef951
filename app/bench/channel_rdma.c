/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel on the RDMA link itself: SENDs on an RC QP that the connection manager connects. */
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "process.h"
#include "stream.h"

#define SLOTS 64
#define SLOT_BYTES 1024
#define IDLE_MICROSECONDS 200
#define GOODBYE_MS 1000
#define LINGER_MICROSECONDS 50000
/* Eight of these are 34 s, or 4 s. */
#define PATIENT_ACK_TIMEOUT 20
#define FAULTY_ACK_TIMEOUT 17

struct slots {
	char out[SLOTS][SLOT_BYTES];
	char in[SLOTS][SLOT_BYTES];
};

/* Messages complete in order, so four counts say what every slot holds. An empty one is the end. */
struct rdma_stream {
	int cm_error;
	struct sluice_cm *cm;
	struct sluice_connection *connection;
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct region region;
	struct slots *slots;
	uint32_t sent;
	uint32_t acknowledged;
	uint32_t received;
	uint32_t read;
	uint32_t read_bytes; /* of the next slot */
	uint32_t lengths[SLOTS];
	bool broken;
};

static void post_receive(struct rdma_stream *stream, uint32_t count)
{
	struct sluice_sge sge = { stream->slots->in[count % SLOTS], SLOT_BYTES,
				  sluice_mr_lkey(stream->region.mr) };

	if (sluice_post_recv(stream->qp, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 },
			     1) != 1)
		stream->broken = true;
}

/* The end of the connection shows as flushed receives, after every message that came before it. */
static void pump(struct rdma_stream *stream)
{
	struct sluice_completion done;
	int polled;

	sluice_cm_poll(stream->cm, NULL, 0);
	while ((polled = sluice_cq_poll(stream->cq, &done, 1)) > 0) {
		if (done.status != SLUICE_SUCCESS)
			stream->broken = true;
		else if (done.opcode == SLUICE_OP_RECV)
			stream->lengths[stream->received++ % SLOTS] = done.length;
		else
			stream->acknowledged++;
	}
	stream->broken |= polled < 0;
}

static bool can(struct channel *channel, short events, int wait_ms)
{
	struct rdma_stream *stream = channel->rdma;
	double deadline = seconds_now() + wait_ms / 1e3;

	for (;; usleep(IDLE_MICROSECONDS)) {
		pump(stream);
		if (stream->broken ||
		    (events == POLLIN ? stream->read != stream->received
				      : stream->sent - stream->acknowledged < SLOTS))
			return true;
		if (seconds_now() >= deadline)
			return false;
	}
}

static ssize_t refuse(const struct rdma_stream *stream)
{
	errno = stream->broken ? ECONNRESET : EAGAIN;
	return -1;
}

static ssize_t read_bytes(struct channel *channel, void *data, size_t bytes, int flags)
{
	struct rdma_stream *stream = channel->rdma;
	uint32_t slot = stream->read % SLOTS;

	if (stream->read == stream->received)
		return refuse(stream);
	bytes = RTE_MIN(bytes, (size_t)(stream->lengths[slot] - stream->read_bytes));
	memcpy(data, stream->slots->in[slot] + stream->read_bytes, bytes);
	if (bytes == 0 || (flags & MSG_PEEK) != 0)
		return (ssize_t)bytes;
	stream->read_bytes += bytes;
	if (stream->read_bytes == stream->lengths[slot]) {
		stream->read_bytes = 0;
		post_receive(stream, stream->read++);
	}
	return (ssize_t)bytes;
}

static ssize_t write_bytes(struct channel *channel, const void *data, size_t bytes)
{
	struct rdma_stream *stream = channel->rdma;
	struct sluice_sge sge = { stream->slots->out[stream->sent % SLOTS],
				  RTE_MIN(bytes, (size_t)SLOT_BYTES),
				  sluice_mr_lkey(stream->region.mr) };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND, .sges = &sge, .sge_count = 1 };

	if (stream->broken || stream->sent - stream->acknowledged == SLOTS)
		return refuse(stream);
	memcpy(sge.address, data, sge.length);
	if (sluice_post_send(stream->qp, &send, 1) != 1) {
		stream->broken = true;
		return refuse(stream);
	}
	stream->sent++;
	pump(stream);
	return sge.length;
}

static void end_writing(struct channel *channel)
{
	write_bytes(channel, "", 0);
}

static void drop_qp(struct rdma_stream *stream)
{
	sluice_cm_release(stream->connection);
	sluice_qp_destroy(stream->qp);
	stream->connection = NULL;
	stream->qp = NULL;
}

static void close_stream(struct channel *channel)
{
	struct rdma_stream *stream = channel->rdma;
	double deadline = seconds_now() + GOODBYE_MS / 1e3;
	struct sluice_cm_event event = { .type = SLUICE_CM_DISCONNECTED };

	if (channel->on_link && sluice_cm_disconnect(stream->connection) == 0)
		event.type = SLUICE_CM_ESTABLISHED;
	while (event.type != SLUICE_CM_DISCONNECTED && seconds_now() < deadline) {
		if (sluice_cm_poll(stream->cm, &event, 1) <= 0)
			usleep(IDLE_MICROSECONDS);
	}
	drop_qp(stream);
	sluice_cm_destroy(stream->cm);
	sluice_cq_destroy(stream->cq);
	region_destroy(&stream->region);
	free(stream);
	/* The peer still polls for our last message. */
	usleep(LINGER_MICROSECONDS);
}

static const struct stream_ops rdma_ops = { can, read_bytes, write_bytes, end_writing,
					    close_stream };

static int open_stream(struct channel *channel, struct device *device, double timeout,
		       const char *peer)
{
	struct rdma_stream *stream = calloc(1, sizeof(*stream));

	if (stream == NULL)
		return fail("out of memory");
	channel_start(channel, &rdma_ops, timeout, peer);
	channel->rdma = stream;
	if (sluice_cm_create(device->handle, NULL, &stream->cm) != 0)
		return fail_to("start the connection manager");
	if (sluice_cq_create(device->handle, NULL, &stream->cq) != 0)
		return fail_to("make a CQ");
	if (region_create(&stream->region, device, sizeof(struct slots),
			  SLUICE_ACCESS_LOCAL_WRITE) != 0)
		return -1;
	stream->slots = (struct slots *)stream->region.bytes;
	return 0;
}

static int make_qp(struct rdma_stream *stream, struct device *device, uint32_t address_index)
{
	struct sluice_qp_attr attr = { .send_cq = stream->cq,
				       .flags = SLUICE_QP_SIGNAL_ALL,
				       .address_index = address_index,
				       .send_depth = SLOTS,
				       .recv_depth = SLOTS };

	if (sluice_qp_create(device->pd, &attr, &stream->qp) != 0)
		return fail_to("make a QP");
	for (uint32_t i = 0; i < SLOTS; i++)
		post_receive(stream, i);
	return 0;
}

static struct sluice_qp_params qp_params(const struct options *options)
{
	uint8_t timeout = device_injects_faults(options) ? FAULTY_ACK_TIMEOUT : PATIENT_ACK_TIMEOUT;

	if (options->ack_timeout != NOT_GIVEN && options->ack_timeout > timeout)
		timeout = options->ack_timeout;
	return (struct sluice_qp_params){
		.mask = SLUICE_QP_PARAM_ACCESS | SLUICE_QP_PARAM_ACK_TIMEOUT, .ack_timeout = timeout
	};
}

/* False once the time is up or a signal has come. */
static bool next_event(struct rdma_stream *stream, double deadline, struct sluice_cm_event *event)
{
	while (stop_signal == 0 && seconds_now() < deadline) {
		int count = sluice_cm_poll(stream->cm, event, 1);

		stream->cm_error = RTE_MIN(count, 0);
		if (count != 0)
			return count > 0;
		usleep(IDLE_MICROSECONDS);
	}
	return false;
}

static int note_path(struct channel *channel, const struct sluice_cm_event *established)
{
	struct sluice_qp_params params;

	if (sluice_qp_query(channel->rdma->qp, NULL, &params) < 0)
		return fail_to("query the QP");
	channel->address_index = established->address_index;
	channel->path = params.remote;
	channel->on_link = true;
	return 0;
}

static int accept_client(struct channel *channel, struct device *device,
			 const struct options *options)
{
	double deadline = options->timeout > 0 ? seconds_now() + options->timeout : INFINITY;
	struct rdma_stream *stream = channel->rdma;
	struct sluice_qp_params params = qp_params(options);
	struct sluice_cm_event event;

	/* The client's timeout holds, unless it is this end that loses frames. */
	if (!device_injects_faults(options))
		params.mask &= ~SLUICE_QP_PARAM_ACK_TIMEOUT;
	while (next_event(stream, deadline, &event)) {
		if (event.type == SLUICE_CM_ESTABLISHED)
			return note_path(channel, &event);
		if (event.type != SLUICE_CM_REQUEST) {
			drop_qp(stream);
		} else if (stream->connection != NULL) {
			sluice_cm_release(event.connection);
		} else {
			stream->connection = event.connection;
			if (make_qp(stream, device, event.address_index) != 0)
				return -1;
			if (sluice_cm_accept(event.connection, stream->qp,
					     &(struct sluice_cm_params){ .qp = &params }) != 0)
				return fail_to("accept the client");
		}
	}
	if (stream->cm_error != 0)
		return fail("the device failed while waiting for a client: %s",
			    strerror(-stream->cm_error));
	return stop_signal != 0 ? fail("interrupted")
				: fail("no client came in %g s (--timeout)", options->timeout);
}

int rdma_listen(struct channel *channel, struct device *device, const struct options *options)
{
	struct sluice_listener *listener;
	struct sluice_gid first;
	char host[HOST_BYTES];
	uint16_t port;

	if (split_address(options->listen, host, &port) != 0 ||
	    open_stream(channel, device, options->timeout, "the client") != 0)
		return -1;
	if (sluice_cm_listen(channel->rdma->cm, host[0] != '\0' ? host : NULL, port, NULL,
			     &listener) != 0)
		return fail("cannot listen on %s: give this end's --ip, or tcp:%s", options->listen,
			    options->listen);
	if (host[0] == '\0' && sluice_address_gid(device->handle, 0, &first) == 0)
		sluice_gid_format(&first, host);
	(void)fprintf(stderr, "Waiting for a client on %s, port %u\n", host, port);
	int status = accept_client(channel, device, options);

	sluice_cm_unlisten(listener);
	return status;
}

static const char *why_not(const struct sluice_cm_event *last)
{
	if (last->type != SLUICE_CM_REJECTED)
		return "it does not answer";
	return last->reason == SLUICE_CM_REASON_NO_LISTENER ? "nothing listens on that port"
							    : sluice_cm_reason_text(last->reason);
}

int rdma_connect(struct channel *channel, struct device *device, const struct options *options)
{
	struct sluice_qp_params params = qp_params(options);
	struct sluice_cm_event event = { 0 };
	char host[HOST_BYTES];
	uint16_t port;

	if (split_address(options->connect, host, &port) != 0 ||
	    device_wait_link(device, options) != 0 ||
	    open_stream(channel, device, options->timeout, "the server") != 0)
		return -1;
	double deadline =
		seconds_now() + (options->timeout > 0 ? options->timeout : DEFAULT_CONNECT_SECONDS);
	struct rdma_stream *stream = channel->rdma;
	int index = sluice_cm_route(stream->cm, host);

	if (index < 0)
		return fail("cannot connect to %s: give the server's --ip, or tcp:%s",
			    options->connect, options->connect);
	/* The server may still be starting. */
	for (;; usleep(WAIT_STEP_MS * 1000)) {
		if (make_qp(stream, device, index) != 0)
			return -1;
		if (sluice_cm_connect(stream->cm, stream->qp, host, port,
				      &(struct sluice_cm_params){ .qp = &params },
				      &stream->connection) != 0)
			return fail_to("connect");
		if (!next_event(stream, deadline, &event))
			break;
		if (event.type == SLUICE_CM_ESTABLISHED)
			return note_path(channel, &event);
		drop_qp(stream);
	}
	if (stop_signal != 0)
		return fail("interrupted");
	return fail("cannot connect to %s: %s; start sluice-bench --listen there first",
		    options->connect, why_not(&event));
}
