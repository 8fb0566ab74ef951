/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP, neighbour discovery and ping, with right checksums, against a table with questions out. */
#include <rte_ip.h>

#include "fuzz.h"
#include "neigh.h"
#include "vectors.h"

#define ADDRESSES 3
#define FIXED_HOST 9

enum { FRAME, RESOLVE, FIND_MTU, PAUSE, KINDS };
enum { KEEPS_CHECKSUMS = 1 << 0, SKIPS_DEVICE = 1 << 1 };

/* The frame follows. */
struct frame_step {
	uint16_t flags;
	uint16_t added_zeros;
};

struct question_step {
	uint8_t address_index;
	uint8_t host;
};

static const uint8_t fixed_mac[6] = { 2, 0, 0, 0, 0, FIXED_HOST };
static struct fixture fixture;
static struct sluice_neigh *neigh;

static void open_target(void)
{
	cable_open();
	wire_open();
	fixture_open(&fixture,
		     CABLE_ARGUMENT ",mac=02:00:00:00:00:02,mtu=2048,ip=192.0.2.2/24,"
				    "ip=2001:db8::2/64,ip=198.51.100.2/25@7,gateway=192.0.2.254");
}

static struct sluice_gid neighbour(unsigned int address_index, uint8_t host)
{
	struct sluice_address_attr own;

	assert_ok(sluice_address_query(fixture.device, address_index, &own));
	own.gid.bytes[15] = host;
	return own.gid;
}

static unsigned int run(void)
{
	static struct raw_frame frame;
	unsigned int sent = 0;

	for (int round = 0; round < 2; round++)
		assert_true(sluice_neigh_poll(neigh) >= 0);
	while (wire_get(&frame))
		sent++;
	return sent;
}

static void begin(void)
{
	const struct sluice_neigh_attr attr = { .capacity = ADDRESSES + 3, .attempts = 3 };

	assert_ok(sluice_neigh_create(fixture.device, &attr, &neigh));
	for (unsigned int index = 0; index < ADDRESSES; index++) {
		const struct sluice_gid gid = neighbour(index, FIXED_HOST);

		assert_ok(sluice_neigh_add(neigh, index, &gid, fixed_mac));
	}
	run();
}

static void set_checksum(uint8_t *field, const uint8_t *bytes, size_t length, uint32_t sum)
{
	memset(field, 0, sizeof(uint16_t));
	sum += rte_raw_cksum(bytes, length);
	memcpy(field, &(uint16_t){ ~rte_raw_cksum(&sum, sizeof(sum)) }, sizeof(uint16_t));
}

/* The lengths stay as they are, and may be wrong. */
static void set_checksums(struct raw_frame *frame)
{
	uint8_t *ip = frame->bytes + ETHERNET_BYTES + (frame->bytes[12] == 0x81 ? 4 : 0);
	const size_t most = sizeof(frame->bytes) - 128;

	if (ip[0] >> 4 == 4) {
		size_t header = ip[0] % 16 * (size_t)4;
		size_t length = (ip[2] << 8 | ip[3]) - header;

		set_checksum(ip + header + 2, ip + header, RTE_MIN(length, most), 0);
		set_checksum(ip + 10, ip, header, 0);
	} else if (ip[0] >> 4 == 6) {
		size_t length = ip[4] << 8 | ip[5];

		set_checksum(ip + 42, ip + 40, RTE_MIN(length, most),
			     rte_raw_cksum(ip + 8, 32) + htons(length) + htons(IPPROTO_ICMPV6));
	}
}

static void put_frame(struct step step)
{
	static struct raw_frame frame;
	struct frame_step head;

	STEP_READ(step, head);
	frame.length = step.length + head.added_zeros % (sizeof(frame.bytes) - MOST_STEP_BYTES);
	STEP_READ(step, frame.bytes);
	if (!(head.flags & KEEPS_CHECKSUMS))
		set_checksums(&frame);
	if (head.flags & SKIPS_DEVICE) {
		/* The table's own buffers are too roomy to show a read past a frame's end. */
		uint8_t *exact = malloc(frame.length);

		assert_non_null(exact);
		neigh_take_frame(neigh, &(struct sluice_frame){
						.bytes = memcpy(exact, frame.bytes, frame.length),
						.length = frame.length });
		free(exact);
	} else {
		wire_put(frame.bytes, frame.length);
	}
	/* So that nobody can use the table to multiply traffic. */
	assert_in_range(run(), 0, 1);
}

