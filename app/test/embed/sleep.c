/* SPDX-License-Identifier: BSD-3-Clause */
/* Arming CQs, and sleeping on descriptors. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "topics.h"

#define PATIENCE_MS 60000
#define QUIET_MS 10
/* More than the software HCA has vectors. */
#define MANY_NOTIFIERS 20
#define BOUNCES 500

static struct fixture fixture;
static struct sluice_notifier *notifier;

static void open_with(const char *arguments)
{
	fixture_open(&fixture, arguments);
	assert_ok(sluice_notifier_create(fixture.device, 0, &notifier));
	fixture_pair(&fixture, &(struct sluice_cq_attr){ .notifier = notifier }, NULL, NULL);
}

static int open_self_running(void **state)
{
	(void)state;
	open_with(self_running());
	return 0;
}

/* The state gives the arguments of a software HCA that only the sleepers run. */
static int open_inline(void **state)
{
	fixture_open(&fixture, device_is_local() ? *state : "");
	notifier = NULL;
	return 0;
}

static int close_all(void **state)
{
	(void)state;
	end_destroy(&fixture.a);
	end_destroy(&fixture.b);
	assert_ok(sluice_notifier_destroy(notifier));
	fixture_close(&fixture);
	return 0;
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

/* By the descriptor alone, as a program's own event loop would. */
static struct sluice_cq *await_fired(struct sluice_notifier *from)
{
	struct sluice_cq *cq = NULL;

	do
		assert_true(is_readable(sluice_notifier_fd(from), PATIENCE_MS));
	while (sluice_notifier_poll(from, &cq, 1) == 0);
	return cq;
}

/* One interrupt may still be on its way for what has been taken already. */
static void expect_silence(void)
{
	struct sluice_cq *cq;

	assert_int_equal(sluice_notifier_wait(notifier, &cq, 1, QUIET_MS), 0);
	for (int late = 0; is_readable(sluice_notifier_fd(notifier), 0); late++) {
		assert_int_equal(late, 0);
		assert_int_equal(sluice_notifier_poll(notifier, &cq, 1), 0);
	}
}

/* On return, b has its completion. */
static void send_to_b(uint8_t flags)
{
	post_receive(&fixture.b, 1, 0, 8);
	post_one(fixture.a.qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
						     .flags = SLUICE_SEND_SIGNALED | flags });
	expect_completion(&fixture, fixture.a.cq, 0, SLUICE_SUCCESS);
}

static void take_from_b(void)
{
	expect_completion(&fixture, fixture.b.cq, 1, SLUICE_SUCCESS);
}

static void an_armed_cq_fires_once(void **state)
{
	(void)state;
	/* Twice round the two bits of the sequence number. */
	for (int round = 0; round < 9; round++) {
		assert_ok(sluice_cq_arm(fixture.b.cq, 0));
		expect_silence();
		send_to_b(0);
		assert_ptr_equal(await_fired(notifier), fixture.b.cq);
		send_to_b(0);
		expect_silence();
		take_from_b();
		take_from_b();
	}
}

static void a_completion_that_waits_fires_at_once(void **state)
{
	(void)state;
	send_to_b(0);
	expect_silence();
	assert_ok(sluice_cq_arm(fixture.b.cq, 0));
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
}

static void arming_again_passes_over_one_completion(void **state)
{
	(void)state;
	assert_ok(sluice_cq_arm(fixture.b.cq, SLUICE_ARM_AGAIN));
	send_to_b(0);
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
	assert_ok(sluice_cq_arm(fixture.b.cq, SLUICE_ARM_AGAIN));
	expect_silence();
	send_to_b(0);
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
	assert_ok(sluice_cq_arm(fixture.b.cq, SLUICE_ARM_AGAIN));
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
}

static void solicited_arming_waits_for_the_flag_or_an_error(void **state)
{
	(void)state;
	assert_ok(sluice_cq_arm(fixture.a.cq, SLUICE_ARM_SOLICITED));
	assert_ok(sluice_cq_arm(fixture.b.cq, SLUICE_ARM_SOLICITED));
	send_to_b(0);
	expect_silence();
	send_to_b(SLUICE_SEND_SOLICITED);
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
	expect_silence();

	struct sluice_sge sge = end_sge(&fixture.a, 0, 8);
	struct sluice_send bad = fixture_request(&fixture, SLUICE_OP_WRITE, 2, &sge);

	bad.rkey++;
	post_one(fixture.a.qp, bad);
	assert_ptr_equal(await_fired(notifier), fixture.a.cq);
	expect_completion(&fixture, fixture.a.cq, 2, SLUICE_REMOTE_ACCESS_ERROR);
}

