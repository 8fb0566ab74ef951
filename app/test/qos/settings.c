/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting and reading the port's quality of service, by the API and by device arguments. */
#include "hca_qos.h"
#include "qos_topics.h"

#define ALL_PARTS 0x3f
#define VENDOR SLUICE_TC_VENDOR

void *first_share(struct sluice_device *device)
{
	return hca_core_of(device)->shares[0].uar.context;
}

static struct sluice_qos read_qos(struct sluice_device *device)
{
	struct sluice_qos qos;

	assert_ok(sluice_qos_query(device, &qos));
	return qos;
}

static void what_is_set_reads_back_and_the_rest_stays(void **state)
{
	static const uint8_t bandwidths[][SLUICE_PRIORITIES] = {
		{ 30, 70 },
		{ 0 },
		{ 0, 0, 100 },
		{ 1, 0, VENDOR, 99 },
		{ VENDOR, VENDOR, VENDOR, VENDOR, VENDOR, VENDOR, VENDOR, VENDOR },
	};
	struct fixture f;

	(void)state;
	fixture_open(&f, "");
	struct sluice_qos expected = read_qos(f.device), got;

	assert_int_equal(expected.mask, ALL_PARTS);
	assert_int_equal(expected.pause | expected.pfc | expected.trust, 0);
	assert_int_equal(expected.dscp_priority[26], 3);
	assert_ok(sluice_qos_set(f.device, &expected));
	for (unsigned int round = 0; round < COUNT_OF(bandwidths); round++) {
		expected.pause = round % 2 ? round : 0;
		expected.pfc = round % 2 ? 0 : 0x81 >> round;
		expected.trust = round % 2;
		expected.ecn_rp = 1 << round;
		expected.ecn_np = 0xf0 >> round;
		for (unsigned int i = 0; i < SLUICE_DSCPS; i += round + 1)
			expected.dscp_priority[i] = expected.prio_tc[i % 8] = (i + round) % 8;
		memcpy(expected.tc_bw, bandwidths[round], sizeof(expected.tc_bw));
		assert_ok(sluice_qos_set(f.device, &expected));
		assert_ok(SET_QOS(f.device, .mask = 0));
		got = read_qos(f.device);
		assert_memory_equal(&got, &expected, sizeof(got));
	}
	fixture_close(&f);
}

static void only_a_change_of_pfc_toggles_the_link(void **state)
{
	struct sluice_link link;
	struct fixture f;

	(void)state;
	fixture_open(&f, "pause=on");
	for (int i = 0; i < 2; i++) {
		assert_ok(SET_QOS(f.device, .mask = SLUICE_QOS_PFC, .pfc = 8));
		assert_int_equal(link_counter(f.device, "link_down_events_phy"), 1);
	}
	assert_int_equal(read_qos(f.device).pause, 0);
	assert_ok(sluice_link_query(f.device, &link));
	assert_true(link.is_up);
	fixture_close(&f);
}

static void a_bad_value_changes_nothing(void **state)
{
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_SERVICE_LEVEL,
					   .service_level = 8 };
	struct sluice_ah_attr path = { .service_level = 8 };
	struct sluice_endpoint self;
	struct sluice_ah *ah;
	struct fixture f;

	(void)state;
	fixture_open(&f, "pfc=3");
	struct sluice_qos before = read_qos(f.device), after;

#define REFUSED(error, words, parts, ...) \
	assert_refused(SET_QOS(f.device, .mask = SLUICE_QOS_ECN | (parts), __VA_ARGS__), error, \
		       words)
	REFUSED(EOPNOTSUPP, "mask", 1 << 6, .pfc = 0);
	REFUSED(EOPNOTSUPP, "pause", SLUICE_QOS_PAUSE, .pause = 4);
	REFUSED(EINVAL, "turn PFC off", SLUICE_QOS_PAUSE, .pause = SLUICE_PAUSE_RX);
	REFUSED(EINVAL, "exclude", SLUICE_QOS_PAUSE | SLUICE_QOS_PFC, .pause = 1, .pfc = 1);
	REFUSED(EINVAL, "trust", SLUICE_QOS_TRUST, .trust = 2);
	REFUSED(EINVAL, "dscp_priority[63]", SLUICE_QOS_DSCP_MAP, .dscp_priority[63] = 8);
	REFUSED(EINVAL, "prio_tc[7]", SLUICE_QOS_ETS, .prio_tc[7] = 8);
	REFUSED(EINVAL, "add up to 99", SLUICE_QOS_ETS, .tc_bw[1] = 99);
	HW_SET(cmd_hca_cap, hca_core_of(f.device)->caps.general, max_tc, 4);
	REFUSED(EINVAL, "4 traffic classes", SLUICE_QOS_ETS, .prio_tc[0] = 4);
	HW_SET(cmd_hca_cap, hca_core_of(f.device)->caps.general, max_tc, 0);
	assert_refused(sluice_dcqcn_set(f.device, "rp_g", 10), ENOENT, "rp_g");
	assert_refused(sluice_dcqcn_set(f.device, "rp_gd", 12), EINVAL, "10 to 11");
	after = read_qos(f.device);
	assert_memory_equal(&before, &after, sizeof(after));

	end_create(&f, &f.a, NULL, NULL);
	assert_ok(sluice_qp_endpoint(f.a.qp, &self));
	assert_refused(sluice_qp_connect(f.a.qp, &self, &params), EINVAL, "service_level");
	path.gid = self.gid;
	memcpy(path.mac, self.mac, sizeof(path.mac));
	assert_refused(sluice_ah_create(f.pd, &path, &ah), EINVAL, "service_level");
	fixture_close(&f);
}

