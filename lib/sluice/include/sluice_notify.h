/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Sleeping until a CQ has a completion.
 *
 * A notifier is a file descriptor for the CQs that name it in sluice_cq_attr. An armed CQ fires
 * once, and must then be armed again. This loop misses nothing:
 *
 *     for (;;) {
 *             while (sluice_cq_poll(cq, completions, capacity) > 0)
 *                     ...;
 *             sluice_cq_arm(cq, 0);
 *             sluice_notifier_wait(notifier, &cq, 1, -1);
 *     }
 *
 * Every call here is thread-safe, and none is needed to poll.
 */
#ifndef SLUICE_NOTIFY_H
#define SLUICE_NOTIFY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;
struct sluice_cq;
struct sluice_notifier;

/**
 * Makes a notifier. There may be any number: beyond the device's interrupt vectors they share
 * those, and then wake each other for nothing.
 *
 * @param flags  None is defined.
 */
int sluice_notifier_create(struct sluice_device *device, uint32_t flags,
			   struct sluice_notifier **notifier);

/** Destroys a notifier that no CQ names any more. */
int sluice_notifier_destroy(struct sluice_notifier *notifier);

/**
 * The descriptor, for poll(), select() or epoll. It is readable while a CQ has fired and has not
 * been taken, and now and then when none has. Do not read it or close it.
 *
 * With progress=inline the device does no work while every thread is asleep in poll().
 * sluice_notifier_wait() sees to that.
 */
int sluice_notifier_fd(const struct sluice_notifier *notifier);

/**
 * Takes up to capacity CQs that have fired, oldest first, and returns how many. It never waits.
 * Destroying a CQ withdraws it.
 */
int sluice_notifier_poll(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity);

/**
 * As sluice_notifier_poll(), but it sleeps until a CQ has fired. Meanwhile it watches the device's
 * health and, with SLUICE_CAP_INLINE_PROGRESS, runs the shares of its CQs whenever they have work.
 *
 * @param timeout_ms  Negative for no limit.
 * @return How many CQs; 0 once the time is up; or -EINTR after a signal handler has run.
 */
int sluice_notifier_wait(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity, int timeout_ms);

/** Which completions fire a CQ. */
enum sluice_arm_flag {
	/** Only errors, and receives of messages that were sent with SLUICE_SEND_SOLICITED. */
	SLUICE_ARM_SOLICITED = 1 << 0,
	/** Not the first that waits, if any does: the CQ has fired for it, and will be polled. */
	SLUICE_ARM_AGAIN = 1 << 1,
};

/**
 * Makes a CQ fire at its next completion, or at once if one is waiting to be polled. It also fires
 * when it dies, with its device or by overrun. It counts as a poll of a SINGLE_THREADED CQ.
 *
 * Arming a CQ that has fired and has not been taken may do nothing: take it, and then arm it.
 *
 * @param flags  enum sluice_arm_flag.
 * @return 0; -EINVAL if the CQ has no notifier; or the error of a dead CQ, as from polling it.
 */
int sluice_cq_arm(struct sluice_cq *cq, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
