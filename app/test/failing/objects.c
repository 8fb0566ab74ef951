/* SPDX-License-Identifier: BSD-3-Clause */
/* Scenarios for the objects of the device class. */
#include "sweep.h"

#define MESSAGE_BYTES 200
#define PAGE_BYTES 4096
#define DEPTH 4
#define QKEY 7
#define DC_KEY 9

struct sluice_qp *make_qp(struct sluice_qp_attr attr)
{
	struct sluice_qp *qp;

	attr.send_cq = attr.send_cq != NULL ? attr.send_cq : stage.cq;
	attr.access = ALL_REMOTE_ACCESS;
	attr.send_depth = attr.recv_depth = DEPTH;
	attr.recv_sges = 2;
	CALL(sluice_qp_create(stage.pd, &attr, &qp));
	UNDO(sluice_qp_destroy, qp);
	return qp;
}

static struct sluice_endpoint endpoint_of(struct sluice_qp *qp)
{
	struct sluice_endpoint endpoint;

	assert_ok(sluice_qp_endpoint(qp, &endpoint));
	return endpoint;
}

/* A failure may leave it in RTR. A reset would choose another PSN than the peer has been told. */
static int connect_qp(struct sluice_qp *qp, const struct sluice_endpoint *remote,
		      const struct sluice_qp_params *params)
{
	int error = sluice_qp_connect(qp, remote, params);

	if (error != -EISCONN)
		return error;
	assert_int_equal(sluice_qp_query(qp, NULL, NULL), SLUICE_QP_RTR);
	assert_ok(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
	return sluice_qp_connect(qp, remote, params);
}

static void connect_to(struct sluice_qp *qp, uint32_t psn, const struct sluice_endpoint *remote)
{
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_SEND_PSN, .send_psn = psn };

	CALL(connect_qp(qp, remote, &params));
}

void connect_qps(struct sluice_qp *one, struct sluice_qp *other)
{
	struct sluice_endpoint of_one = endpoint_of(one), of_other = endpoint_of(other);

	connect_to(one, of_one.psn, &of_other);
	if (other != one)
		connect_to(other, of_other.psn, &of_one);
}

struct sluice_sge fresh_source(void)
{
	static uint32_t seed;

	leave_if_dead();
	fill_pattern(stage.memory, MESSAGE_BYTES, ++seed);
	return (struct sluice_sge){ stage.memory, MESSAGE_BYTES, sluice_mr_lkey(stage.mr) };
}

struct sluice_sge empty_sink(void)
{
	memset(stage.memory + PAGE_BYTES, 0, MESSAGE_BYTES);
	return (struct sluice_sge){ stage.memory + PAGE_BYTES, MESSAGE_BYTES,
				    sluice_mr_lkey(stage.mr) };
}

void expect_arrival(void)
{
	assert_memory_equal(stage.memory + PAGE_BYTES, stage.memory, MESSAGE_BYTES);
}

void await_successes(struct sluice_cq *cq, unsigned int count)
{
	struct sluice_completion completion;

	for (uint64_t started = now_ms(); count > 0; keep_waiting(started)) {
		if (sluice_cq_poll(cq, &completion, 1) == 0)
			continue;
		assert_int_equal(completion.status, SLUICE_SUCCESS);
		count--;
	}
}

static void run_request(struct sluice_qp *qp, struct sluice_send send, unsigned int completions)
{
	struct sluice_qp_attr attr;

	CALL(sluice_qp_query(qp, &attr, NULL));
	send.flags = SLUICE_SEND_SIGNALED;
	post_one(qp, send);
	await_successes(attr.send_cq, completions);
}

void write_through(struct sluice_qp *qp, struct sluice_send send)
{
	struct sluice_sge source = fresh_source();

	send.opcode = SLUICE_OP_WRITE;
	send.sges = &source;
	send.sge_count = 1;
	send.remote_address = (uintptr_t)empty_sink().address;
	send.rkey = send.rkey != 0 ? send.rkey : sluice_mr_rkey(stage.mr);
	run_request(qp, send, 1);
	expect_arrival();
}

/* To the SRQ if there is one, and otherwise to the QP itself. */
static void send_through(struct sluice_qp *qp, struct sluice_srq *srq, struct sluice_send send)
{
	struct sluice_sge source = fresh_source();
	struct sluice_sge sinks[] = { empty_sink(), empty_sink() };
	bool has_grh = send.datagram.ah != NULL;
	struct sluice_recv receive = { .sges = sinks + !has_grh, .sge_count = 1 + has_grh };

	sinks[0].address = stage.memory + 2 * PAGE_BYTES;
	sinks[0].length = SLUICE_GRH_BYTES;
	assert_int_equal(srq != NULL ? sluice_post_srq_recv(srq, &receive, 1)
				     : sluice_post_recv(qp, &receive, 1),
			 1);
	send.sges = &source;
	send.sge_count = 1;
	run_request(qp, send, 2);
	expect_arrival();
}

