/* SPDX-License-Identifier: BSD-3-Clause */
/* Which QPs are in which multicast groups. */
#include <stdlib.h>

#include "class.h"

/* Also counts the group's members. */
static struct membership *find(const struct sluice_qp *qp, const struct sluice_gid *group,
			       uint32_t *members)
{
	struct membership *found = NULL;
	struct membership *membership;

	*members = 0;
	LIST_FOREACH (membership, &qp->pd->device->memberships, link) {
		if (!gid_equal(&membership->group, group))
			continue;
		++*members;
		if (membership->qp == qp)
			found = membership;
	}
	return found;
}

static void count_group(struct sluice_device *device, int change)
{
	device->multicast_groups += change;
	__atomic_fetch_add(&device->multicast_changes, 1, __ATOMIC_RELAXED);
	device->ops->multicast_groups_changed(device);
}

int sluice_multicast_attach(struct sluice_qp *qp, const struct sluice_gid *group)
{
	if (qp == NULL || group == NULL)
		return FAIL_NULL("qp and group");
	struct sluice_device *device = qp->pd->device;
	struct membership given = { .qp = qp, .group = *group };
	char text[SLUICE_GID_TEXT_BYTES];
	uint32_t members;

	LOCKED(&device->lock);
	if (CLASS_NEED(device, true, SLUICE_CAP_MULTICAST) != 0)
		return -EOPNOTSUPP;
	if (qp->attr.transport != SLUICE_TRANSPORT_UD || (qp->attr.flags & SLUICE_QP_GSI) != 0)
		return FAIL(EINVAL, "this QP cannot be in a group: attach a UD QP other than QP 1");
	if (!gid_group_mac(group, given.mac))
		return FAIL(EINVAL, "%s is not a group: give an address in 224.0.0.0/4 or ff00::/8",
			    sluice_gid_format(group, text));
	if (find(qp, group, &members) != NULL)
		return 0;
	if (members == 0 && device->multicast_groups >= device->attr.max_multicast_groups)
		return FAIL(ENOSPC, "%s is in all the %u groups that it can be: leave one first",
			    device->attr.name, device->multicast_groups);
	if (members >= device->attr.max_multicast_members)
		return FAIL(ENOSPC,
			    "the group has all the %u members that it can: detach one first",
			    members);
	struct membership *membership = malloc(sizeof(*membership));

	if (membership == NULL)
		return FAIL(ENOMEM, "no memory for a member of a group");
	int error = device->ops->multicast_set(qp, group, true);

	if (error != 0) {
		free(membership);
		return error;
	}
	*membership = given;
	LIST_INSERT_HEAD(&device->memberships, membership, link);
	qp->memberships++;
	if (members == 0)
		count_group(device, 1);
	return 0;
}

int sluice_multicast_detach(struct sluice_qp *qp, const struct sluice_gid *group)
{
	if (qp == NULL || group == NULL)
		return FAIL_NULL("qp and group");
	struct sluice_device *device = qp->pd->device;
	char text[SLUICE_GID_TEXT_BYTES];
	uint32_t members;

	LOCKED(&device->lock);
	struct membership *membership = find(qp, group, &members);

	if (membership == NULL)
		return FAIL(ENOENT, "QP %#x is not in %s: detach only what was attached",
			    qp->number, sluice_gid_format(group, text));
	int error = device->ops->multicast_set(qp, group, false);

	if (error != 0)
		return error;
	LIST_REMOVE(membership, link);
	free(membership);
	qp->memberships--;
	if (members == 1)
		count_group(device, -1);
	return 0;
}

void class_each_group(struct sluice_device *device,
		      void (*visit)(void *context, const struct sluice_gid *group), void *context)
{
	const struct membership *membership;

	LOCKED(&device->lock);
	LIST_FOREACH (membership, &device->memberships, link)
		visit(context, &membership->group);
}
