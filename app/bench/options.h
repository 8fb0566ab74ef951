/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOT_GIVEN UINT64_MAX
#define ALL_SIZES (UINT64_MAX - 1)

#define MAX_MESSAGE_BYTES (UINT64_C(1) << 31)
#define MAX_QPS 65536
#define MAX_IDLE_QPS 100000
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
	uint64_t idle_qps;
	uint64_t flows;
	uint64_t depth;
	uint64_t burst;
	uint64_t inline_bytes;
	uint64_t inline_receive;
	uint64_t ack_timeout;
	const char *transport;
	const char *lkey;
	const char *atomic;
	const char *flush;
	const char *folder;
	bool srq;
	bool multicast;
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

	/* The prompt cannot set these, nor any that follow. */
	bool interactive;
	const char *cmdline_file;
	bool help;
	bool version;
};

enum option_kind { HEADING, FLAG, TEXT, OPTIONAL_TEXT, CHOICE, NUMBER, SIZE, SECONDS, FRACTION };

struct option {
	const char *name;
	const char *value; /* what the help calls it; for a CHOICE, "one|two" */
	enum option_kind kind;
	size_t offset;
	unsigned int kinds_of_test; /* enum test_kind bits: the tests that take it */
	const char *help;
	uint64_t min, max;
};

#define OPTION_TEXT_BYTES 32

int options_parse(int argc, char **argv, struct options *options);
/* Refuses options that do not go with each other, or with the test. */
int options_check(const struct options *options);
int options_set_test(struct options *options, const char *name);
void options_print_help(void);

/* The options that the prompt can set, from NULL to NULL. */
const struct option *option_after(const struct option *previous);
/* It keeps a copy of the text. A flag takes on or off. */
int option_set(const struct option *option, const char *text, struct options *options);
void option_unset(const struct option *option, struct options *options);
/* The value as option_set() takes it, or NULL if it was not given. */
const char *option_format(const struct option *option, const struct options *options,
			  char text[OPTION_TEXT_BYTES]);

#endif
