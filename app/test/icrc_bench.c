/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The time of one packet's ICRC with our vector kernel, and with the libraries that it has to beat.
 * "check" is a received packet; "build" also copies the payload in. The data is in the cache.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <isa-l/crc.h>
#include <rte_common.h>
#include <rte_net_crc.h>
#include <rte_vect.h>
#include <rte_version.h>

#include "icrc.h"

#define ETHERNET_BYTES 14
#define HEADER_BYTES 56 /* IPv4, UDP, BTH and RETH */
#define FRAMES 4
#define PACKETS 2000
#define RUNS 101

/* DPDK falls back to the widest that the CPU has. */
#ifdef __aarch64__
#define WIDEST_CRC RTE_NET_CRC_NEON
#else
#define WIDEST_CRC RTE_NET_CRC_AVX512
#endif

static _Alignas(64) uint8_t frames[FRAMES][64 + ICRC_MAX_BYTES];
static _Alignas(64) uint8_t source[4096];

/* The libraries' best case: the headers are masked where they lie, and one call covers it all. */
static inline uint32_t mask_in_place(const uint8_t *ip, uint32_t length,
				     uint32_t (*crc)(const uint8_t *bytes, uint32_t length))
{
	uint8_t *start = (uint8_t *)(uintptr_t)(ip - 8);
	uint8_t saved[sizeof(icrc_ipv4_mask)];

	memcpy(saved, start, sizeof(saved));
	for (size_t i = 0; i < sizeof(saved); i++)
		start[i] = saved[i] | icrc_ipv4_mask[i];
	uint32_t result = crc(start, length + 8);

	memcpy(start, saved, sizeof(saved));
	return result;
}

static uint32_t isal_crc(const uint8_t *bytes, uint32_t length)
{
	return crc32_gzip_refl(0, bytes, length);
}

#if RTE_VERSION >= RTE_VERSION_NUM(25, 3, 0, 0)
static struct rte_net_crc *dpdk_context;

static void choose_dpdk_crc(void)
{
	dpdk_context = rte_net_crc_set_alg(WIDEST_CRC, RTE_NET_CRC32_ETH);
}

static uint32_t dpdk_crc(const uint8_t *bytes, uint32_t length)
{
	return rte_net_crc_calc(dpdk_context, bytes, length);
}
#else
static void choose_dpdk_crc(void)
{
	rte_net_crc_set_alg(WIDEST_CRC);
}

static uint32_t dpdk_crc(const uint8_t *bytes, uint32_t length)
{
	return rte_net_crc_calc(bytes, length, RTE_NET_CRC32_ETH);
}
#endif

static uint32_t isal_in_place(const uint8_t *ip, uint32_t length, bool ipv6 __rte_unused)
{
	return mask_in_place(ip, length, isal_crc);
}

static uint32_t dpdk_in_place(const uint8_t *ip, uint32_t length, bool ipv6 __rte_unused)
{
	return mask_in_place(ip, length, dpdk_crc);
}

static uint32_t run_once(const struct icrc_method *method, uint8_t *frame, uint32_t payload,
			 bool copies)
{
	uint8_t *ip = frame + ETHERNET_BYTES;

	if (copies && method->copy_and_compute != NULL)
		return method->copy_and_compute(ip, HEADER_BYTES + payload, false, HEADER_BYTES,
						source, payload);
	if (copies)
		memcpy(ip + HEADER_BYTES, source, payload);
	return method->compute(ip, HEADER_BYTES + payload, false);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median_ns(const struct icrc_method *method, uint32_t payload, bool copies)
{
	double times[RUNS];

	for (int run = 0; run < RUNS; run++) {
		double started = now_ns();

		for (int packet = 0; packet < PACKETS; packet++)
			run_once(method, frames[packet % FRAMES], payload, copies);
		times[run] = (now_ns() - started) / PACKETS;
	}
	qsort(times, RUNS, sizeof(times[0]), compare_times);
	return times[RUNS / 2];
}

int main(void)
{
	static const uint32_t payloads[] = { 8, 256, 1024, 4096 };
	const struct icrc_method *methods[] = {
		&icrc_with_isal,
		&(struct icrc_method){ .name = "ISA-L in place", .compute = isal_in_place },
		&(struct icrc_method){ .name = "rte_net_crc", .compute = dpdk_in_place },
		icrc_with_vectors(),
	};

	rte_vect_set_max_simd_bitwidth(RTE_VECT_SIMD_512);
	choose_dpdk_crc();
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = i * 7 + i / 256;
	printf("%s; median ns per packet\n%8s  %-20s %8s %8s\n", rte_version(), "payload", "method",
	       "check", "build");
	for (size_t i = 0; i < RTE_DIM(payloads); i++) {
		uint32_t expected = run_once(&icrc_with_isal, frames[0], payloads[i], true);

		for (size_t j = 0; j < RTE_DIM(methods) && methods[j] != NULL; j++) {
			if (run_once(methods[j], frames[1], payloads[i], true) != expected) {
				printf("%s gives another ICRC\n", methods[j]->name);
				return EXIT_FAILURE;
			}
			printf("%8u  %-20s %8.1f %8.1f\n", payloads[i], methods[j]->name,
			       median_ns(methods[j], payloads[i], false),
			       median_ns(methods[j], payloads[i], true));
		}
	}
	return EXIT_SUCCESS;
}
