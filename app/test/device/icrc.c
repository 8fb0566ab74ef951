/* SPDX-License-Identifier: BSD-3-Clause */
/* Both ICRC methods, and the tests' own bitwise CRC, against packets that others made. */
#include "icrc.h"

#include <sys/mman.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include "frames.h"
#include "random.h"
#include "topics.h"

#define IPV4_BTH 28
#define IPV6_BTH 48
#define FLUSH_OPCODE 0x1c

/* From scapy's tests: a CNP from a ConnectX-4 Lx, and a UC SEND over IPv4 and over IPv6. */
static const char *const vectors[] = {
	"45c2003c718c4000401191610a0011010a001201000012b7002800008100ffff4000011800000000"
	"0000000000000000000000000000000082fd002a",
	"45010040047840004011b4d5c0a80007c0a80007c00012b7002c00002460ffff000000d300cf1710"
	"4630818be28935d90e9a95505401be885e50000078f353f3",
	"6e21face002c11ff2022000000000000000000000000102320230000000000000000000000001024"
	"c00012b7002c00002460ffff000000d300cf17104630818be28935d90e9a95505401be885e500000"
	"3e5b743b",
};

/* The software HCA does not speak RoCE v1, so this ACK checks only the bitwise CRC. */
static const char roce_v1_vector[] =
	"6020000000141b4000000000000000000000ffff0f00000200000000000000000000ffff0f000002"
	"1140ffff0000010900a788c00000000525f0c038";

static const struct icrc_method *method_of(void **state)
{
	if (*state == NULL) {
		print_message("skipped: this CPU has no 256-bit carry-less multiply\n");
		skip();
	}
	return *state;
}

