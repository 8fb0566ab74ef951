/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that fails under its user, made so by wrapping the bus's operations. */
#include "hca_health.h"
#include "hca_verbs.h"
#include "topics.h"

enum fault { NO_FAULT, VANISHED, DEAF, HEART_STOPPED, WANTS_RESET, NO_DMA };

static const struct bus_ops *real;
static enum fault fault;

static uint32_t faulty_read32(struct bus *bus, uint32_t offset)
{
	if (fault == VANISHED)
		return UINT32_MAX;
	if (fault == HEART_STOPPED && offset == HW_REG_HEALTH_COUNTER)
		return 7;
	if (fault == WANTS_RESET && offset == HW_REG_HEALTH_SYNDROME)
		return 0x10 << 16;
	if (fault == WANTS_RESET && offset == HW_REG_HEALTH_SEVERITY)
		return HW_HEALTH_NEEDS_RESET;
	return real->read32(bus, offset);
}

static void faulty_write32(struct bus *bus, uint32_t offset, uint32_t value)
{
	if (fault != VANISHED && fault != DEAF)
		real->write32(bus, offset, value);
}

static int faulty_dma_map(struct bus *bus, void *address, size_t length, bool writable,
			  uint64_t *iova)
{
	return fault == NO_DMA ? -ENOMEM : real->dma_map(bus, address, length, writable, iova);
}

static struct hca_core *open_and_break(struct fixture *f, enum fault how)
{
	static struct bus_ops faulty;

	fixture_open(f, "");
	fixture_pair(f, NULL, NULL, NULL);
	post_receive(&f->b, 1, 0, 8);
	struct hca_core *hca = hca_core_of(f->device);

	real = hca->bus->ops;
	faulty = *real;
	faulty.read32 = faulty_read32;
	faulty.write32 = faulty_write32;
	faulty.dma_map = faulty_dma_map;
	hca->bus->ops = &faulty;
	fault = how;
	return hca;
}

static void expect_failed_and_close(struct fixture *f)
{
	struct sluice_completion completion;
	struct sluice_event event;
	struct sluice_pd *pd;

	await_event(f, SLUICE_EVENT_DEVICE_FAILED);
	assert_int_equal(sluice_event_poll(f->device, &event), 0);
	assert_int_equal(sluice_post_send(f->a.qp, &(struct sluice_send){ 0 }, 1), -ENODEV);
	assert_int_equal(sluice_post_recv(f->a.qp, &(struct sluice_recv){ 0 }, 1), -ENODEV);
	assert_int_equal(sluice_cq_poll(f->a.cq, &completion, 1), -ENODEV);
	assert_int_equal(sluice_cq_start(f->b.cq), -ENODEV);
	assert_refused(sluice_pd_create(f->device, &pd), ENODEV, "has failed");
	assert_refused(sluice_qp_query(f->a.qp, NULL, NULL), ENODEV, "has failed");
	fixture_close(f);
}

static void a_vanished_device_is_found_by_the_event_poll(void **state __rte_unused)
{
	struct fixture f;
	uint64_t ticks;

	open_and_break(&f, VANISHED);
	assert_refused(sluice_clock_read(f.device, &ticks), ENODEV, "no longer answers");
	expect_failed_and_close(&f);
}

static void a_vanished_device_wakes_its_sleepers(void **state __rte_unused)
{
	struct sluice_cq_attr attr = { 0 };
	struct sluice_cq *cq, *fired;
	struct fixture f;

	open_and_break(&f, NO_FAULT);
	assert_ok(sluice_notifier_create(f.device, 0, &attr.notifier));
	assert_ok(sluice_cq_create(f.device, &attr, &cq));
	assert_ok(sluice_cq_arm(cq, 0));
	fault = VANISHED;
	assert_int_equal(sluice_notifier_wait(attr.notifier, &fired, 1, 60000), 1);
	assert_ptr_equal(fired, cq);
	assert_int_equal(sluice_cq_arm(cq, 0), -ENODEV);
	assert_ok(sluice_cq_destroy(cq));
	assert_ok(sluice_notifier_destroy(attr.notifier));
	expect_failed_and_close(&f);
}

static void a_vanished_device_cuts_a_command_short(void **state __rte_unused)
{
	struct fixture f;
	struct sluice_pd *pd;

	open_and_break(&f, VANISHED);
	assert_refused(sluice_pd_create(f.device, &pd), ENODEV, "no longer answers");
	expect_failed_and_close(&f);
}

