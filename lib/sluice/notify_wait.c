/* SPDX-License-Identifier: BSD-3-Clause */
/* Sleeping on a notifier, and meanwhile doing for the device what a polling thread would. */
#include <poll.h>

#include <rte_cycles.h>

#include "class.h"
#include "deadline.h"

/* As often as the driver samples the firmware's heartbeat. */
#define HEALTH_INTERVAL_MS 1000
/* A share's other sleeper runs it for us, but gives no word when it leaves. */
#define STAND_BY_MS 5
#define NS_PER_MS (NS_PER_S / MS_PER_S)

/* Whoever holds the lock is in a command, which does the same. */
static void watch_health(struct sluice_device *device)
{
	if (pthread_mutex_trylock(&device->lock) != 0)
		return;
	device->ops->collect_events(device);
	class_unlock(device, 0);
}

/* Returns what to wait on, which poll() ignores if it is negative, and shortens the timeout. */
static int run_and_rest(struct sluice_device *device, unsigned int share, uint64_t *timeout_ns)
{
	uint64_t longest = 0;

	sluice_device_progress(device, share);
	int fd = sluice_device_sleep_begin(device, share, &longest);

	if (fd < 0)
		longest = fd == -EAGAIN ? 0 : STAND_BY_MS * NS_PER_MS;
	*timeout_ns = RTE_MIN(*timeout_ns, longest);
	return fd;
}

/* Returns whether the notifier is readable, or -EINTR. */
static int sleep_once(struct sluice_notifier *notifier, uint64_t timeout_ns)
{
	struct sluice_device *device = notifier->device;
	bool runs_inline = (device->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0;
	unsigned int shares = runs_inline ? device->attr.shares : 0;
	struct pollfd fds[SLUICE_MAX_SHARES + 1];

	for (unsigned int i = 0; i < shares; i++) {
		bool is_ours = __atomic_load_n(&notifier->cqs_of_share[i], __ATOMIC_RELAXED) != 0;

		fds[i] = (struct pollfd){ .fd = is_ours ? run_and_rest(device, i, &timeout_ns) : -1,
					  .events = POLLIN };
	}
	fds[shares] = (struct pollfd){ .fd = notifier->wakeup.fd, .events = POLLIN };
	struct timespec limit = { .tv_sec = timeout_ns / NS_PER_S,
				  .tv_nsec = timeout_ns % NS_PER_S };
	int result = ppoll(fds, shares + 1, &limit, NULL) < 0 ? -errno : fds[shares].revents != 0;

	for (unsigned int i = 0; i < shares; i++) {
		if (fds[i].fd >= 0)
			sluice_device_sleep_end(device, i);
	}
	return result;
}

int sluice_notifier_wait(struct sluice_notifier *notifier, struct sluice_cq **cqs,
			 unsigned int capacity, int timeout_ms)
{
	uint64_t now = deadline_in(0);
	uint64_t deadline = deadline_of(timeout_ms);
	int result = class_check_notifier_poll(notifier, cqs, capacity);

	while (result == 0) {
		uint64_t next_check = __atomic_load_n(&notifier->next_check, __ATOMIC_RELAXED);

		if (now >= next_check) {
			watch_health(notifier->device);
			next_check = now + HEALTH_INTERVAL_MS;
			__atomic_store_n(&notifier->next_check, next_check, __ATOMIC_RELAXED);
		}
		result = sleep_once(notifier, (RTE_MIN(deadline, next_check) - now) * NS_PER_MS);
		if (result > 0)
			result = sluice_notifier_poll(notifier, cqs, capacity);
		now = deadline_in(0);
		if (now >= deadline)
			break;
	}
	return result;
}
