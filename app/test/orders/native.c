/* SPDX-License-Identifier: BSD-3-Clause */
/* A world of every kind of object of the native API and its layers, on one device. */
#include <rte_mbuf.h>

#include "fixture.h"
#include "orders.h"

#define OWN_IP "192.0.2.1"
#define SECOND_IP "192.0.2.2"
#define PORT 7174
#define DC_KEY 7
#define QKEY 9
#define PATIENCE_MS 60000

static struct rte_mempool *pool;
static _Alignas(8) uint8_t memory[4096];
static struct sluice_gid group_gid;
static uint32_t lkey, rkey;

static struct {
	struct sluice_device *device;
	void *address, *membership, *qpg_run; /* states that have an undoing, as objects have */
	struct sluice_pd *pd;
	struct sluice_mr *mr, *fast_mr, *flushed_mr;
	struct sluice_mw *windows[2];
	struct sluice_notifier *notifier;
	struct sluice_cq *cq;
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srq, *xrc_srq;
	struct sluice_qp *rc[2], *ud, *xrc_target, *dc_target, *dc_initiator, *client_qp;
	struct sluice_ah *ah, *dc_peer;
	struct sluice_flusher *flusher;
	struct sluice_neigh *neigh;
	struct sluice_cm *cm;
	struct sluice_listener *listener;
	struct sluice_connection *client, *server, *asking, *unanswered;
	struct sluice_group *group;
	struct sluice_qp *member;
	struct sluice_task *task;
	struct sluice_qpg *qpg;
	struct sluice_qpg_rx *rx[2];
	struct sluice_qp *tx[2];
	struct sluice_ethq *sender, *receiver;
	struct sluice_steering *steering;
} w;

static struct sluice_qp *make_qp(struct sluice_qp_attr attr)
{
	struct sluice_qp *qp;

	attr.send_cq = w.cq;
	attr.send_depth = attr.recv_depth = 16;
	assert_ok(sluice_qp_create(w.pd, &attr, &qp));
	return qp;
}

static void build_queues(void)
{
	struct sluice_ah_attr path = { 0 };
	struct sluice_endpoint end;

	assert_ok(sluice_notifier_create(w.device, 0, &w.notifier));
	assert_ok(sluice_cq_create(
		w.device, &(struct sluice_cq_attr){ .depth = 1024, .notifier = w.notifier },
		&w.cq));
	assert_ok(sluice_xrcd_create(w.device, &w.xrcd));
	assert_ok(sluice_srq_create(w.pd, NULL, &w.srq));
	assert_ok(sluice_srq_create(w.pd, &(struct sluice_srq_attr){ .xrcd = w.xrcd, .cq = w.cq },
				    &w.xrc_srq));
	for (int i = 0; i < 2; i++)
		w.rc[i] = make_qp((struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS,
							   .access = ALL_REMOTE_ACCESS,
							   .srq = i == 1 ? w.srq : NULL });
	qps_connect(w.rc[0], w.rc[1], NULL);
	w.ud = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD, .qkey = QKEY });
	w.xrc_target = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_XRC_TARGET,
							.xrcd = w.xrcd });
	w.dc_target = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_TARGET,
						       .srq = w.srq,
						       .dc_key = DC_KEY,
						       .access = SLUICE_ACCESS_REMOTE_WRITE });
	w.dc_initiator =
		make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	assert_ok(sluice_qp_endpoint(w.dc_target, &end));
	assert_ok(sluice_dc_peer_create(w.dc_initiator, &end, DC_KEY, &w.dc_peer));
	assert_ok(sluice_gid_parse("239.1.2.3", &group_gid));
	assert_ok(sluice_multicast_attach(w.ud, &group_gid));
	path.gid = group_gid;
	assert_ok(sluice_ah_create(w.pd, &path, &w.ah));
}

static void build_keys(void)
{
	struct sluice_flush_region region;

	assert_ok(sluice_mr_register(w.pd, memory, sizeof(memory),
				     ALL_REMOTE_ACCESS | SLUICE_ACCESS_WINDOW_BIND, &w.mr));
	lkey = sluice_mr_lkey(w.mr);
	rkey = sluice_mr_rkey(w.mr);
	assert_ok(sluice_mr_create_fast(w.pd, 1, &w.fast_mr));
	for (int i = 0; i < 2; i++) {
		assert_ok(sluice_mw_create(w.pd, SLUICE_WINDOW_TYPE_1 + i, &w.windows[i]));
		post_one(w.rc[1], (struct sluice_send){
					  .opcode = SLUICE_OP_BIND,
					  .remote_address = (uintptr_t)memory,
					  .rkey = sluice_rkey_next(sluice_mw_rkey(w.windows[i])),
					  .bind = { .mw = w.windows[i],
						    .mr = w.mr,
						    .length = 64,
						    .access = SLUICE_ACCESS_REMOTE_WRITE } });
	}
	assert_ok(sluice_flush_register(w.pd, memory, sizeof(memory), SLUICE_PLACEMENT_VISIBILITY,
					&w.flushed_mr, &region));
	/* As toward a card, so that the flusher has a region of its own. */
	region.capabilities = 0;
	assert_ok(sluice_flusher_create(w.rc[0], &region, SLUICE_PLACEMENT_VISIBILITY, &w.flusher));
}

