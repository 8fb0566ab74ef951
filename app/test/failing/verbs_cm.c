/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for the librdmacm calls. */
#include <arpa/inet.h>

#include "faults.h"
#include "verbs.h"

#define PORT 7471

static int destroy_channel(struct rdma_event_channel *channel)
{
	rdma_destroy_event_channel(channel);
	return 0;
}

/* It has no result. As in librdmacm, what the device will not destroy stays with the context. */
static int destroy_endpoint(struct rdma_cm_id *id)
{
	faults_pause(faults_are_of_commands());
	rdma_destroy_ep(id);
	faults_pause(false);
	return 0;
}

static int free_info(struct rdma_addrinfo *info)
{
	rdma_freeaddrinfo(info);
	return 0;
}

static struct rdma_event_channel *make_channel(void)
{
	struct rdma_event_channel *channel = MAKE(rdma_create_event_channel());

	UNDO(destroy_channel, channel);
	return channel;
}

static struct rdma_cm_id *make_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	RDMA(rdma_create_id(channel, &id, NULL, space));
	UNDO(destroy_endpoint, id);
	return id;
}

static struct sockaddr *address_of(const char *text, uint16_t port)
{
	static struct sockaddr_in address;

	address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	assert_int_equal(inet_pton(AF_INET, text, &address.sin_addr), 1);
	return (struct sockaddr *)&address;
}

/* A failure must come as an event too, or a program would wait for ever. */
static struct rdma_cm_id *next_event(struct rdma_event_channel *channel,
				     enum rdma_cm_event_type type)
{
	struct rdma_cm_event *taken;

	await_readable(channel->fd);
	assert_ok(rdma_get_cm_event(channel, &taken));
	struct rdma_cm_event event = *taken;

	assert_ok(rdma_ack_cm_event(taken));
	faults_end();
	if (event.event != type)
		leave_after(-abs(event.status), "the end of a connection");
	return event.id;
}

static void give_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = id->qp_type };

	RDMA(rdma_create_qp(id, NULL, &attr));
}

/* As on Linux, an accept that fails leaves the QP in error, and the program gives up. */
static void accept_or_leave(struct rdma_cm_id *id)
{
	if (rdma_accept(id, NULL) != 0)
		leave_after(failure_of(errno), "rdma_accept()");
}

void verbs_connections(void)
{
	/* The first channel makes the manager, which the other scenario sweeps. */
	faults_pause(true);
	struct rdma_event_channel *channel = make_channel();

	faults_pause(false);
	struct rdma_cm_id *listener = make_id(channel, RDMA_PS_TCP);
	struct rdma_cm_id *client = make_id(channel, RDMA_PS_TCP);

	RDMA(rdma_bind_addr(listener, address_of("0.0.0.0", PORT)));
	RDMA(rdma_listen(listener, 1));
	RDMA(rdma_resolve_addr(client, NULL, address_of("127.0.0.1", PORT), 0));
	next_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	RDMA(rdma_resolve_route(client, 0));
	next_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	give_qp(client);
	RDMA(rdma_connect(client, NULL));
	struct rdma_cm_id *server = next_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);

	UNDO(destroy_endpoint, server);
	faults_pause(true);
	give_qp(server);
	struct ibv_mr *mr = make_mr(client->pd);

	faults_pause(false);
	accept_or_leave(server);
	next_event(channel, RDMA_CM_EVENT_ESTABLISHED);
	next_event(channel, RDMA_CM_EVENT_ESTABLISHED);
	post_write(client->qp, mr);
	await_write(client->send_cq);
	RDMA(rdma_disconnect(client));
	next_event(channel, RDMA_CM_EVENT_DISCONNECTED);
	next_event(channel, RDMA_CM_EVENT_DISCONNECTED);
}

/* The endpoint is synchronous until it moves to a channel. */
void verbs_groups_and_endpoints(void)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_NUMERICHOST, .ai_port_space = RDMA_PS_UDP };
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 } };
	struct rdma_event_channel *channel = make_channel();
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	RDMA(rdma_getaddrinfo("127.0.0.1", "7471", &hints, &info));
	UNDO(free_info, info);
	RDMA(rdma_create_ep(&id, info, NULL, &attr));
	UNDO(destroy_endpoint, id);
	RDMA(rdma_migrate_id(id, channel));
	RDMA(rdma_join_multicast(id, address_of("239.1.2.3", 0), NULL));
	next_event(channel, RDMA_CM_EVENT_MULTICAST_JOIN);
}
