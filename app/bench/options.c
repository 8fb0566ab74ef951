/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>

#include "channel.h"
#include "flush.h"
#include "process.h"
#include "tests.h"
#include "transport.h"
#include "values.h"

#define MEASURING (TEST_BANDWIDTH | TEST_LATENCY)
#define ON_A_WIRE (MEASURING | TEST_TARGET | TEST_CHAIN)
#define ANY (~0U)
#define GROUP(title) \
	{ \
		.name = (title), .kind = HEADING \
	}
#define RANGED(name, value, kind, field, tests, min, max, help) \
	{ \
		name, value, kind, offsetof(struct options, field), tests, help, min, max \
	}
#define OPTION(name, value, kind, field, tests, help) \
	RANGED(name, value, kind, field, tests, 0, 0, help)

static const struct option table[] = {
	GROUP("Where (ADDRESS: the server's --ip[:PORT, default " DEFAULT_PORT
	      "], tcp:HOST[:PORT] or a socket's /path)"),
	OPTION("pair", "", FLAG, pair, MEASURING | TEST_CHAIN,
	       "start both ends here, a core each, over memif"),
	OPTION("listen", "[ADDRESS]", OPTIONAL_TEXT, listen, MEASURING,
	       "serve one client, which chooses the work"),
	OPTION("connect", "ADDRESS", TEXT, connect, MEASURING,
	       "run the test against a listening end"),
	OPTION("timeout", "SECONDS", SECONDS, timeout, ANY,
	       "give up on a silent peer or link (default 60)"),
	GROUP("Device"),
	OPTION("device", "DEVICE", TEXT, device, ANY,
	       "soft[,key=value...] (default) or a PCI address"),
	OPTION("port", "PORT", TEXT, port, ANY, "the software HCA's port: a vdev or a PCI address"),
	OPTION("ip", "ADDRESS/PREFIX", TEXT, ip, ANY, "this end's IPv4 or IPv6 address"),
	GROUP("Work"),
	RANGED("size", "BYTES", SIZE, size, ON_A_WIRE | TEST_KEYS, 0, MAX_MESSAGE_BYTES,
	       "such as 8, 4k or 1M; all is 2 bytes to 8M"),
	OPTION("time", "SECONDS", SECONDS, time, ON_A_WIRE | TEST_KEYS | TEST_SPREAD,
	       "measure for this long (default 2; 0.3 with all)"),
	RANGED("count", "N", NUMBER, count, MEASURING | TEST_CHAIN | TEST_KEYS | TEST_OBJECTS, 1,
	       INT64_MAX, "exactly this many messages, with no warm-up"),
	RANGED("mtu", "BYTES", SIZE, mtu, ON_A_WIRE, 256, 4096,
	       "256, 512, 1024, 2048 or 4096 (default: the most)"),
	RANGED("qps", "N", NUMBER, qps, TEST_BANDWIDTH | TEST_SPREAD, 1, MAX_QPS,
	       "queue pairs (default 1)"),
	RANGED("idle-qps", "N", NUMBER, idle_qps, MEASURING, 0, MAX_IDLE_QPS,
	       "more that are connected, and carry nothing"),
	RANGED("flows", "N", NUMBER, flows, TEST_SPREAD, 1, 1000000,
	       "UDP flows to spread (default 1000)"),
	RANGED("depth", "N", NUMBER, depth, TEST_BANDWIDTH, 1, MAX_DEPTH,
	       "messages in flight on each (default: by size)"),
	RANGED("burst", "N", NUMBER, burst, TEST_BANDWIDTH | TEST_KEYS, 1, MAX_BURST,
	       "messages for each doorbell, completion and flush"),
	RANGED("inline", "BYTES", SIZE, inline_bytes, MEASURING, 0, 4096,
	       "post messages up to this size inline (default 64)"),
	RANGED("inline-receive", "BYTES", SIZE, inline_receive, MEASURING, 0, 4096,
	       "take messages up to this size in the CQE (default 0)"),
	OPTION("transport", "rc|uc|ud|xrc|dc", CHOICE, transport, ON_A_WIRE,
	       "default rc; uc and ud report what was lost"),
	OPTION("srq", "", FLAG, srq, MEASURING, "all QPs take receives from one shared queue"),
	OPTION("multicast", "", FLAG, multicast, MEASURING, "on ud, both ends send to one group"),
	OPTION("lkey", "region|dma", CHOICE, lkey, MEASURING,
	       "a registered region's (default), or the PD's own"),
	OPTION("imm", "", FLAG, imm, MEASURING, "WRITE and SEND carry an immediate"),
	OPTION("atomic", "add|cas", CHOICE, atomic, MEASURING,
	       "fetch-and-add (default) or compare-and-swap"),
	OPTION("flush", "visibility|persistence", CHOICE, flush, MEASURING,
	       "what a flush means (default visibility)"),
	OPTION("folder", "PATH", TEXT, folder, MEASURING | TEST_TARGET,
	       "where this end keeps a persistent region (default " DEFAULT_FOLDER ")"),
	RANGED("ack-timeout", "N", NUMBER, ack_timeout, MEASURING | TEST_CHAIN, 1, 31,
	       "4.096 us * 2^N (default 20; 13 with faults; 16 on UC and UD)"),
	OPTION("verify", "", FLAG, verify, MEASURING | TEST_CHAIN | TEST_KEYS,
	       "check every byte of every message"),
	GROUP("Faults (each a fraction of frames, both ways, such as 0.02 or 2%)"),
	OPTION("loss", "FRACTION", FRACTION, loss, ON_A_WIRE, "drop frames"),
	OPTION("reorder", "FRACTION", FRACTION, reorder, ON_A_WIRE, "deliver frames late"),
	OPTION("duplicate", "FRACTION", FRACTION, duplicate, ON_A_WIRE, "deliver frames twice"),
	OPTION("corrupt", "FRACTION", FRACTION, corrupt, ON_A_WIRE, "damage frames"),
	RANGED("seed", "N", NUMBER, seed, ON_A_WIRE | TEST_SPREAD, 0, UINT32_MAX,
	       "chooses the frames"),
	GROUP("The peer of target"),
	OPTION("peer", "ADDRESS", TEXT, peer, TEST_TARGET, "its IPv4 or IPv6 address"),
	OPTION("peer-mac", "MAC", TEXT, peer_mac, TEST_TARGET, "its MAC address, or the router's"),
	RANGED("peer-qpn", "N", NUMBER, peer_qpn, TEST_TARGET, 0, 0xffffff, "its QP number"),
	RANGED("peer-psn", "N", NUMBER, peer_psn, TEST_TARGET, 0, 0xffffff,
	       "the first PSN that it will send (default 0)"),
	GROUP("Output"),
	OPTION("json", "", FLAG, json, ANY, "one object a line, and nothing else"),
	OPTION("pcap", "FILE", TEXT, pcap, ANY, "capture this end's frames"),
	GROUP("The program"),
	OPTION("interactive", "", FLAG, interactive, ANY, "or -i: take commands at a prompt"),
	OPTION("cmdline-file", "FILE", TEXT, cmdline_file, ANY, "take commands from a file first"),
	OPTION("help", "", FLAG, help, ANY, "print this"),
	OPTION("version", "", FLAG, version, ANY, "print the release"),
};

