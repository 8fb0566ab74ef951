/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of groups share. Buffers are offsets in the memory of the fixture's end a. */
#ifndef SLUICE_TEST_CHANNEL_NODES_H
#define SLUICE_TEST_CHANNEL_NODES_H

#include "fixture.h"

#define RIG_PEERS 3

/* A group whose members are each connected to an ordinary QP. */
struct rig {
	struct fixture fixture;
	struct sluice_group *group;
	struct sluice_qp *members[RIG_PEERS];
	struct end peers[RIG_PEERS];
	uint8_t *memory;
};

extern const struct sluice_qp_params patient;

static inline bool device_is_local(void)
{
	return strncmp(fixture_spec(""), "soft", strlen("soft")) == 0;
}

int rig_group_setup(void **state);
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
#define RIG_RUN(name, tests) \
	cmocka_run_group_tests_name(name, tests, rig_group_setup, fixture_group_teardown)
/* Makes the group and its peers afresh. Either attr may be NULL. */
void rig_remake(struct rig *rig, const struct sluice_group_attr *group_attr,
		const struct sluice_qp_attr *qp_attr, uint32_t member_flags);
/* A peer sends the text, with its NUL, and gives no completion unless that fails. */
void peer_says(const struct rig *rig, unsigned int peer, const char *text);
/* The peer must have posted a receive at the start of its memory. */
void peer_hears(const struct rig *rig, unsigned int peer, const char *text);

/* Gives each group a new member, and connects the two. */
void link_groups(struct sluice_group *const groups[2], const uint32_t flags[2],
		 const struct sluice_qp_params *params, struct sluice_qp *qps[2]);
struct sluice_task *new_task(struct sluice_group *group);
/* These two give what the library does. */
int step_recv(const struct fixture *fixture, struct sluice_task *task, struct sluice_qp *qp,
	      size_t offset, uint32_t length);
int step_send(const struct fixture *fixture, struct sluice_task *task, struct sluice_qp *qp,
	      size_t offset, uint32_t length);
/* Receives at the offset, and sends the same bytes on. */
struct sluice_task *relay_task(const struct fixture *fixture, struct sluice_group *group,
			       struct sluice_qp *from, struct sluice_qp *to, size_t offset,
			       uint32_t length);

struct sluice_task_completion expect_task(const struct fixture *fixture, struct sluice_group *group,
					  uint64_t id, enum sluice_status status);
void expect_no_task(const struct fixture *fixture, struct sluice_group *group);
/* Until the group is seen to wait there. */
struct sluice_group_wait await_wait(const struct fixture *fixture, struct sluice_group *group,
				    uint64_t id, uint32_t step, uint32_t completed);

int test_asleep(void);
int test_failures(void);
int test_property(void);
int test_refusals(void);
int test_tasks(void);

#endif
