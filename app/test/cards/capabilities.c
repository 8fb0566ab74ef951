/* SPDX-License-Identifier: BSD-3-Clause */
/* Without a capability the driver works, or refuses by name just the features that need it. */
#include <rte_string_fns.h>

#include "device/random.h"
#include "hca_verbs.h"
#include "topics.h"

#define ROUNDS 60
#define TEXT_BYTES 1024

static const struct option {
	const char *name;
	uint32_t off;
	bool is_enforced; /* the device refuses a driver that takes no notice of it */
} options[] = {
	{ "uc", 0, true },
	{ "ud", 0, true },
	{ "xrc", 0, true },
	{ "dct", 0, true },
	{ "log_max_srq", 0, true },
	{ "atomic", 0, true },
	{ "supported_atomic_req_8B_endianness_mode_1", 0, false },
	{ "atomic_size_qp", 0, false },
	{ "sctr_data_cqe", 0, true },
	{ "cd", 0, true },
	{ "cq_oi", 0, true },
	{ "cq_resize", 0, true },
	{ "max_qp_mcg", 0, true },
	{ "block_lb_mc", 0, true },
	{ "set_deth_sqpn", 0, false },
	{ "log_max_klm_list_size", 0, false },
	{ "imaicl", 0, false },
	{ "umr_modify_entity_size_disabled", 1, false },
	{ "umr_indirect_mkey_disabled", 1, false },
	{ "sw_r_roce_src_udp_port", 0, false },
	{ "device_frequency_khz", 0, false },
	{ "qp_ts_format", HW_CLOCKS_REAL_TIME, true },
	{ "sq_ts_format", HW_CLOCKS_REAL_TIME, true },
	{ "rq_ts_format", HW_CLOCKS_REAL_TIME, true },
	{ "max_qp_cnt", 0, true },
	{ "vport_counters", 0, true },
	{ "out_of_seq_cnt", 0, false },
	{ "retransmission_q_counters", 0, false },
	{ "eth_net_offloads", 0, true },
	{ "nic_flow_table", 0, true },
	{ "csum_cap", 0, false },
	{ "vlan_cap", 0, true },
	{ "max_lso_cap", 0, false },
	{ "wqe_inline_mode", 0, false },
	{ "self_lb_en_modifiable", 0, false },
	{ "log_max_rqt_size", 3, true },
	{ "ft_support", 0, true },
	{ "log_max_ft_size", 6, true },
	{ "max_ft_level", 2, true },
	{ "nic_rx_multi_path_tirs", 0, true },
	{ "outer_dmac", 0, true },
	{ "outer_ether_type", 0, true },
	{ "outer_ip_protocol", 0, true },
	{ "outer_first_vid", 0, true },
	{ "outer_frag", 0, true },
};

static void open_with(struct fixture *f, const char *arguments)
{
	fixture_open(f, arguments);
	assert_ok(sluice_cq_create(f->device, NULL, &f->a.cq));
}

/* `missing` has the capabilities that are off, each between spaces. */
static void check_feature(struct fixture *f, const struct feature *feature, const char *missing)
{
	int error = feature->use(f);
	bool is_named = feature->refusal != NULL && strstr(sluice_last_error(), feature->refusal);
	bool is_lacking = false;

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		char word[64];

		(void)snprintf(word, sizeof(word), " %s ", options[i].name);
		if (strstr(missing, word) == NULL || strstr(feature->needs, word) == NULL)
			continue;
		is_lacking = true;
		is_named |= strlen(word) > sizeof(" xrc ") &&
			    strstr(sluice_last_error(), options[i].name) != NULL;
	}
	if (is_lacking ? error != -EOPNOTSUPP || !is_named : error != 0)
		fail_msg("without%s: %s gave %d, \"%s\"", missing, feature->name, error,
			 error != 0 ? sluice_last_error() : "");
}

static void check_features(const char *arguments, const char *missing)
{
	struct fixture f;

	open_with(&f, arguments);
	for (size_t i = 0; i < feature_count; i++)
		check_feature(&f, &features[i], missing);
	fixture_close(&f);
}

static void turn_off(const struct option *option, char *arguments, char *missing)
{
	size_t length = strlen(arguments);

	(void)snprintf(arguments + length, TEXT_BYTES - length, ",cap=%s:%u", option->name,
		       option->off);
	strlcat(missing, option->name, TEXT_BYTES);
	strlcat(missing, " ", TEXT_BYTES);
}

