/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for the libibverbs calls. */
#include "verbs.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>

#include "cma.h"
#include "eal_hooks.h"
#include "faults.h"
#include "loopback_qp.h"
#include "settings.h"

#define DEPTH 4
#define MOST_OPEN_FOLDERS 4

struct ibv_context *verbs_context;

static char folder[] = "/tmp/sluice-test-XXXXXX";
static struct runtime *runtime;

/* The EAL has been started already. */
void eal_hooks_begin(bool with_drivers __rte_unused)
{
}

void eal_hooks_end(void)
{
}

__typeof__(progress_start) __real_progress_start, __wrap_progress_start;

/* Or which allocation is the Nth would depend on the scheduler. */
int __wrap_progress_start(struct runtime *starting)
{
	starting->progress.stopping = true;
	int error = __real_progress_start(starting);

	if (error == 0) {
		assert_ok(pthread_join(starting->progress.thread, NULL));
		runtime = starting;
	}
	return error;
}

static int remove_entry(const char *path, const struct stat *status __rte_unused,
			int kind __rte_unused, struct FTW *place __rte_unused)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void choose_device(void)
{
	static char spec[64];

	if (spec[0] != '\0')
		return;
	assert_non_null(mkdtemp(folder));
	assert_ok(atexit(remove_folder));
	(void)snprintf(spec, sizeof(spec), "soft,progress=inline,local=%s", folder);
	assert_ok(setenv(SETTING_DEVICE, spec, 1));
	assert_ok(setenv(SETTING_VERBOSE, "1", 1)); /* so that it leaves the log's levels alone */
}

/* Closes the context that rdma_cm's IDs share, which otherwise lasts as long as the process. */
static void close_cm(void)
{
	struct ibv_context *context = runtime->cm_context;

	if (runtime->cm_registry != NULL)
		free(runtime->cm_registry->spare_event);
	free(runtime->cm_registry);
	runtime->cm_registry = NULL;
	runtime->cm_hang_up = NULL;
	runtime->cm_context = NULL;
	runtime->cm_pd = NULL;
	if (context != NULL)
		ibv_close_device(context);
}

static int close_runtime(void *unused __rte_unused)
{
	if (runtime == NULL)
		return 0;
	close_cm();
	assert_true(LIST_EMPTY(&runtime->contexts));
	runtime_close_if_unused();
	runtime = NULL;
	return 0;
}

static void set_stage(void)
{
	choose_device();
	verbs_context = ibv_open_device(verbs_device());
	assert_non_null(verbs_context);
	stage.device = runtime->device;
}

static void strike_stage(void)
{
	assert_true(TAILQ_EMPTY(&to_context(verbs_context)->objects));
	assert_ok(ibv_close_device(verbs_context));
	close_runtime(NULL);
}

const struct setting verbs_setting = { set_stage, strike_stage };

void await_readable(int fd)
{
	for (uint64_t started = now_ms();
	     poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) != 1;
	     keep_waiting(started)) {
		sluice_device_progress(runtime->device, 0);
		verbs_deliver_completions(runtime);
		verbs_deliver_events(runtime);
		runtime_poll_cm(runtime);
	}
	faults_end();
}

/* The sweep's undoing takes negative errors. */
#define UNDOER(destroy, type) \
	static int undo_##destroy(struct type *object) \
	{ \
		return -destroy(object); \
	}

UNDOER(ibv_close_device, ibv_context)
UNDOER(ibv_dealloc_pd, ibv_pd)
UNDOER(ibv_dealloc_td, ibv_td)
UNDOER(ibv_dereg_mr, ibv_mr)
UNDOER(ibv_dealloc_mw, ibv_mw)
UNDOER(ibv_destroy_comp_channel, ibv_comp_channel)
UNDOER(ibv_destroy_cq, ibv_cq)
UNDOER(ibv_destroy_qp, ibv_qp)
UNDOER(ibv_destroy_srq, ibv_srq)
UNDOER(ibv_destroy_ah, ibv_ah)
UNDOER(ibv_close_xrcd, ibv_xrcd)

