/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program on a faulty card. Each request has a buffer of its own from malloc(), which is freed
 * when the request completes. So a write to any other memory is a finding, as is the completion of
 * a request that is not outstanding.
 */
#include "card.h"

#include <rte_mbuf.h>

#include "hca_cqe.h"
#include "hca_ethq.h"
#include "hca_verbs.h"
#include "hw_eqe.h"
#include "trace.h"

#define DEPTH 8
#define MOST_REQUESTS 512
#define MBUFS 1023

enum kind { ANSWER, REGISTER, POST, CQE, POLL, EQE, FRAMES, CALL, KINDS };
enum { NARROW, WIDE, OVERRUNS, XRC_CQ, CQS };
enum { PLAIN_SRQ, XRC_SRQ, SRQS };
enum { RC, INLINE, INLINE_WIDE, UD, SHARED, CROSS, XRC_SENDER, XRC_TARGET, DCI, DCT, QPS };
enum { RECEIVER, SCATTERER, SENDER, ETHQS };

enum call {
	RESET_QP,
	FAIL_QP,
	DESTROY_QP,
	QUERY_QP,
	RESIZE_CQ,
	ARM_CQ,
	USE_SRQ,
	DESTROY_SRQ,
	QUERY_DEVICE,
	RESTART_ETHQ,
	STEER,
	USE_KEYS,
	JOIN_GROUP,
	CALLS
};

struct post {
	uint8_t queue; /* a QP, or past those an SRQ */
	uint8_t opcode;
	uint8_t length;
	uint8_t flags;
	uint8_t parts;
};

/* The entry follows. Each of its numbers is replaced by a real one, if the index here names one. */
struct forgery {
	uint8_t ring;
	uint8_t object;
	uint8_t srq;
	uint8_t repeats;
};

struct choice {
	uint8_t what;
	uint8_t object;
	uint8_t amount;
};

static struct rte_mempool *pool;
static struct program {
	bool has_begun;
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_xrcd *xrcd;
	struct sluice_notifier *notifier;
	struct sluice_cq *cqs[CQS];
	struct sluice_srq *srqs[SRQS];
	struct sluice_qp *qps[QPS];
	struct sluice_ethq *ethqs[ETHQS];
	struct sluice_steering *steering;
	uint64_t request_count;
	struct request {
		void *buffers[2];
		bool is_outstanding;
		bool is_send;
		uint8_t queue;
	} requests[MOST_REQUESTS];
} program;

/* A card that refuses to destroy something is pulled out, and then nothing may be refused. */
static void pull_card(void)
{
	struct sluice_event event;

	firmware_vanish();
	while (sluice_event_poll(program.device, &event) > 0)
		;
}

#define DESTROY(destroy, object) \
	do { \
		if (destroy(object) != 0) { \
			pull_card(); \
			assert_ok(destroy(object)); \
		} \
	} while (0)

static void open_pool(void)
{
	pool = rte_pktmbuf_pool_create("card", MBUFS, 0, 0, RTE_PKTMBUF_HEADROOM + 1600,
				       SOCKET_ID_ANY);
	assert_non_null(pool);
	cable_open();
}

static void begin(void)
{
	memset(&program, 0, sizeof(program));
	firmware_begin();
}

static void connect_qp(struct sluice_qp *qp)
{
	struct sluice_endpoint self;

	if (qp != NULL && sluice_qp_query(qp, NULL, NULL) != SLUICE_QP_RTS &&
	    sluice_qp_endpoint(qp, &self) == 0 && sluice_qp_connect(qp, &self, NULL) != 0) {
		for (enum sluice_qp_state state = SLUICE_QP_INIT; state <= SLUICE_QP_RTS; state++)
			(void)sluice_qp_modify(qp, state, NULL);
	}
}