void options_print_help(void)
{
	puts("Usage: sluice-bench [EAL arguments --] TEST [options]\n"
	     "       sluice-bench write_bw --pair --size 64k\n"
	     "       sluice-bench -i\n\nTests");
	for (const struct test *test = tests; test->name != NULL; test++)
		printf("  %-29s%s\n", test->name, test->summary);
	for (const struct option *option = table; option < table + RTE_DIM(table); option++) {
		if (option->kind == HEADING)
			printf("\n%s\n", option->name);
		else
			printf("  --%s %-*s %s\n", option->name, 25 - (int)strlen(option->name),
			       option->value, option->help);
	}
}

static bool is_choice(const char *choices, const char *text)
{
	while (*choices != '\0') {
		size_t length = strcspn(choices, "|");

		if (strlen(text) == length && strncasecmp(choices, text, length) == 0)
			return true;
		choices += length + (choices[length] == '|');
	}
	return false;
}

static int set_number(const struct option *option, const char *text, uint64_t *number)
{
	bool is_size = option->kind == SIZE;

	if (option->offset == offsetof(struct options, size) && strcasecmp(text, "all") == 0) {
		*number = ALL_SIZES;
		return 0;
	}
	if ((is_size ? read_size : read_number)(text, number) && *number >= option->min &&
	    *number <= option->max)
		return 0;
	return fail("--%s takes %s from %" PRIu64 " to %" PRIu64 "%s, not \"%s\"", option->name,
		    is_size ? "a size" : "a whole number", option->min, option->max,
		    is_size ? " bytes, written like 512, 4k or 1M" : "", text);
}

