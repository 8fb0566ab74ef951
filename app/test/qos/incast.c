/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Eight devices WRITE to a ninth through a hub that the test runs. It forwards twice as fast as the
 * ninth reads, drops what does not fit in its buffer, and floods pause frames.
 */
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "qos_topics.h"

#define SENDERS 8
#define RECEIVER SENDERS
#define BUFFER_FRAMES 256
#define MESSAGE_BYTES (END_BYTES / 2)

static struct node {
	struct fixture fixture;
	struct rte_ring *in, *out;
	int port;
} nodes[SENDERS + 1];
static struct end targets[SENDERS];
static unsigned int dropped;

static struct rte_ring *make_ring(const char *direction, int index)
{
	char name[RTE_RING_NAMESIZE];

	(void)snprintf(name, sizeof(name), "hub_%s%d", direction, index);
	return rte_ring_create(name, BUFFER_FRAMES, SOCKET_ID_ANY, RING_F_EXACT_SZ);
}

static void open_node(int index, const char *keys)
{
	struct node *node = &nodes[index];
	char text[256];

	node->in = make_ring("in", index);
	node->out = make_ring("out", index);
	(void)snprintf(text, sizeof(text), "hub%d", index);
	node->port = rte_eth_from_rings(text, &node->in, 1, &node->out, 1, rte_socket_id());
	(void)snprintf(text, sizeof(text),
		       "port=net_ring_hub%d,mac=02:00:00:00:00:0%d,ip=192.0.2.%d,mtu=1024,%s",
		       index, index, index + 1, keys);
	fixture_open(&node->fixture, text);
	stretch_pauses(first_share(node->fixture.device));
}

static void deliver(unsigned int to, struct rte_mbuf *frame)
{
	assert_true(frame != NULL && to <= RECEIVER);
	if (rte_ring_enqueue(nodes[to].in, frame) == 0)
		return;
	dropped++;
	rte_pktmbuf_free(frame);
}

static void run_node(const struct node *node)
{
	struct rte_mbuf *frame;

	sluice_device_progress(node->fixture.device, 0);
	while (rte_ring_dequeue(node->out, (void **)&frame) == 0) {
		const uint8_t *mac = rte_pktmbuf_mtod(frame, const uint8_t *);

		if (mac[0] == 2) {
			deliver(mac[5], frame);
			continue;
		}
		for (unsigned int i = 0; i < SENDERS; i++)
			deliver(i, rte_pktmbuf_copy(frame, frame->pool, 0, UINT32_MAX));
		rte_pktmbuf_free(frame);
	}
}

/* With no ACK timer, nothing depends on the clock. */
static void start_write(int sender)
{
	struct fixture *f = &nodes[sender].fixture;

	end_create(f, &f->a, NULL, NULL);
	end_create(&nodes[RECEIVER].fixture, &targets[sender], NULL, NULL);
	qps_connect(f->a.qp, targets[sender].qp,
		    &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACK_TIMEOUT });
	fill_pattern(f->a.memory, MESSAGE_BYTES, sender);
	struct sluice_sge sge = end_sge(&f->a, 0, MESSAGE_BYTES);

	post_one(f->a.qp, (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						.sges = &sge,
						.sge_count = 1,
						.remote_address = (uintptr_t)targets[sender].memory,
						.rkey = sluice_mr_rkey(targets[sender].mr) });
}

static bool all_has_landed(void)
{
	for (int i = 0; i < SENDERS; i++) {
		if (targets[i].memory[MESSAGE_BYTES - 1] == 0)
			return false;
	}
	return true;
}

/* A frame belongs to the pool of the device that sent it, so none may be left when that closes. */
static void close_all(void)
{
	struct rte_eth_dev_info info;
	void *frame;

	for (int i = 0; i < SENDERS; i++) {
		end_destroy(&targets[i]);
		end_destroy(&nodes[i].fixture.a);
	}
	for (int i = 0; i <= RECEIVER; i++) {
		while (rte_ring_dequeue(nodes[i].in, &frame) == 0 ||
		       rte_ring_dequeue(nodes[i].out, &frame) == 0)
			rte_pktmbuf_free(frame);
	}
	for (int i = RECEIVER; i >= 0; i--) {
		fixture_close(&nodes[i].fixture);
		assert_ok(rte_eth_dev_info_get(nodes[i].port, &info));
		assert_ok(rte_dev_remove(info.device));
		rte_ring_free(nodes[i].in);
		rte_ring_free(nodes[i].out);
	}
}

/* Runs until all has landed, or until the first frame is dropped. */
static void run_incast(const char *sender_keys, const char *receiver_keys)
{
	for (int i = 0; i <= RECEIVER; i++)
		open_node(i, i == RECEIVER ? receiver_keys : sender_keys);
	for (int i = 0; i < SENDERS; i++)
		start_write(i);
	dropped = 0;
	const uint64_t started = now_ms();

	for (unsigned int turn = 0; dropped == 0 && !all_has_landed(); turn++) {
		assert_true(now_ms() - started < 30000);
		run_node(&nodes[turn % SENDERS]);
		if (turn % 2 == 1)
			run_node(&nodes[RECEIVER]);
	}
}

static void eight_senders_lose_nothing(void **state)
{
	static const struct {
		const char *keys, *counter;
	} cases[] = { { "pfc=3,vlan=7,service_level=3", "rx_prio3_pause" },
		      { "pfc=5,trust=dscp,dscp_map=26:5,traffic_class=104", "rx_prio5_pause" },
		      { "pfc=0,bottleneck_mbps=2000,bottleneck_kib=8", "rx_prio0_pause" },
		      { "pause=on", "rx_pause_ctrl_phy" } };

	(void)state;
	for (size_t each = 0; each < COUNT_OF(cases); each++) {
		run_incast(cases[each].keys, cases[each].keys);
		assert_int_equal(dropped, 0);
		assert_int_equal(fixture_counter(&nodes[RECEIVER].fixture, "fault_overflowed"), 0);
		for (int i = 0; i < SENDERS; i++) {
			const struct fixture *f = &nodes[i].fixture;

			assert_memory_equal(f->a.memory, targets[i].memory, MESSAGE_BYTES);
			assert_int_equal(fixture_counter(f, "retransmitted_packets"), 0);
			assert_true(link_counter(f->device, cases[each].counter) > 0);
		}
		close_all();
	}
}

static void they_lose_frames_unless_both_ends_have_pfc(void **state)
{
	static const char *const keys[] = { "pfc=0", "pfc=none" };

	(void)state;
	for (int i = 0; i < 2; i++) {
		run_incast(keys[i], keys[!i]);
		assert_true(dropped > 0);
		close_all();
	}
}

int test_incast(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(eight_senders_lose_nothing),
		cmocka_unit_test(they_lose_frames_unless_both_ends_have_pfc),
	};

	return cmocka_run_group_tests_name("incast", tests, NULL, NULL);
}
