/* SPDX-License-Identifier: BSD-3-Clause */
/* Two devices, on two ports of the test's own that rings join. Queue 1 of each is the device's. */
#include <poll.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "members.h"

#define BURST 48
#define QUEUES 2

enum mangling { AS_IT_IS, CHAINED, VLAN_STRIPPED };

static struct rte_ring *rings[2][QUEUES];
static struct rte_mempool *pool;
static int ports[2];
static enum mangling mangling;
static uint32_t take_flags;
static unsigned int kept[2];

static int ports_setup(void **state)
{
	char name[RTE_RING_NAMESIZE];

	(void)state;
	pool = rte_pktmbuf_pool_create("program", 2047, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	assert_non_null(pool);
	for (int i = 0; i < 2 * QUEUES; i++) {
		(void)snprintf(name, sizeof(name), "wire%d", i);
		rings[i / QUEUES][i % QUEUES] = rte_ring_create(name, 128, SOCKET_ID_ANY, 0);
	}
	for (int side = 0; side < 2; side++) {
		int id = rte_eth_from_rings(side == 0 ? "left" : "right", rings[side], QUEUES,
					    rings[!side], QUEUES, rte_socket_id());

		assert_ok(rte_eth_dev_configure(id, QUEUES, QUEUES, &(struct rte_eth_conf){ 0 }));
		for (int queue = 0; queue < QUEUES; queue++)
			assert_ok(rte_eth_rx_queue_setup(id, queue, 0, SOCKET_ID_ANY, NULL, pool) |
				  rte_eth_tx_queue_setup(id, queue, 0, SOCKET_ID_ANY, NULL));
		assert_ok(rte_eth_dev_start(id));
		ports[side] = id;
	}
	return 0;
}

static void empty_rings(void)
{
	void *frame;

	for (int i = 0; i < 2 * QUEUES; i++) {
		while (rte_ring_dequeue(rings[i / QUEUES][i % QUEUES], &frame) == 0)
			rte_pktmbuf_free(frame);
	}
}

static int ports_teardown(void **state)
{
	struct rte_eth_dev_info info;

	(void)state;
	for (int side = 0; side < 2; side++)
		assert_ok(rte_eth_dev_info_get(ports[side], &info) | rte_dev_remove(info.device));
	for (int i = 0; i < 2 * QUEUES; i++)
		rte_ring_free(rings[i / QUEUES][i % QUEUES]);
	rte_mempool_free(pool);
	return 0;
}

static int close_devices(void **state)
{
	(void)state;
	member_leave(0);
	member_leave(1);
	empty_rings();
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	mangling = AS_IT_IS;
	take_flags = kept[0] = kept[1] = 0;
	return 0;
}

static void open_devices(const char *more)
{
	char arguments[256];

	fixture_needs_inproc_device();
	for (int side = 0; side < 2; side++) {
		(void)snprintf(arguments, sizeof(arguments),
			       "shared_port=%d,tx_queue=1,mac=02:00:00:00:00:0%d,ip=192.0.2.%d/24,"
			       "ip=2001:db8::%d/64%s",
			       ports[side], side + 1, side + 1, side + 1, more);
		fixture_open(&members[side], arguments);
	}
}

static struct rte_mbuf *frame_of(const void *bytes, uint16_t length)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

	assert_non_null(frame);
	memcpy(rte_pktmbuf_append(frame, length), bytes, length);
	return frame;
}

/* As a NIC would give it: in the program's own mbufs. */
static struct rte_mbuf *as_received(struct rte_mbuf *sent)
{
	uint16_t first = mangling == CHAINED ? RTE_MIN(sent->data_len, 100) : sent->data_len;
	struct rte_mbuf *frame = frame_of(rte_pktmbuf_mtod(sent, void *), first);

	if (first < sent->data_len)
		assert_ok(rte_pktmbuf_chain(frame,
					    frame_of(rte_pktmbuf_mtod_offset(sent, void *, first),
						     sent->data_len - first)));
	if (mangling == VLAN_STRIPPED)
		assert_ok(rte_vlan_strip(frame));
	rte_pktmbuf_free(sent);
	return frame;
}

/* The other side's table sends these at times of its own, and they are for a switch. */
static bool is_mld_report(const struct rte_mbuf *frame)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);

	return frame->data_len == 86 && bytes[12] == 0x86 && bytes[20] == 0 && bytes[62] == 131;
}

static void run_both(uint64_t started)
{
	struct rte_mbuf *frames[BURST];

	for (int side = 0; side < 2; side++) {
		uint16_t count = rte_eth_rx_burst(ports[side], 1, frames, BURST);

		assert_true(rte_ring_empty(rings[side][0]));
		for (uint16_t i = 0; i < count; i++)
			frames[i] = as_received(frames[i]);
		int left = sluice_port_take(members[side].device, 0, frames, count, take_flags);

		assert_in_range(left, 0, count);
		for (int i = 0; i < left; i++)
			kept[side] += !is_mld_report(frames[i]);
		rte_pktmbuf_free_bulk(frames, left);
	}
	members_wait(started);
}