static void build_groups(void)
{
	struct sluice_qpg_attr attr = {
		.cq = w.cq, .rx_children = 2, .tx_children = 2, .depth = 4
	};
	const struct sluice_sge sge = { memory, 8, lkey };

	assert_ok(sluice_group_create(w.pd, &(struct sluice_group_attr){ .depth = 8 }, &w.group));
	assert_ok(sluice_group_add_qp(w.group, NULL, 0, &w.member));
	assert_ok(sluice_task_create(w.group, &w.task));
	assert_ok(sluice_task_recv(w.task, w.member,
				   &(struct sluice_recv){ .sges = &sge, .sge_count = 1 }));
	assert_ok(sluice_qpg_create(w.pd, &attr, &w.qpg));
	for (uint32_t i = 0; i < 2; i++) {
		assert_ok(sluice_qpg_rx_create(w.qpg, &(struct sluice_qpg_rx_attr){ .index = i },
					       &w.rx[i]));
		assert_ok(sluice_qpg_tx_create(w.qpg, &(struct sluice_qp_attr){ .send_cq = w.cq },
					       &w.tx[i]));
	}
	assert_ok(sluice_qpg_start(w.qpg));
}

static struct sluice_connection *take_request(void)
{
	struct sluice_cm_event event;

	assert_ok(sluice_cm_await_request(w.listener, &event, PATIENCE_MS));
	return event.connection;
}

/* The server's QP is the group's member. */
static void build_connections(void)
{
	assert_ok(sluice_neigh_create(w.device, NULL, &w.neigh));
	assert_ok(sluice_cm_create(w.device, &(struct sluice_cm_attr){ .neigh = w.neigh }, &w.cm));
	assert_ok(sluice_cm_listen(w.cm, NULL, PORT, NULL, &w.listener));
	w.client_qp = make_qp((struct sluice_qp_attr){ 0 });
	assert_ok(sluice_cm_connect(w.cm, w.client_qp, OWN_IP, PORT, NULL, &w.client));
	w.server = take_request();
	assert_ok(sluice_cm_accept(w.server, w.member, NULL));
	assert_ok(sluice_cm_await(w.server, NULL, PATIENCE_MS));
	assert_ok(sluice_cm_connect(w.cm, NULL, SECOND_IP, PORT,
				    &(struct sluice_cm_params){ .qpn = 99, .address_index = 1 },
				    &w.asking));
	w.unanswered = take_request();
}

static void build_ethernet(void)
{
	assert_ok(
		sluice_ethq_create(w.device, &(struct sluice_ethq_attr){ .depth = 8 }, &w.sender));
	assert_ok(sluice_ethq_create(
		w.device, &(struct sluice_ethq_attr){ .depth = 8, .pool = pool }, &w.receiver));
	assert_ok(sluice_ethq_start(w.sender));
	assert_ok(sluice_ethq_start(w.receiver));
	assert_ok(sluice_steering_create(
		w.device, &(struct sluice_steering_attr){ .table = &w.receiver, .table_size = 1 },
		&w.steering));
}

static void build(void)
{
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	assert_ok(sluice_device_open(fixture_spec("ip=" OWN_IP "/24,ip=" SECOND_IP "/24"),
				     &w.device));
	assert_ok(sluice_pd_create(w.device, &w.pd));
	build_queues();
	build_keys();
	build_groups();
	build_connections();
	build_ethernet();
	w.address = w.membership = w.qpg_run = &w;
}

#define DESTROYER(name, call) \
	static int name(void *handle __rte_unused) \
	{ \
		return call; \
	}

