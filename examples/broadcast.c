/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A broadcast down a binary tree. Each node passes a chunk to its children as soon as it has it,
 * with no program in between.  Usage: broadcast [NODES [DEVICE]]
 */
#include <string.h>

#include "cluster.h"

#define CHUNKS 16
#define CHUNK_BYTES 8192

static uint8_t data[MOST_NODES][CHUNKS][CHUNK_BYTES];
/* The two ends of the link that leads to each node. */
static struct sluice_qp *down_to[MOST_NODES], *from_parent[MOST_NODES];

static void post_part(const struct cluster *cluster, int node)
{
	struct sluice_task *task;

	CHECK(sluice_task_create(cluster->nodes[node], &task));
	for (int i = 0; i < CHUNKS; i++) {
		struct sluice_sge chunk = { data[node][i], CHUNK_BYTES,
					    sluice_mr_lkey(cluster->mr) };
		struct sluice_send send = { .opcode = SLUICE_OP_SEND,
					    .sges = &chunk,
					    .sge_count = 1 };

		if (node > 0) {
			sluice_task_recv(task, from_parent[node],
					 &(struct sluice_recv){ .sges = &chunk, .sge_count = 1 });
			sluice_task_wait_recvs(task, from_parent[node], 1);
		}
		for (int child = 2 * node + 1; child <= 2 * node + 2 && child < cluster->count;
		     child++)
			sluice_task_send(task, down_to[child], &send);
	}
	CHECK(sluice_task_post(task, 0));
}

int main(int argc, char **argv)
{
	struct cluster cluster;

	cluster_open(&cluster, argc, argv, data, sizeof(data));
	/* Each chunk has its own buffer, so a parent may run ahead of its child. */
	for (int node = 1; node < cluster.count; node++)
		cluster_link(&cluster, (node - 1) / 2, node, SLUICE_MEMBER_EARLY_RECV,
			     &down_to[node], &from_parent[node]);
	for (size_t i = 0; i < sizeof(data[0]); i++)
		data[0][i / CHUNK_BYTES][i % CHUNK_BYTES] = 1 + i % 251;

	for (int node = cluster.count - 1; node >= 0; node--)
		post_part(&cluster, node);
	for (int node = 0; node < cluster.count; node++) {
		cluster_await(&cluster, node);
		if (memcmp(data[node], data[0], sizeof(data[0])) != 0)
			errx(1, "node %d has other data", node);
	}
	printf("%d nodes have the same %zu bytes\n", cluster.count, sizeof(data[0]));
	cluster_close(&cluster);
	return 0;
}
