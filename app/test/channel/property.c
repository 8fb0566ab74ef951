/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random task graphs against the reference model. Some nodes post late: until then the others must
 * stand exactly where the model does, which shows that no step runs early.
 */
#include "graph.h"
#include "nodes.h"

#define BULK 128
#define BEFORE_WRAP BULK
#define QUEUE_RANGE (SLUICE_QP_COUNT_MASK + 1)
#define CQ_RANGE (SLUICE_CQ_COUNT_MASK + 1)

struct mesh {
	struct fixture fixture;
	struct sluice_group *groups[NODES];
	struct sluice_qp *qps[NODES][NODES]; /* of a node, toward a peer */
	struct sluice_task *tasks[NODES];
	struct graph graph;
	struct model model;
	unsigned int stalls; /* seen where the model has them */
};

static struct mesh *mesh_open(const char *arguments)
{
	static struct mesh mesh;
	struct sluice_qp_params params = {
		.mask = SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_RNR_TIMER |
			SLUICE_QP_PARAM_ACK_TIMEOUT,
		.mtu = 256,
		.rnr_timer = device_is_local() ? 1 : 18,
		.ack_timeout = arguments[0] != '\0' ? 7 : patient.ack_timeout,
	};

	memset(&mesh, 0, sizeof(mesh));
	fixture_open(&mesh.fixture, arguments);
	end_create(&mesh.fixture, &mesh.fixture.a, NULL, NULL);
	for (unsigned int a = 0; a < NODES; a++) {
		assert_ok(sluice_group_create(
			mesh.fixture.pd,
			&(struct sluice_group_attr){ .depth = MOST_POSTS * MOST_STEPS },
			&mesh.groups[a]));
		for (unsigned int b = 0; b < a; b++) {
			struct sluice_qp *qps[2];

			link_groups((struct sluice_group *[]){ mesh.groups[a], mesh.groups[b] },
				    (uint32_t[]){ receives_early(a, b), receives_early(b, a) },
				    &params, qps);
			mesh.qps[a][b] = qps[0];
			mesh.qps[b][a] = qps[1];
		}
	}
	return &mesh;
}

static void mesh_close(struct mesh *mesh)
{
	for (unsigned int node = 0; node < NODES; node++)
		assert_ok(sluice_group_destroy(mesh->groups[node]));
	fixture_close(&mesh->fixture);
}

static void post_node(struct mesh *mesh, unsigned int node)
{
	const struct graph_task *plan = &mesh->graph.tasks[node];
	struct sluice_task *task = mesh->tasks[node] = new_task(mesh->groups[node]);

	for (unsigned int i = 0; i < plan->step_count; i++) {
		const struct graph_step *step = &plan->steps[i];
		struct sluice_qp *qp = mesh->qps[node][step->peer];
		bool sends = step->direction == SENDS;

		assert_int_equal(step->count > 0
					 ? (sends ? sluice_task_wait_sends
						  : sluice_task_wait_recvs)(task, qp, step->count)
					 : (sends ? step_send : step_recv)(&mesh->fixture, task, qp,
									   step->offset,
									   step->length),
				 i);
	}
	for (unsigned int post = 0; plan->step_count > 0 && post < mesh->graph.posts; post++)
		assert_ok(sluice_task_post(task, post));
}

static bool queue_is_as_modelled(struct mesh *mesh, unsigned int node, unsigned int peer,
				 uint32_t before[NODES][NODES])
{
	struct sluice_qp_counts counts;

	assert_ok(sluice_qp_query_counts(mesh->qps[node][peer], &counts));
	uint32_t done = (counts.send.executed - before[node][peer]) & SLUICE_QP_COUNT_MASK;
	uint32_t modelled = mesh->model.nodes[node].queues[peer][SENDS].completed;

	assert_in_range(done, 0, modelled);
	return done == modelled;
}

static void check_stall(struct mesh *mesh, unsigned int node)
{
	const struct model_node *model = &mesh->model.nodes[node];
	const struct graph_task *plan = &mesh->graph.tasks[node];
	struct sluice_group_wait wait;
	bool waits = !model->absent && model->post < mesh->graph.posts;

	assert_int_equal(sluice_group_inspect(mesh->groups[node], &wait), waits);
	if (!waits)
		return;
	mesh->stalls++;
	assert_int_equal(wait.id, model->post);
	assert_int_equal(wait.step, model->step < plan->step_count ? model->step : SLUICE_NO_STEP);
	if (wait.step == SLUICE_NO_STEP)
		return;
	const struct graph_step *step = &plan->steps[model->step];
	__auto_type queue = &model->queues[step->peer][step->direction];

	assert_ptr_equal(wait.qp, mesh->qps[node][step->peer]);
	assert_int_equal(wait.opcode, step->direction == SENDS ? SLUICE_OP_SEND : SLUICE_OP_RECV);
	assert_int_equal(wait.wanted, queue->waited + step->count - queue->first);
	assert_int_equal(wait.completed, queue->completed - queue->first);
}

static void check_memory(const struct mesh *mesh)
{
	if (memcmp(mesh->fixture.a.memory, mesh->model.memory, sizeof(mesh->model.memory)) != 0)
		assert_memory_equal(mesh->fixture.a.memory, mesh->model.memory,
				    sizeof(mesh->model.memory));
}

static void check_standstill(struct mesh *mesh, uint32_t before[NODES][NODES])
{
	uint64_t started = now_ms();

	for (unsigned int node = 0; node < NODES; node++) {
		for (unsigned int peer = 0; peer < NODES; peer++) {
			while (peer != node && !queue_is_as_modelled(mesh, node, peer, before))
				fixture_wait(&mesh->fixture, started);
		}
	}
	fixture_idle(&mesh->fixture, 0);
	for (unsigned int node = 0; node < NODES; node++)
		check_stall(mesh, node);
	check_memory(mesh);
}

