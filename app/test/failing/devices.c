/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios that open devices of their own. */
#include <unistd.h>

#include <rte_bus_vdev.h>

#include "faults.h"
#include "sweep.h"

static struct sluice_device *open_device(const char *arguments)
{
	struct sluice_device *device;
	char spec[256];

	(void)snprintf(spec, sizeof(spec), "soft,profile=%s,%s", stage.profile, arguments);
	CALL(sluice_device_open(spec, &device));
	UNDO(sluice_device_close, device);
	return device;
}

/* Closing takes down what the first DC and Ethernet queues have made for all. */
static void open_and_close(void)
{
	struct sluice_device_entry entry;
	struct sluice_ethq *queue;

	CALL(sluice_device_list(&entry, 1));
	stage.device = open_device("shares=2,ip=" OWN_IP ",trace=/dev/null,device_trace=/dev/null");
	CALL(sluice_event_fd(stage.device));
	faults_pause(true);
	CALL(sluice_pd_create(stage.device, &stage.pd));
	UNDO(sluice_pd_destroy, stage.pd);
	CALL(sluice_cq_create(stage.device, NULL, &stage.cq));
	UNDO(sluice_cq_destroy, stage.cq);
	make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	CALL(sluice_ethq_create(stage.device, NULL, &queue));
	UNDO(sluice_ethq_destroy, queue);
	faults_pause(false);
}

/* Once, because DPDK's own drivers leak when a port is removed. */
static const char *make_port(void)
{
	return rte_vdev_init("net_null0", "") == 0 ? NULL : "DPDK has no net_null";
}

static void a_port(void)
{
	open_device("progress=inline,port=net_null0,shares=2,pcap=/dev/"
		    "null,loss=0.5,reorder=0.5,bottleneck_mbps=1000");
}

/* Whatever has failed, nothing may be left in it. */
static int remove_folder(char *path)
{
	assert_ok(rmdir(path));
	return 0;
}

static struct sluice_qp *join_link(const char *arguments)
{
	stage.device = open_device(arguments);
	faults_pause(true);
	CALL(sluice_pd_create(stage.device, &stage.pd));
	UNDO(sluice_pd_destroy, stage.pd);
	CALL(sluice_cq_create(stage.device, NULL, &stage.cq));
	UNDO(sluice_cq_destroy, stage.cq);
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ 0 });

	faults_pause(false);
	return qp;
}

/* The first frames each way make the rings. */
static void the_local_link(void)
{
	static char folder[32];
	struct sluice_completion completion;
	char arguments[64];

	(void)snprintf(folder, sizeof(folder), "/tmp/sluice-test-XXXXXX");
	assert_non_null(mkdtemp(folder));
	UNDO(remove_folder, folder);
	(void)snprintf(arguments, sizeof(arguments), "progress=inline,local=%s", folder);
	struct sluice_qp *responder = join_link(arguments);

	faults_pause(true);
	struct sluice_qp *requester = join_link(arguments);

	connect_qps(requester, responder);
	post_one(requester,
		 (struct sluice_send){ .opcode = SLUICE_OP_WRITE, .flags = SLUICE_SEND_SIGNALED });
	for (uint64_t started = now_ms(); sluice_cq_poll(stage.cq, &completion, 1) != 1;
	     keep_waiting(started))
		sluice_device_progress(sluice_qp_device(responder), 0);
	assert_int_equal(completion.status, SLUICE_SUCCESS);
}

const struct scenario device_scenarios[] = {
	{ .name = "open_and_close", .run = open_and_close, .opens_device = true },
	{ .name = "a_port",
	  .run = a_port,
	  .obstacle = make_port,
	  .opens_device = true,
	  .spares_commands = true },
	{ .name = "the_local_link",
	  .run = the_local_link,
	  .opens_device = true,
	  .spares_commands = true },
	{ 0 },
};