static void make_qps(void)
{
	struct sluice_cq *narrow = program.cqs[NARROW];
	struct sluice_cq *wide = program.cqs[WIDE];
	struct sluice_srq *srq = program.srqs[PLAIN_SRQ];
	struct sluice_qp_attr attrs[QPS] = {
		[RC] = { .send_cq = narrow, .flags = SLUICE_QP_SINGLE_THREADED },
		[INLINE] = { .send_cq = narrow, .inline_receive_bytes = 32, .inline_bytes = 100 },
		[INLINE_WIDE] = { .send_cq = wide,
				  .inline_receive_bytes = 64,
				  .flags = SLUICE_QP_KEY_OPERATIONS },
		[UD] = { .send_cq = narrow, .recv_cq = wide, .transport = SLUICE_TRANSPORT_UD },
		[SHARED] = { .send_cq = wide, .srq = srq, .inline_receive_bytes = 64 },
		[CROSS] = { .send_cq = program.cqs[OVERRUNS], .flags = SLUICE_QP_CROSS_CHANNEL },
		[XRC_SENDER] = { .send_cq = narrow, .transport = SLUICE_TRANSPORT_XRC_INITIATOR },
		[XRC_TARGET] = { .send_cq = program.cqs[XRC_CQ],
				 .xrcd = program.xrcd,
				 .transport = SLUICE_TRANSPORT_XRC_TARGET },
		[DCI] = { .send_cq = narrow, .transport = SLUICE_TRANSPORT_DC_INITIATOR },
		[DCT] = { .send_cq = wide, .srq = srq, .transport = SLUICE_TRANSPORT_DC_TARGET },
	};

	for (size_t i = 0; i < QPS; i++) {
		attrs[i].send_depth = DEPTH;
		attrs[i].send_sges = 2;
		if (i < SHARED || i == CROSS) {
			attrs[i].recv_depth = DEPTH;
			attrs[i].recv_sges = 2;
		}
		if (sluice_qp_create(program.pd, &attrs[i], &program.qps[i]) == 0)
			connect_qp(program.qps[i]);
	}
}

static void make_queues(void)
{
	static const uint32_t cq_flags[CQS] = { SLUICE_CQ_SINGLE_THREADED, SLUICE_CQ_WIDE,
						SLUICE_CQ_IGNORE_OVERRUN };
	const struct sluice_ethq_attr ethq_attrs[ETHQS] = {
		[RECEIVER] = { pool, 64, .flags = SLUICE_ETHQ_CHECKSUM },
		[SCATTERER] = { pool, 64, .flags = SLUICE_ETHQ_SCATTER, .mtu = 4000 },
		[SENDER] = { NULL, 64 },
	};

	(void)sluice_notifier_create(program.device, 0, &program.notifier);
	(void)sluice_xrcd_create(program.device, &program.xrcd);
	for (size_t i = 0; i < CQS; i++)
		(void)sluice_cq_create(
			program.device,
			&(struct sluice_cq_attr){ .depth = 15,
						  .flags = cq_flags[i],
						  .notifier = i == WIDE ? program.notifier : NULL },
			&program.cqs[i]);
	for (size_t i = 0; i < SRQS; i++)
		(void)sluice_srq_create(program.pd,
					&(struct sluice_srq_attr){
						.sges = 2,
						.depth = DEPTH - 1,
						.xrcd = i == XRC_SRQ ? program.xrcd : NULL,
						.cq = i == XRC_SRQ ? program.cqs[XRC_CQ] : NULL },
					&program.srqs[i]);
	make_qps();
	for (size_t i = 0; i < ETHQS; i++) {
		if (sluice_ethq_create(program.device, &ethq_attrs[i], &program.ethqs[i]) == 0)
			(void)sluice_ethq_start(program.ethqs[i]);
	}
}

/* Not before the first step that needs it, so that earlier lies meet the bring-up. */
static bool has_device(void)
{
	if (!program.has_begun) {
		program.has_begun = true;
		if (sluice_device_open(
			    "soft,progress=inline,shares=1,port=net_ring_cable,ip=192.0.2.1/24",
			    &program.device) != 0)
			assert_int_not_equal(world_log_lines(), 0);
		else if (sluice_pd_create(program.device, &program.pd) == 0)
			make_queues();
	}
	return program.pd != NULL;
}