static void a_bad_argument_is_named(void **state)
{
	static const char *const bad[] = {
		"pfc=8",
		"pfc=[3,]",
		"pfc=3x",
		"pfc=-1",
		"ecn_rp=some",
		"pause=both",
		"trust=vlan",
		"dscp_map=26",
		"dscp_map=64:1",
		"dscp_map=[1:2,3:]",
		"prio_tc=0:8",
		"tc_bw=0:101",
		"tc_bw=0:50",
		"dcqcn=rp_gd",
		"dcqcn=[rp_gd:11,]",
		"service_level=8",
		"traffic_class=256",
	};
	struct sluice_device *device;
	char key[32];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		(void)snprintf(key, sizeof(key), "%.*s", (int)strcspn(bad[i], "="), bad[i]);
		assert_refused(sluice_device_open(fixture_spec(bad[i]), &device), EINVAL, key);
	}
	assert_refused(sluice_device_open(fixture_spec("dcqcn=np_cnp_dscp:64"), &device), EINVAL,
		       "0 to 63");
	assert_refused(sluice_device_open(fixture_spec("pfc=all,pause=on"), &device), EINVAL,
		       "exclude");
}

#define WITHOUT(f, field, call) \
	do { \
		HW_SET(cmd_hca_cap, hca_core_of((f).device)->caps.general, field, 0); \
		assert_refused(call, EOPNOTSUPP, #field); \
		HW_SET(cmd_hca_cap, hca_core_of((f).device)->caps.general, field, 1); \
	} while (0)

static void what_the_function_lacks_is_refused_by_name(void **state)
{
	struct fixture f;

	(void)state;
	fixture_open(&f, "");
	for (uint32_t part = 1; part < ALL_PARTS; part *= 2) {
		WITHOUT(f, vport_group_manager, SET_QOS(f.device, .mask = part));
		assert_contains(sluice_last_error(), "virtual function");
	}
	WITHOUT(f, vport_group_manager, sluice_dcqcn_set(f.device, "rp_gd", 10));
	WITHOUT(f, cc_modify_allowed, sluice_dcqcn_set(f.device, "rp_gd", 10));
	WITHOUT(f, qos, SET_QOS(f.device, .mask = SLUICE_QOS_PFC));
	WITHOUT(f, qcam_reg, SET_QOS(f.device, .mask = SLUICE_QOS_TRUST));
	WITHOUT(f, qcam_reg, SET_QOS(f.device, .mask = SLUICE_QOS_DSCP_MAP));
	WITHOUT(f, ets, SET_QOS(f.device, .mask = SLUICE_QOS_ETS));
	WITHOUT(f, cc_modify_allowed, SET_QOS(f.device, .mask = ALL_PARTS, .pfc = 1));
	assert_int_equal(read_qos(f.device).pfc, 0);
	fixture_close(&f);
}

/* A guest's driver need not check what ours does. */
static void the_firmware_refuses_what_it_cannot_do(void **state)
{
	uint8_t pfcc[HW_SIZE(pfcc_reg)] = { 0 }, qpts[HW_SIZE(qpts_reg)] = { 0 };
	uint8_t qpdpm[HW_SIZE(qpdpm_reg)] = { 0 }, qetcr[HW_SIZE(qetc_reg)] = { 0 };
	struct fixture f;

	(void)state;
	fixture_open(&f, "pfc=3");
	struct sluice_qos before = read_qos(f.device), after;

#define WRITE_REFUSED(id, data) \
	assert_refused(hca_register_write(hca_core_of(f.device), HW_PORT_REG_##id, data, \
					  sizeof(data), #id), \
		       EIO, #id)
	HW_SET(pfcc_reg, pfcc, pprx, 1);
	WRITE_REFUSED(PFCC, pfcc);
	HW_SET(qpts_reg, qpts, trust_state, 3);
	WRITE_REFUSED(QPTS, qpts);
	HW_QPDPM_FLAGS(qpdpm, 20) = HW_QPDPM_FLAGS(qpdpm, 21) = HW_QPDPM_TAKE;
	HW_QPDPM_PRIORITY(qpdpm, 21) = 8;
	WRITE_REFUSED(QPDPM, qpdpm);
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, 0), g, 1);
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, 0), group, 8);
	WRITE_REFUSED(QETCR, qetcr);
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, 0), group, 1);
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, 1), r, 1);
	HW_SET(ets_tcn_config_reg, HW_QETCR_CLASS(qetcr, 1), max_bw_units, 3);
	WRITE_REFUSED(QETCR, qetcr);
	assert_int_equal(hca_dcqcn_set(f.device, HW_DCQCN_rp_dce_tcp_rtt, 0), -EINVAL);
	after = read_qos(f.device);
	assert_memory_equal(&before, &after, sizeof(after));
	fixture_close(&f);
}

int test_settings(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_set_reads_back_and_the_rest_stays),
		cmocka_unit_test(only_a_change_of_pfc_toggles_the_link),
		cmocka_unit_test(a_bad_value_changes_nothing),
		cmocka_unit_test(a_bad_argument_is_named),
		cmocka_unit_test(what_the_function_lacks_is_refused_by_name),
		cmocka_unit_test(the_firmware_refuses_what_it_cannot_do),
	};

	return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
