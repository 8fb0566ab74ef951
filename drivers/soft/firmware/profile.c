/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a profile, and merging a card's capabilities with the device's own. */
#include "profile.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "log.h"

enum { FULL, CONNECTX, FIRST_CARD };

struct field {
	const char *layout;
	const char *name;
	uint16_t offset;
	uint16_t bits;
};

static const struct field fields[] = {
#define LAYOUT(layout, bytes)
#define FIELD(layout, name, offset, bits) { #layout, #name, offset, bits },
#include "layouts.def"
#undef LAYOUT
#undef FIELD
};

#define RECEIVE_TABLES HW_BYTE_OFFSET(flow_table_nic_cap, flow_table_properties_nic_receive)

/* Where the layouts of capabilities lie. */
static const struct place {
	const char *layout;
	enum hw_cap_page page;
	uint32_t start;
} places[] = {
	{ "cmd_hca_cap", HW_CAP_GENERAL, 0 },
	{ "per_protocol_networking_offload_caps", HW_CAP_ETHERNET, 0 },
	{ "atomic_caps", HW_CAP_ATOMIC, 0 },
	{ "roce_cap", HW_CAP_ROCE, 0 },
	{ "flow_table_nic_cap", HW_CAP_FLOW_TABLE, 0 },
	{ "flow_table_prop_layout", HW_CAP_FLOW_TABLE, RECEIVE_TABLES },
	{ "flow_table_fields_supported", HW_CAP_FLOW_TABLE,
	  RECEIVE_TABLES + HW_BYTE_OFFSET(flow_table_prop_layout, ft_field_support) },
	{ "flow_table_fields_supported", HW_CAP_FLOW_TABLE,
	  RECEIVE_TABLES + HW_BYTE_OFFSET(flow_table_prop_layout, ft_field_bitmask_support) },
};

enum merge {
	LESSER,      /* a feature or a limit, as is every field that is not listed below */
	COMMON_BITS, /* a set of features */
	THE_CARDS,   /* what a card asks of its driver, which the device can always go along with */
	OURS,        /* how the device works, which it cannot change */
	OURS_OR_NONE, /* the same, but a card may leave it unsaid */
};

static const struct {
	const char *name;
	enum merge merge;
} merges[] = {
	{ "l3_type", COMMON_BITS },
	{ "roce_version", COMMON_BITS },
	{ "atomic_operations", COMMON_BITS },
	{ "atomic_size_qp", COMMON_BITS },
	{ "atomic_size_dc", COMMON_BITS },

	{ "port_type", THE_CARDS },
	{ "eswitch_manager", THE_CARDS },
	{ "wqe_inline_mode", THE_CARDS },
	{ "sq_ts_format", THE_CARDS },
	{ "rq_ts_format", THE_CARDS },
	{ "qp_ts_format", THE_CARDS },
	{ "umr_fence", THE_CARDS },
	{ "umr_modify_entity_size_disabled", THE_CARDS },
	{ "umr_modify_atomic_disabled", THE_CARDS },
	{ "umr_indirect_mkey_disabled", THE_CARDS },
	{ "local_ca_ack_delay", THE_CARDS },
	{ "sw_owner_id", THE_CARDS },
	{ "mkey_by_name", THE_CARDS },
	{ "roce_rw_supported", THE_CARDS },

	{ "num_ports", OURS },
	{ "cqe_version", OURS },
	{ "cqe_checksum_full", OURS },
	{ "uar_sz", OURS },
	{ "num_of_uars_per_page", OURS },
	{ "log_pg_sz", OURS },
	{ "log_bf_reg_size", OURS },
	{ "r_roce_dest_udp_port", OURS },
	{ "r_roce_min_src_udp_port", OURS },
	{ "r_roce_max_src_udp_port", OURS },
	{ "device_frequency_mhz", OURS_OR_NONE },
	{ "device_frequency_khz", OURS_OR_NONE },
};

static uint32_t merged(const char *name, uint32_t ours, uint32_t cards)
{
	enum merge merge = LESSER;

	for (size_t i = 0; i < RTE_DIM(merges); i++) {
		if (strcmp(merges[i].name, name) == 0)
			merge = merges[i].merge;
	}
	switch (merge) {
	case COMMON_BITS:
		return ours & cards;
	case THE_CARDS:
		return cards;
	case OURS:
		return ours;
	case OURS_OR_NONE:
		return cards != 0 ? ours : 0;
	default:
		return RTE_MIN(ours, cards);
	}
}

