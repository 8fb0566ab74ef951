/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A session's requester. It keeps a model of the server's memory, and reads back what it writes
 * before it uses that cell again. Every error must have a cause that the board shows.
 */
#include "member.h"

#define BURST 6u
#define MOST_UNRELIABLE_AHEAD (CELLS / 2)
/* Keeps the patterns of plain WRITEs and READs apart from those of messages. */
#define NOT_A_MESSAGE (1u << 31)

enum phase { IDLE, ASKED, WORKING, READING_BACK, STOPPING, ENDED };
enum ending { DRAIN, TO_ERROR, DESTROY };

struct request {
	uint8_t opcode;
	bool is_signaled;
	uint32_t length;
	uint32_t offset;
	uint64_t old_word;
	struct sluice_sge sges[2];
};

struct client {
	struct site site;
	enum phase phase;
	enum ending ending;
	unsigned int lane;
	struct ask *ask;
	const struct offer *offer;
	struct sluice_ah *peers[DC_TARGETS];
	uint32_t quota;
	uint32_t posted;
	uint32_t completed;
	uint32_t messages_posted;
	uint32_t messages_completed;
	uint64_t posted_ms;
	uint64_t progress_ms; /* the last success, or post to an empty queue */
	bool has_failed;
	bool is_cut_off;
	struct request requests[CELLS];
	struct message unread[CELLS]; /* what is written there and not yet read back */
	struct target model;
};

static struct client clients[LANES];

static unsigned int server_of(const struct client *c)
{
	return c->lane / SHARES;
}

static bool server_is_gone(const struct client *c)
{
	return board->seats[server_of(c)].life != c->ask->server_life;
}

static void begin(struct client *c, unsigned int lane)
{
	static uint32_t sessions;
	struct lane *shared = &self.seat->lanes[lane];
	uint32_t server_life = board->seats[lane / SHARES].life;
	struct ask *ask = &shared->ask;

	if (server_life == 0 || board->rest != 0)
		return;
	memset(c, 0, sizeof(*c));
	c->phase = ASKED;
	c->lane = lane;
	c->ask = ask;
	c->offer = &shared->offer;
	c->ending = below(2) ? DRAIN : TO_ERROR + below(2);
	c->quota = 1 + below(4096 >> below(10));
	c->site.ticket = ++board->last_ticket;
	ask->ticket = 0;
	atomic_thread_fence(memory_order_seq_cst);
	ask->client_life = self.seat->life;
	ask->server_life = server_life;
	/* Only an acknowledgement shows that a lane is open. */
	ask->kind = sessions++ % (self.seat->lanes_used & 1u << lane ? KINDS : KIND_UC);
	ask->address_index = below(2);
	ask->mtu = 256 << below(5);
	site_create(&c->site, ask, lane % SHARES, false);
	called(sluice_qp_endpoint(c->site.qps[0], &ask->endpoint));
	ask->ticket = c->site.ticket;
}

static void take_offer(struct client *c)
{
	const struct sluice_endpoint *remote = c->offer->endpoints;
	struct sluice_ah_attr path = { .gid = remote->gid, .address_index = c->ask->address_index };

	site_connect(&c->site, remote, c->ask->mtu);
	memcpy(path.mac, remote->mac, sizeof(path.mac));
	if (c->site.kind == KIND_UD)
		called(sluice_ah_create(c->site.pd, &path, &c->peers[0]));
	for (unsigned int i = 0; c->site.kind == KIND_DC && i < DC_TARGETS; i++)
		called(sluice_dc_peer_create(c->site.qps[0], &remote[i], c->site.ticket,
					     &c->peers[i]));
	c->phase = WORKING;
	site_progressed(&c->site);
}

static void end(struct client *c)
{
	note(DROPPED_WITH_QP, c->posted - c->completed);
	for (unsigned int i = 0; i < DC_TARGETS; i++)
		called(sluice_ah_destroy(c->peers[i]));
	c->ask->fewest_messages = is_reliable(&c->site) ? c->messages_completed : 0;
	c->ask->most_messages = c->messages_posted;
	site_destroy(&c->site);
	c->ask->ended = c->ask->ticket;
	c->phase = ENDED;
	site_progressed(&c->site);
}

static bool is_message(uint8_t opcode)
{
	return opcode == SLUICE_OP_SEND || opcode == SLUICE_OP_SEND_IMM ||
	       opcode == SLUICE_OP_WRITE_IMM;
}

static bool is_atomic(uint8_t opcode)
{
	return opcode == SLUICE_OP_FETCH_ADD || opcode == SLUICE_OP_COMPARE_SWAP;
}

static bool is_far_ahead(const struct client *c)
{
	return c->messages_posted - c->offer->next_message >= MOST_UNRELIABLE_AHEAD;
}