static void arming_for_any_completion_overrides_solicited(void **state)
{
	(void)state;
	assert_ok(sluice_cq_arm(fixture.b.cq, SLUICE_ARM_SOLICITED));
	assert_ok(sluice_cq_arm(fixture.b.cq, 0));
	send_to_b(0);
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
}

static void cqs_share_a_descriptor_and_are_told_apart(void **state)
{
	(void)state;
	assert_ok(sluice_cq_arm(fixture.a.cq, 0));
	assert_ok(sluice_cq_arm(fixture.b.cq, 0));
	send_to_b(0);
	/* Taking one leaves the descriptor readable for the other. */
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
	assert_ptr_equal(await_fired(notifier), fixture.a.cq);
	expect_silence();
}

static void destroying_a_cq_withdraws_it(void **state)
{
	(void)state;
	assert_ok(sluice_cq_arm(fixture.b.cq, 0));
	send_to_b(0);
	assert_true(is_readable(sluice_notifier_fd(notifier), PATIENCE_MS));
	end_destroy(&fixture.b);
	expect_silence();
}

/* A QP in ERROR completes whatever is posted to it. */
static void make_flushing(struct end *end, const struct sluice_cq_attr *attr)
{
	end_create(&fixture, end, attr, NULL);
	assert_ok(sluice_qp_modify(end->qp, SLUICE_QP_ERROR, NULL));
}

static void complete_one(const struct end *end)
{
	post_one(end->qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND });
}

static void notifiers_may_outnumber_vectors(void **state)
{
	struct sluice_notifier *many[MANY_NOTIFIERS];
	struct end ends[MANY_NOTIFIERS];
	struct sluice_cq *cq;

	(void)state;
	for (int i = 0; i < MANY_NOTIFIERS; i++) {
		assert_ok(sluice_notifier_create(fixture.device, 0, &many[i]));
		make_flushing(&ends[i],
			      &(struct sluice_cq_attr){ .notifier = many[i], .context = &ends[i] });
		assert_ok(sluice_cq_arm(ends[i].cq, 0));
		complete_one(&ends[i]);
	}
	/* The first on each vector takes the entries of the others, which must still wake. */
	for (int i = 0; i < MANY_NOTIFIERS; i++)
		assert_ptr_equal(sluice_cq_context(await_fired(many[i])), &ends[i]);
	for (int i = 0; i < MANY_NOTIFIERS; i++) {
		assert_int_equal(sluice_notifier_poll(many[i], &cq, 1), 0);
		end_destroy(&ends[i]);
		assert_ok(sluice_notifier_destroy(many[i]));
	}
	assert_ok(sluice_cq_arm(fixture.b.cq, 0));
	send_to_b(0);
	assert_ptr_equal(await_fired(notifier), fixture.b.cq);
}

static struct sluice_event await_event_asleep(void)
{
	struct sluice_event event;

	do
		assert_true(is_readable(sluice_event_fd(fixture.device), PATIENCE_MS));
	while (sluice_event_poll(fixture.device, &event) == 0 ||
	       event.type == SLUICE_EVENT_LINK_UP);
	return event;
}

static int state_of(struct sluice_qp *qp)
{
	int state = sluice_qp_query(qp, NULL, NULL);

	assert_true(state >= 0);
	return state;
}

static void cause_an_access_error(void)
{
	struct sluice_sge sge = end_sge(&fixture.a, 0, 8);
	struct sluice_send bad = fixture_request(&fixture, SLUICE_OP_WRITE, 1, &sge);

	bad.rkey++;
	post_one(fixture.a.qp, bad);
}

static void events_make_their_descriptor_readable(void **state)
{
	struct sluice_event event;

	(void)state;
	for (int round = 0; round < 4; round++) {
		fixture_pair(&fixture, NULL, NULL, NULL);
		cause_an_access_error();
		/* A command may take the event from the device, before or after there is a
		 * descriptor. */
		while (round % 2 == 0 && state_of(fixture.b.qp) != SLUICE_QP_ERROR)
			;
		event = await_event_asleep();
		assert_int_equal(event.type, SLUICE_EVENT_QP_ACCESS_ERROR);
		assert_ptr_equal(event.qp, fixture.b.qp);
		for (int late = 0; is_readable(sluice_event_fd(fixture.device), QUIET_MS); late++) {
			assert_in_range(late, 0, 1);
			assert_int_equal(sluice_event_poll(fixture.device, &event), 0);
		}
	}
}

