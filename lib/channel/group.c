/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying groups and their members. */
#include "group.h"

#include <stdlib.h>

#include <rte_bitops.h>

#define DEFAULT_DEPTH 256u

static int create_cq(const struct sluice_group *group, uint32_t depth, struct sluice_cq **cq)
{
	struct sluice_cq_attr attr = { .depth = depth,
				       .flags = SLUICE_CQ_SINGLE_THREADED,
				       .share = group->share };

	return sluice_cq_create(sluice_pd_device(group->pd), &attr, cq);
}

static int set_up(struct sluice_group *group, const struct sluice_group_attr *attr)
{
	int error = sluice_device_query(sluice_pd_device(group->pd), &group->device);

	if (error != 0)
		return error;
	if ((group->device.capabilities & SLUICE_CAP_CROSS_CHANNEL) == 0)
		return FAIL(EOPNOTSUPP,
			    "%s has no cross-channel operations: drive the QPs from the program",
			    group->device.name);
	if (check_bits("the group's flags", attr->flags, 0) != 0 ||
	    check_bits("the group's reserved field", attr->reserved, 0) != 0)
		return -EOPNOTSUPP;
	if (check_limit("the group's depth", attr->depth,
			group->device.max_send_depth / MASTER_WRS_PER_STEP) != 0)
		return -EINVAL;
	group->depth = attr->depth != 0 ? attr->depth : DEFAULT_DEPTH;
	group->share = attr->share;
	group->run_mask = rte_align32pow2(group->depth) - 1;
	group->runs = calloc(group->run_mask + 1, sizeof(*group->runs));
	group->master_wrs = calloc(group->depth, MASTER_WRS_PER_STEP * sizeof(*group->master_wrs));
	if (group->runs == NULL || group->master_wrs == NULL)
		return FAIL(ENOMEM, "no memory for a group: lower its depth");
	/* The master sends nothing, but only a connected QP runs its queue. */
	struct sluice_qp_attr master = {
		.flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_CROSS_CHANNEL,
		.send_depth = group->depth * MASTER_WRS_PER_STEP,
		.recv_depth = 1,
	};
	struct sluice_endpoint itself;

	error = create_cq(group, master.send_depth, &group->master_cq);
	master.send_cq = group->master_cq;
	if (error == 0)
		error = sluice_qp_create(group->pd, &master, &group->master);
	if (error == 0)
		error = sluice_qp_endpoint(group->master, &itself);
	return error != 0 ? error : sluice_qp_connect(group->master, &itself, NULL);
}