static uint8_t choose_opcode(const struct client *c)
{
	static const uint8_t reliable[] = {
		SLUICE_OP_SEND, SLUICE_OP_SEND_IMM,  SLUICE_OP_WRITE,        SLUICE_OP_WRITE_IMM,
		SLUICE_OP_READ, SLUICE_OP_FETCH_ADD, SLUICE_OP_COMPARE_SWAP,
	};

	/* A UC server checks a WRITE itself, so its cell must be left alone until it has. */
	if (!is_reliable(&c->site))
		return c->site.kind == KIND_UC && !is_far_ahead(c) && below(2) ? SLUICE_OP_WRITE_IMM
									       : SLUICE_OP_SEND_IMM;
	if (c->phase == READING_BACK || c->unread[c->posted % CELLS].length != 0)
		return SLUICE_OP_READ;
	return reliable[below(RTE_DIM(reliable))];
}

/* Returns the length and offset of the next request, and the bytes that it sends, if any. */
static struct message run_on_model(struct client *c, struct sluice_send *send)
{
	unsigned int cell = c->posted % CELLS;
	struct message part = message_of(&c->site, NOT_A_MESSAGE | c->posted, LONGEST);

	if (is_atomic(send->opcode)) {
		send->compare = c->model.word + below(2);
		send->swap_or_add = random_bits(&self.random);
		if (send->opcode == SLUICE_OP_FETCH_ADD)
			c->model.word += send->swap_or_add;
		else if (send->compare == c->model.word)
			c->model.word = send->swap_or_add;
		return (struct message){ .length = sizeof(c->model.word) };
	}
	if (send->opcode == SLUICE_OP_READ) {
		if (c->unread[cell].length != 0)
			part = c->unread[cell];
		else if (c->phase == READING_BACK)
			part = (struct message){ .length = LONGEST, .offset = GUARD_BYTES };
		c->unread[cell].length = 0;
		part.bytes = NULL;
		return part;
	}
	if (is_message(send->opcode)) {
		send->imm = c->messages_posted++;
		part = message_of(&c->site, send->imm, longest_message(&c->site));
	}
	if (send->opcode == SLUICE_OP_WRITE || send->opcode == SLUICE_OP_WRITE_IMM) {
		memcpy(c->model.cells[cell] + part.offset, part.bytes, part.length);
		c->unread[cell] = part;
	}
	return part;
}

static void aim(const struct client *c, struct sluice_send *send, uint32_t offset)
{
	send->rkey = c->offer->rkey;
	send->remote_srq = c->offer->srq;
	send->remote_address = c->offer->address +
			       (is_atomic(send->opcode) ? offsetof(struct target, word)
							: c->posted % CELLS * CELL_BYTES + offset);
	if (c->site.kind == KIND_DC)
		send->dc_peer = c->peers[c->posted / CELLS % DC_TARGETS];
	if (c->site.kind == KIND_UD)
		send->datagram = (struct sluice_send_datagram){ c->peers[0],
								c->offer->endpoints[0].qpn, QKEY };
}

static struct sluice_send build(struct client *c, bool is_last)
{
	struct request *request = &c->requests[c->posted % CELLS];
	struct sluice_send send = { .id = id_of(&c->site, c->lane, c->posted),
				    .opcode = choose_opcode(c),
				    .sges = request->sges };
	uint64_t old_word = c->model.word;
	struct message part = run_on_model(c, &send);
	uint8_t *buffer = guard(c->site.buffers[c->posted % CELLS], part.length);
	uint32_t lkey = sluice_mr_lkey(c->site.mr);
	uint32_t first = is_atomic(send.opcode) || below(2) ? part.length : below(part.length + 1);

	*request = (struct request){
		.opcode = send.opcode,
		.is_signaled = is_last || below(2),
		.length = part.length,
		.offset = part.offset,
		.old_word = old_word,
		.sges = { { buffer, first, lkey }, { buffer + first, part.length - first, lkey } },
	};
	send.sge_count = first == part.length ? 1 : 2;
	send.flags = request->is_signaled ? SLUICE_SEND_SIGNALED : 0;
	if (part.bytes != NULL)
		memcpy(buffer, part.bytes, part.length);
	if (part.bytes != NULL && part.length <= INLINE_BYTES && below(2))
		send.flags |= SLUICE_SEND_INLINE;
	aim(c, &send, part.offset);
	c->posted++;
	return send;
}

static void post_burst(struct client *c)
{
	struct sluice_send sends[BURST];
	uint32_t wanted = 1 + below(BURST);
	uint32_t count = RTE_MIN(wanted, c->quota - c->posted);

	if (count == 0 || c->posted - c->completed + count > CELLS ||
	    (!is_reliable(&c->site) && is_far_ahead(c) && self.now_ms < c->posted_ms + 2))
		return;
	if (c->posted == c->completed)
		c->progress_ms = self.now_ms;
	for (uint32_t i = 0; i < count; i++)
		sends[i] = build(c, i + 1 == count);
	int posted = sluice_post_send(c->site.qps[0], sends, count);

	if (posted != (int)count)
		give_up(&c->site, "posting %u requests gave %d", count, posted);
	c->posted_ms = self.now_ms;
	note(REQUESTS, count);
}