static void a_cq_that_overruns_fires(void **state)
{
	struct sluice_cq *cq;
	struct end end;

	(void)state;
	make_flushing(&end, &(struct sluice_cq_attr){ .notifier = notifier, .depth = 1 });
	for (int i = 0; i < 4; i++)
		complete_one(&end);
	assert_int_equal(sluice_notifier_wait(notifier, &cq, 1, PATIENCE_MS), 1);
	assert_ptr_equal(cq, end.cq);
	assert_int_equal(sluice_cq_arm(cq, 0), -EOVERFLOW);
	end_destroy(&end);
}

static void on_alarm(int number)
{
	(void)number;
}

static void a_signal_ends_a_wait(void **state)
{
	struct sigevent to_this_thread = { .sigev_notify = SIGEV_THREAD_ID,
					   .sigev_signo = SIGALRM,
					   ._sigev_un._tid = gettid() };
	const struct timespec often = { .tv_nsec = 5000000 };
	struct sigaction before;
	struct sluice_cq *cq;
	timer_t timer;

	(void)state;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, &before);
	assert_ok(timer_create(CLOCK_MONOTONIC, &to_this_thread, &timer));
	timer_settime(timer, 0, &(struct itimerspec){ often, often }, NULL);
	int result = sluice_notifier_wait(notifier, &cq, 1, PATIENCE_MS);

	timer_delete(timer);
	sigaction(SIGALRM, &before, NULL);
	assert_int_equal(result, -EINTR);
}

static void misuse_is_refused(void **state)
{
	struct sluice_notifier *other;
	struct sluice_device *device;
	struct sluice_cq *cq;

	(void)state;
	assert_refused(sluice_notifier_create(fixture.device, 1, &other), EOPNOTSUPP, "flags");
	assert_refused(sluice_notifier_destroy(notifier), EBUSY, "2 CQs");
	assert_refused(sluice_notifier_poll(notifier, &cq, 0), EINVAL, "capacity");
	assert_refused(sluice_cq_arm(fixture.a.cq, 1U << 31), EOPNOTSUPP, "flags");

	assert_ok(sluice_device_open("soft", &device));
	assert_refused(
		sluice_cq_create(device, &(struct sluice_cq_attr){ .notifier = notifier }, &cq),
		EXDEV, "another device");
	assert_ok(sluice_cq_create(device, NULL, &cq));
	assert_refused(sluice_cq_arm(cq, 0), EINVAL, "notifier");
	assert_ok(sluice_cq_destroy(cq));
	assert_ok(sluice_notifier_create(device, 0, &other));
	assert_refused(sluice_device_close(device), EBUSY, "1 notifiers");
	assert_ok(sluice_notifier_destroy(other));
	assert_ok(sluice_device_close(device));
}

struct player {
	struct end end;
	struct sluice_notifier *notifier;
	bool serves;
	int received;
};

/*
 * As a program with its own event loop does. Unlike sluice_notifier_wait(), it does not get up
 * each second, which would turn a lost wake-up into a mere delay.
 */
static int wait_in_own_loop(const struct player *player)
{
	unsigned int share = sluice_cq_share(player->end.cq);
	struct pollfd fds[2] = { { .fd = sluice_notifier_fd(player->notifier), .events = POLLIN },
				 { .events = POLLIN } };
	struct sluice_cq *cq;
	int count;

	while ((count = sluice_notifier_poll(player->notifier, &cq, 1)) == 0) {
		uint64_t ns = 0;

		sluice_device_progress(fixture.device, share);
		fds[1].fd = sluice_device_sleep_begin(fixture.device, share, &ns);
		if (fds[1].fd < 0)
			continue;
		int ready = poll(fds, 2,
				 ns == SLUICE_SLEEP_FOREVER ? PATIENCE_MS : (int)(ns / 1000000));

		sluice_device_sleep_end(fixture.device, share);
		if (ready == 0 && ns == SLUICE_SLEEP_FOREVER)
			break;
	}
	return count;
}

