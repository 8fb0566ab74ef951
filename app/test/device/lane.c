/* SPDX-License-Identifier: BSD-3-Clause */
#include "lane.h"

#include <assert.h>

#include <rte_common.h>

#define UNTOUCHED 0xa5

/* An end's memory. It is the requester of one lane and the responder of another. */
struct layout {
	uint8_t target[2 * LANE_MAX_MESSAGE];
	uint8_t send_slots[LANE_DEPTH][LANE_SLOT_BYTES];
	uint8_t receive_slots[LANE_DEPTH][LANE_SLOT_BYTES];
};

static_assert(sizeof(struct layout) <= END_BYTES, "an end's memory holds it");

static struct layout *layout_of(const struct end *end)
{
	return (struct layout *)end->memory;
}

static uint8_t *send_slot(const struct lane *lane, uint32_t number)
{
	return layout_of(lane->requester)->send_slots[number % LANE_DEPTH];
}

static uint8_t *receive_slot(const struct lane *lane, uint32_t number)
{
	return layout_of(lane->responder)->receive_slots[number % LANE_DEPTH];
}

static uint32_t longest(const struct lane *lane)
{
	return RTE_MIN(20 * lane->mtu, (uint32_t)LANE_MAX_MESSAGE);
}

static uint32_t slot_bytes(const struct lane *lane)
{
	return longest(lane) + LANE_SGES * LANE_MAX_GAP;
}

/* cmocka compares byte by byte, so it is asked only to describe a difference. */
static void check_bytes(const uint8_t *actual, const uint8_t *expected, size_t length)
{
	if (memcmp(actual, expected, length) != 0)
		assert_memory_equal(actual, expected, length);
}

static uint32_t choose_length(struct lane *lane)
{
	struct random *random = &lane->random;

	switch (random_below(random, 8)) {
	case 0:
		return random_below(random, 5);
	case 1:
		return random_below(random, LANE_INLINE_BYTES + 1);
	case 2:
		return random_below(random, longest(lane) + 1);
	default:
		return (1 + random_below(random, 3)) * lane->mtu - 4 + random_below(random, 9);
	}
}

/* Cuts a length into buffers, some of them empty, with gaps between them. */
static struct lane_buffers cut(struct random *random, uint8_t *slot, uint32_t length,
			       const struct end *end, uint8_t count)
{
	struct lane_buffers buffers = { .count = count };

	for (uint8_t i = 0; i < count; i++) {
		uint32_t piece = i + 1 == count ? length : random_below(random, length + 1);

		slot += random_below(random, LANE_MAX_GAP);
		buffers.sges[i] = (struct sluice_sge){ slot, piece, sluice_mr_lkey(end->mr) };
		slot += piece;
		length -= piece;
	}
	return buffers;
}

/* Lays data out in `image` as the buffers would hold it in `slot`. */
static void scatter(uint8_t *image, const uint8_t *slot, const struct lane_buffers *buffers,
		    const void *data, uint32_t length)
{
	for (uint32_t i = 0, done = 0; i < buffers->count; i++) {
		uint32_t piece = RTE_MIN(length - done, buffers->sges[i].length);

		memcpy(image + ((const uint8_t *)buffers->sges[i].address - slot),
		       (const uint8_t *)data + done, piece);
		done += piece;
	}
}

/* Without a fence, a READ may return what a later request stored. */
static bool overlaps_a_read(const struct lane *lane, const struct lane_request *request)
{
	for (uint32_t i = lane->completed; i != lane->posted; i++) {
		const struct lane_request *other = &lane->requests[i % LANE_DEPTH];

		if (other->send.opcode == SLUICE_OP_READ &&
		    other->offset < request->offset + request->length &&
		    request->offset < other->offset + other->length)
			return true;
	}
	return false;
}

static void model_atomic(struct lane *lane, struct lane_request *request, const uint8_t *slot)
{
	struct sluice_send *send = &request->send;
	uint64_t word;

	memcpy(&word, lane->model + request->offset, sizeof(word));
	scatter(request->after, slot, &request->buffers, &word, sizeof(word));
	send->compare = word + one_in(&lane->random, 2);
	random_fill(&lane->random, (uint8_t *)&send->swap_or_add, sizeof(send->swap_or_add));
	if (send->opcode == SLUICE_OP_FETCH_ADD)
		word += send->swap_or_add;
	else if (word == send->compare)
		word = send->swap_or_add;
	memcpy(lane->model + request->offset, &word, sizeof(word));
}

