/* SPDX-License-Identifier: BSD-3-Clause */
/* Random task graphs, and a reference model that runs them. Neither calls the library. */
#ifndef SLUICE_TEST_CHANNEL_GRAPH_H
#define SLUICE_TEST_CHANNEL_GRAPH_H

#include "device/random.h"

#define NODES 4
#define CELLS 6 /* of each node's memory */
#define CELL_BYTES 700
#define MOST_MESSAGES 14
#define MOST_STEPS 128
#define MOST_POSTS 3

enum direction { SENDS, RECVS, DIRECTIONS };

/* A request, or with a count a wait. */
struct graph_step {
	unsigned int peer;
	enum direction direction;
	uint32_t count;
	uint32_t offset; /* in the memory of all nodes */
	uint32_t length;
};

struct graph_task {
	unsigned int step_count;
	struct graph_step steps[MOST_STEPS];
};

/* A task for each node, each posted so many times. */
struct graph {
	unsigned int posts;
	struct graph_task tasks[NODES];
};

/* Where a node has come to. */
struct model_node {
	bool absent; /* its task is not posted yet */
	unsigned int post;
	unsigned int step;
	struct {
		uint32_t first; /* of this post */
		uint32_t started;
		uint32_t waited;
		uint32_t completed;
		const struct graph_step *requests[MOST_POSTS * MOST_MESSAGES];
	} queues[NODES][DIRECTIONS];
};

struct model {
	struct model_node nodes[NODES];
	uint8_t memory[NODES * CELLS * CELL_BYTES];
};

/* Such a receive may be filled at any time, so it carries no data. */
static inline bool receives_early(unsigned int node, unsigned int peer)
{
	return node == (peer + 1) % NODES && node % 2 == 1;
}

/* It has no deadlock and no race, so every order of running it has one outcome. */
void graph_make(struct graph *graph, struct random *random);
/* Runs until no node can go on. */
void model_run(struct model *model, const struct graph *graph);

#endif