DESTROYER(remove_address, sluice_address_remove(w.device, 1))
DESTROYER(detach, sluice_multicast_detach(w.ud, &group_gid))
DESTROYER(stop_qpg, sluice_qpg_stop(w.qpg))
DESTROYER(destroy_pd, sluice_pd_destroy(handle))
DESTROYER(destroy_mr, sluice_mr_deregister(handle))
DESTROYER(destroy_mw, sluice_mw_destroy(handle))
DESTROYER(destroy_notifier, sluice_notifier_destroy(handle))
DESTROYER(destroy_cq, sluice_cq_destroy(handle))
DESTROYER(destroy_xrcd, sluice_xrcd_destroy(handle))
DESTROYER(destroy_srq, sluice_srq_destroy(handle))
DESTROYER(destroy_qp, sluice_qp_destroy(handle))
DESTROYER(destroy_ah, sluice_ah_destroy(handle))
DESTROYER(destroy_flusher, sluice_flusher_destroy(handle))
DESTROYER(destroy_neigh, sluice_neigh_destroy(handle))
DESTROYER(destroy_cm, sluice_cm_destroy(handle))
DESTROYER(unlisten, sluice_cm_unlisten(handle))
DESTROYER(release, sluice_cm_release(handle))
DESTROYER(destroy_task, sluice_task_destroy(handle))
DESTROYER(destroy_qpg, sluice_qpg_destroy(handle))
DESTROYER(destroy_rx, sluice_qpg_rx_destroy(handle))
DESTROYER(destroy_tx, sluice_qpg_tx_destroy(w.qpg, handle))
DESTROYER(destroy_ethq, sluice_ethq_destroy(handle))
DESTROYER(destroy_steering, sluice_steering_destroy(handle))

static int close_device(void *device)
{
	int error = sluice_device_close(device);

	if (error == 0)
		w.address = NULL;
	return error;
}

static int destroy_group(void *group)
{
	int error = sluice_group_destroy(group);

	if (error == 0) {
		w.member = NULL;
		w.task = NULL;
	}
	return error;
}

static void use_device(void *device)
{
	struct sluice_event event;

	sluice_device_progress(device, 0);
	while (sluice_event_poll(device, &event) == 1) {
		if (event.qp != NULL)
			assert_ptr_equal(sluice_qp_device(event.qp), device);
	}
}

static void use_pd(void *pd)
{
	struct sluice_mr *mr;

	assert_ok(sluice_mr_register(pd, memory, 8, 0, &mr));
	assert_ok(sluice_mr_deregister(mr));
}

static void use_cq(void *cq)
{
	struct sluice_completion done;
	int count;

	assert_ok(sluice_cq_arm(cq, 0));
	while ((count = sluice_cq_poll(cq, &done, 1)) == 1)
		assert_true(done.qp == NULL || sluice_qp_device(done.qp) == w.device);
	assert_ok(count);
}

static void use_notifier(void *notifier)
{
	struct sluice_cq *fired;

	if (sluice_notifier_poll(notifier, &fired, 1) == 1)
		assert_ptr_equal(fired, w.cq);
}

static void use_srq(void *srq)
{
	const struct sluice_sge sge = { memory, sizeof(memory), lkey };

	sluice_post_srq_recv(srq, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 }, 1);
	assert_ok(sluice_srq_query(srq, NULL));
}

static void use_qp(void *qp)
{
	assert_true(sluice_qp_query(qp, NULL, NULL) > SLUICE_QP_RESET);
	assert_ptr_equal(sluice_qp_device(qp), w.device);
}

/* Its keys or its peer may have gone, which gives an error completion. */
static void post(struct sluice_qp *qp, struct sluice_send request)
{
	const struct sluice_sge sge = { memory + 64, 8, lkey };

	if (qp == NULL)
		return;
	request.flags = SLUICE_SEND_SIGNALED;
	request.sges = &sge;
	request.sge_count = 1;
	sluice_post_send(qp, &request, 1);
	use_qp(qp);
}

static void use_rc(void *qp)
{
	post(qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
				       .remote_address = (uintptr_t)memory,
				       .rkey = rkey });
}

static void use_mw(void *mw)
{
	post(w.rc[0], (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
					    .remote_address = (uintptr_t)memory,
					    .rkey = sluice_mw_rkey(mw) });
}

static void use_ah(void *ah)
{
	post(w.ud, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
					 .datagram = { ah, SLUICE_MULTICAST_QPN, QKEY } });
}

static void use_dc_peer(void *peer)
{
	post(w.dc_initiator, (struct sluice_send){ .opcode = SLUICE_OP_SEND, .dc_peer = peer });
}

static void use_flusher(void *flusher)
{
	int result = sluice_flush(flusher, 0, 8, 0, SLUICE_SEND_SIGNALED);

	if (w.rc[0] == NULL)
		assert_int_equal(result, -ENOTCONN);
}

static void use_neigh(void *neigh)
{
	assert_true(sluice_neigh_poll(neigh) >= 0);
}

static void use_cm(void *cm)
{
	struct sluice_cm_event event;
	int count;

	while ((count = sluice_cm_poll(cm, &event, 1)) == 1)
		assert_true(event.connection == w.client || event.connection == w.server ||
			    event.connection == w.asking || event.connection == w.unanswered);
	assert_ok(count);
}

