/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast groups. In RoCE a group's GID is its IP address, so joining asks nobody. */
#include "cma.h"

#define REQUIRED_MASK RDMA_CM_JOIN_MC_ATTR_ADDRESS

static struct cma_group *find_group(const struct cma_id *id, const void *gid)
{
	struct cma_group *each;

	LIST_FOREACH (each, &id->groups, link) {
		if (gid_equal(&each->gid, gid))
			break;
	}
	return each;
}

static int join(struct cma_id *id, const struct sockaddr *address, bool receives, void *context)
{
	struct sluice_gid gid;
	uint16_t port;

	CMA_CONTROL(id, EIO);
	if (!cma_read_address(address, &gid, &port) || !gid_is_group(&gid) ||
	    !cma_is_datagram(id) || id->rdma.verbs == NULL || id->state == CMA_RETIRED)
		return EINVAL;
	int index = gid_find_index(id->runtime->device, &gid, false);

	if (index < 0 || find_group(id, &gid) != NULL)
		return index < 0 ? EADDRNOTAVAIL : EADDRINUSE;
	struct cma_group *group = cma_reserve_event(id->runtime) ? malloc(sizeof(*group)) : NULL;

	if (group == NULL)
		return ENOMEM;
	*group = (struct cma_group){ .gid = gid, .receives = receives };
	LIST_INSERT_HEAD(&id->groups, group, link);
	struct rdma_cm_event event = { .id = &id->rdma,
				       .event = RDMA_CM_EVENT_MULTICAST_JOIN,
				       .param.ud = { .private_data = context,
						     .ah_attr = cma_ah_attr(id, &gid),
						     .qp_num = SLUICE_MULTICAST_QPN,
						     .qkey = RDMA_UDP_QKEY } };

	if (gid_is_ipv4(&gid) !=
	    gid_is_ipv4((const struct sluice_gid *)&id->rdma.route.addr.addr.ibaddr.sgid))
		event.param.ud.ah_attr.grh.sgid_index = index;
	cma_raise(id, &event);
	return 0;
}

int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *address, void *context)
{
	return cma_finish(cma_id(id), join(cma_id(id), address, true, context));
}

int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *attr,
			   void *context)
{
	uint32_t flags = (attr->comp_mask & RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) != 0
				 ? attr->join_flags
				 : RDMA_MC_JOIN_FLAG_FULLMEMBER;

	if (attr->comp_mask >= RDMA_CM_JOIN_MC_ATTR_RESERVED || flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return verbs_minus_one(EOPNOTSUPP);
	if ((attr->comp_mask & REQUIRED_MASK) == 0)
		return verbs_minus_one(EINVAL);
	return cma_finish(cma_id(id), join(cma_id(id), attr->addr,
					   flags == RDMA_MC_JOIN_FLAG_FULLMEMBER, context));
}

int cma_attach_group(struct cma_id *id, const union ibv_gid *gid)
{
	const struct cma_group *group = find_group(id, gid);

	return group != NULL && group->receives && id->rdma.qp != NULL
		       ? ibv_attach_mcast(id->rdma.qp, gid, 0)
		       : 0;
}

static void detach(const struct cma_id *id, const struct cma_group *group)
{
	union ibv_gid gid;

	memcpy(&gid, &group->gid, sizeof(gid));
	if (id->rdma.qp != NULL && group->receives)
		ibv_detach_mcast(id->rdma.qp, &gid, 0);
}

int rdma_leave_multicast(struct rdma_cm_id *rdma, struct sockaddr *address)
{
	struct cma_id *id = cma_id(rdma);
	struct sluice_gid gid;
	uint16_t port;

	CMA_CONTROL(id, verbs_minus_one(EIO));
	struct cma_group *group =
		cma_read_address(address, &gid, &port) ? find_group(id, &gid) : NULL;

	if (group == NULL)
		return verbs_minus_one(EADDRNOTAVAIL);
	detach(id, group);
	LIST_REMOVE(group, link);
	free(group);
	return 0;
}

void cma_detach_groups(struct cma_id *id)
{
	const struct cma_group *each;

	LIST_FOREACH (each, &id->groups, link)
		detach(id, each);
}

void cma_forget_groups(struct cma_id *id)
{
	for (struct cma_group *next, *each = LIST_FIRST(&id->groups); each != NULL; each = next) {
		next = LIST_NEXT(each, link);
		free(each);
	}
	LIST_INIT(&id->groups);
}
