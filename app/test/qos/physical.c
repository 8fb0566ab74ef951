/* SPDX-License-Identifier: BSD-3-Clause */
/* What only a card has. A stand-in answers for its registers, and does not use our layouts. */
#include "hca_qos.h"
#include "qos_topics.h"

#define MODULE 5

static struct {
	uint32_t fec_modes;
	uint8_t status;
	uint8_t eeprom[256];
	bool keeps_counters;
} card;

__typeof__(hca_register_read) __real_hca_register_read, __wrap_hca_register_read;

int __wrap_hca_register_read(struct hca_core *core, enum hw_port_register id, uint8_t *data,
			     size_t bytes)
{
	switch ((int)id) {
	case 0x507f:
		data[8 + 11] = 0x08; /* it has PPLM */
		data[40 + 15] = 1;   /* and the statistical counters */
		return 1;
	case 0x5023:
		hw_store_be32(data + 12, card.fec_modes);
		return 1;
	case 0x5002:
		hw_store_be32(data + 4, 0x01000000 | MODULE);
		return 1;
	case 0x9014:
		assert_true(data[1] == MODULE && data[4] == 0x50);
		data[3] = card.status;
		memcpy(data + 16, card.eeprom + data[7], data[11]);
		return 1;
	case 0x5008:
		if (card.keeps_counters)
			return 0;
		if (data[3] != 0x16)
			break;
		hw_store_be64(data + 8 + 24, UINT64_C(7) << 32);
		return 1;
	default:
		break;
	}
	return __real_hca_register_read(core, id, data, bytes);
}

static struct sluice_link read_link(const struct fixture *f)
{
	struct sluice_link link;

	assert_ok(sluice_link_query(f->device, &link));
	return link;
}

static void open_card(struct fixture *f)
{
	memset(&card, 0, sizeof(card));
	fixture_open(f, "");
	HW_SET(cmd_hca_cap, hca_core_of(f->device)->caps.general, pcam_reg, 1);
}

static void fec_and_the_module_are_decoded(void **state)
{
	static const struct {
		uint8_t type, vendor, part, fec_bit, fec;
	} cases[] = { { 0x03, 20, 40, 1, SLUICE_FEC_BASER },
		      { 0x11, 148, 168, 2, SLUICE_FEC_RS },
		      { 0x18, 129, 148, 7, SLUICE_FEC_RS },
		      { 0x0d, 148, 168, 0, SLUICE_FEC_OFF } };
	struct fixture f;

	(void)state;
	open_card(&f);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		memset(card.eeprom, ' ', sizeof(card.eeprom));
		card.eeprom[0] = cases[i].type;
		memcpy(card.eeprom + cases[i].vendor, "A \033b", 4);
		memset(card.eeprom + cases[i].part, 'p', 17);
		card.fec_modes = 1U << cases[i].fec_bit;
		struct sluice_link link = read_link(&f);

		assert_int_equal(link.fec, cases[i].fec);
		assert_int_equal(link.module, SLUICE_MODULE_PRESENT);
		assert_int_equal(link.module_type, cases[i].type);
		assert_string_equal(link.module_vendor, "A ?b");
		assert_string_equal(link.module_part, "pppppppppppppppp");
	}
	card.status = 3;
	assert_int_equal(read_link(&f).module, SLUICE_MODULE_ABSENT);
	assert_string_equal(read_link(&f).module_vendor, "");
	card.status = 9;
	assert_int_equal(read_link(&f).module, SLUICE_MODULE_UNREADABLE);
	fixture_close(&f);
}

static void counters_that_are_refused_are_left_out(void **state)
{
	struct fixture f;

	(void)state;
	open_card(&f);
	assert_int_equal(link_counter(f.device, "rx_corrected_bits_phy"), UINT64_C(7) << 32);
	card.keeps_counters = true;
	assert_int_equal(sluice_link_counters(f.device, NULL, 0), 4);
	card.keeps_counters = false;
	fixture_close(&f);
}

/* The bits of the last CREATE_MKEY in a trace: 1 for writes, and 2 for reads. */
static unsigned int relaxed_bits(FILE *trace)
{
	const size_t context = strlen("CREATE_MKEY in=") + 2 * (size_t)16;
	static char line[8192];
	unsigned int bits = UINT32_MAX;

	rewind(trace);
	while (fgets(line, sizeof(line), trace) != NULL) {
		if (strncmp(line, "CREATE_MKEY", strlen("CREATE_MKEY")) == 0)
			bits = (strchr("4567cdef", line[context + 0xd / 4]) != NULL) |
			       (strchr("4567cdef", line[context + 0x1d9 / 4]) != NULL) << 1;
	}
	return bits;
}

static void relaxed_ordering_needs_both_the_hint_and_the_capability(void **state)
{
	static uint8_t memory[64];
	struct sluice_mr *mr;
	struct fixture f;

	(void)state;
	fixture_open(&f, "");
	struct hca_core *core = hca_core_of(f.device);
	FILE *trace = tmpfile();

	assert_non_null(trace);
	assert_false(f.attr.capabilities & SLUICE_CAP_RELAXED_ORDERING);
	core->commands.trace = trace;
	for (unsigned int has = 0; has < 4; has++) {
		HW_SET(cmd_hca_cap, core->caps.general, relaxed_ordering_write, has);
		HW_SET(cmd_hca_cap, core->caps.general, relaxed_ordering_read, has >> 1);
		for (unsigned int hint = 0; hint < 2; hint++) {
			assert_ok(sluice_mr_register(f.pd, memory, sizeof(memory),
						     hint * SLUICE_ACCESS_RELAXED_ORDERING, &mr));
			assert_int_equal(relaxed_bits(trace), hint * has);
			assert_ok(sluice_mr_deregister(mr));
		}
	}
	core->commands.trace = NULL;
	assert_ok(fclose(trace));
	fixture_close(&f);
}

int test_physical(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fec_and_the_module_are_decoded),
		cmocka_unit_test(counters_that_are_refused_are_left_out),
		cmocka_unit_test(relaxed_ordering_needs_both_the_hint_and_the_capability),
	};

	return cmocka_run_group_tests_name("physical", tests, NULL, NULL);
}
