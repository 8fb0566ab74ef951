/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a round's requests, and what each does to the model. */
#include "parts.h"

#define WORD 8u
#define MOST_GAP 16u
#define MOST_IMM 0x7fffffffu /* markers have the rest */

struct burst {
	struct sluice_send sends[3 * ROUND_REQUESTS + 1];
	uint16_t count;
	bool has_unfenced_read;
};

struct buffers choose_buffers(struct workout *w, const struct view *view, uint32_t length)
{
	struct buffers buffers = { .count = one_in(&w->random, 2) ? 1 : 1 + below(w, SGES) };
	uint64_t address = view->address;

	for (uint8_t i = 0; i < buffers.count; i++) {
		uint32_t most = one_in(&w->random, 2) ? RTE_MIN(length, 40U) : length;
		uint32_t piece = i + 1 == buffers.count ? length : below(w, most + 1);

		address += below(w, MOST_GAP);
		buffers.sges[i] =
			(struct sluice_sge){ (void *)(uintptr_t)address, piece, view->key };
		address += piece;
		length -= piece;
	}
	return buffers;
}

static void copy_view(const struct view *view, uint32_t offset, uint8_t *memory, uint8_t *bytes,
		      uint32_t length, bool to_memory)
{
	for (uint32_t done = 0, step; done < length; done += step) {
		uint32_t place = view_place(view, offset + done);

		step = RTE_MIN(length - done, PAGE - place % PAGE);
		memcpy(to_memory ? memory + place : bytes + done,
		       to_memory ? bytes + done : memory + place, step);
	}
}

void copy_buffers(const struct buffers *buffers, const struct view *view, uint8_t *slot,
		  uint8_t *bytes, uint32_t length, bool to_slot)
{
	for (uint8_t i = 0; i < buffers->count; i++) {
		uint32_t piece = RTE_MIN(length, buffers->sges[i].length);

		copy_view(view, (uintptr_t)buffers->sges[i].address - view->address, slot, bytes,
			  piece, to_slot);
		bytes += piece;
		length -= piece;
	}
}

void aim(struct workout *w, struct sluice_send *send)
{
	if (is_transport(w, SLUICE_TRANSPORT_UD))
		send->datagram =
			(struct sluice_send_datagram){ w->peers[0],
						       sluice_qp_number(w->responders[0]), QKEY };
	else if (is_transport(w, SLUICE_TRANSPORT_DC_INITIATOR))
		send->dc_peer = w->peers[one_in(&w->random, 4)];
	else if (w->xrcd != NULL)
		send->remote_srq = sluice_srq_number(w->srq);
}

/* The opcodes of each transport are the first few. */
static uint8_t choose_opcode(struct workout *w)
{
	if (is_transport(w, SLUICE_TRANSPORT_UD))
		return below(w, SLUICE_OP_SEND_IMM + 1);
	if (is_transport(w, SLUICE_TRANSPORT_UC))
		return below(w, SLUICE_OP_WRITE_IMM + 1);
	return one_in(&w->random, 8) ? SLUICE_OP_READ : below(w, SLUICE_OP_FETCH_ADD + 1);
}

/* Mostly around the sizes where something changes: inline data, inline receive and the MTU. */
static uint32_t choose_length(struct workout *w)
{
	uint32_t most =
		is_transport(w, SLUICE_TRANSPORT_UD) ? w->mtu : RTE_MIN(5 * w->mtu, LONGEST);
	uint32_t choice = below(w, 4);
	uint32_t length = choice < 2    ? below(w, 70)
			  : choice == 2 ? w->mtu * (1 + below(w, 3)) - 1 + below(w, 3)
					: below(w, most + 1);

	return RTE_MIN(length, most);
}

static bool is_atomic(uint8_t opcode)
{
	return opcode == SLUICE_OP_COMPARE_SWAP || opcode == SLUICE_OP_FETCH_ADD;
}

static void choose_range(struct workout *w, struct request *request)
{
	const struct view *view = &w->views[below(w, REMOTE_VIEWS)];

	if (view->length == 0)
		view = &w->views[REGION];
	request->length = RTE_MIN(request->length, view->length);
	uint32_t offset = below(w, view->length - request->length + 1);

	if (is_atomic(request->send.opcode))
		offset = one_in(&w->random, 2) ? 0 : RTE_ALIGN_FLOOR(offset, WORD);
	request->remote = view_part(view, offset, request->length);
	request->send.remote_address = request->remote.address;
	request->send.rkey = view->key;
}

static void perhaps_invalidate(struct workout *w, struct sluice_send *send)
{
	enum remote_view which = one_in(&w->random, 2) ? FAST_REGION : WINDOW_2;

	if (!is_reliable(w) || w->views[which].length == 0 || !one_in(&w->random, 6))
		return;
	send->opcode = SLUICE_OP_SEND_INVALIDATE;
	send->invalidate_key = w->views[which].key;
	view_end(w, which);
	w->result->key_operations++;
}

static void run_atomic_on_model(struct workout *w, struct request *request)
{
	uint8_t *word = w->model.target[0] + view_place(&request->remote, 0);
	struct sluice_send *send = &request->send;
	uint64_t value;

	memcpy(&value, word, WORD);
	memcpy(request->data, word, WORD);
	send->swap_or_add = (uint64_t)random_bits(&w->random) * random_bits(&w->random);
	send->compare = value + one_in(&w->random, 3);
	if (send->opcode == SLUICE_OP_FETCH_ADD)
		value += send->swap_or_add;
	else if (value == send->compare)
		value = send->swap_or_add;
	memcpy(word, &value, WORD);
}

