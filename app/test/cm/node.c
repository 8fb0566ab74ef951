/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include <unistd.h>

#define OPERATION_BYTES 10001
#define QUIET_MS 3

struct node near, far;

static void open_node(struct node *node, const char *role, int number, const char *arguments)
{
	char all[512];

	(void)snprintf(all, sizeof(all),
		       "memif=/tmp/sluice-cm-%d,role=%s,mac=02:00:00:00:00:%02d,%s", getpid(), role,
		       number, arguments);
	*node = (struct node){ 0 };
	fixture_open(&node->fixture, all);
}

void nodes_open(const char *near_arguments, const char *far_arguments)
{
	open_node(&near, "server", 1, near_arguments);
	open_node(&far, "client", 2, far_arguments);
	assert_ok(sluice_device_await_link(near.fixture.device, 60000));
	assert_ok(sluice_device_await_link(far.fixture.device, 60000));
}

static const char *folder(void)
{
	static char path[64];

	(void)snprintf(path, sizeof(path), "/tmp/sluice-cm-link-%d", getpid());
	return path;
}

void node_join(struct node *node, const char *arguments)
{
	char all[512];

	(void)snprintf(all, sizeof(all), "local=%s,%s", folder(), arguments);
	*node = (struct node){ 0 };
	fixture_open(&node->fixture, all);
}

void nodes_join(const char *near_arguments, const char *far_arguments)
{
	node_join(&near, near_arguments);
	node_join(&far, far_arguments);
}

static void clear_node(struct node *node)
{
	assert_ok(sluice_cm_destroy(node->cm));
	assert_ok(sluice_neigh_destroy(node->neigh));
	node->cm = NULL;
	node->neigh = NULL;
}

int nodes_clear(void **state)
{
	(void)state;
	clear_node(&near);
	clear_node(&far);
	nodes_idle(0);
	return 0;
}

void node_close(struct node *node)
{
	clear_node(node);
	fixture_close(&node->fixture);
	*node = (struct node){ 0 };
}

int nodes_close(void **state)
{
	nodes_clear(state);
	node_close(&far);
	node_close(&near);
	rmdir(folder());
	return 0;
}

static void step_node(struct node *node, uint64_t started_ms)
{
	if (node->is_paused)
		return;
	if (node->cm != NULL)
		assert_ok(sluice_cm_poll(node->cm, NULL, 0));
	if (node->neigh != NULL)
		assert_true(sluice_neigh_poll(node->neigh) >= 0);
	fixture_wait(&node->fixture, started_ms);
}

void nodes_step(uint64_t started_ms)
{
	step_node(&near, started_ms);
	step_node(&far, started_ms);
}

void nodes_idle(unsigned int milliseconds)
{
	uint64_t started = now_ms();

	for (unsigned int round = 0; round < 16 || now_ms() - started < milliseconds; round++)
		nodes_step(started);
}

struct sluice_gid gid_of(const char *address)
{
	struct sluice_gid gid;

	assert_ok(sluice_gid_parse(address, &gid));
	return gid;
}

struct sluice_cm_event next_event(struct node *node)
{
	struct sluice_cm_event event;
	uint64_t started = now_ms();
	int count;

	while ((count = sluice_cm_poll(node->cm, &event, 1)) == 0)
		nodes_step(started);
	assert_int_equal(count, 1);
	return event;
}

struct sluice_cm_event expect_event(struct node *node, enum sluice_cm_event_type type, int status)
{
	struct sluice_cm_event event = next_event(node);

	assert_int_equal(event.type, type);
	assert_int_equal(event.status, status);
	return event;
}

void expect_no_event(struct node *node)
{
	struct sluice_cm_event event;

	nodes_idle(QUIET_MS);
	assert_int_equal(sluice_cm_poll(node->cm, &event, 1), 0);
}

/* Its QP has no rights of its own. */
static void make_end(struct side *side, uint32_t address_index)
{
	struct fixture *fixture = &side->node->fixture;

	end_create(fixture, &side->end, NULL, NULL);
	side_replace_qp(side, (struct sluice_qp_attr){ .address_index = address_index });
}

void side_replace_qp(struct side *side, struct sluice_qp_attr attr)
{
	attr.send_cq = side->end.cq;
	assert_ok(sluice_qp_destroy(side->end.qp));
	assert_ok(sluice_qp_create(side->node->fixture.pd, &attr, &side->end.qp));
}

void side_connect(struct side *side, struct node *node, const char *address,
		  const struct sluice_cm_params *params)
{
	int index = sluice_cm_route(node->cm, address);

	assert_true(index >= 0);
	*side = (struct side){ .node = node };
	make_end(side, index);
	assert_ok(sluice_cm_connect(node->cm, side->end.qp, address, PORT, params,
				    &side->connection));
}

void side_take_request(struct side *side, struct node *node)
{
	*side = (struct side){ .node = node, .event = expect_event(node, SLUICE_CM_REQUEST, 0) };
	side->connection = side->event.connection;
	make_end(side, side->event.address_index);
}

void side_accept(struct side *side, const struct sluice_cm_params *params)
{
	assert_ok(sluice_cm_accept(side->connection, side->end.qp, params));
}

void sides_establish(struct side *client, struct side *server)
{
	client->event = expect_event(client->node, SLUICE_CM_ESTABLISHED, 0);
	server->event = expect_event(server->node, SLUICE_CM_ESTABLISHED, 0);
	assert_ptr_equal(client->event.connection, client->connection);
	assert_ptr_equal(server->event.connection, server->connection);
}

void side_release(struct side *side)
{
	assert_ok(sluice_cm_release(side->connection));
	end_destroy(&side->end);
}

struct sluice_qp_params side_params(const struct side *side)
{
	struct sluice_qp_params params;

	assert_int_equal(sluice_qp_query(side->end.qp, NULL, &params), SLUICE_QP_RTS);
	return params;
}

enum sluice_status side_operate(struct side *from, struct side *to, enum sluice_opcode opcode)
{
	static uint32_t seed;
	uint32_t length = opcode == SLUICE_OP_FETCH_ADD ? sizeof(uint64_t) : OPERATION_BYTES;
	struct sluice_sge sge = end_sge(&from->end, 0, length);
	struct sluice_completion done;
	uint64_t started = now_ms();

	fill_pattern(from->end.memory, length, ++seed);
	fill_pattern(to->end.memory, length, ++seed);
	post_one(from->end.qp, (struct sluice_send){ .opcode = opcode,
						     .flags = SLUICE_SEND_SIGNALED,
						     .sges = &sge,
						     .sge_count = 1,
						     .remote_address = (uintptr_t)to->end.memory,
						     .rkey = sluice_mr_rkey(to->end.mr) });
	while (sluice_cq_poll(from->end.cq, &done, 1) == 0)
		nodes_step(started);
	if (done.status == SLUICE_SUCCESS)
		assert_memory_equal(from->end.memory, to->end.memory, length);
	return done.status;
}
