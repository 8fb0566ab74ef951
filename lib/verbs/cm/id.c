/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels and IDs: making them, their options, and destroying them. */
#include "cma.h"

/* Half a second, as in Linux, where no pause counts. Otherwise its retries outlast 30 s. */
#define LOCAL_LINK_ACK_TIMEOUT 17
#define NETWORK_ACK_TIMEOUT 20

/* Within a control scope. NULL with errno. */
static struct runtime *get_runtime(void)
{
	struct runtime *runtime = runtime_get();

	if (runtime == NULL)
		return verbs_null(ENODEV);
	LOCKED(&runtime->cm_lock);
	if (verbs_error(runtime_start_cm(runtime)) != 0)
		return NULL;
	if (runtime->cm_context == NULL)
		runtime->cm_context = ibv_open_device(verbs_device());
	if (runtime->cm_context != NULL && runtime->cm_pd == NULL)
		runtime->cm_pd = ibv_alloc_pd(runtime->cm_context);
	if (runtime->cm_pd == NULL || runtime->cm_registry != NULL)
		return runtime->cm_registry != NULL ? runtime : NULL;
	struct cma_registry *registry = calloc(1, sizeof(*registry));

	if (registry == NULL)
		return NULL;
	TAILQ_INIT(&registry->all);
	TAILQ_INIT(&registry->awaiting_listener);
	TAILQ_INIT(&registry->in_time_wait);
	runtime->cm_registry = registry;
	runtime->cm_take_events = cma_take_events;
	runtime->cm_hang_up = cma_hang_up;
	return runtime;
}

struct ibv_context **rdma_get_devices(int *count)
{
	CONTROL_SCOPE;
	const struct runtime *runtime = get_runtime();
	struct ibv_context **list =
		runtime != NULL ? calloc(2, sizeof(struct ibv_context *)) : NULL;

	if (count != NULL)
		*count = list != NULL;
	if (list != NULL)
		list[0] = runtime->cm_context;
	return list;
}

void rdma_free_devices(struct ibv_context **list)
{
	free((void *)list);
}

static struct rdma_event_channel *create_channel(struct runtime *runtime)
{
	struct cma_channel *channel = malloc(sizeof(*channel));
	int error = channel != NULL ? event_queue_open(&channel->events) : ENOMEM;

	if (error != 0)
		return verbs_discard(channel, error);
	channel->runtime = runtime;
	TAILQ_INIT(&channel->ids);
	channel->rdma.fd = channel->events.fd;
	return &channel->rdma;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	CONTROL_SCOPE;
	struct runtime *runtime = get_runtime();

	return runtime != NULL ? create_channel(runtime) : NULL;
}

static struct cma_ids *ids_of(struct rdma_event_channel *channel)
{
	return &((struct cma_channel *)channel)->ids;
}

struct cma_id *cma_id_create(struct runtime *runtime, struct rdma_event_channel *channel,
			     void *context, enum rdma_port_space space)
{
	struct cma_id *id = malloc(sizeof(*id));

	if (id == NULL)
		return NULL;
	*id = (struct cma_id){
		.rdma = { .channel = channel != NULL ? channel : create_channel(runtime),
			  .context = context,
			  .ps = space,
			  .qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC },
		.runtime = runtime,
		.is_synchronous = channel == NULL,
		.ack_timeout = runtime->lid != 0 ? LOCAL_LINK_ACK_TIMEOUT : NETWORK_ACK_TIMEOUT,
		.rnr_retries = CMA_ENDLESS_RETRIES,
	};
	if (id->rdma.channel == NULL)
		return verbs_discard(id, errno);
	TAILQ_INIT(&id->unseen);
	TAILQ_INSERT_TAIL(&runtime->cm_registry->all, id, link);
	TAILQ_INSERT_TAIL(ids_of(id->rdma.channel), id, channel_link);
	return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **result, void *context,
		   enum rdma_port_space space)
{
	CONTROL_SCOPE;
	if (space != RDMA_PS_TCP && space != RDMA_PS_UDP)
		return verbs_minus_one(EOPNOTSUPP);
	if (channel != NULL && ((struct cma_channel *)channel)->runtime->inherited)
		return verbs_minus_one(EIO);
	struct runtime *runtime = get_runtime();

	if (runtime == NULL)
		return -1;
	LOCKED(&runtime->cm_lock);
	struct cma_id *id = cma_id_create(runtime, channel, context, space);

	if (id == NULL)
		return -1;
	*result = &id->rdma;
	return 0;
}

void cma_id_place(struct cma_id *id, uint32_t address_index)
{
	struct rdma_ib_addr *gids = &id->rdma.route.addr.addr.ibaddr;

	id->address_index = address_index;
	id->rdma.verbs = id->runtime->cm_context;
	id->rdma.port_num = VERBS_PORT;
	if (id->rdma.pd == NULL)
		id->rdma.pd = id->runtime->cm_pd;
	sluice_address_gid(id->runtime->device, address_index, (struct sluice_gid *)&gids->sgid);
	gids->pkey = VERBS_PKEY;
}

