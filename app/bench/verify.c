/* SPDX-License-Identifier: BSD-3-Clause */
#include "verify.h"

#include <inttypes.h>
#include <string.h>

#include "process.h"

#define WORD_BYTES sizeof(uint64_t)
#define WORD_STEP UINT64_C(0xd1342543de82ef95)

#define MOST_LAPS 64

#define MISMATCH(session, ...) \
	do { \
		if ((session)->errors++ == 0) \
			note_failure("mismatch: " __VA_ARGS__); \
	} while (0)

static uint64_t first_word(const struct session *session, const struct lane *lane, uint64_t message)
{
	return (message + 1) * ATOMIC_STEP +
	       (uint64_t)(lane - session->lanes) * UINT64_C(0x2545f4914f6cdd1d);
}

static void fill(char *data, size_t bytes, uint64_t word, uint64_t flip)
{
	uint64_t value;

	for (; bytes >= WORD_BYTES; bytes -= WORD_BYTES, data += WORD_BYTES, word += WORD_STEP) {
		value = word ^ flip;
		memcpy(data, &value, WORD_BYTES);
	}
	value = word ^ flip;
	memcpy(data, &value, bytes);
}

void verify_fill(const struct session *session, const struct lane *lane, uint64_t message,
		 char *data, size_t bytes)
{
	fill(data, bytes, first_word(session, lane, message), 0);
}

/* The offset of the first word that differs, or the length. */
static size_t find_mismatch(const char *data, size_t bytes, uint64_t word)
{
	size_t offset = 0;

	for (; offset + WORD_BYTES <= bytes && memcmp(data + offset, &word, WORD_BYTES) == 0;
	     offset += WORD_BYTES)
		word += WORD_STEP;
	if (offset + WORD_BYTES > bytes && memcmp(data + offset, &word, bytes - offset) == 0)
		return bytes;
	return offset;
}

static void report_mismatch(struct session *session, const struct lane *lane, uint64_t message,
			    size_t offset)
{
	MISMATCH(session, "message %" PRIu64 " of QP %td is wrong in the 8 bytes at offset %zu",
		 message, lane - session->lanes, offset);
}

void verify_check(struct session *session, const struct lane *lane, uint64_t message,
		  const char *data, size_t bytes)
{
	size_t offset = find_mismatch(data, bytes, first_word(session, lane, message));

	if (offset < bytes)
		report_mismatch(session, lane, message, offset);
}

/* The message is read only once, since the device may overwrite it between two readings. */
bool verify_check_unless_overwritten(struct session *session, const struct lane *lane,
				     uint64_t message, const char *data)
{
	size_t bytes = session->plan.size;
	size_t offset = find_mismatch(data, bytes, first_word(session, lane, message));

	for (int lap = 1; offset < bytes && lap <= MOST_LAPS; lap++) {
		uint64_t later =
			first_word(session, lane, message + (uint64_t)lap * session->receives);

		if (find_mismatch(data + offset, bytes - offset,
				  later + offset / WORD_BYTES * WORD_STEP) > 0)
			return false;
	}
	if (offset < bytes)
		report_mismatch(session, lane, message, offset);
	return true;
}

void verify_fill_for_reads(const struct session *session, const struct lane *lane)
{
	for (uint32_t slot = 0; slot < session->server_slots; slot++)
		verify_fill(session, lane, slot, lane_slot(session, lane, slot),
			    session->plan.size);
}

void verify_prepare(const struct session *session, struct lane *lane, struct sluice_send *requests,
		    uint32_t count)
{
	const struct plan *plan = &session->plan;

	for (uint32_t i = 0; i < count; i++) {
		struct sluice_send *request = &requests[i];
		uint64_t message = lane->posted + i, remote_slot = message % session->server_slots;
		char *slot = lane_slot(session, lane, message);

		lane->sges[request - lane->requests].address = slot;
		request->remote_address = lane->remote_slots + remote_slot * session->stride;
		request->imm = (uint32_t)message;
		if (plan_is_atomic(plan))
			request->compare = message * ATOMIC_STEP;
		if (plan->opcode == SLUICE_OP_COMPARE_SWAP)
			request->swap_or_add = request->compare + ATOMIC_STEP;
		/* A buffer that is to be fetched into starts with every bit wrong. */
		if (plan_is_atomic(plan))
			fill(slot, WORD_BYTES, request->compare, UINT64_MAX);
		else if (plan_fetches(plan))
			fill(slot, plan->size, first_word(session, lane, remote_slot), UINT64_MAX);
		else
			verify_fill(session, lane, message, slot, plan->size);
	}
	if (session->marked)
		requests[count].imm = count;
}

void verify_completed(struct session *session, const struct lane *lane, uint32_t count)
{
	if (!plan_fetches(&session->plan))
		return;
	for (uint64_t message = lane->completed; message < lane->completed + count; message++) {
		const char *slot = lane_slot(session, lane, message);
		uint64_t expected = message * ATOMIC_STEP;

		if (!plan_is_atomic(&session->plan))
			verify_check(session, lane, message % session->server_slots, slot,
				     session->plan.size);
		else if (memcmp(slot, &expected, WORD_BYTES) != 0)
			MISMATCH(session, "atomic %" PRIu64 " fetched the wrong value", message);
	}
}

void verify_notice(struct session *session, uint64_t message,
		   const struct sluice_completion *completion)
{
	bool has_imm = completion->flags & SLUICE_COMPLETION_IMM;

	if (completion->length != session->grh_bytes + session->plan.size)
		MISMATCH(session, "message %" PRIu64 " has %u bytes", message, completion->length);
	if (has_imm != plan_has_imm(&session->plan) ||
	    (has_imm && completion->imm != (uint32_t)message))
		MISMATCH(session, "message %" PRIu64 " has the wrong immediate", message);
}

void verify_totals(struct session *session, uint64_t messages)
{
	uint64_t received = 0, sum = 0;

	for (uint32_t i = 0; i < session->plan.qps; i++) {
		received += session->lanes[i].received;
		sum += *(const uint64_t *)session->lanes[i].slots;
	}
	if (session->receives > 0 && received != messages)
		MISMATCH(session, "%" PRIu64 " messages arrived of %" PRIu64, received, messages);
	if (session->plan.verify && plan_is_atomic(&session->plan) && sum != messages * ATOMIC_STEP)
		MISMATCH(session, "the counters do not add up to %" PRIu64 " atomics", messages);
}