static int set_text(const struct option *option, const char *text, const char **field)
{
	static char *copies[RTE_DIM(table)];
	char *copy;

	if (option->kind == CHOICE && !is_choice(option->value, text))
		return fail("--%s takes one of %s, not \"%s\"", option->name, option->value, text);
	copy = strdup(text);
	if (copy == NULL)
		return fail("out of memory");
	for (char *letter = copy; option->kind == CHOICE && *letter != '\0'; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	free(copies[option - table]);
	*field = copies[option - table] = copy;
	return 0;
}

static int refuse_fraction(const struct option *option, const char *text)
{
	char *end;

	if (strtod(text, &end) == 1 && *end == '\0')
		return fail("--%s %s is ambiguous: write 1%% or 100%%", option->name, text);
	return fail("--%s takes a fraction from 0 to 1, like 0.02 or 2%%, not \"%s\"", option->name,
		    text);
}

/* A value that is refused leaves the old one in place. */
int option_set(const struct option *option, const char *text, struct options *options)
{
	void *field = (char *)options + option->offset;
	uint64_t number;
	double real;

	switch (option->kind) {
	case FLAG:
		if (!is_choice("on|yes|true|1|off|no|false|0", text))
			return fail("%s is on or off, not \"%s\"", option->name, text);
		*(bool *)field = is_choice("on|yes|true|1", text);
		return 0;
	case NUMBER:
	case SIZE:
		if (set_number(option, text, &number) != 0)
			return -1;
		*(uint64_t *)field = number;
		return 0;
	case SECONDS:
		if (!read_seconds(text, &real))
			return fail("--%s takes a time above 0, like 2, 0.5 or 200ms, not \"%s\"",
				    option->name, text);
		*(double *)field = real;
		return 0;
	case FRACTION:
		if (!read_fraction(text, &real))
			return refuse_fraction(option, text);
		*(double *)field = real;
		return 0;
	default:
		return set_text(option, text, field);
	}
}

static const char default_device[] = "soft";

void option_unset(const struct option *option, struct options *options)
{
	void *field = (char *)options + option->offset;

	if (option->kind == FLAG)
		*(bool *)field = false;
	else if (option->kind == NUMBER || option->kind == SIZE)
		*(uint64_t *)field = NOT_GIVEN;
	else if (option->kind == SECONDS || option->kind == FRACTION)
		*(double *)field = 0;
	else if (option->kind != HEADING)
		*(const char **)field = field == &options->device ? default_device : NULL;
}

const char *option_format(const struct option *option, const struct options *options,
			  char text[OPTION_TEXT_BYTES])
{
	const void *field = (const char *)options + option->offset;

	switch (option->kind) {
	case HEADING:
		return NULL;
	case FLAG:
		return *(const bool *)field ? "on" : NULL;
	case NUMBER:
	case SIZE:
		if (*(const uint64_t *)field >= ALL_SIZES)
			return *(const uint64_t *)field == ALL_SIZES ? "all" : NULL;
		(void)snprintf(text, OPTION_TEXT_BYTES, "%" PRIu64, *(const uint64_t *)field);
		return text;
	case SECONDS:
	case FRACTION:
		if (option->kind == FRACTION && *(const double *)field == 1)
			return "100%";
		(void)snprintf(text, OPTION_TEXT_BYTES, "%.12g", *(const double *)field);
		return *(const double *)field > 0 ? text : NULL;
	default:
		return *(const char *const *)field != default_device ? *(const char *const *)field
								     : NULL;
	}
}

const struct option *option_after(const struct option *previous)
{
	for (const struct option *option = previous != NULL ? previous + 1 : table;
	     option < table + RTE_DIM(table); option++) {
		if (option->kind != HEADING &&
		    option->offset < offsetof(struct options, interactive))
			return option;
	}
	return NULL;
}

static const struct option *find_option(const char *word)
{
	size_t length;

	if (strcmp(word, "-h") == 0)
		word = "--help";
	if (strcmp(word, "-i") == 0)
		word = "--interactive";
	if (strncmp(word, "--", 2) != 0)
		return NULL;
	word += 2;
	length = strcspn(word, "=");
	for (const struct option *option = table; option < table + RTE_DIM(table); option++) {
		if (option->kind != HEADING && strlen(option->name) == length &&
		    strncmp(option->name, word, length) == 0)
			return option;
	}
	return NULL;
}

/* Returns how many words it took. */
static int take_option(const struct option *option, char **words, struct options *options)
{
	const char *equals = strchr(words[0], '=');
	const char *value = equals != NULL ? equals + 1 : words[1];

	if (option->kind == FLAG) {
		if (equals != NULL)
			return fail("--%s takes no value", option->name);
		*((bool *)options + option->offset) = true;
		return 1;
	}
	if (option->kind == OPTIONAL_TEXT && equals == NULL &&
	    (value == NULL || value[0] == '-' || test_find(value) != NULL))
		return option_set(option, "", options) + 1;
	if (value == NULL || value[0] == '\0' || strncmp(value, "--", 2) == 0)
		return fail("--%s needs a value: --%s %s", option->name, option->name,
			    option->value);
	if (option_set(option, value, options) != 0)
		return -1;
	return equals != NULL ? 1 : 2;
}

int options_set_test(struct options *options, const char *name)
{
	char names[256] = "";

	if (test_find(name) != NULL) {
		options->test = test_find(name);
		return 0;
	}
	for (const struct test *test = tests; test->name != NULL; test++)
		(void)snprintf(names + strlen(names), sizeof(names) - strlen(names), " %s",
			       test->name);
	return fail("this release has no test \"%s\"; it has:%s", name, names);
}

static int take_test(const char *word, struct options *options)
{
	if (word[0] == '-')
		return fail("unknown option %s: see --help (EAL arguments go first, ended by --)",
			    word);
	if (options->test != NULL)
		return fail("unexpected \"%s\": the test is already %s", word, options->test->name);
	return options_set_test(options, word) == 0 ? 1 : -1;
}

int options_check(const struct options *options)
{
	char text[OPTION_TEXT_BYTES];
	/* A listening end needs no test: its client names one. */
	unsigned int kind = options->test != NULL ? options->test->kind : MEASURING;
	int places = options->pair + (options->listen != NULL) + (options->connect != NULL);

	if (options->test == NULL && options->listen == NULL)
		return fail(
			"name a test, as in \"sluice-bench write_bw --pair\"; --help lists them");
	for (size_t i = 0; i < RTE_DIM(table); i++) {
		if (option_format(&table[i], options, text) != NULL &&
		    !(table[i].kinds_of_test & kind))
			return fail("--%s does not apply to %s", table[i].name,
				    options->test != NULL ? options->test->name : "--listen");
	}
	if (kind == TEST_CHAIN && !options->pair)
		return fail("chain_lat runs both ends here: give --pair");
	if ((kind & (MEASURING | TEST_CHAIN)) && places != 1)
		return fail("give exactly one of --pair, --listen and --connect ADDRESS");
	if (options->test != NULL &&
	    transport_check(transport_find(options->transport), options->test->name) != 0)
		return -1;
	if (options->mtu != NOT_GIVEN && (options->mtu & (options->mtu - 1)) != 0)
		return fail("--mtu takes a RoCE MTU: 256, 512, 1024, 2048 or 4096");
	if (options->count != NOT_GIVEN && options->time != 0)
		return fail("give --count or --time, not both");
	return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
	*options = (struct options){ .eal_argc = 1, .eal_argv = argv };
	for (size_t i = 0; i < RTE_DIM(table); i++)
		option_unset(&table[i], options);
	for (int i = 1; i < argc && options->eal_argc == 1; i++) {
		if (strcmp(argv[i], "--") == 0)
			options->eal_argc = i + 1;
	}
	for (int i = options->eal_argc, taken; i < argc; i += taken) {
		const struct option *option = find_option(argv[i]);

		taken = option != NULL ? take_option(option, &argv[i], options)
				       : take_test(argv[i], options);
		if (taken < 0)
			return -1;
	}
	return 0;
}