static void write_across(uint32_t address_index)
{
	const struct end *from = &members[0].a, *to = &members[1].a;
	struct sluice_completion completion;
	uint64_t started = now_ms();

	ends_pair(&members[0], &members[0].a, &members[1], &members[1].a,
		  &(struct sluice_qp_attr){ .address_index = address_index }, &no_timeout);
	fill_pattern(from->memory, END_BYTES, address_index);
	post_write(from, (uintptr_t)to->memory, sluice_mr_rkey(to->mr), END_BYTES);
	while (sluice_cq_poll(from->cq, &completion, 1) == 0)
		run_both(started);
	assert_int_equal(completion.status, SLUICE_SUCCESS);
	assert_ok(memcmp(from->memory, to->memory, END_BYTES));
}

static void rdma_works_whatever_shape_the_mbufs_come_in(void **state)
{
	for (enum mangling shape = AS_IT_IS; shape <= VLAN_STRIPPED; shape++) {
		open_devices(shape != AS_IT_IS ? ",vlan=7" : "");
		mangling = shape;
		assert_int_equal(members[0].attr.mtu, 1024);
		write_across(0);
		write_across(1);
		assert_int_equal(kept[0] + kept[1], 0);
		close_devices(state);
	}
}

static void resolve_both_addresses(void)
{
	struct sluice_neigh *tables[2];
	uint64_t started = now_ms();
	struct sluice_gid gid;
	uint8_t mac[6];

	for (int side = 0; side < 2; side++)
		assert_ok(sluice_neigh_create(members[side].device, NULL, &tables[side]));
	/* Without the announcements, so that it has to ask. */
	members_wait(started);
	empty_rings();
	for (unsigned int index = 0; index < 2; index++) {
		assert_ok(sluice_address_gid(members[1].device, index, &gid));
		while (sluice_neigh_resolve(tables[0], index, &gid, mac) != 0) {
			sluice_neigh_poll(tables[0]);
			sluice_neigh_poll(tables[1]);
			run_both(started);
		}
		assert_memory_equal(mac, members[1].attr.mac, sizeof(mac));
	}
	assert_ok(sluice_neigh_destroy(tables[0]) | sluice_neigh_destroy(tables[1]));
}

static void neighbours_are_resolved_and_the_program_may_listen_in(void **state)
{
	(void)state;
	open_devices("");
	resolve_both_addresses();
	assert_int_equal(kept[0] + kept[1], 0);
	take_flags = SLUICE_TAKE_COPY_NEIGHBOURS;
	resolve_both_addresses();
	assert_true(kept[0] >= 2 && kept[1] >= 2);
}

static void both_hear_a_host_announce_itself(void **state)
{
	struct sluice_neigh *neigh;
	uint64_t started = now_ms();

	(void)state;
	open_devices("");
	assert_ok(sluice_neigh_create(members[0].device, NULL, &neigh));
	for (int round = 0; round < 4; round++)
		run_both(started);
	assert_int_equal(kept[1], 2);
	assert_int_equal(fixture_counter(&members[1], "drop_not_roce"), 2);
	assert_ok(sluice_neigh_destroy(neigh));
}

static struct rte_mbuf *a_real_request(void)
{
	struct rte_mbuf *frame = NULL;

	ends_pair(&members[0], &members[0].a, &members[1], &members[1].a, NULL, &no_timeout);
	post_write(&members[0].a, (uintptr_t)members[1].a.memory, sluice_mr_rkey(members[1].a.mr),
		   8);
	sluice_device_progress(members[0].device, 0);
	assert_int_equal(rte_eth_rx_burst(ports[1], 1, &frame, 1), 1);
	return frame;
}

static void near_misses_stay_with_the_program_in_their_order(void **state)
{
	/*
	 * The MAC, the Ethernet type, IP options, a fragment, the protocol, the address, the port.
	 */
	static const uint8_t spoiled[] = { 5, 13, 14, 21, 23, 33, 37 };
	struct rte_mbuf *frames[2 * COUNT_OF(spoiled) + 42], *expected[COUNT_OF(frames)];
	uint16_t count = 0, theirs = 0;

	(void)state;
	open_devices("");
	struct rte_mbuf *real = a_real_request();
	const uint8_t *bytes = rte_pktmbuf_mtod(real, const uint8_t *);

	for (size_t i = 0; i < COUNT_OF(spoiled); i++) {
		frames[count++] = frame_of(bytes, real->data_len);
		frames[count] = expected[theirs++] = frame_of(bytes, real->data_len);
		rte_pktmbuf_mtod(frames[count], uint8_t *)[spoiled[i]] ^= 4;
		count++;
	}
	/* Cut short of a whole UDP header. The bytes beyond are there, and must not be read. */
	for (uint16_t length = 0; length < 42; length++) {
		frames[count] = expected[theirs++] = frame_of(bytes, real->data_len);
		assert_ok(rte_pktmbuf_trim(frames[count++], real->data_len - length));
	}
	assert_int_equal(sluice_port_take(members[1].device, 0, frames, count, 0), theirs);
	assert_memory_equal(frames, expected, theirs * sizeof(void *));
	rte_pktmbuf_free_bulk(frames, theirs);
	fixture_idle(&members[1], 0);
	assert_int_equal(fixture_counter(&members[1], "duplicate_request"), COUNT_OF(spoiled) - 1);

	end_destroy(&members[1].a);
	assert_ok(sluice_address_remove(members[1].device, 0));
	assert_int_equal(sluice_port_take(members[1].device, 0, &real, 1, 0), 1);
	rte_pktmbuf_free(real);
}

