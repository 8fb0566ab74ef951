/* SPDX-License-Identifier: BSD-3-Clause */
/* RDMA, ARP and the port on one device. */
#include <unistd.h>

#include "rig.h"

static void write_beside_frames(struct fixture *f)
{
	assert_ok(sluice_device_query(f->device, &f->attr));
	assert_ok(sluice_pd_create(f->device, &f->pd));
	fixture_pair(f, NULL, NULL, NULL);
	for (uint32_t round = 0; round < 5; round++) {
		struct sluice_sge sge = end_sge(&f->a, 0, 50000);

		fill_pattern(f->a.memory, sge.length, round);
		post_one(f->a.qp, fixture_request(f, SLUICE_OP_WRITE, round, &sge));
		assert_true(arrives((struct shape){ .payload = 1000 }));
		expect_completion(f, f->a.cq, round, SLUICE_SUCCESS);
		assert_memory_equal(f->a.memory, f->b.memory, sge.length);
	}
	assert_int_equal(rig_stats().ipackets, 10);
}

static void a_port_gives_its_device(void **state __rte_unused)
{
	struct fixture f = { 0 };

	rig_start(1, NULL);
	f.device = rig.device;
	write_beside_frames(&f);
	/* Its RDMA objects outlive the port. */
	assert_ok(rte_eth_dev_stop(rig.port));
	assert_int_equal(rte_eth_dev_close(rig.port), -EBUSY);
	assert_ok(rte_vdev_uninit(RIG_NAME));
	assert_int_equal(rte_pmd_sluice_device(rig.port, &rig.device), -ENODEV);
	rig.device = NULL;
	fixture_close(&f);
}

static void a_device_gets_a_port(void **state __rte_unused)
{
	struct fixture f = { 0 };
	uint16_t port;

	assert_ok(sluice_device_open(rig_spec(""), &f.device));
	assert_int_equal(rte_pmd_sluice_create_port("net_null0", f.device, &port), -EINVAL);
	assert_ok(rte_pmd_sluice_create_port(RIG_NAME, f.device, &port));
	rig_adopt(port);
	assert_ptr_equal(rig.device, f.device);
	rig_start(1, NULL);
	write_beside_frames(&f);
	assert_ok(rte_vdev_uninit(RIG_NAME));
	rig.device = NULL;
	fixture_close(&f);
}

/* The peer finds the port's MAC, and the port sees what was asked too. */
static void check_resolves(struct sluice_neigh *ours, struct sluice_device *peer,
			   unsigned int index, bool port_runs)
{
	struct sluice_neigh *theirs;
	struct sluice_gid gid;
	uint8_t mac[6];
	int result = -EINPROGRESS;

	assert_ok(sluice_address_gid(rig.device, index, &gid));
	assert_ok(sluice_neigh_create(peer, NULL, &theirs));
	assert_ok(rte_eth_stats_reset(rig.port));
	for (uint64_t started = now_ms(); result == -EINPROGRESS;) {
		result = sluice_neigh_resolve(theirs, index, &gid, mac);
		assert_true(sluice_neigh_poll(theirs) >= 0 && sluice_neigh_poll(ours) >= 0);
		fixture_wait(&(struct fixture){ 0 }, started);
	}
	assert_ok(result);
	assert_memory_equal(mac, &rig.mac, sizeof(mac));
	assert_ok(sluice_neigh_destroy(theirs));
	for (bool seen = !port_runs; !seen;) {
		struct rte_mbuf *mbuf = await_mbuf(NULL);

		seen = memmem(rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len,
			      gid.bytes + (index == 0 ? 12 : 0), index == 0 ? 4 : 16) != NULL;
		rte_pktmbuf_free(mbuf);
	}
}

static void neighbours_are_answered_while_the_port_runs(void **state __rte_unused)
{
	struct sluice_device *peer;
	struct sluice_neigh *neigh;
	char text[256];
	uint16_t port;

	fixture_needs_inproc_device();
	(void)snprintf(text, sizeof(text),
		       "device=soft,memif=/tmp/sluice-ethdev-%d,role=server,ip=192.0.2.1/"
		       "24,ip=2001:db8::1/64",
		       getpid());
	assert_ok(rte_vdev_init(RIG_NAME, text));
	assert_ok(rte_eth_dev_get_port_by_name(RIG_NAME, &port));
	rig_adopt(port);
	(void)snprintf(
		text, sizeof(text),
		"soft,memif=/tmp/sluice-ethdev-%d,role=client,ip=192.0.2.2/24,ip=2001:db8::2/64",
		getpid());
	assert_ok(sluice_device_open(text, &peer));
	assert_ok(sluice_device_await_link(rig.device, 60000));
	assert_ok(sluice_neigh_create(rig.device, NULL, &neigh));
	rig_start(1, NULL);
	assert_ok(rte_eth_allmulticast_enable(rig.port));
	for (unsigned int index = 0; index < 2; index++)
		check_resolves(neigh, peer, index, true);
	assert_ok(rte_eth_dev_stop(rig.port));
	check_resolves(neigh, peer, 1, false);
	assert_ok(rte_eth_dev_start(rig.port));
	assert_ok(sluice_neigh_destroy(neigh));
	assert_ok(sluice_neigh_create(rig.device, NULL, &neigh));
	check_resolves(neigh, peer, 0, true);
	assert_ok(sluice_neigh_destroy(neigh));
	assert_ok(sluice_device_close(peer));
}

static void frames_get_only_a_copy_of_icmp(void **state __rte_unused)
{
	struct sluice_frames *frames;
	struct sluice_frame burst[4];

	fixture_needs_inproc_device();
	fixture_skip_on("cx4", "cannot copy a frame to both");
	rig_start(1, NULL);
	assert_ok(sluice_frames_create(rig.device, NULL, &frames));
	assert_true(arrives((struct shape){ 0 }));
	assert_true(arrives((struct shape){ .protocol = IPPROTO_ICMP, .payload = 58 }));
	assert_false(arrives((struct shape){ .protocol = IPPROTO_ICMP, .to = &stranger }));
	assert_int_equal(sluice_frames_receive(frames, burst, COUNT_OF(burst)), 1);
	assert_int_equal(burst[0].length, 100);
	assert_ok(sluice_frames_destroy(frames));
}

int test_sharing(void)
{
	static const struct CMUnitTest tests[] = {
		RIG_TEST(a_port_gives_its_device),
		RIG_TEST(a_device_gets_a_port),
		RIG_TEST(neighbours_are_answered_while_the_port_runs),
		RIG_TEST(frames_get_only_a_copy_of_icmp),
	};

	return cmocka_run_group_tests_name("sharing", tests, NULL, NULL);
}
