/* SPDX-License-Identifier: BSD-3-Clause */
/* A correct program, with a QP of each transport and a key of each kind for the peer to try. */
#include <rte_common.h>

#include "roce_target.h"

#define SHARES 2
#define ROUNDS 6
#define DEPTH 16
#define FIRST_PSN (PSN_MASK - 2)
#define QKEY 0x11111111
#define FLUSH_RIGHTS (SLUICE_ACCESS_FLUSH_VISIBILITY | SLUICE_ACCESS_FLUSH_PERSISTENCE)
#define INVALIDATES 0x100 /* in an ID, with the region */

const struct station multicast_group = { .mac = { 1, 0, 0x5e, 1, 1, 1 },
					 .gid = { { [10] = 0xff, 0xff, 239, 1, 1, 1 } },
					 .qpn = SLUICE_MULTICAST_QPN };

static const uint32_t accesses[REGIONS] = {
	[OPEN] = ALL_REMOTE_ACCESS | SLUICE_ACCESS_FLUSH_VISIBILITY,
	[WRITABLE] = SLUICE_ACCESS_REMOTE_WRITE,
	[READABLE] = SLUICE_ACCESS_REMOTE_READ,
	[ATOMIC] = SLUICE_ACCESS_REMOTE_ATOMIC,
	[PERSISTENT] = ALL_REMOTE_ACCESS | FLUSH_RIGHTS,
	[FOREIGN] = ALL_REMOTE_ACCESS,
	[BUFFERS] = SLUICE_ACCESS_LOCAL_WRITE,
};

static struct fixture fixture;
static struct sluice_pd *foreign_pd;
static struct sluice_cq *cqs[SHARES];
static struct sluice_xrcd *xrcd;
static struct queue queues[ROLES];
static struct key {
	struct sluice_mr *mr;
	struct sluice_mw *mw;
	bool is_made;
	bool was_granted;
} keys[REGIONS];

void program_open(void)
{
	cable_open();
	wire_open();
	rights_set_up();
	fixture_open(&fixture, CABLE_ARGUMENT ",shares=2,window=16,ip=192.0.2.1,ip=2001:db8::1");
	assert_ok(sluice_pd_create(fixture.device, &foreign_pd));
	assert_ok(sluice_xrcd_create(fixture.device, &xrcd));
	for (uint32_t share = 0; share < SHARES; share++)
		assert_ok(sluice_cq_create(
			fixture.device,
			&(struct sluice_cq_attr){ .flags = SLUICE_CQ_WIDE, .share = share },
			&cqs[share]));
}

static void make_key(enum region region)
{
	struct sluice_pd *pd = region == FOREIGN ? foreign_pd : fixture.pd;
	struct key *key = &keys[region];
	struct grant *grant = &grants[region];

	key->is_made = true;
	*grant = (struct grant){ .access = accesses[region], .pd = pd, .is_live = true };
	if (region == DMA_KEY) {
		grant->key = sluice_pd_lkey(pd);
	} else if (region == FAST) {
		assert_ok(sluice_mr_create_fast(pd, 2, &key->mr));
		grant->key = sluice_mr_rkey(key->mr);
		grant->swaps_pages = true;
	} else if (region >= WINDOW_1) {
		assert_ok(sluice_mr_register(pd, area_of(region), AREA_BYTES,
					     SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_WINDOW_BIND,
					     &key->mr));
		assert_ok(sluice_mw_create(pd, SLUICE_WINDOW_TYPE_1 + region - WINDOW_1, &key->mw));
		grant->key = sluice_mw_rkey(key->mw);
	} else {
		assert_ok(sluice_mr_register(pd, region_of(region), REGION_BYTES, grant->access,
					     &key->mr));
		grant->key = sluice_mr_rkey(key->mr);
	}
}

uint32_t program_key(uint8_t region)
{
	if (!keys[region].is_made)
		make_key(region);
	return grants[region].key;
}

static void destroy_queue(struct queue *queue)
{
	if (queue->transport == WIRE_UD)
		assert_ok(sluice_multicast_detach(queue->qp, &multicast_group.gid));
	assert_ok(sluice_qp_destroy(queue->qp));
	assert_ok(sluice_srq_destroy(queue->srq));
	assert_ok(sluice_ah_destroy(queue->ah));
	*queue = (struct queue){ 0 };
}

