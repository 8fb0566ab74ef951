/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions and windows. */
#include "ibverbs.h"

/* These are hints, which a device may pass over. */
#define HINTS (IBV_ACCESS_OPTIONAL_RANGE | IBV_ACCESS_HUGETLB)
#define REMOTE_CHANGES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static const struct {
	unsigned int access;
	uint32_t right;
} rights_table[] = {
	{ IBV_ACCESS_LOCAL_WRITE, SLUICE_ACCESS_LOCAL_WRITE },
	{ IBV_ACCESS_REMOTE_WRITE, SLUICE_ACCESS_REMOTE_WRITE },
	{ IBV_ACCESS_REMOTE_READ, SLUICE_ACCESS_REMOTE_READ },
	{ IBV_ACCESS_REMOTE_ATOMIC, SLUICE_ACCESS_REMOTE_ATOMIC },
	{ IBV_ACCESS_MW_BIND, SLUICE_ACCESS_WINDOW_BIND },
#ifdef HAVE_IBV_WR_FLUSH
	{ IBV_ACCESS_FLUSH_GLOBAL, SLUICE_ACCESS_FLUSH_VISIBILITY },
	{ IBV_ACCESS_FLUSH_PERSISTENT, SLUICE_ACCESS_FLUSH_PERSISTENCE },
#endif
};

bool verbs_rights(unsigned int access, uint32_t *rights)
{
	*rights = 0;
	for (size_t i = 0; i < RTE_DIM(rights_table); i++) {
		if ((access & rights_table[i].access) != 0)
			*rights |= rights_table[i].right;
		access &= ~rights_table[i].access;
	}
	return (access & ~HINTS) == 0;
}

unsigned int verbs_access(uint32_t rights)
{
	unsigned int access = 0;

	for (size_t i = 0; i < RTE_DIM(rights_table); i++) {
		if ((rights & rights_table[i].right) != 0)
			access |= rights_table[i].access;
	}
	return access;
}

static int read_access(unsigned int access, uint32_t *rights)
{
	if (!verbs_rights(access & ~IBV_ACCESS_ZERO_BASED, rights))
		return REFUSE(EOPNOTSUPP, "a region cannot have the access flags %#x", access);
	if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0)
		*rights |= SLUICE_ACCESS_RELAXED_ORDERING;
	if ((access & REMOTE_CHANGES) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0)
		return REFUSE(EINVAL, "a region that a peer may change needs LOCAL_WRITE too");
	return 0;
}

/* Registers what the region's other fields describe. */
static int take_keys(struct verbs_mr *mr)
{
	uint64_t iova = (mr->access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : mr->iova;
	uint32_t rights;
	int error = read_access(mr->access, &rights);

	if (error == 0)
		error = sluice_mr_register_at(TO(pd, mr->ibv.pd)->pd, mr->ibv.addr, mr->ibv.length,
					      iova, rights, &mr->mr);
	/* A verbs program has no way to lend a thread. */
	if (error == 0 && (rights & SLUICE_ACCESS_FLUSH_PERSISTENCE) != 0) {
		error = sluice_mr_start_sync_thread(mr->mr);
		if (error != 0)
			sluice_mr_deregister(mr->mr);
	}
	if (error != 0)
		return error;
	mr->ibv.lkey = sluice_mr_lkey(mr->mr);
	mr->ibv.rkey = sluice_mr_rkey(mr->mr);
	return 0;
}

static int release_mr(void *handle)
{
	return sluice_mr_deregister(TO(mr, handle)->mr);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return verbs_destroy(&TO(mr, mr)->object);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
				unsigned int access)
{
	CONTROL(pd->context, verbs_null(EIO));
	struct verbs_mr *mr = malloc(sizeof(*mr));

	if (mr == NULL)
		return NULL;
	*mr = (struct verbs_mr){
		.ibv = { .context = pd->context, .pd = pd, .addr = address, .length = length },
		.iova = iova,
		.access = access,
	};
	int error = take_keys(mr);

	if (error != 0)
		return verbs_discard(mr, error);
	mr->object.pd = &mr->ibv.pd;
	return verbs_adopt(pd->context, &mr->object, mr, release_mr);
}

struct ibv_mr *(ibv_reg_mr_iova)(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
				 int access)
{
	return ibv_reg_mr_iova2(pd, address, length, iova, access);
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *address, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, address, length, (uintptr_t)address, access);
}

