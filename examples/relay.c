/* SPDX-License-Identifier: BSD-3-Clause */
/* A message passes down a line of nodes while the program sleeps.  Usage: relay [NODES [DEVICE]] */
#include "cluster.h"

int main(int argc, char **argv)
{
	static char text[MOST_NODES][64];
	struct sluice_qp *out[MOST_NODES], *in[MOST_NODES];
	struct cluster cluster;

	cluster_open(&cluster, argc, argv, text, sizeof(text));
	int last = cluster.count - 1;

	for (int node = 0; node < last; node++)
		cluster_link(&cluster, node, node + 1, 0, &out[node], &in[node + 1]);
	(void)snprintf(text[0], sizeof(text[0]), "hello from node 0");

	for (int node = last; node >= 0; node--) {
		struct sluice_sge buffer = { text[node], sizeof(text[node]),
					     sluice_mr_lkey(cluster.mr) };
		struct sluice_recv recv = { .sges = &buffer, .sge_count = 1 };
		struct sluice_send send = { .opcode = SLUICE_OP_SEND,
					    .sges = &buffer,
					    .sge_count = 1 };
		struct sluice_task *task;

		CHECK(sluice_task_create(cluster.nodes[node], &task));
		if (node > 0) {
			sluice_task_recv(task, in[node], &recv);
			sluice_task_wait_recvs(task, in[node], 1);
		}
		if (node < last)
			sluice_task_send(task, out[node], &send);
		/* If a step was refused, so is the post. */
		CHECK(sluice_task_post(task, 0));
	}
	for (int node = last; node >= 0; node--)
		cluster_await(&cluster, node);
	printf("node %d has \"%s\"\n", last, text[last]);
	cluster_close(&cluster);
	return 0;
}
