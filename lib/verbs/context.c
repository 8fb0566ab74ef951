/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of devices, which has one, and contexts. */
#include "ibverbs.h"

/* Vendors' libraries look just past a device, and take it for theirs if their address is there. */
static struct {
	struct ibv_device ibv;
	void *no_vendor[32];
} the_device = { .ibv = { .node_type = IBV_NODE_CA,
			  .transport_type = IBV_TRANSPORT_IB,
			  .name = "sluice0",
			  .dev_name = "sluice0",
			  .dev_path = "/sys/class/infiniband_verbs/sluice0",
			  .ibdev_path = "/sys/class/infiniband/sluice0" } };

struct ibv_device *verbs_device(void)
{
	return &the_device.ibv;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = calloc(2, sizeof(struct ibv_device *));

	if (count != NULL)
		*count = list != NULL;
	if (list != NULL)
		list[0] = &the_device.ibv;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free((void *)list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

/* It is the kernel's number for the device, and this is how verbs says that there is none. */
int ibv_get_device_index(struct ibv_device *device __rte_unused)
{
	return -1;
}

__be64 ibv_get_device_guid(struct ibv_device *device __rte_unused)
{
	CONTROL_SCOPE;
	const struct runtime *runtime = runtime_get();

	return runtime != NULL ? guid_of_mac(runtime->attr.mac) : 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	CONTROL_SCOPE;
	struct runtime *runtime = device == &the_device.ibv ? runtime_get() : verbs_null(ENODEV);
	struct device_context *context = runtime != NULL ? calloc(1, sizeof(*context)) : NULL;

	if (context == NULL)
		return NULL;
	int error = event_queue_open(&context->events);

	if (error != 0)
		return verbs_discard(context, error);
	struct verbs_context *verbs = &context->verbs;

	context->runtime = runtime;
	TAILQ_INIT(&context->objects);
	verbs->sz = sizeof(*verbs);
	verbs->context =
		(struct ibv_context){ .device = device,
				      .cmd_fd = context->events.fd, /* to dup() for an import */
				      .async_fd = context->events.fd,
				      .num_comp_vectors = 1,
				      .mutex = PTHREAD_MUTEX_INITIALIZER,
				      .abi_compat = __VERBS_ABI_IS_EXTENDED };
	/* For an operation that stays NULL, verbs.h itself gives EOPNOTSUPP. */
	verbs_query_ops(verbs);
	verbs_memory_ops(verbs);
	verbs_domain_ops(verbs);
	verbs_cq_ops(verbs);
	verbs_srq_ops(verbs);
	verbs_qp_ops(verbs);
	verbs_post_ops(verbs);
	LOCKED(&verbs_lock);
	LIST_INSERT_HEAD(&runtime->contexts, context, link);
	return &verbs->context;
}

static bool destroy_leftovers(struct device_context *context)
{
	bool any = false;

	for (struct verbs_object *next, *each = TAILQ_FIRST(&context->objects); each != NULL;
	     each = next) {
		next = TAILQ_NEXT(each, link);
		any |= verbs_destroy(each) == 0;
	}
	return any;
}

int ibv_close_device(struct ibv_context *ibv)
{
	CONTROL(ibv, 0);
	struct device_context *context = to_context(ibv);

	/* Every ID has this one, which is rdma_cm's and lasts as long as the process. */
	if (ibv == context->runtime->cm_context)
		return 0;
	context->closing = true;
	while (destroy_leftovers(context))
		continue;
	/* What another context's objects use stays, but no region does, so it touches no memory. */
	if (!TAILQ_EMPTY(&context->objects))
		return 0;
	LOCKED(&verbs_lock);
	LIST_REMOVE(context, link);
	event_queue_close(&context->events);
	free(context);
	return 0;
}

void *verbs_adopt(struct ibv_context *context, struct verbs_object *object, void *handle,
		  int (*release)(void *handle))
{
	object->context = context;
	object->handle = handle;
	object->release = release;
	LOCKED(&verbs_lock);
	TAILQ_INSERT_HEAD(&to_context(context)->objects, object, link);
	return handle;
}

void verbs_refer(struct verbs_reference *reference, void *pointer, struct verbs_object *object)
{
	LOCKED(&verbs_lock);
	if (reference->pointer != NULL)
		LIST_REMOVE(reference, link);
	reference->pointer = object != NULL ? pointer : NULL;
	if (object != NULL)
		LIST_INSERT_HEAD(&object->references, reference, link);
}

bool verbs_uses_pd(const struct ibv_pd *pd)
{
	const struct verbs_object *each;

	LOCKED(&verbs_lock);
	TAILQ_FOREACH (each, &to_context(pd->context)->objects, link) {
		if (each->pd != NULL && *each->pd == pd)
			break;
	}
	return each != NULL;
}

int verbs_destroy(struct verbs_object *object)
{
	CONTROL(object->context, 0);
	int error = object->release != NULL ? object->release(object->handle) : 0;
	struct verbs_reference *each;

	if (error != 0)
		return verbs_error(error);
	LOCKED(&verbs_lock);
	/* The analyzer misses that a freed object has left its context's list. */
	/* NOLINTBEGIN(clang-analyzer-unix.Malloc,*.NullDereference) */
	LIST_FOREACH (each, &object->references, link) {
		if (*each->pointer == object->handle)
			*each->pointer = NULL;
		each->pointer = NULL;
	}
	TAILQ_REMOVE(&to_context(object->context)->objects, object, link);
	free(object->handle);
	/* NOLINTEND(clang-analyzer-unix.Malloc,*.NullDereference) */
	return 0;
}

/* The device reaches memory as the program does, or pins it in a way that fork() respects. */
int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