static struct sluice_srq *make_srq(struct sluice_xrcd *xrcd)
{
	struct sluice_srq_attr attr = { .depth = DEPTH,
					.max_depth = 2 * DEPTH,
					.xrcd = xrcd,
					.cq = xrcd != NULL ? stage.cq : NULL };
	struct sluice_srq *srq;

	CALL(sluice_srq_create(stage.pd, &attr, &srq));
	UNDO(sluice_srq_destroy, srq);
	return srq;
}

static int remove_second_address(struct sluice_device *device)
{
	return sluice_address_remove(device, 1);
}

static void queries_and_addresses(void)
{
	struct sluice_device_attr attr;
	uint64_t value;

	CALL(sluice_device_query(stage.device, &attr));
	CALL(sluice_device_await_link(stage.device, 0));
	CALL(sluice_device_counter(stage.device, "out_of_buffer", &value));
	assert_int_equal(CALL(sluice_address_add(stage.device, "2001:db8::1/64@7")), 1);
	UNDO(remove_second_address, stage.device);
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ .address_index = 1 });

	connect_qps(qp, qp);
	write_through(qp, (struct sluice_send){ 0 });
}

static void keys(void)
{
	void *page = stage.memory + PAGE_BYTES;
	struct sluice_page_list list = { &page, 1, PAGE_BYTES, (uintptr_t)page, PAGE_BYTES };
	struct sluice_qp *qp =
		make_qp((struct sluice_qp_attr){ .flags = SLUICE_QP_KEY_OPERATIONS });
	struct sluice_pd *pd;
	struct sluice_mr *mr;
	struct sluice_mw *mw;

	connect_qps(qp, qp);
	CALL(sluice_pd_create(stage.device, &pd));
	UNDO(sluice_pd_destroy, pd);
	CALL(sluice_mr_register(stage.pd, page, PAGE_BYTES, SLUICE_ACCESS_LOCAL_WRITE, &mr));
	UNDO(sluice_mr_deregister, mr);
	CALL(sluice_mr_set_access(mr, ALL_REMOTE_ACCESS));
	write_through(qp, (struct sluice_send){ .rkey = sluice_mr_rkey(mr) });
	CALL(sluice_mr_create_fast(stage.pd, 1, &mr));
	UNDO(sluice_mr_deregister, mr);
	CALL(sluice_mr_set_pages(mr, &list));
	run_request(qp,
		    (struct sluice_send){ .opcode = SLUICE_OP_FAST_REGISTER,
					  .fast_register = { mr, SLUICE_ACCESS_REMOTE_WRITE } },
		    1);
	write_through(qp, (struct sluice_send){ .rkey = sluice_mr_rkey(mr) });
	for (int type = SLUICE_WINDOW_TYPE_1; type <= SLUICE_WINDOW_TYPE_2; type++) {
		CALL(sluice_mw_create(stage.pd, type, &mw));
		UNDO(sluice_mw_destroy, mw);
		struct sluice_send bind = { .opcode = SLUICE_OP_BIND,
					    .remote_address = (uintptr_t)page,
					    .rkey = sluice_rkey_next(sluice_mw_rkey(mw)),
					    .bind = { mw, stage.mr, PAGE_BYTES,
						      ALL_REMOTE_ACCESS } };

		run_request(qp, bind, 1);
		write_through(qp, (struct sluice_send){ .rkey = bind.rkey });
	}
}

static void cqs_and_notifiers(void)
{
	struct sluice_cq_attr attr = { .depth = DEPTH };
	struct sluice_cq *cq, *fired = NULL;
	uint32_t count;

	CALL(sluice_notifier_create(stage.device, 0, &attr.notifier));
	UNDO(sluice_notifier_destroy, attr.notifier);
	CALL(sluice_cq_create(stage.device, &attr, &cq));
	UNDO(sluice_cq_destroy, cq);
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ .send_cq = cq });

	connect_qps(qp, qp);
	CALL(sluice_cq_resize(cq, 100));
	CALL(sluice_cq_query_count(cq, &count));
	CALL(sluice_cq_arm(cq, 0));
	write_through(qp, (struct sluice_send){ 0 });
	assert_int_equal(CALL(sluice_notifier_wait(attr.notifier, &fired, 1, 60000)), 1);
	assert_ptr_equal(fired, cq);
}