int ibv_rereg_mr(struct ibv_mr *ibv, int flags, struct ibv_pd *pd, void *address, size_t length,
		 int access)
{
	CONTROL(ibv->context, verbs_minus_one(EIO));
	struct verbs_mr *mr = TO(mr, ibv);
	struct verbs_mr changed = { .ibv = *ibv, .iova = mr->iova, .access = mr->access };

	/* Linux keeps the keys when only a peer's rights change, and programs count on it. */
	if (flags == IBV_REREG_MR_CHANGE_ACCESS &&
	    ((access ^ mr->access) & ~(REMOTE_CHANGES | IBV_ACCESS_REMOTE_READ)) == 0 &&
	    (runtime_of(ibv->context)->attr.capabilities & SLUICE_CAP_SOFTWARE) != 0) {
		uint32_t rights;

		if (verbs_error(read_access(access, &rights)) != 0 ||
		    verbs_error(sluice_mr_set_access(mr->mr, rights)) != 0)
			return IBV_REREG_MR_ERR_INPUT;
		mr->access = access;
		return 0;
	}
	/* Otherwise it gets new keys, as verbs allows. After a failure the old ones work. */
	if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
		changed.ibv.addr = address;
		changed.ibv.length = length;
		changed.iova = (uintptr_t)address;
	}
	if ((flags & IBV_REREG_MR_CHANGE_PD) != 0)
		changed.ibv.pd = pd;
	if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0)
		changed.access = access;
	bool is_valid = flags != 0 && (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) == 0 &&
			changed.ibv.pd != NULL && changed.ibv.pd->context == ibv->context;

	if (verbs_error(is_valid ? take_keys(&changed) : EINVAL) != 0)
		return IBV_REREG_MR_ERR_INPUT;
	if (verbs_error(sluice_mr_deregister(mr->mr)) != 0) {
		sluice_mr_deregister(changed.mr);
		return IBV_REREG_MR_ERR_CMD;
	}
	mr->ibv = changed.ibv;
	mr->mr = changed.mr;
	mr->iova = changed.iova;
	mr->access = changed.access;
	return 0;
}

static int release_mw(void *handle)
{
	return sluice_mw_destroy(TO(mw, handle)->mw);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return verbs_destroy(&TO(mw, mw)->object);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	CONTROL(pd->context, verbs_null(EIO));
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return verbs_null(EINVAL);
	enum sluice_window_type kind =
		type == IBV_MW_TYPE_1 ? SLUICE_WINDOW_TYPE_1 : SLUICE_WINDOW_TYPE_2;
	struct verbs_mw *mw = calloc(1, sizeof(*mw));
	int error = mw != NULL ? sluice_mw_create(TO(pd, pd)->pd, kind, &mw->mw) : ENOMEM;

	if (error != 0)
		return verbs_discard(mw, error);
	mw->ibv = (struct ibv_mw){
		.context = pd->context, .pd = pd, .rkey = sluice_mw_rkey(mw->mw), .type = type
	};
	mw->object.pd = &mw->ibv.pd;
	return verbs_adopt(pd->context, &mw->object, mw, release_mw);
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad;
	struct ibv_send_wr request = { .wr_id = bind->wr_id,
				       .opcode = IBV_WR_BIND_MW,
				       .send_flags = bind->send_flags,
				       .bind_mw = { mw, sluice_rkey_next(mw->rkey),
						    bind->bind_info } };
	int error = ibv_post_send(qp, &request, &bad);

	if (error == 0)
		mw->rkey = request.bind_mw.rkey;
	return error;
}

void verbs_memory_ops(struct verbs_context *ops)
{
	ops->context.ops.alloc_mw = alloc_mw;
	ops->context.ops.bind_mw = bind_mw;
	ops->context.ops.dealloc_mw = dealloc_mw;
}