static void take(struct step step)
{
	struct question_step head;
	uint8_t mac[6];

	if (step.kind == FRAME) {
		put_frame(step);
		return;
	}
	STEP_READ(step, head);
	const struct sluice_gid gid = neighbour(head.address_index % ADDRESSES, head.host);

	if (step.kind == PAUSE)
		world_wait(head.host);
	else if (step.kind == FIND_MTU)
		sluice_neigh_path_mtu(neigh, head.address_index % ADDRESSES, &gid);
	else if (sluice_neigh_resolve(neigh, head.address_index % ADDRESSES, &gid, mac) == 0)
		assert_true(mac[0] % 2 == 0 && !is_zero(mac, sizeof(mac)));
	run();
}

static void end(void)
{
	uint8_t mac[6];

	for (unsigned int index = 0; index < ADDRESSES; index++) {
		const struct sluice_gid gid = neighbour(index, FIXED_HOST);

		assert_ok(sluice_neigh_resolve(neigh, index, &gid, mac));
		assert_memory_equal(mac, fixed_mac, sizeof(mac));
	}
	assert_ok(sluice_neigh_destroy(neigh));
	cable_empty();
	wire_check_all_returned();
	assert_int_equal(world_log_lines(), 0);
}

static struct raw_frame from_hex(const char *hex)
{
	struct raw_frame frame = { .length = strlen(hex) / 2 };

	for (size_t i = 0; i < frame.length; i++)
		frame.bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return frame;
}

static void seed_frame(struct raw_frame frame, struct frame_step head)
{
	seed_step(FRAME, &head, sizeof(head), frame.bytes, frame.length);
}

/* The neighbour advertises itself, and answers a probe of the MTU. */
static void seed_answers(void)
{
	const uint16_t probe_bytes = 1024 + 44;
	struct raw_frame advert = from_hex(solicitation);
	struct raw_frame reply = from_hex(ping6);

	memcpy(advert.bytes, reply.bytes, 54);
	advert.bytes[19] = 32;
	advert.bytes[21] = 255;
	advert.bytes[54] = 136;
	advert.bytes[58] = 0x60;
	advert.bytes[77] = 1;
	advert.bytes[78] = 2;
	memcpy(reply.bytes + 18, &(uint16_t){ htons(probe_bytes) }, 2);
	memcpy(reply.bytes + 54, (uint8_t[]){ 129, 0, 0, 0, 0x53, 0x4c }, 6);
	seed_begin();
	SEED(RESOLVE, struct question_step, 1, 1);
	seed_frame(advert, (struct frame_step){ 0 });
	SEED(FIND_MTU, struct question_step, 1, 1);
	seed_frame(reply, (struct frame_step){ .added_zeros = probe_bytes });
	SEED(PAUSE, struct question_step, 0, 14);
	seed_end();
}

static void seed_impostor(void)
{
	const size_t at_sender_host = 31;
	struct raw_frame arp = from_hex(arp_request);

	arp.bytes[at_sender_host] = FIXED_HOST;
	seed_begin();
	seed_frame(arp, (struct frame_step){ 0 });
	seed_end();
}

static void make_seeds(void)
{
	static const char *const frames[] = {
		arp_request, arp_reply,    tagged_request,  tagged_reply,       ping,
		pong,        ping6,        pong6,           solicitation,       advertisement,
		defence,     empty_option, duplicate_probe, short_solicitation, routed_solicitation,
		long_option, fragment,     long_ip_header,  wrong_vlan,
	};

	for (size_t i = 0; i < COUNT_OF(frames); i++) {
		struct raw_frame frame = from_hex(frames[i]);

		seed_begin();
		SEED(RESOLVE, struct question_step, i, 1);
		seed_frame(frame, (struct frame_step){ .flags = SKIPS_DEVICE });
		SEED(PAUSE, struct question_step, 0, 18);
		seed_frame(frame, (struct frame_step){ 0 });
		frame.length--;
		seed_frame(frame, (struct frame_step){ .flags = SKIPS_DEVICE });
		seed_end();
	}
	seed_answers();
	seed_impostor();
}

const struct target neigh_target = { "neigh", KINDS, open_target, begin, end, take, make_seeds };