static void model_payload(struct lane *lane, struct lane_request *request, uint8_t *slot)
{
	const uint8_t *data = lane->noise + random_below(&lane->random, LANE_MAX_MESSAGE);
	struct sluice_send *send = &request->send;

	scatter(slot, slot, &request->buffers, data, request->length);
	if (request->length <= LANE_INLINE_BYTES && one_in(&lane->random, 2))
		send->flags |= SLUICE_SEND_INLINE;
	else
		scatter(request->after, slot, &request->buffers, data, request->length);
	if (send->opcode == SLUICE_OP_WRITE || send->opcode == SLUICE_OP_WRITE_IMM)
		memcpy(lane->model + request->offset, data, request->length);
	if (send->opcode != SLUICE_OP_WRITE)
		lane->messages[lane->messages_sent++ % LANE_MESSAGES] =
			(struct lane_message){ data, request->length, send->imm, send->opcode };
}

static void choose_flags(struct lane *lane, struct lane_request *request)
{
	uint8_t opcode = request->send.opcode;
	bool stores = opcode != SLUICE_OP_READ && opcode != SLUICE_OP_SEND &&
		      opcode != SLUICE_OP_SEND_IMM;

	if ((stores && overlaps_a_read(lane, request)) || one_in(&lane->random, 32))
		request->send.flags |= SLUICE_SEND_FENCE;
	if (++lane->since_signal == LANE_DEPTH / 2 || lane->posted + 1 == lane->total ||
	    one_in(&lane->random, 2)) {
		request->send.flags |= SLUICE_SEND_SIGNALED;
		lane->since_signal = 0;
	}
}

static const struct sluice_send *make_request(struct lane *lane)
{
	struct random *random = &lane->random;
	struct lane_request *request = &lane->requests[lane->posted % LANE_DEPTH];
	uint8_t *slot = send_slot(lane, lane->posted);
	uint8_t opcode = random_below(random, SLUICE_OP_FETCH_ADD + 1);
	bool atomic = opcode == SLUICE_OP_COMPARE_SWAP || opcode == SLUICE_OP_FETCH_ADD;

	request->length = atomic ? sizeof(uint64_t) : choose_length(lane);
	request->offset = random_below(random, longest(lane)) & (atomic ? ~7U : ~0U);
	request->buffers = cut(random, slot, request->length, lane->requester,
			       atomic ? 1 : 1 + random_below(random, LANE_SGES));
	request->send = (struct sluice_send){
		.id = lane->posted,
		.opcode = opcode,
		.imm = random_bits(random),
		.sges = request->buffers.sges,
		.sge_count = request->buffers.count,
		.remote_address = (uintptr_t)layout_of(lane->responder)->target + request->offset,
		.rkey = sluice_mr_rkey(lane->responder->mr),
	};
	choose_flags(lane, request);
	memset(slot, UNTOUCHED, slot_bytes(lane));
	memset(request->after, UNTOUCHED, slot_bytes(lane));
	if (atomic)
		model_atomic(lane, request, slot);
	else if (opcode == SLUICE_OP_READ)
		scatter(request->after, slot, &request->buffers, lane->model + request->offset,
			request->length);
	else
		model_payload(lane, request, slot);
	lane->posted++;
	return &request->send;
}

static void post_requests(struct lane *lane)
{
	struct sluice_send burst[LANE_DEPTH];
	uint32_t wanted = random_below(&lane->random, LANE_DEPTH / 2);
	uint16_t count = 0;

	while (count < wanted && lane->posted != lane->total &&
	       lane->posted - lane->completed < LANE_DEPTH &&
	       lane->messages_sent - lane->messages_received < LANE_MESSAGES)
		burst[count++] = *make_request(lane);
	if (count > 0)
		assert_int_equal(sluice_post_send(lane->requester->qp, burst, count), count);
	/* Inline data has been copied by now. */
	for (uint16_t i = 0; i < count; i++) {
		if (burst[i].flags & SLUICE_SEND_INLINE)
			memset(send_slot(lane, burst[i].id), UNTOUCHED, slot_bytes(lane));
	}
}