static void a_command_times_out(void **state __rte_unused)
{
	struct fixture f;
	struct sluice_pd *pd;

	open_and_break(&f, DEAF)->commands.timeout_ms = 30;
	assert_refused(sluice_pd_create(f.device, &pd), ETIMEDOUT, "did not answer ALLOC_PD");
	expect_failed_and_close(&f);
}

static void a_device_can_fail_while_it_is_being_taken_apart(void **state __rte_unused)
{
	struct fixture f;

	open_and_break(&f, DEAF)->commands.timeout_ms = 30;
	assert_ok(sluice_qp_destroy(f.b.qp));
	f.b.qp = NULL;
	expect_failed_and_close(&f);
}

static void dead_firmware_is_found_by_its_heartbeat(void **state __rte_unused)
{
	struct fixture f;
	struct hca_core *hca = open_and_break(&f, HEART_STOPPED);

	for (int sample = 0; sample < 4; sample++) {
		assert_false(hca->failed);
		hca->health.next_sample = 0;
		hca_health_check(hca);
	}
	assert_contains(sluice_last_error(), "firmware has stopped");
	expect_failed_and_close(&f);
}

static void a_fatal_syndrome_is_put_in_words(void **state __rte_unused)
{
	struct fixture f;

	hca_health_check(open_and_break(&f, WANTS_RESET));
	assert_contains(sluice_last_error(), "too hot");
	expect_failed_and_close(&f);
}

static void with_no_pages_to_give_creation_fails_and_the_device_lives(void **state __rte_unused)
{
	enum { MOST = 4000, CONNECTX_5 = 0x1017 };
	static struct dma_buffer spare[2 * MOST];
	static struct sluice_cq *cqs[MOST];
	struct fixture f;
	struct hca_core *hca = open_and_break(&f, NO_DMA);
	size_t made = 0;
	int error = 0;

	/* Memory is there for each CQ as it is made, and never for a batch of firmware pages. */
	fault = NO_FAULT;
	for (size_t i = 0; i < COUNT_OF(spare); i++)
		assert_ok(hca_dma_alloc(&hca->dma, i % 2 == 0 ? HW_PAGE_SIZE : 1, &spare[i]));
	fault = NO_DMA;
	hca->bus->pci_device_id = CONNECTX_5; /* only a card's memory is mapped */
	for (; made < MOST && error == 0; made += error == 0) {
		hca_dma_free(&hca->dma, &spare[2 * made]);
		hca_dma_free(&hca->dma, &spare[2 * made + 1]);
		error = sluice_cq_create(f.device, &(struct sluice_cq_attr){ .depth = 1 },
					 &cqs[made]);
	}
	assert_refused(error, ENOMEM, "refused CREATE_CQ");
	hca->bus->ops = real;
	assert_ok(sluice_cq_create(f.device, NULL, &cqs[made++]));
	while (made > 0)
		assert_ok(sluice_cq_destroy(cqs[--made]));
	fixture_close(&f);
}

/* Unlike the software HCA, it would overrun the event queue. */
static void a_card_takes_no_more_cqs_on_a_vector_than_it_has_room_for(void **state __rte_unused)
{
	struct sluice_cq_attr attr = { .depth = 1 };
	struct sluice_cq *cq;
	struct fixture f;
	struct hca_core *hca = open_and_break(&f, NO_FAULT);

	assert_ok(sluice_notifier_create(f.device, 0, &attr.notifier));
	struct hca_vector *vector = &hca_verbs_of(f.device)->vectors[attr.notifier->vector];

	hca->is_software = false;
	vector->cqs = vector->queue.entries - 2;
	assert_ok(sluice_cq_create(f.device, &attr, &cq));
	assert_refused(sluice_cq_create(f.device, &attr, &cq), ENOSPC, "another notifier");
	assert_ok(sluice_cq_destroy(cq));
	assert_ok(sluice_notifier_destroy(attr.notifier));
	fixture_close(&f);
}

int test_failures(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vanished_device_is_found_by_the_event_poll),
		cmocka_unit_test(a_vanished_device_cuts_a_command_short),
		cmocka_unit_test(a_vanished_device_wakes_its_sleepers),
		cmocka_unit_test(a_command_times_out),
		cmocka_unit_test(a_card_takes_no_more_cqs_on_a_vector_than_it_has_room_for),
		cmocka_unit_test(a_device_can_fail_while_it_is_being_taken_apart),
		cmocka_unit_test(dead_firmware_is_found_by_its_heartbeat),
		cmocka_unit_test(a_fatal_syndrome_is_put_in_words),
		cmocka_unit_test(with_no_pages_to_give_creation_fails_and_the_device_lives),
	};

	return cmocka_run_group_tests_name("failures", tests, NULL, NULL);
}