static void retire(struct request *request)
{
	free(request->buffers[0]);
	free(request->buffers[1]);
	*request = (struct request){ 0 };
}

static void post(struct post post)
{
	struct request *request = &program.requests[program.request_count];
	uint8_t queue = post.queue % (QPS + SRQS);
	bool is_send = queue < QPS && post.opcode < SLUICE_OP_RECV;
	uint32_t parts = 1 + post.parts % 2;
	struct sluice_sge sges[2];
	int posted = 0;

	*request = (struct request){ { NULL }, true, is_send, queue };
	for (size_t i = 0; i < parts; i++) {
		request->buffers[i] = malloc(post.length);
		sges[i] = (struct sluice_sge){ request->buffers[i], post.length,
					       sluice_pd_lkey(program.pd) };
	}
	struct sluice_recv receive = { program.request_count + 1, sges, parts };
	struct sluice_send send = { receive.id, post.opcode % SLUICE_OP_FLUSH, parts,
				    post.flags & HCA_SEND_FLAGS, .sges = sges };

	if (queue >= QPS && program.srqs[queue - QPS] != NULL)
		posted = sluice_post_srq_recv(program.srqs[queue - QPS], &receive, 1);
	else if (queue < QPS && program.qps[queue] != NULL)
		posted = is_send ? sluice_post_send(program.qps[queue], &send, 1)
				 : sluice_post_recv(program.qps[queue], &receive, 1);
	if (posted == 1)
		program.request_count++;
	else
		retire(request);
}

/* A send or a receive completes the ones before it in its queue too. An SRQ has no order. */
static void complete(uint64_t id, uint8_t status)
{
	if (id == 0) {
		assert_int_equal(status, SLUICE_GENERAL_ERROR);
		return;
	}
	assert_in_range(id, 1, program.request_count);
	struct request done = program.requests[id - 1];

	assert_true(done.is_outstanding);
	for (uint64_t i = done.queue < QPS ? 0 : id - 1; i < id; i++) {
		if (program.requests[i].queue == done.queue &&
		    program.requests[i].is_send == done.is_send)
			retire(&program.requests[i]);
	}
}

static void poll_cq(struct choice choice)
{
	struct sluice_cq *cq = program.cqs[choice.object % CQS];
	struct sluice_completion completions[32];
	uint16_t capacity = choice.amount % COUNT_OF(completions);

	if (cq == NULL)
		return;
	if (choice.what % 2 == 0) {
		int count = sluice_cq_poll(cq, completions, capacity);

		assert_true(count <= capacity);
		for (int i = 0; i < count; i++)
			complete(completions[i].id, completions[i].status);
	} else if (sluice_cq_start(cq) > 0) {
		do {
			const struct sluice_qp *qp = sluice_cq_read_qp(cq);

			complete(sluice_cq_read_id(cq), sluice_cq_read_status(cq));
			assert_true(qp == NULL || sluice_qp_device(qp) == program.device);
			(void)(sluice_cq_read_imm(cq) + sluice_cq_read_flags(cq) +
			       sluice_cq_read_source_qpn(cq) + sluice_cq_read_timestamp(cq));
		} while (capacity-- > 0 && sluice_cq_next(cq) > 0);
		sluice_cq_end(cq);
	}
}

static struct hca_cq *ring_of(uint8_t index)
{
	index %= CQS + ETHQS;
	if (index < CQS)
		return hca_cq_of(program.cqs[index]);
	return program.ethqs[index - CQS] != NULL ? hca_ethq_of(program.ethqs[index - CQS])->cq
						  : NULL;
}

/* The number of a QP, an SRQ, a CQ or an Ethernet queue; or else this one. */
static uint32_t number_of(uint8_t index, uint32_t number)
{
	if (index < QPS)
		return program.qps[index] != NULL ? sluice_qp_number(program.qps[index]) : number;
	if ((index -= QPS) < SRQS)
		return program.srqs[index] != NULL ? sluice_srq_number(program.srqs[index])
						   : number;
	if ((index -= SRQS) < CQS + ETHQS)
		return ring_of(index) != NULL ? ring_of(index)->number : number;
	index -= CQS + ETHQS;
	return index < ETHQS && program.ethqs[index] != NULL
		       ? hca_ethq_of(program.ethqs[index])->number
		       : number;
}