static void post_receives(struct lane *lane)
{
	struct random *random = &lane->random;

	/* A pause counts only while a message has no receive. */
	if (lane->rounds_without_receives > 0) {
		lane->rounds_without_receives -= lane->messages_sent > lane->receives_posted;
		return;
	}
	for (uint32_t wanted = 1 + random_below(random, LANE_DEPTH);
	     wanted > 0 && lane->receives_posted - lane->messages_received < LANE_DEPTH; wanted--) {
		uint32_t number = lane->receives_posted++;
		struct lane_buffers *buffers = &lane->receives[number % LANE_DEPTH];
		/* One that comes late can be made to fit exactly. */
		uint32_t length = number < lane->messages_sent
					  ? lane->messages[number % LANE_MESSAGES].length
					  : longest(lane);

		*buffers = cut(random, receive_slot(lane, number), length, lane->responder,
			       1 + random_below(random, LANE_SGES));
		memset(receive_slot(lane, number), UNTOUCHED, slot_bytes(lane));
		struct sluice_recv receive = { number, buffers->sges, buffers->count, 0 };

		assert_int_equal(sluice_post_recv(lane->responder->qp, &receive, 1), 1);
	}
}

void lane_start(struct lane *lane, struct end *requester, struct end *responder, uint32_t mtu,
		uint32_t total, uint16_t stream)
{
	memset(lane, 0, sizeof(*lane));
	lane->requester = requester;
	lane->responder = responder;
	lane->random = random_stream(stream);
	lane->mtu = mtu;
	lane->total = total;
	random_fill(&lane->random, lane->noise, sizeof(lane->noise));
	random_fill(&lane->random, lane->model, sizeof(lane->model));
	memcpy(layout_of(responder)->target, lane->model, sizeof(lane->model));
}

void lane_post(struct lane *lane)
{
	post_requests(lane);
	post_receives(lane);
}

void lane_check_sent(struct lane *lane, const struct sluice_completion *completion)
{
	const struct lane_request *request;

	do {
		assert_int_not_equal(lane->completed, lane->posted);
		request = &lane->requests[lane->completed % LANE_DEPTH];
		check_bytes(send_slot(lane, lane->completed++), request->after, slot_bytes(lane));
	} while (!(request->send.flags & SLUICE_SEND_SIGNALED));
	assert_int_equal(completion->id, request->send.id);
	assert_int_equal(completion->opcode, request->send.opcode);
	if (request->send.opcode >= SLUICE_OP_READ)
		assert_int_equal(completion->length, request->length);
}

void lane_check_received(struct lane *lane, const struct sluice_completion *completion)
{
	uint32_t number = lane->messages_received++;
	const struct lane_message *message = &lane->messages[number % LANE_MESSAGES];
	bool written = message->opcode == SLUICE_OP_WRITE_IMM;
	bool has_imm = message->opcode != SLUICE_OP_SEND;
	uint8_t image[LANE_SLOT_BYTES];

	assert_true(number < lane->messages_sent);
	assert_int_equal(completion->id, number);
	assert_int_equal(completion->opcode, written ? SLUICE_OP_RECV_WRITE_IMM : SLUICE_OP_RECV);
	assert_int_equal(completion->length, message->length);
	assert_int_equal(completion->flags & SLUICE_COMPLETION_IMM, has_imm);
	if (has_imm)
		assert_int_equal(completion->imm, message->imm);
	memset(image, UNTOUCHED, slot_bytes(lane));
	scatter(image, receive_slot(lane, number), &lane->receives[number % LANE_DEPTH],
		message->data, written ? 0 : message->length);
	check_bytes(receive_slot(lane, number), image, slot_bytes(lane));
	if (one_in(&lane->random, 32))
		lane->rounds_without_receives = random_below(&lane->random, 100);
}

bool lane_is_done(const struct lane *lane)
{
	return lane->completed == lane->total && lane->messages_received == lane->messages_sent;
}

void lane_check_target(const struct lane *lane)
{
	check_bytes(layout_of(lane->responder)->target, lane->model, sizeof(lane->model));
}
