/* SPDX-License-Identifier: BSD-3-Clause */
/* CM messages on QP 1, against a program that listens, connects, and answers as the input says. */
#include <rte_common.h>

#include "fuzz.h"
#include "hw_field.h"
#include "mad.h"

#define PORT 7174
#define CONNECTIONS 6
#define KNOWN_IDS 8
#define DETH_BYTES 8
#define WIRE_UD_SEND 0x64

enum { MESSAGE, CONNECT, ANSWER, PAUSE, KINDS };
enum answer { ACCEPT, ACCEPT_BY_NUMBER, REJECT, ESTABLISH, DISCONNECT, RELEASE, UNLISTEN, ANSWERS };
enum { OVER_IPV6 = 1 << 0, IS_LOOKUP = 1 << 1, BY_NUMBER = 1 << 2, FINDS_MTU = 1 << 3 };
enum { SIDR_REQ = DREP + 1, SIDR_REP };

/* The MAD follows. Its receiver's ID and QP are XORed with those that `receiver` chooses. */
struct message_step {
	uint8_t flags;
	uint8_t host;     /* added to the peer's address. Only the peer's own MAC is known. */
	uint8_t receiver; /* 1 for the newest ID that the manager has sent, and so on; or 0 */
};

struct answer_step {
	uint8_t answer;
	uint8_t connection;
};

static const char *const peers[] = { "192.0.2.1", "2001:db8::1" };
static struct fixture fixture;
static struct sluice_cq *cq;
static struct sluice_cm *cm;
static struct sluice_listener *listeners[2];
static struct held {
	struct sluice_connection *connection;
	struct sluice_qp *qp;
	uint32_t address_index;
	int last_event;
} held[CONNECTIONS];
static struct {
	uint32_t id;
	uint32_t qpn;
} known[KNOWN_IDS];
static unsigned int known_count;

static void open_target(void)
{
	cable_open();
	wire_open();
	fixture_open(&fixture, CABLE_ARGUMENT
		     ",mac=02:00:00:00:00:02,mtu=2048,ip=192.0.2.2/24,ip=2001:db8::2/64");
	assert_ok(sluice_cq_create(fixture.device, NULL, &cq));
}

static struct station station_at(unsigned int family, uint8_t host)
{
	struct station station = { .mac = { 2, 0, 0, 0, 0, host }, .qpn = SLUICE_GSI_QPN };

	assert_ok(sluice_gid_parse(peers[family], &station.gid));
	station.gid.bytes[15] = host;
	return station;
}

static void begin(void)
{
	assert_ok(sluice_cm_create(
		fixture.device, &(struct sluice_cm_attr){ .max_connections = CONNECTIONS }, &cm));
	for (unsigned int i = 0; i < 2; i++) {
		const struct station peer = station_at(i, 1);

		assert_ok(sluice_neigh_add(sluice_cm_neigh(cm), i, &peer.gid, peer.mac));
		assert_ok(sluice_cm_listen(cm, NULL, PORT,
					   &(struct sluice_listen_attr){ .backlog = 3, .flags = i },
					   &listeners[i]));
	}
	memset(known, 0, sizeof(known));
	known_count = 0;
}

static struct held *holder_of(const struct sluice_connection *connection)
{
	for (struct held *each = held; each < held + CONNECTIONS; each++) {
		if (each->connection == connection)
			return each;
	}
	return NULL;
}

static void take_event(const struct sluice_cm_event *event)
{
	struct held *holder =
		holder_of(event->type == SLUICE_CM_REQUEST ? NULL : event->connection);

	assert_non_null(holder);
	if (event->type == SLUICE_CM_REQUEST)
		*holder = (struct held){ event->connection, NULL, event->address_index, -1 };
	/* Each kind comes once and in order, and nothing comes after a last one. */
	assert_true((int)event->type > holder->last_event &&
		    holder->last_event < SLUICE_CM_REJECTED);
	assert_true(event->private_bytes <= sizeof(event->private_data));
	holder->last_event = (int)event->type;
}

static void learn_ids(const struct raw_frame *frame)
{
	struct mad mad;

	if (frame->length < sizeof(mad) + 4)
		return;
	memcpy(&mad, frame->bytes + frame->length - 4 - sizeof(mad), sizeof(mad));
	uint64_t kind = mad_get(&mad, AT_KIND, 2);
	uint32_t id = mad_get(&mad, AT_LOCAL_ID, 4);

	if ((kind != REQ && kind != REP && kind != SIDR_REQ) ||
	    id == known[(known_count - 1) % KNOWN_IDS].id)
		return;
	known[known_count % KNOWN_IDS].id = id;
	known[known_count++ % KNOWN_IDS].qpn =
		mad_get(&mad, kind == REQ ? AT_REQ_QPN : AT_REP_QPN, 3);
}