static void a_frame_wakes_the_share_and_too_many_are_counted(void **state)
{
	uint64_t timeout_ns;

	(void)state;
	open_devices("");
	struct rte_mbuf *real = a_real_request();
	struct pollfd wait = { sluice_device_sleep_begin(members[1].device, 0, &timeout_ns), POLLIN,
			       0 };

	assert_true(wait.fd >= 0 && timeout_ns == SLUICE_SLEEP_FOREVER && poll(&wait, 1, 0) == 0);
	for (int i = 0; i < 1100; i++) {
		struct rte_mbuf *frame = frame_of(rte_pktmbuf_mtod(real, void *), real->data_len);

		assert_ok(sluice_port_take(members[1].device, 0, &frame, 1, 0));
	}
	rte_pktmbuf_free(real);
	assert_int_equal(poll(&wait, 1, 0), 1);
	sluice_device_sleep_end(members[1].device, 0);
	sluice_device_progress(members[1].device, 0);
	assert_int_equal(fixture_counter(&members[1], "drop_share_full"), 1100 - 1023);
}

static void count_pool(struct rte_mempool *each __rte_unused, void *count)
{
	++*(unsigned int *)count;
}

static void frames_in_the_port_outlive_the_device_whose_pool_serves_the_next(void **state)
{
	unsigned int before = 0, after = 0;
	char name[RTE_MEMPOOL_NAMESIZE];

	open_devices("");
	struct rte_mbuf *frame = a_real_request();

	(void)snprintf(name, sizeof(name), "%s", frame->pool->name);
	rte_mempool_walk(count_pool, &before);
	close_devices(state);
	assert_non_null(rte_mempool_lookup(name));
	open_devices("");
	rte_mempool_walk(count_pool, &after);
	assert_int_equal(after, before);
	rte_pktmbuf_free(frame);
}

static void mistakes_are_refused(void **state)
{
	static const struct {
		const char *spec;
		int error;
		const char *words;
	} cases[] = {
		{ "soft,shared_port=net_ring_left", EINVAL, "go together" },
		{ "soft,tx_queue=1", EINVAL, "go together" },
		{ "soft,shared_port=nothing,tx_queue=1", ENODEV, "has probed" },
		{ "soft,shared_port=70000,tx_queue=1", ENODEV, "has probed" },
		{ "soft,shared_port=net_ring_left,tx_queue=2", EINVAL, "configure it with 3" },
		{ "soft,shared_port=net_ring_left,tx_queue=1,shares=2", EINVAL,
		  "configure it with 3" },
		{ "soft,shared_port=net_ring_left,tx_queue=1,port=net_null0", EINVAL, "only one" },
	};
	struct sluice_device *device;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(sluice_device_open(cases[i].spec, &device), cases[i].error,
			       cases[i].words);
	fixture_open(&members[0], "shared_port=net_ring_left,tx_queue=0,shares=2");
	fixture_open(&members[1], "");
	assert_ok(sluice_port_take(members[0].device, 1, NULL, 0, 0));
	assert_int_equal(sluice_port_take(members[0].device, 2, NULL, 0, 0), -EINVAL);
	assert_int_equal(sluice_port_take(members[0].device, 0, NULL, 0, 2), -EOPNOTSUPP);
	assert_int_equal(sluice_port_take(members[1].device, 0, NULL, 0, 0), -ENOTCONN);
}

#define SHARED_TEST(test) cmocka_unit_test_teardown(test, close_devices)

int test_shared(void)
{
	const struct CMUnitTest tests[] = {
		SHARED_TEST(rdma_works_whatever_shape_the_mbufs_come_in),
		SHARED_TEST(neighbours_are_resolved_and_the_program_may_listen_in),
		SHARED_TEST(both_hear_a_host_announce_itself),
		SHARED_TEST(near_misses_stay_with_the_program_in_their_order),
		SHARED_TEST(a_frame_wakes_the_share_and_too_many_are_counted),
		SHARED_TEST(frames_in_the_port_outlive_the_device_whose_pool_serves_the_next),
		SHARED_TEST(mistakes_are_refused),
	};

	return cmocka_run_group_tests_name("shared", tests, ports_setup, ports_teardown);
}