/* No event comes for it after this. */
static void retire(struct cma_id *id)
{
	LOCKED(&id->runtime->cm_lock);
	if (id->state == CMA_RETIRED)
		return;
	struct cma_registry *registry = id->runtime->cm_registry;
	struct cma_id *sibling = id->sibling;

	id->state = CMA_RETIRED;
	TAILQ_REMOVE(&registry->all, id, link);
	if (id->queue == &registry->awaiting_listener || id->queue == &registry->in_time_wait)
		REQUEUE(id, NULL);
	sluice_cm_unlisten(id->listener);
	sluice_cm_release(id->connection);
	id->listener = NULL;
	id->connection = NULL;
	progress_catch_up(id->runtime);
	cma_unbind(id);
	if (sibling != NULL && sibling->state == CMA_LISTENING && sibling->listener == NULL)
		cma_start_listener(sibling);
	cma_detach_groups(id);
	cma_forget_groups(id);
}

static struct cma_id *take_unseen(struct cma_id *listener)
{
	LOCKED(&listener->runtime->cm_lock);
	struct cma_id *first = TAILQ_FIRST(&listener->unseen);

	/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the one before has left the list. */
	if (first != NULL)
		REQUEUE(first, NULL);
	return first;
	/* NOLINTEND(clang-analyzer-unix.Malloc) */
}

static void close_channel(struct rdma_event_channel *channel)
{
	event_queue_close(&((struct cma_channel *)channel)->events);
	free(channel);
}

static void free_id(struct cma_id *id)
{
	LOCKED(&id->runtime->cm_lock);
	cma_track_objects(id, false);
	if (id->rdma.channel != NULL)
		TAILQ_REMOVE(ids_of(id->rdma.channel), id, channel_link);
	if (id->is_synchronous)
		close_channel(id->rdma.channel);
	free(id);
}

static void withdraw(struct cma_id *id)
{
	retire(id);
	if (id->rdma.event != NULL)
		rdma_ack_cm_event(id->rdma.event);
	if (id->rdma.channel != NULL)
		event_queue_move(cma_queue(id), &id->events, NULL);
	event_await_acknowledgements(&id->events);
}

int rdma_destroy_id(struct rdma_cm_id *rdma)
{
	struct cma_id *id = cma_id(rdma);

	if (id->runtime->inherited)
		return 0;
	CONTROL_SCOPE;
	withdraw(id);
	for (struct cma_id *unseen; (unseen = take_unseen(id)) != NULL; free_id(unseen))
		withdraw(unseen);
	free_id(id);
	return 0;
}

/* As in the kernel, the IDs that are left on it end. The program may still destroy them. */
void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct runtime *runtime = ((struct cma_channel *)channel)->runtime;
	struct cma_id *each;

	if (runtime->inherited)
		return;
	CONTROL_SCOPE;
	LOCKED(&runtime->cm_lock);
	TAILQ_FOREACH (each, ids_of(channel), channel_link) {
		retire(each);
		each->rdma.channel = NULL;
	}
	close_channel(channel);
}

static void move(struct cma_id *id, struct rdma_event_channel *channel)
{
	event_queue_move(cma_queue(id), &id->events, &((struct cma_channel *)channel)->events);
	TAILQ_REMOVE(ids_of(id->rdma.channel), id, channel_link);
	TAILQ_INSERT_TAIL(ids_of(channel), id, channel_link);
	id->rdma.channel = channel;
	id->is_synchronous = false;
}

int rdma_migrate_id(struct rdma_cm_id *rdma, struct rdma_event_channel *given)
{
	struct cma_id *id = cma_id(rdma);
	struct cma_id *each;

	CMA_CONTROL(id, verbs_minus_one(EIO));
	if (id->state == CMA_RETIRED || (given == NULL && id->is_synchronous))
		return verbs_minus_one(EINVAL);
	if (given == id->rdma.channel)
		return 0;
	struct rdma_event_channel *channel = given != NULL ? given : create_channel(id->runtime);

	if (channel == NULL)
		return verbs_minus_one(errno);
	if (id->is_synchronous && id->rdma.event != NULL) {
		rdma_ack_cm_event(id->rdma.event);
		id->rdma.event = NULL;
	}
	struct rdma_event_channel *own = id->is_synchronous ? id->rdma.channel : NULL;

	move(id, channel);
	id->is_synchronous = given == NULL;
	TAILQ_FOREACH (each, &id->unseen, queue_link)
		move(each, channel);
	if (own != NULL)
		close_channel(own);
	return 0;
}

int rdma_set_option(struct rdma_cm_id *rdma, int level, int option, void *value, size_t bytes)
{
	struct cma_id *id = cma_id(rdma);

	if (level != RDMA_OPTION_ID)
		return verbs_minus_one(EOPNOTSUPP);
	switch (option) {
	case RDMA_OPTION_ID_TOS:
		if (bytes != sizeof(uint8_t))
			return verbs_minus_one(EINVAL);
		id->traffic_class = *(uint8_t *)value;
		return 0;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (bytes != sizeof(uint8_t) || *(uint8_t *)value > MAX_TIMER_CODE)
			return verbs_minus_one(EINVAL);
		id->ack_timeout = *(uint8_t *)value;
		return 0;
	case RDMA_OPTION_ID_AFONLY:
		if (bytes != sizeof(int))
			return verbs_minus_one(EINVAL);
		id->is_family_only = *(int *)value != 0;
		return 0;
	/* A port is free as soon as its ID is gone. */
	case RDMA_OPTION_ID_REUSEADDR:
		return verbs_minus_one(bytes == sizeof(int) ? 0 : EINVAL);
	default:
		return verbs_minus_one(EOPNOTSUPP);
	}
}
