/* SPDX-License-Identifier: BSD-3-Clause */
/* A session's responder. It checks each message, and now and then pulls its QP or region away. */
#include <sys/param.h>

#include "member.h"

#define PULL_ONE_IN 8

struct server {
	struct site site;
	unsigned int lane;
	struct ask ask; /* a copy */
	struct lane *shared;
	struct target *target;
	struct sluice_mr *target_mr;
	uint32_t pull_at; /* a count of messages */
	uint32_t received;
	uint32_t next_message;
	uint32_t receives_posted;
	uint32_t ids[RECEIVES]; /* the number of the receive in each buffer, or 0 */
	bool is_closing;
};

static struct server servers[LANES];

/* Each use of a buffer has another id, so that an old completion cannot pass for a new one. */
static void post_receive(struct server *s, unsigned int buffer)
{
	uint32_t length = longest_message(&s->site) + (s->site.kind == KIND_UD) * SLUICE_GRH_BYTES;
	uint8_t *bytes = guard(s->site.buffers[buffer], length);
	uint32_t first = below(length);
	uint32_t lkey = sluice_mr_lkey(s->site.mr);
	struct sluice_sge sges[2] = { { bytes, first, lkey },
				      { bytes + first, length - first, lkey } };

	s->ids[buffer] = ++s->receives_posted * RECEIVES + buffer;
	struct sluice_recv request = { .id = id_of(&s->site, ID_SERVER | s->lane, s->ids[buffer]),
				       .sges = sges,
				       .sge_count = 2 };
	int posted = s->site.srq != NULL ? sluice_post_srq_recv(s->site.srq, &request, 1)
					 : sluice_post_recv(s->site.qps[0], &request, 1);

	if (posted != 1)
		give_up(&s->site, "cannot post a receive: %s", sluice_post_error_text(posted));
}

static void begin(struct server *s, unsigned int lane)
{
	struct lane *shared =
		&board->seats[lane / SHARES].lanes[self.index * SHARES + lane % SHARES];
	struct offer *offer = &shared->offer;
	uint32_t ticket = shared->ask.ticket;

	if (ticket == 0 || ticket == offer->ticket)
		return;
	*s = (struct server){ .lane = lane, .shared = shared, .ask = shared->ask };
	/* A client that was killed and has come back may be writing another. */
	atomic_thread_fence(memory_order_seq_cst);
	if (shared->ask.ticket != ticket || s->ask.server_life != self.seat->life)
		return;
	s->site.ticket = ticket;
	s->pull_at = below(PULL_ONE_IN) == 0 ? below(20) : UINT32_MAX;
	/* Not always the client's share, so that frames pass from one to the other. */
	site_create(&s->site, &s->ask, (lane + lane / SHARES) % SHARES, true);
	s->target = region_create(&s->site, sizeof(*s->target), REMOTE_RIGHTS, &s->target_mr);
	for (unsigned int i = 0; i < DC_TARGETS && s->site.qps[i] != NULL; i++)
		called(sluice_qp_endpoint(s->site.qps[i], &offer->endpoints[i]));
	for (unsigned int i = below(2) ? 0 : below(RECEIVES); i < RECEIVES; i++)
		post_receive(s, i);
	site_connect(&s->site, &s->ask.endpoint, s->ask.mtu);
	offer->address = (uintptr_t)s->target;
	offer->rkey = sluice_mr_rkey(s->target_mr);
	offer->srq = s->site.xrcd != NULL ? sluice_srq_number(s->site.srq) : 0;
	offer->next_message = 0;
	offer->ticket = ticket;
}

static void check_sender(const struct server *s, const uint8_t *bytes,
			 const struct sluice_completion *completion)
{
	struct sluice_grh grh;

	if (sluice_grh_parse(bytes, completion->flags, &grh) != 0 ||
	    memcmp(&grh.source, &s->ask.endpoint.gid, sizeof(grh.source)) != 0 ||
	    completion->source_qpn != s->ask.endpoint.qpn)
		give_up(&s->site, "a datagram names another sender");
}

