/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels and IDs: making them, their options, and destroying them. */
#include "cma.h"

/* Half a second, as in Linux. */
#define DEFAULT_ACK_TIMEOUT 17
#define MOST_ACK_TIMEOUT 31

/* Within a control scope. NULL with errno. */
static struct engine *get_engine(void)
{
	struct engine *engine = engine_get();

	if (engine == NULL)
		return face_null(ENODEV);
	CMA_LOCKED(engine);
	if (face_error(engine_start_cm(engine)) != 0)
		return NULL;
	if (engine->cm_context == NULL)
		engine->cm_context = ibv_open_device(face_device());
	if (engine->cm_context != NULL && engine->cm_pd == NULL)
		engine->cm_pd = ibv_alloc_pd(engine->cm_context);
	return engine->cm_pd != NULL ? engine : NULL;
}

struct ibv_context **rdma_get_devices(int *count)
{
	CONTROL_SCOPE;
	const struct engine *engine = get_engine();
	struct ibv_context **list = engine != NULL ? calloc(2, sizeof(struct ibv_context *)) : NULL;

	if (count != NULL)
		*count = list != NULL;
	if (list != NULL)
		list[0] = engine->cm_context;
	return list;
}

void rdma_free_devices(struct ibv_context **list)
{
	free((void *)list);
}

static struct rdma_event_channel *create_channel(struct engine *engine)
{
	struct cma_channel *channel = malloc(sizeof(*channel));
	int error = channel != NULL ? event_queue_open(&channel->events) : ENOMEM;

	if (error != 0)
		return face_discard(channel, error);
	channel->engine = engine;
	channel->rdma.fd = channel->events.fd;
	return &channel->rdma;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	CONTROL_SCOPE;
	struct engine *engine = get_engine();

	return engine != NULL ? create_channel(engine) : NULL;
}

struct cma_id *cma_id_create(struct engine *engine, struct rdma_event_channel *channel,
			     void *context, enum rdma_port_space space)
{
	struct cma_id *id = malloc(sizeof(*id));

	if (id == NULL)
		return NULL;
	*id = (struct cma_id){
		.rdma = { .channel = channel != NULL ? channel : create_channel(engine),
			  .context = context,
			  .ps = space,
			  .qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC },
		.engine = engine,
		.is_synchronous = channel == NULL,
		.ack_timeout = DEFAULT_ACK_TIMEOUT,
		.rnr_retries = CMA_ENDLESS_RETRIES,
	};
	if (id->rdma.channel == NULL)
		return face_discard(id, errno);
	LIST_INSERT_HEAD(&engine->ids, id, link);
	return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **result, void *context,
		   enum rdma_port_space space)
{
	CONTROL_SCOPE;
	if (space != RDMA_PS_TCP && space != RDMA_PS_UDP)
		return face_minus_one(EOPNOTSUPP);
	if (channel != NULL && ((struct cma_channel *)channel)->engine->inherited)
		return face_minus_one(EIO);
	struct engine *engine = get_engine();

	if (engine == NULL)
		return -1;
	CMA_LOCKED(engine);
	struct cma_id *id = cma_id_create(engine, channel, context, space);

	if (id == NULL)
		return -1;
	*result = &id->rdma;
	return 0;
}

void cma_id_place(struct cma_id *id, uint32_t address_index)
{
	struct rdma_ib_addr *gids = &id->rdma.route.addr.addr.ibaddr;

	id->address_index = address_index;
	id->rdma.verbs = id->engine->cm_context;
	id->rdma.port_num = FACE_PORT;
	if (id->rdma.pd == NULL)
		id->rdma.pd = id->engine->cm_pd;
	sluice_address_gid(id->engine->device, address_index, (struct sluice_gid *)&gids->sgid);
	gids->pkey = FACE_PKEY;
}