#define KEEP(destroy, call) \
	__extension__({ \
		__typeof__(call) kept_ = MAKE(call); \
		UNDO(undo_##destroy, kept_); \
		kept_; \
	})

struct ibv_pd *make_pd(struct ibv_context *context)
{
	return KEEP(ibv_dealloc_pd, ibv_alloc_pd(context));
}

struct ibv_mr *make_mr(struct ibv_pd *pd)
{
	return KEEP(ibv_dereg_mr, (ibv_reg_mr)(pd, stage.memory, STAGE_BYTES, VERBS_RIGHTS));
}

void post_write(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	static uint32_t seed;
	struct ibv_sge sge = { (uintptr_t)stage.memory, STAGE_BYTES / 2, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_WRITE,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { sge.addr + sge.length, mr->rkey } };

	leave_if_dead();
	fill_pattern(stage.memory, sge.length, ++seed);
	assert_ok(ibv_post_send(qp, &wr, &bad));
}

void await_write(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (uint64_t started = now_ms(); ibv_poll_cq(cq, 1, &wc) != 1;)
		keep_waiting(started);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_memory_equal(stage.memory, stage.memory + STAGE_BYTES / 2, STAGE_BYTES / 2);
}

static int free_list(struct ibv_device **list)
{
	ibv_free_device_list(list);
	return 0;
}

static void opening(void)
{
	choose_device();
	UNDO(close_runtime, NULL);
	struct ibv_device **list = MAKE(ibv_get_device_list(NULL));

	UNDO(free_list, list);
	KEEP(ibv_close_device, ibv_open_device(list[0]));
}

static void connect_in_steps(struct ibv_qp *qp)
{
	union ibv_gid own;

	assert_ok(ibv_query_gid(qp->context, VERBS_PORT, 0, &own));
	while (qp->state != IBV_QPS_RTS)
		VERB(loopback_qp_advance(qp, &own, VERBS_RIGHTS));
}

/* Neither kind of event may be lost. */
static void queues_and_events(void)
{
	struct ibv_pd *pd = make_pd(verbs_context);
	struct ibv_mr *mr = make_mr(pd);
	struct ibv_comp_channel *channel =
		KEEP(ibv_destroy_comp_channel, ibv_create_comp_channel(verbs_context));
	struct ibv_cq *cq = KEEP(ibv_destroy_cq, ibv_create_cq(verbs_context, 1, NULL, channel, 0));
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = KEEP(
			ibv_destroy_srq,
			ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { DEPTH, 1 } })),
		.cap = { DEPTH, 0, 1 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};
	struct ibv_qp *qp = KEEP(ibv_destroy_qp, ibv_create_qp_ex(verbs_context, &init));
	struct ibv_async_event event;
	struct ibv_cq *fired;
	void *cq_context;

	VERB(ibv_resize_cq(cq, 4 * DEPTH));
	connect_in_steps(qp);
	leave_if_dead();
	assert_ok(ibv_req_notify_cq(cq, 0));
	post_write(qp, mr);
	await_readable(channel->fd);
	assert_ok(ibv_get_cq_event(channel, &fired, &cq_context));
	ibv_ack_cq_events(fired, 1);
	await_write(cq);
	VERB(ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE));
	await_readable(verbs_context->async_fd);
	assert_ok(ibv_get_async_event(verbs_context, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static int leave_group(struct ibv_qp *qp)
{
	return -ibv_detach_mcast(qp, &(union ibv_gid){ .raw = { 0xff, 0x0e, [15] = 1 } }, 0);
}

static void domains_keys_and_groups(void)
{
	struct ibv_ah_attr group = { .grh = { .dgid.raw = { 0xff, 0x0e, [15] = 1 },
					      .hop_limit = 1 },
				     .is_global = 1,
				     .port_num = VERBS_PORT };
	struct ibv_parent_domain_init_attr parent = {
		.pd = make_pd(verbs_context),
		.td = KEEP(ibv_dealloc_td,
			   ibv_alloc_td(verbs_context, &(struct ibv_td_init_attr){ 0 })),
	};
	struct ibv_pd *pd = KEEP(ibv_dealloc_pd, ibv_alloc_parent_domain(verbs_context, &parent));
	struct ibv_mr *mr = make_mr(pd);
	struct ibv_cq *cq = KEEP(ibv_destroy_cq, ibv_create_cq(verbs_context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD
	};
	struct ibv_qp *qp = KEEP(ibv_destroy_qp, ibv_create_qp(pd, &init));

	RDMA(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, stage.memory, 1, 0));
	RDMA(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE));
	KEEP(ibv_dealloc_mw, ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	KEEP(ibv_destroy_ah, ibv_create_ah(pd, &group));
	VERB(ibv_attach_mcast(qp, &group.grh.dgid, 0));
	UNDO(leave_group, qp);
}

static void xrc(void)
{
	struct ibv_xrcd_init_attr domain = { .comp_mask = IBV_XRCD_INIT_ATTR_FD |
							  IBV_XRCD_INIT_ATTR_OFLAGS,
					     .fd = -1,
					     .oflags = O_CREAT };
	struct ibv_qp_init_attr_ex target = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = KEEP(ibv_close_xrcd, ibv_open_xrcd(verbs_context, &domain)),
	};

	KEEP(ibv_destroy_qp, ibv_create_qp_ex(verbs_context, &target));
}

#define ON_STAGE(text, scenario) \
	.name = (text), .run = (scenario), .setting = &verbs_setting, .is_quiet = true

const struct scenario verbs_scenarios[] = {
	{ .name = "verbs_opening",
	  .run = opening,
	  .opens_device = true,
	  .is_quiet = true,
	  .spares_commands = true },
	{ ON_STAGE("verbs_queues_and_events", queues_and_events) },
	{ ON_STAGE("verbs_domains_keys_and_groups", domains_keys_and_groups) },
	{ ON_STAGE("verbs_xrc", xrc) },
	{ ON_STAGE("verbs_connections", verbs_connections), .lingers = true },
	{ ON_STAGE("verbs_groups_and_endpoints", verbs_groups_and_endpoints), .lingers = true },
	{ 0 },
};