/* What an unreliable WRITE does is not known until it has run. */
static void run_on_model(struct workout *w, struct request *request, const struct view *local)
{
	uint8_t *slot = w->model.slots[request - w->requests];
	uint8_t opcode = request->send.opcode;
	bool fetches = opcode == SLUICE_OP_READ || is_atomic(opcode);

	if (opcode == SLUICE_OP_READ)
		copy_view(&request->remote, 0, w->model.target[0], request->data, request->length,
			  false);
	else if (is_atomic(opcode))
		run_atomic_on_model(w, request);
	copy_buffers(&request->buffers, local, slot, request->data, request->length, fetches);
	if ((opcode == SLUICE_OP_WRITE || opcode == SLUICE_OP_WRITE_IMM) && is_reliable(w))
		copy_view(&request->remote, 0, w->model.target[0], request->data, request->length,
			  true);
}

static void choose_request(struct workout *w, struct request *request, const struct view *local)
{
	uint8_t opcode = choose_opcode(w);

	request->send = (struct sluice_send){ .id = request - w->requests,
					      .opcode = opcode,
					      .imm = below(w, MOST_IMM),
					      .sges = request->buffers.sges };
	request->length = is_atomic(opcode) ? WORD : choose_length(w);
	request->has_arrived = false;
	if (opcode > SLUICE_OP_SEND_IMM)
		choose_range(w, request);
	else if (opcode == SLUICE_OP_SEND)
		perhaps_invalidate(w, &request->send);
	do
		request->buffers = choose_buffers(w, local, request->length);
	while (is_atomic(opcode) && request->buffers.count != 1);
	request->send.sge_count = request->buffers.count;
	if (one_in(&w->random, 2))
		request->send.flags = SLUICE_SEND_SIGNALED;
	run_on_model(w, request, local);
	aim(w, &request->send);
}

/* A READ may run again after what follows it, so that must wait if it changes memory or keys. */
static void append(struct burst *burst, struct sluice_send send)
{
	if (send.opcode == SLUICE_OP_READ || send.opcode == SLUICE_OP_READ_INVALIDATE) {
		burst->has_unfenced_read = true;
	} else if (send.opcode > SLUICE_OP_SEND_IMM && burst->has_unfenced_read) {
		send.flags |= SLUICE_SEND_FENCE;
		burst->has_unfenced_read = false;
	}
	burst->sends[burst->count++] = send;
}

/* Its buffers are in a region that is registered just before it, and invalidated just after. */
static void append_with_fast_region(struct workout *w, struct burst *burst, uint32_t index)
{
	struct request *request = &w->requests[index];
	struct view local;

	append(burst,
	       view_register(w, w->fast_slots[index], w->memory->slots[index], SLOT_PAGES, &local));
	choose_request(w, request, &local);
	if (request->send.opcode == SLUICE_OP_READ && one_in(&w->random, 2))
		request->send.opcode = SLUICE_OP_READ_INVALIDATE;
	append(burst, request->send);
	if (request->send.opcode != SLUICE_OP_READ_INVALIDATE)
		append(burst, (struct sluice_send){ .opcode = SLUICE_OP_LOCAL_INVALIDATE,
						    .flags = SLUICE_SEND_FENCE,
						    .invalidate_key = local.key });
	w->stale_local = local;
}

static void append_plain(struct workout *w, struct burst *burst, uint32_t index)
{
	uint32_t key = one_in(&w->random, 2) ? sluice_mr_lkey(w->region) : sluice_pd_lkey(w->pd);
	struct view local = view_of_memory(w->memory->slots[index], SLOT_BYTES, key);
	struct request *request = &w->requests[index];

	choose_request(w, request, &local);
	if (request->send.opcode < SLUICE_OP_READ && request->length <= INLINE_BYTES &&
	    one_in(&w->random, 2))
		request->send.flags |= SLUICE_SEND_INLINE;
	append(burst, request->send);
}

void post_round(struct workout *w)
{
	struct burst burst = { .count = 0 };

	w->request_count = 1 + below(w, ROUND_REQUESTS);
	w->next_message = 0;
	for (uint32_t i = 0; i < w->request_count; i++) {
		memcpy(w->model.slots[i], w->noise + below(w, SLOT_BYTES), SLOT_BYTES);
		memcpy(w->memory->slots[i], w->model.slots[i], SLOT_BYTES);
		if (!is_transport(w, SLUICE_TRANSPORT_UD) && one_in(&w->random, 6))
			append_with_fast_region(w, &burst, i);
		else
			append_plain(w, &burst, i);
	}
	append(&burst, (struct sluice_send){ .id = END_OF_ROUND,
					     .opcode = SLUICE_OP_NOP,
					     .flags = SLUICE_SEND_SIGNALED });
	for (uint16_t done = 0, step; done < burst.count; done += step) {
		step = 1 + below(w, burst.count - done);
		workout_post(w, w->requester, burst.sends + done, step);
	}
	w->result->requests += w->request_count;
}
