/* SPDX-License-Identifier: BSD-3-Clause */
#include "rights.h"

#include <sanitizer/asan_interface.h>

#include <rte_common.h>
#include <rte_malloc.h>

#include "hw_field.h"

#define PAGE_BYTES 4096u
#define UNTOUCHED 0xa4 /* no payload has an even byte */
#define BTH_BYTES 12
#define ICRC_BYTES 4

/* PSNs for which data may leave. */
struct answerable {
	uint32_t psn;
	uint32_t count;
	bool is_atomic;
};

struct grant grants[AREAS];
static uint8_t (*memory)[AREA_BYTES];
static bool may_change[AREAS][AREA_BYTES];
static bool was_opened[AREAS];
static struct answerable answerable[UINT8_MAX * MOST_STEPS];
static unsigned int answerable_count;

uint8_t *area_of(unsigned int area)
{
	return memory[area];
}

uint8_t *region_of(unsigned int area)
{
	return memory[area] + REGION_START;
}

static void close_area(unsigned int area)
{
	__asan_unpoison_memory_region(memory[area], AREA_BYTES);
	memset(memory[area], UNTOUCHED, AREA_BYTES);
	__asan_poison_memory_region(memory[area], AREA_BYTES);
	memset(may_change[area], false, AREA_BYTES);
	was_opened[area] = false;
}

void rights_withdraw(unsigned int area)
{
	grants[area].is_live = false;
	close_area(area);
}

void rights_set_up(void)
{
	/* A fast region takes only DPDK's memory. */
	memory = rte_malloc("areas", sizeof(may_change), AREA_BYTES);
	assert_non_null(memory);
	for (unsigned int area = 0; area < AREAS; area++)
		close_area(area);
}

void rights_begin(void)
{
	for (unsigned int area = 0; area < AREAS; area++) {
		if (was_opened[area])
			close_area(area);
	}
	memset(grants, 0, sizeof(grants));
	answerable_count = 0;
}

bool rights_open(unsigned int area, uint64_t offset, uint64_t length, bool write)
{
	if (offset > REGION_BYTES || length > REGION_BYTES - offset)
		return false;
	was_opened[area] = true;
	for (uint32_t at = REGION_START + offset, piece; length > 0; at += piece, length -= piece) {
		uint32_t place = grants[area].swaps_pages ? at ^ PAGE_BYTES : at;

		piece = RTE_MIN(length, PAGE_BYTES - at % PAGE_BYTES);
		__asan_unpoison_memory_region(memory[area] + place, piece);
		if (write)
			memset(may_change[area] + place, true, piece);
	}
	return true;
}

uint32_t prefix_bytes(uint8_t opcode)
{
	uint8_t operation = opcode & ~WIRE_TRANSPORT;
	uint8_t transport = opcode & WIRE_TRANSPORT;

	if (operation >= READ_FIRST && operation <= ATOMIC_ACKNOWLEDGE)
		return 0;
	if (transport == WIRE_XRC || opcode == FLUSH)
		return 4;
	return transport == WIRE_DC ? 16 : transport == WIRE_UD ? 8 : 0;
}

static uint32_t right_for(uint8_t operation)
{
	switch (operation) {
	case WRITE_FIRST:
	case WRITE_ONLY:
	case WRITE_ONLY_IMM:
	case ATOMIC_WRITE:
		return SLUICE_ACCESS_REMOTE_WRITE;
	case READ_REQUEST:
		return SLUICE_ACCESS_REMOTE_READ;
	case COMPARE_SWAP:
	case FETCH_ADD:
		return SLUICE_ACCESS_REMOTE_ATOMIC;
	default:
		return 0;
	}
}

void rights_note_request(const struct raw_frame *frame, const struct responder_rights *qp)
{
	const uint8_t *bth = frame->bytes + frame->bth;
	const uint8_t *remote = bth + BTH_BYTES + prefix_bytes(bth[0]);
	uint32_t right = right_for(bth[0] & ~WIRE_TRANSPORT);
	bool is_atomic = right == SLUICE_ACCESS_REMOTE_ATOMIC;
	uint32_t length = is_atomic ? sizeof(uint64_t) : hw_load_be32(remote + 12);

	if (!(qp->access & right) ||
	    ((bth[0] & WIRE_TRANSPORT) == WIRE_DC && hw_load_be64(bth + BTH_BYTES) != DC_KEY))
		return;
	for (unsigned int area = 0; area < AREAS; area++) {
		const struct grant *grant = &grants[area];

		if (grant->is_live && grant->key == hw_load_be32(remote + 8) &&
		    (grant->access & right) && grant->pd == qp->pd &&
		    (grant->only_qpn == 0 || grant->only_qpn == qp->qpn) &&
		    rights_open(area, hw_load_be64(remote) - (uintptr_t)region_of(area), length,
				right != SLUICE_ACCESS_REMOTE_READ) &&
		    right != SLUICE_ACCESS_REMOTE_WRITE)
			answerable[answerable_count++] =
				(struct answerable){ hw_load_be32(bth + 8),
						     (length + qp->mtu - 1) / qp->mtu, is_atomic };
	}
}

void rights_check_sent(const struct raw_frame *frame)
{
	const uint8_t *ip = frame->bytes + ETHERNET_BYTES;
	const uint8_t *udp = ip + (ip[0] >> 4 == 4 ? 20 : 40);
	const uint8_t *bth = udp + 8;
	uint8_t operation = bth[0] & ~WIRE_TRANSPORT;
	uint32_t psn = hw_load_be32(bth + 8);
	bool is_empty = hw_load_be32(udp + 4) >> 16 == 8 + BTH_BYTES + 4 + ICRC_BYTES;

	if (operation < READ_FIRST || operation > ATOMIC_ACKNOWLEDGE || is_empty)
		return;
	for (const struct answerable *each = answerable; each < answerable + answerable_count;
	     each++) {
		if (((psn - each->psn) & PSN_MASK) < each->count &&
		    each->is_atomic == (operation == ATOMIC_ACKNOWLEDGE))
			return;
	}
	fail_msg("opcode %#x with PSN %#x has data that no request had the right to", bth[0], psn);
}

/* What was never opened is left to the sanitizer. It cannot tell a write from a read. */
void rights_check_memory(void)
{
	for (unsigned int area = 0; area < AREAS; area++) {
		bool is_wrong = false;

		if (!was_opened[area])
			continue;
		for (uint32_t at = 0; at < AREA_BYTES; at++)
			is_wrong |= (memory[area][at] != UNTOUCHED) & !may_change[area][at];
		if (is_wrong)
			fail_msg("region %u was written with no right to", area);
	}
}