/* After those that wait, whether or not the ring has room. Repeats count the WQEs up. */
static void write_cqes(struct step bytes)
{
	struct forgery forgery;
	struct hw_cqe cqe;

	STEP_READ(bytes, forgery);
	STEP_READ(bytes, cqe);
	struct hca_cq *cq = ring_of(forgery.ring);

	if (cq == NULL)
		return;
	struct cq_cursor at = cq->next;

	for (uint32_t waiting = count_waiting(cq); waiting > 0; waiting--)
		cursor_advance(cq, &at);
	cqe.opcode_qpn = htobe32(number_of(forgery.object, be32toh(cqe.opcode_qpn)));
	cqe.user_index = htobe32(number_of(forgery.srq, be32toh(cqe.user_index)));
	for (unsigned int i = 0; i <= forgery.repeats; i++, cursor_advance(cq, &at)) {
		*at.entry = cqe;
		at.entry->opcode_owner ^= at.owner;
		cqe.wqe_counter = htobe16(be16toh(cqe.wqe_counter) + 1);
	}
}

static void write_eqes(struct step step)
{
	struct hca_core *hca = hca_core_of(program.device);
	struct sluice_cq *fired[CQS];
	struct sluice_event event;
	struct forgery forgery;
	struct hw_eqe eqe;

	STEP_READ(step, forgery);
	STEP_READ(step, eqe);
	struct hca_eq *queue = forgery.ring % 2 == 0
				       ? &hca->events
				       : &hca_verbs_of(program.device)->vectors[1].queue;
	rte_be32_t *number = eqe.type == HW_EVENT_CQ_ERROR ? &eqe.cq_error.cqn : &eqe.queue.number;

	*number = htobe32(number_of(forgery.object, be32toh(*number)));
	for (uint32_t i = queue->consumed;
	     queue->entries > 0 && i <= queue->consumed + forgery.repeats % 4; i++) {
		eqe.owner = i / queue->entries % 2;
		((struct hw_eqe *)queue->ring.address)[i % queue->entries] = eqe;
	}
	if (program.notifier != NULL)
		(void)sluice_notifier_poll(program.notifier, fired, CQS);
	while (sluice_event_poll(program.device, &event) > 0)
		assert_non_null(sluice_event_text(event.type));
}

static void move_frames(struct choice choice)
{
	struct sluice_ethq *queue = program.ethqs[choice.object % ETHQS];
	struct rte_mbuf *mbufs[64];
	uint16_t count = choice.amount % COUNT_OF(mbufs);

	if (queue == NULL)
		return;
	if (choice.object % ETHQS != SENDER) {
		for (int i = sluice_ethq_receive(queue, mbufs, count); i-- > 0;) {
			const char *fault = "";

			if (rte_mbuf_check(mbufs[i], 1, &fault) != 0 || mbufs[i]->data_len > 1600)
				fail_msg("a frame is malformed: %s", fault);
			rte_pktmbuf_free(mbufs[i]);
		}
		return;
	}
	if (rte_pktmbuf_alloc_bulk(pool, mbufs, count) != 0)
		return;
	for (uint16_t i = 0; i < count; i++)
		rte_pktmbuf_append(mbufs[i], 60 + choice.what);
	int sent = RTE_MAX(sluice_ethq_send(queue, mbufs, count), 0);

	rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
}

static void forget_requests_of(uint8_t queue)
{
	for (uint64_t i = 0; i < program.request_count; i++) {
		if (program.requests[i].queue == queue)
			retire(&program.requests[i]);
	}
}

