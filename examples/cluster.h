/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The set-up that the cross-channel examples share. A node is a group. Here all are on one device;
 * on several machines each would have its own, and would swap endpoints with its neighbours.
 */
#ifndef EXAMPLES_CLUSTER_H
#define EXAMPLES_CLUSTER_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <sluice.h>

#define MOST_NODES 64
#define PATIENCE_MS 60000
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

struct cluster {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	struct sluice_group *nodes[MOST_NODES];
	int count;
};

/*
 * The arguments are [NODES [DEVICE]]. A service core runs the software HCA, as a card runs itself.
 */
static inline void cluster_open(struct cluster *cluster, int argc, char **argv, void *memory,
				size_t bytes)
{
	char *rest = NULL;
	long count = argc > 1 ? strtol(argv[1], &rest, 10) : 6;

	if (argc > 3 || count < 2 || count > MOST_NODES || (rest != NULL && *rest != '\0'))
		errx(2, "usage: %s [NODES [DEVICE]], with 2 to %d nodes", argv[0], MOST_NODES);
	*cluster = (struct cluster){ .count = (int)count };
	CHECK(sluice_eal_init(1, argv, 1));
	CHECK(sluice_device_open(argc > 2 ? argv[2] : "soft,progress=service", &cluster->device));
	CHECK(sluice_device_await_link(cluster->device, 30000)); /* A card's link takes seconds. */
	CHECK(sluice_pd_create(cluster->device, &cluster->pd));
	if (memory != NULL)
		CHECK(sluice_mr_register(cluster->pd, memory, bytes, SLUICE_ACCESS_LOCAL_WRITE,
					 &cluster->mr));
	for (int i = 0; i < cluster->count; i++)
		CHECK(sluice_group_create(cluster->pd, NULL, &cluster->nodes[i]));
}

/* Gives each of two nodes a member, and connects them. */
static inline void cluster_link(struct cluster *cluster, int from, int to, uint32_t flags,
				struct sluice_qp **out, struct sluice_qp **in)
{
	struct sluice_endpoint of_out, of_in;

	CHECK(sluice_group_add_qp(cluster->nodes[from], NULL, flags, out));
	CHECK(sluice_group_add_qp(cluster->nodes[to], NULL, flags, in));
	CHECK(sluice_qp_endpoint(*out, &of_out) | sluice_qp_endpoint(*in, &of_in));
	CHECK(sluice_qp_connect(*out, &of_in, NULL) | sluice_qp_connect(*in, &of_out, NULL));
}

/* Sleeps until the node's next task has completed. */
static inline void cluster_await(struct cluster *cluster, int node)
{
	struct sluice_task_completion done;
	struct sluice_group_wait wait;

	for (int slept = 0, count; slept < PATIENCE_MS; slept++) {
		CHECK(count = sluice_group_poll(cluster->nodes[node], &done, 1));
		if (count > 0 && done.status != SLUICE_SUCCESS)
			errx(1, "node %d: %s", node, sluice_status_text(done.status));
		if (count > 0)
			return;
		usleep(1000);
	}
	CHECK(sluice_group_inspect(cluster->nodes[node], &wait));
	errx(1, "node %d is stuck: %s", node, wait.text);
}

static inline void cluster_close(struct cluster *cluster)
{
	for (int i = 0; i < cluster->count; i++)
		CHECK(sluice_group_destroy(cluster->nodes[i]));
	CHECK(sluice_mr_deregister(cluster->mr));
	CHECK(sluice_pd_destroy(cluster->pd));
	CHECK(sluice_device_close(cluster->device));
	CHECK(fflush(stdout));
}

#endif