static void check_success(struct client *c)
{
	unsigned int cell = c->completed % CELLS;
	const struct request *request = &c->requests[cell];
	const uint8_t *found = request->sges[0].address;

	if (c->has_failed)
		give_up(&c->site, "request %u succeeded after an error", c->completed);
	if (request->opcode == SLUICE_OP_READ) {
		check_bytes(&c->site, "a READ", found, c->model.cells[cell] + request->offset,
			    request->length);
		note(READS, 1);
	} else if (is_atomic(request->opcode)) {
		check_bytes(&c->site, "an atomic", found, (const uint8_t *)&request->old_word,
			    request->length);
		note(ATOMICS, 1);
	}
	check_guards(&c->site, c->site.buffers[cell], request->length);
	c->messages_completed += is_message(request->opcode);
	note(SUCCEEDED, 1);
}

static void check_error(struct client *c, enum sluice_status status)
{
	bool is_pulled = c->offer->pulled == c->site.ticket;
	bool is_troubled = was_troubled(self.index, c->progress_ms) ||
			   was_troubled(server_of(c), c->progress_ms);

	if (status == SLUICE_FLUSHED && c->phase == STOPPING) {
		note(FLUSHED, 1);
	} else if (status == SLUICE_RETRY_EXCEEDED && !c->has_failed &&
		   (is_pulled || is_troubled || server_is_gone(c))) {
		note(TIMED_OUT, 1);
		note(OUTLIVED_PEERS, server_is_gone(c));
	} else if (status == SLUICE_REMOTE_ACCESS_ERROR && !c->has_failed && is_pulled) {
		note(REFUSED, 1);
	} else {
		give_up(&c->site, "request %u to member %u failed with no cause, after %u ms: %s",
			c->completed, server_of(c), (unsigned int)(self.now_ms - c->progress_ms),
			sluice_status_text(status));
	}
	c->has_failed = true;
	c->phase = STOPPING;
}

static bool is_unplugged(const struct client *c)
{
	return server_of(c) != self.index &&
	       (self.seat->is_unplugged || board->seats[server_of(c)].is_unplugged);
}

static void note_progress(struct client *c)
{
	c->progress_ms = self.now_ms;
	if (!is_reliable(&c->site))
		return;
	self.seat->lanes_used |= 1u << c->lane;
	if (c->is_cut_off && !is_unplugged(c)) {
		c->is_cut_off = false;
		note(OUTLIVED_OUTAGES, 1);
	}
	if (c->completed == 0 && board->seats[server_of(c)].was_killed)
		note(MET_RESTARTED, 1);
}

void client_completed(unsigned int lane, const struct sluice_completion *completion)
{
	struct client *c = &clients[lane];
	uint64_t ahead = completion->id - id_of(&c->site, lane, c->completed);

	if (c->site.ticket == 0 || ahead >= c->posted - c->completed ||
	    completion->qp != c->site.qps[0])
		give_up(&c->site, "a completion of %#llx, which is not in flight",
			(unsigned long long)completion->id);
	for (; ahead > 0; ahead--, c->completed++) {
		if (c->requests[c->completed % CELLS].is_signaled)
			give_up(&c->site, "the completion of request %u is lost", c->completed);
		check_success(c);
	}
	const struct request *request = &c->requests[c->completed % CELLS];

	if (completion->status != SLUICE_SUCCESS) {
		check_error(c, completion->status);
	} else if (request->is_signaled && completion->opcode == request->opcode) {
		check_success(c);
		note_progress(c);
	} else {
		give_up(&c->site, "request %u is unsignaled, or of another opcode", c->completed);
	}
	c->completed++;
	site_progressed(&c->site);
}

static void stop_running(struct client *c)
{
	if (c->ending == DESTROY) {
		note(SESSIONS_ABORTED, 1);
		end(c);
	} else if (c->ending == TO_ERROR) {
		note(SESSIONS_ABORTED, 1);
		called(sluice_qp_modify(c->site.qps[0], SLUICE_QP_ERROR, NULL));
		c->phase = STOPPING;
	} else {
		c->quota = c->posted + (is_reliable(&c->site) ? CELLS : 0);
		c->phase = READING_BACK;
	}
}

static void run(struct client *c)
{
	if (c->site.owns_cq)
		drain(c->site.cq);
	site_check_deadline(&c->site, "a completion");
	c->is_cut_off |= is_unplugged(c) && c->posted != c->completed;
	if (c->phase != STOPPING)
		post_burst(c);
	if (c->phase == WORKING && (c->posted == c->quota || board->rest != 0)) {
		stop_running(c);
	} else if (c->completed == c->posted && (c->phase == STOPPING || c->posted == c->quota)) {
		note(SESSIONS_DRAINED, c->phase == READING_BACK);
		end(c);
	}
}

bool client_step(unsigned int lane)
{
	struct client *c = &clients[lane];

	if (c->phase == IDLE)
		begin(c, lane);
	else if (c->phase == ASKED && c->offer->ticket == c->site.ticket)
		take_offer(c);
	else if (c->phase == ASKED && server_is_gone(c))
		end(c);
	else if (c->phase == ENDED && (c->offer->closed == c->ask->ticket || server_is_gone(c)))
		c->phase = IDLE;
	else if (c->phase != ASKED && c->phase != ENDED)
		run(c);
	return c->phase != IDLE;
}