static void call_on_qp(enum call call, uint8_t index)
{
	struct sluice_qp *qp = program.qps[index];
	struct sluice_qp_counts counts;
	uint32_t violations;
	struct sluice_gid group;

	if (qp == NULL)
		return;
	if (call == RESET_QP && sluice_qp_modify(qp, SLUICE_QP_RESET, NULL) == 0) {
		forget_requests_of(index);
		connect_qp(qp);
	} else if (call == FAIL_QP) {
		(void)sluice_qp_modify(qp, SLUICE_QP_ERROR, NULL);
	} else if (call == DESTROY_QP && sluice_qp_destroy(qp) == 0) {
		forget_requests_of(index);
		program.qps[index] = NULL;
	} else if (call == QUERY_QP) {
		(void)sluice_qp_query(qp, NULL, NULL);
		(void)sluice_qp_query_counts(qp, &counts);
		(void)sluice_dc_target_violations(qp, &violations);
	} else if (call == JOIN_GROUP && sluice_gid_parse("239.1.2.3", &group) == 0 &&
		   sluice_multicast_attach(qp, &group) == 0) {
		(void)sluice_multicast_detach(qp, &group);
	}
}

static void query_device(void)
{
	static struct sluice_counter counters[SLUICE_MAX_COUNTERS];
	struct sluice_ethernet_attr ethernet;
	uint64_t ticks;

	(void)sluice_device_counters(program.device, counters, COUNT_OF(counters));
	(void)sluice_ethernet_query(program.device, &ethernet);
	if (sluice_clock_read(program.device, &ticks) == 0)
		(void)sluice_clock_to_ns(program.device, ticks);
}

static void use_keys(void)
{
	static uint8_t memory[64];
	struct sluice_mr *mr;
	struct sluice_mw *mw;

	if (sluice_mr_register(program.pd, memory, sizeof(memory), ALL_REMOTE_ACCESS, &mr) == 0)
		DESTROY(sluice_mr_deregister, mr);
	if (sluice_mr_create_fast(program.pd, 4, &mr) == 0)
		DESTROY(sluice_mr_deregister, mr);
	if (sluice_mw_create(program.pd, SLUICE_WINDOW_TYPE_2, &mw) == 0)
		DESTROY(sluice_mw_destroy, mw);
}

static void call(struct choice choice)
{
	struct sluice_cq *cq = program.cqs[choice.object % CQS];
	struct sluice_srq **srq = &program.srqs[choice.object % SRQS];
	struct sluice_ethq *ethq = program.ethqs[choice.object % ETHQS];
	struct sluice_srq_attr srq_attr;
	uint32_t produced;

	switch (choice.what % CALLS) {
	case RESIZE_CQ:
		(void)sluice_cq_resize(cq, choice.amount);
		(void)sluice_cq_query_count(cq, &produced);
		break;
	case ARM_CQ:
		if (program.cqs[WIDE] != NULL && program.notifier != NULL)
			(void)sluice_cq_arm(program.cqs[WIDE], choice.amount % 4);
		break;
	case USE_SRQ:
		(void)sluice_srq_arm(*srq, choice.amount % DEPTH);
		(void)sluice_srq_query(*srq, &srq_attr);
		break;
	case DESTROY_SRQ:
		if (sluice_srq_destroy(*srq) == 0) {
			forget_requests_of(QPS + choice.object % SRQS);
			*srq = NULL;
		}
		break;
	case QUERY_DEVICE:
		query_device();
		break;
	case RESTART_ETHQ:
		if (ethq != NULL && sluice_ethq_stop(ethq) == 0)
			(void)sluice_ethq_start(ethq);
		break;
	case STEER:
		if (program.steering == NULL && program.ethqs[RECEIVER] != NULL)
			(void)sluice_steering_create(
				program.device,
				&(struct sluice_steering_attr){ .table = program.ethqs,
								.table_size = 1,
								.flags = choice.amount % 8 },
				&program.steering);
		break;
	case USE_KEYS:
		use_keys();
		break;
	default:
		call_on_qp(choice.what % CALLS, choice.object % QPS);
	}
}

