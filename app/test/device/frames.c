/* SPDX-License-Identifier: BSD-3-Clause */
#include "frames.h"

#define BIT(opcode) (1u << (opcode))
#define WITH_RETH (BIT(WRITE_FIRST) | BIT(WRITE_ONLY) | BIT(WRITE_ONLY_IMM) | BIT(READ_REQUEST))
#define WITH_ATOMIC_ETH (BIT(COMPARE_SWAP) | BIT(FETCH_ADD))
#define WITH_AETH \
	(BIT(READ_FIRST) | BIT(READ_LAST) | BIT(READ_ONLY) | BIT(ACKNOWLEDGE) | \
	 BIT(ATOMIC_ACKNOWLEDGE))
#define WITH_IMM \
	(BIT(SEND_LAST_IMM) | BIT(SEND_ONLY_IMM) | BIT(WRITE_LAST_IMM) | BIT(WRITE_ONLY_IMM))

uint32_t bitwise_crc(uint32_t state, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		state ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			state = state >> 1 ^ (state & 1 ? 0xedb88320 : 0);
	}
	return state;
}

uint32_t bitwise_icrc(const uint8_t *ip, size_t length, size_t bth)
{
	uint8_t start[8 + 60];
	uint8_t *masked = start + 8;
	size_t headers = bth + 12;

	memset(start, 0xff, 8);
	memcpy(masked, ip, headers);
	if (ip[0] >> 4 == 4) {
		masked[1] = masked[8] = masked[10] = masked[11] = 0xff;
	} else {
		masked[0] |= 0x0f;
		masked[1] = masked[2] = masked[3] = masked[7] = 0xff;
	}
	if (bth != 40) /* RoCE v1 has no UDP header */
		masked[bth - 2] = masked[bth - 1] = 0xff;
	masked[bth + 4] = 0xff;
	return ~bitwise_crc(bitwise_crc(UINT32_MAX, start, 8 + headers), ip + headers,
			    length - headers);
}