static void run(void)
{
	static struct raw_frame frame;
	struct sluice_cm_event event;

	for (int round = 0; round < 2; round++) {
		while (sluice_cm_poll(cm, &event, 1) == 1)
			take_event(&event);
		while (wire_get(&frame))
			learn_ids(&frame);
	}
}

static void send_message(struct step step)
{
	static struct raw_frame frame;
	struct message_step head;
	struct {
		uint8_t deth[DETH_BYTES];
		struct mad mad;
		uint8_t excess[64];
	} body = { 0 };

	STEP_READ(step, head);
	const struct station from = station_at(head.flags & OVER_IPV6, 1 + head.host);
	const struct station to = station_at(head.flags & OVER_IPV6, 2);
	uint32_t length = RTE_MIN(step.length, sizeof(body) - DETH_BYTES);
	unsigned int which = (known_count - head.receiver) % KNOWN_IDS;

	step_read(&step, (uint8_t *)&body + DETH_BYTES, length);
	hw_store_be32(body.deth, SLUICE_GSI_QKEY);
	hw_store_be32(body.deth + 4, SLUICE_GSI_QPN);
	uint64_t kind = mad_get(&body.mad, AT_KIND, 2);
	size_t at_id = kind == SIDR_REP ? AT_LOCAL_ID : AT_REMOTE_ID;

	if (head.receiver != 0)
		mad_set(&body.mad, at_id, 4, mad_get(&body.mad, at_id, 4) ^ known[which].id);
	if (head.receiver != 0 && kind == DREQ)
		mad_set(&body.mad, AT_DREQ_QPN, 3,
			mad_get(&body.mad, AT_DREQ_QPN, 3) ^ known[which].qpn);
	frame_build(&frame, &from, &to,
		    &(struct packet){ WIRE_UD_SEND, .length = DETH_BYTES + length,
				      .payload = (uint8_t *)&body });
	wire_put(frame.bytes, frame.length);
}

static struct sluice_qp *make_qp(struct held *holder)
{
	const struct sluice_qp_attr attr = { .send_cq = cq,
					     .address_index = holder->address_index,
					     .send_depth = 1,
					     .recv_depth = 1 };

	if (holder->qp == NULL)
		assert_ok(sluice_qp_create(fixture.pd, &attr, &holder->qp));
	return holder->qp;
}

static void release(struct held *holder)
{
	assert_ok(sluice_cm_release(holder->connection));
	assert_ok(sluice_qp_destroy(holder->qp));
	*holder = (struct held){ 0 };
}

static void start_connecting(uint8_t flags)
{
	const struct sluice_qp_params mtu = { .mask = SLUICE_QP_PARAM_MTU, .mtu = 2048 };
	const struct sluice_cm_params params = { .qp = flags & FINDS_MTU ? NULL : &mtu,
						 .attempts = 3,
						 .qpn = flags & BY_NUMBER ? 77 : 0,
						 .address_index = flags & OVER_IPV6,
						 .flags = flags & IS_LOOKUP ? SLUICE_CM_DATAGRAM
									    : 0 };
	struct held *holder = holder_of(NULL);

	if (holder == NULL)
		return;
	*holder = (struct held){ .address_index = params.address_index, .last_event = -1 };
	if (sluice_cm_connect(cm, flags & (BY_NUMBER | IS_LOOKUP) ? NULL : make_qp(holder),
			      peers[params.address_index], PORT, &params, &holder->connection) != 0)
		release(holder);
}

/* A call that does not suit the connection's state is refused, which is no fault. */
static void give_answer(struct answer_step step)
{
	struct held *holder = &held[step.connection % CONNECTIONS];
	struct sluice_qp_params params;

	if (holder->connection == NULL)
		return;
	switch (step.answer % ANSWERS) {
	case ACCEPT:
		sluice_cm_accept(holder->connection, make_qp(holder), NULL);
		break;
	case ACCEPT_BY_NUMBER:
		sluice_cm_accept(holder->connection, NULL, &(struct sluice_cm_params){ .qpn = 78 });
		break;
	case REJECT:
		sluice_cm_reject(holder->connection, "no", 2);
		break;
	case ESTABLISH:
		sluice_cm_query(holder->connection, &params);
		sluice_cm_establish(holder->connection);
		break;
	case DISCONNECT:
		sluice_cm_disconnect(holder->connection);
		break;
	case RELEASE:
		release(holder);
		break;
	default:
		assert_ok(sluice_cm_unlisten(listeners[0]));
		listeners[0] = NULL;
	}
}

static void take(struct step step)
{
	struct answer_step head;

	if (step.kind == MESSAGE)
		send_message(step);
	STEP_READ(step, head);
	if (step.kind == CONNECT)
		start_connecting(head.answer);
	else if (step.kind == ANSWER)
		give_answer(head);
	else if (step.kind == PAUSE)
		world_wait(head.answer);
	unsigned int lines = world_log_lines();

	run();
	/* Only the failure of a connection that the program asked for is worth a line. */
	assert_true(world_log_lines() <= lines + (step.kind == MESSAGE && known_count > 0));
}