static void take(struct step step)
{
	struct choice choice;
	struct post request;

	if (step.kind == ANSWER) {
		firmware_lie_in_answer(step);
	} else if (step.kind == REGISTER) {
		firmware_lie_in_register(step);
	} else if (!has_device()) {
		return;
	} else if (step.kind == POST) {
		STEP_READ(step, request);
		post(request);
	} else if (step.kind == CQE) {
		write_cqes(step);
	} else if (step.kind == EQE) {
		write_eqes(step);
	} else {
		STEP_READ(step, choice);
		(step.kind == POLL ? poll_cq : step.kind == FRAMES ? move_frames : call)(choice);
	}
}

static void end(void)
{
	(void)has_device();
	DESTROY(sluice_steering_destroy, program.steering);
	for (size_t i = 0; i < ETHQS; i++)
		DESTROY(sluice_ethq_destroy, program.ethqs[i]);
	for (size_t i = 0; i < QPS; i++)
		DESTROY(sluice_qp_destroy, program.qps[i]);
	for (size_t i = 0; i < SRQS; i++)
		DESTROY(sluice_srq_destroy, program.srqs[i]);
	for (size_t i = 0; i < CQS; i++)
		DESTROY(sluice_cq_destroy, program.cqs[i]);
	DESTROY(sluice_xrcd_destroy, program.xrcd);
	DESTROY(sluice_notifier_destroy, program.notifier);
	DESTROY(sluice_pd_destroy, program.pd);
	assert_ok(sluice_device_close(program.device));
	firmware_end();
	for (uint64_t i = 0; i < program.request_count; i++)
		retire(&program.requests[i]);
	assert_int_equal(rte_mempool_avail_count(pool), MBUFS);
}

static void seed_cqe(uint8_t ring, uint8_t object, uint8_t opcode, uint8_t format, uint8_t repeats)
{
	struct hw_cqe cqe = { .length = RTE_BE32(16),
			      .opcode_owner = opcode << HW_CQE_OPCODE_SHIFT | format };

	seed_step(CQE,
		  &(struct forgery){ ring, object, object == XRC_TARGET ? QPS + XRC_SRQ : UINT8_MAX,
				     repeats },
		  sizeof(struct forgery), &cqe, sizeof(cqe));
}

static void seed_every_call(void)
{
	static const uint8_t objects[CALLS] = {
		[FAIL_QP] = DCT, [JOIN_GROUP] = UD, [DESTROY_SRQ] = XRC_SRQ
	};

	for (unsigned int what = 0; what < CALLS; what++)
		SEED(CALL, struct choice, what, objects[what], 20);
	SEED(FRAMES, struct choice, 0, SENDER, 2);
	SEED(POST, struct post, RC, SLUICE_OP_WRITE, 16, SLUICE_SEND_SIGNALED);
}

/* The first entries are honest, which the seed checks, and the later ones are not. */
static void seed_traffic(uint8_t qp, uint8_t ring, uint8_t format, uint8_t style)
{
	uint8_t receives = qp == XRC_TARGET ? QPS + XRC_SRQ : qp == SHARED || qp == DCT ? QPS : qp;
	unsigned int receives_left = 0;

	seed_begin();
	for (int i = 0; i < 3; i++) {
		SEED(POST, struct post, qp, SLUICE_OP_READ, 16, SLUICE_SEND_SIGNALED);
		SEED(POST, struct post, receives, SLUICE_OP_RECV, 64, 0, i);
	}
	assert_non_null(program.qps[qp]);
	seed_cqe(ring, qp, HW_CQE_RECEIVE, format, 1);
	SEED(POLL, struct choice, style, ring, 8);
	for (uint64_t i = 0; i < program.request_count; i++)
		receives_left += program.requests[i].is_outstanding && !program.requests[i].is_send;
	assert_int_equal(receives_left, qp != XRC_SENDER && qp != DCI);
	seed_cqe(ring, qp, HW_CQE_REQUEST, format, 0);
	SEED(POLL, struct choice, style, ring, 8);
	seed_cqe(ring, qp, HW_CQE_REQUEST_ERROR, 0, 1);
	seed_cqe(ring, qp, HW_CQE_RECEIVE, format, 2);
	SEED(POLL, struct choice, style, ring, 8);
	seed_cqe(ring, qp, HW_CQE_RECEIVE_IMM, format, 0);
	SEED(CALL, struct choice, RESIZE_CQ, ring, 40);
	SEED(CALL, struct choice, style == 0 ? RESET_QP : DESTROY_QP, qp);
	seed_cqe(ring, qp, HW_CQE_REQUEST, 0, 0);
	SEED(POLL, struct choice, style, ring, 8);
	seed_end();
}