/* No event comes for it after this. */
static void retire(struct cma_id *id)
{
	CMA_LOCKED(id->engine);
	if (id->state == CMA_RETIRED)
		return;
	id->state = CMA_RETIRED;
	LIST_REMOVE(id, link);
	sluice_cm_unlisten(id->listener);
	sluice_cm_release(id->connection);
	progress_catch_up(id->engine);
	if (id->holds_port)
		directory_release(&id->engine->directory, cma_space(id),
				  ntohs(rdma_get_src_port(&id->rdma)));
	cma_forget_groups(id);
}

static struct cma_id *first_unseen(struct cma_id *listener)
{
	struct cma_id *each;

	CMA_LOCKED(listener->engine);
	LIST_FOREACH (each, &listener->engine->ids, link) {
		if (each->unseen_from == listener)
			break;
	}
	return each;
}

static void close_channel(struct rdma_event_channel *channel)
{
	event_queue_close(&((struct cma_channel *)channel)->events);
	free(channel);
}

static void free_id(struct cma_id *id)
{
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

	if (id->engine->inherited)
		return 0;
	CONTROL_SCOPE;
	withdraw(id);
	for (struct cma_id *unseen; (unseen = first_unseen(id)) != NULL; free_id(unseen))
		withdraw(unseen);
	free_id(id);
	return 0;
}

/* As in the kernel, the IDs that are left on it end. The program may still destroy them. */
void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct engine *engine = ((struct cma_channel *)channel)->engine;

	if (engine->inherited)
		return;
	CONTROL_SCOPE;
	CMA_LOCKED(engine);
	for (struct cma_id *next, *each = LIST_FIRST(&engine->ids); each != NULL; each = next) {
		next = LIST_NEXT(each, link);
		if (each->rdma.channel == channel) {
			retire(each);
			each->rdma.channel = NULL;
		}
	}
	close_channel(channel);
}

static void move(struct cma_id *id, struct rdma_event_channel *channel)
{
	event_queue_move(cma_queue(id), &id->events, &((struct cma_channel *)channel)->events);
	if (id->is_synchronous)
		close_channel(id->rdma.channel);
	id->rdma.channel = channel;
	id->is_synchronous = false;
}

static int migrate(struct cma_id *id, struct rdma_event_channel *given)
{
	struct cma_id *each;

	CMA_CONTROL(id);
	if (id->state == CMA_RETIRED || (given == NULL && id->is_synchronous))
		return EINVAL;
	if (given == id->rdma.channel)
		return 0;
	struct rdma_event_channel *channel = given != NULL ? given : create_channel(id->engine);

	if (channel == NULL)
		return errno;
	if (id->is_synchronous && id->rdma.event != NULL) {
		rdma_ack_cm_event(id->rdma.event);
		id->rdma.event = NULL;
	}
	move(id, channel);
	id->is_synchronous = given == NULL;
	LIST_FOREACH (each, &id->engine->ids, link) {
		if (each->unseen_from == id)
			move(each, channel);
	}
	return 0;
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	return face_minus_one(migrate(cma_id(id), channel));
}

int rdma_set_option(struct rdma_cm_id *rdma, int level, int option, void *value, size_t bytes)
{
	struct cma_id *id = cma_id(rdma);

	if (level != RDMA_OPTION_ID)
		return face_minus_one(EOPNOTSUPP);
	switch (option) {
	case RDMA_OPTION_ID_TOS:
		if (bytes != sizeof(uint8_t))
			return face_minus_one(EINVAL);
		id->traffic_class = *(uint8_t *)value;
		return 0;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (bytes != sizeof(uint8_t) || *(uint8_t *)value > MOST_ACK_TIMEOUT)
			return face_minus_one(EINVAL);
		id->ack_timeout = *(uint8_t *)value;
		return 0;
	/* A port is free as soon as its ID is gone, and serves both IP versions. */
	case RDMA_OPTION_ID_REUSEADDR:
	case RDMA_OPTION_ID_AFONLY:
		return face_minus_one(bytes == sizeof(int) ? 0 : EINVAL);
	default:
		return face_minus_one(EOPNOTSUPP);
	}
}
