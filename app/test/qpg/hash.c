/* SPDX-License-Identifier: BSD-3-Clause */
/* The hash and the default key, against Microsoft's "Verifying the RSS Hash Calculation". */
#include <netinet/in.h>

#include "site.h"

#define PACKET_BYTES 64

static const struct vector {
	const char *source;
	const char *destination;
	uint16_t ports[2];
	uint32_t of_addresses;
	uint32_t with_ports;
} vectors[] = {
	{ "66.9.149.187", "161.142.100.80", { 2794, 1766 }, 0x323e8fc2, 0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", { 14230, 4739 }, 0xd718262a, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", { 12898, 38024 }, 0xd2d0a5de, 0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", { 48228, 2217 }, 0x82989176, 0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", { 44251, 1303 }, 0x5d1809c5, 0x10e828a2 },
	{ "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", { 2794, 1766 }, 0x2cc18cd5, 0x40207d3d },
	{ "3ffe:501:8::260:97ff:fe40:efab", "ff02::1", { 14230, 4739 }, 0x0f0c461c, 0xdde51bbf },
	{ "3ffe:1900:4545:3:200:f8ff:fe21:67cf",
	  "fe80::200:f8ff:fe21:67cf",
	  { 44251, 38024 },
	  0x4b61e985,
	  0x02d1feef },
};

static bool is_ipv6(const struct vector *vector)
{
	return strchr(vector->source, ':') != NULL;
}

static void write_packet(uint8_t *ip, const struct vector *vector, uint8_t protocol)
{
	struct sluice_gid source = gid_of(vector->source);
	struct sluice_gid destination = gid_of(vector->destination);
	uint16_t ports[] = { htons(vector->ports[0]), htons(vector->ports[1]) };

	memset(ip, 0, PACKET_BYTES);
	if (is_ipv6(vector)) {
		memcpy(ip, (uint8_t[]){ 0x60, [5] = PACKET_BYTES - 40, protocol }, 7);
		memcpy(ip + 8, &source, 16);
		memcpy(ip + 24, &destination, 16);
		memcpy(ip + 40, ports, sizeof(ports));
		return;
	}
	/* With one word of options. */
	memcpy(ip, (uint8_t[]){ 0x46, [3] = PACKET_BYTES, [9] = protocol }, 10);
	memcpy(ip + 12, source.bytes + 12, 4);
	memcpy(ip + 16, destination.bytes + 12, 4);
	memcpy(ip + 24, ports, sizeof(ports));
}

/* Sends the far end's bytes, sees that they reach the child that the hash names, and gives it. */
static uint32_t steered(struct site *site, const struct family *family, int ip, uint32_t length)
{
	struct sluice_ah *ah = ah_to_device(&site->far, &site->near, ip);
	struct sluice_qpg_datagram datagram;
	uint32_t hash = 0;
	int arrived = 0;

	ud_send(site, &site->far.a, (struct sluice_send_datagram){ ah, family->qpn, QKEY }, length);
	assert_ok(sluice_ah_destroy(ah));
	site_settle(site);
	for (uint32_t i = 0; i < family->attr.rx_children; i++) {
		if (sluice_qpg_receive(family->rx[i], &datagram, 1) != 1)
			continue;
		hash = sluice_qpg_hash(family->group, &datagram);
		assert_int_equal(hash % family->attr.rx_children, i);
		assert_int_equal(datagram.length, length);
		assert_memory_equal(datagram.payload, site->far.a.memory, length);
		arrived++;
	}
	assert_int_equal(arrived, 1);
	return hash;
}

static void begin(struct site *site, struct family *family, struct sluice_qpg_attr attr)
{
	attr.rx_children = 8;
	attr.depth = 4;
	family_create(site, family, attr);
	assert_ok(sluice_qpg_start(family->group));
	end_destroy(&site->far.a);
	ud_create(&site->far, &site->far.a, 0, 0);
}

static void the_published_vectors_steer_datagrams(void **state)
{
	struct site *site = *state;
	struct family family;

	begin(site, &family, (struct sluice_qpg_attr){ 0 });
	uint8_t *bytes = site->far.a.memory;

	for (const struct vector *v = vectors; v < vectors + COUNT_OF(vectors); v++) {
		write_packet(bytes, v, IPPROTO_TCP);
		assert_int_equal(steered(site, &family, IPV4, PACKET_BYTES), v->with_ports);
		write_packet(bytes, v, IPPROTO_ICMP);
		assert_int_equal(steered(site, &family, IPV6, PACKET_BYTES), v->of_addresses);
		memcpy(bytes, is_ipv6(v) ? "\x86\xdd\0" : "\x08\0\0", 4); /* IPoIB */
		write_packet(bytes + 4, v, IPPROTO_UDP);
		assert_int_equal(steered(site, &family, IPV4, PACKET_BYTES + 4), v->with_ports);
		if (is_ipv6(v))
			continue;
		bytes[4 + 6] = 0x20; /* more fragments */
		assert_int_equal(steered(site, &family, IPV4, PACKET_BYTES + 4), v->of_addresses);
	}
	family_destroy(&family);
}

/* The definition, bit by bit. */
static uint32_t toeplitz(const uint8_t *key, const uint8_t *input, size_t bytes)
{
	uint32_t hash = 0;

	for (size_t bit = 0; bit < bytes * 8; bit++) {
		for (size_t k = 0; (input[bit / 8] << bit % 8 & 0x80) != 0 && k < 32; k++)
			hash ^= (uint32_t)(key[(bit + k) / 8] >> (7 - (bit + k) % 8) & 1)
				<< (31 - k);
	}
	return hash;
}

static void other_data_goes_by_its_sender_and_the_given_key(void **state)
{
	static const uint32_t lengths[] = { 0, 3, 19, PACKET_BYTES - 1, PACKET_BYTES + 1, 4096 };
	struct sluice_qpg_attr attr = { 0 };
	struct site *site = *state;
	struct family family;
	uint8_t input[20];

	fill_pattern(attr.key, sizeof(attr.key), 5);
	begin(site, &family, attr);
	uint32_t qpn = htonl(sluice_qp_number(site->far.a.qp));

	/* It starts like an IP packet, but the length never agrees. */
	write_packet(site->far.a.memory, &vectors[0], IPPROTO_TCP);
	memcpy(input + 16, &qpn, sizeof(qpn));
	for (int ip = IPV4; ip <= IPV6; ip++) {
		struct sluice_gid sender = gid_of(ip == IPV4 ? "192.0.2.2" : "2001:db8::2");
		size_t first = ip == IPV4 ? 12 : 0;

		memcpy(input, &sender, sizeof(sender));
		for (size_t i = 0; i < COUNT_OF(lengths); i++)
			assert_int_equal(steered(site, &family, ip, lengths[i]),
					 toeplitz(attr.key, input + first, sizeof(input) - first));
	}
	family_destroy(&family);
}

int test_hash(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_published_vectors_steer_datagrams),
		cmocka_unit_test(other_data_goes_by_its_sender_and_the_given_key),
	};

	return SITE_RUN("hash", tests);
}