static void use_listener(void *listener)
{
	struct sluice_cm_event event;

	assert_int_equal(sluice_cm_await_request(listener, &event, 0), -ETIMEDOUT);
}

static void use_connection(void *connection)
{
	struct sluice_qp_params params;

	assert_int_equal(sluice_cm_query(connection, &params),
			 connection == w.asking ? -ENOTCONN : 0);
}

static void use_group(void *group)
{
	struct sluice_task_completion done;

	assert_true(sluice_group_poll(group, &done, 1) >= 0);
	use_qp(w.member);
}

static void use_task(void *task)
{
	assert_int_equal(sluice_task_result(task, 0, &(struct sluice_completion){ 0 }), -ENODATA);
}

static void use_rx(void *child)
{
	struct sluice_qpg_datagram datagram;

	assert_int_equal(sluice_qpg_receive(child, &datagram, 1),
			 w.qpg_run != NULL ? 0 : -ENOTCONN);
}

static void use_ethq(void *queue)
{
	struct rte_mbuf *frame;
	int count = queue == w.sender ? sluice_ethq_send(queue, NULL, 0)
				      : sluice_ethq_receive(queue, &frame, 1);

	assert_in_range(count, 0, 1);
	rte_pktmbuf_free_bulk(&frame, count);
}

#define OBJECT(field, destroy, use) \
	{ \
#field, &w.field, destroy, use \
	}

static const struct object objects[] = {
	OBJECT(device, close_device, use_device),
	OBJECT(address, remove_address, NULL),
	OBJECT(pd, destroy_pd, use_pd),
	OBJECT(mr, destroy_mr, NULL),
	OBJECT(fast_mr, destroy_mr, NULL),
	OBJECT(flushed_mr, destroy_mr, NULL),
	OBJECT(windows[0], destroy_mw, use_mw),
	OBJECT(windows[1], destroy_mw, use_mw),
	OBJECT(notifier, destroy_notifier, use_notifier),
	OBJECT(cq, destroy_cq, use_cq),
	OBJECT(xrcd, destroy_xrcd, NULL),
	OBJECT(srq, destroy_srq, use_srq),
	OBJECT(xrc_srq, destroy_srq, use_srq),
	OBJECT(rc[0], destroy_qp, use_rc),
	OBJECT(rc[1], destroy_qp, use_rc),
	OBJECT(ud, destroy_qp, use_qp),
	OBJECT(membership, detach, NULL),
	OBJECT(xrc_target, destroy_qp, use_qp),
	OBJECT(dc_target, destroy_qp, use_qp),
	OBJECT(dc_initiator, destroy_qp, use_qp),
	OBJECT(client_qp, destroy_qp, use_qp),
	OBJECT(ah, destroy_ah, use_ah),
	OBJECT(dc_peer, destroy_ah, use_dc_peer),
	OBJECT(flusher, destroy_flusher, use_flusher),
	OBJECT(neigh, destroy_neigh, use_neigh),
	OBJECT(cm, destroy_cm, use_cm),
	OBJECT(listener, unlisten, use_listener),
	OBJECT(client, release, use_connection),
	OBJECT(server, release, use_connection),
	OBJECT(asking, release, use_connection),
	OBJECT(unanswered, release, use_connection),
	OBJECT(group, destroy_group, use_group),
	OBJECT(task, destroy_task, use_task),
	OBJECT(qpg, destroy_qpg, NULL),
	OBJECT(qpg_run, stop_qpg, NULL),
	OBJECT(rx[0], destroy_rx, use_rx),
	OBJECT(rx[1], destroy_rx, use_rx),
	OBJECT(tx[0], destroy_tx, use_qp),
	OBJECT(tx[1], destroy_tx, use_qp),
	OBJECT(sender, destroy_ethq, use_ethq),
	OBJECT(receiver, destroy_ethq, use_ethq),
	OBJECT(steering, destroy_steering, NULL),
};

static void every_order_is_refused_or_safe(void **state)
{
	(void)state;
	fixture_needs_inproc_device();
	pool = rte_pktmbuf_pool_create("orders", 63, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	assert_non_null(pool);
	/* Every refusal is logged. */
	rte_log_set_global_level(RTE_LOG_CRIT);
	try_orders(&(struct world){ build, objects, COUNT_OF(objects) });
	rte_mempool_free(pool);
}

static int test_native(void)
{
	static const struct CMUnitTest tests[] = { cmocka_unit_test(
		every_order_is_refused_or_safe) };

	return cmocka_run_group_tests_name("native", tests, NULL, NULL);
}

int main(int argc, char **argv)
{
	return fixture_main(argc, argv, &(struct topic){ "native", test_native }, 1);
}
