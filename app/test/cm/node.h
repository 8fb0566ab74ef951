/* SPDX-License-Identifier: BSD-3-Clause */
/* Two software HCAs on one link, each of which may have a connection manager. Helpers assert. */
#ifndef SLUICE_TEST_CM_NODE_H
#define SLUICE_TEST_CM_NODE_H

#include "fixture.h"

#define PORT 7174
#define NEAR_IP "192.0.2.1"
#define FAR_IP "192.0.2.2"

struct node {
	struct fixture fixture;
	struct sluice_cm *cm;
	struct sluice_neigh *neigh; /* if it has a table and no manager */
	bool is_paused;             /* nothing of it is polled */
};

extern struct node near, far;

/* Their MACs end in 1 and 2. */
void nodes_open(const char *near_arguments, const char *far_arguments);
/* On a local link instead, where each start has a new MAC. */
void nodes_join(const char *near_arguments, const char *far_arguments);
void node_join(struct node *node, const char *arguments);
/* Does nothing to a node that is closed. */
void node_close(struct node *node);
int nodes_close(void **state);
/* Destroys the managers, the tables and the ends, and lets the link fall quiet. */
int nodes_clear(void **state);
/* One round of a wait, in which both nodes work. It takes no event. */
void nodes_step(uint64_t started_ms);
void nodes_idle(unsigned int milliseconds);
/* Moves the clock on, in steps at which the nodes work. */
void nodes_skip(unsigned int milliseconds);

struct sluice_gid gid_of(const char *address);
struct sluice_cm_event next_event(struct node *node);
struct sluice_cm_event expect_event(struct node *node, enum sluice_cm_event_type type, int status);
void expect_no_event(struct node *node);

/* One end of a connection. */
struct side {
	struct node *node;
	struct end end;
	struct sluice_connection *connection;
	struct sluice_cm_event event; /* its ESTABLISHED, or before that its REQUEST */
};

void side_connect(struct side *side, struct node *node, const char *address,
		  const struct sluice_cm_params *params);
void side_replace_qp(struct side *side, struct sluice_qp_attr attr);
void side_take_request(struct side *side, struct node *node);
void side_accept(struct side *side, const struct sluice_cm_params *params);
void sides_establish(struct side *client, struct side *server);
void side_release(struct side *side);
struct sluice_qp_params side_params(const struct side *side);
/* Does one operation of several packets on the other side's memory, and gives its status. */
enum sluice_status side_operate(struct side *from, struct side *to, enum sluice_opcode opcode);

int test_frames(void);
int test_neighbours(void);
int test_connections(void);
int test_arguments(void);
int test_protocol(void);
int test_replay(void);
int test_faults(void);
int test_absences(void);
int test_crowds(void);
int test_membership(void);

#endif
