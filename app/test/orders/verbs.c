/* SPDX-License-Identifier: BSD-3-Clause */
/* A world of every kind of object of verbs and rdma_cm, for sluice-run to run. */
#include <arpa/inet.h>
#include <fcntl.h>

#include <rdma/rdma_verbs.h>

#include "../verbs/ends.h"
#include "orders.h"

#define UNUSED __attribute__((unused))

static _Alignas(8) uint8_t memory[4096];
static union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
static uint32_t lkey;

/* What is in the program's own context. */
static struct own {
	struct ibv_context *context;
	struct ibv_pd *pd, *parent;
	struct ibv_td *td;
	struct ibv_mr *mr;
	struct ibv_mw *mw;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_xrcd *xrcd;
	struct ibv_srq *srq, *xrc_srq;
	struct ibv_qp *rc, *ud, *xrc_target;
	struct ibv_ah *ah;
	void *membership;
} own;

/* An ID, and what it has: to destroy through rdma_cm, or directly. */
static struct end_point {
	struct rdma_cm_id *id;
	void *whole_qp, *whole_srq;
	struct ibv_qp *qp;
	struct ibv_srq *srq;
	struct ibv_cq *cqs[2];
	struct ibv_comp_channel *channels[2];
} client, server, joiner;

static struct {
	struct rdma_event_channel *channels[2];
	struct rdma_cm_id *listener, *asking;
	struct ibv_pd *pd;
	struct ibv_context *shared_context;
} cm;

#define MAKE(handle, call) assert_non_null((handle) = (call))

static struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr attr = { .send_cq = own.cq,
					 .recv_cq = own.cq,
					 .srq = srq,
					 .cap = { 16, 16, 1, 1, 0 },
					 .qp_type = type };

	return ibv_create_qp(own.parent, &attr);
}

static void build_xrc(void)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };

	MAKE(own.xrcd, ibv_open_xrcd(own.context, &domain));
	struct ibv_srq_init_attr_ex srq = { .attr = { 4, 1, 0 },
					    .comp_mask =
						    IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
						    IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
					    .srq_type = IBV_SRQT_XRC,
					    .pd = own.pd,
					    .xrcd = own.xrcd,
					    .cq = own.cq };
	struct ibv_qp_init_attr_ex target = { .qp_type = IBV_QPT_XRC_RECV,
					      .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					      .xrcd = own.xrcd };

	MAKE(own.xrc_srq, ibv_create_srq_ex(own.context, &srq));
	MAKE(own.xrc_target, ibv_create_qp_ex(own.context, &target));
}

static void build_own(void)
{
	struct ibv_ah_attr path = { .grh = { .dgid = group, .sgid_index = 1 },
				    .is_global = 1,
				    .port_num = 1 };
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };

	own.context = open_context();
	MAKE(own.pd, ibv_alloc_pd(own.context));
	MAKE(own.td, ibv_alloc_td(own.context, &(struct ibv_td_init_attr){ 0 }));
	struct ibv_parent_domain_init_attr domains = { .pd = own.pd, .td = own.td };

	MAKE(own.parent, ibv_alloc_parent_domain(own.context, &domains));
	MAKE(own.mr, ibv_reg_mr(own.parent, memory, sizeof(memory), EVERY_RIGHT));
	lkey = own.mr->lkey;
	MAKE(own.mw, ibv_alloc_mw(own.parent, IBV_MW_TYPE_1));
	MAKE(own.channel, ibv_create_comp_channel(own.context));
	MAKE(own.cq, ibv_create_cq(own.context, 256, NULL, own.channel, 0));
	MAKE(own.srq, ibv_create_srq(own.parent, &(struct ibv_srq_init_attr){ .attr.max_wr = 4 }));
	MAKE(own.rc, make_qp(IBV_QPT_RC, own.srq));
	MAKE(own.ud, make_qp(IBV_QPT_UD, NULL));
	MAKE(own.ah, ibv_create_ah(own.parent, &path));
	/* So that what is posted completes, and events wait. */
	assert_ok(ibv_modify_qp(own.ud, &failed, IBV_QP_STATE));
	assert_ok(ibv_modify_qp(own.rc, &failed, IBV_QP_STATE));
	assert_ok(ibv_attach_mcast(own.ud, &group, 0));
	own.membership = &own;
	build_xrc();
}

static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	assert_true(is_readable(channel->fd, DEADLINE_MS));
	assert_ok(rdma_get_cm_event(channel, &event));
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	struct rdma_cm_id *id = event->id;

	assert_ok(rdma_ack_cm_event(event));
	return id;
}

static struct rdma_cm_id *aim_at(struct sockaddr_in address, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(cm.channels[1], &id, NULL, space));
	assert_ok(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 1000));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, 1000));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

