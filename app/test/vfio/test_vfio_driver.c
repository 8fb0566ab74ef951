/* SPDX-License-Identifier: BSD-3-Clause */
/* What only a PCI device shows of the driver: real interrupts, and the loss of the device. */
#include <poll.h>

#include "fixture.h"
#include "hca_eq.h"
#include "hca_verbs.h"

#define PATIENCE_MS 60000

static void an_event_interrupts_on_its_own_vector(void **state)
{
	struct fixture *f = *state;
	struct hca_core *hca = hca_core_of(f->device);
	struct pollfd other = { hca->bus->ops->interrupt_fd(hca->bus, 5), POLLIN, 0 };
	struct pollfd own = { hca->bus->ops->interrupt_fd(hca->bus, 0), POLLIN, 0 };
	struct sluice_sge sge = end_sge(&f->a, 0, 64);
	struct sluice_send request = fixture_request(f, SLUICE_OP_WRITE, 1, &sge);

	assert_true(own.fd >= 0 && other.fd >= 0);
	assert_int_equal(hca->bus->ops->interrupt_fd(hca->bus, 0), own.fd);
	assert_int_equal(hca->bus->ops->interrupt_fd(hca->bus, 1000), -EINVAL);
	hca_events_poll(hca);
	hca_write(hca, hca->shares[0].uar_number * HW_PAGE_SIZE + HW_UAR_EQ_ARM,
		  hca->events.number << 24 | hca->events.consumed);
	assert_int_equal(poll(&own, 1, 10), 0);

	request.rkey ^= 1;
	post_one(f->a.qp, request);
	assert_int_equal(poll(&own, 1, PATIENCE_MS), 1);
	assert_int_equal(poll(&other, 1, 0), 0);
	await_event(f, SLUICE_EVENT_QP_ACCESS_ERROR);
}

static int run_interrupts(void)
{
	const struct CMUnitTest tests[] = { FIXTURE_TEST(an_event_interrupts_on_its_own_vector) };

	return FIXTURE_RUN("interrupts", tests);
}

/* Whoever runs this silences the device when it says "ready". */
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
	const struct topic topics[] = { { "interrupts", run_interrupts }, { "loss", run_loss } };

	return fixture_main(argc, argv, topics, COUNT_OF(topics));
}