static void rc_and_its_states(void)
{
	struct sluice_srq *srq = make_srq(NULL);
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ .srq = srq });
	struct sluice_qp_counts counts;

	CALL(sluice_qp_modify(qp, SLUICE_QP_INIT, NULL));
	connect_qps(qp, qp);
	CALL(sluice_qp_modify(qp, SLUICE_QP_ERROR, NULL));
	CALL(sluice_qp_modify(qp, SLUICE_QP_RESET, NULL));
	connect_qps(qp, qp);
	CALL(sluice_qp_query_counts(qp, &counts));
	CALL(sluice_qp_modify(qp, SLUICE_QP_RTS, NULL));
	CALL(sluice_srq_resize(srq, 2 * DEPTH));
	CALL(sluice_srq_arm(srq, 1));
	assert_int_equal(CALL(sluice_srq_query(srq, NULL)), 1);
	send_through(qp, srq, (struct sluice_send){ 0 });
}

static void uc(void)
{
	struct sluice_qp *qp = make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC });

	connect_qps(qp, qp);
	send_through(qp, NULL, (struct sluice_send){ 0 });
}

static struct sluice_gid group_gid(void)
{
	struct sluice_gid gid;

	assert_ok(sluice_gid_parse("239.1.2.3", &gid));
	return gid;
}

static int leave_group(struct sluice_qp *qp)
{
	struct sluice_gid gid = group_gid();

	return sluice_multicast_detach(qp, &gid);
}

static void ud_and_multicast(void)
{
	struct sluice_qp *qp =
		make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD, .qkey = QKEY });
	struct sluice_ah_attr to = { .gid = group_gid() };
	struct sluice_ah *ah;

	CALL(sluice_ah_create(stage.pd, &to, &ah));
	UNDO(sluice_ah_destroy, ah);
	CALL(sluice_multicast_attach(qp, &to.gid));
	UNDO(leave_group, qp);
	send_through(qp, NULL,
		     (struct sluice_send){ .datagram = { ah, SLUICE_MULTICAST_QPN, QKEY } });
}

static void xrc(void)
{
	struct sluice_xrcd *xrcd;

	CALL(sluice_xrcd_create(stage.device, &xrcd));
	UNDO(sluice_xrcd_destroy, xrcd);
	struct sluice_srq *srq = make_srq(xrcd);
	struct sluice_qp *initiator =
		make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_XRC_INITIATOR });

	connect_qps(initiator, make_qp((struct sluice_qp_attr){
				       .transport = SLUICE_TRANSPORT_XRC_TARGET, .xrcd = xrcd }));
	CALL(sluice_srq_arm(srq, 1));
	assert_int_equal(CALL(sluice_srq_query(srq, NULL)), 1);
	send_through(initiator, srq, (struct sluice_send){ .remote_srq = sluice_srq_number(srq) });
}

static void dc(void)
{
	struct sluice_srq *srq = make_srq(NULL);
	struct sluice_qp *target = make_qp((struct sluice_qp_attr){
		.transport = SLUICE_TRANSPORT_DC_TARGET, .srq = srq, .dc_key = DC_KEY });
	struct sluice_qp *initiator =
		make_qp((struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	struct sluice_ah *peer;
	uint32_t violations;

	CALL(sluice_dc_target_drain(target));
	CALL(sluice_qp_modify(target, SLUICE_QP_RESET, NULL));
	CALL(connect_qp(target, NULL, NULL));
	CALL(sluice_dc_target_arm(target));
	CALL(sluice_dc_target_violations(target, &violations));
	struct sluice_endpoint endpoint = endpoint_of(target);

	CALL(sluice_dc_peer_create(initiator, &endpoint, DC_KEY, &peer));
	UNDO(sluice_ah_destroy, peer);
	send_through(initiator, srq, (struct sluice_send){ .dc_peer = peer });
}

const struct scenario object_scenarios[] = {
	{ .name = "queries_and_addresses", .run = queries_and_addresses },
	{ .name = "keys", .run = keys },
	{ .name = "cqs_and_notifiers", .run = cqs_and_notifiers },
	{ .name = "rc_and_its_states", .run = rc_and_its_states },
	{ .name = "uc", .run = uc },
	{ .name = "ud_and_multicast", .run = ud_and_multicast },
	{ .name = "xrc", .run = xrc },
	{ .name = "dc", .run = dc },
	{ 0 },
};