static void seed_queues(void)
{
	static const uint8_t rings[QPS] = {
		[INLINE_WIDE] = WIDE, [UD] = WIDE,           [SHARED] = WIDE,
		[CROSS] = OVERRUNS,   [XRC_TARGET] = XRC_CQ, [DCT] = WIDE
	};
	static const uint8_t formats[QPS] = { [INLINE] = HW_CQE_INLINE_32,
					      [INLINE_WIDE] = HW_CQE_INLINE_64,
					      [SHARED] = HW_CQE_INLINE_32 };

	for (unsigned int i = 0; i < 2 * QPS; i++)
		seed_traffic(i / 2, rings[i / 2], formats[i / 2], i % 2);
	for (unsigned int queue = 0; queue < ETHQS; queue++) {
		seed_begin();
		SEED(FRAMES, struct choice, 0, queue, 1);
		assert_non_null(program.ethqs[queue]);
		seed_cqe(CQS + queue, UINT8_MAX, queue == SENDER ? HW_CQE_REQUEST : HW_CQE_RECEIVE,
			 0, 0);
		SEED(FRAMES, struct choice, 0, queue, 60);
		seed_cqe(CQS + queue, UINT8_MAX, HW_CQE_RECEIVE_ERROR, 0, 0);
		SEED(FRAMES, struct choice, 0, queue, 60);
		SEED(CALL, struct choice, RESTART_ETHQ, queue);
		seed_end();
	}
}

static void seed_events(void)
{
	static const uint8_t events[][2] = {
		{ HW_EVENT_COMPLETION, QPS + SRQS + WIDE },
		{ HW_EVENT_CQ_ERROR, QPS + SRQS },
		{ HW_EVENT_QP_FATAL, RC },
		{ HW_EVENT_PORT_CHANGE, RC },
		{ HW_EVENT_SRQ_LIMIT, QPS },
		{ HW_EVENT_DCT_DRAINED, DCT },
		{ HW_EVENT_PAGE_REQUEST, UINT8_MAX },
	};

	for (size_t i = 0; i < COUNT_OF(events); i++) {
		struct hw_eqe eqe = { .type = events[i][0], .pages.count = RTE_BE32(2) };

		seed_begin();
		seed_step(EQE, &(struct forgery){ i == 0, events[i][1] }, sizeof(struct forgery),
			  &eqe, sizeof(eqe));
		SEED(CALL, struct choice, ARM_CQ);
		seed_end();
	}
}

static void make_seeds(void)
{
	const struct answer *answers;

	seed_begin();
	firmware_record();
	seed_every_call();
	seed_end();
	for (size_t i = firmware_answers(&answers); i-- > 0;) {
		seed_begin();
		seed_step(ANSWER, &answers[i].lie, sizeof(answers[i].lie), answers[i].bytes,
			  answers[i].length);
		if (strncmp(hw_command_name(answers[i].lie.opcode), "QUERY", 5) == 0)
			seed_every_call();
		seed_end();
	}
	for (uint8_t which = 0; which < 9; which++) {
		seed_begin();
		SEED(REGISTER, struct register_lie, 0x80010000, which, which % 2, UINT8_MAX);
		SEED(CALL, struct choice, QUERY_DEVICE);
		seed_end();
	}
	seed_queues();
	seed_events();
}

const struct target card_target = { "card", KINDS, open_pool, begin, end, take, make_seeds };