static int wait_for_ball(const struct player *player)
{
	struct sluice_cq *cq;

	if (player->serves && fixture.attr.shares > 1 &&
	    (fixture.attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0)
		return wait_in_own_loop(player);
	return sluice_notifier_wait(player->notifier, &cq, 1, PATIENCE_MS);
}

/* False if a wake-up was lost. The pause moves the arming about, relative to the completion. */
static bool receive_asleep(struct player *player)
{
	struct sluice_completion completion;
	struct sluice_cq *cq = player->end.cq;
	int count;

	while ((count = sluice_cq_poll(cq, &completion, 1)) == 0 ||
	       (count == 1 && completion.opcode == SLUICE_OP_SEND)) {
		for (volatile int pause = player->received * 37 % 2000; pause > 0; pause--)
			;
		if (count == 0 && (sluice_cq_arm(cq, 0) != 0 || wait_for_ball(player) != 1))
			return false;
	}
	return count == 1 && completion.status == SLUICE_SUCCESS &&
	       sluice_post_recv(player->end.qp, &(struct sluice_recv){ 0 }, 1) == 1;
}

static void *play(void *argument)
{
	const struct sluice_send ball = { .opcode = SLUICE_OP_SEND, .flags = SLUICE_SEND_SIGNALED };
	struct player *player = argument;

	for (; player->received < BOUNCES; player->received++) {
		if ((player->serves && sluice_post_send(player->end.qp, &ball, 1) != 1) ||
		    !receive_asleep(player) ||
		    (!player->serves && sluice_post_send(player->end.qp, &ball, 1) != 1))
			break;
	}
	return NULL;
}

/* With one ball in play, a single lost wake-up stops both threads. */
static void no_wake_up_is_lost(void **state)
{
	struct player players[2] = { { .serves = true } };
	pthread_t thread;

	if (*state != NULL)
		fixture_needs_inproc_device();
	for (unsigned int i = 0; i < 2; i++) {
		struct sluice_cq_attr attr = { .share = i % fixture.attr.shares };

		assert_ok(sluice_notifier_create(fixture.device, 0, &players[i].notifier));
		attr.notifier = players[i].notifier;
		end_create(&fixture, &players[i].end, &attr, NULL);
	}
	qps_connect(players[0].end.qp, players[1].end.qp,
		    &(struct sluice_qp_params){ .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 19 });
	for (int i = 0; i < 4; i++)
		post_receive(&players[i % 2].end, 0, 0, 0);
	assert_ok(pthread_create(&thread, NULL, play, &players[0]));
	play(&players[1]);
	/* The last ball may need this thread's share to run. */
	for (uint64_t started = now_ms(); pthread_tryjoin_np(thread, NULL) != 0;)
		fixture_wait(&fixture, started);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(players[i].received, BOUNCES);
		end_destroy(&players[i].end);
		assert_ok(sluice_notifier_destroy(players[i].notifier));
	}
}

static void a_waiter_runs_the_timers_and_otherwise_sleeps(void **state)
{
	const struct sluice_qp_params brief = { .mask = SLUICE_QP_PARAM_ACK_TIMEOUT,
						.ack_timeout = 10 };
	struct sluice_cq *cq;

	fixture_needs_inproc_device();
	open_with("");
	fixture_pair(&fixture, &(struct sluice_cq_attr){ .notifier = notifier }, NULL, &brief);
	end_destroy(&fixture.b);
	assert_ok(sluice_cq_arm(fixture.a.cq, 0));
	complete_one(&fixture.a);
	assert_int_equal(sluice_notifier_wait(notifier, &cq, 1, PATIENCE_MS), 1);
	expect_completion(&fixture, cq, 0, SLUICE_RETRY_EXCEEDED);

	uint64_t rounds = sluice_device_rounds(fixture.device, 0);

	assert_int_equal(sluice_notifier_wait(notifier, &cq, 1, 100), 0);
	/* Spinning would make about a million. */
	assert_in_range(sluice_device_rounds(fixture.device, 0) - rounds, 1, 50);
	close_all(state);
}

#define SLEEP_TEST(test) cmocka_unit_test_setup_teardown(test, open_self_running, close_all)
#define INLINE_TEST(name, arguments) \
	{ \
		name, no_wake_up_is_lost, open_inline, close_all, (char[]) \
		{ \
			arguments \
		} \
	}

int test_sleep(void)
{
	const struct CMUnitTest tests[] = {
		SLEEP_TEST(an_armed_cq_fires_once),
		SLEEP_TEST(a_completion_that_waits_fires_at_once),
		SLEEP_TEST(arming_again_passes_over_one_completion),
		SLEEP_TEST(solicited_arming_waits_for_the_flag_or_an_error),
		SLEEP_TEST(arming_for_any_completion_overrides_solicited),
		SLEEP_TEST(cqs_share_a_descriptor_and_are_told_apart),
		SLEEP_TEST(destroying_a_cq_withdraws_it),
		SLEEP_TEST(notifiers_may_outnumber_vectors),
		SLEEP_TEST(events_make_their_descriptor_readable),
		SLEEP_TEST(a_cq_that_overruns_fires),
		SLEEP_TEST(a_signal_ends_a_wait),
		SLEEP_TEST(misuse_is_refused),
		SLEEP_TEST(no_wake_up_is_lost),
		INLINE_TEST("no_wake_up_is_lost_on_one_inline_share", "shares=1"),
		INLINE_TEST("no_wake_up_is_lost_between_inline_shares", "shares=2"),
		cmocka_unit_test(a_waiter_runs_the_timers_and_otherwise_sleeps),
	};

	return cmocka_run_group_tests_name("sleep", tests, NULL, NULL);
}