static void run_graph(struct mesh *mesh, struct random *random)
{
	uint32_t before[NODES][NODES];
	unsigned int late = one_in(random, 2) ? random_below(random, NODES) : NODES;

	graph_make(&mesh->graph, random);
	memset(mesh->model.nodes, 0, sizeof(mesh->model.nodes));
	random_fill(random, mesh->model.memory, sizeof(mesh->model.memory));
	memcpy(mesh->fixture.a.memory, mesh->model.memory, sizeof(mesh->model.memory));
	for (unsigned int node = 0; node < NODES; node++) {
		for (unsigned int peer = 0; peer < NODES; peer++)
			before[node][peer] =
				peer != node ? sluice_qp_sends_posted(mesh->qps[node][peer]) : 0;
		mesh->model.nodes[node].absent = node == late;
		if (node != late)
			post_node(mesh, node);
	}
	if (late < NODES) {
		model_run(&mesh->model, &mesh->graph);
		check_standstill(mesh, before);
		mesh->model.nodes[late].absent = false;
		post_node(mesh, late);
	}
	model_run(&mesh->model, &mesh->graph);
	for (unsigned int node = 0; node < NODES; node++) {
		assert_int_equal(mesh->model.nodes[node].post, mesh->graph.posts);
		for (unsigned int post = 0;
		     mesh->graph.tasks[node].step_count > 0 && post < mesh->graph.posts; post++)
			expect_task(&mesh->fixture, mesh->groups[node], post, SLUICE_SUCCESS);
		assert_ok(sluice_task_destroy(mesh->tasks[node]));
	}
	check_memory(mesh);
}

static void run_graphs(struct mesh *mesh, uint16_t stream, unsigned int count)
{
	struct random random = random_stream(stream);

	print_message("SLUICE_TEST_SEED=%u\n", test_seed());
	for (unsigned int i = 0; i < count * test_length(); i++)
		run_graph(mesh, &random);
	assert_true(mesh->stalls > 0);
}

static void graphs_match_the_model(void **state)
{
	struct mesh *mesh = mesh_open("");

	(void)state;
	run_graphs(mesh, 1, device_is_local() ? 500 : 40);
	mesh_close(mesh);
}

/* Empty messages, or NOPs where there is no receiver, to bring counters forward. */
static void advance(struct mesh *mesh, unsigned int from, unsigned int to, uint32_t count,
		    enum sluice_opcode opcode)
{
	struct sluice_group *groups[] = { mesh->groups[from], mesh->groups[to] };
	struct sluice_task *tasks[] = { new_task(groups[0]), new_task(groups[1]) };
	unsigned int sides = opcode == SLUICE_OP_NOP ? 1 : 2;

	for (unsigned int i = 0; i < BULK; i++) {
		sluice_task_send(tasks[0], mesh->qps[from][to],
				 &(struct sluice_send){ .opcode = opcode });
		step_recv(&mesh->fixture, tasks[1], mesh->qps[to][from], 0, 0);
	}
	for (uint32_t done = 0; done < count; done += BULK) {
		for (unsigned int side = sides; side-- > 0;)
			assert_ok(sluice_task_post(tasks[side], done));
		for (unsigned int side = 0; side < sides; side++)
			expect_task(&mesh->fixture, groups[side], done, SLUICE_SUCCESS);
	}
	assert_ok(sluice_task_destroy(tasks[0]));
	assert_ok(sluice_task_destroy(tasks[1]));
}

/* Node 0's queues wrap at 16 bits, each way, and the CQ of its sends to node 1 at 24. */
static void graphs_match_it_under_loss_and_across_the_wraps(void **state)
{
	char arguments[96];

	(void)state;
	fixture_needs_inproc_device();
	(void)snprintf(arguments, sizeof(arguments),
		       "loss=0.02,reorder=0.01,duplicate=0.01,seed=%u", test_seed());
	struct mesh *mesh = mesh_open(arguments);

	for (unsigned int peer = 1; peer < NODES; peer++) {
		advance(mesh, 0, peer, QUEUE_RANGE - BEFORE_WRAP, SLUICE_OP_SEND);
		advance(mesh, peer, 0, QUEUE_RANGE - BEFORE_WRAP, SLUICE_OP_SEND);
	}
	advance(mesh, 0, 1, CQ_RANGE - QUEUE_RANGE, SLUICE_OP_NOP);
	uint32_t count;

	run_graphs(mesh, 2, 400);
	for (unsigned int peer = 1; test_length() == 1 && peer < NODES; peer++) {
		assert_in_range(sluice_qp_sends_posted(mesh->qps[0][peer]), 1, QUEUE_RANGE / 2);
		assert_in_range(sluice_qp_recvs_posted(mesh->qps[0][peer]), 1, QUEUE_RANGE / 2);
	}
	struct sluice_qp_attr attr;

	assert_int_equal(sluice_qp_query(mesh->qps[0][1], &attr, NULL), SLUICE_QP_RTS);
	assert_ok(sluice_cq_query_count(attr.send_cq, &count));
	assert_in_range(count, 1, CQ_RANGE / 2);
	mesh_close(mesh);
}

int test_property(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(graphs_match_the_model),
		cmocka_unit_test(graphs_match_it_under_loss_and_across_the_wraps),
	};

	return cmocka_run_group_tests_name("property", tests, NULL, NULL);
}
