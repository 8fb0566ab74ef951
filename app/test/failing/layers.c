/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for what is built of those objects. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "faults.h"
#include "sweep.h"

#define CM_PORT 7471
#define QKEY 7
#define MBUFS 63
#define FILE_BYTES 4096

static struct sluice_qpg *qp_group;
static void *mapped_file;
static char file_path[] = "/var/tmp/sluice-test-XXXXXX";

static int destroy_sender(struct sluice_qp *child)
{
	return sluice_qpg_tx_destroy(qp_group, child);
}

static void qp_groups(void)
{
	struct sluice_qpg_attr attr = {
		.rx_children = 2, .tx_children = 2, .depth = 4, .qkey = QKEY
	};
	struct sluice_qpg_datagram datagram;
	struct sluice_qpg_rx *children[2];
	struct sluice_endpoint parent;
	struct sluice_qp *sender;
	struct sluice_ah *ah;

	CALL(sluice_qpg_create(stage.pd, &attr, &qp_group));
	UNDO(sluice_qpg_destroy, qp_group);
	for (uint32_t i = 0; i < 2; i++) {
		CALL(sluice_qpg_rx_create(qp_group, &(struct sluice_qpg_rx_attr){ .index = i },
					  &children[i]));
		UNDO(sluice_qpg_rx_destroy, children[i]);
		CALL(sluice_qpg_tx_create(
			qp_group, &(struct sluice_qp_attr){ .send_cq = stage.cq, .send_depth = 1 },
			&sender));
		UNDO(destroy_sender, sender);
	}
	CALL(sluice_qpg_start(qp_group));
	UNDO(sluice_qpg_stop, qp_group);
	CALL(sluice_qpg_set_table(qp_group, (const uint16_t[]){ 0 }, 1));
	assert_ok(sluice_qp_endpoint(sluice_qpg_parent(qp_group), &parent));
	struct sluice_ah_attr to = { .gid = parent.gid };
	struct sluice_sge source = fresh_source();

	memcpy(to.mac, parent.mac, sizeof(to.mac));
	CALL(sluice_ah_create(stage.pd, &to, &ah));
	UNDO(sluice_ah_destroy, ah);
	post_one(sender, (struct sluice_send){ .sges = &source,
					       .sge_count = 1,
					       .datagram = { ah, parent.qpn, QKEY } });
	for (uint64_t started = now_ms(); sluice_qpg_receive(children[0], &datagram, 1) != 1;)
		keep_waiting(started);
	assert_int_equal(datagram.source_qpn, parent.qpn);
	assert_memory_equal(datagram.payload, source.address, source.length);
}

/* A task that has had a step refused can never be posted, so a failure starts it afresh. */
static int build_task(struct sluice_group *group, struct sluice_qp *qp, struct sluice_task **task)
{
	struct sluice_sge source = fresh_source(), sink = empty_sink();
	int result = sluice_task_create(group, task);

	if (result < 0)
		return result;
	result =
		sluice_task_recv(*task, qp, &(struct sluice_recv){ .sges = &sink, .sge_count = 1 });
	if (result >= 0)
		result = sluice_task_send(*task, qp,
					  &(struct sluice_send){ .sges = &source, .sge_count = 1 });
	if (result >= 0)
		result = sluice_task_wait_recvs(*task, qp, 1);
	if (result >= 0)
		return sluice_task_post(*task, 1);
	assert_true(sluice_task_post(*task, 1) < 0);
	assert_ok(sluice_task_destroy(*task));
	return result;
}

