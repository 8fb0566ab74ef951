/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a round, and holding its completions and memory to the model. */
#include "parts.h"

#define UNTOUCHED 0xa5
#define MARKER 0x80000000u
#define POLLS_FOR_A_MARKER 8

static struct view view_of_receive(const struct workout *w, uint32_t index, uint32_t key)
{
	return view_of_memory(w->memory->receives[index], SLOT_BYTES, key);
}

static void post_receive(struct workout *w, uint32_t index)
{
	uint32_t key = one_in(&w->random, 2) ? sluice_mr_lkey(w->region) : sluice_pd_lkey(w->pd);
	struct view view = view_of_receive(w, index, key);
	struct buffers *buffers = &w->receives[index];

	*buffers = choose_buffers(w, &view, LONGEST);
	memset(w->memory->receives[index], UNTOUCHED, SLOT_BYTES);
	struct sluice_recv receive = { .id = index,
				       .sges = buffers->sges,
				       .sge_count = buffers->count };
	int posted = w->srq != NULL ? sluice_post_srq_recv(w->srq, &receive, 1)
				    : sluice_post_recv(w->responders[0], &receive, 1);

	if (posted != 1)
		workout_fail(w, "cannot post a receive: %s", sluice_post_error_text(posted));
	w->is_posted[index] = true;
}

static void restock(struct workout *w)
{
	for (uint32_t i = 0; i < w->stock; i++) {
		if (!w->is_posted[i])
			post_receive(w, i);
	}
}

static bool is_message(const struct request *request)
{
	uint8_t opcode = request->send.opcode;

	return opcode <= SLUICE_OP_SEND_IMM || opcode == SLUICE_OP_WRITE_IMM ||
	       opcode == SLUICE_OP_SEND_INVALIDATE;
}

static bool reports(const struct workout *w, const struct sluice_completion *got,
		    const struct request *request, uint32_t header)
{
	const struct sluice_send *send = &request->send;
	uint8_t flags = send->opcode == SLUICE_OP_SEND              ? 0
			: send->opcode == SLUICE_OP_SEND_INVALIDATE ? SLUICE_COMPLETION_INVALIDATED
								    : SLUICE_COMPLETION_IMM;
	bool is_second_target = w->responders[1] != NULL && send->dc_peer == w->peers[1];

	return got->opcode == (send->opcode == SLUICE_OP_WRITE_IMM ? SLUICE_OP_RECV_WRITE_IMM
								   : SLUICE_OP_RECV) &&
	       got->length == header + request->length &&
	       (got->flags & (SLUICE_COMPLETION_IMM | SLUICE_COMPLETION_INVALIDATED)) == flags &&
	       (flags == 0 || got->imm == send->imm) && got->qp == w->responders[is_second_target];
}

/* On UC, a message that was lost halfway may have left its bytes in the rest of the buffers. */
static bool is_arrival_of(struct workout *w, const struct sluice_completion *got,
			  const struct request *request)
{
	uint32_t header = is_transport(w, SLUICE_TRANSPORT_UD) ? SLUICE_GRH_BYTES : 0;
	uint8_t *actual = w->memory->receives[got->id];
	uint8_t *expected = w->model.receives[got->id];
	struct view view = view_of_receive(w, got->id, 0);
	uint8_t message[SLUICE_GRH_BYTES + LONGEST];

	if (!is_message(request) || !reports(w, got, request, header))
		return false;
	if (is_transport(w, SLUICE_TRANSPORT_UC))
		memcpy(expected, actual, SLOT_BYTES);
	else
		memset(expected, UNTOUCHED, SLOT_BYTES);
	copy_buffers(&w->receives[got->id], &view, actual, message, header, false);
	memcpy(message + header, request->data, request->length);
	if (got->opcode == SLUICE_OP_RECV)
		copy_buffers(&w->receives[got->id], &view, expected, message, got->length, true);
	return memcmp(actual, expected, SLOT_BYTES) == 0;
}

static bool messages_are_due(struct workout *w)
{
	while (w->next_message < w->request_count && !is_message(&w->requests[w->next_message]))
		w->next_message++;
	return is_reliable(w) && w->next_message < w->request_count;
}

/* A reliable message comes once and in order. Any other must be one of this round's. */
static void take_receive(struct workout *w)
{
	struct sluice_completion got;

	restock(w);
	if (!workout_poll(w, w->recv_cq, &got))
		return;
	if (got.status != SLUICE_SUCCESS || got.id >= RECEIVES || !w->is_posted[got.id])
		workout_fail(w, "receive %u: %s", (unsigned int)got.id,
			     sluice_status_text(got.status));
	w->is_posted[got.id] = false;
	if ((got.flags & SLUICE_COMPLETION_IMM) != 0 && (got.imm & MARKER) != 0) {
		w->last_marker = RTE_MAX(w->last_marker, got.imm & ~MARKER);
		return;
	}
	uint32_t end = messages_are_due(w) ? w->next_message + 1 : w->request_count;
	uint32_t i = w->next_message;

	while (i < end && !is_arrival_of(w, &got, &w->requests[i]))
		i++;
	if (i == end)
		workout_fail(w, "%u bytes arrived that are no message that is due", got.length);
	w->requests[i].has_arrived = true;
	w->next_message += is_reliable(w);
	w->result->messages_received++;
}

static struct sluice_completion await_send(struct workout *w)
{
	struct sluice_completion done;

	while (!workout_poll(w, w->send_cq, &done))
		take_receive(w);
	return done;
}

static void expect_sent(struct workout *w, uint64_t id, uint8_t opcode)
{
	struct sluice_completion done = await_send(w);

	if (done.status != SLUICE_SUCCESS || done.id != id || done.opcode != opcode)
		workout_fail(w, "request %u (opcode %u) is due, and %u (opcode %u) says: %s",
			     (unsigned int)id, opcode, (unsigned int)done.id, done.opcode,
			     sluice_status_text(done.status));
}