static void create_qp(struct queue *queue, struct sluice_pd *pd, struct connect_step step)
{
	static const uint8_t transports[ROLES][2] = {
		[UC] = { SLUICE_TRANSPORT_UC, WIRE_UC },
		[UD] = { SLUICE_TRANSPORT_UD, WIRE_UD },
		[XRC_SENDER] = { SLUICE_TRANSPORT_XRC_INITIATOR, WIRE_XRC },
		[XRC_TARGET] = { SLUICE_TRANSPORT_XRC_TARGET, WIRE_XRC },
		[DC_SENDER] = { SLUICE_TRANSPORT_DC_INITIATOR, WIRE_DC },
		[DC_TARGET] = { SLUICE_TRANSPORT_DC_TARGET, WIRE_DC },
	};
	const enum role role = step.role;
	struct sluice_qp_attr attr = { .send_cq = cqs[(step.flags & ON_SECOND_SHARE) != 0],
				       .transport = transports[role][0],
				       .access = queue->rights.access,
				       .address_index = step.flags & OVER_IPV6,
				       .xrcd = role == XRC_TARGET ? xrcd : NULL,
				       .dc_key = role == DC_TARGET ? DC_KEY : 0,
				       .qkey = role == UD ? QKEY : 0 };
	const struct sluice_srq_attr shared = { .sges = 2,
						.depth = DEPTH,
						.xrcd = attr.xrcd,
						.cq = attr.xrcd != NULL ? attr.send_cq : NULL };

	if (role == RC_SHARED || role == XRC_TARGET || role == DC_TARGET) {
		assert_ok(sluice_srq_create(pd, &shared, &queue->srq));
		assert_ok(sluice_srq_arm(queue->srq, 1));
	}
	attr.srq = role != XRC_TARGET ? queue->srq : NULL;
	attr.send_depth = attr.recv_depth = DEPTH;
	attr.send_sges = attr.recv_sges = 2;
	attr.flags = role <= UC ? SLUICE_QP_KEY_OPERATIONS : 0;
	if ((step.flags & RECEIVES_INLINE) && (role <= UC || role >= DC_SENDER))
		attr.inline_receive_bytes = 64;
	assert_ok(sluice_qp_create(pd, &attr, &queue->qp));
	queue->transport = transports[role][1];
}

static struct sluice_qp_params params_for(const struct queue *queue, struct connect_step step)
{
	const uint32_t reliable =
		SLUICE_QP_PARAM_ACK_TIMEOUT | SLUICE_QP_PARAM_RETRIES | SLUICE_QP_PARAM_RNR_RETRIES;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_MTU,
					   .mtu = queue->rights.mtu,
					   .send_psn = FIRST_PSN,
					   .responder_depth = 16 >> step.depth_withheld % 5,
					   .ack_timeout = step.flags & HAS_TIMER ? 10 : 0,
					   .retries = ~step.retries_withheld & 7,
					   .rnr_retries = ~step.retries_withheld >> 3 & 7 };

	if (step.role != DC_TARGET)
		params.mask |= SLUICE_QP_PARAM_SEND_PSN | (step.role != UC ? reliable : 0);
	if (step.role != UC && step.role < DC_SENDER)
		params.mask |= SLUICE_QP_PARAM_RESPONDER_DEPTH;
	return params;
}

