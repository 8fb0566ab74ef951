/* SPDX-License-Identifier: BSD-3-Clause */
/* Paths to peers, address handles and multicast groups. */
#include <netinet/in.h>
#include <unistd.h>

#include "face.h"

#define RESOLVE_STEP_MICROSECONDS 200
#define FLOW_LABEL_MASK 0xfffffu

static int find_address(const struct engine *engine, const struct sluice_gid *wanted, bool exactly)
{
	struct sluice_gid gid;

	for (uint32_t index = 0; index < engine->attr.max_addresses; index++) {
		if (sluice_address_gid(engine->device, index, &gid) == 0 &&
		    (exactly ? memcmp(&gid, wanted, sizeof(gid)) == 0
			     : gid_is_ipv4(&gid) == gid_is_ipv4(wanted)))
			return (int)index;
	}
	return -1;
}

int face_address_like(const struct engine *engine, const struct sluice_gid *gid)
{
	return find_address(engine, gid, false);
}

int face_address_index(const struct engine *engine, const struct sluice_gid *gid)
{
	return find_address(engine, gid, true);
}

/* The neighbour table has its own deadline. */
static int ask_for_mac(struct engine *engine, struct sluice_ah_attr *path)
{
	for (;;) {
		pthread_mutex_lock(&engine->cm_lock);
		cma_work(engine);
		int error = sluice_neigh_resolve(sluice_cm_neigh(engine->cm), path->address_index,
						 &path->gid, path->mac);

		pthread_mutex_unlock(&engine->cm_lock);
		if (error != -EINPROGRESS)
			return error == -EHOSTUNREACH ? ETIMEDOUT : -error;
		usleep(RESOLVE_STEP_MICROSECONDS);
	}
}

/* RoCE has no LIDs, but many programs were written for a network that has nothing else. */
static bool find_lid(struct engine *engine, uint16_t lid, struct sluice_ah_attr *path)
{
	struct directory_entry entry;

	pthread_mutex_lock(&engine->cm_lock);
	bool found = directory_find(&engine->directory, DIRECTORY_LIDS, lid, &entry);

	pthread_mutex_unlock(&engine->cm_lock);
	if (found)
		*path = (struct sluice_ah_attr){ .gid = entry.member,
						 .address_index = ENGINE_LOCAL_ADDRESS };
	return found;
}

int face_find_path(struct engine *engine, const struct ibv_ah_attr *attr,
		   struct sluice_ah_attr *path)
{
	struct sluice_gid source;

	*path = (struct sluice_ah_attr){ .traffic_class = attr->grh.traffic_class,
					 .hop_limit = attr->grh.hop_limit,
					 .address_index = attr->grh.sgid_index,
					 .flow_label = attr->grh.flow_label & FLOW_LABEL_MASK };
	memcpy(&path->gid, &attr->grh.dgid, sizeof(path->gid));
	if (attr->port_num != FACE_PORT)
		return FACE_REFUSE(EINVAL, "give the address port_num 1, not %u", attr->port_num);
	if (!attr->is_global && !find_lid(engine, attr->dlid, path))
		return FACE_REFUSE(EINVAL, "no process has LID %#x: name the peer by its GID",
				   attr->dlid);
	if (sluice_address_gid(engine->device, path->address_index, &source) != 0)
		return FACE_REFUSE(ENODATA, "GID index %u is empty: see ibv_devinfo -v",
				   path->address_index);
	if (gid_is_group(&path->gid))
		return 0;
	if (engine->lid != 0 && sluice_local_mac(engine->device, &path->gid, path->mac) != 0)
		return FACE_REFUSE(ENETUNREACH, "that GID is not on the local link: run the peer "
						"under sluice-run, or give --port");
	if (engine->lid != 0)
		return 0;
	return ask_for_mac(engine, path);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan)
{
	CONTROL(context, -face_error(EIO));
	struct engine *engine = face_engine(context);
	struct sluice_address_attr source;
	struct sluice_ah_attr path;
	int error = face_find_path(engine, attr, &path);

	if (error == 0)
		error = sluice_address_query(engine->device, path.address_index, &source);
	if (error != 0)
		return -face_error(error);
	memcpy(mac, path.mac, sizeof(path.mac));
	if (vlan != NULL)
		*vlan = source.vlan != 0 ? source.vlan : UINT16_MAX;
	return 0;
}

static int destroy_ah(void *handle)
{
	struct face_ah *ah = handle;

	CONTROL(ah->ibv.context, 0);
	sluice_ah_destroy(ah->ah);
	return face_free(ah->ibv.context, &ah->object);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return destroy_ah(ah);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	CONTROL(pd->context, face_null(EIO));
	struct sluice_ah_attr path;
	struct face_ah *ah = calloc(1, sizeof(*ah));
	int error = ah != NULL ? face_find_path(face_engine(pd->context), attr, &path) : ENOMEM;

	if (error == 0)
		error = sluice_ah_create(FACE(pd, pd)->pd, &path, &ah->ah);
	if (error != 0)
		return face_discard(ah, error);
	ah->ibv = (struct ibv_ah){ .context = pd->context, .pd = pd };
	ah->object.pd = &ah->ibv.pd;
	face_adopt(pd->context, &ah->object, ah, destroy_ah);
	return &ah->ibv;
}

/* A completion in verbs does not say which IP version came, so try both. */
static int find_receiver(const struct engine *engine, const struct ibv_grh *bytes,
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
		index = find_address(engine, &grh->destination, !gid_is_group(&grh->destination));
	}
	return index;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *bytes, struct ibv_ah_attr *attr)
{
	CONTROL(context, face_minus_one(EIO));
	struct sluice_grh grh;
	int index = (wc->wc_flags & IBV_WC_GRH) != 0 && bytes != NULL
			    ? find_receiver(face_engine(context), bytes, &grh)
			    : -1;

	if (index < 0)
		return face_minus_one(EINVAL);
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

/* With face_lock(). */
static struct face_group *find_group(const struct face_qp *qp, const union ibv_gid *gid)
{
	struct face_group *each;

	LIST_FOREACH (each, &qp->groups, link) {
		if (memcmp(&each->gid, gid, sizeof(*gid)) == 0)
			break;
	}
	return each;
}

int ibv_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	CONTROL(ibv->context, face_error(EIO));
	struct face_qp *qp = FACE(qp, ibv);
	struct face_group *group = malloc(sizeof(*group));
	int error = group != NULL ? sluice_multicast_attach(qp->qp, (const struct sluice_gid *)gid)
				  : ENOMEM;

	face_lock();
	if (error == 0 && find_group(qp, gid) == NULL) {
		group->gid = *gid;
		LIST_INSERT_HEAD(&qp->groups, group, link);
	} else {
		free(group);
	}
	face_unlock();
	return face_error(error);
}

int ibv_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid __rte_unused)
{
	CONTROL(ibv->context, 0);
	struct face_qp *qp = FACE(qp, ibv);
	int error = sluice_multicast_detach(qp->qp, (const struct sluice_gid *)gid);

	face_lock();
	struct face_group *group = error == 0 ? find_group(qp, gid) : NULL;

	if (group != NULL)
		LIST_REMOVE(group, link);
	face_unlock();
	free(group);
	return face_error(error == -ENOENT ? -EINVAL : error);
}
