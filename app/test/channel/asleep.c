/* SPDX-License-Identifier: BSD-3-Clause */
/* A chain across three nodes, while this thread sleeps and calls nothing of the library. */
#include <unistd.h>

#include "nodes.h"

#define NODES 3
#define LAPS 4
#define MESSAGE_BYTES 10001
#define PATIENCE_MS 60000

static size_t place(unsigned int node, unsigned int lap)
{
	return (size_t)(lap * NODES + node) * MESSAGE_BYTES;
}

/* A message goes round the ring of nodes several times, and lands in a new place each time. */
static void go_round(struct fixture *const homes[NODES])
{
	struct sluice_group *groups[NODES];
	struct sluice_qp *links[NODES][2]; /* from each node to the next */
	struct sluice_task_completion completion;
	const uint8_t *first = homes[0]->a.memory, *last = first + place(0, LAPS);

	for (unsigned int node = 0; node < NODES; node++)
		assert_ok(sluice_group_create(homes[node]->pd, NULL, &groups[node]));
	for (unsigned int node = 0; node < NODES; node++)
		link_groups((struct sluice_group *[]){ groups[node], groups[(node + 1) % NODES] },
			    (uint32_t[2]){ 0 }, &patient, links[node]);
	fill_pattern(homes[0]->a.memory, MESSAGE_BYTES, 3);
	for (unsigned int node = 1; node < NODES; node++) {
		for (unsigned int lap = 0; lap < LAPS; lap++)
			assert_ok(sluice_task_post(relay_task(homes[node], groups[node],
							      links[node - 1][1], links[node][0],
							      place(node, lap), MESSAGE_BYTES),
						   lap));
	}
	struct sluice_task *start = new_task(groups[0]);

	for (unsigned int lap = 0; lap < LAPS; lap++) {
		step_send(homes[0], start, links[0][0], place(0, lap), MESSAGE_BYTES);
		step_recv(homes[0], start, links[NODES - 1][1], place(0, lap + 1), MESSAGE_BYTES);
		sluice_task_wait_recvs(start, links[NODES - 1][1], 1);
	}
	assert_true(is_zero(last, MESSAGE_BYTES));
	assert_ok(sluice_task_post(start, 9));
	for (uint64_t started = now_ms(); memcmp(first, last, MESSAGE_BYTES) != 0; usleep(10000))
		assert_in_range(now_ms() - started, 0, PATIENCE_MS);

	expect_task(homes[0], groups[0], 9, SLUICE_SUCCESS);
	for (unsigned int node = 1; node < NODES; node++) {
		for (unsigned int lap = 0; lap < LAPS; lap++)
			expect_task(homes[node], groups[node], lap, SLUICE_SUCCESS);
	}
	for (unsigned int node = 0; node < NODES; node++) {
		assert_int_equal(sluice_group_poll(groups[node], &completion, 1), 0);
		assert_ok(sluice_group_destroy(groups[node]));
	}
}

static void open_home(struct fixture *home, const char *arguments)
{
	fixture_open(home, arguments);
	assert_int_equal(home->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS, 0);
	end_create(home, &home->a, NULL, NULL);
}

static void three_nodes_of_one_device(void **state)
{
	struct fixture home;

	(void)state;
	open_home(&home, device_is_local() ? "progress=service" : "");
	go_round((struct fixture *[NODES]){ &home, &home, &home });
	fixture_close(&home);
}

static void the_middle_node_across_a_link(void **state)
{
	char folder[] = "/tmp/sluice-channel-with-a-name-too-long-for-hotplug-XXXXXX",
	     arguments[256];
	struct fixture homes[2];

	(void)state;
	fixture_needs_inproc_device();
	assert_non_null(mkdtemp(folder));
	for (int i = 0; i < 2; i++) {
		(void)snprintf(arguments, sizeof(arguments),
			       "progress=service,memif=%s/link,role=%s,ip=192.0.2.%d/24", folder,
			       i == 0 ? "server" : "client", i + 1);
		open_home(&homes[i], arguments);
	}
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_device_await_link(homes[i].device, PATIENCE_MS));
	go_round((struct fixture *[NODES]){ &homes[0], &homes[1], &homes[0] });
	fixture_close(&homes[1]);
	fixture_close(&homes[0]);
	assert_ok(rmdir(folder));
}

int test_asleep(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(three_nodes_of_one_device),
		cmocka_unit_test(the_middle_node_across_a_link),
	};

	return cmocka_run_group_tests_name("asleep", tests, NULL, NULL);
}