static void end(void)
{
	struct sluice_event event;

	for (struct held *each = held; each < held + CONNECTIONS; each++)
		release(each);
	for (int i = 0; i < 2; i++)
		assert_ok(sluice_cm_unlisten(listeners[i]));
	run();
	assert_ok(sluice_cm_destroy(cm));
	while (sluice_event_poll(fixture.device, &event) == 1)
		;
	cable_empty();
	wire_check_all_returned();
}

static uint8_t family;

static void seed_mad(struct mad mad, uint8_t receiver)
{
	seed_step(MESSAGE, &(struct message_step){ family, 0, receiver },
		  sizeof(struct message_step), &mad, sizeof(mad));
}

static struct mad request(uint32_t id, uint32_t qpn)
{
	const struct station from = station_at(family, 1), to = station_at(family, 2);

	return mad_request_between(&from.gid, &to.gid, PORT, id, qpn);
}

static struct mad rejection(uint32_t id, enum sluice_cm_reason reason)
{
	struct mad rej = mad_make(REJ, id, 0);

	mad_set(&rej, AT_REJ_REASON, 2, reason);
	return rej;
}

static void be_called(void)
{
	seed_mad(request(1, 100), 0);
	seed_mad(request(1, 100), 0);
	SEED(ANSWER, struct answer_step, ACCEPT);
	SEED(PAUSE, uint8_t, 25);
	seed_mad(mad_make(RTU, 1, 0), 1);
	assert_int_equal(held[0].last_event, SLUICE_CM_ESTABLISHED);
	seed_mad(mad_make(DREQ, 1, 0), 1);
	assert_int_equal(held[0].last_event, SLUICE_CM_DISCONNECTED);
	SEED(ANSWER, struct answer_step, RELEASE);
	SEED(PAUSE, uint8_t, 27);
}

static void be_crowded(void)
{
	for (uint32_t id = 1; id <= 4; id++)
		seed_mad(request(id, 100 + id / 2), 0);
	seed_mad(rejection(1, SLUICE_CM_REASON_TIMEOUT), 0);
	SEED(ANSWER, struct answer_step, REJECT, 2);
	SEED(ANSWER, struct answer_step, UNLISTEN, 1);
	seed_step(MESSAGE, &(struct message_step){ family, 9, 0 }, sizeof(struct message_step),
		  request(9, 109).bytes, sizeof(struct mad));
	SEED(PAUSE, uint8_t, 27);
}

static void be_mistaken_for_another(void)
{
	seed_mad(mad_make(DREQ, 1, CONNECTIONS), 0);
	seed_mad(mad_make(REP, 1, 1), 0);
	seed_step(MESSAGE, &(struct message_step){ family, 9, 0 }, sizeof(struct message_step),
		  mad_make(DREQ, 1, 1).bytes, sizeof(struct mad));
	SEED(PAUSE, uint8_t, 18);
}

static void call_with(uint8_t flags)
{
	struct mad rep = mad_make(REP, 5, 0);

	mad_set(&rep, AT_REP_QPN, 3, 100);
	SEED(CONNECT, uint8_t, family | flags);
	seed_mad(rejection(0, SLUICE_CM_REASON_MTU), 1);
	seed_mad(mad_make(MRA, 5, 0), 1);
	seed_mad(rep, 1);
	SEED(ANSWER, struct answer_step, ESTABLISH);
	assert_int_equal(held[0].last_event, SLUICE_CM_ESTABLISHED);
	SEED(ANSWER, struct answer_step, DISCONNECT);
	SEED(PAUSE, uint8_t, 20);
	seed_mad(mad_make(DREP, 5, 0), 1);
}

static void call(void)
{
	call_with(0);
}

static void call_by_number(void)
{
	call_with(BY_NUMBER);
}

static void look_up(void)
{
	struct mad question = mad_make(SIDR_REQ, 1, 0);

	mad_set(&question, AT_REQ_SERVICE, 8, 0x01110000 + PORT);
	question.bytes[AT_REQ_SERVICE + 9] = (family == OVER_IPV6 ? 6 : 4) << 4;
	seed_mad(question, 0);
	SEED(ANSWER, struct answer_step, ACCEPT_BY_NUMBER);
	SEED(CONNECT, uint8_t, family | IS_LOOKUP);
	seed_mad(mad_make(SIDR_REP, 0, 0), 1);
	assert_int_equal(held[1].last_event, SLUICE_CM_ESTABLISHED);
}

static void make_seeds(void)
{
	static void (*const talks[])(void) = { be_called, be_crowded,     be_mistaken_for_another,
					       call,      call_by_number, look_up };

	for (size_t i = 0; i < 2 * COUNT_OF(talks); i++) {
		family = i % 2;
		seed_begin();
		talks[i / 2]();
		seed_end();
	}
}

const struct target cm_target = { "cm", KINDS, open_target, begin, end, take, make_seeds };
