/* SPDX-License-Identifier: BSD-3-Clause */
#include "describe.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#define VALUE_COLUMN 32

static const struct {
	uint64_t bit;
	const char *name;
} capabilities[] = {
	{ SLUICE_CAP_RC, "rc" },
	{ SLUICE_CAP_ATOMIC, "atomic" },
	{ SLUICE_CAP_TIMESTAMP, "timestamp" },
	{ SLUICE_CAP_IPV4, "ipv4" },
	{ SLUICE_CAP_IPV6, "ipv6" },
	{ SLUICE_CAP_MULTICAST, "multicast" },
	{ SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK, "block_multicast_loopback" },
	{ SLUICE_CAP_RSS, "rss" },
	{ SLUICE_CAP_TSS, "tss" },
	{ SLUICE_CAP_SOFTWARE, "software" },
	{ SLUICE_CAP_INLINE_PROGRESS, "inline_progress" },
	{ SLUICE_CAP_CROSS_CHANNEL, "cross_channel" },
	{ SLUICE_CAP_FLUSH_VISIBILITY, "flush_visibility" },
	{ SLUICE_CAP_FLUSH_PERSISTENCE, "flush_persistence" },
	{ SLUICE_CAP_ATOMIC_WRITE, "atomic_write" },
	{ SLUICE_CAP_UD, "ud" },
	{ SLUICE_CAP_UC, "uc" },
	{ SLUICE_CAP_SRQ, "srq" },
	{ SLUICE_CAP_XRC, "xrc" },
	{ SLUICE_CAP_DC, "dc" },
	{ SLUICE_CAP_DC_ATOMIC, "dc_atomic" },
	{ SLUICE_CAP_INLINE_RECEIVE, "inline_receive" },
	{ SLUICE_CAP_FAST_REGISTRATION, "fast_registration" },
	{ SLUICE_CAP_WINDOWS, "windows" },
	{ SLUICE_CAP_RELAXED_ORDERING, "relaxed_ordering" },
};

void describe_text(json_object *parent, const char *key, const char *text)
{
	json_object_object_add(parent, key, json_object_new_string(text));
}

static void add_number(json_object *parent, const char *key, uint64_t value)
{
	json_object_object_add(parent, key, json_object_new_uint64(value));
}

#define ADD_FIELD(parent, attr, field) add_number(parent, #field, (attr)->field)

static json_object *add(json_object *parent, const char *key, json_object *child)
{
	json_object_object_add(parent, key, child);
	return child;
}

static void add_capabilities(json_object *list, uint64_t bits)
{
	char unknown[32];

	for (size_t i = 0; i < RTE_DIM(capabilities); i++) {
		if (bits & capabilities[i].bit)
			json_object_array_add(list, json_object_new_string(capabilities[i].name));
		bits &= ~capabilities[i].bit;
	}
	/* The library may be newer than this program. */
	for (; bits != 0; bits &= bits - 1) {
		(void)snprintf(unknown, sizeof(unknown), "bit_%d", __builtin_ctzll(bits));
		json_object_array_add(list, json_object_new_string(unknown));
	}
}

static void add_limits(json_object *limits, const struct sluice_device_attr *attr)
{
	ADD_FIELD(limits, attr, max_message_bytes);
	ADD_FIELD(limits, attr, max_pds);
	ADD_FIELD(limits, attr, max_mrs);
	ADD_FIELD(limits, attr, max_cqs);
	ADD_FIELD(limits, attr, max_qps);
	ADD_FIELD(limits, attr, max_cq_depth);
	ADD_FIELD(limits, attr, max_send_depth);
	ADD_FIELD(limits, attr, max_recv_depth);
	ADD_FIELD(limits, attr, max_send_sges);
	ADD_FIELD(limits, attr, max_recv_sges);
	ADD_FIELD(limits, attr, max_inline_bytes);
	ADD_FIELD(limits, attr, max_initiator_depth);
	ADD_FIELD(limits, attr, max_responder_depth);
	ADD_FIELD(limits, attr, max_multicast_groups);
	ADD_FIELD(limits, attr, max_multicast_members);
	ADD_FIELD(limits, attr, max_rss_table_size);
	ADD_FIELD(limits, attr, max_srqs);
	ADD_FIELD(limits, attr, max_srq_depth);
	ADD_FIELD(limits, attr, max_srq_sges);
	ADD_FIELD(limits, attr, max_xrcds);
	ADD_FIELD(limits, attr, max_fast_pages);
	ADD_FIELD(limits, attr, max_window_bytes);
	ADD_FIELD(limits, attr, max_dc_initiator_depth);
	ADD_FIELD(limits, attr, max_dc_responder_depth);
	ADD_FIELD(limits, attr, max_inline_receive_bytes);
}

