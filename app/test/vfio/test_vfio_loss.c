/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that dies in use. Whoever runs this ends $SLUICE_TEST_DEVICE when it says "ready". */
#include "fixture.h"

static void a_lost_device_gives_an_event_and_errors(void **state)
{
	struct sluice_completion completion;
	struct fixture f;
	struct sluice_pd *pd;

	(void)state;
	fixture_open(&f, "");
	fixture_pair(&f, NULL, NULL, NULL);

	struct sluice_sge sge = end_sge(&f.a, 0, 64);
	struct sluice_send request = fixture_request(&f, SLUICE_OP_WRITE, 1, &sge);

	post_one(f.a.qp, request);
	expect_completion(&f, f.a.cq, 1, SLUICE_SUCCESS);
	print_message("ready\n");

	await_event(&f, SLUICE_EVENT_DEVICE_FAILED);
	assert_int_equal(sluice_post_send(f.a.qp, &request, 1), -ENODEV);
	assert_int_equal(sluice_cq_poll(f.a.cq, &completion, 1), -ENODEV);
	assert_int_equal(sluice_pd_create(f.device, &pd), -ENODEV);
	print_message("noticed\n");
	fixture_close(&f);
}

static int run_loss(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_lost_device_gives_an_event_and_errors) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(int argc, char **argv)
{
	return fixture_main(argc, argv, &(struct topic){ "loss", run_loss }, 1);
}