static void check_message(struct server *s, const uint8_t *buffer,
			  const struct sluice_completion *completion)
{
	const struct site *site = &s->site;
	uint32_t number = completion->flags & SLUICE_COMPLETION_IMM ? completion->imm : s->received;
	uint32_t header = site->kind == KIND_UD ? SLUICE_GRH_BYTES : 0;
	struct message message = message_of(site, number, longest_message(site));

	if (is_reliable(site) && number != s->received)
		give_up(site, "message %u came in place of %u", number, s->received);
	if (completion->length != header + message.length)
		give_up(site, "message %u has %u bytes, not %u", number, completion->length,
			header + message.length);
	if (header != 0)
		check_sender(s, buffer + GUARD_BYTES, completion);
	if (completion->opcode == SLUICE_OP_RECV)
		check_bytes(site, "a SEND", buffer + GUARD_BYTES + header, message.bytes,
			    message.length);
	else if (site->kind == KIND_UC && s->target != NULL)
		check_bytes(site, "a WRITE", s->target->cells[number % CELLS] + message.offset,
			    message.bytes, message.length);
	/* On UC, a longer message that was lost in part may have used the buffer before. */
	check_guards(site, buffer,
		     site->kind == KIND_UC                  ? LONGEST
		     : completion->opcode == SLUICE_OP_RECV ? completion->length
							    : 0);
	s->received++;
	s->next_message = MAX(s->next_message, number + 1);
	s->shared->offer.next_message = s->next_message;
	note(MESSAGES + site->kind, 1);
}

void server_completed(unsigned int lane, const struct sluice_completion *completion)
{
	struct server *s = &servers[lane];
	unsigned int buffer = completion->id % RECEIVES;

	if (s->site.ticket == 0 || s->ids[buffer] == 0 ||
	    completion->id != id_of(&s->site, ID_SERVER | lane, s->ids[buffer]))
		give_up(&s->site, "a completion of receive %#llx, which is not posted",
			(unsigned long long)completion->id);
	s->ids[buffer] = 0;
	if (completion->status == SLUICE_SUCCESS)
		check_message(s, s->site.buffers[buffer], completion);
	else if (s->is_closing || s->shared->offer.pulled == s->site.ticket)
		note(RECEIVES_FLUSHED, 1);
	else
		give_up(&s->site, "a receive failed with no cause: %s",
			sluice_status_text(completion->status));
	if (completion->status == SLUICE_SUCCESS && !s->is_closing)
		post_receive(s, buffer);
}

static void destroy_target(struct server *s)
{
	if (s->target != NULL)
		region_destroy(s->target, sizeof(*s->target), s->target_mr);
	s->target = NULL;
}

static void stop_qps(struct server *s)
{
	for (unsigned int i = 0; i < DC_TARGETS && s->site.qps[i] != NULL; i++)
		called(sluice_qp_modify(s->site.qps[i], SLUICE_QP_ERROR, NULL));
	s->is_closing = true;
	site_progressed(&s->site);
}

static bool awaits_flush(const struct server *s)
{
	for (unsigned int i = 0; i < RECEIVES && s->site.srq == NULL; i++) {
		if (s->ids[i] != 0)
			return true;
	}
	return false;
}

static void pull(struct server *s)
{
	bool pulls_region = below(2);

	s->pull_at = UINT32_MAX;
	s->shared->offer.pulled = s->site.ticket;
	if (pulls_region)
		destroy_target(s);
	else
		stop_qps(s);
	note(pulls_region ? REGIONS_PULLED : QPS_PULLED, 1);
}

/* All that the client saw acknowledged must have come, and nothing that it never sent. */
static void end(struct server *s)
{
	const struct ask *ask = &s->shared->ask;
	uint32_t fewest = ask->fewest_messages;
	uint32_t most = ask->most_messages;
	uint32_t ticket = s->site.ticket;

	if (board->seats[s->lane / SHARES].life == s->ask.client_life &&
	    (s->next_message < fewest || s->next_message > most))
		give_up(&s->site, "%u messages came, not %u to %u", s->next_message, fewest, most);
	destroy_target(s);
	site_destroy(&s->site);
	s->shared->offer.closed = ticket;
}

bool server_step(unsigned int lane)
{
	struct server *s = &servers[lane];

	if (s->site.ticket == 0) {
		begin(s, lane);
		return s->site.ticket != 0;
	}
	bool has_ended = s->shared->ask.ended == s->site.ticket ||
			 board->seats[lane / SHARES].life != s->ask.client_life;

	if (!s->is_closing && has_ended)
		stop_qps(s);
	else if (!s->is_closing && s->received >= s->pull_at)
		pull(s);
	if (s->site.owns_cq || s->is_closing)
		drain(s->site.cq);
	if (s->is_closing && awaits_flush(s))
		site_check_deadline(&s->site, "the flush of a receive");
	else if (has_ended)
		end(s);
	else if (s->is_closing)
		site_destroy_qps(&s->site);
	return s->site.ticket != 0;
}