static void each_card_has_the_features_that_its_capabilities_give(void **state __rte_unused)
{
	check_features("profile=cx4", " dct imaicl device_frequency_khz self_lb_en_modifiable "
				      "nic_rx_multi_path_tirs ");
	check_features("profile=cx5", " ");
	check_features("profile=cx6dx", " ");
	check_features("profile=cx7", " ");
	check_features("profile=cx5-vf", " ");
}

static void each_capability_can_be_missing(void **state __rte_unused)
{
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		char arguments[TEXT_BYTES] = "profile=connectx", missing[TEXT_BYTES] = " ";

		turn_off(&options[i], arguments, missing);
		check_features(arguments, missing);
	}
}

static void capabilities_can_be_missing_at_random(void **state __rte_unused)
{
	struct random random = random_stream(1);

	print_message("SLUICE_TEST_SEED=%u\n", test_seed());
	for (uint32_t round = 0; round < ROUNDS * test_length(); round++) {
		char arguments[TEXT_BYTES] = "profile=connectx", missing[TEXT_BYTES] = " ";

		/* With more, there would hardly ever be Ethernet queues. */
		for (int count = 2 + random_below(&random, 12); count > 0; count--)
			turn_off(&options[random_below(&random, COUNT_OF(options))], arguments,
				 missing);
		check_features(arguments, missing);
	}
}

/* Without this, the tests above would pass on a device that took anything. */
static void the_device_refuses_a_driver_that_ignores_a_capability(void **state __rte_unused)
{
	struct fixture whole, f;

	fixture_open(&whole, "profile=connectx");
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		char arguments[TEXT_BYTES] = "profile=connectx", missing[TEXT_BYTES] = " ";
		bool has_refused = false;

		if (!options[i].is_enforced)
			continue;
		turn_off(&options[i], arguments, missing);
		open_with(&f, arguments);
		hca_core_of(f.device)->caps = hca_core_of(whole.device)->caps;
		hca_describe_device(f.device);
		for (size_t j = 0; j < feature_count && !has_refused; j++)
			has_refused = features[j].use(&f) != 0;
		if (!has_refused)
			fail_msg("the device took everything without%s", missing);
		assert_contains(sluice_last_error(), "soft refused ");
		fixture_close(&f);
	}
	fixture_close(&whole);
}

static void l3_type_says_which_versions_of_ip_there_are(void **state __rte_unused)
{
	const uint64_t both = SLUICE_CAP_IPV4 | SLUICE_CAP_IPV6;
	struct fixture f;

	/* The values are those of MLX5_ROCE_L3_TYPE_IPV4_CAP and MLX5_ROCE_L3_TYPE_IPV6_CAP. */
	fixture_open(&f, "cap=l3_type:2,ip=192.0.2.1");
	assert_int_equal(f.attr.capabilities & both, SLUICE_CAP_IPV4);
	fixture_close(&f);
	fixture_open(&f, "cap=l3_type:4");
	assert_int_equal(f.attr.capabilities & both, SLUICE_CAP_IPV6);
	fixture_close(&f);
}

static void a_bad_capability_is_refused(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{ "cap=xrc", "a name and a number" },
		{ "cap=xrc:no", "a name and a number" },
		{ "cap=xrc:-1", "a name and a number" },
		{ "cap=colour:0", "no such capability" },
		{ "cap=pd:0", "no such capability" },
		{ "cap=pg:1", "only take features away" },
		{ "cap=umr_fence:4", "only take features away" },
		{ "profile=cx4,cap=dct:1", "only take features away" },
		{ "profile=cx3", "cx5-vf" },
	};
	struct sluice_device *device;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(sluice_device_open(fixture_spec(cases[i][0]), &device), EINVAL,
			       cases[i][1]);
	assert_refused(sluice_device_open(fixture_spec("cap=roce:0"), &device), ENOTSUP,
		       "RoCE turned off");
	assert_refused(sluice_device_open(fixture_spec("cap=port_type:0"), &device), ENOTSUP,
		       "InfiniBand");
}

int test_capabilities(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_card_has_the_features_that_its_capabilities_give),
		cmocka_unit_test(each_capability_can_be_missing),
		cmocka_unit_test(capabilities_can_be_missing_at_random),
		cmocka_unit_test(the_device_refuses_a_driver_that_ignores_a_capability),
		cmocka_unit_test(l3_type_says_which_versions_of_ip_there_are),
		cmocka_unit_test(a_bad_capability_is_refused),
	};

	return cmocka_run_group_tests_name("capabilities", tests, NULL, NULL);
}
