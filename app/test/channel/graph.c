/* SPDX-License-Identifier: BSD-3-Clause */
#include "graph.h"

#include <string.h>

/* What the generator knows of a node's task so far. */
struct draft {
	struct graph_task *task;
	uint32_t requests[NODES][DIRECTIONS];
	uint32_t waited[NODES][DIRECTIONS];
	uint32_t last_use[CELLS][NODES][DIRECTIONS]; /* as a count of that queue's requests */
};

static void wait_until(struct draft *draft, unsigned int peer, enum direction direction,
		       uint32_t count)
{
	uint32_t *waited = &draft->waited[peer][direction];

	if (count <= *waited)
		return;
	draft->task->steps[draft->task->step_count++] =
		(struct graph_step){ peer, direction, .count = count - *waited };
	*waited = count;
}

/* A cell may be read by several sends at once, but a receive must have it alone. */
static void add_request(struct draft *draft, unsigned int node, struct graph_step step,
			struct random *random)
{
	unsigned int cell = random_below(random, CELLS);

	for (unsigned int peer = 0; step.length > 0 && peer < NODES; peer++) {
		wait_until(draft, peer, RECVS, draft->last_use[cell][peer][RECVS]);
		if (step.direction == RECVS)
			wait_until(draft, peer, SENDS, draft->last_use[cell][peer][SENDS]);
	}
	step.offset = (node * CELLS + cell) * CELL_BYTES +
		      random_below(random, CELL_BYTES - step.length + 1);
	draft->task->steps[draft->task->step_count++] = step;
	draft->last_use[cell][step.peer][step.direction] =
		++draft->requests[step.peer][step.direction];
}

/* A wait names only messages that both ends have placed already, so none waits in a circle. */
void graph_make(struct graph *graph, struct random *random)
{
	struct draft drafts[NODES] = { 0 };

	*graph = (struct graph){ .posts = 1 + random_below(random, MOST_POSTS) };
	for (unsigned int node = 0; node < NODES; node++)
		drafts[node].task = &graph->tasks[node];
	for (unsigned int left = 1 + random_below(random, MOST_MESSAGES); left > 0; left--) {
		unsigned int from = random_below(random, NODES);
		unsigned int to = (from + 1 + random_below(random, NODES - 1)) % NODES;
		uint32_t length =
			receives_early(to, from) ? 0 : random_below(random, CELL_BYTES + 1);
		struct draft *idler = &drafts[random_below(random, NODES)];
		unsigned int peer = random_below(random, NODES);
		enum direction direction = one_in(random, 2) ? SENDS : RECVS;

		add_request(&drafts[from], from, (struct graph_step){ to, SENDS, .length = length },
			    random);
		add_request(&drafts[to], to, (struct graph_step){ from, RECVS, .length = length },
			    random);
		wait_until(idler, peer, direction, idler->requests[peer][direction]);
	}
}

static bool end_post(struct model_node *node)
{
	for (unsigned int peer = 0; peer < NODES; peer++) {
		for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
			if (node->queues[peer][direction].completed <
			    node->queues[peer][direction].started)
				return false;
		}
	}
	for (unsigned int peer = 0; peer < NODES; peer++) {
		for (enum direction direction = 0; direction < DIRECTIONS; direction++)
			node->queues[peer][direction].first = node->queues[peer][direction].waited =
				node->queues[peer][direction].started;
	}
	node->post++;
	node->step = 0;
	return true;
}

static bool take_step(struct model_node *node, const struct graph_task *task)
{
	if (node->step == task->step_count)
		return end_post(node);
	const struct graph_step *step = &task->steps[node->step];
	__auto_type queue = &node->queues[step->peer][step->direction];

	if (queue->completed < queue->waited + step->count)
		return false;
	queue->waited += step->count;
	if (step->count == 0)
		queue->requests[queue->started++] = step;
	node->step++;
	return true;
}

static bool deliver(struct model *model, unsigned int from, unsigned int to)
{
	__auto_type sends = &model->nodes[from].queues[to][SENDS];
	__auto_type recvs = &model->nodes[to].queues[from][RECVS];
	uint32_t next = sends->completed;

	if (next == sends->started || model->nodes[to].absent)
		return false;
	if (!receives_early(to, from)) {
		if (next == recvs->started)
			return false;
		memcpy(model->memory + recvs->requests[next]->offset,
		       model->memory + sends->requests[next]->offset,
		       sends->requests[next]->length);
	}
	sends->completed++;
	recvs->completed++;
	return true;
}

void model_run(struct model *model, const struct graph *graph)
{
	for (bool moved = true; moved;) {
		moved = false;
		for (unsigned int i = 0; i < NODES; i++) {
			struct model_node *node = &model->nodes[i];

			if (!node->absent && node->post < graph->posts)
				moved |= take_step(node, &graph->tasks[i]);
			for (unsigned int to = 0; to < NODES; to++)
				moved |= deliver(model, i, to);
		}
	}
}