static uint32_t from_hex(const char *text, uint8_t *bytes)
{
	uint32_t length = 0;

	for (; *text != '\0'; text += 2)
		bytes[length++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	return length;
}

/* Returns whether the packet's own ICRC is the one that both compute. */
static bool carries_its_icrc(const struct icrc_method *method, const uint8_t *ip, uint32_t length)
{
	bool ipv6 = ip[0] >> 4 == 6;
	uint32_t expected = bitwise_icrc(ip, length - 4, ipv6 ? IPV6_BTH : IPV4_BTH);

	assert_int_equal(method->compute(ip, length - 4, ipv6), expected);
	return stored_icrc(ip + length - 4) == expected;
}

static void published_vectors_match(void **state)
{
	const struct icrc_method *method = method_of(state);
	uint8_t frame[128] = { 0 };
	uint8_t *ip = frame + ETHERNET_BYTES;

	for (size_t i = 0; i < COUNT_OF(vectors); i++)
		assert_true(carries_its_icrc(method, ip, from_hex(vectors[i], ip)));
	uint32_t covered = from_hex(roce_v1_vector, ip) - 4;

	assert_int_equal(bitwise_icrc(ip, covered, 40), stored_icrc(ip + covered));
}

static void a_capture_of_soft_roce_matches(void **state)
{
	const struct icrc_method *method = method_of(state);
	const char *path = getenv("SLUICE_TEST_RXE_CAPTURE");
	char error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const uint8_t *frame;
	unsigned int frames = 0;

	if (path == NULL || access(path, R_OK) != 0) {
		print_message("skipped: SLUICE_TEST_RXE_CAPTURE names no capture\n");
		skip();
	}
	pcap_t *capture = pcap_open_offline(path, error);

	assert_non_null(capture);
	for (; pcap_next_ex(capture, &header, &frame) == 1; frames++) {
		const uint8_t *ip = frame + ETHERNET_BYTES;
		/* Soft-RoCE gets the ICRC of a FLUSH wrong. */
		bool is_flush = ip[ip[0] >> 4 == 6 ? IPV6_BTH : IPV4_BTH] == FLUSH_OPCODE;

		assert_int_equal(carries_its_icrc(method, ip, header->caplen - ETHERNET_BYTES),
				 !is_flush);
	}
	pcap_close(capture);
	assert_int_equal(frames, 73);
}

/* Room for a packet between two pages that cannot be touched. */
#define FENCE_BYTES ((size_t)1 << 16)

static uint8_t *map_fenced(void)
{
	uint8_t *start = mmap(NULL, 3 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(start, MAP_FAILED);
	assert_ok(mprotect(start + FENCE_BYTES, FENCE_BYTES, PROT_READ | PROT_WRITE));
	return start + FENCE_BYTES;
}

/* Random bytes but for the IP version. Returns their ICRC. */
static uint32_t make_packet(struct random *random, uint8_t *ip, uint32_t length, bool ipv6)
{
	random_fill(random, ip, length);
	ip[0] = ipv6 ? 0x60 | (ip[0] & 0x0f) : 0x45;
	return bitwise_icrc(ip, length, ipv6 ? IPV6_BTH : IPV4_BTH);
}

static void every_length_and_alignment_matches(void **state)
{
	const struct icrc_method *method = method_of(state);
	struct random random = random_stream(0);
	uint8_t *room = map_fenced();
	uint8_t packet[ICRC_MAX_BYTES];

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		uint32_t bth = ipv6 ? IPV6_BTH : IPV4_BTH;

		for (uint32_t length = bth + 12; length <= ICRC_MAX_BYTES; length += 4) {
			uint32_t expected = make_packet(&random, packet, length, ipv6);

			for (uint32_t gap = 0; gap < 128; gap++) {
				uint8_t *ip = gap < 64 ? room + 8 + gap
						       : room + FENCE_BYTES - length - (gap - 64);

				memcpy(ip, packet, length);
				assert_int_equal(method->compute(ip, length, ipv6), expected);
			}
		}
	}
	munmap(room - FENCE_BYTES, 3 * FENCE_BYTES);
}

static void check_copy(const struct icrc_method *method, bool ipv6, uint32_t offset,
		       const uint8_t *payload, uint32_t count)
{
	uint8_t frames[2][64 + ICRC_MAX_BYTES + 64];
	uint32_t length = offset + (count + 3) / 4 * 4;
	uint32_t start = 8 + count / 4 % 56;

	memset(frames[0], 0xdd, sizeof(frames[0]));
	fill_pattern(frames[0] + start, offset, count);
	frames[0][start] = ipv6 ? 0x60 : 0x45;
	memset(frames[0] + start + offset + count, 0, length - offset - count);
	memcpy(frames[1], frames[0], sizeof(frames[0]));
	memcpy(frames[1] + start + offset, payload, count);
	assert_int_equal(
		method->copy_and_compute(frames[0] + start, length, ipv6, offset, payload, count),
		bitwise_icrc(frames[1] + start, length, ipv6 ? IPV6_BTH : IPV4_BTH));
	assert_true(memcmp(frames[0], frames[1], sizeof(frames[0])) == 0);
}

static void copying_gives_the_same_and_keeps_to_the_payload(void **state)
{
	const struct icrc_method *method = method_of(state);
	struct random random = random_stream(1);
	uint8_t *room = map_fenced();

	random_fill(&random, room, FENCE_BYTES);
	for (uint32_t count = 0; count <= 4096; count++) {
		for (int ipv6 = 0; ipv6 < 2; ipv6++) {
			uint32_t offset =
				(ipv6 ? IPV6_BTH : IPV4_BTH) + 12 + 4 * random_below(&random, 9);

			check_copy(method, ipv6, offset,
				   one_in(&random, 2) ? room : room + FENCE_BYTES - count, count);
		}
	}
	munmap(room - FENCE_BYTES, 3 * FENCE_BYTES);
}

static void a_copy_beside_it_changes_nothing_and_is_exact(void **state)
{
	const struct icrc_method *method = method_of(state);
	struct random random = random_stream(2);
	uint8_t *room = map_fenced();
	uint8_t frame[ETHERNET_BYTES + ICRC_MAX_BYTES] = { 0 };
	uint8_t *ip = frame + ETHERNET_BYTES;
	uint8_t copied[64 + 4096 + 64];

	fill_pattern(room, FENCE_BYTES, 1);
	for (uint32_t length = IPV6_BTH + 12; length <= ICRC_MAX_BYTES; length += 4) {
		bool ipv6 = one_in(&random, 2);
		uint32_t expected = make_packet(&random, ip, length, ipv6);

		for (uint32_t most = 256; most <= 4096; most *= 2) {
			uint32_t count =
				one_in(&random, 2) ? most : 1 + random_below(&random, most);
			uint32_t start = random_below(&random, 64);
			const struct icrc_copy copy = { copied + start, room + FENCE_BYTES - count,
							count };

			memset(copied, 0, sizeof(copied));
			assert_int_equal(method->compute_beside(ip, length, ipv6, &copy), expected);
			assert_true(memcmp(copy.to, copy.from, count) == 0);
			assert_true(is_zero(copied, start) && is_zero(copy.to + count, 64));
		}
	}
	munmap(room - FENCE_BYTES, 3 * FENCE_BYTES);
}

static void appending_stores_each_icrc_behind_its_packet(void **state)
{
	const struct icrc_method *method = method_of(state);
	struct random random = random_stream(3);
	uint8_t frames[2][ETHERNET_BYTES + ICRC_MAX_BYTES + 4] = { 0 };
	struct icrc_job jobs[2];
	uint32_t expected[2];

	for (uint32_t length = IPV6_BTH + 12; length <= ICRC_MAX_BYTES; length += 4) {
		for (int ipv6 = 0; ipv6 < 2; ipv6++) {
			jobs[ipv6] = (struct icrc_job){ frames[ipv6] + ETHERNET_BYTES,
							ipv6 ? length : length - 20, ipv6 };
			expected[ipv6] =
				make_packet(&random, jobs[ipv6].ip, jobs[ipv6].length, ipv6);
		}
		method->append(jobs, 2);
		for (int i = 0; i < 2; i++)
			assert_int_equal(stored_icrc(jobs[i].ip + jobs[i].length), expected[i]);
	}
}

static int test_method(const char *name, const struct icrc_method *method)
{
	void *state = (void *)(uintptr_t)method;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(published_vectors_match, state),
		cmocka_unit_test_prestate(a_capture_of_soft_roce_matches, state),
		cmocka_unit_test_prestate(every_length_and_alignment_matches, state),
		cmocka_unit_test_prestate(copying_gives_the_same_and_keeps_to_the_payload, state),
		cmocka_unit_test_prestate(a_copy_beside_it_changes_nothing_and_is_exact, state),
		cmocka_unit_test_prestate(appending_stores_each_icrc_behind_its_packet, state),
	};

	return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

int test_icrc(void)
{
	return test_method("icrc with ISA-L", &icrc_with_isal) +
	       test_method("icrc with vectors", icrc_with_vectors());
}