static void channel_groups(void)
{
	struct sluice_task_completion completion;
	struct sluice_group_wait wait;
	struct sluice_group *group;
	struct sluice_task *task;
	struct sluice_qp *qp;

	CALL(sluice_group_create(stage.pd, &(struct sluice_group_attr){ .depth = 8 }, &group));
	UNDO(sluice_group_destroy, group);
	CALL(sluice_group_add_qp(group, NULL, 0, &qp));
	connect_qps(qp, qp);
	CALL(build_task(group, qp, &task));
	CALL(sluice_group_inspect(group, &wait));
	for (uint64_t started = now_ms(); sluice_group_poll(group, &completion, 1) != 1;)
		keep_waiting(started);
	assert_int_equal(completion.status, SLUICE_SUCCESS);
	expect_arrival();
	CALL(sluice_group_cancel(group));
	assert_int_equal(CALL(sluice_qp_query(qp, NULL, NULL)), SLUICE_QP_ERROR);
}

static void flush(void *memory, enum sluice_placement placement)
{
	struct sluice_flush_region region;
	struct sluice_flusher *flusher;
	struct sluice_mr *mr;
	struct sluice_qp *qp;

	CALL(sluice_flush_register(stage.pd, memory, FILE_BYTES, placement, &mr, &region));
	UNDO(sluice_mr_deregister, mr);
	if (placement == SLUICE_PLACEMENT_PERSISTENCE)
		CALL(sluice_mr_start_sync_thread(mr));
	CALL(sluice_qp_create(
		stage.pd, &(struct sluice_qp_attr){ .send_cq = stage.cq, .access = region.access },
		&qp));
	UNDO(sluice_qp_destroy, qp);
	connect_qps(qp, qp);
	CALL(sluice_flusher_create(qp, &region, placement, &flusher));
	UNDO(sluice_flusher_destroy, flusher);
	leave_if_dead();
	*(uint64_t *)memory = 0;
	assert_ok(sluice_atomic_write(flusher, 0, 42, 0, 0));
	assert_ok(sluice_flush(flusher, 0, sizeof(uint64_t), 0, SLUICE_SEND_SIGNALED));
	await_successes(stage.cq, 1);
	assert_int_equal(*(uint64_t *)memory, 42);
}

static void flush_to_memory(void)
{
	flush(stage.memory, SLUICE_PLACEMENT_VISIBILITY);
}

/* It must keep its name for as long as it is to persist. */
static void remove_file(void)
{
	unlink(file_path);
}

static const char *map_a_file(void)
{
	struct sluice_mr *mr = NULL;

	if (mapped_file == NULL) {
		int file = mkstemp(file_path);

		assert_ok(ftruncate(file, FILE_BYTES));
		assert_ok(atexit(remove_file));
		mapped_file = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
		close(file);
	}
	if (sluice_mr_register(stage.pd, mapped_file, FILE_BYTES, SLUICE_ACCESS_FLUSH_PERSISTENCE,
			       &mr) != 0)
		return "/var/tmp is not on a disk";
	assert_ok(sluice_mr_deregister(mr));
	return NULL;
}

static void flush_to_disk(void)
{
	flush(mapped_file, SLUICE_PLACEMENT_PERSISTENCE);
}

static int free_pool(struct rte_mempool *pool)
{
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	rte_mempool_free(pool);
	return 0;
}

struct rte_mempool *make_pool(void)
{
	faults_pause(true);
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"failing", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	faults_pause(false);
	assert_non_null(pool);
	UNDO(free_pool, pool);
	return pool;
}

static struct sluice_ethq *start_queue(struct rte_mempool *pool)
{
	struct sluice_ethq *queue;

	CALL(sluice_ethq_create(stage.device,
				&(struct sluice_ethq_attr){ .pool = pool, .depth = 16 }, &queue));
	UNDO(sluice_ethq_destroy, queue);
	CALL(sluice_ethq_start(queue));
	return queue;
}