int sluice_group_create_sized(struct sluice_pd *pd, const struct sluice_group_attr *given,
			      size_t size, struct sluice_group **result)
{
	struct sluice_group_attr attr;

	if (pd == NULL || result == NULL)
		return FAIL_NULL("pd and group");
	int error = copy_attr_in("sluice_group_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	struct sluice_group *group = calloc(1, sizeof(*group));

	if (group == NULL)
		return FAIL(ENOMEM, "no memory for a group");
	group->pd = pd;
	error = set_up(group, &attr);
	if (error != 0) {
		sluice_group_destroy(group);
		return error;
	}
	*result = group;
	return 0;
}

static int release_member(struct member *member)
{
	int error = 0;

	if (member->sends.qp != NULL)
		class_qp_set_role(member->sends.qp, QP_ALONE);
	DESTROY_PART(error, sluice_qp_destroy, member->sends.qp);
	DESTROY_PART(error, sluice_cq_destroy, member->sends.cq);
	DESTROY_PART(error, sluice_cq_destroy, member->recvs.cq);
	return error;
}

static void free_member(struct member *member)
{
	free(member->sends.log);
	free(member->recvs.log);
	free(member);
}

int sluice_group_destroy(struct sluice_group *group)
{
	struct member *member;
	int error = 0;

	if (group == NULL)
		return 0;
	SLIST_FOREACH (member, &group->members, in_group) {
		if (member->sends.qp != NULL && class_qp_check_no_connection(member->sends.qp) != 0)
			return -EBUSY;
	}
	/* The master first, while all that its requests name still exists. */
	DESTROY_PART(error, sluice_qp_destroy, group->master);
	DESTROY_PART(error, sluice_cq_destroy, group->master_cq);
	while (error == 0 && (member = SLIST_FIRST(&group->members)) != NULL) {
		error = release_member(member);
		if (error == 0) {
			SLIST_REMOVE_HEAD(&group->members, in_group);
			free_member(member);
		}
	}
	if (error != 0)
		return error;
	for (struct sluice_task *task = LIST_FIRST(&group->tasks), *next; task != NULL;
	     task = next) {
		next = LIST_NEXT(task, in_group);
		task_free(task);
	}
	free(group->runs);
	free(group->master_wrs);
	free(group);
	return 0;
}

static int create_queue(const struct sluice_group *group, struct member_queue *queue,
			uint32_t *depth)
{
	if (*depth == 0)
		*depth = group->depth;
	queue->depth = *depth;
	queue->log_mask = rte_align32pow2(*depth) - 1;
	queue->log = calloc(queue->log_mask + 1, sizeof(*queue->log));
	if (queue->log == NULL)
		return FAIL(ENOMEM, "no memory for a member: lower its depths");
	return create_cq(group, *depth, &queue->cq);
}

static int create_member(const struct sluice_group *group, struct member *member,
			 struct sluice_qp_attr *attr, uint32_t flags)
{
	int error = create_queue(group, &member->sends, &attr->send_depth);

	if (error == 0)
		error = create_queue(group, &member->recvs, &attr->recv_depth);
	if (error != 0)
		return error;
	member->sends.managed = true;
	member->recvs.managed = (flags & SLUICE_MEMBER_EARLY_RECV) == 0;
	member->recvs.receives = true;
	attr->send_cq = member->sends.cq;
	attr->recv_cq = member->recvs.cq;
	attr->flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL | SLUICE_QP_CROSS_CHANNEL |
		      SLUICE_QP_MANAGED_SEND | (member->recvs.managed ? SLUICE_QP_MANAGED_RECV : 0);
	error = sluice_qp_create(group->pd, attr, &member->sends.qp);
	member->recvs.qp = member->sends.qp;
	return error;
}

static void watch(struct sluice_group *group, struct member_queue *queue)
{
	if (group->watched == NULL)
		group->watched = queue;
	queue->next = group->watched->next;
	group->watched->next = queue;
}

int sluice_group_add_qp_sized(struct sluice_group *group, const struct sluice_qp_attr *given,
			      size_t size, uint32_t flags, struct sluice_qp **qp)
{
	struct sluice_qp_attr attr;

	if (group == NULL || qp == NULL)
		return FAIL_NULL("group and qp");
	int error = copy_attr_in("sluice_qp_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	if (group->stopped)
		return FAIL_STOPPED();
	if (attr.send_cq != NULL || attr.recv_cq != NULL)
		return FAIL(EINVAL, "the group gives a member its CQs: leave send_cq and recv_cq "
				    "NULL, and poll the group");
	if (attr.srq != NULL)
		return FAIL(EINVAL, "a member's receives are steps of tasks: leave srq NULL");
	if (attr.transport != SLUICE_TRANSPORT_RC)
		return FAIL(EOPNOTSUPP, "a member must be reliable: use SLUICE_TRANSPORT_RC");
	if ((attr.flags & ~(SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL)) != 0)
		return FAIL(EOPNOTSUPP, "the group chooses a member's QP flags: clear %#x",
			    attr.flags);
	if (check_limit("send_depth", attr.send_depth, group->device.max_send_depth) != 0 ||
	    check_limit("recv_depth", attr.recv_depth, group->device.max_recv_depth) != 0)
		return -EINVAL;
	if (check_bits("the member's flags", flags, SLUICE_MEMBER_EARLY_RECV) != 0)
		return -EOPNOTSUPP;
	struct member *member = calloc(1, sizeof(*member));

	if (member == NULL)
		return FAIL(ENOMEM, "no memory for a member");
	error = create_member(group, member, &attr, flags);
	if (error != 0) {
		release_member(member);
		free_member(member);
		return error;
	}
	class_qp_set_role(member->sends.qp, QP_MEMBER);
	SLIST_INSERT_HEAD(&group->members, member, in_group);
	watch(group, &member->sends);
	watch(group, &member->recvs);
	*qp = member->sends.qp;
	return 0;
}
