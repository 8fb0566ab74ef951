/* SPDX-License-Identifier: BSD-3-Clause */
/* What the driver says to the firmware, and what it takes from the machine to do so. */
#include <rte_service.h>

#include "hca_bringup.h"
#include "hca_pages.h"
#include "hca_verbs.h"
#include "topics.h"

/* Takes the device down and up again as the PCI function with this ID, and returns the trace. */
static char *trace_of_bring_up(uint16_t pci_device_id)
{
	struct sluice_device *device;
	char *trace;
	size_t size;

	assert_ok(sluice_device_open("soft,progress=inline", &device));
	struct hca_core *hca = hca_core_of(device);

	hca_tear_down(hca);
	assert_int_equal(hca->firmware_page_count, 0);
	hca->bus->pci_device_id = pci_device_id;
	hca->events = (struct hca_eq){ 0 };
	hca->commands.trace = open_memstream(&trace, &size);
	assert_ok(hca_bring_up(hca));
	assert_ok(sluice_device_close(device));
	return trace;
}

static void only_a_physical_function_writes_the_ports_own_registers(void **state __rte_unused)
{
	static const char *const writes[] = { "ACCESS_REG in=080500000000000000007004",
					      "ACCESS_REG in=080500000000000000005006" };
	char *physical = trace_of_bring_up(0x1017);
	char *virtual = trace_of_bring_up(0x101e);

	for (size_t i = 0; i < COUNT_OF(writes); i++) {
		assert_non_null(strstr(physical, writes[i]));
		assert_null(strstr(virtual, writes[i]));
	}
	free(physical);
	free(virtual);
}

static void a_refusal_is_put_in_words(void **state __rte_unused)
{
	struct fixture f;

	fixture_open(&f, "");
	assert_refused(hca_release(hca_core_of(f.device), HW_CMD_DESTROY_QP, 0xabcde), EINVAL,
		       "refused DESTROY_QP: there is no such object (status 0x5, syndrome");
	fixture_close(&f);
}

static void pages_that_the_firmware_can_spare_are_taken_back(void **state __rte_unused)
{
	struct fixture f;

	fixture_open(&f, "");
	struct hca_core *hca = hca_core_of(f.device);
	uint32_t before = hca->firmware_page_count;

	hca_pages_serve(hca, 0, 300);
	assert_int_equal(hca->firmware_page_count, before + 300);
	hca_pages_serve(hca, 0, -200);
	assert_int_equal(hca->firmware_page_count, before + 100);
	fixture_close(&f);
}

static void link_events_end_with_the_true_state(void **state __rte_unused)
{
	uint8_t in[HW_SIZE(access_register_in) + HW_SIZE(paos_reg)] = { 0 };
	uint8_t *paos = HW_AT(access_register_in, in, register_data);
	uint8_t out[sizeof(in)];
	struct sluice_event event;
	struct fixture f;

	fixture_open(&f, "");
	HW_SET(access_register_in, in, register_id, HW_PORT_REG_PAOS);
	HW_SET(paos_reg, paos, local_port, 1);
	HW_SET(paos_reg, paos, ase, 1);
	for (int flap = 0; flap < 3; flap++) {
		HW_SET(paos_reg, paos, admin_status, flap == 1 ? HW_PORT_UP : HW_PORT_DOWN);
		assert_ok(hca_command(hca_core_of(f.device), HW_CMD_ACCESS_REG, in, sizeof(in), out,
				      sizeof(out)));
	}
	await_event(&f, SLUICE_EVENT_LINK_UP);
	await_event(&f, SLUICE_EVENT_LINK_DOWN);
	assert_int_equal(sluice_event_poll(f.device, &event), 0);
	assert_ok(sluice_device_query(f.device, &f.attr));
	assert_false(f.attr.link_up);
	fixture_close(&f);
}

static void service_progress_without_a_service_lcore_says_so(void **state __rte_unused)
{
	struct sluice_device *device;
	uint32_t lcore;

	assert_int_equal(rte_service_lcore_list(&lcore, 1), 1);
	assert_ok(rte_service_lcore_del(lcore));
	assert_refused(sluice_device_open("soft,progress=service", &device), ENODEV,
		       "service lcore");
	assert_ok(rte_service_lcore_add(lcore));
}

int test_bringup(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_physical_function_writes_the_ports_own_registers),
		cmocka_unit_test(a_refusal_is_put_in_words),
		cmocka_unit_test(pages_that_the_firmware_can_spare_are_taken_back),
		cmocka_unit_test(link_events_end_with_the_true_state),
		cmocka_unit_test(service_progress_without_a_service_lcore_says_so),
	};

	return cmocka_run_group_tests_name("bringup", tests, NULL, NULL);
}