/* The wider ones hold other layouts. */
static bool is_capability(const struct place *place, const struct field *field)
{
	return field->bits <= 32 && strcmp(field->layout, place->layout) == 0;
}

static uint32_t take(struct soft_profile *profile, const struct place *place,
		     const struct field *field, uint32_t value)
{
	uint8_t *caps = profile->caps[place->page] + place->start;

	hw_field_set(caps, field->offset, field->bits,
		     merged(field->name, hw_field_get(caps, field->offset, field->bits), value));
	return hw_field_get(caps, field->offset, field->bits);
}

int64_t soft_profile_take(struct soft_profile *profile, const char *name, uint32_t value)
{
	int64_t result = -1;

	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++) {
		if (strcmp(field->name, name) != 0)
			continue;
		for (size_t i = 0; i < RTE_DIM(places); i++) {
			if (is_capability(&places[i], field))
				result = take(profile, &places[i], field, value);
		}
	}
	return result;
}

void soft_profile_take_page(struct soft_profile *profile, enum hw_cap_page page, const uint8_t *raw,
			    size_t length)
{
	uint8_t cards[SOFT_CAP_PAGE_BYTES] = { 0 };

	memcpy(cards, raw, RTE_MIN(length, sizeof(cards)));
	for (const struct place *place = places; place < places + RTE_DIM(places); place++) {
		for (const struct field *field = fields; field < fields + RTE_DIM(fields);
		     field++) {
			if (place->page == page && is_capability(place, field))
				take(profile, place, field,
				     hw_field_get(cards + place->start, field->offset,
						  field->bits));
		}
	}
}

static int take_argument(struct soft_profile *profile, const char *text)
{
	const size_t length = strcspn(text, ":");
	const char *digits = text + length + (text[length] == ':');
	char name[64], *end;
	unsigned long value = strtoul(digits, &end, 0);

	if (end == digits || *end != '\0' || value > UINT32_MAX || length >= sizeof(name))
		return FAIL(EINVAL, "cap=%s: give a name and a number, such as cap=xrc:0", text);
	memcpy(name, text, length);
	name[length] = '\0';
	int64_t result = soft_profile_take(profile, name, value);

	if (result < 0)
		return FAIL(EINVAL,
			    "cap=%s: the software HCA has no such capability: give its name in "
			    "Linux's mlx5_ifc.h, such as xrc",
			    text);
	if ((unsigned long)result != value)
		return FAIL(EINVAL,
			    "cap=%s: this profile cannot offer that, and would give %u: cap= can "
			    "only take features away",
			    text, (unsigned int)result);
	profile->is_strict = true;
	return 0;
}

int soft_profile_read(struct devargs *args, struct soft_profile *profile)
{
	uint32_t choice = FULL, limits_umr = 0;
	const char *text = devargs_text(args, "profile");
	bool is_report = text != NULL && strpbrk(text, "/.") != NULL;
	int error = 0;

	if (!is_report)
		devargs_choice(args, "profile", "full|connectx|" SOFT_CARD_NAMES, &choice);
	devargs_choice(args, "umr", "full|limited", &limits_umr);
	if (is_report) {
		error = soft_profile_load(text, profile);
	} else if (choice >= FIRST_CARD) {
		soft_profile_of_card(profile, choice - FIRST_CARD);
	} else {
		/* Linux reads the major number to tell the generations apart: 16 is ConnectX-5. */
		*profile = (struct soft_profile){ .firmware = { 16, 0, 1 },
						  .has_extensions = choice == FULL,
						  .boot_pages = 2,
						  .init_pages = 16 };
		soft_describe_caps(profile);
	}
	if (limits_umr)
		soft_profile_take(profile, "umr_modify_entity_size_disabled", 1);
	for (unsigned int i = 0; error == 0 && (text = devargs_nth_text(args, "cap", i)) != NULL;
	     i++)
		error = take_argument(profile, text);
	return error;
}