/* The end's own copies of what its ID points to. One that is in two fields is kept once. */
static void note_parts(struct end_point *end)
{
	const struct rdma_cm_id *id = end->id;

	end->qp = id->qp;
	end->srq = id->srq;
	end->cqs[0] = id->send_cq;
	end->cqs[1] = id->recv_cq != id->send_cq ? id->recv_cq : NULL;
	end->channels[0] = id->send_cq_channel;
	end->channels[1] = id->recv_cq_channel != id->send_cq_channel ? id->recv_cq_channel : NULL;
}

static void give_qp(struct end_point *end, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attr = { .cap = { 4, 4, 1, 1, 0 }, .qp_type = end->id->qp_type };

	assert_ok(rdma_create_qp(end->id, pd, &attr));
	end->whole_qp = end;
	note_parts(end);
}

/* The client has an SRQ and a PD of its own, and the server one CQ for both its queues. */
static void build_connections(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in to_group = { .sin_family = AF_INET,
					.sin_addr = { inet_addr("239.1.2.4") } };

	for (int i = 0; i < 2; i++)
		MAKE(cm.channels[i], rdma_create_event_channel());
	assert_ok(rdma_create_id(cm.channels[0], &cm.listener, NULL, RDMA_PS_TCP));
	assert_ok(rdma_listen(cm.listener, 1));
	address.sin_port = rdma_get_src_port(cm.listener);
	client.id = aim_at(address, RDMA_PS_TCP);
	cm.shared_context = client.id->verbs;
	assert_int_equal(ibv_dealloc_pd(client.id->pd), EBUSY);
	MAKE(cm.pd, ibv_alloc_pd(cm.shared_context));
	assert_ok(
		rdma_create_srq(client.id, cm.pd, &(struct ibv_srq_init_attr){ .attr.max_wr = 4 }));
	client.whole_srq = &client;
	give_qp(&client, cm.pd);
	assert_ok(rdma_connect(client.id, NULL));
	struct rdma_cm_id *id = server.id = expect(cm.channels[0], RDMA_CM_EVENT_CONNECT_REQUEST);

	MAKE(id->send_cq_channel, ibv_create_comp_channel(id->verbs));
	MAKE(id->send_cq, ibv_create_cq(id->verbs, 8, NULL, id->send_cq_channel, 0));
	id->recv_cq_channel = id->send_cq_channel;
	id->recv_cq = id->send_cq;
	give_qp(&server, NULL);
	assert_ok(rdma_accept(id, NULL));
	expect(cm.channels[1], RDMA_CM_EVENT_ESTABLISHED);
	expect(cm.channels[0], RDMA_CM_EVENT_ESTABLISHED);
	joiner.id = aim_at(to_group, RDMA_PS_UDP);
	give_qp(&joiner, NULL);
	assert_ok(rdma_join_multicast(joiner.id, (struct sockaddr *)&to_group, NULL));
	expect(cm.channels[1], RDMA_CM_EVENT_MULTICAST_JOIN);
	/* Nobody takes this request. */
	cm.asking = aim_at(address, RDMA_PS_TCP);
	assert_ok(rdma_connect(cm.asking, &(struct rdma_conn_param){ .qp_num = 99 }));
	assert_true(is_readable(cm.channels[0]->fd, DEADLINE_MS));
}

static void build(void)
{
	build_own();
	build_connections();
}

#define DESTROYER(name, call) \
	static int name(void *handle UNUSED) \
	{ \
		return call; \
	}

DESTROYER(destroy_pd, ibv_dealloc_pd(handle))
DESTROYER(destroy_td, ibv_dealloc_td(handle))
DESTROYER(destroy_mr, ibv_dereg_mr(handle))
DESTROYER(destroy_mw, ibv_dealloc_mw(handle))
DESTROYER(destroy_channel, ibv_destroy_comp_channel(handle))
DESTROYER(destroy_cq, ibv_destroy_cq(handle))
DESTROYER(destroy_xrcd, ibv_close_xrcd(handle))
DESTROYER(destroy_srq, ibv_destroy_srq(handle))
DESTROYER(destroy_qp, ibv_destroy_qp(handle))
DESTROYER(destroy_ah, ibv_destroy_ah(handle))
DESTROYER(detach, ibv_detach_mcast(own.ud, &group, 0))
DESTROYER(destroy_id, rdma_destroy_id(handle))
DESTROYER(close_shared, ibv_close_device(handle))

static int close_own(void *context)
{
	own = (struct own){ 0 };
	return ibv_close_device(context);
}

static int destroy_event_channel(void *channel)
{
	rdma_destroy_event_channel(channel);
	return 0;
}

static int destroy_whole_qp(void *handle)
{
	struct end_point *end = handle;

	if (end->id != NULL) {
		rdma_destroy_qp(end->id);
		note_parts(end);
		assert_null(end->qp);
	}
	return 0;
}

static int destroy_whole_srq(void *handle)
{
	struct end_point *end = handle;

	if (end->id == NULL)
		return 0;
	rdma_destroy_srq(end->id);
	note_parts(end);
	return end->srq != NULL ? EBUSY : 0;
}

