/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Device arguments, a step for each. All are parsed, but a device is opened only with keys that are
 * listed here, and with no path or port but the one beside the key. So no input makes a file or
 * opens a socket, whatever keys the library gains.
 */
#include "devargs.h"

#include <rte_string_fns.h>

#include "fuzz.h"

static const struct harmless {
	const char *key;
	const char *value;
	bool takes_any;
} harmless[] = {
	{ "ip", "192.0.2.1/24@7", true },
	{ "ip", "[2001:db8::1/64]", true },
	{ "vlan", "0x10", true },
	{ "gateway", "192.0.2.254", true },
	{ "mtu", "1024", true },
	{ "shares", "2", true },
	{ "mac", "02:00:00:00:00:01", true },
	{ "progress", "inline", true },
	{ "profile", "connectx", true },
	{ "window", "64", true },
	{ "flush_icrc", "rxe", true },
	{ "umr", "limited", true },
	{ "loss", "2%", true },
	{ "reorder", "0.5", true },
	{ "duplicate", "1e-3", true },
	{ "corrupt", "0", true },
	{ "seed", "7", true },
	{ "ecn", "off", true },
	{ "bottleneck_mbps", "100", true },
	{ "bottleneck_kib", "64", true },
	{ "mark_kib", "16", true },
	{ "pause", "rx", true },
	{ "pfc", "[3,4]", true },
	{ "dscp_map", "[26:4,48:6]", true },
	{ "tc_bw", "[0:30,1:70]", true },
	{ "dcqcn", "[rp_gd:10,np_cnp_dscp:46]", true },
	{ "ecn_rp", "all", true },
	{ "role", "server", true },
	{ "tx_queue", "1", true },
	{ "port", "net_ring_cable", false },
	{ "shared_port", "net_ring_cable", false },
	{ "pcap", "/dev/null", false },
	{ "trace", "/dev/null", false },
	{ "device_trace", "/dev/null", false },
};

static char spec[4096];

static void begin(void)
{
	strlcpy(spec, "soft,progress=inline", sizeof(spec));
}

static void take(struct step step)
{
	size_t length = strlen(spec);

	(void)snprintf(spec + length, sizeof(spec) - length, ",%.*s",
		       (int)strnlen((const char *)step.bytes, step.length), step.bytes);
}

static bool is_harmless(const char *text)
{
	struct devargs *args;
	bool is_so = true;
	const char *value;

	if (devargs_parse(text, &args) != 0)
		return false;
	for (const struct harmless *each = harmless; each < harmless + COUNT_OF(harmless); each++) {
		for (unsigned int n = 0; (value = devargs_nth_text(args, each->key, n)) != NULL;
		     n++)
			is_so &= each->takes_any || strcmp(value, each->value) == 0;
	}
	/* That would be the path of a report. */
	value = devargs_text(args, "profile");
	is_so &= value == NULL || strpbrk(value, "/.") == NULL;
	is_so &= devargs_finish(args) == 0;
	devargs_free(args);
	return is_so;
}

static void end(void)
{
	struct sluice_device *device;

	if (!is_harmless(spec + strcspn(spec, ",") + (strchr(spec, ',') != NULL)))
		return;
	if (sluice_device_open(spec, &device) == 0)
		assert_ok(sluice_device_close(device));
	else
		assert_int_not_equal(world_log_lines(), 0);
}

static void seed_argument(const struct harmless *argument)
{
	char text[128];

	seed_step(0, text, snprintf(text, sizeof(text), "%s=%s", argument->key, argument->value),
		  NULL, 0);
}

static void make_seeds(void)
{
	static const char *const kept_out[] = { "pcap=x", "local", "memif=x,role=server",
						"port=[net_tap0,iface=x]",
						"trace=x,trace=/dev/null" };

	for (size_t i = 0; i < COUNT_OF(kept_out); i++) {
		assert_false(is_harmless(kept_out[i]));
		seed_begin();
		seed_step(0, kept_out[i], strlen(kept_out[i]), NULL, 0);
		seed_end();
	}
	for (size_t i = 0; i < COUNT_OF(harmless); i += 2) {
		seed_begin();
		seed_argument(&harmless[i]);
		seed_argument(&harmless[(i + 1) % COUNT_OF(harmless)]);
		seed_end();
	}
}

const struct target devargs_target = { "devargs", 1, cable_open, begin, end, take, make_seeds };
