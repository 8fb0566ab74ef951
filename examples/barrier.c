/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A dissemination barrier, with no program between its rounds. In each, a node signals the one that
 * is twice as far ahead, and waits for the one as far behind.  Usage: barrier [NODES [DEVICE]]
 */
#include "cluster.h"

#define BARRIERS 100

static void describe_barrier(struct cluster *cluster, struct sluice_task **tasks)
{
	struct sluice_qp *out[MOST_NODES], *in[MOST_NODES];

	for (int node = 0; node < cluster->count; node++)
		CHECK(sluice_task_create(cluster->nodes[node], &tasks[node]));
	for (int distance = 1; distance < cluster->count; distance *= 2) {
		for (int node = 0; node < cluster->count; node++) {
			int ahead = (node + distance) % cluster->count;

			/* A signal has no data, so it may come before its round. */
			cluster_link(cluster, node, ahead, SLUICE_MEMBER_EARLY_RECV, &out[node],
				     &in[ahead]);
		}
		for (int node = 0; node < cluster->count; node++) {
			sluice_task_recv(tasks[node], in[node], &(struct sluice_recv){ 0 });
			sluice_task_send(tasks[node], out[node],
					 &(struct sluice_send){ .opcode = SLUICE_OP_SEND });
			sluice_task_wait_recvs(tasks[node], in[node], 1);
		}
	}
}

int main(int argc, char **argv)
{
	struct sluice_task *tasks[MOST_NODES] = { NULL };
	struct cluster cluster;

	cluster_open(&cluster, argc, argv, NULL, 0);
	describe_barrier(&cluster, tasks);

	/* The first time, node 0 is late. */
	for (int node = 1; node < cluster.count; node++)
		CHECK(sluice_task_post(tasks[node], 0));
	usleep(50000);
	for (int node = 1; node < cluster.count; node++) {
		struct sluice_group_wait wait;

		if (sluice_group_inspect(cluster.nodes[node], &wait) != 1)
			errx(1, "node %d did not wait for node 0", node);
		printf("node %d: %s\n", node, wait.text);
	}
	for (int barrier = 0; barrier < BARRIERS; barrier++) {
		for (int node = 0; node < (barrier == 0 ? 1 : cluster.count); node++)
			CHECK(sluice_task_post(tasks[node], barrier));
		for (int node = 0; node < cluster.count; node++)
			cluster_await(&cluster, node);
	}
	printf("%d nodes passed %d barriers\n", cluster.count, BARRIERS);
	cluster_close(&cluster);
	return 0;
}
