/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that stands by, the device's own or a lent one, from its start to the process's end.
 */
#ifndef SLUICE_SOFT_STANDBY_THREAD_H
#define SLUICE_SOFT_STANDBY_THREAD_H

#include <stdbool.h>
#include <stdint.h>

struct pollfd;
struct soft_hca;
struct soft_standby;

/* After a failure, destroy whatever it has set *standby to. */
int soft_standby_create(struct soft_hca *hca, bool with_thread, struct soft_standby **standby);
/* Takes NULL. After a failure the thread is still running. */
int soft_standby_destroy(struct soft_standby *standby);

/* As in struct hosted. Any share will do. */
int soft_share_stand_by(void *share, struct pollfd *fds, unsigned int count, uint64_t timeout_ns,
			bool eager);
int soft_share_stop_standby(void *share);

/* Stops every standby thread and sends the ACKs that are owed, because DPDK is about to end. */
void soft_finish_devices(void);

#endif