uint32_t stored_icrc(const uint8_t *at)
{
	return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

static void store(uint8_t *at, uint64_t value, int bytes)
{
	for (int i = 0; i < bytes; i++)
		at[i] = value >> 8 * (bytes - 1 - i);
}

static void put(struct raw_frame *frame, uint64_t value, int bytes)
{
	store(frame->bytes + frame->length, value, bytes);
	frame->length += bytes;
}

static void put_bytes(struct raw_frame *frame, const uint8_t *bytes, size_t length)
{
	if (length > 0)
		memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

static uint64_t take(const uint8_t **at, int bytes)
{
	uint64_t value = 0;

	while (bytes-- > 0)
		value = value << 8 | *(*at)++;
	return value;
}

static bool is_ipv4(const struct station *station)
{
	return station->gid.bytes[0] == 0;
}

static bool has(uint32_t opcodes, const struct packet *packet)
{
	return opcodes & BIT(packet->opcode % 32);
}

/* The fields that no receiver may depend on get unusual values. */
static void put_network(struct raw_frame *frame, const struct station *from,
			const struct station *to)
{
	put_bytes(frame, to->mac, 6);
	put_bytes(frame, from->mac, 6);
	if (from->tag != 0)
		put(frame, 0x81000000 | from->tag, 4);
	put(frame, is_ipv4(from) ? 0x0800 : 0x86dd, 2);
	frame->ip = frame->length;
	if (is_ipv4(from)) {
		put(frame, 0x456a0000, 4);
		put(frame, 0x718c4000, 4);
		put(frame, 0x07110000, 4);
		put_bytes(frame, from->gid.bytes + 12, 4);
		put_bytes(frame, to->gid.bytes + 12, 4);
	} else {
		put(frame, 0x66a12345, 4);
		put(frame, 0x00001107, 4);
		put_bytes(frame, from->gid.bytes, 16);
		put_bytes(frame, to->gid.bytes, 16);
	}
	frame->udp = frame->length;
	put(frame, 4791, 4);
	put(frame, 0, 4);
	frame->bth = frame->length;
}

void frame_build(struct raw_frame *frame, const struct station *from, const struct station *to,
		 const struct packet *packet)
{
	int pad = (4 - packet->length % 4) % 4;

	frame->length = 0;
	put_network(frame, from, to);
	put(frame, packet->opcode, 1);
	put(frame, packet->solicited << 7 | pad << 4, 1);
	put(frame, 0xffff, 2);
	put(frame, to->qpn, 4);
	put(frame, packet->ack_requested << 7, 1);
	put(frame, packet->psn, 3);
	if (has(WITH_RETH | WITH_ATOMIC_ETH, packet)) {
		put(frame, packet->address, 8);
		put(frame, packet->rkey, 4);
	}
	if (has(WITH_RETH, packet))
		put(frame, packet->dma_length, 4);
	if (has(WITH_ATOMIC_ETH, packet)) {
		put(frame, packet->swap_or_add, 8);
		put(frame, packet->compare, 8);
	}
	if (has(WITH_AETH, packet)) {
		put(frame, packet->syndrome, 1);
		put(frame, packet->msn, 3);
	}
	if (packet->opcode == ATOMIC_ACKNOWLEDGE)
		put(frame, packet->original, 8);
	if (has(WITH_IMM, packet))
		put(frame, packet->imm, 4);
	put_bytes(frame, packet->payload, packet->length);
	put(frame, 0, pad + 4);
	frame_seal(frame);
}

void frame_seal(struct raw_frame *frame)
{
	uint8_t *ip = frame->bytes + frame->ip;
	uint32_t end = frame->length - 4;

	store(frame->bytes + frame->udp + 4, frame->length - frame->udp, 2);
	if (ip[0] >> 4 == 4) {
		uint32_t sum = 0;

		store(ip + 2, frame->length - frame->ip, 2);
		store(ip + 10, 0, 2);
		for (const uint8_t *at = ip; at < ip + 20;)
			sum += take(&at, 2);
		while (sum > 0xffff)
			sum = (sum & 0xffff) + (sum >> 16);
		store(ip + 10, ~sum, 2);
	} else {
		store(ip + 4, frame->length - frame->udp, 2);
	}
	if (end < frame->bth + 12)
		return;
	uint32_t crc = bitwise_icrc(ip, end - frame->ip, frame->bth - frame->ip);

	store(frame->bytes + end, __builtin_bswap32(crc), 4);
}

static void check_network(struct raw_frame *frame, const struct station *from,
			  const struct station *to)
{
	struct raw_frame model = { 0 };

	put_network(&model, from, to);
	const uint8_t *ip = frame->bytes + model.ip;
	const uint8_t *udp = frame->bytes + model.udp;
	uint32_t addresses = model.ip + (is_ipv4(from) ? 12 : 8);

	assert_true(frame->length >= model.bth + 12 + 4);
	assert_memory_equal(frame->bytes, model.bytes, model.ip);
	assert_memory_equal(frame->bytes + addresses, model.bytes + addresses,
			    model.udp - addresses);
	if (is_ipv4(from))
		assert_true(ip[0] == 0x45 && ip[6] == 0x40 && ip[7] == 0 && ip[8] > 0 &&
			    ip[9] == 17);
	else
		assert_true(ip[0] >> 4 == 6 && ip[6] == 17 && ip[7] > 0);
	assert_true(take(&udp, 2) >= 0xc000);
	assert_int_equal(take(&udp, 2), 4791);
	frame->ip = model.ip;
	frame->udp = model.udp;
	frame->bth = model.bth;
	model = *frame;
	frame_seal(&model);
	if (memcmp(frame->bytes, model.bytes, frame->length) != 0)
		assert_memory_equal(frame->bytes, model.bytes, frame->length);
}

static void read_extensions(struct packet *packet, const uint8_t **at)
{
	if (has(WITH_RETH | WITH_ATOMIC_ETH, packet)) {
		packet->address = take(at, 8);
		packet->rkey = take(at, 4);
	}
	if (has(WITH_RETH, packet))
		packet->dma_length = take(at, 4);
	if (has(WITH_ATOMIC_ETH, packet)) {
		packet->swap_or_add = take(at, 8);
		packet->compare = take(at, 8);
	}
	if (has(WITH_AETH, packet)) {
		packet->syndrome = take(at, 1);
		packet->msn = take(at, 3);
		if (packet->syndrome < RNR_NAK)
			packet->syndrome = ACK;
	}
	if (packet->opcode == ATOMIC_ACKNOWLEDGE)
		packet->original = take(at, 8);
	if (has(WITH_IMM, packet))
		packet->imm = take(at, 4);
}

struct packet frame_read(struct raw_frame *frame, const struct station *from,
			 const struct station *to)
{
	check_network(frame, from, to);
	const uint8_t *at = frame->bytes + frame->bth;
	struct packet packet = { .opcode = take(&at, 1) };
	uint8_t flags = take(&at, 1);
	uint8_t pad = flags >> 4 & 3;
	const uint8_t *end = frame->bytes + frame->length - 4 - pad;

	assert_int_equal(flags & 0x0f, 0);
	assert_int_equal(take(&at, 2), 0xffff);
	assert_int_equal(take(&at, 4), to->qpn);
	assert_int_equal(*at & 0x7f, 0);
	packet.solicited = flags >> 7;
	packet.ack_requested = take(&at, 1) >> 7;
	packet.psn = take(&at, 3);
	read_extensions(&packet, &at);
	assert_true(at <= end);
	packet.payload = at;
	packet.length = end - at;
	assert_int_equal((packet.length + pad) % 4, 0);
	assert_true(is_zero(end, pad));
	return packet;
}
