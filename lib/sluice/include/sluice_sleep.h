/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Sleeping until a share of a device with SLUICE_CAP_INLINE_PROGRESS may have work, and the standby
 * thread that runs it while the program does not.
 *
 *     while (!done) {
 *             poll the share's CQs, or call sluice_device_progress();
 *             sluice_device_wait(device, share, -1);
 *     }
 *
 * That loop misses nothing: a sleep begins only if the share has nothing to do and has done
 * nothing, on any thread, since the last attempt. Anything that gives it work ends the sleep, as
 * does work that another thread does in it. A sleep may also end for no reason.
 *
 * A share has one sleeper at a time, and any thread may post and poll meanwhile. A device that runs
 * by itself gives -EOPNOTSUPP. The standby is not a sleeper in this sense. doc/guides/embedding.md
 * is the guide.
 */
#ifndef SLUICE_SLEEP_H
#define SLUICE_SLEEP_H

#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_SLEEP_FOREVER UINT64_MAX

struct pollfd;

/**
 * Sleeps for at most timeout_ms, or without limit if that is negative. It does not run the share.
 *
 * @return 0 when it is time to poll again, -EINTR after a signal, or -EBUSY as below.
 */
int sluice_device_wait(struct sluice_device *device, unsigned int share, int timeout_ms);

/**
 * Begins a sleep, for a program that has other things to wait for as well.
 *
 * @param timeout_ns  Set to the longest that the sleep may last, or SLUICE_SLEEP_FOREVER.
 * @return A file descriptor to wait on for POLLIN, and neither to read nor to close. A share's is
 *         always the same. -EAGAIN: poll the share, and try again. -EBUSY: the share has a sleeper.
 *         These two are not logged, and need no sluice_device_sleep_end().
 */
int sluice_device_sleep_begin(struct sluice_device *device, unsigned int share,
			      uint64_t *timeout_ns);
/** Ends it, whatever woke the caller. Run the share next. */
void sluice_device_sleep_end(struct sluice_device *device, unsigned int share);

/** Ends the share's sleep, or else its next one. For any thread, and for signal handlers. */
void sluice_device_wake(struct sluice_device *device, unsigned int share);

/** Counts the times that the share has been run, by any thread. It is one load. */
uint64_t sluice_device_rounds(const struct sluice_device *device, unsigned int share);

/**
 * Ends the device's standby thread, if it has one. It is then as with progress=inline.
 *
 * @return 0, or -ETIMEDOUT if the thread has not had a CPU for 30 s.
 */
int sluice_standby_stop(struct sluice_device *device);

/** How sluice_standby_run() stands by. */
enum sluice_standby_flag {
	/** The program sleeps between its polls, so run each share as soon as it has work. */
	SLUICE_STANDBY_EAGER = 1 << 0,
};

/**
 * Lends the calling thread to the device as its standby, for one wait and the work that follows.
 * Call it in a loop. Meanwhile it waits for up to 16 descriptors, as poll() does, and on a device
 * that runs by itself it does only that. The thread is given short time slices at normal priority.
 *
 * @param timeout_ms  Negative for no limit.
 * @param flags       enum sluice_standby_flag.
 * @return How many descriptors are ready, which may be 0 before the time is up; -EINTR after a
 *         signal; or -EBUSY if another thread stands by, such as the device's own.
 */
int sluice_standby_run(struct sluice_device *device, struct pollfd *fds, unsigned int count,
		       int timeout_ms, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