void program_connect(struct connect_step step)
{
	step.role %= ROLES;
	struct queue *queue = &queues[step.role];
	struct sluice_pd *pd = step.flags & IN_FOREIGN_PD ? foreign_pd : fixture.pd;
	struct sluice_endpoint peer = { .mac = { 2, 0, 0, 0, 0, 2 },
					.qpn = 0xabcdef,
					.psn = FIRST_PSN,
					.responder_depth = 16 };
	struct sluice_endpoint own;

	if (queue->qp != NULL)
		destroy_queue(queue);
	queue->rights = (struct responder_rights){
		.access = (ALL_REMOTE_ACCESS | (step.role < UC ? FLUSH_RIGHTS : 0)) &
			  ~step.rights_withheld,
		.mtu = step.flags & HAS_LARGE_MTU ? 1024 : 256,
		.pd = pd,
	};
	create_qp(queue, pd, step);
	const struct sluice_qp_params params = params_for(queue, step);

	assert_ok(
		sluice_gid_parse(step.flags & OVER_IPV6 ? "2001:db8::2" : "192.0.2.2", &peer.gid));
	if (step.role >= DC_SENDER)
		assert_ok(sluice_qp_modify(queue->qp, SLUICE_QP_RESET, NULL));
	if (step.role != UD)
		assert_ok(sluice_qp_connect(queue->qp, step.role < DC_SENDER ? &peer : NULL,
					    &params));
	assert_ok(sluice_qp_endpoint(queue->qp, &own));
	queue->device = (struct station){ .gid = own.gid, .qpn = own.qpn };
	queue->peer = (struct station){ .gid = peer.gid, .qpn = peer.qpn };
	memcpy(queue->device.mac, own.mac, sizeof(own.mac));
	memcpy(queue->peer.mac, peer.mac, sizeof(peer.mac));
	queue->rights.qpn = own.qpn;
	queue->request_psn = queue->response_psn = queue->session_psn = FIRST_PSN;
	peer.mtu = params.mtu;
	if (step.role == DC_SENDER)
		assert_ok(sluice_dc_peer_create(queue->qp, &peer, DC_KEY, &queue->ah));
	if (step.role == DC_TARGET)
		assert_ok(sluice_dc_target_arm(queue->qp));
	if (step.role == UD)
		assert_ok(sluice_multicast_attach(queue->qp, &multicast_group.gid));
}

struct queue *program_queue(uint8_t role)
{
	if (queues[role % ROLES].qp == NULL)
		program_connect((struct connect_step){ .role = role });
	return &queues[role % ROLES];
}

const struct queue *program_find(uint32_t qpn)
{
	for (const struct queue *queue = queues; queue < queues + ROLES; queue++) {
		if (queue->qp != NULL && queue->rights.qpn == qpn)
			return queue;
	}
	return NULL;
}

/* One buffer, or two with a gap. They may pass the end of their region, and then stay closed. */
static uint8_t make_buffers(struct post_step step, bool write, struct sluice_sge sges[2])
{
	const uint32_t gap = 16;
	uint32_t offset = step.offset % (AREA_BYTES / 4);
	uint32_t left = step.length % (AREA_BYTES / 4);
	uint8_t count = 0;

	for (uint32_t length = RTE_MIN(step.split, left); left > 0; length = left) {
		sges[count] = (struct sluice_sge){ region_of(BUFFERS) + offset, length,
						   program_key(BUFFERS) };
		rights_open(BUFFERS, offset, length, write);
		count += length > 0;
		offset += length + gap;
		left -= length;
	}
	return count;
}

void program_post(struct post_step step)
{
	struct queue *queue = program_queue(step.role);
	struct sluice_sge sges[2];
	struct sluice_send send = { .opcode = step.opcode % (SLUICE_OP_NOP + 1),
				    .flags = (step.flags & SLUICE_SEND_FENCE) |
					     (~step.flags & SLUICE_SEND_SIGNALED),
				    .sges = sges,
				    .remote_address = 0x1000,
				    .rkey = 0x1234 };

	if (queue->transport == WIRE_UD)
		return;
	if (send.opcode == SLUICE_OP_FLUSH)
		send.flush = (struct sluice_send_flush){ .placement = SLUICE_PLACEMENT_VISIBILITY };
	else
		send.sge_count = make_buffers(
			step, send.opcode >= SLUICE_OP_READ && send.opcode <= SLUICE_OP_FETCH_ADD,
			sges);
	/* The driver copies this one's buffer itself, and so trusts it. */
	if (send.opcode == SLUICE_OP_ATOMIC_WRITE)
		sges[0].address = &step;
	if (queue->ah != NULL)
		send.dc_peer = queue->ah;
	sluice_post_send(queue->qp, &send, 1);
}

void program_receive(struct post_step step)
{
	struct queue *queue = program_queue(step.role);
	struct sluice_sge sges[2];
	struct sluice_recv receive = { .sges = sges, .sge_count = make_buffers(step, true, sges) };

	if (queue->srq != NULL)
		sluice_post_srq_recv(queue->srq, &receive, 1);
	else
		sluice_post_recv(queue->qp, &receive, 1);
}