static void ethernet_queues(void)
{
	struct sluice_steering *steering;
	struct sluice_device_attr port;
	struct rte_mempool *pool = make_pool();
	uint8_t macs[2][6] = { [1] = { 2, 0, 0, 0, 0, 1 } };

	CALL(sluice_device_query(stage.device, &port));
	CALL(sluice_ethernet_set_mtu(stage.device, 1500));
	struct sluice_ethq *sender = start_queue(NULL), *receiver = start_queue(pool);
	struct sluice_steering_attr attr = { .table = &receiver, .table_size = 1 };

	CALL(sluice_ethq_strip_vlan(receiver, 1));
	CALL(sluice_steering_create(stage.device, &attr, &steering));
	UNDO(sluice_steering_destroy, steering);
	memcpy(macs[0], port.mac, sizeof(port.mac));
	attr.macs = macs[0];
	attr.mac_count = 2;
	attr.flags = SLUICE_STEERING_LOOPBACK;
	CALL(sluice_steering_modify(steering, &attr));
	struct sluice_sge source = fresh_source();
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	memcpy(source.address, port.mac, sizeof(port.mac));
	memcpy(stage.memory + 12, "\x88\xb5", 2);
	memcpy(rte_pktmbuf_append(frame, source.length), source.address, source.length);
	assert_int_equal(sluice_ethq_send(sender, &frame, 1), 1);
	for (uint64_t started = now_ms(); sluice_ethq_receive(receiver, &frame, 1) != 1;)
		keep_waiting(started);
	assert_memory_equal(rte_pktmbuf_mtod(frame, void *), source.address, source.length);
	rte_pktmbuf_free(frame);
}

static struct sluice_cm_event next_event(struct sluice_cm *cm, enum sluice_cm_event_type type)
{
	struct sluice_cm_event event;

	for (uint64_t started = now_ms(); sluice_cm_poll(cm, &event, 1) != 1;)
		keep_waiting(started);
	faults_end();
	if (event.type != type)
		leave_after(event.status, "the end of a connection");
	return event;
}

/* A failure may leave the QP in RTR. */
static int accept_with(struct sluice_connection *request, struct sluice_qp *qp)
{
	int error = sluice_cm_accept(request, qp, NULL);

	if (error != -EISCONN)
		return error;
	assert_ok(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
	return sluice_cm_accept(request, qp, NULL);
}

static void neighbours_and_connections(void)
{
	struct sluice_cm_params hasty = { .timeout_ms = 1 };
	struct sluice_qp *client = make_qp((struct sluice_qp_attr){ 0 });
	struct sluice_qp *server = make_qp((struct sluice_qp_attr){ 0 });
	struct sluice_connection *connection;
	struct sluice_listener *listener;
	struct sluice_cm *cm;

	CALL(sluice_cm_create(stage.device, &(struct sluice_cm_attr){ .max_connections = 4 }, &cm));
	UNDO(sluice_cm_destroy, cm);
	CALL(sluice_cm_listen(cm, NULL, CM_PORT, NULL, &listener));
	UNDO(sluice_cm_unlisten, listener);
	CALL(sluice_cm_connect(cm, client, OWN_IP, CM_PORT, &hasty, &connection));
	UNDO(sluice_cm_release, connection);
	struct sluice_connection *request = next_event(cm, SLUICE_CM_REQUEST).connection;

	UNDO(sluice_cm_release, request);
	CALL(accept_with(request, server));
	next_event(cm, SLUICE_CM_ESTABLISHED);
	next_event(cm, SLUICE_CM_ESTABLISHED);
	write_through(client, (struct sluice_send){ 0 });
	CALL(sluice_cm_disconnect(connection));
	assert_int_equal(CALL(sluice_qp_query(client, NULL, NULL)), SLUICE_QP_ERROR);
	next_event(cm, SLUICE_CM_DISCONNECTED);
}

const struct scenario layer_scenarios[] = {
	{ .name = "qp_groups", .run = qp_groups, .has_fallback = true },
	{ .name = "channel_groups", .run = channel_groups, .has_fallback = true },
	{ .name = "flush_to_memory", .run = flush_to_memory, .has_fallback = true },
	{ .name = "flush_to_disk", .run = flush_to_disk, .obstacle = map_a_file },
	{ .name = "ethernet_queues", .run = ethernet_queues },
	{ .name = "neighbours_and_connections", .run = neighbours_and_connections },
	{ 0 },
};
