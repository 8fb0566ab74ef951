/* SPDX-License-Identifier: BSD-3-Clause */
#include "device.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "cores.h"
#include "device_spec.h"
#include "process.h"

#define LINK_SOCKET "link"
#define PAGE_BYTES 4096

static char link_folder[FOLDER_BYTES];

static const char *find_argument(const struct options *options, const char *words)
{
	const char *argument = spec_next_argument(options->device);

	while (argument != NULL && !spec_starts_with_any(argument, words))
		argument = spec_next_argument(argument);
	return argument;
}

#define FAULT_KEYS "loss= reorder= duplicate= corrupt="

bool device_has_wire(const struct options *options)
{
	return options->port != NULL || spec_has_wire(options->device);
}

bool device_is_local(const struct options *options)
{
	return spec_has_key(options->device, "local");
}

bool device_injects_faults(const struct options *options)
{
	return options->loss + options->reorder + options->duplicate + options->corrupt > 0 ||
	       find_argument(options, FAULT_KEYS) != NULL;
}

/* The client of a pair has the address that was given, and the server the next one. */
static void write_next_address(FILE *spec, const char *given)
{
	char address[SLUICE_GID_TEXT_BYTES + 8], text[SLUICE_GID_TEXT_BYTES];
	const char *prefix;
	struct sluice_gid gid;

	(void)snprintf(address, sizeof(address), "%.*s", spec_argument_length(given), given);
	if (sluice_gid_parse(address, &gid) != 0)
		return; /* the client will refuse it */
	gid.bytes[15] += gid.bytes[15] < 254 ? 1 : -1;
	prefix = strchr(address, '/');
	(void)fprintf(spec, ",ip=%s%s", sluice_gid_format(&gid, text),
		      prefix != NULL ? prefix : "");
}

static void write_address(FILE *spec, const struct options *options, bool own_link, bool server)
{
	const char *argument = find_argument(options, "ip=");

	if (options->ip == NULL && argument == NULL && own_link)
		(void)fprintf(spec, ",ip=192.0.2.%d/24", server ? 2 : 1);
	else if (options->pair && server && (argument != NULL || options->ip != NULL))
		write_next_address(spec,
				   argument != NULL ? strchr(argument, '=') + 1 : options->ip);
	else if (options->ip != NULL)
		(void)fprintf(spec, ",ip=%s", options->ip);
}

static void write_fault(FILE *spec, const char *key, double fraction)
{
	if (fraction > 0)
		(void)fprintf(spec, ",%s=%.12g%%", key, fraction * 100);
}

static void write_spec(FILE *spec, const struct options *options, const char *folder, bool server)
{
	/* Faults work both ways and a file has one writer, so in a pair they are the client's. */
	bool bare = options->pair && server;

	for (const char *each = options->device; each != NULL; each = spec_next_argument(each)) {
		if (!bare ||
		    !spec_starts_with_any(each, FAULT_KEYS " pcap= trace= device_trace= ip= mac="))
			(void)fprintf(spec, "%s%.*s", each == options->device ? "" : ",",
				      spec_argument_length(each), each);
	}
	if (folder != NULL)
		(void)fprintf(spec, ",memif=[%s/" LINK_SOCKET "],role=%s", folder,
			      server ? "server" : "client");
	if (options->port != NULL)
		(void)fprintf(spec, ",port=[%s]", options->port);
	write_address(spec, options, folder != NULL, server);
	if (bare)
		return;
	write_fault(spec, "loss", options->loss);
	write_fault(spec, "reorder", options->reorder);
	write_fault(spec, "duplicate", options->duplicate);
	write_fault(spec, "corrupt", options->corrupt);
	if (options->seed != NOT_GIVEN)
		(void)fprintf(spec, ",seed=%" PRIu64, options->seed);
	if (options->pcap != NULL)
		(void)fprintf(spec, ",pcap=[%s]", options->pcap);
}

int device_open(struct device *device, const struct options *options, const char *folder,
		bool server)
{
	unsigned int service_cores = find_argument(options, "progress=service") != NULL;

	if (cores_start_eal(options, service_cores,
			    server && (folder != NULL || device_is_local(options))) != 0)
		return -1;
	return device_attach(device, options, folder, server);
}

int device_attach(struct device *device, const struct options *options, const char *folder,
		  bool server)
{
	char *text = NULL;
	size_t length;
	FILE *spec;
	int error;

	spec = open_memstream(&text, &length);
	if (spec == NULL)
		return fail("out of memory");
	write_spec(spec, options, folder, server);
	error = fclose(spec) != 0 ? -ENOMEM : sluice_device_open(text, &device->handle);
	free(text);
	if (error != 0) {
		device->handle = NULL;
		return fail_to("open the device");
	}
	return sluice_pd_create(device->handle, &device->pd) != 0 ? fail_to("make a PD") : 0;
}