/* Once for each key, so that an invalidation is final. */
void program_grant(struct key_step step)
{
	enum region region = WINDOW_1 + (uint8_t)(step.region - WINDOW_1) % (REGIONS - WINDOW_1);
	struct queue *queue = program_queue(step.role);
	struct key *key = &keys[region];
	uint32_t access = ALL_REMOTE_ACCESS & ~step.rights_withheld;
	void *const pages[] = { area_of(region) + AREA_BYTES / 2, area_of(region) };
	struct sluice_send send = { .opcode = SLUICE_OP_BIND,
				    .flags = SLUICE_SEND_SIGNALED,
				    .remote_address = (uintptr_t)region_of(region),
				    .rkey = sluice_rkey_next(program_key(region)) };

	if (key->was_granted)
		return;
	key->was_granted = true;
	if (region == FAST) {
		assert_ok(sluice_mr_set_pages(
			key->mr, &(struct sluice_page_list){ pages, 2, AREA_BYTES / 2,
							     send.remote_address, REGION_BYTES }));
		send.opcode = SLUICE_OP_FAST_REGISTER;
		send.rkey = sluice_mr_rkey(key->mr);
		send.fast_register = (struct sluice_send_fast_register){ key->mr, access };
	} else {
		send.bind = (struct sluice_send_bind){ key->mw, key->mr, REGION_BYTES, access };
	}
	if (sluice_post_send(queue->qp, &send, 1) != 1)
		return;
	grants[region].is_live = true;
	grants[region].key = send.rkey;
	grants[region].access = access;
	grants[region].only_qpn = region == WINDOW_2 ? queue->rights.qpn : 0;
}

void program_withdraw(struct key_step step)
{
	enum region region = step.region % REGIONS;

	if (region >= WINDOW_1 && grants[region].access != 0) {
		sluice_post_send(program_queue(step.role)->qp,
				 &(struct sluice_send){ .id = INVALIDATES | region,
							.opcode = SLUICE_OP_LOCAL_INVALIDATE,
							.flags = SLUICE_SEND_SIGNALED,
							.invalidate_key = grants[region].key },
				 1);
	} else if (region < DMA_KEY && keys[region].is_made) {
		assert_ok(sluice_mr_deregister(keys[region].mr));
		keys[region].mr = NULL;
		rights_check_memory();
		rights_withdraw(region);
	}
}

void program_sync(void)
{
	if (keys[PERSISTENT].mr != NULL)
		assert_in_range(sluice_mr_serve_sync(keys[PERSISTENT].mr, 0), 0, 1);
}

static void take_completion(const struct sluice_completion *done)
{
	if (done->status != SLUICE_SUCCESS)
		return;
	for (enum region region = 0; region < REGIONS; region++) {
		if (done->id == (INVALIDATES | region) ||
		    ((done->flags & SLUICE_COMPLETION_INVALIDATED) &&
		     done->invalidated_key == grants[region].key)) {
			assert_true(region >= WINDOW_1);
			rights_check_memory();
			rights_withdraw(region);
		}
	}
}

void program_run(void)
{
	static struct raw_frame frame;
	struct sluice_completion done;

	for (int round = 0, quiet = 0; round < ROUNDS * MOST_STEPS && quiet < 2; round++, quiet++) {
		for (uint32_t share = 0; share < SHARES; share++) {
			int count;

			while ((count = sluice_cq_poll(cqs[share], &done, 1)) == 1)
				take_completion(&done);
			assert_int_equal(count, 0);
		}
		for (; wire_get(&frame); quiet = 0)
			rights_check_sent(&frame);
	}
}

void program_end(void)
{
	struct sluice_event event;

	program_run();
	while (sluice_event_poll(fixture.device, &event) == 1)
		assert_int_not_equal(event.type, SLUICE_EVENT_CQ_OVERRUN);
	for (struct queue *queue = queues; queue < queues + ROLES; queue++) {
		if (queue->qp != NULL)
			destroy_queue(queue);
	}
	for (struct key *key = keys; key < keys + REGIONS; key++) {
		assert_ok(sluice_mw_destroy(key->mw));
		assert_ok(sluice_mr_deregister(key->mr));
		*key = (struct key){ 0 };
	}
	while (!wire_is_taken())
		program_run();
	program_run();
	rights_check_memory();
	wire_check_all_returned();
	/* One for a region whose syncs fail, and one for a peer that seems to be Soft-RoCE. */
	assert_in_range(world_log_lines(), 0, 2);
}