static void add_port(json_object *port, struct sluice_device *device,
		     const struct sluice_device_attr *attr)
{
	char text[SLUICE_GID_TEXT_BYTES];
	json_object *addresses;
	struct sluice_gid gid;

	(void)snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", attr->mac[0],
		       attr->mac[1], attr->mac[2], attr->mac[3], attr->mac[4], attr->mac[5]);
	describe_text(port, "mac", text);
	describe_text(port, "link", attr->link_up ? "up" : "down");
	ADD_FIELD(port, attr, mtu);
	ADD_FIELD(port, attr, max_addresses);
	addresses = add(port, "addresses", json_object_new_array());
	for (unsigned int index = 0; index < attr->max_addresses; index++) {
		if (sluice_address_gid(device, index, &gid) == 0)
			json_object_array_add(
				addresses, json_object_new_string(sluice_gid_format(&gid, text)));
	}
}

static int add_counters(json_object *parent, struct sluice_device *device)
{
	struct sluice_counter counters[256];
	int count = sluice_device_counters(device, counters, RTE_DIM(counters));

	for (int i = 0; i < RTE_MIN(count, (int)RTE_DIM(counters)); i++)
		add_number(parent, counters[i].name, counters[i].value);
	return RTE_MIN(count, 0);
}

int describe_device(struct sluice_device *device, json_object *description)
{
	struct sluice_device_attr attr = { 0 };
	int error = sluice_device_query(device, &attr);

	if (error != 0)
		return error;
	if (attr.valid & SLUICE_DEVICE_ATTR_IDENTITY) {
		describe_text(description, "name", attr.name);
		describe_text(description, "model", attr.model);
		describe_text(description, "firmware", attr.firmware);
		add(description, "numa_node", json_object_new_int(attr.numa_node));
		ADD_FIELD(description, &attr, shares);
	}
	add_capabilities(add(description, "capabilities", json_object_new_array()),
			 attr.capabilities);
	if (attr.valid & SLUICE_DEVICE_ATTR_PORT)
		add_port(add(description, "port", json_object_new_object()), device, &attr);
	if (attr.valid & SLUICE_DEVICE_ATTR_LIMITS)
		add_limits(add(description, "limits", json_object_new_object()), &attr);
	if (attr.valid & SLUICE_DEVICE_ATTR_CLOCK) {
		json_object *clock = add(description, "clock", json_object_new_object());

		ADD_FIELD(clock, &attr, core_clock_khz);
		add_number(clock, "timestamp_bits", __builtin_popcountll(attr.timestamp_mask));
	}
	error = add_counters(add(description, "counters", json_object_new_object()), device);
	return error != 0 ? error : describe_link(device, description);
}

static void print_field(FILE *stream, int indent, const char *key, json_object *value)
{
	(void)fprintf(stream, "%*s%-*s", indent, "", VALUE_COLUMN - indent, key);
	if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			(void)fprintf(stream, " %s",
				      json_object_get_string(json_object_array_get_idx(value, i)));
	} else {
		(void)fprintf(stream, " %s", json_object_get_string(value));
	}
	(void)fputc('\n', stream);
}

void print_description(FILE *stream, json_object *description)
{
	json_object_iter field, inner;

	json_object_object_foreachC (description, field) {
		if (!json_object_is_type(field.val, json_type_object)) {
			print_field(stream, 0, field.key, field.val);
			continue;
		}
		(void)fprintf(stream, "%s\n", field.key);
		json_object_object_foreachC (field.val, inner)
			print_field(stream, 2, inner.key, inner.val);
	}
}

void print_json_line(FILE *stream, json_object *object)
{
	(void)fprintf(stream, "%s\n",
		      json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
}
