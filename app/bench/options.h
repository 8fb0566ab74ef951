/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define NOT_GIVEN UINT64_MAX
#define ALL_SIZES (UINT64_MAX - 1)

#define MAX_MESSAGE_BYTES (UINT64_C(1) << 31)
#define MAX_QPS 4096
#define MAX_DEPTH 8192
#define MAX_BURST 256
#define DEFAULT_TIMEOUT_SECONDS 60

/* A number that was not given is NOT_GIVEN; anything else that was not given is 0 or NULL. */
struct options {
	int eal_argc; /* the program's name, then the EAL arguments and their "--", if any */
	char **eal_argv;
	const struct test *test;

	bool pair;
	const char *listen;
	const char *connect;
	double timeout;

	const char *device;
	const char *port;
	const char *ip;

	uint64_t size;
	double time;
	uint64_t count;
	uint64_t mtu;
	uint64_t qps;
	uint64_t depth;
	uint64_t burst;
	uint64_t inline_bytes;
	uint64_t ack_timeout;
	const char *transport;
	const char *atomic;
	const char *flush;
	const char *folder;
	bool imm;
	bool verify;

	double loss;
	double reorder;
	double duplicate;
	double corrupt;
	uint64_t seed;

	const char *peer;
	const char *peer_mac;
	uint64_t peer_qpn;
	uint64_t peer_psn;

	const char *pcap;
	bool json;
	bool help;
	bool version;
};

int options_parse(int argc, char **argv, struct options *options);
void options_print_help(void);

#endif