/* The link lets a frame be overtaken by one other, so two markers in turn bring up its rear. */
static void await_stragglers(struct workout *w)
{
	for (int turn = 0; turn < 2; turn++) {
		for (uint32_t first = w->markers_sent + 1; w->last_marker < first;) {
			struct sluice_send marker = { .opcode = SLUICE_OP_SEND_IMM,
						      .flags = SLUICE_SEND_SIGNALED,
						      .imm = MARKER | ++w->markers_sent };

			aim(w, &marker);
			workout_post(w, w->requester, &marker, 1);
			expect_sent(w, 0, SLUICE_OP_SEND_IMM);
			for (int i = 0; i < POLLS_FOR_A_MARKER; i++)
				take_receive(w);
		}
	}
}

static bool is_write(const struct request *request)
{
	return request->send.opcode == SLUICE_OP_WRITE ||
	       request->send.opcode == SLUICE_OP_WRITE_IMM;
}

/* Any byte of an unreliable WRITE may have landed, and all did if its immediate arrived. */
static void accept_unreliable_writes(struct workout *w)
{
	const uint8_t *actual = w->memory->target[0];
	bool is_written[TARGET_BYTES] = { false };

	for (const struct request *r = w->requests; r < w->requests + w->request_count; r++) {
		for (uint32_t i = 0; is_write(r) && i < r->length; i++) {
			uint32_t place = view_place(&r->remote, i);

			if (actual[place] == r->data[i]) {
				is_written[place] = true;
				w->model.target[place / PAGE][place % PAGE] = actual[place];
			}
		}
	}
	for (const struct request *r = w->requests; r < w->requests + w->request_count; r++) {
		for (uint32_t i = 0; is_write(r) && r->has_arrived && i < r->length; i++) {
			if (!is_written[view_place(&r->remote, i)])
				workout_fail(w, "a WRITE was reported without its byte %u", i);
		}
	}
}

static void check_slot(struct workout *w, uint32_t index)
{
	if (memcmp(w->memory->slots[index], w->model.slots[index], SLOT_BYTES) != 0)
		workout_fail(w, "the buffers of request %u (opcode %u, %u bytes) are wrong", index,
			     w->requests[index].send.opcode, w->requests[index].length);
}

static void check_memory(struct workout *w)
{
	for (uint32_t i = 0; i < ROUND_REQUESTS; i++)
		check_slot(w, i);
	if (memcmp(w->memory->target, w->model.target, TARGET_BYTES) != 0)
		workout_fail(w, "the target differs from the model");
}

void run_round(struct workout *w)
{
	/* A reliable transport is kept short of receives, so that it runs out now and then. */
	w->stock = is_reliable(w) ? 1 + below(w, 6) : RECEIVES;
	restock(w);
	post_round(w);
	for (uint32_t i = 0; i < w->request_count; i++) {
		w->result->messages_sent += is_message(&w->requests[i]);
		if ((w->requests[i].send.flags & SLUICE_SEND_SIGNALED) != 0) {
			expect_sent(w, i, w->requests[i].send.opcode);
			check_slot(w, i);
		}
	}
	expect_sent(w, END_OF_ROUND, SLUICE_OP_NOP);
	while (messages_are_due(w))
		take_receive(w);
	if (!is_reliable(w)) {
		await_stragglers(w);
		accept_unreliable_writes(w);
	}
	check_memory(w);
	w->request_count = w->next_message = 0;
}

/* UC tells nobody. A reliable responder fails as it sends its NAK, which may be lost. */
static bool is_refusal(const struct workout *w, enum sluice_status status, bool is_local)
{
	if (is_local)
		return status == SLUICE_LOCAL_PROTECTION_ERROR;
	if (!is_reliable(w))
		return status == SLUICE_SUCCESS;
	return status == SLUICE_REMOTE_ACCESS_ERROR || status == SLUICE_RETRY_EXCEEDED;
}

void try_stale_key(struct workout *w)
{
	static const uint8_t opcodes[] = { SLUICE_OP_WRITE, SLUICE_OP_READ, SLUICE_OP_FETCH_ADD };
	bool is_local = one_in(&w->random, 4);
	struct view slot = view_of_memory(w->memory->slots, SLOT_BYTES, sluice_mr_lkey(w->region));
	const struct view *local = is_local ? &w->stale_local : &slot;
	const struct view *remote = is_local ? &w->views[REGION] : &w->stale_remote;
	struct sluice_sge sge = { (void *)(uintptr_t)local->address, sizeof(uint64_t), local->key };
	struct sluice_send send = {
		.opcode = opcodes[is_reliable(w) ? below(w, RTE_DIM(opcodes)) : 0],
		.flags = SLUICE_SEND_SIGNALED,
		.sges = &sge,
		.sge_count = 1,
		.remote_address = remote->address,
		.rkey = remote->key,
		.swap_or_add = 1
	};
	struct sluice_completion done;

	if (local->length == 0 || remote->length == 0 || w->stock == 0)
		return;
	aim(w, &send);
	workout_post(w, w->requester, &send, 1);
	while (!workout_poll(w, w->send_cq, &done))
		continue;
	if (!is_refusal(w, done.status, is_local))
		workout_fail(w, "opcode %u with a stale %s key says: %s", send.opcode,
			     is_local ? "local" : "remote", sluice_status_text(done.status));
	if (done.status == SLUICE_SUCCESS)
		await_stragglers(w);
	else
		workout_reconnect(w);
	check_memory(w);
	w->result->stale_keys += done.status != SLUICE_RETRY_EXCEEDED;
}
