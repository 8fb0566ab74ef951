/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device passes itself off as: its capabilities, its PCI identity and its habits. */
#ifndef SLUICE_SOFT_PROFILE_H
#define SLUICE_SOFT_PROFILE_H

#include <stdbool.h>

#include "devargs.h"
#include "hw_cmd.h"

#define SOFT_CAP_PAGES 8
#define SOFT_CAP_PAGE_BYTES 4096
#define SOFT_MOST_COMMAND_KINDS 256

/* What stays the same in a command from run to run, unlike its addresses and numbers. */
struct soft_command_kind {
	uint16_t opcode;
	uint16_t modifier;
	uint32_t subject; /* the register, the transport, the kind of key or the vport's settings */
};

/* The kinds of command that the card refused each time, and its first answer to each. */
struct soft_refusals {
	uint32_t count;
	struct soft_refusal {
		struct soft_command_kind kind;
		uint32_t syndrome;
		uint32_t line;
		uint8_t status;
	} each[SOFT_MOST_COMMAND_KINDS];
};

struct soft_profile {
	uint16_t pci_device_id;  /* or 0, if it imitates no particular card */
	uint16_t firmware[3];    /* major, minor, subminor */
	uint8_t min_inline_mode; /* of the vport */
	bool has_extensions;
	bool is_strict;      /* see strict.c */
	uint32_t boot_pages; /* that it asks for first */
	uint32_t init_pages; /* and then before INIT_HCA */
	uint32_t reset_ms;   /* for the first half of this, every register reads as all ones */
	uint32_t link_ms;
	/* The most that QUERY_HCA_CAP offers, by enum hw_cap_page. */
	uint8_t caps[SOFT_CAP_PAGES][SOFT_CAP_PAGE_BYTES];
	struct soft_refusals refusals;
};

#define SOFT_CAP(profile, field) HW_GET(cmd_hca_cap, (profile)->caps[HW_CAP_GENERAL], field)

/* Reads the device arguments profile=, umr= and cap=. */
int soft_profile_read(struct devargs *args, struct soft_profile *profile);

/* Makes it a strict card with this ID, a ConnectX-5's habits and all that the device can do. */
void soft_profile_begin(struct soft_profile *profile, uint16_t pci_device_id);
/*
 * Narrows a page to what a card has answered. The device never offers more than it can do, and
 * profile.c says how each field is merged. Bytes beyond `length` count as zero.
 */
void soft_profile_take_page(struct soft_profile *profile, enum hw_cap_page page, const uint8_t *raw,
			    size_t length);
/* The same for one field, by Linux's name. Returns what it has become, or -1 if there is none. */
int64_t soft_profile_take(struct soft_profile *profile, const char *name, uint32_t value);

/* caps.c: fills zeroed pages with all that the device can do. */
void soft_describe_caps(struct soft_profile *profile);

/* cards.c */
#define SOFT_CARD_NAMES "cx4|cx5|cx6dx|cx7|cx5-vf"
/* By its position among those names. */
void soft_profile_of_card(struct soft_profile *profile, unsigned int card);

/* report.c: the card on which "sluice-info --selftest" wrote this file. */
int soft_profile_load(const char *path, struct soft_profile *profile);
/* NULL unless the card refused this kind of command. */
const struct soft_refusal *soft_find_refusal(const struct soft_refusals *refusals,
					     const uint8_t *in, size_t length);

#endif
