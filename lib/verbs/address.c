/* SPDX-License-Identifier: BSD-3-Clause */
/* Paths to peers, address handles and multicast groups. */
#include <unistd.h>

#include "ibverbs.h"

#define RESOLVE_STEP_MICROSECONDS 200

/* The neighbour table has its own deadline. */
static int ask_for_mac(struct runtime *runtime, struct sluice_ah_attr *path)
{
	for (;;) {
		pthread_mutex_lock(&runtime->cm_lock);
		runtime_poll_cm(runtime);
		int error = sluice_neigh_resolve(sluice_cm_neigh(runtime->cm), path->address_index,
						 &path->gid, path->mac);

		pthread_mutex_unlock(&runtime->cm_lock);
		if (error != -EINPROGRESS)
			return error == -EHOSTUNREACH ? ETIMEDOUT : -error;
		usleep(RESOLVE_STEP_MICROSECONDS);
	}
}

int verbs_find_path(struct runtime *runtime, const struct ibv_ah_attr *attr,
		    struct sluice_ah_attr *path)
{
	struct sluice_gid source;

	*path = (struct sluice_ah_attr){ .traffic_class = attr->grh.traffic_class,
					 .service_level = attr->sl & MAX_SERVICE_LEVEL,
					 .hop_limit = attr->grh.hop_limit,
					 .address_index = attr->grh.sgid_index,
					 .flow_label = attr->grh.flow_label & MAX_FLOW_LABEL };
	memcpy(&path->gid, &attr->grh.dgid, sizeof(path->gid));
	if (attr->port_num != VERBS_PORT)
		return REFUSE(EINVAL, "give the address port_num 1, not %u", attr->port_num);
	/* RoCE has no LIDs, but many programs were written for a network that has nothing else. */
	if (!attr->is_global) {
		struct directory_entry entry;

		LOCKED(&runtime->cm_lock);
		if (!directory_find(&runtime->directory, DIRECTORY_LIDS, attr->dlid, &entry))
			return REFUSE(EINVAL, "no process has LID %#x: name the peer by its GID",
				      attr->dlid);
		*path = (struct sluice_ah_attr){ .gid = entry.member,
						 .service_level = path->service_level,
						 .address_index = LOCAL_LINK_IPV4_INDEX };
	}
	if (sluice_address_gid(runtime->device, path->address_index, &source) != 0)
		return REFUSE(ENODATA, "GID index %u is empty: see ibv_devinfo -v",
			      path->address_index);
	if (gid_is_group(&path->gid))
		return 0;
	if (runtime->lid != 0 && sluice_local_mac(runtime->device, &path->gid, path->mac) != 0)
		return REFUSE(ENETUNREACH, "that GID is not on the local link: run the peer "
					   "under sluice-run, or give --port");
	return runtime->lid != 0 ? 0 : ask_for_mac(runtime, path);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan)
{
	CONTROL(context, -verbs_error(EIO));
	struct runtime *runtime = runtime_of(context);
	struct sluice_address_attr source;
	struct sluice_ah_attr path;
	int error = verbs_find_path(runtime, attr, &path);

	if (error == 0)
		error = sluice_address_query(runtime->device, path.address_index, &source);
	if (error != 0)
		return -verbs_error(error);
	memcpy(mac, path.mac, sizeof(path.mac));
	if (vlan != NULL)
		*vlan = source.vlan != 0 ? source.vlan : UINT16_MAX;
	return 0;
}

static int release_ah(void *handle)
{
	return sluice_ah_destroy(TO(ah, handle)->ah);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return verbs_destroy(&TO(ah, ah)->object);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	CONTROL(pd->context, verbs_null(EIO));
	struct sluice_ah_attr path;
	struct verbs_ah *ah = calloc(1, sizeof(*ah));
	int error = ah != NULL ? verbs_find_path(runtime_of(pd->context), attr, &path) : ENOMEM;

	if (error == 0)
		error = sluice_ah_create(TO(pd, pd)->pd, &path, &ah->ah);
	if (error != 0)
		return verbs_discard(ah, error);
	ah->ibv = (struct ibv_ah){ .context = pd->context, .pd = pd };
	ah->object.pd = &ah->ibv.pd;
	return verbs_adopt(pd->context, &ah->object, ah, release_ah);
}

/* A completion in verbs does not say which IP version came, so try both. */
static int find_receiver(const struct runtime *runtime, const struct ibv_grh *bytes,
			 struct sluice_grh *grh)
{
	static const uint32_t versions[] = { 0, SLUICE_COMPLETION_IPV4 };
	const uint8_t first_bytes[] = { ((const uint8_t *)bytes)[0] >> 4 == 6,
					((const uint8_t *)bytes)[SLUICE_GRH_BYTES / 2] == 0x45 };
	int index = -1;

	for (size_t i = 0; i < RTE_DIM(versions) && index < 0; i++) {
		if (!first_bytes[i])
			continue;
		sluice_grh_parse(bytes, SLUICE_COMPLETION_GRH | versions[i], grh);
		index = gid_find_index(runtime->device, &grh->destination,
				       !gid_is_group(&grh->destination));
	}
	return index;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *bytes, struct ibv_ah_attr *attr)
{
	CONTROL(context, verbs_minus_one(EIO));
	struct sluice_grh grh;
	int index = (wc->wc_flags & IBV_WC_GRH) != 0 && bytes != NULL
			    ? find_receiver(runtime_of(context), bytes, &grh)
			    : -1;

	if (index < 0)
		return verbs_minus_one(EINVAL);
	*attr = (struct ibv_ah_attr){ .grh = { .flow_label = grh.flow_label,
					       .sgid_index = index,
					       .hop_limit = UINT8_MAX,
					       .traffic_class = grh.traffic_class },
				      .is_global = 1,
				      .port_num = port };
	memcpy(&attr->grh.dgid, &grh.source, sizeof(grh.source));
	return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
				     uint8_t port)
{
	struct ibv_ah_attr attr;

	return ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr) == 0
		       ? ibv_create_ah(pd, &attr)
		       : NULL;
}

/* With verbs_lock. */
static struct verbs_group *find_group(const struct verbs_qp *qp, const union ibv_gid *gid)
{
	struct verbs_group *each;

	LIST_FOREACH (each, &qp->groups, link) {
		if (memcmp(&each->gid, gid, sizeof(*gid)) == 0)
			break;
	}
	return each;
}

int ibv_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	CONTROL(ibv->context, verbs_error(EIO));
	struct verbs_qp *qp = TO(qp, ibv);
	struct verbs_group *group = malloc(sizeof(*group));
	int error = group != NULL ? sluice_multicast_attach(qp->qp, (const struct sluice_gid *)gid)
				  : ENOMEM;

	LOCKED(&verbs_lock);
	if (error == 0 && find_group(qp, gid) == NULL) {
		group->gid = *gid;
		LIST_INSERT_HEAD(&qp->groups, group, link);
	} else {
		free(group);
	}
	return verbs_error(error);
}

int ibv_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	CONTROL(ibv->context, 0);
	struct verbs_qp *qp = TO(qp, ibv);
	int error = sluice_multicast_detach(qp->qp, (const struct sluice_gid *)gid);

	LOCKED(&verbs_lock);
	struct verbs_group *group = error == 0 ? find_group(qp, gid) : NULL;

	if (group != NULL)
		LIST_REMOVE(group, link);
	free(group);
	return verbs_error(error == -ENOENT ? -EINVAL : error);
}