int device_wait_link(struct device *device, const struct options *options)
{
	double timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT_SECONDS;
	double deadline = seconds_now() + timeout;

	/* In steps, so that Ctrl-C is heard. */
	while (sluice_device_query(device->handle, &device->attr) == 0) {
		if (device->attr.link_up && options->mtu != NOT_GIVEN &&
		    options->mtu > device->attr.mtu)
			return fail("the port carries a RoCE MTU of %u at most: lower --mtu, or "
				    "raise the port's MTU",
				    device->attr.mtu);
		if (device->attr.link_up)
			return 0;
		if (stop_signal != 0)
			return fail("interrupted");
		if (seconds_now() > deadline)
			return fail("the link was still down after %g s (--timeout)", timeout);
		sluice_device_progress(device->handle, 0);
		usleep(2000);
	}
	return fail_to("query the device");
}

int device_detach(struct device *device)
{
	sluice_pd_destroy(device->pd);
	int error = sluice_device_close(device->handle);

	memset(device, 0, sizeof(*device));
	return error != 0 ? fail_to("close the device cleanly") : 0;
}

int device_close(struct device *device)
{
	int status = device_detach(device);

	sluice_eal_cleanup();
	return status;
}

int64_t device_retransmits(const struct device *device)
{
	uint64_t value;

	if (!(device->attr.capabilities & SLUICE_CAP_SOFTWARE) ||
	    sluice_device_counter(device->handle, "retransmitted_packets", &value) != 0)
		return -1;
	return (int64_t)value;
}

static int map_pages(struct region *region, size_t length)
{
	void *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return fail("no memory for %zu MiB of buffers: lower --size, --depth or --qps",
			    length >> 20);
	(void)madvise(pages, length, MADV_HUGEPAGE);
	region->bytes = pages;
	return 0;
}

static int make_region(struct region *region, const struct device *device, size_t length,
		       uint32_t access, bool only_dpdk)
{
	length = RTE_MAX(length, (size_t)1);
	if (length / getpagesize() > (size_t)sysconf(_SC_PHYS_PAGES) / 2)
		return fail("the buffers would take %zu MiB, over half of this machine's memory: "
			    "lower --size, --depth or --qps",
			    length >> 20);
	region->length = length;
	region->bytes =
		only_dpdk || rte_eal_has_hugepages()
			? rte_malloc_socket(NULL, length, PAGE_BYTES, device->attr.numa_node)
			: NULL;
	region->from_dpdk = region->bytes != NULL;
	if (!region->from_dpdk && only_dpdk)
		return fail(
			"no DPDK memory for %zu MiB of buffers: lower --size, --depth or --qps, "
			"or raise the EAL's -m",
			length >> 20);
	if (!region->from_dpdk && map_pages(region, length) != 0)
		return -1;
	/* Untouched pages would all be the kernel's one zero page, which is always in the cache. */
	memset(region->bytes, 0, length);
	if ((access != 0 || !only_dpdk) &&
	    sluice_mr_register(device->pd, region->bytes, length, access, &region->mr) != 0)
		return fail_to("register the buffers");
	return 0;
}

int region_create(struct region *region, const struct device *device, size_t length,
		  uint32_t access)
{
	return make_region(region, device, length, access, false);
}

int region_create_in_dpdk(struct region *region, const struct device *device, size_t length,
			  uint32_t access)
{
	return make_region(region, device, length, access, true);
}

void region_destroy(struct region *region)
{
	sluice_mr_deregister(region->mr);
	if (region->from_dpdk)
		rte_free(region->bytes);
	else if (region->bytes != NULL)
		munmap(region->bytes, region->length);
	if (region->path != NULL)
		unlink(region->path);
	free(region->path);
	memset(region, 0, sizeof(*region));
}

const char *link_folder_make(void)
{
	const char *parent = getenv("TMPDIR");

	if (link_folder[0] != '\0')
		return link_folder;
	/* A socket's path is short. */
	if (parent == NULL || parent[0] != '/' || strlen(parent) > FOLDER_BYTES - 32)
		parent = "/tmp";
	(void)snprintf(link_folder, sizeof(link_folder), "%s/sluice-bench-XXXXXX", parent);
	if (mkdtemp(link_folder) != NULL)
		return link_folder;
	note_failure("cannot make a folder in %s: %s; set TMPDIR", parent, strerror(errno));
	link_folder[0] = '\0';
	return NULL;
}

void link_folder_remove(void)
{
	char socket[FOLDER_BYTES + sizeof("/" LINK_SOCKET)];

	if (link_folder[0] == '\0')
		return;
	/* A server that was killed has left it. */
	(void)snprintf(socket, sizeof(socket), "%s/" LINK_SOCKET, link_folder);
	unlink(socket);
	rmdir(link_folder);
	link_folder[0] = '\0';
}