static void use_pd(void *pd)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, 8, 0);

	assert_non_null(mr);
	assert_ok(ibv_dereg_mr(mr));
}

static void use_mr(void *mr)
{
	assert_ok(
		ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory, sizeof(memory), 0));
}

static void use_cq(void *cq)
{
	struct ibv_wc wc;

	assert_ok(ibv_req_notify_cq(cq, 0));
	assert_in_range(ibv_poll_cq(cq, 1, &wc), 0, 1);
}

static void use_channel(void *handle)
{
	struct ibv_comp_channel *channel = handle;
	struct ibv_cq *cq;
	void *context;

	if (!is_readable(channel->fd, 0))
		return;
	assert_ok(ibv_get_cq_event(channel, &cq, &context));
	assert_ptr_equal(cq->channel, channel);
	ibv_ack_cq_events(cq, 1);
}

static void use_srq(void *srq)
{
	assert_ok(ibv_query_srq(srq, &(struct ibv_srq_attr){ 0 }));
}

static void use_qp(void *handle)
{
	struct ibv_sge sge = { (uintptr_t)memory, 8, lkey };
	struct ibv_recv_wr *bad, receive = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_qp_init_attr made_with;
	struct ibv_qp_attr attr;
	struct ibv_qp *qp = handle;

	assert_ok(ibv_query_qp(qp, &attr, IBV_QP_STATE, &made_with));
	if (qp->pd != NULL)
		use_pd(qp->pd);
	if (qp == own.ud)
		ibv_post_recv(qp, &receive, &bad);
}

static void use_id(void *handle)
{
	struct rdma_cm_id *id = handle;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;

	rdma_init_qp_attr(id, &attr, &mask);
	if (id->pd != NULL)
		use_pd(id->pd);
	if (id->qp != NULL)
		use_qp(id->qp);
	if (id->srq != NULL)
		use_srq(id->srq);
	if (id->send_cq != NULL)
		use_cq(id->send_cq);
	if (id == client.id && client.qp == NULL)
		rdma_disconnect(id);
}

/* Only the clients', so that the listener's request stays untaken. */
static void take_events(void *channel)
{
	struct rdma_cm_event *event;

	while (is_readable(((struct rdma_event_channel *)channel)->fd, 0)) {
		assert_ok(rdma_get_cm_event(channel, &event));
		assert_true(event->id == client.id || event->id == cm.asking);
		assert_ok(rdma_ack_cm_event(event));
	}
}

#define OBJECT(handle, destroy, use) \
	{ \
#handle, &(handle), destroy, use \
	}
#define END_POINT(end) \
	OBJECT((end).id, destroy_id, use_id), OBJECT((end).whole_qp, destroy_whole_qp, NULL), \
		OBJECT((end).qp, destroy_qp, use_qp), OBJECT((end).cqs[0], destroy_cq, use_cq), \
		OBJECT((end).cqs[1], destroy_cq, use_cq), \
		OBJECT((end).channels[0], destroy_channel, use_channel), \
		OBJECT((end).channels[1], destroy_channel, use_channel)

static const struct object objects[] = {
	OBJECT(own.context, close_own, NULL),
	OBJECT(own.pd, destroy_pd, use_pd),
	OBJECT(own.parent, destroy_pd, use_pd),
	OBJECT(own.td, destroy_td, NULL),
	OBJECT(own.mr, destroy_mr, use_mr),
	OBJECT(own.mw, destroy_mw, NULL),
	OBJECT(own.channel, destroy_channel, use_channel),
	OBJECT(own.cq, destroy_cq, use_cq),
	OBJECT(own.xrcd, destroy_xrcd, NULL),
	OBJECT(own.srq, destroy_srq, use_srq),
	OBJECT(own.xrc_srq, destroy_srq, use_srq),
	OBJECT(own.rc, destroy_qp, use_qp),
	OBJECT(own.ud, destroy_qp, use_qp),
	OBJECT(own.xrc_target, destroy_qp, use_qp),
	OBJECT(own.ah, destroy_ah, NULL),
	OBJECT(own.membership, detach, NULL),
	OBJECT(cm.channels[0], destroy_event_channel, NULL),
	OBJECT(cm.channels[1], destroy_event_channel, take_events),
	OBJECT(cm.listener, destroy_id, use_id),
	OBJECT(cm.asking, destroy_id, use_id),
	OBJECT(cm.pd, destroy_pd, use_pd),
	OBJECT(cm.shared_context, close_shared, NULL),
	OBJECT(client.whole_srq, destroy_whole_srq, NULL),
	OBJECT(client.srq, destroy_srq, use_srq),
	END_POINT(client),
	END_POINT(server),
	END_POINT(joiner),
};

static void every_order_is_refused_or_safe(void **state)
{
	(void)state;
	try_orders(&(struct world){ build, objects, sizeof(objects) / sizeof(objects[0]) });
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_order_is_refused_or_safe) };

	return cmocka_run_group_tests_name("verbs", tests, NULL, NULL);
}
