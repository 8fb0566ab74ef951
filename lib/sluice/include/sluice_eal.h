/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Starting DPDK, for a program that has not started it itself. */
#ifndef SLUICE_EAL_H
#define SLUICE_EAL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Starts the EAL.
 *
 * If argv holds "--", what precedes it goes to rte_eal_init() as it is. Otherwise the arguments are
 * chosen to work for this user on this machine: huge pages if enough can be had and ordinary pages
 * if not, nothing shared with other processes, no PCI probing, logs on standard error only, and one
 * lcore, on the first CPU that the calling thread may use. With ordinary pages, rte_malloc() has up
 * to 1 GiB, or less under "ulimit -v", and queues take none of it.
 *
 * Either way, the EAL's descriptors close on exec(), and its heap and stacks are not filled after
 * mlockall(MCL_FUTURE). A limit of the process's that leaves it no room gives -ENOMEM, -EMFILE or
 * -EAGAIN, and a line that names the limit. The EAL raises "ulimit -n" to its hard limit.
 *
 * @param service_cores  Service lcores to add on the next CPUs, for progress=service.
 * @return How many arguments were taken, as rte_eal_init() does: go on with argc - n and argv + n.
 */
int sluice_eal_init(int argc, char **argv, unsigned int service_cores);

/**
 * Ends what sluice_eal_init() started, once every device is closed.
 *
 * It calls rte_eal_cleanup() only if the program's own EAL arguments may have left files behind.
 */
void sluice_eal_cleanup(void);

/** The line that this thread's last failed control call logged, or "". */
const char *sluice_last_error(void);

/** The library's release, as "major.minor.patch". */
const char *sluice_version(void);

#ifdef __cplusplus
}
#endif

#endif
